from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from engine import count_transitions, estimate
from engine.core.errors import MissingDataError
from engine.estimation.msm import MSMEstimator
from tests.support.simulated_trajectories import THREE_WELLS, simulate_equilibrium_trajectory


@pytest.mark.parametrize("trajectory_count", [1, 7, 450])
def test_the_bootstrap_keeps_every_count_and_state(trajectory_count):
    trajectories = np.array_split(simulate_equilibrium_trajectory(THREE_WELLS, 9000) * 5, trajectory_count)
    base = estimate(count_transitions(trajectories, 3))
    bootstrap = MSMEstimator().build_bootstrap_sampler(base, trajectories)
    assert np.array_equal(bootstrap.group_counts.sum(axis=0), base.counts.matrix.ravel()[bootstrap.flat_indices])
    assert bootstrap.group_counts.sum() == base.counts.matrix.sum()
    assert all(bootstrap.build_model(draw).stationary.min() > 0 for draw in islice(bootstrap.iter_draws(0), 5))


@pytest.mark.parametrize("reversible", [True, False])
def test_refitting_gives_the_model_of_the_new_counts(reversible):
    estimator, counts = MSMEstimator(reversible=reversible), np.array([[9.0, 2, 1], [1, 7, 3], [4, 1, 5]])
    refitted = estimator.refit_model(THREE_WELLS, csr_array(counts))
    assert_allclose(refitted.transitions, estimator.fit_counts(counts).transitions)


def test_too_few_segments_are_rejected():
    trajectory = np.array([0, 1, 0])
    with pytest.raises(MissingDataError, match="2 have transitions at a lag of 1, and 3 are required"):
        MSMEstimator().build_bootstrap_sampler(MSMEstimator().fit(trajectory), [trajectory])
