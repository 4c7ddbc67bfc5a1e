"""The public names of `engine`: accepted argument forms, argument errors and documentation."""

import doctest
import inspect
import os
import re
import subprocess
import sys
from annotationlib import Format
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from pytest import approx

import engine
import msmtui

MATRIX = [[0.9, 0.1, 0], [0.2, 0.7, 0.1], [0, 0.3, 0.7]]
STATES = [0, 0, 1, 0, 1, 1, 2, 1, 2, 1, 0]
MODEL = engine.MarkovModel(MATRIX)


@pytest.mark.parametrize("wrap", [list, np.array, scipy.sparse.csc_matrix, scipy.sparse.coo_array, engine.MarkovModel])
def test_a_bare_matrix_is_accepted_as_a_model(wrap):
    assert engine.eigenspectrum(wrap(MATRIX), k=99.0).eigenvalues == approx([1, 0.8, 0.5])
    assert engine.mfpt(wrap(MATRIX), [0], [2]) == approx(40)
    assert engine.sensitivities(wrap(MATRIX), mode=1.0) == approx(engine.sensitivities(MODEL))


@pytest.mark.parametrize("source", [0, "0", 0.0, np.int8(0), np.array(0), np.zeros(1), {0}, range(1), [0, 0]])
def test_accepted_forms_of_a_state_set(source):
    assert engine.mfpt(MODEL, source, 2) == approx(40)


def test_a_loaded_dataset_is_accepted_as_a_model_or_as_trajectories(tmp_path):
    engine.save(MODEL, tmp_path / "model.npz")
    assert engine.mfpt(engine.load(tmp_path / "model.npz"), 0, 2) == approx(40)
    (tmp_path / "states.txt").write_text("open\nshut\nshut\nopen\n")
    assert engine.count_transitions(engine.load(tmp_path / "states.txt")).labels.tolist() == ["open", "shut"]


@pytest.mark.parametrize(
    "call",
    [
        lambda: engine.count_transitions(None),
        lambda: engine.count_transitions({"run": STATES}),
        lambda: engine.count_transitions([0, None, 1]),
        lambda: engine.MarkovModel(MATRIX, lag="10ns"),
        lambda: engine.eigenspectrum(engine.count_transitions(STATES)),
        lambda: engine.eigenspectrum(MODEL, k=None),
        lambda: engine.sensitivities(MODEL, mode=1.5),
        lambda: engine.mfpt(MODEL, None, 2),
        lambda: engine.sample_posterior(MODEL),
        lambda: engine.sample_posterior(engine.count_transitions(STATES), seed=None),
    ],
)
def test_an_invalid_argument_raises_input_error(call):
    with pytest.raises(engine.InputError):
        call()


@pytest.mark.parametrize("name", engine.__all__)
def test_public_name_has_a_docstring_whose_examples_pass(name):
    public_object = getattr(engine, name)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for test in doctest.DocTestFinder().find(public_object, globs={}):
        runner.run(test)
    assert runner.failures == 0
    assert public_object.__doc__
    if inspect.isfunction(public_object):
        assert runner.tries > 0
        documented = " ".join(re.findall(r"^([\w, ]+?)(?: : .*)?$", inspect.getdoc(public_object), re.MULTILINE))
        assert set(inspect.signature(public_object, annotation_format=Format.STRING).parameters) <= set(
            re.findall(r"\w+", documented)
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: engine.save(MODEL, None), "`path` must be a string or a path-like object, not None."),
        (
            lambda: engine.save("a.npz", MODEL),
            "`dataset` is the path 'a.npz'. The order is engine.save(dataset, path).",
        ),
        (lambda: msmtui.explore("demo:toy"), "not the path 'demo:toy'. Read it with engine.load."),
        (lambda: msmtui.explore(MODEL, dt=0.2), "`dt`: '0.2' is not a time."),
    ],
)
def test_error_message_names_the_invalid_argument(call, message):
    with pytest.raises(engine.InputError, match=re.escape(message)):
        call()


def test_dt_is_accepted_as_a_duration(capsys):
    assert engine.load("demo:toy", dt=engine.Duration(0.2, "ns")).dt == engine.Duration(0.2, "ns")
    msmtui.explore(MODEL, dt="0.2ns")
    expected = capsys.readouterr().out
    msmtui.explore(MODEL, dt=engine.Duration(0.2, "ns"))
    assert capsys.readouterr().out == expected


