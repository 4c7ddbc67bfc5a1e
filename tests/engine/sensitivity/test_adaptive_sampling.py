from itertools import product

import numpy as np
import pytest

import engine
from engine.models.counts import Counts
from engine.sensitivity.adaptive_sampling import SamplingAdvice, compute_sampling_advice
from engine.toys.catalog import build_nine_well_toy
from tests.support.reference_models import build_random_model, normalize_rows


def estimate_model(counts, lag=1):
    return engine.estimate(Counts(counts.astype(float), np.arange(len(counts)), lag), reversible=False)


def compute_dense_timescale(counts, mode):
    return -1 / np.log(np.sort(np.abs(np.linalg.eigvals(normalize_rows(counts))))[-1 - mode])


@pytest.mark.parametrize(
    ("arguments", "evaluate_observable"),
    [
        ({}, lambda model: np.log(engine.eigenspectrum(model, 2).timescales)),
        ({"mode": 0}, lambda model: model.stationary),
        ({"observable": "mfpt", "source": [0, 1], "target": 3}, lambda model: np.log([engine.mfpt(model, [0, 1], 3)])),
    ],
    ids=["timescale", "stationary", "mfpt"],
)
def test_predicted_variance_matches_dirichlet_sampling(arguments, evaluate_observable):
    counts = np.round(build_random_model(4, reversible=True, density=1).dense * [[2e5], [5e5], [1e5], [3e5]])
    draws = np.random.default_rng(0).gamma(counts / 10, size=(400, 4, 4))
    values = [evaluate_observable(engine.MarkovModel(normalize_rows(draw))) for draw in draws]
    advice = compute_sampling_advice(estimate_model(counts, lag=10), **arguments)
    assert advice.compute_variance() == pytest.approx(np.var(values, axis=0).sum(), rel=0.2)


def test_greedy_allocation_matches_exhaustive_search():
    advice = SamplingAdvice(np.array(list("abc")), np.array([4.0, 1.0, 2.5]), np.array([30.0, 2.0, 10.0]), 10)
    allocations = [np.array(runs) for runs in product(range(8), repeat=3) if sum(runs) == 7]
    assert advice.allocate_runs(7).tolist() == min(allocations, key=advice.compute_variance).tolist()
    uniform_variances = [advice.compute_variance(2 + remainder) for remainder in np.eye(3)]
    assert advice.compute_uniform_variance(7) == pytest.approx(np.mean(uniform_variances))
    reductions = [advice.compute_variance() - advice.compute_variance(runs) for runs in np.eye(3)]
    assert advice.variance_reductions == pytest.approx(reductions)
    assert advice.ranked_labels.tolist() == ["b", "c", "a"]


@pytest.mark.parametrize("mode", [1, 2])
def test_advised_sampling_has_a_lower_error_than_uniform_sampling(mode):
    matrix, states, errors = build_nine_well_toy().model.dense, np.arange(9), []
    true_timescale = compute_dense_timescale(matrix, mode)
    for seed in range(50):
        # Both strategies use common random numbers. Row k holds the counts of k + 1 runs from each state.
        counts = np.random.default_rng(seed).multinomial(300, matrix, size=(82, 9)).cumsum(axis=0)
        runs = np.zeros(9, dtype=int)
        for _ in range(3):
            advice = compute_sampling_advice(estimate_model(counts[runs, states]), mode, samples_per_run=300)
            runs += advice.allocate_runs(27)
        timescales = [compute_dense_timescale(sampled, mode) for sampled in (counts[runs, states], counts[9])]
        errors.append(np.abs(np.array(timescales) / true_timescale - 1))
    advised_error, uniform_error = np.median(errors, axis=0)
    assert advised_error < uniform_error


def test_samples_per_run_must_be_positive():
    with pytest.raises(engine.InputError, match="`samples_per_run` must be a positive number, not 0"):
        compute_sampling_advice(build_random_model(4), samples_per_run=0)
