"""An LRU cache of results, keyed by function and arguments and limited in bytes, and incremental results in it."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.core.errors import InputError

MAX_CACHE_BYTES = 400_000_000
MAX_CACHE_ENTRIES = 200


@dataclass(eq=False)
class Stream[T]:
    """A generator of successively refined results. `value` is the latest, or None before the first."""

    start: Callable[[], Iterator[T]]
    value: T | None = None
    done: bool = False
    error: InputError | None = None
    _results: Iterator[T] | None = None

    def compute_next(self) -> None:
        results, self._results = self._results or self.start(), None  # a canceled generator is restarted
        try:
            self.value = next(results)
            self._results = results
        except StopIteration:
            self.done = True
        except InputError as error:
            self.error, self.done = error, True


class ResultCache:
    def __init__(self) -> None:
        self.is_blocking = True  # `get_stream` runs a stream to completion, as a command requires
        self.pending_streams: list[Stream[Any]] = []  # the unfinished streams of the page on screen
        self._results: OrderedDict[Hashable, Any] = OrderedDict()
        self._current_page_keys: set[Hashable] = set()

    def __contains__(self, key: Hashable) -> bool:
        """Return whether a result is cached for `key`. A cached error does not count."""
        return key in self._results and not isinstance(self._results[key], InputError)

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._results:
            try:
                self._results[key] = compute()
            except InputError as error:  # cached too, since a failure can take as long as a result
                self._results[key] = error.with_traceback(None)
        self._results.move_to_end(key)
        self._current_page_keys.add(key)
        result: T = self._results[key]
        if isinstance(result, InputError):
            raise type(result)(*result.args)
        return result

    def get_stream[T](self, key: Hashable, start: Callable[[], Iterator[T]]) -> Stream[T]:
        stream = self.get_or_compute(key, lambda: Stream(start))
        while self.is_blocking and not stream.done:
            stream.compute_next()
        if stream.error:
            raise type(stream.error)(*stream.error.args)
        if not stream.done and stream not in self.pending_streams:
            self.pending_streams.append(stream)
        return stream

    @contextmanager
    def wait_for_streams(self) -> Iterator[None]:
        """Make `get_stream` block within the context, so that streams give their final results."""
        was_blocking, self.is_blocking = self.is_blocking, True
        try:
            yield
        finally:
            self.is_blocking = was_blocking

    def begin_page(self) -> None:
        self.pending_streams = []
        self._current_page_keys = set()

    def evict_entries(self) -> None:
        """Evict the least recently used results beyond the limits, except those that the current page uses.

        Sizes are measured now and not on insertion, because a model grows as it caches its factorizations.
        """
        visited_ids: set[int] = set()
        total_bytes = 0
        for age, (key, result) in enumerate(reversed(list(self._results.items()))):
            if key in self._current_page_keys:
                _estimate_size((key, result), visited_ids)
            elif age >= MAX_CACHE_ENTRIES or total_bytes > MAX_CACHE_BYTES:
                del self._results[key]
            else:
                total_bytes += _estimate_size((key, result), visited_ids)


def _estimate_size(value: Any, visited_ids: set[int], depth: int = 7) -> int:
    if id(value) in visited_ids or depth == 0 or callable(value):
        return 0
    visited_ids.add(id(value))
    if isinstance(value, np.ndarray):
        return 0 if isinstance(value, np.memmap) else value.nbytes
    if isinstance(value, tuple | list):  # extrapolated from a sample, since there can be thousands of trajectories
        sample = value[:: len(value) // 16 + 1]
        return sum(_estimate_size(item, visited_ids, depth - 1) for item in sample) * len(value) // max(1, len(sample))
    parts = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return sum(_estimate_size(part, visited_ids, depth - 1) for part in parts.values())
