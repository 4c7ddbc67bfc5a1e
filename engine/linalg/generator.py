"""A transition matrix T in the form that the solvers use: A = I − T = diag(exit_probabilities) − off_diagonal."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np

from engine.core.arrays import (
    Array,
    Matrix,
    get_row_indices,
    is_sparse,
    sum_rows,
    to_dense,
    to_sparse,
    to_sparse_masked,
)
from engine.core.blas import MIN_STATES_FOR_BLAS_THREADS, use_single_blas_thread
from engine.linalg.graph import find_closed_sets
from engine.linalg.sparse_products import apply_chebyshev_recurrence, compute_net_flows, get_csr_arrays, multiply_vector
from engine.linalg.warm_start import WarmStart

MAX_SMALL_STATES = 128  # Up to this size, NumPy's dense routines are faster than any iteration.
MAX_STATES_WITHOUT_JIT = 1200  # Up to this size, one dense solve is faster than importing numba and SciPy.
MAX_SPARSE_DENSITY = 0.45  # With a larger fraction of nonzero entries, dense products are faster than CSR kernels.
MIN_STATES_FOR_REORDERING = 4000  # A block of vectors on fewer states fits in the CPU cache in any order.
MAX_TREE_ENTRIES_PER_STATE = 3  # A path or a tree has two off-diagonal entries per state.
MAX_BANDWIDTH_FACTOR = 4  # Times √n; a two-dimensional lattice has a bandwidth of about √n.
MAX_SIMILAR_ENTRY_RATIO = 1.1  # An edit with more entries than this times the original's has a new sparsity pattern.

_NO_RESULTS = WarmStart()


class GeneratorMatrix:
    """The matrix A = I − T, its structural properties, and the memoized results of solves on it.

    The off-diagonal entries define it, so nothing here computes 1 − T_ii, which cancels for a metastable state.

    Parameters
    ----------
    transitions : (n, n) dense or CSR array
    parent : GeneratorMatrix, optional
        The matrix that this one is an edit of. Only the unedited `root` is referenced, so that a sequence of edits
        takes no more memory than two.
    avoid_jit : bool
        Keep dense storage, which needs only NumPy, up to MAX_STATES_WITHOUT_JIT states. Edits do not inherit this,
        since one edit is followed by more.
    """

    def __init__(self, transitions: Matrix, parent: GeneratorMatrix | None = None, *, avoid_jit: bool = False) -> None:
        self.transitions = transitions
        self.size: int = transitions.shape[0]
        self.root: GeneratorMatrix | None = (parent.root or parent) if parent else None
        self.allows_jit = self.size > (MAX_STATES_WITHOUT_JIT if avoid_jit else MAX_SMALL_STATES)
        self._results = parent._get_inheritable_results() if parent else _NO_RESULTS

    @property
    def warm_start(self) -> WarmStart:
        """The latest results on this matrix, completed by those of the previous edit and then of the root."""
        return self.root._results.with_updates(self._results) if self.root else self._results

    def memoize(self, results: WarmStart) -> None:
        """Keep `results` as the starting point of later solves on this matrix and on its edits."""
        self._results = self._results.with_updates(results)

    def _get_inheritable_results(self) -> WarmStart:
        results = self._results
        if self.root is None or results is _NO_RESULTS:  # An edit reads the root's results when it needs them.
            return _NO_RESULTS
        return WarmStart(
            left_block=results.left_block, right_block=results.right_block, candidate_count=results.candidate_count
        )

    @cached_property
    def off_diagonal(self) -> Matrix:
        """T without its diagonal: CSR where the compiled kernels are faster, else dense, however T is stored."""
        matrix, max_entries = self.transitions, MAX_SPARSE_DENSITY * self.size**2
        if self.allows_jit:
            if not is_sparse(matrix):
                is_nonzero = matrix != 0
                np.fill_diagonal(is_nonzero, False)
                if np.count_nonzero(is_nonzero) + self.size < max_entries:
                    return to_sparse_masked(matrix, is_nonzero)
            elif to_sparse(matrix).nnz < max_entries:
                return remove_diagonal(matrix)
        return remove_diagonal(to_dense(matrix))

    @cached_property
    def transposed_off_diagonal(self) -> Matrix:
        return to_sparse(self.off_diagonal.T) if self.is_sparse else self.off_diagonal.T

    @cached_property
    def is_sparse(self) -> bool:
        """Whether `off_diagonal` is CSR, so that products use the compiled kernels."""
        return is_sparse(self.off_diagonal)

    @cached_property
    def exit_probabilities(self) -> Array:
        return sum_rows(self.off_diagonal)

    @cached_property
    def scale(self) -> float:
        """The largest exit probability. Rounding errors in A are relative to it, and no gap exceeds twice it."""
        return float(self.exit_probabilities.max()) or 1.0

    @cached_property
    def is_tree_like(self) -> bool:
        """Whether the graph is nearly a path or a tree, on which elimination is fast and iteration is slow."""
        return self.is_sparse and to_sparse(self.off_diagonal).nnz <= MAX_TREE_ENTRIES_PER_STATE * self.size

    @property
    def has_new_sparsity(self) -> bool:
        """Whether edits have added so many entries, as noise does, that the root's structure no longer applies."""
        return self.root is not None and self.off_diagonal.size > MAX_SIMILAR_ENTRY_RATIO * self.root.off_diagonal.size

    @cached_property
    def bandwidth_order(self) -> Array | None:
        """The reverse Cuthill-McKee order, which keeps neighbors close in memory; None if too small to need it."""
        if self.size < MIN_STATES_FOR_REORDERING or not self.is_sparse:
            return None
        if self.root and self.root.is_sparse and not self.has_new_sparsity:
            return self.root.bandwidth_order
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        return reverse_cuthill_mckee(self.off_diagonal, symmetric_mode=True)

    @cached_property
    def is_banded(self) -> bool:
        """Whether the matrix is large, and in `bandwidth_order` has the bandwidth of a two-dimensional lattice."""
        if self.bandwidth_order is None:
            return False
        ranks = np.argsort(self.bandwidth_order)
        rows, columns = self.off_diagonal.nonzero()
        return bool(np.abs(ranks[rows] - ranks[columns]).max(initial=0) <= MAX_BANDWIDTH_FACTOR * np.sqrt(self.size))

    @cached_property
    def closed_sets(self) -> Array:
        """For each state, the index of its closed set, or −1 if it is transient."""
        return find_closed_sets(self.off_diagonal)

    def limit_blas_threads(self) -> AbstractContextManager[None]:
        """Use one BLAS thread where more would be slower: they spin while idle, and gain only on large products."""
        has_small_products = self.is_sparse or MAX_SMALL_STATES < self.size <= MIN_STATES_FOR_BLAS_THREADS
        return use_single_blas_thread() if has_small_products else nullcontext()

    def get_off_diagonal(self, transpose: bool) -> Matrix:
        return self.transposed_off_diagonal if transpose else self.off_diagonal

    def multiply_vectors(self, vectors: Array, transpose: bool = False) -> Array:
        """Return A, or its transpose, times a real vector or a block of columns."""
        off_diagonal = self.get_off_diagonal(transpose)
        if not self.is_sparse:
            return (self.exit_probabilities * vectors.T).T - off_diagonal @ vectors
        if vectors.ndim == 1:
            return multiply_vector(*get_csr_arrays(off_diagonal), self.exit_probabilities, vectors)
        return apply_chebyshev_recurrence(vectors, off_diagonal, -1.0, self.exit_probabilities, 0.0, 1)

    def multiply_accurately(self, vector: Array, transpose: bool = False) -> Array:
        """Return the same product with a backward error of one rounding in each entry of A. Requires `is_sparse`."""
        return compute_net_flows(*get_csr_arrays(self.off_diagonal), np.ascontiguousarray(vector), transpose)


def remove_diagonal(matrix: Matrix) -> Matrix:
    """Return a copy of `matrix` with a zero diagonal: C-ordered if dense, canonical with int32 indices if sparse."""
    if not is_sparse(matrix):
        dense = np.array(matrix, order="C")
        np.fill_diagonal(dense, 0)
        return dense
    sparse = to_sparse(matrix).copy()
    sparse.data[sparse.indices == get_row_indices(sparse)] = 0
    sparse.eliminate_zeros()
    sparse.sum_duplicates()
    sparse.indices = sparse.indices.astype(np.int32, copy=False)
    sparse.indptr = sparse.indptr.astype(np.int32, copy=False)
    return sparse
