"""Matrices stored as rows of (i, j, value)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine import InputError, load
from engine.io.loading import as_dataset
from tests.support.sample_inputs import THREE_STATE_MATRIX

THREE_STATE_COUNTS = np.array([[90, 7, 0], [6, 50, 3], [0, 4, 20]])


def build_edge_list(matrix, first_label=0):
    rows, columns = np.nonzero(matrix)
    return np.column_stack([rows + first_label, columns + first_label, matrix[rows, columns]])


@pytest.mark.parametrize("matrix", [THREE_STATE_MATRIX, THREE_STATE_MATRIX.T])
def test_edge_list_of_probabilities_is_a_transition_matrix(write, matrix):
    edges = build_edge_list(matrix, first_label=1)
    for saved in (edges, edges.T):
        model = load(write(saved, "edges.npy")).model
        assert model.labels.tolist() == [1, 2, 3]
        assert_allclose(model.dense, THREE_STATE_MATRIX)


def test_edge_list_of_counts_requires_kind(write):
    path = write(build_edge_list(THREE_STATE_COUNTS), "edges.npy")
    with pytest.raises(InputError, match=r'i, j, value.*kind="counts"'):
        load(path)
    assert_array_equal(load(path, kind="counts").counts.matrix.toarray(), THREE_STATE_COUNTS)


def test_two_integer_features_and_a_real_one_are_not_an_edge_list():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.integers(5, size=(200, 2)), rng.random(200)])
    assert_array_equal(as_dataset(table).features.arrays[0], table)
