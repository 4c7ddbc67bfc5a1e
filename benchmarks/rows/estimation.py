"""Counting, the reversible estimate, lag scans and posterior samples."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product

import msmhelper
import numpy as np
from deeptime.markov import TransitionCountEstimator, TransitionCountModel
from deeptime.markov.msm import BayesianMSM, MaximumLikelihoodMSM
from scipy.sparse import csr_array, csr_matrix

from benchmarks.harness import Row, time_call
from benchmarks.inputs import load_villin, make_metastable_matrix, simulate_short_runs
from engine import count_transitions, estimate, sample_posterior
from engine.core.arrays import to_sparse
from engine.estimation.counting import MAX_DENSE_COUNT_STATES
from engine.estimation.intervals import evaluate_samples
from engine.estimation.msm import MSMEstimator
from engine.estimation.posterior import build_posterior_sampler
from engine.validation.lag_scan import compute_padded_timescales, iter_lag_scan

_LAGS = [1, 2, 5, 10, 20, 30, 50, 70, 100, 200]
_TIMESCALE_COUNT = 9


def iter_rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for n_states in (500, 2000):
        metastable, scattered = (
            simulate_short_runs(make_metastable_matrix(n_states), 200, 50_000),
            [rng.integers(n_states, size=10**7)],
        )
        for (kind, runs), dtype in product({"metastable": metastable, "random": scattered}.items(), ("int32", "int64")):
            task = f"Count 1e7 {kind} frames, {n_states:,} states, {dtype}"
            yield _measure_counting(task, [run.astype(dtype) for run in runs], goal=4)
    yield _measure_counting("Count 10,000 frames, 20 states", [rng.integers(20, size=10_000)], goal=1)
    for n_states, goal in ((30, 1), (500, 30), (10_000, 30)):
        yield _measure_estimation(f"{n_states:,} states", make_metastable_matrix(n_states), goal)
    # In six dimensions, the neighbors of 500 states reach across the barriers. In a plane they do not.
    yield _measure_estimation("500 very metastable states", make_metastable_matrix(500, dimensions=2), goal=30)
    yield _measure_lag_scan("500 states", simulate_short_runs(make_metastable_matrix(500), 50, 20_000), goal=10)
    if (run := load_villin()) is not None:
        yield _measure_lag_scan("villin", [run - 1], goal=10)
        yield _measure_posterior_sampling("villin", [run - 1], lag=50, goal=20)
    yield _measure_posterior_sampling(
        "30 states", simulate_short_runs(make_metastable_matrix(30), 30, 5000), lag=2, goal=1
    )


def _count_with_deeptime(runs: list[np.ndarray], lag: int, mode: str = "sliding"):
    return TransitionCountEstimator(lag, mode).fit_fetch(runs)


def _measure_counting(task: str, runs: list[np.ndarray], goal: float) -> Row:
    ours_seconds, ours = time_call(lambda: count_transitions(runs, 10))
    peer_seconds, peer_result = time_call(lambda: _count_with_deeptime(runs, 10), max_runs=5)
    assert np.array_equal(to_sparse(ours.matrix).toarray(), peer_result.count_matrix[np.ix_(ours.labels, ours.labels)])
    return Row(task, "deeptime", ours_seconds, peer_seconds, goal)


def _measure_estimation(name: str, transitions: csr_array, goal: float) -> Row:
    """The peer gets sparse counts, with which it is faster here."""
    n_states = transitions.shape[0]
    runs = simulate_short_runs(transitions, 10 * n_states, 50)
    counts = count_transitions(runs, 1)
    # Its own sparse counting of this many runs would take half a minute.
    peer_counts = TransitionCountModel(csr_matrix(counts.matrix), "sliding").submodel_largest()
    ours_seconds, ours = time_call(lambda: estimate(counts))
    peer_seconds, peer_result = time_call(lambda: MaximumLikelihoodMSM(sparse=True).fit_fetch(peer_counts))
    np.testing.assert_allclose(ours.stationary, peer_result.stationary_distribution, rtol=1e-3)
    remark = ""
    if n_states <= MAX_DENSE_COUNT_STATES:
        dense_counts = _count_with_deeptime(runs, 1).submodel_largest()
        dense_seconds, _ = time_call(lambda: MaximumLikelihoodMSM().fit_fetch(dense_counts), max_runs=3)
        remark = f"{dense_seconds / ours_seconds:.0f}x against its default, dense counts"
    task = f"Reversible estimate, {name}, short runs"
    return Row(task, "deeptime, sparse", ours_seconds, peer_seconds, goal, remark)


def _measure_lag_scan(name: str, runs: list[np.ndarray], goal: float) -> Row:
    """Each peer is checked against our estimator of its own kind; our time is that of the reversible one."""

    def run_engine(reversible: bool) -> list[np.ndarray]:
        return [
            row.timescales for row in iter_lag_scan(runs, _LAGS, _TIMESCALE_COUNT, MSMEstimator(reversible=reversible))
        ]

    def run_deeptime() -> list[np.ndarray]:
        models = (MaximumLikelihoodMSM().fit_fetch(_count_with_deeptime(runs, lag).submodel_largest()) for lag in _LAGS)
        return [model.timescales(_TIMESCALE_COUNT) for model in models]

    ours_seconds, reversible = time_call(partial(run_engine, True))
    deeptime_seconds, peer_result = time_call(run_deeptime)
    np.testing.assert_allclose(reversible, peer_result, rtol=1e-4)
    with warnings.catch_warnings(action="ignore"):
        helper_seconds, peer_result = time_call(
            partial(msmhelper.msm.implied_timescales, runs, _LAGS, ntimescales=_TIMESCALE_COUNT)
        )
    np.testing.assert_allclose(np.array(run_engine(False))[:, 0], peer_result[:, 0].real, rtol=1e-4)
    peer_seconds, peer = min((deeptime_seconds, "deeptime"), (helper_seconds, "msmhelper"))
    return Row(f"Timescales at 10 lags, {name}", peer, ours_seconds, peer_seconds, goal)


def _measure_posterior_sampling(name: str, runs: list[np.ndarray], lag: int, goal: float) -> Row:
    counts, peer_counts = count_transitions(runs, lag), _count_with_deeptime(runs, lag, "sliding-effective")

    def run_engine() -> np.ndarray:
        return np.array(
            list(
                evaluate_samples(
                    build_posterior_sampler(estimate(counts), True), 100, 0, compute_padded_timescales, _TIMESCALE_COUNT
                )
            )
        )

    def run_deeptime() -> np.ndarray:
        sampled = BayesianMSM(100).fit_fetch(peer_counts.submodel_largest(), ignore_counting_mode=True)
        return np.array([model.timescales(_TIMESCALE_COUNT) for model in sampled.samples])

    (ours_seconds, result), (peer_seconds, peer_result) = time_call(run_engine), time_call(run_deeptime)
    # The peer's samples are too correlated to pin down more than a median.
    low, high = np.quantile(result[:, :3], [0.1, 0.9], axis=0)
    assert np.all((low < np.median(peer_result[:, :3], axis=0)) & (np.median(peer_result[:, :3], axis=0) < high))
    populations = np.array([model.stationary for model in sample_posterior(counts, 400)])
    centered = populations - populations.mean(axis=0)
    autocorrelation = np.mean((centered[1:] * centered[:-1]).mean(axis=0) / centered.var(axis=0))
    assert autocorrelation < 0.1
    remark = f"autocorrelation of populations {autocorrelation:.2f}"
    return Row(f"100 posterior samples with timescales, {name}", "deeptime", ours_seconds, peer_seconds, goal, remark)
