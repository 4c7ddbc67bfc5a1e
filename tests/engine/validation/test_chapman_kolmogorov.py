from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from engine.core.errors import InputError, MissingDataError
from engine.estimation.msm import MSMEstimator
from engine.validation.chapman_kolmogorov import run_ck_test
from tests.support.custom_estimators import FrameCountEstimator, LazyChainEstimator, simulate_telegraph_process
from tests.support.simulated_trajectories import (
    THREE_WELLS,
    simulate_equilibrium_trajectory,
    simulate_mislabeled_trajectory,
)


def expand_intervals(test, half_width):
    return replace(
        test,
        predicted_low=test.predicted - half_width,
        predicted_high=test.predicted + half_width,
        estimated_low=test.estimated - half_width,
        estimated_high=test.estimated + half_width,
    )


def test_the_connected_set_may_change_with_the_lag():
    trajectories = [[0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 1, 0], [1, 2, 1]]
    test = run_ck_test(trajectories, 1, MSMEstimator(reversible=False), sets=[0, 1, 2], multiples=[2], n_samples=0)
    assert test.predicted[0, 0] == approx(np.array([34, 26, 3]) / 63)
    assert test.estimated[0, 0] == approx([1 / 3, 2 / 3, 0])
    assert np.isnan(test.estimated[0, 2]).all()
    assert test.verdicts[2] == "undecided"


def test_markovian_data_pass():
    test = run_ck_test(simulate_equilibrium_trajectory(THREE_WELLS, 200_000), sets=[0, 1], n_samples=0)
    assert (test.lag, test.verdicts) == (1, ["passes"] * 3)
    assert test.predicted[-1] == approx(np.linalg.matrix_power(THREE_WELLS.dense, test.times[-1]), abs=0.03)
    assert repr(test).startswith("<CKTest of 3 sets at lag 1: passes, largest deviation 0.0")


def test_a_deviation_fails_only_if_the_intervals_are_disjoint():
    test = run_ck_test(simulate_mislabeled_trajectory(100_000), 1, sets=[0, 1], n_samples=0)
    assert (expand_intervals(test, 0.01).verdict, expand_intervals(test, 0.5).verdict) == ("fails", "undecided")


def test_a_model_without_a_transition_matrix_is_propagated_and_refitted():
    states = np.tile([0, 1], 500)
    test = run_ck_test(states, estimator=FrameCountEstimator(lag=2, lag_coefficient=3), sets=[0], multiples=[1, 5])
    times = np.array([2, 10])
    assert test.predicted[:, 0, 0] == approx((1 + np.exp(-times / 16)) / 2)
    assert test.estimated[:, 0, 0] == approx((1 + np.exp(-times / (10 + 3 * times))) / 2)
    with pytest.raises(MissingDataError, match="not a TwoStateRateModel"):
        run_ck_test(states, estimator=FrameCountEstimator())


def test_the_curves_and_their_intervals_use_the_given_count_estimator():
    states = simulate_telegraph_process(200_000)
    test = run_ck_test(states, 1, LazyChainEstimator(), sets=[0], multiples=[20], n_samples=20)
    for values in (test.predicted_low, test.predicted, test.predicted_high):
        assert values[0, 0, 0] == approx((1 + 0.98**20) / 2, abs=0.015)
    for values in (test.estimated_low, test.estimated, test.estimated_high):
        assert values[0, 0, 0] == approx((3 + 0.96**20) / 4, abs=0.015)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lag": 4, "sets": [0]}, "twice the lag, but the longest has 8 frames"),
        ({"lag": 0}, "not 0"),
        ({"sets": [[0, 1], [1]]}, "several have 1"),
        ({"sets": [[0, 1]]}, "at least two sets"),
        ({"sets": [0, []]}, r"sets\[1\] set is empty"),
        ({"sets": [0], "n_macrostates": 2}, "either"),
        ({"multiples": []}, "multiples is empty"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        run_ck_test([0, 0, 1, 1, 0, 1, 0, 0], **options)
