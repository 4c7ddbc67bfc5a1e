"""The six MFPT estimates between two sets, with intervals and convergence scans, and one estimate for all pairs."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_count
from engine.core.labels import Label, StateSet
from engine.core.progress import report_progress, run_to_completion
from engine.data.arguments import StateData, to_state_trajectories, to_trajectory_dataset
from engine.data.model_states import check_model_states
from engine.estimation.arguments import resolve_estimator, resolve_lag
from engine.estimation.counting import count_transitions
from engine.estimation.estimator import CountEstimator, Estimator
from engine.estimation.intervals import DEFAULT_SAMPLE_COUNT, IntervalEstimate
from engine.estimation.msm import infer_estimator
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.mfpt import build_disjoint_masks, build_set_masks
from engine.passage.bootstrap import bootstrap_estimates
from engine.passage.concatenation import ConcatenatedTrajectories, concatenate_trajectories
from engine.passage.convergence import MFPTScan, choose_scan_lags, scan_mfpts_by_lag, scan_mfpts_by_length
from engine.passage.estimates import (
    ESTIMATE_KEYS,
    MODEL_KEYS,
    MFPTEstimate,
    PassageData,
    compute_model_estimates,
    compute_trajectory_estimates,
    require_count_estimator,
    validate_markov_estimate,
)
from engine.passage.first_passage_problem import build_passage_problem


@dataclass(frozen=True, eq=False, repr=False)
class PassageTimes(Mapping[str, IntervalEstimate]):
    """Six estimates of a mean first-passage time, as attributes and as a mapping from their names.

    Each is an IntervalEstimate with `estimate`, `low` and `high` in frames, and the `reason` if any is missing. Only
    estimates with the same initial distribution are comparable.

    Attributes
    ----------
    markov, naive : IntervalEstimate
        From equilibrium in the source: by the MSM, and by a direct count from every frame in the source.
    markov_entry, non_markov, core_set, observed : IntervalEstimate
        From an entry into the source after the target: by the MSM, the history-augmented MSM, the core-set MSM, and a
        direct count.
    lag : int
        In frames.
    passage_count, censored_count : int
        The complete passages in the trajectories, and those cut off by a trajectory's end or an unassigned frame.
    trusted : bool or None
        Whether `markov_entry` agrees with the trajectories. None if they are inconclusive.

    Examples
    --------
    >>> import engine
    >>> times = engine.estimate_passage_times([0, 0, 1, 0, 1, 1, 2, 1, 2, 1, 0], 0, 2, lag=1, n_samples=0)
    >>> times["observed"], times.observed.estimate, times.passage_count
    (<6>, 6.0, 1)
    """

    markov: IntervalEstimate
    markov_entry: IntervalEstimate
    non_markov: IntervalEstimate
    core_set: IntervalEstimate
    naive: IntervalEstimate
    observed: IntervalEstimate
    lag: int
    passage_count: int
    censored_count: int
    trusted: bool | None

    def __repr__(self) -> str:
        values = ", ".join(f"{key} {value.estimate:.4g}" for key, value in self.items())
        return f"<PassageTimes in frames, from {format_count(self.passage_count, 'passage')}: {values}>"

    def __getitem__(self, key: str) -> IntervalEstimate:
        if key not in ESTIMATE_KEYS:
            raise KeyError(key)
        estimate: IntervalEstimate = getattr(self, key)
        return estimate

    def __iter__(self) -> Iterator[str]:
        return iter(ESTIMATE_KEYS)

    def __len__(self) -> int:
        return len(ESTIMATE_KEYS)


def estimate_passage_times(
    data: StateData,
    source: StateSet,
    target: StateSet,
    lag: int | None = None,
    estimator: Estimator | None = None,
    *,
    cores: Iterable[StateSet] = (),
    n_samples: int = DEFAULT_SAMPLE_COUNT,
    seed: int = 0,
) -> PassageTimes:
    """Estimate the mean first-passage time from `source` to `target` in six ways, with 95% bootstrap intervals.

    The estimates are those that Fujisaki and others compare (Life 12, 1188, 2022). The bootstrap reweights blocks of
    whole round trips, and so does not assume Markovian dynamics. It needs five passages in separate blocks.

    Parameters
    ----------
    data : Dataset, array of state labels, or list of such arrays
    source, target : label or iterable of labels
        Two disjoint, nonempty sets of states.
    lag : int, optional
        In frames. By default that of `estimator`, or the one that `data` stores. One of the three is required.
    estimator : Estimator, optional
        It fits the MSM and the core-set MSM from transition counts. By default, the reversible MSMEstimator, or the
        estimator of the model that `data` stores.
    cores : iterable of sets of labels, optional
        Disjoint core sets besides `source` and `target`, for the estimate `core_set`.
    n_samples : int, default 100
        The number of bootstrap replicates, or 0 for no intervals.
    seed : int, default 0

    Returns
    -------
    PassageTimes
        Maps "markov", "markov_entry", "non_markov", "core_set", "naive" and "observed" to an `estimate`, `low` and
        `high` in frames. An undefined estimate is NaN, and has a `reason`.

    Examples
    --------
    >>> import engine
    >>> times = engine.estimate_passage_times(engine.load("demo:chignolin"), "native", "misfolded", lag=5)
    >>> times.passage_count, times.trusted
    (43, False)
    >>> times["markov_entry"].high < times["observed"].low
    True
    """
    n_samples, seed = require_integer(n_samples, "n_samples", 0), require_integer(seed, "`seed`", 0)
    passage_data, model, count_estimator = _prepare_passage_data(data, source, target, lag, estimator, cores)
    estimates = compute_model_estimates(model, passage_data.source, passage_data.target) | compute_trajectory_estimates(
        passage_data, count_estimator
    )
    bounds, bootstrap_error = dict.fromkeys(ESTIMATE_KEYS, (math.nan, math.nan)), ""
    if n_samples:
        try:
            bounds = run_to_completion(bootstrap_estimates(passage_data, count_estimator, n_samples, seed)).bounds
        except MissingDataError as error:
            bootstrap_error = str(error)
    return PassageTimes(
        **{
            key: IntervalEstimate(value.frames, *bounds[key], value.reason or bootstrap_error)
            for key, value in estimates.items()
        },
        lag=count_estimator.lag,
        passage_count=passage_data.events.complete_count,
        censored_count=passage_data.events.censored_count,
        trusted=validate_markov_estimate(estimates, passage_data.events).trusted,
    )


def compute_passage_convergence(
    data: StateData,
    source: StateSet,
    target: StateSet,
    lag: int | None = None,
    estimator: Estimator | None = None,
    *,
    cores: Iterable[StateSet] = (),
) -> tuple[MFPTScan, MFPTScan]:
    """Repeat the six estimates of `estimate_passage_times` for shorter trajectories, and at other lags.

    Parameters
    ----------
    data, source, target, lag, estimator, cores
        As for `estimate_passage_times`.

    Returns
    -------
    by_length : MFPTScan
        From the first frames of every trajectory, at up to 16 equally spaced lengths.
    by_lag : MFPTScan
        At up to 11 lags from 1/50 to 50 times `lag`, within a quarter of the longest trajectory.

    Examples
    --------
    >>> import engine
    >>> by_length, by_lag = engine.compute_passage_convergence([0, 0, 1, 2, 2, 1] * 8, source=0, target=2, lag=1)
    >>> by_lag.points, by_lag.times["observed"]
    (array([ 1,  2,  5, 10]), array([3., 3., 3., 3.]))
    """
    passage_data, _, count_estimator = _prepare_passage_data(data, source, target, lag, estimator, cores)
    lags = choose_scan_lags(count_estimator.lag, passage_data.trajectories.max_length)
    by_length = run_to_completion(scan_mfpts_by_length(passage_data, count_estimator))
    return by_length, run_to_completion(scan_mfpts_by_lag(passage_data, lags, count_estimator))


def _prepare_passage_data(
    data: StateData,
    source: StateSet,
    target: StateSet,
    lag: int | None,
    estimator: Estimator | None,
    cores: Iterable[StateSet],
) -> tuple[PassageData, MarkovModel, CountEstimator]:
    """Resolve the estimator, fit its model, and validate the sets against that model's labels."""
    arrays, state_names = to_state_trajectories(data)
    if (lag := resolve_lag(data, estimator, lag)) is None:
        raise InputError("`lag` is required, since data stores none. engine.choose_lag(data).lag suggests one.")
    estimator = require_count_estimator(resolve_estimator(data, estimator).with_lag(lag))
    model = estimator.fit_counts(count_transitions(arrays, estimator.lag, state_names))
    masks = *build_set_masks(model, source, target), *build_disjoint_masks(model, cores, "cores")
    source_labels, target_labels, *core_labels = (model.labels[mask].tolist() for mask in masks)
    trajectories = concatenate_trajectories(arrays, state_names)
    return PassageData(trajectories, source_labels, target_labels, core_labels), model, estimator


