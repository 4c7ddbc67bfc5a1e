"""Models and trajectories with known passage times."""

import numpy as np

from engine import MarkovModel
from engine.models.simulation import simulate_state_indices
from engine.passage.concatenation import concatenate_trajectories
from engine.passage.estimates import PassageData
from engine.passage.passage_times import estimate_passage_times
from tests.support.simulated_trajectories import build_random_walk_model
from tests.support.transition_matrices import build_metropolis_chain

# It has one passage from 0 to 2, of 6 frames, and one from 2 to 0, of 4 frames.
SHORT_TRAJECTORY = [0, 0, 1, 0, 1, 1, 2, 1, 2, 1, 0]


def build_barrier_model(state_count, height):
    """Return a Metropolis chain over one barrier of `height` kT."""
    return MarkovModel(build_metropolis_chain(height * np.sin(np.linspace(0, np.pi, state_count)) ** 2).toarray())


def build_random_dense_model(state_count, seed):
    weights = np.random.default_rng(seed).exponential(size=(state_count, state_count)) ** 3
    return MarkovModel(weights / weights.sum(axis=1, keepdims=True))


def simulate_random_walk(step_count, seed=0):
    """Simulate the random walk on four states, whose MFPT from 0 to 3 is 24."""
    return simulate_state_indices(build_random_walk_model(4), step_count, 0, np.random.default_rng(seed))


def simulate_lumped_random_walk(step_count, seed=0):
    """Merge the two middle states of `simulate_random_walk`, which makes it non-Markovian."""
    return np.array([0, 1, 1, 3])[simulate_random_walk(step_count, seed)]


def build_passage_data(trajectories, source, target):
    return PassageData(concatenate_trajectories([np.asarray(states, int) for states in trajectories]), source, target)


def compute_point_estimates(trajectories, source, target, lag=1, **options):
    times = estimate_passage_times(trajectories, source, target, lag, n_samples=0, **options)
    return {key: value.estimate for key, value in times.items()}
