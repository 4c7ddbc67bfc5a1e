import numpy as np
import pytest

from engine.core.errors import InputError
from engine.perturbation.edit import apply_edit
from engine.toys.catalog import build_nine_well_toy, build_two_path_toy
from engine.toys.edits import RaiseBarrier, RaiseWell, SetTemperature, WidenWell


@pytest.mark.parametrize("build_toy", [build_nine_well_toy, build_two_path_toy])
@pytest.mark.parametrize(("edit", "indices"), [(RaiseWell(2, 1.5), [1]), (RaiseBarrier(3, 2, 1.5), [1, 2])])
def test_potential_rises_by_delta_kt_at_the_current_temperature(build_toy, edit, indices):
    toy = apply_edit(build_toy(), SetTemperature(2.0))
    point = toy.centers[indices].mean(axis=0)
    assert apply_edit(toy, edit).compute_potential(point) - toy.compute_potential(point) == pytest.approx(1.5)


@pytest.mark.parametrize(
    "edits",
    [
        (RaiseBarrier(1, 2, 1.0), RaiseBarrier(1, 2, 0.5)),
        (RaiseWell(3, 1.0), RaiseWell(3, -2.0)),
        (WidenWell(3, 2.0), WidenWell(3, 0.75)),
        (SetTemperature(2.0), SetTemperature(0.5)),
    ],
)
def test_merged_edit_equals_the_two_in_sequence(edits):
    toy, merged = build_nine_well_toy(), edits[0].merge_with(edits[1])
    np.testing.assert_allclose(apply_edit(toy, merged).model.dense, apply_edit(toy, edits).model.dense)


@pytest.mark.parametrize(
    ("build_toy", "edit", "message"),
    [
        (build_nine_well_toy, RaiseBarrier(1, 3, 1.0), "share no barrier"),
        (build_nine_well_toy, RaiseWell(0, 1.0), "no state 0"),
        (build_nine_well_toy, RaiseWell(1, np.nan), "wells must be finite"),
        (build_nine_well_toy, WidenWell(1, 6.0), "from 0.2 to 5, not 6"),
        (build_nine_well_toy, SetTemperature(0.0), "from 0.1 to 10, not 0"),
        (build_two_path_toy, WidenWell(1, 2.0), "not one-dimensional"),
    ],
)
def test_invalid_edit_raises(build_toy, edit, message):
    with pytest.raises(InputError, match=message):
        apply_edit(build_toy(), edit)
