"""The check that the arguments of a public function describe the same states as its model."""

from collections.abc import Iterator

import numpy as np

from engine.core.errors import InputError
from engine.core.labels import Label, summarize_labels
from engine.data.arguments import StateData, StateTrajectories, to_state_trajectories
from engine.data.dataset import Dataset
from engine.data.trajectory_blocks import split_into_blocks
from engine.models.markov_model import MarkovModel


def check_model_states(model: MarkovModel, data: StateData, name: str, *, require_all_states: bool = False) -> None:
    """Raise InputError if the trajectories of the argument `name` cannot be of the states of `model`.

    They may visit more states than the model has, or only some of the model's, but not both. An equilibrium average
    needs frames in every state, and sets `require_all_states`. A model that is stored in `data` is always accepted.
    """
    if isinstance(data, Dataset) and data.model is model:
        return
    model_labels: set[Label] = set(model.labels.tolist())
    visited: set[Label] = set()
    for labels in _iter_visited_labels(to_state_trajectories(data)):
        visited.update(labels)
        if model_labels <= visited:
            return
    is_subset = visited & model_labels and visited <= model_labels.union(model.dropped_labels.tolist())
    if is_subset and not require_all_states:
        return
    message = (
        f"No frame of `{name}` is in these states of `model`: {summarize_labels(sorted(model_labels - visited), 12)}. "
        f"The states of `{name}` are: {summarize_labels(sorted(visited), 12) or 'none'}."
    )
    if len({isinstance(label, str) for label in model_labels | visited}) > 1:
        message += (
            " Their labels must be both integers or both strings. The `trajectories` of a Dataset hold indices into"
            " its `state_names`, so pass the Dataset itself."
        )
    raise InputError(message)


def _iter_visited_labels(trajectories: StateTrajectories) -> Iterator[list[Label]]:
    """Yield the distinct labels of each block of frames."""
    names = trajectories.state_names
    for block in split_into_blocks(trajectories.arrays, lag=0):
        frames = block.read_frames()
        labels = np.unique(frames[frames >= 0]).tolist()
        block.release_pages()
        yield labels if names is None else [names[index] for index in labels]
