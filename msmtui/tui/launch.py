"""Runs the app, and keeps unsaved work however it ends."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from msmtui.tui.garbage_collection import pause_garbage_collection
from msmtui.tui.output_capture import capture_library_output

if TYPE_CHECKING:
    from msmtui.session.session import Session

_STOP_SECONDS = 0.3


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def launch_app(start: Callable[[], Session], display_choices: Mapping[str, str | None]) -> None:
    from msmtui.output.preferences import resolve_display_options, save_preferences

    save_preferences(**display_choices)
    display_options = resolve_display_options(**display_choices)
    with pause_garbage_collection():
        import asyncio

        from msmtui.tui.app import ExplorerApp

    app = ExplorerApp(start, display_options)
    # Closing the event loop resets the app's signal handlers, so it stays open until the recovery file is written.
    with _preserve_signal_handlers(), asyncio.Runner() as runner:
        try:
            with capture_library_output():
                error = app.run(loop=runner.get_loop())
        finally:
            for number in _get_exit_signals():
                signal.signal(number, signal.SIG_IGN)
            app.worker.request_stop()
            if app.worker.is_alive():
                app.worker.join(_STOP_SECONDS)
            _save_unsaved_work(app.worker.session)
            gc.unfreeze()
    if error:
        raise error
    if app.return_code:  # Textual has printed the traceback
        sys.exit(app.return_code)


def _get_exit_signals() -> tuple[signal.Signals, ...]:
    """Empty on any thread but the main one, which alone may set signal handlers."""
    from engine.io.atomic_write import TERMINATION_SIGNALS

    return (signal.SIGINT, *TERMINATION_SIGNALS) if threading.current_thread() is threading.main_thread() else ()


@contextmanager
def _preserve_signal_handlers() -> Iterator[None]:
    handlers = {number: signal.getsignal(number) for number in _get_exit_signals()}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def _save_unsaved_work(session: Session | None) -> None:
    if session is None:
        return
    from msmtui.session import recovery

    recovery.wait_for_pending_write()  # Opening another input writes a recovery file on the solver thread.
    if not (session.finished or session.tour) and recovery.has_unsaved_changes(session.history):
        _print_status("Writing a recovery file...")
        _print_status(recovery.write_recovery_file(session.last_valid_entry))


def _print_status(message: str) -> None:
    with suppress(OSError):  # After SIGHUP, the terminal is closed.
        print(message, file=sys.stderr)
