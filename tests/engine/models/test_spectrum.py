import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import mmread
from scipy.sparse import block_diag, csr_array, load_npz

from engine import Counts, MarkovModel, count_transitions, eigenspectrum, estimate, mfpt
from engine.models.matrix_import import import_transition_matrix
from engine.perturbation.mode_tracking import track_modes
from tests.support.eigenpairs import assert_valid_eigenpairs
from tests.support.transition_matrices import build_random_walk


def test_one_state():
    spectrum = eigenspectrum(MarkovModel([[1.0]]))
    assert (spectrum.eigenvalues.tolist(), spectrum.timescales.size) == ([1], 0)
    assert track_modes(MarkovModel([[1.0]]), spectrum).left.tolist() == [[1]]


def test_a_timescale_is_finite_where_its_eigenvalue_rounds_to_one():
    model = MarkovModel([[1 - 3e-15, 3e-15], [1e-15, 1 - 1e-15]])
    assert_allclose(model.stationary, [0.25, 0.75], rtol=1e-14)
    assert_allclose(eigenspectrum(model).timescales, [2.5e14], rtol=1e-12)
    assert mfpt(model, [0], [1]) == pytest.approx(1 / 3e-15, rel=1e-14)


def test_complex_modes():
    spectrum = eigenspectrum(MarkovModel((np.eye(3) + np.roll(np.eye(3), 1, axis=1)) / 2))
    assert_allclose(spectrum.eigenvalues, [1, 0.25 + 0.433013j, 0.25 - 0.433013j], atol=1e-6)
    assert_allclose(spectrum.timescales, 1.442695, rtol=1e-6)
    assert_allclose(spectrum.periods, 6)


@pytest.mark.parametrize("n", [2, 3, 6])
def test_periodic_modes_never_decay(n):
    model = MarkovModel(np.roll(np.eye(n), 1, axis=1))
    spectrum = eigenspectrum(model)
    assert_valid_eigenpairs(model, spectrum)
    assert np.isinf(spectrum.timescales).all()
    assert_allclose(spectrum.periods[0], n)


def test_defective_modes_are_marked():
    model = MarkovModel([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
    spectrum = eigenspectrum(model)
    assert_allclose(spectrum.eigenvalues, [1, 0.5, 0.5])
    assert spectrum.defective.tolist() == [False, True, True]
    assert_allclose(spectrum.left @ model.dense, spectrum.eigenvalues[:, None] * spectrum.left, atol=1e-12)
    assert_allclose(track_modes(model.with_transitions(model.dense), spectrum).eigenvalues, [1, 0.5, 0.5])


def test_each_closed_set_adds_an_infinite_timescale():
    model = MarkovModel(block_diag([build_random_walk(3), build_random_walk(2), build_random_walk(2)]))
    spectrum = eigenspectrum(model)
    assert_valid_eigenpairs(model, spectrum)
    assert spectrum.timescales[:3] == pytest.approx([np.inf, np.inf, -1 / np.log(0.75)])


def test_villin_timescales_match_the_reference(public_data):
    counts = count_transitions(np.loadtxt(public_data / "villin/contacts-547.txt", dtype=int), 50)
    assert_allclose(eigenspectrum(estimate(counts)).timescales[:3] * 0.2, [1196.953, 141.9664, 93.5594], rtol=1e-6)
    nonreversible = eigenspectrum(estimate(counts, reversible=False))
    assert_allclose(nonreversible.timescales[:3] * 0.2, [1169.056, 137.2092, 89.2740], rtol=1e-6)


def test_public_saved_models_match_their_references(public_data):
    alanine = import_transition_matrix(mmread(public_data / "msmbuilder2/Data/tProb.mtx", spmatrix=False))
    assert_allclose(eigenspectrum(alanine).timescales[:3], [16.94610, 9.23881, 3.58070], rtol=2e-6)
    assert mfpt(
        import_transition_matrix(mmread(public_data / "msmbuilder2/tpt/tProb.mtx", spmatrix=False)), [0], [70]
    ) == pytest.approx(7307.5595)
    ntl9 = import_transition_matrix(np.load(public_data / "ntl9/tmatrix.npy"))
    assert_allclose(ntl9.stationary, np.load(public_data / "ntl9/pSS.npy").ravel()[ntl9.labels], atol=1e-8)
    assert_valid_eigenpairs(ntl9, eigenspectrum(ntl9))


def test_public_sparse_counts_match_the_reference(public_data):
    counts = Counts(csr_array(load_npz(public_data / "counts-4000/matrix.npz"), dtype=float), np.arange(4000))
    spectrum = eigenspectrum(estimate(counts, reversible=False))
    assert_allclose(spectrum.eigenvalues[1:4], [0.9960109, 0.9950539, 0.9933169], atol=1e-7)
