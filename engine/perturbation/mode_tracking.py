"""Matching the eigenmodes of an edited model to those of its base by overlap, since eigenvalues can cross."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.linalg.rayleigh_ritz import Eigenpairs
from engine.linalg.spectral_gaps import MIN_RESOLVED_GAP_RATIO, select_leading_modes
from engine.linalg.warm_start import WarmStart
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import Spectrum, build_spectrum, compute_slow_eigenpairs

TRACKING_TOLERANCE = 1e-6  # on the residual of the last spare mode; the eigenvalue error is about its square
SPARE_MODES = 4  # candidates computed beyond the number of base modes
MAX_MISSING_OVERLAP = 0.9  # if a base mode has more of its overlap outside the candidates, more are computed
MAX_STATES_FOR_ALL_CANDIDATES = 64
_EIGENVALUE_DISTANCE_WEIGHT = 1e-6  # decides among defective modes, whose overlaps are 0
_CONJUGATE_TIE_BREAK = 1e-10  # a real mode overlaps both members of a conjugate pair equally; rounding must not decide


@dataclass(frozen=True, eq=False, repr=False)
class ModeChanges:
    """The exact changes of the slow modes under an edit.

    Attributes
    ----------
    left_vectors : (k, n) array
        Each edited left eigenvector minus the base's, from mode 0.
    timescales : (k − 1,) array
        The relative change of each timescale, from mode 1.
    """

    left_vectors: Array
    timescales: Array

    @classmethod
    def from_spectra(cls, base: Spectrum, tracked: Spectrum) -> ModeChanges:
        """`tracked` is the result of `track_modes` for `base`."""
        return cls(tracked.left - base.left, compute_relative_change(tracked.timescales, base.timescales))

    @property
    def vector_norms(self) -> Array:
        """‖e − e_base‖ for each mode from 0."""
        return np.linalg.norm(self.left_vectors, axis=1)

    def __repr__(self) -> str:
        modes = format_count(len(self.left_vectors), "mode")
        return f"<ModeChanges of {modes}, largest ‖Δe‖ {self.vector_norms.max():.3g}>"


def compute_relative_change(value: Array, reference: Array) -> Array:
    with np.errstate(all="ignore"):
        return value / reference - 1


def track_modes(edited: MarkovModel, base: Spectrum) -> Spectrum:
    """Return the modes of `edited` in the order of the `base` modes that they continue.

    Each left vector has a real, positive overlap with the base's.
    """
    n, base_count = edited.n_states, len(base.gaps)
    candidate_count = n if n <= MAX_STATES_FOR_ALL_CANDIDATES else min(base_count + SPARE_MODES, n)
    with edited.generator.limit_blas_threads():
        candidates = _compute_candidates(edited, base, candidate_count, min(candidate_count + base_count, n))
        modes = candidates[match_modes(base, candidates)]
    return build_spectrum(edited, modes, np.einsum("ki,ik->k", base.left[1:].conj(), modes.left))


def match_modes(base: Spectrum, candidates: Eigenpairs) -> Array:
    """Return the index of a distinct candidate for each base mode from 1, assigned greedily by overlap."""
    scores = np.abs(_compute_overlaps(base, candidates))
    scores -= _EIGENVALUE_DISTANCE_WEIGHT * np.abs(base.gaps[1:, None] - candidates.gaps)
    scores += _CONJUGATE_TIE_BREAK * np.add(base.gaps[1:, None].imag < 0, candidates.gaps.imag < 0, dtype=float)
    assignment = np.zeros(len(scores), dtype=int)
    for _ in assignment:
        row, column = divmod(int(scores.argmax()), scores.shape[1])
        assignment[row] = column
        scores[row], scores[:, column] = -np.inf, -np.inf
    return assignment


def _compute_candidates(edited: MarkovModel, base: Spectrum, min_count: int, max_count: int) -> Eigenpairs:
    """Return the `min_count` slowest modes if they overlap every base mode enough, else the `max_count` slowest."""
    generator = edited.generator

    def compute_eigenpairs(count: int) -> Eigenpairs:
        return compute_slow_eigenpairs(edited, count, TRACKING_TOLERANCE, propagate_warm_start=True)

    # If the previous edit needed the larger set, this one probably does too, and one solve serves both cases.
    starts_with_max = generator.warm_start.candidate_count == max_count
    computed = slowest = compute_eigenpairs(max_count if starts_with_max else min_count)
    if starts_with_max and min_count < max_count:
        resolution = MIN_RESOLVED_GAP_RATIO * generator.scale
        slowest = computed[: select_leading_modes(computed.gaps, min_count - 1, resolution)[1]]
    # A base mode's overlaps sum to 1 over all edited modes, so any deficit belongs to faster ones.
    if min_count == max_count or (abs(1 - _compute_overlaps(base, slowest).sum(axis=1)) <= MAX_MISSING_OVERLAP).all():
        generator.memoize(WarmStart(candidate_count=min_count))
        return slowest
    generator.memoize(WarmStart(candidate_count=max_count))
    return computed if starts_with_max else compute_eigenpairs(max_count)


def _compute_overlaps(base: Spectrum, candidates: Eigenpairs) -> Array:
    """Return (e g′)(e′ g) for each base mode from 1 and each candidate: 1 for the same mode, 0 for any other."""
    return (base.left[1:] @ candidates.right) * (candidates.left.T @ base.right[:, 1:]).T
