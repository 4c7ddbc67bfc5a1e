"""Axis ranges and autoscaling, shared by the terminal renderer and the figures."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from engine.core.arrays import Array
from msmtui.charts.spec import Annotation, Axis, BinnedScatter, HeatMap, Plot, RasterChart, ReferenceLine, Series

FILLED_KINDS = ("bars", "histogram")
_MAX_MAGNITUDE = 1e305  # keeps the difference of two values finite
_MAX_DECADES = 324  # the largest |log10| of a float
_ROUNDING_TOLERANCE = 1e-9  # keeps rounding error from extending a limit by a whole step

type Extent = tuple[float, float]


class AxisRange(NamedTuple):
    """An interval of axis coordinates. A value's coordinate is the value itself, or its log10 if `log`."""

    low: float
    high: float
    log: bool = False

    @property
    def length(self) -> float:
        return self.high - self.low

    @property
    def limits(self) -> tuple[float, float]:
        """The two ends as data values."""
        return self.to_value(self.low), self.to_value(self.high)

    def to_value(self, coordinate: float) -> float:
        return 10.0 ** min(max(coordinate, -307), 308) if self.log else coordinate

    def to_coordinate(self, value: float) -> float:
        if self.log:
            return math.log10(value) if value > 0 else math.nan
        return value

    def expand_to(self, length: float) -> AxisRange:
        """Return this range, extended symmetrically to at least `length`."""
        margin = max(min(length, _MAX_MAGNITUDE) - self.length, 0) / 2
        return AxisRange(self.low - margin, self.high + margin, self.log)

    def zoom_in(self, level: int, center: float, min_length: float = 0) -> AxisRange:
        """Return this range halved `level` times around the coordinate `center`, shifted to stay inside it."""
        length = max(self.length * 0.5**level, min_length, _get_resolution(self.low, self.high))
        if length >= self.length:
            return self
        center = center if math.isfinite(center) else (self.low + self.high) / 2
        low = min(max(center - length / 2, self.low), self.high - length)
        return AxisRange(low, low + length, self.log)


def to_coordinates(values: Any, log: bool) -> Array:
    """Return the axis coordinates of `values`. Those that a log axis cannot show become NaN or infinite."""
    values = np.asarray(values).real.astype(float, copy=False)
    return np.log10(values) if log else values


def compute_finite_extent(arrays: Iterable[Array]) -> Extent | None:
    """Return the minimum and maximum of the finite entries of `arrays`, or None if there are none."""
    minimum, maximum = math.inf, -math.inf
    for array in arrays:
        if not array.size:
            continue
        low, high = float(array.min()), float(array.max())
        if not math.isfinite(high - low):
            finite = array[np.isfinite(array)]
            low, high = float(finite.min(initial=math.inf)), float(finite.max(initial=-math.inf))
        minimum, maximum = min(minimum, low), max(maximum, high)
    return (minimum, maximum) if minimum <= maximum else None


