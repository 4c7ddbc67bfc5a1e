"""With default arguments, the public functions return the numbers that the commands print."""

import numpy as np
import pytest
from pytest import approx

import engine
from engine.passage.passage_times import compute_pairwise_mfpts, estimate_passage_times
from engine.passage.reactive_flux import compute_reactive_flux
from engine.passage.weighted_ensemble import run_weighted_ensemble
from engine.validation.comparison import compare_models
from engine.validation.data_convergence import compute_convergence
from tests.support.driver import run_json
from tests.support.simulated_trajectories import THREE_WELLS, simulate_equilibrium_trajectory

LAG = ("--lag", 2)
SETS = ("--from", 5, "--to", 7)


@pytest.fixture
def states(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(2):
        np.save(f"run{seed}.npy", simulate_equilibrium_trajectory(THREE_WELLS, 10_000, seed) + 5)
    return np.load("run0.npy")


@pytest.fixture
def model(states):
    return engine.MSMEstimator(lag=2).fit(states)


def test_passage_times(states):
    output, times = run_json("passage", "run0.npy", *LAG, *SETS), estimate_passage_times(states, 5, 7, lag=2)
    for json_key, attribute in {"mfpt": "estimate", "mfpt_low": "low", "mfpt_high": "high"}.items():
        assert output[json_key] == approx({key: getattr(value, attribute) for key, value in times.items()})
    assert (output["passages"], output["trusted"]) == (times.passage_count, times.trusted)


def test_pairwise_mfpts(model):
    expected = np.array(run_json("passage", "run0.npy", *LAG, "--show", "pairs")["mfpt_matrix"], float)
    assert compute_pairwise_mfpts(model) == approx(expected, nan_ok=True)


def test_reactive_flux(model):
    output = run_json("passage", "run0.npy", *LAG, *SETS, "--show", "pathways", "--through", "states")
    flux = compute_reactive_flux(model, 5, 7)
    assert [flux.rate, *flux.net_flux.data] == approx([output["rate"], *output["net_flux"]["flux"]])
    assert [list(pathway.states) for pathway in flux.find_pathways()] == [row["through"] for row in output["pathways"]]


def test_weighted_ensemble(model):
    output = run_json("passage", "run0.npy", *LAG, *SETS, "--show", "ensemble", "--steps", 200)["weighted_ensemble"]
    result = run_weighted_ensemble(model, 5, 7, n_steps=200)
    assert [result.estimate, result.low, result.high] == approx([output["mfpt"], *output["interval"]])


def test_lag_scan_and_lag_choice(states):
    output, scan = run_json("validate", "run0.npy"), engine.scan_lags(states)
    assert (output["lags"], output["suggested_lag"]) == (scan.lags.tolist(), engine.choose_lag(states).lag)
    for key, values in {
        "timescales": scan.timescales,
        "timescales_low": scan.low,
        "timescales_high": scan.high,
    }.items():
        assert values == approx(np.array(output[key], float), nan_ok=True)


def test_chapman_kolmogorov_test(states):
    output, test = run_json("validate", "run0.npy", "--show", "ck"), engine.run_ck_test(states)
    assert (output["verdict"], output["times"]) == (test.verdict, test.times.tolist())
    for key in ("predicted", "predicted_low", "estimated", "estimated_high"):
        assert getattr(test, key) == approx(np.array(output[key]))


def test_convergence_with_data(states):
    output, result = run_json("info", "run0.npy", "--show", "growth"), compute_convergence(states)
    assert result.timescales == approx(np.array(output["timescales"], float), nan_ok=True)
    assert (result.total_variation, result.is_converged) == (approx(output["misplaced"]), output["settled"])


def test_comparison(model):
    output = run_json("compare", "run0.npy", "run1.npy", *LAG)
    comparison = compare_models(model, engine.MSMEstimator(lag=2).fit(np.load("run1.npy")))
    for quantity in ("timescales", "populations", "rates"):
        for key in ("first", "ratio", "ratio_low", "ratio_high"):
            assert getattr(getattr(comparison, quantity), key) == approx(output[quantity][key])
    assert comparison.modes.overlaps == approx(np.array(output["mode_overlaps"]))


def test_posterior_intervals(model):
    engine.save(model, "model.npz")
    spectrum, passage = (
        run_json("spectrum", "run0.npy", *LAG, "--samples", 100),
        run_json("passage", "model.npz", *SETS),
    )
    macrostates = run_json("validate", "run0.npy", *LAG, "--show", "macrostates")
    cases = [
        (engine.compute_timescale_interval(model, mode=2), spectrum, "timescales", 1),
        (engine.compute_population_interval(model, macrostates["sets"][0]), macrostates, "populations", 0),
        (engine.compute_mfpt_interval(model, 5, 7), passage, "mfpt", "markov"),
    ]
    for interval, output, key, index in cases:
        expected = [output[key + suffix][index] for suffix in ("", "_low", "_high")]
        assert [interval.estimate, interval.low, interval.high] == approx(expected)
