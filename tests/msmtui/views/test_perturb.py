"""The Perturb view and its command."""

import numpy as np
import pytest

import engine
from engine.toys.catalog import build_nine_well_toy
from msmtui.views.perturb import VIEW
from msmtui.views.perturb.ensemble import REPEATS
from tests.support.degenerate_matrices import DEGENERATE_MATRICES, assert_subviews_render, save_matrix
from tests.support.driver import Driver, run_command, run_json
from tests.support.reference_models import build_metropolis_chain, with_rescaled_entry


@pytest.fixture
def driver():
    return Driver().show_view("perturb")


def test_set_option_matches_a_dense_eigendecomposition(tmp_path):
    matrix = build_metropolis_chain(np.array([0, 2, 1.0])).dense
    results = run_json("perturb", save_matrix(tmp_path, matrix), "--set", 0, 1, 0.1)
    eigenvalues, right = np.linalg.eig(matrix)
    order, edited = np.argsort(-eigenvalues), with_rescaled_entry(matrix, 0, 1, 0.1)
    predicted = np.diag(np.linalg.inv(right) @ edited @ right)[order]
    exact = np.sort(np.linalg.eigvals(edited))[::-1]
    for name, expected in {"base": eigenvalues[order], "first_order": predicted, "exact": exact}.items():
        np.testing.assert_allclose(results["eigenvalues"][name], expected)
        np.testing.assert_allclose(results["timescales"][name], -1 / np.log(expected[1:]))


def test_vector_of_a_large_model_is_binned_as_in_spectrum():
    driver = Driver("demo:chignolin", "--model", "microstates", "--samples", "0").run_action("add-noise")
    spectrum_chart = driver.show_view("spectrum").page.panels[1].chart
    base, exact, first_order = driver.show_view("perturb").get_panel("vector").chart.series
    assert len(exact.x) < 20 < driver.workspace.base.n_states
    for actual, expected in zip((base, exact), spectrum_chart.series, strict=True):
        np.testing.assert_allclose((actual.x, actual.y), (expected.x, expected.y), atol=1e-12)
    assert set(first_order.x) <= set(exact.x)


def test_unedited_model_reports_the_base_and_the_edit_options():
    assert "--set I J P" in " ".join(run_command("perturb", "demo:toy").stdout.split())
    eigenvalues = run_json("perturb", "demo:toy")["eigenvalues"]
    assert eigenvalues["base"] == eigenvalues["first_order"] == eigenvalues["exact"]


def test_repeats_without_noise_names_the_missing_option():
    output = run_command("perturb", "demo:toy", "--repeats", 5).stdout
    assert "add --noise or --show ensemble" in " ".join(output.split())
    assert run_json("perturb", "demo:toy", "--repeats", 5, "--show", "ensemble")["repeats"] == 5


def test_ensemble_averages_the_draws_of_the_seed():
    results = run_json("perturb", "demo:toy", "--noise", "--repeats", 5, "--seed", 3)
    model = build_nine_well_toy().model
    spectra = [engine.eigenspectrum(engine.apply_edit(model, engine.AddNoise(3, index)), 2) for index in range(5)]
    eigenvalues, timescales = np.transpose([(each.eigenvalues[1].real, each.timescales[0]) for each in spectra])
    assert results["eigenvalues"]["exact"][1] == pytest.approx(eigenvalues.mean())
    assert results["timescales"]["exact"][0] == pytest.approx(timescales.mean())
    single_draw = run_json("perturb", "demo:toy", "--noise", "--seed", 3)
    assert single_draw["timescales"]["exact"][0] == pytest.approx(timescales[0])


def test_sweep_of_an_entry_matches_a_dense_eigendecomposition(tmp_path):
    matrix = build_metropolis_chain(np.array([0, 2, 1.0])).dense
    results = run_json("perturb", save_matrix(tmp_path, matrix), "--show", "sweep", "--entry", 0, 1)
    assert results["swept"] == "p(0→1)"
    eigenvalues = np.sort(np.linalg.eigvals(with_rescaled_entry(matrix, 0, 1, results["values"][10])))[::-1]
    np.testing.assert_allclose(results["timescales"]["exact"][10], -1 / np.log(np.abs(eigenvalues[1:])))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--set", 5, 6, 1.5), "from 0 to 1"),
        (("--set", 5, 6, "nan"), "must be a number"),
        (("--set", 0, 6, 0.1), "no state 0"),
        (("--set", 5, 6, 0), "disconnect the model"),
        (("--exits", 5, 50), "would be negative"),
        (("--noise", "--repeats", 0), "--repeats"),
    ],
)
def test_invalid_edit_exits_with_an_error_message(arguments, message):
    result = run_command("perturb", "demo:toy", *arguments)
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_summary_reports_when_first_order_exceeds_the_tolerance(driver):
    driver.run_action("go-to-entry").submit_text("5 6").set_control("entry", "0.28")
    assert "First order is good" in driver.page.summary
    assert "stopped being good" in driver.step_control("entry", 5).page.summary


def test_edits_are_listed_in_order_and_undone(driver):
    driver.step_control("entry", 2).step_control("exits", -1).step_control("free-energy", 1).run_action("add-noise")
    edits = driver.page.results["edits"]
    assert [edit[:2] for edit in edits] == ["p(", "ex", "st", "no"]
    assert driver.run_action("undo").page.results["edits"] == edits[:3]
    assert "draw 2" in driver.run_action("add-noise").page.results["edits"][-1]


def test_rejected_edit_leaves_the_workspace_unchanged(driver):
    workspace = driver.step_control("entry", 1).workspace
    driver.set_control("entry", "0")
    assert "disconnect the model" in driver.message
    assert driver.workspace is workspace


def test_balanced_edits_preserve_the_stationary_distribution(driver):
    workspace = driver.run_action("switch-balance").step_control("entry", -2).workspace
    assert workspace.edits
    np.testing.assert_allclose(engine.MarkovModel(workspace.model.dense).stationary, workspace.base.stationary)


def test_balance_cannot_be_enabled_after_an_unbalanced_edit(driver):
    assert "r clears" in driver.run_action("add-noise").run_action("switch-balance").message


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", DEGENERATE_MATRICES)
def test_every_subview_renders_a_degenerate_model(tmp_path, name):
    assert_subviews_render(Driver(save_matrix(tmp_path, DEGENERATE_MATRICES[name])).set_value(REPEATS.key, 3), VIEW)


def test_villin_eigenvalue_shift_has_the_published_scale(public_data):
    inputs = public_data / "villin/contacts-547.txt", "--dt", "0.2ns", "--lag", "10ns", "--estimator", "nonreversible"
    eigenvalues = run_json("perturb", *inputs, "--noise", "--repeats", 9)["eigenvalues"]
    assert eigenvalues["exact"][1] - eigenvalues["base"][1] == pytest.approx(-0.0026, abs=3e-4)
