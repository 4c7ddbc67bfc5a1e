import numpy as np
import pytest

from msmtui.views.base.actions import ActionResult
from msmtui.views.shared.state_sets import get_selected_sets
from tests.support.custom_estimators import FrameCountEstimator, simulate_telegraph_process
from tests.support.driver import Driver, run_command, run_json
from tests.support.simulated_trajectories import (
    THREE_WELLS,
    simulate_equilibrium_trajectory,
    simulate_mislabeled_trajectory,
)

FEW_SAMPLES = "--samples", "20"


@pytest.fixture
def save_states(tmp_path):
    def save_file(states):
        np.save(tmp_path / "run.npy", states)
        return tmp_path / "run.npy"

    return save_file


@pytest.fixture
def three_well_file(save_states):
    return save_states(simulate_equilibrium_trajectory(THREE_WELLS, 100_000) + 5)


@pytest.fixture
def macrostate_driver(three_well_file):
    return Driver(three_well_file, *FEW_SAMPLES).show_view("validate", "macrostates")


def test_each_failed_lag_has_its_own_row(save_states):
    output = run_json("validate", save_states([0, 0, 0, 1, 1, 1, 0]), "--lags", "1,3,7")
    assert output["lags"] == [1, 3, 7]
    assert output["timescales"] == [[pytest.approx(0.910239)], [None], [None]]
    assert output["problems"] == [None, "periodic", "no pairs"]


def test_lags_and_timescales_are_in_the_time_unit_of_dt(three_well_file):
    in_frames = run_json("validate", three_well_file, "--lags", "1,5", *FEW_SAMPLES)
    in_ns = run_json("validate", three_well_file, "--dt", "0.5ns", "--lags", "1, 2500 ps", *FEW_SAMPLES)
    assert (in_ns["time_unit"], in_ns["lags"]) == ("ns", [0.5, 2.5])
    low, timescales, high = (np.array(in_ns[f"timescales{suffix}"]) for suffix in ("_low", "", "_high"))
    assert timescales == pytest.approx(np.array(in_frames["timescales"]) / 2)
    assert np.all((low < timescales) & (timescales < high))


@pytest.mark.parametrize("lags", ["0", "1,x", "2.5", "1ns", ",", ",".join(map(str, range(1, 300)))])
def test_invalid_lag_lists_are_rejected(three_well_file, lags):
    result = run_command("validate", three_well_file, "--lags", lags)
    assert (result.status, result.stdout) == (2, "")


def test_a_matrix_has_macrostates_but_no_lag_scan():
    result = run_command("validate", "demo:toy")
    assert result.status == 2
    assert "needs trajectories" in result.stderr
    output = run_json("validate", "demo:toy", "--show", "macrostates")
    assert sorted(label for members in output["sets"] for label in members) == list(range(1, 10))
    assert np.sum(output["coarse_transitions"], axis=1) == pytest.approx([1, 1])


def test_the_selected_or_the_suggested_lag_can_be_adopted(three_well_file):
    driver = Driver(three_well_file, "--lag", "2", *FEW_SAMPLES).show_view("validate")
    assert "suggested lag is 1 frame" in driver.page.summary
    assert driver.move_cursor(right=1).run_action("adopt-lag").workspace.base.lag == 5
    assert driver.run_action("adopt-suggested-lag").workspace.base.lag == 1


def test_a_lag_without_a_model_cannot_be_adopted(save_states):
    driver = Driver(save_states([0, 0, 0, 1, 1, 1, 0]), *FEW_SAMPLES).show_view("validate").set_control("lags", "1,7")
    assert driver.page.results["problems"] == [None, "no pairs"]
    assert driver.move_cursor(right=1).run_action("adopt-lag").workspace.lag == 1
    assert "no pairs" in driver.message


def test_the_lag_scan_uses_an_estimator_without_a_transition_matrix(save_states):
    driver = Driver(save_states(simulate_telegraph_process(5000)), "--lag", 1)
    workspace = driver.workspace.with_settings(estimator=FrameCountEstimator(lag_coefficient=2))
    driver.session.apply_result(ActionResult(workspace))
    results = driver.show_view("validate").set_control("lags", "1,4").page.results
    assert (results["timescales"].tolist(), results["intervals"]) == ([[52], [58]], None)
    assert driver.move_cursor(right=1).run_action("adopt-lag").workspace.kinetic_model.lag == 4


def test_the_ck_verdict_distinguishes_markovian_data_from_data_with_memory(three_well_file, save_states):
    assert run_json("validate", three_well_file, "--show", "ck", *FEW_SAMPLES)["verdict"] == "passes"
    mislabeled_file = save_states(simulate_mislabeled_trajectory(50_000))
    assert run_json("validate", mislabeled_file, "--lag", "1", "--show", "ck", *FEW_SAMPLES)["verdict"] == "fails"


def test_the_macrostate_count_steps_within_its_range(macrostate_driver):
    counts = [len(macrostate_driver.step_control("macrostates", step).page.results["sets"]) for step in (1, 1, -1, -1)]
    assert counts == [3, 3, 2, 2]


def test_macrostates_can_be_the_source_and_target_sets(macrostate_driver):
    driver = macrostate_driver.run_action("macrostate-b").move_cursor(down=1).run_action("macrostate-a")
    assert get_selected_sets(driver.workspace, driver.state) == driver.page.results["sets"][::-1]


def test_macrostates_open_as_a_model_and_undo_restores_the_states(macrostate_driver):
    populations = macrostate_driver.page.results["populations"]
    coarse_model = macrostate_driver.run_action("open-macrostates").workspace.base
    assert coarse_model.labels.tolist() == ["M1", "M2"]
    assert coarse_model.stationary == pytest.approx(populations, abs=1e-3)
    assert macrostate_driver.run_action("undo").workspace.base.labels.tolist() == [5, 6, 7]


@pytest.mark.parametrize(
    ("states", "expected_text", "expected_error"),
    [
        ([4] * 9, "one state", "at least two states"),
        ([0, 1] * 9, "periodic", "mode 1 is not slow"),
        ([0, 0, 1, 1, 0], "no slow process", "mode 1 is not slow"),
        ([0, 1, 2] * 5, "no slow process", "mode 1 is not slow"),
    ],
)
def test_degenerate_data_have_a_lag_scan_but_no_macrostates(save_states, states, expected_text, expected_error):
    path = save_states(states)
    result = run_command("validate", path, *FEW_SAMPLES)
    assert result.status == 0
    assert expected_text in " ".join(result.stdout.split())
    for subview in ("ck", "macrostates"):
        result = run_command("validate", path, "--show", subview, *FEW_SAMPLES)
        assert (result.status, result.stdout) == (2, "")
        assert expected_error in result.stderr
