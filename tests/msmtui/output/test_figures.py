from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from engine.core.notes import Note
from msmtui.charts.page import Page, Panel
from msmtui.charts.spec import Axis, Plot, Series
from msmtui.output.export import export_page
from tests.support import chart_gallery as gallery

pytestmark = pytest.mark.filterwarnings("error")


def read_svg_texts(path):
    return {element.text for element in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")}


@pytest.mark.parametrize(
    ("panels", "expected"),
    [
        (gallery.build_plot_panels, {"a   Potential", "energy (kT)", "edited", "10³"}),
        (gallery.build_curve_panels, {"mode 3", "misfolded"}),
        (gallery.build_raster_panels, {"F (kT)", "native"}),
        (gallery.build_network_panels, {"M12", "60%"}),
        (gallery.build_text_panels, {"30.00%", "The first 25 of 100,000 rows.", "折り畳み"}),
    ],
)
def test_every_chart_type_renders_its_text_to_svg(tmp_path, panels, expected):
    export_page(Page(panels()), tmp_path / "page.svg", "title")
    assert expected <= read_svg_texts(tmp_path / "page.svg")


@pytest.mark.parametrize(("suffix", "signature"), [(".png", b"\x89PNG"), (".pdf", b"%PDF")])
def test_suffix_selects_the_file_format(tmp_path, suffix, signature):
    export_page(Page(gallery.build_plot_panels()[1:2]), tmp_path / f"page{suffix}", "title")
    assert (tmp_path / f"page{suffix}").read_bytes().startswith(signature)


def test_labels_are_not_parsed_as_math_and_huge_values_do_not_overflow(tmp_path):
    names = [r"$\bad^$", "_hidden"]
    series = Series("bars", np.arange(2), np.array([-1e308, 1e308]), "_base")
    export_page(
        Page([Panel("p", "$a$", Plot(Axis("x", tick_labels=names), Axis("y"), [series]))]), tmp_path / "page.svg", "t"
    )
    assert {*names, "$a$", "_base"} <= read_svg_texts(tmp_path / "page.svg")


def test_caption_fits_the_figure_without_shrinking_the_panels(tmp_path):
    notes = ["W" * 300, "A long note about frames. " * 20, *(f"Note {index} costs $1 or $2." for index in range(20))]
    page = Page([Panel("network", "Network", gallery.build_example_network(2))])
    export_page(page, tmp_path / "bare.png", "title")
    export_page(replace(page, notes=[Note("test_note", note) for note in notes]), tmp_path / "captioned.png", "title")
    uncaptioned, captioned = (
        (imread(tmp_path / f"{name}.png")[..., :3] < 0.9).any(axis=2) for name in ("bare", "captioned")
    )
    panel, caption = captioned[: len(uncaptioned)], captioned[len(uncaptioned) :]
    assert np.flatnonzero(panel.any(axis=1))[[0, -1]] == pytest.approx(
        np.flatnonzero(uncaptioned.any(axis=1))[[0, -1]], abs=20
    )
    assert not (caption[:, -10:].any() or caption[-5:].any() or caption[:5].any())
    line_count = np.count_nonzero(np.diff(caption.any(axis=1).astype(int)) == 1)
    assert line_count >= 1 + 4 + 4 + 20
