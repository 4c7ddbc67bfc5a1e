"""Atomic file writes: the target is either complete or unchanged."""

import atexit
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.core.errors import InputError
from engine.core.paths import PathLike, require_path

TERMINATION_SIGNALS = (signal.SIGTERM, signal.SIGHUP) if os.name == "posix" else (signal.SIGTERM,)
_partial_files: dict[Path, int] = {}  # the ID of the process that writes each, since a forked child inherits this


@contextmanager
def write_atomically(path: PathLike, force: bool = False) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    The block creates the file, so not even SIGKILL leaves one behind during a computation that precedes the write.
    """
    require_path(path, "`path`")
    target = Path(os.path.realpath(Path(path).expanduser()))
    temporary = target.with_name(f".partial-{os.urandom(6).hex()}{Path(path).suffix}")
    try:
        _check_target(path, target, force)
        tempfile.TemporaryFile(dir=target.parent).close()  # Fail early if the directory is not writable.
        with _remove_on_exit(temporary):
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            _check_target(path, target, force)  # Another program may have created it since the first check.
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except InputError as error:
        raise type(error)(str(error).replace(str(temporary), str(path))) from None
    except OSError as error:
        raise InputError(
            f"{path}: The file cannot be written ({error.strerror or error}). Nothing was changed."
        ) from None


@atexit.register
def remove_partial_files() -> None:
    """Delete the temporary files of unfinished writes on any thread. Call it before `os._exit`."""
    for path, process_id in _partial_files.copy().items():
        if process_id == os.getpid():
            with suppress(OSError):
                path.unlink()


@contextmanager
def _remove_on_exit(path: Path) -> Iterator[None]:
    """Delete `path` when the block ends or a signal terminates the process. Existing signal handlers are preserved."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    signals = [
        number for number in TERMINATION_SIGNALS if is_main_thread and signal.getsignal(number) == signal.SIG_DFL
    ]
    _partial_files[path] = os.getpid()
    try:
        for number in signals:
            signal.signal(number, _remove_files_and_terminate)
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        del _partial_files[path]
        for number in signals:
            signal.signal(number, signal.SIG_DFL)


def _remove_files_and_terminate(signal_number: int, _frame: object) -> None:
    remove_partial_files()
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
    os._exit(128 + signal_number)  # Process 1 of a container ignores signals that have the default action.


def _check_target(path: object, target: Path, force: bool) -> None:
    if not target.parent.is_dir():
        raise InputError(f"{path}: There is no directory {target.parent}.")
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: The path is a directory or a device, not a file.")
    if target.exists() and not force:
        raise InputError(f"{path} already exists. Specify `force=True` to replace it.")
