"""The file picker: demos, recovery files, and the directory that is being typed."""

import os
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from engine.data.demos import DEMOS
from msmtui.session import recovery
from msmtui.session.dialog import Dialog, DialogItem
from msmtui.session.session import Session
from msmtui.workspace.inputs import Inputs

_MAX_LISTED_FILES = 2000
_MAX_RECOVERY_FILES = 3


def open_picker(session: Session) -> None:
    session.dialog = Dialog(
        "Open:",
        lambda text: open_inputs(session.parse_inputs(text), session),
        title="Pick, or type a path or glob and options: --dt 0.2ns",
        search=partial(_list_items, session),
    )


def open_inputs(inputs: Inputs, session: Session) -> None:
    previous_entry = session.history
    session.open_inputs(inputs)
    if recovery.has_unsaved_changes(previous_entry):
        notes = session.message[0] if session.message else ""
        recovery_message = recovery.write_recovery_file(previous_entry)
        name = previous_entry.workspace.dataset.name
        session.show_message(f"u goes back to {name}. {recovery_message} {notes}", "warning")


def _list_items(session: Session, text: str) -> list[DialogItem]:
    def make_item(path: str, detail: str, label: str = "") -> DialogItem:
        return DialogItem(label or path, detail, partial(open_inputs, Inputs((path,)), session), completion=path)

    inputs = replace(session.history.inputs, edit=())
    suggestions = [
        DialogItem(f"--model {name}", "in what is open", partial(open_inputs, replace(inputs, model=name), session))
        for name in session.workspace.dataset.alternatives
    ]
    suggestions += [make_item(f"demo:{name}", description) for name, description in DEMOS.items()]
    suggestions += [
        make_item(str(path), "unsaved work", path.name.rpartition("-")[0])
        for path in recovery.list_recovery_files()[:_MAX_RECOVERY_FILES]
    ]
    directory_name, stem = os.path.split(text)
    items = [make_item(text, "every trajectory in this folder")] if directory_name and not stem else []
    for path in _list_directory(directory_name, stem):
        is_directory = os.path.isdir(path)  # noqa: PTH112 - it returns False where Path raises
        items.append(DialogItem(f"{path}/", "folder", completion=f"{path}/") if is_directory else make_item(path, ""))
    suggestions = [choice for choice in suggestions if text in choice.label]
    return sorted([*items, *suggestions] if text else [*suggestions, *items], key=lambda choice: choice.label != text)


def _list_directory(directory_name: str, stem: str) -> list[str]:
    try:
        directory = Path(directory_name).expanduser()
        names = (entry.name for entry in directory.iterdir() if entry.name.startswith(stem))
        shown = islice((name for name in names if stem or not name.startswith(".")), _MAX_LISTED_FILES)
        return [str(directory / name) for name in sorted(shown)]
    except OSError, RuntimeError, ValueError:
        return []
