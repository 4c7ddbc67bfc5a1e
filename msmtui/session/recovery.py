"""Detection of unsaved changes, and the recovery file that is written when the explorer exits without a prompt."""

import os
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from platformdirs import user_state_path

from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.core.progress import use_progress_listener
from engine.data.dataset import Dataset
from engine.io.saving import save
from msmtui.session.history import HistoryEntry
from msmtui.views import load_all_views
from msmtui.workspace.serialization import serialize_workspace

# Above this many values the complete file takes seconds to write, and SIGKILL may follow SIGTERM before it is done.
_MAX_SINGLE_PASS_VALUES = 10_000_000
_write_lock = threading.Lock()


def has_unsaved_changes(entry: HistoryEntry) -> bool:
    """Return whether there are edits, states, sets or circles that have not been saved."""
    if entry.saved is None:
        return False
    current, saved = entry.workspace, entry.saved.workspace
    keys = {parameter.key for view in load_all_views() for parameter in view.parameters if parameter.confirm_on_quit}
    is_state_changed = any(entry.state[key] not in (None, entry.saved.state[key]) for key in keys)
    return (
        is_state_changed
        or current.dataset is not saved.dataset
        or (bool(current.edits) and current.edits is not saved.edits)
    )


def write_recovery_file(entry: HistoryEntry) -> str:
    """Write a recovery file, and return a message with its path and anything that it omits. It cannot be canceled."""
    with _write_lock, use_progress_listener(lambda *_: None):
        dataset = serialize_workspace(entry.workspace, entry.state.to_record())
        name = f"recovered-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}.npz"
        variants = list(_list_variants(dataset))
        arrays = (*dataset.trajectories, *(dataset.features.arrays if dataset.features else ()))
        preliminary_path = None
        if len(variants) > 1 and sum(array.size for array in arrays) > _MAX_SINGLE_PASS_VALUES:
            preliminary_path = _write_to_first_directory(variants[-1][0], name)
        for variant, omission in variants:
            if path := _write_to_first_directory(variant, name):
                if preliminary_path and preliminary_path != path:
                    preliminary_path.unlink(missing_ok=True)
                return f"Your unsaved work is in {path}. {omission}".rstrip()
        if preliminary_path:
            return f"Your unsaved work is in {preliminary_path}. {variants[-1][1]}"
        directories = f"{_get_recovery_directory()}, the current directory or the temporary one"
        return f"Your unsaved work could not be written to {directories}."


def wait_for_pending_write() -> None:
    """Return when no other thread is writing a recovery file."""
    with _write_lock:
        pass


def _list_variants(dataset: Dataset) -> Iterator[tuple[Dataset, str]]:
    """Yield the complete dataset, then smaller ones with the model and edits, each with a note on what it omits."""
    yield dataset, ""
    if not dataset.model:
        return
    frame_count = sum(map(len, dataset.trajectories))
    template = (
        "The recovery file omits the {} of {:,} frames, which could not be written. It has the model and the edits."
    )
    if dataset.features and dataset.trajectories:
        omission = template.format("features", frame_count)
        yield (
            replace(dataset, features=None).with_notes(Note("incomplete_recovery", omission, Severity.WARNING)),
            omission,
        )
    if dataset.trajectories:
        omission = template.format("states and features" if dataset.features else "states", frame_count)
        session = {**dataset.session, "settings": {**dataset.session["settings"], "left_out": []}}
        model_only = replace(dataset, trajectories=(), features=None, origins=(), session=session)
        yield model_only.with_notes(Note("incomplete_recovery", omission, Severity.WARNING)), omission


def _write_to_first_directory(dataset: Dataset, name: str) -> Path | None:
    """Return the written path, or None if every directory fails. The file is private, also while incomplete."""
    for get_directory in (_get_recovery_directory, Path.cwd, tempfile.gettempdir):
        with suppress(OSError, InputError, MemoryError):
            directory = Path(get_directory())
            directory.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=directory) as private_directory:
                staged_path = Path(private_directory, name)
                save(dataset, staged_path)
                staged_path.chmod(0o600)
                return staged_path.replace(directory / name)
    return None


def list_recovery_files() -> list[Path]:
    """Return the recovery files, the newest first."""
    return sorted(_get_recovery_directory().glob("recovered-*.npz"), reverse=True)


def _get_recovery_directory() -> Path:
    return user_state_path("msmtui")
