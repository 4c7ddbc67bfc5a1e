"""The public functions use a model only with the counts, estimator and states that belong to it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import engine
from engine.estimation.registry import ESTIMATORS, Registration
from tests.support.custom_estimators import FrameCountEstimator, LazyChainEstimator, simulate_telegraph_process
from tests.support.driver import run_command, run_json

STATES = simulate_telegraph_process(4000)
MODEL = engine.estimate([[9900, 100], [400, 9600]])
EDITED = engine.apply_edit(MODEL, engine.ScaleExits(1, 0.1))
NAMED_MODEL = engine.MarkovModel(MODEL.dense, ["a", "b"])


@dataclass(frozen=True, kw_only=True)
class RowNormalizingEstimator(engine.CountEstimator):
    """Implements only what docs/architecture.md requires, and has no posterior."""

    def fit_counts(self, counts):
        matrix = counts.matrix / counts.matrix.sum(axis=1, keepdims=True)
        return engine.MarkovModel(matrix, counts.labels, counts.lag, counts=counts, estimator=self)

    def build_posterior_sampler(self, model):
        raise engine.MissingDataError("Row normalization has no posterior.")


@pytest.fixture
def path(tmp_path, monkeypatch):
    classes = {"lazy": LazyChainEstimator, "frames": FrameCountEstimator, "rows": RowNormalizingEstimator}
    for name, estimator_class in classes.items():
        monkeypatch.setitem(ESTIMATORS, name, Registration(f"{estimator_class.__module__}:{estimator_class.__name__}"))
    np.savetxt(tmp_path / "states.txt", STATES, fmt="%d")
    return tmp_path / "states.txt"


def save_and_load(content, directory):
    engine.save(content, directory / "saved.npz", force=True)
    return engine.load(directory / "saved.npz")


@pytest.mark.parametrize(
    "compute_interval",
    [
        engine.compute_timescale_interval,
        lambda model: engine.compute_population_interval(model, 0),
        lambda model: engine.compute_mfpt_interval(model, 0, 1),
    ],
)
def test_edited_model_has_no_interval(compute_interval, tmp_path):
    sample = next(engine.sample_posterior(MODEL.counts))
    for model in EDITED, save_and_load(EDITED, tmp_path), sample:
        with pytest.raises(engine.MissingDataError, match="interval of the unedited model"):
            compute_interval(model)
    assert compute_interval(save_and_load(MODEL, tmp_path)).low == approx(compute_interval(MODEL).low)


def test_coarse_model_of_an_edited_model_has_no_interval():
    with pytest.raises(engine.MissingDataError, match="unedited"):
        engine.compute_timescale_interval(engine.compute_macrostates(EDITED).coarse_model)


def test_comparison_takes_an_edited_model_as_exact():
    comparison = engine.compare_models(MODEL, EDITED)
    expected = engine.compare_models(MODEL, EDITED.dense).timescales
    assert comparison.timescales.low == approx(expected.low) and comparison.timescales.high == approx(expected.high)
    assert comparison.timescales.is_significant.tolist() == [True]
    assert [note.code for note in comparison.notes] == ["edited_model_is_exact"]


@pytest.mark.parametrize("saved_by", ["command", "python"])
def test_reopened_model_keeps_its_registered_estimator(path, tmp_path, saved_by):
    estimator = LazyChainEstimator(lag=2)
    model = estimator.fit(STATES)
    if saved_by == "command":
        assert run_command("build", path, "--lag", 2, "--estimator", "lazy", "-o", tmp_path / "saved.npz").status == 0
    else:
        engine.save(replace(engine.load(path), model=model, lag=2), tmp_path / "saved.npz")
    loaded = engine.load(tmp_path / "saved.npz")
    assert loaded.model.estimator == estimator
    expected = estimator.with_lag(5).fit(STATES).compute_timescales(1)
    assert engine.scan_lags(loaded, [5]).timescales[0, :1] == approx(expected)
    assert run_json("spectrum", tmp_path / "saved.npz", "--lag", 5)["timescales"] == approx(expected)
    assert engine.compute_timescale_interval(loaded).low == approx(engine.compute_timescale_interval(model).low)


def test_file_without_a_matrix_keeps_its_estimator(path, tmp_path):
    assert run_command("build", path, "--lag", 2, "--estimator", "frames", "-o", tmp_path / "saved.npz").status == 0
    assert engine.scan_lags(engine.load(tmp_path / "saved.npz"), [5]).timescales[0, 0] == len(STATES) / 100


@pytest.mark.parametrize("analyze", [engine.scan_lags, engine.compute_timescale_interval])
def test_estimator_with_unregistered_options_is_not_replaced(path, tmp_path, analyze):
    model = LazyChainEstimator(reversible=False).fit(STATES)
    loaded = save_and_load(replace(engine.load(path), model=model), tmp_path)
    assert loaded.model.dense == approx(model.dense)
    with pytest.raises(engine.MissingDataError, match=r"LazyChainEstimator.*not a registered estimator"):
        analyze(loaded)


def test_estimator_without_a_posterior_claims_no_intervals(path):
    arguments = "validate", path, "--lags", "1,2"
    assert run_json(*arguments, "--estimator", "rows")["intervals"] is None
    assert "posterior samples" not in run_command(*arguments, "--estimator", "rows").stdout
    assert run_json(*arguments)["intervals"] == "95%, from 100 posterior samples"
    with pytest.raises(engine.MissingDataError, match="Row normalization has no posterior"):
        engine.compute_timescale_interval(RowNormalizingEstimator().fit(STATES))


@pytest.mark.parametrize(
    "analyze",
    [
        engine.count_crossings,
        lambda model, data: engine.compute_pairwise_mfpts(model, estimate="observed", data=data),
        lambda model, data: engine.compute_state_averages(model, data, np.arange(4.0)),
        lambda model, data: engine.compute_free_energy_surface(np.arange(4.0), model=model, trajectories=data),
        lambda model, data: engine.list_restart_frames(model, data, 1),
    ],
)
@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        (MODEL, [0, 0, 5, 5], r"`model`: 1\. .* are: 0, 5\.$"),
        (MODEL, ["a", "a", "b", "b"], r"`model`: 0, 1\. .* are: a, b\."),
        (NAMED_MODEL, [0, 0, 1, 1], "pass the Dataset itself"),
        (NAMED_MODEL, ["a", "a", "c", "c"], r"`model`: b\. .* are: a, c\.$"),
    ],
)
def test_trajectories_of_other_states_are_rejected(analyze, model, data, cause):
    with pytest.raises(engine.InputError, match=cause):
        analyze(model, data)


def test_only_equilibrium_averages_need_frames_in_every_state():
    assert engine.count_crossings(NAMED_MODEL, ["a", "a"]).direction_counts == (0, 0)
    assert engine.count_crossings(MODEL, [0, 5, 1]).frames.tolist() == [2]
    with pytest.raises(engine.InputError, match=r"`model`: 1\."):
        engine.compute_state_averages(MODEL, [0, 0], [1.0, 3.0])
    stored = engine.Dataset("saved", trajectories=(np.array([0, 0]),), model=MODEL)
    assert engine.compute_state_averages(stored, stored, [1.0, 3.0]).means[:, 0] == approx([2, np.nan], nan_ok=True)


def test_macrostates_must_partition_the_states_of_the_model():
    with pytest.raises(engine.InputError, match="`model` has the states 0, 1, but `macrostates` has a, b"):
        engine.compute_macrostate_kinetics(MODEL, engine.compute_macrostates(NAMED_MODEL))
    with pytest.raises(engine.InputError, match=r"engine\.compute_macrostates"):
        engine.compute_macrostate_kinetics(MODEL, [[0], [1]])


@pytest.mark.parametrize(("source", "target", "name"), [(7, 1, "source"), (0, np.array([7]), "target")])
def test_unknown_state_is_reported_with_its_argument(source, target, name):
    with pytest.raises(engine.InputError, match=f"Invalid {name}: There is no state 7"):
        engine.mfpt(MODEL, source, target)


@pytest.mark.parametrize("data", ["demo:toy", Path("states.txt"), [Path("a.txt"), Path("b.txt")]])
@pytest.mark.parametrize(
    "analyze",
    [engine.MSMEstimator().fit, engine.count_transitions, engine.scan_lags, engine.run_ck_test, engine.fit_pca],
)
def test_path_is_not_accepted_as_data(analyze, data):
    with pytest.raises(engine.InputError, match=r"engine\.load"):
        analyze(data)


@pytest.mark.filterwarnings("error")
def test_rows_of_a_table_are_trajectories():
    expected = engine.count_transitions(STATES).matrix
    assert engine.count_transitions(np.stack([STATES, STATES])).matrix == approx(2 * expected)
    assert engine.count_transitions(np.c_[STATES[:-1], STATES[1:]]).matrix == approx(expected)
    with pytest.raises(engine.InputError, match=r"4,000 trajectories of 2 frames\. Pass array\.T"):
        engine.MSMEstimator().fit(np.c_[STATES, STATES])
    with pytest.warns(UserWarning, match=r"Pass array\.T"):
        engine.count_transitions(np.c_[STATES, STATES[::-1]])


def test_count_estimator_without_a_posterior_serves_an_input_of_counts(path, tmp_path):
    np.savetxt(tmp_path / "counts.txt", [[90, 10], [20, 300]])
    arguments = tmp_path / "counts.txt", "--estimator", "rows"
    assert run_json("spectrum", *arguments)["timescales"] == approx([-1 / np.log(1 - 10 / 100 - 20 / 320)])
    assert "has no posterior" in " ".join(run_command("passage", *arguments).stdout.split())
