import numpy as np
import pytest

from engine.linalg.laplacian import UndirectedGraph, solve_laplacian


def test_the_laplacian_solve_matches_least_squares():
    rng = np.random.default_rng(0)
    tails, heads = np.triu_indices(12, 1)
    weights, rhs = rng.uniform(0.1, 9, len(tails)), np.arange(12) - 5.5
    incidence = np.eye(12)[tails] - np.eye(12)[heads]
    solution = solve_laplacian(UndirectedGraph(12, tails.astype("u4"), heads.astype("u4")), weights, rhs)
    expected = np.linalg.lstsq(incidence.T @ (weights[:, None] * incidence), rhs)[0]
    assert solution - solution.mean() == pytest.approx(expected, abs=1e-5)
