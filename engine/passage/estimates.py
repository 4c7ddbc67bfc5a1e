"""The six estimates of an MFPT from A to B, and the check of the Markov estimate against the trajectories.

From equilibrium in A: `markov` (the MSM) and `naive` (the direct count from every frame in A). From an entry into A
after B: `markov_entry` (the MSM), `non_markov` (the history-augmented MSM), `core_set` (the core-set MSM) and
`observed` (the direct count). All times are in frames.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.labels import Label, StateSet
from engine.estimation.estimator import CountEstimator, Estimator
from engine.models.counts import Counts
from engine.models.markov_model import MarkovModel
from engine.models.mfpt import build_set_masks
from engine.passage.concatenation import ConcatenatedTrajectories, count_span_transitions
from engine.passage.direct_count import (
    SOURCE_CORE,
    TARGET_CORE,
    PassageEvents,
    compute_naive_distribution,
    find_passage_events,
)
from engine.passage.distribution import PassageTimeDistribution, bin_passage_times, choose_histogram_edges
from engine.passage.first_passage_problem import build_entry_problem, build_equilibrium_problem
from engine.passage.history_augmented import NO_ROUND_TRIP_MESSAGE, HistoryAugmentedModel, estimate_history_model
from engine.passage.reactive_flux import UNREACHABLE_TARGET_MESSAGE

MODEL_KEYS = ("markov", "markov_entry")
TRAJECTORY_KEYS = ("non_markov", "core_set", "naive", "observed")
ESTIMATE_KEYS = (*MODEL_KEYS, *TRAJECTORY_KEYS)

MAX_MFPT_RATIO = 1.25  # between a trusted Markov estimate and its reference
MIN_PASSAGE_COUNT = 5  # for a verdict, and for bootstrap intervals
_MAX_CENSORED_FRACTION = 0.2  # of the time; above it, the complete passages are biased toward short ones
_MIN_STANDARD_ERRORS = 2  # A larger mismatch than this is significant.


@dataclass(frozen=True)
class MFPTEstimate:
    frames: float
    reason: str = ""  # why it is NaN or infinite

    @classmethod
    def from_callable(cls, compute_mfpt: Callable[[], float]) -> MFPTEstimate:
        """Return the result of `compute_mfpt`, or NaN with the message of its InputError."""
        try:
            frames = compute_mfpt()
        except InputError as error:
            return cls(math.nan, str(error))
        return cls(frames, "" if math.isfinite(frames) else UNREACHABLE_TARGET_MESSAGE)


type MFPTEstimates = dict[str, MFPTEstimate]  # by the keys in ESTIMATE_KEYS
type TransitionCounter = Callable[[Array], Counts]  # from frame labels; it may truncate, or reweight, or use any lag


@dataclass(frozen=True, eq=False)
class PassageData:
    """Trajectories with the sets A and B, and the frame labelings that follow from them, each computed once."""

    trajectories: ConcatenatedTrajectories
    source: Sequence[Label]
    target: Sequence[Label]
    cores: Sequence[Sequence[Label]] = ()  # further core sets; their states in A or B stay in A or B

    @cached_property
    def set_of_state(self) -> Array:
        """SOURCE_CORE, TARGET_CORE or −1 for each state."""
        return self.trajectories.assign_cores([self.source, self.target])

    @cached_property
    def events(self) -> PassageEvents:
        return find_passage_events(self.trajectories, self.set_of_state)

    @cached_property
    def history_labels(self) -> Array:
        return self.trajectories.label_last_core(self.set_of_state, with_state=True)

    @cached_property
    def core_labels(self) -> Array:
        core_of_state = self.trajectories.assign_cores([self.source, self.target, *self.cores])
        return self.trajectories.label_last_core(core_of_state)

    def fit_history_model(self, lag: int) -> HistoryAugmentedModel:
        return estimate_history_model(count_span_transitions(self.history_labels, self.trajectories.spans, lag))

    def compute_direct_distribution(self, on_entry: bool, log: bool) -> PassageTimeDistribution:
        """Return the histogram of the counted times from an entry into A, or else from every frame in A."""
        self.events.require_complete_event()
        edges = choose_histogram_edges(self.events.durations, log)
        if on_entry:
            return bin_passage_times(self.events.durations, edges)
        return compute_naive_distribution(self.trajectories, self.set_of_state, self.events, edges)


@dataclass(frozen=True)
class PassageVerdict:
    """Whether the trajectories support the estimate `markov_entry`."""

    passage_count: int
    reference: str | None = None  # the key of the estimate that it was compared with
    trusted: bool | None = None  # None if the data are inconclusive
    reason: str = ""  # a clause on why there is no reference
    lag_misses_passages: bool = False  # whether even the history-augmented MSM overestimates


def require_count_estimator(estimator: Estimator) -> CountEstimator:
    """Return `estimator`, or raise MissingDataError if it cannot fit the relabeled and reweighted counts used here."""
    if not isinstance(estimator, CountEstimator):
        raise MissingDataError(f"Passage times need an estimator that fits transition counts, not {estimator!r}.")
    return estimator


def compute_model_estimates(model: MarkovModel, source: StateSet, target: StateSet) -> MFPTEstimates:
    """Return the estimates of MODEL_KEYS between two sets of labels."""
    masks = build_set_masks(model, source, target)
    return _compute_markov_estimates(lambda: (model, *masks))


def compute_model_mfpts(model: MarkovModel, source: StateSet, target: StateSet) -> Array:
    """Return `compute_model_estimates` as an array, which is an observable for posterior intervals."""
    return np.array([estimate.frames for estimate in compute_model_estimates(model, source, target).values()])


def compute_trajectory_estimates(
    data: PassageData, estimator: CountEstimator, keys: Sequence[str] = TRAJECTORY_KEYS
) -> MFPTEstimates:
    """Return the estimates of `keys`, a subset of TRAJECTORY_KEYS, at the lag of `estimator`."""
    counter = partial(count_span_transitions, spans=data.trajectories.spans, lag=estimator.lag)
    functions = _bind_count_estimates(data, counter, estimator) | {
        "naive": lambda: data.events.compute_naive_mfpt(),
        "observed": lambda: data.events.compute_observed_mfpt(),
    }
    return {key: MFPTEstimate.from_callable(functions[key]) for key in keys}


def compute_direct_estimates(events: PassageEvents, weights: Array | float = 1.0) -> MFPTEstimates:
    """Return `naive` and `observed`, with one weight for each event."""
    return {
        "naive": MFPTEstimate.from_callable(partial(events.compute_naive_mfpt, weights)),
        "observed": MFPTEstimate.from_callable(partial(events.compute_observed_mfpt, weights)),
    }


def estimate_from_counts(data: PassageData, counter: TransitionCounter, estimator: CountEstimator) -> MFPTEstimates:
    """Refit the four estimates that depend on transition counts, with the counts that `counter` returns."""

    @cache
    def fit_model_with_masks() -> tuple[MarkovModel, Array, Array]:
        model = estimator.fit_counts(counter(data.trajectories.states))
        set_of_state = data.set_of_state[model.labels]
        if SOURCE_CORE not in set_of_state or TARGET_CORE not in set_of_state:
            raise MissingDataError("A and B are not connected in these counts.")
        return model, set_of_state == SOURCE_CORE, set_of_state == TARGET_CORE

    estimates, functions = (
        _compute_markov_estimates(fit_model_with_masks),
        _bind_count_estimates(data, counter, estimator),
    )
    return estimates | {key: MFPTEstimate.from_callable(function) for key, function in functions.items()}


def _compute_markov_estimates(get_model_with_masks: Callable[[], tuple[MarkovModel, Array, Array]]) -> MFPTEstimates:
    return {
        "markov": MFPTEstimate.from_callable(lambda: build_equilibrium_problem(*get_model_with_masks()).mfpt),
        "markov_entry": MFPTEstimate.from_callable(lambda: build_entry_problem(*get_model_with_masks()).mfpt),
    }


def _bind_count_estimates(
    data: PassageData, counter: TransitionCounter, estimator: CountEstimator
) -> dict[str, Callable[[], float]]:
    return {
        "non_markov": lambda: estimate_history_model(counter(data.history_labels)).compute_mfpt(),
        "core_set": lambda: _compute_core_set_mfpt(estimator.fit_counts(counter(data.core_labels))),
    }


def _compute_core_set_mfpt(core_model: MarkovModel) -> float:
    """Return `markov_entry` of the model whose states are the cores last visited."""
    source, target = core_model.labels == SOURCE_CORE, core_model.labels == TARGET_CORE
    if not (source.any() and target.any()):
        raise MissingDataError(NO_ROUND_TRIP_MESSAGE)
    return build_entry_problem(core_model, source, target).mfpt


def validate_markov_estimate(estimates: MFPTEstimates, events: PassageEvents) -> PassageVerdict:
    """Compare `markov_entry` with `observed`, or under heavy censoring with `non_markov`.

    It is trusted within MAX_MFPT_RATIO, and distrusted beyond both that ratio and two standard errors. The relative
    standard error of a mean of n exponential times is 1 / √n.
    """
    count = events.complete_count
    if not count:
        return PassageVerdict(0, reason="no trajectory goes from A to B")
    reference = "observed" if events.censored_time_fraction <= _MAX_CENSORED_FRACTION else "non_markov"
    log_ratio = abs(math.log(estimates["markov_entry"].frames / estimates[reference].frames))
    if not math.isfinite(log_ratio):
        return PassageVerdict(count, reason="the trajectories are too short to go there and back")
    if count >= MIN_PASSAGE_COUNT and log_ratio <= math.log(MAX_MFPT_RATIO):
        return PassageVerdict(count, reference, trusted=True)
    is_significant = count >= MIN_PASSAGE_COUNT and log_ratio > _MIN_STANDARD_ERRORS / math.sqrt(count)
    overestimates = estimates["non_markov"].frames > MAX_MFPT_RATIO * estimates[reference].frames
    return PassageVerdict(count, reference, False if is_significant else None, lag_misses_passages=overestimates)
