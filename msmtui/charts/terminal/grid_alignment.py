"""Alignment of axis ranges and ticks to whole cells, so that ticks and bars are evenly spaced."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

from msmtui.charts.ranges import AxisRange, is_discrete, round_step
from msmtui.charts.spec import Axis
from msmtui.charts.ticks import Ticks, compute_numeric_ticks, compute_ticks, list_multiples, make_uniform_ticks

_MIN_DATA_FRACTION = 0.88  # of an aligned axis that the data must still cover


@lru_cache(maxsize=256)
def align_to_rows(
    y_range: AxisRange, row_count: int, baseline_on_axis: bool, integers_only: bool
) -> tuple[AxisRange, Ticks]:
    """Return the range from the bottom edge to the top edge, and ticks that fall on row centers.

    If `baseline_on_axis`, the range is extended only upward.
    """
    interval_count = max(row_count - 1, 1)
    fits = [
        fit
        for step in _list_candidate_steps(y_range, interval_count, integers_only)
        if (fit := _fit_step(y_range, interval_count, step, baseline_on_axis))
    ]
    if fits:
        _, y_range, step = max(fits)
        ticks = make_uniform_ticks(y_range, step)
    else:
        y_range = _align_zero_to_row(y_range, interval_count)
        ticks = compute_numeric_ticks(y_range, max(row_count // 2, 2), integers_only)
    half_row = y_range.length / interval_count / 2
    return AxisRange(y_range.low - half_row, y_range.high + half_row, y_range.log), ticks


def align_to_cells(
    axis_range: AxisRange, cell_count: int, spacing: float, min_data_fraction: float = _MIN_DATA_FRACTION
) -> AxisRange:
    """Extend the range until `spacing` is a whole number of cells, unless the data then covers too little of it."""
    pitch = cell_count * spacing / axis_range.length
    if not 1 <= pitch <= cell_count or int(pitch + 1e-9) < min_data_fraction * pitch:
        return axis_range
    cell_size = spacing / int(pitch + 1e-9)
    low = axis_range.low - (cell_count - round(axis_range.length / cell_size)) // 2 * cell_size
    return AxisRange(low, low + cell_count * cell_size, axis_range.log)


def fit_x_ticks(axis: Axis, x_range: AxisRange, width: float, measure_text: Callable[[str], int]) -> Ticks:
    """Return as many ticks as have space for their labels in `width` columns."""
    has_labels = axis.tick_labels is not None
    has_few_values = is_discrete(axis) and x_range.length <= 12
    gap = 1 if has_few_values else 2 if has_labels else 3
    max_count = max(int(min(width / 2, 60) if has_labels or has_few_values else width / 7), 2)
    # A truncated name is more informative than an omitted one. Numbers are never truncated.
    truncated_width = (5 if has_few_values else 7) if has_labels else width
    while True:
        ticks = compute_ticks(axis, x_range, max_count)
        if len(ticks) < 2:
            return ticks
        pitch = min(right[0] - left[0] for left, right in pairwise(ticks)) / x_range.length * width
        label_width = max(min(measure_text(label), width if label.isdigit() else truncated_width) for _, label in ticks)
        if label_width + gap <= pitch + 1e-6 or max_count <= 2:
            return ticks
        max_count = max(min(max_count - 1, len(ticks) - 1), 2)


def _align_zero_to_row(y_range: AxisRange, interval_count: int) -> AxisRange:
    """Extend the range so that 0, where signed bars start, is at the center of a row."""
    if y_range.log or not y_range.low < 0 < y_range.high or interval_count < 2:
        return y_range
    row_size, negative_rows = min(
        (max(-y_range.low / rows, y_range.high / (interval_count - rows)), rows) for rows in range(1, interval_count)
    )
    return AxisRange(-negative_rows * row_size, (interval_count - negative_rows) * row_size)


def _list_candidate_steps(y_range: AxisRange, interval_count: int, integers_only: bool) -> list[float]:
    if y_range.log and y_range.length < 2:
        return []
    power = 10.0 ** math.floor(math.log10(round_step(y_range.length / interval_count)))
    factors = (1, 2, 3, 4, 5, 10, 20, 50) if y_range.log else (1, 2, 2.5, 3, 4, 5, 10, 20, 25, 30, 40, 50, 100)
    steps = [factor * power for factor in factors]
    return [step for step in steps if step % 1 == 0] if y_range.log or integers_only else steps


def _fit_step(
    y_range: AxisRange, interval_count: int, step: float, baseline_on_axis: bool
) -> tuple[float, AxisRange, float] | None:
    """Return a score, the shortest enclosing range in which `step` is a whole number of rows, and `step`."""
    for rows_per_step in range(min(int(interval_count * step / y_range.length + 1e-9), interval_count), 1, -1):
        row_size = step / rows_per_step
        bottom, top = math.floor(y_range.low / row_size + 1e-6), math.ceil(y_range.high / row_size - 1e-6)
        slack = interval_count - (top - bottom)
        if slack < 0:
            continue
        if not baseline_on_axis:
            bottom -= min(slack // 2, bottom) if bottom >= 0 and not y_range.log else slack // 2
        fitted = AxisRange(bottom * row_size, (bottom + interval_count) * row_size, y_range.log)
        data_fraction, tick_count = y_range.length / fitted.length, len(list_multiples(fitted, step))
        if data_fraction < _MIN_DATA_FRACTION or tick_count < (2 if y_range.log or interval_count < 6 else 3):
            return None
        density_error = abs(rows_per_step - 2 - interval_count / 12)
        is_unusual_step = f"{step:.1e}".startswith(("2.5", "3", "4")) and not y_range.log
        return data_fraction - 0.025 * density_error - 0.15 * (tick_count < 3) - 0.06 * is_unusual_step, fitted, step
    return None
