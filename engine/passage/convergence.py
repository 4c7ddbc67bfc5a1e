"""The six MFPT estimates as functions of the trajectory length and of the lag."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.core.parallel import map_in_threads
from engine.core.progress import report_progress
from engine.estimation.estimator import CountEstimator
from engine.passage.concatenation import count_span_transitions
from engine.passage.estimates import (
    ESTIMATE_KEYS,
    MFPTEstimates,
    PassageData,
    compute_direct_estimates,
    estimate_from_counts,
)

_LENGTH_COUNT = 16
_LAG_COUNT = 11
_LAG_RANGE_FACTOR = 50  # The scanned lags range from the model's lag divided by this to that lag multiplied by it.


@dataclass(frozen=True, eq=False, repr=False)
class MFPTScan:
    """The six MFPT estimates at several trajectory lengths or lags. Times are in frames.

    Attributes
    ----------
    points : (points,) array of int
        The lengths or the lags.
    times : dict of (points,) arrays
        By the keys of PassageTimes. NaN where an estimate is undefined, or not yet computed.

    Examples
    --------
    >>> import engine
    >>> engine.compute_passage_convergence([0, 0, 1, 2, 2, 1] * 8, source=0, target=2, lag=1)[0]
    <MFPTScan at 16 points from 3 to 48 frames>
    """

    points: Array
    times: dict[str, Array]

    def __repr__(self) -> str:
        return (
            f"<MFPTScan at {format_count(len(self.points), 'point')} from {self.points[0]} to {self.points[-1]} frames>"
        )

    def compute_range_ratio(self, key: str) -> float:
        """Return the largest finite value of an estimate over its smallest, or NaN if it has none."""
        finite = self.times[key][np.isfinite(self.times[key])]
        return float(finite.max() / finite.min()) if finite.size else math.nan

    def compute_drift(self, key: str) -> float:
        """Return the largest relative deviation from the last value in the second half; NaN if any is not finite."""
        second_half = self.times[key][len(self.points) // 2 :]
        return float(np.abs(second_half / second_half[-1] - 1).max()) if np.isfinite(second_half).all() else math.nan


def scan_mfpts_by_length(data: PassageData, estimator: CountEstimator) -> Iterator[MFPTScan]:
    """Use prefixes of every trajectory, in equal steps up to the longest (Fujisaki and others, Fig. 3)."""
    lengths = np.ceil(np.arange(1, _LENGTH_COUNT + 1) * data.trajectories.max_length / _LENGTH_COUNT)
    lengths = np.unique(lengths).astype(int)
    return _accumulate_scan(lengths, map_in_threads(_estimate_at_length, lengths.tolist(), data, estimator))


def scan_mfpts_by_lag(data: PassageData, lags: Sequence[int], estimator: CountEstimator) -> Iterator[MFPTScan]:
    return _accumulate_scan(np.array(lags), map_in_threads(_estimate_at_lag, lags, data, estimator))


def choose_scan_lags(lag: int, max_length: int) -> tuple[int, ...]:
    """Return a geometric series that is centered on `lag`, up to a quarter of the longest trajectory's `max_length`."""
    lags = np.round(lag * np.geomspace(1 / _LAG_RANGE_FACTOR, _LAG_RANGE_FACTOR, _LAG_COUNT)).astype(int).clip(1)
    return tuple(np.unique(lags[lags <= max(lag, max_length // 4)]).tolist())


def _accumulate_scan(points: Array, results: Iterable[MFPTEstimates]) -> Iterator[MFPTScan]:
    times = np.full((len(ESTIMATE_KEYS), len(points)), np.nan)
    for index, estimates in enumerate(results):
        report_progress("Estimating passage times", (index + 1) / len(points))
        times[:, index] = [estimates[key].frames for key in ESTIMATE_KEYS]
        yield MFPTScan(points, dict(zip(ESTIMATE_KEYS, times.copy(), strict=True)))


def _estimate_at_length(length: int, data: PassageData, estimator: CountEstimator) -> MFPTEstimates:
    spans = data.trajectories.truncate_spans(length)
    counter = partial(count_span_transitions, spans=spans, lag=estimator.lag)
    return estimate_from_counts(data, counter, estimator) | compute_direct_estimates(data.events.select_within(spans))


def _estimate_at_lag(lag: int, data: PassageData, estimator: CountEstimator) -> MFPTEstimates:
    counter = partial(count_span_transitions, spans=data.trajectories.spans, lag=lag)
    return estimate_from_counts(data, counter, estimator.with_lag(lag)) | compute_direct_estimates(data.events)
