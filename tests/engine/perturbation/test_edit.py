"""`apply_edit`, and the records that store edits."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.core.errors import InputError
from engine.io.edit_records import decode_edit
from engine.perturbation.edit import apply_edit
from engine.perturbation.matrix_edits import ScaleExits, SetEntry, ShiftFreeEnergy
from engine.perturbation.noise import AddNoise
from engine.toys.catalog import build_double_well_toy
from engine.toys.edits import RaiseBarrier, RaiseWell, SetTemperature, WidenWell

MATRIX = [[0.9, 0.1], [0.2, 0.8]]


def test_edits_apply_in_order_to_a_bare_matrix():
    edits = [SetEntry(0, 1, 0.2), ScaleExits(0, 2.0)]
    assert_allclose(apply_edit(MATRIX, edits).dense, [[0.6, 0.4], [0.2, 0.8]])
    assert_allclose(apply_edit(MATRIX, edits[::-1]).dense, [[0.8, 0.2], [0.2, 0.8]])


def test_toy_edits_apply_in_order_and_leave_the_original_unchanged():
    toy = build_double_well_toy()
    assert apply_edit(toy, [SetTemperature(2.0), RaiseBarrier(2, 1, 1.0)]).barriers == (7.0,)
    assert (toy.barriers, toy.temperature) == ((5.0,), 1.0)


@pytest.mark.parametrize(
    ("target", "edit"), [(MATRIX, RaiseWell(1, 1.0)), (MATRIX, "noise"), (build_double_well_toy(), AddNoise())]
)
def test_edit_of_the_wrong_type_raises(target, edit):
    with pytest.raises(InputError, match=r"must be a (Model|Toy)Edit"):
        apply_edit(target, edit)


@pytest.mark.parametrize(
    ("edit", "record"),
    [
        (SetEntry("a", 2, 0.5), {"kind": "entry", "source": "a", "target": 2, "probability": 0.5, "balanced": False}),
        (ScaleExits(1, 2.0, True), {"kind": "exits", "state": 1, "factor": 2.0, "balanced": True}),
        (ShiftFreeEnergy(1, 2.0, 3.0), {"kind": "free-energy", "state": 1, "kt": 2.0, "start": 3.0}),
        (
            AddNoise(1, 2, 3.0, 4.0, 5.0, 6.0, True),
            {"kind": "noise", "seed": 1, "draw": 2, "mean": 3, "spread": 4, "percent": 5, "total": 6, "balanced": True},
        ),
        (RaiseBarrier(1, 2, 3.0), {"kind": "barrier", "left": 1, "right": 2, "kt": 3.0}),
        (RaiseWell(1, 2.0), {"kind": "well", "state": 1, "kt": 2.0}),
        (WidenWell(1, 2.0), {"kind": "width", "state": 1, "factor": 2.0}),
        (SetTemperature(2.0), {"kind": "temperature", "temperature": 2.0}),
    ],
)
def test_record_has_the_keys_of_the_file_format(edit, record):
    assert edit.to_record() == record
    assert decode_edit(record) == edit


@pytest.mark.parametrize(
    ("edit_type", "arguments", "message"),
    [
        (SetEntry, (0, 1, "0.1"), "`probability` of SetEntry must be a real number, not '0.1'."),
        (SetEntry, ([0], 1, 0.1), "`source` of SetEntry must be one state label, an integer or a string, not [0]."),
        (SetEntry, (0, 1, 0.1, "no"), "`keep_detailed_balance` of SetEntry must be True or False, not 'no'."),
        (ShiftFreeEnergy, (0, "1kT"), "`delta_kt` of ShiftFreeEnergy must be a real number, not '1kT'."),
        (ScaleExits, (1, None), "`factor` of ScaleExits must be a real number, not None."),
        (AddNoise, (1.5,), "`seed` of AddNoise must be an integer, not 1.5."),
        (AddNoise, (0, 0, 5, 3, "1%"), "`percent` of AddNoise must be a real number, not '1%'."),
        (RaiseWell, (1, "1"), "`delta_kt` of RaiseWell must be a real number, not '1'."),
        (RaiseBarrier, (1, None, 1), "`right_state` of RaiseBarrier must be an integer, not None."),
        (WidenWell, (1, 2j), "`factor` of WidenWell must be a real number, not 2j."),
        (SetTemperature, ("300K",), "`temperature` of SetTemperature must be a real number, not '300K'."),
    ],
)
def test_field_of_the_wrong_type_is_rejected(edit_type, arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        edit_type(*arguments)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (SetEntry(np.int64(0), np.float64(1), np.float32(0.25), np.True_), SetEntry(0, 1, 0.25, True)),
        (ScaleExits(np.str_("open"), np.array(2.0)), ScaleExits("open", 2.0)),
        (AddNoise(np.uint8(3), 2.0, percent=np.float32(50)), AddNoise(3, 2, percent=50.0)),
        (RaiseWell(np.int32(1), np.float16(1)), RaiseWell(1, 1.0)),
    ],
)
def test_numpy_scalars_are_converted_to_python_scalars(edit, expected):
    assert repr(edit) == repr(expected)
    assert decode_edit(edit.to_record()) == expected


def test_single_precision_probability_keeps_the_row_sum_in_double_precision():
    edited = apply_edit(MATRIX, SetEntry(np.int64(0), np.int64(1), np.float32(0.1)))
    assert_allclose(edited.dense[0], [0.9, 0.1], rtol=1e-7)
    assert_allclose(edited.dense.sum(axis=1), 1, rtol=1e-15)
