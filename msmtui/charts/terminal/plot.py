"""Plots: line, point, bar and histogram series on two axes."""

from functools import partial

import numpy as np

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
    is_discrete,
    to_coordinates,
)
from msmtui.charts.spec import Plot, Series
from msmtui.charts.styles import find_lines_needing_markers, get_bar_colors, get_line_style, is_colored_by_sign
from msmtui.charts.terminal.axes import (
    TerminalAxes,
    draw_axis_lines,
    draw_cursor_marks,
    draw_labels_and_legend,
    measure_gutter,
)
from msmtui.charts.terminal.bars import draw_error_bars, draw_filled_series, draw_interval_band, get_fill_style
from msmtui.charts.terminal.canvas import BLANK, Canvas
from msmtui.charts.terminal.grid_alignment import align_to_cells, align_to_rows
from msmtui.charts.terminal.legend import LegendEntry
from msmtui.charts.terminal.lines import draw_dots, draw_line, draw_markers, is_inside_area
from msmtui.charts.terminal.overlays import draw_annotations, draw_reference_lines
from msmtui.charts.terminal.palette import Palette
from msmtui.charts.terminal.viewport import RenderedChart, Viewport
from msmtui.charts.ticks import compute_ticks

_MAX_MARKERS = 150  # a series with more visible points is drawn as dots
_LINE_HANDLES = {"solid": ("──", "--"), "dashed": ("╌╌", "- "), "dotted": ("┈┈", "..")}


def draw_plot(canvas: Canvas, plot: Plot, viewport: Viewport) -> RenderedChart:
    bar_spacing = compute_bar_spacing(plot)
    marked_lines = find_lines_needing_markers(plot)
    legend = _build_legend(plot, marked_lines, canvas.palette)
    axes = _create_axes(canvas, plot, *_compute_visible_ranges(plot, viewport), bar_spacing, legend)
    draw_reference_lines(axes, plot.overlays, grid_lines=True)
    if has_filled_series(plot):
        draw_filled_series(axes, plot, bar_spacing)
    for series in plot.series:
        _draw_interval(axes, series)
    draw_reference_lines(axes, plot.overlays, grid_lines=False)
    polylines = {series: _draw_line_series(axes, series) for series in plot.series if series.kind in ("line", "steps")}
    for index, series in enumerate(marked_lines):
        _draw_line_markers(axes.area, series, *polylines[series], phase=index / len(marked_lines))
    for series in plot.series:
        if series.kind == "points":
            _draw_point_series(axes, series)
    draw_annotations(axes, plot.overlays)
    _draw_crosshair(axes, viewport)
    return RenderedChart(partial(axes.locate_cell, viewport))


def _compute_visible_ranges(plot: Plot, viewport: Viewport) -> tuple[AxisRange, AxisRange]:
    x_range = compute_x_range(plot)
    if not viewport.zoom_level:
        return x_range, compute_y_range(plot)
    center = x_range.to_coordinate(viewport.x_cursor.position) if viewport.x_cursor else np.nan
    x_range = x_range.zoom_in(viewport.zoom_level, center, min_length=3 if is_discrete(plot.x_axis) else 0)
    return x_range, compute_y_range(plot, x_window=x_range)


def _create_axes(
    canvas: Canvas,
    plot: Plot,
    x_range: AxisRange,
    y_range: AxisRange,
    bar_spacing: float | None,
    legend: list[LegendEntry],
) -> TerminalAxes:
    """Draw the labels, legend and axis lines, and return the axes with their ranges aligned to cells."""
    baseline_on_axis = is_baseline_on_axis(plot, y_range)
    top = draw_labels_and_legend(canvas, plot.x_axis, plot.y_axis, legend)
    row_count = canvas.height - top - 3 + baseline_on_axis
    y_range, y_ticks = align_to_rows(y_range, row_count, baseline_on_axis, is_discrete(plot.y_axis))
    if plot.y_axis.tick_labels is not None:
        y_ticks = compute_ticks(plot.y_axis, y_range, row_count)
    left = measure_gutter(canvas, y_ticks)
    area = canvas.get_region(left, top, canvas.width - left, row_count)
    if plot.equal_aspect:
        x_range = x_range.expand_to(y_range.length * area.width / (2 * row_count))  # cells are twice as tall as wide
    needs_alignment = bar_spacing or is_discrete(plot.x_axis)
    aligned_x_range = align_to_cells(x_range, area.width, bar_spacing or 1) if needs_alignment else x_range
    axes = TerminalAxes(canvas, area, left, top, aligned_x_range, y_range, baseline_on_axis=baseline_on_axis)
    draw_axis_lines(axes, plot.x_axis, x_range, y_ticks)
    return axes


