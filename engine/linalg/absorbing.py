"""Linear systems in I − Q, where Q is a transition matrix without its absorbing states. This chooses their solver."""

import numpy as np

from engine.core.arrays import Array, sum_rows
from engine.core.errors import MissingDataError
from engine.linalg.generator import GeneratorMatrix
from engine.linalg.graph import find_reaching_states
from engine.linalg.gth_elimination import Factorization, factorize_gth
from engine.linalg.iterative_solver import solve_iteratively
from engine.linalg.warm_start import MeanSteps, WarmStart

STATES_PER_ITERATED_COLUMN = 150  # One elimination costs about as much as iterating on n / 150 right-hand sides.


def solve_absorbing_system(
    generator: GeneratorMatrix,
    absorbing: Array,
    rhs: Array,
    transpose: bool = False,
    initial_guess: Array | None = None,
) -> Array:
    """Return x with (I − Q)x = rhs outside the mask `absorbing`, and 0 inside it. `rhs` is (n,) or (n, m).

    Where `rhs` is nonnegative, every entry of x is accurate relative to itself, however small.
    """
    rhs = np.asarray(rhs, dtype=float)
    solution = np.zeros(rhs.shape)
    if absorbing.all():
        return solution
    if (is_trapped := find_trapped_states(generator, absorbing)).any():
        raise MissingDataError(
            f"The selected states are unreachable from {np.count_nonzero(is_trapped):,} of the {generator.size:,} "
            "states, so there is no finite solution."
        )
    has_few_columns = rhs.size // generator.size <= 1 + generator.size // STATES_PER_ITERATED_COLUMN
    if generator.is_sparse and not generator.is_tree_like and has_few_columns:
        iterated = solve_iteratively(generator, absorbing, rhs, transpose, initial_guess)
        if iterated is not None:
            return iterated
    with np.errstate(all="ignore"), generator.limit_blas_threads():
        solution[~absorbing] = factorize_absorbing(generator, absorbing).solve(rhs[~absorbing], transpose)
    return solution


def solve_grounded_system(generator: GeneratorMatrix, stationary: Array, rhs: Array) -> Array:
    """Return an x with (I − T)x = rhs. The matrix is singular, so x is fixed at 0 in the most populated state."""
    return solve_absorbing_system(generator, np.arange(generator.size) == stationary.argmax(), rhs)


def solve_mean_steps(generator: GeneratorMatrix, target: Array) -> Array:
    """Return the mean number of steps from each state to the mask `target`: infinite where arrival is not certain.

    The result is memoized, and must not be modified. An edited matrix starts from the result of its root.
    """
    initial_guess = None
    if (previous := generator.warm_start.mean_steps) and np.array_equal(previous.target, target):
        if generator.root is None or previous is not generator.root.warm_start.mean_steps:
            return previous.steps
        initial_guess = previous.steps if np.isfinite(previous.steps).all() else None
    is_infinite = find_trapped_states(generator, target)
    if is_infinite.any():
        is_infinite = find_reaching_states(generator.off_diagonal, is_infinite, blocked=target)
    steps = solve_absorbing_system(generator, target | is_infinite, np.ones(generator.size), False, initial_guess)
    steps[is_infinite | np.isnan(steps)] = np.inf  # NaN results from overflow.
    generator.memoize(WarmStart(mean_steps=MeanSteps(target.copy(), steps)))
    return steps


def factorize_absorbing(generator: GeneratorMatrix, absorbing: Array, shift: float = 0.0) -> Factorization:
    """Factorize shift · I + I − Q, on the non-absorbing states."""
    free = np.flatnonzero(~absorbing)
    rows = generator.off_diagonal[free]
    among_free = rows[:, free] if generator.is_sparse else rows.take(free, axis=1)
    return factorize_gth(among_free, sum_rows(rows[:, np.flatnonzero(absorbing)]) + shift)


def find_trapped_states(generator: GeneratorMatrix, absorbing: Array) -> Array:
    """Return the mask of the states in closed sets that contain no absorbing state."""
    closed_sets = generator.closed_sets
    has_exit = np.zeros(closed_sets.max() + 2, dtype=bool)
    has_exit[closed_sets[absorbing]] = has_exit[-1] = True  # Index −1 is the transient states.
    return ~has_exit[closed_sets]
