"""Closed-form derivatives of observables with respect to every transition probability, with rounding-error estimates.

Raising p_ij and rescaling the rest of row i changes the row by (unit row j − row i) / (1 − p_ij). So each derivative is
the offset of a per-state value at j from its mean over row i. For the largest entry of a row, that mean is taken over
the other entries alone, which avoids cancellation as p_ij approaches 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.core.arrays import Array, Matrix, sum_rows, to_dense
from engine.core.errors import MissingDataError
from engine.core.labels import Label
from engine.linalg.blocked import limit_blas_threads_for_size, split_row_blocks
from engine.linalg.spectral_gaps import compute_decay_rates
from engine.models.linear_systems import solve_absorbing, solve_grounded
from engine.models.markov_model import MarkovModel
from engine.models.mfpt import build_set_masks, compute_local_equilibrium, solve_mfpts
from engine.models.spectrum import Spectrum
from engine.perturbation.matrix_entries import add_to_entries, find_row_argmax, get_entries
from engine.perturbation.resolvent import (
    ROUNDING_ERROR,
    ReducedResolvent,
    compute_left_residual,
    compute_reduced_resolvent,
    compute_row_norms,
    get_eigentriple,
)

MAX_RELATIVE_ERROR = 1e-3  # a sensitivity whose estimated rounding error exceeds this fraction of it is unresolved
_RESIDUAL_SAFETY_FACTOR = 32  # a residual shows only the part of an error that a state's neighbors do not share
_DEGENERACY_TOLERANCE = 1e-11  # eigenvalues closer than this fraction of the gap are treated as equal
_LEADING_DIRECTIONS = 8  # of the resolvent, which are subtracted directly instead of through the Gram product
_MAX_DIRECT_STATES = 128  # up to this size, all directions are subtracted directly
_EXACT_ZERO_TOLERANCE = 1e-12  # a value within an error this small, relative to its natural scale, is reported as 0


@dataclass(frozen=True, eq=False)
class SensitivityBlock:
    """For a block of entries: p_ij, the sensitivity (2/n²) ‖∂x/∂p_ij‖², and its absolute rounding error.

    `values` is NaN where p_ij = 1, since that row has nothing to rescale.
    """

    probabilities: Array
    values: Array
    errors: Array

    @property
    def resolved(self) -> Array:
        """The values, with NaN where the rounding error exceeds MAX_RELATIVE_ERROR."""
        return np.where(self.errors <= MAX_RELATIVE_ERROR * self.values, self.values, np.nan)


@dataclass(frozen=True, eq=False)
class SplitRows:
    """A transition matrix, split into each row's largest entry and the remainder."""

    max_columns: Array
    max_probabilities: Array
    remainder: Matrix
    remainder_sums: Array

    @classmethod
    def from_transitions(cls, transitions: Matrix) -> SplitRows:
        columns = find_row_argmax(transitions)
        rows = np.arange(len(columns))
        probabilities = get_entries(transitions, rows, columns)
        remainder = add_to_entries(transitions, rows, columns, -probabilities)
        return cls(columns, probabilities, remainder, sum_rows(remainder))

    def iter_means(self, rows: slice, *arrays: Array) -> Iterator[tuple[Array, Array]]:
        """For each (n, d) array, yield the row means, and the value at each row's maximum minus the rest's mean."""
        remainder, max_probabilities = self.remainder[rows], self.max_probabilities[rows, None]
        for values in arrays:
            partial_sums, max_values = remainder @ values, values[self.max_columns[rows]]
            means = partial_sums + max_probabilities * max_values
            yield means, max_values - partial_sums / self.remainder_sums[rows, None]

    def propagate_errors(self, rows: slice, errors: Array) -> tuple[Array, Array]:
        """Return the error bounds of the two results of `iter_means`, given those of its values."""
        ((mean_errors, offsets),) = self.iter_means(rows, errors)
        return mean_errors, 2 * errors[self.max_columns[rows]] - offsets


class _Norms(NamedTuple):
    values: Array
    errors: Array


