"""The reactive flux among a few groups of states, which are found by agglomerative clustering."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csr_array, triu

from engine.core.arrays import Array, extract_submatrix, to_sparse
from engine.models.markov_model import MarkovModel
from engine.passage.reactive_flux import Pathway, ReactiveFlux, compute_net_flux, decompose_flux

# The first three are fractions of the total flux.
_MIN_THROUGHPUT = 1e-9
_MINOR_THROUGHPUT = 0.3  # Below this, a group's merge cost falls quadratically, however weakly it is linked.
_PSEUDO_LINK_WEIGHT = 0.01  # Links groups of adjacent committors, so that a dead end can merge.
_MERGE_FRACTION = 0.1  # the fraction of the excess groups that one iteration merges


@dataclass(frozen=True, eq=False)
class CoarseFlux:
    """The flux among groups. The first group is the source, and the last is the target."""

    committors: Array  # the mean in each group, weighted by throughput
    net_flux: Array  # (groups, groups), as fractions of the total flux

    @property
    def throughputs(self) -> Array:
        """The fraction of the total flux that passes through each group."""
        return np.maximum(self.net_flux.sum(axis=0), self.net_flux.sum(axis=1))

    @cached_property
    def pathways(self) -> list[Pathway]:
        """The dominant pathways, whose states are the indices of groups."""
        groups = np.arange(len(self.committors))
        return decompose_flux(to_sparse(self.net_flux), groups == 0, groups == groups[-1], groups)


def compute_state_throughput(flux: ReactiveFlux) -> Array:
    """Return the fraction of the net flux through each state. It is strictly positive, so that it can weight a mean."""
    net_flux = flux.net_flux_per_lag
    return np.maximum(net_flux.sum(axis=0), net_flux.sum(axis=1)) / flux.total_flux_per_lag + _MIN_THROUGHPUT


def group_states(model: MarkovModel, flux: ReactiveFlux, max_groups: int) -> Array:
    """Return each state's group: 0 for the source, up to `max_groups` groups in order of committor, then the target.

    Groups merge first if their equilibrium exchange is large and their throughput is small. Merging two groups that do
    not exchange would create spurious pathways from one channel into another.
    """
    intermediates = np.flatnonzero(~(flux.source | flux.target))
    throughputs, committors = compute_state_throughput(flux)[intermediates], flux.forward_committor[intermediates]
    row_weights = model.stationary[intermediates, None] / flux.total_flux_per_lag
    equilibrium_flux = extract_submatrix(to_sparse(model.off_diagonal), intermediates) * row_weights
    exchange = to_sparse(equilibrium_flux + equilibrium_flux.T) / 2
    clusters = np.arange(len(intermediates))
    while (excess := clusters.max(initial=-1) + 1 - max_groups) > 0:
        committor_order = np.argsort(_compute_group_means(committors, throughputs, clusters))
        merge_count = 1 + int(_MERGE_FRACTION * excess)
        merged = _merge_cheapest_pairs(exchange, np.bincount(clusters, throughputs), committor_order, merge_count)
        clusters, exchange = merged[clusters], _sum_by_group(exchange, merged)
    cluster_ranks = np.argsort(np.argsort(_compute_group_means(committors, throughputs, clusters)))
    groups = np.zeros(model.n_states, dtype=np.int64)
    groups[intermediates] = 1 + cluster_ranks[clusters]
    groups[flux.target] = groups.max() + 1
    return groups


def coarsen_flux(flux: ReactiveFlux, groups: Array) -> CoarseFlux:
    net_flux = compute_net_flux(_sum_by_group(flux.gross_flux_per_lag, groups)).toarray() / flux.total_flux_per_lag
    return CoarseFlux(_compute_group_means(flux.forward_committor, compute_state_throughput(flux), groups), net_flux)


def _merge_cheapest_pairs(exchange: csr_array, throughputs: Array, committor_order: Array, pair_count: int) -> Array:
    """Merge up to `pair_count` pairs of groups, and return the new index of each group."""
    from scipy.sparse.csgraph import connected_components  # It imports scipy.linalg, which is slow to load.

    neighbors = committor_order[:-1], committor_order[1:]
    pseudo_links = coo_array((np.full(len(committor_order) - 1, _PSEUDO_LINK_WEIGHT), neighbors), exchange.shape)
    links = triu(exchange + pseudo_links + pseudo_links.T, 1, "coo")
    series_throughputs = 1 / (1 / throughputs[links.row] + 1 / throughputs[links.col])
    costs = series_throughputs * np.minimum(series_throughputs, _MINOR_THROUGHPUT) / links.data
    pairs = np.column_stack([links.row, links.col])[np.argsort(costs, kind="stable")]
    # Only each group's cheapest link is a candidate, or a few tightly linked groups would take all the merges.
    selected = pairs[np.unique(np.unique(pairs, return_index=True)[1] // 2)[:pair_count]]
    return connected_components(coo_array((np.ones(len(selected)), selected.T), exchange.shape), directed=False)[1]


def _sum_by_group(matrix: csr_array, groups: Array) -> csr_array:
    entries = matrix.tocoo()
    return csr_array((entries.data, (groups[entries.row], groups[entries.col])), (groups.max() + 1,) * 2)


def _compute_group_means(values: Array, weights: Array, groups: Array) -> Array:
    return np.bincount(groups, weights * values) / np.bincount(groups, weights)
