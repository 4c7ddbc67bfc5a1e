"""One run that occurs twice, as a copy or under two labelings."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from engine import InputError, load
from engine.data.dataset import Dataset, Features
from engine.data.origins import Origin
from engine.io.runs.duplicates import remove_duplicate_trajectories
from tests.support.sample_inputs import get_series, simulate_signal, write_table


def simulate_ring(run_count, frame_count, state_count=12, transition_probability=0.3, seed=0):
    """Return independent random walks that all start in state 0, one a row."""
    probabilities = [transition_probability / 2, 1 - transition_probability, transition_probability / 2]
    steps = np.random.default_rng(seed).choice([-1, 0, 1], (run_count, frame_count), p=probabilities)
    return steps.cumsum(axis=1) % state_count


def build_dataset(runs, features=None):
    origins = tuple(Origin(f"/data/run{index}.npy") for index in range(len(features or runs)))
    table = Features(tuple(features), ("x", "y"), (0, 0)) if features else None
    return Dataset("", features=table, trajectories=tuple(runs), origins=origins)


@pytest.mark.parametrize("layout", ["arrays", "rows", "columns"])
def test_microstates_and_macrostates_of_one_run_are_rejected(tmp_path, layout):
    (micro,) = simulate_ring(1, 2000)
    path = tmp_path / "run.npz"
    content = {"arrays": [micro // 4, micro], "rows": [[micro // 4, micro]], "columns": [np.c_[micro // 4, micro]]}
    np.savez(path, *content[layout])
    with pytest.raises(InputError, match=r"states of run\.npz \(.*0\) are a function of those of run\.npz \(.*1\)"):
        remove_duplicate_trajectories(load(path, kind="states"))
    selected = load(path, kind="states", model="arr_1" if layout == "arrays" else "1")
    assert_array_equal(selected.trajectories, [micro])


def test_two_labelings_are_found_among_thousands_of_runs():
    micro = simulate_ring(2000, 300)
    with pytest.raises(InputError, match="two labelings"):
        remove_duplicate_trajectories(
            build_dataset([run for pair in zip(micro // 3, micro, strict=True) for run in pair])
        )


def test_renumbered_states_and_core_sets_are_labelings():
    (micro,) = simulate_ring(1, 2000)
    for other in (11 - micro, np.where(micro % 6 < 3, micro // 6, -1)):
        with pytest.raises(InputError, match="two labelings"):
            remove_duplicate_trajectories(build_dataset([micro, other]))


@pytest.mark.parametrize("frame_count", [5, 32, 60, 400])
@pytest.mark.parametrize(
    ("state_count", "transition_probability"), [(2, 0.002), (2, 0.05), (3, 0.5), (1000, 0.05), (1000, 1)]
)
def test_independent_runs_are_all_kept(frame_count, state_count, transition_probability):
    dataset = build_dataset(simulate_ring(1000, frame_count, state_count, transition_probability))
    assert remove_duplicate_trajectories(dataset) is dataset


def test_constant_and_deterministic_runs_are_all_kept():
    dataset = build_dataset([np.zeros(5000, int)] * 2 + [np.arange(5000) % 6, np.arange(5000) % 3] * 2)
    assert remove_duplicate_trajectories(dataset) is dataset


def test_runs_with_a_common_prefix_are_kept():
    first, second = simulate_ring(2, 20_000)
    dataset = build_dataset([first, np.r_[first[:15_000], second[15_000:]]])
    assert remove_duplicate_trajectories(dataset) is dataset


def test_exact_copy_is_counted_once():
    first, second = simulate_ring(2, 1000)
    dataset = remove_duplicate_trajectories(build_dataset([first, second, first.astype(np.int8)]))
    assert_array_equal(dataset.trajectories, [first, second])
    assert [origin.file for origin in dataset.origins] == ["/data/run0.npy", "/data/run1.npy"]
    assert dataset.notes == ("Left out 1 copy of a trajectory, with 1,000 frames: run2.npy repeats run0.npy.",)


def test_exact_copy_of_features_is_counted_once():
    first, second = np.random.default_rng(0).normal(size=(2, 500, 2))
    continued = np.r_[first[:400], second[400:]]
    dataset = remove_duplicate_trajectories(build_dataset([], [first, continued, continued.copy(), first.copy()]))
    assert_array_equal(dataset.features.arrays, [first, continued])


def test_runs_of_a_billion_frames_are_only_sampled():
    first, second = (np.broadcast_to(np.int8(state), 10**9) for state in (0, 1))
    dataset = build_dataset([first, first, second])
    assert remove_duplicate_trajectories(dataset) is dataset


def test_backup_of_a_file_that_has_grown_counts_once(tmp_path):
    signal = simulate_signal(400)
    for name, length in (("bck.0.COLVAR", 200), ("COLVAR", 400)):
        write_table(tmp_path / name, "time,x", np.arange(length), signal[:length])
    assert get_series(load(tmp_path / "*")) == [signal.tolist()]
