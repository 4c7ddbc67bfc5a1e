"""The first-passage problem of a Markov model: an initial distribution and a target set."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.labels import StateSet
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.mfpt import build_set_masks, compute_local_equilibrium, compute_mfpt_from_distribution, solve_mfpts
from engine.passage.distribution import (
    HORIZON_IN_MEANS,
    LINEAR_RANGE_IN_MEANS,
    PassageTimeDistribution,
    build_decade_edges,
    build_linear_edges,
    solve_passage_distribution,
)
from engine.passage.reactive_flux import compute_entry_distribution

_INFINITE_MEAN_HORIZON = 1000  # in lags


@dataclass(frozen=True, eq=False)
class FirstPassageProblem:
    """The passages of `model` from `initial_distribution` to the mask `target`. Times are in frames."""

    model: MarkovModel
    initial_distribution: Array
    target: Array

    @cached_property
    def state_mfpts(self) -> Array:
        """The MFPT from each state."""
        return solve_mfpts(self.model, self.target)

    @cached_property
    def mfpt(self) -> float:
        """Infinite if the target is reached with a probability below 1."""
        return compute_mfpt_from_distribution(self.model, self.initial_distribution, self.target)

    @property
    def horizon(self) -> float:
        """A time by which nearly all passages are complete."""
        if not math.isfinite(self.mfpt):
            return _INFINITE_MEAN_HORIZON * self.model.lag
        # A passage that visits the state of largest MFPT takes about that long, however short the mean is.
        max_mfpt = self.state_mfpts[np.isfinite(self.state_mfpts)].max()
        return HORIZON_IN_MEANS * min(max_mfpt, HORIZON_IN_MEANS * self.mfpt)

    def choose_edges(self, log: bool = True) -> Array:
        """Return the default logarithmic or linear bin edges."""
        if log:
            return build_decade_edges(self.model.lag, self.horizon)
        return build_linear_edges(self.model.lag, min(LINEAR_RANGE_IN_MEANS * self.mfpt, self.horizon))

    def compute_distribution(self, edges: Array | None = None) -> PassageTimeDistribution:
        """Return the distribution of passage times, by default in logarithmic bins up to the horizon."""
        edges = self.choose_edges() if edges is None else edges
        return solve_passage_distribution(self.model, self.initial_distribution, self.target, edges)


def build_equilibrium_problem(model: MarkovModel, source: Array, target: Array) -> FirstPassageProblem:
    """Start from equilibrium within the mask `source`. The MFPT is the estimate `markov`."""
    return FirstPassageProblem(model, compute_local_equilibrium(model, source), target)


def build_entry_problem(model: MarkovModel, source: Array, target: Array) -> FirstPassageProblem:
    """Start on entering `source` after `target`. The MFPT is `markov_entry`, the inverse of the reactive rate."""
    return FirstPassageProblem(model, compute_entry_distribution(model, source, target), target)


def build_passage_problem(
    model: MarkovModel, source: StateSet, target: StateSet, on_entry: bool
) -> FirstPassageProblem:
    """Return the entry or the equilibrium problem between two sets of labels."""
    build_problem = build_entry_problem if on_entry else build_equilibrium_problem
    return build_problem(model, *build_set_masks(model, source, target))


def compute_passage_distribution(
    model: ModelLike,
    source: StateSet,
    target: StateSet,
    *,
    start: Literal["equilibrium", "entry"] = "equilibrium",
    edges: ArrayLike | None = None,
) -> PassageTimeDistribution:
    """Compute the distribution of first-passage times from `source` to `target`, without sampling.

    Parameters
    ----------
    model : MarkovModel, transition matrix, or Dataset with a model
    source, target : label or iterable of labels
        Two disjoint, nonempty sets of states.
    start : {"equilibrium", "entry"}, default "equilibrium"
        The initial distribution: equilibrium within `source`, as in `mfpt`, or the distribution of the states by which
        trajectories from `target` enter `source`.
    edges : (bins + 1,) array_like, optional
        Increasing, nonnegative bin edges in frames. By default, ten logarithmic bins per decade that cover nearly all
        passages.

    Returns
    -------
    PassageTimeDistribution
        `edges` (bins + 1,) and `mean` in frames, the `probabilities` (bins,), and the `tail` beyond the last edge.

    Examples
    --------
    >>> import engine
    >>> engine.compute_passage_distribution([[0.5, 0.5], [0.5, 0.5]], 0, 1, edges=[0, 1, 2, 3]).probabilities
    array([0.5  , 0.25 , 0.125])
    """
    if start not in ("equilibrium", "entry"):
        raise InputError(f'start must be "equilibrium" or "entry", not {start!r}.')
    problem = build_passage_problem(as_model(model), source, target, on_entry=start == "entry")
    return problem.compute_distribution(None if edges is None else _validate_edges(edges))


def _validate_edges(edges: ArrayLike) -> Array:
    array = np.asarray(edges)
    is_vector = array.dtype.kind in "iuf" and array.ndim == 1 and len(array) > 1
    if not (is_vector and array[0] >= 0 and (array[1:] > array[:-1]).all() and np.isfinite(array[-1])):
        raise InputError(f"edges must be two or more finite, nonnegative times in increasing order, not {array}.")
    return array.astype(float)
