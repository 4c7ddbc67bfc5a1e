import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.progress import run_to_completion
from engine.estimation.intervals import iter_intervals


@given(n_samples=st.integers(1, 300))
def test_intervals_are_the_quantiles_of_all_samples(n_samples):
    values = np.random.default_rng(n_samples).normal(size=(n_samples, 3))
    interval = run_to_completion(iter_intervals(iter(values), n_samples, np.median(values, axis=0)))
    assert (interval.sample_count, interval.done) == (n_samples, True)
    assert [interval.low, interval.high] == pytest.approx(np.quantile(values, [0.025, 0.975], axis=0, method="weibull"))


def test_infinite_and_undefined_samples():
    values = np.array([[np.inf, np.nan]] * 10 + [[1, 1]] * 90)
    interval = run_to_completion(iter_intervals(iter(values), 100, np.ones(2)))
    np.testing.assert_equal([interval.low, interval.high], [[1, np.nan], [np.inf, np.nan]])


def test_an_interval_contains_its_estimate():
    interval = run_to_completion(iter_intervals(iter(np.full((50, 2), 5.0)), 50, np.array([3, 8])))
    assert (interval.low.tolist(), interval.high.tolist()) == ([3, 5], [5, 8])


def test_samples_are_not_kept():
    tracemalloc.start()
    run_to_completion(iter_intervals((np.full(10_000, float(index)) for index in range(400)), 400, np.zeros(10_000)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * 400 * 80_000
