"""Readers of Python objects, in memory or in a pickle file: arrays, and lists and dicts of arrays or models.

`model_objects` is imported on demand, since it imports the estimators and the reader of every other tool.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.arrays import is_sparse
from engine.core.errors import InputError
from engine.core.formatting import format_name_list
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.io.compression import decompress_bytes
from engine.io.errors import wrap_decode_errors
from engine.io.inference.array_shapes import (
    is_square,
    parse_model_index,
    read_array_by_shape,
    read_matrix_stack,
    read_trajectory_arrays,
    with_index_alternatives,
)
from engine.io.inference.matrices import is_stochastic
from engine.io.limits import MAX_TEXT_BYTES, check_byte_count, check_nesting_depth
from engine.io.named_arrays import FRAME_ARRAY_NAMES, METADATA_NAMES, read_array, read_named_arrays
from engine.io.request import FRAME_KINDS, MATRIX_KINDS, ReadRequest
from engine.io.unpickler import unpickle_safely

_SCALAR_TYPES = (int, float, str, bytes, np.generic)


def read_pickle(path: Path, request: ReadRequest) -> Dataset:
    """Read a pickle or a joblib dump, which may be compressed, without running it."""
    check_byte_count(path.stat().st_size, MAX_TEXT_BYTES)
    with wrap_decode_errors("a pickle of a model or of trajectories"):
        return read_python_object(unpickle_safely(decompress_bytes(path.read_bytes()), directory=path.parent), request)


def read_python_object(content: Any, request: ReadRequest, depth: int = 0) -> Dataset:
    """Read an array, a list or dict of arrays, or another tool's model."""
    check_nesting_depth(depth)
    content = _unpack_object_array(content)
    if isinstance(content, Mapping):
        values = {str(name): _unpack_object_array(value) for name, value in content.items() if value is not None}
        return _read_mapping(values, request, depth)
    if isinstance(content, list | tuple) and content and not isinstance(content[0], _SCALAR_TYPES):
        return _read_sequence(content, request, depth)
    if (array := _as_array(content)) is not None:
        return read_array(array, request)
    from engine.io.model_objects import read_model_object

    return read_model_object(content, request)


def _read_mapping(content: Mapping[str, Any], request: ReadRequest, depth: int) -> Dataset:
    """Read a model among the values, else the arrays, else one nested container. A note names the unused values."""
    arrays = {name: array for name, value in content.items() if (array := _as_array(value)) is not None}
    if len(arrays) == len(content):
        return read_named_arrays(arrays, request)
    from engine.io.model_objects import has_model

    others = {name: value for name, value in content.items() if name not in arrays}
    models = [name for name, value in others.items() if has_model(value)]
    run_lists = {name: runs for name, value in others.items() if (runs := _get_runs(value))}
    containers = [name for name, value in others.items() if name not in models and _has_data(value, depth)]
    has_arrays = any(array.ndim and name not in METADATA_NAMES for name, array in arrays.items())
    has_frames = has_arrays or not run_lists.keys().isdisjoint(FRAME_ARRAY_NAMES)
    is_choice = not has_frames and (len(containers) > 1 or not run_lists)
    selectable = [*models, *(name for name in containers if name not in FRAME_ARRAY_NAMES)]
    selected = request.model if request.model in selectable else None
    if selected is None and request.model not in arrays and (models or is_choice):
        selected = request.choose_model(models or containers or list(others))
    if selected is None:
        flattened = {f"{name}/{key}": run for name, runs in run_lists.items() for key, run in runs.items()}
        dataset = read_named_arrays(arrays | flattened, request)
        unused = [name for name in others if name not in run_lists]
    else:
        inner_request, unused = replace(request, model=None), [name for name in content if name != selected]
        if selected in run_lists and (metadata := arrays.keys() & METADATA_NAMES):
            unused = [name for name in unused if name not in metadata]
            dataset = _read_mapping({name: content[name] for name in (selected, *metadata)}, inner_request, depth + 1)
        else:
            dataset = read_python_object(content[selected], inner_request, depth + 1)
        dataset = replace(dataset, alternatives=request.list_alternatives(selectable))
    if not unused:
        return dataset
    message = f"These entries were not used: {format_name_list(unused, limit=8)}."
    return dataset.with_notes(Note("unused_entries", message))


def _read_sequence(content: Sequence[Any], request: ReadRequest, depth: int) -> Dataset:
    """Read a list of arrays as trajectories, unless they are matrices or the rows of one."""
    arrays = [_as_array(item) for item in content]
    if any(array is None for array in arrays):
        return read_python_object(dict(enumerate(content)), request, depth + 1)
    if request.kind not in FRAME_KINDS and all(is_square(array) and array.shape[0] > 1 for array in arrays):
        return read_matrix_stack(arrays, request.kind, request.model)
    if any(map(is_sparse, arrays)):
        return read_python_object(dict(enumerate(content)), request, depth + 1)
    shapes = {array.shape for array in arrays}
    if request.kind in MATRIX_KINDS and len(shapes) > 1:
        raise InputError("The matrix is not square: its rows differ in length.")
    is_square_table, has_floats = shapes == {(len(arrays),)}, arrays[0].dtype.kind == "f"
    if isinstance(content[0], list | tuple):
        is_table = is_square_table or (len(shapes) == 1 and arrays[0].ndim == 1 and has_floats)
    else:
        is_table = is_square_table and has_floats and is_stochastic(np.array(arrays))
    if request.kind in MATRIX_KINDS or is_table:
        return read_array_by_shape(np.array(arrays), request.kind, request.model)
    if request.model is None:
        return read_trajectory_arrays(dict(enumerate(arrays)), request.kind)
    index = parse_model_index(request.model, len(arrays))
    return with_index_alternatives(read_trajectory_arrays({index: arrays[index]}, request.kind), len(arrays))


def _get_runs(value: Any) -> dict[Any, Any]:
    """Return the arrays of a list, or of a dict with integer keys; nothing for any other `value`."""
    items = dict(enumerate(value)) if isinstance(value, list | tuple) else value
    if not isinstance(items, Mapping) or not all(isinstance(key, int | np.integer) for key in items):
        return {}
    runs = {key: _as_array(item) for key, item in items.items()}
    return runs if all(run is not None and run.ndim for run in runs.values()) else {}


def _has_data(value: Any, depth: int) -> bool:
    """Return whether `value` is or contains an array or a model, unlike a dict of parameters."""
    from engine.io.model_objects import has_model

    check_nesting_depth(depth)
    value = _unpack_object_array(value)
    if (array := _as_array(value)) is not None:
        return bool(array.ndim)
    if isinstance(value, Mapping | list | tuple):
        return any(_has_data(item, depth + 1) for item in (value.values() if isinstance(value, Mapping) else value))
    return has_model(value)


def _unpack_object_array(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) and value.dtype.hasobject else value


def _as_array(content: Any) -> Any:
    """Return numbers or strings in a regular shape as an array, and None for anything else."""
    if is_sparse(content):
        return content
    if isinstance(content, list | tuple):
        if content and isinstance(content[0], np.ndarray):
            return None
    elif not isinstance(content, _SCALAR_TYPES) and not hasattr(content, "__array__"):
        return None
    try:
        array = content if isinstance(content, np.memmap) else np.asarray(content)
    except ValueError:
        return None
    return None if array.dtype.hasobject else array
