"""Lists of frames: those of states, of sets of states, or of a transition."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.labels import Label, StateSet, find_label_indices, to_label_list
from engine.data.arguments import StateData
from engine.discretization.frame_index import FrameIndex, index_state_data


@dataclass(frozen=True, eq=False, repr=False)
class FrameList:
    """Selected frames in named groups. Its arrays have one entry for each frame, group after group.

    Attributes
    ----------
    groups : tuple of str
        The group names.
    members : tuple of ndarray
        For each group, the indices of its frames in the concatenated trajectories.

    Examples
    --------
    >>> import engine
    >>> engine.list_frames([0, 1, 1, 2], {"folded": [0, 1], "unfolded": [2]})
    <FrameList: 4 frames in 2 groups>
    """

    index: FrameIndex
    groups: tuple[str, ...]
    members: tuple[Array, ...]

    def __repr__(self) -> str:
        frames, groups = format_count(len(self.positions), "frame"), format_count(len(self.groups), "group")
        return f"<FrameList: {frames} in {groups}>"

    @cached_property
    def positions(self) -> Array:
        """The index of each frame in the concatenated trajectories."""
        return np.concatenate([np.empty(0, np.int64), *self.members])

    @property
    def states(self) -> Array:
        """The state label of each frame."""
        return self.index.labels[self.index.states[self.positions]]

    @property
    def trajectory_indices(self) -> Array:
        """The index of each frame's trajectory."""
        return self.index.get_trajectory_indices(self.positions)

    @property
    def files(self) -> Array:
        """The file of each frame; "trajectory 0", "trajectory 1", ... for arrays."""
        return self.index.get_files(self.positions)

    @property
    def frames(self) -> Array:
        """The index of each frame in its file, counting the frames that were skipped in loading."""
        return self.index.get_file_frames(self.positions)

    @cached_property
    def columns(self) -> dict[str, Array]:
        """The table that the `frames` command prints. Its times are in the unit of the dataset's `dt`, if any."""
        origins = self.index.dataset.origins
        trajectory_counts = Counter(origin.file for origin in origins)
        parts = [origin.part if trajectory_counts[origin.file] > 1 else "" for origin in origins]
        return {
            "state": self.states,
            "file": self.files,
            "frame": self.frames,
            "time": self.index.get_times(self.positions),
            "part": np.array(parts, dtype=object)[self.trajectory_indices],
            "group": np.repeat(np.array(self.groups, dtype=object), list(map(len, self.members))),
        }

    def limit_groups(self, count: int | None) -> FrameList:
        """Return a list with at most `count` evenly spaced frames in each group; all frames for None."""
        return replace(self, members=tuple(subsample_evenly(group, count) for group in self.members)) if count else self

    def split_into_single_frames(self) -> FrameList:
        """Return a list with one group for each frame, named by the frame's index in this list."""
        return replace(self, groups=tuple(map(str, range(len(self.positions)))), members=tuple(self.positions[:, None]))

    def to_records(self) -> list[dict[str, Any]]:
        """Return the rows of `columns`, as dicts of Python values."""
        rows = zip(*(column.tolist() for column in self.columns.values()), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in rows]


def list_frames(
    data: StateData,
    states: StateSet | Mapping[str, StateSet],
    *,
    count: int | None = None,
    trajectories: StateData | None = None,
) -> FrameList:
    """List the frames that are in given states, with their files and their indices in those files.

    Parameters
    ----------
    data : Dataset, ndarray of shape (frames,), or list of such arrays
        State trajectories. A dataset also supplies the files and the times.
    states : label, iterable of labels, or mapping from names to iterables of labels
        Each label forms a group, or each named set of a mapping does.
    count : int, optional
        The maximum number of frames in each group, evenly spaced in time. Default: all.
    trajectories : ndarray of shape (frames,), or list of such arrays, optional
        States for the frames of the dataset `data`, such as `cluster_frames(...).trajectories`.

    Returns
    -------
    FrameList
        With `files`, `frames` and `states`, each of shape (selected frames,).

    Examples
    --------
    >>> import engine
    >>> frames = engine.list_frames([[0, 1, 1], [1, 0]], states=1)
    >>> frames.trajectory_indices.tolist(), frames.frames.tolist()
    ([0, 0, 1], [1, 2, 0])
    """
    index = index_state_data(data, trajectories)
    if isinstance(states, Mapping):
        members = tuple(index.find_positions(to_label_list(labels)) for labels in states.values())
        frames = FrameList(index, tuple(states), members)
    elif labels := to_label_list(states):
        frames = list_state_frames(index, labels)
    else:
        raise InputError("`states` is empty.")
    return frames.limit_groups(None if count is None else require_integer(count, "`count`", 1))


def list_state_frames(index: FrameIndex, labels: Sequence[Label]) -> FrameList:
    """Return one group for each state."""
    states = np.unique(find_label_indices(labels, index.labels))
    positions = index.find_positions(labels)
    positions = positions[np.argsort(index.states[positions], kind="stable")]
    members = np.split(positions, np.cumsum(index.frame_counts[states])[:-1])
    return FrameList(index, tuple(f"state {label}" for label in index.labels[states]), tuple(members))


def list_set_frames(index: FrameIndex, sets: Mapping[str, Iterable[Label]]) -> FrameList:
    """Return one group for each named set, ignoring the states without frames that a saved model can have."""
    visited = set(index.labels.tolist())
    members = tuple(index.find_positions(visited.intersection(labels)) for labels in sets.values())
    return FrameList(index, tuple(sets), members)


def list_transition_frames(index: FrameIndex, source: Label, target: Label, lag: int) -> FrameList:
    """Return the pairs of frames that one transition count consists of, as groups before and after the lag.

    If the transition was never observed, as is common for the most sensitive one, the groups are its two states.
    """
    source_positions, name = index.find_positions([source]), f"{source}→{target}"
    before = source_positions[source_positions + lag < index.starts[index.get_trajectory_indices(source_positions) + 1]]
    before = before[index.states[before + lag] == find_label_indices([target], index.labels)[0]]
    if len(before):
        return FrameList(index, (f"before {name}", f"after {name}"), (before, before + lag))
    members = source_positions, index.find_positions([target])
    return FrameList(index, (f"start of unseen {name}", f"end of unseen {name}"), members)


def subsample_evenly(positions: Array, count: int) -> Array:
    """Return the midpoints of `count` equal parts of `positions`, or all of them if there are too few."""
    if count >= len(positions):
        return positions
    return positions[(2 * np.arange(count) + 1) * len(positions) // (2 * count)]
