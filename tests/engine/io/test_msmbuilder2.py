"""MSMBuilder 2's data directories."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from engine import load
from tests.support.sample_inputs import write_hdf5

MICROSTATES = np.random.default_rng(0).integers(4, size=(3, 300)).repeat(10, axis=1)


def write_msmbuilder2_model(directory, assignments, lag, mapping):
    """Write the matrices of MSMBuilder 2's transpose estimator. Return the transition matrix."""
    counts = np.zeros((max(mapping) + 1,) * 2)
    origins, destinations = assignments[:, :-lag], assignments[:, lag:]
    is_assigned = (origins >= 0) & (destinations >= 0)
    np.add.at(counts, (origins[is_assigned], destinations[is_assigned]), 1)
    counts = (counts + counts.T) / 2
    transitions = counts / counts.sum(axis=1, keepdims=True)
    scipy.io.mmwrite(directory / "tCounts.mtx", scipy.sparse.coo_array(counts))
    scipy.io.mmwrite(directory / "tProb.mtx", scipy.sparse.coo_array(transitions))
    np.savetxt(directory / "Mapping.dat", mapping, "%d")
    return transitions


@pytest.mark.parametrize("lag", [2, 1500])
@pytest.mark.parametrize("name", ["Assignments.h5", "Assignments.Fixed.h5"])
def test_lag_of_an_msmbuilder_2_directory_is_recovered(tmp_path, name, lag):
    mapping = np.array([0, -1, 1, 2])
    write_msmbuilder2_model(tmp_path, mapping[MICROSTATES], lag, mapping)
    write_hdf5(tmp_path / name, arr_0=mapping[MICROSTATES] if "Fixed" in name else MICROSTATES)
    dataset = load(tmp_path)
    assert (dataset.lag, dataset.model.labels.tolist(), dataset.model.dropped_labels.tolist()) == (lag, [0, 2, 3], [1])
    expected = np.where(MICROSTATES == 1, -1 if "Fixed" in name else 1, MICROSTATES)
    assert_array_equal(dataset.trajectories[0][:2000], expected[0, :2000])


def test_many_to_one_mapping_gives_the_macrostate_model(tmp_path):
    mapping = np.array([1, 1, 0, 0])
    transitions = write_msmbuilder2_model(tmp_path, mapping[MICROSTATES], 3, mapping)
    write_hdf5(tmp_path / "Assignments.h5", arr_0=MICROSTATES, completed_trajs=np.ones(3, np.uint8))
    dataset = load(tmp_path)
    assert dataset.lag == 3 and "lumps 4 of 4 microstates into 2 states" in dataset.notes[0]
    assert_allclose(dataset.model.dense, transitions)
    assert_array_equal(dataset.trajectories, mapping[MICROSTATES])


def test_unrelated_assignments_with_the_same_total_are_omitted(tmp_path):
    write_msmbuilder2_model(tmp_path, MICROSTATES, 3, np.arange(4))
    write_hdf5(tmp_path / "Assignments.h5", arr_0=np.random.default_rng(1).permuted(MICROSTATES, axis=1))
    dataset = load(tmp_path)
    assert (dataset.lag, dataset.trajectories) == (None, ())
    assert "9,000 frames, were left out" in dataset.notes[-1]
