"""The modes of largest modulus of a transition matrix: the choice of eigensolver, and the check of its result."""

from collections.abc import Callable
from contextlib import nullcontext, suppress

import numpy as np

from engine.core.arrays import Array
from engine.core.blas import use_single_blas_thread
from engine.core.parallel import get_thread_count, run_concurrently
from engine.linalg.direct_eigensolvers import (
    compute_dense_eigenpairs,
    compute_dense_gaps,
    compute_tridiagonal_eigenpairs,
    is_tridiagonal,
)
from engine.linalg.generator import MAX_SMALL_STATES, GeneratorMatrix
from engine.linalg.gth_elimination import ExcessiveFillError
from engine.linalg.rayleigh_ritz import (
    MAX_EIGENVALUE_CONDITION,
    Eigenpairs,
    compute_residuals,
    diagonalize_projection,
    refine_small_gaps,
)
from engine.linalg.solver_errors import ClusteredSpectrumError, ConvergenceError, SolverError, convert_linalg_errors
from engine.linalg.spectral_gaps import MIN_RESOLVED_GAP_RATIO, sort_by_modulus
from engine.linalg.subspace_iteration import InvariantSubspace, choose_block_width, find_slow_subspace
from engine.linalg.warm_start import EigenMethod, RitzBlock, WarmStart

EIGENVECTOR_TOLERANCE = 1e-10  # On residuals. Eigenvalues are accurate to its square, or to rounding.
REVERSIBLE_GAP_TOLERANCE = 1e-6  # On residuals, for gaps alone: a symmetric problem's are accurate to its square.
NONREVERSIBLE_GAP_TOLERANCE = 1e-11  # Gaps from right vectors alone are only as accurate as those.
MIN_POPULATION = 1e-280  # Populations are clipped to this, so that dividing by them stays finite.
MAX_DENSE_SOLVE_STATES = 6000  # A dense solve of more states takes minutes, and cannot be canceled.
# Up to these sizes, the dense solver is a faster fallback than ARPACK.
MAX_REVERSIBLE_STATES_WITHOUT_ARNOLDI, MAX_NONREVERSIBLE_STATES_WITHOUT_ARNOLDI = 2500, 700
# Up to this size and above this density, the dense symmetric solver is faster unless the spectrum is well separated.
MAX_FILLED_MATRIX_STATES, MIN_FILLED_MATRIX_DENSITY = 700, 0.25


def choose_eigensolvers(generator: GeneratorMatrix, count: int, populations: Array | None) -> list[EigenMethod]:
    """Return the methods to try for `count` modes, in order. `populations` is given only for a reversible matrix.

    - TRIDIAGONAL: a birth-death chain of any length.
    - DENSE: a matrix that is small for the number of modes; and as the last fallback.
    - CHEBYSHEV: any other matrix.
    - SHIFT_INVERT: eigenvalues clustered near 1, as on a long chain or in the matrix that this one is an edit of.
      It also follows CHEBYSHEV when that raises ClusteredSpectrumError.
    - ARNOLDI: the fallback for a large matrix.
    """
    size, reversible = generator.size, populations is not None
    methods = []
    if (
        populations is not None
        and 4 * count <= size
        and is_tridiagonal(generator)
        and populations.min() > MIN_POPULATION
    ):
        methods.append(EigenMethod.TRIDIAGONAL)
    if not _is_dense_solver_faster(generator, count, reversible):
        was_clustered = generator.warm_start.method is EigenMethod.SHIFT_INVERT and not generator.has_new_sparsity
        if was_clustered or (generator.is_tree_like and generator.is_banded):
            methods.append(EigenMethod.SHIFT_INVERT)
        methods.append(EigenMethod.CHEBYSHEV)
        if size > (MAX_REVERSIBLE_STATES_WITHOUT_ARNOLDI if reversible else MAX_NONREVERSIBLE_STATES_WITHOUT_ARNOLDI):
            methods.append(EigenMethod.ARNOLDI)
    if size <= MAX_DENSE_SOLVE_STATES:
        methods.append(EigenMethod.DENSE)
    return methods


