"""HDF5 files and their links."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from engine import InputError, load
from tests.support.sample_inputs import simulate_states, write_hdf5


def test_hdf5_links_are_followed_and_counted_once(tmp_path):
    runs = simulate_states(3, 100)
    with h5py.File(tmp_path / "part.h5", "w") as file:
        file.update({"group/a": runs[1], "group/b": runs[2]})
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file["run0"] = runs[0]
        file["run1"] = h5py.ExternalLink("part.h5", "/group/a")
        file["run2"] = h5py.ExternalLink("part.h5", "group/b")
        file["run3"] = h5py.SoftLink("/run1")
        file["run4"] = file["run0"]
        file["up"] = h5py.SoftLink("/")
    dataset = load(tmp_path / "all.h5")
    assert_array_equal(dataset.trajectories, runs)
    assert "part.h5" in dataset.notes[-2] and dataset.notes[-1].endswith("read once: run3, run4, up.")


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        (h5py.SoftLink("/absent"), "run1 points to an object that does not exist"),
        (h5py.SoftLink("/run1"), "nesting depth exceeds the limit"),
        (h5py.ExternalLink("absent.h5", "/a"), "run1 points to absent.h5"),
        (h5py.ExternalLink("../outside.h5", "/a"), "not a file in the same directory"),
    ],
)
def test_hdf5_links_that_cannot_be_followed_are_rejected(tmp_path, link, cause):
    (tmp_path / "data").mkdir()
    with h5py.File(tmp_path / "outside.h5", "w") as outside, h5py.File(tmp_path / "data/all.h5", "w") as file:
        outside["a"] = file["run0"] = [0, 1, 0]
        file["run1"] = link
    with pytest.raises(InputError, match=cause):
        load(tmp_path / "data/all.h5")


@pytest.mark.parametrize(
    "arrays", [{"arr_00": [0, 1, 1], "arr_01": [1, 0]}, {"array": [0, 1, 1, 1, 0], "lengths": [3, 2]}]
)
def test_ragged_arrays_are_several_trajectories(tmp_path, arrays):
    with h5py.File(tmp_path / "ragged.h5", "w") as file:
        file.update(arrays)
    assert [labels.tolist() for labels in load(tmp_path / "ragged.h5").trajectories] == [[0, 1, 1], [1, 0]]


def test_hdf5_byte_strings_are_read_as_utf8(tmp_path):
    with h5py.File(tmp_path / "names.h5", "w") as file:
        file["states"] = np.char.encode(["hélice", "β"] * 10, "utf-8")
    assert load(tmp_path / "names.h5").state_names == ("hélice", "β")


@pytest.mark.parametrize("names", [("arr_0", "completed_trajs"), ("Data", "completed_trajectories")])
def test_assignments_are_rows_without_padding(tmp_path, names):
    table = np.array([[0, 1, 1], [1, 0, -1], [-1, -1, -1], [-1, 1, 1], [0, -1, 0]])
    dataset = load(write_hdf5(tmp_path / "states.h5", **dict(zip(names, [table, [1, 1, 0, 1, 1]], strict=True))))
    assert [run.tolist() for run in dataset.trajectories] == [[0, 1, 1], [1, 0], [-1, 1, 1], [0, -1, 0]]
    assert "4 entries of -1" in dataset.notes[1] and "1 row" in dataset.notes[2]
