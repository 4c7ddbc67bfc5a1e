"""Detection and conversion of an edge list: a matrix stored as one row (i, j, value) for each entry."""

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.io.inference.matrices import find_common_total, has_integer_values, read_square_matrix
from engine.io.request import FRAME_KINDS

_PREVIEW_ROWS = 1000


def build_edge_list_dataset(endpoints: Array, weights: Array, kind: str | None) -> Dataset:
    """`endpoints` has shape (2, entries): the labels of the origin states, then of the destination states."""
    from scipy.sparse import coo_array

    labels, indices = np.unique(endpoints, return_inverse=True)
    matrix = coo_array((weights.astype(float), tuple(indices)), shape=(len(labels), len(labels)))
    return read_square_matrix(matrix, kind, labels).with_notes(
        Note("read_as_edge_list", "Each line was read as one entry of the matrix; repeats add up.")
    )


def read_unnamed_edge_list(array: Array, kind: str | None) -> Dataset | None:
    """Return the matrix in an (entries, 3) or (3, entries) array, or None if it is not an edge list."""
    if array.ndim != 2 or 3 not in array.shape or array.dtype.kind not in "iuf" or kind in FRAME_KINDS:
        return None
    rows = array if array.shape[1] == 3 else array.T
    is_square = len(rows) == 3
    if kind and not is_square:
        if not _has_index_columns(rows):
            return None
    elif not (_is_edge_list(rows[:_PREVIEW_ROWS], is_complete=False) and _is_edge_list(rows)):
        return None
    elif not _has_probabilities(rows):
        if is_square:
            return None
        raise InputError(
            "The array looks like an edge list of i, j, value, but the values of a state do not sum to 1."
            ' Specify `kind="counts"`, or, if it holds frames, `kind="features"` or `kind="states"`.'
        )
    elif is_square and has_integer_values(rows):
        return None
    return build_edge_list_dataset(rows[:, :2].T.astype(np.int64), rows[:, 2], kind)


def _is_edge_list(rows: Array, is_complete: bool = True) -> bool:
    """Return whether two columns index distinct entries of one square matrix, and the third is non-negative.

    With `is_complete` false, `rows` is only the start of the table, whose two columns may cover different states.
    """
    if rows.shape[1] != 3 or not _has_index_columns(rows) or not (rows[:, 2] >= 0).all():
        return False
    pairs = rows[rows[:, 2] > 0, :2]
    if len(np.unique(pairs, axis=0)) < len(pairs):
        return False
    if not is_complete:
        return True
    origins, destinations = np.unique(pairs[:, 0]), np.unique(pairs[:, 1])
    shared_count = len(np.intersect1d(origins, destinations))
    return len(origins) < len(pairs) and 2 * shared_count >= max(len(origins), len(destinations))


def _has_index_columns(rows: Array) -> bool:
    indices = rows[:, :2]
    return has_integer_values(indices) and bool(indices.min() >= 0 and float(indices.max()) < 2**53)


def _has_probabilities(rows: Array) -> bool:
    indices = (np.unique(column, return_inverse=True)[1] for column in rows[:, :2].T)
    return any(find_common_total(np.bincount(index, rows[:, 2].astype(float))) for index in indices)
