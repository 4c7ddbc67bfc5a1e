import numpy as np
import pytest
from pytest import approx

from engine import Dataset, InputError, MSMEstimator
from engine.passage.passage_times import compute_pairwise_mfpts, estimate_passage_times
from tests.support.custom_estimators import FrameCountEstimator, LazyChainEstimator
from tests.support.passage_models import SHORT_TRAJECTORY, simulate_random_walk
from tests.support.simulated_trajectories import build_random_walk_model


def test_the_result_maps_six_keys_to_estimates_and_accepts_named_states():
    times = estimate_passage_times(np.array(["u", "i", "f"])[SHORT_TRAJECTORY], "u", "f", lag=1)
    assert list(times) == ["markov", "markov_entry", "non_markov", "core_set", "naive", "observed"]
    assert (times["observed"].estimate, times.naive.estimate) == approx((6, 14 / 3))
    assert (times.passage_count, times.censored_count, times.trusted) == (1, 1, None)
    assert np.isnan(times.observed.low) and "need 5 passages" in times.observed.reason
    assert "lag" not in times
    assert repr(times).startswith("<PassageTimes in frames, from 1 passage: markov ")


def test_without_a_passage_each_trajectory_estimate_has_a_reason():
    times = estimate_passage_times([[0, 0, 1, 0, 1], [1, 2, 2, 1, 1]], 0, 2, lag=1, n_samples=0)
    assert np.isfinite(times.markov.estimate)
    for key in ("non_markov", "core_set", "naive", "observed"):
        assert np.isnan(times[key].estimate) and times[key].reason


def test_one_way_passages_are_counted_but_give_no_history_estimate():
    times = estimate_passage_times([[0, 0, 1, 2, 2, 1], [1, 1, 0, 0]], 0, 2, lag=1, n_samples=0)
    assert times.observed.estimate == 3
    assert "both ways" in times.non_markov.reason


def test_the_lag_is_the_argument_or_the_estimator_lag_or_the_stored_one():
    data = Dataset("stored", trajectories=(simulate_random_walk(500),), lag=3)
    options = [{}, {"estimator": MSMEstimator(lag=2)}, {"estimator": MSMEstimator(lag=2), "lag": 4}]
    assert [estimate_passage_times(data, 0, 3, n_samples=0, **keywords).lag for keywords in options] == [3, 2, 4]


def test_the_estimates_and_their_intervals_use_the_given_estimator():
    states = simulate_random_walk(5000)
    plain, lazy = (estimate_passage_times(states, 0, 3, 1, item, n_samples=20) for item in (None, LazyChainEstimator()))
    for key, factor in {"markov": 2, "markov_entry": 2, "core_set": 2, "observed": 1}.items():
        assert (lazy[key].estimate, lazy[key].high) == approx((factor * plain[key].estimate, factor * plain[key].high))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "`lag` is required"),
        ({"lag": 0}, "not 0"),
        ({"lag": 1, "n_samples": 1.5}, "n_samples"),
        ({"lag": 1, "cores": [[1], [1]]}, "cores must not overlap"),
        ({"lag": 1, "cores": [[9]]}, "no state 9"),
        ({"estimator": FrameCountEstimator()}, "fits transition counts"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        estimate_passage_times(SHORT_TRAJECTORY, 0, 2, **options)


def test_pairwise_mfpts_of_a_random_walk():
    mfpts = compute_pairwise_mfpts(build_random_walk_model(4), [[0], [1], [3]], estimate="markov")
    assert mfpts == approx(np.array([[np.nan, 4, 24], [12, np.nan, 20], [24, 12, np.nan]]), nan_ok=True)
    assert compute_pairwise_mfpts(build_random_walk_model(4), [[0, 1], 3])[0, 1] == approx(20)


def test_pairwise_mfpts_by_direct_count():
    model = MSMEstimator().fit(SHORT_TRAJECTORY)
    mfpts = compute_pairwise_mfpts(model, [0, 2], estimate="observed", data=SHORT_TRAJECTORY)
    assert (mfpts[0, 1], mfpts[1, 0]) == (6, 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimate": "best"}, "not 'best'"),
        ({"estimate": "naive"}, "needs trajectories"),
        ({"sets": [[0, 1]]}, "at least two"),
        ({"sets": [[0, 1], [1]]}, "must not overlap"),
        ({"sets": 3}, "sequence of sets"),
    ],
)
def test_invalid_pairwise_arguments_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        compute_pairwise_mfpts(build_random_walk_model(4), **options)
