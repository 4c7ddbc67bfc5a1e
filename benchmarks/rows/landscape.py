"""Diffusion maps against dense NumPy, and features to a model against deeptime."""

import tracemalloc
from collections.abc import Iterator

import numpy as np
from scipy.signal import lfilter
from scipy.sparse.linalg import eigsh

import engine
from benchmarks.harness import Row, time_call
from engine.core.parallel import get_thread_count
from engine.data.dataset import Dataset, Features
from engine.decomposition.diffusion_maps import DiffusionMap, choose_epsilon
from engine.decomposition.frame_table import build_frame_table
from engine.discretization.clustering import cluster_dataset

DENSE_PEER = "dense NumPy kernel and `eigsh`"
MODE_COUNT = 4
LAG, DIMS, STATES = 10, 10, 500


def iter_rows() -> Iterator[Row]:
    yield from measure_diffusion_maps()
    yield measure_clustering()


def measure_diffusion_maps() -> Iterator[Row]:
    frames = build_frame_table(engine.load("demo:chignolin")).to_cartesian()
    subsample_row = _compare_with_dense("Diffusion map of 7,500 frames of chignolin", frames[::10], goal=3)
    yield subsample_row
    yield _measure_all_frames(frames, subsample_row.peer_seconds)
    yield _compare_with_dense("Diffusion map of 1,500 frames", frames[::50], goal=1)
    yield _compare_with_dense("Diffusion map of 5,000 normal points in 100 dimensions", _sample_normal_points(), goal=1)


def measure_clustering() -> Row:
    from deeptime.clustering import KMeans
    from deeptime.decomposition import TICA
    from deeptime.markov.msm import MaximumLikelihoodMSM

    trajectories = simulate_metastable_features()
    names = tuple(map(str, range(trajectories[0].shape[1])))
    dataset = Dataset("features", Features(tuple(trajectories), names, (0.0,) * len(names)))

    def run_engine() -> list[np.ndarray]:
        states = list(cluster_dataset(dataset, LAG, DIMS, STATES).trajectories)
        engine.estimate(engine.count_transitions(states, LAG))
        return states

    def run_deeptime() -> list[np.ndarray]:
        tica = TICA(lagtime=LAG, dim=DIMS, scaling="kinetic_map").fit_fetch(trajectories)
        projected = [tica.transform(trajectory) for trajectory in trajectories]
        kmeans = KMeans(STATES, fixed_seed=1, n_jobs=get_thread_count()).fit_fetch(np.concatenate(projected))
        states = [kmeans.transform(trajectory) for trajectory in projected]
        MaximumLikelihoodMSM(lagtime=LAG).fit_fetch(states)
        return states

    (ours_seconds, our_states), (peer_seconds, peer_states) = (
        time_call(run_engine, budget_seconds=3),
        time_call(run_deeptime),
    )
    our_score, peer_score = (
        MaximumLikelihoodMSM(lagtime=LAG).fit_fetch(states).score(states, r=2, dim=DIMS)
        for states in (our_states, peer_states)
    )
    assert abs(our_score / peer_score - 1) < 0.01, (our_score, peer_score)
    task = "2e5 frames of 50 features to a 500-state model"
    remark = f"VAMP-2 {our_score:.3f} against {peer_score:.3f}"
    return Row(task, "deeptime's tICA, k-means and estimate", ours_seconds, peer_seconds, 40, remark)


def simulate_metastable_features(n_runs: int = 20, length: int = 10_000, width: int = 50) -> list[np.ndarray]:
    """Six two-state switches and six smooth modes, each with its coordinates time, mixed into noisy features."""
    rng = np.random.default_rng(0)
    times = np.geomspace(20, 1000, 6)
    switches = rng.random((n_runs, length, 6)) < 0.5 / times
    switches[:, 0] = rng.random((n_runs, 6)) < 0.5
    smooth = [
        lfilter([np.sqrt(1 - decay**2)], [1, -decay], rng.normal(size=(n_runs, length))) for decay in np.exp(-5 / times)
    ]
    hidden = np.dstack([2.0 * (switches.cumsum(axis=1) % 2), *smooth])
    features = hidden @ rng.normal(size=(12, width)) + rng.normal(size=(n_runs, length, width))
    return list(features.astype(np.float32))


def _compare_with_dense(task: str, frames: np.ndarray, goal: float) -> Row:
    epsilon = choose_epsilon(frames)
    ours_seconds, result = time_call(lambda: engine.diffusion_map(frames, epsilon, MODE_COUNT))
    peer_seconds, expected = time_call(lambda: _compute_dense_eigenvalues(frames, epsilon), budget_seconds=2)
    error = np.abs(result.eigenvalues - expected).max()
    assert error < 1e-4, error
    return Row(task, DENSE_PEER, ours_seconds, peer_seconds, goal, f"eigenvalues to {error:.0e}")


def _measure_all_frames(frames: np.ndarray, subsample_seconds: float) -> Row:
    """No dense matrix fits, so exact rows of the kernel check the answer."""
    epsilon = choose_epsilon(frames)
    seconds, result = time_call(lambda: engine.diffusion_map(frames, epsilon, MODE_COUNT), budget_seconds=0.1)
    error = _compute_eigenvalue_error(frames, result)
    tracemalloc.start()
    engine.diffusion_map(frames, epsilon, MODE_COUNT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert error < 1e-3 and peak < 2e9, (error, peak)
    remark = f"eigenvalues to {error:.0e} on 500 exact rows; {peak / 1e9:.2f} GB"
    return Row("Diffusion map of 75,000 frames", "the same, on 7,500", seconds, subsample_seconds, 1 / 12, remark)


def _compute_dense_eigenvalues(frames: np.ndarray, epsilon: float) -> np.ndarray:
    kernel = _compute_kernel(frames, frames, epsilon)
    scales = kernel.sum(axis=1) ** -0.5
    kernel *= scales
    kernel *= scales[:, None]
    return eigsh(kernel, MODE_COUNT, which="LA")[0][::-1]


def _compute_eigenvalue_error(frames: np.ndarray, result: DiffusionMap) -> float:
    sample = slice(None, None, len(frames) // 500)
    kernel, coordinates = _compute_kernel(frames[sample], frames, result.epsilon), result.coordinates[sample]
    quotients = (coordinates * (kernel @ result.coordinates)).sum(axis=0) / (
        kernel.sum(axis=1) @ np.square(coordinates)
    )
    return float(np.abs(quotients - result.eigenvalues[1:]).max())


def _compute_kernel(first: np.ndarray, second: np.ndarray, epsilon: float) -> np.ndarray:
    kernel = (first / epsilon) @ second.T
    kernel -= np.square(first).sum(axis=1)[:, None] / (2 * epsilon)
    kernel -= np.square(second).sum(axis=1) / (2 * epsilon)
    return np.exp(kernel, out=kernel)


def _sample_normal_points() -> np.ndarray:
    return np.random.default_rng(0).normal(size=(5000, 100))
