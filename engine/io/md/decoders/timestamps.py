"""Recognize placeholder time stamps, and recover the precision that float32 stamps lose late in a run."""

import numpy as np

from engine.core.arrays import Array

AKMA_TIME_PS = 0.04888821  # CHARMM's unit of time
_VMD_TRR_INTERVAL_PS = 0.1
_MIN_ULPS_PER_INTERVAL = 16
_STEP_MODULUS = 2**32  # XTC and TRR keep the low 32 bits of the step number
_MAX_TIME_STEP_DIGITS = 4
_MAX_TIME_STEP_ERROR = 0.05


def validate_times(times: Array, *, accept_unit_interval: bool) -> Array | None:
    """Return `times` in ps, or None if they are placeholders.

    Converters stamp frames with their indices, so an interval of 1 ps needs other evidence: `accept_unit_interval`.
    An interval of one AKMA unit is the placeholder of a DCD header, which converters copy into other formats.
    """
    if not np.isfinite(times).all():
        return None
    if len(times) < 2:
        return times
    placeholders = (0, AKMA_TIME_PS) if accept_unit_interval else (0, AKMA_TIME_PS, 1)
    return None if any(_is_linear(times, np.arange(len(times)), interval) for interval in placeholders) else times


def resolve_step_times(times: Array, steps: Array) -> Array | None:
    """Return the times in ps of frames that have int32 step numbers, or None if they are placeholders."""
    if len(times) < 2 or not np.isfinite(times).all():
        return validate_times(times, accept_unit_interval=False)
    has_integrator_steps = bool((np.diff(steps) > 1).any())
    # Converters use the frame index as the step, and a placeholder as the time step.
    placeholders = (1, AKMA_TIME_PS, _VMD_TRR_INTERVAL_PS) if steps[0] == times[0] == 0 else (1, AKMA_TIME_PS)
    if any(_is_linear(times, steps, time_step) for time_step in placeholders):
        return None
    exact_times = _compute_exact_times(times, steps) if times.dtype == np.float32 else None
    return validate_times(times if exact_times is None else exact_times, accept_unit_interval=has_integrator_steps)


def _is_linear(times: Array, counts: Array, slope: float) -> bool:
    """Return whether `times` advance by `slope` per unit of `counts`, within their precision."""
    elapsed = slope * (counts - float(counts[0]))
    tolerance = 1e-6 * np.abs(elapsed) + np.spacing(np.abs(times).max()) * (slope > 0)
    return bool((np.abs(times - np.float64(times[0]) - elapsed) <= tolerance).all())


def _compute_exact_times(times: Array, steps: Array) -> Array | None:
    """Return offset + step × time_step in float64, if the stamps are too coarse and this reproduces all of them."""
    step_intervals = np.diff(steps)  # int32 arithmetic wraps as the counter does
    start, stop = _find_longest_constant_range(step_intervals)
    duration = float(times[stop]) - float(times[start])
    ulps = np.spacing(np.abs(times)).astype(np.float64)
    if step_intervals[start] <= 0 or duration <= 0 or duration / (stop - start) >= _MIN_ULPS_PER_INTERVAL * ulps.max():
        return None
    estimate = duration / ((stop - start) * int(step_intervals[start]))
    # Without a known offset, only the duration constrains the time step.
    is_offset_free = ulps[stop] <= _MAX_TIME_STEP_ERROR * duration
    for digit_count in range(1, _MAX_TIME_STEP_DIGITS + 1):
        time_step = float(f"{estimate:.{digit_count}g}")
        wrap_counts = np.round((times - steps * time_step) / (_STEP_MODULUS * time_step))
        elapsed = (steps + wrap_counts * _STEP_MODULUS) * time_step
        offset = _find_shortest_decimal((times - elapsed - ulps).max(), (times - elapsed + ulps).min())
        if offset is not None and (offset == 0 or is_offset_free):
            return offset + elapsed
    return None


def _find_longest_constant_range(values: Array) -> tuple[int, int]:
    bounds = np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1, len(values)]
    index = np.argmax(np.diff(bounds))
    return int(bounds[index]), int(bounds[index + 1])


def _find_shortest_decimal(lower: float, upper: float) -> float | None:
    candidates = (round(float(lower + upper) / 2, digit_count) for digit_count in range(-15, 10))
    return next((value for value in candidates if lower <= value <= upper), None)
