"""The one thread that computes. It applies every input in order, and draws only the latest result."""

import threading
import time
from collections import deque
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from engine.core.progress import Cancelled, use_progress_listener
from msmtui.charts.display_options import DisplayOptions
from msmtui.tui.garbage_collection import pause_garbage_collection
from msmtui.tui.messages import Finished, Frame, Input, Key, MouseInput, Output, Paste, Progress, Resize
from msmtui.views import load_all_views

if TYPE_CHECKING:
    from msmtui.session.session import Session
    from msmtui.tui.screen import RenderedScreen

_ESCAPE = Key("escape")
# These leave the page that is being computed, so they need not wait for it.
_PAGE_CHANGING_KEYS = {Key(key) for key in "1234567890vVouq[]"}
_CANCEL_DELAY_SECONDS = 0.15
_REDRAW_SECONDS = 0.1
_TICK_SECONDS = 0.1
_PAINT_SECONDS = 0.05
_TRIM_SECONDS = 0.25


class _Superseded(Cancelled):
    """Newer keys have made the computation pointless."""


class Interrupted(Cancelled):
    """The user pressed Esc."""


class SessionWorker(threading.Thread):
    """A daemon, so that quitting never waits for a computation."""

    def __init__(
        self, start: Callable[[], Session], display_options: DisplayOptions, post: Callable[[Output], None]
    ) -> None:
        super().__init__(name="solver", daemon=True)
        self.session: Session | None = None
        self.progress: Progress | None = None  # of the work that the screen is waiting for
        self.painted = threading.Event()  # the app sets it once it has taken a frame
        self._open, self._display_options, self._post = start, display_options, post
        self._inbox: deque[Input] = deque()
        self._wake = threading.Event()
        self._stopping = False
        self._applied = 0
        self._size = Resize(80, 24)
        self._screen: RenderedScreen | None = None
        self._streaming: Progress | None = None
        self._started_at = self._polled_at = self._trimmed_at = time.monotonic()
        self._redraw_at = 0.0
        self._has_new_result = False  # a stream has a result that the page lacks

    def send_input(self, event: Input) -> None:
        self._inbox.append(event)
        self._wake.set()

    def request_stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def run(self) -> None:
        try:
            with pause_garbage_collection():
                import_module("msmtui.tui.screen")
                load_all_views()
            with use_progress_listener(self._on_open_progress):
                self.session = session = self._open()
            session.display_options = self._display_options
            self._process_inputs(session)
            while not (session.finished or self._stopping):
                self._run_iteration(session)
        except Cancelled:
            self._post(Finished())
        except BaseException as error:
            self._post(Finished(error))
        else:
            self._post(Finished())

    def _run_iteration(self, session: Session) -> None:
        if time.monotonic() > self._trimmed_at + _TRIM_SECONDS:
            session.workspace.cache.evict_entries()
            self._trimmed_at = time.monotonic()
        if self._inbox:
            self._process_inputs(session)
        elif session.is_streaming and not session.playing:
            self._advance_stream(session)
        else:
            self._wait_for_input(session)

    def _process_inputs(self, session: Session) -> None:
        """Apply what is waiting, then build and draw the page."""
        try:
            with use_progress_listener(self._on_apply_progress):
                self._apply_queued_inputs(session)
            if not (session.has_overlay or session.finished):
                with use_progress_listener(self._on_build_progress):
                    session.refresh_page()
                self._has_new_result = False
        except _Superseded:
            return
        except Cancelled:
            session.cancel_page()
        if not (session.finished or self._stopping):
            self._draw_frame(session)

    def _apply_queued_inputs(self, session: Session) -> None:
        self._started_at = time.monotonic()
        for _ in range(len(self._inbox)):
            if session.finished:
                return
            event = self._inbox.popleft()
            self._applied += 1
            with session.report_errors():
                self._apply_input(session, event)

    def _apply_input(self, session: Session, event: Input) -> None:
        from msmtui.session.commands import press_key

        match event:
            case Key(name):
                press_key(session, name)
            case Paste(text) if session.dialog:
                session.dialog.insert_text(" ".join(text.splitlines()))
            case MouseInput() if self._screen:
                session.message = None
                self._screen.handle_click(event)
            case Resize():
                self._size = event

    def _draw_frame(self, session: Session) -> None:
        from msmtui.tui.screen import RenderedScreen

        progress = (self._streaming or Progress("Computing")) if session.is_streaming else None
        with use_progress_listener(
            lambda *_: None
        ):  # a checkpoint in a caption must not serve keys in the middle of a frame
            try:
                self._screen = RenderedScreen(session, self._size.width, self._size.height, progress)
            except Exception as error:
                session.show_error_page(error)
                self._screen = RenderedScreen(session, self._size.width, self._size.height, progress)
        self.painted.clear()
        self._post(Frame(self._screen.lines, session.display_options, self._applied, session.clipboard, bool(progress)))
        session.clipboard = self.progress = None
        self.painted.wait(_PAINT_SECONDS)  # going on at once would keep the GIL from the thread that paints
        # A stream's results are redrawn in at most a quarter of the time, which leaves the rest to the stream.
        now = time.monotonic()
        self._redraw_at = now + max(_REDRAW_SECONDS, min(3 * (now - self._started_at), 1))

    def _advance_stream(self, session: Session) -> None:
        stream = session.next_stream

        def on_stream_progress(task: str, fraction: float | None) -> None:
            """Keys are served from inside the stream's computation, which then goes on where it was."""
            self._streaming = Progress(task, fraction)
            is_due = time.monotonic() > self._redraw_at and not session.has_overlay
            if self._inbox or (is_due and self._has_new_result):
                self._process_inputs(session)
            elif is_due:
                self._started_at = time.monotonic()
                self._draw_frame(session)
            if self._stopping or session.finished or session.paused or not session.is_stream_pending(stream):
                raise _Superseded

        try:
            with use_progress_listener(on_stream_progress):
                session.advance_stream(stream)
        except _Superseded:
            self._streaming = None
            return
        self._has_new_result = True
        if stream.done:
            self._streaming = None
        if stream.done or time.monotonic() > self._redraw_at:
            self._process_inputs(session)

    def _wait_for_input(self, session: Session) -> None:
        from msmtui.workspace.watcher import POLL_SECONDS

        due = self._started_at + _TICK_SECONDS if session.playing else self._polled_at + POLL_SECONDS
        if self._wake.wait(max(0, due - time.monotonic()) if session.playing or session.watcher else None):
            self._wake.clear()
            return
        if session.playing:
            session.advance_animation()
            self._process_inputs(session)
            return
        self._polled_at = time.monotonic()
        if session.poll_files():
            self._process_inputs(session)

    def _on_open_progress(self, task: str, fraction: float | None) -> None:
        if Key("q") in list(self._inbox):
            raise Cancelled
        self._on_apply_progress(task, fraction)

    def _on_build_progress(self, task: str, fraction: float | None) -> None:
        self._on_apply_progress(task, fraction)
        if time.monotonic() > self._started_at + _CANCEL_DELAY_SECONDS and not _PAGE_CHANGING_KEYS.isdisjoint(
            list(self._inbox)
        ):
            raise _Superseded

    def _on_apply_progress(self, task: str, fraction: float | None) -> None:
        if self._stopping:
            raise _Superseded
        if time.monotonic() > self._started_at + _CANCEL_DELAY_SECONDS and _ESCAPE in (waiting := list(self._inbox)):
            for event in waiting[: waiting.index(_ESCAPE) + 1]:
                self._inbox.popleft()
                self._applied += 1
                self._size = event if isinstance(event, Resize) else self._size
            raise Interrupted
        self.progress = Progress(task, fraction)
