"""The stationary distribution, and the test for detailed balance."""

import numpy as np

from engine.core.arrays import Array, get_row_indices, to_sparse
from engine.linalg.absorbing import solve_absorbing_system
from engine.linalg.generator import GeneratorMatrix
from engine.linalg.graph import find_bfs_parents
from engine.linalg.solver_errors import SolverError

DETAILED_BALANCE_TOLERANCE = 1e-10  # On the logarithm of the ratio of the two fluxes between any two states.
# Without an initial guess, a larger matrix takes some power iterations to find a well-populated reference state.
_MIN_STATES_FOR_POWER_ITERATION = 300
_POWER_ITERATIONS = 8


def find_detailed_balance_distribution(generator: GeneratorMatrix) -> Array | None:
    """Return the distribution with π_i T_ij = π_j T_ji, or None if there is none or the states are not connected.

    The ratios T_ij / T_ji along a spanning tree fix the only candidate, so this needs no linear solve.
    """
    forward, backward = generator.off_diagonal, generator.transposed_off_diagonal
    if generator.is_sparse:
        sparse, transposed = to_sparse(forward), to_sparse(backward)
        if not (
            np.array_equal(sparse.indptr, transposed.indptr) and np.array_equal(sparse.indices, transposed.indices)
        ):
            return None
        rows, columns = get_row_indices(sparse), sparse.indices
        log_ratios = np.log(sparse.data) - np.log(transposed.data)
    else:
        is_edge = forward > 0
        if (is_edge != is_edge.T).any():
            return None
        rows, columns = np.triu(is_edge).nonzero()
        log_ratios = np.log(forward[rows, columns]) - np.log(forward[columns, rows])
    parents = find_bfs_parents(forward)
    if parents.min() < 0:
        return None
    log_weights = np.zeros(generator.size)
    to_child, to_parent = parents[columns] == rows, parents[rows] == columns
    log_weights[columns[to_child]], log_weights[rows[to_parent]] = log_ratios[to_child], -log_ratios[to_parent]
    while parents.any():  # Pointer jumping: each pass doubles the length of the summed path.
        log_weights, parents = log_weights + log_weights[parents], parents[parents]
    if (np.abs(log_weights[columns] - log_weights[rows] - log_ratios) > DETAILED_BALANCE_TOLERANCE).any():
        return None
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def compute_stationary_distribution(generator: GeneratorMatrix, initial_guess: Array | None = None) -> Array:
    """Return the stationary distribution, from the mean visits between two returns to a reference state.

    With several closed sets, each has the probability that it absorbs from `initial_guess` (by default, uniform).
    """
    closed_sets, outflow = generator.closed_sets, generator.transposed_off_diagonal
    is_recurrent = closed_sets >= 0
    initial = np.full(generator.size, 1 / generator.size) if initial_guess is None else initial_guess
    approximation = initial.copy()
    if initial_guess is None and generator.size > _MIN_STATES_FOR_POWER_ITERATION:
        for _ in range(_POWER_ITERATIONS):
            approximation -= generator.multiply_vectors(approximation, transpose=True) / (2 * generator.scale)
    is_reference = _select_reference_states(closed_sets, approximation)
    visits_guess = None
    if initial_guess is not None and initial_guess[is_reference].any():
        visits_guess = initial_guess / initial_guess[is_reference].max()
    first_visits = outflow @ is_reference.astype(float)
    visits = solve_absorbing_system(generator, is_reference | ~is_recurrent, first_visits, True, visits_guess)
    visits += is_reference
    if not np.isfinite(visits.sum()):
        raise SolverError("The stationary probabilities span more than 300 powers of ten, which overflows float64.")
    if closed_sets.max() == 0:
        return visits / visits.sum()
    absorbed = initial + outflow @ solve_absorbing_system(generator, is_recurrent, initial, transpose=True)
    set_weights, set_visits = (
        np.bincount(closed_sets[is_recurrent], each[is_recurrent]) for each in (absorbed, visits)
    )
    return visits * (set_weights / set_visits / set_weights.sum())[closed_sets]


def _select_reference_states(closed_sets: Array, populations: Array) -> Array:
    """Return the mask of each closed set's most populated state, relative to which the visits do not overflow."""
    order = np.lexsort((populations, closed_sets)) if closed_sets.any() else np.array([populations.argmax()])
    is_reference = np.zeros(len(closed_sets), dtype=bool)
    is_reference[order[np.append(np.diff(closed_sets[order]) > 0, True)]] = True
    return is_reference & (closed_sets >= 0)
