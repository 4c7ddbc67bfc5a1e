import numpy as np
from pytest import approx

from engine.estimation.msm import MSMEstimator
from engine.validation.data_convergence import compute_convergence
from tests.support.custom_estimators import FrameCountEstimator, simulate_telegraph_process


def test_each_fraction_is_fitted_by_the_given_estimator():
    states, estimator = np.repeat([0, 1], 500), FrameCountEstimator(lag=3, lag_coefficient=1)
    result = compute_convergence(states, estimator=estimator)
    assert result.timescales[:, 0] == approx(np.arange(1, 11) + 3)
    assert result.total_variation == approx(np.minimum(1, 5 / np.arange(1, 11)) - 0.5)
    assert (result.timescale_drift, result.population_drift) == approx((5 / 13, 0.5))
    assert result.done and not result.is_converged


def test_a_long_markov_chain_is_converged():
    states, estimator = simulate_telegraph_process(100_000), MSMEstimator(lag=2)
    result = compute_convergence(states, estimator=estimator)
    assert result.timescales[4, 0] == approx(estimator.fit(states[:50_000]).compute_timescales(1)[0])
    assert result.is_converged