def test_to_deeptime_accepts_a_bare_matrix():
    pytest.importorskip("deeptime")
    assert engine.to_deeptime(MATRIX).transition_matrix == approx(np.array(MATRIX))


def test_repr_of_a_nested_result_is_a_summary():
    noise = engine.AddNoise(mean=2, std=0, percent=100, total_counts=8)  # changes λ from 0.5 to 0.25 in every draw
    ensemble = engine.compute_noise_ensemble([[0.75, 0.25], [0.25, 0.75]], noise, repeats=1)
    assert repr(ensemble) == "<NoiseEnsemble of 1 draw; timescale 1 changes by -50.0% ± 0.0%>"
    assert repr(ensemble.exact) == "<SpectrumChanges of 2 modes; timescale 1 changes by -50.0% ± 0.0%>"
    assert repr(ensemble.exact.timescales) == "<RunningMoments: mean [nan, 0.7213], std [nan, 0]>"
    assert repr(ensemble.mean_timescales) == "<ComparedValues: base [1.443], first_order [0.7213], exact [0.7213]>"
    values = engine.ComparedValues(*np.arange(300.0).reshape(3, 100))
    assert repr(values).startswith("<ComparedValues: base [0, 1, 2, 3 and 96 more], first_order [100,")
    assert repr(values.get_element(1)) == "<ComparedValues: base 1, first_order 101, exact 201>"
    summary = engine.summarize_sensitivities(MODEL).summary
    assert repr(summary) == f"<SensitivitySummary of 3 states: {summary.decades:.1f} decades>"
    assert re.fullmatch(r"<Toy '.+' of 2 states at temperature 1>", repr(engine.load("demo:double-well").toy))


def test_repr_uses_the_singular_for_a_count_of_one():
    assert repr(engine.MarkovModel([[1.0]])) == "<MarkovModel of 1 state at lag 1>"
    assert repr(engine.count_transitions([0, 0])) == "<Counts of 1 transition among 1 state at lag 1>"
    assert repr(engine.eigenspectrum(MODEL, k=1)) == "<Spectrum of 1 mode at lag 1>"
    sweep = engine.compute_edit_sweep(MODEL, engine.ScaleExits(0, 1), [2])
    assert repr(sweep) == "<EditSweep of 3 modes at 1 value from 2 to 2>"


def test_fractional_lag_scales_the_times():
    assert engine.mfpt(engine.MarkovModel(MATRIX, lag=0.2), 0, 2) == approx(8)


@pytest.mark.parametrize("convert", [lambda model: engine.mfpt(model, 1, 2), engine.eigenspectrum, engine.to_deeptime])
def test_error_for_a_model_of_the_wrong_type_names_the_conversion(convert):
    with pytest.raises(engine.InputError, match=r"not a LineToy\. Pass its `\.model`\."):
        convert(engine.load("demo:double-well").toy)
    with pytest.raises(engine.InputError, match=r"not a str\. Read a file or a demo with engine\.load\."):
        convert("demo:toy")
    pytest.importorskip("deeptime")
    with pytest.raises(engine.InputError, match=r"not a MarkovStateModel\. Convert it with engine\.from_deeptime\."):
        convert(engine.to_deeptime(MODEL))


@pytest.mark.parametrize("function", [engine.to_deeptime, engine.MarkovModel.sparse.func])
def test_signature_is_available_without_the_optional_imports(function):
    assert len(inspect.signature(function).parameters) == 1


TYPED_SCRIPT = """
import numpy as np

import engine
import msmtui

model = engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]], lag=0.2)
state = np.argmax(model.stationary)
time: float = engine.mfpt(model, state, 1)
model.get_indices([state])
engine.apply_edit(model, [engine.SetEntry(state, 1, 0.5), engine.ScaleExits(state, 2)])
engine.RaiseWell(state, 1.0)
msmtui.explore(engine.load("table.csv", dt=engine.Duration(0.2, "ns"), columns=[1, 2]), lag=5)
engine.load("table.csv", dt=0.2)  # type: ignore[arg-type]
msmtui.explore(model, lags=5)  # type: ignore[call-arg]
msmtui.nonexistent  # type: ignore[attr-defined]
"""


def test_mypy_accepts_valid_calls_and_rejects_invalid_ones(tmp_path):
    """Under --strict an unused `type: ignore` is an error, so each marked line must be rejected with that code."""
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "-c", TYPED_SCRIPT]
    environment = os.environ | {"MYPYPATH": str(Path(engine.__file__).parents[1])}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