class Derivatives(ABC):
    """The derivatives of one observable x with respect to all n² entries, evaluated in blocks."""

    def __init__(self, model: MarkovModel) -> None:
        self.model = model

    @cached_property
    def split_rows(self) -> SplitRows:
        return SplitRows.from_transitions(self.model.transitions)

    def compute_block(self, rows: slice, columns: slice = slice(None)) -> SensitivityBlock:
        n = self.model.n_states
        probabilities = to_dense(self.model.transitions[rows])[:, columns]
        start, stop, _ = columns.indices(n)
        max_columns = self.split_rows.max_columns[rows]
        max_rows = np.flatnonzero((start <= max_columns) & (max_columns < stop))
        max_entries = max_rows, max_columns[max_rows] - start
        with np.errstate(all="ignore"):
            (norms, errors), at_maxima = self._compute_norms(rows, columns)
            scale = np.sqrt(2) / n / (1 - probabilities)
            scale[max_entries] = np.sqrt(2) / n
            norms[max_entries], errors[max_entries] = at_maxima.values[max_rows, 0], at_maxima.errors[max_rows, 0]
            norms *= scale
            errors *= scale
            return SensitivityBlock(probabilities, norms**2, errors * (2 * norms + errors))

    @abstractmethod
    def _compute_norms(self, rows: slice, columns: slice) -> tuple[_Norms, _Norms]:
        """Return (1 − p_ij) ‖∂x/∂p_ij‖ for the block, and ‖∂x/∂p_ij‖ at each row's largest entry as a column."""


class ScalarDerivatives(Derivatives):
    """A scalar whose unconstrained partial derivative is s_ij = weights[i] · values[j]. All arrays are (n, terms)."""

    def __init__(
        self, model: MarkovModel, weights: Array, values: Array, weight_errors: Array, value_errors: Array
    ) -> None:
        super().__init__(model)
        self._weights, self._values = weights, values
        self._weight_errors = weight_errors + ROUNDING_ERROR * np.abs(weights)
        self._value_errors = value_errors + ROUNDING_ERROR * np.abs(values)

    def compute_row_variances(self) -> Array:
        """Return q_i, the variance of s_ij over row i, in one pass over the nonzero entries."""
        entries = self.model.sparse.tocoo()
        offsets = self._values[entries.col] - (self.model.transitions @ self._values)[entries.row]
        deviations = np.abs((self._weights[entries.row] * offsets).sum(axis=1))
        return np.bincount(entries.row, entries.data * deviations**2, self.model.n_states)

    def _compute_norms(self, rows: slice, columns: slice) -> tuple[_Norms, _Norms]:
        ((means, max_offsets),) = self.split_rows.iter_means(rows, self._values)
        mean_errors, max_offset_errors = self.split_rows.propagate_errors(rows, self._value_errors)
        offsets = self._values[columns].T[:, None, :] - means.T[:, :, None]
        offset_errors = self._value_errors[columns].T[:, None, :] + mean_errors.T[:, :, None]
        at_maxima = self._apply_weights(rows, max_offsets.T[:, :, None], max_offset_errors.T[:, :, None])
        return self._apply_weights(rows, offsets, offset_errors), at_maxima

    def _apply_weights(self, rows: slice, offsets: Array, offset_errors: Array) -> _Norms:
        """Contract offsets of the shape (terms, rows, columns) with the weights."""
        weights, weight_errors = self._weights[rows].T[:, :, None], self._weight_errors[rows].T[:, :, None]
        errors = np.abs(weights) * offset_errors + weight_errors * np.abs(offsets)
        return _Norms(np.abs((weights * offsets).sum(axis=0)), errors.sum(axis=0))


def differentiate_eigenvalue(model: MarkovModel, spectrum: Spectrum, mode: int) -> ScalarDerivatives:
    """Return the derivatives of λ, for which s_ij = e_i g_j."""
    return ScalarDerivatives(model, *_get_eigenvectors_with_errors(model, spectrum, mode))


def differentiate_timescale(model: MarkovModel, spectrum: Spectrum, mode: int) -> ScalarDerivatives:
    """Return the derivatives of the logarithm of the timescale t: d ln t = Re(dλ / λ) / −ln|λ|."""
    left, right, left_errors, right_errors = _get_eigenvectors_with_errors(model, spectrum, mode)
    eigenvalue, rate = 1 - get_eigentriple(spectrum, mode)[0], compute_decay_rates(spectrum.gaps)[mode]
    if abs(eigenvalue) < ROUNDING_ERROR or rate < ROUNDING_ERROR * abs(1 - eigenvalue):
        raise MissingDataError(f"Mode {mode} has |λ| = {abs(eigenvalue):.0f}, so its timescale has no derivative.")
    left, left_errors = left / (eigenvalue * rate), left_errors / abs(eigenvalue * rate)
    if np.iscomplexobj(left):  # the real part of the product, as two real terms
        left, right = np.hstack([left.real, -left.imag]), np.hstack([right.real, right.imag])
    return ScalarDerivatives(model, left, right, left_errors, right_errors)


