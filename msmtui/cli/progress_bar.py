"""The progress bar of a long command. It appears on standard error, and only if that is a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from engine.core.kernels import get_compilation_status
from engine.core.progress import use_progress_listener
from msmtui.charts.escaping import escape_control_characters

_DELAY_SECONDS = 0.6  # shorter work shows no bar, and does not import rich.progress
_REFRESH_SECONDS = 0.1


class _ProgressThread(threading.Thread):
    """Polls the latest report. It is a thread because compiling a kernel makes no progress reports."""

    def __init__(self) -> None:
        super().__init__(name="progress", daemon=True)
        self.finished = threading.Event()
        self._report: tuple[str, float | None] = ("", None)

    def on_progress(self, task: str, fraction: float | None) -> None:
        self._report = task, fraction

    def run(self) -> None:
        if self.finished.wait(_DELAY_SECONDS):
            return
        while not self._get_report()[0]:
            if self.finished.wait(_REFRESH_SECONDS):
                return
        self._draw_until_finished()

    def _get_report(self) -> tuple[str, float | None]:
        status = get_compilation_status()
        return (status, None) if status else self._report

    def _draw_until_finished(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn("{task.percentage:>3.0f}%"),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with progress:
            progress.console.show_cursor()  # a signal can end the process before Rich restores the cursor
            task_id = progress.add_task("", total=None)
            while not self.finished.is_set():
                description, fraction = self._get_report()
                progress.tasks[0].total = None if fraction is None else 1  # `update` cannot set it back to None
                description = escape_control_characters(description)
                progress.update(task_id, description=description, completed=fraction or 0, refresh=True)
                self.finished.wait(_REFRESH_SECONDS)


@contextmanager
def show_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    thread = _ProgressThread()
    thread.start()
    try:
        with use_progress_listener(thread.on_progress):
            yield
    finally:
        thread.finished.set()
        thread.join()
