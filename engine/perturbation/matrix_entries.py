"""Access to individual entries of a dense or sparse transition matrix."""

import numpy as np

from engine.core.arrays import Array, Matrix, is_sparse, sum_rows, to_dense, to_sparse
from engine.linalg.graph import find_strong_components
from engine.models.markov_model import MarkovModel

_MAX_TWO_STEP_CHECKS = 4000  # bounds memory, since each check copies one row and one column


def get_dense_row(matrix: Matrix, row: int) -> Array:
    """Return a copy of one row as a 1-D array."""
    return to_dense(matrix[[row]]).ravel()


def get_entries(matrix: Matrix, rows: Array, columns: Array) -> Array:
    return to_dense(matrix[rows, columns]).ravel() if len(rows) else np.zeros(0)


def find_row_argmax(matrix: Matrix) -> Array:
    """Return the column of each row's largest entry. SciPy's sparse argmax loops over the rows in Python."""
    if not is_sparse(matrix):
        return matrix.argmax(axis=1)
    entries = to_sparse(matrix).tocoo()
    is_maximum = entries.data == np.maximum.reduceat(entries.data, to_sparse(matrix).indptr[:-1])[entries.row]
    return entries.col[is_maximum][np.unique(entries.row[is_maximum], return_index=True)[1]]


def add_to_entries(matrix: Matrix, rows: Array, columns: Array, amounts: Array) -> Matrix:
    """Return a copy with `amounts` added at the index pairs (`rows`, `columns`), which must be distinct."""
    if is_sparse(matrix):
        from scipy.sparse import csr_array

        index_dtype = to_sparse(matrix).indices.dtype
        return matrix + csr_array((amounts, (rows.astype(index_dtype), columns.astype(index_dtype))), matrix.shape)
    result = matrix.copy()
    result[rows, columns] += amounts
    return result


def replace_entries(matrix: Matrix, rows: Array, columns: Array, values: Array) -> Matrix:
    """Return a copy with `values` at the index pairs (`rows`, `columns`), which must be distinct."""
    # Adding the differences in one step would round away a value much smaller than the one it replaces.
    cleared = add_to_entries(matrix, rows, columns, -get_entries(matrix, rows, columns))
    return add_to_entries(cleared, rows, columns, values)


def scale_rows(matrix: Matrix, factors: Array) -> None:
    """Multiply each row by its factor, in place."""
    if is_sparse(matrix):
        csr = to_sparse(matrix)
        csr.data *= np.repeat(factors, np.diff(csr.indptr))
    else:
        matrix *= factors[:, None]


def is_disconnected_by_removal(model: MarkovModel, edited: Matrix, rows: Array, columns: Array) -> bool:
    """Return whether removing the transitions (`rows`, `columns`) split a strong component or left a state no exit."""
    rows, columns = rows[rows != columns], columns[rows != columns]
    if not len(rows):
        return False
    # A two-step path for each removed transition proves connectivity, and is much cheaper than finding the components.
    if len(rows) <= _MAX_TWO_STEP_CHECKS and (edited[rows] * edited[:, columns].T).sum(axis=1).all():
        return False
    old_components, new_components = find_strong_components(model.transitions)[1], find_strong_components(edited)[1]
    is_absorbing = sum_rows(edited[rows] > 0) <= (get_entries(edited, rows, rows) > 0)
    is_split = (old_components[rows] == old_components[columns]) & (new_components[rows] != new_components[columns])
    return bool((is_absorbing | is_split).any())
