"""Seeded models of many shapes against LAPACK, deeptime and mpmath, before and after an edit."""

import mpmath
import numpy as np
import pytest
import scipy.sparse
from pytest import approx

import engine
from engine.perturbation.matrix_edits import SetEntry
from engine.perturbation.mode_tracking import track_modes


def normalize_rows(weights):
    return weights / weights.sum(axis=1, keepdims=True)


def draw_sparse_weights(n, rng):
    return rng.random((n, n)) * (rng.random((n, n)) < 5 / n) + 0.1 * np.roll(np.eye(n), 1, axis=1) + np.eye(n)


def build_path(n, rng):
    off_diagonal = np.diag(1 + 0.1 * rng.random(n - 1), 1)
    return normalize_rows(off_diagonal + off_diagonal.T + 2 * np.eye(n))


def make_path_of_cycles(period, stay_probability=0.0):
    cycle = (1 - stay_probability) * np.roll(np.eye(period), 1, axis=1) + stay_probability * np.eye(period)
    return lambda n, rng: np.kron(build_path(n // period, rng), cycle)


def make_path_with_cycle(length):
    def build_weights(n, rng):
        matrix = build_path(n, rng)
        matrix[:length] = np.pad(np.roll(np.eye(length), 1, axis=1), ((0, 0), (0, n - length)))
        matrix[length - 1, length] = 1e-5
        return matrix

    return build_weights


def assert_matches_lapack(model, spectrum):
    exact = np.linalg.eigvals(model.dense)
    assert np.abs(spectrum.eigenvalues[:, None] - exact).min(axis=1).max() < 1e-8
    assert spectrum.left @ model.dense == approx(spectrum.eigenvalues[:, None] * spectrum.left, abs=1e-5)
    assert model.stationary @ model.dense == approx(model.stationary, rel=1e-9)
    return np.sort(np.abs(exact))[::-1]


@pytest.mark.parametrize("reversible", [False, True])
@pytest.mark.parametrize("n", [3, 40, 270])
def test_random_sparse_models_before_and_after_an_edit(n, reversible):
    weights = draw_sparse_weights(n, np.random.default_rng(n))
    model = engine.MarkovModel(scipy.sparse.csr_array(normalize_rows(weights + weights.T * reversible)))
    spectrum = engine.eigenspectrum(model)
    assert np.abs(spectrum.eigenvalues) == approx(assert_matches_lapack(model, spectrum)[:10], abs=1e-9)
    edited = SetEntry(1, n - 1, 0.3).apply_to_model(model, model)
    assert_matches_lapack(edited, track_modes(edited, spectrum))


@pytest.mark.parametrize(
    "build_weights",
    [
        make_path_of_cycles(3),
        make_path_of_cycles(3, stay_probability=1e-4),
        make_path_with_cycle(7),
        make_path_with_cycle(40),
    ],
)
def test_slow_oscillations_on_a_long_chain_are_found(build_weights):
    model = engine.MarkovModel(normalize_rows(build_weights(301, np.random.default_rng([301, 0]))))
    spectrum = engine.eigenspectrum(model)
    assert np.abs(spectrum.eigenvalues) == approx(assert_matches_lapack(model, spectrum)[:10], abs=1e-9)


@pytest.mark.filterwarnings("ignore:Using eigenvalues with non-zero imaginary part")
@pytest.mark.parametrize("reversible", [False, True])
def test_estimates_agree_with_deeptime(reversible):
    markov = pytest.importorskip("deeptime.markov.msm")
    counts = np.ceil(30 * draw_sparse_weights(25, np.random.default_rng(3)))
    expected = markov.MaximumLikelihoodMSM(reversible=reversible, maxerr=1e-13).fit_fetch(counts)
    model = engine.estimate(counts, reversible)
    assert model.dense == approx(expected.transition_matrix, abs=1e-9)
    assert engine.eigenspectrum(model).timescales == approx(expected.timescales(9))
    assert engine.mfpt(model, [0, 4], [7, 9]) == approx(expected.mfpt([0, 4], [7, 9]))


@pytest.mark.parametrize("seed", range(4))
def test_rates_over_thirty_decades_agree_with_mpmath(seed):
    rng, n = np.random.default_rng(seed), 7
    off_diagonal = 10 ** rng.uniform(-30, -1, (n, n)) * (1 - np.eye(n))
    model = engine.MarkovModel(off_diagonal + np.diag(1 - off_diagonal.sum(axis=1)))
    with mpmath.workdps(90):
        generator = mpmath.diag([mpmath.fsum(row) for row in off_diagonal.tolist()]) - mpmath.matrix(
            off_diagonal.tolist()
        )
        gaps = sorted(float(abs(gap)) for gap in mpmath.eig(generator, right=False))
        time = float(mpmath.lu_solve(generator[1:, 1:], mpmath.ones(n - 1, 1))[0])
    assert np.sort(np.abs(engine.eigenspectrum(model).gaps))[1:] == approx(gaps[1:], rel=1e-8, abs=0)
    assert engine.mfpt(model, 1, 0) == approx(time, rel=1e-10)
