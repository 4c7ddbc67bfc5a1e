from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx

from engine.estimation.estimator import Estimator
from engine.estimation.msm import MSMEstimator
from engine.estimation.registry import ESTIMATORS, Registration
from tests.support.driver import Driver, run_command, run_json


class ModelWithoutMatrix:
    """A Markov model that exposes only the KineticModel protocol."""

    def __init__(self, model):
        self.labels, self.stationary, self.lag = model.labels, model.stationary, model.lag
        self.compute_timescales, self.propagate = model.compute_timescales, model.propagate


@dataclass(frozen=True)
class EstimatorWithoutMatrix(Estimator):
    def fit(self, data):
        return ModelWithoutMatrix(MSMEstimator(lag=self.lag).fit(data))


@pytest.mark.parametrize(("demo", "second_title"), [("demo:toy", "From state 2"), ("demo:cycle", "The complex plane")])
def test_small_window_shows_the_complex_plane_only_for_complex_modes(demo, second_title):
    driver = Driver(demo, size=(80, 24)).run_action("add-noise").show_view("spectrum", "relaxation")
    assert second_title in driver.text


def test_relaxation_panel_shows_the_matrix_power_at_the_cursor(tmp_path):
    matrix = np.array([[0.9, 0.1, 0], [0.05, 0.9, 0.05], [0, 0.2, 0.8]])
    np.save(tmp_path / "matrix.npy", matrix)
    driver = Driver(tmp_path / "matrix.npy").show_view("spectrum", "relaxation").move_cursor(right=-5)
    step_count = round(driver.get_panel("relaxing-modes").cursor.x.position)
    panel = driver.get_panel("relaxing")
    expected = 100 * np.linalg.matrix_power(matrix, step_count)[panel.cursor.x.index]
    assert panel.chart.series[0].y == approx(expected)


def test_model_without_a_transition_matrix_shows_only_its_timescales(tmp_path, monkeypatch):
    monkeypatch.setitem(ESTIMATORS, "no-matrix", Registration(f"{__name__}:EstimatorWithoutMatrix"))
    np.save(tmp_path / "states.npy", ([0] * 10 + [1] * 5) * 20 + [0])
    arguments = "spectrum", tmp_path / "states.npy", "--lag", 1, "--dt", "2ns", "--estimator", "no-matrix"
    results = run_json(*arguments)
    assert results["timescales"] == approx([-2 / np.log(0.7)])
    assert "eigenvalues" not in results
    assert "The slowest process takes 5.607 ns." in run_command(*arguments).stdout
    assert "needs a transition matrix" in run_command(*arguments, "--show", "relaxation").stderr
