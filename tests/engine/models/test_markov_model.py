import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from engine import (
    InputError,
    MarkovModel,
)
from engine.models.kinetic_model import KineticModel, TransitionMatrixModel
from tests.support.transition_matrices import build_random_sparse_matrix, build_random_walk


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.5]], "square"),
        ([], "square"),
        ([[1, 0], [1]], "real numbers"),
        ([[1j, 0], [0, 1]], "real numbers"),
        ([[0.5, 0.5], [np.nan, 1]], "from state 1 to state 0 is nan"),
        (csr_array([[1.1, -0.1], [0.5, 0.5]]), "from state 0 to state 1 is -0.1"),
        ([[0.5, 0.5], [0.2, 0.7]], "state 1 sums to 0.9"),
    ],
)
def test_invalid_matrices_are_rejected(matrix, message):
    with pytest.raises(InputError, match=message):
        MarkovModel(matrix)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"labels": [1]}, "1 labels"), ({"labels": ["a", "a"]}, "same"), ({"lag": 0}, "positive")],
)
def test_invalid_labels_and_lags_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        MarkovModel([[0.9, 0.1], [0.2, 0.8]], **options)


def test_an_edited_model_references_only_the_root_generator():
    first = MarkovModel(build_random_walk(4), ["a", "b", "c", "d"], lag=5).with_transitions(build_random_walk(4))
    second, first_generator = first.with_transitions(build_random_walk(4)), weakref.ref(first.generator)
    del first
    gc.collect()
    assert first_generator() is None
    assert (second.lag, second.labels.tolist()) == (5, ["a", "b", "c", "d"])


def test_a_small_dense_model_imports_only_numpy():
    script = """
import sys, numpy as np, engine
from engine.passage.distribution import solve_passage_distribution
weights = np.random.default_rng(0).random((300, 300)) ** 40
model = engine.MarkovModel(weights / weights.sum(axis=1)[:, None])
engine.eigenspectrum(model), solve_passage_distribution(model, np.eye(300)[0], np.arange(300) == 7)
print(*{"numba", "scipy"} & set(sys.modules))
"""
    assert not subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip()


TWO_STATES = MarkovModel([[0.9, 0.1], [0.3, 0.7]], ["a", "b"], lag=5)


def test_a_markov_model_satisfies_the_protocols():
    assert isinstance(TWO_STATES, KineticModel)
    assert isinstance(TWO_STATES, TransitionMatrixModel)
    assert not isinstance(TWO_STATES.transitions, KineticModel)


@pytest.mark.parametrize("reversible", [True, False])
def test_timescales_match_numpy(reversible):
    model = MarkovModel(build_random_sparse_matrix(300, reversible=reversible), lag=3)
    moduli = np.sort(np.abs(np.linalg.eigvals(model.dense)))[::-1]
    assert_allclose(model.compute_timescales(4), -3 / np.log(moduli[1:5]), rtol=1e-8)


def test_the_number_of_timescales_is_limited_by_the_number_of_states():
    assert_allclose(TWO_STATES.compute_timescales(9), [-5 / np.log(0.6)])
    assert MarkovModel([[1.0]]).compute_timescales(9).shape == TWO_STATES.compute_timescales(0).shape == (0,)
    with pytest.raises(InputError, match=r"k must be .* not 1\.5"):
        TWO_STATES.compute_timescales(1.5)


def test_propagation_times_are_in_frames():
    expected = [np.linalg.matrix_power(TWO_STATES.dense, steps)[0] for steps in (3, 0, 1)]
    assert_allclose(TWO_STATES.propagate([1, 0], [15, 0, 5]), expected, atol=1e-15)
    assert_allclose(TWO_STATES.propagate([1, 0], 15), expected[0], atol=1e-15, strict=True)
    assert TWO_STATES.propagate([1, 0], []).shape == (0, 2)


@pytest.mark.parametrize(
    ("distribution", "times", "message"),
    [
        ([1, 0], [5, 7], "multiples of the lag, 5 frames, not 7"),
        ([1, 0], 7, "not 7"),
        ([1, 0], [-5], "not -5"),
        ([1, 0], [np.inf], "times must be finite"),
        ([1, 0, 0], [5], r"shape \(3,\), but the model has 2 states"),
        ([1, np.nan], [5], "distribution must be finite"),
        ("a", [5], "distribution must be an array of real numbers"),
    ],
)
def test_invalid_propagation_arguments_are_rejected(distribution, times, message):
    with pytest.raises(InputError, match=message):
        TWO_STATES.propagate(distribution, times)


def test_with_lag_rescales_the_timescales_and_leaves_the_original():
    assert_allclose(TWO_STATES.with_lag(10).compute_timescales(1), [-10 / np.log(0.6)])
    assert TWO_STATES.lag == 5
