"""Splitting frames into runs by their time stamps, at restarts, gaps and changes of the output interval.

Tables and MD files share this rule.
"""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import StrEnum, auto

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.notes import Note, Severity
from engine.core.units import Duration
from engine.data.dataset import Timestamps
from engine.io.runs.frame_intervals import (
    NO_INTERVAL,
    RELATIVE_TOLERANCE,
    Spacing,
    find_stretches,
    is_linear,
    is_multiple,
    measure_spacing,
)

# Maps ascending frame indices to their features or labels, of shape (frames, columns).
type ValueReader = Callable[[Array], Array]

_MIN_KEPT_TIME_FRACTION = 0.9  # of the simulated time, when one of several intervals is chosen
_COMPARED_FRAME_COUNT = 64
_NEIGHBOR_COUNT = 16
_LABEL_NEIGHBOR_COUNT = 200
_MIN_CHANGE_COUNT = 8  # fewer can repeat by chance


class RunEvent(StrEnum):
    """What `split_runs` counts. Each value is the code of the note that reports it."""

    SINGLE_FRAME_RUNS = auto()  # not reported
    CONSTANT_TIMESTAMPS = auto()
    TIMESTAMPS_OVERRIDDEN = auto()
    RESTART_FRAMES_REPLACED = auto()
    RUNS_SEPARATED = auto()
    TIME_GAPS = auto()
    ISOLATED_FRAMES_OMITTED = auto()
    OUTPUT_INTERVAL_CHANGED = auto()


@dataclass(frozen=True, eq=False)
class RunLayout:
    runs: list[Array]  # the indices of each trajectory's frames
    interval: float | None = None  # between the frames of a run, in the unit of the stamps
    events: Counter[RunEvent] = field(default_factory=Counter)  # for `describe_events`


def split_runs(
    timestamps: Timestamps,
    read_values: ValueReader,
    run_starts: Collection[int] = (),
    tentative_joins: Collection[int] = (),
    dt: Duration | None = None,
) -> RunLayout:
    """Divide frames into evenly spaced runs, in which each frame occurs once.

    `run_starts` are frames that are known to begin a run. `tentative_joins` are frames that continue the run before
    them only if the values show it. `dt` is the user's time per frame, which overrides uneven stamps.
    """
    times = timestamps.values.astype(float, copy=False)
    if not (is_finite := np.isfinite(times)).all():
        raise InputError(f"The {timestamps.quantity} stamp of frame {np.argmin(is_finite):,} is not a finite number.")
    is_start = np.zeros(len(times), bool)
    is_start[[0, *run_starts]] = True
    spacing = measure_spacing(times, is_start[1:])
    if event := _check_timestamps(timestamps, times, spacing, is_start, dt):
        runs = np.split(np.arange(len(times)), np.flatnonzero(is_start[1:] | (np.diff(times) < 0)) + 1)
        return RunLayout(runs, events=Counter({event: 1}))
    events: Counter[RunEvent] = Counter()
    is_kept = _resolve_restarts(times, spacing, is_start, tentative_joins, read_values, events)
    kept = np.flatnonzero(is_kept)
    labels = _label_kept_steps(times, spacing, kept, is_start)
    interval = _choose_interval(timestamps, spacing, labels, dt)
    runs = _sample_runs(kept, labels, spacing.intervals, interval)
    events[RunEvent.RESTART_FRAMES_REPLACED] = len(times) - len(kept)
    events[RunEvent.TIME_GAPS] = int(np.count_nonzero((labels == NO_INTERVAL) & ~is_start[kept[1:]]))
    unsampled_count = len(kept) - sum(map(len, runs))
    has_several_intervals = len(spacing.intervals) > 1
    events[RunEvent.OUTPUT_INTERVAL_CHANGED if has_several_intervals else RunEvent.ISOLATED_FRAMES_OMITTED] = (
        unsampled_count
    )
    return RunLayout(runs, interval, +events)


