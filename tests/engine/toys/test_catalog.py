import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.core.errors import InputError
from engine.perturbation.edit import apply_edit
from engine.toys.catalog import TOY_FACTORIES, build_nine_well_toy, decode_toy
from engine.toys.edits import RaiseWell, SetTemperature


def test_nine_well_toy_has_the_published_eigenvalues_and_is_tridiagonal():
    model = build_nine_well_toy().model
    eigenvalues = np.sort(np.linalg.eigvals(model.dense).real)[::-1]
    assert eigenvalues[[1, 2, 6]].round(3).tolist() == [0.988, 0.875, 0.385]
    assert model.labels[model.stationary.argmax()] == 2
    assert not np.triu(model.dense, 2).any()


@given(st.sampled_from(list(TOY_FACTORIES)), st.integers(0, 99), st.floats(-20, 20), st.floats(0.5, 5))
def test_edited_toy_is_stochastic_and_round_trips_through_json(name, index, delta_kt, temperature):
    toy = TOY_FACTORIES[name]()
    toy = apply_edit(toy, [RaiseWell(index % toy.model.n_states + 1, delta_kt), SetTemperature(temperature)])
    assert toy.model.dense.min() >= 0
    np.testing.assert_allclose(toy.model.dense.sum(axis=1), 1)
    np.testing.assert_array_equal(decode_toy(json.loads(json.dumps(toy.to_record()))).model.dense, toy.model.dense)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("toy", {"kind": ["line"]}, "kind is"),
        ("toy", {"color": "red"}, "unknown field 'color'"),
        ("toy", {"wells": ["deep"]}, r"Expected 'float', got 'str' - at '\$.wells\[0\]'"),
        ("toy", {"drive": np.nan}, "drive must be finite"),
        ("toy", {"temperature": 0}, "temperature must be positive"),
        ("toy", {"widths": [1.0]}, "needs 9 widths"),
        ("toy", {"source": [10]}, "no state 10"),
        ("two-paths", {"rows": 10**9}, "at most 2,500 cells"),
        ("two-paths", {"bumps": [[1, 2]]}, "length 4"),
    ],
)
def test_invalid_record_raises(name, changes, message):
    with pytest.raises(InputError, match=f"saved toy is corrupt.*{message}"):
        decode_toy(TOY_FACTORIES[name]().to_record() | changes)
