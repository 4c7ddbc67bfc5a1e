"""The axes of a plot or a heat map: the transform from data to cells, axis lines, ticks, labels and cursor marks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from engine.core.arrays import Array
from msmtui.charts.ranges import AxisRange, to_coordinates
from msmtui.charts.spec import Axis
from msmtui.charts.terminal.canvas import BLANK, Canvas
from msmtui.charts.terminal.grid_alignment import fit_x_ticks
from msmtui.charts.terminal.legend import LegendEntry, draw_legend, layout_legend
from msmtui.charts.terminal.palette import REVERSE
from msmtui.charts.terminal.viewport import CursorIndices, Viewport, find_nearest_index
from msmtui.charts.ticks import Ticks

MIN_PLOT_ROWS = 8
AXIS_ROW_COUNT = 4  # the y label, and the x axis' line, tick labels and label


@dataclass(frozen=True)
class TerminalAxes:
    """The data `area`, at (`left`, `top`) of `canvas`. The ranges span it from edge to edge."""

    canvas: Canvas
    area: Canvas
    left: int
    top: int
    x_range: AxisRange
    y_range: AxisRange
    y_inverted: bool = False  # y increases downward, like the row index of a matrix
    baseline_on_axis: bool = False  # the x axis is the area's last row, where bars start

    @property
    def x_axis_row(self) -> int:
        return self.top + self.area.height - self.baseline_on_axis

    def scale_x(self, coordinates: Any) -> Any:
        """Convert axis coordinates to fractional cells from the area's left edge."""
        return (coordinates - self.x_range.low) * (self.area.width / self.x_range.length)

    def scale_y(self, coordinates: Any) -> Any:
        """Convert axis coordinates to fractional cells from the area's top edge."""
        offsets = coordinates - self.y_range.low if self.y_inverted else self.y_range.high - coordinates
        return offsets * (self.area.height / self.y_range.length)

    def to_columns(self, values: Any) -> Array:
        """Convert data values to fractional columns."""
        return self.scale_x(to_coordinates(values, self.x_range.log))

    def to_rows(self, values: Any) -> Array:
        """Convert data values to fractional rows."""
        return self.scale_y(to_coordinates(values, self.y_range.log))

    def to_lower_bound_rows(self, values: Array) -> Array:
        """Like `to_rows`, but on a log axis a bound of zero maps below the bottom edge instead of being omitted."""
        return self.to_rows(np.maximum(values, 1e-320) if self.y_range.log else values)

    def find_column(self, value: float) -> int | None:
        """Return the column that contains the data value, or None if it is outside the area."""
        return _to_cell_index(self.scale_x(self.x_range.to_coordinate(value)), self.area.width)

    def find_row(self, value: float) -> int | None:
        """Return the row that contains the data value, or None if it is outside the area."""
        return _to_cell_index(self.scale_y(self.y_range.to_coordinate(value)), self.area.height)

    def locate_cell(self, viewport: Viewport, column: int, row: int) -> CursorIndices:
        """Return the cursor positions that are nearest to a cell of the canvas."""
        area_x, area_y = column - self.left + 0.5, row - self.top + 0.5
        x, y = viewport.x_cursor, viewport.y_cursor
        if x and y and x.key == y.key and len(x.positions) == len(y.positions):
            # One index selects a point of the plane. Cells are twice as tall as wide.
            distances = (self.to_columns(x.positions) - area_x) ** 2 + 4 * (self.to_rows(y.positions) - area_y) ** 2
            return {x.key: find_nearest_index(distances, 0)}
        indices = {y.key: find_nearest_index(self.to_rows(y.positions), area_y)} if y else {}
        return indices | ({x.key: find_nearest_index(self.to_columns(x.positions), area_x)} if x else {})


