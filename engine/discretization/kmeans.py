"""Cluster centers by scikit-learn's k-means on a sample of the frames, and nearest-center assignment."""

import warnings

import numpy as np

from engine.core.arrays import Array, split_range
from engine.core.parallel import create_task_rng, map_in_threads
from engine.core.progress import report_progress

# Lloyd's algorithm runs on a random sample, and k-means++ on part of it. A region with too few frames to enter the
# sample gets no center.
_SAMPLE_FRAMES_PER_CENTER, _MIN_SAMPLE_FRAMES = 60, 10_000
_SEEDING_FRAMES_PER_CENTER, _MIN_SEEDING_FRAMES = 12, 5000
_MAX_LLOYD_ITERATIONS = 10
_DISTANCES_PER_BLOCK = 200_000  # fits in the CPU cache
_BLOCKS_PER_TASK = 32


def fit_kmeans_centers(coordinates: Array, cluster_count: int, seed: int) -> Array:
    """Return centers sorted along the first coordinate; fewer than `cluster_count` if too few frames differ."""
    from sklearn.cluster import KMeans, kmeans_plusplus
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    report_progress(f"Clustering into {cluster_count:,} states")
    rng = create_task_rng(seed, cluster_count)
    sample_size = min(len(coordinates), max(_MIN_SAMPLE_FRAMES, _SAMPLE_FRAMES_PER_CENTER * cluster_count))
    sample = coordinates[rng.choice(len(coordinates), sample_size, replace=False)]
    seeding_sample = sample[: max(_MIN_SEEDING_FRAMES, _SEEDING_FRAMES_PER_CENTER * cluster_count)]
    # With several threads, the summation order and therefore the centers would depend on the thread count.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        initial, _ = kmeans_plusplus(
            seeding_sample, cluster_count, random_state=int(rng.integers(2**31)), n_local_trials=2
        )
        kmeans = KMeans(cluster_count, init=initial.astype(np.float32), n_init=1, max_iter=_MAX_LLOYD_ITERATIONS)
        kmeans.fit(sample.astype(np.float32))
    return np.unique(kmeans.cluster_centers_[np.unique(kmeans.labels_)], axis=0).astype(np.float64)


def find_nearest_centers(coordinates: Array, centers: Array) -> Array:
    """Return the index of each frame's nearest center."""
    block_size = max(16, _DISTANCES_PER_BLOCK // len(centers))
    chunks = [coordinates[rows] for rows in split_range(len(coordinates), block_size * _BLOCKS_PER_TASK)]
    # The nearest center c maximizes x·c − |c|²/2, which is one matrix product if x is padded with a 1.
    score_matrix = np.vstack([centers.T, -0.5 * np.square(centers).sum(axis=1)])
    results: list[Array] = []
    for indices in map_in_threads(_find_max_scores, chunks, score_matrix, block_size):
        results.append(indices)
        report_progress("Assigning frames to states", len(results) / len(chunks))
    return np.concatenate(results, dtype=np.int32)


def assign_to_centers(coordinates: Array, centers: Array) -> tuple[Array, Array]:
    """Return the index of each frame's nearest center, and its distance from that center."""
    states = find_nearest_centers(coordinates, centers)
    offsets = coordinates - centers[states]
    return states, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def _find_max_scores(coordinates: Array, score_matrix: Array, block_size: int) -> Array:
    padded = np.column_stack([coordinates, np.ones(len(coordinates))])
    blocks = split_range(len(padded), block_size)
    return np.concatenate([(padded[rows] @ score_matrix).argmax(axis=1) for rows in blocks])