def _build_legend(plot: Plot, marked_lines: list[Series], palette: Palette) -> list[LegendEntry]:
    """Return one entry for each distinct label."""
    entries: dict[str, LegendEntry] = {}
    for series in plot.series:
        if series.label:
            handle = _build_legend_handle(plot, series, series in marked_lines, palette)
            entries[series.label] = [*handle, (" " + series.label, palette.text)]
    return list(entries.values())


def _build_legend_handle(plot: Plot, series: Series, has_markers: bool, palette: Palette) -> LegendEntry:
    if series.kind in FILLED_KINDS:
        color_count = 2 if is_colored_by_sign(series) and not palette.is_monochrome else 1
        styles = [get_fill_style(plot, series, color, palette) for color in get_bar_colors(series)[:color_count]]
        return [(style.texture.replace("█", "■"), style.color) for style in styles]
    line = palette.select_glyphs(*_LINE_HANDLES[get_line_style(series.color)])
    marker = palette.get_marker_glyph(series.color)
    if series.kind == "points":
        text = marker if len(series.x) <= _MAX_MARKERS else palette.select_glyphs("∷", ":")
    else:
        text = line[0] + marker if has_markers else line
    return [(text, palette.get_color(series.color))]


def _draw_interval(axes: TerminalAxes, series: Series) -> None:
    """Draw the error bars of points, or the band around a line or histogram. Bars draw their own error bars."""
    if series.low is None or series.high is None or series.kind == "bars" or not len(series.y):
        return
    area = axes.area
    columns, tops, bottoms = axes.to_columns(series.x), axes.to_rows(series.high), axes.to_lower_bound_rows(series.low)
    if series.kind == "points" or len(columns) == 1:
        draw_error_bars(area, columns, tops, bottoms, area.palette.get_medium_tint(series.color))
        return
    if len(columns) > len(tops):
        columns, tops, bottoms = columns.repeat(2)[1:-1], tops.repeat(2), bottoms.repeat(2)
    centers = np.arange(area.width) + 0.5
    order = np.argsort(columns, kind="stable")
    tops, bottoms = (np.interp(centers, columns[order], rows[order], np.nan, np.nan) for rows in (tops, bottoms))
    draw_interval_band(area, tops, bottoms, area.palette.get_faint_tint(series.color))


def _draw_point_series(axes: TerminalAxes, series: Series) -> None:
    area, palette = axes.area, axes.area.palette
    columns, rows = axes.to_columns(series.x), axes.to_rows(series.y)
    if len(columns) > _MAX_MARKERS and np.count_nonzero(is_inside_area(area, columns, rows)) > _MAX_MARKERS:
        draw_dots(area, columns, rows, palette.get_color(series.color))
    else:
        draw_markers(area, columns, rows, palette.get_marker_glyph(series.color), palette.get_color(series.color))


def _draw_line_series(axes: TerminalAxes, series: Series) -> tuple[Array, Array]:
    """Draw a "line" or "steps" series, and return the columns and rows of its vertices."""
    area = axes.area
    x, y = to_coordinates(series.x, axes.x_range.log), to_coordinates(series.y, axes.y_range.log)
    if series.kind == "steps":
        x, y = x.repeat(2)[1:-1], y.repeat(2)
    if (downsampled := downsample_line(x, y, axes.x_range, 2 * area.width)) is not None:
        x, y = downsampled
    columns, rows = axes.scale_x(x), axes.scale_y(y)
    draw_line(area, columns, rows, area.palette.get_color(series.color), get_line_style(series.color))
    return columns, rows


def _draw_line_markers(area: Canvas, series: Series, columns: Array, rows: Array, phase: float) -> None:
    """Mark a few vertices of a line. `phase`, from 0 to 1, staggers the markers of different lines."""
    palette = area.palette
    visible = np.flatnonzero(is_inside_area(area, columns, rows))
    count = min(3 if palette.is_monochrome else 1, len(visible))
    marked = visible[((np.arange(count) + 0.1 + 0.8 * phase) / count * len(visible)).astype(np.intp)]
    glyph = palette.get_marker_glyph(series.color)
    draw_markers(area, columns[marked], rows[marked], glyph, palette.get_color(series.color))


def _draw_crosshair(axes: TerminalAxes, viewport: Viewport) -> None:
    area, palette = axes.area, axes.area.palette
    column, row = draw_cursor_marks(axes, viewport)
    if viewport.focused and column is not None:
        area.set_cells((area.glyphs[:, column] == BLANK, column), ord(palette.select_glyphs("┊", ":")), palette.accent)
    if viewport.focused and row is not None:
        area.set_cells((row, area.glyphs[row] == BLANK), ord(palette.select_glyphs("┈", ".")), palette.accent)
