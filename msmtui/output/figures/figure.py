"""A page's panels as one figure, with its notes as a caption. The global state of pyplot is never used."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from msmtui.charts.escaping import escape_control_characters
from msmtui.charts.page import Panel, group_into_rows
from msmtui.charts.spec import Chart, Network, Plot, Table, TextBlock
from msmtui.charts.table_format import is_table_wider_than
from msmtui.output.figures.heat_map import add_raster_chart
from msmtui.output.figures.network import add_network
from msmtui.output.figures.plot import add_plot
from msmtui.output.figures.style import FONT_SIZE, RC_PARAMS, SMALL_FONT_SIZE
from msmtui.output.figures.text import add_table, add_text_block, measure_text_height

_PAGE_WIDTH_INCHES = 7.2  # two columns of a journal
_CHART_HEIGHT_INCHES = 2.8
_HALF_PAGE_TABLE_WIDTH = 56  # in characters
_POINTS_PER_INCH = 72
_CAPTION_LINE_INCHES = 1.35 * SMALL_FONT_SIZE / _POINTS_PER_INCH
_CAPTION_MARGIN = 0.01  # on each side, as a fraction of the figure's width
_CAPTION_INDENT_POINTS = 1.2 * SMALL_FONT_SIZE
_MIN_CHARACTER_POINTS = 0.45 * SMALL_FONT_SIZE  # below the mean character width, so that wrapping starts too wide


class _CaptionLine(NamedTuple):
    starts_note: bool
    text: str


def save_figure(panels: Sequence[Panel], path: Path, title: str, notes: Sequence[str] = ()) -> None:
    """Save `panels`, lettered, with `notes` in extra space below them. `title` goes only in the file's metadata."""
    rows = group_into_rows(panels, lambda panel: is_table_wider_than(panel.chart, _HALF_PAGE_TABLE_WIDTH))
    heights = [max(_get_chart_height(panel.chart, _PAGE_WIDTH_INCHES / len(row)) for panel in row) for row in rows]
    heights = heights or [1]
    with _use_figure_style():
        if caption := _wrap_notes(notes):
            # The two extra lines are the heading, and half a line of padding above and below.
            heights.append((len(caption) + 2) * _CAPTION_LINE_INCHES)
        figure = Figure((_PAGE_WIDTH_INCHES, sum(heights)), layout="constrained")
        grid = figure.add_gridspec(len(heights), 2, height_ratios=heights)
        if caption:
            _add_caption(figure.add_subfigure(grid[-1, :]), caption)
        for row_index, row in enumerate(rows):
            for column_index, panel in enumerate(row):
                subfigure = figure.add_subfigure(grid[row_index, column_index] if len(row) == 2 else grid[row_index, :])
                letter = f"{ascii_lowercase[panels.index(panel)]}   " if len(panels) > 1 else ""
                heading = letter + escape_control_characters(panel.title)
                subfigure.suptitle(heading, x=0.01, ha="left", weight="bold", size=FONT_SIZE + 1)
                _add_chart(subfigure.add_subplot(), panel.chart)
        metadata = {"Title": escape_control_characters(title)}
        if notes:
            key = "Subject" if path.suffix.lower() == ".pdf" else "Description"
            metadata[key] = "\n".join(map(escape_control_characters, notes))
        figure.savefig(path, metadata=metadata)


def render_chart_svg(chart: Chart, full_width: bool) -> str:
    """Return `chart`, without a title, as an <svg> element for an HTML page."""
    buffer = io.StringIO()
    with _use_figure_style():
        figure = Figure((8 if full_width else 4, 3), layout="constrained")
        _add_chart(figure.add_subplot(), chart)
        figure.savefig(buffer, format="svg", dpi=200, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    document = buffer.getvalue()
    return document[document.index("<svg") :]


@contextmanager
def _use_figure_style() -> Iterator[None]:
    with matplotlib.style.context(["default", RC_PARAMS]), np.errstate(all="ignore"), warnings.catch_warnings():
        # Labels come from user data, so missing glyphs and labels too long for the layout are expected.
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout not applied"
        )
        yield


def _get_chart_height(chart: Chart, width_inches: float) -> float:
    return measure_text_height(chart, width_inches) if isinstance(chart, Table | TextBlock) else _CHART_HEIGHT_INCHES


def _add_chart(axes: Axes, chart: Chart) -> None:
    match chart:
        case Plot():
            add_plot(axes, chart)
        case Network():
            add_network(axes, chart)
        case Table():
            add_table(axes, chart)
        case TextBlock():
            add_text_block(axes, chart)
        case _:
            add_raster_chart(axes, chart)


def _add_caption(subfigure: SubFigure, lines: Sequence[_CaptionLine]) -> None:
    line_height = 1 / (len(lines) + 2)
    indent = _CAPTION_INDENT_POINTS / _POINTS_PER_INCH * subfigure.dpi / subfigure.bbox.width
    subfigure.text(_CAPTION_MARGIN, 1 - 1.25 * line_height, "Notes", size=SMALL_FONT_SIZE, weight="bold")
    for index, line in enumerate(lines):
        baseline = 1 - (index + 2.25) * line_height
        if line.starts_note:
            subfigure.text(_CAPTION_MARGIN, baseline, "•", size=SMALL_FONT_SIZE)
        subfigure.text(_CAPTION_MARGIN + indent, baseline, line.text, size=SMALL_FONT_SIZE)


def _wrap_notes(notes: Sequence[str]) -> list[_CaptionLine]:
    max_points = _PAGE_WIDTH_INCHES * (1 - 4 * _CAPTION_MARGIN) * _POINTS_PER_INCH - _CAPTION_INDENT_POINTS
    return [
        _CaptionLine(index == 0, text)
        for note in notes
        for index, text in enumerate(_wrap_text(escape_control_characters(note), max_points))
    ]


def _wrap_text(text: str, max_points: float) -> list[str]:
    """Wrap at a column count for which every line, measured in the caption's font, fits in `max_points`."""
    font, column_count = FontProperties(size=SMALL_FONT_SIZE), int(max_points / _MIN_CHARACTER_POINTS)
    while True:
        lines = textwrap.wrap(text, column_count, break_on_hyphens=False)
        widths = (text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)
        if (width := max(widths, default=0)) <= max_points:
            return lines
        column_count = int(max(map(len, lines)) * max_points / width)
