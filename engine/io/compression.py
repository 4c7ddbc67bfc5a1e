"""Decompression of pickles, as `joblib.dump` and `gzip.open` write them."""

from typing import Any

from engine.core.errors import InputError
from engine.io.limits import MAX_TEXT_BYTES, check_byte_count

GZIP_SIGNATURE = b"\x1f\x8b"
_ZFILE_SIGNATURE = b"ZF0x"  # joblib before 0.10: the length in hexadecimal, padded with spaces, then a zlib stream
_ZLIB_SIGNATURES = (GZIP_SIGNATURE, _ZFILE_SIGNATURE, b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_BZIP2_SIGNATURE = b"BZh"
_LZMA_SIGNATURES = (b"\xfd7zXZ", b"\x5d\x00\x00")
_ZSTD_SIGNATURE = b"\x28\xb5\x2f\xfd"
_LZ4_SIGNATURE = b"\x04\x22\x4d\x18"
_ZLIB_OR_GZIP_WBITS = 47  # zlib's code for detecting either header


def has_compression_signature(prefix: bytes) -> bool:
    """Return whether `prefix` starts like a compressed stream. Text can too, as with the heading "x^2"."""
    if prefix.startswith(_LZ4_SIGNATURE):
        raise InputError("LZ4 compression is not supported. Decompress the file with 'lz4 -d'.")
    return prefix.startswith((*_ZLIB_SIGNATURES, _BZIP2_SIGNATURE, *_LZMA_SIGNATURES, _ZSTD_SIGNATURE))


def read_decompressed_prefix(content: bytes) -> bytes:
    """Return the first bytes that `content` encodes; empty if it is not the start of a compressed stream."""
    try:
        return _decompress_stream(content, max_length=8)[0]
    except Exception:  # Each codec has its own exception type.
        return b""


def decompress_bytes(content: bytes) -> bytes:
    """Return the data of one or several concatenated streams, or `content` itself if it is not compressed."""
    parts: list[bytes] = []
    size = 0
    while has_compression_signature(content):
        part, is_complete, content = _decompress_stream(content, max_length=MAX_TEXT_BYTES - size + 1)
        size += len(part)
        check_byte_count(size, MAX_TEXT_BYTES)
        if not is_complete:
            raise InputError("The file is truncated: the compressed stream has no end marker.")
        parts.append(part)
    return b"".join(parts) if parts else content


def _decompress_stream(content: bytes, max_length: int) -> tuple[bytes, bool, bytes]:
    """Return the data of the first stream, whether that stream ended, and the bytes after it."""
    decompressor = _create_decompressor(content)
    if content.startswith(_ZFILE_SIGNATURE):
        content = content[content.index(b" ") :].lstrip(b" ")
    data = decompressor.decompress(content, max_length)
    return data, decompressor.eof, decompressor.unused_data


def _create_decompressor(content: bytes) -> Any:
    """Import only the codec that `content` needs, since a Python build may lack any of them."""
    if content.startswith(_ZLIB_SIGNATURES):
        import zlib

        return zlib.decompressobj(wbits=_ZLIB_OR_GZIP_WBITS)
    if content.startswith(_BZIP2_SIGNATURE):
        import bz2

        return bz2.BZ2Decompressor()
    if content.startswith(_LZMA_SIGNATURES):
        import lzma

        return lzma.LZMADecompressor()
    from compression import zstd

    return zstd.ZstdDecompressor()
