import numpy as np
import pytest

from engine.passage.passage_times import estimate_passage_times
from tests.support.passage_models import compute_point_estimates, simulate_lumped_random_walk


@pytest.mark.parametrize("trajectory_count", [1, 3, 100])
def test_interval_widths_match_the_scatter_of_independent_datasets(trajectory_count):
    datasets = [simulate_lumped_random_walk(30_000, seed).reshape(trajectory_count, -1) for seed in range(30)]
    repeats = [compute_point_estimates(trajectories, 0, 3, lag=2) for trajectories in datasets]
    for key, interval in estimate_passage_times(datasets[0], 0, 3, lag=2, n_samples=60).items():
        expected_width = 2 * 1.96 * np.std([estimates[key] for estimates in repeats])
        assert interval.low < interval.estimate < interval.high
        assert 0.55 < (interval.high - interval.low) / expected_width < 1.7


def test_intervals_are_independent_of_the_thread_count(monkeypatch):
    states, results = simulate_lumped_random_walk(2000), []
    for thread_count in (1, 2):
        monkeypatch.setattr("engine.core.parallel._thread_limit", thread_count)
        results.append(dict(estimate_passage_times(states, 0, 3, lag=1, n_samples=20, seed=4)))
    assert results[0] == results[1]
    assert all(interval.low < interval.high for interval in results[0].values())
