"""Under default arguments, the public perturbation and sensitivity functions give the command's JSON."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import engine
from tests.support.driver import run_json
from tests.support.reference_models import build_barrier_chain


@pytest.fixture(params=["demo:toy", "demo:cycle", "counted"])
def input_name(request, tmp_path):
    """A reversible model, one with complex modes, and one with counts, a lag and more states than default modes."""
    if request.param != "counted":
        return request.param
    counts = engine.Counts(np.round(3000 * build_barrier_chain(3, n=14).dense), np.arange(1, 15), 4)
    engine.save(engine.estimate(counts), tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.fixture
def dataset(input_name):
    return engine.load(input_name)


def assert_matches_json(values, json_values):
    """JSON holds the real part of a complex value, and null for one that is not finite."""
    values = np.real(values)
    assert_allclose(np.where(np.isfinite(values), values, np.nan), np.array(json_values, float), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    ("edit", "options"),
    [
        (engine.SetEntry(5, 6, 0.1), ["--set", 5, 6, 0.1]),
        (engine.ScaleExits(3, 0.5), ["--exits", 3, 0.5]),
        (engine.ShiftFreeEnergy(3, 1.0), ["--free-energy", 3, 1.0]),
        (engine.AddNoise(), ["--noise"]),
    ],
)
def test_first_order(input_name, dataset, edit, options):
    result, expected = engine.compute_first_order(dataset, edit), run_json("perturb", input_name, *options)
    for name in engine.ComparedValues._fields:
        assert_matches_json(getattr(result.eigenvalues, name), expected["eigenvalues"][name])
        assert_matches_json(getattr(result.timescales, name), expected["timescales"][name])
        assert_matches_json(getattr(result.left_vector, name), expected["vector"][name])
    errors = {"eigenvalue": result.eigenvalue_error, "vector": result.vector_error}
    assert errors == pytest.approx(expected["first_order_miss"])


def test_noise_ensemble(input_name, dataset):
    ensemble = engine.compute_noise_ensemble(dataset, repeats=30)
    expected = run_json("perturb", input_name, "--noise", "--repeats", 30, "--show", "ensemble")
    for name in engine.ComparedValues._fields:
        assert_matches_json(getattr(ensemble.mean_timescales, name), expected["timescales"][name])
    assert_matches_json(ensemble.exact.eigenvalue_shifts.std, expected["eigenvalue_spread"])


def test_edit_sweep(input_name, dataset):
    sweep = engine.compute_edit_sweep(dataset, engine.SetEntry(2, 3, 0.0))
    expected = run_json("perturb", input_name, "--entry", 2, 3, "--show", "sweep")
    assert_matches_json(sweep.values, expected["values"])
    assert_matches_json(sweep.exact_timescales, expected["timescales"]["exact"])
    assert_matches_json(sweep.first_order_timescales, expected["timescales"]["first_order"])
    assert_matches_json(sweep.vector_changes, expected["vector_changes"])


def test_comparison_with_the_sloppiest_entry(input_name, dataset):
    cases = run_json("perturb", input_name, "--entry", 2, 3, "--show", "contrast")["cases"]
    for trial, expected in zip(engine.compare_with_sloppiest_entry(dataset, 2, 3), cases, strict=True):
        assert f"{trial.edit.source}→{trial.edit.target}" == expected["edit"]
        assert_matches_json(trial.changes.vector_norms[1], expected["vector_change"])
        assert_matches_json(trial.changes.timescales, expected["timescale_changes"])


@pytest.mark.parametrize(
    ("arguments", "options"),
    [({}, []), ({"observable": "mfpt", "source": 1, "target": 4}, ["--observable", "mfpt", "--from", 1, "--to", 4])],
)
def test_sensitivity_summary(input_name, dataset, arguments, options):
    result = engine.summarize_sensitivities(dataset, **arguments)
    expected = run_json("sloppiness", input_name, *options)
    assert_matches_json(engine.compute_expected_deviation(dataset, **arguments), expected["expected_deviation"])
    assert_matches_json(result.decades, expected["decades"])
    assert_matches_json(result.stiffest[0].sensitivity, expected["stiffest"][0]["sensitivity"])
    assert result.verdict.category == expected["verdict"]


def test_sampling_advice(input_name, dataset):
    advice, expected = engine.compute_sampling_advice(dataset), run_json("sloppiness", input_name, "--show", "sampling")
    runs = advice.allocate_runs(20)
    runs_by_label = dict(zip(advice.labels.tolist(), runs.tolist(), strict=True))
    assert runs_by_label == {row["state"]: row["runs"] for row in expected["advice"]}
    assert_matches_json(np.sqrt(advice.compute_variance()), expected["error"]["now"])
    assert_matches_json(np.sqrt(advice.compute_variance(runs)), expected["error"]["advised"])
