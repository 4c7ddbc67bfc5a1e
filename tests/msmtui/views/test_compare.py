from dataclasses import replace

import numpy as np
import pytest

from engine import Dataset, MarkovModel, eigenspectrum
from engine.core.errors import MissingDataError
from engine.core.units import Duration
from engine.data.recipes import MacrostateRecipe
from msmtui.views.base.state import ViewState
from msmtui.views.compare import differences
from msmtui.workspace.workspace import Workspace
from tests.support.driver import Driver, run_command, run_json
from tests.support.simulated_trajectories import THREE_WELLS, build_random_walk_model, simulate_equilibrium_trajectory

SLOWER = MarkovModel([[0.97, 0.03, 0], [0.06, 0.93, 0.01], [0, 0.02, 0.98]])


def compare_datasets(first, second):
    return differences.build_page(Workspace(first, other=Workspace(second)), ViewState()).results


def test_one_process_at_two_lags_and_in_two_units_does_not_differ():
    cubed = MarkovModel(np.linalg.matrix_power(THREE_WELLS.dense, 3), lag=6)
    first = Dataset("ns", model=THREE_WELLS, dt=Duration(0.2, "ns"))
    output = compare_datasets(first, Dataset("ps", model=cubed, lag=6, dt=Duration(100, "ps")))
    assert output["lag_times"] == pytest.approx([0.2, 0.6])
    assert output["timescales"]["ratio"] == pytest.approx([1, 1])
    assert output["timescales"]["second"] == pytest.approx(0.2 * eigenspectrum(THREE_WELLS).timescales)
    assert output["rates"]["ratio"] == pytest.approx([1, 1], rel=0.05)
    assert "no difference" in output["entries_note"]


def test_an_unmatched_state_does_not_shift_the_free_energies():
    output = compare_datasets(
        Dataset("four", model=build_random_walk_model(4)), Dataset("three", model=build_random_walk_model(3))
    )
    assert (output["labels"].tolist(), output["only_first"].tolist()) == ([0, 1, 2], [3])
    assert output["free_energy_change"]["kt"] == pytest.approx([0, 0, 0], abs=1e-12)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dt": Duration(1, "ns")}, "no time per frame"),
        ({"model": MarkovModel(SLOWER.dense, [7, 8, 9])}, "no state in common"),
        ({"state_recipe": MacrostateRecipe(fingerprint="clustered")}, "--states-from"),
    ],
)
def test_incomparable_models_are_rejected(changes, message):
    first = Dataset("first", model=THREE_WELLS)
    with pytest.raises(MissingDataError, match=message):
        compare_datasets(first, replace(first, **changes))


@pytest.fixture
def trajectory_files(tmp_path):
    for name, model in {"wild": THREE_WELLS, "mutant": SLOWER}.items():
        np.save(tmp_path / name, simulate_equilibrium_trajectory(model, 100_000))
    return tmp_path / "wild.npy", tmp_path / "mutant.npy"


def test_intervals_contain_the_true_change_and_exclude_zero(trajectory_files):
    output = run_json("compare", *trajectory_files, "--lag", "1", "--from", "0", "--to", "2")
    change, rates = output["free_energy_change"], output["rates"]
    expected = -np.log(SLOWER.stationary / THREE_WELLS.stationary)
    assert np.all((change["low"] < expected) & (expected < change["high"]))
    assert change["low"][2] > 0
    assert rates["ratio_low"][0] < (1 / 0.03 + 3 / 0.04) / (1 / 0.03 + 3 / 0.01) < rates["ratio_high"][0] < 1
    assert (output["entries"][0]["from"], output["entries"][0]["to"]) == (1, 2)


def test_an_edit_changes_the_estimates_and_removes_the_intervals(trajectory_files):
    driver = Driver(trajectory_files[0], "--against", trajectory_files[1], "--samples", "20").show_view("compare")
    before = driver.page.results["timescales"]
    after = driver.run_action("add-noise").page.results["timescales"]
    assert after["first"][0] != before["first"][0]
    assert np.isfinite(before["ratio_low"]).all() and np.isnan(after["ratio_low"]).all()
    assert "1→2" in driver.show_view("compare", "modes").text


def test_separate_clusterings_are_not_matched_by_label(tmp_path):
    features = simulate_equilibrium_trajectory(THREE_WELLS, 3000)[:, None] + np.random.default_rng(0).normal(
        0, 0.3, (3000, 2)
    )
    np.save(tmp_path / "features.npy", features)
    first, second, shared = (tmp_path / f"{name}.npz" for name in ("first", "second", "shared"))
    for path, options in {
        first: ["--clusters", 6, "--seed", 1],
        second: ["--clusters", 6, "--seed", 2],
        shared: ["--states-from", first],
    }.items():
        assert run_command("build", tmp_path / "features.npy", "--lag", 1, "-o", path, *options).status == 0
    result = run_command("compare", first, second)
    assert result.status == 2
    assert "--states-from" in result.stderr
    assert run_json("compare", first, shared, "--samples", 0)["timescales"]["ratio"] == pytest.approx([1] * 5)
