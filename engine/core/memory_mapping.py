"""Memory-mapped arrays that are safe against changes to their source file.

Reading a mapped page raises SIGBUS if the file has been truncated, which is the first step of `np.save`. The mapping
is therefore of an unlinked temporary copy, which no other process can modify and which is deleted on exit.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.progress import report_progress

_RESERVED_DESCRIPTOR_COUNT = 128
_COPY_BLOCK_SIZE = 1 << 20
_MAX_SLICE_STEP = 32  # A slice is read with the items that it skips, so a sparser one is cheaper to send by value.


class FileSignature(NamedTuple):
    """File metadata that changes whenever the file is modified or replaced."""

    inode: int
    size: int
    mtime_ns: int


class SourceFileError(InputError):
    """The source file of an array has changed or cannot be read."""


# For each mapping, the signature of its source file when it was copied.
_source_signatures: WeakKeyDictionary[object, FileSignature] = WeakKeyDictionary()


def get_file_signature(file: Path | int) -> FileSignature:
    """Return the signature of a path or a file descriptor."""
    status = os.stat(file)  # noqa: PTH116
    return FileSignature(status.st_ino, status.st_size, status.st_mtime_ns)


def reserve_file_descriptor() -> bool:
    """Return whether one more file can be mapped. Each holds a descriptor, so the soft limit is raised if needed."""
    import resource

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    required_count = len(_source_signatures) + _RESERVED_DESCRIPTOR_COUNT
    if required_count > soft_limit != resource.RLIM_INFINITY:
        try:
            resource.setrlimit(resource.RLIMIT_NOFILE, (required_count, hard_limit))
        except ValueError, OSError:
            return False
    return True


def map_array(stream: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...], order: Any) -> Array | None:
    """Map a private copy of the array at the position of `stream`. Return None if the copy cannot be written."""
    offset = stream.tell()
    with ExitStack() as stack:
        with require_unchanged(stream) as signature:
            copy = _copy_to_temporary_file(stream, signature.size, stack)
        stream.seek(offset)
        if copy is None:
            return None
        mapped = np.memmap(copy, dtype, "r", offset, shape, order)
    mapped.filename = str(Path(stream.name).resolve())  # the path that Dask workers read  # type: ignore[misc]
    _source_signatures[mapped.base] = signature
    return mapped


@contextmanager
def require_unchanged(stream: IO[bytes]) -> Iterator[FileSignature]:
    """Raise SourceFileError if the file is modified during the block."""
    signature = get_file_signature(stream.fileno())
    yield signature
    if get_file_signature(stream.fileno()) != signature:
        raise SourceFileError("The file changed while it was being read. Try again, or watch it for changes.")


def get_copy_directory() -> str:
    return os.environ.get("TMPDIR") or "/var/tmp"  # /tmp is often a tmpfs, which uses memory


def find_memmap(array: Any) -> Any:
    """Return the read-only np.memmap that `array` is a view of, or None."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if isinstance(array, np.memmap) and array.mode == "r" and array.filename else None


@dataclass(frozen=True)
class FileSlice:
    """The location of a vector in a file, from which another process can read it without mapping the file."""

    path: str
    signature: FileSignature
    offset: int  # in bytes
    dtype: np.dtype[Any]
    length: int
    step: int  # in items

    @classmethod
    def from_vector(cls, vector: Array) -> FileSlice | None:
        """Return None unless `vector` is a view, with a small step, of a mapping whose source file is unchanged."""
        step, remainder = divmod(vector.strides[0], vector.itemsize)
        if (mapped := find_memmap(vector)) is None or remainder or not 0 < step <= _MAX_SLICE_STEP:
            return None
        try:
            signature = get_file_signature(mapped.filename)
        except OSError:
            return None
        if _source_signatures.get(mapped.base, signature) != signature:  # The caller's own mappings are not recorded.
            return None
        offset = mapped.offset + vector.ctypes.data - mapped.ctypes.data
        return cls(str(mapped.filename), signature, offset, vector.dtype, len(vector), step)

    def read_vector(self) -> Array:
        """Return the vector. Raise SourceFileError if this process cannot read the file, or its signature differs."""
        item_count = max(0, (self.length - 1) * self.step + 1)
        try:
            with Path(self.path).open("rb") as stream:
                items = np.fromfile(stream, self.dtype, item_count, offset=self.offset)
                is_unchanged = get_file_signature(stream.fileno()) == self.signature
        except OSError as error:
            raise SourceFileError(f"{self.path}: The file cannot be read ({error.strerror or error}).") from None
        if not is_unchanged or len(items) < item_count:
            raise SourceFileError(f"{self.path}: The file changed after it was opened.")
        return np.ascontiguousarray(items[:: self.step])


def _copy_to_temporary_file(stream: IO[bytes], size: int, stack: ExitStack) -> IO[bytes] | None:
    """Return an unlinked copy of `stream`, or None if it cannot be written or would fill half the free space."""
    directory = get_copy_directory()
    try:
        if shutil.disk_usage(directory).free < 2 * size:
            return None
        copy = stack.enter_context(tempfile.TemporaryFile(buffering=0, dir=directory))  # noqa: SIM115
        stream.seek(0)
        while block := stream.read(_COPY_BLOCK_SIZE):
            report_progress(f"Reading {Path(stream.name).name}", copy.tell() / size)
            if copy.write(block) < len(block):
                return None
    except OSError:
        return None
    return copy