def round_step(min_step: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `min_step`."""
    power = 10.0 ** math.floor(math.log10(min_step))
    threshold = min_step * (1 - _ROUNDING_TOLERANCE)
    return next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= threshold)


def round_range(extent: Extent | None, log: bool = False, divisions: int = 30) -> AxisRange:
    """Extend `extent` to round numbers, by up to about 1/`divisions` at each end, so small changes do not move it."""
    exact = _make_range(extent, log)
    step = round_step(exact.length / divisions)
    low = math.floor(exact.low / step + _ROUNDING_TOLERANCE) * step
    high = math.ceil(exact.high / step - _ROUNDING_TOLERANCE) * step
    return AxisRange(low, high, log)


def resolve_limits(limits: tuple[float, float] | None, log: bool) -> AxisRange | None:
    """Return the range of explicit `limits`, or None if they are absent or their coordinates are not finite."""
    if limits is None:
        return None
    low, high = (AxisRange(0, 1, log).to_coordinate(limit) for limit in limits)
    return _make_range((low, high), log) if math.isfinite(low) and math.isfinite(high) else None


def is_discrete(axis: Axis) -> bool:
    return (axis.integer_ticks or axis.tick_labels is not None) and not axis.log


def is_matrix(chart: RasterChart) -> bool:
    return isinstance(chart, HeatMap) and chart.extent is None


def has_filled_series(plot: Plot) -> bool:
    return any(series.kind in FILLED_KINDS for series in plot.series)


def is_baseline_on_axis(plot: Plot, y_range: AxisRange) -> bool:
    """Return whether the plot has filled series that start on the x axis, with nothing below it."""
    return has_filled_series(plot) and (y_range.log or y_range.low >= 0)


def compute_bar_spacing(plot: Plot) -> float | None:
    """Return the minimum distance between adjacent bars, or None if the plot has no bars."""
    bars = [to_coordinates(series.x, plot.x_axis.log) for series in plot.series if series.kind == "bars"]
    if not bars:
        return None
    gaps = np.abs(np.diff(max(bars, key=len)))
    min_gap = float(gaps.min(initial=math.inf, where=gaps > 0))
    return min_gap if min_gap < _MAX_MAGNITUDE and not (is_discrete(plot.x_axis) and min_gap > 1) else 1.0


def compute_x_range(plot: Plot) -> AxisRange:
    axis = plot.x_axis
    if explicit := resolve_limits(axis.limits, axis.log):
        return explicit
    arrays = [to_coordinates(series.x, axis.log) for series in plot.series]
    extent = compute_finite_extent([*arrays, _get_overlay_coordinates(plot, "x", axis.log)])
    margin = compute_bar_spacing(plot) or (1.0 if is_discrete(axis) else 0.0)
    if extent and margin:
        return _make_range((extent[0] - margin / 2, extent[1] + margin / 2), axis.log)
    return round_range(extent, axis.log, divisions=50)


def compute_y_range(plot: Plot, x_window: AxisRange | None = None) -> AxisRange:
    """Return a range that encloses every series, or only their points inside `x_window`."""
    axis = plot.y_axis
    if x_window is None and (explicit := resolve_limits(axis.limits, axis.log)):
        return explicit
    arrays = [
        to_coordinates(values, axis.log) for series in plot.series for values in _select_y_values(series, x_window)
    ]
    extent = compute_finite_extent(arrays if x_window else [*arrays, _get_overlay_coordinates(plot, "y", axis.log)])
    if extent and has_filled_series(plot):
        low, high = extent
        # On a log axis, the margin gives the shortest bar a visible length.
        extent = (low - max(0.3, (high - low) / 20), high) if axis.log else (min(low, 0), max(high, 0))
    return round_range(extent, axis.log)


def get_raster_axes(chart: RasterChart) -> tuple[Axis, Axis]:
    """Return the x and y axes. Those of a matrix have ticks only at its rows and columns."""
    if is_matrix(chart):
        return replace(chart.x_axis, integer_ticks=True), replace(chart.y_axis, integer_ticks=True)
    return chart.x_axis, chart.y_axis


def compute_raster_ranges(chart: RasterChart) -> tuple[AxisRange, AxisRange]:
    """Return the x and y ranges."""
    axes = chart.x_axis, chart.y_axis
    if isinstance(chart, BinnedScatter):
        x_range, y_range = (
            resolve_limits(axis.limits, axis.log)
            or round_range(compute_finite_extent([to_coordinates(values, axis.log)]), axis.log, divisions=50)
            for axis, values in zip(axes, chart.points.T, strict=True)
        )
    else:
        x_range, y_range = (
            resolve_limits(axis.limits, axis.log) or _make_range(edges, axis.log)
            for axis, edges in zip(axes, get_outer_edges(chart), strict=True)
        )
    return x_range, y_range


@np.errstate(all="ignore")
def get_outer_edges(heat_map: HeatMap) -> tuple[Extent, Extent]:
    """Return the coordinates of the outer edges of the first and last columns, and of the first and last rows."""
    row_count, column_count = heat_map.values.shape
    if heat_map.extent is None:
        return (-0.5, column_count - 0.5), (-0.5, row_count - 0.5)
    left, right = np.nan_to_num(to_coordinates(heat_map.extent[:2], heat_map.x_axis.log)).tolist()
    first, last = np.nan_to_num(to_coordinates(heat_map.extent[2:], heat_map.y_axis.log)).tolist()
    return (left, right), (first, last)


def _make_range(extent: Extent | None, log: bool = False) -> AxisRange:
    """Return the range between the two ends of `extent`, in ascending order and widened if they coincide."""
    bound = _MAX_DECADES if log else _MAX_MAGNITUDE
    low, high = sorted(min(max(float(end), -bound), bound) for end in extent or (0, 1))
    # The logarithm of a value near 1 has an absolute, not a relative, rounding error.
    if high - low >= _get_resolution(low, max(high, 1) if log else high):
        return AxisRange(low, high, log)
    if log:
        return AxisRange(low - 0.5, high + 0.5, log)
    return AxisRange(low - abs(low) / 2, high + abs(high) / 2) if abs(low) > 1e-305 else AxisRange(0, 1)


def _get_resolution(low: float, high: float) -> float:
    """Return the distance below which `low` and `high` differ only by rounding error."""
    return max(1e-11 * max(abs(low), abs(high)), 1e-305)


def _select_y_values(series: Series, x_window: AxisRange | None) -> list[Array]:
    """Return the series' y values and interval bounds, restricted to `x_window` if there is one."""
    arrays = [np.asarray(values) for values in (series.y, series.low, series.high) if values is not None]
    if x_window is None:
        return arrays
    x = to_coordinates(series.x, x_window.log)
    left, right = (x[:-1], x[1:]) if len(x) > len(series.y) else (x, x)
    visible = (right >= x_window.low) & (left <= x_window.high)
    if series.kind == "line" and visible.sum() < 2:
        return arrays
    return [values[visible] for values in arrays]


def _get_overlay_coordinates(plot: Plot, axis: Literal["x", "y"], log: bool) -> Array:
    lines = [line.value for line in plot.overlays if isinstance(line, ReferenceLine) and line.axis == axis]
    annotations = [getattr(overlay, axis) for overlay in plot.overlays if isinstance(overlay, Annotation)]
    return to_coordinates(lines + annotations, log)
