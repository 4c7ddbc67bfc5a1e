import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.core.errors import InputError
from engine.models.markov_model import MarkovModel
from engine.perturbation import first_order
from engine.perturbation.first_order import ComparedValues, compute_first_order, convert_gaps_to_timescales
from engine.perturbation.matrix_edits import SetEntry
from engine.perturbation.noise import AddNoise
from tests.support.reference_models import (
    build_barrier_chain,
    build_random_model,
    compute_dense_eigensystem,
    compute_dense_left_vector,
    with_rescaled_entry,
)


def test_result_matches_a_dense_eigendecomposition():
    base = MarkovModel(build_barrier_chain(2, n=6).dense, lag=5)
    edited = with_rescaled_entry(base.dense, 2, 3, 0.2)
    eigenvalues, left, right = compute_dense_eigensystem(base.dense)
    predicted = eigenvalues + np.diag(left @ (edited - base.dense) @ right)
    expected = np.array([eigenvalues, predicted, compute_dense_eigensystem(edited)[0]])[:, :3]

    result = compute_first_order(base, SetEntry(2, 3, 0.2), mode=2, k=1)
    assert_allclose(result.eigenvalues, expected)
    assert_allclose(result.timescales, -5 / np.log(expected[:, 1:]))
    expected_vector = compute_dense_left_vector(edited, expected[2, 2], result.left_vector.base, is_stationary=False)
    assert_allclose(result.left_vector.exact, expected_vector)
    assert result.eigenvalue_error == pytest.approx(abs(predicted[2] - expected[2, 2]) / np.ptp(expected[::2, 2]))


@pytest.mark.parametrize("is_iterative", [False, True])
@pytest.mark.parametrize("reversible", [True, False])
@pytest.mark.parametrize("mode", range(4))
def test_error_is_of_second_order(monkeypatch, is_iterative, reversible, mode):
    if is_iterative:
        monkeypatch.setattr(first_order, "MAX_UNBLOCKED_SIZE", 0)
    base = build_random_model(12, seed=2, reversible=reversible, density=0.2)
    errors = []
    for mean in (1e-1, 1e-2):
        result = compute_first_order(base, AddNoise(mean=mean, std=0, percent=20), mode=mode, k=5)
        errors.append([np.abs(values.first_order - values.exact).max() for values in (result.gaps, result.left_vector)])
    assert_allclose(np.divide(*errors), 100, rtol=0.05)


def test_tiny_gap_keeps_its_relative_precision():
    result = compute_first_order(MarkovModel([[1, 3e-20], [1e-20, 1]]), SetEntry(0, 1, 5e-20))
    assert_allclose(result.gaps.first_order, [0, 6e-20], rtol=1e-12)


def test_timescale_is_nan_for_an_eigenvalue_that_is_nan_or_outside_the_unit_circle():
    timescales = convert_gaps_to_timescales(np.array([0.5, -0.01, 2.5, np.nan]), 2)
    assert_allclose(timescales, [2 / np.log(2), np.nan, np.nan, np.nan])


def test_first_order_error_is_a_fraction_of_the_exact_change():
    assert ComparedValues(*np.array([1.0, 1.3, 1.2])).first_order_error == pytest.approx(0.5)
    assert ComparedValues(*np.zeros((3, 2))).first_order_error == 0


@pytest.mark.parametrize(("name", "value"), [("mode", 4), ("mode", -1), ("k", 0)])
def test_invalid_argument_is_named_in_the_error(name, value):
    with pytest.raises(InputError, match=f"`{name}`"):
        compute_first_order(build_random_model(4), AddNoise(), **{name: value})