def _is_dense_solver_faster(generator: GeneratorMatrix, count: int, reversible: bool) -> bool:
    size, width = generator.size, choose_block_width(count)
    if not reversible:
        return size <= max(MAX_SMALL_STATES, 3 * width)
    if size <= 8 * width:
        return True
    # With a smaller trace the requested eigenvalues cluster near 0, and with a larger one many cluster near 1.
    is_separated = count / 2 < size - generator.exit_probabilities.sum() < size / 10
    is_filled = generator.off_diagonal.size > MIN_FILLED_MATRIX_DENSITY * size**2
    return size <= MAX_FILLED_MATRIX_STATES and is_filled and not is_separated


@convert_linalg_errors("The eigensolver")
def compute_leading_eigenpairs(
    generator: GeneratorMatrix,
    count: int,
    stationary: Array,
    reversible: bool,
    tolerance: float = EIGENVECTOR_TOLERANCE,
    propagate_warm_start: bool = False,
) -> Eigenpairs:
    """Return at least the `count` − 1 modes after the stationary one, by descending modulus.

    An unedited matrix memoizes its blocks for its edits. An edited one does so only with `propagate_warm_start`, which
    is off for the many samples and noise draws that are not edited further.
    """
    if count == 1:
        return Eigenpairs(np.empty(0), np.empty((generator.size, 0)), np.empty((generator.size, 0)))
    populations = np.maximum(stationary, MIN_POPULATION) if reversible else None

    def solve_by(method: EigenMethod) -> Eigenpairs:
        return _compute_eigenpairs(generator, count, populations, tolerance, method, propagate_warm_start)

    pairs = _try_eigensolvers(generator, count, populations, solve_by)
    # Right vectors of a two-sided solve are linearly dependent once weighted by populations that span many decades.
    is_symmetric = reversible and not pairs.is_two_sided
    pairs = refine_small_gaps(generator, pairs, stationary if populations is None else populations, is_symmetric)
    return pairs[sort_by_modulus(pairs.gaps)[0]] if pairs.gaps.size else pairs


@convert_linalg_errors("The eigensolver")
def compute_leading_gaps(generator: GeneratorMatrix, count: int, stationary: Array | None) -> Array | None:
    """Return the first `count` gaps, or None if some are so small that `compute_leading_eigenpairs` must refine them.

    `stationary` is given only for a reversible matrix.
    """
    populations = None if stationary is None else np.maximum(stationary, MIN_POPULATION)

    def solve_by(method: EigenMethod) -> Array:
        if method is EigenMethod.DENSE:
            return compute_dense_gaps(generator, populations is not None)
        if populations is not None:
            return _compute_eigenpairs(generator, count, populations, REVERSIBLE_GAP_TOLERANCE, method, False).gaps
        right = find_slow_subspace(generator, count, NONREVERSIBLE_GAP_TOLERANCE, False, method, reversible=False)
        if generator.root is None:
            generator.memoize(WarmStart(right_block=right.block))
        return right.gaps.copy()

    gaps = _try_eigensolvers(generator, count, populations, solve_by)
    if np.count_nonzero(np.abs(gaps) < MIN_RESOLVED_GAP_RATIO * generator.scale) != 1:
        return None
    gaps[np.abs(gaps).argmin()] = 0
    return gaps[sort_by_modulus(gaps)[0][:count]]


