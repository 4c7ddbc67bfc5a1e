"""Eigenvalues λ represented as gaps 1 − λ, which keep their relative precision where λ rounds to 1."""

import numpy as np

from engine.core.arrays import Array

MIN_RESOLVED_GAP_RATIO = 1e-4  # A gap below this fraction of the largest in a solve has lost too many digits.
TIE_TOLERANCE = 1e-9  # The relative difference within which two decay rates are equal.
_ROUNDING_RATIO = 1e-13  # A decay rate below this fraction of |gap| is rounding error.


def compute_decay_rates(gaps: Array) -> Array:
    """Return −ln|λ| per step: 0 on the unit circle, and infinite where λ = 0."""
    magnitudes = np.abs(gaps)
    with np.errstate(divide="ignore"):
        near_one = -0.5 * np.log1p(np.maximum(magnitudes**2 - 2 * gaps.real, -1))
        rates = np.where(magnitudes < 0.5, near_one, -np.log(np.abs(1 - gaps)))
    return np.where(rates > _ROUNDING_RATIO * magnitudes, rates, 0.0)


def to_timescales(gaps: Array, step_duration: float) -> Array:
    """Return −step_duration / ln|λ|: infinite on the unit circle, and 0 where λ = 0."""
    with np.errstate(divide="ignore", over="ignore"):
        return step_duration / compute_decay_rates(gaps)


def sort_by_modulus(gaps: Array) -> tuple[Array, Array]:
    """Return the order of descending |λ|, and in that order the index of each mode's group of equal moduli.

    Within a group, the larger real part of λ comes first, and then the positive imaginary part.
    """
    rates = compute_decay_rates(gaps)
    order = np.argsort(rates, kind="stable")
    rates, rounding = rates[order], _ROUNDING_RATIO * np.abs(gaps[order])
    starts_group = rates[1:] * (1 - TIE_TOLERANCE) > rates[:-1] + np.maximum(rounding[1:], rounding[:-1])
    groups = np.cumsum(np.append(False, starts_group))
    return order[np.lexsort((gaps.imag[order], gaps.real[order], groups))], groups


def select_leading_modes(gaps: Array, count: int, min_resolved_gap: float) -> tuple[Array, int]:
    """Return the order of descending |λ|, and how many modes to take from it.

    That is `count`, extended to complete a group of equal moduli and to include every gap below `min_resolved_gap`.
    """
    order, groups = sort_by_modulus(gaps)
    unresolved = np.flatnonzero(np.abs(gaps[order]) < min_resolved_gap)
    last = max(min(count, len(gaps)) - 1, unresolved[-1] if unresolved.size else 0)
    return order, int(np.searchsorted(groups, groups[last], side="right"))


def remove_rounding_noise(gaps: Array) -> Array:
    """Return the gaps with λ = 0 where |λ| is a rounding error, as a real array unless some are complex."""
    gaps = np.where(np.abs(1 - gaps) < 1e-14, 1.0, gaps)
    return gaps if gaps.imag.any() else gaps.real


def to_real_basis(values: Array, vectors: Array) -> Array:
    """Return real columns with the span of `vectors`: a conjugate pair becomes its real and imaginary parts."""
    return np.where(values.imag < 0, vectors.imag, vectors.real) if np.iscomplexobj(vectors) else vectors
