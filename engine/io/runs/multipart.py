"""Joining files that are consecutive parts of one run, and checking that all files have one frame interval."""

import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import append_omitted_count, format_count
from engine.core.notes import Note
from engine.core.paths import get_natural_sort_key
from engine.core.units import Duration
from engine.data.dataset import Dataset, Timestamps, get_trajectory_lengths
from engine.data.frame_selection import find_frame_ranges, select_frames
from engine.io.errors import prefix_errors
from engine.io.runs.frame_intervals import RELATIVE_TOLERANCE
from engine.io.runs.pooling import pool_datasets
from engine.io.runs.splitting import RunEvent, RunLayout, ValueReader, describe_events, format_time, split_runs

_PART_NUMBER = re.compile(r"\.part(\d{4})(?=\.|$)")  # as written by gmx mdrun -noappend
_MAX_NUMBER_COUNT = 3  # of the last numbers in a path, any one of which may count its parts


@dataclass(frozen=True, eq=False)
class FrameSource:
    """The frames of one file, before they are divided into runs."""

    path: Path
    lengths: Sequence[int]  # of the trajectories that the file's layout already separates
    timestamps: Timestamps | None
    read_values: ValueReader


@dataclass(frozen=True, eq=False)
class RunGroup:
    """The runs of one file, or of the parts of one run."""

    members: list[int]  # indices of the sources, in time order
    runs: list[Array]  # indices into the frames of the members, concatenated
    dt: Duration | None
    starts_ps: list[float | None]  # the time of each run's first frame


def assemble_runs(parts: Mapping[Path, Dataset], dt: Duration | None) -> tuple[list[Dataset], list[Note]]:
    """Divide the files that have time stamps or part numbers into runs. The other files are unchanged."""
    has_part_numbers = any(_PART_NUMBER.search(path.name) for path in parts)
    sources = [
        FrameSource(
            path, get_trajectory_lengths(part), part.timestamps, partial(_read_values, part, _list_offsets(part))
        )
        for path, part in parts.items()
        if part.timestamps or (has_part_numbers and len(part.frame_arrays) == 1)
    ]
    groups, notes = plan_runs(sources, dt)
    planned_paths = {source.path for source in sources}
    assembled = {path: part for path, part in parts.items() if path not in planned_paths}
    for group in groups:
        members = [parts[sources[member].path] for member in group.members]
        assembled[sources[min(group.members)].path] = _build_runs(members, group)
    return [assembled[path] for path in parts if path in assembled], notes


def plan_runs(sources: Sequence[FrameSource], dt: Duration | None = None) -> tuple[list[RunGroup], list[Note]]:
    """Return the runs of all sources, and notes on them. `dt` is the user's time per frame."""
    groups: list[RunGroup] = []
    events: Counter[RunEvent] = Counter()
    first_by_quantity: dict[str, tuple[Path, Timestamps, float]] = {}
    for members in _group_parts(sources):
        parts = [sources[member] for member in members]
        timestamps, layout = _split_joined_parts(parts, dt)
        if not layout.runs:
            raise InputError(f"{parts[0].path}: By its time stamps, no two of its frames belong to one run.")
        events += layout.events
        group_dt = None
        starts_ps: list[float | None] = [None] * len(layout.runs)
        if timestamps and layout.interval:
            entry = parts[0].path, timestamps, layout.interval
            _check_same_interval(
                first_by_quantity.setdefault("" if timestamps.unit else timestamps.quantity, entry), entry
            )
            if timestamps.unit:
                group_dt = Duration(layout.interval, timestamps.unit)
            if timestamps.unit and timestamps.is_absolute:
                scale = Duration(1, timestamps.unit).to_unit("ps").value
                starts_ps = [scale * float(timestamps.values[run[0]]) for run in layout.runs]
        groups.append(RunGroup(members, layout.runs, group_dt, starts_ps))
    frame_count = sum(sum(source.lengths) for source in sources)
    return groups, [*_describe_joins(sources, groups), *describe_events(events, frame_count)]


