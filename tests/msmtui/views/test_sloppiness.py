"""The Sloppiness view and its command."""

import numpy as np
import pytest

import engine
from engine.toys.catalog import build_nine_well_toy
from msmtui.views.shared.edit_controls import get_selected_entry
from msmtui.views.sloppiness import VIEW
from tests.support.degenerate_matrices import DEGENERATE_MATRICES, assert_subviews_render, save_matrix
from tests.support.driver import Driver, run_json
from tests.support.reference_models import build_random_model


def test_stiffest_entries_are_reported_by_label():
    results = run_json("sloppiness", "demo:toy", "--mode", 2)
    expected = engine.sensitivities(build_nine_well_toy().model, 2)
    assert results["decades"] == pytest.approx(np.log10(expected.max() / expected.min()))
    assert results["stiffest"][0]["sensitivity"] == pytest.approx(expected.max())
    for entry in results["stiffest"]:
        assert entry["sensitivity"] == pytest.approx(expected[entry["from"] - 1, entry["to"] - 1])


def test_perturb_action_contrasts_the_highlighted_entry_with_the_sloppiest():
    driver = Driver().show_view("sloppiness")
    entry = driver.page.results["stiffest"][2]
    driver.focus_panel("stiffest").move_cursor(down=2).run_action("perturb-entry")
    stiff, sloppy = driver.page.results["cases"]
    assert driver.session.view.name == "perturb"
    assert get_selected_entry(driver.workspace, driver.state) == (entry["from"] - 1, entry["to"] - 1)
    assert stiff["vector_change"] > 20 * sloppy["vector_change"]


def test_large_model_is_analyzed_in_the_background_and_zooms_to_unpooled_entries(tmp_path, monkeypatch):
    monkeypatch.setattr("msmtui.views.shared.sensitivity.MAX_SYNCHRONOUS_STATES", 10)
    monkeypatch.setattr("engine.sensitivity.sloppiness.MAX_MAP_SIZE", 10)
    model = build_random_model(40, reversible=True)
    driver = Driver(save_matrix(tmp_path, model.dense)).show_view("sloppiness")
    assert driver.session.page.panels[0].id == "waiting"
    assert driver.page.panels[0].id == "sensitivities"
    heatmap = driver.run_action("zoom-in", 2).get_panel("sensitivities").chart
    left, _, top, _ = (round(edge + 0.5) for edge in heatmap.extent)
    np.testing.assert_allclose(heatmap.values, engine.sensitivities(model, 1)[top : top + 10, left : left + 10])


def test_second_model_has_the_same_deviations_and_rates_as_alone():
    compared = run_json("sloppiness", "demo:fs-peptide", "--show", "modes", "--against", "demo:chignolin")
    expected = run_json("sloppiness", "demo:chignolin", "--show", "modes")
    np.testing.assert_allclose(compared["other"]["expected_deviation"], expected["expected_deviation"])
    np.testing.assert_allclose(compared["other"]["rates"], expected["rates"])


def test_sampling_plan_is_written_as_tsv(tmp_path):
    driver = Driver().show_view("sloppiness", "sampling")
    advice = driver.page.results["advice"]
    driver.run_action("write-plan").submit_text(tmp_path / "runs.tsv")
    rows = np.loadtxt(tmp_path / "runs.tsv", dtype=int)
    assert rows.tolist() == [[item["state"], item["runs"]] for item in advice if item["runs"]]
    assert rows[:, 1].sum() == 20


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", DEGENERATE_MATRICES)
def test_every_subview_renders_a_degenerate_model(tmp_path, name):
    assert_subviews_render(Driver(save_matrix(tmp_path, DEGENERATE_MATRICES[name])), VIEW)


def test_villin_sensitivities_have_the_published_scale(public_data):
    inputs = public_data / "villin/contacts-547.txt", "--dt", "0.2ns", "--lag", "10ns", "--estimator", "nonreversible"
    results = run_json("sloppiness", *inputs)
    assert results["expected_deviation"] < 1e-4
    assert 9 < results["decades"] < 16
    assert results["unresolved"] == 0
