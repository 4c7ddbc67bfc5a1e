"""Intervals from posterior, bootstrap and saved samples, as the workspace requests them."""

import numpy as np
import pytest

from engine import Dataset, MarkovModel, eigenspectrum, mfpt
from engine.core import parallel
from engine.core.progress import Cancelled, use_progress_listener
from engine.estimation.msm import MSMEstimator
from msmtui.workspace.intervals import get_interval, get_population_interval, get_timescale_interval
from msmtui.workspace.settings import Settings
from msmtui.workspace.workspace import Workspace
from tests.support.simulated_trajectories import THREE_WELLS, simulate_equilibrium_trajectory


def build_workspace(trajectories, **settings):
    return Workspace(Dataset("runs", trajectories=tuple(trajectories)), Settings(**{"lag": 1, **settings}))


def compute_eigenvalue_and_population(model):
    return [np.sort(np.linalg.eigvals(model.dense).real)[1], model.stationary[0]]


@pytest.mark.parametrize(("reversible", "resample"), [(True, False), (False, False), (False, True)])
def test_coverage_is_about_95_percent(reversible, resample, monkeypatch):
    monkeypatch.setattr(parallel, "_thread_limit", 1)
    true_values, covered = compute_eigenvalue_and_population(THREE_WELLS), []
    for seed in range(50):
        trajectories = [
            simulate_equilibrium_trajectory(THREE_WELLS, 500, 100 * seed + trajectory) for trajectory in range(10)
        ]
        estimator = MSMEstimator(reversible=reversible)
        workspace = build_workspace(trajectories, estimator=estimator, resample=resample, samples=39, seed=seed)
        interval = get_interval(workspace, compute_eigenvalue_and_population)
        covered.append((interval.low <= true_values) & (true_values <= interval.high))
    assert 0.87 <= np.mean(covered) < 1


@pytest.mark.parametrize("resample", [False, True])
def test_a_seed_gives_the_same_interval_on_any_number_of_threads(resample, monkeypatch):
    def compute_upper_bounds(threads, seed):
        monkeypatch.setattr(parallel, "_thread_limit", threads)
        workspace = build_workspace(
            [np.random.default_rng(0).integers(0, 60, 3000)], samples=20, seed=seed, resample=resample
        )
        return get_timescale_interval(workspace).high.tolist()

    assert compute_upper_bounds(1, seed=0) == compute_upper_bounds(3, seed=0) != compute_upper_bounds(3, seed=1)


def test_sampling_can_be_canceled():
    def cancel_sampling(task, fraction):
        if task == "Sampling intervals" and fraction > 0.001:
            raise Cancelled

    with use_progress_listener(cancel_sampling), pytest.raises(Cancelled):
        get_population_interval(build_workspace([simulate_equilibrium_trajectory(THREE_WELLS, 3000)], samples=10_000))


def test_timescale_and_mfpt_intervals_contain_their_estimates():
    workspace = build_workspace([simulate_equilibrium_trajectory(THREE_WELLS, 20_000)], lag=2)
    times, passage = get_timescale_interval(workspace), get_interval(workspace, mfpt, (0,), (2,))
    estimated = eigenspectrum(workspace.base).timescales
    assert np.all((times.low < estimated) & (estimated < times.high))
    assert passage.low < 1 / 0.03 + (1 + 0.06 / 0.03) / 0.04 < passage.high


def test_an_interval_is_none_without_counts_or_samples_and_does_not_block():
    assert get_population_interval(Workspace(Dataset("matrix", model=THREE_WELLS))) is None
    assert (
        get_population_interval(build_workspace([simulate_equilibrium_trajectory(THREE_WELLS, 3000)], samples=0))
        is None
    )
    nonblocking = build_workspace([simulate_equilibrium_trajectory(THREE_WELLS, 3000)])
    nonblocking.cache.is_blocking = False
    assert get_population_interval(nonblocking) is None
    for _ in range(20):
        nonblocking.cache.pending_streams[0].compute_next()
    assert (get_population_interval(nonblocking).sample_count, get_population_interval(nonblocking).done) == (20, False)


def test_saved_samples_are_used():
    samples = tuple(MarkovModel([[1 - p, p], [0.1, 0.9]]) for p in (0.1, 0.3, 0.4))
    interval = get_population_interval(Workspace(Dataset("saved", model=samples[1], samples=samples)))
    assert (interval.low[0], interval.high[0]) == pytest.approx((0.2, 0.5))
