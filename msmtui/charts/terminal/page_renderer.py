"""Rendering of a page's panels, with their borders, to lines of segments: for the explorer or for printing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from rich.segment import Segment

from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.page import Panel
from msmtui.charts.spec import Chart, Network, Plot, Table, TextBlock
from msmtui.charts.terminal.axes import AXIS_ROW_COUNT
from msmtui.charts.terminal.canvas import Canvas
from msmtui.charts.terminal.heat_map import draw_raster_chart
from msmtui.charts.terminal.layout import Tile, get_padding, layout_printed_page, layout_window
from msmtui.charts.terminal.network import draw_network
from msmtui.charts.terminal.palette import BOLD, REVERSE, get_palette
from msmtui.charts.terminal.plot import draw_plot
from msmtui.charts.terminal.table import draw_table
from msmtui.charts.terminal.text import draw_text_block
from msmtui.charts.terminal.viewport import CursorIndices, RenderedChart, Viewport

_MIN_CHART_WIDTH, _MIN_CHART_HEIGHT = 12, AXIS_ROW_COUNT + 2
_MIN_TITLE_WIDTH = 8


@dataclass(frozen=True)
class RenderedPage:
    lines: list[list[Segment]]
    _charts: Sequence[tuple[Tile, RenderedChart]] = ()

    @property
    def visible_panel_ids(self) -> list[str]:
        return [tile.panel.id for tile, _ in self._charts]

    def locate_cell(self, x: int, y: int) -> tuple[str, CursorIndices] | None:
        """Return the id of the panel at a cell and its nearest cursor positions, which are empty on its border."""
        for tile, chart in self._charts:
            column, row = x - tile.left, y - tile.top
            if 0 < column < tile.width - 1 and 0 < row < tile.height - 1:
                with np.errstate(all="ignore"):
                    return tile.panel.id, chart.locate_cell(column - 1 - get_padding(tile.panel, tile.width), row - 1)
            if 0 <= column < tile.width and 0 <= row < tile.height:
                return tile.panel.id, {}
        return None


class _Footer(NamedTuple):
    tile: Tile
    readout: str
    labels: list[str]

    @property
    def max_readout_width(self) -> int:
        """The width that the corners and one short label leave."""
        return self.tile.width - (9 if self.labels else 4)


def render_page(
    panels: Sequence[Panel],
    width: int,
    height: int,
    options: DisplayOptions,
    focused_id: str | None = None,
    maximized: bool = False,
    captions: Mapping[str, str] = MappingProxyType({}),
    zoom_levels: Mapping[str, int] = MappingProxyType({}),
) -> RenderedPage:
    """Render exactly `height` lines of `width` cells, on the theme's background.

    `captions` and `zoom_levels` are keyed by panel id. If `maximized`, only the focused panel is shown.
    """
    canvas = Canvas.create_blank(width, height, get_palette(options, opaque=True))
    if not panels or width < 4 or height < 3:
        return RenderedPage(canvas.to_lines())
    focused = next((panel for panel in panels if panel.id == focused_id), panels[0])
    tiles = layout_window([focused] if maximized else panels, focused, width, height, options)
    charts, footers = [], []
    for tile in tiles:
        panel, zoom_level = tile.panel, max(zoom_levels.get(tile.panel.id, 0), 0)
        viewport = Viewport(panel.cursor, panel.id == focused_id, 0 if panel.handles_zoom else zoom_level)
        chart = _draw_panel(canvas, tile, viewport, captions.get(panel.id, ""))
        labels = [
            chart.overflow_label,
            f"×{2**zoom_level:,}" if zoom_level and not isinstance(panel.chart, Table | TextBlock | Network) else "",
            f"{panels.index(panel) + 1}/{len(panels)}" if len(tiles) < len(panels) else "",
        ]
        charts.append((tile, chart))
        footers.append(_Footer(tile, panel.cursor.readout if panel.cursor else "", list(filter(None, labels))))
    _write_footers(canvas, footers, focused_id)
    return RenderedPage(canvas.to_lines(), charts)


def render_printed_page(panels: Sequence[Panel], width: int, options: DisplayOptions) -> list[list[Segment]]:
    """Render every panel, without cursors, on the terminal's default background."""
    width = max(width, 20)
    tiles = layout_printed_page(panels, width, options)
    height = max((tile.top + tile.height for tile in tiles), default=0)
    canvas = Canvas.create_blank(width, height, get_palette(options, opaque=False))
    for tile in tiles:
        if label := _draw_panel(canvas, tile, Viewport(), "").overflow_label:
            _write_footer(_get_tile_region(canvas, tile), "", [label], focused=False)
    return canvas.to_lines()


def _get_tile_region(page_canvas: Canvas, tile: Tile) -> Canvas:
    return page_canvas.get_region(tile.left, tile.top, tile.width, tile.height)


def _draw_panel(page_canvas: Canvas, tile: Tile, viewport: Viewport, caption: str) -> RenderedChart:
    canvas = _get_tile_region(page_canvas, tile)
    inset = 1 + get_padding(tile.panel, tile.width)
    content = canvas.get_region(inset, 1, tile.width - 2 * inset, tile.height - 2)
    # Values that an axis cannot show become NaN or infinite, and are omitted.
    with np.errstate(all="ignore"):
        chart = _draw_chart(content, tile.panel.chart, viewport)
    _draw_border(canvas, viewport.focused)
    _write_header(canvas, tile.panel.title, caption, viewport.focused)
    if chart.scroll_range:
        _draw_scroll_bar(canvas, *chart.scroll_range)
    return chart


