"""Classification of a square array as transition probabilities or counts, and detection of its orientation."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from engine.core.arrays import Array, Matrix, extract_submatrix, is_sparse, normalize_rows, sum_rows, to_sparse
from engine.core.errors import InputError
from engine.core.labels import Label
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.io.limits import check_state_count
from engine.io.request import FRAME_KINDS
from engine.linalg.generator import remove_diagonal
from engine.models.counts import Counts
from engine.models.matrix_import import import_transition_matrix

SMALL_AXIS_LENGTH = 8  # an array with no longer axis is more likely a matrix than frames
EXACT_SUM_TOLERANCE = 1e-12  # rows that sum to 1 within this are not rescaled
_SUM_TOLERANCE = 0.01 + 1e-12  # relative; admits probabilities that were printed with few digits
_DECISIVE_ERROR_RATIO = 2.5
_BALANCE_TOLERANCE = 0.02
_MAX_DENSE_STATES = 1000


def read_square_matrix(
    array: Any, kind: str | None = None, labels: Array | Sequence[Label] | None = None, lag: int | None = None
) -> Dataset:
    """Return a dataset with a model or with counts. Without `kind`, the row and column sums decide which."""
    if kind in FRAME_KINDS:
        raise InputError(f'The input is a matrix, which cannot be read with `kind="{kind}"`.')
    matrix, state_labels = validate_matrix(array, labels)
    if kind == "counts":
        return Dataset("", counts=Counts(matrix, state_labels, lag or 1), lag=lag)
    if find_common_total(sum_rows(matrix)) or find_common_total(sum_rows(matrix.T)):
        epsilon = np.finfo(array.dtype if array.dtype.kind == "f" and array.dtype.itemsize < 8 else float).eps
        transitions, notes = _normalize_transitions(matrix, kind, float(epsilon))
        model = import_transition_matrix(transitions, state_labels, lag or 1)
        return Dataset("", model=model, lag=lag, notes=tuple(notes))
    entries = _get_entries(matrix)
    has_integers = has_integer_values(entries)
    if kind is None and (has_integers or (entries.max() > 1 and not _has_mostly_stochastic_rows(matrix))):
        if not is_sparse(array):
            _check_count_structure(array, has_integers, has_labels=labels is not None)
        reason = "its entries are whole numbers" if has_integers else "some entries exceed 1"
        note = Note("read_as_counts", f"Read as transition counts from row to column, since {reason}.")
        return Dataset("", counts=Counts(matrix, state_labels, lag or 1), lag=lag, notes=(note,))
    sums = sum_rows(matrix)
    total = 100 if np.median(sums) > 10 else 1
    row = np.argmax(np.abs(sums - total) * (sums > 0))
    raise InputError(
        f"The rows do not sum to {total}: that of state {state_labels[row]} sums to {sums[row]:.6g}. If the entries are"
        ' counts or weights, specify `kind="counts"`; if the rows are frames, `kind="features"`.'
    )


def validate_matrix(array: Any, labels: Array | Sequence[Label] | None) -> tuple[Matrix, Array]:
    """Return a float64 matrix of finite, non-negative entries, and its labels. Integer labels are sorted."""
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        raise InputError(f"The matrix is not square: its shape is {' × '.join(map(str, array.shape))}.")
    if array.dtype.kind not in "iubf":
        raise InputError(f"The matrix holds {array.dtype.name} values, not real numbers.")
    size = array.shape[0]
    check_state_count(size)
    labels = np.arange(size) if labels is None else np.asarray(labels)
    if labels.shape != (size,) or len(set(labels.tolist())) != size:
        raise InputError(f"The matrix has {size:,} states, but {len(np.unique(labels)):,} distinct labels.")
    matrix: Matrix
    if is_sparse(array) or (size > _MAX_DENSE_STATES and np.count_nonzero(array) < array.size / 10):
        matrix = to_sparse(array).astype(float)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    else:
        matrix = np.array(array, dtype=float, order="C")
    _check_entries(matrix, labels)
    if labels.dtype.kind in "iu" and (labels[1:] < labels[:-1]).any():
        order = np.argsort(labels)
        return extract_submatrix(matrix, order), labels[order]
    return matrix, labels


def has_integer_values(values: Array) -> bool:
    """Return whether all `values` are integers. The first 64 are tested first, to reject most arrays quickly."""
    return values.dtype.kind in "iub" or all((part == np.rint(part)).all() for part in (values.flat[:64], values))


def find_common_total(sums: Array) -> int | None:
    """Return 1 or 100 if every nonzero sum is within _SUM_TOLERANCE of it."""
    nonzero = sums[sums != 0]
    totals = (total for total in (1, 100) if nonzero.size and np.abs(nonzero / total - 1).max() <= _SUM_TOLERANCE)
    return next(totals, None)


def has_stochastic_rows(array: Matrix) -> bool:
    return bool(array.min() >= 0) and find_common_total(np.asarray(array.sum(axis=1, dtype=float))) is not None


def is_stochastic(matrix: Matrix) -> bool:
    """Return whether the rows or the columns are probabilities or percentages."""
    return has_stochastic_rows(matrix) or has_stochastic_rows(matrix.T)


def _get_entries(matrix: Matrix) -> Array:
    return matrix.data if is_sparse(matrix) else matrix  # type: ignore[return-value]


def _check_entries(matrix: Matrix, labels: Array) -> None:
    entries = _get_entries(matrix)
    if not entries.any():
        raise InputError("The matrix is empty or all zeros.")
    if 0 <= entries.min() <= entries.max() < 1e300:
        return
    coo = to_sparse(matrix).tocoo()
    index = np.argmin((coo.data >= 0) & (coo.data < 1e300))
    value = coo.data[index]
    description = "NaN" if np.isnan(value) else f"negative ({value:.6g})" if value < 0 else "infinite"
    hint = ""
    if value < 0 and np.isfinite(entries).all():
        hint = ' If the array holds frames, specify `kind="features"` or `kind="states"`.'
        if min(np.abs(sum_rows(oriented)).max() for oriented in (matrix, matrix.T)) < 1e-3 * np.abs(entries).max():
            hint = " Sums of 0 suggest rates K: save exp(K × lag)."
    raise InputError(
        f"The entry from state {labels[coo.row[index]]} to state {labels[coo.col[index]]} is {description}.{hint}"
    )


def _normalize_transitions(matrix: Matrix, kind: str | None, epsilon: float) -> tuple[Matrix, list[Note]]:
    """Return the row-stochastic form of a matrix whose rows or columns sum to 1 or 100, and notes on the conversion."""
    axis = _find_normalized_axis(matrix, epsilon)
    oriented = matrix.T if axis == "columns" else matrix
    sums = sum_rows(oriented)
    total = find_common_total(sums) or 1
    if kind is None and total == 100 and _can_be_counts(matrix):
        raise InputError(
            f"The {axis or 'rows'} sum to 100 within 1%, so the entries could be counts or percentages."
            ' Specify `kind="counts"` or `kind="transitions"`.'
        )
    notes = []
    if axis == "columns":
        message = f"Its columns sum to {total}, not its rows, so the transition matrix was transposed."
        notes.append(Note("matrix_transposed", message))
    elif axis is None and kind is None:
        if not _is_doubly_stochastic(matrix):
            raise InputError(
                f"The rows and the columns sum to {total} about equally well, and the two orientations give different"
                ' populations. If rows are the origin states, specify `kind="transitions"`; otherwise save the'
                " transpose."
            )
        if not _is_symmetric(matrix):
            message = f"Both its rows and its columns sum to {total}. Rows were taken as the origin states."
            notes.append(Note("matrix_orientation_assumed", message))
    if total == 100:
        notes.append(Note("read_as_percentages", "Read as transition probabilities in percent."))
    if (error := np.abs(sums[sums > 0] / total - 1).max()) > 1e-9:
        message = f"Transition probabilities that summed to within {error:.1g} of 1 were rescaled to sum to 1."
        notes.append(Note("rows_rescaled", message))
    if kind is None and not notes:
        notes.append(Note("read_as_transitions", "Read as a transition matrix, since its rows sum to 1."))
    row_major = to_sparse(oriented) if is_sparse(oriented) else np.ascontiguousarray(oriented)
    return normalize_rows(row_major, EXACT_SUM_TOLERANCE), notes


def _find_normalized_axis(matrix: Matrix, epsilon: float) -> Literal["rows", "columns"] | None:
    """Return the axis whose sums fit the total decisively better; None if both fit equally well.

    In a metastable matrix both sum to nearly 1. `epsilon` is the machine epsilon of the dtype that it was saved in.
    """
    noise = epsilon * math.sqrt(matrix.shape[0]) / 2
    row_error, column_error = (max(_compute_sum_error(sum_rows(oriented)), noise) for oriented in (matrix, matrix.T))
    if column_error > _DECISIVE_ERROR_RATIO * row_error:
        return "rows"
    return "columns" if row_error > _DECISIVE_ERROR_RATIO * column_error else None


def _compute_sum_error(sums: Array) -> float:
    """Return the root mean square relative error of the nonzero sums; infinite if they have no common total."""
    if (total := find_common_total(sums)) is None:
        return math.inf
    return math.sqrt(np.mean((sums[sums != 0] / total - 1) ** 2))


def _is_doubly_stochastic(matrix: Matrix) -> bool:
    """Return whether each state's inflow equals its outflow, so that the transpose has the same populations."""
    off_diagonal = remove_diagonal(matrix)
    outflow, inflow = sum_rows(off_diagonal), sum_rows(off_diagonal.T)
    return bool((np.abs(outflow - inflow) <= _BALANCE_TOLERANCE * outflow).all())


