"""Streaming of plain or gzip-compressed text in blocks of complete lines, within the size limits."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from engine.core.errors import InputError
from engine.core.progress import report_progress
from engine.io.limits import MAX_LINE_BYTES, MAX_TEXT_BYTES, check_byte_count

_BLOCK_SIZE = 1 << 20
_NOT_TEXT_MESSAGE = "The file is neither UTF-8 text nor a supported binary format. If it is text, save it as UTF-8."


def iter_text_blocks(path: Path) -> Iterator[str]:
    """Yield the decoded content of `path`. Every block but the last ends with a newline."""
    size = path.stat().st_size
    check_byte_count(size, MAX_TEXT_BYTES)
    try:
        with path.open("rb") as file:
            for block in iter_byte_blocks(gzip.GzipFile(fileobj=file) if is_gzip(path) else file):
                report_progress(
                    f"Reading {path.name}", min(1.0, file.tell() / size) if size and file.seekable() else None
                )
                yield decode_block(block)
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise InputError("The file is truncated, corrupt or not in gzip format.") from None


def iter_byte_blocks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Yield the rest of `stream` in blocks of about 1 MiB, each extended to the end of its last line."""
    byte_count = 0
    while block := stream.read(_BLOCK_SIZE):
        line_remainder = stream.readline(MAX_LINE_BYTES)
        if len(line_remainder) == MAX_LINE_BYTES:
            raise InputError(f"A line exceeds the limit of {MAX_LINE_BYTES >> 20} MiB, or the file is not text.")
        byte_count += len(block) + len(line_remainder)
        check_byte_count(byte_count, MAX_TEXT_BYTES)
        yield block + line_remainder


def decode_block(block: bytes) -> str:
    """Decode UTF-8, without a byte-order mark and with every line ending converted to a line feed."""
    if b"\0" in block:
        raise InputError(_NOT_TEXT_MESSAGE)
    try:
        return io.TextIOWrapper(io.BytesIO(block), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(_NOT_TEXT_MESSAGE) from None


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
