"""The closed-form derivatives, against finite differences and against extended precision."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import engine
from engine.models.markov_model import MarkovModel
from engine.sensitivity import derivatives
from tests.support.reference_models import (
    build_barrier_chain,
    build_metropolis_chain,
    build_random_model,
    compute_dense_left_vector,
    compute_mpmath_sensitivities,
    with_rescaled_entry,
)


@pytest.fixture(params=["direct", "gram"])
def distance_method(request, monkeypatch):
    if request.param == "gram":
        monkeypatch.setattr(derivatives, "_MAX_DIRECT_STATES", 0)
        monkeypatch.setattr(derivatives, "_LEADING_DIRECTIONS", 2)


def fit_quartic_sensitivities(model, mode):
    """The method of Weber and Pande: solve at increments of each entry, and fit a quartic to each component."""
    spectrum, n = engine.eigenspectrum(model, model.n_states), model.n_states
    eigenvalue, reference, steps = spectrum.eigenvalues[mode], spectrum.left[mode], np.linspace(0, 2e-3, 7)
    values = np.empty((n, n))
    for i, j in np.ndindex(n, n):
        matrices = [with_rescaled_entry(model.dense, i, j, model.dense[i, j] + step) for step in steps]
        vectors = [compute_dense_left_vector(matrix, eigenvalue, reference, mode == 0) for matrix in matrices]
        values[i, j] = 2 / n**2 * np.linalg.norm(np.polyfit(steps, np.array(vectors), 4)[-2]) ** 2
    return values


def evaluate_scalar_observable(matrix, observable, mode=None, source=None, target=None):
    if observable == "mfpt":
        return np.log(engine.mfpt(matrix, source, target))
    spectrum = engine.eigenspectrum(matrix, len(matrix))
    return spectrum.eigenvalues[mode] if observable == "eigenvalue" else np.log(spectrum.timescales[mode - 1])


@pytest.mark.parametrize("reversible", [True, False])
@pytest.mark.parametrize("mode", range(4))
def test_eigenvector_matches_quartic_fits(reversible, mode):
    model = build_random_model(6, seed=1, reversible=reversible)
    assert_allclose(engine.sensitivities(model, mode), fit_quartic_sensitivities(model, mode), rtol=1e-6)


def test_complex_modes_match_mpmath():
    model = build_random_model(6, seed=1)
    modes = np.flatnonzero(engine.eigenspectrum(model, 6).eigenvalues.imag)
    assert len(modes) >= 2
    for mode in modes:
        assert_allclose(engine.sensitivities(model, mode), compute_mpmath_sensitivities(model, mode), rtol=1e-11)


@pytest.mark.parametrize("mode", [0, 1, 2])
def test_smallest_sensitivities_match_mpmath(distance_method, mode):
    model = build_barrier_chain(15)
    assert_allclose(engine.sensitivities(model, mode), compute_mpmath_sensitivities(model, mode), rtol=1e-6)


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("barrier_kt", [25, 35, 45])
def test_values_for_a_high_barrier_are_accurate_or_nan(distance_method, barrier_kt, mode):
    model = build_barrier_chain(barrier_kt)
    values, expected = engine.sensitivities(model, mode), compute_mpmath_sensitivities(model, mode)
    is_resolved = ~np.isnan(values)
    assert is_resolved.flat[expected.argmax()]
    assert_allclose(values[is_resolved], expected[is_resolved], rtol=1e-3)


def test_entry_near_one_causes_no_cancellation(distance_method):
    matrix = build_random_model(5).dense.copy()
    matrix[0] = [1e-13, 1 - 4e-13, 3e-13, 0, 0]
    model = MarkovModel(matrix)
    assert_allclose(engine.sensitivities(model, 0), compute_mpmath_sensitivities(model, 0), rtol=1e-3)


def test_exact_zeros_are_reported_as_zero():
    assert not engine.sensitivities([[0.9, 0.1], [0.2, 0.8]], 1).any()  # the eigenvector is always (1, −1) / √2
    values = engine.sensitivities(build_metropolis_chain(np.zeros(3)), 1)  # state 1 is a node of the eigenvector
    assert not values[1].any()
    assert values[0].all()


def test_two_states_with_tiny_rates_match_the_analytic_result():
    forward, backward = 3e-15, 1e-15
    gradient = np.array([[backward], [forward]]) / (forward + backward) ** 2 * np.ones(2)
    assert_allclose(engine.sensitivities([[1 - forward, forward], [backward, 1 - backward]], 0), gradient**2)


@pytest.mark.parametrize(
    "arguments",
    [
        *({"observable": kind, "mode": mode} for kind in ("eigenvalue", "timescale") for mode in (1, 2, 3)),
        {"observable": "mfpt", "source": 0, "target": 3},
        {"observable": "mfpt", "source": [0, 1], "target": [3, 4]},
    ],
)
def test_scalar_observable_matches_central_differences(arguments):
    matrix, step = build_random_model(5, seed=1, density=1).dense, 1e-6
    gradient = np.empty((5, 5))
    for i, j in np.ndindex(5, 5):
        upper, lower = (
            evaluate_scalar_observable(with_rescaled_entry(matrix, i, j, matrix[i, j] + offset), **arguments)
            for offset in (step, -step)
        )
        gradient[i, j] = abs(upper - lower) / (2 * step)
    values = np.nan_to_num(engine.sensitivities(matrix, **arguments))  # an exact 0 may be unresolved
    assert_allclose(values, 2 / 25 * gradient**2, rtol=1e-5, atol=1e-14)


@given(st.integers(3, 8), st.integers(0, 1000), st.integers(0, 1))
def test_permuting_the_states_permutes_the_sensitivities(n, seed, mode):
    model, order = build_random_model(n, seed, reversible=True), np.random.default_rng(seed).permutation(n)
    expected = engine.sensitivities(model, mode)[np.ix_(order, order)]
    assert_allclose(engine.sensitivities(MarkovModel(model.sparse[order][:, order]), mode), expected, rtol=1e-6)