def _try_eigensolvers[T](
    generator: GeneratorMatrix, count: int, populations: Array | None, solve_by: Callable[[EigenMethod], T]
) -> T:
    """Return the result of the first method that succeeds."""
    methods = choose_eigensolvers(generator, count, populations)
    includes_shift_invert = EigenMethod.SHIFT_INVERT in methods
    while methods:
        if (method := methods.pop(0)) is EigenMethod.DENSE:
            return solve_by(method)
        try:
            with np.errstate(all="ignore"):
                result = solve_by(method)
        except ClusteredSpectrumError:
            if not includes_shift_invert:
                methods.insert(0, EigenMethod.SHIFT_INVERT)
        except ConvergenceError, ExcessiveFillError, np.linalg.LinAlgError:
            continue
        else:
            generator.memoize(WarmStart(method=method))
            return result
    raise SolverError(
        f"No iterative eigensolver converged on the first {count:,} modes of these {generator.size:,} states, and the "
        f"dense solver is limited to {MAX_DENSE_SOLVE_STATES:,} states. Request fewer modes."
    )


def _compute_eigenpairs(
    generator: GeneratorMatrix,
    count: int,
    populations: Array | None,
    tolerance: float,
    method: EigenMethod,
    propagate_warm_start: bool,
) -> Eigenpairs:
    if method is EigenMethod.DENSE:
        return compute_dense_eigenpairs(generator, count, populations)
    if method is EigenMethod.TRIDIAGONAL and populations is not None:
        return compute_tridiagonal_eigenpairs(generator, count, populations)

    def solve_side(transpose: bool) -> InvariantSubspace:
        with np.errstate(all="ignore"):
            return find_slow_subspace(generator, count, tolerance, transpose, method, populations is not None)

    def memoize_blocks(left_block: RitzBlock | None, right_block: RitzBlock | None) -> None:
        if generator.root is None or propagate_warm_start:
            generator.memoize(WarmStart(left_block=left_block, right_block=right_block))

    if populations is None:
        with use_single_blas_thread() if get_thread_count() < 4 else nullcontext():  # Each side occupies a core.
            right, left = run_concurrently(solve_side, False, True)
    else:
        right = solve_side(False)
        # An edit that breaks detailed balance needs a warm start for the left vectors too.
        left_block = _to_left_block(right.block, populations) if right.block and generator.root is None else None
        memoize_blocks(left_block, right.block)
        with suppress(ConvergenceError, np.linalg.LinAlgError):
            return _extract_eigenpairs(generator, populations[:, None] * right.basis, right.basis, True, tolerance)
        left = solve_side(True)  # Weighting by the populations loses a mode that is localized on very rare states.
    memoize_blocks(left.block, right.block)
    width = min(left.basis.shape[1], right.basis.shape[1])
    return _extract_eigenpairs(generator, left.basis[:, :width], right.basis[:, :width], False, tolerance)


def _to_left_block(right_block: RitzBlock, populations: Array) -> RitzBlock:
    vectors = populations[:, None] * right_block.vectors
    return RitzBlock(vectors / np.linalg.norm(vectors, axis=0), right_block.gaps)


def _extract_eigenpairs(
    generator: GeneratorMatrix, left: Array, right: Array, is_symmetric: bool, tolerance: float
) -> Eigenpairs:
    """Return the eigenpairs in two subspaces. Raises ConvergenceError unless their residuals imply accurate gaps."""
    left_image, right_image = generator.multiply_vectors(left, transpose=True), generator.multiply_vectors(right)
    gaps, left_coefficients, right_coefficients = diagonalize_projection(left, right, right_image, is_symmetric)
    pairs = Eigenpairs(gaps, left @ left_coefficients, right @ right_coefficients, is_two_sided=not is_symmetric)
    left_residuals, left_norms = compute_residuals(left_image @ left_coefficients, pairs.left, gaps)
    right_residuals, right_norms = compute_residuals(right_image @ right_coefficients, pairs.right, gaps)
    has_small_residuals = max(left_residuals.max(), right_residuals.max()) <= 1e3 * tolerance * generator.scale
    # Where left and right vectors are nearly orthogonal, values far from any eigenvalue have small residuals too.
    if not (has_small_residuals and (left_norms * right_norms).max() < MAX_EIGENVALUE_CONDITION):
        raise ConvergenceError
    return pairs
