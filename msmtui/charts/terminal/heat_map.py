"""Heat maps and binned scatter plots: one color per half cell, or one shade glyph per cell without color."""

import math
import weakref
from collections.abc import Callable, Hashable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from engine.core.arrays import Array
from msmtui.charts.downsampling import bin_scatter, compute_color_range, downsample_heat_map, quantize_colors
from msmtui.charts.page import CursorAxis
from msmtui.charts.ranges import AxisRange, compute_raster_ranges, get_raster_axes, is_matrix
from msmtui.charts.spec import BinnedScatter, ColorScale, HeatMap, RasterChart
from msmtui.charts.terminal.axes import (
    TerminalAxes,
    draw_axis_lines,
    draw_cursor_marks,
    draw_labels_and_legend,
    measure_gutter,
)
from msmtui.charts.terminal.canvas import BLANK, Canvas, encode_cells
from msmtui.charts.terminal.grid_alignment import align_to_cells
from msmtui.charts.terminal.legend import LegendEntry
from msmtui.charts.terminal.overlays import draw_annotations, draw_reference_lines
from msmtui.charts.terminal.palette import BOLD, REVERSE, Palette
from msmtui.charts.terminal.viewport import RenderedChart, Viewport
from msmtui.charts.ticks import compute_ticks
from msmtui.workspace.formatting import format_number, format_power_of_ten

_MIN_VALUE_LABEL_WIDTH = 6
_MIN_ROW_DATA_FRACTION = 0.75  # lower than for columns: aligning matrix rows with their labels justifies more padding
_SEQUENTIAL_SHADES = ("·░▒▓█", ".:-=+*#%@")
_DIVERGING_SHADES = ("≡=-·░▒█", "N=-.+*#")
_MISSING_GLYPH = "/"
_MAX_CACHE_ENTRIES = 32
_raster_cache: dict[Hashable, tuple[list[weakref.ref[Array]], Any]] = {}


def draw_raster_chart(canvas: Canvas, chart: RasterChart, viewport: Viewport) -> RenderedChart:
    x_range, y_range = _get_cached(chart, compute_raster_ranges)
    if viewport.zoom_level:
        x_range = _zoom_range(x_range, viewport.x_cursor, viewport.zoom_level, is_matrix(chart))
        y_range = _zoom_range(y_range, viewport.y_cursor, viewport.zoom_level, is_matrix(chart))
    pixels_per_cell = _get_pixels_per_cell(canvas.palette)
    # The color bar takes rows from the area, but its range depends on the area's bins, so estimate the shape first.
    estimated_shape = (canvas.height - 4) * pixels_per_cell, max(canvas.width - 5, 1)
    color_range = _get_cached(chart, _estimate_color_range, x_range, y_range, estimated_shape)
    axes = _create_axes(canvas, chart, x_range, y_range, color_range)
    shape = axes.area.height * pixels_per_cell, axes.area.width
    values, covered = _get_cached(chart, _rasterize_chart, axes.x_range, axes.y_range, shape)
    top_down = slice(None, None, 1 if axes.y_inverted else -1)
    _paint_pixels(axes.area, values[top_down], covered[top_down], chart.scale, color_range)
    has_value_labels = isinstance(chart, HeatMap) and axes.y_inverted and _write_value_labels(axes, chart)
    for grid_lines in (True, False):
        draw_reference_lines(axes, chart.overlays, grid_lines)
    draw_annotations(axes, chart.overlays)
    _draw_cursor(axes, viewport, has_value_labels)
    return RenderedChart(partial(axes.locate_cell, viewport))


