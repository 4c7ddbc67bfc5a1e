import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import diags_array, kron

from engine import MarkovModel, eigenspectrum, mfpt
from engine.linalg.eigensolver import choose_eigensolvers
from engine.linalg.warm_start import EigenMethod
from engine.models.spectrum import compute_eigenvalues
from tests.support.eigenpairs import assert_valid_eigenpairs
from tests.support.transition_matrices import (
    HighPrecisionReference,
    add_stochastic_diagonal,
    break_detailed_balance,
    build_barrier_energies,
    build_metropolis_chain,
    build_random_sparse_matrix,
    build_random_walk,
)


def assert_matches_numpy(matrix, k=10):
    model = MarkovModel(matrix)
    spectrum = eigenspectrum(model, k)
    assert_valid_eigenpairs(model, spectrum)
    expected = np.sort(np.abs(np.linalg.eigvals(model.dense)))[::-1][:k]
    assert_allclose(np.abs(spectrum.eigenvalues), expected, atol=1e-10)
    assert_allclose(compute_eigenvalues(MarkovModel(matrix), k).gaps, spectrum.gaps, atol=1e-10)
    return model


@pytest.mark.parametrize("heights", [[45, 0], [45, 28, 12], [90, 44, 30]])
@pytest.mark.parametrize("reversible", [True, False])
def test_gaps_across_high_barriers_match_high_precision_arithmetic(heights, reversible):
    matrix = build_metropolis_chain(build_barrier_energies(heights, 6))
    matrix = matrix.toarray() if reversible else break_detailed_balance(matrix)
    model, expected = MarkovModel(matrix), HighPrecisionReference(matrix).compute_gaps()
    for spectrum in (eigenspectrum(model, 6), compute_eigenvalues(model, 6)):
        assert_allclose(spectrum.gaps.real[1:], expected.real[1:6], rtol=1e-10)


@pytest.mark.parametrize("reversible", [True, False])
@pytest.mark.parametrize("coupling", [1e-7, 1e-12, 1e-20])
def test_a_large_model_that_is_nearly_disconnected(reversible, coupling):
    switch = add_stochastic_diagonal(coupling * np.array([[0, 3.0], [1, 0]]))
    model = MarkovModel(kron(switch, build_random_sparse_matrix(400, reversible=reversible)))
    assert eigenspectrum(model).gaps[1] == pytest.approx(4 * coupling, rel=1e-10, abs=0)
    assert model.stationary[:400].sum() == pytest.approx(0.25, rel=1e-10)
    assert mfpt(model, range(400), range(400, 800)) == pytest.approx(1 / (3 * coupling), rel=1e-10)


def test_a_long_random_walk_has_its_closed_form_gaps():
    model = MarkovModel(build_random_walk(10_000))
    spectrum = eigenspectrum(model)
    assert_allclose(spectrum.gaps, np.sin(np.pi * np.arange(10) / 20_000) ** 2, rtol=1e-10)
    assert_valid_eigenpairs(model, spectrum)


def test_a_long_chain_with_drift_has_its_closed_form_gaps():
    n, up, down = 7000, 0.42, 0.4
    model = MarkovModel(add_stochastic_diagonal(diags_array([down, up], offsets=[-1, 1], shape=(n, n), format="csr")))
    gaps = up + down - 2 * np.sqrt(up * down) * np.cos(np.pi * np.arange(1, 10) / n)
    spectrum = eigenspectrum(model)
    assert_allclose([spectrum.gaps[1:], compute_eigenvalues(model).gaps[1:]], [gaps, gaps], rtol=1e-10)
    assert_valid_eigenpairs(model, spectrum)


def test_a_long_periodic_chain_has_negative_modes_among_its_slowest():
    n = 3000
    off_diagonal = diags_array([[1, *[0.5] * (n - 2)], [*[0.5] * (n - 2), 1]], offsets=[1, -1])
    slowest = np.cos(np.pi / (n - 1))
    assert_allclose(eigenspectrum(MarkovModel(off_diagonal), 4).eigenvalues, [1, -1, slowest, -slowest], atol=1e-12)


def test_repeated_eigenvalues_are_all_found():
    assert_matches_numpy(kron(kron(build_random_walk(8), build_random_walk(8)), build_random_walk(8)))


@pytest.mark.parametrize("reversible", [True, False])
def test_sparse_models_match_numpy(reversible):
    assert_matches_numpy(build_random_sparse_matrix(500, reversible=reversible))


def test_negative_modes_of_a_large_model():
    assert_matches_numpy(kron([[0.01, 0.99], [0.99, 0.01]], build_random_sparse_matrix(200, reversible=True)))


def test_arnoldi_takes_over_on_a_disk_of_complex_eigenvalues():
    weights = np.random.default_rng(0).random((710, 710))
    model = assert_matches_numpy(weights / weights.sum(axis=1)[:, None])
    assert model.generator.warm_start.method is EigenMethod.ARNOLDI


@given(st.integers(2, 12), st.integers(0, 1000), st.booleans())
def test_small_random_models_match_numpy(n, seed, symmetric):
    weights = np.random.default_rng(seed).random((n, n)) ** 4
    weights = weights + weights.T if symmetric else weights
    assert_matches_numpy(weights / weights.sum(axis=1)[:, None], n)


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        (build_random_sparse_matrix(100), "DENSE"),
        (build_random_sparse_matrix(200, reversible=True), "DENSE"),
        (build_random_sparse_matrix(500, reversible=True), "CHEBYSHEV DENSE"),
        (build_random_sparse_matrix(1000), "CHEBYSHEV ARNOLDI DENSE"),
        (build_random_walk(7000), "TRIDIAGONAL SHIFT_INVERT CHEBYSHEV ARNOLDI"),
    ],
)
def test_the_eigensolvers_are_chosen_by_size_and_structure(matrix, expected):
    model = MarkovModel(matrix)
    methods = choose_eigensolvers(model.generator, 10, model.stationary if model.reversible else None)
    assert [method.name for method in methods] == expected.split()


def test_shift_invert_iteration_takes_over_on_a_clustered_spectrum():
    size = 7000  # too large for the dense solver
    ring = diags_array([0.25] * 4, offsets=[1, -1, size - 1, 1 - size], shape=(size, size))
    model = MarkovModel(add_stochastic_diagonal(ring))
    expected = np.sin(np.pi * np.array([0, 1, 1, 2, 2]) / size) ** 2
    assert_allclose(eigenspectrum(model, 5).gaps, expected, rtol=1e-10)
    assert model.generator.warm_start.method is EigenMethod.SHIFT_INVERT


def test_the_result_does_not_depend_on_whether_numba_is_imported():
    script = """
import sys, numpy as np, engine
from tests.support.transition_matrices import build_random_sparse_matrix
if sys.argv[1] == "True":
    import numba
print(engine.eigenspectrum(build_random_sparse_matrix(300).toarray()).gaps.tolist())
"""
    outputs = [
        subprocess.run([sys.executable, "-c", script, str(has_numba)], capture_output=True, check=True).stdout
        for has_numba in (False, True)
    ]
    assert outputs[0] == outputs[1]
