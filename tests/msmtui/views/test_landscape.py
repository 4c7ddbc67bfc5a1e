import numpy as np
import pytest

import engine
from msmtui.charts.spec import Plot
from tests.support.driver import Driver, run_command, run_json

SUBSAMPLED_DEMO = ("demo:chignolin", "--stride", "25")


@pytest.fixture(scope="module")
def features_path(tmp_path_factory):
    """A trajectory that switches between wells at x = −1 and 1, with noise in y."""
    rng = np.random.default_rng(0)
    wells = 2 * ((rng.random(2000) < 0.005).cumsum() % 2) - 1
    path = tmp_path_factory.mktemp("landscape") / "runs.npy"
    np.save(path, np.column_stack([wells, np.zeros(2000)]) + rng.normal(0, 0.15, (2000, 2)))
    return path


def add_circle_state(driver):
    return driver.run_action("draw-circle").run_action("place-circle")


def test_circles_on_the_chignolin_map_reproduce_its_states_and_passage_times():
    driver = Driver("demo:chignolin").show_view("landscape")
    original = driver.workspace.dataset
    assert "N3_O8 (r = +0.83), then sin phi_Gly7 (r = -0.78)" in driver.page.summary
    assert driver.show_view("landscape", "coordinates").get_panel("eigenvalues").chart.columns[3].values[2] == (
        "cos psi_Gly7"
    )
    driver.show_view("landscape", "surface").step_control("y", 1)
    for well_steps, name in ((1, "intermediate"), (1, "native"), (4, "misfolded")):
        driver.run_action("next-well", well_steps).run_action("draw-circle")
        driver.run_action("name-circle").submit_text(name).run_action("place-circle")
    states = driver.workspace.dataset.trajectories[0]
    for index, (name, purity) in enumerate((("intermediate", 0.65), ("native", 0.95), ("misfolded", 0.9))):
        assert (original.trajectories[0][states == index] == original.state_names.index(name)).mean() > purity

    forward = driver.show_view("passage").set_control("to", "misfolded").page.results["mfpt"]
    backward = driver.run_action("swap-sets").page.results["mfpt"]
    assert [forward[key] for key in ("observed", "non_markov")] == pytest.approx([4800, 6820], rel=0.05)
    assert [backward[key] for key in ("observed", "non_markov")] == pytest.approx([2780, 4200], rel=0.05)


@pytest.mark.parametrize("method", ["diffusion", "tica", "rma", "pca"])
def test_only_a_diffusion_map_starts_with_the_trivial_eigenvalue(features_path, method):
    results = run_json("landscape", features_path, "--method", method)
    assert (results["eigenvalues"][0] == 1) == (method == "diffusion")
    assert results["surface"]["weights"] == "raw"


def test_the_command_matches_diffusion_map(features_path):
    results = run_json("landscape", features_path, "--epsilon", "0.5", "--normalization", "density")
    expected = engine.diffusion_map(np.load(features_path), 0.5, 5, alpha=0.5)
    assert results["eigenvalues"] == pytest.approx(expected.eigenvalues)


def test_viewing_features_does_not_cluster_them(features_path):
    driver = Driver(features_path)
    for _ in range(5):
        assert driver.run_action("next-subview").page.panels
    assert "Raw histogram" in driver.text
    assert not driver.workspace.has_states


def test_stepping_epsilon_recomputes_the_map(features_path):
    driver = Driver(features_path)
    before, after = driver.page.results, driver.step_control("epsilon", 1).page.results
    assert after["epsilon"] == pytest.approx(1.5 * before["epsilon"])
    assert after["eigenvalues"][1] < before["eigenvalues"][1]


def test_a_disconnected_kernel_gets_a_note(features_path):
    assert "2 islands" in run_json("landscape", features_path, "--epsilon", "0.02")["notes"][-1]


def test_circles_are_moved_resized_deleted_restored_and_saved(features_path, tmp_path):
    driver = Driver(features_path).run_action("next-method")
    for _ in range(2):
        add_circle_state(driver.run_action("next-well"))
    assert driver.workspace.base.labels.tolist() == ["s1", "s2", "unfolded"]
    before = driver.page.results["circles"][1]
    driver.run_action("place-circle").move_cursor(down=-1).step_control("radius", 1).run_action("place-circle")
    after = driver.page.results["circles"][1]
    assert after["y"] > before["y"]
    assert after["radius"] == pytest.approx(1.15 * before["radius"])
    assert driver.run_action("delete-circle").workspace.base.labels.tolist() == ["s1", "unfolded"]
    assert driver.run_action("undo").workspace.base.n_states == 3
    engine.save(driver.workspace.data, path := tmp_path / "circled.npz")
    assert run_json("info", features_path, "--states-from", path)["labels"] == ["s1", "s2", "unfolded"]


def test_instructions_are_shown_while_a_circle_is_held(features_path):
    driver = Driver(features_path).run_action("draw-circle").move_cursor(right=1).step_control("radius", 1)
    assert "Enter makes it a state" in driver.text
    assert "Enter makes it a state" not in driver.run_action("place-circle").text


def test_a_frame_among_several_files_is_described_by_its_file_index(features_path, tmp_path):
    np.save(second := tmp_path / "second.npy", np.load(features_path)[::-1])
    driver = Driver(features_path, second, "--skip", "1000", "--stride", "10").show_view("landscape", "coordinates")
    assert driver.get_panel("trace-x").cursor.readout.endswith(f"frame 1000 of {second.parent.name}/second.npy")


