"""Synthetic feature and state trajectories with known slow processes."""

import numpy as np
from scipy.signal import lfilter

import engine
from engine.data.dataset import Dataset, Features
from engine.data.origins import Origin

SWITCH_NAMES = ("phi_Gly7", "gap", "noise")


def simulate_ar1_features(timescales, frame_count, seed=0):
    """Return independent columns of unit variance, with autocorrelations exp(−t / timescale)."""
    noise = np.random.default_rng(seed).normal(size=(len(timescales), frame_count))
    decays = np.exp(-1 / np.array(timescales))
    return np.column_stack([lfilter([np.sqrt(1 - a * a)], [1, -a], row) for a, row in zip(decays, noise, strict=True)])


def simulate_switch_features():
    """Return two telegraph processes, with timescales of 100 and 25 frames, and noise of a larger variance.

    The first is an angle, and one of its basins straddles ±π.
    """
    rng = np.random.default_rng(0)
    switches = (rng.random((10_000, 2)) < [0.005, 0.02]).cumsum(axis=0) % 2
    angle = np.angle(np.exp(1j * (np.pi * switches[:, 0] + rng.normal(0, 0.3, 10_000))))
    return np.column_stack([angle, switches[:, 1] + rng.normal(0, 0.1, 10_000), rng.normal(0, 30, 10_000)])


def build_feature_dataset(values, names=SWITCH_NAMES, periods=(2 * np.pi, 0.0, 0.0)):
    """Return a dataset with `values` split into two trajectories."""
    return Dataset("runs", Features(tuple(np.array_split(values, 2)), names, periods))


def build_state_dataset(*trajectories):
    origins = tuple(Origin(f"/runs/{index}.npy") for index in range(len(trajectories)))
    return Dataset("test", trajectories=tuple(map(np.array, trajectories)), origins=origins)


def concatenate_states(dataset):
    return np.concatenate(dataset.trajectories)


def build_linear_chain(*probabilities):
    """Return a symmetric birth-death chain with these probabilities between neighbors."""
    matrix = np.diag(probabilities, 1) + np.diag(probabilities, -1)
    return engine.MarkovModel(matrix + np.diag(1 - matrix.sum(axis=1)))
