import pytest
from deeptime.markov.msm import MaximumLikelihoodMSM

import engine
from engine.discretization.clustering import cluster_dataset
from engine.discretization.vamp_selection import compute_held_out_vamp2
from tests.support.feature_series import build_feature_dataset, simulate_switch_features


def test_held_out_score_matches_deeptime():
    runs = cluster_dataset(build_feature_dataset(simulate_switch_features()), 5, 2, 10).trajectories
    train, test = ([run, run[::-1].copy()] for run in runs)
    expected = MaximumLikelihoodMSM(lagtime=5).fit_fetch(train).score(test, r=2, dim=3)
    counts = [engine.count_transitions([run], 5).matrix for run in runs]
    assert compute_held_out_vamp2(*counts, mode_count=3) == pytest.approx(expected, rel=1e-6)
