"""Two compared models share one lag time, and each keeps its notes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from msmtui.workspace.common_lag import LagOptions, choose_common_lags
from tests.support.driver import Driver, run_command, run_json
from tests.support.simulated_trajectories import THREE_WELLS, simulate_equilibrium_trajectory


@pytest.fixture
def states(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    states = simulate_equilibrium_trajectory(THREE_WELLS, 6000)
    np.save("run.npy", states)
    np.save("strided.npy", states[::3])
    return states


def build_model(name, *arguments):
    assert run_command("build", *arguments, "-o", name).status == 0
    return name


def run_compare(*arguments):
    return run_json("compare", *arguments, "--samples", 0)


def compute_timescale(states, lag):
    """From row-normalized counts, which are within 0.1% of the reversible estimate on these data."""
    counts = np.zeros((3, 3))
    np.add.at(counts, (states[:-lag], states[lag:]), 1)
    return -lag / np.log(np.sort(np.linalg.eigvals(counts / counts.sum(axis=1, keepdims=True)).real)[-2])


def test_the_longer_saved_lag_is_used_in_either_order(states):
    short, long = (build_model(f"{lag}.npz", "run.npy", "--lag", lag) for lag in (2, 10))
    for paths in ((short, long), (long, short)):
        output = run_compare(*paths)
        assert output["lag_times"] == [10, 10]
        assert output["timescales"]["ratio"] == pytest.approx([1, 1])
        assert output["timescales"]["first"][0] == pytest.approx(compute_timescale(states, 10), rel=1e-3)
        assert any(note.startswith("2.npz: The lag is 10 frames") for note in output["notes"])
    assert run_compare(short, long, "--lag", 2)["lag_times"] == [2, 2]


def test_the_longer_automatic_lag_is_used(states):
    rng = np.random.default_rng(1)
    np.save("noisy.npy", np.where(rng.random(len(states)) < 0.1, rng.integers(3, size=len(states)), states))
    lags = [run_json("info", path, "--samples", 0)["lag_time"] for path in ("run.npy", "noisy.npy")]
    assert lags[0] < lags[1]
    assert run_compare("run.npy", "noisy.npy")["lag_times"] == [lags[1]] * 2


def test_different_frame_times_share_one_physical_lag(states):
    fine = build_model("fine.npz", "run.npy", "--dt", "100ps", "--lag", 4)
    coarse = build_model("coarse.npz", "strided.npy", "--dt", "0.3ns", "--lag", 1)
    output = run_compare(fine, coarse)
    assert output["lag_times"] == pytest.approx([600, 600])
    assert output["timescales"]["second"][0] == pytest.approx(300 * compute_timescale(states[::3], 2), rel=1e-3)
    assert run_compare(coarse, fine, "--lag", 5)["lag_times"] == pytest.approx([1.5, 1.5])
    result = run_command("compare", fine, coarse, "--lag", 4)
    assert (result.status, "--lag that is a whole number of frames in both" in result.stderr) == (2, True)


def test_trajectories_take_the_lag_of_a_matrix(states):
    engine.save(engine.estimate(engine.count_transitions(states, 4)), "matrix.npz")
    long = build_model("long.npz", "run.npy", "--lag", 10)
    for paths in (("matrix.npz", long), (long, "matrix.npz")):
        output = run_compare(*paths)
        assert output["lag_times"] == [4, 4]
        assert output["timescales"]["ratio"] == pytest.approx([1, 1])


def test_two_matrices_keep_their_lags_with_a_note(states):
    for lag in (2, 4):
        engine.save(engine.estimate(engine.count_transitions(states, lag)), f"{lag}.npz")
    output = run_compare("2.npz", "4.npz")
    assert output["lag_times"] == [2, 4]
    assert "The lags differ (2 frames, 4 frames)" in output["notes"][-1]


def test_states_that_one_model_lacks_are_noted(states):
    np.save("two.npy", states.clip(0, 1))
    assert "Only the first model has 1 state (2)" in run_compare("run.npy", "two.npy")["notes"][-1]


def test_report_uses_the_common_lag(states, tmp_path, monkeypatch):
    monkeypatch.setattr("msmtui.output.export.can_draw_figures", lambda: False)
    short, long = (build_model(f"{lag}.npz", "run.npy", "--lag", lag) for lag in (2, 10))
    assert run_command("report", short, "--against", long, "--samples", 0, "-o", "report.html").status == 0
    text = (tmp_path / "report.html").read_text()
    assert "lag 10 frames" in text
    assert "takes 1 times as long" in text


def test_explorer_uses_the_common_lag(states):
    short, long = (build_model(f"{lag}.npz", "run.npy", "--lag", lag) for lag in (2, 3))
    driver = Driver(short, "--against", long, "--samples", 0).show_view("compare")
    assert "lag 3 frames" in driver.text
    driver.save_file("saved.npz")
    assert run_json("info", "saved.npz")["lag_time"] == 3
    for action, expected in (("shorter-lag", 2), ("shorter-lag", 1), ("undo", 2), ("undo", 3), ("longer-lag", 4)):
        assert driver.run_action(action).page.results["lag_times"] == [expected] * 2
    driver.set_control("dt", "2ns")
    assert driver.page.results["lag_times"] == [8, 8]
    assert "Notes on 3.npz" in driver.show_view("compare", "notes").text


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 500), st.integers(1, 500))
def test_common_lag_is_the_least_common_multiple_time_not_below_either_default(
    first_dt, second_dt, first_lag, second_lag
):
    options = LagOptions(first_lag, 10**6), LagOptions(second_lag, 10**6)
    expected = max(first_lag * first_dt, second_lag * second_dt)
    while expected % first_dt or expected % second_dt:
        expected += 1
    frame_ratio = float(np.float32(second_dt / first_dt))
    assert choose_common_lags(*options, frame_ratio, False) == (expected // first_dt, expected // second_dt)


def test_short_trajectories_impose_the_shorter_lag():
    assert choose_common_lags(LagOptions(2, 30), LagOptions(50, 10_000), 1, False) == (2, 2)
