"""Fingerprints that identify the source files of a saved model, even after they have moved or grown."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.data.dataset import Dataset
from engine.data.recipes import FileFingerprint

_DIGEST_SPAN_BYTES = 65_536


def compute_file_fingerprint(path: Path, frame_count: int | None = None) -> FileFingerprint:
    size = path.stat().st_size
    return FileFingerprint(str(path), size, _compute_tail_digest(path, size), frame_count)


def get_fingerprints(dataset: Dataset) -> dict[str, FileFingerprint]:
    """Return the fingerprint of each MD trajectory that `dataset` was read from, by its original path."""
    recipe = dataset.feature_recipe
    return {fingerprint.file: fingerprint for fingerprint in recipe.files} if recipe else {}


def locate_fingerprinted_file(fingerprint: FileFingerprint) -> Path:
    """Return the current path of a file, which may have grown. Raise InputError if it is missing or has changed.

    The candidates are the original path, then each trailing part of it, relative to the working directory.
    """
    original = Path(fingerprint.file)
    candidates = (Path(*original.parts[start:]) for start in range(len(original.parts)))
    existing_paths = [path for path in candidates if path.is_file()]
    for path in existing_paths:
        if _compute_tail_digest(path, fingerprint.size) == fingerprint.digest:
            return path
    if original in existing_paths:
        raise InputError(f"{original} has changed since the model was built from it. Build the model again.")
    raise InputError(
        f"{_describe_missing_file(original)} "
        "Put it back, or run this in the directory that now holds it or its parent directories."
    )


def describe_changed_sources(dataset: Dataset, files: Iterable[str]) -> list[Note]:
    """Return a note for each of the source `files` of `dataset` that is missing or has changed."""
    fingerprints = get_fingerprints(dataset)
    messages = []
    for file in files:
        if file in fingerprints:
            try:
                locate_fingerprinted_file(fingerprints[file])
            except InputError as error:
                messages.append(str(error))
        elif Path(file).is_absolute() and not Path(file).exists():
            messages.append(_describe_missing_file(file))
    return [Note("source_file_changed", message, Severity.WARNING) for message in messages]


def _describe_missing_file(path: Path | str) -> str:
    return f"{path} has moved or was deleted since the model was built from it."


def _compute_tail_digest(path: Path, size: int) -> str:
    """Hash the bytes just before offset `size`. The header is excluded, since appending frames rewrites it."""
    start = max(size - _DIGEST_SPAN_BYTES, min(size // 2, 64))
    with path.open("rb") as file:
        file.seek(start)
        return hashlib.sha256(file.read(size - start)).hexdigest()
