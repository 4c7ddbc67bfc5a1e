"""Keeps output from queuing up on a slow link, where the screen would fall ever further behind the keys."""

import os
import time

_LINK_BYTES_PER_SECOND = 115_000  # 1 Mbit/s, less what SSH and TCP add
_SLICE_BYTES = 3_000


class RateLimiter:
    def __init__(self) -> None:
        self._is_remote = "SSH_CONNECTION" in os.environ
        self._free_at = 0.0

    @property
    def chunk_size(self) -> float:
        """About how much to write at once."""
        return _SLICE_BYTES if self._is_remote else float("inf")

    def record_write(self, text: str) -> None:
        if self._is_remote:
            self._free_at = max(self._free_at, time.monotonic()) + len(text.encode()) / _LINK_BYTES_PER_SECOND

    def get_delay(self) -> float:
        """One slice may be on its way while the next is written."""
        return self._free_at - time.monotonic() - _SLICE_BYTES / _LINK_BYTES_PER_SECOND
