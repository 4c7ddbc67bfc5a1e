"""Validation of arrays with one entry for each frame, and their conversion to state trajectories or features."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.core.arrays import Array, split_range
from engine.core.errors import InputError
from engine.core.formatting import deduplicate_names
from engine.core.notes import Note
from engine.data.dataset import Dataset, Features, get_trajectory_lengths, make_feature_names
from engine.data.frame_selection import split_trajectory
from engine.data.origins import Origin
from engine.io.inference.column_headings import describe_unused_columns, match_headings

UNKNOWN_PERIOD = math.nan  # until `resolve_periods` has seen every trajectory
_BLOCK_FRAMES = 1 << 22


def build_state_dataset(labels: Array, names: Sequence[str] | None = None) -> Dataset:
    """Return a dataset of one trajectory of integers, of strings, or of indices into `names`."""
    if labels.dtype.kind in "US":
        distinct, labels = np.unique(labels.astype(str), return_inverse=True)
        names = distinct.tolist()
    labels = _to_native_integers(labels)
    if names is not None and labels.max(initial=-1) >= len(names):
        raise InputError(f"state_names has {len(names)} entries, but a frame has the label {labels.max()}.")
    return Dataset("", trajectories=(labels,), state_names=tuple(names) if names else None, origins=(Origin(""),))


def build_feature_dataset(
    array: Array, names: Sequence[str] | None = None, periods: Sequence[float] | None = None
) -> Dataset:
    """Return a dataset of one trajectory of shape (frames,) or (frames, features)."""
    if array.dtype.kind not in "iubf":
        raise InputError(f"Features must be real numbers, not {array.dtype.name}.")
    is_single_precision = array.dtype.kind == "f" and array.dtype.itemsize <= 4
    array = np.array(array.reshape(len(array), -1), dtype=np.float32 if is_single_precision else float, order="C")
    column_count = array.shape[1]
    names = make_feature_names(column_count) if names is None else tuple(deduplicate_names(names, "_"))
    periods = (UNKNOWN_PERIOD,) * column_count if periods is None else tuple(periods)
    for key, values in (("feature_names", names), ("periods", periods)):
        if len(values) != column_count:
            raise InputError(f"{key} has {len(values)} entries, but features has {column_count} columns.")
    return Dataset("", features=Features((array,), names, periods), origins=(Origin(""),))


def select_features(dataset: Dataset, patterns: Sequence[str]) -> Dataset:
    """Return a copy with the features that match `patterns`, in their order."""
    features = dataset.features
    assert features is not None
    columns = match_headings(patterns, features.names, "`columns`")
    selected = Features(
        tuple(np.ascontiguousarray(array[:, columns]) for array in features.arrays),
        tuple(features.names[column] for column in columns),
        tuple(features.periods[column] for column in columns),
    )
    unused = [name for name in features.names if name not in selected.names]
    return replace(dataset, features=selected).with_notes(*describe_unused_columns(unused, len(features.names)))


def split_by_lengths(dataset: Dataset, lengths: Array) -> Dataset:
    """Split the dataset's only trajectory into the concatenated trajectories of these `lengths`."""
    frame_counts = get_trajectory_lengths(dataset)
    if len(frame_counts) > 1:
        raise InputError(f"Lengths divide one trajectory, but the input already has {len(frame_counts):,}.")
    if lengths.ndim != 1 or (lengths < 0).any() or (lengths % 1).any() or frame_counts != [lengths.sum()]:
        raise InputError(
            f"The trajectory lengths must be non-negative integers that sum to the {sum(frame_counts):,} frames,"
            f" but they sum to {lengths.sum():,.12g}."
        )
    return split_trajectory(dataset, np.cumsum(lengths[lengths > 0], dtype=int)[:-1].tolist())


def get_integer_column(dataset: Dataset) -> Array:
    """Return the values of an auxiliary file that was read as states, such as lengths or a state mapping."""
    if len(dataset.trajectories) != 1 or dataset.state_names:
        raise InputError("The file must have one integer on each line.")
    return dataset.trajectories[0]


def check_finite_features(dataset: Dataset) -> None:
    """Raise InputError for the first value of a feature that is NaN or infinite."""
    if (features := dataset.features) is None:
        return
    for index, array in enumerate(features.arrays):
        if not (is_finite := np.isfinite(array)).all():
            frame, column = np.unravel_index(np.argmin(is_finite), array.shape)
            value = "NaN" if np.isnan(array[frame, column]) else "infinite"
            part = f" of array {origin.part}" if dataset.origins and (origin := dataset.origins[index]).part else ""
            raise InputError(f"Feature {features.names[column]} is {value} in frame {frame}{part} (counting from 0).")


def describe_unassigned_frames(dataset: Dataset) -> list[Note]:
    """Return a note on frames with a negative label. Raise InputError if there are several negative labels."""
    if dataset.model or dataset.session:
        return []
    unassigned_count, labels = 0, set()
    for trajectory in dataset.trajectories:
        for rows in split_range(len(trajectory), _BLOCK_FRAMES) if trajectory.dtype.kind == "i" else ():
            if (block := trajectory[rows]).min() < 0:
                negative = block[block < 0]
                unassigned_count += len(negative)
                labels |= {int(negative.min()), int(negative.max())}
    if not labels:
        return []
    if len(labels) > 1:
        raise InputError(
            f"There are several negative labels, from {min(labels)} to {max(labels)}, but a negative label marks an"
            f" unassigned frame. If they are states, add {-min(labels)} to all labels. If they are values of a feature,"
            ' specify `kind="features"`.'
        )
    frame_count = sum(get_trajectory_lengths(dataset))
    message = (
        f"Left out {unassigned_count:,} of {frame_count:,} frames ({unassigned_count / frame_count:.1%}) with the label"
        f" {labels.pop()}, which marks a frame without a state."
    )
    return [Note("unassigned_frames", message)]


def _to_native_integers(labels: Array) -> Array:
    if labels.dtype.kind in "iu" and labels.dtype.isnative and labels.dtype != np.uint64:
        return labels
    if labels.dtype.kind not in "iubf":
        raise InputError(f"State labels must be integers or strings, not {labels.dtype.name}.")
    if labels.dtype.kind == "f" and (np.abs(labels[np.isfinite(labels)]) > np.float64(2**53 - 1)).any():
        raise InputError("Labels of 2⁵³ or more are not exact in text or as floats. Save them as integers in .npy.")
    with np.errstate(invalid="ignore"):
        for dtype in (np.int32, np.int64):
            converted = np.asarray(labels).astype(dtype)
            if (is_exact := converted == labels).all():
                return converted
    frame = np.argmin(is_exact)
    value = "NaN" if np.isnan(labels[frame]) else labels[frame]
    raise InputError(
        f"Frame {frame} (counting from 0) has the label {value}, which is not an integer."
        " Mark an unassigned frame with -1."
    )
