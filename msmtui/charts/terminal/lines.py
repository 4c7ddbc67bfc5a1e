"""Rasterization of lines, dots and markers, at the sub-cell resolution of the glyph set."""

from functools import cache

import numpy as np

from engine.core.arrays import Array
from msmtui.charts.display_options import GlyphSet
from msmtui.charts.styles import LineStyle
from msmtui.charts.terminal.canvas import Canvas, encode_cells

_DOTS_PER_CELL = {"braille": (2, 4), "blocks": (2, 2), "ascii": (2, 3)}  # (horizontal, vertical)
_BRAILLE_BITS = (0x01, 0x08, 0x02, 0x10, 0x04, 0x20, 0x40, 0x80)
_DASH_PATTERNS = {"dashed": (6, 4), "dotted": (2, 1)}  # (period, dots drawn per period)
_MAX_LINE_SAMPLES = 100_000


def draw_line(area: Canvas, columns: Array, rows: Array, color: int, line_style: LineStyle = "solid") -> None:
    """Draw a polyline through fractional cell positions, clipped to `area` and broken at nonfinite points."""
    if not len(columns):
        return
    x_dots, y_dots = _DOTS_PER_CELL[area.palette.options.glyphs]
    x, y = _sample_polyline(columns * x_dots, rows * y_dots, area.width * x_dots, area.height * y_dots)
    if line_style != "solid" and len(x) > 2:
        # With color, dotted lines are also dim, so they need a denser pattern.
        is_dim = line_style == "dotted" and not area.palette.is_monochrome
        period, drawn_count = (4, 3) if is_dim else _DASH_PATTERNS[line_style]
        drawn = np.arange(len(x)) % period < drawn_count
        x, y = x[drawn], y[drawn]
    _set_dots(area, x, y, color)


def draw_dots(area: Canvas, columns: Array, rows: Array, color: int) -> None:
    x_dots, y_dots = _DOTS_PER_CELL[area.palette.options.glyphs]
    visible = is_inside_area(area, columns, rows)
    _set_dots(area, columns[visible] * x_dots, rows[visible] * y_dots, color)


def draw_markers(area: Canvas, columns: Array, rows: Array, glyph: str, color: int) -> None:
    visible = is_inside_area(area, columns, rows)
    cells = _to_cell_indices(rows[visible], area.height), _to_cell_indices(columns[visible], area.width)
    area.draw_over_fill(cells, ord(glyph), color)


def is_inside_area(area: Canvas, columns: Array, rows: Array) -> Array:
    half_width, half_height = area.width / 2, area.height / 2
    return (np.abs(columns - half_width) <= half_width + 1e-6) & (np.abs(rows - half_height) <= half_height + 1e-6)


def _to_cell_indices(positions: Array, cell_count: int) -> Array:
    """Convert fractional positions inside the canvas to indices. The far edge belongs to the last cell."""
    return np.minimum((positions + 1e-6).astype(np.intp), cell_count - 1)


def _set_dots(area: Canvas, x: Array, y: Array, color: int) -> None:
    glyph_set = area.palette.options.glyphs
    column_offsets, row_offsets = _compute_bit_offsets(*_DOTS_PER_CELL[glyph_set], area.width, area.height)
    bits = np.zeros(area.height * area.width * 8, dtype=bool)
    bits[row_offsets[(y + 1e-6).astype(np.intp)] + column_offsets[(x + 1e-6).astype(np.intp)]] = True
    patterns = np.packbits(bits, bitorder="little").reshape(area.height, area.width)
    patterns[-1, area.glyphs[-1] == ord("▀")] = 0  # the baseline cell of a bar is never overdrawn
    cells = patterns.nonzero()
    area.draw_over_fill(cells, _build_glyph_table(glyph_set)[patterns[cells]], color)


