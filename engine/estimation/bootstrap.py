"""The Bayesian bootstrap over trajectories, which, unlike the posterior, does not assume Markovian dynamics.

Its weights are continuous and positive, so every sample keeps every state.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise, repeat

import numpy as np
from scipy.sparse import csr_array, vstack

from engine.core.arrays import Array, Matrix, to_sparse
from engine.core.errors import MissingDataError
from engine.core.parallel import create_task_rng
from engine.data.trajectory_blocks import to_state_indices
from engine.estimation.counting import NoPairsError, count_transitions
from engine.models.markov_model import MarkovModel

MIN_TRAJECTORIES = 5  # Fewer are split into about SEGMENT_COUNT segments in all.
SEGMENT_COUNT = 20
MIN_GROUPS = 3
MAX_GROUPS = 200  # More trajectories are assigned round-robin to this many groups, which bounds the memory.
MIN_WEIGHT = 1e-8

type Refit = Callable[[MarkovModel, Matrix], MarkovModel]  # as `CountEstimator.refit_model`


@dataclass(frozen=True, eq=False)
class TrajectoryBootstrap:
    base: MarkovModel
    refit: Refit
    flat_indices: Array  # of the entries of the count matrix that are nonzero
    group_counts: csr_array  # (groups, len(flat_indices))

    @classmethod
    def from_trajectories(
        cls, base: MarkovModel, refit: Refit, trajectories: Sequence[Array], state_names: Sequence[str] | None
    ) -> TrajectoryBootstrap:
        """Count each group of `trajectories`, which must be those that `base` was fitted to."""
        rows = [_count_group(group, base, state_names) for group in _group_trajectories(trajectories, base.lag)]
        rows = [row for row in rows if row is not None and row.nnz]
        if len(rows) < MIN_GROUPS:
            raise MissingDataError(
                f"There are too few trajectories, or segments of them, to resample: {len(rows)} have transitions at a "
                f"lag of {base.lag:,}, and {MIN_GROUPS} are required."
            )
        stacked = vstack(rows, format="csr")
        flat_indices, columns = np.unique(stacked.indices, return_inverse=True)
        return cls(base, refit, flat_indices, csr_array((stacked.data, columns, stacked.indptr)))

    def iter_draws(self, seed: int) -> Iterator[tuple[int, int]]:
        return zip(repeat(seed), count())

    def build_model(self, draw: tuple[int, int]) -> MarkovModel:
        group_count, state_count = self.group_counts.shape[0], self.base.n_states
        # With this shape parameter the variance of a weighted mean is unbiased, even for few groups.
        weights = create_task_rng(*draw).standard_gamma(1 - 2 / group_count, group_count).clip(MIN_WEIGHT)
        entries = weights @ self.group_counts, np.divmod(self.flat_indices, state_count)
        return self.refit(self.base, csr_array(entries, shape=(state_count, state_count)))


def _group_trajectories(trajectories: Sequence[Array], lag: int) -> list[Sequence[Array]]:
    """Return the units that are reweighted. Segments overlap by `lag`, so that every pair of frames is in one."""
    usable = [trajectory for trajectory in trajectories if len(trajectory) > lag]
    if len(usable) >= MIN_TRAJECTORIES:
        return [usable[first::MAX_GROUPS] for first in range(min(len(usable), MAX_GROUPS))]
    total_frames = sum(map(len, usable))
    segments: list[Sequence[Array]] = []
    for trajectory in usable:
        segment_count = -(-SEGMENT_COUNT * len(trajectory) // total_frames)
        boundaries = np.linspace(0, len(trajectory) - lag, segment_count + 1).astype(int)
        segments += [[trajectory[start : end + lag]] for start, end in pairwise(boundaries)]
    return segments


def _count_group(group: Sequence[Array], base: MarkovModel, state_names: Sequence[str] | None) -> csr_array | None:
    """Return the group's counts among the states of `base`, flattened to one row, or None if it has no pairs."""
    try:
        counts = count_transitions(group, base.lag)
    except NoPairsError:
        return None
    indices = to_state_indices(counts.labels, base.labels, state_names).astype(np.int64)
    entries = to_sparse(counts.matrix).tocoo()
    rows, columns = indices[entries.row], indices[entries.col]
    is_kept = (rows >= 0) & (columns >= 0)
    flat_indices = rows[is_kept] * base.n_states + columns[is_kept]
    return csr_array((entries.data[is_kept], flat_indices, [0, len(flat_indices)]), shape=(1, base.n_states**2))
