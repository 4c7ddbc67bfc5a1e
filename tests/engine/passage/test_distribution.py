import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import diags_array, eye_array, kron
from scipy.stats import nbinom

from engine import MarkovModel, mfpt
from engine.models.mfpt import solve_mfpts
from engine.passage.distribution import solve_passage_distribution
from tests.support.transition_matrices import (
    add_stochastic_diagonal,
    build_barrier_energies,
    build_metropolis_chain,
    build_random_sparse_matrix,
    build_random_walk,
    build_state_mask,
)


def test_trapped_probability_is_in_the_tail():
    model = MarkovModel([[1, 0, 0, 0], [0.1, 0.6, 0.3, 0], [0, 0, 0.5, 0.5], [0, 0.5, 0, 0.5]])
    assert solve_mfpts(model, build_state_mask(4, 3)).tolist() == [np.inf, np.inf, 2, 0]
    distribution = solve_passage_distribution(model, np.eye(4)[1], build_state_mask(4, 3))
    assert distribution.mean == np.inf
    assert distribution.tail == pytest.approx(0.25, abs=1e-6)
    assert distribution.probabilities.sum() + distribution.tail == pytest.approx(1)


def compute_survival_stepwise(model, start, target, steps):
    survival, population = [], start
    for _ in range(int(steps[-1]) + 1):
        survival.append(population.sum())
        population = (population @ model.transitions) * ~target
    return np.array(survival)[steps.astype(int)]


@pytest.mark.parametrize(
    "matrix",
    [build_random_walk(12), build_random_sparse_matrix(300), build_random_sparse_matrix(300, reversible=True)],
    ids=["small", "driven", "reversible"],
)
def test_the_distribution_matches_single_steps(matrix):
    model, n = MarkovModel(matrix, lag=5), matrix.shape[0]
    start, target = np.eye(n)[0], build_state_mask(n, n // 2, n // 2 + 1)
    distribution = solve_passage_distribution(model, start, target)
    survival = compute_survival_stepwise(model, start, target, distribution.edges / 5)
    assert_allclose(distribution.probabilities, -np.diff(survival), atol=2e-7)
    assert distribution.tail == pytest.approx(survival[-1], abs=2e-7)


@pytest.mark.parametrize(
    "matrix",
    [
        build_metropolis_chain(build_barrier_energies([20], 20)),
        build_metropolis_chain(build_barrier_energies([45, 40], 10)),
        build_random_walk(10_000),
        build_metropolis_chain(build_barrier_energies([45], 500)),
        *(kron(add_stochastic_diagonal(p * (1 - np.eye(2))), build_random_sparse_matrix(400)) for p in (1e-9, 1e-20)),
    ],
)
def test_slow_distributions_reproduce_the_mfpt(matrix):
    model, n = MarkovModel(matrix), matrix.shape[0]
    mean = mfpt(model, [0], [n - 1])
    edges = np.append(0, np.geomspace(mean / 1e5, 60 * mean, 4000).round())
    distribution = solve_passage_distribution(model, 1.0 * build_state_mask(n, 0), build_state_mask(n, n - 1), edges)
    assert mean > 1e8
    assert distribution.probabilities @ (edges[1:] + edges[:-1]) / 2 == pytest.approx(mean, rel=2e-5)


def test_a_one_way_chain_has_a_negative_binomial_distribution():
    n = 400
    model = MarkovModel(add_stochastic_diagonal(diags_array(np.full(n - 1, 0.3), offsets=1, format="csr")))
    distribution = solve_passage_distribution(model, np.eye(n)[0], build_state_mask(n, n - 1))
    assert_allclose(distribution.probabilities, np.diff(nbinom.cdf(distribution.edges - n + 1, n - 1, 0.3)), atol=2e-7)


@pytest.mark.parametrize("barrier", [0, 8, 40])
def test_a_separable_lattice_has_the_distribution_of_one_row(barrier):
    row = build_metropolis_chain(barrier * np.sin(np.linspace(0, np.pi, 100)))
    chain = MarkovModel((row + eye_array(100)) / 2)
    lattice = MarkovModel((kron(eye_array(45), row) + kron(build_metropolis_chain(np.zeros(45)), eye_array(100))) / 2)
    assert lattice.generator.is_banded
    expected = solve_passage_distribution(chain, np.eye(100)[0], build_state_mask(100, 99))
    result = solve_passage_distribution(
        lattice, 1.0 * build_state_mask(4500, 0), np.tile(build_state_mask(100, 99), 45), expected.edges
    )
    assert result.mean == pytest.approx(expected.mean, rel=1e-10)
    assert_allclose(result.probabilities, expected.probabilities, atol=2e-7)


def test_a_passage_against_a_drift_has_an_exponential_tail():
    n = 5000  # too many to square
    model = MarkovModel(add_stochastic_diagonal(diags_array([0.4, 0.41], offsets=[-1, 1], shape=(n, n), format="csr")))
    result = solve_passage_distribution(
        model, 1.0 * build_state_mask(n, 92), np.arange(n) < 92, np.append(0, np.geomspace(1e8, 1e58, 51))
    )
    escape_probability = 1 - 0.4 / 0.41  # the gambler's ruin
    expected = escape_probability * np.exp(-result.edges[1:] * escape_probability / result.mean)
    assert_allclose(1 - np.cumsum(result.probabilities), expected, atol=2e-7)
