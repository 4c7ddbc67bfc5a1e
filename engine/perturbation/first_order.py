"""First-order perturbation theory: δλ = e T′ g and δe = e T′ R.

T′ is the edited transition matrix minus the base, e and g are the base's left and right eigenvectors, and R is the
reduced resolvent. These are Eqs. 4 and 5 of Weber and Pande, corrected for a nonsymmetric T.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array, sum_rows
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_numbers
from engine.linalg.blocked import MAX_UNBLOCKED_SIZE
from engine.linalg.spectral_gaps import compute_decay_rates
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.spectrum import Spectrum, eigenspectrum
from engine.perturbation.edit import ModelEdit, apply_edit
from engine.perturbation.mode_tracking import compute_relative_change, track_modes
from engine.perturbation.resolvent import compute_reduced_resolvent, get_eigentriple

FIRST_ORDER_TOLERANCE = 0.1  # first order is called good while its error is under this fraction of the exact change
_NEGLIGIBLE_CHANGE = 1e-9  # a smaller relative change is treated as rounding error
_BICGSTAB_TOLERANCE = 1e-8  # on the residual, relative to ‖e T′‖
_MAX_TRUE_RESIDUAL = 100 * _BICGSTAB_TOLERANCE  # the recomputed residual can exceed the one that BiCGSTAB updates
_MAX_ITERATIONS = 1000


class ComparedValues(NamedTuple):
    """A quantity in the base model, its first-order prediction under an edit, and its exact value."""

    base: Array
    first_order: Array
    exact: Array

    def __repr__(self) -> str:
        base, first_order, exact = (format_numbers(np.asarray(values)) for values in self)
        return f"<ComparedValues: base {base}, first_order {first_order}, exact {exact}>"

    @property
    def first_order_error(self) -> float:
        """‖first_order − exact‖ as a fraction of the exact change ‖exact − base‖."""
        floor = max(_NEGLIGIBLE_CHANGE * np.linalg.norm(self.base), np.finfo(float).tiny)
        return float(np.linalg.norm(self.first_order - self.exact) / max(np.linalg.norm(self.exact - self.base), floor))

    @property
    def relative_change(self) -> Array:
        """exact / base − 1."""
        return compute_relative_change(self.exact, self.base)

    def map_values(self, function: Callable[[Array], Array]) -> ComparedValues:
        return ComparedValues(*map(function, self))

    def get_element(self, index: int) -> ComparedValues:
        return ComparedValues(*(values[index] for values in self))


@dataclass(frozen=True, eq=False, repr=False)
class FirstOrderResult:
    """The result of `compute_first_order`. Each quantity has the fields `base`, `first_order` and `exact`.

    Attributes
    ----------
    gaps, eigenvalues : ComparedValues of (k,) arrays
        1 − λ and λ, from mode 0.
    timescales : ComparedValues of (k − 1,) arrays
        In frames, from mode 1. NaN where a predicted eigenvalue is outside the unit circle.
    left_vector : ComparedValues of (n,) arrays
        The left eigenvector of `mode`. The prediction is NaN if the mode is nearly degenerate.
    eigenvalue_error, vector_error : float
        The first-order errors for `mode`, as fractions of the exact changes.
    """

    gaps: ComparedValues
    left_vector: ComparedValues
    mode: int
    lag: int

    @property
    def eigenvalues(self) -> ComparedValues:
        return self.gaps.map_values(lambda gaps: 1 - gaps)

    @property
    def timescales(self) -> ComparedValues:
        return compare_timescales(self.gaps, self.lag)

    @property
    def eigenvalue_error(self) -> float:
        return self.gaps.get_element(self.mode).first_order_error

    @property
    def vector_error(self) -> float:
        return self.left_vector.first_order_error

    def __repr__(self) -> str:
        return (
            f"<FirstOrderResult of {len(self.gaps.base)} modes; mode {self.mode} has errors of "
            f"{self.eigenvalue_error:.1%} in the eigenvalue and {self.vector_error:.1%} in the vector>"
        )


def compute_first_order(
    model: ModelLike, edit: ModelEdit | Sequence[ModelEdit], *, mode: int = 1, k: int = 10
) -> FirstOrderResult:
    """Compare first-order perturbation theory for an edit with an exact solve of the edited model.

    Parameters
    ----------
    model : MarkovModel
        The unedited model.
    edit : edit, or sequence of edits
        As for `apply_edit`.
    mode : int, default 1
        The mode whose left eigenvector is compared. Mode 0 is the stationary distribution.
    k : int, default 10
        The number of modes whose eigenvalues are compared. It is raised if necessary to include `mode`.

    Returns
    -------
    FirstOrderResult
        `.eigenvalues` (k,), `.timescales` (k − 1,) in frames and `.left_vector` (n,), each with `.base`,
        `.first_order` and `.exact`. The exact modes are matched to the base's by overlap, not by rank.

    Examples
    --------
    >>> import engine
    >>> result = engine.compute_first_order(engine.load("demo:toy"), engine.SetEntry(5, 6, 0.1))
    >>> [round(float(values[0]), 1) for values in result.timescales]
    [82.7, 78.0, 76.5]
    """
    base = as_model(model)
    mode, edited = require_mode(base, mode), apply_edit(base, edit)
    spectrum = eigenspectrum(base, max(require_integer(k, "`k`", 1), mode + 1))
    tracked = track_modes(edited, spectrum)
    gaps = ComparedValues(spectrum.gaps, compute_first_order_gaps(base, edited, spectrum), tracked.gaps)
    predicted_vector = EigenvectorPredictor(base, spectrum, mode).predict_vector(edited)
    return FirstOrderResult(gaps, compare_left_vectors(spectrum, predicted_vector, tracked, mode), mode, base.lag)


def require_mode(model: MarkovModel, mode: int) -> int:
    """Return `mode` as an int, or raise InputError if `model` has no such mode."""
    mode = require_integer(mode, "`mode`", 0)
    if mode >= model.n_states:
        raise InputError(f"There is no mode {mode}: `mode` must be from 0 to {model.n_states - 1}.")
    return mode


def compute_decaying_spectrum(model: MarkovModel, k: int) -> Spectrum:
    """Return the `k` slowest modes, for an analysis that needs at least one besides the stationary mode."""
    require_multiple_states(model)
    return eigenspectrum(model, require_integer(k, "`k`", 2))


def require_multiple_states(model: MarkovModel) -> None:
    if model.n_states == 1:
        raise MissingDataError("A model of one state has no transition probability that can change.")


def compute_first_order_gaps(base: MarkovModel, edited: MarkovModel, spectrum: Spectrum) -> Array:
    """Return 1 − (λ + δλ) for each mode in `spectrum`, which is the spectrum of `base`."""
    shifts = np.einsum("mi,im->m", multiply_by_perturbation(base, edited, spectrum.left), spectrum.right)
    shifts[0] = 0
    return spectrum.gaps - shifts


def multiply_by_perturbation(base: MarkovModel, edited: MarkovModel, left: Array) -> Array:
    """Return e T′ for each left vector. The diagonal of T′ is summed from the rest, so tiny changes stay accurate."""
    off_diagonal = edited.off_diagonal - base.off_diagonal
    return left @ off_diagonal - left * sum_rows(off_diagonal)


def convert_gaps_to_timescales(gaps: Array, lag: int) -> Array:
    """Return −lag / ln|λ| in frames, with NaN where an eigenvalue is NaN or outside the unit circle."""
    is_growing = np.abs(gaps) ** 2 - 2 * gaps.real > _NEGLIGIBLE_CHANGE * np.abs(gaps)  # the left side is |λ|² − 1
    with np.errstate(divide="ignore"):
        return np.where(is_growing | np.isnan(gaps), np.nan, lag / compute_decay_rates(gaps))


def compare_timescales(gaps: ComparedValues, lag: int) -> ComparedValues:
    """Return the timescales in frames from mode 1, given the gaps from mode 0."""
    return gaps.map_values(lambda values: convert_gaps_to_timescales(values[1:], lag))


def compare_left_vectors(base: Spectrum, predicted: Array, tracked: Spectrum, mode: int) -> ComparedValues:
    """Return the left eigenvector of `mode` in `base` and in `tracked`, with its prediction."""
    return ComparedValues(get_eigentriple(base, mode)[1], predicted, get_eigentriple(tracked, mode)[1])


class EigenvectorPredictor:
    """Predicts the left eigenvector of one mode under any edit of `base`.

    Up to MAX_UNBLOCKED_SIZE states, one dense resolvent serves every edit. Above, each edit takes an iterative solve.
    """

    def __init__(self, base: MarkovModel, spectrum: Spectrum, mode: int) -> None:
        self._base, self._spectrum, self._mode = base, spectrum, mode
        self._resolvent: Array | None = None
        if base.n_states <= MAX_UNBLOCKED_SIZE:
            with suppress(MissingDataError):  # π has no resolvent if the model has several closed sets
                resolvent = compute_reduced_resolvent(base, spectrum, mode)
                self._resolvent = resolvent.matrix if resolvent.relative_error < FIRST_ORDER_TOLERANCE else None

    def predict_vector(self, edited: MarkovModel) -> Array:
        """Return e + δe, or NaN if the mode is nearly degenerate or the iterative solve does not converge."""
        left = get_eigentriple(self._spectrum, self._mode)[1]
        rhs = multiply_by_perturbation(self._base, edited, left)
        if self._base.n_states > MAX_UNBLOCKED_SIZE:
            change = self._solve_iteratively(rhs)
        else:
            change = None if self._resolvent is None else rhs @ self._resolvent
        return np.full(len(left), np.nan) if change is None else left + change

    def _solve_iteratively(self, rhs: Array) -> Array | None:
        """Return `rhs` R: a sum over the known modes, plus BiCGSTAB for the rest, which are farther from λ."""
        from scipy.sparse.linalg import LinearOperator, bicgstab

        base, mode = self._base, self._mode
        gaps, left, right = self._spectrum.gaps, self._spectrum.left, self._spectrum.right
        coefficients, separations = rhs @ right, gaps - gaps[mode]
        separations[mode] = np.inf
        diagonal = base.exit_probabilities - gaps[mode]

        def multiply_deflated(vector: Array) -> Array:
            return vector * diagonal - vector @ base.off_diagonal + (vector @ right) @ left

        fast_rhs, rhs_norm = rhs - coefficients @ left, np.linalg.norm(rhs) or 1.0
        operator = LinearOperator(base.transitions.shape, multiply_deflated, dtype=gaps.dtype)
        with np.errstate(all="ignore"):
            solution, _ = bicgstab(
                operator, fast_rhs / rhs_norm, atol=_BICGSTAB_TOLERANCE, rtol=0, maxiter=_MAX_ITERATIONS
            )
            fast_change = rhs_norm * solution
            change = coefficients / separations @ left + fast_change
        residual_norm = np.linalg.norm(multiply_deflated(fast_change) - fast_rhs)
        if not (residual_norm <= _MAX_TRUE_RESIDUAL * rhs_norm and np.isfinite(change).all()):
            return None
        if mode:
            change = change - np.vdot(left[mode], change) * left[mode]
        return change if gaps[mode].imag else change.real
