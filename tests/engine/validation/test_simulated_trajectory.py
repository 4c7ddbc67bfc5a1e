import numpy as np
from pytest import approx

import engine
from engine.validation.simulated_trajectory import SimulatedTrajectory

MODEL = engine.MarkovModel(np.array([[0.9, 0.1], [0.2, 0.8]]), lag=5)


def test_estimates_converge_to_the_model():
    trajectory = SimulatedTrajectory(MODEL, 100_000, start=1, seed=0)
    assert trajectory.compute_histogram(100_000) == approx([2 / 3, 1 / 3], abs=0.015)
    assert trajectory.estimate_slowest_timescale(100_000) == approx(-5 / np.log(0.7), rel=0.05)


def test_one_step_gives_the_start_state_and_no_timescale():
    trajectory = SimulatedTrajectory(MODEL, 100, start=1, seed=0)
    assert trajectory.compute_histogram(1).tolist() == [0, 1]
    assert np.isnan(trajectory.estimate_slowest_timescale(1))
