"""Bars, histograms, interval bands and error bars: marks that have one or two heights in each column."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from engine.core.arrays import Array
from msmtui.charts.ranges import FILLED_KINDS
from msmtui.charts.spec import Color, ColorRole, Plot, Series
from msmtui.charts.styles import find_grouped_bars, get_bar_colors
from msmtui.charts.terminal.axes import TerminalAxes
from msmtui.charts.terminal.canvas import BLANK, Canvas, encode_cells
from msmtui.charts.terminal.palette import REVERSE, Palette

_MAX_BAR_WIDTH = 12
_HALF_CELL = 4  # in eighths
# Glyphs by the filled eighths of a cell.
_UPWARD_BLOCKS = " ▁▂▃▄▅▆▇█"
_DOWNWARD_BLOCKS = " ▇▆▅▄▃▂▁█"  # in reverse video, except the last
_MONOCHROME_DOWNWARD_BLOCKS = " ▔▔▀▀▀▀██"  # monochrome output may be piped, which loses reverse video
_ASCII_UPWARD_BLOCKS, _ASCII_DOWNWARD_BLOCKS = " ___..", " '''''"  # the texture completes each
_END_MARKS = {"braille": "⣀⣀⠤⠤⠒⠒⠉⠉", "blocks": "▁▁▁────▔", "ascii": "___-----"}


class FillStyle(NamedTuple):
    color: int
    texture: str  # the glyph of a full cell
    overlap_color: int  # the color where an earlier fill lies behind it


class _BarSlot(NamedTuple):
    offset: float  # of the bar's first column from its x
    width: int


@dataclass(frozen=True)
class _Fill:
    """The part of one series on one side of the baseline."""

    lengths: Array  # for each column, in eighths of a cell
    color: int
    texture: str
    overlap_color: int


def get_fill_style(plot: Plot, series: Series, color: Color, palette: Palette) -> FillStyle:
    """Return the style of a filled series. The base model, and a histogram under lines, are tinted."""
    colors = list(
        dict.fromkeys(
            other.color
            for other in reversed(plot.series)
            if other.kind in FILLED_KINDS and other.color is not ColorRole.BASE
        )
    )
    # The front series has the first texture, and the base model always the second. With color, all are solid.
    rank = [*colors[:1], ColorRole.BASE, *colors[1:]].index(series.color) if colors else 1
    textures = palette.select_glyphs("█░▒▓" if palette.is_monochrome else "█", "#:%=")
    texture = textures[min(rank, 2 + rank % 2, len(textures) - 1)]
    is_under_lines = series.kind != "bars" and any(other.kind in ("line", "steps") for other in plot.series)
    if is_under_lines or color is ColorRole.BASE:
        return FillStyle(palette.get_medium_tint(color), texture, palette.get_dim_tint(color))
    return FillStyle(palette.get_color(color), texture, palette.get_medium_tint(color))


def draw_filled_series(axes: TerminalAxes, plot: Plot, bar_spacing: float | None) -> None:
    """Draw all bars and histograms from the center of the row of y = 0, or of the nearest row if that is outside."""
    area, palette = axes.area, axes.area.palette
    bottom = area.height - 0.5
    baseline = bottom if axes.baseline_on_axis else min(max(axes.scale_y(0.0), 0), bottom)
    filled = [series for series in plot.series if series.kind in FILLED_KINDS and len(series.y)]
    slots = _assign_bar_slots(plot, filled, (bar_spacing or 0) * area.width / axes.x_range.length)
    upward, downward = [], []
    for series, slot in zip(filled, slots, strict=True):
        maxima, minima = _compute_column_heights(axes, series, slot, baseline)
        positive_color, negative_color = get_bar_colors(series)
        upward.append(_Fill(_to_eighths(maxima, series), *get_fill_style(plot, series, positive_color, palette)))
        if not axes.baseline_on_axis:
            downward.append(_Fill(_to_eighths(-minima, series), *get_fill_style(plot, series, negative_color, palette)))
    if not axes.baseline_on_axis:
        area.set_cells(int(baseline), ord(palette.select_glyphs("─", "-")), palette.faint)
    _draw_fills(area, int(baseline), upward, downward)
    for series, slot in zip(filled, slots, strict=True):
        if series.kind == "bars" and series.low is not None and series.high is not None:
            centers = axes.to_columns(series.x) + slot.offset + slot.width // 2
            tops, bottoms = axes.to_rows(series.high), axes.to_lower_bound_rows(series.low)
            draw_error_bars(area, centers, tops, bottoms, palette.text, keep_bar_ends=True)


def draw_interval_band(area: Canvas, tops: Array, bottoms: Array, color: int) -> None:
    """Tint the blank cells between the rows `tops` and `bottoms` of each column."""
    palette = area.palette
    halves = _get_covered_halves(area, tops - 0.125, bottoms + 0.125)
    blank = area.glyphs == BLANK
    if not palette.options.supports_tints:
        area.set_cells(blank & (halves == 3), ord(palette.select_glyphs("░", ".")), palette.faint)
        return
    full = blank & ((halves > 0) if palette.is_ascii else (halves == 3))
    partial = blank & ~full & (halves > 0)
    area.backgrounds[full] = area.fill_colors[full | partial] = color
    area.set_cells(partial, encode_cells(" ▀▄")[halves[partial]], color)


def draw_error_bars(
    area: Canvas, columns: Array, tops: Array, bottoms: Array, color: int, keep_bar_ends: bool = False
) -> None:
    """Draw error bars to the nearest half cell. Those that share a column are merged."""
    visible = (columns >= 0) & (columns <= area.width) & (tops <= bottoms)
    indices = np.minimum(columns[visible].astype(np.intp), area.width - 1)
    column_tops, column_bottoms = np.full(area.width, np.inf), np.full(area.width, -np.inf)
    np.minimum.at(column_tops, indices, tops[visible])
    np.maximum.at(column_bottoms, indices, bottoms[visible])
    halves = _get_covered_halves(area, column_tops, column_bottoms)
    if keep_bar_ends:
        halves[(area.glyphs >= ord("▀")) & (area.glyphs < ord("█"))] = 0
    cells = halves.nonzero()
    area.draw_over_fill(cells, encode_cells(area.palette.select_glyphs(" ╵╷│", " '.|"))[halves[cells]], color)


def _get_covered_halves(area: Canvas, tops: Array, bottoms: Array) -> Array:
    """Return a mask for each cell: bit 0 if its upper half is between the two rows, and bit 1 if its lower half is."""
    centers = np.arange(2 * area.height)[:, None] / 2 + 0.25
    covered = (centers >= tops) & (centers <= bottoms)
    return covered[::2] + 2 * covered[1::2]


def _assign_bar_slots(plot: Plot, filled: list[Series], pitch: float) -> list[_BarSlot]:
    """Return each series' slot, for bars that are `pitch` columns apart. Grouped bars divide the width."""
    pitch = min(pitch, 1e3) + 1e-6
    full_width = min(int(pitch) - max(1, int(pitch / 4)), _MAX_BAR_WIDTH) if pitch >= 2 else 1
    group = find_grouped_bars(plot) if full_width > 1 else []
    width = full_width // len(group) if group else 0
    return [
        _BarSlot(group.index(series) * width - width * len(group) / 2 + 0.5, width)
        if width and series in group
        else _BarSlot(0.5 - full_width / 2, full_width)
        for series in filled
    ]


