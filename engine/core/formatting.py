"""Formatting of counts and lists for notes, error messages, labels and reprs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any


def format_count(count: int, noun: str, plural: str = "") -> str:
    """Return a phrase such as "1 frame" or "2,000 frames". `plural` defaults to `noun` with an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def to_sentence_case(text: str) -> str:
    """Return `text` with its first character in upper case. Unlike `str.capitalize`, keep the case of the rest."""
    return text[:1].upper() + text[1:]


def append_omitted_count(text: str, omitted_count: int) -> str:
    """Return the truncated list `text`, followed by "and 12 more" unless `omitted_count` is 0."""
    return f"{text} and {omitted_count:,} more" if omitted_count else text


def format_name_list(names: Sequence[object], limit: int = 6) -> str:
    """Return a phrase such as "a, b, c and 12 more", with at most `limit` names."""
    return append_omitted_count(", ".join(map(str, names[:limit])), max(0, len(names) - limit))


def format_numbers(values: Any, limit: int = 4) -> str:
    """Return a NumPy scalar or array to four significant digits, with at most `limit` elements."""
    if not values.ndim:
        return f"{values:.4g}"
    listed = [f"{value if value.imag else value.real:.4g}" for value in values.flat[:limit]]
    return f"[{append_omitted_count(', '.join(listed), values.size - len(listed))}]"


def deduplicate_names(names: Iterable[str], separator: str) -> list[str]:
    """Return `names`, with `separator` and 2, 3 and so on appended to each repeated occurrence."""
    counts: Counter[str] = Counter()
    unique_names = []
    for name in names:
        counts[name] += 1
        unique_names.append(name if counts[name] == 1 else f"{name}{separator}{counts[name]}")
    return unique_names
