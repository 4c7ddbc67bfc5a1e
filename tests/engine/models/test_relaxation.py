import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import InputError, MarkovModel
from engine.models.relaxation import compute_correlation
from tests.support.simulated_trajectories import THREE_WELLS
from tests.support.transition_matrices import build_random_sparse_matrix


@pytest.mark.parametrize(("size", "reversible"), [(20, False), (300, False), (300, True)])
def test_the_correlation_matches_matrix_powers(size, reversible):
    model = MarkovModel(build_random_sparse_matrix(size, reversible=reversible), lag=4)
    observable, steps = np.cos(np.arange(size) / 20) + 3, np.array([0, 1, 30, 500])
    weighted = model.stationary * observable
    expected = [weighted @ np.linalg.matrix_power(model.dense, step) @ observable for step in steps]
    assert_allclose(compute_correlation(model, observable, 4 * steps), expected, atol=1e-7)


def test_the_autocovariance_of_a_bare_two_state_matrix_is_one_exponential():
    times = np.arange(6)
    assert_allclose(compute_correlation([[0.9, 0.1], [0.3, 0.7]], [-0.25, 0.75], times), 0.1875 * 0.6**times)


def test_the_correlation_accepts_any_kinetic_model():
    class TwoStateRateModel:
        labels, stationary, lag = np.arange(2), np.array([0.5, 0.5]), 1

        def compute_timescales(self, k):
            return np.array([10.0])[:k]

        def propagate(self, distribution, times):
            limit = distribution.sum() * self.stationary
            return limit + np.outer(np.exp(-np.asarray(times) / 10), distribution - limit)

    assert_allclose(compute_correlation(TwoStateRateModel(), [-1, 1], [2.5]), [np.exp(-0.25)])


def test_the_observable_needs_one_value_per_state():
    with pytest.raises(InputError, match=r"observable has shape \(2,\), but the model has 3 states"):
        compute_correlation(THREE_WELLS, [0, 1], [1])
