"""Layout of the macrostate network: the order of the nodes on a ring, and the edges to draw."""

import numpy as np

from engine.core.arrays import Array
from engine.discretization.macrostate_kinetics import MacrostateKinetics

# A network of at most this many nodes also shows every edge with at least this fraction of either node's flux.
_MAX_SMALL_NETWORK_NODES = 4
_MIN_FLUX_FRACTION = 0.25


def compute_ring_order(kinetics: MacrostateKinetics) -> list[int]:
    """Return a greedy order in which neighbors have a large flux, so that few edges cross the ring."""
    flux = _compute_symmetric_flux(kinetics)
    ring, remaining = [0], list(range(1, len(flux)))
    while remaining:
        at_start, index = np.unravel_index(flux[np.ix_([ring[-1], ring[0]], remaining)].argmax(), (2, len(remaining)))
        ring.insert(0 if at_start else len(ring), remaining.pop(index))
    return ring


def select_main_edges(kinetics: MacrostateKinetics) -> Array:
    """Return a symmetric mask of the maximum-flux spanning tree, and in a small network also of other large edges."""
    from scipy.sparse.csgraph import minimum_spanning_tree

    flux = _compute_symmetric_flux(kinetics)
    ranks = np.unique(-flux, return_inverse=True)[1].reshape(flux.shape) + 1  # SciPy treats a tiny weight as no edge
    is_selected = minimum_spanning_tree(ranks).toarray() > 0
    if len(flux) <= _MAX_SMALL_NETWORK_NODES:
        is_selected |= flux >= _MIN_FLUX_FRACTION * flux.sum(axis=1, keepdims=True)
    return (is_selected | is_selected.T) & (flux > 0)


def _compute_symmetric_flux(kinetics: MacrostateKinetics) -> Array:
    flux = kinetics.populations.clip(1e-100)[:, None] * kinetics.rates
    return flux + flux.T
