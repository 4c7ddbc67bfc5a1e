"""Progress reporting and cooperative cancellation of long computations."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

type ProgressListener = Callable[[str, float | None], None]  # receives the arguments of `report_progress`

_DEFAULT_REPORT = "Computing", None
_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)
_last_report: ContextVar[tuple[str, float | None]] = ContextVar("last_report", default=_DEFAULT_REPORT)


class Cancelled(BaseException):
    """Raised by a listener to cancel the computation. Like KeyboardInterrupt, `except Exception` does not catch it."""


def report_progress(task: str, fraction: float | None = None) -> None:
    """Pass the description `task` ("Counting transitions") and the completed `fraction` to the listener, if any.

    Long loops call this about every 50 ms, since the listener can cancel only here.
    """
    if listener := _listener.get():
        _last_report.set((task, fraction))
        listener(task, fraction)


def send_heartbeat() -> None:
    """Repeat the last report. For low-level code that must be cancellable, but has no description of the task."""
    report_progress(*_last_report.get())


@contextmanager
def use_progress_listener(listener: ProgressListener) -> Iterator[None]:
    """Send the reports of the current context to `listener` for the duration of the block."""
    with _listener.set(listener), _last_report.set(_DEFAULT_REPORT):
        yield


def run_to_completion[T](refinements: Iterable[T]) -> T:
    """Exhaust a stream of intermediate results, and return the last."""
    return deque(refinements, maxlen=1).pop()
