import numpy as np
import pytest

from engine import InputError, MarkovModel, MSMEstimator
from engine.validation.crossings import count_crossings
from tests.support.custom_estimators import simulate_telegraph_process
from tests.support.simulated_trajectories import build_random_walk_model


def test_two_state_crossings_are_the_changes_of_state():
    states = np.array(["u", "f"])[simulate_telegraph_process(5000)]
    crossings = count_crossings(MSMEstimator().fit(states), states)
    assert crossings.frames.tolist() == (np.flatnonzero(states[1:] != states[:-1]) + 1).tolist()
    assert crossings.is_well_sampled


def test_excursions_and_trajectory_boundaries_are_not_crossings():
    crossings = count_crossings(build_random_walk_model(3), [[0, 1, 0, 1, 2, 1, 2], [0, 9, 2]])
    assert (crossings.frames.tolist(), crossings.trajectory_indices.tolist()) == ([4, 9], [0, 1])
    assert sorted(crossings.direction_counts) == [0, 2]
    assert not crossings.is_well_sampled


def test_a_mode_that_the_model_lacks_is_rejected():
    with pytest.raises(InputError, match="at most 1, the number of states less one, not 2"):
        count_crossings(MarkovModel([[0.9, 0.1], [0.1, 0.9]]), [0, 1], mode=2)
