"""Scrolling tables. Only the visible rows are formatted."""

from dataclasses import dataclass
from numbers import Number

import numpy as np

from engine.core.formatting import format_count
from msmtui.charts.ranges import compute_finite_extent
from msmtui.charts.spec import ColorRole, Column, Table
from msmtui.charts.table_format import count_rows, format_column, get_cell_color, is_numeric_column
from msmtui.charts.terminal.canvas import Canvas
from msmtui.charts.terminal.palette import BOLD, REVERSE
from msmtui.charts.terminal.viewport import CursorIndices, RenderedChart, Viewport, find_nearest_index

HEADER_ROW_COUNT = 2
_COLUMN_GAP = 2
_MIN_TEXT_WIDTH = 12  # a text column is truncated to this before a column is dropped; the last one, to half of this
_MIN_BAR_WIDTH, _MAX_BAR_WIDTH = 4, 20


@dataclass
class _ColumnLayout:
    column: Column
    texts: list[str]
    is_numeric: bool
    width: int
    bar_width: int = 0


def draw_table(canvas: Canvas, table: Table, viewport: Viewport) -> RenderedChart:
    palette, row_count = canvas.palette, count_rows(table)
    cursor = viewport.y_cursor or viewport.x_cursor
    cursor_row = int(cursor.position) if cursor else -1
    max_rows = max(canvas.height - HEADER_ROW_COUNT, 1)
    first_row = max(min(cursor_row - max_rows // 2, row_count - max_rows), 0)
    rows = range(first_row, min(first_row + max_rows, row_count))
    x = 2 if cursor else 0
    layouts = _fit_columns([_measure_column(canvas, column, rows) for column in table.columns], canvas.width - x)
    canvas.write_text(0, 1, "─" * canvas.width, palette.faint)
    for layout in layouts:
        _draw_column(canvas, layout, x, rows)
        x += layout.width + layout.bar_width + _COLUMN_GAP
    if cursor_row in rows:
        _highlight_row(canvas, HEADER_ROW_COUNT + cursor_row - first_row, viewport.focused)
    is_scrolled = len(rows) < row_count
    overflow_labels = [f"rows {first_row + 1:,}–{rows.stop:,} of {row_count:,}"] if is_scrolled else []
    if dropped_count := len(table.columns) - len(layouts):
        canvas.write_text(canvas.width - 1, 1, "▸", palette.muted)
        overflow_labels.append("+" + format_count(dropped_count, "column"))

    def locate_cell(_: int, y: int) -> CursorIndices:
        if cursor is None or y < HEADER_ROW_COUNT:
            return {}
        return {cursor.key: find_nearest_index(cursor.positions, first_row + y - HEADER_ROW_COUNT)}

    scroll_range = (first_row / row_count, rows.stop / row_count) if is_scrolled else None
    return RenderedChart(locate_cell, ", ".join(overflow_labels), scroll_range)


def _measure_column(canvas: Canvas, column: Column, rows: range) -> _ColumnLayout:
    texts = format_column(column, rows)
    width = max(map(canvas.measure_text, [column.header, *texts]))
    return _ColumnLayout(column, texts, is_numeric_column(column, rows), width)


def _fit_columns(layouts: list[_ColumnLayout], width: int) -> list[_ColumnLayout]:
    """Fit `layouts` to `width`: truncate text, then drop columns from the right. Bars share any surplus."""

    def get_min_width(layout: _ColumnLayout) -> int:
        if layout.is_numeric:
            return layout.width
        return min(layout.width, _MIN_TEXT_WIDTH // (2 if layout is layouts[-1] else 1))

    while len(layouts) > 1 and sum(get_min_width(layout) + _COLUMN_GAP for layout in layouts) - _COLUMN_GAP > width:
        layouts.pop()
    surplus = width - sum(layout.width + _COLUMN_GAP for layout in layouts) + _COLUMN_GAP
    for layout in reversed(layouts):
        reduction = min(max(-surplus, 0), layout.width - get_min_width(layout))
        layout.width -= reduction
        surplus += reduction
    with_bars = [layout for layout in layouts if layout.column.show_bars and layout.is_numeric]
    for layout in with_bars:
        bar_width = min(surplus // len(with_bars), _MAX_BAR_WIDTH)
        layout.bar_width = bar_width if bar_width >= _MIN_BAR_WIDTH else 0
    return layouts


def _draw_column(canvas: Canvas, layout: _ColumnLayout, x: int, rows: range) -> None:
    palette, column = canvas.palette, layout.column

    def write_cell(y: int, text: str, foreground: int) -> None:
        indent = max(layout.width - canvas.measure_text(text), 0) if layout.is_numeric else 0
        canvas.write_text(x + indent, y, text, foreground, max_width=layout.width)

    write_cell(0, column.header, palette.muted | BOLD)
    colors = [get_cell_color(column, row) for row in rows]
    for y, (text, color) in enumerate(zip(layout.texts, colors, strict=True), HEADER_ROW_COUNT):
        write_cell(y, text, palette.text if color is None else palette.get_color(color))
    if layout.bar_width:
        bars = _format_bars(column, rows, layout.bar_width - 1, palette.select_glyphs("━╸", "=-"))
        for y, (bar, color) in enumerate(zip(bars, colors, strict=False), HEADER_ROW_COUNT):
            foreground = palette.get_medium_tint(ColorRole.MODEL if color is None else color)
            canvas.write_text(x + layout.width + 1, y, bar, foreground)


def _format_bars(column: Column, rows: range, width: int, glyphs: str) -> list[str]:
    """Return a bar for each row, scaled to the column's largest magnitude. `glyphs` are a full and a half cell."""
    values = column.values
    if not isinstance(values, np.ndarray) or values.dtype == object:
        values = np.array([value if isinstance(value, Number) else np.nan for value in values])
    magnitudes = np.abs(values)
    max_magnitude = (compute_finite_extent([magnitudes]) or (0, 0))[1] or 1
    fractions = np.nan_to_num(magnitudes[rows.start : rows.stop] / max_magnitude, posinf=1)
    half_cell_counts = np.rint(fractions * 2 * width).astype(int)
    return [glyphs[0] * (count // 2) + glyphs[1] * (count % 2) for count in half_cell_counts.tolist()]


def _highlight_row(canvas: Canvas, y: int, focused: bool) -> None:
    palette = canvas.palette
    canvas.write_text(0, y, "▸", palette.accent if focused else palette.muted)
    if not focused or y >= canvas.height:
        return
    if palette.options.supports_tints:
        canvas.backgrounds[y] = palette.selection
    else:
        canvas.backgrounds[y], canvas.foregrounds[y] = REVERSE, palette.text
