"""Classification of an array as transitions, counts, states or features by its shape and values.

The heuristics read a bounded sample, so that a memory-mapped array is not loaded.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.core.arrays import Array, is_sparse
from engine.core.errors import InputError
from engine.core.formatting import format_name_list
from engine.core.notes import Note
from engine.core.paths import get_natural_sort_key
from engine.data.dataset import Dataset
from engine.io.errors import prefix_errors
from engine.io.inference.edge_lists import read_unnamed_edge_list
from engine.io.inference.matrices import (
    SMALL_AXIS_LENGTH,
    has_integer_values,
    has_stochastic_rows,
    is_stochastic,
    read_square_matrix,
)
from engine.io.inference.trajectories import build_feature_dataset, build_state_dataset
from engine.io.request import FRAME_KINDS, MATRIX_KINDS
from engine.io.runs.pooling import pool_datasets, with_source

_SAMPLE_SIZE = 1 << 18
_MIN_CHANGE_COUNT = 30


def read_array_by_shape(array: Any, kind: str | None = None, model: str | None = None) -> Dataset:
    """Return the dataset of one array, with notes on what was inferred.

    `model` is the index of one matrix in a stack, or of one state trajectory in a table of them.
    """
    if is_sparse(array):
        return read_square_matrix(array, kind)
    if array.ndim == 0:
        raise InputError("The array is a single value, not a matrix or a trajectory.")
    if array.size == 0:
        raise InputError("The array is empty.")
    if array.dtype.kind not in "iubfUS":
        raise InputError(f"The array holds {array.dtype.name} values, not real numbers or state names.")
    if array.ndim > 3:
        raise InputError(f"The array has {array.ndim} dimensions. The maximum is 3: trajectories, frames, features.")
    if array.ndim == 3:
        return _read_three_axes(array, kind, model)
    if edge_list := read_unnamed_edge_list(array, kind):
        return edge_list
    if kind in MATRIX_KINDS or (kind is None and is_square(array) and array.dtype.kind not in "US"):
        return read_square_matrix(array, kind)
    if kind:
        return _read_frames(array, kind, model)
    array, notes = _drop_times(array)
    if array.ndim == 2 and len(array) == 1 and array.shape[1] > SMALL_AXIS_LENGTH:
        array = array[0]
    kind = _infer_frame_kind(array)
    dataset = _read_frames(array, kind, model).with_notes(*notes)
    if kind == "features":
        return _prepend_note(dataset, "read_as_features", "Read as features, one row a frame.")
    if array.size == max(array.shape):
        return _prepend_note(dataset, "read_as_states", "Read as a trajectory of states, one label a frame.")
    return dataset


def read_trajectory_arrays(arrays: Mapping[Any, Array], kind: str | None = None) -> Dataset:
    """Return the arrays of one file as trajectories, in the natural order of their names. None is read as a matrix."""
    names = sorted((name for name, array in arrays.items() if array.size), key=get_natural_sort_key)
    if not names:
        raise InputError("Every array is empty.")
    notes = []
    time_names = [] if kind else [name for name in names if arrays[name].ndim == 1 and is_time_vector(arrays[name])]
    if 0 < len(time_names) < len(names):
        names = sorted(set(names).difference(time_names), key=get_natural_sort_key)
        listed = format_name_list(time_names, limit=8)
        notes.append(
            Note("time_arrays_omitted", f"Arrays that increase in equal steps were left out as times: {listed}.")
        )
    float_vectors = (arrays[name] for name in names if _is_vector(arrays[name]) and arrays[name].dtype.kind == "f")
    float_kind = kind or ("states" if all(map(_has_labels, float_vectors)) else "features")
    tables = [arrays[name] for name in names if arrays[name].ndim == 2 and not _is_vector(arrays[name])]
    table_kind = kind or _infer_table_kind(tables)
    has_time_column = not kind and table_kind == "features" and _has_common_time_column(tables)
    if has_time_column:
        notes.append(_describe_dropped_times("column"))
    parts = []
    for name in names:
        array = arrays[name]
        with prefix_errors(f"Array {name}"):
            if array.ndim not in (1, 2):
                raise InputError(f"A trajectory has 1 or 2 dimensions, not {array.ndim}.")
            if _is_vector(array):
                part = read_array_by_shape(array, float_kind if array.dtype.kind == "f" else kind or "states")
            else:
                part = read_array_by_shape(array[:, 1:] if has_time_column else array, table_kind)
        parts.append(with_source(part, part=str(name)))
    dataset = pool_datasets(parts).with_notes(*notes)
    if kind:
        return dataset
    contents = {"states": dataset.trajectories, "features": dataset.features}
    description = " and ".join(name for name, content in contents.items() if content)
    return _prepend_note(dataset, "read_as_trajectories", f"Read as trajectories of {description}, one an array.")


def read_matrix_stack(matrices: Array | Sequence[Any], kind: str | None, model: str | None) -> Dataset:
    """Return the dataset of the matrix at index `model`, which may be None if there is only one."""
    count, size = len(matrices), matrices[0].shape[0]
    if count == 1 and model is None:
        return read_square_matrix(matrices[0], kind)
    if model is None:
        hint = "" if kind else ' If they are trajectories, specify `kind="features"` or `kind="states"`.'
        raise InputError(
            f"The input has {count:,} square matrices, the first of {size:,} states."
            f" Choose one with `model`: 0 to {count - 1}.{hint}"
        )
    index = parse_model_index(model, count)
    note = Note("model_selected", f"This is matrix {index} of {count:,}, counting from 0.")
    return with_index_alternatives(read_square_matrix(matrices[index], kind), count).with_notes(note)


def parse_model_index(model: str, count: int) -> int:
    if model not in map(str, range(count)):
        raise InputError(f"The input has no model '{model}'. Choose one with `model`: 0 to {count - 1}.")
    return int(model)


def with_index_alternatives(dataset: Dataset, count: int) -> Dataset:
    """Return a copy whose `alternatives` are the indices of the `count` items that it was selected from."""
    return replace(dataset, alternatives=tuple(map(str, range(count))))


def reject_truncated_matrix(array: Array) -> None:
    """Raise InputError for a table that is nearly square, or that has a few long rows of probabilities or counts."""
    row_count, column_count = array.shape
    if column_count == 1 or (array[:SMALL_AXIS_LENGTH] < 0).any():
        return
    is_nearly_square = max(array.shape) <= SMALL_AXIS_LENGTH or max(array.shape) < 2 * min(array.shape)
    has_matrix_rows = row_count < column_count and (
        _has_diagonal_maxima(array)
        or (array.dtype.kind == "f" and not has_integer_values(array) and has_stochastic_rows(array))
    )
    if (is_nearly_square and not (array < 0).any()) or has_matrix_rows:
        raise InputError(
            f"The matrix is not square: its shape is {row_count:,} × {column_count:,}, and it may be truncated."
            ' If it holds frames, specify `kind="features"` or `kind="states"`.'
        )


def is_square(array: Any) -> bool:
    return bool(array.ndim == 2 and array.shape[0] == array.shape[1])


def is_time_vector(vector: Array) -> bool:
    """Return whether `vector` is longer than SMALL_AXIS_LENGTH and increases in equal steps."""
    if len(vector) <= SMALL_AXIS_LENGTH or vector.dtype.kind not in "iuf" or not vector[0] < vector[1] < vector[2]:
        return False
    with np.errstate(all="ignore"):
        step = float(vector[1]) - float(vector[0])
        steps = np.diff(vector[:_SAMPLE_SIZE].astype(float))
        return bool((np.abs(steps - step) <= step / 4).all())


def _read_three_axes(array: Array, kind: str | None, model: str | None) -> Dataset:
    """Read a stack of matrices along the first or last axis, or trajectories × frames × features."""
    if kind not in FRAME_KINDS and array.dtype.kind in "iuf":
        first, last = array[0], array[:, :, 0]
        is_stacked_first = is_square(first) and len(first) > 1
        if is_square(last) and len(last) > 1:
            is_first_stochastic = is_stacked_first and is_stochastic(first)
            if (is_stochastic(last) and not is_first_stochastic) or (kind and not is_stacked_first):
                return read_matrix_stack(np.moveaxis(array, 2, 0), kind, model)
        if is_stacked_first or kind:
            return read_matrix_stack(array, kind, model)
        if array.shape[2] > 1 and (_find_time_axis(array, has_labels=False) == 0 or _has_rigid_bonds(array)):
            raise InputError(
                f"The shape is {' × '.join(map(str, array.shape))}, and the first axis appears to be time, as in frames"
                ' × atoms × 3. Save it as frames × features, or specify `kind="features"` if it is trajectories ×'
                " frames × features."
            )
    kind = kind or ("states" if array.shape[2] == 1 and _has_labels(array) else "features")
    dataset = read_trajectory_arrays(dict(enumerate(array)), kind)
    return _prepend_note(
        dataset, "read_as_trajectories", f"Its three axes were taken as trajectories, frames and {kind}."
    )


def _read_frames(array: Array, kind: str, model: str | None) -> Dataset:
    if kind == "features":
        return build_feature_dataset(array)
    if array.size == max(array.shape):
        return build_state_dataset(array.reshape(-1))
    time_axis = _find_time_axis(array, has_labels=True)
    if time_axis is None:  # Independent runs differ from each other at least as often as consecutive frames do.
        time_axis = _find_time_axis(array, has_labels=True, max_ratio=0.9)
    if time_axis is None:
        time_axis = 1 if array.shape[0] <= array.shape[1] else 0
    axis_name, runs = ("row", array) if time_axis == 1 else ("column", array.T)
    if model is not None:
        index = parse_model_index(model, len(runs))
        dataset = with_source(build_state_dataset(runs[index]), part=f"{axis_name} {index}")
        message = f"Read {axis_name} {index} of {len(runs):,} as a trajectory of states, counting from 0."
        return with_index_alternatives(dataset, len(runs)).with_notes(Note("model_selected", message))
    parts = [with_source(build_state_dataset(run), part=f"{axis_name} {index}") for index, run in enumerate(runs)]
    message = f"Read as {len(runs):,} trajectories of states, one a {axis_name}."
    return _prepend_note(pool_datasets(parts), "read_as_trajectories", message)


def _drop_times(array: Array) -> tuple[Array, list[Note]]:
    """Return the table without a first column, or first row, of times."""
    if array.ndim == 2 and min(array.shape) > 1:
        if array.shape[0] > array.shape[1] and is_time_vector(array[:, 0]):
            return array[:, 1:], [_describe_dropped_times("column")]
        if array.shape[0] < array.shape[1] and is_time_vector(array[0]):
            return array[1:], [_describe_dropped_times("row")]
    return array, []


def _has_common_time_column(tables: Sequence[Array]) -> bool:
    long_tables = [table for table in tables if len(table) > SMALL_AXIS_LENGTH]
    return bool(long_tables) and all(is_time_vector(table[:, 0]) for table in long_tables)


def _describe_dropped_times(axis_name: str) -> Note:
    message = (
        f"The first {axis_name} increases in equal steps, and was left out as time; `dt` gives the time per frame."
    )
    return Note("time_axis_omitted", message)


def _infer_frame_kind(array: Array) -> str:
    """Return "states" or "features" for an array that is not square. Raise InputError if it is ambiguous."""
    if array.dtype.kind in "US":
        return "states"
    if _is_vector(array):
        if _has_labels(array):
            return "states"
        if array.min() >= 0 and abs(array.sum(dtype=float) - 1) < 1e-5:
            raise InputError(
                "The values are non-negative and sum to 1, as populations or weights do."
                ' If they are one feature, specify `kind="features"`.'
            )
        return "features"
    row_count, column_count = array.shape
    has_labels = has_integer_values(array)
    time_axis = _find_time_axis(array, has_labels)
    if has_labels and (row_count == 1 or (time_axis == 1 and not _has_diagonal_maxima(array))):
        return "states"
    reject_truncated_matrix(array)
    if has_labels and (row_count > column_count or time_axis == 0):
        raise InputError(
            f"The {column_count:,} columns of integers could be trajectories of states, or features."
            ' Specify `kind="states"` or `kind="features"`.'
        )
    is_wide = column_count > max(row_count, SMALL_AXIS_LENGTH)
    if not has_labels and is_wide and (row_count <= SMALL_AXIS_LENGTH or time_axis == 1):
        raise InputError(
            f"The shape is {row_count:,} × {column_count:,}, so each row could be a frame, a feature or a trajectory."
            ' If rows are frames, specify `kind="features"`; otherwise save its transpose, or one array for each'
            " trajectory."
        )
    return "states" if has_labels else "features"


def _infer_table_kind(tables: Sequence[Array]) -> str:
    """Return "states" if all `tables` are wide and hold integer labels, one trajectory a row; else "features"."""
    is_wide = all(table.dtype.kind in "iuUS" and table.shape[0] < table.shape[1] for table in tables)
    time_axes = (_find_time_axis(table, has_labels=True) for table in tables[:SMALL_AXIS_LENGTH])
    return "states" if is_wide and 0 not in time_axes else "features"


def _find_time_axis(array: Array, has_labels: bool, max_ratio: float = 0.5) -> int | None:
    """Return the axis, 0 or 1, along which neighbors differ less than `max_ratio` times as much as along the other.

    The result is None if there is no such axis that is longer than SMALL_AXIS_LENGTH.
    """
    if min(array.shape[:2]) < 2:
        return None
    sample = _extract_sample(array)
    neighbors = [(sample[1:], sample[:-1]), (sample[:, 1:], sample[:, :-1])]
    with np.errstate(all="ignore"):
        changes = [left != right if has_labels else np.abs(left.astype(float) - right) for left, right in neighbors]
        rates = [change.mean() for change in changes]
    for axis in (0, 1):
        is_significant = np.count_nonzero(changes[1 - axis]) >= _MIN_CHANGE_COUNT / (2 - 2 * max_ratio) ** 2
        is_decisive = is_significant and rates[axis] < max_ratio * rates[1 - axis]
        if is_decisive and array.shape[axis] > SMALL_AXIS_LENGTH:
            return axis
    return None


def _has_rigid_bonds(array: Array) -> bool:
    """Return whether a 3-D array is frames × atoms × xyz: most distances between consecutive atoms are constant."""
    if array.shape[2] != 3 or len(array) <= SMALL_AXIS_LENGTH or array.shape[1] < 2 or array.dtype.kind != "f":
        return False
    with np.errstate(all="ignore"):
        distances = np.linalg.norm(np.diff(_extract_sample(array).astype(float), axis=1), axis=2)
        return bool(np.mean(distances.std(axis=0) < 0.1 * distances.mean(axis=0)) > 0.5)


def _has_diagonal_maxima(array: Array) -> bool:
    """Return whether most rows have their maximum on the diagonal, as the first rows of a count matrix do."""
    sample = _extract_sample(array)
    size = min(sample.shape)
    return size > 2 and bool(np.mean(sample[:size].argmax(axis=1) == np.arange(size)) >= 0.8)


def _extract_sample(array: Array) -> Array:
    """Return the leading block of about _SAMPLE_SIZE values."""
    block = array[:, :, :16] if array.ndim == 3 else array
    side = 128 if array.ndim == 3 else 512
    row_count, column_count = (min(side, length) for length in array.shape[:2])
    return np.asarray(block[: side * side // column_count, : side * side // row_count])


def _has_labels(array: Array) -> bool:
    """Return whether all finite values are labels. A NaN among integers is an invalid label, not a feature."""
    return array.dtype.kind != "f" or has_integer_values(array) or has_integer_values(array[np.isfinite(array)])


def _is_vector(array: Array) -> bool:
    return array.ndim == 1 or array.shape[1:] == (1,)


def _prepend_note(dataset: Dataset, code: str, message: str) -> Dataset:
    return replace(dataset, notes=(Note(code, message), *dataset.notes))
