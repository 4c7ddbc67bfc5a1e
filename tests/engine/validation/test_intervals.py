import numpy as np
import pytest
from pytest import approx
from scipy.stats import beta

from engine import Dataset, MarkovModel, estimate
from engine.core.errors import InputError, MissingDataError
from engine.validation.intervals import compute_mfpt_interval, compute_population_interval, compute_timescale_interval
from tests.support.custom_estimators import LazyChainEstimator, simulate_telegraph_process

COUNTS = [[9900, 100], [400, 9600]]


def get_bounds(interval):
    return [interval.low, interval.high]


@pytest.mark.parametrize("reversible", [True, False])
def test_two_state_intervals_match_the_beta_posterior(reversible):
    model, rng = estimate(COUNTS, reversible), np.random.default_rng(0)
    forward, backward = beta.rvs([[100], [400]], [[9900], [9600]], size=(2, 100_000), random_state=rng)
    cases = [
        (compute_timescale_interval(model, n_samples=1000), -1 / np.log(0.95), -1 / np.log(1 - forward - backward)),
        (compute_population_interval(model, 1, n_samples=1000), 0.2, forward / (forward + backward)),
        (compute_mfpt_interval(model, [0], [1], n_samples=1000), 100, 1 / forward),
    ]
    for interval, expected_estimate, samples in cases:
        assert interval.estimate == approx(expected_estimate)
        assert get_bounds(interval) == approx(np.quantile(samples, [0.025, 0.975]), rel=0.025)


def test_the_population_of_a_set_is_the_sum_over_its_states():
    interval = compute_population_interval(estimate(COUNTS), [0, 1, 1])
    assert [interval.estimate, *get_bounds(interval)] == approx([1, 1, 1])


def test_intervals_come_from_the_estimator_of_the_model():
    interval = compute_timescale_interval(LazyChainEstimator().fit(simulate_telegraph_process(200_000)))
    assert get_bounds(interval) == approx([-1 / np.log(0.98)] * 2, rel=0.08)


def test_the_stored_samples_of_a_dataset_are_used():
    low, base, high = (MarkovModel([[1 - probability, probability], [0.5, 0.5]]) for probability in (0.2, 0.1, 0.05))
    interval = compute_mfpt_interval(Dataset("stored", model=base, samples=(low, high)), 0, 1)
    assert repr(interval) == "<10 (95%: 5 to 20)>"


def test_a_model_without_counts_has_no_interval():
    with pytest.raises(MissingDataError, match="needs counts"):
        compute_timescale_interval([[0.9, 0.1], [0.2, 0.8]])


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (compute_timescale_interval, {"mode": 0}, "at least 1, not 0"),
        (compute_timescale_interval, {"mode": 2}, "at most 1"),
        (compute_timescale_interval, {"n_samples": 0}, "n_samples"),
        (compute_population_interval, {"states": [5]}, "no state 5"),
        (compute_mfpt_interval, {"source": 0, "target": [0, 1]}, "overlap"),
    ],
)
def test_invalid_arguments_are_rejected(function, options, message):
    with pytest.raises(InputError, match=message):
        function(estimate(COUNTS), **options)
