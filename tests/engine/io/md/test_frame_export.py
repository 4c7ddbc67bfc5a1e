"""Structures written from Python."""

import mdtraj
import numpy as np
import pytest

import engine
from engine.data.demos import get_demo_path

TRAJECTORY_PATH = get_demo_path("chignolin-md")
TOPOLOGY_PATH = TRAJECTORY_PATH.with_suffix(".pdb")


@pytest.fixture
def frames():
    data = engine.load(TRAJECTORY_PATH, topology=TOPOLOGY_PATH, skip=100, stride=10)
    states = np.zeros(290, dtype=int)
    states[[3, 50, 200]] = 1
    return engine.list_frames(data, 1, trajectories=states)


def test_structures_are_the_frames_of_the_original_file(frames, tmp_path):
    assert engine.write_structures(frames, tmp_path / "state.xtc").frames.tolist() == [130, 600, 2100]
    expected = mdtraj.load(TRAJECTORY_PATH, top=TOPOLOGY_PATH)[[130, 600, 2100]]
    assert mdtraj.load(tmp_path / "state.xtc", top=TOPOLOGY_PATH).xyz == pytest.approx(expected.xyz, abs=1e-3)


def test_an_existing_file_is_replaced_only_with_force(frames, tmp_path):
    path = tmp_path / "state.pdb"
    path.write_text("original")
    with pytest.raises(engine.InputError, match="force"):
        engine.write_structures(frames, path)
    assert path.read_text() == "original"
    engine.write_structures(frames, path, force=True)
    assert mdtraj.load(path).n_frames == 3


def test_another_suffix_is_rejected(frames, tmp_path):
    with pytest.raises(engine.InputError, match=r"must end in \.pdb or \.xtc"):
        engine.write_structures(frames, tmp_path / "state.csv")
