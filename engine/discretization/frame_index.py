"""An index from states to frames, and from frames to their files, file indices and times."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from engine.core.arrays import Array, split_range
from engine.core.errors import InputError, MissingDataError
from engine.core.labels import Label, find_label_indices
from engine.core.progress import report_progress
from engine.core.units import Duration
from engine.data.arguments import StateData, to_state_trajectories
from engine.data.dataset import Dataset, get_trajectory_lengths
from engine.data.origins import Origin, Segment
from engine.data.trajectory_blocks import BLOCK_FRAMES, to_state_indices
from engine.models.markov_model import MarkovModel
from engine.passage.concatenation import concatenate_trajectories


@dataclass(frozen=True, eq=False)
class FrameIndex:
    """The states of all frames of a dataset. A frame's position is its index in the concatenated trajectories."""

    dataset: Dataset
    labels: Array  # of every state that has a frame, whether or not a model includes it
    states: Array  # at each position, an index into `labels`, or −1
    starts: Array  # the first position of each trajectory, then the total frame count
    frame_counts: Array  # of each state

    @cached_property
    def segments(self) -> tuple[Array, list[Segment]]:
        """The first position of every segment of the origins, and those segments."""
        starts: list[int] = []
        segments: list[Segment] = []
        for start, origin in zip(self.starts, self.dataset.origins, strict=False):
            starts += [start + segment.start for segment in origin.segments]
            segments += origin.segments
        return np.array(starts), segments

    def get_trajectory_indices(self, positions: Array) -> Array:
        return np.searchsorted(self.starts, positions, side="right") - 1

    def get_segment_indices(self, positions: Array) -> Array:
        return np.searchsorted(self.segments[0], positions, side="right") - 1

    def get_file_frames(self, positions: Array) -> Array:
        """Return each frame's index in its own file."""
        (starts, segments), indices = self.segments, self.get_segment_indices(positions)
        first_frames, strides = np.array([(segment.first, segment.stride) for segment in segments]).T
        return first_frames[indices] + (positions - starts[indices]) * strides[indices]

    def get_files(self, positions: Array) -> Array:
        """Return each frame's file, as an object array so that all rows share one copy of a path."""
        files = np.array([segment.file for segment in self.segments[1]], dtype=object)
        return files[self.get_segment_indices(positions)]

    def get_times(self, positions: Array) -> Array:
        """Return times in the unit of the dataset's `dt`, from its time stamps if any; without `dt`, file frames."""
        if (dt := self.dataset.dt) is None:
            return self.get_file_frames(positions).astype(float)
        start_times = [
            origin.first * (dt.value / origin.stride)
            if origin.start_ps is None
            else Duration(origin.start_ps, "ps").to_unit(dt.unit).value
            for origin in self.dataset.origins
        ]
        trajectories = self.get_trajectory_indices(positions)
        return np.array(start_times)[trajectories] + (positions - self.starts[trajectories]) * dt.value

    def find_positions(self, labels: Iterable[Label]) -> Array:
        """Return the positions of all frames in these states."""
        is_selected = np.zeros(len(self.labels) + 1, bool)
        is_selected[find_label_indices(labels, self.labels)] = True
        return np.flatnonzero(is_selected[self.states])

    def get_model_indices(self, model: MarkovModel) -> Array:
        """Return the index in `model` of each of `labels`, or −1 if the model lacks that state."""
        order = np.argsort(model.labels)
        candidates = order.take(np.searchsorted(model.labels, self.labels, sorter=order), mode="clip")
        return np.where(model.labels[candidates] == self.labels, candidates, -1)

    def map_to_model_states(self, model: MarkovModel, values: Array, fill_value: float) -> Array:
        """Convert `values`, with one entry for each of `labels`, to one entry for each state of `model`."""
        result = np.full(model.n_states + 1, fill_value, values.dtype)
        result[self.get_model_indices(model)] = values
        return result[:-1]

    def map_to_frames(self, model: MarkovModel, values: Array, fill_value: float) -> Array:
        """Convert `values`, with one entry for each state of `model`, to one entry for each frame."""
        return self.build_state_lookup(model, values, fill_value)[self.states]

    def build_state_lookup(self, model: MarkovModel, values: Array, fill_value: float) -> Array:
        """Return the array that gives `map_to_frames` when it is indexed by `states`, for blockwise use."""
        return np.append(values, np.array(fill_value, values.dtype))[np.append(self.get_model_indices(model), -1)]

    def compute_block_edges(self, block_count: int) -> Array:
        """Return the positions that divide all frames into at most `block_count` equal blocks."""
        return np.linspace(0, len(self.states), min(block_count, len(self.states)) + 1).astype(np.int64)

    def compute_block_means(self, model: MarkovModel, values: Array, block_count: int) -> Array:
        """Return each block's mean of the per-state `values`; NaN for a block with no frame in the model."""
        lookup = self.build_state_lookup(model, values, np.nan)
        means: list[float] = []
        for start, stop in pairwise(self.compute_block_edges(block_count)):
            report_progress("Averaging over time", len(means) / block_count)
            block = lookup.take(self.states[start:stop])
            defined = block[~np.isnan(block)]
            means.append(defined.mean() if defined.size else np.nan)
        return np.array(means)


