"""Short trajectories are batched and long ones are split. The code that joins the blocks relies on their order."""

import numpy as np
import pytest

from engine import Dataset, count_transitions, estimate
from engine.data import trajectory_blocks as blocks
from engine.discretization.macrostates import build_macrostate_dataset, compute_macrostates
from engine.passage.concatenation import concatenate_trajectories
from engine.validation.crossings import find_crossings

MIXED_LENGTH_TRAJECTORIES = (np.array([1, 1, 1, 0]), np.repeat([0, 1, 0], 10), np.array([0, 1]))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_FRAMES", 8)


def test_concatenation_keeps_the_order_of_the_trajectories():
    assert (
        concatenate_trajectories(MIXED_LENGTH_TRAJECTORIES).states.tolist()
        == np.concatenate(MIXED_LENGTH_TRAJECTORIES).tolist()
    )


def test_macrostates_relabel_each_trajectory_with_its_own_frames():
    model = estimate(count_transitions(MIXED_LENGTH_TRAJECTORIES))
    partition = compute_macrostates(model, 2)
    lumped = build_macrostate_dataset(Dataset("runs", trajectories=MIXED_LENGTH_TRAJECTORIES), model, partition)
    for relabeled, original in zip(lumped.trajectories, MIXED_LENGTH_TRAJECTORIES, strict=True):
        assert relabeled.tolist() == partition.assignments[original].tolist()


def test_crossings_have_their_frame_and_trajectory_indices():
    model = estimate(count_transitions(MIXED_LENGTH_TRAJECTORIES))
    crossings = find_crossings(
        Dataset("runs", trajectories=MIXED_LENGTH_TRAJECTORIES), model, np.array([-1, 1], np.int8)
    )
    assert crossings.frames.tolist() == [3, 14, 24, 35]
    assert crossings.trajectory_indices.tolist() == [0, 1, 1, 2]
