from pathlib import Path

import numpy as np
import pytest

from msmtui.views.shared.crossings import format_crossing_warning
from msmtui.views.shared.edit_controls import FREE_ENERGY_CONTROL
from tests.support.driver import Driver, run_command, run_json


@pytest.fixture
def arguments():
    """Every file has transitions between states 0 and 1, but only the last visits state 2, once."""
    rng = np.random.default_rng(0)
    for name in "abc":
        states = np.cumsum(rng.uniform(size=400) < 0.2) % 2
        if name == "c":
            states[100:200] = 2
        np.save(f"{name}.npy", states)
    return "a.npy", "b.npy", "c.npy", "--lag", "1", "--samples", "20"


def test_the_network_is_in_the_users_units():
    np.save("matrix.npy", [[0.9, 0.1], [0.2, 0.8]])
    results = run_json("states", "matrix.npy", "--lag", "5", "--dt", "20ps", "--temperature", "300")
    np.testing.assert_allclose(results["mfpts"], [[0, 1000], [500, 0]])
    np.testing.assert_allclose(results["rates"], [[0, 1e-3], [2e-3, 0]])
    np.testing.assert_allclose(results["free_energies_kj_mol"], [0, 1.728943], rtol=1e-5)


def test_the_network_is_drawn_as_a_figure():
    pytest.importorskip("matplotlib")
    assert run_command("states", "demo:toy", "-o", "network.svg").status == 0
    assert "M2" in Path("network.svg").read_text()


def test_slow_edge_between_two_fast_pairs_is_drawn():
    off_diagonal = np.diag([0.02, 1e-12, 0.03], 1) + np.diag([0.02, 1e-12, 0.03], -1)
    np.save("matrix.npy", off_diagonal + np.diag(1 - off_diagonal.sum(axis=1)))
    driver = Driver("matrix.npy", "--macrostates", "4").show_view("states")
    assert len(driver.get_panel("network").chart.edges) == 6


def test_macrostate_control_skips_an_undefined_count():
    """Two of the three pairs relax alike, so five macrostates would split a degenerate eigenvalue."""
    off_diagonal = np.kron(np.eye(3), np.ones((2, 2))) * 0.2 + 0.01
    np.fill_diagonal(off_diagonal, 0)
    off_diagonal[4, 5] = off_diagonal[5, 4] = 0.1
    np.save("matrix.npy", off_diagonal + np.diag(1 - off_diagonal.sum(axis=1)))
    driver = Driver("matrix.npy").show_view("states")
    counts = [len(driver.step_control("macrostates", step).page.results["macrostates"]) for step in (1, 1, -1, -1)]
    assert counts == [4, 6, 4, 3]


@pytest.mark.parametrize(("limit", "step"), [(1, -1), (10_000, 1)])
def test_temperature_stepped_at_its_limit_can_be_saved_and_opened(limit, step):
    Driver("demo:toy", "--temperature", limit).show_view("states").step_control("temperature", step).save_file(
        "hot.npz"
    )
    assert Driver("hot.npz").workspace.settings.temperature == limit


def test_free_energy_edit_changes_the_selected_macrostate():
    driver = Driver("demo:chignolin", "--macrostates", "4", "--samples", "0").show_view("states").move_cursor(right=1)
    before = driver.page.results["free_energies"]
    after = driver.step_control(FREE_ENERGY_CONTROL.name, 2).page.results["free_energies"]
    np.testing.assert_allclose(after - before, [0, 0.5, 0, 0], atol=1e-9)


def test_file_with_all_crossings_is_reported_and_can_be_excluded(arguments):
    slowest, second = run_json("states", *arguments, "--show", "crossings")["crossings"]
    assert slowest["by_file"] == [[0, 0], [0, 0], [1, 1]]
    assert slowest["warning"] == "Mode 1 rests on one crossing each way, both in c.npy."
    assert second["warning"] == ""
    driver = Driver(*arguments).show_view("states", "crossings").focus_panel("files")
    driver.move_cursor(down=2).run_action("leave-out")
    assert driver.workspace.base.labels.tolist() == [0, 1]
    assert format_crossing_warning(driver.workspace, 1) == ""
    assert "left out" in driver.text
    driver.move_cursor(down=-1).run_action("leave-out")
    assert "every file" in driver.move_cursor(down=-1).run_action("leave-out").message
    assert driver.move_cursor(down=2).run_action("leave-out").workspace.base.n_states == 3