def index_frames(dataset: Dataset) -> FrameIndex:
    if not dataset.trajectories:
        raise MissingDataError(f"{dataset.name} has no frames: it holds a matrix, and this needs trajectories.")
    concatenated = concatenate_trajectories(dataset.trajectories, dataset.state_names)
    states, counts = concatenated.states, np.zeros(len(concatenated.labels) + 1, np.int64)
    blocks = split_range(len(states), BLOCK_FRAMES)
    for index, block in enumerate(blocks):
        report_progress("Indexing frames", index / len(blocks))
        counts += np.bincount(states[block] + 1, minlength=len(counts))
    visited = np.flatnonzero(counts[1:])
    if len(visited) < len(concatenated.labels):
        for index, block in enumerate(blocks):
            report_progress("Indexing frames", index / len(blocks))
            states[block] = to_state_indices(states[block], visited)
    starts = np.append(0, concatenated.spans[:, 1])
    return FrameIndex(dataset, concatenated.labels[visited], states, starts, counts[1:][visited])


def index_state_data(data: StateData, trajectories: StateData | None = None) -> FrameIndex:
    """Index the arguments of a public function. `trajectories`, if given, replace the states of the dataset `data`."""
    if trajectories is not None and not isinstance(data, Dataset):
        raise InputError(f"With `trajectories`, `data` must be a Dataset, not a {type(data).__name__}.")
    arrays, state_names = to_state_trajectories(data if trajectories is None else trajectories)
    if not (frame_count := sum(map(len, arrays))):
        raise InputError("The state trajectories have no frames.")
    dataset = data if isinstance(data, Dataset) else Dataset("trajectories")
    if lengths := get_trajectory_lengths(dataset):
        if len(arrays) == 1 and frame_count == sum(lengths):
            arrays = np.split(arrays[0], np.cumsum(lengths)[:-1])
        check_trajectory_lengths(arrays, "`trajectories`", lengths)
    origins = dataset.origins or tuple(Origin(f"trajectory {index}") for index in range(len(arrays)))
    return index_frames(replace(dataset, trajectories=tuple(arrays), state_names=state_names, origins=origins))


def check_trajectory_lengths(arrays: Iterable[Array], name: str, expected_lengths: list[int]) -> None:
    """Raise InputError unless the argument `name` has the same trajectory lengths as `data`."""
    lengths = [len(array) for array in arrays]
    if len(lengths) != len(expected_lengths):
        raise InputError(f"{name} has {len(lengths):,} trajectories, but `data` has {len(expected_lengths):,}.")
    for index, (length, expected) in enumerate(zip(lengths, expected_lengths, strict=True)):
        if length != expected:
            raise InputError(f"Trajectory {index} has {length:,} frames in {name}, but {expected:,} in `data`.")
