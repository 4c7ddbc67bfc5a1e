"""The dialogs that save, export and quit."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.core.errors import InputError
from engine.io.saving import save
from msmtui.output.printing import write_page
from msmtui.session.dialog import Dialog
from msmtui.session.recovery import has_unsaved_changes
from msmtui.session.report import write_report
from msmtui.session.session import Session
from msmtui.views.base.actions import SaveRequest
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.serialization import serialize_workspace


def prompt_to_save(session: Session, then_quit: bool = False) -> None:
    def on_written(path: Path) -> None:
        if path.suffix.lower() == ".npz":
            entry = replace(session.history, inputs=Inputs((str(path),), against=session.history.inputs.against))
            session.history = replace(entry, saved=replace(entry, saved=None, previous=None, next=None))
            session.finished = then_quit

    prompt = "Save the model as .npz, this page as .csv .json .svg .png or .pdf, or a report as .html:"
    session.prompt_for_path(SaveRequest(prompt, "model.npz", partial(_write_file, session)), on_written)


def prompt_to_quit(session: Session) -> None:
    def on_answer(key: str) -> None:
        if key == "s":
            prompt_to_save(session, then_quit=True)
        session.finished = key in ("q", "y")

    if session.tour is None and has_unsaved_changes(session.history):
        session.dialog = Dialog(
            "There is unsaved work. s saves it, q quits without it, Esc stays.", on_answer, is_single_key=True
        )
    else:
        session.finished = True


def _write_file(session: Session, path: Path) -> None:
    from msmtui.output.export import EXPORT_SUFFIXES

    workspace, state, suffix = session.workspace, session.state, path.suffix.lower()
    if suffix == ".npz":
        save(serialize_workspace(workspace, state.to_record()), path, force=True)
    elif suffix == ".html":
        write_report(workspace, state, path)
    elif suffix in EXPORT_SUFFIXES:
        with workspace.cache.wait_for_streams():
            page = session.subview.compute_page(workspace, state)
        write_page(page, workspace, path)
    else:
        raise InputError(f"The name must end in .npz, .html, {', '.join(EXPORT_SUFFIXES)}. Nothing was written.")
