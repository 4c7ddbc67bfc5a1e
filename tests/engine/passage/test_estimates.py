import numpy as np
import pytest
from pytest import approx

from engine import MarkovModel, MSMEstimator
from engine.passage.estimates import compute_model_estimates, compute_trajectory_estimates, validate_markov_estimate
from tests.support.passage_models import (
    SHORT_TRAJECTORY,
    build_passage_data,
    compute_point_estimates,
    simulate_lumped_random_walk,
    simulate_random_walk,
)
from tests.support.simulated_trajectories import build_random_walk_model


def compute_verdict(trajectories):
    estimator, data = MSMEstimator(), build_passage_data(trajectories, [0], [3])
    estimates = compute_model_estimates(estimator.fit(trajectories), 0, 3) | compute_trajectory_estimates(
        data, estimator
    )
    return validate_markov_estimate(estimates, data.events)


def test_the_equilibrium_and_the_entry_distribution_give_different_mfpts():
    estimates = compute_model_estimates(build_random_walk_model(4), [0, 1], [3])
    assert (estimates["markov"].frames, estimates["markov_entry"].frames) == approx((22, 20))


def test_history_labels_include_the_first_frame_pair():
    estimator = MSMEstimator(reversible=False)
    forward = compute_point_estimates(SHORT_TRAJECTORY, 0, 2, estimator=estimator)
    backward = compute_point_estimates(SHORT_TRAJECTORY, 2, 0, estimator=estimator)
    assert [forward[key] for key in ("non_markov", "observed", "markov", "naive")] == approx([6, 6, 5.5, 14 / 3])
    assert [backward[key] for key in ("non_markov", "observed", "markov")] == approx([4, 4, 4.5])
    problem = build_passage_data([SHORT_TRAJECTORY], [0], [2]).fit_history_model(1).build_problem()
    distribution = problem.compute_distribution(np.arange(5.0))
    assert distribution.probabilities == approx([0, 2 / 9, 4 / 27, 10 / 81])
    assert distribution.mean == approx(6)


def test_history_labels_recover_the_mfpt_of_a_lumped_chain():
    trajectories = [simulate_lumped_random_walk(2_000_000)]
    estimates = compute_point_estimates(trajectories, 0, 3)
    assert estimates["non_markov"] == approx(24, rel=0.015)
    assert estimates["markov_entry"] == approx(16, rel=0.015)
    assert compute_verdict(trajectories).trusted is False


@pytest.mark.parametrize(("frame_count", "expected"), [(20_000, True), (120, None)])
def test_a_markov_chain_is_trusted_only_with_enough_passages(frame_count, expected):
    assert compute_verdict([simulate_random_walk(20_000, seed=1)[:frame_count]]).trusted is expected


def test_heavy_censoring_makes_the_history_estimate_the_reference():
    assert compute_verdict(list(simulate_random_walk(60_000, seed=2).reshape(-1, 60))).reference == "non_markov"


def test_an_unreachable_target_is_infinite_with_a_reason():
    model = MarkovModel([[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0, 1]])
    assert "never" in compute_model_estimates(model, [2], [0])["markov"].reason
    estimates = compute_model_estimates(model, [0, 1], [2])
    assert estimates["markov"].frames == approx(7)
    assert np.isnan(estimates["markov_entry"].frames)


def test_the_core_set_msm_interpolates_between_the_msm_and_the_direct_count():
    states = simulate_lumped_random_walk(20_000)
    with_all_cores = compute_point_estimates(states, 0, 3, cores=[[0, 1]])
    assert with_all_cores["core_set"] == approx(with_all_cores["markov_entry"])
    assert compute_point_estimates(states, 0, 3)["core_set"] == approx(with_all_cores["observed"], rel=0.01)


def test_villin_folding_and_unfolding_times(public_data):
    trajectories = [np.loadtxt(public_data / "villin" / "macrostates-12.txt", dtype=np.int32)]
    folding, unfolding = (compute_point_estimates(trajectories, *sets, lag=50) for sets in ((12, 1), (1, 12)))
    keys = ("markov", "observed", "core_set")
    expected_folding = [1305.63, 2543.24, 2543.24, 2542.27]
    assert [0.2 * folding[key] for key in (*keys, "non_markov")] == approx(expected_folding, abs=0.006)
    assert [0.2 * unfolding[key] for key in keys] == approx([3300.88, 6603.21, 6628.12], abs=0.006)
    folding_data, unfolding_data = (build_passage_data(trajectories, *sets) for sets in (([12], [1]), ([1], [12])))
    assert 0.2 * folding_data.fit_history_model(2500).compute_mfpt() == approx(3293.70, abs=0.006)
    assert (folding_data.events.complete_count, unfolding_data.events.complete_count) == (34, 33)