def _compute_column_heights(axes: TerminalAxes, series: Series, slot: _BarSlot, baseline: float) -> tuple[Array, Array]:
    """Return the series' maximum and minimum height above `baseline` in each column, in cells."""
    width, max_height = axes.area.width, axes.area.height + 1
    x, heights = axes.to_columns(series.x), baseline - axes.to_rows(series.y)
    if not np.isfinite(heights.sum() + x.sum()):
        x, heights = np.nan_to_num(x, nan=-1e9, posinf=1e9, neginf=-1e9), np.nan_to_num(heights, posinf=0, neginf=0)
    heights = heights.clip(-max_height, max_height)
    if series.kind == "bars":
        columns = (x[:, None] + (np.arange(slot.width) + slot.offset + 1e-6)).ravel()
        return _compute_column_extrema(columns, heights.repeat(slot.width), width)
    column_centers = np.arange(width) + 0.5
    sampled = np.concatenate([[0], heights, [0]])[np.searchsorted(x, column_centers)]
    # Sampling at the column centers alone would miss a bin that is narrower than a column.
    columns = np.concatenate([column_centers, (x[:-1] + x[1:]) / 2])
    return _compute_column_extrema(columns, np.concatenate([sampled, heights]), width)


def _compute_column_extrema(columns: Array, heights: Array, width: int) -> tuple[Array, Array]:
    """Return the maximum and minimum of 0 and the `heights` in each column."""
    indices = np.clip(columns + 1, 0, width + 1).astype(np.intp)  # an extra column on each side collects the overflow
    maxima, minima = np.zeros(width + 2), np.zeros(width + 2)
    np.maximum.at(maxima, indices, heights)
    np.minimum.at(minima, indices, heights)
    return maxima[1:-1], minima[1:-1]


def _to_eighths(heights: Array, series: Series) -> Array:
    """Round heights to eighths of a cell. A nonzero bar gets at least one, so that it stays visible."""
    return np.maximum(np.rint(8 * heights), (heights > 1e-9) & (series.kind == "bars")).astype(np.intp)


