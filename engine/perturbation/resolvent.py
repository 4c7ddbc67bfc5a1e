"""The reduced resolvent of a mode m: R = Σ_{k≠m} g_k e_k / (λ − λ_k), times (I − eᴴe) for m > 0.

To first order, a perturbation T′ changes the mode's left eigenvector e by e T′ R.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array, to_dense
from engine.linalg.blocked import MAX_UNBLOCKED_SIZE, choose_memory_order, invert_matrix, split_row_blocks
from engine.models.linear_systems import solve_grounded
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import Spectrum

ROUNDING_ERROR = 8 * float(np.finfo(float).eps)  # relative, after a few floating-point operations
_MAX_INVERSE_ERROR = 1e-9  # if the inverse for π is less accurate than this, GTH elimination replaces it


@dataclass(frozen=True, eq=False)
class ReducedResolvent:
    """R, up to one vector added to all its rows. That vector cancels for any T′ whose rows sum to 0."""

    matrix: Array
    row_errors: Array  # the absolute rounding error of each row, which does not cancel in differences between rows
    relative_error: float  # of differences between rows, from the condition number


def get_eigentriple(spectrum: Spectrum, mode: int) -> tuple[complex, Array, Array]:
    """Return the gap 1 − λ and the left and right eigenvectors of `mode`, with a real dtype if λ is real."""
    gap, left, right = spectrum.gaps[mode], spectrum.left[mode], spectrum.right[:, mode]
    return (gap, left, right) if gap.imag else (gap.real, left.real, right.real)


def compute_left_residual(model: MarkovModel, gap: complex, left: Array) -> Array:
    """Return e (T − λ) without forming 1 − T_ii."""
    return left @ model.off_diagonal - left * (model.exit_probabilities - gap)


def compute_row_norms(matrix: Array) -> Array:
    """Return the Euclidean norm of each row, without the matrix-sized temporary of `numpy.linalg.norm`."""
    components = np.ascontiguousarray(matrix).view(float)
    return np.sqrt(np.einsum("ij,ij->i", components, components))


def compute_reduced_resolvent(model: MarkovModel, spectrum: Spectrum, mode: int) -> ReducedResolvent:
    """Return the reduced resolvent of `mode` with its error estimates, from one dense inverse."""
    gap, left, right = get_eigentriple(spectrum, mode)
    max_exit = float(model.exit_probabilities.max())
    inverse = invert_matrix(_build_deflated_matrix(model, gap, left if mode else None, max_exit))
    row_norms = compute_row_norms(inverse)
    residual = compute_left_residual(model, gap, left)
    relative_error = float((ROUNDING_ERROR * (max_exit + abs(gap)) + abs(residual @ right)) * row_norms.max())
    if mode == 0:
        if model.n_states <= MAX_UNBLOCKED_SIZE and not relative_error < _MAX_INVERSE_ERROR:
            return _compute_stationary_resolvent(model)
        return ReducedResolvent(inverse, ROUNDING_ERROR * row_norms, relative_error)
    parallel_components = inverse @ left.conj()
    for rows in split_row_blocks(model.n_states):  # multiply by I − eᴴe, which keeps e at unit length
        inverse[rows] -= np.outer(parallel_components[rows], left)
    vector_error = residual @ inverse  # the error of e, which enters both the deflation and the projection
    projection_error = relative_error + np.linalg.norm(vector_error) + max_exit * np.linalg.norm(vector_error @ inverse)
    row_errors = ROUNDING_ERROR * row_norms + projection_error * np.abs(parallel_components)
    return ReducedResolvent(inverse, row_errors, relative_error)


def _build_deflated_matrix(model: MarkovModel, gap: complex, left: Array | None, shift: float) -> Array:
    """Return λ − T, with the eigenvalues of the stationary mode and of `left` moved away from 0 by `shift`.

    Undeflated, the stationary mode would add a term of order 1/gap to every row of the inverse, and its rounding
    error would dominate the differences between rows.
    """
    n = model.n_states
    matrix = np.empty((n, n), np.result_type(gap), order=choose_memory_order(n))
    for rows in split_row_blocks(n):
        matrix[rows] = -to_dense(model.off_diagonal[rows]) - shift * model.stationary
        if left is not None:
            matrix[rows] += np.outer(shift * left[rows].conj(), left)
    matrix[np.diag_indices(n)] += model.exit_probabilities - gap
    return matrix


def _compute_stationary_resolvent(model: MarkovModel) -> ReducedResolvent:
    """Return the resolvent of mode 0 from the expected visits before reaching the most populated state.

    GTH elimination computes those without subtraction, so the result stays accurate behind high barriers.
    """
    n, stationary = model.n_states, model.stationary
    visits = solve_grounded(model.with_transitions(model.dense, stationary), np.eye(n))
    matrix = np.ascontiguousarray(visits - np.outer(visits.sum(axis=1), stationary))
    relative_error = ROUNDING_ERROR * np.sqrt(n)
    return ReducedResolvent(matrix, relative_error * compute_row_norms(visits), relative_error)
