"""Files that are consecutive parts of one run."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from engine import InputError, load, save
from tests.support.driver import run_json
from tests.support.sample_inputs import get_series, simulate_signal, simulate_two_states, write_table


@given(
    cuts=st.lists(st.integers(1, 9), min_size=1, max_size=4, unique=True),
    overlap=st.integers(0, 50),
    pattern=st.sampled_from(["md.part{:04d}.csv", "md_{}.csv", "segment{}/md.csv", "md{0}/md{0}_300K.csv"]),
    skip=st.integers(0, 200),
    stride=st.integers(1, 7),
)
def test_features_do_not_change_when_a_run_is_split_into_parts(cuts, overlap, pattern, skip, stride):
    signal, edges = simulate_signal(600), [0, *(60 * cut for cut in sorted(cuts)), 600]
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, pattern.format(number)) for number in range(1, len(edges))]
        for path, start, stop in zip(paths, edges, edges[1:], strict=False):
            path.parent.mkdir(exist_ok=True)
            rows = np.arange(max(0, start - overlap), stop)
            write_table(path, "time (ns),x", 0.1 * rows, signal[rows])
        dataset = load(paths[::-1], skip=skip, stride=stride)
        assert get_series(dataset) == [signal[skip::stride].tolist()]
        assert dataset.dt.value == pytest.approx(0.1 * stride)
        assert dataset.origins[0].start_ps == pytest.approx(100 * skip)
        tables = {str(path): np.loadtxt(path, delimiter=",", skiprows=1) for path in paths}
        locations = map(dataset.origins[0].locate_frame, range(len(signal[skip::stride])))
        assert_array_equal([tables[file][row, 1] for file, row in locations], signal[skip::stride])


def test_replicas_and_unrelated_files_are_not_joined(tmp_path):
    first, second = simulate_signal(200), simulate_signal(200, seed=1)
    for names, start, offset in ((("a1", "a2"), 0, 0), (("b1", "b2"), 200, 500), (("left", "right"), 200, first[-1])):
        paths = [
            write_table(tmp_path / names[0], "time,x", np.arange(200), first),
            write_table(tmp_path / names[1], "time,x", start + np.arange(200), second + offset),
        ]
        assert [len(series) for series in get_series(load(paths))] == [200, 200]


def test_segments_of_each_replica_are_joined(tmp_path):
    signals = [simulate_signal(200, seed) for seed in range(2)]
    for pattern in ("rep{replica}_seg{segment}.csv", "seg{segment}_rep{replica}.csv"):
        paths = [
            write_table(tmp_path / pattern.format(replica=replica, segment=segment), "time,x", rows, signal[rows])
            for replica, signal in enumerate(signals)
            for segment, rows in enumerate((np.r_[:100], np.r_[100:200]))
        ]
        assert get_series(load(paths)) == [signal.tolist() for signal in signals]


def test_missing_part_is_a_gap(tmp_path):
    signal = simulate_signal(300)
    for header, first_column in (("time,x", 0), ("x", 1)):
        for name, start in (("md.csv", 0), ("md.part0002.csv", 100), ("md.part0004.csv", 250)):
            rows = np.arange(start, min(start + 100, 300))
            write_table(tmp_path / name, header, *[rows, signal[rows]][first_column:])
        assert get_series(load(tmp_path)) == [signal[:200].tolist(), signal[250:].tolist()]


def test_files_must_agree_in_an_interval_without_a_unit(tmp_path):
    paths = [
        write_table(tmp_path / f"{name}.csv", "step,x", step * np.arange(50), simulate_signal(50))
        for name, step in (("a", 500), ("b", 1000))
    ]
    with pytest.raises(InputError, match="every 1000 in its step column"):
        load(paths)


def test_frames_of_joined_parts_are_listed_and_saved_with_their_files(tmp_path):
    states = simulate_two_states(400)
    for number, rows in enumerate((np.r_[0:201], np.r_[200:400]), 1):
        write_table(tmp_path / f"md.part000{number}.csv", "time (ps),state", 1000 + 2 * rows, states[rows])
    dataset = load(tmp_path)
    save(dataset, model_path := tmp_path / "model.npz")
    assert load(model_path).origins == dataset.origins
    listed = run_json("frames", model_path, "--state", "0,1", "--lag", 1)["frames"]
    assert sorted((frame["time"], Path(frame["file"]).name, frame["frame"], frame["state"]) for frame in listed) == [
        (1000 + 2 * row, f"md.part000{1 + row // 200}.csv", row % 200, states[row]) for row in range(400)
    ]
