"""Tick locations and labels, shared by the terminal renderer and the figures."""

import math
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral

from msmtui.charts.ranges import AxisRange, round_step
from msmtui.charts.spec import Axis
from msmtui.workspace.formatting import format_number, format_power_of_ten

type Ticks = Sequence[tuple[float, str]]  # axis coordinates and their labels


def compute_ticks(axis: Axis, axis_range: AxisRange, max_count: int) -> Ticks:
    """Return about `max_count` ticks, and no more unless `max_count` is below three."""
    labels = axis.tick_labels
    if labels is None:
        return compute_numeric_ticks(axis_range, max_count, axis.integer_ticks)
    labeled = AxisRange(max(axis_range.low, 0), min(axis_range.high, len(labels) - 1))
    step = max(1, round_step(max(labeled.length + 1, 1) / max(max_count, 1)))
    # States numbered from 1 get ticks at 100 and 200, not at 101 and 201.
    first_label = labels[0] if len(labels) else None
    shift = int(first_label) % step if isinstance(first_label, Integral) and step >= 5 else 0
    multiples = list_multiples(AxisRange(labeled.low + shift, labeled.high + shift), step)
    return [(multiple - shift, str(labels[round(multiple - shift)])) for multiple in multiples]


@lru_cache(maxsize=512)
def compute_numeric_ticks(axis_range: AxisRange, max_count: int, integers_only: bool = False) -> Ticks:
    max_count = max(max_count, 2)
    if axis_range.log:
        return _compute_log_ticks(axis_range, max_count, integers_only)
    step = round_step(axis_range.length / max_count)
    if len(list_multiples(axis_range, step)) < min(max_count, 3):
        step = round_step(step / 2.6)
    return make_uniform_ticks(axis_range, max(step, 1) if integers_only else step)


def make_uniform_ticks(axis_range: AxisRange, step: float) -> Ticks:
    """Return a tick at each multiple of `step`, which on a log axis is an integer number of decades."""
    coordinates = list_multiples(axis_range, step)
    if not axis_range.log:
        return list(zip(coordinates, _format_linear_labels(coordinates, step), strict=True))
    if all(-2 <= exponent <= 3 for exponent in coordinates):
        return [(exponent, format_number(10.0**exponent)) for exponent in coordinates]
    return [(exponent, format_power_of_ten(round(exponent))) for exponent in coordinates]


def list_multiples(axis_range: AxisRange, step: float) -> list[float]:
    """Return the multiples of `step` inside `axis_range`."""
    first, last = math.ceil(axis_range.low / step - 1e-6), math.floor(axis_range.high / step + 1e-6)
    return [factor * step for factor in range(first, last + 1)]


def _compute_log_ticks(axis_range: AxisRange, max_count: int, integers_only: bool) -> Ticks:
    low, high, _ = axis_range
    if axis_range.length < 4:
        decades = range(max(math.floor(low), -307), min(math.ceil(high), 307) + 1)
        for factors in ((1, 2, 5), (1, 3)):
            candidates = [factor * 10.0**decade for decade in decades for factor in factors]
            values = [value for value in candidates if low - 1e-9 <= math.log10(value) <= high + 1e-9]
            if 3 <= len(values) <= max_count + 1:
                values = [value for value in values if value >= 1 or not integers_only]
                return [(math.log10(value), _format_log_label(value)) for value in values]
    if len(list_multiples(axis_range, 1)) < 2:
        if abs(high) >= 300:
            return []
        linear_ticks = compute_numeric_ticks(AxisRange(*axis_range.limits), max_count, integers_only)
        return [(math.log10(value), label) for value, label in linear_ticks if value > 0]
    step = math.ceil(axis_range.length / max_count)
    return make_uniform_ticks(axis_range, step if step <= 5 else round_step(step))


def _format_log_label(value: float) -> str:
    return format_number(value) if 1e-3 <= value < 1e5 else _format_scientific(value, 0)


def _format_linear_labels(values: list[float], step: float) -> list[str]:
    """Format `values` in one notation, with enough digits to distinguish values that are `step` apart."""
    max_magnitude = max(map(abs, values), default=0)
    mantissa, exponent = f"{step:.1e}".split("e")
    last_digit_exponent = int(exponent) - (not mantissa.endswith("0"))
    if 2e4 <= max_magnitude < 1e6 and last_digit_exponent >= 3:
        return [f"{value / 1000:.0f}k" if value else "0" for value in values]
    if 2e-3 <= max_magnitude < 1e5:
        return [f"{value:,.{max(0, -last_digit_exponent)}f}" if value else "0" for value in values]
    return [
        _format_scientific(value, math.floor(math.log10(abs(value)) + 1e-9) - last_digit_exponent) if value else "0"
        for value in values
    ]


def _format_scientific(value: float, decimals: int) -> str:
    mantissa, exponent = f"{value:.{max(decimals, 0)}e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.') if '.' in mantissa else mantissa}e{int(exponent)}"
