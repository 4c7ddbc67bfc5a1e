"""The painter's escape codes, read back by a terminal emulator."""

import pyte
import pytest
from rich.segment import Segment
from rich.style import Style

from msmtui.charts.display_options import DisplayOptions
from msmtui.tui.lines import render_dimmed
from msmtui.tui.painter import Painter
from msmtui.tui.screen import RenderedScreen
from tests.support.driver import Driver

SIZE = 100, 30


def render_frames(keys):
    driver = Driver("demo:toy")
    for key in keys:
        yield RenderedScreen(driver.press_keys(key).session, *SIZE).lines


def get_visible_attributes(cell):
    has_foreground = cell.data != " " or cell.reverse or cell.underscore
    return cell.data, cell.bg, cell.reverse, cell.underscore, has_foreground and (cell.fg, cell.bold)


def emulate_terminal(codes):
    screen = pyte.Screen(*SIZE)
    pyte.Stream(screen).feed(codes)
    return [[get_visible_attributes(screen.buffer[y][x]) for x in range(screen.columns)] for y in range(screen.lines)]


def render_with_rich(lines):
    return "\r\n".join("".join(style.render(text) for text, style, _ in line) for line in lines)


@pytest.mark.parametrize("chunk_size", [float("inf"), 500])
def test_incremental_output_reproduces_the_frame_at_any_chunk_size(chunk_size):
    painter, codes = Painter(), ""
    for lines in render_frames("1+n4h?x:状態"):
        painter.set_target(lines)
        codes += painter.encode_changes(chunk_size)
        if painter.is_done:
            assert emulate_terminal(codes) == emulate_terminal(render_with_rich(lines))
    assert emulate_terminal(codes + painter.encode_changes()) == emulate_terminal(render_with_rich(lines))


def test_output_size_is_small_for_a_small_change_and_zero_for_none():
    painter, sizes = Painter(), []
    for lines in render_frames("4l0"):
        painter.set_target(lines)
        sizes.append(len(painter.encode_changes().encode()))
    assert sizes[1] < len(render_with_rich(lines).encode()) / 10
    assert sizes[2] == 0


@pytest.mark.parametrize("options", [DisplayOptions(), DisplayOptions(theme="light", colors="256")])
def test_a_stale_heat_map_turns_gray_in_both_halves_of_a_cell(options):
    ((_, style, _),) = render_dimmed(options, [Segment("▀", Style(color="#fde725", bgcolor="#fde725"))])
    assert style.color == style.bgcolor
    assert len(set(style.color.get_truecolor())) == 1
