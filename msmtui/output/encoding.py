"""Detects whether the terminal supports Unicode, and transliterates the standard streams to ASCII if not."""

import codecs
import io
import os
import sys

from msmtui.charts.escaping import convert_to_ascii

_ERROR_HANDLER = "msmtui-transliterate"


def supports_unicode() -> bool:
    """In the C locale Python enables UTF-8 mode and overrides LC_CTYPE, so the user's locale variables are checked."""
    if "utf" not in ((sys.__stdout__ and sys.__stdout__.encoding) or "").lower():
        return False
    if not sys.flags.utf8_mode or os.name != "posix":
        return True
    ctype = os.environ.get("LC_CTYPE", "").replace("C.UTF-8", "")
    return "utf" in (os.environ.get("LC_ALL") or ctype or os.environ.get("LANG", "")).lower()


def configure_stream_encoding() -> None:
    if not supports_unicode():
        codecs.register_error(_ERROR_HANDLER, _convert_unencodable_text)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="ascii", errors=_ERROR_HANDLER)


def enable_unicode_output() -> None:
    """Write UTF-8 regardless of the locale, for a user who explicitly chose braille or block glyphs."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == _ERROR_HANDLER:
        sys.stdout.reconfigure(encoding="utf-8")


def _convert_unencodable_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return convert_to_ascii(error.object[error.start : error.end]), error.end
