"""An estimator works in the command, the explorer and model files as soon as it is defined and registered."""

from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx

import engine
from engine.estimation.estimator import Estimator
from engine.estimation.registry import ESTIMATORS, Registration
from msmtui.session.session import Session
from msmtui.views import load_all_views
from msmtui.workspace.inputs import Inputs
from tests.support.driver import Driver, run_command, run_json

PSEUDOCOUNT = 40


@dataclass(frozen=True, kw_only=True)
class PseudocountEstimator(Estimator):
    """Adds a constant to every transition count."""

    def fit(self, data):
        counts = engine.count_transitions(data, self.lag)
        matrix = counts.matrix + PSEUDOCOUNT * np.ones(counts.matrix.shape)
        return engine.MarkovModel(matrix / matrix.sum(axis=1, keepdims=True), counts.labels, self.lag)


@dataclass(frozen=True, eq=False)
class ExponentialModel:
    """A KineticModel without a transition matrix: every distribution relaxes with one timescale."""

    labels: np.ndarray
    stationary: np.ndarray
    lag: int
    timescale: float

    def compute_timescales(self, k):
        return np.array([self.timescale])[:k]

    def propagate(self, distribution, times):
        return self.stationary + np.outer(np.exp(-np.asarray(times) / self.timescale), distribution - self.stationary)


@dataclass(frozen=True, kw_only=True)
class ExponentialEstimator(Estimator):
    """Fits the timescale to the autocorrelation of one two-state trajectory."""

    def fit(self, data):
        (states,) = data.trajectories
        labels, frame_counts = np.unique(states, return_counts=True)
        return ExponentialModel(labels, frame_counts / len(states), self.lag, fit_correlation_time(states, self.lag))


@dataclass(frozen=True, eq=False)
class MatrixModel(ExponentialModel):
    """A TransitionMatrixModel that is not a MarkovModel."""

    @property
    def transitions(self):
        return np.vstack([self.propagate(row, [self.lag]) for row in np.eye(2)])


@dataclass(frozen=True, kw_only=True)
class MatrixEstimator(ExponentialEstimator):
    def fit(self, data):
        return MatrixModel(**vars(super().fit(data)))


def fit_correlation_time(states, lag):
    return -lag / np.log(abs(np.corrcoef(states[:-lag], states[lag:])[0, 1]))


def compute_pseudocount_timescale(states, lag):
    counts = np.histogram2d(states[:-lag], states[lag:], bins=2)[0] + PSEUDOCOUNT
    return -lag / np.log(np.trace(counts / counts.sum(axis=1, keepdims=True)) - 1)


REFERENCE_TIMESCALES = {
    "pseudocount": compute_pseudocount_timescale,
    "exponential": fit_correlation_time,
    "matrix": fit_correlation_time,
}
STATES = (np.random.default_rng(0).random(4000) < 0.02).cumsum() % 2


@pytest.fixture(autouse=True)
def registered_estimators(monkeypatch):
    for name in REFERENCE_TIMESCALES:
        monkeypatch.setitem(ESTIMATORS, name, Registration(f"{__name__}:{name.capitalize()}Estimator"))


