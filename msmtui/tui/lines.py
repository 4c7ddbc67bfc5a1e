"""Rows of styled text, cut or padded to the window's width."""

import textwrap
from collections.abc import Iterable
from functools import cache

from rich.cells import cell_len
from rich.color import Color, ColorSystem, blend_rgb
from rich.segment import Segment
from rich.style import Style

from msmtui.charts.display_options import DisplayOptions
from msmtui.tui.messages import Line

type StyledText = tuple[str, str]  # text, and the names of its styles: "accent bold"


@cache
def get_style(options: DisplayOptions, names: str) -> Style:
    styles = (
        Style.parse(name) if name in ("bold", "underline", "reverse") else options.get_style(name)
        for name in names.split()
    )
    return Style.chain(Style(bgcolor=options.background), *styles)


def measure_width(options: DisplayOptions, runs: Iterable[StyledText]) -> int:
    return sum(cell_len(options.sanitize_text(text)) for text, _ in runs)


def render_row(
    options: DisplayOptions, width: int, left: Iterable[StyledText] = (), right: Iterable[StyledText] = ()
) -> Line:
    """The right part keeps its room; the left is cut to what remains."""
    start, end = (
        [Segment(options.sanitize_text(text), get_style(options, names)) for text, names in runs]
        for runs in (left, right)
    )
    blank = get_style(options, "text")
    left_width = max(0, width - Segment.get_line_length(end))
    return Segment.adjust_line_length([*Segment.adjust_line_length(start, left_width, blank), *end], width, blank)


def render_dimmed(options: DisplayOptions, line: Line) -> Line:
    return [Segment(text, _get_dimmed_style(options, style or Style())) for text, style, _ in line]


@cache
def _get_dimmed_style(options: DisplayOptions, style: Style) -> Style:
    """Paper fades with ink, since a heat map is drawn in both."""
    if not options.supports_tints:
        return Style(dim=True) + get_style(options, "faint")
    background = Color.parse(options.background)

    def to_gray(color: Color | None) -> Color:
        if color is None or color == background:
            return background
        level = sum(blend_rgb(color.get_truecolor(), background.get_truecolor())) / 3
        return Color.from_rgb(level, level, level).downgrade(ColorSystem.EIGHT_BIT)

    return Style(color=to_gray(style.color), bgcolor=to_gray(style.bgcolor))


def wrap_lines(options: DisplayOptions, text: str, width: int, max_lines: int | None = None) -> list[str]:
    return textwrap.wrap(
        options.sanitize_text(text), max(width, 8), max_lines=max_lines, placeholder=options.sanitize_text(" …")
    )
