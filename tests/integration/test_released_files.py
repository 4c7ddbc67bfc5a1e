"""Files that release 0.1.0 saved give the values that it printed, and reopen on the screen that it showed."""

import json
import shlex
from pathlib import Path

import pytest

from tests.support.driver import Driver, run_json

RELEASE_DIRECTORY = Path(__file__).parents[1] / "data" / "release-0.1.0"
EXPECTED_VALUES = json.loads((RELEASE_DIRECTORY / "expected.json").read_text())


@pytest.fixture(params=["as released", "saved again"])
def open_file(request, tmp_path):
    """A function that opens a released file in the explorer, directly or after saving it in the current format."""

    def open_released_file(name):
        driver = Driver(RELEASE_DIRECTORY / name)
        if request.param == "as released":
            return driver
        driver.save_file(tmp_path / name)
        return Driver(tmp_path / name)

    return open_released_file


def list_panel_ids(driver):
    return [panel.id for panel in driver.page.panels]


@pytest.mark.parametrize("command", EXPECTED_VALUES)
def test_command_prints_the_released_values(command, monkeypatch):
    monkeypatch.chdir(RELEASE_DIRECTORY)
    actual = run_json(*shlex.split(command), "--samples", 0)
    for key, expected in EXPECTED_VALUES[command].items():
        assert actual[key] == (expected if key == "labels" else pytest.approx(expected, rel=1e-8))


def test_edited_toy_reopens_on_mode_2_of_the_maximized_spectrum(open_file):
    driver = open_file("toy-edited.npz")
    assert (driver.state.active_view, driver.page.results["mode"]) == ("spectrum", 2)
    assert driver.page.results["timescales"][:2] == pytest.approx([152.85928673, 9.00444808])
    assert "edit 5: noise N(5, 3²), draw 1" in driver.text
    assert len(driver.page.panels) == 4 and driver.text.count("╭") == 1


def test_peptide_reopens_on_the_pathways_between_its_sets(open_file):
    driver = open_file("peptide-sets.npz")
    assert (driver.state.active_view, driver.state.get_subview("passage")) == ("passage", "pathways")
    results = driver.page.results
    assert (list(results["from"]), list(results["to"])) == ([0], [3])
    assert results["rate"] == pytest.approx(0.0002561201510376644, rel=1e-8)
    assert "edit 3: state 0 +0.5 kT" in driver.text


def test_circles_reopen_on_their_plane(open_file):
    driver = open_file("chignolin-circles.npz")
    assert (driver.state.active_view, list_panel_ids(driver)) == ("landscape", ["surface", "follows", "circles"])
    results = driver.page.results
    assert (results["method"], results["epsilon"], results["scale"]) == ("diffusion", 3.2, "none")
    assert list(results["surface"]["axes"]) == ["DC1", "DC2"]
    assert [[circle[key] for key in ("name", "x", "y", "radius")] for circle in results["circles"]] == [
        ["first", 0.671516, -0.0896341, 0.2],
        ["second", -0.673975, -0.177439, 0.2],
    ]
    assert results["circles"][0]["frames"] == pytest.approx(380 / 1500)


@pytest.mark.parametrize(
    ("name", "header", "timescale"),
    [
        ("chignolin-clusters.npz", "20 states · lag 200 ps", 16986.2982966),
        ("posterior.npz", "3 states · lag 2 frames", 8.18696251),
    ],
)
def test_file_without_a_saved_screen_reopens_on_the_overview(open_file, name, header, timescale):
    driver = open_file(name)
    assert list_panel_ids(driver) == ["free-energy", "eigenvalues", "left-vector", "passage"]
    assert header in driver.text
    assert driver.page.results["timescales"][0] == pytest.approx(timescale)


def test_posterior_reopens_with_the_interval_of_its_saved_samples(open_file):
    results = open_file("posterior.npz").page.results
    assert results["stationary_low"] == pytest.approx([0.18180496, 0.31101893, 0.44088868])
    assert results["stationary_high"] == pytest.approx([0.24809239, 0.35556265, 0.4746599])