def _is_symmetric(matrix: Matrix) -> bool:
    return bool(abs(matrix - matrix.T).max() <= 1e-9 * matrix.max())


def _has_mostly_stochastic_rows(matrix: Matrix) -> bool:
    """Return whether at least half of the rows or columns sum to 1 or 100, as in probabilities with a wrong entry."""
    return any(
        np.mean(np.abs(sums / total - 1) <= _SUM_TOLERANCE) >= 0.5
        for sums in (sum_rows(matrix), sum_rows(matrix.T))
        for total in (1, 100)
    )


def _can_be_counts(matrix: Matrix) -> bool:
    """Return whether the entries are integers, or multiples of 1/2 as after symmetrization."""
    entries = _get_entries(matrix)
    return has_integer_values(entries) or (has_integer_values(2 * entries) and _is_symmetric(matrix))


def _check_count_structure(array: Array, has_integers: bool, has_labels: bool) -> None:
    """Reject a dense square array that could equally hold frames, distances or passage times."""
    size = len(array)
    if not has_integers and not array.diagonal().any():
        raise InputError(
            "The diagonal is zero and the entries are fractional, as in a matrix of distances, rates or passage times."
            ' If they are transition counts, specify `kind="counts"`.'
        )
    if size > SMALL_AXIS_LENGTH and not has_labels and not _has_count_structure(np.asarray(array, dtype=float)):
        raise InputError(
            f"The array is {size:,} × {size:,}, but has neither the large diagonal nor the matching row and column sums"
            ' of transition counts. Specify `kind="counts"`, `kind="states"` (one trajectory a row) or'
            ' `kind="features"`.'
        )


def _has_count_structure(matrix: Array) -> bool:
    """Return whether the diagonal dominates, or the row sums match the column sums. Frames have neither property."""
    if matrix.trace() > 3 * matrix.sum() / len(matrix):
        return True
    outflow, inflow = matrix.sum(axis=1), matrix.sum(axis=0)
    spread = np.abs(outflow - outflow.mean()).sum() + np.abs(inflow - inflow.mean()).sum()
    return bool(np.abs(outflow - inflow).sum() <= max(spread / 4, outflow.sum() / 1000))
