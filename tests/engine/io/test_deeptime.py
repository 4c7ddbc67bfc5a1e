"""deeptime's objects and pickles."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import engine
from engine import load
from engine.io.deeptime import from_deeptime, to_deeptime
from engine.io.loading import as_dataset
from tests.support.sample_inputs import REFERENCE_TIMESCALES, TWO_STATE_MATRIX, compute_timescales


@pytest.mark.parametrize("name", ["collection", "sparse", "counts"])
def test_pickled_models_and_counts_give_the_reference_timescales(samples, name):
    dataset = load(samples / f"deeptime-{name}.pkl")
    model = dataset.model or engine.estimate(dataset.counts)
    assert (model.labels.tolist(), dataset.lag) == ([0, 2, 3], 2)
    assert_allclose(compute_timescales(model), REFERENCE_TIMESCALES, rtol=1e-6)


def test_collection_loads_its_selected_connected_set(samples):
    path = samples / "deeptime-collection-second-set.pkl"
    assert load(path).model.labels.tolist() == [1]
    assert load(path, model="0").model.labels.tolist() == [0, 2, 3]


@pytest.mark.parametrize("name", ["posterior", "posterior-0.4.5"])
def test_posterior_loads_with_its_samples(samples, name):
    dataset = load(samples / f"deeptime-{name}.pkl")
    assert [(sample.labels.tolist(), sample.lag) for sample in dataset.samples] == [([0, 2, 3], 2)] * 3


@pytest.mark.parametrize("name", ["model", "model-protocol2"])
def test_model_without_counts_loads(samples, name):
    assert_allclose(load(samples / f"deeptime-{name}.pkl").model.dense, TWO_STATE_MATRIX)


def test_model_round_trips_through_deeptime():
    from deeptime.markov.msm import MaximumLikelihoodMSM

    labels = np.array([2, 5, 6])[np.random.default_rng(0).integers(3, size=100)].repeat(5)
    model = engine.estimate(engine.count_transitions(labels, lag=3))
    converted = to_deeptime(model)
    assert_allclose(converted.timescales(), compute_timescales(model))
    assert converted.count_model.state_symbols.tolist() == [2, 5, 6]
    fitted = MaximumLikelihoodMSM(lagtime=3).fit(labels)
    for dataset in (from_deeptime(converted), from_deeptime(fitted), as_dataset(fitted.fetch_model())):
        assert (dataset.model.labels.tolist(), dataset.lag) == ([2, 5, 6], 3)
        assert_allclose(dataset.model.dense, model.dense, atol=1e-7)
        assert_array_equal(dataset.counts.matrix, model.counts.matrix)
    assert from_deeptime(to_deeptime(engine.MarkovModel(scipy.sparse.csr_array(TWO_STATE_MATRIX), lag=4))).lag == 4


def test_hidden_markov_model_loads(load_pickled):
    from deeptime.markov import hmm

    labels = np.random.default_rng(0).integers(3, size=100).repeat(5)
    initial = hmm.init.discrete.metastable_from_data(labels, 2, lagtime=2)
    expected = hmm.MaximumLikelihoodHMM(initial, lagtime=2, maxit=5).fit(labels).fetch_model()
    actual = engine.eigenspectrum(load_pickled(expected).model, k=2).timescales
    assert_allclose(actual, expected.transition_model.timescales())
