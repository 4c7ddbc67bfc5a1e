"""MSMBuilder 3's estimators."""

import pickle
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import expm

import engine
from engine import load
from tests.support.sample_inputs import TWO_STATE_COUNTS, TWO_STATE_MATRIX, build_estimator


def test_estimator_in_a_pipeline_loads_with_sorted_labels(write):
    estimator = SimpleNamespace(
        transmat_=TWO_STATE_MATRIX, countsmat_=TWO_STATE_COUNTS / 5, mapping_={np.int64(7): 0, 3: 1}, lag_time=5
    )
    dataset = load(write(pickle.dumps(SimpleNamespace(steps=[("msm", estimator)]), 2), "msm.pkl"))
    assert (dataset.model.labels.tolist(), dataset.lag) == ([3, 7], 5)
    assert_allclose(dataset.model.dense, TWO_STATE_MATRIX[::-1, ::-1])
    assert_allclose(dataset.counts.matrix, TWO_STATE_COUNTS[::-1, ::-1])


def test_continuous_time_model_has_the_timescales_of_its_rates(load_pickled):
    rates = np.array([[-0.01, 0.01], [0.03, -0.03]])
    model = load_pickled(build_estimator(ratemat_=rates, transmat_=expm(rates))).model
    assert model.lag == 5
    assert_allclose(engine.eigenspectrum(model, k=2).timescales, [25])


def test_bayesian_model_loads_with_its_samples(load_pickled):
    samples = np.array([[[0.88, 0.12], [0.2, 0.8]], [[0.91, 0.09], [0.25, 0.75]]])
    estimator = build_estimator(all_transmats_=samples)
    del estimator.transmat_
    dataset = load_pickled(estimator)
    assert_allclose(dataset.model.dense, TWO_STATE_MATRIX)
    assert_allclose([sample.dense for sample in dataset.samples], samples)


def test_trimmed_counts_and_a_state_minus_one_are_reported(load_pickled):
    dataset = load_pickled(build_estimator(mapping_={-1.0: 0, 4.0: 1}, percent_retained_=87.5))
    assert dataset.model.labels.dtype.kind == "i"
    assert "12.5% of the counts" in dataset.notes[1] and "label -1 as a state" in dataset.notes[2]