def describe_events(events: Counter[RunEvent], frame_count: int) -> list[Note]:
    """Return a note for each kind of event that `split_runs` counted in `frame_count` frames."""
    return [
        Note(event.value, message, Severity.WARNING if event is RunEvent.TIMESTAMPS_OVERRIDDEN else Severity.INFO)
        for event in RunEvent
        if events[event] and (message := _format_event(event, events[event], frame_count))
    ]


def format_time(timestamps: Timestamps, value: float) -> str:
    return f"{value:.10g}{timestamps.unit or ''}"


def _check_timestamps(
    timestamps: Timestamps, times: Array, spacing: Spacing, is_start: Array, dt: Duration | None
) -> RunEvent | None:
    """Return the event that makes the stamps unusable, if any. Raise InputError unless the frame order suffices."""
    steps = np.diff(times)[~is_start[1:]]
    if not steps.any():
        return RunEvent.CONSTANT_TIMESTAMPS if steps.size else RunEvent.SINGLE_FRAME_RUNS
    labels = spacing.labels[~is_start[1:]]
    name = f"The {timestamps.quantity} stamps"
    repeat_count = np.count_nonzero(steps == 0)
    if repeat_count > max(2, len(steps) / 4):
        is_confirmed = bool(spacing.intervals) and _is_equal_to_dt(timestamps, spacing.intervals[0], dt)
        group_sizes = np.diff(np.flatnonzero(steps), prepend=-1)
        is_rounded = np.ptp(group_sizes) > 0 and np.count_nonzero(labels[steps == 0] == 0) > repeat_count / 2
        if not (is_rounded or (is_confirmed and spacing.errors.any())):
            raise InputError(
                f"{name} repeat in {repeat_count:,} of {len(times):,} rows. If these are several runs, add a column"
                " headed run. If the stamps are rounded, give their unit in the heading and the interval as `dt`."
            )
    is_uneven = (labels == NO_INTERVAL) & (steps != 0)
    if np.count_nonzero(is_uneven) > max(2, len(steps) / 2) or not spacing.intervals:
        frame = np.flatnonzero(~is_start[1:])[np.argmax(is_uneven)]
        cause = f"go from {format_time(timestamps, times[frame])} to {format_time(timestamps, times[frame + 1])}"
        if np.count_nonzero(steps < 0) > max(2, len(steps) / 4) or not spacing.intervals:
            raise InputError(f"{name} are out of order: {np.count_nonzero(steps < 0):,} of them step back.")
        message = f"{name} do not advance evenly: at frame {frame:,} they {cause}."
    elif not is_linear(
        times, (spacing.labels == 0), np.where(spacing.errors > spacing.intervals[0] / 2, spacing.errors, 0)
    ):
        message = f"{name} have too few digits to show where frames are missing or repeated."
    else:
        return None
    if dt is None:
        raise InputError(f"{message} If the frames are nevertheless equally spaced, give their interval as `dt`.")
    return RunEvent.TIMESTAMPS_OVERRIDDEN


def _is_equal_to_dt(timestamps: Timestamps, interval: float, dt: Duration | None) -> bool:
    return bool(dt and timestamps.unit and abs(dt.to_unit(timestamps.unit).value / interval - 1) < RELATIVE_TOLERANCE)


