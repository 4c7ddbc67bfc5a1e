"""The state of the explorer, independent of any terminal: the history, the current page, messages and dialogs."""

import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from engine.core.errors import InputError, MissingDataError
from engine.io.atomic_write import write_atomically
from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.page import Page, Panel
from msmtui.charts.spec import TextBlock
from msmtui.session.dialog import Dialog
from msmtui.session.history import HistoryEntry
from msmtui.session.lessons import Tour
from msmtui.session.saved_screen import restore_view_state
from msmtui.views import load_all_views
from msmtui.views.base.actions import ActionResult, SaveRequest
from msmtui.views.base.state import ANIMATION_TICK, ViewState
from msmtui.views.base.view import Subview, View
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET
from msmtui.workspace.cache import Stream
from msmtui.workspace.cli_flags import format_error, translate_parameters
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.loading import open_workspace, prefix_errors_with_input
from msmtui.workspace.summary import collect_notes
from msmtui.workspace.watcher import WorkspaceWatcher
from msmtui.workspace.workspace import Workspace

type MessageLevel = Literal["text", "warning", "error"]

MISSING_DATA_PANEL = "unavailable"  # the id of the panel that replaces a subview whose required data is missing


class Session:
    """Handlers modify a session (see `commands`); `refresh_page` then builds the page for the result."""

    def __init__(self, inputs: Inputs, workspace: Workspace) -> None:
        self.display_options = DisplayOptions()
        self.message: tuple[str, MessageLevel] | None = None
        self.dialog: Dialog | None = None
        self.help_scroll: int | None = None  # None while the help is closed
        self.tour: Tour | None = None
        self.watcher: WorkspaceWatcher | None = None
        self.playing = False
        self.paused = False  # Esc has paused the page's streams
        self.clipboard: str | None = None  # text that the next frame sends to the terminal's clipboard
        self.finished = False
        self.raises_internal_errors = False
        self.parse_inputs: Callable[[str], Inputs] = lambda text: Inputs((text,))
        self.page = Page(())
        self._built_page_key: tuple[object, ...] = ()
        self.history = self._create_initial_entry(inputs, workspace)
        self._last_built_entry = self.history  # restored if a later entry has no model, or is canceled

    @classmethod
    def from_inputs(cls, inputs: Inputs, watch: bool = False) -> Session:
        watcher = WorkspaceWatcher(inputs) if watch else None
        session = cls(inputs, watcher.open_workspace() if watcher else open_workspace(inputs))
        if watcher:
            session.watcher, session.state = watcher, session.state.with_view("info", "growth")
        return session

    @property
    def workspace(self) -> Workspace:
        return self.history.workspace

    @property
    def state(self) -> ViewState:
        return self.history.state

    @state.setter
    def state(self, state: ViewState) -> None:
        self.history = replace(self.history, state=state)

    @property
    def views(self) -> list[View]:
        return [view for view in load_all_views() if view.is_available(self.workspace)]

    @property
    def view(self) -> View:
        name = self.state.active_view
        matches = (view for view in load_all_views() if view.name == name and view.is_available(self.workspace))
        return next(matches, None) or self.views[0]

    @property
    def subview(self) -> Subview:
        return self.view.get_active_subview(self.workspace, self.state)

    @property
    def panel(self) -> Panel:
        """The focused panel of the active subview. Its cursor and controls can predate the last few keys."""
        if self._built_page_key != self._page_key:
            self.refresh_page()
        panel_id = self.state.get_focus(self.view.name, self.subview.name)
        return next((panel for panel in self.page.panels if panel.id == panel_id), self.page.panels[0])

    @property
    def has_overlay(self) -> bool:
        """Whether a list or the help covers the page, which then need not be built."""
        return self.help_scroll is not None or bool(self.dialog and self.dialog.title)

    @property
    def is_streaming(self) -> bool:
        streams = self.workspace.cache.pending_streams
        return not (self.paused or self.has_overlay) and any(not stream.done for stream in streams)

    @property
    def is_watching(self) -> bool:
        """False while new frames would replace user-defined states, or renumber states that edits or sets refer to."""
        dataset = self.workspace.dataset
        if self.watcher is None or dataset is not self.watcher.dataset:
            return False
        refers_to_states = self.workspace.edits or self.state[SOURCE_SET.key] or self.state[TARGET_SET.key]
        return bool(dataset.trajectories) or not refers_to_states

    @property
    def next_stream(self) -> Stream[Any]:
        return next(stream for stream in self.workspace.cache.pending_streams if not stream.done)

    @property
    def is_page_current(self) -> bool:
        """Whether `page` was built from the current workspace."""
        return self._last_built_entry.workspace is self.workspace

    @property
    def last_valid_entry(self) -> HistoryEntry:
        """The current entry, unless its model has not been estimated yet and so may not exist."""
        built = self._last_built_entry.workspace
        is_estimated = self.workspace.dataset is built.dataset and self.workspace.settings == built.settings
        return self.history if is_estimated else self._last_built_entry

    def is_stream_pending(self, stream: Stream[Any]) -> bool:
        return not stream.done and stream in self.workspace.cache.pending_streams

    def run_handler(self, handler: Callable[[Session], None], resumes_streams: bool = True) -> None:
        """Run the handler of one user action. An error in it becomes the message."""
        self.message = None
        self.paused = self.paused and not resumes_streams
        with self.report_errors():
            handler(self)

    def apply_result(self, result: ActionResult) -> None:
        state = result.state or self.state
        if result.workspace and result.workspace is not self.workspace:
            if not result.workspace.has_same_states(self.workspace):
                # A value that the action itself has set already refers to the new states.
                keys = (key for key in state.list_keys() if key.depends_on_states)
                state = state.without(*(key for key in keys if state[key] == self.state[key]))
            self.history = self.history.push_entry(result.workspace, state)
        self.state = state
        if result.message:
            self.show_message(translate_parameters(result.message))
        if prompt := result.prompt:
            self.open_prompt(
                prompt.text, lambda text: prompt.on_submit(self.workspace, self.state, text), prompt.default
            )
        if result.save_request:
            self.prompt_for_path(result.save_request)

    def open_prompt(self, prompt: str, on_submit: Callable[[str], ActionResult], suggestion: str = "") -> None:
        self.dialog = Dialog(prompt, lambda text: self.apply_result(on_submit(text)), suggestion=suggestion)

    def prompt_for_path(self, request: SaveRequest, on_written: Callable[[Path], None] = lambda _: None) -> None:
        """Ask for a file name, and for confirmation if that file exists, then write the file atomically."""

        def write_file(path: Path, force: bool) -> None:
            with write_atomically(path, force) as temporary_path:
                request.write(temporary_path)
            self.show_message(f"Wrote {path}.")
            on_written(path)

        def on_confirmation(path: Path, key: str) -> None:
            if key.lower() == "y":
                write_file(path, force=True)
            else:
                self.dialog = Dialog(request.prompt, on_path, text=str(path))

        def on_path(text: str) -> None:
            path = Path(os.path.expanduser(text.strip()))  # noqa: PTH111 - Path raises for an unknown user
            if os.path.lexists(path):
                question = f"{path} exists. Replace it? y/n"
                self.dialog = Dialog(question, partial(on_confirmation, path), is_single_key=True)
            else:
                write_file(path, force=False)

        self.dialog = Dialog(request.prompt, on_path, suggestion=request.default)

    def show_message(self, text: str, level: MessageLevel = "text") -> None:
        self.message = text, level

    def open_inputs(self, inputs: Inputs) -> None:
        """Open another input as a new history entry. If that fails, the session is unchanged."""
        entry = self._create_initial_entry(inputs, open_workspace(inputs))
        self.history = replace(entry, previous=replace(self.history, next=None))
        self.watcher, self.tour, self.playing = None, None, False

    def set_initial_state(self, workspace: Workspace, state: ViewState) -> None:
        """Replace the opened workspace and state, without counting the difference as unsaved work."""
        entry = replace(self.history, workspace=workspace, state=state)
        self.history = self._last_built_entry = replace(entry, saved=entry)

    def refresh_page(self) -> None:
        """Build the page. If the latest changes give no model, as with too long a lag, revert them first."""
        try:
            _compute_model(self.workspace)
        except InputError as error:
            self.history = self._last_built_entry
            self.show_message(format_error(error), "error")
        self.workspace.cache.begin_page()
        self.page = self._build_page()
        self._built_page_key, self._last_built_entry = self._page_key, self.history

    def show_error_page(self, error: Exception) -> None:
        """Replace a page that could not be rendered by the error."""
        self.page = self._build_error_page(error)

    def cancel_page(self) -> None:
        """Return to the last built page, after the computation of a new one was interrupted."""
        self.history, self.playing, self.paused = self._last_built_entry, False, True
        self.show_message("Canceled.", "warning")
        if not self.page.panels:
            lines = ["This page was not computed. Enter starts it again, a digit goes to a view, and o opens a file."]
            self.page = Page([Panel("canceled", self.view.title, TextBlock(lines), self.view.help)])
            self._built_page_key = self._page_key

    def advance_stream(self, stream: Stream[Any]) -> None:
        try:
            stream.compute_next()
        except Exception as error:
            stream.error, stream.done = InputError(self._format_internal_error(error)), True

    def advance_animation(self) -> None:
        self.playing = self.playing and self.subview.is_animated
        if self.playing:
            self.state = self.state.with_value(ANIMATION_TICK, (self.state[ANIMATION_TICK] or 0) + 1)

    def poll_files(self) -> bool:
        """Load the frames that were appended to the watched files. Return whether the screen needs a redraw."""
        with self.report_errors():
            dataset = self.watcher.poll_dataset() if self.watcher and self.is_watching else None
            if dataset:
                self.history, self.message = self.history.with_extended_dataset(dataset), None
            return bool(dataset)
        return True

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Turn any exception into a message, since ending the session would lose the user's work."""
        try:
            yield
        except InputError as error:
            self.show_message(format_error(error), "error")
        except Exception as error:
            self.show_message(self._format_internal_error(error), "error")

    @property
    def _page_key(self) -> tuple[object, ...]:
        return self.view.name, self.subview.name, self.workspace.dataset

    def _create_initial_entry(self, inputs: Inputs, workspace: Workspace) -> HistoryEntry:
        workspace.cache.is_blocking = False
        with prefix_errors_with_input(workspace):
            _compute_model(workspace)
        state = restore_view_state(workspace)
        if state == ViewState():  # a saved screen is restored unchanged, and its notes were shown before it was saved
            state = state if workspace.has_states else state.with_view("landscape")
            notes = collect_notes(workspace)
            self.message = (" ".join(notes), "warning") if notes else None
        entry = HistoryEntry(inputs, workspace, state)
        return replace(entry, saved=entry)

    def _build_page(self) -> Page:
        try:
            return self.subview.compute_page(self.workspace, self.state)
        except MissingDataError as error:
            hint = f"Press Enter to see this view on {self.view.demo}, or o to open something else."
            text = TextBlock([format_error(error), hint])
            return Page([Panel(MISSING_DATA_PANEL, self.view.title, text, self.view.help)])
        except Exception as error:
            return self._build_error_page(error)

    def _build_error_page(self, error: Exception) -> Page:
        lines = [format_error(error) if isinstance(error, InputError) else self._format_internal_error(error)]
        lines.append("u undoes the last edit. p, then e, sets a parameter; typing nothing restores its default.")
        controls = [parameter.name for parameter in self.view.parameters if self.state[parameter.key] is not None]
        return Page([Panel("refusal", self.view.title, TextBlock(lines), self.view.help, controls=controls)])

    def _format_internal_error(self, error: Exception) -> str:
        if self.raises_internal_errors:
            raise error
        if isinstance(error, MemoryError):
            return "There is not enough memory for this. Your work is as it was."
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"A bug in msmtui: {error!r} in {frame.name}, line {frame.lineno}. Your work is as it was."


def _compute_model(workspace: Workspace) -> None:
    if workspace.has_states:
        workspace.compute_model()
