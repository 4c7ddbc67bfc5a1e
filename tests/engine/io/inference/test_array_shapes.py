"""Classification of arrays by their shape and values."""

import pickle

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from engine import InputError, load
from engine.io.loading import as_dataset
from tests.support.sample_inputs import THREE_STATE_MATRIX, simulate_features, simulate_states

RNG = np.random.default_rng(0)


def simulate_molecule():
    """Return frames × atoms × 3, of a rigid molecule that moves further between frames than its bonds are long."""
    return 0.1 * simulate_features(1, 20, 3, time_axis=1) + np.random.default_rng(1).normal(size=(200, 1, 3))


def with_entry(array, index, value):
    changed = np.array(array, dtype=float)
    changed[index] = value
    return changed


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (simulate_states(100, 100), 'kind="counts"`, `kind="states"'),
        (simulate_states(100, 100, state_count=2), 'kind="counts"`, `kind="states"'),
        (np.abs(simulate_features(60, 60)), 'kind="features"'),
        (simulate_features(60, 60), 'kind="features"'),
        (simulate_states(300, 100, state_count=2).T, 'kind="states"` or `kind="features"'),
        (simulate_features(2, 5000, time_axis=1), "save its transpose"),
        (simulate_features(30, 5000, time_axis=1), "save its transpose"),
        (simulate_features(500, 22, 3), "first axis appears to be time"),
        (simulate_molecule(), "first axis appears to be time"),
        ((50 * np.eye(100, dtype=int) + 1)[:20], "not square"),
        (np.full(40, 0.025), "populations"),
    ],
)
def test_ambiguous_arrays_are_rejected(array, cause):
    with pytest.raises(InputError, match=cause):
        as_dataset(array)
    assert as_dataset(array, kind="features").features


@pytest.mark.parametrize("shape", [(1000, 50), (100, 150), (3, 1000)])
@pytest.mark.parametrize("kind", [None, "states"])
def test_rows_in_which_states_persist_are_trajectories(shape, kind):
    runs = simulate_states(*shape)
    assert_array_equal(as_dataset(runs, kind=kind).trajectories, runs)
    assert_array_equal(as_dataset(runs.T, kind="states").trajectories, runs)


@pytest.mark.parametrize("shape", [(1000, 3), (50, 400)])
def test_features_with_time_along_axis_0_load(shape):
    features = simulate_features(*shape)
    assert_array_equal(as_dataset(features).features.arrays, [features])


@pytest.mark.parametrize("shape", [(20, 300, 3), (300, 20, 3), (40, 40, 2)])
def test_three_axes_are_trajectories_frames_and_features(shape):
    features = simulate_features(*shape, time_axis=1)
    assert_array_equal(as_dataset(features).features.arrays, features)


def test_three_axes_with_one_integer_column_are_states():
    runs = simulate_states(4, 100)
    assert_array_equal(as_dataset(runs[:, :, None]).trajectories, runs)


def test_integer_features_of_several_runs_stay_features():
    runs = [simulate_states(300, length, state_count=2).T for length in (100, 500)]
    assert [array.shape for array in as_dataset(runs).features.arrays] == [(100, 300), (500, 300)]


def test_time_column_is_not_a_feature():
    times, features, (states,) = 0.5 * np.arange(200), simulate_features(200, 2), simulate_states(1, 200)
    dataset = as_dataset(np.c_[times, features])
    assert_array_equal(dataset.features.arrays, [features])
    assert "taken as a clock" in dataset.notes[1]
    assert_array_equal(
        as_dataset([np.c_[times, features], np.c_[times, -features]]).features.arrays, [features, -features]
    )
    for content in (np.c_[times, states], np.array([times, states]), (times, states)):
        assert_array_equal(as_dataset(content).trajectories, [states])


def test_kind_overrides_inference(write):
    path = write(np.array([[90, 10], [20, 80]]), "c.npy")
    assert load(path, kind="transitions").model.dense[0, 1] == 0.1
    assert load(path, kind="counts").counts.matrix[0, 1] == 10
    assert [labels.tolist() for labels in load(path, kind="states").trajectories] == [[90, 10], [20, 80]]
    assert load(path, kind="features").features.arrays[0].tolist() == [[90, 10], [20, 80]]


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i4", "u8", "f4", "f8", "?"])
@pytest.mark.parametrize("shape", [(6,), (6, 1), (1, 6)])
def test_integer_valued_vector_is_a_state_trajectory(write, dtype, shape):
    (labels,) = load(write(np.array([0, 1, 1, 0, 1, 0], dtype).reshape(shape), "s.npy")).trajectories
    assert labels.tolist() == [0, 1, 1, 0, 1, 0]
    assert labels.dtype.kind in "iu" and labels.dtype.isnative


def test_strings_name_the_states(write):
    dataset = load(write(np.array(["open", "closed", "open"]), "s.npy"))
    assert [dataset.state_names[index] for index in dataset.trajectories[0]] == ["open", "closed", "open"]


def test_angles_are_recognized_by_their_range(write):
    columns = [RNG.uniform(-np.pi, np.pi, 500), RNG.uniform(-180, 180, 500), RNG.normal(size=500), RNG.random(500)]
    dataset = load(write(np.column_stack(columns), "x.npy"))
    assert dataset.features.periods == (2 * np.pi, 360, 0, 0)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(0), "empty"),
        (np.zeros((3, 3)), "all zeros"),
        (THREE_STATE_MATRIX[:2], "not square"),
        (np.full((30, 100), 0.01), "not square"),
        (with_entry(THREE_STATE_MATRIX, (1, 2), np.nan), "from state 1 to state 2 is NaN"),
        (with_entry(THREE_STATE_MATRIX, (1, 2), np.inf), "infinite"),
        (with_entry(THREE_STATE_MATRIX, (2, 0), -0.1), "from state 2 to state 0 is negative"),
        (THREE_STATE_MATRIX - np.eye(3), "rates"),
        (with_entry(THREE_STATE_MATRIX, (1, 1), 0.3), "state 1 sums to 0.6.*`kind="),
        (THREE_STATE_MATRIX + 0j, "complex"),
        (np.array([0, 1, np.nan, 1]), "Frame 2 .* NaN"),
        (with_entry(RNG.normal(size=(50, 3)), (7, 2), np.inf), "x2 is infinite in frame 7"),
        (RNG.integers(5, size=(50, 3)), 'kind="states"` or `kind="features"'),
        (np.ones((2, 2, 2, 2)), "4 dimensions"),
    ],
)
def test_invalid_array_errors_name_the_file_and_the_cause(write, array, cause):
    with pytest.raises(InputError, match=rf"bad\.npy: .*{cause}"):
        load(write(array, "bad.npy"))


@pytest.mark.parametrize("layout", ["first axis", "last axis", "list", "sparse list"])
def test_matrix_stack_requires_a_model_index(write, layout):
    powers = [np.linalg.matrix_power(THREE_STATE_MATRIX, power) for power in range(1, 21)]
    content = {
        "first axis": np.stack(powers),
        "last axis": np.stack(powers, axis=2),
        "list": pickle.dumps(powers),
        "sparse list": pickle.dumps([*map(scipy.sparse.lil_matrix, powers)]),
    }
    path = write(content[layout], "stack.bin")
    with pytest.raises(InputError, match=r"20 square matrices.*`model`: 0 to 19"):
        load(path)
    assert_allclose(load(path, model="1").model.dense, THREE_STATE_MATRIX @ THREE_STATE_MATRIX)
    with pytest.raises(InputError, match="no model '20'"):
        load(path, model="20")
