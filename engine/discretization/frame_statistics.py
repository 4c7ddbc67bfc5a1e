"""Statistics of groups of frames: their occupancy over time, their number per file, and averages of observables."""

from collections.abc import Sequence

import numpy as np

from engine.core.arrays import Array
from engine.discretization.frame_index import FrameIndex
from engine.discretization.frame_lists import FrameList
from engine.discretization.macrostates import MacrostatePartition
from engine.discretization.observables import ObservableMoments
from engine.models.markov_model import MarkovModel


def count_state_frames(index: FrameIndex, model: MarkovModel) -> Array:
    """Return the number of frames in each state of `model`."""
    return index.map_to_model_states(model, index.frame_counts, 0)


def count_file_frames(index: FrameIndex, file_indices: Array, file_count: int) -> Array:
    """Return the number of frames in each file, given the file index of each trajectory."""
    return np.bincount(file_indices, np.diff(index.starts), file_count).astype(np.int64)


def compute_block_occupancy(frames: FrameList, block_count: int) -> Array:
    """Return (groups, blocks): the fraction of each block of `index.compute_block_edges` that a group occupies."""
    edges = frames.index.compute_block_edges(block_count)
    return np.array([np.diff(np.searchsorted(np.sort(group), edges)) for group in frames.members]) / np.diff(edges)


def compute_observable_averages(observables: Sequence[ObservableMoments], model: MarkovModel) -> Array:
    """Return (observables, 3): the equilibrium mean and standard deviation, and the unweighted mean of the frames."""
    frame_counts = count_state_frames(observables[0].index, model)
    return np.array(
        [
            (
                *moments.compute_pooled_statistics(model, model.stationary),
                moments.compute_pooled_statistics(model, frame_counts)[0],
            )
            for moments in observables
        ]
    )


def compute_macrostate_averages(
    moments: ObservableMoments, model: MarkovModel, macrostates: MacrostatePartition
) -> Array:
    """Return (macrostates, 2): an observable's mean and standard deviation at equilibrium within each macrostate."""
    masks = macrostates.assignments == np.arange(len(macrostates.names))[:, None]
    return np.array([moments.compute_pooled_statistics(model, model.stationary * mask) for mask in masks])