def test_go_to_frame_moves_the_surface_cursor_to_that_frame(features_path):
    driver = Driver(features_path).show_view("landscape", "coordinates").move_cursor(right=7)
    trace = driver.get_panel("trace-x")
    frame = round(trace.cursor.x.position)
    axis = driver.run_action("go-to-frame").get_panel("surface").cursor.x
    assert axis.index == np.abs(axis.positions - trace.chart.series[0].y[frame]).argmin()


def test_color_by_feature_toggles(features_path):
    driver = Driver(features_path).focus_panel("follows").run_action("color-by-feature")
    np.testing.assert_array_equal(driver.get_panel("surface").chart.values, np.load(features_path)[:, 0])
    assert driver.run_action("color-by-feature").get_panel("surface").chart.values is None


def test_circles_are_shown_only_on_their_own_plane(features_path):
    driver = add_circle_state(Driver(features_path)).run_action("next-method")
    assert "circles" not in driver.page.results
    assert len(driver.run_action("next-method", 3).page.results["circles"]) == 1


def test_the_plane_of_a_circle_is_saved_as_plain_data(features_path, tmp_path):
    driver = add_circle_state(Driver(features_path, "--tica-lag", 3).set_control("method", "tica"))
    driver.save_file(path := tmp_path / "circled.npz")
    [circle] = engine.load(path).session["screen"]["circles"]
    method = {"name": "tica", "epsilon": None, "alpha": 0.0, "lag": 3, "t0": 0}
    assert circle["plane"] == {"axes": ["IC1", "IC2"], "method": method, "scale": "none"}
    assert Driver(path).page.results["circles"] == driver.page.results["circles"]


def test_circles_from_the_command_line(features_path):
    options = "--x", "x0", "--y", "x1", "--circles", "left:-1,0,0.9", "--use-circles"
    results = run_json("landscape", features_path, *options)
    assert results["circles"][0]["frames"] == pytest.approx((np.load(features_path)[:, 0] < 0).mean())
    assert results["surface"]["weights"] == "model"


def test_the_cluster_action_replaces_the_states_in_every_view():
    driver = Driver(*SUBSAMPLED_DEMO).show_view("landscape").run_action("cluster").submit_text("12")
    assert "12 states" in driver.message
    assert "12 states" in driver.show_view("spectrum").text


def test_an_edit_changes_the_weighted_surface_but_not_the_unweighted_one():
    driver = Driver(*SUBSAMPLED_DEMO).show_view("landscape").run_action("next-method")

    def get_free_energies():
        return driver.page.results["surface"]["free_energy"]

    weighted = get_free_energies()
    driver.show_view("landscape", "modes").step_control("free-energy", 8).show_view("landscape", "surface")
    assert not np.allclose(get_free_energies(), weighted)
    assert "was" in driver.get_panel("surface").cursor.readout
    driver.run_action("weights")
    unweighted = get_free_energies()
    driver.run_action("clear-edits")
    np.testing.assert_array_equal(get_free_energies(), unweighted)


def test_jump_to_event_zooms_in_on_a_transition(features_path):
    driver = Driver(features_path).show_view("landscape", "events").step_control("window", -1)
    frame = driver.page.results["events"][0]["frame"]
    x = np.load(features_path)[:, 0]
    assert x[frame - 1] * x[frame] < 0
    assert f"At {frame:,} frames" in driver.run_action("jump-to-event").message
    assert np.ptp(driver.get_panel("short-1").chart.series[0].x) < 50


def test_a_single_feature_gives_a_profile(tmp_path):
    np.save(tmp_path / "line.npy", np.random.default_rng(0).normal(size=(500, 1)))
    driver = add_circle_state(Driver(tmp_path / "line.npy", "--as", "features").run_action("next-method"))
    assert isinstance(driver.get_panel("surface").chart, Plot)
    assert driver.workspace.base.n_states == 2


@pytest.mark.parametrize("demo", ["demo:toy", "demo:cycle"])
def test_a_model_without_features_is_shown_in_two_modes(demo):
    results, stationary = run_json("landscape", demo), run_json("info", demo)["stationary"]
    np.testing.assert_allclose(stationary @ np.square(results["places"]), [1, 1])
    assert "need features" in run_command("landscape", demo, "--method", "tica").stderr


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--epsilon", "-1", "--epsilon must be"),
        ("--x", "omega", "a coordinate's number or a feature"),
        ("--circles", "a:1,2", "NAME:X,Y,RADIUS"),
        ("--circles", "a:1,2,1;a:0,0,1", "Two circles are named a"),
        ("--window", "3", "at least 10"),
    ],
)
def test_invalid_options_exit_with_status_2(features_path, option, value, message):
    result = run_command("landscape", features_path, option, value)
    assert result.status == 2
    assert message in result.stderr


def test_the_tica_lag_defaults_to_the_model_lag(tmp_path):
    np.save(tmp_path / "walk.npy", np.random.default_rng(0).normal(size=(2000, 2)).cumsum(axis=0))
    arguments = ("landscape", tmp_path / "walk.npy", "--method", "tica", "--lag", 7)
    assert run_json(*arguments)["tica_lag"] == 7
    assert run_json(*arguments, "--tica-lag", 3)["tica_lag"] == 3