def _resolve_restarts(
    times: Array,
    spacing: Spacing,
    is_start: Array,
    tentative_joins: Collection[int],
    read_values: ValueReader,
    events: Counter[RunEvent],
) -> Array:
    """Return which frames no restart replaces. Frames that begin a separate run are marked in `is_start`."""
    is_kept = np.ones(len(times), bool)
    steps_back = np.flatnonzero((np.diff(times) <= 0) & (spacing.labels == NO_INTERVAL) & ~is_start[1:]) + 1
    candidates = sorted({*steps_back.tolist(), *tentative_joins})
    known_starts, run_start = np.flatnonzero(is_start), 0
    boundaries = np.union1d(known_starts, [*steps_back.tolist(), len(times)])
    for frame in candidates:
        run_start = max(run_start, known_starts[np.searchsorted(known_starts, frame, "right") - 1])
        earlier = run_start + np.flatnonzero(is_kept[run_start:frame])
        later = np.arange(frame, boundaries[np.searchsorted(boundaries, frame, "right")])
        overlap_start = np.searchsorted(times[earlier], times[frame] - min(spacing.intervals) / 2)
        before, overlap = earlier[:overlap_start], earlier[overlap_start:]
        if len(later) < len(overlap) and _is_copy(overlap[: len(later)], later, read_values):
            is_kept[later] = False
        elif _is_continuation(before, overlap, later, read_values, frame in tentative_joins):
            is_kept[overlap] = False
        else:
            is_start[frame], run_start = True, frame
            events[RunEvent.RUNS_SEPARATED] += frame not in tentative_joins
    return is_kept


def _is_continuation(before: Array, overlap: Array, later: Array, read_values: ValueReader, is_tentative: bool) -> bool:
    """Return whether the frames `later` continue those `before`, and replace those in `overlap` that have their times.

    Without evidence they do not: a restart that is kept as a separate run loses no frame and invents no transition.
    """
    if len(overlap) == 1 and not is_tentative:
        return True
    if (before.size or min(len(overlap), len(later)) > _MIN_CHANGE_COUNT) and _is_repeated(overlap, later, read_values):
        return True
    is_short_overlap = len(overlap) <= (1 if is_tentative else max(3, len(before)))
    return bool(before.size) and is_short_overlap and _is_continuous(before, later, read_values)


def _is_copy(original: Array, later: Array, read_values: ValueReader) -> bool:
    """Return whether the frames `later` repeat as many earlier ones to their end, and so add nothing."""
    ends = slice(-_COMPARED_FRAME_COUNT, None)
    return len(later) > _MIN_CHANGE_COUNT and _is_repeated(original[ends], later[ends], read_values)


def _is_repeated(overlap: Array, later: Array, read_values: ValueReader) -> bool:
    """Return whether the values are equal, and too varied to be so by chance."""
    if not overlap.size:
        return False
    for limit in (2, _COMPARED_FRAME_COUNT):  # most runs differ at once
        count = min(len(overlap), len(later), limit)
        values = read_values(overlap[:count]).astype(float)
        if (np.abs(values - read_values(later[:count])) > 1e-5 * np.abs(values)).any():
            return False
    change_count = np.count_nonzero(np.diff(values, axis=0).any(axis=1))
    return bool(change_count >= (min(count - 1, _MIN_CHANGE_COUNT) if (values % 1).any() else _MIN_CHANGE_COUNT))


def _is_continuous(before: Array, later: Array, read_values: ValueReader) -> bool:
    """Return whether the join is an ordinary step among the frames around it.

    Features change by at most twice their largest change. Labels, which are integers, stay or make a known transition.
    """

    def read_neighbors(count: int) -> tuple[Array, int]:
        return read_values(np.append(before[-count:], later[:count])), min(count, len(before)) - 1

    values, join = read_neighbors(_NEIGHBOR_COUNT)
    if values.dtype.kind == "f":
        changes = np.linalg.norm(np.diff(values, axis=0), axis=1)
        return bool(changes[join] <= 2 * np.delete(changes, join).max(initial=0))
    labels, join = read_neighbors(_LABEL_NEIGHBOR_COUNT)
    is_same_pair = (labels[:-1] == labels[join]) & (labels[1:] == labels[join + 1])
    return bool((labels[join] == labels[join + 1]).all() or np.count_nonzero(is_same_pair) > 1)


