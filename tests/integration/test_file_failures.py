"""Files that change while they are open, or cannot be written."""

import os
import pickle
import resource
import shutil
import subprocess
import sys
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

import engine
from engine.data.trajectory_blocks import TrajectoryBlock
from tests.support.driver import Driver, run_json


@pytest.fixture
def large_path(tmp_path):
    np.save(tmp_path / "large.npy", np.arange(4_200_000) // 7 % 3)
    return tmp_path / "large.npy"


def test_overwriting_a_mapped_file_does_not_change_the_dataset(large_path):
    code = f"""
import engine, numpy
dataset = engine.load({str(large_path)!r})
numpy.save({str(large_path)!r}, [0, 1])
print(type(dataset.trajectories[0]).__name__, engine.count_transitions(dataset).matrix.sum())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["memmap", "4199999.0"]


def test_pickled_block_does_not_read_a_modified_file(large_path):
    block = TrajectoryBlock([engine.load(large_path).trajectories[0][-1000:]])
    assert len(pickle.dumps(block)) < 1000
    np.save(large_path, np.zeros(4_200_001, dtype=int))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(block)).read_frames(), block.read_frames())


def test_insufficient_disk_space_for_a_copy_adds_a_note(large_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert "TMPDIR" in engine.load(large_path).notes[-1]


def test_an_hdf5_file_opens_while_the_caller_has_it_open(tmp_path):
    with h5py.File(tmp_path / "runs.h5", "w") as file:
        file["states"] = [0, 1, 1, 0]
    with h5py.File(tmp_path / "runs.h5"):
        assert engine.load(tmp_path / "runs.h5").trajectories[0].tolist() == [0, 1, 1, 0]


def test_input_may_be_deleted_while_open(tmp_path):
    np.save(tmp_path / "states.npy", np.arange(600) // 7 % 3)
    driver = Driver(tmp_path / "states.npy", "--lag", 1).run_action("add-noise")
    (tmp_path / "states.npy").unlink()
    driver.run_action("longer-lag").save_file(tmp_path / "kept.npz")
    assert run_json("info", tmp_path / "kept.npz")["lag_time"] == driver.workspace.lag > 1


@pytest.mark.parametrize(("command", "name"), [("build", "old.npz"), ("spectrum", "old.csv"), ("info", "old.json")])
def test_full_disk_keeps_the_existing_file(tmp_path, command, name):
    (tmp_path / name).write_text("old")
    result = subprocess.run(
        [sys.executable, "-B", "-m", "msmtui", command, "demo:toy", "-o", tmp_path / name, "--force"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert result.returncode == 2 and result.stderr.count("\n") == 1 and "Nothing was changed" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_read_only_directory_keeps_the_edits(tmp_path):
    tmp_path.chmod(0o500)
    driver = Driver().run_action("add-noise").save_file(tmp_path / "work.npz")
    assert "cannot be written" in driver.message and len(driver.workspace.edits) == 1
