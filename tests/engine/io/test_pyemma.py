"""PyEMMA's model files."""

from types import SimpleNamespace

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import engine
from engine import load
from tests.support.sample_inputs import REFERENCE_TIMESCALES, TWO_STATE_MATRIX, compute_timescales


def test_pyemma_keeps_labels_units_counts_and_trajectories(samples):
    dataset = load(samples / "pyemma.h5")
    model = dataset.model
    assert (model.labels.tolist(), model.dropped_labels.tolist(), str(dataset.dt)) == ([0, 2, 3], [1], "10ps")
    assert_allclose(10 * compute_timescales(model), [81.8832, 22.1883], rtol=1e-5)
    assert 10 * engine.mfpt(model, [0], [3]) == pytest.approx(208.335, rel=1e-5)
    recounted = engine.estimate(engine.count_transitions(dataset.trajectories, dataset.lag))
    assert_array_equal(recounted.counts.matrix, dataset.counts.matrix)


def test_other_models_are_listed_as_alternatives(samples):
    path = samples / "pyemma.h5"
    assert load(path).alternatives == ("bayes", "default", "plain", "sparse")
    assert_allclose(compute_timescales(load(path, model="sparse").model), REFERENCE_TIMESCALES, rtol=1e-6)
    assert_allclose(2 * compute_timescales(load(path, model="plain").model), REFERENCE_TIMESCALES, rtol=1e-6)
    assert len(load(path, model="bayes").samples) == 3


def test_pyemma_time_step_in_steps_is_the_lag(load_pickled):
    assert (
        load_pickled(
            SimpleNamespace(P=TWO_STATE_MATRIX, _timeunit_model=SimpleNamespace(_unit=-1, _factor=10.0))
        ).model.lag
        == 10
    )
