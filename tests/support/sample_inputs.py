"""Small arrays, and writers of input files, for the tests of the readers."""

import json
from types import SimpleNamespace

import h5py
import numpy as np

import engine

TWO_STATE_MATRIX = np.array([[0.9, 0.1], [0.2, 0.8]])
THREE_STATE_MATRIX = np.array([[0.9, 0.1, 0.0], [0.2, 0.7, 0.1], [0.0, 0.4, 0.6]])
STATE_RUNS = np.cumsum(np.random.default_rng(0).random((3, 400)) < 0.1, axis=1) % 3
TWO_STATE_COUNTS = np.array([[90.0, 10], [10, 40]])
REFERENCE_TIMESCALES = [8.188319, 2.218830]


def simulate_states(run_count, frame_count, state_count=5):
    """Return one run a row, in which a state lasts five frames."""
    return np.random.default_rng(0).integers(state_count, size=(run_count, frame_count // 5)).repeat(5, axis=1)


def simulate_features(*shape, time_axis=0):
    return np.random.default_rng(0).normal(size=shape).cumsum(axis=time_axis)


def list_runs(dataset):
    return [labels.tolist() for labels in dataset.trajectories]


def compute_timescales(model, count=2):
    return engine.eigenspectrum(model, k=count + 1).timescales


def simulate_signal(frame_count, seed=0):
    return np.random.default_rng(seed).normal(size=frame_count).cumsum().round(6)


def simulate_two_states(frame_count, seed=0):
    return np.cumsum(np.random.default_rng(seed).random(frame_count) < 0.02) % 2


def write_table(path, header, *columns, fmt="%.10g"):
    np.savetxt(path, np.column_stack(columns), fmt, ",", header=header, comments="")
    return path


def get_series(dataset):
    return [array[:, 0].tolist() for array in dataset.features.arrays]


def build_estimator(**attributes):
    defaults = {
        "transmat_": TWO_STATE_MATRIX,
        "countsmat_": TWO_STATE_COUNTS / 5,
        "mapping_": {3: 0, 7: 1},
        "lag_time": 5,
    }
    return SimpleNamespace(**defaults | attributes)


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def edit_header(source, target, edit, version=None):
    """Copy a model file, with `edit` applied in place to its header and optionally another format `version`."""
    with np.load(source) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].item())
    edit(header)
    arrays |= {"header": json.dumps(header).encode(), "msmtui_version": version or arrays["msmtui_version"]}
    np.savez(target, **arrays)
    return target
