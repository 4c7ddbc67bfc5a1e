import numpy as np
import pytest

from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.page import Cursor, CursorAxis
from msmtui.charts.spec import Axis, ColorRole, Plot, ReferenceLine, Series
from tests.support.rendering import X_KEY, find_text, render_chart

X_AXIS, Y_AXIS = Axis("x"), Axis("y")


def find_tick_row(lines, label):
    return find_text(lines, f" {label}┤")[1]


def is_braille(character):
    return "⠀" < character <= "⣿"


def test_point_is_aligned_with_its_ticks():
    lines = render_chart(
        Plot(Axis("x", limits=(0, 10)), Axis("y", limits=(0, 100)), [Series("points", np.array([4]), np.array([50]))])
    )
    x, y = find_text(lines, "●")
    assert y == find_tick_row(lines, "50")
    assert lines[-3][x] == "4"


def test_bar_ends_at_the_center_of_its_tick_row():
    lines = render_chart(
        Plot(Axis("x", tick_labels=["only"]), Y_AXIS, [Series("bars", np.array([0]), np.array([100]))])
    )
    assert find_text(lines, "▄")[1] == find_tick_row(lines, "100")
    assert "0└" in lines[find_text(lines, "▀")[1]]


@pytest.mark.parametrize("kind", ["line", "bars", "histogram", "steps", "points"])
@pytest.mark.parametrize("spike_index", [0, 31_337, 74_999])
def test_single_spike_survives_downsampling(kind, spike_index):
    y = np.ones(75_000)
    y[spike_index] = 100
    x = np.arange(len(y) + (kind in ("histogram", "steps")))
    lines = render_chart(Plot(X_AXIS, Y_AXIS, [Series(kind, x, y)]))
    assert len(lines[find_tick_row(lines, "100")].partition("┤")[2].strip(" ┃")) in (1, 2)


def test_line_breaks_at_nan_and_keeps_an_isolated_point():
    y = np.array([1, 1, 1, np.nan, 1, np.nan, 1, 1, 1])
    lines = render_chart(Plot(X_AXIS, Y_AXIS, [Series("line", np.arange(9), y)]))
    line = next(line for line in lines if any(map(is_braille, line)))
    assert len("".join(c if is_braille(c) else " " for c in line).split()) == 3


def test_clipping_preserves_the_direction_of_a_line():
    axes = Axis("x", limits=(0, 1)), Axis("y", limits=(0, 1))
    vertical_line = Series("line", np.array([0.5, 0.5]), np.array([-1e9, 1e9]))
    columns = {
        x
        for line in render_chart(Plot(*axes, [vertical_line]))
        for x, character in enumerate(line)
        if is_braille(character)
    }
    assert len(columns) == 1


def test_roles_have_distinct_markers_without_color():
    roles = ColorRole.BASE, ColorRole.MODEL, ColorRole.FIRST_ORDER, ColorRole.COUNTED
    series = [Series("points", np.array([i]), np.array([i]), role.name, role) for i, role in enumerate(roles)]
    text = "".join(render_chart(Plot(X_AXIS, Y_AXIS, series), width=70))
    assert [text.count(glyph) for glyph in "○●×■"] == [2] * 4  # in the plot and in the legend


@pytest.mark.parametrize("glyphs", ["braille", "blocks", "ascii"])
def test_base_histogram_is_visible_behind_a_taller_one(glyphs):
    def render_histograms(base):
        series = [
            Series("histogram", np.arange(2), np.array([height]), color=role)
            for height, role in ((base, ColorRole.BASE), (10, ColorRole.MODEL))
        ]
        return render_chart(Plot(X_AXIS, Y_AXIS, series), options=DisplayOptions(colors="none", glyphs=glyphs))

    assert render_histograms(3) != render_histograms(6)


def test_labels_of_adjacent_reference_lines_do_not_overlap():
    reference_lines = [ReferenceLine("x", 5 + i / 10, label) for i, label in enumerate(["first", "second", "third"])]
    text = "".join(render_chart(Plot(X_AXIS, Y_AXIS, [Series("line", np.arange(11), np.arange(11))], reference_lines)))
    assert all(line.label in text for line in reference_lines)


def test_zoom_halves_the_x_range_around_the_cursor_and_rescales_y():
    x = np.arange(1001)
    lines = render_chart(
        Plot(X_AXIS, Y_AXIS, [Series("line", x, x)]), cursor=Cursor("", CursorAxis(X_KEY, x, 500)), zoom_level=2
    )
    ticks = [float(word) for word in lines[-3].strip("┃").split()]
    heights = [float(line.partition("┤")[0].strip("┃ ")) for line in lines if "┤" in line]
    assert 375 <= min(ticks) < max(ticks) <= 625
    assert 300 <= min(heights) < max(heights) <= 700
