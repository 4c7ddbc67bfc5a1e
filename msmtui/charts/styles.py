"""The color, marker and line style of each color role, so that series are distinguishable without color."""

from typing import Literal, NamedTuple

import numpy as np

from msmtui.charts.colors import CATEGORY_COLOR_COUNT
from msmtui.charts.spec import Color, ColorRole, Plot, ReferenceLine, Series

type LineStyle = Literal["solid", "dashed", "dotted"]


class Marker(NamedTuple):
    glyph: str
    ascii_glyph: str
    matplotlib_code: str
    hollow: bool = False


_CIRCLE, _HOLLOW_CIRCLE = Marker("●", "*", "o"), Marker("○", "o", "o", hollow=True)
_SQUARE, _HOLLOW_SQUARE = Marker("■", "#", "s"), Marker("□", "=", "s", hollow=True)
_DIAMOND, _HOLLOW_DIAMOND = Marker("◆", "@", "D"), Marker("◇", "%", "D", hollow=True)
_TRIANGLE_UP, _TRIANGLE_DOWN = Marker("▲", "^", "^"), Marker("▼", "v", "v")
_CROSS, _PLUS, _POINT = Marker("×", "x", "x"), Marker("+", "+", "+"), Marker("•", ".", ".")

_CATEGORY_MARKERS = (
    _CIRCLE,
    _SQUARE,
    _TRIANGLE_UP,
    _DIAMOND,
    _TRIANGLE_DOWN,
    _CROSS,
    _HOLLOW_CIRCLE,
    _HOLLOW_SQUARE,
    _HOLLOW_DIAMOND,
    _PLUS,
)
_ROLE_MARKERS = {
    ColorRole.MODEL: _CIRCLE,
    ColorRole.BASE: _HOLLOW_CIRCLE,
    ColorRole.FIRST_ORDER: _CROSS,
    ColorRole.COUNTED: _SQUARE,
    ColorRole.HISTORY: _DIAMOND,
    ColorRole.OTHER: _TRIANGLE_UP,
    ColorRole.POTENTIAL: _HOLLOW_DIAMOND,
    ColorRole.POSITIVE: _TRIANGLE_UP,
    ColorRole.NEGATIVE: _TRIANGLE_DOWN,
    ColorRole.SET_A: _HOLLOW_SQUARE,
    ColorRole.SET_B: _HOLLOW_DIAMOND,
    ColorRole.GUIDE: _POINT,
    ColorRole.GOOD: _PLUS,
    ColorRole.WARNING: _TRIANGLE_DOWN,
}
_LINE_STYLES: dict[Color, LineStyle] = {
    ColorRole.BASE: "dotted",
    ColorRole.GUIDE: "dotted",
    ColorRole.FIRST_ORDER: "dashed",
}


def get_color_name(color: Color) -> str:
    """Return the name of `color` in `COLOR_NAMES`."""
    return color.name.lower() if isinstance(color, ColorRole) else f"category{color % CATEGORY_COLOR_COUNT}"


def get_marker(color: Color) -> Marker:
    return _ROLE_MARKERS[color] if isinstance(color, ColorRole) else _CATEGORY_MARKERS[color % CATEGORY_COLOR_COUNT]


def get_line_style(color: Color) -> LineStyle:
    return _LINE_STYLES.get(color, "solid")


def is_grid_line(line: ReferenceLine) -> bool:
    """Return whether `line` is an unlabeled guide, which is drawn faint and behind the data."""
    return line.color is ColorRole.GUIDE and not line.label


def is_colored_by_sign(series: Series) -> bool:
    """Return whether the bars' color depends on their sign. The base model's stay dim for both signs."""
    return series.signed and series.color is not ColorRole.BASE


def get_bar_colors(series: Series) -> tuple[Color, Color]:
    """Return the colors of the positive bars and of the negative bars."""
    return (ColorRole.POSITIVE, ColorRole.NEGATIVE) if is_colored_by_sign(series) else (series.color, series.color)


def find_lines_needing_markers(plot: Plot) -> list[Series]:
    """Return the labeled lines that would differ only by color, except those with a point series of their color."""
    point_colors = {series.color for series in plot.series if series.kind == "points"}
    lines = [
        series
        for series in plot.series
        if series.kind in ("line", "steps") and series.label and get_line_style(series.color) == "solid"
    ]
    if len({line.color for line in lines}) < 2:
        return []
    return [line for line in lines if line.color not in point_colors]


def find_grouped_bars(plot: Plot) -> list[Series]:
    """Return the bar series that have nonzero bars at the same x, and so are drawn side by side."""
    bars = [series for series in plot.series if series.kind == "bars"]
    if len(bars) < 2:
        return []
    longest = max(bars, key=lambda series: len(series.x))
    aligned = [series for series in bars if np.array_equal(series.x, longest.x)]
    nonzero_counts = np.sum([np.abs(series.y) > 0 for series in aligned], axis=0)
    return aligned if np.any(nonzero_counts > 1) else []
