"""Dense n × n computations in blocks, which bound temporary memory and let a caller show progress or cancel."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Literal

import numpy as np

from engine.core.arrays import Array, split_range
from engine.core.blas import MIN_STATES_FOR_BLAS_THREADS, iterate_with_single_blas_thread, use_single_blas_thread
from engine.core.parallel import map_in_threads
from engine.core.progress import report_progress

MAX_UNBLOCKED_SIZE = 1200  # up to this order, a dense inverse takes about 0.1 s and needs no progress reports
_UPDATE_BLOCK_ROWS = 256
_PANEL_COLUMNS = 512  # of the blocked LU factorization, and of each solve for the inverse


def limit_blas_threads_for_size(n: int) -> AbstractContextManager[None]:
    """Return a context that limits BLAS to one thread if a matrix of order `n` is too small to gain from more."""
    return use_single_blas_thread() if n <= MIN_STATES_FOR_BLAS_THREADS else nullcontext()


def split_row_blocks(n: int) -> list[slice]:
    """Return the row slices for an in-place update whose temporary arrays must stay small."""
    return split_range(n, _UPDATE_BLOCK_ROWS)


def map_row_blocks[T](task: str, function: Callable[[slice], T], n: int, block_size: int) -> Iterator[T]:
    """Yield `function(block)` for consecutive slices of `range(n)`, and report progress as `task`.

    The blocks of a small matrix run in parallel threads. Those of a large one run in sequence, with threaded BLAS.
    """
    blocks = split_range(n, block_size)
    if n <= MIN_STATES_FOR_BLAS_THREADS:
        results = iterate_with_single_blas_thread(
            map_in_threads(function, blocks) if n > block_size else map(function, blocks)
        )
    else:
        results = (_call_in_worker(function, block) if n > MAX_UNBLOCKED_SIZE else function(block) for block in blocks)
    for block in blocks:
        report_progress(task, block.start / n)
        yield next(results)


def choose_memory_order(n: int) -> Literal["C", "F"]:
    """Return the memory order in which `invert_matrix` needs no copy of a matrix of order `n`."""
    return "C" if n <= MAX_UNBLOCKED_SIZE else "F"


def invert_matrix(matrix: Array) -> Array:
    """Return the inverse by LU factorization, not finite if `matrix` is singular.

    Overwrites `matrix`, which must be in the order that `choose_memory_order` gives. A large matrix is factorized one
    panel at a time, because a single LAPACK call can neither report progress nor be canceled.
    """
    from scipy.linalg import get_lapack_funcs, lu_solve

    n = len(matrix)
    if n <= MAX_UNBLOCKED_SIZE:
        getrf, getri = get_lapack_funcs(("getrf", "getri"), (matrix,))
        # getri solves for the rows of an inverse. Inverting the transpose keeps differences between rows accurate.
        inverse, is_singular = getri(*getrf(matrix.T, overwrite_a=True)[:2], lwork=64 * n, overwrite_lu=True)
        return np.full(matrix.shape, np.nan, matrix.dtype) if is_singular else inverse.T
    pivots = np.empty(n, dtype=np.int32)
    for panel in split_range(n, _PANEL_COLUMNS):
        report_progress("Factorizing the model", 1 - (1 - panel.start / n) ** 3)  # the remaining work is cubic
        pivots[panel] = _call_in_worker(partial(_factorize_panel, matrix), panel)

    def solve_columns(columns: slice) -> tuple[slice, Array]:
        identity_block = np.eye(n, columns.stop - columns.start, -columns.start, matrix.dtype, order="F")
        # SciPy renumbers the pivots in place during a solve, so threads must not share them.
        return columns, lu_solve((matrix, pivots.copy()), identity_block, overwrite_b=True, check_finite=False)

    inverse = np.empty((n, n), matrix.dtype)
    for columns, solution in map_row_blocks("Inverting the model", solve_columns, n, _PANEL_COLUMNS):
        inverse[:, columns] = solution
    return inverse


def _factorize_panel(matrix: Array, panel: slice) -> Array:
    """Do one step of right-looking LU with partial pivoting, in place and in LAPACK's layout. Return its pivots."""
    from scipy.linalg import get_lapack_funcs, solve_triangular

    getrf, laswp = get_lapack_funcs(("getrf", "laswp"), (matrix,))
    start, stop = panel.start, panel.stop
    factors, pivots, _ = getrf(matrix[start:, panel])
    laswp(matrix, np.pad(pivots + start, (start, len(matrix) - stop)), k1=start, k2=stop - 1, overwrite_a=True)
    matrix[start:, panel] = factors
    diagonal, lower = factors[: stop - start], factors[stop - start :]
    for columns in split_range(len(matrix), 4 * _PANEL_COLUMNS, start=stop):  # update the Schur complement
        upper = solve_triangular(diagonal, matrix[panel, columns], lower=True, unit_diagonal=True, check_finite=False)
        matrix[panel, columns] = upper
        matrix[stop:, columns] -= (upper.T @ lower.T).T
    return pivots + start


def _call_in_worker[A, T](function: Callable[[A], T], argument: A) -> T:
    """Call `function` in a worker thread, so that the calling thread keeps reporting progress and can be canceled."""
    return next(map_in_threads(function, [argument]))
