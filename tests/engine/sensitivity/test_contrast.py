import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.core.errors import MissingDataError
from engine.sensitivity.contrast import compare_with_sloppiest_entry
from tests.support.reference_models import (
    build_barrier_chain,
    compute_dense_eigensystem,
    compute_mpmath_sensitivities,
    with_rescaled_entry,
)


def test_changes_match_dense_solves():
    model = build_barrier_chain(3, n=5)
    entries = (1, 2), divmod(compute_mpmath_sensitivities(model, 1).argmin(), 5)
    base_eigenvalues = compute_dense_eigensystem(model.dense)[0][1:3]
    for trial, (i, j) in zip(compare_with_sloppiest_entry(model, 1, 2, k=3), entries, strict=True):
        assert (trial.edit.source, trial.edit.target) == (i, j)
        eigenvalues, left, _ = compute_dense_eigensystem(
            with_rescaled_entry(model.dense, i, j, model.dense[i, j] + 0.01)
        )
        assert_allclose(trial.changes.timescales, np.log(base_eigenvalues) / np.log(eigenvalues[1:3]) - 1, atol=1e-12)
        assert_allclose(trial.changes.left_vectors[0], left[0] / left[0].sum() - model.stationary, atol=1e-12)


def test_entry_near_one_is_lowered():
    chosen, _ = compare_with_sloppiest_entry([[0.995, 0.005], [0.2, 0.8]], 0, 0, mode=0)
    assert chosen.edit.probability == pytest.approx(0.985)


def test_mode_without_a_nonzero_sensitivity_raises():
    with pytest.raises(MissingDataError, match="no entry is the sloppiest"):
        compare_with_sloppiest_entry([[0.9, 0.1], [0.2, 0.8]], 0, 1)
