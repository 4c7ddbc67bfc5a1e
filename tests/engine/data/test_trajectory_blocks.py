import pickle

import numpy as np
import pytest

from engine.data import trajectory_blocks as blocks
from engine.data.trajectory_blocks import to_state_indices


@pytest.mark.parametrize("spacing", [1, 10**12])
def test_state_indices(spacing):
    frames = np.array([7, -1, 2, 5, 9, -3]) * spacing
    assert to_state_indices(frames, np.array([2, 7]) * spacing).tolist() == [1, -1, 0, -1, -1, -1]


def test_state_indices_by_name():
    assert to_state_indices(np.array([0, 1, 2, -1]), np.array(["c", "a"]), ("a", "b", "c")).tolist() == [1, -1, 0, -1]


def test_a_memory_mapped_block_is_pickled_by_reference(tmp_path):
    table = np.random.default_rng(0).integers(0, 9, (3, 50_000), dtype=np.int16)
    np.save(tmp_path / "runs.npy", table)
    mapped = np.load(tmp_path / "runs.npy", mmap_mode="r")
    (block,) = blocks.split_into_blocks([mapped[1, 7::3], mapped[2], table[0, :5]], lag=1)
    pickled = pickle.dumps(block)
    assert len(pickled) < 1000
    assert np.array_equal(pickle.loads(pickled).read_frames(), np.concatenate([table[1, 7::3], table[2], table[0, :5]]))
