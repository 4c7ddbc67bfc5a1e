"""LAPACK's dense and tridiagonal eigensolvers. Each gap has an absolute error of a rounding in the largest."""

from contextlib import suppress

import numpy as np

from engine.core.arrays import Array, extract_submatrix, to_dense
from engine.core.kernels import kernel
from engine.linalg.generator import GeneratorMatrix
from engine.linalg.rayleigh_ritz import (
    MAX_EIGENVALUE_CONDITION,
    Eigenpairs,
    compute_residuals,
    restore_real_eigenvalues,
)
from engine.linalg.solver_errors import ConvergenceError
from engine.linalg.spectral_gaps import MIN_RESOLVED_GAP_RATIO, select_leading_modes

# A state with less than this fraction of the largest population has too little weight to fix its eigenvector entry.
RARE_POPULATION_RATIO = 1e-12
_MAX_STATES_HOLDING_GIL = 500  # NumPy's `eigvalsh` releases the GIL only for a larger result, and SciPy's never does.


def compute_dense_gaps(generator: GeneratorMatrix, reversible: bool) -> Array:
    """Return all gaps, in no particular order."""
    if not reversible:
        return np.linalg.eigvals(_to_dense_generator(generator))
    symmetric = _symmetrize_generator(generator)
    if generator.allows_jit and generator.size <= _MAX_STATES_HOLDING_GIL:
        return _compute_eigvalsh_without_gil(symmetric)
    return np.linalg.eigvalsh(symmetric)


@kernel
def _compute_eigvalsh_without_gil(matrix: Array) -> Array:
    """Call the same LAPACK routine as NumPy, so that the lags of a scan are solved in parallel threads."""
    return np.linalg.eigvalsh(matrix)


def compute_dense_eigenpairs(generator: GeneratorMatrix, count: int, populations: Array | None) -> Eigenpairs:
    """Return at least the first `count` eigenpairs. `populations` is given only for a reversible matrix."""

    def select_modes(gaps: Array) -> Array:
        order, selected_count = select_leading_modes(gaps, count, MIN_RESOLVED_GAP_RATIO * generator.scale)
        return order[:selected_count]

    if populations is not None:
        gaps, vectors = np.linalg.eigh(_symmetrize_generator(generator))
        selected = select_modes(gaps)
        return _from_symmetric_eigenvectors(generator, gaps[selected], vectors[:, selected], populations)
    matrix = _to_dense_generator(generator)
    gaps, right = _diagonalize_without_balancing(matrix)
    selected = select_modes(gaps)
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        left = np.linalg.solve(right.T, np.eye(generator.size)[:, selected])
        residuals, norms = compute_residuals(matrix.T @ left, left, gaps[selected])
        if residuals.max() < 1e-12 * generator.scale and norms.max() < MAX_EIGENVALUE_CONDITION:
            return Eigenpairs(gaps[selected], left, right[:, selected])
    return _match_left_eigenvectors(matrix, gaps[selected], right[:, selected])


def is_tridiagonal(generator: GeneratorMatrix) -> bool:
    """Return whether the matrix is sparse, and each state has transitions to its two neighbors in index only."""
    if not generator.is_tree_like or generator.off_diagonal.size != 2 * (generator.size - 1):
        return False
    return bool(_compute_symmetric_couplings(generator).all())


def compute_tridiagonal_eigenpairs(generator: GeneratorMatrix, count: int, populations: Array) -> Eigenpairs:
    """Return at least the first `count` eigenpairs of a matrix that `is_tridiagonal`, in linear time.

    This is the only method that solves a long birth-death chain with drift. It raises ConvergenceError if the gaps
    after the first `count` are unresolved too, which needs shift-invert iteration.
    """
    from scipy.linalg import eigh_tridiagonal

    bands = generator.exit_probabilities, -_compute_symmetric_couplings(generator)

    def solve_range(first: int, last: int) -> tuple[Array, Array]:
        return eigh_tridiagonal(*bands, select="i", select_range=(first, last), tol=1e-300)

    if solve_range(count, count)[0][0] < MIN_RESOLVED_GAP_RATIO * generator.scale:
        raise ConvergenceError
    # Eigenvalues near −1 may be among those of largest modulus.
    low_gaps, low_vectors = solve_range(0, count)
    high_gaps, high_vectors = solve_range(generator.size - count - 1, generator.size - 1)
    gaps, vectors = np.append(low_gaps, high_gaps), np.hstack([low_vectors, high_vectors])
    order, selected_count = select_leading_modes(gaps, count, 0.0)
    selected = order[:selected_count]
    return _from_symmetric_eigenvectors(generator, gaps[selected], vectors[:, selected], populations)


