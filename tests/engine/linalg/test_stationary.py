import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from engine import MarkovModel
from tests.support.transition_matrices import (
    HighPrecisionReference,
    break_detailed_balance,
    build_barrier_energies,
    build_metropolis_chain,
    build_random_sparse_matrix,
)


@pytest.mark.parametrize("store", [np.asarray, csr_array])
@pytest.mark.parametrize("reversible", [True, False])
def test_populations_across_a_45_kt_barrier(store, reversible):
    matrix = build_metropolis_chain(build_barrier_energies([45], 20))
    matrix = matrix.toarray() if reversible else break_detailed_balance(matrix)
    model = MarkovModel(store(matrix))
    assert model.reversible == reversible
    assert_allclose(model.stationary, HighPrecisionReference(matrix).compute_stationary(), rtol=1e-12)


def test_a_large_nonreversible_model_is_stationary_in_every_state():
    model = MarkovModel(build_random_sparse_matrix(3000))
    assert not model.reversible
    assert_allclose(model.stationary @ model.transitions, model.stationary, rtol=1e-10)


def test_a_long_chain_has_boltzmann_populations_by_either_method():
    energies = build_barrier_energies([45, 30], 5000)
    expected = np.exp(-energies) / np.exp(-energies).sum()
    for known in (None, False):
        assert_allclose(
            MarkovModel(build_metropolis_chain(energies), reversible=known).stationary, expected, rtol=1e-10
        )


def test_a_cycle_with_symmetric_sparsity_is_not_reversible():
    assert not MarkovModel([[0.7, 0.2, 0.1], [0.1, 0.7, 0.2], [0.2, 0.1, 0.7]]).reversible


def test_closed_sets_are_weighted_by_their_absorption_probabilities():
    assert_allclose(MarkovModel([[1, 0, 0], [0.1, 0.6, 0.3], [0, 0, 1]]).stationary, [5 / 12, 0, 7 / 12])
