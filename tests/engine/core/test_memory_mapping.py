"""No process maps a file that another can rewrite."""

import os
import pickle

import numpy as np
import pytest

import engine
from engine.core.errors import InputError
from engine.core.memory_mapping import SourceFileError, find_memmap
from engine.core.parallel import use_executor
from engine.data.trajectory_blocks import TrajectoryBlock
from engine.estimation import counting
from engine.io import numpy_files
from engine.io.request import ReadRequest

STATES = np.random.default_rng(0).integers(5, size=10_000)


@pytest.fixture
def states_file(tmp_path):
    np.save(tmp_path / "states.npy", STATES)
    return tmp_path / "states.npy"


def read_as_large_file(path):
    return numpy_files.read_npy(path, ReadRequest(min_mapped_bytes=0))


def test_without_a_temporary_directory_the_file_is_read_into_memory(states_file, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(states_file.with_name("absent")))
    dataset = read_as_large_file(states_file)
    assert find_memmap(dataset.trajectories[0]) is None
    os.truncate(states_file, 0)
    np.testing.assert_array_equal(dataset.trajectories[0], STATES)
    assert "held in memory" in dataset.notes[-1]


def test_file_too_large_for_memory_and_for_tmpdir_is_rejected(states_file, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(states_file.with_name("absent")))
    monkeypatch.setattr(numpy_files, "MAX_ARRAY_BYTES", 1000)
    with pytest.raises(InputError, match="Set TMPDIR"):
        read_as_large_file(states_file)


@pytest.mark.parametrize("selection", [slice(None), slice(7, 9001, 3), slice(1, None, 100), slice(None, None, -1)])
def test_unpickled_block_does_not_depend_on_the_file(states_file, selection):
    block = pickle.loads(pickle.dumps(TrajectoryBlock([read_as_large_file(states_file).trajectories[0][selection]])))
    assert find_memmap(block.parts[0]) is None
    os.truncate(states_file, 0)
    np.testing.assert_array_equal(block.read_frames(), STATES[selection])


@pytest.mark.parametrize(
    "modify_file", [os.unlink, lambda path: os.truncate(path, 1001), lambda path: np.save(path, STATES[::-1])]
)
def test_frames_are_counted_locally_if_the_file_changes_before_a_worker_reads_it(states_file, monkeypatch, modify_file):
    def map_on_mock_cluster(function, tasks, *shared):
        serialized_task = pickle.dumps(next(tasks))
        modify_file(states_file)
        with pytest.raises(SourceFileError) as raised:
            pickle.loads(serialized_task)
        raise raised.value

    monkeypatch.setattr(counting, "MIN_TASK_FRAMES", 1000)
    os.utime(states_file, (0, 0))  # A rewrite within one clock tick would keep the modification time.
    dataset = read_as_large_file(states_file)
    with use_executor(map_on_mock_cluster):
        counts = engine.count_transitions(dataset)
    np.testing.assert_array_equal(counts.matrix, np.bincount(5 * STATES[:-1] + STATES[1:]).reshape(5, 5))
