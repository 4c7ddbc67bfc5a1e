import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.core.errors import InputError
from engine.perturbation.edit import apply_edit
from engine.perturbation.matrix_edits import ScaleExits, SetEntry, ShiftFreeEnergy
from engine.perturbation.noise import AddNoise
from engine.perturbation.sweep import compute_edit_sweep
from engine.toys.edits import RaiseWell
from tests.support.reference_models import build_barrier_chain, compute_dense_eigensystem

MODEL = build_barrier_chain(2, n=5)


@pytest.mark.parametrize(
    ("edit", "equivalent_edit"),
    [
        (SetEntry(1, 2, 0.1), SetEntry(1, 2, 0.5)),
        (ScaleExits(2, 1.0), ScaleExits(2, 0.5)),
        (ShiftFreeEnergy(2, 3.0), ShiftFreeEnergy(2, 0.5)),
        (AddNoise(mean=8, std=2), AddNoise(mean=4, std=1)),
    ],
)
def test_value_sets_the_magnitude_of_the_edit(edit, equivalent_edit):
    edited = apply_edit(MODEL, equivalent_edit).dense
    eigenvalues, left, right = compute_dense_eigensystem(MODEL.dense)
    sweep = compute_edit_sweep(MODEL, edit, [0.5], k=3)
    assert_allclose(1 - sweep.exact_gaps[0], compute_dense_eigensystem(edited)[0][:3])
    assert_allclose(1 - sweep.first_order_gaps[0], (eigenvalues + np.diag(left @ (edited - MODEL.dense) @ right))[:3])


def test_identity_edit_changes_nothing_and_infeasible_edit_gives_nan():
    sweep = compute_edit_sweep(MODEL, ScaleExits(2, 1.0), [1, 9], k=3)
    assert_allclose(sweep.vector_changes[0], 0, atol=1e-9)
    for values in (sweep.exact_gaps, sweep.exact_timescales, sweep.first_order_timescales, sweep.vector_changes):
        assert np.isnan(values[1]).all()


def test_default_values_cover_the_range_of_the_edit():
    assert_allclose(compute_edit_sweep(MODEL, ShiftFreeEnergy(2, 0.0), k=2).values, np.linspace(-5, 5, 41))


@pytest.mark.parametrize(
    ("edit", "values", "message"),
    [
        (RaiseWell(1, 1.0), None, "`edit`"),
        (ScaleExits(7, 1.0), [1], "no state 7"),
        (ScaleExits(2, 1.0), [], "`values`"),
        (ScaleExits(2, 1.0), [np.nan], "`values`"),
        (SetEntry(1, 2, 0.1), [0.5, 2, 3], "probability must be from 0 to 1, not 2"),
        (ScaleExits(2, 1.0), [-1], "must be positive and finite, not -1"),
        (ShiftFreeEnergy(2, 0.0), [500], "at most 100 kT in total, not 500 kT"),
        (AddNoise(), [-1], "std must be finite and not negative, not -3"),
        (AddNoise(percent=500), None, "percent must be from 0 to 100, not 500"),
    ],
)
def test_invalid_argument_raises(edit, values, message):
    with pytest.raises(InputError, match=message):
        compute_edit_sweep(MODEL, edit, values)
