"""Streaming 95% quantile intervals of any function of a sampled model."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.core.blas import iterate_with_single_blas_thread
from engine.core.parallel import map_tasks
from engine.core.progress import report_progress
from engine.estimation.estimator import ModelSampler
from engine.linalg.solver_errors import SolverError, convert_linalg_errors
from engine.models.markov_model import MarkovModel

TAIL_PROBABILITY = 0.025  # on each side of an interval
DEFAULT_SAMPLE_COUNT = 100
_SAMPLES_PER_UPDATE = 20
_MAX_SERIAL_STATES = 50  # Up to this size, evaluating a sample is faster than dispatching it to a worker.

type Observable = Callable[..., Any]  # called as observable(model, *args); returns a number or an array


@dataclass(frozen=True, repr=False)
class IntervalEstimate:
    """A point estimate with its 95% interval.

    Attributes
    ----------
    estimate : float
        NaN where it is undefined.
    low, high : float
        NaN where there is no interval.
    reason : str
        Why the estimate or its interval is not finite, if that is known.

    Examples
    --------
    >>> import engine
    >>> engine.IntervalEstimate(100.0, 82.6, 122.9)
    <100 (95%: 82.6 to 122.9)>
    """

    estimate: float
    low: float = math.nan
    high: float = math.nan
    reason: str = ""

    def __repr__(self) -> str:
        bounds = "" if math.isnan(self.low) else f" (95%: {self.low:.4g} to {self.high:.4g})"
        return f"<{self.estimate:.4g}{bounds}{f': {self.reason}' if self.reason else ''}>"


@dataclass(frozen=True, eq=False)
class SampleInterval:
    """The 2.5% and 97.5% quantiles so far, widened to contain the estimate. NaN where any sample was NaN."""

    low: Array
    high: Array
    sample_count: int
    done: bool
    error: str = ""  # the message of a failed solve, in which case both bounds are NaN


@dataclass(frozen=True, eq=False)
class SavedSamples:
    """The ModelSampler over the posterior samples that are stored in a file."""

    base: MarkovModel
    models: Sequence[MarkovModel]

    def iter_draws(self, seed: int) -> Iterator[int]:
        return iter(range(len(self.models)))

    def build_model(self, draw: int) -> MarkovModel:
        return self.models[draw]


def evaluate_samples(
    sampler: ModelSampler, n_samples: int, seed: int, observable: Observable, *args: Any
) -> Iterator[Array]:
    """Yield `observable(model, *args)` for each sampled model. Each model is released when its task ends."""
    draws = islice(sampler.iter_draws(seed), n_samples)
    if sampler.base.n_states <= _MAX_SERIAL_STATES:
        return iterate_with_single_blas_thread(_evaluate_draw(draw, sampler, observable, args) for draw in draws)
    return iterate_with_single_blas_thread(map_tasks(_evaluate_draw, draws, sampler, observable, args))


def iter_intervals(values: Iterator[Array], n_samples: int, estimate: Array) -> Iterator[SampleInterval | None]:
    """Yield the latest interval after each of `n_samples` values, or None before the first update.

    Only the extreme order statistics are stored, so memory grows with 5% of `n_samples`.

    Noise in a matrix repels its close eigenvalues, so all samples of a fast timescale can exceed the estimate, which
    is itself biased upward. Widening the interval to contain `estimate` moves it toward the true value.

    A sample whose solve fails ends the stream with NaN bounds. Skipping it would narrow the interval, since the samples
    that fail are the extreme ones.
    """
    try:
        with convert_linalg_errors():
            yield from _accumulate_quantiles(values, n_samples, estimate)
    except SolverError as error:
        undefined = np.full(np.shape(estimate), np.nan)
        yield SampleInterval(undefined, undefined, sample_count=0, done=True, error=str(error))


def _accumulate_quantiles(values: Iterator[Array], n_samples: int, estimate: Array) -> Iterator[SampleInterval | None]:
    tail_size = int(TAIL_PROBABILITY * (n_samples + 1)) + 1
    extremes: list[Array] = []
    interval = None
    for count, value in enumerate(values, start=1):
        report_progress("Sampling intervals", count / n_samples)
        extremes.append(value)
        if count % _SAMPLES_PER_UPDATE == 0 or count == n_samples:
            ordered = np.sort(extremes, axis=0)
            extremes = list(ordered if len(ordered) <= 2 * tail_size else ordered[np.r_[:tail_size, -tail_size:0]])
            has_nan = np.isnan(ordered[-1])  # NaN sorts last.
            low, high = (
                np.where(has_nan, np.nan, _interpolate_tail_quantile(tail, count)) for tail in (ordered, ordered[::-1])
            )
            interval = SampleInterval(np.minimum(low, estimate), np.maximum(high, estimate), count, count == n_samples)
        yield interval


def _evaluate_draw(draw: Any, sampler: ModelSampler, observable: Observable, args: tuple[Any, ...]) -> Array:
    return np.asarray(observable(sampler.build_model(draw), *args), float)


def _interpolate_tail_quantile(outermost_first: Array, n_samples: int) -> Array:
    """Return the value at rank p (n + 1), which a new sample exceeds with exactly the tail probability p (Weibull)."""
    rank, fraction = divmod(max(TAIL_PROBABILITY * (n_samples + 1) - 1, 0), 1)
    outer = outermost_first[int(rank)]
    return outer * (1 - fraction) + outermost_first[int(rank) + 1] * fraction if fraction else outer
