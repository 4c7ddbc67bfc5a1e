"""The parameters of `load`, and the demos."""

import numpy as np
import pytest

from engine import InputError, load, save
from engine.data.demos import DEMOS
from engine.data.origins import Origin
from tests.support.driver import run_command
from tests.support.sample_inputs import TWO_STATE_MATRIX, list_runs


@pytest.mark.parametrize("name", [name for name in DEMOS if name != "chignolin-md"])
def test_every_demo_loads(name):
    dataset = load(f"demo:{name}")
    assert dataset.toy or len(dataset.trajectories[0]) == len(dataset.features.arrays[0])


def test_chignolin_has_named_states_angles_and_microstates():
    dataset = load("demo:chignolin")
    assert dataset.state_names == ("native", "misfolded", "intermediate", "unfolded")
    assert (str(dataset.dt), dataset.lag, dataset.alternatives) == ("4ps", 25, ("states", "microstates"))
    assert dataset.features.periods == (2 * np.pi,) * 16 + (0,) * 3
    micro = load("demo:chignolin", model="microstates")
    assert micro.state_names is None and len(np.unique(micro.trajectories[0])) == 200


def test_md_demo_loads_with_a_stride():
    dataset = load("demo:chignolin-md", stride=100)
    assert (len(dataset.features.arrays[0]), str(dataset.dt)) == (30, "10000ps")


def test_unknown_names_list_the_choices():
    with pytest.raises(InputError, match="demo:chignolin, "):
        load("demo:villin")
    with pytest.raises(InputError, match="states, microstates"):
        load("demo:chignolin", model="macro")


def test_origins_account_for_skip_and_stride(write, monkeypatch, tmp_path):
    paths = [write(np.arange(length), f"{length}.npy") for length in (10, 7, 1)]
    monkeypatch.chdir(tmp_path)
    dataset = load([path.name for path in paths], skip=1, stride=3)
    assert list_runs(dataset) == [[1, 4, 7], [1, 4]]
    assert dataset.origins == tuple(Origin(str(path), 1, 3) for path in paths[:2])
    assert "left out" in dataset.notes[-1]
    with pytest.raises(InputError, match="`skip=10` leaves no frames"):
        load(paths, skip=10)


def test_stride_discards_the_saved_model(samples):
    dataset = load(samples / "pyemma.h5", stride=2)
    assert (dataset.model, dataset.counts, dataset.lag, str(dataset.dt)) == (None, None, 1, "20ps")
    assert "became 24" in load("demo:chignolin", stride=4).notes[-1]
    with pytest.raises(InputError, match="no frames"):
        load(samples / "deeptime-model.pkl", stride=2)


def test_options_that_do_not_apply_are_errors(write, samples):
    cases = [
        (write(TWO_STATE_MATRIX, "t.npy"), "--model", "default"),
        (write("0\n1\n0\n"), "--model", "0"),
        (samples / "deeptime-model.pkl", "--model", "0"),
        (samples / "deeptime-model.pkl", "--as", "counts"),
        (samples / "pyemma.h5", "--as", "states"),
        (samples / "version-1.npz", "--as", "counts"),
    ]
    for path, option, value in cases:
        result = run_command("info", path, option, value)
        assert result.status == 2 and f"{option} {value} does not apply" in " ".join(result.stderr.split())


def test_unassigned_frames_are_counted_in_a_note(write):
    assert "Left out 2 of 8 frames (25.0%) with the label -1" in load(write("0\n1\n-1\n1\n0\n-1\n0\n1\n")).notes[-1]
    with pytest.raises(InputError, match="add 2 to all labels"):
        load(write("-2\n-1\n0\n1\n0\n-1\n-2\n-1\n0\n"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"skip": -1}, "`skip` must be .* at least 0, not -1"),
        ({"stride": 1.5}, "`stride` must be .* at least 1, not 1.5"),
        ({"kind": "matrix"}, "`kind` must be one of transitions, counts, states, features; not 'matrix'"),
        ({"dt": 2}, "`dt`: '2' is not a time"),
        ({"dt": 0}, "`dt`: '0' is not a time"),
        ({"columns": [1.5]}, "`columns` takes a name or an integer, not 1.5"),
        ({"model": [0]}, r"`model` takes a name or an integer, not \[0\]"),
        ({"limits": 3}, "`limits` must be a string or a path-like object, not 3"),
        ({"reference": 3}, "`reference` must be a string or a path-like object, not 3"),
        ({"select": 3}, "`select` must be a string, not 3"),
        ({"columns": ["a", "b"]}, '`columns="a,b"` does not apply to input.txt'),
        ({"periodic": {"a": 360}}, '`periodic="a=360"` does not apply to input.txt'),
        ({"topology": "a.pdb"}, '`topology="a.pdb"` does not apply to input.txt'),
    ],
)
def test_invalid_argument_error_names_the_parameter_and_the_value(write, options, cause):
    with pytest.raises(InputError, match=cause):
        load(write("0\n1\n0\n"), **options)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([1, 3], ("a", "c")),
        (2, ("b",)),
        (np.array([2, 3]), ("b", "c")),
        (range(1, 3), ("a", "b")),
        (["a", 3], ("a", "c")),
    ],
)
def test_columns_are_selected_by_number(write, columns, expected):
    assert (
        load(write("a,b,c\n0.1,0.7,0.3\n0.5,0.2,0.9\n0.3,0.4,0.1\n0.2,0.9,0.6\n"), columns=columns).features.names
        == expected
    )


def test_periodic_takes_column_numbers_and_rejects_a_bare_period(write):
    path = write("a,b\n0.1,0.7\n0.5,0.2\n0.3,0.4\n")
    assert load(path, kind="features", periodic={2: 1}).features.periods == (0, 1)
    with pytest.raises(InputError, match=r"`periodic` must be a string or a mapping .* not 360"):
        load(path, kind="features", periodic=360)


def test_input_that_is_not_a_path_is_rejected():
    with pytest.raises(InputError, match=r"must be a path or a list of paths, not array\(\[0, 1\]\)"):
        load(np.array([0, 1]))


def test_reference_supplies_the_md_features(tmp_path):
    expected = load("demo:chignolin-md", stride=100, features="contacts", select="name CA and resid < 8")
    save(expected, tmp_path / "model.npz")
    for reference in (expected, tmp_path / "model.npz"):
        actual = load("demo:chignolin-md", stride=200, reference=reference).features
        assert actual.names == expected.features.names
        np.testing.assert_allclose(actual.arrays[0], expected.features.arrays[0][::2], rtol=1e-6)