def _draw_fills(area: Canvas, baseline_row: int, upward: list[_Fill], downward: list[_Fill]) -> None:
    """Draw fills up and down from the center of `baseline_row`.

    Where the terminal has tints, the overlap of two fills is tinted. Otherwise a mark shows where a hidden fill ends.
    """
    tint_overlap = len(upward) == 2 and area.palette.options.supports_tints and not area.palette.is_ascii
    if tint_overlap:
        upward, downward = (_split_overlap(*fills) if fills else [] for fills in (upward, downward))
    above = area.get_region(0, 0, area.width, baseline_row).reverse_rows()
    below = area.get_region(0, baseline_row + 1, area.width, area.height)
    for region, fills in ((above, upward), (below, downward)):
        row_offsets = 8 * np.arange(region.height)[:, None] + _HALF_CELL
        for fill in fills:
            _paint_fill(region, np.minimum(fill.lengths - row_offsets, 8), fill, region is below)
        for index, fill in enumerate([] if tint_overlap else fills[:-1]):
            front_lengths = np.max([front.lengths for front in fills[index + 1 :]], axis=0)
            _mark_hidden_ends(region, fill, front_lengths, region is below)
    _draw_baseline_row(area, baseline_row, upward, downward)


def _split_overlap(back: _Fill, front: _Fill) -> list[_Fill]:
    """Return `back`, the columns in which `front` is longer, and the overlap in `front.overlap_color`."""
    longer = replace(front, lengths=np.where(front.lengths > back.lengths, front.lengths, 0))
    overlap = replace(front, lengths=np.minimum(front.lengths, back.lengths), color=front.overlap_color)
    return [back, longer, overlap]


def _draw_baseline_row(area: Canvas, row: int, upward: list[_Fill], downward: list[_Fill]) -> None:
    """Fill half a cell in each direction, or draw a heavy line for a fill of at most a quarter cell."""
    palette = area.palette
    for fill in (*upward, *downward):
        area.set_cells((row, fill.lengths > 0), ord(palette.select_glyphs("━", "=")), fill.color)
    for fill in upward:
        area.set_cells((row, fill.lengths > _HALF_CELL // 2), ord(fill.texture.replace("█", "▀")), fill.color)
    has_upper_half = area.glyphs[row] == ord("▀")
    for fill in downward:
        has_lower_half = fill.lengths > _HALF_CELL // 2
        area.set_cells((row, has_lower_half & ~has_upper_half), ord(fill.texture.replace("█", "▄")), fill.color)
        area.backgrounds[row, has_lower_half & has_upper_half] = fill.color
        if palette.is_monochrome:
            area.glyphs[row, has_lower_half & has_upper_half] = ord("█")


def _paint_fill(region: Canvas, cell_eighths: Array, fill: _Fill, downward: bool) -> None:
    """Paint the cells of `region`, whose row 0 is next to the baseline, to `cell_eighths` each."""
    palette = region.palette
    cells = (cell_eighths > 0).nonzero()
    eighths = cell_eighths[cells]
    if palette.is_ascii:
        blocks = (_ASCII_DOWNWARD_BLOCKS if downward else _ASCII_UPWARD_BLOCKS) + 3 * fill.texture
        region.set_cells(cells, encode_cells(blocks)[eighths], fill.color)
        return
    if fill.texture != "█":
        region.set_cells(tuple(indices[eighths > 2] for indices in cells), ord(fill.texture), fill.color)
        return
    downward_blocks = _MONOCHROME_DOWNWARD_BLOCKS if palette.is_monochrome else _DOWNWARD_BLOCKS
    previous_colors = region.fill_colors[cells]
    partial_backgrounds = previous_colors | REVERSE if downward and not palette.is_monochrome else previous_colors
    region.set_cells(cells, encode_cells(downward_blocks if downward else _UPWARD_BLOCKS)[eighths], fill.color)
    region.backgrounds[cells] = np.where(eighths == 8, 0, partial_backgrounds)
    region.fill_colors[cells] = np.where(eighths >= _HALF_CELL, fill.color, previous_colors)


def _mark_hidden_ends(region: Canvas, fill: _Fill, front_lengths: Array, downward: bool) -> None:
    """Mark the end of `fill` in the columns where a longer fill covers it."""
    rows, eighths = np.divmod(fill.lengths - _HALF_CELL - 1, 8)
    is_hidden = (front_lengths - _HALF_CELL >= 8 * rows + 7) & (front_lengths > fill.lengths)
    columns = np.flatnonzero((rows >= 0) & (rows < region.height) & is_hidden)
    cells = rows[columns], columns
    marks = encode_cells(_END_MARKS[region.palette.options.glyphs])
    region.glyphs[cells] = (marks[::-1] if downward else marks)[eighths[columns]]
    if region.palette.is_ascii:
        region.foregrounds[cells] = fill.color
    else:
        region.backgrounds[cells] = REVERSE