@cache
def _compute_bit_offsets(x_dots: int, y_dots: int, width: int, height: int) -> tuple[Array, Array]:
    """Return offsets for each dot column and each dot row. Their sum is a dot's bit index, at eight bits per cell."""
    x = np.minimum(np.arange(width * x_dots + 1), width * x_dots - 1)
    y = np.minimum(np.arange(height * y_dots + 1), height * y_dots - 1)
    return x // x_dots * 8 + x % x_dots, y // y_dots * width * 8 + y % y_dots * x_dots


@cache
def _build_glyph_table(glyph_set: GlyphSet) -> Array:
    """Return the glyph for each bit pattern of a cell's dots, with the bits in row-major order."""
    if glyph_set == "braille":
        dots = np.arange(256)[:, None] >> np.arange(8) & 1
        return 0x2800 + dots @ _BRAILLE_BITS
    return encode_cells(" ▘▝▀▖▌▞▛▗▚▐▜▄▙▟█" if glyph_set == "blocks" else "".join(map(_choose_ascii_glyph, range(64))))


def _choose_ascii_glyph(pattern: int) -> str:
    """Return the character that best matches the dots: by height if they share a row, and otherwise by slope."""
    rows = [(row, row_bits) for row in range(3) if (row_bits := pattern >> 2 * row & 3)]
    if len(rows) < 2:
        return "'-_"[rows[0][0]] if rows else " "
    centers = {0b01: 0, 0b11: 1, 0b10: 2}  # the left dot, both dots, the right dot
    slope = centers[rows[0][1]] - centers[rows[-1][1]]
    return "/" if slope > 0 else "\\" if slope < 0 else "|"


def _sample_polyline(x: Array, y: Array, width: int, height: int) -> tuple[Array, Array]:
    """Return points one dot apart along the visible part of the polyline."""
    all_inside = x.min() >= 0 and x.max() <= width and y.min() >= 0 and y.max() <= height
    if not all_inside:
        x, y = _clip_segments(x, y, width, height)
        if not len(x):
            return x, y
    lengths = np.zeros(len(x))
    np.maximum(np.abs(x[1:] - x[:-1]), np.abs(y[1:] - y[:-1]), out=lengths[1:])
    ends: Array | list[int] = [-1]
    if not all_inside:
        ends = np.append(2 * np.flatnonzero(lengths[2::2] > 1e-6) + 1, -1)
        lengths[2::2] = 0  # the gaps between clipped segments get no samples
    arc_lengths = lengths.cumsum()
    samples = np.arange(0, arc_lengths[-1], max(1, arc_lengths[-1] / _MAX_LINE_SAMPLES))
    return (
        np.concatenate([np.interp(samples, arc_lengths, x), x[ends]]),
        np.concatenate([np.interp(samples, arc_lengths, y), y[ends]]),
    )


def _clip_segments(x: Array, y: Array, width: int, height: int) -> tuple[Array, Array]:
    """Return the start and end of each segment's visible part, interleaved, by Liang-Barsky clipping."""
    points = np.array([x, y])
    finite = np.isfinite(points).all(axis=0)
    # Every finite point starts a segment, so that an isolated point between two gaps is still drawn.
    start_indices = np.flatnonzero(finite)
    next_indices = np.minimum(start_indices + 1, len(x) - 1)
    points = points.clip(-1e12, 1e12)
    starts = points[:, start_indices]
    deltas = points[:, np.where(finite[next_indices], next_indices, start_indices)] - starts
    size = np.array([[width], [height]])
    crossings = (-1e-6 - starts) / deltas, (size + 1e-6 - starts) / deltas
    t_enter = np.maximum(np.minimum(*crossings).max(axis=0), 0)
    t_exit = np.minimum(np.maximum(*crossings).min(axis=0), 1)
    visible = t_enter <= t_exit
    parameters = np.array([t_enter[visible], t_exit[visible]]).T
    endpoints = (starts[:, visible, None] + deltas[:, visible, None] * parameters).reshape(2, -1).clip(0, size)
    return endpoints[0], endpoints[1]
