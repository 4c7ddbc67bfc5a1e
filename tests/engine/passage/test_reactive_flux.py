import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.io import mmread
from scipy.sparse import csr_array

from engine import MarkovModel, mfpt
from engine.core.errors import InputError, MissingDataError
from engine.models.mfpt import build_set_masks, solve_mfpts
from engine.passage.coarse_flux import coarsen_flux, group_states
from engine.passage.first_passage_problem import build_passage_problem
from engine.passage.reactive_flux import compute_reactive_flux, solve_committor
from tests.support.passage_models import build_barrier_model, build_random_dense_model


def build_two_channel_model(length=20, conductances=(0.75, 0.25)):
    """Join the first and the last state by two parallel chains of `length` states."""
    weights = np.zeros((2 * length + 2,) * 2)
    for channel, conductance in enumerate(conductances):
        path = [0, *range(1 + channel * length, 1 + (channel + 1) * length), 2 * length + 1]
        weights[path[:-1], path[1:]] = conductance
    weights += weights.T
    weights += np.diag(weights.sum(axis=1))
    return MarkovModel(weights / weights.sum(axis=1, keepdims=True))


@given(st.integers(0, 1000), st.integers(5, 12), st.booleans())
def test_transition_path_theory_matches_deeptime(seed, state_count, is_sparse):
    from deeptime.markov.msm import MarkovStateModel

    matrix, sets = build_random_dense_model(state_count, seed).dense, ([0, 1], [state_count - 2, state_count - 1])
    model = MarkovModel(csr_array(matrix) if is_sparse else matrix, lag=3)
    flux, expected = compute_reactive_flux(model, *sets), MarkovStateModel(matrix).reactive_flux(*sets)
    assert flux.forward_committor == approx(expected.forward_committor)
    assert flux.backward_committor == approx(expected.backward_committor)
    assert flux.net_flux.toarray() == approx(expected.net_flux / 3)
    assert (flux.rate, flux.total_flux) == approx((expected.rate / 3, expected.total_flux / 3))
    assert build_passage_problem(model, *sets, on_entry=True).mfpt == approx(1 / flux.rate)
    fractions = [pathway.fraction for pathway in flux.find_pathways(200)]
    assert fractions == sorted(fractions, reverse=True)
    assert sum(fractions) == approx(1)
    assert fractions[0] == approx(expected.pathways(fraction=1e-9)[1][0] / expected.total_flux)


def test_transition_path_theory_matches_msmbuilder2(public_data):
    import h5py
    import hdf5plugin  # noqa: F401  (registers the files' compression filter)

    directory = public_data / "msmbuilder2" / "tpt"

    def read_reference(name):
        with h5py.File(directory / f"{name}.h5") as file:
            return file["Data"][()]

    model = MarkovModel(csr_array(mmread(directory / "tProb.mtx", spmatrix=False)))
    flux = compute_reactive_flux(model, 0, 70)
    assert flux.forward_committor == approx(read_reference("committors"), abs=1e-9)
    assert flux.gross_flux.toarray() == approx(read_reference("flux"), rel=1e-6, abs=1e-14)
    assert flux.net_flux.toarray() == approx(read_reference("net_flux"), rel=1e-6, abs=1e-14)
    assert solve_mfpts(model, flux.target) == approx(read_reference("mfpt"))
    all_pairs = np.column_stack([solve_mfpts(model, model.labels == label) for label in model.labels])
    assert all_pairs == approx(read_reference("all_to_all_mfpt"), abs=1e-6, rel=1e-6)
    assert mfpt(model, [0], [70]) == approx(7307.5595)


def test_the_committor_and_flux_over_a_high_barrier_match_series_resistances():
    model = build_barrier_model(21, 35)
    resistances = 1 / (model.stationary[:-1] * np.diag(model.dense, 1))
    flux = compute_reactive_flux(model, 0, 20)
    assert flux.forward_committor[1:] == approx(resistances.cumsum() / resistances.sum(), rel=1e-9, abs=0)
    assert flux.total_flux == approx(1 / resistances.sum(), rel=1e-9, abs=0)
    (pathway,) = flux.find_pathways()
    assert (pathway.states, pathway.fraction) == (tuple(range(21)), approx(1))


def test_groups_do_not_merge_parallel_channels():
    model = build_two_channel_model()
    flux = compute_reactive_flux(model, 0, 41)
    groups = group_states(model, flux, max_groups=5)
    assert groups.max() == 6
    coarse = coarsen_flux(flux, groups)
    assert coarse.net_flux[0].sum() == approx(1)
    assert np.diff(coarse.committors).min() >= 0
    assert not set(groups[1:21]) & set(groups[21:41])
    for pathways in (flux.find_pathways(), coarse.pathways):
        assert [pathway.fraction for pathway in pathways] == approx([0.75, 0.25])


def test_an_absorbing_state_outside_both_sets_gives_committors_but_no_flux():
    model = MarkovModel([[0.5, 0.5, 0, 0], [0.2, 0.4, 0.3, 0.1], [0, 0.5, 0.5, 0], [0, 0, 0, 1]])
    assert solve_committor(model, *build_set_masks(model, 0, 2)) == approx([0, 0.5, 1, 0])
    with pytest.raises(MissingDataError, match="never"):
        compute_reactive_flux(model, 0, 2)


def test_pathways_into_an_absorbing_target_are_given_by_label():
    model = MarkovModel([[0.6, 0.3, 0.1, 0], [0, 0.5, 0, 0.5], [0, 0, 0.9, 0.1], [0, 0, 0, 1]], ["U", "I", "J", "F"])
    flux = compute_reactive_flux(model, "U", "F")
    assert 1 / flux.rate == approx(2.5 + 0.75 * 2 + 0.25 * 10)
    fractions = {pathway.states: pathway.fraction for pathway in flux.find_pathways()}
    assert fractions == approx({("U", "I", "F"): 0.75, ("U", "J", "F"): 0.25})
    assert [pathway.indices for pathway in flux.find_pathways(1)] == [(0, 1, 3)]
    with pytest.raises(InputError, match="n_pathways"):
        flux.find_pathways(0)
