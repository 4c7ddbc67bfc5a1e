"""numba's on-disk cache, with every read or write failure treated as a cache miss.

It is separate from `kernels` because it imports numba, which must stay off the start-up path.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile


class KernelCache(FunctionCache):
    """The constructor raises RuntimeError if no cache directory is writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source_stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _ChecksummedCacheFile(self.cache_path, f"sha256-{self._impl.filename_base}", source_stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # Unpickling corrupt data can raise any exception type.
            with suppress(OSError):
                self.flush()  # Saving reads the index first, so a corrupt index must be replaced.
            return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compile_result)


class _ChecksummedCacheFile(IndexDataCacheFile):
    """Verifies an entry before LLVM loads it, because corrupt object code crashes the process.

    numba writes the index before the data file, without a lock. After a failed write or a race between processes, the
    index can point to the code of another signature or source version, so each entry also stores both of those.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump((key, self._source_stamp, data))
        super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        if (entry := super().load(key)) is None:
            return None
        checksum, payload = entry
        if hashlib.sha256(payload).digest() != checksum:
            return None
        stored_key, source_stamp, data = pickle.loads(payload)
        return data if (stored_key, source_stamp) == (key, self._source_stamp) else None
