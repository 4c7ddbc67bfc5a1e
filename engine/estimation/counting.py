"""Sliding-window transition counts, computed block by block, so that memory does not grow with the number of frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from engine.core.arguments import is_integer_valued
from engine.core.arrays import Array, extract_submatrix, to_dense
from engine.core.errors import InputError
from engine.core.memory_mapping import SourceFileError
from engine.core.parallel import get_thread_count, map_in_threads, map_tasks
from engine.core.progress import report_progress
from engine.data.arguments import StateData, to_state_trajectories
from engine.data.trajectory_blocks import TrajectoryBlock, split_into_blocks
from engine.estimation.count_table import SparseCounts, count_blocks, merge_sparse_counts, sum_task_counts
from engine.models.counts import Counts

MAX_DENSE_COUNT_STATES = 1000  # A count matrix with more states is CSR.
MIN_TASK_FRAMES = 2_000_000  # Fewer are counted faster than they are sent to a worker.
MAX_TASK_FRAMES = 16_000_000


class NoPairsError(InputError):
    """No two labeled frames of a trajectory are `lag` apart."""


def count_transitions(trajectories: StateData, lag: int = 1, state_names: Sequence[str] | None = None) -> Counts:
    """Count every pair of frames that are `lag` apart within a trajectory.

    Parameters
    ----------
    trajectories : Dataset, (frames,) array_like of int or str, or a list of those
        A negative label marks a frame without a state. Pairs that start or end in one are skipped.
    lag : int, default 1
        In frames.
    state_names : sequence of str, optional
        The names that integer `trajectories` index.

    Returns
    -------
    Counts
        Among all labels that occur, whether or not they are connected.

    Examples
    --------
    >>> import engine
    >>> counts = engine.count_transitions([[3, 3, 7, 3], [7, 7]], lag=1)
    >>> counts.labels.tolist(), counts.matrix.tolist()
    ([3, 7], [[1.0, 1.0], [1.0, 1.0]])
    """
    arrays, names = to_state_trajectories(trajectories)
    state_names = names or state_names
    lengths = [len(array) for array in arrays]
    lag = _validate_lag(lag, max(lengths, default=0))
    total = _count_arrays(arrays, lag, sum(lengths))
    if not total.matrix.nnz:
        raise NoPairsError(f"There are no pairs to count: no two frames {lag:,} apart both have a state.")
    visited = np.flatnonzero(total.frame_counts)
    matrix = total.matrix if len(visited) == len(total.labels) else extract_submatrix(total.matrix, visited)
    labels = total.labels[visited] if state_names is None else np.asarray(state_names)[total.labels[visited]]
    stored = to_dense(matrix) if len(visited) <= MAX_DENSE_COUNT_STATES else matrix
    return Counts(stored, labels, lag, total.frame_counts[visited])


def _validate_lag(lag: Any, max_length: int) -> int:
    if not is_integer_valued(lag) or lag < 1:
        raise InputError(f"The lag must be a positive whole number of frames, not {lag}.")
    if lag >= max_length:
        raise NoPairsError(
            f"A lag of {int(lag):,} leaves no pairs of frames to count: the longest trajectory has only {max_length:,}."
        )
    return int(lag)


def _count_arrays(arrays: list[Array], lag: int, total_frames: int) -> SparseCounts:
    if total_frames <= MIN_TASK_FRAMES:
        return sum_task_counts([count_blocks(split_into_blocks(arrays, lag), lag)])
    try:
        return _count_in_parallel(map_tasks, arrays, lag, total_frames)
    except SourceFileError:  # A Dask worker cannot read the source file, but this process has a private copy.
        return _count_in_parallel(map_in_threads, arrays, lag, total_frames)


def _count_in_parallel(
    map_function: Callable[..., Iterator[Any]], arrays: list[Array], lag: int, total_frames: int
) -> SparseCounts:
    # Each task fills its own table, so there should be as few tasks as keep the threads busy.
    thread_count = get_thread_count()
    batch_count = -(-total_frames // (MAX_TASK_FRAMES * thread_count))
    task_frames = max(-(-total_frames // (batch_count * thread_count)), MIN_TASK_FRAMES)
    results = map_function(count_blocks, _group_into_tasks(split_into_blocks(arrays, lag), task_frames), lag)
    total = sum_task_counts(list(islice(results, thread_count)))
    while batch := list(islice(results, thread_count)):
        report_progress("Counting transitions", total.frame_counts.sum() / total_frames)
        total = merge_sparse_counts(total, sum_task_counts(batch))
    return total


def _group_into_tasks(blocks: Iterable[TrajectoryBlock], task_frames: int) -> Iterator[list[TrajectoryBlock]]:
    task: list[TrajectoryBlock] = []
    frame_count = 0
    for block in blocks:
        task.append(block)
        frame_count += block.origin_count
        if frame_count >= task_frames:
            yield task
            task, frame_count = [], frame_count - task_frames
    if task:
        yield task