def compute_pairwise_mfpts(
    model: ModelLike,
    sets: Iterable[StateSet] | None = None,
    *,
    estimate: str = "markov_entry",
    data: StateData | None = None,
) -> Array:
    """Compute the mean first-passage time from each of several sets of states to each other.

    Parameters
    ----------
    model : MarkovModel, transition matrix, or Dataset with a model
    sets : iterable of sets of labels, optional
        Two or more disjoint sets, such as the `sets` of macrostates. By default, each state is a set.
    estimate : {"markov_entry", "markov", "non_markov", "core_set", "naive", "observed"}, default "markov_entry"
        As in `estimate_passage_times`; "markov" is the result of `mfpt`. For "core_set", every set is a core.
    data : Dataset, array of state labels, or list of such arrays, optional
        The trajectories that `model` was fitted to. The last four estimates need them.

    Returns
    -------
    (sets, sets) array
        In frames, from the row's set to the column's. NaN on the diagonal, and where the estimate is undefined.

    Examples
    --------
    >>> import engine
    >>> engine.compute_pairwise_mfpts([[0.9, 0.1], [0.2, 0.8]])
    array([[nan, 10.],
           [ 5., nan]])
    """
    model = as_model(model)
    if estimate not in ESTIMATE_KEYS:
        raise InputError(f"estimate must be one of {', '.join(ESTIMATE_KEYS)}; not {estimate!r}.")
    masks = build_disjoint_masks(model, model.labels.tolist() if sets is None else sets, "sets")
    if len(masks) < 2:
        raise InputError(f"sets must have at least two sets, not {len(masks)}.")
    trajectories = None
    if estimate not in MODEL_KEYS:
        if data is None:
            raise MissingDataError(f'The estimate "{estimate}" needs trajectories, but data is None.')
        dataset = to_trajectory_dataset(data)
        check_model_states(model, dataset, "data")
        trajectories = concatenate_trajectories(dataset.trajectories, dataset.state_names)
    label_sets = [model.labels[mask].tolist() for mask in masks]
    return run_to_completion(iter_pairwise_mfpts(estimate, label_sets, model, trajectories))


