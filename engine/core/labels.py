"""Lookup, parsing and formatting of state labels. A label is an integer or a string, and never a matrix index."""

import json
import re
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import append_omitted_count

type Label = int | str
type StateSet = Label | np.integer[Any] | Iterable[Label | np.integer[Any]]
_RANGE = re.compile(r"(-?\d+)(?:-|–|\.\.)(-?\d+)")
_QUOTED = r'(?<![^\s,;])"(?:[^"\\]|\\.)*"(?![^\s,;])'  # a JSON string between separators
_TOKEN = re.compile(rf"{_QUOTED}|\S+")
_PLAIN_LABEL = re.compile(r"[\w.+-]+")


def to_label_list(states: StateSet) -> list[Label]:
    """Return a set of states, which may be given as a single label, as a list."""
    labels: Any = states if np.iterable(states) and not isinstance(states, str) else [states]
    return [label.item() if isinstance(label, np.integer) else label for label in labels]


def find_label_indices(requested: Iterable[Label], labels: Array, dropped: Array | Sequence[Label] = ()) -> Array:
    """Return the index in `labels` of each `requested` label, or raise InputError.

    An integer label may also be given as a string, or as a float from np.loadtxt. `dropped` are the labels outside
    the connected set, which get a more specific error message.
    """
    requested = [int(label) if isinstance(label, float) and label % 1 == 0 else label for label in requested]
    # Converting every label to a string takes 0.1 s on a large model.
    are_integers = labels.dtype.kind == "i" and all(type(label) is int and abs(label) < 2**63 for label in requested)
    indices = np.flatnonzero(np.isin(labels, requested)) if are_integers else np.arange(len(labels))
    index_by_label = dict(zip(map(str, labels[indices].tolist()), indices.tolist(), strict=True))
    for label in map(str, requested):
        if label in index_by_label:
            continue
        if label in map(str, dropped):
            raise InputError(f"State {label} was dropped: it is not connected to the model's other states.")
        raise InputError(f"There is no state {label}. The states are {summarize_labels(labels, limit=12)}.")
    return np.array([index_by_label[str(label)] for label in requested], dtype=np.int64)


def parse_labels(text: str, labels: Array, dropped: Array | Sequence[Label] = ()) -> tuple[Label, ...]:
    """Parse a list such as `0,1,5-9` or `native, "a;b"`. A range selects the members of `labels` within it."""
    selected: list[Label] = []
    for token in split_labels(text, set(map(str, labels.tolist()))):
        bounds = _RANGE.fullmatch(token) if labels.dtype.kind in "iu" else None
        if bounds is None:
            selected.append(token)
            continue
        in_range = labels[(labels >= int(bounds[1])) & (labels <= int(bounds[2]))]
        if not in_range.size:
            raise InputError(f"No state lies in {token}. The states are {summarize_labels(labels, limit=12)}.")
        selected += in_range.tolist()
    return tuple(labels[np.unique(find_label_indices(selected, labels, dropped))].tolist())


def split_labels(text: str, known_labels: Set[str]) -> list[str]:
    """Split at commas, semicolons and whitespace, except within a JSON string or a member of `known_labels`."""
    tokens = [
        token
        for item in split_unquoted(text, ",;")
        for token in ([item] if item in known_labels and item[0] != '"' else map(_decode_token, _TOKEN.findall(item)))
    ]
    is_quoted_list = text.startswith('"') and set(tokens) <= known_labels
    return [text] if text in known_labels and not is_quoted_list else tokens


def split_unquoted(text: str, separators: str) -> list[str]:
    """Return the non-empty, stripped parts of `text` between the `separators` that are outside quoted labels."""
    parts = re.findall(rf"(?:{_QUOTED}|[^{re.escape(separators)}])+", text)
    return [part.strip() for part in parts if part.strip()]


def format_labels(labels: Sequence[Label]) -> str:
    """Return printable text from which `parse_labels` recovers exactly `labels`, whatever other labels exist."""
    if not any(isinstance(label, str) for label in labels):
        return summarize_labels(labels).replace(", ", ",")
    if len(labels) == 1 and _PLAIN_LABEL.fullmatch(label := str(labels[0])):
        return label
    # Even plain labels are quoted in a list, since `a,b` can itself be a label.
    return ",".join(json.dumps(label, ensure_ascii=not str(label).isprintable()) for label in labels)


def summarize_labels(labels: Array | Sequence[Label], limit: int | None = None) -> str:
    """Return `labels` for display, with consecutive integers as ranges. Items beyond `limit` are only counted."""
    labels = np.asarray(labels)
    if labels.dtype.kind in "iu" and labels.size:
        runs = np.split(labels, np.flatnonzero(np.diff(labels) != 1) + 1)
        groups = [group for run in runs for group in ([run] if len(run) > 2 else run[:, None])]
    else:
        groups = list(labels[:, None])
    listed = groups[:limit]
    text = ", ".join(f"{group[0]}-{group[-1]}" if len(group) > 1 else str(group[0]) for group in listed)
    return append_omitted_count(text, len(labels) - sum(map(len, listed)))


def _decode_token(token: str) -> str:
    with suppress(ValueError):
        return str(json.loads(token)) if token.startswith('"') else token
    return token
