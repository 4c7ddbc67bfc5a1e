"""Orientation, percentages and closed sets of square matrices."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import engine
from engine import InputError, load
from engine.io.loading import as_dataset
from tests.support.driver import run_json
from tests.support.sample_inputs import THREE_STATE_MATRIX


def build_metastable_matrix(rng, state_count, exit_scale):
    rates = exit_scale * rng.random((state_count, state_count)) / state_count
    return rates + np.diag(1 - rates.sum(axis=1))


@pytest.mark.parametrize(
    ("array", "expected_note"),
    [
        (THREE_STATE_MATRIX, "rows sum to 1"),
        (THREE_STATE_MATRIX.T, "transposed"),
        (1.004 * THREE_STATE_MATRIX, "rescaled"),
        (THREE_STATE_MATRIX.astype("f4"), ""),
    ],
)
def test_probabilities_in_any_convention_give_one_model(write, array, expected_note):
    dataset = load(write(array, "t.npy"))
    assert_allclose(dataset.model.dense, THREE_STATE_MATRIX, atol=1e-7)
    assert expected_note in " ".join(dataset.notes)
    assert dataset.lag is None


def test_tiny_probabilities_are_kept_exactly(write):
    matrix = np.array([[1 - 3e-15, 3e-15], [1e-15, 1 - 1e-15]])
    assert_allclose(load(write(matrix, "t.npy")).model.stationary, [0.25, 0.75], rtol=1e-12)


@pytest.mark.parametrize("counts", [np.array([[5, 1], [2, 7]]), np.array([[5.5, 0.5], [0.5, 7.25]])])
def test_integer_or_large_entries_are_counts(write, counts):
    dataset = load(write(counts, "c.npy"))
    assert dataset.model is None
    assert_array_equal(dataset.counts.matrix, counts)


def test_metastable_column_stochastic_matrix_is_transposed(write):
    result = run_json("info", write("0.999 0.005\n0.001 0.995\n"))
    assert_allclose(result["stationary"], [5 / 6, 1 / 6])


@pytest.mark.parametrize("store", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(("dtype", "exit_scale"), [("f8", 1e-2), ("f8", 1e-12), ("f4", 1e-4)])
def test_both_orientations_give_the_same_model(store, dtype, exit_scale):
    rng = np.random.default_rng(0)
    for state_count in (2, 3, 10, 50):
        matrix = build_metastable_matrix(rng, state_count, exit_scale)
        for saved in (matrix, matrix.T):
            assert_allclose(as_dataset(store(saved.astype(dtype))).model.dense, matrix, rtol=1e-6)


def test_rounded_matrix_is_oriented_correctly_or_rejected():
    rng = np.random.default_rng(0)
    opened_count = 0
    for state_count in rng.integers(2, 8, 100):
        matrix = build_metastable_matrix(rng, state_count, 0.01).round(4)
        for saved in (matrix, matrix.T):
            try:
                assert_allclose(as_dataset(saved).model.dense, matrix, rtol=1e-3)
                opened_count += 1
            except InputError as error:
                assert 'kind="transitions"' in str(error)
    assert opened_count >= 190


def test_ambiguous_orientation_is_rejected_until_the_kind_is_given():
    matrix = np.array([[0.998, 0.003], [0.001, 0.998]])
    with pytest.raises(InputError, match=r'equally well.*kind="transitions"'):
        as_dataset(matrix)
    assert as_dataset(matrix, kind="transitions").model.stationary[0] == pytest.approx(0.25, abs=1e-3)


def test_doubly_stochastic_matrix_is_read_by_rows():
    ring = 0.7 * np.eye(5) + 0.2 * np.roll(np.eye(5), 1, axis=1) + 0.1 * np.roll(np.eye(5), -1, axis=1)
    dataset = as_dataset(ring)
    assert_allclose(dataset.model.dense, ring)
    assert "Rows were taken as the origin" in dataset.notes[0]


def test_unvisited_state_does_not_decide_the_orientation():
    model = as_dataset(np.array([[0.999, 0.005, 0], [0.001, 0.995, 0], [0, 0, 0]])).model
    assert_allclose(model.stationary, [5 / 6, 1 / 6])
    assert model.dropped_labels.tolist() == [2]


@pytest.mark.parametrize("matrix", [[[90, 10], [20, 80]], [[90, 20], [10, 80]], [[90.5, 9.5], [9.5, 91]]])
def test_counts_that_sum_to_100_are_not_taken_as_percentages(matrix):
    with pytest.raises(InputError, match='kind="counts"` or `kind="transitions"'):
        as_dataset(matrix)
    assert_array_equal(as_dataset(matrix, kind="counts").counts.matrix, matrix)


def test_fractional_percentages_are_probabilities():
    assert_allclose(as_dataset([[99.5, 0.5], [1.25, 98.75]]).model.dense, [[0.995, 0.005], [0.0125, 0.9875]])


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([[0, 12.5, 80.1], [30.2, 0, 60.7], [41.9, 8.3, 0]], "passage times"),
        ([[9.5, 0.05, 0], [0.2, 0.7, 0.1], [0, 0.4, 0.6]], "state 0 sums to 9.55"),
        ([[90.5, 9.5, 0], [20.1, 7.9, 10], [0, 40.2, 59.8]], "sum to 100: that of state 1 sums to 38"),
        ((THREE_STATE_MATRIX - np.eye(3)).T, "rates"),
    ],
)
def test_other_square_matrices_are_not_taken_as_counts(matrix, cause):
    with pytest.raises(InputError, match=cause):
        as_dataset(matrix)


@pytest.mark.parametrize("lag", [1, 500])
@pytest.mark.parametrize("has_diagonal", [True, False])
def test_counts_of_many_states_load(lag, has_diagonal):
    rng = np.random.default_rng(0)
    labels = rng.choice(30, 3000, p=rng.dirichlet(np.ones(30))).repeat(4)
    counts = np.zeros((30, 30))
    np.add.at(counts, (labels[:-lag], labels[lag:]), 1)
    counts *= has_diagonal | ~np.eye(30, dtype=bool)
    assert_array_equal(as_dataset(counts).counts.matrix, counts)


def test_competing_absorbing_states_are_all_kept(write):
    path = write("1 0 0 0\n0.1 0.6 0.3 0\n0 0 1 0\n0 0 0 1\n")
    model = load(path).model
    assert (model.labels.tolist(), model.dropped_labels.tolist()) == ([0, 1, 2], [3])
    assert "3 of its 4 states" in model.notes[0] and "2 competing closed sets" in model.notes[1]
    assert engine.mfpt(model, [1], [0, 2]) == pytest.approx(2.5)
    assert_allclose(run_json("info", path)["stationary"], [1.25 / 3, 0, 1.75 / 3])
