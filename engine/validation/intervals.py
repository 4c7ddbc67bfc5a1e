"""95% intervals of a model's timescales, populations and passage times, from posterior or bootstrap samples."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.errors import MissingDataError
from engine.core.labels import StateSet
from engine.data.dataset import Dataset
from engine.estimation.arguments import require_available_estimator
from engine.estimation.estimator import CountEstimator, Estimator, ModelSampler
from engine.estimation.intervals import (
    DEFAULT_SAMPLE_COUNT,
    IntervalEstimate,
    Observable,
    SampleInterval,
    SavedSamples,
    evaluate_samples,
    iter_intervals,
)
from engine.estimation.msm import infer_estimator
from engine.models.kinetic_model import KineticModel
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.mfpt import build_set_mask, build_set_masks, mfpt
from engine.validation.arguments import require_slow_mode


@dataclass(frozen=True)
class IntervalSampler:
    """A hashable configuration for sampling models around a model of `data`, at its own lag or at another.

    The samples are those stored in `data` if there are any, and otherwise the estimator's. Only a CountEstimator has a
    posterior and a bootstrap; any other estimator gives no intervals.
    """

    data: Dataset
    estimator: Estimator
    resample: bool = False  # bootstrap the trajectories of `data` instead of sampling the posterior
    count: int = DEFAULT_SAMPLE_COUNT
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", require_integer(self.count, "n_samples", 0))
        object.__setattr__(self, "seed", require_integer(self.seed, "`seed`", 0))

    @classmethod
    def from_model(cls, source: ModelLike, count: int, seed: int) -> IntervalSampler:
        """Return the posterior sampler for the `model` argument of a public function."""
        data = source if isinstance(source, Dataset) else Dataset("model")
        return cls(data, infer_estimator(as_model(source)), count=count, seed=seed)

    @property
    def method(self) -> str:
        return "resampled trajectories" if self.resample else "posterior samples"

    @property
    def is_enabled(self) -> bool:
        """Whether the models that the estimator fits get intervals."""
        return self.count > 0 and isinstance(self.estimator, CountEstimator)

    def can_sample(self, model: KineticModel) -> bool:
        has_counts = isinstance(model, MarkovModel) and model.counts is not None and not model.is_edited
        return bool(self.count and self._get_saved_samples(model)) or (self.is_enabled and has_counts)

    def check_can_sample(self, model: MarkovModel) -> None:
        """Raise MissingDataError with the reason, if `model` has no samples."""
        if self.can_sample(model):
            self._build_model_sampler(model)
        elif model.is_edited:
            raise MissingDataError(
                f"{model!r} is an edit or a sample of another model, so its counts do not give its uncertainty. "
                "Compute the interval of the unedited model."
            )
        elif not isinstance(require_available_estimator(self.estimator), CountEstimator):
            raise MissingDataError(f"An interval needs a CountEstimator, and {self.estimator!r} is not one.")

    def get_sample_count(self, model: KineticModel) -> int:
        return min(self.count, len(self._get_saved_samples(model)) or self.count)

    def sample_observable(self, model: KineticModel, observable: Observable, *args: object) -> Iterator[Array] | None:
        """Return an iterator of `observable(sample, *args)`, or None if `model` cannot be sampled."""
        if not self.can_sample(model):
            return None
        try:
            sampler = self._build_model_sampler(model)
        except MissingDataError:
            return None
        return evaluate_samples(sampler, self.get_sample_count(model), self.seed, observable, *args)

    def iter_intervals(
        self, model: KineticModel, observable: Observable, *args: object
    ) -> Iterator[SampleInterval | None]:
        """Yield the interval of `observable(model, *args)` after each sample, or nothing if there are no samples."""
        if values := self.sample_observable(model, observable, *args):
            yield from iter_intervals(values, self.get_sample_count(model), np.asarray(observable(model, *args), float))

    def iter_interval_at_lag(self, lag: int, observable: Observable, *args: object) -> Iterator[SampleInterval | None]:
        """Fit a temporary model at `lag`. Yield None after each sample but the last, and then its interval."""
        if self.is_enabled:
            for interval in self.iter_intervals(self.estimator.with_lag(lag).fit(self.data), observable, *args):
                yield interval if interval and interval.done else None

    def compute_intervals_by_lag(
        self, lags: Iterable[int], observable: Observable, *args: object
    ) -> dict[int, SampleInterval]:
        """Return the interval at each of `lags` whose model can be sampled."""
        intervals = {lag: get_final_interval(self.iter_interval_at_lag(lag, observable, *args)) for lag in lags}
        return {lag: interval for lag, interval in intervals.items() if interval}

    def _get_saved_samples(self, model: KineticModel) -> Sequence[MarkovModel]:
        return self.data.samples if model is self.data.model and not self.resample else ()

    def _build_model_sampler(self, model: KineticModel) -> ModelSampler:
        assert isinstance(model, MarkovModel)
        if saved_samples := self._get_saved_samples(model):
            return SavedSamples(model, saved_samples)
        assert isinstance(self.estimator, CountEstimator)
        if self.resample:
            return self.estimator.build_bootstrap_sampler(model, self.data.trajectories, self.data.state_names)
        return self.estimator.build_posterior_sampler(model)


def get_final_interval(intervals: Iterable[SampleInterval | None]) -> SampleInterval | None:
    """Exhaust a stream of intervals, and return the last, or None if the stream is empty."""
    return next(iter(deque(intervals, maxlen=1)), None)


def compute_timescale_interval(
    model: ModelLike, mode: int = 1, *, n_samples: int = DEFAULT_SAMPLE_COUNT, seed: int = 0
) -> IntervalEstimate:
    """Compute an implied timescale with its 95% posterior interval.

    The posterior assumes that the dynamics are Markovian at the model's lag.

    Parameters
    ----------
    model : MarkovModel, or Dataset with a model
        It must be unedited and have counts, as a fitted model does, or the dataset must have posterior samples.
    mode : int, default 1
        From 1, the slowest process, to n − 1.
    n_samples : int, default 100
    seed : int, default 0

    Returns
    -------
    IntervalEstimate
        `estimate`, `low` and `high`, in frames.

    Examples
    --------
    >>> import engine
    >>> interval = engine.compute_timescale_interval(engine.estimate([[9900, 100], [400, 9600]]))
    >>> round(interval.estimate, 1), 17 < interval.low < interval.estimate < interval.high < 23
    (19.5, True)
    """
    return _compute_interval(model, n_samples, seed, _compute_timescale, require_slow_mode(as_model(model), mode))


def compute_population_interval(
    model: ModelLike, states: StateSet, *, n_samples: int = DEFAULT_SAMPLE_COUNT, seed: int = 0
) -> IntervalEstimate:
    """Compute the equilibrium population of a set of states with its 95% posterior interval.

    Parameters
    ----------
    model : MarkovModel, or Dataset with a model
        It must be unedited and have counts, as a fitted model does, or the dataset must have posterior samples.
    states : label or iterable of labels
    n_samples : int, default 100
    seed : int, default 0

    Returns
    -------
    IntervalEstimate
        `estimate`, `low` and `high` of the total probability of `states`.

    Examples
    --------
    >>> import engine
    >>> interval = engine.compute_population_interval(engine.estimate([[9900, 100], [400, 9600]]), states=[0])
    >>> round(interval.estimate, 2), 0.74 < interval.low < interval.high < 0.86
    (0.8, True)
    """
    mask = build_set_mask(as_model(model), states, "states")
    return _compute_interval(model, n_samples, seed, _sum_population, mask)


def compute_mfpt_interval(
    model: ModelLike, source: StateSet, target: StateSet, *, n_samples: int = DEFAULT_SAMPLE_COUNT, seed: int = 0
) -> IntervalEstimate:
    """Compute the mean first-passage time from equilibrium in `source`, with its 95% posterior interval.

    The posterior assumes that the dynamics are Markovian. `estimate_passage_times` bootstraps trajectories instead.

    Parameters
    ----------
    model : MarkovModel, or Dataset with a model
        It must be unedited and have counts, as a fitted model does, or the dataset must have posterior samples.
    source, target : label or iterable of labels
        Two disjoint, nonempty sets of states.
    n_samples : int, default 100
    seed : int, default 0

    Returns
    -------
    IntervalEstimate
        `estimate`, `low` and `high`, in frames.

    Examples
    --------
    >>> import engine
    >>> interval = engine.compute_mfpt_interval(engine.estimate([[9900, 100], [400, 9600]]), source=0, target=1)
    >>> round(interval.estimate), 75 < interval.low < interval.high < 135
    (100, True)
    """
    base = as_model(model)
    label_sets = (base.labels[mask].tolist() for mask in build_set_masks(base, source, target))
    return _compute_interval(model, n_samples, seed, mfpt, *label_sets)


def sum_group_populations(model: KineticModel, group_of_state: Array) -> Array:
    """Return the equilibrium population of each group of states."""
    return np.bincount(group_of_state, model.stationary)


def _compute_interval(
    source: ModelLike, n_samples: int, seed: int, observable: Observable, *args: object
) -> IntervalEstimate:
    model = as_model(source)
    sampler = IntervalSampler.from_model(source, require_integer(n_samples, "n_samples", 1), seed)
    interval = get_final_interval(sampler.iter_intervals(model, observable, *args))
    if interval is None:
        sampler.check_can_sample(model)
        raise MissingDataError(
            f"An interval needs counts that connect all of the model's states, and {model!r} has none. "
            "Fit it with engine.MSMEstimator(lag=lag).fit(data), or engine.estimate(counts)."
        )
    return IntervalEstimate(float(observable(model, *args)), float(interval.low), float(interval.high), interval.error)


def _compute_timescale(model: KineticModel, mode: int) -> float:
    return float(model.compute_timescales(mode)[mode - 1])


def _sum_population(model: KineticModel, mask: Array) -> float:
    return float(model.stationary[mask].sum())