def draw_labels_and_legend(canvas: Canvas, x_axis: Axis, y_axis: Axis, entries: Sequence[LegendEntry]) -> int:
    """Draw the axis labels and the legend, and return the data area's first row. Three rows follow its last."""
    header_width = canvas.width - canvas.write_text(0, 0, y_axis.label, canvas.palette.muted) - 2
    footer_width = canvas.width - canvas.measure_text(x_axis.label) - 2
    spare_rows = canvas.height - AXIS_ROW_COUNT - MIN_PLOT_ROWS
    legend = layout_legend(canvas, entries, header_width, footer_width, min(spare_rows, 3))
    draw_legend(canvas, legend, footer_width)
    rightmost_start = max(footer_width + 2, 0)
    start = rightmost_start if legend.rows[-1] else min(rightmost_start, rightmost_start // 2 + 2)
    canvas.write_text(start, canvas.height - 1, x_axis.label, canvas.palette.muted)
    return 1 + legend.extra_row_count


def measure_gutter(canvas: Canvas, y_ticks: Ticks) -> int:
    """Return the width of the y axis with its tick labels. A minimum keeps the plot from shifting as they change."""
    label_width = max((canvas.measure_text(label) for _, label in y_ticks), default=0)
    return min(max(label_width, 4 if canvas.width > 44 else 3), canvas.width // 3) + 1


def draw_axis_lines(axes: TerminalAxes, x_axis: Axis, x_tick_range: AxisRange, y_ticks: Ticks) -> None:
    """Draw both axis lines with their ticks. Only `x_tick_range`, a part of the x range, gets x ticks."""
    canvas, palette = axes.canvas, axes.canvas.palette
    column, row = axes.left - 1, axes.x_axis_row
    vertical, horizontal, corner = map(ord, palette.select_glyphs("│─└", "|-+"))
    canvas.set_cells((slice(axes.top, row), column), vertical, palette.faint)
    canvas.set_cells((row, slice(column, axes.left + axes.area.width)), horizontal, palette.faint)
    canvas.glyphs[row, column] = corner
    _draw_y_ticks(axes, y_ticks)
    tick_width = axes.area.width * (x_tick_range.length / axes.x_range.length)
    _draw_x_ticks(axes, fit_x_ticks(x_axis, x_tick_range, tick_width, canvas.measure_text))


def draw_cursor_marks(axes: TerminalAxes, viewport: Viewport) -> tuple[int | None, int | None]:
    """Mark the cursor on the axis lines, and return its column and row in the data area."""
    column = axes.find_column(viewport.x_cursor.position) if viewport.x_cursor else None
    row = axes.find_row(viewport.y_cursor.position) if viewport.y_cursor else None
    canvas, palette, focused = axes.canvas, axes.canvas.palette, viewport.focused
    color = palette.accent if focused else palette.muted
    if column is not None:
        x = axes.left + column
        # Where a bar covers the axis, the mark moves to the row of tick labels, or highlights the label there.
        y = axes.x_axis_row + int(canvas.glyphs[axes.x_axis_row, x] == ord("▀"))
        if y == axes.x_axis_row or canvas.glyphs[y, x] == BLANK:
            canvas.write_text(x, y, "▲" if focused else "△", color)
        elif focused:
            label = _find_word(canvas.glyphs[y], x)
            canvas.backgrounds[y, label], canvas.foregrounds[y, label] = REVERSE, color
    if row is not None:
        canvas.write_text(axes.left - 1, axes.top + row, "▶" if focused else palette.select_glyphs("▷", ">"), color)
    return column, row


def _find_word(glyphs: Array, column: int) -> slice:
    """Return the run of nonblank cells that contains `column`."""
    blanks = np.flatnonzero(glyphs == BLANK)
    return slice(blanks[blanks < column].max(initial=-1) + 1, blanks[blanks > column].min(initial=len(glyphs)))


def _to_cell_index(position: float, cell_count: int) -> int | None:
    return min(int(position + 1e-6), cell_count - 1) if -1e-6 <= position <= cell_count + 1e-6 else None


def _draw_y_ticks(axes: TerminalAxes, ticks: Ticks) -> None:
    canvas, palette, axis_column = axes.canvas, axes.canvas.palette, axes.left - 1
    used_rows = set()
    for coordinate, label in ticks:
        row = _to_cell_index(axes.scale_y(coordinate), axes.area.height)
        if row is None or row in used_rows:
            continue
        used_rows.add(row)
        start = max(axis_column - canvas.measure_text(label), 0)
        canvas.write_text(start, axes.top + row, label, palette.muted, max_width=axis_column)
        if axes.top + row < axes.x_axis_row:
            canvas.glyphs[axes.top + row, axis_column] = ord(palette.select_glyphs("┤", "+"))


def _draw_x_ticks(axes: TerminalAxes, ticks: Ticks) -> None:
    canvas, palette, axis_row = axes.canvas, axes.canvas.palette, axes.x_axis_row
    centers = [axes.scale_x(coordinate) for coordinate, _ in ticks]
    widths = [canvas.measure_text(label) for _, label in ticks]
    neighbors = zip(pairwise(centers), pairwise(widths), strict=True)
    if any(right - left < sum(pair) / 2 + 1 for (left, right), pair in neighbors):
        widths = [min(width, max(int(centers[-1] - centers[-2] + 1e-6) - 1, 5)) for width in widths]
    min_start = 0
    for center, width, (_, label) in zip(centers, widths, ticks, strict=True):
        column = _to_cell_index(center, axes.area.width)
        if column is None:
            continue
        start = max(min(axes.left + column - width // 2, canvas.width - width), 0)
        if start >= min_start:
            canvas.glyphs[axis_row, axes.left + column] = ord(palette.select_glyphs("┬", "+"))
            min_start = canvas.write_text(start, axis_row + 1, label, palette.muted, max_width=width) + 1
