"""Plots in a figure: line, point, bar and histogram series on two axes."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Patch

from engine.core.arrays import Array
from msmtui.charts.downsampling import downsample_line
from msmtui.charts.ranges import (
    FILLED_KINDS,
    AxisRange,
    compute_bar_spacing,
    compute_x_range,
    compute_y_range,
    has_filled_series,
    is_baseline_on_axis,
)
from msmtui.charts.spec import Plot, ReferenceLine, Series
from msmtui.charts.styles import (
    find_grouped_bars,
    find_lines_needing_markers,
    get_bar_colors,
    get_line_style,
    get_marker,
)
from msmtui.output.figures.axes import NormalizedAxes, add_legend, add_overlays, configure_axes
from msmtui.output.figures.style import DASH_PATTERNS, MUTED_COLOR, TEXT_COLOR, get_figure_color

_MAX_VECTOR_POINTS = 2000  # beyond print resolution: larger series are downsampled or rasterized
_MAX_SHAPES = 400  # more bars or markers than this are drawn as hairlines or dots
_MARGIN, _LABEL_HEIGHT = 0.03, 0.06  # as fractions of an axis


def add_plot(axes: Axes, plot: Plot) -> None:
    x_range, y_range = compute_x_range(plot), compute_y_range(plot)
    baseline_on_axis = is_baseline_on_axis(plot, y_range)
    # The margins keep markers and lines off the spines, and leave space for the labels of vertical lines.
    label_count = sum(
        isinstance(line, ReferenceLine) and line.axis == "x" and bool(line.label) for line in plot.overlays
    )
    y_range = _pad_range(y_range, 0 if baseline_on_axis else _MARGIN, _MARGIN + _LABEL_HEIGHT * min(label_count, 4))
    if any(series.kind == "points" for series in plot.series):
        x_range = _pad_range(x_range, _MARGIN, _MARGIN)
    target = configure_axes(axes, plot.x_axis, plot.y_axis, x_range, y_range)
    if plot.equal_aspect:
        axes.set_box_aspect(min(max(y_range.length / x_range.length, 0.1), 10))
    baseline = 0.0 if baseline_on_axis else float(target.normalize_y(0))
    if has_filled_series(plot) and not baseline_on_axis:
        axes.axhline(baseline, color=MUTED_COLOR, linewidth=0.6)
    handles: dict[str, Any] = {}
    for series in plot.series:
        handle = _add_series(target, plot, series, baseline)
        if series.label:
            handles[series.label] = handle
    add_overlays(target, plot.overlays)
    add_legend(axes, handles)


def _pad_range(axis_range: AxisRange, low_fraction: float, high_fraction: float) -> AxisRange:
    low, high, log = axis_range
    return AxisRange(low - low_fraction * axis_range.length, high + high_fraction * axis_range.length, log)


def _add_series(target: NormalizedAxes, plot: Plot, series: Series, baseline: float) -> Artist:
    """Add `series`, and return its legend handle."""
    x, y = target.normalize_x(series.x), target.normalize_y(series.y)
    if series.kind == "bars":
        return _add_bars(target, plot, series, x, y, baseline)
    if series.kind == "points":
        return _add_points(target, series, x, y)
    is_binned = series.kind in ("histogram", "steps")
    if is_binned:
        x, y = x.repeat(2)[1:-1], y.repeat(2)
    axes, color, dashes = target.axes, get_figure_color(series.color), DASH_PATTERNS[get_line_style(series.color)]
    if interval := _normalize_interval(target, series):
        low, high = (bounds.repeat(2 if is_binned else 1) for bounds in interval)
        axes.fill_between(x, low, high, color=color, alpha=0.2, linewidth=0, rasterized=len(x) > _MAX_VECTOR_POINTS)
    if (downsampled := downsample_line(x, y, AxisRange(0, 1), _MAX_VECTOR_POINTS)) is not None:
        x, y = downsampled
    if series.kind in FILLED_KINDS:
        y = np.where(np.isnan(y), baseline, y)
        style: dict[str, Any] = {"facecolor": to_rgba(color, 0.45), "edgecolor": color, "linewidth": 0.8}
        return axes.fill_between(x, baseline, y, linestyle=dashes, **style)
    has_markers = series in find_lines_needing_markers(plot) or len(x) == 1
    style = _get_marker_style(series) | {"markevery": max(len(x) // 8, 1)} if has_markers else {}
    line_width = 0.5 if len(x) > _MAX_VECTOR_POINTS else 1.3
    return axes.plot(x, y, color=color, linestyle=dashes, linewidth=line_width, **style)[0]


def _get_marker_style(series: Series) -> dict[str, Any]:
    marker = get_marker(series.color)
    return {
        "marker": marker.matplotlib_code,
        "markerfacecolor": "none" if marker.hollow else None,
        "markersize": 5 if marker.hollow else 3.8,
    }


def _normalize_interval(target: NormalizedAxes, series: Series) -> tuple[Array, Array] | None:
    if series.low is None or series.high is None:
        return None
    # On a log axis, a lower bound of zero extends below the bottom edge.
    low = np.maximum(series.low, 1e-320) if target.y_range.log else series.low
    return target.normalize_y(low), target.normalize_y(series.high)


def _add_points(target: NormalizedAxes, series: Series, x: Array, y: Array) -> Artist:
    is_dense, color = len(x) > _MAX_SHAPES, get_figure_color(series.color)
    if interval := _normalize_interval(target, series):
        target.axes.vlines(x, *interval, color=color, linewidth=0.8, alpha=0.7, rasterized=is_dense)
    style: dict[str, Any] = _get_marker_style(series) | (
        {"markersize": 1.5, "markeredgewidth": 0.4} if is_dense else {}
    )
    return target.axes.plot(x, y, linestyle="none", color=color, rasterized=len(x) > _MAX_VECTOR_POINTS, **style)[0]


def _add_bars(target: NormalizedAxes, plot: Plot, series: Series, x: Array, y: Array, baseline: float) -> Artist:
    axes, rasterized = target.axes, len(x) > _MAX_VECTOR_POINTS
    width = min(0.8 * (compute_bar_spacing(plot) or 1) / target.x_range.length, 0.25)
    if series in (group := find_grouped_bars(plot)):
        width /= len(group)
        x = x + (group.index(series) - (len(group) - 1) / 2) * width
    positive_color, negative_color = map(get_figure_color, get_bar_colors(series))
    for color, mask in ((positive_color, y > baseline), (negative_color, y < baseline)):
        mask &= np.isfinite(x)
        if len(x) > _MAX_SHAPES:
            axes.vlines(x[mask], baseline, y[mask], color=color, linewidth=0.5, rasterized=rasterized)
        else:
            axes.bar(x[mask], y[mask] - baseline, width, baseline, color=color, linewidth=0)
    if interval := _normalize_interval(target, series):
        axes.vlines(x, *interval, color=TEXT_COLOR, linewidth=0.7 if len(x) < 60 else 0.2, rasterized=rasterized)
    hatch = None if positive_color == negative_color else "////"
    return Patch(facecolor=positive_color, edgecolor=negative_color, hatch=hatch, linewidth=0)
