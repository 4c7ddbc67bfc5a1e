"""File name utilities: validation, suffixes and natural sort order."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from engine.core.errors import InputError

type PathLike = str | os.PathLike[str]


def require_path(value: object, name: str) -> None:
    """Raise InputError unless `value` is a path. `name` starts the message verbatim, as in "`path`"."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a string or a path-like object, not {value!r:.60}.")


def get_suffix(path: Path) -> str:
    """Return the suffix in lower case, ignoring a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def get_natural_sort_key(text: object) -> list[int | str]:
    """Return a case-insensitive key that sorts run2 before run10."""
    return [int(part) if index % 2 else part.casefold() for index, part in enumerate(re.split(r"(\d+)", str(text)))]


def sort_naturally(names: Iterable[str]) -> list[str]:
    """Sort in natural order, deterministically even for names that differ only in case or leading zeros."""
    return sorted(names, key=lambda name: (get_natural_sort_key(name), name))