def _label_kept_steps(times: Array, spacing: Spacing, kept: Array, is_start: Array) -> Array:
    """Return the interval of each step between kept frames. A restart joins only if its step is exactly one."""
    labels = spacing.labels[kept[:-1]]
    for join in np.flatnonzero(np.diff(kept) > 1):
        step, error = times[kept[join + 1]] - times[kept[join]], spacing.errors[kept[join]]
        tolerances = np.maximum(RELATIVE_TOLERANCE * np.array(spacing.intervals), error)
        matches = np.flatnonzero(np.abs(step - np.array(spacing.intervals)) < tolerances)
        labels[join] = matches[0] if matches.size and error < step / 2 else NO_INTERVAL
    labels[is_start[kept[1:]]] = NO_INTERVAL
    return labels


def _choose_interval(timestamps: Timestamps, spacing: Spacing, labels: Array, dt: Duration | None) -> float:
    """Return the shortest interval at which nearly all of the simulated time can be sampled."""
    intervals = np.array(spacing.intervals)
    durations = intervals * np.bincount(labels[labels != NO_INTERVAL], minlength=len(intervals))
    listed = " and ".join(format_time(timestamps, interval) for interval in sorted(spacing.intervals))
    for interval in sorted(spacing.intervals):
        is_usable = is_multiple(interval, intervals)
        if durations[is_usable].sum() >= _MIN_KEPT_TIME_FRACTION * durations.sum():
            if dt and is_usable.sum() > 1 and not _is_equal_to_dt(timestamps, interval, dt):
                raise InputError(
                    f'The {timestamps.quantity} stamps have the intervals {listed}, so `dt="{dt}"` is ambiguous.'
                    " Omit `dt`; a heading such as 'time (ps)' gives the unit."
                )
            return interval
    raise InputError(
        f"The {timestamps.quantity} stamps have the intervals {listed}, and none is a multiple of the others."
        " Save the frames at one interval."
    )


def _sample_runs(kept: Array, labels: Array, intervals: tuple[float, ...], interval: float) -> list[Array]:
    """Return the runs of at least two frames that are `interval` apart."""
    sections = sorted(
        (start, stop, round(interval / section_interval))
        for label, section_interval in enumerate(intervals)
        if is_multiple(interval, section_interval)
        for start, stop in find_stretches(labels == label)
    )
    runs: list[list[Array]] = []
    last_sampled = -1
    for start, stop, stride in sections:
        if start == last_sampled:
            runs[-1].append(kept[start + stride : stop + 1 : stride])
        else:
            has_successor = stop < len(labels) and labels[stop] != NO_INTERVAL
            start += (stop - start) % stride if has_successor else 0
            runs.append([kept[start : stop + 1 : stride]])
        last_sampled = stop - (stop - start) % stride
    return [run for run in map(np.concatenate, runs) if len(run) > 1]


def _format_event(event: RunEvent, count: int, frame_count: int) -> str | None:
    frames = f"{count:,} of {format_count(frame_count, 'frame')}"
    match event:
        case RunEvent.SINGLE_FRAME_RUNS:
            return None
        case RunEvent.CONSTANT_TIMESTAMPS:
            return "The time stamps do not advance, so the frames were taken in their order."
        case RunEvent.TIMESTAMPS_OVERRIDDEN:
            return "The time stamps do not advance evenly; `dt` was taken as the time between all frames."
        case RunEvent.RESTART_FRAMES_REPLACED:
            return f"Time steps back at a restart: left out {frames}, which it repeats or abandons."
        case RunEvent.RUNS_SEPARATED:
            return f"Time steps back at {format_count(count, 'frame')}, where a separate run begins."
        case RunEvent.TIME_GAPS:
            return f"Time skips ahead at {format_count(count, 'gap')}, across which no transition is counted."
        case RunEvent.ISOLATED_FRAMES_OMITTED:
            return f"Left out {frames} with no other frame one interval before or after."
        case RunEvent.OUTPUT_INTERVAL_CHANGED:
            return f"The output interval changes. Left out {frames} so that all are equally spaced."
