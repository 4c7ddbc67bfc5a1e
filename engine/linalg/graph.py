"""Reachability in the directed graph of a matrix's nonzero entries.

These are SciPy's graph routines, except for the breadth-first search of a dense matrix. That is no faster than SciPy's,
but it lets a small, connected model be solved without importing SciPy, which takes far longer than the solve.
"""

import numpy as np

from engine.core.arrays import Array, Matrix, is_sparse, to_sparse


def find_bfs_parents(adjacency: Matrix) -> Array:
    """Return each state's parent in a breadth-first search from state 0: 0 for state 0, negative if unreachable."""
    if is_sparse(adjacency):
        from scipy.sparse.csgraph import breadth_first_order

        parents = breadth_first_order(adjacency, 0)[1]
        parents[0] = 0
        return parents
    parents = np.full(adjacency.shape[0], -1)
    parents[0] = 0
    frontier, is_unvisited = np.zeros(1, dtype=int), parents < 0
    while frontier.size and is_unvisited.any():
        edges = (adjacency[frontier] > 0) & is_unvisited
        children = np.flatnonzero(edges.any(axis=0))
        parents[children], is_unvisited[children] = frontier[edges[:, children].argmax(axis=0)], False
        frontier = children
    return parents


def find_strong_components(matrix: Matrix) -> tuple[int, Array]:
    """Return the number of strongly connected components, and the component of each state."""
    from scipy.sparse.csgraph import connected_components

    entries = to_sparse(matrix)
    entries.sum_duplicates()  # SciPy's search may not terminate on duplicate entries.
    count, components = connected_components(entries if entries.data.all() else entries != 0, connection="strong")
    return int(count), components


def find_closed_sets(adjacency: Matrix) -> Array:
    """Return, for each state, the index of its closed communicating class, or −1 if it is transient."""
    if not is_sparse(adjacency) and find_bfs_parents(adjacency).min() >= 0 and find_bfs_parents(adjacency.T).min() >= 0:
        return np.zeros(adjacency.shape[0], dtype=int)
    count, components = find_strong_components(adjacency)
    is_closed = np.ones(count, dtype=bool)
    if count > 1:
        origins, destinations = (components[states] for states in adjacency.nonzero())
        is_closed[origins[origins != destinations]] = False
    return np.where(is_closed, np.cumsum(is_closed) - 1, -1)[components]


def find_reaching_states(adjacency: Matrix, target: Array, blocked: Array | None = None) -> Array:
    """Return the mask of the states with a path into the mask `target` that avoids the mask `blocked`."""
    from scipy.sparse.csgraph import dijkstra

    if not target.any():
        return target
    reversed_edges = to_sparse(adjacency > 0 if blocked is None else (adjacency > 0) * ~blocked[:, None]).T.tocsr()
    reversed_edges.eliminate_zeros()
    return np.isfinite(dijkstra(reversed_edges, indices=np.flatnonzero(target), unweighted=True, min_only=True))
