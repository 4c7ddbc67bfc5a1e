"""Subsampling, splitting and excluding the frames of a dataset, while tracking the origin of each frame."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_name_list
from engine.core.labels import summarize_labels
from engine.core.notes import Note, Severity
from engine.core.units import Duration
from engine.data.dataset import Dataset, get_trajectory_lengths
from engine.data.origins import Origin, Segment, get_source_names, strip_common_directories

type FrameRange = tuple[int, range]  # the index of a trajectory, and indices of its frames


def subsample_dataset(dataset: Dataset, skip: int, stride: int) -> Dataset:
    """Drop the first `skip` frames of each trajectory, then keep every `stride`th frame."""
    if (skip, stride) == (0, 1):
        return dataset
    lengths = get_trajectory_lengths(dataset)
    if not lengths:
        raise InputError("The input has no frames, so `skip` and `stride` do not apply.")
    runs = [[(index, range(skip, length, stride))] for index, length in enumerate(lengths) if length > skip]
    notes = []
    if dataset.model or dataset.counts or dataset.session:
        message = "The saved model is of all the frames, so a new one is estimated from those that are kept."
        notes.append(Note("saved_model_discarded", message))
    lag = max(1, round(dataset.lag / stride)) if dataset.lag else None
    if lag and lag * stride != dataset.lag:
        message = f"Its lag of {dataset.lag} frames is no multiple of the stride, and became {lag * stride}."
        notes.append(Note("lag_rounded_to_stride", message))
    dt = dataset.dt * stride if dataset.dt else None
    return replace(select_frames(dataset, runs).without_estimates(), session={}, lag=lag, dt=dt).with_notes(*notes)


def describe_skipped_runs(lengths: Sequence[int], skip: int) -> list[Note]:
    """Return a note on the trajectories of these `lengths` that `skip` empties. Raise InputError if it empties all."""
    skipped_count = sum(length <= skip for length in lengths)
    if not skip or not skipped_count:
        return []
    if skipped_count == len(lengths):
        raise InputError(f"`skip={skip}` leaves no frames: the longest trajectory has {max(lengths):,}.")
    message = (
        f"`skip={skip}` left out {skipped_count:,} of {len(lengths):,} trajectories, which are no longer than that."
    )
    return [Note("short_trajectories_skipped", message)]


def with_frame_time(dataset: Dataset, dt: Duration) -> Dataset:
    """Return a copy with `dt` between its frames. If that contradicts its time stamps, they are discarded."""
    if dataset.dt is None or math.isclose(dataset.dt.to_unit(dt.unit).value, dt.value, rel_tol=0.01):
        return replace(dataset, dt=dt)
    origins = tuple(replace(origin, start_ps=None) for origin in dataset.origins)
    message = f"`dt` puts {dt} between the kept frames, where the input has {dataset.dt}."
    return replace(dataset, dt=dt, origins=origins).with_notes(Note("frame_time_overridden", message, Severity.WARNING))


def without_files(dataset: Dataset, files: Iterable[str]) -> Dataset:
    """Return a copy without the trajectories of `files`, and without the estimates that included them."""
    if not dataset.origins:
        raise MissingDataError("Excluding a file needs trajectories, and this input has only a matrix.")
    sources = get_source_names(dataset.origins)
    excluded = {_resolve_source(sources, file) for file in files}
    is_kept = [source not in excluded for source in sources]
    if not any(is_kept):
        raise InputError("The selection excludes every file. At least one must remain.")
    lengths = get_trajectory_lengths(dataset)
    excluded_count = sum(lengths) - sum(compress(lengths, is_kept))
    names = {name for name, kept in zip(strip_common_directories(sources), is_kept, strict=True) if not kept}
    message = f"Left out {excluded_count:,} of {sum(lengths):,} frames as requested: {format_name_list(sorted(names))}."
    return filter_trajectories(dataset.without_estimates(), is_kept).with_notes(Note("files_excluded", message))


def filter_trajectories(dataset: Dataset, is_kept: Sequence[bool]) -> Dataset:
    """Return a copy with only the trajectories for which `is_kept` is true."""
    features = dataset.features
    return replace(
        dataset,
        features=features and replace(features, arrays=tuple(compress(features.arrays, is_kept))),
        trajectories=tuple(compress(dataset.trajectories, is_kept)),
        origins=tuple(compress(dataset.origins, is_kept)),
    )


def split_trajectory(dataset: Dataset, starts: Sequence[int]) -> Dataset:
    """Split the dataset's only trajectory before each frame index in `starts`."""
    (length,) = get_trajectory_lengths(dataset)
    return select_frames(dataset, [[(0, range(*bounds))] for bounds in pairwise([0, *starts, length])])