def _get_cached[Result](chart: RasterChart, function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(chart, *arguments)` from an LRU cache, so that moving the cursor does not bin the data again.

    Pages share their arrays and never mutate them, so an array is identified by its address while its owner is alive.
    """
    arrays = (chart.points, chart.weights, chart.values) if isinstance(chart, BinnedScatter) else (chart.values,)
    axis_settings = [(axis.log, axis.limits) for axis in (chart.x_axis, chart.y_axis)]
    settings = repr((arguments, axis_settings, chart.scale, getattr(chart, "extent", None)))
    key = function, settings, *(None if array is None else _get_memory_layout(array) for array in arrays)
    entry = _raster_cache.pop(key, None)
    if entry is None or any(owner() is None for owner in entry[0]):
        entry = [weakref.ref(_get_owner(array)) for array in arrays if array is not None], function(chart, *arguments)
    _raster_cache[key] = entry
    if len(_raster_cache) > _MAX_CACHE_ENTRIES:
        _raster_cache.pop(next(iter(_raster_cache)), None)
    return entry[1]


def _get_memory_layout(array: Array) -> Hashable:
    return array.ctypes.data, array.shape, array.strides, array.dtype


def _get_owner(array: Array) -> Array:
    return array.base if isinstance(array.base, np.ndarray) else array


def _get_pixels_per_cell(palette: Palette) -> int:
    return 1 if palette.is_monochrome or palette.is_ascii else 2


def _zoom_range(axis_range: AxisRange, cursor: CursorAxis | None, level: int, snap_to_entries: bool) -> AxisRange:
    center = axis_range.to_coordinate(cursor.position) if cursor else np.nan
    zoomed = axis_range.zoom_in(level, center, min_length=3 if snap_to_entries else 0)
    if not snap_to_entries:
        return zoomed
    first_edge = round(zoomed.low + 0.5) - 0.5
    return AxisRange(first_edge, first_edge + max(round(zoomed.length), 1))


def _rasterize_chart(
    chart: RasterChart, x_range: AxisRange, y_range: AxisRange, shape: tuple[int, int]
) -> tuple[Array, Array]:
    if isinstance(chart, HeatMap):
        return downsample_heat_map(chart, x_range, y_range, shape)
    return bin_scatter(chart, x_range, y_range, shape)


def _estimate_color_range(
    chart: RasterChart, x_range: AxisRange, y_range: AxisRange, shape: tuple[int, int]
) -> AxisRange:
    if chart.scale.categories is not None:
        return AxisRange(0, 1)
    values = chart.values if isinstance(chart, HeatMap) else bin_scatter(chart, x_range, y_range, shape)[0]
    return compute_color_range(chart.scale, values)


def _create_axes(
    canvas: Canvas, chart: RasterChart, x_range: AxisRange, y_range: AxisRange, color_range: AxisRange
) -> TerminalAxes:
    """Draw the labels, color legend and axis lines, and return the axes. A matrix's entries are aligned to cells."""
    matrix = is_matrix(chart)
    x_axis, y_axis = get_raster_axes(chart)
    top = draw_labels_and_legend(canvas, x_axis, y_axis, _build_color_legend(canvas, chart.scale, color_range))
    row_count = canvas.height - top - 3
    fits_rows = y_range.length <= row_count
    y_ticks = compute_ticks(y_axis, y_range, row_count if matrix and fits_rows else row_count // 2)
    left = measure_gutter(canvas, y_ticks)
    area = canvas.get_region(left, top, canvas.width - left, row_count)
    ranges = x_range, y_range
    if matrix:
        pixel_rows = row_count if fits_rows else row_count * _get_pixels_per_cell(canvas.palette)
        ranges = align_to_cells(x_range, area.width, 1), align_to_cells(y_range, pixel_rows, 1, _MIN_ROW_DATA_FRACTION)
    axes = TerminalAxes(canvas, area, left, top, *ranges, y_inverted=matrix)
    draw_axis_lines(axes, x_axis, x_range, y_ticks)
    return axes


def _paint_pixels(area: Canvas, values: Array, covered: Array, scale: ColorScale, color_range: AxisRange) -> None:
    """Paint `values`, whose row 0 is the top row of pixels."""
    palette = area.palette
    glyphs, colors = _get_swatches(palette, scale)
    levels = quantize_colors(values, covered, scale, color_range, len(colors))
    if palette.is_monochrome:
        area.glyphs[...] = encode_cells(glyphs + _MISSING_GLYPH + " ")[levels]
        return
    pixels = np.append(colors, [palette.faint, 0]).astype(np.uint32)[levels]
    upper, lower = (pixels, pixels) if palette.is_ascii else (pixels[::2], pixels[1::2])
    area.fill_colors[...] = np.where(lower, lower, upper)
    area.backgrounds[...] = np.where(upper, lower, 0)
    half_blocks = np.where(upper == lower, BLANK, np.where(upper, ord("▀"), ord("▄")))
    area.set_cells(..., half_blocks, np.where(upper, upper, lower))


def _get_swatches(palette: Palette, scale: ColorScale) -> tuple[str, Array]:
    """Return the glyph and the color of each level."""
    if scale.categories is not None:
        categories = range(max(len(scale.categories), 1))
        glyphs = "".join(map(palette.get_marker_glyph, categories))
        return glyphs, np.array([palette.get_color(category) for category in categories])
    if not palette.is_monochrome:
        colormap = palette.diverging if scale.diverging else palette.sequential
        return " " * len(colormap), colormap
    glyphs = palette.select_glyphs(*(_DIVERGING_SHADES if scale.diverging else _SEQUENTIAL_SHADES))
    return glyphs, np.zeros(len(glyphs), dtype=int)


def _build_color_legend(canvas: Canvas, scale: ColorScale, color_range: AxisRange) -> list[LegendEntry]:
    """Return a color bar between its limits, or a swatch for each category."""
    palette = canvas.palette
    block = palette.select_glyphs("▀" if scale.categories is None else "■", "#")
    swatches = [
        (glyph if palette.is_monochrome else block, int(color))
        for glyph, color in zip(*_get_swatches(palette, scale), strict=True)
    ]
    entries: list[LegendEntry]
    if scale.categories is not None:
        entries = [
            [swatch, (f" {name}", palette.text)] for swatch, name in zip(swatches, scale.categories, strict=False)
        ]
    else:
        prefix = f"{scale.label} {_format_color_limit(color_range, color_range.low)} ".lstrip()
        suffix = f" {_format_color_limit(color_range, color_range.high)}"
        length = min(max(canvas.width // 5, 7), 24, max(canvas.width - canvas.measure_text(prefix + suffix), 5))
        levels = np.linspace(0, len(swatches) - 1, min(length, len(swatches))).round().astype(int)
        bar = [swatches[level] for level in (levels[::-1] if scale.reverse else levels)]
        entries = [[(prefix, palette.text), *bar, (suffix, palette.text)]]
    if scale.missing_label:
        glyph = _MISSING_GLYPH if palette.is_monochrome else "■"
        entries.append([(glyph, palette.faint), (" " + scale.missing_label, palette.text)])
    return entries


def _format_color_limit(color_range: AxisRange, coordinate: float) -> str:
    if color_range.log and abs(coordinate) > 2 and abs(coordinate - round(coordinate)) < 1e-9:
        return format_power_of_ten(round(coordinate))
    return format_number(color_range.to_value(coordinate), 3)


def _write_value_labels(axes: TerminalAxes, chart: HeatMap) -> bool:
    """Write each visible matrix entry's value over its color if the entries are large enough; return whether so."""
    area = axes.area
    entry_width, entry_height = area.width / axes.x_range.length, area.height / axes.y_range.length
    has_own_row = entry_height >= 1.5 or abs(entry_height - 1) <= 1e-6
    if chart.scale.categories is not None or entry_width < _MIN_VALUE_LABEL_WIDTH or not has_own_row:
        return False
    rows, columns = (
        range(max(math.ceil(axis_range.low), 0), min(math.ceil(axis_range.high), count))
        for axis_range, count in zip((axes.y_range, axes.x_range), chart.values.shape, strict=True)
    )
    for row, column in product(rows, columns):
        value = chart.values[row, column]
        text = format_number(value, 2)
        cells = area.encode_text(text if len(text) < entry_width else format_number(value, 1))
        x, y = round(axes.scale_x(column) - len(cells) / 2), min(int(axes.scale_y(row)), area.height - 1)
        if len(cells) < entry_width and 0 <= x <= area.width - len(cells) and not np.isnan(value):
            area.draw_over_fill((y, slice(x, x + len(cells))), cells, area.palette.text)
    return True


def _draw_cursor(axes: TerminalAxes, viewport: Viewport, has_value_labels: bool) -> None:
    """Draw a cross at the cursor, or highlight the value label there."""
    area = axes.area
    column, row = draw_cursor_marks(axes, viewport)
    if not viewport.focused or column is None or row is None:
        return
    half_width = min(int(area.width / axes.x_range.length / 2), 4) if has_value_labels else 0
    cells = row, slice(max(column - half_width, 0), column + max(half_width, 1))
    glyphs = np.where(area.glyphs[cells] < 128, area.glyphs[cells], BLANK) if has_value_labels else ord("+")
    area.set_cells(cells, glyphs, area.palette.text | BOLD)
    area.backgrounds[cells] = REVERSE
