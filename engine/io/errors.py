"""Conversion of read and decode failures to an InputError that names the source."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.core.errors import InputError


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Re-raise input, I/O and memory errors as an InputError whose message starts with `source`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: The file cannot be read ({error.strerror or error}).") from None
    except MemoryError:
        raise InputError(f"{source}: The data does not fit in this machine's memory.") from None


@contextmanager
def wrap_decode_errors(format_name: str) -> Iterator[None]:
    """Re-raise a decoder's failure as an InputError. On corrupt data, decoders raise nearly every exception type."""
    try:
        yield
    except InputError, MemoryError, PermissionError:
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:120].rstrip(".") or type(error).__name__
        raise InputError(f"The file is truncated, corrupt or not {format_name} ({detail}).") from error
