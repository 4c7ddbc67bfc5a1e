"""The counting of one task's blocks of frames: in a dense table where labels are few, and by sorting otherwise."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from engine.core.arrays import Array
from engine.core.kernels import kernel
from engine.data.trajectory_blocks import MAX_LOOKUP_LABEL, TrajectoryBlock, lookup_label_indices

MAX_TABLE_STATES = 3000  # With more, a table of all pairs costs more than sorting the pairs that occur.
_CELL_MODULUS = 256
_ROW_SHIFT = 16  # An overflow is recorded as row << _ROW_SHIFT | column.
_LANE_COUNT, _LANE_FRAMES = 8, 496


class SparseCounts(NamedTuple):
    labels: Array  # ascending; some may not occur
    frame_counts: Array
    matrix: csr_array


class TaskCounts(NamedTuple):
    """One task's counts. The table is not compressed yet, since tables are summed far faster than sparse matrices."""

    table: CountTable
    large_label_counts: list[SparseCounts]  # at most one, for the blocks whose labels do not fit the table


def count_blocks(blocks: Iterable[TrajectoryBlock], lag: int) -> TaskCounts:
    """Count `blocks`. Small labels index one table directly; a block with large labels is renumbered separately."""
    table = CountTable()
    large_label_counts: list[SparseCounts] = []
    for block in blocks:
        frames = block.read_frames()
        max_label = int(frames.max())
        if max_label >= MAX_TABLE_STATES:
            block_counts = _count_large_labels(block, frames, max_label, lag)
            large_label_counts = [reduce(merge_sparse_counts, large_label_counts, block_counts)]
        else:
            table.add_block(frames, max_label, block, lag)
        block.release_pages()
    return TaskCounts(table, large_label_counts)


def sum_task_counts(results: Sequence[TaskCounts]) -> SparseCounts:
    """Return the sum of `results`, which is accumulated in the table of the first."""
    table = results[0].table
    for result in results[1:]:
        table.add_table(result.table)
    total = table.to_sparse_counts(np.arange(table.state_count))
    return reduce(merge_sparse_counts, (counts for result in results for counts in result.large_label_counts), total)


def merge_sparse_counts(first: SparseCounts, second: SparseCounts) -> SparseCounts:
    """Return the sum of two counts, on the union of their labels."""
    labels = np.union1d(first.labels, second.labels)
    first, second = _expand_to_labels(first, labels), _expand_to_labels(second, labels)
    return SparseCounts(labels, first.frame_counts + second.frame_counts, first.matrix + second.matrix)


def _expand_to_labels(counts: SparseCounts, labels: Array) -> SparseCounts:
    if len(counts.labels) == len(labels):
        return counts
    indices = np.searchsorted(labels, counts.labels).astype(np.int32)
    frame_counts, row_lengths = np.zeros(len(labels), np.int64), np.zeros(len(labels) + 1, counts.matrix.indptr.dtype)
    frame_counts[indices], row_lengths[indices + 1] = counts.frame_counts, np.diff(counts.matrix.indptr)
    entries = counts.matrix.data, indices[counts.matrix.indices], row_lengths.cumsum(dtype=row_lengths.dtype)
    return SparseCounts(labels, frame_counts, csr_array(entries, shape=(len(labels), len(labels))))


def _count_large_labels(block: TrajectoryBlock, frames: Array, max_label: int, lag: int) -> SparseCounts:
    if max_label < MAX_LOOKUP_LABEL:
        labels = np.flatnonzero(np.bincount(frames.clip(-1) + 1)[1:])
    else:
        labels = np.unique(frames[frames >= 0]).astype(np.int64)
    states, state_count = lookup_label_indices(frames, labels), len(labels)
    if state_count <= MAX_TABLE_STATES:
        table = CountTable()
        table.add_block(states, state_count - 1, block, lag)
        return table.to_sparse_counts(labels)
    origins, destinations = states[:-lag], states[lag:]
    part_indices = np.repeat(np.arange(len(block.ends), dtype=np.int32), np.diff(block.ends, prepend=0))
    is_pair = (part_indices[:-lag] == part_indices[lag:]) & (origins >= 0) & (destinations >= 0)
    entries = np.ones(is_pair.sum()), (origins[is_pair], destinations[is_pair])
    frame_counts = np.bincount(states[: block.origin_count] + 1, minlength=state_count + 1)[1:]
    return SparseCounts(labels, frame_counts, csr_array(entries, shape=(state_count, state_count)))


