import numpy as np
from rich.cells import cell_len

from msmtui.charts.page import Cursor, CursorAxis, Panel
from msmtui.charts.spec import Column, Table
from msmtui.charts.terminal.page_renderer import render_page
from tests.support import chart_gallery as gallery
from tests.support.rendering import MONOCHROME, Y_KEY, find_text, get_line_texts, render_chart


def test_wide_characters_markup_and_escape_codes_keep_the_layout():
    lines = render_chart(gallery.build_text_panels()[1].chart)
    assert all(any(label in line for line in lines) for label in ("折り畳み", "[bold]x", "\\x1b[31mred", "e\u0301"))
    assert {cell_len(line) for line in lines} == {60}


def test_table_scrolls_to_the_cursor_and_locates_rows():
    rows = np.arange(100_000)
    panel = Panel("t", "T", Table([Column("state", rows)]), cursor=Cursor("", y=CursorAxis(Y_KEY, rows, 70_000)))
    page = render_page([panel], 60, 16, MONOCHROME, "t")
    lines = get_line_texts(page.lines)
    assert "▸ 70000" in "".join(lines)
    assert page.locate_cell(*find_text(lines, "70003")) == ("t", {Y_KEY: 70_003})


def test_narrow_table_reports_dropped_columns():
    lines = render_chart(Table([Column(f"column {i}", [i]) for i in range(6)]), width=32)
    assert "column 2" in lines[1]
    assert "+3 columns" in lines[-1]
