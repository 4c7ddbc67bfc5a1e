"""A size-limited disk cache of features. Any failure to read or write an entry is treated as a cache miss."""

import hashlib
import json
import os
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from platformdirs import user_cache_path

from engine.core.arrays import Array

MAX_CACHE_BYTES = 2_000_000_000
_FORMAT_VERSION = 3  # increment it whenever the same inputs give different features or metadata


def compute_key(path: Path, *parameters: Any) -> str:
    """Return a key that depends on `parameters`, and changes whenever the file at `path` does."""
    # The change time is updated even when a tool rewrites a file and restores its modification time.
    status = path.stat()
    return compute_digest(
        [_FORMAT_VERSION, str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, *parameters]
    )


def compute_digest(values: list[Any]) -> str:
    """Return a digest of JSON values and arrays."""
    return hashlib.sha256(json.dumps(values, default=_summarize_array).encode()).hexdigest()


def load_entry[T](key: str, metadata_type: type[T]) -> tuple[Array, T] | None:
    """Return the array and the validated metadata under `key`, or None. A hit marks the entry as recently used."""
    path = _get_cache_directory() / f"{key}.npz"
    try:
        with path.open("rb") as file, np.load(file) as archive:
            entry = archive["values"], msgspec.convert(json.loads(archive["metadata"].item()), metadata_type)
    except OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, msgspec.ValidationError:
        return None
    with suppress(OSError):
        os.utime(path)
    return entry


def store_entry(key: str, values: Array, metadata: object) -> None:
    """Write an entry atomically, readable only by its owner."""
    if values.nbytes > MAX_CACHE_BYTES:
        return
    directory = _get_cache_directory()
    # msgspec's own JSON encoder supports neither NaN (an invalid cell) nor surrogates (a path that is not UTF-8).
    metadata_json = json.dumps(msgspec.to_builtins(metadata))
    with suppress(OSError):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, temporary_path = tempfile.mkstemp(dir=directory)
        try:
            with os.fdopen(descriptor, "wb") as file:
                np.savez(file, values=values, metadata=metadata_json)
            Path(temporary_path).replace(directory / f"{key}.npz")
        finally:
            Path(temporary_path).unlink(missing_ok=True)


def evict_entries() -> None:
    """Delete the least recently used entries until the cache is within `MAX_CACHE_BYTES`."""
    with suppress(OSError):
        entries = [(path, path.stat()) for path in _get_cache_directory().iterdir()]
        total_size = 0
        for path, status in sorted(entries, key=lambda entry: -entry[1].st_mtime_ns):
            total_size += status.st_size
            if total_size > MAX_CACHE_BYTES:
                path.unlink()


def _summarize_array(array: Array) -> list[Any]:
    return [array.dtype.str, array.shape, hashlib.sha256(array.tobytes()).hexdigest()]


def _get_cache_directory() -> Path:
    return user_cache_path("msmtui") / "features"