@pytest.fixture(params=REFERENCE_TIMESCALES)
def estimator(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    np.savetxt(tmp_path / "states.txt", STATES, fmt="%d")
    return tmp_path / "states.txt"


def compute_expected_timescale(estimator, lag, states=STATES):
    return approx(REFERENCE_TIMESCALES[estimator](states, lag), rel=1e-9)


def test_spectrum_gives_the_estimators_timescales(path, estimator):
    arguments = "spectrum", path, "--lag", 3, "--estimator", estimator
    assert run_json(*arguments)["timescales"] == [compute_expected_timescale(estimator, 3)]
    assert f"2 states · lag 3 frames · {estimator}" in run_command(*arguments, "--glyphs", "braille").stdout


def test_lag_scan_refits_with_the_estimator(path, estimator):
    scan = run_json("validate", path, "--lags", "1,2,5", "--estimator", estimator)
    assert [row[0] for row in scan["timescales"]] == [compute_expected_timescale(estimator, lag) for lag in (1, 2, 5)]


def test_default_lag_is_chosen_with_the_estimator(path):
    expected_lag = engine.choose_lag(STATES, PseudocountEstimator()).lag
    assert Driver(path, "--estimator", "pseudocount").workspace.lag == expected_lag != Driver(path).workspace.lag


def test_explorer_refits_at_a_new_lag_and_copies_the_option(path, estimator):
    driver = Driver(path, "--lag", 1, "--estimator", estimator).show_view("spectrum").set_control("lag", 4)
    assert list(driver.page.results["timescales"]) == [compute_expected_timescale(estimator, 4)]
    assert f"lag 4 frames · {estimator}" in driver.text
    assert f"--estimator {estimator}" in driver.run_action("copy-command").session.clipboard


def test_saved_file_reopens_with_the_estimator(path, estimator, tmp_path):
    saved_path = tmp_path / "saved.npz"
    Driver(path, "--lag", 3, "--estimator", estimator).show_view("spectrum").save_file(saved_path)
    assert list(Driver(saved_path).page.results["timescales"]) == [compute_expected_timescale(estimator, 3)]
    assert run_json("spectrum", saved_path, "--lag", 5)["timescales"] == [compute_expected_timescale(estimator, 5)]
    expected = run_json("spectrum", path, "--lag", 3)["timescales"]
    assert run_json("spectrum", saved_path, "--estimator", "reversible")["timescales"] == approx(expected)


def test_file_with_an_unregistered_estimator_is_rejected_by_name(path, tmp_path, monkeypatch):
    assert run_command("build", path, "--estimator", "exponential", "-o", tmp_path / "saved.npz").status == 0
    monkeypatch.delitem(ESTIMATORS, "exponential")
    result = run_command("spectrum", tmp_path / "saved.npz")
    assert result.status == 2 and "saved.npz" in result.stderr and "'exponential'" in result.stderr


def test_watch_refits_with_the_estimator(path, estimator):
    np.savetxt(path, STATES[:1000], fmt="%d")
    driver = Driver()
    driver.session = Session.from_inputs(Inputs((str(path),), lag="2", estimator=estimator), watch=True)
    with path.open("a") as file:
        np.savetxt(file, STATES[1000:], fmt="%d")
    assert driver.session.poll_files()
    assert list(driver.show_view("spectrum").page.results["timescales"]) == [compute_expected_timescale(estimator, 2)]


@pytest.mark.parametrize("estimator", ["pseudocount", "matrix"])
def test_model_with_a_transition_matrix_gives_macrostate_passage_times(path, estimator):
    arguments = path, "--lag", 2, "--estimator", estimator
    exit_probability = Driver(*arguments).workspace.kinetic_model.transitions[0, 1]
    network = run_json("states", *arguments)
    source = list(network["macrostates"].values()).index([0])
    assert network["mfpts"][source][1 - source] == approx(2 / exit_probability)


def test_subviews_that_need_a_transition_matrix_say_so(path):
    arguments = path, "--lag", 2, "--estimator", "exponential"
    expected = "needs a transition matrix, which --estimator exponential does not give"
    driver, served = Driver(*arguments), set()
    for view in driver.session.views:
        for subview in view.list_subviews(driver.workspace):
            result = run_command(view.name, *arguments, "--show", subview.name)
            if result.status == 0:
                served.add((view.name, subview.name))
            else:
                assert result.status == 2 and expected in result.stderr, (view.name, subview.name)
                assert expected in driver.show_view(view.name, subview.name).text
    assert served == {("spectrum", "modes"), ("validate", "timescales")}
    assert expected in driver.run_action("add-noise").message
    assert len(driver.session.views) == len(load_all_views()) - 1  # all but Compare


def test_estimator_without_its_data_is_rejected(tmp_path):
    np.savetxt(tmp_path / "counts.txt", [[90, 10], [20, 300]])
    assert "needs trajectories" in run_command("spectrum", tmp_path / "counts.txt", "--estimator", "exponential").stderr
    assert "does not apply to" in run_command("spectrum", "demo:toy", "--estimator", "pseudocount").stderr