def test_resample_action_changes_the_intervals(arguments):
    driver = Driver(*arguments).show_view("states", "crossings")
    posterior = driver.page.results["timescale_intervals"]
    assert "resampled trajectories" in driver.run_action("resample").page.summary
    assert not np.allclose(driver.page.results["timescale_intervals"], posterior)


def test_a_matrix_has_no_crossing_warning():
    assert format_crossing_warning(Driver("demo:toy").workspace, 1) == ""


@pytest.mark.parametrize(
    ("view", "group"),
    [
        ("info", "state "),
        ("spectrum", "mode 1 negative"),
        ("perturb", "before "),
        ("sloppiness", "before "),
        ("states", "macrostate M1"),
    ],
)
def test_frames_action_lists_the_views_selection(arguments, view, group):
    assert Driver(*arguments).show_view(view).run_action("frames").page.results["frames"][0]["group"].startswith(group)


def test_write_actions_export_the_listed_structures_and_the_arrays():
    mdtraj = pytest.importorskip("mdtraj")
    driver = Driver("demo:chignolin", "--samples", "0").show_view("states").run_action("frames")
    driver.run_action("write-frames").submit_text("listed.pdb")
    assert len(mdtraj.load("listed.pdb")) == len(driver.page.results["frames"]) == 20
    driver.run_action("write-arrays").submit_text("arrays.npz")
    assert set(np.load("arrays.npz")["state"]) == {"native", "misfolded", "intermediate", "unfolded"}


class TestObservables:
    @pytest.fixture
    def observable_files(self, arguments):
        np.savetxt("joined.txt", 1.5 + 10 * np.concatenate([np.load(name) for name in arguments[:3]]))
        for name in arguments[:3]:
            np.save(f"each-{name}", 1.5 + 10 * np.load(name))

    @pytest.mark.parametrize(
        "options",
        [
            ["--observables", "joined.txt"],
            ["--observables", "joined.txt", "--leave-out", "a.npy"],
            ["--observables", "each-*.npy", "--skip", "3", "--stride", "4"],
        ],
    )
    def test_values_are_aligned_with_the_frames(self, arguments, observable_files, options):
        (observable,) = run_json("states", *arguments, *options)["observables"]
        assert (observable["state_means"], observable["state_spreads"]) == ([1.5, 11.5, 21.5], [0, 0, 0])
        stationary = Driver(*arguments, *options[2:]).workspace.base.stationary
        assert observable["mean"] == pytest.approx(stationary @ [1.5, 11.5, 21.5])

    def test_a_wrong_length_names_the_file(self, arguments):
        np.savetxt("short.txt", np.linspace(0, 1, 1199))
        result = run_command("states", *arguments, "--observables", "short.txt")
        assert result.status == 2
        assert "short.txt has 1,199 rows, but the trajectories have 1,200 frames" in result.stderr

    def test_open_action_reads_a_file(self, arguments, observable_files):
        driver = Driver(*arguments).show_view("states").run_action("open-observables")
        assert "At equilibrium" in driver.submit_text("joined.txt").page.summary


@pytest.mark.parametrize("trajectory", [[4, 4, 4], [0, 1] * 5, [0, 1, 2] * 9, [0, 0, 1, 1, 0, -1, 7]])
def test_degenerate_trajectories_render_every_subview(trajectory):
    np.save("odd.npy", trajectory)
    driver = Driver("odd.npy", "--lag", "1", "--samples", "20", "--estimator", "nonreversible").show_view("states")
    for action in ["next-subview", *["increment"] * 4, *["next-subview"] * 3]:
        assert "odd.npy" in driver.run_action(action).text
