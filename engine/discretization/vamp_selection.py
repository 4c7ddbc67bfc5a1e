"""Selection of the numbers of coordinates and clusters by the cross-validated VAMP-2 score.

The projection and the centers are fitted on all frames, so only the eigenfunctions are cross-validated.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array, select_evenly_spaced
from engine.core.parallel import create_task_rng
from engine.data.recipes import ValidationScore
from engine.discretization.kmeans import find_nearest_centers, fit_kmeans_centers

CANDIDATE_DIMENSION_COUNTS = (1, 2, 3, 4, 6, 8, 12, 20)
CANDIDATE_CLUSTER_COUNTS = (2, 5, 10, 20, 50, 100, 200, 500)
SCORED_MODES = 6  # including the stationary one, so a score lies between 1 and this
SCORE_TOLERANCE = 0.002  # the smallest candidate within this fraction of the best score is selected
_MIN_PAIRS_PER_CLUSTER = 50  # larger cluster counts are not tried
_MAX_CLUSTERS_FOR_DIMENSION_SCAN = 100
_MAX_SCORED_PAIRS = 100_000
_TIME_BLOCK_COUNT = 20  # adjacent pairs are correlated, so whole blocks of time are held out
_SPLIT_COUNT = 3  # random halvings of the blocks; each half is the test set once
_RANK_CUTOFF = 1e-10  # for the eigenfunctions' covariance on the test set, relative to its largest eigenvalue


@dataclass(frozen=True)
class SizeSelection:
    """The selected sizes. The scores are empty for a size that was given."""

    dimension_count: int
    cluster_count: int
    dimension_scores: tuple[ValidationScore, ...] = ()
    cluster_scores: tuple[ValidationScore, ...] = ()


def select_sizes_by_vamp(
    coordinates: Array, starts: Array, lag: int, dimension_count: int | None, cluster_count: int | None, seed: int
) -> SizeSelection:
    """Select each count that is None, the dimensions first, on the pairs of rows (start, start + lag)."""
    starts = starts[select_evenly_spaced(len(starts), _MAX_SCORED_PAIRS)]
    rows, pairs = np.unique([starts, starts + lag], return_inverse=True)
    sample, pairs = coordinates[rows], pairs.reshape(2, -1)
    max_clusters = max(2, len(starts) // _MIN_PAIRS_PER_CLUSTER)
    cluster_counts = [count for count in CANDIDATE_CLUSTER_COUNTS if count <= max_clusters]
    dimension_scores: tuple[ValidationScore, ...] = ()
    cluster_scores: tuple[ValidationScore, ...] = ()
    if dimension_count is None:
        clusters = min(cluster_count or cluster_counts[-1], _MAX_CLUSTERS_FOR_DIMENSION_SCAN)
        dimension_counts = sorted({min(count, coordinates.shape[1]) for count in CANDIDATE_DIMENSION_COUNTS})
        dimension_scores = tuple(_score_clustering(sample[:, :d], pairs, clusters, seed) for d in dimension_counts)
        dimension_count = _select_smallest_near_best(dimension_scores).dimension_count
    if cluster_count is None:
        sample = sample[:, :dimension_count]
        cluster_scores = tuple(_score_clustering(sample, pairs, count, seed) for count in cluster_counts)
        cluster_count = _select_smallest_near_best(cluster_scores).cluster_count
    return SizeSelection(dimension_count, cluster_count, dimension_scores, cluster_scores)


def compute_held_out_vamp2(train: Array, test: Array, mode_count: int = SCORED_MODES) -> float:
    """Return the VAMP-2 score on the counts `test` of the slowest eigenfunctions of `train`, both symmetrized."""
    train, test = train + train.T, test + test.T
    visited = np.flatnonzero(train.any(axis=1))
    scales = train.sum(axis=1)[visited] ** -0.5
    vectors = np.linalg.eigh(train[np.ix_(visited, visited)] * np.outer(scales, scales))[1][:, -mode_count:]
    functions = np.zeros((len(train), vectors.shape[1]))
    functions[visited] = scales[:, None] * vectors
    variances, axes = np.linalg.eigh(functions.T * test.sum(axis=1) @ functions)
    is_kept = variances > _RANK_CUTOFF * variances[-1]
    whitened = functions @ axes[:, is_kept] / np.sqrt(variances[is_kept])
    return float(np.square(whitened.T @ test @ whitened).sum())


def _score_clustering(coordinates: Array, pairs: Array, cluster_count: int, seed: int) -> ValidationScore:
    """Cross-validate one clustering. The splits depend only on `seed`, so all candidates share them."""
    centers = fit_kmeans_centers(coordinates, cluster_count, seed)
    sources, targets = find_nearest_centers(coordinates, centers)[pairs]
    state_count = len(centers)
    entries = sources * state_count + targets
    block_count = min(_TIME_BLOCK_COUNT, len(entries))
    blocks = np.arange(len(entries)) * block_count // len(entries)
    scores = []
    for split in range(_SPLIT_COUNT):
        in_first_half = (create_task_rng(seed, 0, split).permutation(block_count) < block_count // 2)[blocks]
        first, second = (
            np.bincount(entries[half], minlength=state_count**2).reshape(state_count, state_count)
            for half in (in_first_half, ~in_first_half)
        )
        scores += [compute_held_out_vamp2(first, second), compute_held_out_vamp2(second, first)]
    return ValidationScore(coordinates.shape[1], cluster_count, float(np.mean(scores)), float(np.std(scores)))


def _select_smallest_near_best(candidates: tuple[ValidationScore, ...]) -> ValidationScore:
    best_score = max(candidate.score for candidate in candidates)
    return next(candidate for candidate in candidates if candidate.score >= (1 - SCORE_TOLERANCE) * best_score)
