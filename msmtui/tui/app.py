"""The app. Its thread never computes: it passes inputs to the solver and paints what comes back."""

import asyncio
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from textual import events
from textual.app import App, ComposeResult
from textual.driver import Driver
from textual.message import Message
from textual.screen import Screen

from engine.core.kernels import get_compilation_status
from msmtui.charts.display_options import DisplayOptions
from msmtui.tui.canvas import FrameWidget
from msmtui.tui.messages import Finished, Input, Key, MouseInput, Output, Paste, Resize
from msmtui.tui.worker import SessionWorker

if TYPE_CHECKING:
    from msmtui.session.session import Session

_STATUS_SECONDS = 0.08  # a key always has a visible answer within a tenth of a second
_STALE_SECONDS = 0.15


class WorkerOutput(Message):
    def __init__(self, output: Output) -> None:
        super().__init__()
        self.output = output


class ExplorerApp(App[BaseException | None], inherit_bindings=False):
    """It ends with the error that kept its input from opening, if any."""

    ENABLE_COMMAND_PALETTE = False
    TITLE = "msmtui"

    def __init__(self, start: Callable[[], Session], display_options: DisplayOptions) -> None:
        super().__init__(_get_driver_class(), ansi_color=True)
        self.error_console = Console(stderr=True, color_system=None)  # it is held back, and printed as plain text
        self.worker = SessionWorker(start, display_options, self._post_output)
        self.canvas = FrameWidget(display_options, self._write_codes)
        self.inputs_sent = 0
        self.inputs_shown = -1
        self._waiting_since = time.monotonic()
        self._is_streaming = False
        self._status_timer: asyncio.TimerHandle | None = None

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self.app_resume_signal.subscribe(self, lambda _: self.canvas.paint_all())
        if threading.current_thread() is threading.main_thread() and os.name == "posix":
            for ending in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(ending, self.exit)

    def on_ready(self) -> None:
        # Only now, with the first frame painted, are NumPy and the views imported.
        self.canvas.show_status("Opening…", stale=False)
        self.worker.start()

    def on_unmount(self) -> None:
        self.worker.request_stop()

    async def on_event(self, event: events.Event) -> None:
        """Inputs are taken here, before Textual routes them, so that they keep their order."""
        match event:
            case events.Key(key="ctrl+c"):
                self.exit()
            case events.Key(key="ctrl+z"):
                self.action_suspend_process()
            case events.Key():
                self._send_key(event)
            case events.Paste():
                self._send_input(Paste(event.text))
            case events.MouseScrollUp() | events.MouseScrollDown():
                self._send_input(
                    MouseInput(event.x, event.y, wheel=1 if isinstance(event, events.MouseScrollUp) else -1)
                )
            case events.MouseDown(button=1) | events.MouseMove(button=1):
                self._send_input(MouseInput(event.x, event.y))
            case events.MouseEvent():
                pass
            case events.Resize():
                self._send_input(Resize(*event.size))
                await super().on_event(event)
                if self.worker.is_alive():
                    self.canvas.paint_all()
            case _:
                await super().on_event(event)

    def on_worker_output(self, message: WorkerOutput) -> None:
        output = message.output
        if isinstance(output, Finished):
            self.exit(output.error)
            return
        self.canvas.show_frame(output)
        self.worker.painted.set()
        self.inputs_shown, self._waiting_since = output.inputs_applied, time.monotonic()
        self._is_streaming = output.is_streaming
        self._schedule_status_update()
        if output.clipboard:
            self._copy_text(output.clipboard)

    def _display(self, screen: Screen[object], renderable: RenderableType | None) -> None:
        """Textual's own repaints are left out. They take several times the painter's bytes, and heed no slow link."""

    def _post_output(self, output: Output) -> None:
        self.post_message(WorkerOutput(output))

    def _write_codes(self, codes: str) -> None:
        if self._driver and self.return_code is None:
            self._driver.write(codes)

    def _send_key(self, event: events.Key) -> None:
        is_character = event.is_printable and event.key != "space"
        self._send_input(Key(str(event.character) if is_character else event.key))

    def _send_input(self, event: Input) -> None:
        was_current = self.inputs_shown == self.inputs_sent
        self.inputs_sent += 1
        self.worker.send_input(event)
        if was_current or self._status_timer is None:
            self._waiting_since = time.monotonic()
            self._schedule_status_update()

    def _schedule_status_update(self) -> None:
        if self._status_timer:
            self._status_timer.cancel()
        if self.inputs_shown < self.inputs_sent or self._is_streaming:
            self._status_timer = asyncio.get_running_loop().call_later(_STATUS_SECONDS, self._update_status)

    def _update_status(self) -> None:
        if self.inputs_shown < self.inputs_sent:
            status = (
                get_compilation_status() or self.worker.progress or ("Solving…" if self.worker.session else "Opening…")
            )
            self.canvas.show_status(str(status), stale=time.monotonic() - self._waiting_since >= _STALE_SECONDS)
        elif note := get_compilation_status():
            self.canvas.show_status(note, stale=False)
        self._schedule_status_update()

    def _copy_text(self, text: str) -> None:
        self.copy_to_clipboard(text)
        if "TMUX" in os.environ:  # by default, tmux does not pass a program's copy on
            with suppress(OSError, subprocess.SubprocessError):
                subprocess.run(["tmux", "load-buffer", "-w", "-"], input=text.encode(), capture_output=True, timeout=1)


def _get_driver_class() -> type[Driver] | None:
    if os.name != "posix":
        return None
    from msmtui.tui.driver import FaultTolerantDriver

    return FaultTolerantDriver
