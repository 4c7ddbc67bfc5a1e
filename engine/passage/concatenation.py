"""All trajectories in one array, so that one kernel call scans thousands of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from engine.core.arrays import Array, to_sparse
from engine.core.kernels import kernel
from engine.core.labels import Label
from engine.core.progress import report_progress
from engine.data.trajectory_blocks import split_into_blocks, to_state_indices
from engine.estimation.counting import count_transitions
from engine.models.counts import Counts

_MAX_DENSE_STATES = 200  # Above this, the single solve on these counts is faster with a sparse matrix.
_MAX_INT16_STATES = 16_000  # Twice this many history-augmented states still fit in an int16.


@dataclass(frozen=True, eq=False)
class ConcatenatedTrajectories:
    """State trajectories end to end. Arrays of frame labels are aligned with `states`, and negative if undefined."""

    states: Array  # (frames,): indices into `labels`; −1 for an unassigned frame
    spans: Array  # (trajectories, 2): the half-open range of each trajectory's frames
    labels: Array  # includes every label that occurs, whether or not a model retains it

    @property
    def max_length(self) -> int:
        return int(np.diff(self.spans).max())

    def truncate_spans(self, length: int) -> Array:
        """Return the spans of the first `length` frames of each trajectory."""
        starts, ends = self.spans.T
        return np.column_stack([starts, np.minimum(ends, starts + length)])

    def assign_cores(self, cores: Sequence[Iterable[Label]]) -> Array:
        """Return, for each state, the index of the first of `cores` that contains it, or −1."""
        core_of_state = np.full(len(self.labels), -1)
        for index, core in reversed(list(enumerate(cores))):
            core_of_state[np.isin(self.labels, list(core))] = index
        return core_of_state

    def label_last_core(self, core_of_state: Array, with_state: bool = False) -> Array:
        """Label each frame by the core last visited, or for two cores and `with_state`, by 2 × state + that core."""
        report_progress("Labeling frames")
        frame_labels = np.empty_like(self.states)
        _fill_last_core(self.states, self.spans, core_of_state, 2 if with_state else 0, frame_labels)
        return frame_labels


def concatenate_trajectories(
    trajectories: Sequence[Array], state_names: Sequence[str] | None = None
) -> ConcatenatedTrajectories:
    """Concatenate trajectories of integer labels, or with `state_names`, of indices into those names."""
    blocks = list(split_into_blocks(trajectories, lag=0))
    max_label = max(int(block.read_frames().max()) for block in blocks)
    labels_are_indices = max_label < _MAX_INT16_STATES  # Using each label as its own index saves two passes.
    integer_labels = np.arange(max_label + 1) if labels_are_indices else count_transitions(trajectories, 1).labels
    boundaries = np.cumsum([0, *map(len, trajectories)])
    states = np.empty(boundaries[-1], np.int16 if len(integer_labels) <= _MAX_INT16_STATES else np.int32)
    offset = 0
    for block in blocks:
        report_progress("Reading trajectories", offset / len(states))
        frames = block.read_frames() if labels_are_indices else to_state_indices(block.read_frames(), integer_labels)
        np.maximum(frames, -1, out=states[offset : offset + len(frames)], casting="unsafe")
        offset += len(frames)
    labels = integer_labels if state_names is None else np.asarray(state_names)[integer_labels]
    return ConcatenatedTrajectories(states, np.column_stack([boundaries[:-1], boundaries[1:]]), labels)


def count_span_transitions(frame_labels: Array, spans: Array, lag: int) -> Counts:
    """Return the sliding-window counts among the values of `frame_labels`, within each of `spans`."""
    counts = count_transitions([frame_labels[start:end] for start, end in spans.tolist()], lag)
    return counts if len(counts.labels) <= _MAX_DENSE_STATES else replace(counts, matrix=to_sparse(counts.matrix))


@kernel
def _fill_last_core(states: Array, spans: Array, core_of_state: Array, stride: int, output: Array) -> None:
    for span in range(len(spans)):
        trajectory, labels = states[spans[span, 0] : spans[span, 1]], output[spans[span, 0] : spans[span, 1]]
        last_core = -1
        for frame in range(len(trajectory)):
            state = trajectory[frame]
            core = core_of_state[np.uint32(max(state, 0))]
            last_core = -1 if state < 0 else (last_core if core < 0 else core)
            labels[frame] = -1 if last_core < 0 else stride * state + last_core
