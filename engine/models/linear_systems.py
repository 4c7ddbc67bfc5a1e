"""Linear systems in a model's I − T, from which committors, passage times and their derivatives follow."""

from engine.core.arrays import Array
from engine.linalg.absorbing import solve_absorbing_system, solve_grounded_system
from engine.models.markov_model import MarkovModel


def solve_absorbing(model: MarkovModel, absorbing: Array, rhs: Array, transpose: bool = False) -> Array:
    """Return x with (I − T)x = rhs outside the mask `absorbing`, and 0 inside it. `rhs` is (n,) or (n, m).

    Where `rhs` is nonnegative, every entry of x is accurate relative to itself, however small.
    """
    return solve_absorbing_system(model.generator, absorbing, rhs, transpose)


def solve_grounded(model: MarkovModel, rhs: Array) -> Array:
    """Return the x with (I − T)x = rhs that is 0 in the most populated state."""
    return solve_grounded_system(model.generator, model.stationary, rhs)
