import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.core.errors import InputError
from engine.discretization.frame_index import index_frames
from engine.discretization.frame_lists import list_frames, list_transition_frames
from tests.support.driver import run_json
from tests.support.feature_series import build_state_dataset


@given(st.lists(st.lists(st.integers(-1, 3), min_size=1, max_size=25), min_size=1, max_size=4), st.integers(1, 3))
def test_the_frames_of_a_transition_match_its_count(trajectories, lag):
    trajectories = [*trajectories, [0] * lag + [1] * lag]
    index = index_frames(build_state_dataset(*trajectories))
    before, after = list_transition_frames(index, 0, 1, lag).members
    expected = sum(pair == (0, 1) for run in trajectories for pair in zip(run, run[lag:], strict=False))
    assert len(before) == expected
    assert (index.get_trajectory_indices(before) == index.get_trajectory_indices(after)).all()


def test_count_selects_evenly_spaced_frames_of_each_state():
    assert list_frames([7] * 100 + [9] * 2, [7, 9], count=4).frames.tolist() == [12, 37, 62, 87, 100, 101]


def test_named_sets_of_string_labels_form_the_groups():
    frames = list_frames([["a", "b", "c"], ["c", "a"]], {"ends": ["a", "c"], "middle": "b"})
    assert frames.columns["group"].tolist() == ["ends"] * 4 + ["middle"]
    assert frames.states.tolist() == ["a", "c", "c", "a", "b"]
    assert (frames.trajectory_indices.tolist(), frames.frames.tolist()) == ([0, 0, 1, 1, 0], [0, 2, 0, 1, 1])


def test_new_states_of_a_subsampled_dataset_give_indices_in_the_file(tmp_path):
    np.save(path := tmp_path / "run.npy", np.random.default_rng(0).normal(size=(100, 2)))
    states = np.arange(18) % 6
    frames = list_frames(engine.load(path, skip=10, stride=5), 1, trajectories=[states])
    assert (frames.files.tolist(), frames.frames.tolist()) == ([str(path)] * 3, [15, 45, 75])


def test_frames_match_the_command():
    expected = run_json("frames", "demo:chignolin", "--stride", 25, "--state", "misfolded", "--count", 5)["frames"]
    assert list_frames(engine.load("demo:chignolin", stride=25), "misfolded", count=5).to_records() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"states": 5}, "5"),
        ({"states": {"set": [0, 5]}}, "5"),
        ({"states": []}, "`states` is empty"),
        ({"states": 0, "count": 0}, "`count` must be an integer of at least 1"),
        ({"states": 0, "trajectories": [0, 1]}, "`trajectories` has 1 trajectories, but `data` has 2"),
        ({"states": 0, "trajectories": [[0, 1], [0, 1]]}, "Trajectory 0 has 2 frames in `trajectories`, but 3"),
    ],
)
def test_invalid_arguments_raise_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        list_frames(build_state_dataset([0, 1, 0], [1, 1]), **arguments)
