"""Conversion and validation of the `data` argument of public functions: a Dataset, an array or a list of arrays."""

import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.data.dataset import Dataset, Features, make_feature_names

type FeatureData = Dataset | Features | Array | Iterable[Any]
type StateData = Dataset | Array | Iterable[Any]

_ORIENTATION_ROW_COUNT = 1000  # The rows of a table from which the direction of time is estimated.


class StateTrajectories(NamedTuple):
    arrays: list[Array]  # (frames,) for each trajectory; negative where a frame is unassigned
    state_names: tuple[str, ...] | None  # if the labels are strings, the names that `arrays` index


def to_features(data: FeatureData) -> Features:
    """Return the features in `data`, without copying its arrays.

    An array of shape (frames, features) or (frames,) is one trajectory, and a list of 2-D arrays is several. Their
    columns get default names and are not periodic.
    """
    if isinstance(data, Features):
        return data
    if isinstance(data, Dataset):
        if data.features is None:
            raise MissingDataError(f"This needs features, such as angles or distances, and {data.name} has none.")
        return data.features
    _reject_path(data)
    try:
        items = data if isinstance(data, list | tuple) and data and np.ndim(data[0]) == 2 else [data]
        arrays = [np.asarray(item) for item in items]
    except ValueError:
        raise InputError("Features must have shape (frames, features), but the rows differ in length.") from None
    for array in arrays:
        if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
            raise InputError(
                "Features must be real numbers in an array of shape (frames, features), and not empty;"
                f" got dtype {array.dtype.name} and shape {array.shape}."
            )
    arrays = [array.reshape(len(array), -1) for array in arrays]
    column_count = arrays[0].shape[1]
    for index, array in enumerate(arrays):
        if array.shape[1] != column_count:
            raise InputError(f"Trajectory {index} has {array.shape[1]} features, but the first has {column_count}.")
        if not (is_finite := np.isfinite(array)).all():
            frame, column = np.unravel_index(np.argmin(is_finite), array.shape)
            raise InputError(f"Feature {column} is {array[frame, column]} at frame {frame} of trajectory {index}.")
    return Features(tuple(arrays), make_feature_names(column_count), (0.0,) * column_count)


def to_state_trajectories(data: StateData) -> StateTrajectories:
    """Return the state trajectories in `data`.

    A vector or a column is one trajectory. A list of them, or each row of a table, is several. String labels are
    replaced by indices into their sorted names. Numeric labels are neither copied nor read, since they may be
    memory-mapped: `as_integer_labels` validates them block by block.
    """
    if isinstance(data, Dataset):
        if not data.trajectories:
            raise MissingDataError(f"{data.name} has no trajectories of states.")
        return StateTrajectories(list(data.trajectories), data.state_names)
    arrays = _to_vectors(data)
    if not arrays or any(array.dtype.kind not in "UO" for array in arrays):
        return StateTrajectories(arrays, None)
    try:
        names, indices = np.unique(np.concatenate(arrays), return_inverse=True)
    except TypeError:
        raise InputError("State labels must be all integers or all strings. Mark an unassigned frame by −1.") from None
    return StateTrajectories(np.split(indices, np.cumsum([len(array) for array in arrays])[:-1]), tuple(names.tolist()))


def to_trajectory_dataset(data: StateData) -> Dataset:
    """Return `data` as a Dataset that has state trajectories, so that it can be read repeatedly."""
    arrays, state_names = to_state_trajectories(data)
    return data if isinstance(data, Dataset) else Dataset("data", trajectories=tuple(arrays), state_names=state_names)


def _reject_path(data: object) -> None:
    """A string is iterable, and would otherwise be a trajectory of its characters."""
    first = data[0] if isinstance(data, list | tuple) and data else None
    if isinstance(data, str | bytes | os.PathLike) or isinstance(first, os.PathLike):
        raise InputError(f"Expected a Dataset or arrays, not {data!r:.80}. Read a file or a demo with engine.load.")


def _check_table_orientation(table: Array) -> None:
    """Each row is a trajectory. Raise InputError, or warn if it is uncertain, where time runs down the columns."""
    if not table.shape[0] > table.shape[1] > 1:
        return
    head = table[:_ORIENTATION_ROW_COUNT]
    row_change_rate, column_change_rate = np.mean(head[:, 1:] != head[:, :-1]), np.mean(head[1:] != head[:-1])
    message = (
        f"Each row of an array is a trajectory, so shape {table.shape} is {len(table):,} trajectories of "
        f"{table.shape[1]:,} frames. Pass array.T if the columns are the trajectories, or list(array) if the rows are."
    )
    if not row_change_rate and (table == table[:, :1]).all() and (table != table[0]).any():
        raise InputError(f"No trajectory changes its state. {message}")
    if row_change_rate > 2 * column_change_rate:
        warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parents[1]),))


def _to_vectors(data: Any) -> list[Array]:
    _reject_path(data)
    if not np.iterable(data) or isinstance(data, Mapping):
        raise InputError(f"Trajectories must be a sequence of labels, or a list of those, not a {type(data).__name__}.")
    if isinstance(data, np.ndarray) and data.dtype != object:
        is_single = data.ndim < 2 or data.shape[1:] == (1,)
        if data.ndim == 2:
            _check_table_orientation(data)
    else:
        data = list(data)
        is_single = bool(data) and np.ndim(data[0]) == 0
    arrays = [np.asarray(array) for array in ([data] if is_single else data)]
    for index, array in enumerate(arrays):
        if array.ndim != 1 and array.shape[1:] != (1,):
            raise InputError(
                f"A state trajectory has one label a frame, but trajectory {index} has shape {array.shape}."
            )
    return [array if array.ndim == 1 else array[:, 0] for array in arrays]
