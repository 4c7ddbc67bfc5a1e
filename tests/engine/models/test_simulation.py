import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import InputError, MarkovModel
from engine.models.simulation import simulate_trajectory
from tests.support.simulated_trajectories import THREE_WELLS


def test_transition_frequencies_match_the_matrix():
    model = MarkovModel(THREE_WELLS.transitions, labels=[10, 20, 30])
    trajectory = simulate_trajectory(model, 200_000, start=20)
    assert (len(trajectory), trajectory[0]) == (200_000, 20)
    counts = np.histogram2d(trajectory[:-1], trajectory[1:], bins=[5, 15, 25, 35])[0]
    assert_allclose(counts / counts.sum(axis=1, keepdims=True), model.transitions, atol=0.005)


def test_the_first_state_is_drawn_from_the_stationary_distribution():
    first_states = [simulate_trajectory(THREE_WELLS, 1, seed=seed)[0] for seed in range(1000)]
    assert_allclose(np.bincount(first_states) / 1000, [0.4, 0.2, 0.4], atol=0.05)


def test_the_seed_determines_the_trajectory():
    first, repeated, other = (simulate_trajectory(THREE_WELLS, 500, seed=seed).tolist() for seed in (1, 1, 2))
    assert first == repeated != other


@pytest.mark.parametrize(
    ("arguments", "message"), [({"n_steps": 0}, "n_steps must be"), ({"start": 7}, "state 7"), ({"seed": -1}, "seed")]
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        simulate_trajectory(THREE_WELLS, **{"n_steps": 5, **arguments})
