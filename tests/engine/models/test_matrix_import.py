import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import engine
from engine import Counts, InputError
from engine.models.matrix_import import import_transition_matrix
from tests.support.transition_matrices import build_random_sparse_matrix


@pytest.mark.parametrize("store", [np.array, csr_array])
class TestImportTransitionMatrix:
    def test_transient_and_absorbing_states_are_kept(self, store):
        model = import_transition_matrix(store([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]))
        assert_allclose(model.stationary, [0, 0, 1])
        assert "State 2 is absorbing" in model.notes[0]
        assert [note.code for note in model.notes] == ["absorbing_state"]

    def test_the_largest_closed_set_is_kept_with_the_states_that_reach_no_other(self, store):
        matrix = [[1, 0, 0, 0, 0], [0.5, 0, 0.5, 0, 0], [0, 0, 0.5, 0.5, 0], [0, 0, 1, 0, 0], [0, 0, 0, 0.5, 0.5]]
        labels = np.arange(10, 15)
        model = import_transition_matrix(store(matrix), labels, counts=Counts(store(matrix) * 10, labels))
        assert model.labels.tolist() == model.counts.labels.tolist() == [12, 13, 14]
        assert model.dropped_labels.tolist() == [10, 11]
        assert "2 closed sets" in model.notes[0]
        assert [note.code for note in model.notes] == ["dropped_closed_sets", "transient_states", "dropped_fraction"]
        assert_allclose(model.stationary, [2 / 3, 1 / 3, 0])

    def test_empty_rows_are_dropped_with_the_states_that_lead_only_to_them(self, store):
        model = import_transition_matrix(store([[0.4, 0.4, 0.2, 0], [0.5, 0.5, 0, 0], [0, 0, 0, 1], [0, 0, 0, 0]]))
        assert model.dropped_labels.tolist() == [2, 3]
        assert_allclose(model.dense, 0.5)
        assert "lost up to 0.2" in model.notes[0]

    def test_a_matrix_of_zeros_is_rejected(self, store):
        with pytest.raises(InputError, match="no usable state"):
            import_transition_matrix(store(np.zeros((2, 2))))


@pytest.mark.parametrize("file_name", ["matrix.npy", "model.npz"])
def test_a_saved_model_of_moderate_size_is_solved_without_numba_or_scipy(tmp_path, file_name):
    np.save(tmp_path / "matrix.npy", build_random_sparse_matrix(400, reversible=True).toarray())
    engine.save(engine.load(tmp_path / "matrix.npy"), tmp_path / "model.npz")
    script = """
import sys, engine
model = engine.load(sys.argv[1]).model
engine.eigenspectrum(model), model.compute_timescales(3), engine.mfpt(model, 0, 7)
print(*{"numba", "scipy"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, tmp_path / file_name]
    assert not subprocess.run(command, capture_output=True, check=True).stdout.strip()
