"""Passage times counted directly in the trajectories, at the resolution of one frame."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import MissingDataError
from engine.core.kernels import kernel
from engine.core.progress import report_progress
from engine.passage.concatenation import ConcatenatedTrajectories
from engine.passage.distribution import PassageTimeDistribution

SOURCE_CORE, TARGET_CORE = 0, 1  # the indices of A and B among the cores, which are also their history labels
_UNASSIGNED = 2  # the pseudo-core of a frame without a state
_INITIAL_CAPACITY = 1 << 16


@dataclass(frozen=True, eq=False)
class PassageEvents:
    """The intervals from an entry into A until B. One is censored by its trajectory's end or an unassigned frame."""

    starts: Array  # indices into the concatenated frames
    ends: Array  # the first frame in B, or one past the last frame of a censored event
    is_complete: Array
    source_frame_counts: Array  # the number of the event's frames that are in A
    waiting_time_sums: Array  # the sum over those frames of the time until the event's end

    @property
    def durations(self) -> Array:
        """The durations of the complete events, in frames."""
        return (self.ends - self.starts)[self.is_complete]

    @property
    def complete_count(self) -> int:
        return int(self.is_complete.sum())

    @property
    def censored_count(self) -> int:
        return len(self.is_complete) - self.complete_count

    @property
    def censored_time_fraction(self) -> float:
        """The fraction of the total duration of all events that is in censored ones."""
        total_duration = (self.ends - self.starts).sum()
        return float(1 - self.durations.sum() / total_duration) if total_duration else 0.0

    def compute_observed_mfpt(self, weights: Array | float = 1.0) -> float:
        """Return the mean time from an entry into A. `weights` has one value for each event."""
        return self._compute_weighted_mean(self.ends - self.starts, np.ones(len(self.starts)), weights)

    def compute_naive_mfpt(self, weights: Array | float = 1.0) -> float:
        """Return the mean time from any frame in A. `weights` has one value for each event."""
        return self._compute_weighted_mean(self.waiting_time_sums, self.source_frame_counts, weights)

    def select_within(self, spans: Array) -> PassageEvents:
        """Return the events that are complete within `spans`, which are prefixes of the trajectories."""
        span_ends = spans[np.searchsorted(spans[:, 0], self.starts, side="right") - 1, 1]
        is_selected = self.is_complete & (self.ends < span_ends)
        return PassageEvents(**{name: values[is_selected] for name, values in vars(self).items()})

    def require_complete_event(self) -> None:
        if not self.is_complete.any():
            raise MissingDataError("No trajectory goes from A to B.")

    def _compute_weighted_mean(self, sums: Array, counts: Array, weights: Array | float) -> float:
        self.require_complete_event()
        weights = self.is_complete * weights
        return float(weights @ sums / (weights @ counts))


def find_passage_events(trajectories: ConcatenatedTrajectories, core_of_state: Array) -> PassageEvents:
    """`core_of_state` holds SOURCE_CORE, TARGET_CORE or −1. A trajectory's first visit to A counts as an entry."""
    report_progress("Finding passages")
    rows = np.empty((_INITIAL_CAPACITY, 5))
    event_count = _scan_events(trajectories.states, trajectories.spans, core_of_state, rows)
    if event_count > len(rows):
        rows = np.empty((event_count, 5))
        _scan_events(trajectories.states, trajectories.spans, core_of_state, rows)
    starts, ends, completion, frame_counts, time_sums = rows[:event_count].T
    return PassageEvents(
        starts.astype(np.int64), ends.astype(np.int64), completion > 0, frame_counts.copy(), time_sums.copy()
    )


def compute_naive_distribution(
    trajectories: ConcatenatedTrajectories, core_of_state: Array, events: PassageEvents, edges: Array
) -> PassageTimeDistribution:
    """Return the histogram of the time to B from every frame in A."""
    mean = events.compute_naive_mfpt()
    histogram = np.zeros(len(edges))
    starts, ends = events.starts[events.is_complete], events.ends[events.is_complete]
    _bin_waiting_times(trajectories.states, core_of_state, starts, ends, np.append(edges[1:], np.inf), histogram)
    return PassageTimeDistribution.from_histogram(edges, histogram, mean)


@kernel
def _scan_events(states: Array, spans: Array, core_of_state: Array, rows: Array) -> int:
    """Write the fields of `PassageEvents` into as many `rows` as fit, and return the total number of events."""
    event_count = 0
    for span in range(len(spans)):
        offset, trajectory = spans[span, 0], states[spans[span, 0] : spans[span, 1]]
        start, source_frames, time_sum = 0, 0, 0
        for frame in range(len(trajectory) + 1):
            state = trajectory[frame] if frame < len(trajectory) else -1
            core = core_of_state[np.uint32(state)] if state >= 0 else _UNASSIGNED
            if core >= TARGET_CORE and source_frames:  # The open event is complete or censored.
                if event_count < len(rows):
                    rows[event_count, 0], rows[event_count, 1] = offset + start, offset + frame
                    rows[event_count, 2] = core == TARGET_CORE
                    rows[event_count, 3], rows[event_count, 4] = source_frames, time_sum
                event_count += 1
                source_frames, time_sum = 0, 0
            start = start if source_frames else frame
            source_frames += core == SOURCE_CORE
            time_sum += source_frames  # The waiting time of each frame in A so far grows by one.
    return event_count


@kernel
def _bin_waiting_times(
    states: Array, core_of_state: Array, starts: Array, ends: Array, upper_edges: Array, histogram: Array
) -> None:
    for event in range(len(starts)):
        bin_index = 0
        for waiting_time in range(1, ends[event] - starts[event] + 1):
            while waiting_time > upper_edges[bin_index]:
                bin_index += 1
            if core_of_state[states[ends[event] - waiting_time]] == SOURCE_CORE:
                histogram[bin_index] += 1
