"""Array type aliases, and operations that accept both dense and sparse matrices."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Array = np.ndarray[Any, np.dtype[Any]]
type SparseMatrix = csr_array  # evaluated lazily, so `inspect.signature` works without importing SciPy
type Matrix = Array | SparseMatrix


def is_sparse(matrix: object) -> bool:
    # No sparse matrix can exist before scipy.sparse is imported, and importing it takes 0.1 s.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(matrix))


def to_dense(matrix: Any) -> Array:
    return matrix.toarray() if is_sparse(matrix) else np.asarray(matrix)


def to_sparse(matrix: Any) -> csr_array:
    from scipy.sparse import csr_array

    if is_sparse(matrix):
        return matrix if isinstance(matrix, csr_array) else csr_array(matrix)
    matrix = np.asarray(matrix)
    return to_sparse_masked(matrix, matrix != 0)


def to_sparse_masked(matrix: Array, mask: Array) -> csr_array:
    """Return the entries of `matrix` where `mask` is true. Five times as fast as `csr_array`, which goes via COO."""
    from scipy.sparse import csr_array

    row_count, column_count = matrix.shape
    indices = np.flatnonzero(mask)
    indptr = np.searchsorted(indices, np.arange(row_count + 1) * column_count)
    values = matrix.take(indices)
    indices -= indices // column_count * column_count  # several times as fast as %
    return csr_array((values, indices.astype(np.int32), indptr.astype(np.int32)), matrix.shape)


def sum_rows(matrix: Matrix) -> Array:
    """Return the sum of each row, as a vector."""
    return np.asarray(matrix.sum(axis=1)).ravel()


def get_row_indices(matrix: csr_array) -> Array:
    """Return the row index of each stored entry, in the order of `matrix.indices`."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def normalize_rows(matrix: Matrix, tolerance: float = 0.0) -> Matrix:
    """Return `matrix` with each nonzero row scaled to sum to 1; the same object if all are within `tolerance` of 1."""
    sums = sum_rows(matrix)
    sums[sums == 0] = 1
    if np.abs(sums - 1).max() <= tolerance:
        return matrix
    scaled = matrix / sums[:, None]
    return to_sparse(scaled) if is_sparse(scaled) else scaled


def extract_submatrix(matrix: Matrix, rows: Array, columns: Array | None = None) -> Matrix:
    """Return the given `rows` and `columns` (by default equal to `rows`), in the storage format of `matrix`."""
    return matrix[rows][:, rows if columns is None else columns]


def split_range(stop: int, size: int, start: int = 0) -> list[slice]:
    """Return consecutive slices of at most `size` indices that cover `range(start, stop)`."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def select_evenly_spaced(count: int, max_count: int) -> Array:
    """Return at most `max_count` evenly spaced indices from `range(count)`."""
    return np.arange(min(count, max_count)) * count // min(count, max_count)
