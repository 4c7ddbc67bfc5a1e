"""Arrays, lists and dicts, in memory and in pickles."""

import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import engine
from engine import InputError, load
from engine.io.loading import as_dataset
from tests.support.sample_inputs import THREE_STATE_MATRIX, simulate_features, simulate_states

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("extra", [{}, {"centers": np.zeros((5, 2))}])
def test_list_of_runs_in_a_pickled_dict_is_read(write, extra):
    runs = simulate_states(2, 100)
    content = {"dtrajs": list(runs), "lag": 5, "options": {"seed": 1}, "tags": {"a"}, **extra}
    dataset = load(write(pickle.dumps(content), "data.pkl"))
    assert_array_equal(dataset.trajectories, runs)
    assert dataset.lag == 5 and dataset.notes[-1] == "These entries were not used: options, tags."


def test_lists_of_states_and_features_in_a_dict_are_paired():
    runs, features = simulate_states(2, 100), simulate_features(2, 100, 2, time_axis=1)
    dataset = as_dataset({"states": list(runs), "features": list(features), "feature_names": ["a", "b"]})
    assert_array_equal(dataset.trajectories, runs)
    assert_array_equal(dataset.features.arrays, features)
    assert dataset.features.names == ("a", "b")


def test_several_lists_of_runs_require_a_model_name(write):
    runs = simulate_states(4, 100)
    path = write(pickle.dumps({"wild": list(runs[:2]), "mutant": list(runs[2:]), "lag": 3}), "data.pkl")
    with pytest.raises(InputError, match="`model`: wild, mutant"):
        load(path)
    dataset = load(path, model="mutant")
    assert_array_equal(dataset.trajectories, runs[2:])
    assert dataset.lag == 3


def test_in_memory_objects_convert_to_datasets():
    assert_allclose(as_dataset(THREE_STATE_MATRIX).model.dense, THREE_STATE_MATRIX)
    assert_allclose(as_dataset(THREE_STATE_MATRIX.tolist()).model.dense, THREE_STATE_MATRIX)
    assert_allclose(as_dataset(scipy.sparse.csr_matrix(THREE_STATE_MATRIX)).model.dense, THREE_STATE_MATRIX)
    assert as_dataset([0, 1, 1]).trajectories[0].tolist() == [0, 1, 1]
    assert len(as_dataset([np.array([0, 1]), np.array([1, 0])]).trajectories) == 2
    assert len(as_dataset([[0, 1, 1], [1, 0]]).trajectories) == 2
    both = as_dataset([np.arange(30) % 2, RNG.normal(size=(30, 2))])
    assert len(both.trajectories) == len(both.features.arrays) == len(both.origins) == 1
    counts = engine.count_transitions([0, 0, 1, 1, 0, 0, 1], lag=2)
    assert as_dataset(counts).lag == as_dataset(engine.estimate(counts)).lag == 2
    with pytest.raises(InputError, match="type object"):
        as_dataset(object())


def test_ragged_object_array_is_several_trajectories(write):
    ragged = np.array([np.array([0, 1, 1]), np.array([1, 0])], dtype=object)
    assert [labels.tolist() for labels in load(write(ragged, "runs.npy")).trajectories] == [[0, 1, 1], [1, 0]]
