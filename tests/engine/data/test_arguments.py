"""Conversion of the public `data` argument."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from engine import Dataset, InputError
from engine.data.arguments import to_features, to_state_trajectories
from engine.data.dataset import Features

TABLE = np.arange(6.0).reshape(3, 2)


@pytest.mark.parametrize(
    ("data", "expected_shapes"),
    [(TABLE, [(3, 2)]), (TABLE.tolist(), [(3, 2)]), (TABLE[:, 0], [(3, 1)]), ([TABLE, TABLE[:2]], [(3, 2), (2, 2)])],
)
def test_arrays_convert_to_non_periodic_features(data, expected_shapes):
    features = to_features(data)
    assert [array.shape for array in features.arrays] == expected_shapes
    assert features.arrays[0][:, 0].tolist() == [0, 2, 4]
    assert features.periods == (0,) * len(features.names)


def test_features_are_not_copied():
    features = Features((TABLE,), ("phi", "psi"), (360, 360))
    assert to_features(Dataset("run", features=features)) is to_features(features) is features
    assert np.shares_memory(to_features(TABLE).arrays[0], TABLE)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (Dataset("run"), "run has none"),
        ([], r"not empty.*shape \(0,\)"),
        (["a", "b"], "real numbers"),
        ([[1, 2], [3]], "rows differ in length"),
        ([TABLE, TABLE.T], "Trajectory 1 has 3 features, but the first has 2"),
        ([TABLE, np.array([[0, 0], [0, np.inf]])], "Feature 1 is inf at frame 1 of trajectory 1"),
    ],
)
def test_invalid_features_are_rejected(data, cause):
    with pytest.raises(InputError, match=cause):
        to_features(data)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([0, 1, -1], [[0, 1, -1]]),
        (np.array([[0], [1]]), [[0, 1]]),
        (np.array([[0, 1], [1, 1]]), [[0, 1], [1, 1]]),
        ([[0, 1, 1], np.array([2])], [[0, 1, 1], [2]]),
    ],
)
def test_integer_labels_convert_to_vectors(data, expected):
    arrays, state_names = to_state_trajectories(data)
    assert ([array.tolist() for array in arrays], state_names) == (expected, None)


def test_string_labels_become_indices_into_sorted_names():
    arrays, state_names = to_state_trajectories([["open", "closed"], ["bent", "open"]])
    assert_array_equal(arrays, [[2, 1], [0, 2]])
    assert state_names == ("bent", "closed", "open")


def test_dataset_keeps_its_state_names():
    labels = np.array([1, 0])
    (array,), state_names = to_state_trajectories(Dataset("run", trajectories=(labels,), state_names=("b", "a")))
    assert array is labels and state_names == ("b", "a")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (Dataset("run"), "run has no trajectories"),
        ({"a": [0]}, "not a dict"),
        ([TABLE], r"trajectory 0 has shape \(3, 2\)"),
        (["a", None], "all integers or all strings"),
    ],
)
def test_invalid_state_trajectories_are_rejected(data, cause):
    with pytest.raises(InputError, match=cause):
        to_state_trajectories(data)
