"""Parallel maps over independent tasks. The results are the same on any number of threads and on a cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from engine.core.cpu_allocation import THREAD_POOL_VARIABLES, get_allocated_cpu_count
from engine.core.progress import send_heartbeat

if TYPE_CHECKING:
    from numpy.random import Generator

type TaskExecutor = Callable[..., Iterator[Any]]  # has the signature of `map_tasks`

_THREAD_NAME_PREFIX = "engine-worker"
_POLL_INTERVAL_SECONDS = 0.05
_thread_limit: int | None = None
_executor: TaskExecutor | None = None
_is_serial = ContextVar("is_serial", default=False)


def get_thread_count() -> int:
    """Return 1 inside `run_serially`, else the count given to `limit_threads`, else the allocated CPU count."""
    return 1 if _is_serial.get() else _thread_limit or get_allocated_cpu_count()


def limit_threads(count: int) -> None:
    """Limit this module's thread pool and those of BLAS and OpenMP, whether their libraries are loaded yet or not."""
    from threadpoolctl import threadpool_limits

    global _thread_limit
    _thread_limit = count
    os.environ.update(dict.fromkeys(THREAD_POOL_VARIABLES, str(count)))
    threadpool_limits(count)


def run_serially[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call `function`, with any nested `map_in_threads` or `run_concurrently` confined to the calling thread."""
    with _is_serial.set(True):
        return function(*arguments)


def create_task_rng(seed: int, *index: int) -> Generator:
    """Return a random generator that depends only on `seed` and the task's `index`, and not on the worker."""
    import numpy as np  # Deferred, so that `limit_threads` can run before BLAS starts its threads.

    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=index))


def map_in_threads[T](function: Callable[..., T], tasks: Iterable[Any], *shared: Any) -> Iterator[T]:
    """Yield `function(task, *shared)` for each task, in order, computed on this process's thread pool.

    The number of pending tasks is bounded, so memory use is constant and closing the iterator stops the work.
    """
    if _should_run_inline():
        return (function(task, *shared) for task in tasks)
    thread_count = get_thread_count()
    futures = (_get_pool(thread_count).submit(function, task, *shared) for task in tasks)
    return collect_in_order(futures, max_pending=thread_count + 1)


def run_concurrently[T](function: Callable[..., T], first: Any, second: Any) -> tuple[T, T]:
    """Return `function(first)` and `function(second)`, for tasks of a few milliseconds.

    The first runs on the calling thread, which saves two thread wake-ups compared with `map_in_threads`.
    """
    if _should_run_inline():
        return function(first), function(second)
    future = _get_pool(get_thread_count()).submit(function, second)
    try:
        return function(first), next(collect_in_order(iter([future]), max_pending=1))
    finally:
        future.cancel()


def map_tasks[T](function: Callable[..., T], tasks: Iterable[Any], *shared: Any) -> Iterator[T]:
    """Like `map_in_threads`, but on the cluster if one is connected. `function` and all arguments must be picklable."""
    return (_executor or map_in_threads)(function, tasks, *shared)


@contextmanager
def use_executor(executor: TaskExecutor) -> Iterator[None]:
    """Route `map_tasks` to `executor`, on all threads, for the duration of the block."""
    global _executor
    _executor = executor
    try:
        yield
    finally:
        _executor = None


def collect_in_order[T](
    submissions: Iterator[Future[T]], max_pending: int, on_wait: Callable[[], object] = lambda: None
) -> Iterator[T]:
    """Yield the result of each future of the lazy `submissions`, of which at most `max_pending` exist at a time.

    `on_wait` is called once per poll interval while waiting. Closing the iterator cancels the pending futures.
    """
    pending = deque(islice(submissions, max_pending))
    try:
        while pending:
            while not _poll_future(pending[0]):
                send_heartbeat()
                on_wait()
            result = pending.popleft().result()
            pending.extend(islice(submissions, 1))
            yield result
    finally:
        for future in pending:
            with suppress(Exception):  # A Dask future raises if its scheduler is unreachable.
                future.cancel()


def _should_run_inline() -> bool:
    """A pool thread that waited for other tasks of its own pool could deadlock."""
    return get_thread_count() == 1 or threading.current_thread().name.startswith(_THREAD_NAME_PREFIX)


def _poll_future(future: Future[Any]) -> bool:
    """Return whether `future` is done, after waiting for at most one poll interval."""
    with suppress(TimeoutError):
        future.exception(timeout=_POLL_INTERVAL_SECONDS)
    return future.done()


@cache
def _get_pool(thread_count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count, thread_name_prefix=_THREAD_NAME_PREFIX)


def _reset_after_fork() -> None:
    """A forked child has neither the pool's threads nor the Dask client's, so it would wait for them forever."""
    global _executor
    _executor = None
    _get_pool.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
