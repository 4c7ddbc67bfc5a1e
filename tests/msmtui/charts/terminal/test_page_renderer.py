from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.color import ColorType

from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.page import Cursor, Panel
from msmtui.charts.spec import Column, Table, TextBlock
from msmtui.charts.terminal.page_renderer import render_page, render_printed_page
from tests.support import chart_gallery as gallery
from tests.support import chart_strategies as strategies
from tests.support.rendering import MONOCHROME, X_KEY, find_text, get_line_texts

PLOT_PANELS = gallery.build_plot_panels()
PANEL_IDS = [panel.id for panel in PLOT_PANELS]


@pytest.mark.filterwarnings("error")
@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    strategies.panels(),
    st.integers(0, 130) | st.just(120),
    st.integers(0, 40) | st.just(31),
    strategies.display_options,
    st.sampled_from([0, 0, 1, 60]),
)
def test_arbitrary_page_fills_the_window_exactly(panels, width, height, options, zoom_level):
    page = render_page(panels, width, height, options, "0", captions={"0": "κ"}, zoom_levels={"0": zoom_level})
    lines = get_line_texts(page.lines)
    assert [cell_len(line) for line in lines] == [width] * height
    assert {cell_len(line) for line in get_line_texts(render_printed_page(panels, 70, options))} <= {70}
    assert all(line.isprintable() for line in lines)
    assert options.glyphs != "ascii" or all(line.isascii() for line in lines)
    location = page.locate_cell(width // 3, height // 3)
    assert location is None or location[0] in page.visible_panel_ids


def test_locate_cell_returns_the_nearest_cursor_position():
    page = render_page(PLOT_PANELS, 120, 31, MONOCHROME, PANEL_IDS[0])
    x, _ = find_text(get_line_texts(page.lines), "┊")
    assert page.locate_cell(x, 5) == (PANEL_IDS[0], {X_KEY: 4})
    assert page.locate_cell(57, 5) == (PANEL_IDS[0], {X_KEY: 8})
    assert page.locate_cell(x, 0) == (PANEL_IDS[0], {})
    assert page.locate_cell(500, 5) is None


def test_caption_has_priority_over_the_title():
    caption = "free energy of native"
    top = get_line_texts(
        render_page(PLOT_PANELS, 39, 14, MONOCHROME, PANEL_IDS[0], captions={PANEL_IDS[0]: caption}).lines
    )[0]
    assert f"+/- {caption}" in top
    assert "Potential" not in top


def test_long_caption_leaves_the_minimum_title_width():
    panels = [Panel(name, f"The {name} panel", TextBlock(["text"])) for name in ("left", "right")]
    captions = dict.fromkeys(("left", "right"), "a caption that fills the border")
    top = get_line_texts(render_page(panels, 80, 10, MONOCHROME, "left", captions=captions).lines)[0]
    assert "The lef… " in top
    assert "+/- a caption" in top
    assert "The right panel" in top


@pytest.mark.parametrize("focus", [0, 1])
def test_long_readout_extends_over_the_adjacent_border(focus):
    readout = "by 25,100 ps: counted 98%, history 99%, base 100%"
    panels = [replace(panel, cursor=Cursor(readout)) for panel in PLOT_PANELS]
    assert readout in get_line_texts(render_page(panels, 80, 19, MONOCHROME, PANEL_IDS[focus]).lines)[-1]


@pytest.mark.parametrize(
    ("colors", "expected_types"),
    [("256", {ColorType.EIGHT_BIT}), ("16", {ColorType.STANDARD}), ("none", set()), ("true", {ColorType.TRUECOLOR})],
)
def test_styles_use_only_the_color_depth(colors, expected_types):
    pages = [
        render_page(panels, 120, 31, DisplayOptions(colors=colors), panels[0].id)
        for panels in (PLOT_PANELS, gallery.build_raster_panels())
    ]
    styles = {segment.style for page in pages for line in page.lines for segment in line}
    assert {color.type for style in styles for color in (style.color, style.bgcolor) if color} == expected_types


def test_printed_page_has_every_panel_and_reports_truncated_rows():
    panels = [
        *PLOT_PANELS,
        Panel("t", "Long", Table([Column("state", np.arange(1000))])),
        Panel("p", "End", TextBlock(["word " * 200])),
    ]
    text = "\n".join(get_line_texts(render_printed_page(panels, 80, MONOCHROME)))
    assert all(panel.title in text for panel in panels)
    assert "rows 1–60 of 1,000" in text
    assert text.count("word") == 200
    assert "state 5: 12.1%" not in text
