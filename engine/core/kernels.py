"""Decorators for numba kernels, which compile lazily and are cached on disk."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from typing import Any, cast

from engine.core.progress import report_progress

_active_compilations: list[object] = []  # on all threads


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with numba on its first call. The code is cached on disk, and releases the GIL.

    Kernels are serial. `engine.core.parallel` distributes them over threads, which is safe on every threading layer.
    """
    return cast(F, _LazyKernel(function, fastmath=False))


def fastmath_kernel[F: Callable[..., Any]](function: F) -> F:
    """Like `kernel`, but sums may be reassociated for vectorization. NaN and infinite values are undefined behavior."""
    return cast(F, _LazyKernel(function, fastmath=True))


def get_compilation_status() -> str:
    """Return a status message while a kernel is being compiled (not loaded from the cache), and "" otherwise."""
    return "Compiling, which happens only once…" if _active_compilations else ""


class _LazyKernel:
    """Defers importing numba to the first call, since the import takes longer than most small jobs."""

    def __init__(self, function: Callable[..., Any], fastmath: bool) -> None:
        self._function = function
        self._fastmath = fastmath
        update_wrapper(self, function)

    @cached_property
    def _dispatcher(self) -> Any:
        from engine.core.kernel_cache import KernelCache

        numba = _import_numba()
        # No kernel is passed as a C callback, and that wrapper accounts for a fifth of the compilation time.
        compiler = numba.njit(nogil=True, fastmath=self._fastmath, error_model="numpy", no_cfunc_wrapper=True)
        dispatcher = compiler(self._function)
        try:
            dispatcher._cache = KernelCache(self._function)
        except OSError, RuntimeError:  # neither the installation directory nor the home directory is writable
            with suppress(OSError, RuntimeError):
                os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = str(_create_private_cache_directory())
                dispatcher._cache = KernelCache(self._function)
        return dispatcher

    @property
    def _numba_type_(self) -> Any:
        """The attribute by which numba types this object when another kernel calls it."""
        return self._dispatcher._numba_type_

    def __call__(self, *args: Any) -> Any:
        if "numba" not in sys.modules:
            report_progress("Loading kernels")
        return self._dispatcher(*args)

    def __reduce__(self) -> str:
        return self._function.__name__


@cache
def _import_numba() -> Any:
    """Import numba, and register the compilation listener and the fork handlers."""
    import numba
    from numba.core import event
    from numba.core.compiler_lock import global_compiler_lock

    class CompilationListener(event.Listener):
        def on_start(self, event: object) -> None:
            _active_compilations.append(event)

        def on_end(self, _: object) -> None:
            del _active_compilations[-1:]

    event.register("numba:compile", CompilationListener())
    if hasattr(os, "register_at_fork"):
        # A child that is forked while another thread compiles would inherit a lock that is never released.
        lock = global_compiler_lock
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return numba


def _create_private_cache_directory() -> Path:
    """Return a per-user temporary directory. Cached code is executed, so no other user may have access to it."""
    if os.name != "posix":
        raise PermissionError("The owner of a directory cannot be verified on this platform.")
    directory = Path(tempfile.gettempdir(), f"msmtui-kernels-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if directory.is_symlink() or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{directory} is a symbolic link, or is accessible to another user.")
    return directory
