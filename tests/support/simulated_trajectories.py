"""Small models with known properties, and trajectories simulated from them."""

import numpy as np

from engine import MarkovModel
from engine.models.simulation import simulate_state_indices

THREE_WELLS = MarkovModel([[0.97, 0.03, 0], [0.06, 0.9, 0.04], [0, 0.02, 0.98]])


def build_random_walk_model(n_states):
    off_diagonal = (np.eye(n_states, k=1) + np.eye(n_states, k=-1)) / 4
    return MarkovModel(off_diagonal + np.diag(1 - off_diagonal.sum(axis=1)))


def simulate_equilibrium_trajectory(model, length, seed=0):
    rng = np.random.default_rng(seed)
    return simulate_state_indices(model, length, int(rng.choice(model.n_states, p=model.stationary)), rng)


def simulate_mislabeled_trajectory(length, seed=0):
    """Simulate two states with a timescale of 99.5 frames, and mislabel 3%: non-Markovian at short lags."""
    trajectory = simulate_equilibrium_trajectory(MarkovModel([[0.995, 0.005], [0.005, 0.995]]), length, seed)
    return trajectory ^ (np.random.default_rng(seed + 1).uniform(size=len(trajectory)) < 0.03)
