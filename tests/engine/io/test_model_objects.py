"""Models inside pipelines and other wrappers."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine import load
from tests.support.sample_inputs import TWO_STATE_MATRIX, build_estimator


@pytest.mark.parametrize(
    "wrapper",
    [
        SimpleNamespace(mle_=build_estimator(), all_models_=[build_estimator(transmat_=TWO_STATE_MATRIX[::-1])]),
        SimpleNamespace(estimator=build_estimator(transmat_=None), best_estimator_=build_estimator()),
        SimpleNamespace(steps=[("msm", build_estimator()), ("plot", SimpleNamespace(size=1))]),
        SimpleNamespace(msm=build_estimator(), centers=np.zeros(2)),
        {"msm": build_estimator(), "centers": np.zeros(2)},
    ],
)
def test_wrapped_model_loads(load_pickled, wrapper):
    model = load_pickled(wrapper).model
    assert (model.labels.tolist(), model.lag) == ([3, 7], 5)
    assert_allclose(model.dense, TWO_STATE_MATRIX)


def test_each_model_of_a_pipeline_is_an_alternative(load_pickled):
    lumper = build_estimator(microstate_mapping_=np.array([0, 1]))
    pipeline = SimpleNamespace(steps=[("pcca", lumper), ("macro", build_estimator(lag_time=10))])
    assert (load_pickled(pipeline).lag, load_pickled(pipeline).alternatives) == (10, ("pcca", "macro"))
    assert "2 macrostates were left out" in " ".join(load_pickled(pipeline, model="pcca").notes)


def test_fraction_of_frames_outside_a_saved_model_is_reported(samples):
    for name in ("pyemma.h5", "deeptime-collection.pkl"):
        assert f"1 state of its data, with {100 * 10 / 610:.3g}% of the frames" in load(samples / name).model.notes[0]


def test_reading_imports_none_of_the_tools(samples):
    code = "import sys, engine; [*map(engine.load, sys.argv[1:])]; assert not {'deeptime', 'pyemma'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code, *samples.glob("*.pkl"), samples / "pyemma.h5"], check=True)