def _compute_symmetric_couplings(generator: GeneratorMatrix) -> Array:
    return np.sqrt(generator.off_diagonal.diagonal(1)) * np.sqrt(generator.off_diagonal.diagonal(-1))


def _from_symmetric_eigenvectors(
    generator: GeneratorMatrix, gaps: Array, vectors: Array, populations: Array
) -> Eigenpairs:
    right = vectors / np.sqrt(populations)[:, None]
    _refine_rare_states(generator, gaps, right, populations)
    return Eigenpairs(gaps, right * populations[:, None], right)


def _refine_rare_states(generator: GeneratorMatrix, gaps: Array, right: Array, populations: Array) -> None:
    """Solve for the entries of `right` on rare states from the others, in place, where only rounding changes."""
    is_rare = populations < RARE_POPULATION_RATIO * populations.max()
    if not is_rare.any():
        return
    among_rare = extract_submatrix(generator.off_diagonal, np.flatnonzero(is_rare))
    weights = np.sqrt(populations[is_rare])
    for gap, vector in zip(gaps, right.T, strict=True):
        with suppress(np.linalg.LinAlgError, RuntimeError), np.errstate(all="ignore"):
            diagonal = generator.exit_probabilities[is_rare] - gap
            rhs = (generator.off_diagonal @ np.where(is_rare, 0, vector))[is_rare]
            if generator.is_tree_like:
                from scipy.sparse import diags_array
                from scipy.sparse.linalg import splu

                refined = splu((diags_array(diagonal) - among_rare).tocsc()).solve(rhs)
            else:
                refined = np.linalg.solve(np.diag(diagonal) - to_dense(among_rare), rhs)
            if (np.abs(refined - vector[is_rare]) * weights).max() < 1e-13:
                vector[is_rare] = refined


def _diagonalize_without_balancing(matrix: Array) -> tuple[Array, Array]:
    """Shift the diagonal so that LAPACK does not rescale the slow states, which would cost eigenvector accuracy."""
    shift = matrix.max()
    values, vectors = restore_real_eigenvalues(*np.linalg.eig(matrix + shift * np.eye(len(matrix))))
    return values - shift, vectors


def _to_dense_generator(generator: GeneratorMatrix) -> Array:
    return np.diag(generator.exit_probabilities) - to_dense(generator.off_diagonal)


def _symmetrize_generator(generator: GeneratorMatrix) -> Array:
    """Return the symmetric matrix that is similar to A under detailed balance."""
    roots = np.sqrt(to_dense(generator.off_diagonal))
    return np.diag(generator.exit_probabilities) - roots * roots.T


def _match_left_eigenvectors(matrix: Array, gaps: Array, right: Array) -> Eigenpairs:
    """Solve the transpose of a defective matrix. A defective mode's left and right vectors remain orthogonal."""
    from scipy.optimize import linear_sum_assignment

    values, vectors = _diagonalize_without_balancing(matrix.T)
    left = vectors[:, linear_sum_assignment(np.abs(gaps[:, None] - values))[1]].astype(np.result_type(vectors, right))
    for gap in np.unique(gaps.round(7)):
        in_group = gaps.round(7) == gap
        overlap = right[:, in_group].T @ left[:, in_group]
        if np.linalg.svd(overlap, compute_uv=False).min() > 1 / MAX_EIGENVALUE_CONDITION:
            left[:, in_group] = left[:, in_group] @ np.linalg.inv(overlap)
    return Eigenpairs(gaps, left, right)
