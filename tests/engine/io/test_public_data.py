"""Real files of other tools, compared with the values that those tools or deeptime give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import engine


def test_msmbuilder2_mfpt_matches_the_reference(public_data):
    assert engine.mfpt(engine.load(public_data / "msmbuilder2/tpt").model, [0], [70]) == pytest.approx(7307.5595)


@pytest.mark.parametrize("name", ["Data", "Data/tProb.mtx"])
def test_msmbuilder2_timescales_match_the_reference(public_data, name):
    model = engine.load(public_data / "msmbuilder2" / name).model
    assert_allclose(engine.eigenspectrum(model, k=4).timescales, [16.94610, 9.23881, 3.58070], rtol=1e-5)


def test_msmbuilder3_eigenvalues_match_the_reference(public_data):
    dataset = engine.load(public_data / "msmbuilder3/msm_mdl.pkl")
    assert_allclose(engine.eigenspectrum(dataset.model, k=3).eigenvalues[1:], [0.9878434, 0.9246947], rtol=1e-6)
    assert (dataset.lag, len(engine.load(public_data / "msmbuilder3/assignments.pkl").trajectories)) == (25, 99)


def test_sparse_counts_give_the_reference_eigenvalues(public_data):
    model = engine.estimate(engine.load(public_data / "counts-4000/matrix.npz").counts, reversible=False)
    assert model.n_states == 3917
    assert_allclose(engine.eigenspectrum(model, k=4).eigenvalues[1:], [0.9960109, 0.9950539, 0.9933169], rtol=1e-6)


def test_stationary_distribution_matches_the_saved_one(public_data):
    model = engine.load(public_data / "ntl9/tmatrix.npy").model
    assert_allclose(model.stationary, np.load(public_data / "ntl9/pSS.npy").ravel()[model.labels], atol=1e-8)


@pytest.mark.parametrize(
    ("name", "column"), [("villin/contacts-547.txt", 0), ("villin/macrostates-12.txt", 0), ("cpptraj/cnumvtime.dat", 1)]
)
def test_state_trajectories_match_loadtxt(public_data, name, column):
    assert_array_equal(engine.load(public_data / name).trajectories[0], np.loadtxt(public_data / name, usecols=column))


@pytest.mark.parametrize(
    ("name", "first", "period", "dt"),
    [
        ("plumed/dihedrals.data", "phi", 2 * np.pi, "10ps"),
        ("gromacs/gyrate.xvg", "Rg", 0, "10ps"),
        ("cpptraj/dihedrals.dat", "psi:1", 360, "None"),
    ],
)
def test_tables_match_loadtxt(public_data, name, first, period, dt):
    dataset = engine.load(public_data / name)
    assert_array_equal(dataset.features.arrays[0], np.loadtxt(public_data / name, comments=("#", "@"))[:, 1:])
    assert (dataset.features.names[0], set(dataset.features.periods), str(dataset.dt)) == (first, {period}, dt)


def test_ramachandran_angles_match_loadtxt(public_data):
    path = public_data / "gromacs/rama.xvg"
    (angles,) = engine.load(path).features.arrays
    assert angles.shape == (81, 256)
    assert_array_equal(angles.reshape(-1, 2), np.loadtxt(path, comments=("#", "@"), usecols=(0, 1)))
