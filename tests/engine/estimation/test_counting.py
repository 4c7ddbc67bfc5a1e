import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import InputError, count_transitions
from engine.core.arrays import to_dense, to_sparse
from engine.data import trajectory_blocks as blocks
from engine.estimation import counting


def to_pair_counts(counts):
    entries = to_sparse(counts.matrix).tocoo()
    labels = counts.labels.tolist()
    return {(labels[i], labels[j]): value for i, j, value in zip(entries.row, entries.col, entries.data, strict=True)}


def count_pairs_naively(trajectories, lag):
    trajectories = [np.asarray(trajectory).tolist() for trajectory in trajectories]
    return Counter(
        pair
        for trajectory in trajectories
        for pair in zip(trajectory, trajectory[lag:], strict=False)
        if min(pair) >= 0
    )


@given(
    trajectories=st.lists(st.lists(st.integers(-2, 6), max_size=40), min_size=1, max_size=6),
    lag=st.integers(1, 9),
    spacing=st.sampled_from([1, 1000, 10**15]),
    block=st.sampled_from([3, 16, 1 << 21]),
)
def test_counts_match_a_naive_loop_for_any_block_size(trajectories, lag, spacing, block):
    trajectories = [np.array(trajectory, dtype=np.int64) * spacing for trajectory in [*trajectories, [1] * 10]]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_FRAMES", block)
        patch.setattr(counting, "MIN_TASK_FRAMES", block)
        counts = count_transitions(trajectories, lag)
    frames = np.concatenate(trajectories)
    labels, visits = np.unique(frames[frames >= 0], return_counts=True)
    assert to_pair_counts(counts) == count_pairs_naively(trajectories, lag)
    assert (counts.labels.tolist(), counts.frames.tolist()) == (labels.tolist(), visits.tolist())


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_tables_of_different_sizes_are_summed_with_their_overflows(dtype, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_FRAMES", 9001)
    monkeypatch.setattr(counting, "MIN_TASK_FRAMES", 1)
    monkeypatch.setattr(counting, "MAX_TASK_FRAMES", 20_000)
    monkeypatch.setattr(counting, "get_thread_count", lambda: 3)
    rng = np.random.default_rng(0)
    trajectories = [rng.integers(-1, n_states, 19_999).astype(dtype) for n_states in (3, 9, 5, 2, 7, 4)]
    trajectories[0][5] = np.iinfo(dtype).min
    assert to_pair_counts(count_transitions(trajectories, 7)) == count_pairs_naively(trajectories, 7)


def test_pairs_with_a_negative_label_are_skipped():
    counts = count_transitions([0, 0, -1, 1, 1, 0, -1, -1], 1)
    assert to_dense(counts.matrix).tolist() == [[1, 0], [1, 1]]


def test_states_are_merged_across_trajectories_by_label():
    assert count_transitions([[0, 1, 2, 1, 0, 1, 2], [2, 3, 3, 2, 1, 0]], 1).labels.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("dtype", ["i1", "u1", ">i2", "u2", "i4", ">i4", "u4", "i8", "u8", "f4", "f8"])
def test_labels_of_any_numeric_dtype(dtype):
    trajectory = np.array([127, 0, 127, 127, 5, 0], dtype)
    assert to_pair_counts(count_transitions(trajectory, 1)) == count_pairs_naively([trajectory], 1)


def test_the_extremes_of_each_type_keep_their_values():
    trajectories = [np.array([2**31 - 1, -(2**31), 0, 2**31 - 1], "i4"), np.array([2**63 - 1, 2**63 - 2], "u8")]
    trajectories += [np.array([0, -(2**40), 1, 1]), np.array([True, False])]
    assert to_pair_counts(count_transitions(trajectories, 1)) == count_pairs_naively(trajectories, 1)


def test_many_states_in_many_short_trajectories():
    trajectories = np.random.default_rng(0).integers(0, 20_000, (5000, 6))
    counts = count_transitions(trajectories, 2)
    assert to_pair_counts(counts) == count_pairs_naively(trajectories, 2)
    assert np.array_equal(counts.frames, np.unique(trajectories, return_counts=True)[1])


def test_overflows_survive_a_table_resize():
    trajectories = [np.tile([0, 0, 1, -1], 256), np.zeros(70_000, "i2"), np.tile([40, 1], 300)]
    counts = count_transitions(trajectories, 1)
    assert to_pair_counts(counts) == count_pairs_naively(trajectories, 1)
    assert counts.frames.tolist() == [70_512, 556, 300]


def test_states_named_by_strings():
    assert to_pair_counts(count_transitions(["u", "f", "f"], 1)) == {("u", "f"): 1, ("f", "f"): 1}
    counts = count_transitions(np.array([2, 0, 0]), 1, state_names=("u", "unseen", "f"))
    assert to_pair_counts(counts) == {("f", "u"): 1, ("u", "u"): 1}


@pytest.mark.parametrize(
    ("trajectories", "lag", "message"),
    [
        ([0, 1, 0], 3, "longest trajectory has only 3"),
        ([], 1, "no pairs"),
        ([0, -1, 1], 1, "no pairs"),
        ([0, 1, 0], 0, "positive whole"),
        ([0, 1, 0], 1.5, "positive whole"),
        ([0, 1.5, 0], 1, "whole numbers"),
        ([0, np.nan, 0], 1, "whole numbers"),
        ([np.zeros((4, 2), int)], 1, "one label a frame"),
    ],
)
def test_invalid_trajectories_and_lags_are_rejected(trajectories, lag, message):
    with pytest.raises(InputError, match=message):
        count_transitions(trajectories, lag)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory_does_not_grow_with_a_mapped_file(tmp_path):
    np.lib.format.open_memmap(tmp_path / "long.npy", "w+", np.int64, (60_000_000,))  # sparse on disk
    script = """
import re, sys, numpy as np, engine, engine.core.parallel
engine.core.parallel.limit_threads(2)
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
frames = np.load(sys.argv[1], mmap_mode="r")
engine.count_transitions(frames[:10_000_000], 5)
before = peak()
print(engine.count_transitions(frames, 5).matrix.sum(), peak() - before)
"""
    output = subprocess.run([sys.executable, "-c", script, tmp_path / "long.npy"], capture_output=True, check=True)
    pairs, megabytes = map(float, output.stdout.split())
    assert pairs == 60_000_000 - 5
    assert megabytes < 100
