"""The transitions that the trajectories make between the two ends of a slow mode."""

from dataclasses import dataclass

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.core.progress import report_progress
from engine.data.arguments import StateData, to_trajectory_dataset
from engine.data.dataset import Dataset
from engine.data.model_states import check_model_states
from engine.data.trajectory_blocks import split_into_blocks, to_state_indices
from engine.models.kinetic_model import KineticModel
from engine.models.markov_model import ModelLike, as_model
from engine.models.spectrum import Spectrum, eigenspectrum
from engine.validation.arguments import require_slow_mode

MODE_END_THRESHOLD = 0.5  # A state is at an end of a mode if its |progress| is at least this.
MIN_CROSSINGS_PER_DIRECTION = 5  # A mode with fewer is undersampled.


@dataclass(frozen=True, eq=False, repr=False)
class Crossings:
    """The transitions from one end of a mode to the other, in the order of the trajectories.

    Attributes
    ----------
    frames : (crossings,) array of int
        The frame of each arrival, as an index into the concatenated trajectories.
    is_forward : (crossings,) array of bool
        Whether it arrives at the end where the right eigenvector is positive.
    trajectory_indices : (crossings,) array of int
    direction_counts : (int, int)
        The numbers of forward and of backward crossings.
    is_well_sampled : bool
        Whether both numbers are at least 5.

    Examples
    --------
    >>> import engine
    >>> engine.count_crossings([[0.9, 0.1], [0.1, 0.9]], [0, 0, 1, 1, 1, 0])
    <Crossings: 1 forward and 1 backward, in 1 trajectory>
    """

    frames: Array
    is_forward: Array
    trajectory_indices: Array

    def __repr__(self) -> str:
        forward, backward = self.direction_counts
        trajectories = format_count(len(np.unique(self.trajectory_indices)), "trajectory", "trajectories")
        return f"<Crossings: {forward:,} forward and {backward:,} backward, in {trajectories}>"

    @property
    def direction_counts(self) -> tuple[int, int]:
        return int(self.is_forward.sum()), int((~self.is_forward).sum())

    @property
    def is_well_sampled(self) -> bool:
        return min(self.direction_counts) >= MIN_CROSSINGS_PER_DIRECTION


def count_crossings(model: ModelLike, data: StateData, mode: int = 1) -> Crossings:
    """Find the transitions between the two ends of a slow mode, whose number limits the precision of its timescale.

    The trajectories are subsampled at the model's lag, so faster recrossings do not count.

    Parameters
    ----------
    model : MarkovModel, transition matrix, or Dataset with a model
    data : Dataset, array of state labels, or list of such arrays
        Labeled as the model is. Frames in states that the model lacks are at neither end.
    mode : int, default 1
        From 1, the slowest process, to n − 1.

    Returns
    -------
    Crossings
        The `direction_counts`, and for each crossing its frame, direction and trajectory.

    Examples
    --------
    >>> import engine
    >>> states = [0, 0, 0, 1, 1, 1, 0, 0, 0]
    >>> engine.count_crossings(engine.MSMEstimator(lag=1).fit(states), states).frames
    array([3, 6])
    """
    model = as_model(model)
    mode = require_slow_mode(model, mode)
    require_integer(model.lag, "The lag of model", 1)
    dataset = to_trajectory_dataset(data)
    check_model_states(model, dataset, "data")
    return find_mode_crossings(dataset, model, eigenspectrum(model, mode + 1), mode)


def find_mode_crossings(data: Dataset, model: KineticModel, spectrum: Spectrum, mode: int) -> Crossings:
    return find_crossings(data, model, classify_mode_ends(compute_mode_progress(spectrum, mode)))


def compute_mode_progress(spectrum: Spectrum, mode: int) -> Array:
    """Return the right eigenvector, scaled so that its mean is −1 on the mode's negative side and +1 on the other.

    The means are weighted by the magnitude of the left eigenvector. The extreme components would be unsuitable, since
    they belong to rare states, and so would the stationary weights, since a mode may involve only rare states.
    """
    left, right = spectrum.left[mode].real, spectrum.right[:, mode].real
    if not (left > 0).any() or not (left < 0).any():
        return np.zeros(len(right))
    low, high = (np.average(right, weights=(sign * left).clip(0)) for sign in (-1, 1))
    return (2 * right - low - high) / (high - low) if high != low else np.zeros(len(right))


def classify_mode_ends(progress: Array) -> Array:
    """Return +1 for the states at the positive end, −1 for those at the negative end, and 0 for those between."""
    return (np.sign(progress) * (np.abs(progress) >= MODE_END_THRESHOLD - 1e-9)).astype(np.int8)


def find_crossings(dataset: Dataset, model: KineticModel, end_of_state: Array) -> Crossings:
    """Return the crossings between the ends that `classify_mode_ends` defines.

    Each trajectory is subsampled at the model's lag, with its last frame, so that faster recrossings do not count.
    """
    lengths = np.array([len(trajectory) for trajectory in dataset.trajectories])
    entries, ends = _find_entries(dataset, model, end_of_state)
    sample_counts = -(-lengths // model.lag) + (lengths > 0)
    sample_offsets = np.cumsum(sample_counts) - sample_counts
    trajectory_indices = np.searchsorted(sample_offsets, entries, side="right") - 1
    arrivals = np.flatnonzero((np.diff(ends) != 0) & (np.diff(trajectory_indices) == 0)) + 1
    entries, trajectory_indices = entries[arrivals], trajectory_indices[arrivals]
    frames = np.minimum((entries - sample_offsets[trajectory_indices]) * model.lag, lengths[trajectory_indices] - 1)
    frame_offsets = np.cumsum(lengths) - lengths
    return Crossings(frame_offsets[trajectory_indices] + frames, ends[arrivals] > 0, trajectory_indices)


def count_crossings_by_file(crossings: Crossings, file_indices: Array, file_count: int) -> Array:
    """Return (files, 2): the forward and the backward crossings, given the file index of each trajectory."""
    bins = 2 * file_indices[crossings.trajectory_indices] + ~crossings.is_forward
    return np.bincount(bins, minlength=2 * file_count).reshape(-1, 2)


def _find_entries(dataset: Dataset, model: KineticModel, end_of_state: Array) -> tuple[Array, Array]:
    """Return the indices of the subsampled frames that enter an end, and that end. Consecutive ends may be equal."""
    subsampled = [part for states in dataset.trajectories for part in (states[:: model.lag], states[-1:])]
    end_lookup = np.append(end_of_state, np.int8(0))  # Index −1, an unassigned frame, is at neither end.
    entries, ends, offset = [], [], 0
    for block in split_into_blocks(subsampled, lag=0, stride=model.lag):
        report_progress("Finding crossings")
        frame_ends = end_lookup[to_state_indices(block.read_frames(), model.labels, dataset.state_names)]
        block.release_pages()
        is_changed = np.append(True, frame_ends[1:] != frame_ends[:-1])
        is_changed[block.ends[:-1]] = True
        block_entries = np.flatnonzero(is_changed & (frame_ends != 0))
        entries.append(offset + block_entries)
        ends.append(frame_ends[block_entries])
        offset += len(frame_ends)
    return np.concatenate(entries), np.concatenate(ends)
