import numpy as np
from pytest import approx

from engine import MSMEstimator
from engine.core.progress import run_to_completion
from engine.passage.convergence import MFPTScan, choose_scan_lags, scan_mfpts_by_lag, scan_mfpts_by_length
from engine.passage.passage_times import compute_passage_convergence
from tests.support.passage_models import build_passage_data, compute_point_estimates, simulate_lumped_random_walk


def select_point(scan, index):
    return {key: times[index] for key, times in scan.times.items()}


def test_scans_match_estimates_from_scratch():
    trajectories = [simulate_lumped_random_walk(length, seed) for length, seed in ((1600, 0), (1600, 1), (500, 3))]
    data, estimator = build_passage_data(trajectories, [0], [3]), MSMEstimator(lag=2)
    by_length = run_to_completion(scan_mfpts_by_length(data, estimator))
    by_lag = run_to_completion(scan_mfpts_by_lag(data, (1, 5, 5000), estimator))
    assert by_length.points[7] == 800
    prefixes = [states[:800] for states in trajectories]
    assert select_point(by_length, 7) == approx(compute_point_estimates(prefixes, 0, 3, lag=2))
    assert select_point(by_lag, 1) == approx(compute_point_estimates(trajectories, 0, 3, lag=5))
    assert np.isnan(by_lag.times["markov"][2])


def test_the_public_scans_contain_the_estimates_from_all_data():
    states = simulate_lumped_random_walk(2000)
    by_length, by_lag = compute_passage_convergence(states, 0, 3, lag=4)
    expected = approx(compute_point_estimates(states, 0, 3, lag=4))
    assert select_point(by_length, -1) == expected
    assert select_point(by_lag, by_lag.points.tolist().index(4)) == expected


def test_the_scanned_lags_include_the_model_lag_and_fit_the_trajectories():
    assert 7 in choose_scan_lags(7, 12)
    assert max(choose_scan_lags(7, 400)) <= 100


def test_the_range_ignores_undefined_values_and_the_drift_requires_defined_ones():
    scan = MFPTScan(np.arange(4), {"early": np.array([np.nan, 2, 12, 10]), "late": np.array([1, 1, np.inf, 1])})
    assert (scan.compute_range_ratio("early"), scan.compute_drift("early")) == approx((6, 0.2))
    assert np.isnan(scan.compute_drift("late"))
