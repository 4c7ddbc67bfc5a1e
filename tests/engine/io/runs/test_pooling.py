"""Pooling the trajectories of several files."""

import numpy as np
import pytest

from engine import InputError, load
from tests.support.sample_inputs import list_runs

RNG = np.random.default_rng(0)


def test_named_states_are_matched_across_files(write):
    dataset = load([write("b\nc\nb\n", "1.txt"), write("a\nb\n-1\na\nb\n", "2.txt")])
    assert (dataset.state_names, list_runs(dataset)) == (("a", "b", "c"), [[1, 2, 1], [0, 1, -1, 0, 1]])


def test_states_and_features_of_equal_lengths_are_one_dataset(write):
    states, features = write(np.arange(30) % 3, "s.npy"), write(RNG.normal(size=(30, 2)), "x.npy")
    dataset = load([states, features])
    assert len(dataset.trajectories) == len(dataset.features.arrays) == len(dataset.origins) == 1
    with pytest.raises(InputError, match=r"s\.npy has 30 frames and y\.npy has 29"):
        load([states, write(RNG.normal(size=(29, 2)), "y.npy")])


def test_features_are_matched_by_name(write):
    paths = write("time,a,b\n0,0.5,1.5\n1,0.5,1.5\n", "1.csv"), write("time,b,a\n0,1.5,0.5\n1,1.5,0.5\n", "2.csv")
    assert [array.tolist() for array in load(paths).features.arrays] == [[[0.5, 1.5]] * 2] * 2


@pytest.mark.parametrize(
    ("one", "other", "cause"),
    [
        (RNG.normal(size=(30, 2)), RNG.normal(size=(30, 3)), "b has 3 features, but a has 2"),
        (np.arange(30) % 2, np.eye(2), "b: The input is a matrix"),
        ("A\nB\nA\n", "0\n1\n0\n", "a names its states, but b numbers them"),
        ("time_ps,x\n0,.5\n1,.5\n", "time_ps,x\n0,.5\n2,.5\n", "b has a frame every 2ps"),
        ("time_ps,x\n0,.5\n1,.5\n", "time_ps,y\n0,.5\n1,.5\n", "b has the feature y"),
    ],
)
def test_incompatible_files_are_rejected(write, one, other, cause):
    with pytest.raises(InputError, match=cause):
        load([write(one, "a"), write(other, "b")])