def sort_parts(paths: Sequence[Path]) -> list[Path]:
    """Put the parts of each run in order, at the position of the first that is listed. md.xtc is part 1."""
    stems = [_PART_NUMBER.sub("", str(path).removesuffix(".gz")) for path in paths]
    positions = {stem: position for position, stem in reversed(list(enumerate(stems)))}
    keys = {path: (positions[stem], _get_part_number(path) or 1) for path, stem in zip(paths, stems, strict=True)}
    return sorted(paths, key=keys.__getitem__)


def _group_parts(sources: Sequence[FrameSource]) -> list[list[int]]:
    """Group files whose paths differ only in a part number, or in other numbers while their start times ascend."""
    paths = {
        index: str(source.path).removesuffix(".gz") for index, source in enumerate(sources) if len(source.lengths) == 1
    }

    def list_families(get_stem: Callable[[str], str]) -> list[list[int]]:
        families = defaultdict(list)
        for index, path in paths.items():
            stamps = sources[index].timestamps
            families[get_stem(path), stamps and (stamps.quantity, stamps.unit, stamps.is_absolute)].append(index)
        return [family for family in families.values() if len(family) > 1]

    groups = [
        sorted(family, key=lambda index: _get_part_number(sources[index].path) or 1)
        for family in list_families(partial(_PART_NUMBER.sub, ""))
    ]
    for position in (None, *range(-1, -_MAX_NUMBER_COUNT - 1, -1)):
        for index in chain.from_iterable(groups):
            paths.pop(index, None)
        for family in list_families(partial(_mask_numbers, position=position)):
            family.sort(key=lambda index: get_natural_sort_key(paths[index]))
            if all(_is_later(sources[earlier], sources[later]) for earlier, later in pairwise(family)):
                groups.append(family)
    grouped = set(chain.from_iterable(groups))
    return sorted([*groups, *([index] for index in range(len(sources)) if index not in grouped)], key=min)


def _mask_numbers(path: str, position: int | None) -> str:
    """Mask the number at `position`, counted back from −1; or all numbers."""
    texts = re.split(r"(\d+)", path)
    if position is None:
        return "\0".join(texts[::2])
    if -2 * position < len(texts):
        texts[2 * position] = "\0"
    return "".join(texts)


def _get_part_number(path: Path) -> int | None:
    match = _PART_NUMBER.search(path.name)
    return int(match[1]) if match else None


def _is_later(earlier: FrameSource, later: FrameSource) -> bool:
    first, second = earlier.timestamps, later.timestamps
    return bool(first and second and first.is_absolute and second.values[0] > first.values[0])


def _split_joined_parts(parts: Sequence[FrameSource], dt: Duration | None) -> tuple[Timestamps | None, RunLayout]:
    offsets = np.cumsum([0, *(length for part in parts for length in part.lengths)])
    boundaries = offsets[1:-1].tolist()
    first = parts[0]
    with prefix_errors(append_omitted_count(str(first.path), len(parts) - 1)):
        if len(parts) == 1 and first.timestamps:
            return first.timestamps, split_runs(first.timestamps, first.read_values, boundaries, dt=dt)
        if len(parts) == 1:
            return None, RunLayout(np.split(np.arange(offsets[-1]), boundaries))

        def read_values(frames: Array) -> Array:
            groups = np.split(frames, np.searchsorted(frames, boundaries))
            selections = zip(parts, groups, offsets, strict=False)
            return np.concatenate(
                [part.read_values(group - offset) for part, group, offset in selections if group.size]
            )

        timestamps = _concatenate_timestamps(parts)
        tentative_joins = () if any(_get_part_number(part.path) for part in parts) else set(boundaries)
        layout = split_runs(timestamps, read_values, tentative_joins=tentative_joins, dt=dt)
    return timestamps if first.timestamps else None, layout


