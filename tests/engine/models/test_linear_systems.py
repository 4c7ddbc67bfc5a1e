import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import MarkovModel
from engine.models.linear_systems import solve_absorbing
from tests.support.transition_matrices import build_random_sparse_matrix, build_state_mask


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("n", [100, 900])
def test_absorbing_solves_match_numpy(n, transpose):
    model, absorbing = MarkovModel(build_random_sparse_matrix(n)), build_state_mask(n, 3, 50)
    rhs = np.column_stack([np.ones(n), np.eye(n)[7], np.random.default_rng(0).normal(size=n)])
    system = (np.eye(n) - model.dense)[~absorbing][:, ~absorbing]
    expected = np.linalg.solve(system.T if transpose else system, rhs[~absorbing])
    result = solve_absorbing(model, absorbing, rhs, transpose)
    assert_allclose(result[~absorbing], expected, rtol=1e-10, atol=1e-9)
    assert not result[absorbing].any()