def _draw_chart(canvas: Canvas, chart: Chart, viewport: Viewport) -> RenderedChart:
    match chart:
        case TextBlock():
            return draw_text_block(canvas, chart)
        case Table():
            return draw_table(canvas, chart, viewport)
        case _ if canvas.width < _MIN_CHART_WIDTH or canvas.height < _MIN_CHART_HEIGHT:
            return draw_text_block(canvas, TextBlock(["The window is too small."]))
        case Network():
            return draw_network(canvas, chart, viewport)
        case Plot():
            return draw_plot(canvas, chart, viewport)
        case _:
            return draw_raster_chart(canvas, chart, viewport)


def _draw_border(canvas: Canvas, focused: bool) -> None:
    palette = canvas.palette
    # Without color, a heavy border marks the focus.
    glyphs = palette.select_glyphs(
        "━┃┏┓┗┛" if focused and palette.is_monochrome else "─│╭╮╰╯", "=|++++" if focused else "-|++++"
    )
    horizontal, vertical, *corners = map(ord, glyphs)
    color = palette.accent if focused else palette.faint
    outer_rows, outer_columns = slice(None, None, canvas.height - 1), slice(None, None, canvas.width - 1)
    canvas.set_cells(outer_rows, horizontal, color)
    canvas.set_cells((slice(None), outer_columns), vertical, color)
    canvas.glyphs[outer_rows, outer_columns] = [corners[:2], corners[2:]]


def _draw_scroll_bar(canvas: Canvas, start: float, end: float) -> None:
    palette, track_length = canvas.palette, canvas.height - 2
    thumb_length = max(round((end - start) * track_length), 1)
    top = 1 + round(start / (1 - end + start) * (track_length - thumb_length))
    glyph = palette.select_glyphs("▐" if palette.is_monochrome else "┃", "#")
    canvas.set_cells((slice(top, top + thumb_length), -1), ord(glyph), palette.text)


def _write_header(canvas: Canvas, title: str, caption: str, focused: bool) -> None:
    """Write `title` on the left of the top border, and the active control's `caption` on the right.

    In the focused panel the caption may truncate the title, down to `_MIN_TITLE_WIDTH`.
    """
    palette = canvas.palette
    end, title_width = canvas.width - 1, canvas.measure_text(title)
    key_hint, caption_text = " +/- " if focused else " ", caption + " "
    start = end - canvas.measure_text(key_hint + caption_text)
    if caption and (focused or start >= title_width + 3):
        start = min(max(start, min(title_width, _MIN_TITLE_WIDTH) + 3), end)
        x = canvas.write_text(start, 0, key_hint, palette.accent | BOLD, max_width=end - start)
        canvas.write_text(x, 0, caption_text, palette.text if focused else palette.muted, max_width=end - x)
        end = start
    max_width = end - 3
    if max_width >= min(title_width, _MIN_TITLE_WIDTH):
        foreground, background = (palette.accent | BOLD, REVERSE) if focused else (palette.text | BOLD, 0)
        _write_padded_text(canvas, 1, 0, title, foreground, background, max_width)


def _write_footers(page_canvas: Canvas, footers: list[_Footer], focused_id: str | None) -> None:
    """Write each bottom border. A focused readout that overflows its panel extends over the adjacent panel's."""
    for tile, readout, labels in footers:
        same_row = [other for other in footers if other.tile.top + other.tile.height == tile.top + tile.height]
        focused = next((other for other in same_row if other.tile.panel.id == focused_id and len(same_row) > 1), None)
        if focused is None or page_canvas.measure_text(focused.readout) <= focused.max_readout_width:
            _write_footer(_get_tile_region(page_canvas, tile), readout, labels, tile.panel.id == focused_id)
        elif focused.tile is tile:
            full_row = page_canvas.get_region(0, tile.top, page_canvas.width, tile.height)
            _write_footer(full_row, readout, labels, focused=True, align_right=tile.left > 0)


def _write_footer(canvas: Canvas, readout: str, labels: list[str], focused: bool, align_right: bool = False) -> None:
    """Write `readout`, and `labels` on the right, last first. A long label is skipped if it would cut the readout."""
    palette, y = canvas.palette, canvas.height - 1
    end, readout_width = canvas.width - 1, canvas.measure_text(readout) + 3
    for label in reversed(labels):
        start = end - canvas.measure_text(label) - 2
        if start >= (1 if len(label) < 5 else readout_width):
            _write_padded_text(canvas, start, y, label, palette.muted, 0, end)
            end = start
    start = max(end - readout_width + 1, 1) if align_right else 1
    _write_padded_text(canvas, start, y, readout, palette.text if focused else palette.muted, 0, end - start - 2)


def _write_padded_text(
    canvas: Canvas, x: int, y: int, text: str, foreground: int, background: int, max_width: int
) -> None:
    if text and max_width > 0:
        canvas.write_text(x, y, " " * (min(canvas.measure_text(text), max_width) + 2), foreground, background)
        canvas.write_text(x + 1, y, text, foreground, max_width=max_width)
