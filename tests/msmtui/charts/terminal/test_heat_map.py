import numpy as np

from msmtui.charts.page import Cursor, CursorAxis, Panel
from msmtui.charts.spec import Axis, ColorScale, HeatMap
from msmtui.charts.terminal.page_renderer import render_page
from tests.support.rendering import MONOCHROME, X_KEY, Y_KEY, find_text, get_line_texts, render_chart

AXES, SCALE = (Axis("to"), Axis("from")), ColorScale("p")


def test_extent_from_zero_on_a_log_axis_has_a_finite_range():
    chart = HeatMap(Axis("x", log=True), Axis("y"), np.eye(2), SCALE, extent=(0, 10, 0, 1))
    assert any("10⁻" in line for line in render_chart(chart))


def test_small_matrix_shows_values_and_locates_their_entries():
    chart = HeatMap(*AXES, np.array([[0.11, 0.22, 0.33], [0.44, 0.55, 0.66]]), SCALE)
    cursor = Cursor("", CursorAxis(X_KEY, np.arange(3), 0), CursorAxis(Y_KEY, np.arange(2), 0))
    page = render_page([Panel("map", "Map", chart, cursor=cursor)], 60, 16, MONOCHROME)
    assert page.locate_cell(*find_text(get_line_texts(page.lines), "0.66")) == ("map", {Y_KEY: 1, X_KEY: 2})


def test_cache_misses_for_a_new_array_at_a_reused_address():
    renderings = {
        tuple(render_chart(HeatMap(*AXES, np.roll(np.eye(30), shift, axis=0), SCALE))) for shift in range(0, 30, 6)
    }
    assert len(renderings) == 5


def test_missing_values_have_a_glyph_and_a_legend_entry():
    values = np.eye(20)
    values[:, 5] = np.nan
    lines = render_chart(HeatMap(*AXES, values, ColorScale("p", missing_label="unresolved")))
    assert "/ unresolved" in lines[1]
    assert "/" in lines[6]
