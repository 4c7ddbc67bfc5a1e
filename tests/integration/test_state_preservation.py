"""Inputs that must leave the model, the edits and the sets unchanged."""

import numpy as np
import pytest

from msmtui.session.session import Session
from msmtui.tui.messages import MouseInput
from msmtui.tui.screen import RenderedScreen
from msmtui.views.base.state import SELECTED_STATE
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET
from msmtui.workspace.inputs import Inputs
from tests.support.driver import Driver, run_json


@pytest.fixture
def states_path(tmp_path):
    path = tmp_path / "states.txt"
    np.savetxt(path, (np.random.default_rng(0).random(2000) < 0.2).cumsum() % 4, fmt="%d")
    return path


@pytest.fixture
def features_path(tmp_path):
    rng = np.random.default_rng(0)
    wells = (rng.random(600) < 0.05).cumsum() % 3
    np.save(tmp_path / "features.npy", wells[:, None] + rng.normal(0, 0.2, (600, 2)))
    return tmp_path / "features.npy"


def test_dt_keeps_sets_selection_and_edits(states_path, tmp_path):
    driver = Driver(states_path, "--lag", 1).run_action("add-noise").show_view("info", "states").move_cursor(down=-3)
    driver.move_cursor(down=1).run_action("set-a").move_cursor(down=1).run_action("set-b").run_action("next-mode")
    driver.show_view("passage").set_control("cores", "3")
    expected_state, edits, mfpt = driver.state, driver.workspace.edits, driver.page.results["mfpt"]["markov"]
    assert (expected_state[SOURCE_SET.key], expected_state[TARGET_SET.key]) == ([1], [2])

    driver.set_control("dt", "2ns")
    assert (driver.state, driver.workspace.edits) == (expected_state, edits)
    assert driver.page.results["mfpt"]["markov"] == pytest.approx(2 * mfpt)
    driver.save_file(tmp_path / "saved.npz")
    assert run_json("info", tmp_path / "saved.npz")["lag_time"] == 2
    driver.show_view("spectrum").run_action("undo")
    assert (driver.session.view.name, driver.workspace.time_converter.unit) == ("spectrum", "frames")


def test_dt_keeps_clustered_states_and_updates_frame_times(features_path):
    driver = Driver(features_path).show_view("spectrum")
    trajectories = driver.workspace.data.trajectories
    driver.set_control("dt", "2ns")
    assert driver.workspace.data.trajectories is trajectories
    frames = driver.run_action("frames").page.results["frames"]
    assert [row["time"] for row in frames] == [2 * row["frame"] for row in frames]


def test_dt_does_not_pause_watching(states_path):
    driver = Driver(states_path)
    driver.session = Session.from_inputs(Inputs((str(states_path),)), watch=True)
    driver.set_control("dt", "2ns")
    with states_path.open("a") as file:
        file.write("0\n1\n")
    assert driver.session.poll_files()
    assert (len(driver.workspace.data.trajectories[0]), driver.workspace.time_converter.unit) == (2002, "ns")


def test_tica_lag_clears_edits_only_when_it_changes_the_states(features_path):
    driver = Driver(features_path, "--clusters", 4, "--tica-lag", 1).run_action("add-noise").run_action("set-a")
    driver.show_view("landscape").set_control("method", "tica")
    source = driver.state[SOURCE_SET.key]
    driver.step_control("tica-lag", -1)
    assert (len(driver.workspace.edits), driver.state[SOURCE_SET.key]) == (1, source)
    assert "clears edits and sets" in driver.step_control("tica-lag", 1).message
    assert (len(driver.workspace.edits), driver.state[SOURCE_SET.key]) == (0, None)
    driver.run_action("undo")
    assert (len(driver.workspace.edits), driver.state[SOURCE_SET.key]) == (1, source)


@pytest.mark.parametrize(
    ("view", "subview"), [("info", None), ("info", "states"), ("spectrum", None), ("perturb", None), ("states", None)]
)
def test_wheel_never_changes_the_workspace(view, subview):
    driver = Driver("demo:toy").show_view(view, subview)
    workspace = driver.workspace
    for x, y in ((20, 9), (90, 9), (20, 25), (90, 25)):
        RenderedScreen(driver.session, 120, 36).handle_click(MouseInput(x, y, wheel=-1))
        assert driver.workspace is workspace


def test_wheel_scrolls_a_table():
    driver = Driver("demo:toy").show_view("info", "states")
    RenderedScreen(driver.session, 120, 36).handle_click(MouseInput(20, 9, wheel=-1))
    assert (
        driver.state[SELECTED_STATE]
        == Driver("demo:toy").show_view("info", "states").move_cursor(down=1).state[SELECTED_STATE]
    )
