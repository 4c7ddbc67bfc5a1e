"""Formatting of table cells, shared by the terminal renderer, the figures and the report."""

import math
import re
from numbers import Integral, Number
from typing import Any

from msmtui.charts.spec import Chart, Color, Column, Table
from msmtui.workspace.formatting import format_number

_PADDED_EXPONENT = re.compile(r"e\+?(-?)0?(?=\d)")
_WIDTH_SAMPLE_ROWS = 30


def count_rows(table: Table) -> int:
    return max((len(column.values) for column in table.columns), default=0)


def is_table_wider_than(chart: Chart, max_width: int) -> bool:
    """Return whether `chart` is a table whose first rows need more than `max_width` characters."""
    if not isinstance(chart, Table):
        return False
    rows = range(min(count_rows(chart), _WIDTH_SAMPLE_ROWS))
    widths = (max(map(len, [column.header, *format_column(column, rows)])) + 2 for column in chart.columns)
    return sum(widths) > max_width


def format_column(column: Column, rows: range) -> list[str]:
    """Return the text of the cells of `column` in `rows`."""
    values: list[Any] = [column.values[row] if row < len(column.values) else "" for row in rows]
    format_spec = column.format_spec or _infer_format_spec(values)
    return [_format_cell(value, format_spec) for value in values]


def get_cell_color(column: Column, row: int) -> Color | None:
    return column.colors[row] if column.colors is not None and row < len(column.colors) else None


def is_numeric_column(column: Column, rows: range) -> bool:
    return any(isinstance(value, Number) for value in column.values[rows.start : rows.stop])


def _infer_format_spec(values: list[Any]) -> str:
    """Return a fixed-point format that aligns the decimal points, or "" if the magnitudes differ too much for one."""
    magnitudes = [abs(value) for value in values if isinstance(value, float) and 0 < abs(value) < math.inf]
    if not magnitudes:
        return ""
    smallest, largest = min(magnitudes), max(magnitudes)
    if smallest < 1e-3 or largest >= min(1e7, 300 * smallest):
        return ""
    used_decimals = max(len(format_number(magnitude).partition(".")[2]) for magnitude in magnitudes)
    # Four significant digits of the largest value, and three of the smallest.
    max_decimals = max(3 - math.floor(math.log10(largest)), 2 - math.floor(math.log10(smallest)), 0)
    return f",.{min(used_decimals, max_decimals)}f"


def _format_cell(value: Any, format_spec: str) -> str:
    if value is None:
        return format_number(None)
    return _format_numeric_cell(value, format_spec) if isinstance(value, Number) else str(value)


def _format_numeric_cell(value: Any, format_spec: str) -> str:
    if format_spec and abs(value) < math.inf:
        return _PADDED_EXPONENT.sub(r"e\1", format(value, format_spec))
    # An integer may be a state label, which takes no thousands separator.
    return str(value) if isinstance(value, Integral) else format_number(value)
