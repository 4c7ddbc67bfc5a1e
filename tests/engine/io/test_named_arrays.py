"""The roles of named arrays in .npz and HDF5 files."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from engine import InputError, load
from tests.support.sample_inputs import THREE_STATE_MATRIX, TWO_STATE_MATRIX, simulate_features, simulate_states

RNG = np.random.default_rng(0)


def load_npz(tmp_path, arrays, **options):
    np.savez(tmp_path / "data.npz", **arrays)
    return load(tmp_path / "data.npz", **options)


@pytest.mark.parametrize("name", ["time", "t_ps", "weights", "energies", "potential_energy", "cluster_centers", "x"])
def test_auxiliary_arrays_are_not_trajectories(tmp_path, name):
    (states,) = simulate_states(1, 200)
    is_time = name in ("time", "t_ps", "x")
    dataset = load_npz(tmp_path, {"dtraj": states, name: np.arange(200) if is_time else simulate_features(200)})
    assert_array_equal(dataset.trajectories, [states])
    assert dataset.features is None
    assert (f"These arrays were not used: {name}." in dataset.notes) == (name not in ("time", "t_ps"))


def test_auxiliary_arrays_of_each_run_are_not_trajectories(tmp_path):
    runs = simulate_states(3, 200)
    with h5py.File(tmp_path / "runs.h5", "w") as file:
        for index, states in enumerate(runs):
            file.update({f"run{index}/dtraj": states, f"run{index}/weights": np.ones(200)})
    assert_array_equal(load(tmp_path / "runs.h5").trajectories, runs)


def test_different_quantities_of_equal_length_are_not_pooled(tmp_path):
    phi, psi = simulate_features(2, 200, time_axis=1)
    with pytest.raises(InputError, match="`model`: phi, psi"):
        load_npz(tmp_path, {"phi": phi, "psi": psi})
    assert_array_equal(load(tmp_path / "data.npz", model="psi").features.arrays, [psi[:, None]])
    assert len(load(tmp_path / "data.npz", kind="features").features.arrays) == 2


def test_runs_under_any_names_are_pooled(tmp_path):
    runs, features = simulate_states(2, 200), simulate_features(2, 200, 2, time_axis=1)
    assert_array_equal(load_npz(tmp_path, {"first": runs[0], "second": runs[1]}).trajectories, runs)
    assert_array_equal(load_npz(tmp_path, {"run_a": features[0], "run_b": features[1]}).features.arrays, features)


def test_states_and_one_feature_describe_the_same_frames(tmp_path):
    dataset = load_npz(tmp_path, {"dtraj": simulate_states(1, 200)[0], "rmsd": simulate_features(200)})
    assert len(dataset.trajectories) == len(dataset.features.arrays) == 1


def test_square_array_does_not_displace_trajectories(tmp_path):
    runs = [np.abs(simulate_features(length, 10)) for length in (50, 10, 30)]
    assert len(load_npz(tmp_path, {f"run{index}": run for index, run in enumerate(runs)}).features.arrays) == 3
    arrays = {"states": simulate_states(1, 200)[0], "reference": TWO_STATE_MATRIX}
    assert_array_equal(load_npz(tmp_path, arrays).trajectories, [arrays["states"]])
    assert_allclose(load_npz(tmp_path, arrays, model="reference").model.dense, TWO_STATE_MATRIX)


def test_named_states_of_several_runs_are_not_joined(tmp_path):
    runs = simulate_states(3, 100, state_count=2)
    dataset = load_npz(tmp_path, {"states": runs, "state_names": ["up", "down"]})
    assert_array_equal(dataset.trajectories, runs)
    assert dataset.state_names == ("up", "down")


def test_no_transition_spans_two_runs_of_one_array(tmp_path):
    runs = simulate_states(3, 100)
    arrays = {"states": runs.ravel(), "time": np.tile(np.arange(100), 3)}
    assert_array_equal(load_npz(tmp_path, arrays).trajectories, runs)
    assert_array_equal(load_npz(tmp_path, arrays | {"traj_id": np.arange(300) // 100}).trajectories, runs)
    assert_array_equal(load_npz(tmp_path, arrays | {"lengths": [100] * 3}).trajectories, runs)


def test_unused_metadata_is_reported(tmp_path):
    dataset = load_npz(tmp_path, {"features": simulate_features(50, 2), "labels": np.arange(50) % 2})
    assert dataset.notes[-1] == "These arrays were not used: labels."


def test_only_model_can_be_named(tmp_path):
    assert_allclose(load_npz(tmp_path, {"wild": TWO_STATE_MATRIX}, model="wild").model.dense, TWO_STATE_MATRIX)


def test_arrays_load_in_natural_order(tmp_path):
    np.savez(tmp_path / "runs.npz", *(np.full(3, index) for index in range(12)))
    dataset = load(tmp_path / "runs.npz")
    assert [labels[0] for labels in dataset.trajectories] == list(range(12))
    assert dataset.origins[10].part == "arr_10"


def test_conventional_names_describe_an_npz(tmp_path):
    features = RNG.uniform(-90, 170, (20, 2))
    names = {"feature_names": ["a", "b"], "periodic": [True, False], "state_names": ["up", "down"]}
    np.savez(tmp_path / "x.npz", features=features, states=np.arange(20) % 2, dt_ns=0.5, lag=2, extra=[1], **names)
    dataset = load(tmp_path / "x.npz")
    assert (dataset.features.names, dataset.features.periods) == (("a", "b"), (360, 0))
    assert (dataset.state_names, dataset.lag, str(dataset.dt)) == (("up", "down"), 2, "0.5ns")
    assert "not used: extra" in dataset.notes[-1]


def test_several_matrices_require_a_model_name(tmp_path):
    np.savez(tmp_path / "x.npz", wild=THREE_STATE_MATRIX, mutant=np.eye(3)[[1, 2, 0]], labels=[7, 5, 6])
    with pytest.raises(InputError, match="`model`: wild, mutant"):
        load(tmp_path / "x.npz")
    model = load(tmp_path / "x.npz", model="wild").model
    assert model.labels.tolist() == [5, 6, 7]
    assert model.dense[2, 0] == pytest.approx(THREE_STATE_MATRIX[0, 1])