def iter_pairwise_mfpts(
    key: str,
    sets: Sequence[Sequence[Label]],
    model: MarkovModel,
    trajectories: ConcatenatedTrajectories | None = None,
    estimator: CountEstimator | None = None,
) -> Iterator[Array]:
    """Yield the matrix of `compute_pairwise_mfpts` after each column, whose entries share one linear solve.

    `trajectories` is None exactly if `key` is in MODEL_KEYS. `estimator` defaults to that of `model`.
    """

    def estimate_pair(source: Sequence[Label], target: Sequence[Label]) -> MFPTEstimate:
        if trajectories is None:
            on_entry = key == "markov_entry"
            return MFPTEstimate.from_callable(lambda: build_passage_problem(model, source, target, on_entry).mfpt)
        data = PassageData(trajectories, source, target, sets)
        return compute_trajectory_estimates(data, estimator or require_count_estimator(infer_estimator(model)), [key])[
            key
        ]

    times = np.full((len(sets), len(sets)), np.nan)
    for pair_count, (column, row) in enumerate(permutations(range(len(sets)), 2), start=1):
        report_progress("Timing passages among macrostates", pair_count / times.size)
        times[row, column] = estimate_pair(sets[row], sets[column]).frames
        if pair_count % (len(sets) - 1) == 0:
            yield times.copy()
