"""Panel layout: which panels a window shows, and the rectangle of each."""

from collections.abc import Sequence
from typing import NamedTuple

from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.page import Panel, group_into_rows
from msmtui.charts.spec import Table, TextBlock
from msmtui.charts.table_format import count_rows, is_table_wider_than
from msmtui.charts.terminal.axes import AXIS_ROW_COUNT, MIN_PLOT_ROWS
from msmtui.charts.terminal.table import HEADER_ROW_COUNT
from msmtui.charts.terminal.text import wrap_text_block

_BORDER_SIZE = 2  # both sides
_MIN_PANEL_HEIGHT = MIN_PLOT_ROWS + AXIS_ROW_COUNT + _BORDER_SIZE
_MIN_TWO_COLUMN_WIDTH = 76
_MIN_PRINTED_TWO_COLUMN_WIDTH = 100
_PRINTED_CHART_HEIGHT = 18
_MAX_PRINTED_TABLE_ROWS = 60

type _PanelRow = list[Panel]


class Tile(NamedTuple):
    panel: Panel
    left: int
    top: int
    width: int
    height: int


def get_padding(panel: Panel, width: int) -> int:
    """Return the number of blank columns inside each side of the border. Narrow charts have none."""
    return int(width >= 50 or (isinstance(panel.chart, TextBlock) and width >= 20))


def layout_window(
    panels: Sequence[Panel], focused: Panel, width: int, height: int, options: DisplayOptions
) -> list[Tile]:
    """Return tiles for as many panels as reach their minimum height, always including `focused`."""
    has_two_columns = width >= _MIN_TWO_COLUMN_WIDTH
    if has_two_columns and any(panel.full_height for panel in panels) and not any(panel.full_width for panel in panels):
        return _layout_columns(panels, focused, width, height, options)
    rows = group_into_rows(panels, needs_full_row=lambda _: not has_two_columns)
    screens = _split_into_screens(rows, width, height, options)
    visible_rows = next(screen for screen in screens if any(focused in row for row in screen))
    return _stack_rows(visible_rows, 0, width, height, options)


def layout_printed_page(panels: Sequence[Panel], width: int, options: DisplayOptions) -> list[Tile]:
    """Return a tile for every panel. A wide table gets a full row, so that none of its columns is dropped."""

    def is_too_wide(panel: Panel) -> bool:
        return width < _MIN_PRINTED_TWO_COLUMN_WIDTH or is_table_wider_than(panel.chart, width // 2 - 6)

    tiles: list[Tile] = []
    top = 0
    for row in group_into_rows(panels, needs_full_row=is_too_wide):
        height = max(
            _measure_content_height(panel, width // len(row), options) or _PRINTED_CHART_HEIGHT for panel in row
        )
        tiles += _split_row(row, 0, top, width, height)
        top += height
    return tiles


def _measure_content_height(panel: Panel, width: int, options: DisplayOptions) -> int | None:
    """Return the height that a table or text block needs, or None for a chart that stretches to any height."""
    if isinstance(panel.chart, Table):
        return min(count_rows(panel.chart), _MAX_PRINTED_TABLE_ROWS) + HEADER_ROW_COUNT + _BORDER_SIZE
    if isinstance(panel.chart, TextBlock):
        lines = wrap_text_block(panel.chart, width - _BORDER_SIZE - 2 * get_padding(panel, width), options)
        return max(len(lines), 1) + _BORDER_SIZE
    return None


def _get_preferred_height(row: _PanelRow, width: int, height: int, options: DisplayOptions) -> int:
    return max(
        _measure_content_height(panel, width // len(row), options) or max(height, _MIN_PANEL_HEIGHT) for panel in row
    )


def _split_into_screens(
    rows: list[_PanelRow], width: int, height: int, options: DisplayOptions
) -> list[list[_PanelRow]]:
    """Group consecutive `rows` so that each group fits in `height`."""
    screens: list[list[_PanelRow]] = []
    remaining = 0
    for row in rows:
        min_height = min(_get_preferred_height(row, width, height, options), _MIN_PANEL_HEIGHT)
        if min_height > remaining:
            screens.append([])
            remaining = height
        screens[-1].append(row)
        remaining -= min_height
    return screens


def _stack_rows(rows: list[_PanelRow], left: int, width: int, height: int, options: DisplayOptions) -> list[Tile]:
    """Divide `height` equally, except that text gets only its content height if a chart can use the rest."""
    preferred = [_get_preferred_height(row, width, height, options) for row in rows]
    surplus = max(height - sum(preferred), 0) // len(rows)
    heights, remaining = [0] * len(rows), height
    for assigned_count, index in enumerate(sorted(range(len(rows)), key=lambda index: (preferred[index], -index))):
        pending_count = len(rows) - assigned_count
        heights[index] = min(preferred[index] + surplus, remaining // pending_count) if pending_count > 1 else remaining
        remaining -= heights[index]
    return [
        tile
        for index, row in enumerate(rows)
        for tile in _split_row(row, left, sum(heights[:index]), width, heights[index])
    ]


def _split_row(row: _PanelRow, left: int, top: int, width: int, height: int) -> list[Tile]:
    edges = [left + width * index // len(row) for index in range(len(row) + 1)]
    return [Tile(panel, edges[index], top, edges[index + 1] - edges[index], height) for index, panel in enumerate(row)]


def _layout_columns(
    panels: Sequence[Panel], focused: Panel, width: int, height: int, options: DisplayOptions
) -> list[Tile]:
    """Show the column that contains `focused` and one other, preferably a full-height panel."""
    stacks = _split_into_screens([[panel] for panel in panels if not panel.full_height], width // 2, height, options)
    columns = sorted(
        [*([[panel]] for panel in panels if panel.full_height), *stacks], key=lambda column: panels.index(column[0][0])
    )
    focused_column = next(column for column in columns if [focused] in column)
    other_columns = sorted(
        (column for column in columns if column is not focused_column), key=lambda column: not column[0][0].full_height
    )
    visible = [column for column in columns if column is focused_column or column in other_columns[:1]]
    edges = [width * index // len(visible) for index in range(len(visible) + 1)]
    return [
        tile
        for index, column in enumerate(visible)
        for tile in _stack_rows(column, edges[index], edges[index + 1] - edges[index], height, options)
    ]
