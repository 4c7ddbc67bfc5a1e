"""Subtraction-free Gaussian elimination (Grassmann, Taksar and Heyman), blocked into matrix products.

The matrix is diag(row sums of off_diagonal + absorption) − off_diagonal. Eliminating states leaves a Schur complement
of the same form, whose entries are sums of products. So every entry of the inverse keeps its relative precision,
however slow the process. LAPACK's and SuperLU's pivots cancel, so they lose digits in proportion to the barrier.

Sparse elimination serves paths and trees, and any large matrix on which iteration cannot prove its accuracy.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from engine.core.arrays import Array, Matrix, get_row_indices, is_sparse, split_range, sum_rows, to_dense
from engine.core.progress import report_progress
from engine.linalg.generator import MAX_SMALL_STATES, remove_diagonal
from engine.linalg.solver_errors import SolverError

MAX_LAPACK_BLOCK_SIZE = 64  # Larger blocks are always split in two.
MAX_JUMPS_IN_BLOCK = 300.0  # LAPACK's relative error on a block, in roundings, is about the mean jumps to leave it.
MAX_DENSE_CORE_STATES = 10_000  # The states left for dense elimination take 800 MB at this size.
MAX_FILL_ENTRIES = 12_000_000  # Sparse elimination fails when its Schur complement has more entries.
SPARSE_ENTRY_COST = 1500  # The time that a sparse stage spends on one entry, in dense multiplications.
_COLUMNS_PER_REPORT = 384  # Between progress reports; fewer would slow the products.
_MIN_STATES_FOR_PROGRESS = 500


class ExcessiveFillError(SolverError):
    """The factorization would exceed MAX_FILL_ENTRIES."""


class Factorization(Protocol):
    def solve(self, rhs: Array, transpose: bool = False) -> Array: ...


def factorize_gth(off_diagonal: Matrix, absorption: Array) -> Factorization:
    """Factorize diag(row sums of off_diagonal + absorption) − off_diagonal.

    Every state must have a path to one with positive `absorption`. A solution that overflows is infinite or NaN.
    """
    with np.errstate(all="ignore"):
        if is_sparse(off_diagonal):
            return _factorize_sparse(off_diagonal, absorption)
        return _factorize_dense(to_dense(off_diagonal), absorption)


def factorize_resolvent(off_diagonal: Matrix, shift: float) -> Factorization:
    """Factorize shift · I + A."""
    return factorize_gth(off_diagonal, np.full(off_diagonal.shape[0], shift))


@dataclass(frozen=True)
class _ExplicitInverse:
    matrix: Array

    def solve(self, rhs: Array, transpose: bool = False) -> Array:
        return (self.matrix.T if transpose else self.matrix) @ rhs


@dataclass(frozen=True)
class _DiagonalFactorization:
    pivots: Array

    def solve(self, rhs: Array, transpose: bool = False) -> Array:
        return (rhs.T / self.pivots).T


@dataclass(frozen=True)
class _EliminationStage:
    """A set of eliminated states, and its coupling to the states that are kept."""

    eliminated: Array | slice
    kept: Array | slice
    pivot_block: Factorization  # of the matrix among the eliminated states
    exit_distribution: Matrix  # from each eliminated state, the probability that each kept state is reached first
    inflow: Matrix  # the transition probabilities from kept states to eliminated ones


@dataclass(frozen=True)
class _BlockFactorization:
    stages: list[_EliminationStage]
    core: Factorization  # of the last Schur complement

    def solve(self, rhs: Array, transpose: bool = False) -> Array:
        partial_solutions = []
        for stage in self.stages:
            partial = rhs[stage.eliminated] if transpose else stage.pivot_block.solve(rhs[stage.eliminated])
            rhs = rhs[stage.kept] + (stage.exit_distribution.T if transpose else stage.inflow) @ partial
            partial_solutions.append(partial)
        solution = self.core.solve(rhs, transpose)
        for stage, partial in zip(reversed(self.stages), reversed(partial_solutions), strict=True):
            extended = np.empty((len(partial) + len(solution), *solution.shape[1:]))
            substituted = partial + (stage.inflow.T if transpose else stage.exit_distribution) @ solution
            extended[stage.eliminated] = stage.pivot_block.solve(substituted, True) if transpose else substituted
            extended[stage.kept], solution = solution, extended
        return solution


def _factorize_dense(off_diagonal: Array, absorption: Array) -> Factorization:
    """Eliminate the first half of the states, then the second, each recursively."""
    n = len(off_diagonal)
    if n == 1:
        return _DiagonalFactorization(absorption)
    if n <= MAX_LAPACK_BLOCK_SIZE and (inverse := _invert_if_well_conditioned(off_diagonal, absorption)):
        return inverse
    eliminated, kept = slice(n // 2), slice(n // 2, n)
    outflow, inflow = off_diagonal[eliminated, kept], off_diagonal[kept, eliminated]
    pivot_block = _factorize_dense(off_diagonal[eliminated, eliminated], absorption[eliminated] + outflow.sum(axis=1))
    exit_distribution, complement = np.empty(outflow.shape), off_diagonal[kept, kept].copy()
    for columns in split_range(len(complement), _COLUMNS_PER_REPORT):
        if n > _MIN_STATES_FOR_PROGRESS:
            report_progress("Eliminating states")
        exit_distribution[:, columns] = pivot_block.solve(outflow[:, columns])
        complement[:, columns] += inflow @ exit_distribution[:, columns]
    np.fill_diagonal(complement, 0)
    core = _factorize_dense(complement, absorption[kept] + inflow @ pivot_block.solve(absorption[eliminated]))
    return _BlockFactorization([_EliminationStage(eliminated, kept, pivot_block, exit_distribution, inflow)], core)


def _invert_if_well_conditioned(off_diagonal: Array, absorption: Array) -> _ExplicitInverse | None:
    """Invert by LAPACK, which subtracts only in its pivots. That is accurate if the block is left within few jumps."""
    diagonal = off_diagonal.sum(axis=1) + absorption
    # The transpose is column diagonally dominant, so no rows are exchanged. The scaling breaks ties between pivots.
    scaling = 1 - 1e-6 * np.arange(len(off_diagonal))
    try:
        inverse = np.linalg.inv(((np.diag(diagonal) - off_diagonal) * scaling).T).T * scaling[:, None]
    except np.linalg.LinAlgError:
        return None
    is_accurate = inverse.min() >= 0 and (inverse @ diagonal).max() <= MAX_JUMPS_IN_BLOCK
    return _ExplicitInverse(inverse) if is_accurate else None


def _factorize_sparse(off_diagonal: Any, absorption: Array) -> Factorization:
    """Eliminate independent sets of low-degree states, until dense elimination of the rest is faster."""
    stages: list[_EliminationStage] = []
    rng = np.random.default_rng(0)
    while (n := off_diagonal.shape[0]) > MAX_SMALL_STATES:
        report_progress("Eliminating states")
        is_selected = _select_independent_set(off_diagonal, rng)
        eliminated, kept = np.flatnonzero(is_selected), np.flatnonzero(~is_selected)
        if n <= MAX_DENSE_CORE_STATES and len(eliminated) * n * n < SPARSE_ENTRY_COST * off_diagonal.nnz:
            break
        if off_diagonal.nnz > MAX_FILL_ENTRIES:
            raise ExcessiveFillError(
                "The model is too ill-conditioned for the iterative solvers, and its factorization would have more "
                f"than {MAX_FILL_ENTRIES:,} entries. Use fewer states."
            )
        exit_distribution, kept_rows = off_diagonal[eliminated][:, kept], off_diagonal[kept]
        pivots, inflow = sum_rows(exit_distribution) + absorption[eliminated], kept_rows[:, eliminated]
        exit_distribution.data /= np.repeat(pivots, np.diff(exit_distribution.indptr))
        stages.append(_EliminationStage(eliminated, kept, _DiagonalFactorization(pivots), exit_distribution, inflow))
        absorption = absorption[kept] + inflow @ (absorption[eliminated] / pivots)
        off_diagonal = remove_diagonal(kept_rows[:, kept] + inflow @ exit_distribution)
    return _BlockFactorization(stages, _factorize_dense(off_diagonal.toarray(), absorption))


def _select_independent_set(adjacency: Any, rng: np.random.Generator) -> Array:
    """Return a mask of states of lower degree than all their neighbors, so that no two are adjacent."""
    n = adjacency.shape[0]
    rows, columns = get_row_indices(adjacency), adjacency.indices
    degrees = np.diff(adjacency.indptr) + np.bincount(columns, minlength=n)
    ranks = degrees + rng.random(n)
    is_selected = degrees <= np.median(degrees)
    is_selected[np.where(ranks[rows] > ranks[columns], rows, columns)] = False
    is_selected[ranks.argmax()] = False  # At least one state must be kept.
    return is_selected
