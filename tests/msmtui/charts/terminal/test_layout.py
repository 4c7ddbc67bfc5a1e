from dataclasses import replace

import pytest

from msmtui.charts.terminal.page_renderer import render_page
from tests.support import chart_gallery as gallery
from tests.support.rendering import MONOCHROME, get_line_texts

PLOT_PANELS = gallery.build_plot_panels()
PANEL_IDS = [panel.id for panel in PLOT_PANELS]


@pytest.mark.parametrize(
    ("size", "focus", "expected_ids"),
    [
        ((120, 31), 0, PANEL_IDS),
        ((240, 66), 3, PANEL_IDS),
        ((80, 19), 0, PANEL_IDS[:2]),
        ((80, 19), 3, PANEL_IDS[2:]),
        ((60, 14), 2, PANEL_IDS[2:3]),
    ],
)
def test_window_shows_the_panels_that_fit_around_the_focus(size, focus, expected_ids):
    page = render_page(PLOT_PANELS, *size, MONOCHROME, PANEL_IDS[focus])
    assert page.visible_panel_ids == expected_ids
    assert (f"{focus + 1}/4" in "".join(get_line_texts(page.lines))) == (len(expected_ids) < 4)


def test_maximized_panel_is_the_only_one_visible():
    assert (
        render_page(PLOT_PANELS, 120, 31, MONOCHROME, PANEL_IDS[1], maximized=True).visible_panel_ids == PANEL_IDS[1:2]
    )


def test_full_width_and_full_height_panels_span_a_row_and_a_column():
    full_width_page = render_page([replace(PLOT_PANELS[0], full_width=True), *PLOT_PANELS[1:3]], 120, 31, MONOCHROME)
    full_height_page = render_page([replace(PLOT_PANELS[0], full_height=True), *PLOT_PANELS[1:3]], 120, 31, MONOCHROME)
    corners = [(5, 5), (110, 5), (5, 25), (110, 25)]
    assert [PANEL_IDS.index(full_width_page.locate_cell(*corner)[0]) for corner in corners] == [0, 0, 1, 2]
    assert [PANEL_IDS.index(full_height_page.locate_cell(*corner)[0]) for corner in corners] == [0, 1, 0, 2]
