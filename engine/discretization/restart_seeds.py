"""Selection of frames from which to restart simulations, for adaptive sampling."""

import math
from contextlib import suppress

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.data.arguments import StateData
from engine.data.model_states import check_model_states
from engine.data.structures import has_structures
from engine.discretization.frame_index import FrameIndex, index_state_data
from engine.discretization.frame_lists import FrameList, list_state_frames, subsample_evenly
from engine.discretization.structure_frames import select_frames_with_structures
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.sensitivity.adaptive_sampling import compute_sampling_advice

_RESERVED_FRACTION = 0.2  # of the seeds, at most, for dropped states; and as many again for poorly connected states
_MAX_POORLY_CONNECTED_TRANSITIONS = 2  # independent transitions (counts over the lag) into or out of a state


def list_restart_frames(
    model: ModelLike, data: StateData, count: int, *, mode: int = 1, trajectories: StateData | None = None
) -> FrameList:
    """Select the frames from which new simulations would reduce the variance of a timescale most.

    That variance ignores the states that the model dropped, and treats a single observed exit as certain. Up to a
    fifth of the frames therefore go to dropped states, and up to a fifth to poorly connected ones, one for each.

    Parameters
    ----------
    model : MarkovModel
        Estimated from the states of `data`.
    data, trajectories
        As for `list_frames`.
    count : int
        The number of distinct frames.
    mode : int, default 1
        The mode whose timescale is to be improved; 0 for the populations.

    Returns
    -------
    FrameList
        In the groups "advised" (or "least sampled", if the mode is degenerate or periodic), "dropped" and
        "poorly connected". Empty groups are omitted.

    Examples
    --------
    >>> import engine
    >>> states = [0, 0, 1, 1] * 10 + [2]
    >>> frames = engine.list_restart_frames(engine.estimate(engine.count_transitions(states, 1)), states, count=4)
    >>> frames.groups[-1], frames.frames[-1].item()
    ('dropped', 40)
    """
    count, mode = require_integer(count, "`count`", 1), require_integer(mode, "`mode`", 0)
    model, index = as_model(model), index_state_data(data, trajectories)
    check_model_states(model, index.dataset, "data" if trajectories is None else "trajectories")
    return select_restart_seeds(index, model, count, mode)


def select_restart_seeds(index: FrameIndex, model: MarkovModel, count: int, mode: int = 1) -> FrameList:
    """Return `count` distinct frames, evenly spaced in time within each state, as `list_restart_frames` describes."""
    candidates = list_state_frames(index, index.labels.tolist())
    if has_structures(index.dataset):
        candidates = select_frames_with_structures(candidates)
    available = np.array([len(positions) for positions in candidates.members])
    if count > available.sum():
        raise InputError(f"{count:,} seeds are more than the {available.sum():,} frames to choose from.")
    model_indices = index.get_model_indices(model)
    dropped = np.flatnonzero(model_indices < 0)
    reserved_states = {
        "dropped": dropped[np.argsort(-available[dropped], kind="stable")],
        "poorly connected": _find_poorly_connected_states(model, model_indices),
    }
    seed_states, remaining_count = {}, count
    for group, states in reserved_states.items():
        quota = min(math.ceil(_RESERVED_FRACTION * count), remaining_count - 1)
        seed_states[group] = states[available[states] > 0][:quota]
        available[seed_states[group]] -= 1
        remaining_count -= len(seed_states[group])
    group, states = _allocate_by_variance(model, model_indices, available, remaining_count, mode)
    seed_states = {name: states for name, states in {group: states, **seed_states}.items() if len(states)}

    totals = np.bincount(np.concatenate(list(seed_states.values())))
    frames = {
        state: iter(subsample_evenly(candidates.members[state], totals[state])) for state in np.flatnonzero(totals)
    }
    members = tuple(np.array([next(frames[state]) for state in states]) for states in seed_states.values())
    return FrameList(index, tuple(seed_states), members)


def _find_poorly_connected_states(model: MarkovModel, model_indices: Array) -> Array:
    """Return indices into the frame index's labels, in ascending order of their transition counts."""
    included = np.flatnonzero(model_indices >= 0)
    if model.counts is None:
        return included[:0]
    counts = model.counts.matrix
    transition_counts = np.minimum(counts.sum(axis=0), counts.sum(axis=1)) - counts.diagonal()
    independent_counts = transition_counts[model_indices[included]] / model.lag
    order = np.argsort(independent_counts, kind="stable")
    return included[order[independent_counts[order] <= _MAX_POORLY_CONNECTED_TRANSITIONS]]


def _allocate_by_variance(
    model: MarkovModel, model_indices: Array, available: Array, count: int, mode: int
) -> tuple[str, Array]:
    """Return the group name, and a state for each seed by priority. An exhausted state's excess goes to the next."""
    is_included = model_indices >= 0
    group, priorities, seed_counts = "least sampled", -available, np.zeros_like(available)
    if model.n_states > 1:
        with suppress(MissingDataError):  # the mode has no sampling advice
            advice = compute_sampling_advice(model, mode)
            seed_counts = advice.allocate_runs(count)[model_indices] * is_included
            group, priorities = "advised", advice.variance_reductions[model_indices]
    order = np.lexsort((-priorities, ~is_included))
    seed_counts = np.minimum(seed_counts, available)[order]
    while deficit := count - seed_counts.sum():
        seed_counts[np.flatnonzero(seed_counts < available[order])[:deficit]] += 1
    return group, np.repeat(order, seed_counts)
