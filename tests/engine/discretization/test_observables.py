from functools import partial

import numpy as np
import pytest
from scipy.stats import circmean, circstd

import engine
from engine.core.errors import InputError
from engine.data.dataset import Features
from engine.discretization.observables import compute_state_averages
from tests.support.driver import run_json

MODEL = engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]])


@pytest.mark.parametrize(
    ("period", "mean", "std"),
    [(0, np.mean, np.std), (360, partial(circmean, high=180, low=-180), partial(circstd, high=360))],
)
def test_averages_match_those_of_the_reweighted_frames(period, mean, std):
    rng = np.random.default_rng(0)
    states = rng.integers(0, 2, 400)
    values = (170 + 25 * states + rng.normal(0, 10, 400) + 180) % 360 - 180
    averages = compute_state_averages(MODEL, states, Features((values[:, None],), ("x",), (period,)))
    first, second = values[states == 0], values[states == 1]
    np.testing.assert_allclose(averages.means[:, 0], [mean(first), mean(second)])
    np.testing.assert_allclose(averages.standard_deviations[:, 0], [std(first), std(second)])
    # π is (3/4, 1/4), so each state's frames are repeated until they are in that proportion.
    pooled = np.concatenate([np.tile(first, 3 * len(second)), np.tile(second, len(first))])
    np.testing.assert_allclose(averages.equilibrium_means, [mean(pooled)])
    np.testing.assert_allclose(averages.equilibrium_standard_deviations, [std(pooled)])


def test_the_features_of_a_dataset_give_the_averages_of_the_command():
    options = "--stride", 25, "--lag", 2, "--samples", 0, "--show", "observables"
    expected = run_json("states", "demo:chignolin", *options)["observables"]
    data = engine.load("demo:chignolin", stride=25)
    averages = compute_state_averages(engine.estimate(engine.count_transitions(data, 2)), data)
    assert list(averages.names) == [record["name"] for record in expected]
    np.testing.assert_allclose(averages.means.T, [record["state_means"] for record in expected])
    np.testing.assert_allclose(averages.equilibrium_means, [record["mean"] for record in expected])


@pytest.mark.parametrize(
    ("observables", "message"), [(None, "`observables` is required"), ([1.0, 2.0], "2 frames in `observables`, but 3")]
)
def test_invalid_observables_raise_input_error(observables, message):
    with pytest.raises(InputError, match=message):
        compute_state_averages(MODEL, [0, 1, 0], observables)


def test_a_list_of_vectors_is_one_observable_in_several_trajectories():
    averages = compute_state_averages(MODEL, [[0, 1], [1, 1]], [np.array([1.0, 2]), np.array([3.0, 7])])
    assert averages.means.tolist() == [[1], [4]]


def test_states_that_the_model_lacks_raise_input_error():
    with pytest.raises(InputError, match="No frame of `data` is in these states of `model`: 0, 1"):
        compute_state_averages(MODEL, ["a", "b"], [1.0, 2.0])
