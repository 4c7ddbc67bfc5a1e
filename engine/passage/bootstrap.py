"""Intervals of the six MFPT estimates, by a Bayesian block bootstrap of the trajectories.

Trajectories are split only where they enter A after B, so each block holds whole round trips, and the blocks are nearly
independent. Their weights are exponential variates and never 0, so no replicate loses its connectivity.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from engine.core.arrays import Array, is_sparse, to_sparse
from engine.core.errors import MissingDataError
from engine.core.parallel import create_task_rng, map_in_threads
from engine.core.progress import report_progress
from engine.estimation.counting import NoPairsError
from engine.estimation.estimator import CountEstimator
from engine.estimation.intervals import TAIL_PROBABILITY
from engine.models.counts import Counts
from engine.passage.concatenation import count_span_transitions
from engine.passage.estimates import (
    ESTIMATE_KEYS,
    MIN_PASSAGE_COUNT,
    PassageData,
    compute_direct_estimates,
    estimate_from_counts,
)

MAX_BLOCKS = 48
_MIN_REPLICATES = 20  # before the first bounds are reported, unless fewer are requested


@dataclass(frozen=True, eq=False)
class BootstrapIntervals:
    bounds: dict[str, tuple[float, float]]  # 95%, in frames, by key; NaN if undefined; empty with too few replicates
    replicate_count: int
    block_count: int


@dataclass(frozen=True, eq=False)
class _Segments:
    """A partition of the concatenated frames into consecutive ranges, each within one trajectory and one block."""

    starts: Array
    trajectory_ends: Array
    blocks: Array

    @property
    def block_count(self) -> int:
        return int(self.blocks.max()) + 1

    def get_spans(self, block: int, lag: int) -> Array:
        """Return the block's segments, extended by `lag` so that they hold every frame pair that starts in them."""
        ends = np.minimum(np.append(self.starts[1:], self.trajectory_ends[-1]) + lag, self.trajectory_ends)
        return np.column_stack([self.starts, ends])[self.blocks == block]


@dataclass(frozen=True, eq=False)
class _BlockCounts:
    total: Counts
    pattern: csr_array  # the sparsity pattern of `total`
    by_block: csr_array  # (entries of `pattern`, blocks)

    def apply_weights(self, block_weights: Array) -> Counts:
        matrix = self.pattern.copy()
        matrix.data = self.by_block @ block_weights
        return Counts(matrix if is_sparse(self.total.matrix) else matrix.toarray(), self.total.labels, self.total.lag)


def bootstrap_estimates(
    data: PassageData, estimator: CountEstimator, replicate_count: int, seed: int = 0
) -> Iterator[BootstrapIntervals]:
    """Yield the intervals after each replicate. Raises MissingDataError if too few blocks contain a passage."""
    events, segments = data.events, _split_into_segments(data, seed)
    block_of_event = segments.blocks[np.searchsorted(segments.starts, events.starts, side="right") - 1]
    if len(np.unique(block_of_event[events.is_complete])) < MIN_PASSAGE_COUNT:
        raise MissingDataError(
            f"Intervals need {MIN_PASSAGE_COUNT} passages in separate stretches of the trajectories."
        )
    block_counts = {
        id(frame_labels): _count_by_block(frame_labels, data.trajectories.spans, segments, estimator.lag)
        for frame_labels in (data.trajectories.states, data.history_labels, data.core_labels)
    }

    def compute_replicate(index: int) -> list[float]:
        weights = create_task_rng(seed, index).exponential(size=segments.block_count)
        estimates = estimate_from_counts(
            data, lambda labels: block_counts[id(labels)].apply_weights(weights), estimator
        )
        estimates |= compute_direct_estimates(events, weights[block_of_event])
        return [estimates[key].frames for key in ESTIMATE_KEYS]

    replicates: list[list[float]] = []
    for replicate in map_in_threads(compute_replicate, range(replicate_count)):
        replicates.append(replicate)
        report_progress("Resampling passages", len(replicates) / replicate_count)
        bounds = _compute_bounds(replicates) if len(replicates) >= min(_MIN_REPLICATES, replicate_count) else {}
        yield BootstrapIntervals(bounds, len(replicates), segments.block_count)


def _compute_bounds(replicates: list[list[float]]) -> dict[str, tuple[float, float]]:
    low, high = np.quantile(replicates, (TAIL_PROBABILITY, 1 - TAIL_PROBABILITY), axis=0, method="weibull").tolist()
    return dict(zip(ESTIMATE_KEYS, zip(low, high, strict=True), strict=True))


def _split_into_segments(data: PassageData, seed: int) -> _Segments:
    spans, events = data.trajectories.spans, data.events
    starts, ends = spans[spans[:, 1] > spans[:, 0]].T
    if len(starts) >= MAX_BLOCKS:
        # Trajectories are assigned to blocks at random, since consecutive files often share an initial state.
        return _Segments(starts, ends, create_task_rng(seed).permutation(len(starts)) % MAX_BLOCKS)
    is_same_trajectory = np.diff(np.searchsorted(starts, events.starts, side="right")) == 0
    boundaries = np.union1d(starts, events.starts[1:][events.is_complete[:-1] & is_same_trajectory])
    blocks = np.arange(len(boundaries)) * min(MAX_BLOCKS, len(boundaries)) // len(boundaries)
    starts_segment = (np.diff(blocks, prepend=-1) > 0) | np.isin(boundaries, starts)
    segment_starts = boundaries[starts_segment]
    return _Segments(
        segment_starts, ends[np.searchsorted(starts, segment_starts, side="right") - 1], blocks[starts_segment]
    )


def _count_by_block(frame_labels: Array, spans: Array, segments: _Segments, lag: int) -> _BlockCounts:
    total = count_span_transitions(frame_labels, spans, lag)
    pattern = to_sparse(total.matrix).sorted_indices()
    flat_indices = np.ravel_multi_index(pattern.tocoo().coords, pattern.shape)
    triplets = []
    for block in range(segments.block_count):
        report_progress("Counting blocks of trajectory")
        try:
            counts = count_span_transitions(frame_labels, segments.get_spans(block, lag), lag)
        except NoPairsError:
            continue
        states, entries = np.searchsorted(total.labels, counts.labels), to_sparse(counts.matrix).tocoo()
        positions = np.searchsorted(flat_indices, states[entries.row] * len(total.labels) + states[entries.col])
        triplets.append((entries.data, positions, np.full(entries.nnz, block)))
    values, rows, columns = map(np.concatenate, zip(*triplets, strict=True))
    return _BlockCounts(total, pattern, csr_array((values, (rows, columns)), (len(flat_indices), segments.block_count)))
