"""Textual's POSIX driver, made to outlast a terminal that vanishes or that sends bytes which are not UTF-8."""

import codecs
import os
import select
from contextlib import suppress

from textual.drivers.linux_driver import LinuxDriver
from textual.messages import ExitApp

from msmtui.tui.key_parser import AltFilteringParser

_POLL_SECONDS = 0.05  # for a lone Esc, which is known only by what fails to follow it
# Movement with no button down is of no use here, and would cost a packet for each cell that the pointer crosses.
_ALL_MOVEMENT, _DRAGS = "\x1b[?1003", "\x1b[?1002"


class FaultTolerantDriver(LinuxDriver):
    def write(self, data: str) -> None:
        """At once, with no thread between: a full terminal then holds frames back instead of queuing them."""
        assert self._file
        rest = data.replace(_ALL_MOVEMENT, _DRAGS).encode(errors="replace")
        with suppress(OSError):
            while rest:
                select.select([], [self._file], [])
                rest = rest[os.write(self._file.fileno(), rest) :]

    def run_input_thread(self) -> None:
        parser, decoder = AltFilteringParser(), codecs.getincrementaldecoder("utf-8")(errors="ignore")
        while not self.exit_event.is_set():
            if select.select([self.fileno], [], [], _POLL_SECONDS)[0]:
                if not (received := self._read_input()):  # under nohup or setsid, no signal tells of a hang-up
                    self.send_message(ExitApp())
                    return
                for event in parser.feed(text) if (text := decoder.decode(received)) else ():
                    self.process_message(event)
            for event in parser.tick():
                self.process_message(event)

    def _read_input(self) -> bytes:
        try:
            return os.read(self.fileno, 4096)
        except OSError:
            return b""

    def _get_terminal_size(self) -> tuple[int, int]:
        """Not from COLUMNS and LINES, which stay as they were when the window is resized."""
        try:
            columns, rows = os.get_terminal_size(self.fileno)
        except OSError:
            columns = rows = 0
        return columns or 80, rows or 24
