import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import eye_array

from engine.core.errors import InputError
from engine.estimation.msm import estimate
from engine.models.counts import Counts
from engine.models.markov_model import MarkovModel
from engine.perturbation.edit import apply_edit
from engine.perturbation.noise import AddNoise
from tests.support.reference_models import (
    build_barrier_chain,
    build_metropolis_chain,
    build_random_model,
    copy_without_cache,
)


@pytest.fixture
def counts():
    return Counts(np.random.default_rng(0).integers(1, 40, (20, 20)).astype(float), np.arange(20), lag=5)


def test_noise_is_added_to_the_count_matrix(counts):
    base = estimate(counts, reversible=False)
    sample = AddNoise(mean=7, std=0).draw_sample(base, base)
    expected = counts.matrix.copy()
    expected[sample.rows, sample.columns] += 7
    assert (expected != counts.matrix).sum() == 20
    assert_allclose(sample.model.dense, expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("reversible", [True, False])
def test_zero_noise_leaves_the_model_unchanged(counts, reversible):
    base = estimate(counts, reversible=reversible)
    assert_allclose(apply_edit(base, AddNoise(mean=0, std=0)).dense, base.dense, rtol=1e-14)


def test_seed_and_draw_index_determine_the_draw(convert_storage):
    base = build_random_model(12)
    first = apply_edit(base, AddNoise(seed=3, draw_index=5)).dense
    assert_allclose(apply_edit(convert_storage(base), AddNoise(seed=3, draw_index=5)).dense, first, rtol=1e-12)
    assert not np.allclose(apply_edit(base, AddNoise(seed=3, draw_index=6)).dense, first)
    assert not np.allclose(apply_edit(base, AddNoise(seed=4, draw_index=5)).dense, first)


def test_draw_matches_the_released_version():
    """A model file stores only the seed, so a change in this draw would change saved models."""
    noise = AddNoise(seed=3, draw_index=2, percent=30, total_counts=30)
    edited = apply_edit([[0.75, 0.25, 0], [0.25, 0.5, 0.25], [0, 0.25, 0.75]], noise)
    assert_allclose(edited.dense, [[0.814494, 0.185506, 0], [0.517029, 0.32198, 0.16099], [0, 0.25, 0.75]], atol=1e-6)


@pytest.mark.parametrize(("n_states", "expected"), [(2, 1), (99, 490), (100, 100), (2000, 40_000), (2001, 2001)])
def test_default_number_of_perturbed_entries(n_states, expected):
    assert AddNoise().count_perturbed_entries(MarkovModel(eye_array(n_states, format="csr"))) == expected


def test_noise_can_keep_detailed_balance(convert_storage):
    edits = [AddNoise(draw_index=index, percent=30, keep_detailed_balance=True) for index in range(2)]
    edited = apply_edit(convert_storage(build_barrier_chain(3)), edits)
    assert copy_without_cache(edited).reversible
    assert_allclose(edited.stationary, copy_without_cache(edited).stationary, rtol=1e-10)


@given(st.integers(2, 7), st.integers(0, 1000), st.floats(-50, 50), st.booleans())
def test_noisy_matrix_is_stochastic_and_irreducible(n, seed, mean, is_sparse):
    chain = build_metropolis_chain(np.zeros(n))
    base = MarkovModel(chain.sparse) if is_sparse else chain
    matrix = apply_edit(base, [AddNoise(seed, index, mean, percent=60, total_counts=10) for index in range(3)]).dense
    assert matrix.min() >= 0
    assert_allclose(matrix.sum(axis=1), 1)
    assert np.linalg.matrix_power((matrix > 0) + np.eye(n), n).all()


def test_row_sums_do_not_drift_over_2000_draws():
    matrix = apply_edit(build_barrier_chain(4), [AddNoise(draw_index=index) for index in range(2000)]).dense
    assert matrix.min() >= 0
    assert_allclose(matrix.sum(axis=1), 1, rtol=1e-14)


@pytest.mark.parametrize(("name", "value"), [("seed", -1), ("std", -1.0), ("mean", np.nan), ("percent", 101)])
def test_invalid_parameter_is_named_in_the_error(name, value):
    with pytest.raises(InputError, match=f"{name} must be .* not {value}"):
        apply_edit(build_random_model(4), AddNoise(**{name: value}))