def differentiate_mfpt(model: MarkovModel, source: Sequence[Label], target: Sequence[Label]) -> ScalarDerivatives:
    """Return the derivatives of the logarithm of the MFPT m, for which s_ij = (v_i t_j + π_i h_j) / m.

    t holds the MFPTs to the target, and v the expected visits on the way there. The second term is the change in the
    initial distribution within the source A: h solves (I − T) h = (t − m) / π(A) on A, and 0 elsewhere.
    """
    source_mask, target_mask = build_set_masks(model, source, target)
    initial, steps = compute_local_equilibrium(model, source_mask), solve_mfpts(model, target_mask) / model.lag
    if not np.isfinite(steps).all():
        raise MissingDataError("Some states may never reach the target, so the MFPT has no finite derivatives.")
    mean_steps = initial @ steps
    weights, values = [solve_absorbing(model, target_mask, initial, transpose=True)], [steps]
    value_errors = [np.zeros_like(steps)]
    if source_mask.sum() > 1 and (source_population := model.stationary[source_mask].sum()) > 0:
        # The second column is solved without cancellation, and so bounds the rounding error of the first.
        rhs = np.column_stack([steps - mean_steps, steps]) * source_mask[:, None] / source_population
        solution, magnitude = solve_grounded(model, rhs).T
        weights.append(model.stationary)
        values.append(solution)
        value_errors.append(ROUNDING_ERROR * magnitude)
    scaled_weights = np.column_stack(weights) / mean_steps
    return ScalarDerivatives(
        model, scaled_weights, np.column_stack(values), np.zeros_like(scaled_weights), np.column_stack(value_errors)
    )


def _get_eigenvectors_with_errors(
    model: MarkovModel, spectrum: Spectrum, mode: int
) -> tuple[Array, Array, Array, Array]:
    """Return the left and right eigenvectors and their componentwise errors, estimated from residuals, as columns."""
    if mode == 0:
        raise MissingDataError("Mode 0 has the eigenvalue 1 in every model. Choose a later mode, or the eigenvector.")
    gap, left, right = get_eigentriple(spectrum, mode)
    if (np.abs(spectrum.gaps - gap) < _DEGENERACY_TOLERANCE * abs(gap)).sum() > 1:
        raise MissingDataError(f"Mode {mode} shares its eigenvalue with another, so it has no unique derivative.")
    scale = (model.exit_probabilities + abs(gap)) / _RESIDUAL_SAFETY_FACTOR
    left_residual = np.abs(compute_left_residual(model, gap, left)) + ROUNDING_ERROR * np.abs(left) @ model.off_diagonal
    right_residual = np.abs(model.off_diagonal @ right - right * (model.exit_probabilities - gap))
    return left[:, None], right[:, None], (left_residual / scale)[:, None], (right_residual / scale)[:, None]


