"""A solve that fails marks its own row, and never reaches the user as a traceback."""

import numpy as np
import pytest
from pytest import approx

from engine.core.errors import InputError
from engine.estimation import posterior, reversible_likelihood
from engine.estimation.msm import MSMEstimator
from engine.linalg import eigensolver
from engine.models.markov_model import MarkovModel
from engine.validation import lag_scan
from engine.validation.lag_selection import choose_lag
from tests.support.driver import Driver, run_command, run_json

SWITCH_PROBABILITY = 0.01
TIMESCALE = -1 / np.log(1 - 2 * SWITCH_PROBABILITY)


@pytest.fixture
def states_file(tmp_path):
    np.save(tmp_path / "states.npy", np.cumsum(np.random.default_rng(0).random(100_000) < SWITCH_PROBABILITY) % 2)
    return tmp_path / "states.npy"


def raise_linalg_error(*_):
    raise np.linalg.LinAlgError("Matrix is not positive definite")


def fail_eigensolver_at_lag(monkeypatch, lag):
    solve = MarkovModel.compute_gaps

    def solve_or_fail(model, count):
        with monkeypatch.context() as patch:
            if model.lag == lag:
                patch.setattr(eigensolver, "compute_dense_gaps", raise_linalg_error)
            return solve(model, count)

    monkeypatch.setattr("engine.core.parallel._thread_limit", 1)  # The patch must not affect another lag's thread.
    monkeypatch.setattr(MarkovModel, "compute_gaps", solve_or_fail)


def fail_third_sample_at_lag(monkeypatch, lag):
    build_model = posterior.ReversiblePosterior.build_model

    def build_model_or_fail(sampler, draw):
        return raise_linalg_error() if (sampler.base.lag, draw[1]) == (lag, 2) else build_model(sampler, draw)

    monkeypatch.setattr(posterior.ReversiblePosterior, "build_model", build_model_or_fail)


def test_the_lag_scan_continues_past_a_failed_solve(states_file, monkeypatch):
    fail_eigensolver_at_lag(monkeypatch, 10)
    result = run_json("validate", states_file, "--lag", 1, "--samples", 0)
    assert result["lag_frames"] == [1, 2, 5, 10, 20, 50, 100][: len(result["lag_frames"])]
    assert result["problems"][:5] == [None, None, None, "solve failed", None]
    assert result["timescales"][3] == [None]
    assert result["timescales"][4] == [approx(TIMESCALE, rel=0.1)]


def test_the_lag_choice_skips_a_failed_solve(states_file, monkeypatch):
    fail_eigensolver_at_lag(monkeypatch, 2)
    choice = choose_lag([np.load(states_file)])
    assert (choice.lag, choice.is_converged) == (1, True)


def test_a_failed_sample_removes_only_its_own_interval(states_file, monkeypatch):
    arguments = ("validate", states_file, "--lag", 1, "--lags", "1,2,5", "--samples", 20)
    expected = run_json(*arguments)
    fail_third_sample_at_lag(monkeypatch, 2)
    result = run_json(*arguments)
    assert result["timescales"] == expected["timescales"]
    assert result["timescales_low"] == [expected["timescales_low"][0], [None], expected["timescales_low"][2]]
    assert ["not positive definite" in (error or "") for error in result["interval_problems"]] == [False, True, False]
    assert "interval failed" in Driver(states_file, "--lag", 1, "--samples", 20).show_view("validate").text


def test_the_chapman_kolmogorov_test_marks_failed_points_and_intervals(states_file, monkeypatch):
    arguments = ("validate", states_file, "--show", "ck", "--lag", 10, "--samples", 20)
    expected = run_json(*arguments)
    assert expected["times"] == [10, 20, 30, 40, 50]
    fit_counts = MSMEstimator.fit_counts

    def fit_or_diverge(estimator, counts):
        with monkeypatch.context() as patch:
            if counts.lag == 40:
                patch.setattr(reversible_likelihood, "MAX_NEWTON_STEPS", 0)
            return fit_counts(estimator, counts)

    monkeypatch.setattr("engine.core.parallel._thread_limit", 1)
    monkeypatch.setattr(MSMEstimator, "fit_counts", fit_or_diverge)
    fail_third_sample_at_lag(monkeypatch, 20)
    result = run_json(*arguments)
    assert result["problems"] == [None, "interval failed", None, "solve failed", None]
    assert result["estimated"][:3] == expected["estimated"][:3]
    assert result["estimated_low"][2::2] == expected["estimated_low"][2::2]
    assert "At 40 frames: solve failed." in " ".join(run_command(*arguments).stdout.split())


def test_a_cluster_error_is_not_reported_as_missing_pairs(states_file, monkeypatch):
    def raise_cluster_error(*_):
        raise InputError("The connection was lost.")

    monkeypatch.setattr("engine.validation.refitting.count_transitions", raise_cluster_error)
    with pytest.raises(InputError, match="connection"):
        list(lag_scan.iter_lag_scan([np.load(states_file)], [1]))


@pytest.mark.parametrize(
    ("arguments", "routine"),
    [
        ("spectrum demo:toy", "eigh"),
        ("validate demo:toy --show macrostates", "qr"),
        ("landscape demo:fs-peptide", "eigh"),
    ],
)
def test_a_linalg_error_in_any_command_is_one_message(arguments, routine, monkeypatch):
    monkeypatch.setattr(np.linalg, routine, raise_linalg_error)
    result = run_command(*arguments.split(), "--samples", 0)
    assert result.status == 2
    assert "failed (Matrix is not positive definite)" in result.stderr


def test_villin_has_an_interval_at_a_long_lag(public_data):
    path = public_data / "villin/contacts-547.txt"
    result = run_json("validate", path, "--dt", "0.2ns", "--lag", 50, "--lags", "4000ns", "--samples", 6)
    assert result["problems"] == result["interval_problems"] == [None]
    assert 0 < result["timescales_low"][0][0] <= result["timescales"][0][0]
