"""Editing, undo, opening, saving and quitting in a session."""

import json
import shlex

import numpy as np
import pytest

from msmtui.session import recovery
from msmtui.session.session import Session
from msmtui.workspace.inputs import Inputs
from tests.support.driver import Driver, run_json


def get_slowest_timescale(driver):
    return driver.workspace.get_spectrum().timescales[0]


def test_raising_the_barrier_changes_all_four_panels():
    driver = Driver()
    assert "nine-well toy · 9 states · reversible" in driver.text
    base_timescale = get_slowest_timescale(driver)
    driver.run_action("increment", repeat=6)
    assert "edit 6: barrier 5|6 +3 kT" in driver.text
    assert get_slowest_timescale(driver) > 1.5 * base_timescale
    assert len(driver.page.panels) == 4
    for panel in driver.page.panels:
        base, edited = panel.chart.series[:2]
        assert base.label == "base"
        assert not np.array_equal(base.y, edited.y)


def test_undo_redo_and_clearing_the_edits():
    driver = Driver()
    base = get_slowest_timescale(driver)
    edited = get_slowest_timescale(driver.run_action("increment").run_action("add-noise"))
    assert get_slowest_timescale(driver.run_action("undo", repeat=2)) == base
    assert driver.run_action("undo").message == "There is nothing to undo."
    assert get_slowest_timescale(driver.run_action("redo", repeat=2)) == edited
    assert get_slowest_timescale(driver.run_action("clear-edits")) == base
    assert get_slowest_timescale(driver.run_action("undo")) == edited


def test_raising_a_barrier_after_noise_keeps_the_noise():
    raised, noisy = Driver().run_action("add-noise").run_action("increment"), Driver().run_action("add-noise")
    assert not raised.workspace.model.reversible
    assert np.array_equal(raised.workspace.model.dense != 0, noisy.workspace.model.dense != 0)


def test_edits_are_replayed_at_a_new_lag():
    driver = Driver("demo:fs-peptide").run_action("increment", repeat=2).run_action("longer-lag")
    expected = Driver("demo:fs-peptide", "--lag", driver.workspace.lag).run_action("increment", repeat=2)
    assert driver.workspace.lag == 30
    np.testing.assert_array_equal(driver.workspace.model.dense, expected.workspace.model.dense)


def test_switching_the_estimator_keeps_the_chosen_lag(tmp_path):
    np.save(tmp_path / "cycle.npy", np.cumsum(np.random.default_rng(0).random(5000) < 0.05) % 3)
    driver = Driver(tmp_path / "cycle.npy")
    lag = driver.workspace.lag
    assert driver.run_action("switch-estimator").message == "Using the nonreversible estimator."
    assert (driver.workspace.base.reversible, driver.workspace.lag) == (False, lag)
    assert driver.run_action("switch-estimator").workspace.base.reversible


def test_lag_that_gives_no_model_is_reverted(tmp_path):
    np.savetxt(tmp_path / "short.txt", [0, 0, 1, 1, 0, 1, 0, 0], fmt="%d")
    driver = Driver(tmp_path / "short.txt", "--lag", "1").set_control("lag", "50")
    assert "lag" in driver.message
    assert driver.workspace.lag == 1


def test_invalid_file_leaves_the_session_unchanged(tmp_path):
    (tmp_path / "invalid.txt").write_text("0.5 0.5\n0.5 nan\n")
    driver = Driver().run_action("increment").open_input(tmp_path / "invalid.txt")
    assert "invalid.txt" in driver.message
    assert "edit 1" in driver.text


def test_file_picker_completes_demos_and_parses_options(tmp_path):
    driver = Driver().open_input("demo:fs")
    assert driver.workspace.base.n_states == 19
    np.savetxt(tmp_path / "matrix.txt", [[0.9, 0.1], [0.2, 0.8]])
    assert "280.4 ps" in driver.open_input(f"{tmp_path / 'matrix.txt'} --dt 20ps --lag 5").text
    assert driver.run_action("undo", repeat=2).workspace.dataset.toy


@pytest.mark.parametrize(
    ("demo", "actions"),
    [
        ("demo:toy", ["increment", "increment", "add-noise", "show-spectrum", "next-mode", "next-panel", "maximize"]),
        ("demo:toy", ["add-well", "increment", "show-perturb"]),
        ("demo:fs-peptide", ["longer-lag", "increment", "add-noise", "set-a", "cursor-right", "set-b", "show-passage"]),
    ],
)
def test_saved_file_reopens_on_the_same_screen(tmp_path, demo, actions):
    driver = Driver(demo)
    for action in actions:
        driver.run_action(action)
    driver.save_file(tmp_path / "saved.npz")
    reopened = Driver(tmp_path / "saved.npz")
    reopened.session.message = driver.session.message = None
    assert reopened.text.splitlines()[1:] == driver.text.splitlines()[1:]
    assert not recovery.has_unsaved_changes(driver.session.history)


