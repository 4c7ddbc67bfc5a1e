"""Splitting frames into runs at restarts, gaps and interval changes, with rounded time stamps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import InputError, load
from engine.core.units import Duration
from engine.data.dataset import Timestamps
from engine.io.runs.splitting import split_runs
from tests.support.driver import run_command, run_json
from tests.support.sample_inputs import get_series, simulate_signal, simulate_two_states, write_table


def compute_two_state_timescale(*runs):
    counts = np.zeros((2, 2))
    for states in runs:
        np.add.at(counts, (states[:-1], states[1:]), 1)
    return -1 / np.log(np.trace(counts / counts.sum(axis=1, keepdims=True)) - 1)


def split_times(times, dt=None):
    values = simulate_signal(len(times))[:, None]
    layout = split_runs(Timestamps(np.asarray(times), unit="ps"), values.__getitem__, dt=dt)
    return [len(frames) for frames in layout.runs], layout.interval


def round_times(times, style):
    return times.astype(np.float32) if style == "float32" else np.array([float(style % time) for time in times])


def test_times_rounded_to_six_digits_give_the_timescale_of_one_run(tmp_path):
    states = simulate_two_states(210_000)
    path = write_table(tmp_path / "run.csv", "time(ps),state", 0.5 * np.arange(len(states)), states, fmt="%g")
    timescale = run_json("spectrum", path, "--lag", 1)["timescales"][0]
    assert timescale == pytest.approx(0.5 * compute_two_state_timescale(states), rel=1e-6)


@pytest.mark.parametrize(
    ("style", "start", "interval"),
    [
        ("%g", 99_000, 0.25),
        ("%g", 999_000, 2),
        ("%g", 999_000, 0.2),
        ("%g", 990_000, 25),
        ("%.2f", 0, 1 / 3),
        ("%.2f", 0, 0.002),
        ("%.0f", 0, 2.5),
        ("%.3e", 0, 0.7),
        ("float32", 0, 0.002),
        ("float32", 1e6, 0.1),
        ("float32", 1.67e7, 5),
        ("float32", 4e6, 0.2),
    ],
)
def test_rounded_stamps_are_one_run(style, start, interval):
    lengths, actual = split_times(round_times(start + interval * np.arange(30_000), style))
    assert lengths == [30_000] and actual == pytest.approx(interval, rel=1e-4)


@pytest.mark.parametrize(("style", "start", "interval"), [("%d", 0, 1), ("%g", 999_000, 25), ("float32", 1e6, 0.4)])
def test_one_missing_frame_is_a_gap(style, start, interval):
    times = np.delete(round_times(start + interval * np.arange(1000), style), 500)
    assert split_times(times) == ([500, 499], interval)


def test_frames_missing_among_coarse_stamps_are_rejected():
    times = np.delete(round_times(9e5 + 0.5 * np.arange(2000), "%g"), np.s_[1000:1080:4])
    with pytest.raises(InputError, match="`dt`"):
        split_times(times)


def test_change_of_output_interval_is_sampled_at_the_longer_one(tmp_path):
    signal = simulate_signal(6001)
    for kept in (np.r_[0:1000, 1000:6001:10], np.r_[0:5000:10, 5000:6001], np.r_[0:2000:10, 2000:4000:5, 4000:6001:10]):
        path = write_table(tmp_path / "run.csv", "time (ps),x", kept, signal[kept])
        dataset = load(path)
        assert (get_series(dataset), str(dataset.dt)) == ([signal[::10].tolist()], "10ps")
        assert [kept[dataset.origins[0].locate_frame(frame)[1]] for frame in range(601)] == list(range(0, 6001, 10))
        assert f"Left out {len(kept) - 601:,} of {len(kept):,} frames" in " ".join(dataset.notes)
    with pytest.raises(InputError, match='`dt="5ps"` is ambiguous'):
        load(path, dt="5ps")


def test_intervals_without_a_common_multiple_are_rejected():
    with pytest.raises(InputError, match="10ps and 12ps"):
        split_times(np.r_[0:1000:10, 1000:2200:12])


def test_uneven_stamps_need_dt():
    times = np.random.default_rng(0).exponential(size=500).cumsum()
    with pytest.raises(InputError, match=r"do not advance evenly.*`dt`"):
        split_times(times)
    assert split_times(times, Duration(1, "ps")) == ([500], None)


@pytest.mark.parametrize("dt", [None, Duration(1, "ps")])
def test_walkers_without_a_run_column_are_rejected(dt):
    with pytest.raises(InputError, match="headed run"):
        split_times(np.repeat(np.arange(200.0), 3), dt)


def test_filtered_rows_keep_only_pairs_one_interval_apart():
    times = np.flatnonzero(np.random.default_rng(0).random(20_000) > 0.2)
    layout = split_runs(Timestamps(times), None)
    assert layout.interval == 1 and all((np.diff(times[frames]) == 1).all() for frames in layout.runs)
    assert sum(len(frames) - 1 for frames in layout.runs) == np.count_nonzero(np.diff(times) == 1)


@pytest.mark.parametrize("second_start", [0, 10, 700])
def test_later_independent_run_replaces_no_frames(tmp_path, second_start):
    first, second = simulate_signal(1000), 500 + simulate_signal(1000, seed=1)
    times = np.r_[0:1000, second_start : second_start + 1000]
    dataset = load(write_table(tmp_path / "runs.csv", "time (ps),x", times, np.r_[first, second]))
    assert_allclose(get_series(dataset), [first, second])


@pytest.mark.parametrize("restart", [0, 100, 900, 999])
def test_restart_that_repeats_frames_counts_them_once(tmp_path, restart):
    signal, rows = simulate_signal(1500), np.r_[0:1000, restart:1500]
    dataset = load(write_table(tmp_path / "run.csv", "time (ps),x", 2 * rows, signal[rows]))
    assert get_series(dataset) == [signal.tolist()]
    assert dataset.origins[0].locate_frame(1499) == (str(tmp_path / "run.csv"), len(rows) - 1)


def test_restart_that_diverges_replaces_the_earlier_frames(tmp_path):
    signal = simulate_signal(1500)
    abandoned = signal[899] + simulate_signal(100, seed=1)
    path = write_table(
        tmp_path / "run.csv", "time,x", np.r_[0:1000, 900:1500], np.r_[signal[:900], abandoned, signal[900:]]
    )
    assert get_series(load(path)) == [signal.tolist()]


def test_repeated_beginning_does_not_replace_the_rest(tmp_path):
    signal, rows = simulate_signal(1000), np.r_[0:1000, 0:100]
    assert get_series(load(write_table(tmp_path / "run.csv", "time,x", rows, signal[rows]))) == [signal.tolist()]


def test_plumed_driver_numbers_frames(write):
    rows = "".join(f"{frame}.000000 {value}\n" for frame, value in enumerate(simulate_signal(200)))
    path = write("#! FIELDS time x\n" + rows, "COLVAR")
    assert run_json("info", path)["time_unit"] == "frames"
    assert run_json("info", path, "--dt", "5ps")["time_unit"] == "ps"


def test_lag_in_time_does_not_relabel_the_frames_of_a_saved_model(write, tmp_path):
    model_path = tmp_path / "model.npz"
    assert run_command("build", write(simulate_two_states(2000), "run.npy"), "--lag", 5, "-o", model_path).status == 0
    refused = run_command("spectrum", model_path, "--lag", "10ns")
    assert refused.status == 2 and "add --dt" in refused.stderr
    assert run_json("info", model_path, "--lag", "10ns", "--dt", "1ns")["lag_time"] == 10


@pytest.mark.parametrize("interval", [1, 10, 0.1])
@pytest.mark.parametrize("period", [3, 5, 10])
def test_regularly_missing_frames_are_gaps_and_not_rounding(interval, period):
    frames = np.arange(100 * period)
    times = round_times(interval * frames[frames % period < period - 1], "%g")
    assert split_times(times) == ([period - 1] * 100, interval)


def test_runs_at_different_intervals_get_no_average_interval():
    assert split_times(np.r_[0:1000, 0:1000:2]) == ([500, 500], 2)
    with pytest.raises(InputError, match="4ps and 5ps"):
        split_times(np.r_[0:2000:4, 0:2500:5])


def test_later_run_in_other_states_is_no_restart(tmp_path):
    first, second = simulate_two_states(400), 2 + simulate_two_states(200, seed=1)
    path = write_table(tmp_path / "runs.csv", "time,state", np.r_[0:400, 250:450], np.r_[first, second])
    assert [labels.tolist() for labels in load(path).trajectories] == [first.tolist(), second.tolist()]


def test_one_run_of_a_table_can_be_excluded(tmp_path):
    states = simulate_two_states(3000)
    path = write_table(tmp_path / "runs.csv", "run,state", np.arange(3000) // 1000, states)
    result = run_json("spectrum", path, "--lag", 1, "--leave-out", "runs.csv:run 1")
    assert result["timescales"][0] == pytest.approx(compute_two_state_timescale(states[:1000], states[2000:]))
    assert "Left out 1,000 of 3,000 frames" in " ".join(result["notes"])