class CountTable:
    """Counts of all pairs of states, at one byte per cell so that they stay in the CPU cache. Overflows are listed.

    Row and column 0 are for frames without a state or without a successor, so a row sums to its state's frame count.
    """

    def __init__(self) -> None:
        self._cells = np.zeros((1, 1), np.uint8)
        self._overflows = [np.empty(0, np.int32)]

    @property
    def state_count(self) -> int:
        return len(self._cells) - 1

    def add_block(self, states: Array, max_state: int, block: TrajectoryBlock, lag: int) -> None:
        """Count the pairs of `block`, whose frames have these `states`: negative for none."""
        if max_state >= self.state_count:
            margin = max_state // 8 if self.state_count else 0  # A table that has grown once is likely to grow again.
            self._resize_cells(max_state + 1 + margin)
        # Always read-only, as a mapped file is, so that the kernel is compiled for only one array type.
        states = np.require(states, requirements=["C", "A"]).view()
        states.flags.writeable = False
        overflows = np.empty(len(states), np.int32)
        overflow_count = _tabulate_pairs(states, block.ends, block.origin_count, lag, self._cells, overflows)
        self._overflows.append(overflows[:overflow_count].copy())

    def add_table(self, other: CountTable) -> None:
        if other.state_count > self.state_count:
            self._resize_cells(other.state_count)
        width = len(other._cells)
        cells = self._cells[:width, :width]
        cells += other._cells
        rows, columns = np.divmod(np.flatnonzero(cells < other._cells), width)
        self._overflows += [*other._overflows, (rows << _ROW_SHIFT | columns).astype(np.int32)]

    def to_sparse_counts(self, labels: Array) -> SparseCounts:
        overflows = np.sort(np.concatenate(self._overflows))
        capacity = int(np.count_nonzero(self._cells)) + len(overflows) + 1
        frame_counts, data, indices, indptr = _compress_table(self._cells, overflows, capacity)
        return SparseCounts(labels, frame_counts, csr_array((data, indices, indptr), shape=(self.state_count,) * 2))

    def _resize_cells(self, state_count: int) -> None:
        cells = np.zeros((state_count + 1, state_count + 1), np.uint8)
        cells[: len(self._cells), : len(self._cells)] = self._cells
        self._cells = cells


@kernel
def _tabulate_pairs(states: Array, ends: Array, origin_count: int, lag: int, cells: Array, overflows: Array) -> int:
    """Compute the cell indices of a few thousand frames in vectorized loops, then count them. Return the overflows."""
    cell_indices, width = np.empty(_LANE_COUNT * _LANE_FRAMES, np.uint32), len(cells)
    start, overflow_count = 0, 0
    for end in ends:
        last = min(end, origin_count)
        for first in range(start, last, len(cell_indices)):
            origins = states[first : min(first + len(cell_indices), last)]
            destinations = states[first + lag : min(first + lag + len(origins), end)]
            for frame in range(len(origins)):
                cell_indices[frame] = max(origins[frame] + 1, 0) * width
            for frame in range(len(destinations)):
                cell_indices[frame] += max(destinations[frame] + 1, 0)
            overflow_count = _increment_cells(cells, cell_indices[: len(origins)], overflows, overflow_count)
        start = end
    return overflow_count


@kernel
def _increment_cells(cells: Array, cell_indices: Array, overflows: Array, overflow_count: int) -> int:
    """Interleave distant frames, since consecutive ones mostly share a cell and would stall on each other's stores."""
    flat_cells, width = cells.reshape(-1), len(cells)
    stride = -(-len(cell_indices) // _LANE_COUNT)
    for first in range(stride):
        for lane in range(_LANE_COUNT):
            frame = np.uint64(first + lane * stride)
            if frame < np.uint64(len(cell_indices)):
                index = cell_indices[frame]
                flat_cells[index] = count = np.uint8(flat_cells[index] + 1)
                if count == 0:
                    overflows[overflow_count] = index // width << _ROW_SHIFT | index % width
                    overflow_count += 1
    return overflow_count


@kernel
def _compress_table(cells: Array, overflows: Array, capacity: int) -> tuple[Array, Array, Array, Array]:
    """Return each state's frame count, and the CSR `data`, `indices` and `indptr`. `overflows` must be sorted."""
    width = len(cells)
    frame_counts, indptr, row_counts = np.empty(width, np.int64), np.empty(width, np.int32), np.empty(width, np.int64)
    data, indices = np.empty(capacity), np.empty(capacity, np.int32)
    entry_count, overflow = np.uint64(0), 0
    for row in range(width):
        total = 0
        for column in range(width):
            row_counts[column] = cells[row, column]
            total += cells[row, column]
        while overflow < len(overflows) and overflows[overflow] >> _ROW_SHIFT == row:
            row_counts[overflows[overflow] - (row << _ROW_SHIFT)] += _CELL_MODULUS
            total += _CELL_MODULUS
            overflow += 1
        pair_counts = row_counts[1:] if row else row_counts[:0]
        for column in range(len(pair_counts)):  # Writing every cell is faster than an unpredictable branch.
            data[entry_count], indices[entry_count] = pair_counts[column], column
            entry_count += np.uint64(pair_counts[column] != 0)
        frame_counts[row], indptr[row] = total, entry_count
    return frame_counts[1:], data[: indptr[-1]], indices[: indptr[-1]], indptr