class EigenvectorDerivatives(Derivatives):
    """A left eigenvector e, for which ∂e/∂p_ij = e_i (R_j − (T R)_i) / (1 − p_ij), with R the reduced resolvent.

    All n² distances between rows come from one Gram product, which suffers cancellation if a few directions dominate
    R. Those directions are therefore split off and subtracted directly. The resolvent's matrix is overwritten.
    """

    def __init__(
        self, model: MarkovModel, resolvent: ReducedResolvent, magnitudes: Array, magnitude_errors: Array
    ) -> None:
        super().__init__(model)
        self._magnitudes = magnitudes  # |e_i|
        self._magnitude_errors = magnitude_errors + resolvent.relative_error * magnitudes
        self._row_errors = resolvent.row_errors[:, None]
        self._leading, self._trailing = _split_leading_directions(resolvent.matrix.view(float))
        self._trailing_squares = compute_row_norms(self._trailing) ** 2

    def _compute_norms(self, rows: slice, columns: slice) -> tuple[_Norms, _Norms]:
        from scipy.spatial.distance import cdist

        (leading_means, leading_offsets), (trailing_means, trailing_offsets) = self.split_rows.iter_means(
            rows, self._leading, self._trailing
        )
        mean_errors, max_offset_errors = self.split_rows.propagate_errors(rows, self._row_errors)

        squared_norm_sums = compute_row_norms(trailing_means)[:, None] ** 2 + self._trailing_squares[columns]
        squared_distances = (-2 * trailing_means) @ self._trailing[columns].T
        squared_distances += squared_norm_sums
        squared_distances += cdist(leading_means, self._leading[columns], "sqeuclidean")
        distances = np.sqrt(squared_distances.clip(0, out=squared_distances), out=squared_distances)
        errors = squared_norm_sums  # reuses the buffer
        errors *= ROUNDING_ERROR
        errors /= distances + np.finfo(float).tiny
        errors += mean_errors
        errors += self._row_errors[columns].T

        max_distances = np.hypot(compute_row_norms(leading_offsets), compute_row_norms(trailing_offsets))
        at_maxima = self._apply_magnitudes(rows, max_distances[:, None], max_offset_errors)
        return self._apply_magnitudes(rows, distances, errors), at_maxima

    def _apply_magnitudes(self, rows: slice, distances: Array, errors: Array) -> _Norms:
        """Multiply by |e_i|, in place."""
        # A distance is at least about 1 / (largest exit probability), unless the change is parallel to e and so is 0.
        if (is_within_error := distances <= errors).any():
            is_zero = is_within_error & (errors * self.model.exit_probabilities.max() < _EXACT_ZERO_TOLERANCE)
            distances[is_zero] = errors[is_zero] = 0
        errors *= self._magnitudes[rows, None]
        errors += self._magnitude_errors[rows, None] * distances
        distances *= self._magnitudes[rows, None]
        return _Norms(distances, errors)


def differentiate_eigenvector(model: MarkovModel, spectrum: Spectrum, mode: int) -> EigenvectorDerivatives:
    with limit_blas_threads_for_size(model.n_states), np.errstate(all="ignore"):
        resolvent = compute_reduced_resolvent(model, spectrum, mode)
        if mode == 0:
            return EigenvectorDerivatives(model, resolvent, model.stationary, np.zeros(model.n_states))
        gap, left, _ = get_eigentriple(spectrum, mode)
        return EigenvectorDerivatives(model, resolvent, *_refine_magnitudes(model, gap, left, resolvent.matrix))


def _split_leading_directions(points: Array) -> tuple[Array, Array]:
    """Return the coordinates of the rows along their leading directions, and the rest, which overwrites `points`.

    The directions come from a randomized range finder with one power iteration.
    """
    if len(points) <= _MAX_DIRECT_STATES:
        return points, points[:, :0]
    probes = np.random.default_rng(0).normal(size=(_LEADING_DIRECTIONS, len(points)))
    directions = np.linalg.qr((probes @ points).T).Q
    directions = np.linalg.qr((np.linalg.qr(points @ directions).Q.T @ points).T).Q
    leading = points @ directions
    for rows in split_row_blocks(len(points)):
        points[rows] -= leading[rows] @ directions.T
    return leading, points


def _refine_magnitudes(model: MarkovModel, gap: complex, left: Array, resolvent: Array) -> tuple[Array, Array]:
    """Return |e_i| after one Newton step, which makes the small components accurate, and the error of each."""
    left = left - left.sum() * model.stationary
    left = left + compute_left_residual(model, gap, left) @ resolvent
    magnitudes = np.abs(left)
    diagonal_bounds = model.exit_probabilities + abs(gap)
    term_sums = magnitudes @ model.off_diagonal + magnitudes * diagonal_bounds  # of absolute values in each residual
    errors = np.abs(compute_left_residual(model, gap, left) @ resolvent)
    for rows in split_row_blocks(model.n_states):
        errors += ROUNDING_ERROR * term_sums[rows] @ np.abs(resolvent[rows])
    is_node = (magnitudes <= errors) & (errors * diagonal_bounds < _EXACT_ZERO_TOLERANCE * term_sums)
    magnitudes[is_node] = errors[is_node] = 0
    return magnitudes, errors
