"""Estimation of the intervals at which frames were written, from time stamps of limited precision."""

import math
from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array

RELATIVE_TOLERANCE = 0.01  # intervals that differ by less are equal
NO_INTERVAL = -1
_MIN_EXACT_FRACTION = 0.95  # of the steps: with fewer equal to the median, the stamps may be rounded
_MAX_INTERVAL_COUNT = 8
_MIN_STRETCH_STEPS = 5
_MIN_SIX_DIGIT_NUMBER = 1e5
_MAX_DIGITS = 12
_PRECISION_SAMPLE_SIZE = 4096


@dataclass(frozen=True, eq=False)
class Spacing:
    """How consecutive time stamps are spaced. A step is the difference between two consecutive stamps."""

    intervals: tuple[float, ...]  # the most frequent first
    labels: Array  # for each step, an index into `intervals`, or NO_INTERVAL
    errors: Array  # for each step, how far rounding can have moved it from `intervals[0]`


def measure_spacing(times: Array, is_break: Array) -> Spacing:
    """Find the output intervals of `times`. `is_break` marks the steps that are known to separate two runs."""
    steps = np.where(is_break, -1.0, np.diff(times))
    if not (steps > 0).any():
        return Spacing((), np.full(len(steps), NO_INTERVAL), np.zeros(len(steps)))
    interval = float(np.quantile(steps[steps > 0][:: len(steps) // 100_000 + 1], 0.5, method="lower"))
    errors = np.zeros(len(steps))
    is_regular = _match_steps(steps, interval, errors)
    if not is_regular[steps >= 0].all() and not _is_on_exact_grid(times, steps):
        interval, errors = _fit_rounded_interval(times, steps, interval)
        is_regular = _match_steps(steps, interval, errors)
    labels = np.where(is_regular, 0, NO_INTERVAL)
    intervals = [_compute_mean_step(times, is_regular, errors)] if is_regular.any() else []
    while 0 < len(intervals) < _MAX_INTERVAL_COUNT and (is_other := _find_other_interval(steps, labels)).any():
        labels[is_other] = len(intervals)
        intervals.append(_compute_mean_step(times, is_other, errors))
    return Spacing(tuple(intervals), labels, errors)


def is_linear(times: Array, is_regular: Array, errors: Array) -> bool:
    """Return whether all stretches of regular steps lie on lines of one slope, to within their rounding errors.

    Stamps that are coarser than the interval hide missing rows from any single step, but not from the sum.
    """
    if not errors.any() or not is_regular.any():
        return True
    interval = np.diff(times)[is_regular].mean()
    for start, stop in find_stretches(is_regular):
        if error := errors[start:stop].max():
            stretch = times[start : stop + 1]
            residuals = stretch - np.linspace(stretch[0], stretch[-1], len(stretch))
            drift = abs(stretch[-1] - stretch[0] - (stop - start) * interval)
            if np.abs(residuals).max() > (1 + RELATIVE_TOLERANCE) * error or drift > 2 * error:
                return False
    return True


def find_stretches(mask: Array) -> list[tuple[int, int]]:
    """Return the start and stop index of each maximal stretch of True values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def is_multiple(value: Array | float, unit: Array | float) -> Array:
    ratio = np.divide(value, unit)
    return np.asarray((ratio > 0.5) & (np.abs(ratio - np.rint(ratio)) < 1e-3))


def _match_steps(steps: Array, interval: float, errors: Array) -> Array:
    return (steps >= 0) & (np.abs(steps - interval) < np.maximum(errors, RELATIVE_TOLERANCE * interval))


def _is_on_exact_grid(times: Array, steps: Array) -> bool:
    """Return whether missing frames explain every longer step.

    Every tenth frame missing looks like a longer interval that was rounded. But rounding to the size of a whole step
    makes stamps repeat, unless it comes from the six digits of %g or of single precision.
    """
    shortest = steps[steps > 0].min()
    has_spare_digits = np.abs(times).max() < _MIN_SIX_DIGIT_NUMBER * shortest
    has_repeats = np.count_nonzero(steps == 0) > len(steps) / 100 + 2
    return bool(has_spare_digits and not has_repeats and is_multiple(steps[steps > 0], shortest).all())


def _fit_rounded_interval(times: Array, steps: Array, median_step: float) -> tuple[float, Array]:
    """Return the interval and the rounding error of each step.

    Whole-number stamps with a gap also fit a slightly longer interval that was rounded, so the median step is
    preferred wherever it explains nearly all steps.
    """
    quanta = _estimate_quanta(times)
    is_forward = steps >= 0
    errors = _compute_errors(steps, median_step, quanta)
    if _match_steps(steps, median_step, errors)[is_forward].mean() >= _MIN_EXACT_FRACTION:
        return median_step, errors
    interval, max_errors = float(np.median(steps[is_forward])), quanta.sum(axis=0)
    for _ in range(3):
        if (is_near := _match_steps(steps, interval, 1.001 * max_errors)).any():
            interval = float(steps[is_near].mean())
    if interval > 0:
        rounded_errors = _compute_errors(steps, interval, quanta)
        is_regular = _match_steps(steps, interval, rounded_errors)
        fits_more = is_regular.sum() > _match_steps(steps, median_step, errors).sum()
        if fits_more and is_regular.sum() >= 20 and is_linear(times, is_regular, rounded_errors):
            return interval, rounded_errors
    return median_step, errors


def _estimate_quanta(times: Array) -> Array:
    """Return, for each step, the spacing of the decimal numbers and of the float32 numbers that its stamps may be."""
    sample = np.abs(times[np.linspace(0, len(times) - 1, _PRECISION_SAMPLE_SIZE).astype(int)])
    sample = sample[sample > 0]
    decimal_count = _count_decimals(sample)
    mantissa_decimal_count = _count_decimals(sample / _compute_decades(sample))
    magnitudes = np.maximum(np.abs(times[:-1]), np.abs(times[1:])).clip(1e-30, 1e30)
    printed = np.maximum(10.0**-decimal_count, _compute_decades(magnitudes) * 10.0**-mantissa_decimal_count)
    return np.array([printed, np.spacing(magnitudes.astype(np.float32))])


def _count_decimals(values: Array) -> int:
    exact = (count for count in range(_MAX_DIGITS) if np.allclose(values, values.round(count), rtol=1e-14, atol=0))
    return next(exact, _MAX_DIGITS)


def _compute_decades(magnitudes: Array) -> Array:
    return 10 ** np.floor(np.log10(magnitudes))


def _compute_errors(steps: Array, interval: float, quanta: Array) -> Array:
    """Return the maximum rounding error of each step.

    A quantum does not round an interval that is a multiple of it. A coarser quantum must show as repeated stamps.
    """
    errors = np.where(is_multiple(interval, quanta), 0.0, quanta)
    for row in errors:
        if (is_coarse := row > interval).any():
            expected_repeat_count = (1 - interval / row[is_coarse]).sum()
            if np.count_nonzero(steps[is_coarse] == 0) < expected_repeat_count / 2:
                row[is_coarse] = 0
    return errors.sum(axis=0)


def _find_other_interval(steps: Array, labels: Array) -> Array:
    """Mark the unlabeled stretches of equal steps of the most frequent size. Short stretches are gaps."""
    if np.count_nonzero(labels == NO_INTERVAL) < _MIN_STRETCH_STEPS:
        return np.zeros(len(steps), bool)
    free_steps = np.where((labels == NO_INTERVAL) & (steps > 0), steps, np.nan)
    equals_next = np.abs(np.diff(free_steps)) < RELATIVE_TOLERANCE * free_steps[1:]
    is_in_stretch = np.zeros(len(steps), bool)
    for start, stop in find_stretches(equals_next):
        is_in_stretch[start : stop + 1] = stop + 1 - start >= _MIN_STRETCH_STEPS
    if not is_in_stretch.any():
        return is_in_stretch
    interval = np.quantile(steps[is_in_stretch], 0.5, method="lower")
    return is_in_stretch & (np.abs(steps - interval) < RELATIVE_TOLERANCE * interval)


def _compute_mean_step(times: Array, is_selected: Array, errors: Array) -> float:
    """Return the mean selected step, with no more digits than its stamps determine."""
    starts, stops = np.array(find_stretches(is_selected)).T
    step_count = (stops - starts).sum()
    mean = float((times[stops] - times[starts]).sum() / step_count)
    float32_error = 2.0**-23 * np.abs(times[stops]).sum()
    uncertainty = min(max(errors[stops - 1].sum(), float32_error) / step_count, RELATIVE_TOLERANCE * mean)
    if np.ptp(np.diff(times)[is_selected]) < 1e-9 * mean:  # no sign of rounding
        uncertainty = 1e-6 * mean
    candidates = (float(f"{mean:.{digit_count}g}") for digit_count in range(1, 10))
    return next((value for value in candidates if math.isclose(value, mean, abs_tol=uncertainty)), mean)
