"""Helpers that render a chart to plain text and search it."""

from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.page import Panel
from msmtui.charts.terminal.page_renderer import render_page
from msmtui.workspace.state_keys import make_index_key

MONOCHROME = DisplayOptions(colors="none")
X_KEY, Y_KEY = make_index_key("test-x"), make_index_key("test-y")


def get_line_texts(lines):
    return ["".join(segment.text for segment in line) for line in lines]


def render_chart(chart, width=60, height=16, options=MONOCHROME, cursor=None, zoom_level=0):
    """Return the text lines of one focused panel."""
    panel = Panel("only", "Title", chart, cursor=cursor)
    return get_line_texts(render_page([panel], width, height, options, "only", zoom_levels={"only": zoom_level}).lines)


def find_text(lines, text):
    """Return the column and row of the first occurrence of `text`."""
    return next((line.index(text), row) for row, line in enumerate(lines) if text in line)