def select_frames(dataset: Dataset, runs: Sequence[Sequence[FrameRange]]) -> Dataset:
    """Return a dataset with one trajectory for each run, which is the concatenation of its frame ranges."""
    features = dataset.features
    return replace(
        dataset,
        trajectories=tuple(_concatenate_ranges(dataset.trajectories, run) for run in runs if dataset.trajectories),
        features=features and replace(features, arrays=tuple(_copy_ranges(features.arrays, run) for run in runs)),
        origins=tuple(select_origin(dataset.origins, run, dataset.dt) for run in runs if dataset.origins),
    )


def find_frame_ranges(frames: Array, offsets: Sequence[int]) -> list[FrameRange]:
    """Convert ascending indices into concatenated trajectories, which start at `offsets`, to frame ranges."""
    head, tail = int(frames[0]), int(frames[-1])
    first, last = bisect_right(offsets, head) - 1, bisect_right(offsets, tail) - 1
    if first == last and tail - head == len(frames) - 1:  # a fast path for each of many short runs
        return [(first, range(head - offsets[first], tail + 1 - offsets[first]))]
    ranges: list[FrameRange] = []
    for index, group in enumerate(np.split(frames, np.searchsorted(frames, offsets[first + 1 : last + 1])), first):
        steps = np.diff(group)
        step_changes = np.append(np.flatnonzero(np.diff(steps)) + 1, len(steps))
        start = 0
        while start < len(group):
            is_last = start == len(steps)
            stop = start if is_last else step_changes[np.searchsorted(step_changes, start, side="right")]
            bounds = group[[start, stop]] - offsets[index]
            ranges.append((index, range(bounds[0], bounds[1] + 1, 1 if is_last else steps[start])))
            start = stop + 1
    return ranges


def select_origin(origins: Sequence[Origin], run: Sequence[FrameRange], dt: Duration | None) -> Origin:
    """Return the origin of the trajectory that `run` selects. `dt` is the time per frame before the selection."""
    segments: list[Segment] = []
    frame_count = 0
    for index, frames in run:
        sources = origins[index].segments
        for source, stop in zip(sources, [*(source.start for source in sources[1:]), frames.stop], strict=True):
            skipped_count = len(range(frames.start, source.start, frames.step))
            if inside := range(frames.start, min(stop, frames.stop), frames.step)[skipped_count:]:
                first = source.first + (inside.start - source.start) * source.stride
                segments.append(Segment(frame_count + skipped_count, source.file, first, source.stride * frames.step))
        frame_count += len(frames)
    (index, frames), (head, *continuations) = run[0], segments
    start_ps = origins[index].start_ps
    start_ps = start_ps + frames.start * dt.to_unit("ps").value if dt and start_ps is not None else None
    return Origin(head.file, head.first, head.stride, origins[index].part, tuple(continuations), start_ps)


def _resolve_source(sources: Sequence[str], requested_path: str) -> str:
    """Return the one source that equals `requested_path`, resolves to the same file, or ends with it."""
    names = list(dict.fromkeys(sources))
    if requested_path in names:
        return requested_path
    path = Path(requested_path).resolve()
    matches = [name for name in names if Path(name).resolve() == path]
    matches = matches or [name for name in names if name.endswith(f"/{requested_path}")]
    if len(matches) == 1:
        return matches[0]
    listed = summarize_labels(strip_common_directories(matches or names), limit=6)
    cause = "it could be any of" if matches else "the files are"
    raise InputError(f"Cannot exclude {requested_path}: {cause} {listed}.")


def _concatenate_ranges(arrays: Sequence[Array], run: Sequence[FrameRange]) -> Array:
    """Concatenate the ranges. A single range remains a view, since its array may be memory-mapped."""
    views = [arrays[index][frames.start : frames.stop : frames.step] for index, frames in run]
    return views[0] if len(views) == 1 else np.concatenate(views)


def _copy_ranges(arrays: Sequence[Array], run: Sequence[FrameRange]) -> Array:
    """Concatenate the ranges without returning a view, which would keep the unselected frames in memory."""
    selected = _concatenate_ranges(arrays, run)
    return selected.copy() if len(run) == 1 and len(selected) < len(arrays[run[0][0]]) else selected
