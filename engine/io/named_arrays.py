"""The roles of named arrays, as in an .npz file, an HDF5 file or a pickled dict.

Conventional names, such as "states" and "lag", state a role. Other arrays are classified by their names and shapes.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.core.arrays import Array, is_sparse
from engine.core.errors import InputError
from engine.core.formatting import format_name_list
from engine.core.notes import Note
from engine.core.paths import get_natural_sort_key
from engine.core.units import FEMTOSECONDS_PER_UNIT, Duration
from engine.data.dataset import Dataset, Timestamps, get_trajectory_lengths
from engine.data.frame_selection import split_trajectory
from engine.io.inference.array_shapes import is_square, is_time_vector, read_array_by_shape, read_trajectory_arrays
from engine.io.inference.column_headings import parse_clock_heading
from engine.io.inference.matrices import has_integer_values, read_square_matrix
from engine.io.inference.trajectories import build_feature_dataset, build_state_dataset, split_by_lengths
from engine.io.request import FRAME_KINDS, MATRIX_KINDS, ReadRequest
from engine.io.runs.pooling import pool_datasets, with_source

_UNITS_BY_DT_NAME = {f"dt_{unit}": unit for unit in FEMTOSECONDS_PER_UNIT}
_FEATURE_METADATA_NAMES = ("feature_names", "periodic", "periods")
_STATE_ARRAY_NAMES = ("states", "microstates")
_KINDS_BY_MATRIX_NAME = {
    "transitions": "transitions",
    "transition_matrix": "transitions",
    "counts": "counts",
    "count_matrix": "counts",
}
METADATA_NAMES = {*_FEATURE_METADATA_NAMES, "state_names", "labels", "lengths", "lag", *_UNITS_BY_DT_NAME}
FRAME_ARRAY_NAMES = ("features", *_STATE_ARRAY_NAMES)

_TIME_NAME = re.compile(r"(t|times?|timestamps?)(_?[fpnuµm]?s)?|(steps?|frames?)(_?(ids?|index|indices|numbers?))?")
_RUN_NAME = re.compile(r"(traj|trajectory|run|replica|walker|sim)_?(ids?|index|indices|numbers?)")
_AUXILIARY_NAME = re.compile(
    r"(.*_)?(weights?|energy|energies|bias|temperatures?|pressures?|box|centers?|centres?|centroids?|generators"
    r"|populations?|pi|stationary|distribution|eq_probs|eigenvalues|eigenvectors|timescales|lags|lagtimes|lag_times"
    r"|counts|histogram|mapping|active_set|index|indices|seeds?|completed_trajs|completed_trajectories)"
)
_RUN_NUMBER = re.compile(r"\d+|(?<=[_-])[A-Za-z]$")

type _PartialRead = tuple[Dataset, list[str]]  # a dataset, and the names of the arrays that were used for it


def read_named_arrays(arrays: Mapping[str, Any], request: ReadRequest) -> Dataset:
    """Return the one matrix or the trajectories among `arrays`, with a note that names the unused arrays."""
    data = {name: array for name, array in arrays.items() if name not in METADATA_NAMES and array.ndim}
    if "labels" in arrays and all(_is_auxiliary([name], data) and not is_square(data[name]) for name in data):
        data = {"labels": arrays["labels"]}
    if not data:
        raise InputError("The input has no array with more than one value.")
    matrix_names = _find_matrices(data, request.kind)
    frame_names = [name for name in data if name.partition("/")[0] in FRAME_ARRAY_NAMES]
    series = _group_by_series([name for name in data if name not in matrix_names])
    if request.model is None:
        is_matrix = any(name in _KINDS_BY_MATRIX_NAME or not frame_names for name in matrix_names)
    else:
        other_names = (*series, *data.keys() - matrix_names, *_STATE_ARRAY_NAMES)
        is_matrix = bool(matrix_names) and request.model not in other_names
    if is_matrix:
        dataset, used = _read_matrix(arrays, matrix_names, request)
    else:
        if frame_names and request.model in (None, *_STATE_ARRAY_NAMES):
            dataset, used = _read_conventional_frames(arrays, frame_names, request)
        else:
            dataset, used = _read_other_frames(data, series, request)
        dataset, used_for_runs = _split_runs(dataset, {name: arrays[name] for name in arrays.keys() - used})
        used += used_for_runs
    dataset = replace(dataset, lag=_read_lag(arrays), dt=_read_frame_time(arrays))
    if unused := sorted(arrays.keys() - {*used, "lag", *_UNITS_BY_DT_NAME}, key=get_natural_sort_key):
        message = f"These arrays were not used: {format_name_list(unused, limit=8)}."
        return dataset.with_notes(Note("unused_arrays", message))
    return dataset


def read_array(array: Any, request: ReadRequest) -> Dataset:
    """Read a structured or tall array with the column roles of a text table, and any other by its shape."""
    is_dense = not is_sparse(array) and array.size > 0
    is_tall = is_dense and array.ndim == 2 and array.shape[1] > 1 and array.shape[0] > 2 * array.shape[1] + 1
    if not (is_dense and array.dtype.names) and not (is_tall and array.dtype.kind in "iuf" and request.kind is None):
        return read_array_by_shape(array, request.kind, request.model)
    # Importing the text reader takes 10 ms, which opening a matrix or a saved model should not.
    from engine.io.text.table import ParsedTable
    from engine.io.text.table_conversion import convert_table

    if not array.dtype.names:
        return convert_table(ParsedTable(array), request)
    values, text_columns, vocabulary = _encode_fields(array)
    return convert_table(
        ParsedTable(values, array.dtype.names, text_columns, vocabulary, names_are_comment=True), request
    )


def _encode_fields(records: Any) -> tuple[Array, frozenset[int], tuple[str, ...]]:
    """Return a structured array as float columns, the indices of its string columns, and the strings they index."""
    columns, text_columns = [], set()
    vocabulary: list[str] = []
    for index, name in enumerate(records.dtype.names):
        column = records[name]
        if column.ndim != 1 or column.dtype.kind not in "iubfUS":
            raise InputError(f"The field {name} has the dtype {records.dtype[name]}, not one number or label a frame.")
        if column.dtype.kind in "US":
            labels, codes = np.unique(column.astype(str), return_inverse=True)
            column = codes + len(vocabulary)
            vocabulary += labels.tolist()
            text_columns.add(index)
        columns.append(column.astype(float))
    return np.column_stack(columns), frozenset(text_columns), tuple(vocabulary)


def _find_matrices(data: Mapping[str, Any], kind: str | None) -> list[str]:
    """Return the names of the matrices. One square array in a series of others is a trajectory."""

    def is_matrix(name: str) -> bool:
        array = data[name]
        if is_sparse(array):
            return True
        if kind in FRAME_KINDS or array.ndim != 2 or name.partition("/")[0] in FRAME_ARRAY_NAMES:
            return False
        if name in _KINDS_BY_MATRIX_NAME or (is_square(array) and (len(data) == 1 or kind is not None)):
            return True
        return is_square(array) and array.dtype.kind in "iuf" and array.min(initial=0) >= 0 and len(array) > 1

    return [name for names in _group_by_series(list(data)).values() if all(map(is_matrix, names)) for name in names]


def _read_matrix(arrays: Mapping[str, Any], matrix_names: Sequence[str], request: ReadRequest) -> _PartialRead:
    conventional_names = (
        name for name, kind in _KINDS_BY_MATRIX_NAME.items() if name in matrix_names and request.kind in (None, kind)
    )
    name = request.choose_model(matrix_names, default=next(conventional_names, "default"))
    label_names = [key for key in ("state_names", "labels") if key in arrays and key != name][:1]
    labels = arrays[label_names[0]] if label_names else None
    kind = request.kind or _KINDS_BY_MATRIX_NAME.get(name)
    dataset = read_square_matrix(arrays[name], kind, labels, _read_lag(arrays))
    return replace(dataset, alternatives=request.list_alternatives(matrix_names)), [name, *label_names]


def _read_conventional_frames(
    arrays: Mapping[str, Array], frame_names: Sequence[str], request: ReadRequest
) -> _PartialRead:
    """Read the arrays or groups named "features", "states" or "microstates"."""
    members = {key: [name for name in frame_names if name.partition("/")[0] == key] for key in FRAME_ARRAY_NAMES}
    choices = [key for key in _STATE_ARRAY_NAMES if members[key]]
    parts, used = [], []
    if choices and request.kind in (None, "states"):
        key = request.choose_model(choices, default="states")
        state_names = arrays.get("state_names") if key == "states" else None
        parts.append(replace(_read_states({name: arrays[name] for name in members[key]}, state_names), name=key))
        used += [*(name for choice in choices for name in members[choice]), "state_names"]
    if members["features"] and request.kind in (None, "features"):
        features = _read_features({name: arrays[name] for name in members["features"]}, arrays)
        parts.append(replace(features, name="features"))
        used += [*members["features"], *_FEATURE_METADATA_NAMES]
    if not parts:
        return read_array_by_shape(arrays[frame_names[0]], request.kind), [frame_names[0]]
    alternatives = request.list_alternatives(choices) if parts[0].trajectories else ()
    return replace(pool_datasets(parts), name="", alternatives=alternatives), used


def _read_states(runs: Mapping[str, Array], state_names: Array | None) -> Dataset:
    first_run, *other_runs = runs.values()
    dataset = read_trajectory_arrays(runs, "states") if other_runs else read_array_by_shape(first_run, "states")
    if state_names is None or dataset.state_names:
        return dataset
    names = state_names.astype(str).tolist()
    for labels in dataset.trajectories:
        build_state_dataset(labels, names)  # Raises if a label has no name.
    return replace(dataset, state_names=tuple(names))


def _read_features(runs: Mapping[str, Array], arrays: Mapping[str, Array]) -> Dataset:
    if len(runs) == 1 and (stack := next(iter(runs.values()))).ndim == 3:
        runs = {str(index): run for index, run in enumerate(stack)}
    if any(run.ndim > 2 for run in runs.values()):
        raise InputError("The features have too many dimensions. The maximum is 3: trajectories, frames, features.")
    names = arrays["feature_names"].astype(str).tolist() if "feature_names" in arrays else None
    keys = sorted(runs, key=get_natural_sort_key)
    periods = _read_periods(runs[keys[0]], arrays)
    parts = {key: build_feature_dataset(runs[key], names, periods) for key in keys}
    return pool_datasets([with_source(part, part=key if len(parts) > 1 else "") for key, part in parts.items()])


def _read_other_frames(data: Mapping[str, Any], series: Mapping[str, list[str]], request: ReadRequest) -> _PartialRead:
    """Read the array or series that `request.model` names, or else all that are trajectories."""
    alternatives: tuple[str, ...] = ()
    model = request.model
    if model in series or model in data or (model and len(data) > 1):
        alternatives = tuple(dict.fromkeys([*series, *data]))
        if model not in alternatives:
            listed = format_name_list(alternatives, limit=8)
            raise InputError(f"The input has no array '{model}'. Choose one with `model`: {listed}.")
        names, model = series.get(model, [model]), None
    else:
        names = _select_trajectories(data, request.kind)
    if len(names) == 1:
        dataset = read_array(data[names[0]], replace(request, model=model))
    elif request.kind in MATRIX_KINDS:
        raise InputError(f'The input has no square array, so `kind="{request.kind}"` does not apply.')
    else:
        dataset = read_trajectory_arrays({name: data[name] for name in names}, request.kind)
    return replace(dataset, alternatives=alternatives or dataset.alternatives), list(names)


def _select_trajectories(arrays: Mapping[str, Any], kind: str | None) -> list[str]:
    """Return the names of the arrays to pool. Raise InputError if they could be different quantities of one run."""
    series = _group_by_series(list(arrays))
    series = {key: names for key, names in series.items() if not _is_auxiliary(names, arrays)} or series
    if kind is None and len(series) > 1:
        _check_series_are_runs(series, arrays)
    return [name for names in series.values() for name in names]


def _check_series_are_runs(series: Mapping[str, Sequence[str]], arrays: Mapping[str, Any]) -> None:
    """Raise InputError for two series of equal lengths, unless both hold labels, and mostly the same ones."""
    first_by_layout: dict[tuple[bool, tuple[int, ...]], Any] = {}
    for names in series.values():
        array = arrays[names[0]]
        has_labels = 0 < array.size == len(array) and (array.dtype.kind != "f" or has_integer_values(array))
        first = first_by_layout.setdefault((has_labels, tuple(len(arrays[name]) for name in names)), array)
        if first is not array and not (has_labels and _has_same_labels(first, array)):
            raise InputError(
                "The arrays have equal lengths, so they could be separate runs or different quantities of one run."
                f" Choose one with `model`: {format_name_list(list(series), limit=8)}; or pool them as runs with"
                ' `kind="states"` or `kind="features"`.'
            )


def _has_same_labels(first: Any, second: Any) -> bool:
    first_labels, second_labels = (
        set(np.unique(array[:: len(array) // 10_000 + 1]).tolist()) for array in (first, second)
    )
    return 2 * len(first_labels & second_labels) >= max(len(first_labels), len(second_labels))


def _is_auxiliary(names: Sequence[str], arrays: Mapping[str, Any]) -> bool:
    """Return whether a series holds times, weights or another quantity that accompanies trajectories."""
    quantity, array = _get_quantity_name(names[0]), arrays[names[0]]
    if array.ndim > 2 or any(pattern.fullmatch(quantity) for pattern in (_RUN_NAME, _AUXILIARY_NAME)):
        return True
    return array.ndim == 1 and (
        bool(_TIME_NAME.fullmatch(quantity))
        or all(arrays[name].ndim == 1 and is_time_vector(arrays[name]) for name in names)
    )


def _group_by_series(names: Sequence[str]) -> dict[str, list[str]]:
    """Group names that differ only in a run number or letter, under a pattern such as "arr_*" or their only name."""
    series = defaultdict(list)
    for name in names:
        series[_RUN_NUMBER.sub("*", name)].append(name)
    return {pattern if len(members) > 1 else members[0]: members for pattern, members in series.items()}


def _get_quantity_name(name: str) -> str:
    """Return the last path component in lower case, without a run number: "time" for "run1/Time_2"."""
    components = [text for part in name.split("/") if (text := re.sub(r"[\W_]*\d*$", "", part))]
    return components[-1].lower() if components else ""


def _split_runs(dataset: Dataset, unused_arrays: Mapping[str, Array]) -> _PartialRead:
    """Attach time stamps, and split the trajectory by the array "lengths" or by an array of run numbers."""
    lengths = get_trajectory_lengths(dataset)
    shapes = [(length,) for length in lengths]
    per_frame = {name: array for name, array in unused_arrays.items() if [array.shape] == shapes}
    run_names = sorted(name for name in per_frame if _RUN_NAME.fullmatch(_get_quantity_name(name)))
    time_names = [name for name in sorted(per_frame, reverse=True) if _TIME_NAME.fullmatch(_get_quantity_name(name))]
    used = [name for name in time_names if per_frame[name].dtype.kind in "iuf"][:1]
    if used:
        quantity, unit = parse_clock_heading(_get_quantity_name(used[0])) or ("time", None)
        dataset = replace(dataset, timestamps=Timestamps(per_frame[used[0]], quantity, unit))
    if lengths and "lengths" in unused_arrays:
        return split_by_lengths(dataset, unused_arrays["lengths"]), [*used, "lengths"]
    if run_names:
        run_ids = per_frame[run_names[0]]
        starts = [0, *(np.flatnonzero(run_ids[1:] != run_ids[:-1]) + 1).tolist()]
        if len(np.unique(run_ids[starts])) < len(starts):
            raise InputError(f"The runs in the array {run_names[0]} are interleaved. Sort the frames by run.")
        note = Note("split_by_run_ids", f"The array {run_names[0]} tells the runs apart.")
        return split_trajectory(dataset, starts[1:]).with_notes(note), [*used, run_names[0]]
    return dataset, used


def _read_periods(features: Array, arrays: Mapping[str, Array]) -> list[float] | None:
    if "periods" in arrays:
        return arrays["periods"].astype(float).tolist()
    if "periodic" not in arrays:
        return None
    is_periodic = arrays["periodic"].astype(bool)
    features = features.reshape(len(features), -1)
    is_in_degrees = np.abs(features[:: len(features) // 1000 + 1, is_periodic]).max(initial=0) > 1.01 * math.tau
    return (is_periodic * (360.0 if is_in_degrees else math.tau)).tolist()


def _read_lag(arrays: Mapping[str, Array]) -> int | None:
    if "lag" not in arrays:
        return None
    lag = arrays["lag"].item()
    if not lag >= 1 or lag % 1:
        raise InputError(f"The array lag must be a positive integer number of frames, not {lag}.")
    return int(lag)


def _read_frame_time(arrays: Mapping[str, Array]) -> Duration | None:
    texts = (f"{arrays[name].item()}{unit}" for name, unit in _UNITS_BY_DT_NAME.items() if name in arrays)
    return next(map(Duration.from_string, texts), None)
