"""Seeded inputs that resemble real data."""

import os
import sys
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree


def load_villin(file: str = "contacts-547.txt") -> np.ndarray | None:
    """Return a public trajectory of 1.5 million frames of 0.2 ns, or None if MSMTUI_PUBLIC_DATA is unset."""
    if directory := os.environ.get("MSMTUI_PUBLIC_DATA"):
        return np.loadtxt(Path(directory, "villin", file), dtype=np.int32)
    print("Skipping a villin row: MSMTUI_PUBLIC_DATA is unset.", file=sys.stderr)
    return None


def make_metastable_matrix(n_states: int, seed: int = 0, dimensions: int = 6, neighbors: int = 12) -> csr_array:
    """Return a reversible transition matrix on the nearest-neighbor graph of a rugged energy landscape."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(size=(n_states, dimensions))
    energies = 1.5 * np.cos(4 * np.pi * points[:, :2]).sum(axis=1) + rng.normal(0, 0.5, n_states)
    nearest = KDTree(points).query(points, neighbors + 1)[1][:, 1:]
    rows, columns = np.repeat(np.arange(n_states), neighbors), nearest.ravel()
    flux = csr_array((np.exp(-np.maximum(energies[rows], energies[columns])), (rows, columns)), (n_states, n_states))
    diagonal = np.arange(n_states)
    flux = flux + flux.T + csr_array((2 * neighbors * np.exp(-energies), (diagonal, diagonal)))
    return csr_array(flux / flux.sum(axis=1)[:, None])


def simulate_short_runs(transitions: csr_array, n_runs: int, length: int, seed: int = 0) -> list[np.ndarray]:
    """Simulate trajectories from uniformly distributed initial states, and so out of equilibrium."""
    rng = np.random.default_rng(seed)
    n_states = transitions.shape[0]
    cumulative = np.cumsum(transitions.data)  # row i spans i to i + 1
    runs = np.empty((length, n_runs), dtype=np.int32)
    runs[0] = np.arange(n_runs) % n_states
    for step in range(1, length):
        states = runs[step - 1]
        entries = np.searchsorted(cumulative, states + rng.uniform(size=n_runs))
        runs[step] = transitions.indices[entries.clip(transitions.indptr[states], transitions.indptr[states + 1] - 1)]
    return list(np.ascontiguousarray(runs.T))
