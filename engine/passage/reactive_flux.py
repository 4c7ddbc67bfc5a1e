"""Transition path theory: committors, the reactive flux from A to B, its rate, and its decomposition into pathways.

Except in the public functions, `source` (A) and `target` (B) are masks over the states.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array, SparseMatrix, sum_rows, to_sparse
from engine.core.errors import MissingDataError
from engine.core.labels import Label, StateSet, summarize_labels
from engine.core.progress import report_progress
from engine.linalg.absorbing import find_trapped_states
from engine.models.linear_systems import solve_absorbing
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.mfpt import build_set_masks, compute_local_equilibrium, compute_mfpt_from_distribution

UNREACHABLE_TARGET_MESSAGE = "From A the model may never reach B."
_NO_ROUND_TRIP_MESSAGE = "At equilibrium the model never goes from B to A and back."
DEFAULT_PATHWAY_COUNT = 10
_MIN_PATHWAY_FRACTION = 1e-9  # Edges with less of the total flux are treated as rounding error.


@dataclass(frozen=True)
class Pathway:
    """One path in the decomposition of a net flux.

    Attributes
    ----------
    states : tuple of labels
        From a state of the source to a state of the target.
    fraction : float
        The fraction of the total flux that the path carries.
    indices : tuple of int
        The positions of `states` in the model's `labels`.

    Examples
    --------
    >>> import engine
    >>> engine.compute_reactive_flux([[0.5, 0.5], [0.5, 0.5]], source=0, target=1).find_pathways()
    [Pathway(states=(0, 1), fraction=1.0)]
    """

    states: tuple[Label, ...]
    fraction: float
    indices: tuple[int, ...] = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class ReactiveFlux:
    """The flux of the trajectories that go from the source to the target without returning, among n states.

    Attributes
    ----------
    labels : (n,) array
        The order of the states in all other arrays.
    source, target : (n,) arrays of bool
    forward_committor : (n,) array
        The probability of reaching the target before the source.
    backward_committor : (n,) array
        The probability of having visited the source more recently than the target. NaN on transient states.
    gross_flux, net_flux : (n, n) SciPy CSR arrays
        Reactive transitions per frame from the row's state to the column's; the net flux subtracts the reverse ones.
    total_flux : float
        Passages per frame.
    rate : float
        Passages per frame that is spent having last visited the source.

    Examples
    --------
    >>> import engine
    >>> engine.compute_reactive_flux([[0.9, 0.1], [0.2, 0.8]], source=0, target=1)
    <ReactiveFlux from 0 to 1 among 2 states: rate 0.1 per frame>
    """

    labels: Array
    source: Array
    target: Array
    lag: int
    forward_committor: Array
    backward_committor: Array
    gross_flux_per_lag: SparseMatrix
    total_flux_per_lag: float
    rate: float

    def __repr__(self) -> str:
        source, target = (summarize_labels(self.labels[mask], 4) for mask in (self.source, self.target))
        size = len(self.labels)
        return f"<ReactiveFlux from {source} to {target} among {size:,} states: rate {self.rate:.4g} per frame>"

    @property
    def net_flux_per_lag(self) -> SparseMatrix:
        return compute_net_flux(self.gross_flux_per_lag)

    @property
    def gross_flux(self) -> SparseMatrix:
        return self.gross_flux_per_lag / self.lag

    @property
    def net_flux(self) -> SparseMatrix:
        return self.net_flux_per_lag / self.lag

    @property
    def total_flux(self) -> float:
        return self.total_flux_per_lag / self.lag

    def find_pathways(self, n_pathways: int = DEFAULT_PATHWAY_COUNT) -> list[Pathway]:
        """Decompose the net flux into pathways, by repeatedly removing the path whose bottleneck is widest.

        Parameters
        ----------
        n_pathways : int, default 10
            The maximum number of pathways.

        Returns
        -------
        list of Pathway
            In descending order of `fraction`. The `states` of each are labels.

        Examples
        --------
        >>> import engine
        >>> model = engine.MarkovModel([[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0.5, 0.5]], labels=["U", "I", "F"])
        >>> engine.compute_reactive_flux(model, "U", "F").find_pathways()[0].states
        ('U', 'I', 'F')
        """
        count = require_integer(n_pathways, "n_pathways", 1)
        return decompose_flux(self.net_flux_per_lag, self.source, self.target, self.labels, count)


def compute_reactive_flux(model: ModelLike, source: StateSet, target: StateSet) -> ReactiveFlux:
    """Compute the committors and the reactive flux f_ij = π_i q⁻_i T_ij q⁺_j of a reversible or nonreversible model.

    If `source` is transient, as when `target` is absorbing, the flux is that of the steady state in which trajectories
    restart in `source` on reaching `target`.

    Parameters
    ----------
    model : MarkovModel, transition matrix, or Dataset with a model
    source, target : label or iterable of labels
        Two disjoint, nonempty sets of states.

    Returns
    -------
    ReactiveFlux
        `forward_committor` and `backward_committor` (n,); `rate` and the sparse `net_flux` (n, n), per frame; and
        `find_pathways()`.

    Raises
    ------
    MissingDataError
        If the steady state has no flux from `source` to `target`.

    Examples
    --------
    >>> import engine
    >>> flux = engine.compute_reactive_flux([[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0.5, 0.5]], source=0, target=2)
    >>> flux.forward_committor, round(flux.rate, 3)
    (array([0. , 0.5, 1. ]), 0.125)
    """
    model = as_model(model)
    source_mask, target_mask = build_set_masks(model, source, target)
    backward = np.full(model.n_states, np.nan)
    if model.stationary[source_mask].any():
        population = _solve_history_population(model, source_mask, target_mask)
        np.divide(population, model.stationary, out=backward, where=model.stationary > 0)
    else:
        population = _solve_recycled_population(model, source_mask, target_mask)
    forward = solve_committor(model, source_mask, target_mask)
    gross = to_sparse(to_sparse(model.off_diagonal) * population[:, None] * forward)
    gross.eliminate_zeros()
    total = float(gross.sum(axis=1)[source_mask].sum())
    if not total > 0:
        raise MissingDataError(_NO_ROUND_TRIP_MESSAGE)
    rate = float(total / population.sum() / model.lag)
    return ReactiveFlux(model.labels, source_mask, target_mask, model.lag, forward, backward, gross, total, rate)


def solve_committor(model: MarkovModel, source: Array, target: Array) -> Array:
    """Return the probability, from each state, of reaching `target` before `source`."""
    absorbing = _add_trapped_states(model, source | target)
    return target + solve_absorbing(model, absorbing, model.off_diagonal @ target.astype(float))


def compute_entry_distribution(model: MarkovModel, source: Array, target: Array) -> Array:
    """Return the equilibrium distribution of the states by which trajectories from `target` enter `source`."""
    if source.sum() == 1:
        return source.astype(float)
    entries = source * (_solve_history_population(model, target, source) @ model.off_diagonal)
    if not entries.any():
        raise MissingDataError(_NO_ROUND_TRIP_MESSAGE)
    return entries / entries.sum()


def solve_steady_state(model: MarkovModel, initial_distribution: Array, target: Array) -> Array:
    """Return the stationary distribution of walkers that restart from `initial_distribution` on reaching `target`."""
    visits = solve_absorbing(model, _add_trapped_states(model, target), initial_distribution, transpose=True)
    return visits / visits.sum()


def _solve_history_population(model: MarkovModel, last_set: Array, other_set: Array) -> Array:
    """Return the equilibrium population of each state that visited `last_set` more recently than `other_set`.

    For the source this is π q⁻. Solving for it directly needs neither the reversed chain nor a subtraction from 1.
    """
    inside, absorbing = model.stationary * last_set, _add_trapped_states(model, last_set | other_set)
    return inside + solve_absorbing(model, absorbing, inside @ model.off_diagonal, transpose=True)


def _solve_recycled_population(model: MarkovModel, source: Array, target: Array) -> Array:
    initial_distribution = compute_local_equilibrium(model, source)
    if np.isinf(compute_mfpt_from_distribution(model, initial_distribution, target)):
        raise MissingDataError(UNREACHABLE_TARGET_MESSAGE)
    return solve_steady_state(model, initial_distribution, target)


def _add_trapped_states(model: MarkovModel, absorbing: Array) -> Array:
    """Return `absorbing` with the states that cannot reach it, which would make the linear system singular."""
    return absorbing | find_trapped_states(model.generator, absorbing)


def compute_net_flux(gross_flux: SparseMatrix) -> SparseMatrix:
    return to_sparse((gross_flux - gross_flux.T).maximum(0))


def decompose_flux(
    net_flux: SparseMatrix, source: Array, target: Array, labels: Array, max_count: int = DEFAULT_PATHWAY_COUNT
) -> list[Pathway]:
    """Return up to `max_count` pathways, each the widest path of the flux that the earlier ones leave."""
    residual = net_flux / sum_rows(net_flux)[source].sum()
    pathways: list[Pathway] = []
    while len(pathways) < max_count and (path := _find_widest_path(residual, source, target)):
        report_progress("Tracing pathways", len(pathways) / max_count)
        bottleneck = min(residual[edge] for edge in pairwise(path))
        for edge in pairwise(path):
            residual[edge] -= bottleneck
        pathways.append(Pathway(tuple(labels[list(path)].tolist()), float(bottleneck), path))
    return pathways


def _find_widest_path(capacities: SparseMatrix, source: Array, target: Array) -> tuple[int, ...]:
    """Bisect for the largest capacity at which the edges of at least that capacity still connect the two sets."""
    thresholds = np.unique(capacities.data[capacities.data > _MIN_PATHWAY_FRACTION])
    low, high = 0, len(thresholds)
    widest_path: tuple[int, ...] = ()
    while low < high:
        middle = (low + high) // 2
        if path := _find_shortest_path(capacities >= thresholds[middle], source, target):
            widest_path, low = path, middle + 1
        else:
            high = middle
    return widest_path


def _find_shortest_path(adjacency: SparseMatrix, source: Array, target: Array) -> tuple[int, ...]:
    """Return the indices of a path with the fewest edges, or an empty tuple if there is none."""
    from scipy.sparse.csgraph import dijkstra

    distances, predecessors, _ = dijkstra(
        adjacency, indices=np.flatnonzero(source), unweighted=True, min_only=True, return_predecessors=True
    )
    distances[~target] = np.inf
    path = [int(distances.argmin())]
    if np.isinf(distances[path[0]]):
        return ()
    while not source[path[-1]]:
        path.append(int(predecessors[path[-1]]))
    return tuple(reversed(path))