def test_saving_overwrites_a_file_only_after_confirmation(tmp_path):
    path = tmp_path / "page.json"
    path.write_text("original")
    driver = Driver().show_view("spectrum").save_file(path).press_keys("n")
    assert path.read_text() == "original"
    driver.press_keys("enter", "y")
    assert json.loads(path.read_text())["eigenvalues"][1] == pytest.approx(0.988, abs=5e-4)


def test_failed_save_on_quitting_keeps_the_session_open(tmp_path):
    driver = Driver().run_action("increment").run_action("quit").press_keys("s")
    assert "missing" in driver.submit_text(tmp_path / "missing" / "model.npz").message
    assert not driver.session.finished
    assert recovery.has_unsaved_changes(driver.session.history)


def test_quitting_without_changes_does_not_prompt():
    assert Driver().show_view("spectrum").move_cursor(right=1).run_action("quit").session.finished


@pytest.mark.parametrize("action", ["increment", "set-a", "add-well"])
def test_quitting_prompts_for_unsaved_changes(action):
    driver = Driver().run_action(action).run_action("quit")
    assert "unsaved work" in driver.text
    assert not driver.run_action("cancel").session.finished
    assert driver.run_action("quit").press_keys("q").session.finished


def test_opening_another_input_writes_a_recovery_file():
    driver = Driver().run_action("increment").open_input("demo:cycle")
    (path,) = recovery.list_recovery_files()
    assert str(path) in driver.message
    assert "edit 1: barrier 5|6" in Driver(path).text


def test_copied_command_reproduces_the_results():
    driver = Driver("demo:fs-peptide").run_action("shorter-lag").run_action("increment").run_action("add-noise")
    driver.show_view("spectrum").run_action("next-mode").run_action("copy-command")
    program, *arguments, last_argument = shlex.split(driver.session.clipboard)
    assert (program, last_argument) == ("msmtui", "--explore")
    results = run_json(*arguments)
    np.testing.assert_allclose(results["timescales"], driver.page.results["timescales"], rtol=1e-9)
    assert results["mode"] == 2
    assert driver.run_action("copy-value").session.clipboard.startswith("mode 2: λ")


def test_view_without_its_data_suggests_a_demo():
    driver = Driver().show_view("validate")
    assert "demo:" in driver.text
    assert driver.run_action("open-demo").workspace.has_frames
    assert driver.session.view.name == "validate"


def test_help_explains_the_focused_panel_and_lists_the_keys():
    driver = Driver().run_action("next-panel").run_action("help")
    assert "−lag / ln|λ|" in driver.text
    assert "Undo" in driver.text
    assert driver.press_keys("escape").session.help_scroll is None


def test_toy_editor_adds_and_removes_wells():
    driver = Driver().run_action("add-well")
    assert driver.workspace.base.n_states == 10
    assert driver.run_action("remove-well", repeat=2).workspace.base.n_states == 8
    assert driver.run_action("undo", repeat=3).workspace.base.n_states == 9


def test_simulated_walk_converges_to_the_model():
    driver = Driver().run_action("play")
    assert driver.session.playing
    driver.run_action("enter-value").submit_text("300000")
    assert driver.page.results["error"] < 0.03
    assert driver.page.results["timescale"] == pytest.approx(get_slowest_timescale(driver), rel=0.1)


def test_watch_loads_new_frames_and_keeps_the_edits(tmp_path):
    path = tmp_path / "run.txt"
    states = np.cumsum(np.random.default_rng(0).random(40_000) < 0.05) % 2
    np.savetxt(path, states[:100], fmt="%d")
    driver = Driver()
    driver.session = Session.from_inputs(Inputs((str(path),), lag="1"), watch=True)
    assert "Not settled at 100 frames" in driver.run_action("add-noise").text
    with path.open("a") as file:
        np.savetxt(file, states[100:], fmt="%d")
    assert driver.session.poll_files()
    assert "Settled at 40,000 frames" in driver.text
    assert len(driver.workspace.edits) == 1
    assert "Settled at 40,000 frames" in driver.run_action("undo").text
    assert not driver.session.poll_files()


def test_cursor_moves_in_screen_direction_on_descending_positions():
    driver = Driver("demo:toy").show_view("perturb", "ensemble")
    position = driver.page.panels[0].cursor.x.position
    assert driver.move_cursor(right=-1).page.panels[0].cursor.x.position < position
    assert driver.move_cursor(right=1).page.panels[0].cursor.x.position == position
