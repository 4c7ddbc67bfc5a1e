import pytest

from engine.validation.lag_scan import scan_lags
from engine.validation.lag_selection import choose_lag
from tests.support.custom_estimators import FrameCountEstimator, simulate_telegraph_process
from tests.support.simulated_trajectories import (
    THREE_WELLS,
    simulate_equilibrium_trajectory,
    simulate_mislabeled_trajectory,
)


def test_markovian_data_get_the_shortest_lag():
    choice = choose_lag(simulate_equilibrium_trajectory(THREE_WELLS, 50_000))
    assert (choice.lag, choice.is_converged) == (1, True)


def test_mislabeled_states_get_a_lag_that_recovers_the_timescale():
    states = simulate_mislabeled_trajectory(400_000)
    choice = choose_lag(states)
    at_lag_one, at_chosen_lag = scan_lags(states, [1, choice.lag]).timescales[:, 0]
    assert choice.is_converged
    assert at_lag_one < 10 < 75 < at_chosen_lag < 100


@pytest.mark.parametrize("states", [[0, 0], [0, 1] * 20, [3] * 50, [0, 1, 2, 3], [-1, -1, -1]])
def test_data_without_slow_processes_get_lag_one(states):
    choice = choose_lag(states)
    assert (choice.lag, choice.is_converged) == (1, False)


def test_the_lag_choice_uses_the_given_estimator():
    states = simulate_telegraph_process(5000)
    assert choose_lag(states).is_converged
    assert not choose_lag(states, FrameCountEstimator(lag_coefficient=20)).is_converged
