import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from engine import MarkovModel
from tests.support.transition_matrices import build_random_sparse_matrix, build_random_walk


@pytest.mark.parametrize(
    "matrix",
    [
        build_random_walk(5),
        build_random_walk(300),
        build_random_sparse_matrix(300),
        csr_array(np.roll(np.eye(200), 1, axis=1)),
    ],
)
def test_propagation_matches_matrix_powers(matrix):
    model, steps = MarkovModel(matrix), [7, 0, 1, 150, 4001]
    start = np.eye(model.n_states)[1]
    expected = [start @ np.linalg.matrix_power(model.dense, step) for step in steps]
    assert_allclose(model.propagate(start, steps), expected, atol=2e-7)


@pytest.mark.parametrize("self_probability", [0, 0.5])
def test_a_traveling_wave_is_resolved_at_a_single_late_time(self_probability):
    matrix, start = (
        self_probability * np.eye(200) + (1 - self_probability) * np.roll(np.eye(200), 1, axis=1),
        np.eye(200)[8],
    )
    assert_allclose(
        MarkovModel(matrix).propagate(start, [1003])[0],
        start @ np.linalg.matrix_power(matrix, 1003),
        atol=2e-7,
    )


def test_propagation_into_a_periodic_set():
    ring = np.roll(np.eye(200), 1, axis=1)
    ring[:4] = np.eye(200)[[1, 0, 0, 2]]
    ring[5] = (np.eye(200)[3] + np.eye(200)[5]) / 2
    start = np.eye(200)[5]
    assert_allclose(MarkovModel(ring).propagate(start, [333])[0], start @ np.linalg.matrix_power(ring, 333), atol=2e-7)


def test_propagation_over_1e20_lags():
    populations = MarkovModel([[1, 1e-20], [1e-20, 1]]).propagate(np.array([1.0, 0]), np.array([1e20]))
    assert_allclose(populations[0, 0], (1 + np.exp(-2)) / 2, rtol=1e-12)
