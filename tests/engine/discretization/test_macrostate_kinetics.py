import numpy as np
import pytest

import engine
from engine.core.errors import InputError
from engine.discretization.macrostate_kinetics import compute_macrostate_kinetics
from engine.discretization.macrostates import compute_macrostates
from engine.models.coarse_graining import build_local_equilibrium_model
from tests.support.feature_series import build_linear_chain


def test_two_states_match_the_closed_form():
    model = engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]], lag=5)
    kinetics = compute_macrostate_kinetics(model, compute_macrostates(model))
    np.testing.assert_allclose(kinetics.free_energies, [0, np.log(2)])
    np.testing.assert_allclose(kinetics.rates, [[0, 0.02], [0.04, 0]])
    np.testing.assert_allclose(kinetics.mfpts, [[0, 50], [25, 0]])


def test_rates_do_not_count_recrossings():
    """The boundary lies between two barrier states that interconvert rapidly."""
    stationary = np.array([1, 1e-3, 1e-3, 0.5])
    flux = np.diag([1e-5, 4e-4, 1e-5], 1)
    matrix = (flux + flux.T) / stationary[:, None]
    model = engine.MarkovModel(matrix + np.diag(1 - matrix.sum(axis=1)))
    partition = compute_macrostates(model, 2)
    rates = compute_macrostate_kinetics(model, partition).rates
    assert rates.sum() * engine.eigenspectrum(model, 2).timescales[0] == pytest.approx(1, rel=0.01)
    boundary_model = build_local_equilibrium_model(model, partition.assignments, partition.names)
    assert boundary_model.transitions[0, 1] > 50 * rates[0, 1]


def test_nonadjacent_macrostates_have_a_zero_rate_and_a_finite_mfpt():
    model = build_linear_chain(0.3, 0.001, 0.3, 0.002, 0.3)
    partition = compute_macrostates(model, 3)
    left, _, right = partition.assignments[::2]
    kinetics = compute_macrostate_kinetics(model, partition)
    assert kinetics.rates[left, right] == 0
    assert kinetics.mfpts[left, right] == pytest.approx(engine.mfpt(model, [0, 1], [4, 5]))


def test_the_partition_of_another_model_raises_input_error():
    with pytest.raises(InputError, match="`model` has 3 states, but `macrostates` has 2"):
        compute_macrostate_kinetics(build_linear_chain(0.1, 0.2), compute_macrostates(build_linear_chain(0.1)))