def _concatenate_timestamps(parts: Sequence[FrameSource]) -> Timestamps:
    """Concatenate the stamps. Relative ones are offset by their part numbers, and overlap at a repeated frame."""
    stamps = [part.timestamps or Timestamps(np.arange(part.lengths[0]), "frame", is_absolute=False) for part in parts]
    values = [stamp.values.astype(float) for stamp in stamps]
    if not stamps[0].is_absolute:
        interval = next((times[1] - times[0] for times in values if len(times) > 1), 1.0)
        for index, (earlier, later) in enumerate(pairwise(parts)):
            last_frame = earlier.read_values(np.array([earlier.lengths[0] - 1]))
            is_repeated = (last_frame % 1).any() and np.array_equal(last_frame, later.read_values(np.array([0])))
            part_step = (_get_part_number(later.path) or 1) - (_get_part_number(earlier.path) or 1)
            step_count = 0 if is_repeated else 1 if part_step == 1 else 2
            values[index + 1] += values[index][-1] + step_count * interval - values[index + 1][0]
    return replace(stamps[0], values=np.concatenate(values))


def _check_same_interval(*entries: tuple[Path, Timestamps, float]) -> None:
    first, second = (
        Duration(step, stamps.unit).to_unit("ps").value if stamps.unit else step for _, stamps, step in entries
    )
    if not math.isclose(first, second, rel_tol=RELATIVE_TOLERANCE / 10):
        expected, actual = (
            (path, format_time(stamps, step) + ("" if stamps.unit else f" in its {stamps.quantity} column"))
            for path, stamps, step in entries
        )
        raise InputError(
            f"{actual[0]} has a frame every {actual[1]}, but {expected[0]} has one every {expected[1]}."
            " One model needs one time per frame: open them separately, or save them at one interval."
        )


def _describe_joins(sources: Sequence[FrameSource], groups: Sequence[RunGroup]) -> list[Note]:
    joined: list[list[str]] = []
    for group in groups:
        ends = np.cumsum([sum(sources[member].lengths) for member in group.members])
        for run in group.runs if len(group.members) > 1 else ():
            first, last = np.searchsorted(ends, run[[0, -1]], side="right")
            if first < last:
                joined.append([sources[member].path.name for member in group.members[first : last + 1]])
    if not joined:
        return []
    file_count = sum(map(len, joined))
    example = f"{'first ' if len(joined) > 1 else ''}{joined[0][0]} to {joined[0][-1]}"
    message = f"Joined {file_count:,} files as the consecutive parts of {format_count(len(joined), 'run')} ({example})."
    return [Note("run_parts_joined", message)]


def _list_offsets(dataset: Dataset) -> list[int]:
    return list(accumulate(get_trajectory_lengths(dataset), initial=0))


def _read_values(dataset: Dataset, offsets: Sequence[int], frames: Array) -> Array:
    """Return the features, or else the states, at `frames`, which index the concatenated trajectories."""
    arrays, ranges = dataset.frame_arrays, find_frame_ranges(frames, offsets)
    values = np.concatenate([arrays[index][rows.start : rows.stop : rows.step] for index, rows in ranges])
    if dataset.state_names and not dataset.features:  # Each file numbers its named states independently.
        return np.array([[zlib.crc32(dataset.state_names[label].encode())] for label in values])
    return values.reshape(len(frames), -1)


def _build_runs(parts: Sequence[Dataset], group: RunGroup) -> Dataset:
    dataset = pool_datasets(parts)
    offsets = _list_offsets(dataset)
    dataset = select_frames(dataset, [find_frame_ranges(run, offsets) for run in group.runs])
    origins = tuple(
        replace(origin, start_ps=start) for origin, start in zip(dataset.origins, group.starts_ps, strict=True)
    )
    return replace(dataset, origins=origins, timestamps=None, dt=group.dt or dataset.dt)
