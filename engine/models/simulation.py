"""Monte Carlo trajectories of a Markov model."""

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.kernels import kernel
from engine.core.labels import Label
from engine.models.markov_model import MarkovModel, ModelLike, as_model


def simulate_trajectory(model: ModelLike, n_steps: int, start: Label | None = None, seed: int = 0) -> Array:
    """Simulate a trajectory of states from a model.

    Parameters
    ----------
    model : MarkovModel, (n, n) transition matrix, or Dataset that has a model
    n_steps : int
        The length of the trajectory, including its first state.
    start : int or str, optional
        The label of the first state. By default, it is drawn from the stationary distribution.
    seed : int, default 0

    Returns
    -------
    (n_steps,) array
        State labels. Consecutive entries are one lag apart, which is `model.lag` frames.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0, 1], [1, 0]], labels=["a", "b"])
    >>> engine.simulate_trajectory(model, 4, start="b").tolist()
    ['b', 'a', 'b', 'a']
    """
    model, n_steps = as_model(model), require_integer(n_steps, "n_steps", 1)
    rng = np.random.default_rng(require_integer(seed, "The seed", 0))
    first = rng.choice(model.n_states, p=model.stationary) if start is None else model.get_indices([start])[0]
    return model.labels[simulate_state_indices(model, n_steps, int(first), rng)]


def simulate_state_indices(model: MarkovModel, n_steps: int, start: int, rng: np.random.Generator) -> Array:
    """Return the indices of `n_steps` states, one lag apart, of which the first is `start`."""
    return _simulate_walkers(model, np.array([start]), rng.uniform(size=(n_steps - 1, 1)))[:, 0]


def step_walkers(model: MarkovModel, states: Array, rng: np.random.Generator) -> Array:
    """Return the state indices of independent walkers one lag after `states`."""
    return _simulate_walkers(model, states, rng.uniform(size=(1, len(states))))[1]


def _simulate_walkers(model: MarkovModel, initial_states: Array, uniforms: Array) -> Array:
    matrix = model.sparse
    paths = np.empty((len(uniforms) + 1, len(initial_states)), dtype=np.int64)
    paths[0] = initial_states
    _sample_paths(matrix.indptr, matrix.indices, matrix.data, uniforms, paths)
    return paths


@kernel
def _sample_paths(indptr: Array, indices: Array, probabilities: Array, uniforms: Array, paths: Array) -> None:
    """Fill `paths` by inverse transform sampling of the off-diagonal entries. The remainder is the diagonal."""
    for step in range(uniforms.shape[0]):
        for walker in range(uniforms.shape[1]):
            state = paths[step, walker]
            paths[step + 1, walker] = state
            remainder = uniforms[step, walker]
            for entry in range(indptr[state], indptr[state + 1]):
                if indices[entry] != state:
                    remainder -= probabilities[entry]
                    if remainder < 0:
                        paths[step + 1, walker] = indices[entry]
                        break
