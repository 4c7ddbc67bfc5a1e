"""Limit BLAS to one thread inside tasks that already occupy all cores.

BLAS threads spin-wait, so on a busy machine they make a sequence of small matrix products several times slower.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from typing import Any

MIN_STATES_FOR_BLAS_THREADS = 700  # multithreading gives little speedup on a smaller dense matrix
_lock = threading.Lock()
_holder_count = 0
_active_limit = ExitStack()


@contextmanager
def use_single_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread. The limit is process-wide, so it is reference-counted across callers."""
    global _holder_count
    with _lock:
        if not _holder_count:
            controller = _get_controller(with_scipy="scipy.linalg.lapack" in sys.modules)
            _active_limit.enter_context(controller.limit(limits=1, user_api="blas"))
        _holder_count += 1
    try:
        yield
    finally:
        with _lock:
            _holder_count -= 1
            if not _holder_count:
                _active_limit.close()


def iterate_with_single_blas_thread[T](steps: Iterator[T]) -> Iterator[T]:
    """Advance `steps` under the limit. It is released between steps, since a generator may never be resumed."""
    while True:
        with use_single_blas_thread():
            step = list(islice(steps, 1))
        if not step:
            return
        yield step[0]


@cache
def _get_controller(with_scipy: bool) -> Any:
    """A controller covers only libraries that are already loaded. `with_scipy` keys the cache on SciPy's own BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


if hasattr(os, "register_at_fork"):  # A forked child must not inherit the lock while another thread holds it.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
