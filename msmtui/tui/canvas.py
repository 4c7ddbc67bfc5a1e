"""The widget that shows the solver's frames, and says when they are out of date."""

import asyncio
from collections.abc import Callable

from rich.segment import Segment
from textual.strip import Strip
from textual.widget import Widget

from msmtui.charts.display_options import DisplayOptions
from msmtui.tui.lines import get_style, render_dimmed, render_row
from msmtui.tui.messages import Frame, Line
from msmtui.tui.painter import Painter
from msmtui.tui.rate_limiter import RateLimiter


class FrameWidget(Widget):
    ALLOW_SELECT = False

    def __init__(self, display_options: DisplayOptions, write: Callable[[str], None]) -> None:
        super().__init__()
        self._display_options, self._write = display_options, write
        self._frame: list[Line] = []
        self._painter, self._pacer = Painter(), RateLimiter()
        self._next_slice: asyncio.TimerHandle | None = None

    def show_frame(self, frame: Frame) -> None:
        self._display_options, self._frame = frame.display_options, frame.lines
        self._paint_lines(frame.lines)

    def show_status(self, status: str, stale: bool) -> None:
        """The status takes the footer's place. Stale panels lose their colors, so that no old number passes for new."""
        display_options, (width, height) = self._display_options, self.app.size
        lines = self._frame or [render_row(display_options, width, [(" msmtui", "accent bold")])]
        if stale:
            lines = [*lines[:2], *(render_dimmed(display_options, line) for line in lines[2:])]
        lines = (lines + [render_row(display_options, width)] * height)[: height - 1]
        self._paint_lines(
            [
                *lines,
                render_row(
                    display_options, width, [(f" {status}", "warning"), ("  Esc", "accent"), (" cancels", "muted")]
                ),
            ]
        )

    def paint_all(self) -> None:
        """For when the terminal may show anything: after a resize, or Ctrl+Z."""
        self._painter.invalidate_screen()
        self._paint_lines(self._painter.target_lines)

    def render_line(self, y: int) -> Strip:
        """For Textual's screenshots. The terminal is the painter's."""
        lines = self._painter.target_lines
        return Strip(lines[y]) if y < len(lines) else Strip.blank(self.size.width)

    def _paint_lines(self, lines: list[Line]) -> None:
        width, height = self.app.size
        if len(lines) != height or Segment.get_line_length(lines[0]) != width:  # drawn before a resize
            lines = Segment.set_shape(lines[:height], width, height, get_style(self._display_options, "text"))
        self._painter.set_target(lines)
        self._write_slices()

    def _write_slices(self) -> None:
        if self._next_slice:
            self._next_slice.cancel()
        while not self._painter.is_done:
            if (pause := self._pacer.get_delay()) > 0:
                self._next_slice = asyncio.get_running_loop().call_later(pause, self._write_slices)
                return
            self._write(codes := self._painter.encode_changes(self._pacer.chunk_size))
            self._pacer.record_write(codes)
