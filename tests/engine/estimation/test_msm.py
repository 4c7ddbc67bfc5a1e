import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import diags_array, load_npz

from engine import Dataset, InputError, MarkovModel, count_transitions, eigenspectrum, estimate
from engine.estimation.msm import MSMEstimator, infer_estimator


@pytest.mark.parametrize("reversible", [True, False])
def test_one_state(reversible):
    model = estimate(count_transitions([0, 1, 1, 2], 1), reversible)
    assert (model.labels.tolist(), model.dense.tolist(), model.stationary.tolist()) == ([1], [[1]], [1])


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([[0, 1], [0, 0]], "ever returned"),
        ([[0]], "ever returned"),
        ([[1, -1], [1, 1]], "not negative"),
        ([[1, np.nan], [1, 1]], "finite"),
        ([[1, 2, 3]], "square"),
    ],
)
def test_invalid_counts_are_rejected(counts, message):
    with pytest.raises(InputError, match=message):
        estimate(counts)


def test_metastable_counts_converge():
    counts = np.array([[1e6, 1, 0], [4, 1e6, 2], [0, 1, 1e6]])
    model = estimate(counts)
    assert model.stationary == pytest.approx([0.5714282, 0.1428578, 0.2857141], abs=1e-7)
    assert model.dense == pytest.approx(counts / counts.sum(axis=1)[:, None], rel=1e-12)


@pytest.mark.parametrize(("n_states", "decades"), [(30, 20), (5000, 1)])
def test_the_estimate_on_a_path_is_the_normalized_counts(n_states, decades):
    rng = np.random.default_rng(0)
    bands = [10 ** rng.uniform(0, decades, n_states - abs(offset)) for offset in (-1, 0, 1)]
    counts = diags_array(bands, offsets=(-1, 0, 1), format="csr")
    model = estimate(counts)
    assert model.sparse.diagonal(1) == pytest.approx(bands[2] / counts.sum(axis=1)[:-1], rel=1e-9, abs=0)


@given(seed=st.integers(0, 10**6), n_states=st.integers(2, 25), decades=st.integers(0, 7))
def test_the_reversible_estimate_solves_the_likelihood_equations(seed, n_states, decades):
    rng = np.random.default_rng(seed)
    shape = n_states, n_states
    counts = np.round(10 ** rng.uniform(0, decades, shape)) * (rng.uniform(size=shape) < 0.2)
    counts += np.roll(np.eye(n_states), 1, axis=1)
    model = estimate(counts)
    flux, visits = model.stationary[:, None] * model.dense, counts.sum(axis=1) / model.stationary
    assert flux == pytest.approx((counts + counts.T) / (visits[:, None] + visits), rel=1e-8, abs=0)


def test_sparse_public_counts(public_data):
    model = estimate(load_npz(public_data / "counts-4000" / "matrix.npz"), reversible=False)
    assert model.n_states == 3917
    assert eigenspectrum(model, 4).eigenvalues[1:] == pytest.approx([0.9960109, 0.9950539, 0.9933169], abs=1e-7)


def test_the_nonreversible_fit_is_the_normalized_counts_at_the_lag():
    trajectory = np.random.default_rng(0).integers(0, 4, 500)
    counts = np.histogram2d(trajectory[:-3], trajectory[3:], bins=np.arange(5))[0]
    for data in (trajectory, [trajectory], Dataset("trajectory", trajectories=(trajectory,))):
        model = MSMEstimator(lag=3, reversible=False).fit(data)
        assert_allclose(model.transitions, counts / counts.sum(axis=1, keepdims=True))
        assert (model.lag, model.counts.matrix.tolist()) == (3, counts.tolist())


def test_the_default_fit_satisfies_detailed_balance():
    model = MSMEstimator().fit(["a", "b", "c"] * 10 + ["a"])
    assert model.labels.tolist() == ["a", "b", "c"]
    assert_allclose(model.transitions, (1 - np.eye(3)) / 2)


def test_an_estimator_is_a_frozen_value():
    estimator = MSMEstimator(lag=2, reversible=False)
    assert {estimator.with_lag(5.0), MSMEstimator(lag=5, reversible=False)} == {MSMEstimator(lag=5, reversible=False)}
    assert pickle.loads(pickle.dumps(estimator)) == estimator != MSMEstimator(lag=2)
    with pytest.raises(FrozenInstanceError):
        estimator.lag = 3


@pytest.mark.parametrize(
    ("options", "message"), [({"lag": 0}, "not 0"), ({"lag": 1.5}, "not 1.5"), ({"reversible": "no"}, "not 'no'")]
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        MSMEstimator(**options)


def test_the_estimator_of_a_model_is_the_one_that_fitted_it():
    model = estimate(count_transitions([0, 0, 1, 1, 0, 1, 0], 2), reversible=False)
    assert model.reversible  # as every connected two-state model is
    assert infer_estimator(model) == MSMEstimator(lag=2, reversible=False)
    assert infer_estimator(MarkovModel(model.transitions, lag=7)) == MSMEstimator(lag=7, reversible=True)
