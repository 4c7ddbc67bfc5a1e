import numpy as np
import pytest

import engine
from engine.core.errors import InputError
from engine.discretization.restart_seeds import list_restart_frames
from engine.models.simulation import simulate_state_indices
from engine.sensitivity.adaptive_sampling import compute_sampling_advice
from tests.support.feature_series import build_linear_chain, build_state_dataset


@pytest.fixture(scope="module")
def dataset():
    """State 8 is visited once, and state 9 is never left."""
    trajectory = simulate_state_indices(build_linear_chain(0.3, 0.02, 0.3), 4000, 0, np.random.default_rng(0))
    return build_state_dataset(trajectory, [3, 8, 3], [0, 9, 9])


@pytest.fixture(scope="module")
def model(dataset):
    return engine.estimate(engine.count_transitions(dataset, 1))


def test_seeds_follow_the_advice_and_include_dropped_and_poorly_connected_states(model, dataset):
    seeds = list_restart_frames(model, dataset, 20)
    states, groups = seeds.states, seeds.columns["group"]
    assert len(set(seeds.positions)) == 20
    assert states[groups == "dropped"].tolist() == [9]
    assert states[groups == "poorly connected"].tolist() == [8]
    expected = compute_sampling_advice(model).allocate_runs(18)
    assert np.bincount(states[groups == "advised"], minlength=4).tolist() == expected[:4].tolist()


@pytest.mark.parametrize("count", [1, 2, 3, 4006])
def test_the_requested_number_of_distinct_frames_is_returned(model, dataset, count):
    assert len(set(list_restart_frames(model, dataset, count).positions)) == count


def test_more_seeds_than_frames_raise_input_error(model, dataset):
    with pytest.raises(InputError, match="5,000 seeds are more than the"):
        list_restart_frames(model, dataset, 5000)
