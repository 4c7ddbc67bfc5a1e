"""Weighted-ensemble sampling (Huber and Kim) of the mean first-passage time of a Markov model.

Walkers that reach the target restart in the source, and in the steady state the weight that arrives per lag is
lag / MFPT. After each step, the walkers of every bin are resampled to a fixed number, so rare states are sampled too.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.labels import StateSet
from engine.core.parallel import create_task_rng
from engine.core.progress import report_progress, run_to_completion
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.mfpt import build_set_masks
from engine.models.simulation import step_walkers
from engine.passage.first_passage_problem import FirstPassageProblem, build_equilibrium_problem
from engine.passage.reactive_flux import solve_committor, solve_steady_state

RUN_COUNT = 8  # independent runs, whose standard error gives the interval
DEFAULT_BIN_COUNT = 12
DEFAULT_WALKER_COUNT = 10
DEFAULT_STEP_COUNT = 4000
MAX_STATE_BINS = 100  # Up to this many states, each state is a bin by default.
_STUDENT_T_QUANTILE = 2.365  # 97.5%, for RUN_COUNT − 1 degrees of freedom
_FIRST_REPORT_STEP = 10
_REPORT_COUNT = 80
# Of the passage time. It is 1 for a barrier crossing, 0.82 for free diffusion along a line, and near 0 for a drift.
_MAX_DRIFT_VARIATION_COEFFICIENT = 0.75


@dataclass(frozen=True, eq=False, repr=False)
class WeightedEnsembleResult:
    """The result of a weighted-ensemble run on n states. Times are in frames, and infinite until a walker arrives.

    Attributes
    ----------
    estimate, low, high : float
        The final MFPT and its 95% interval. The interval covers the scatter among eight independent runs, but not
        their common bias before the steady state.
    exact : float
        The model's MFPT, from a linear solve.
    steps : (reports,) array of int
        The numbers of lags after which the estimate was recorded.
    running_estimate, running_low, running_high : (reports,) arrays
        Each entry averages the second half of the steps until then.
    walkers, weights : (n,) arrays
        The final number of walkers in each state, over all runs, and their mean weight per run.
    cost : int
        The total number of walker steps.
    starts_in_steady_state : bool
        Whether the walkers started in the model's steady state instead of the source, because drift dominates.

    Examples
    --------
    >>> import engine
    >>> engine.run_weighted_ensemble([[0, 1], [1, 0]], source=0, target=1, n_steps=100)
    <WeightedEnsembleResult after 100 steps: MFPT 1 frames (95%: 1 to 1), exact 1>
    """

    steps: Array
    running_estimate: Array
    running_low: Array
    running_high: Array
    walkers: Array
    weights: Array
    cost: int
    exact: float
    starts_in_steady_state: bool

    def __repr__(self) -> str:
        return (
            f"<WeightedEnsembleResult after {self.steps[-1]:,} steps: MFPT {self.estimate:.4g} frames "
            f"(95%: {self.low:.4g} to {self.high:.4g}), exact {self.exact:.4g}>"
        )

    @property
    def estimate(self) -> float:
        return float(self.running_estimate[-1])

    @property
    def low(self) -> float:
        return float(self.running_low[-1])

    @property
    def high(self) -> float:
        return float(self.running_high[-1])

    @property
    def relative_error(self) -> float:
        return abs(self.estimate / self.exact - 1)

    @property
    def covers_exact(self) -> bool:
        """Whether the interval contains the exact MFPT. If not, the runs may not have reached the steady state."""
        return self.low <= self.exact <= self.high or bool(np.isclose(self.estimate, self.exact))


def run_weighted_ensemble(
    model: ModelLike,
    source: StateSet,
    target: StateSet,
    coordinate: ArrayLike | None = None,
    *,
    n_bins: int = DEFAULT_BIN_COUNT,
    n_walkers: int = DEFAULT_WALKER_COUNT,
    n_steps: int = DEFAULT_STEP_COUNT,
    seed: int = 0,
) -> WeightedEnsembleResult:
    """Estimate the mean first-passage time from equilibrium in `source` by weighted-ensemble sampling of the model.

    Comparing the result with the exact time shows how well a progress coordinate would serve such a simulation.

    Parameters
    ----------
    model : MarkovModel, transition matrix, or Dataset with a model
    source, target : label or iterable of labels
        Two disjoint, nonempty sets of states.
    coordinate : (n,) or (n, d) array_like, optional
        A progress coordinate for each state, in the order of the model's `labels`. By default, each state is a bin if
        there are at most 100, and otherwise the coordinate is the log-odds of the committor.
    n_bins : int, default 12
        The number of equal intervals in each dimension of the coordinate. With 1, this is plain sampling.
    n_walkers : int, default 10
        In each occupied bin of each run.
    n_steps : int, default 4000
        In lags.
    seed : int, default 0

    Returns
    -------
    WeightedEnsembleResult
        The `estimate`, its 95% interval from `low` to `high`, and the `exact` time, in frames.

    Examples
    --------
    >>> import engine
    >>> toy = engine.load("demo:toy").toy
    >>> result = engine.run_weighted_ensemble(toy.model, toy.source, toy.target, toy.centers, n_bins=5)
    >>> result.relative_error < 0.2
    True
    """
    model = as_model(model)
    n_bins, n_walkers = require_integer(n_bins, "n_bins", 1), require_integer(n_walkers, "n_walkers", 1)
    n_steps, seed = require_integer(n_steps, "n_steps", 1), require_integer(seed, "`seed`", 0)
    masks = build_set_masks(model, source, target)
    problem = require_finite_mfpt(build_equilibrium_problem(model, *masks))
    if coordinate is not None:
        bins = bin_coordinate(_validate_coordinate(coordinate, model.n_states), n_bins)
    elif model.n_states <= MAX_STATE_BINS:
        bins = np.arange(model.n_states)
    else:
        bins = bin_committor(model, *masks, n_bins)
    initial_distribution = choose_initial_distribution(problem)
    return run_to_completion(iter_weighted_ensemble(problem, bins, n_walkers, n_steps, seed, initial_distribution))


def require_finite_mfpt(problem: FirstPassageProblem) -> FirstPassageProblem:
    if not math.isfinite(problem.mfpt):
        raise MissingDataError("From A the model may never reach B, so there is no passage time to sample.")
    return problem


def _validate_coordinate(coordinate: ArrayLike, state_count: int) -> Array:
    values = np.asarray(coordinate)
    if values.dtype.kind not in "biuf" or values.ndim not in (1, 2) or len(values) != state_count or not values.size:
        raise InputError(
            f"coordinate must have real values for each of the {state_count:,} states, but has dtype "
            f"{values.dtype.name} and shape {values.shape}."
        )
    return values


def bin_coordinate(coordinate: Array, bin_count: int = DEFAULT_BIN_COUNT) -> Array:
    """Return each state's bin, for a (states,) or (states, d) `coordinate` with `bin_count` equal parts per axis."""
    values = np.asarray(coordinate, dtype=float).reshape(len(coordinate), -1)
    if not (is_finite := np.isfinite(values)).all():
        index = is_finite.all(axis=1).argmin()
        raise InputError(f"coordinate must be finite, but is {values[~is_finite][0]} at index {index}.")
    ranges = np.ptp(values, axis=0)
    cells = np.minimum(bin_count * (values - values.min(axis=0)) // np.where(ranges > 0, ranges, 1), bin_count - 1)
    return np.unique(cells, axis=0, return_inverse=True)[1].ravel()


def bin_committor(model: MarkovModel, source: Array, target: Array, bin_count: int = DEFAULT_BIN_COUNT) -> Array:
    """Return each state's bin along the log-odds of the committor, which resolves the slope of a high barrier."""
    return bin_coordinate(compute_log_odds(solve_committor(model, source, target)), bin_count)


def compute_log_odds(committors: Array) -> Array:
    """Return ln(q / (1 − q)), with the committors 0 and 1 clipped to just beyond the range of the others."""
    interior = committors[(committors > 0) & (committors < 1)]
    minimum, maximum = interior.min(initial=0.5) / 4, 1 - (1 - interior.max(initial=0.5)) / 4
    # Against a drift the committor decays to subnormal values, for which `minimum` underflows to 0.
    clipped = committors.clip(max(minimum, sys.float_info.min), min(maximum, 1 - 1e-15))
    return np.log(clipped / (1 - clipped))


def choose_initial_distribution(problem: FirstPassageProblem) -> Array | None:
    """Return the steady state if drift dominates the passage, and otherwise None. The MFPT must be finite.

    Under drift, walkers that start together also arrive together, so the flux oscillates for many passage times.
    """
    steady_state = solve_steady_state(problem.model, problem.initial_distribution, problem.target)
    is_visited = steady_state > 0
    # E[T²] / E[T] is twice the mean remaining time in the steady state, less one lag.
    moment_ratio = 2 * steady_state[is_visited] @ problem.state_mfpts[is_visited] - problem.model.lag
    return steady_state if moment_ratio / problem.mfpt - 1 < _MAX_DRIFT_VARIATION_COEFFICIENT**2 else None


def iter_weighted_and_plain_sampling(
    problem: FirstPassageProblem, bins: ArrayLike, walker_count: int, step_count: int, seed: int
) -> Iterator[tuple[WeightedEnsembleResult, WeightedEnsembleResult]]:
    """Run the weighted ensemble in lockstep with plain sampling that has `walker_count` walkers for every bin."""
    bins = np.asarray(bins)
    options = step_count, seed, choose_initial_distribution(problem)
    weighted = iter_weighted_ensemble(problem, bins, walker_count, *options)
    plain = iter_weighted_ensemble(problem, np.zeros(len(bins)), walker_count * len(np.unique(bins)), *options)
    return zip(weighted, plain, strict=True)


def iter_weighted_ensemble(
    problem: FirstPassageProblem,
    bins: Array,
    walker_count: int,
    step_count: int,
    seed: int = 0,
    steady_state: Array | None = None,
) -> Iterator[WeightedEnsembleResult]:
    """Yield the result at geometrically spaced steps, with `walker_count` walkers in each occupied bin of each run.

    `bins` has an integer for each state. The first walkers are drawn from `steady_state` if it is given, and otherwise
    from the problem's initial distribution.
    """
    model, rng = problem.model, create_task_rng(seed)
    bins = np.unique(bins, return_inverse=True)[1]
    bin_count = bins.max() + 1
    restart_states = np.flatnonzero(problem.initial_distribution)
    restart_probabilities = problem.initial_distribution[restart_states]
    if steady_state is None:
        runs = np.repeat(np.arange(RUN_COUNT), walker_count)
        states = rng.choice(restart_states, len(runs), p=restart_probabilities)
        weights = np.full(len(runs), 1 / walker_count)
    else:
        runs, states = np.divmod(np.arange(RUN_COUNT * model.n_states), model.n_states)
        parents, weights = _resample_walkers(runs * bin_count + bins[states], steady_state[states], walker_count, rng)
        states, runs = states[parents], runs[parents]
    arrived_weights, cost = np.zeros((step_count, RUN_COUNT)), 0
    report_steps = np.geomspace(min(_FIRST_REPORT_STEP, step_count), step_count, _REPORT_COUNT)
    report_steps = np.unique(report_steps.round().astype(int))
    for step in range(step_count):
        cost += len(states)
        states = step_walkers(model, states, rng)
        if (arrived := np.flatnonzero(problem.target[states])).size:
            arrived_weights[step] = np.bincount(runs[arrived], weights[arrived], RUN_COUNT)
            states[arrived] = rng.choice(restart_states, arrived.size, p=restart_probabilities)
        parents, weights = _resample_walkers(runs * bin_count + bins[states], weights, walker_count, rng)
        states, runs = states[parents], runs[parents]
        report_progress("Sampling a weighted ensemble", step / step_count)
        if step + 1 in report_steps:
            steps = report_steps[report_steps <= step + 1]
            yield WeightedEnsembleResult(
                steps,
                *_compute_running_mfpts(arrived_weights, steps, model.lag),
                walkers=np.bincount(states, minlength=model.n_states),
                weights=np.bincount(states, weights / RUN_COUNT, model.n_states),
                cost=cost,
                exact=problem.mfpt,
                starts_in_steady_state=steady_state is not None,
            )


def _resample_walkers(cells: Array, weights: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the parents and weights of `count` equally weighted walkers in each occupied cell (a bin of a run).

    Systematic resampling preserves the expected weight of every walker.
    """
    order = np.argsort(cells, kind="stable")
    cell_weights = np.bincount(cells, weights)
    occupied_weights = cell_weights[cell_weights > 0]
    order = order[weights[order] > 0]
    # Normalizing within each cell keeps a weight of 1e-30 from being lost next to 1. Cell k spans k to k + 1.
    cumulative = np.cumsum(weights[order] / cell_weights[cells[order]])
    offsets = (rng.uniform(1e-6, 1 - 1e-6, (len(occupied_weights), 1)) + np.arange(count)) / count
    selected = np.searchsorted(cumulative, (np.arange(len(occupied_weights))[:, None] + offsets).ravel())
    return order[selected], np.repeat(occupied_weights / count, count)


def _compute_running_mfpts(arrived_weights: Array, steps: Array, lag: int) -> tuple[Array, Array, Array]:
    """Return the MFPT and its lower and upper bound after each of `steps`, from the second half of those steps."""
    fluxes = np.array([arrived_weights[step // 2 : step].mean(axis=0) for step in steps])
    mean, margin = fluxes.mean(axis=1), _STUDENT_T_QUANTILE * fluxes.std(axis=1, ddof=1) / np.sqrt(RUN_COUNT)
    with np.errstate(divide="ignore"):
        return lag / mean, lag / (mean + margin), lag / np.maximum(mean - margin, 0)
