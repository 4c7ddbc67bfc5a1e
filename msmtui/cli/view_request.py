"""Runs a view from the command line: applies its options, and prints or exports its page, once or with --watch."""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click

from engine.core.errors import InputError
from engine.io.atomic_write import write_atomically
from msmtui.cli.options import DisplayChoices, open_required_inputs
from msmtui.cli.progress_bar import show_progress
from msmtui.output.printing import print_json, print_notes, print_page, write_page
from msmtui.session.saved_screen import restore_view_state
from msmtui.views.base.actions import ActionResult, CommandOption
from msmtui.views.base.state import RESULTS_ONLY, ViewState
from msmtui.views.base.view import View
from msmtui.workspace.cli_flags import format_error
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.loading import prefix_errors_with_input
from msmtui.workspace.summary import collect_notes
from msmtui.workspace.watcher import POLL_SECONDS, WorkspaceWatcher
from msmtui.workspace.workspace import Workspace

type _OptionHandler = Callable[[Workspace, ViewState, Any], ActionResult]


@dataclass(frozen=True)
class ViewRequest:
    view: View
    subview: str | None = None
    option_values: Mapping[str, Any] = field(default_factory=dict)  # the values of `build_click_options`

    def apply_options(self, workspace: Workspace, state: ViewState) -> tuple[Workspace, ViewState]:
        """Apply the parameters and then the options, through the functions that the explorer uses."""
        available = [subview.name for subview in self.view.list_subviews(workspace)]
        if self.subview and self.subview not in available:
            raise InputError(
                f"--show {self.subview} needs data that this input lacks. Available: {', '.join(available)}."
            )
        state = state.with_view(self.view.name, self.subview or available[0])
        for flag, handler, value in self._iter_option_handlers():
            if isinstance(value, str) and not value.strip():
                raise InputError(f"{flag} is empty. Give it a value, or leave it out.")
            if value is not None and value is not False:
                result = handler(workspace, state, value)
                workspace, state = result.workspace or workspace, result.state or state
        return workspace, state

    def _iter_option_handlers(self) -> Iterator[tuple[str, _OptionHandler, Any]]:
        for parameter in self.view.parameters:
            yield (
                f"--{parameter.name}",
                parameter.enter_value,
                self.option_values.get(_get_argument_name(parameter.name)),
            )
        for option in self.view.options:
            values = self.option_values.get(_get_argument_name(option.flag))
            for value in (values or ()) if option.repeatable else [values]:
                yield option.flag, option.apply, value


def build_click_options(view: View) -> list[click.Option]:
    parameters = [
        click.Option([f"--{parameter.name}", _get_argument_name(parameter.name)], metavar="VALUE", help=parameter.help)
        for parameter in view.parameters
    ]
    return [*parameters, *map(_build_click_option, view.options)]


def _build_click_option(option: CommandOption) -> click.Option:
    names, metavars = [option.flag, _get_argument_name(option.flag)], option.metavars
    if not metavars:
        return click.Option(names, help=option.help, is_flag=True)
    return click.Option(
        names, help=option.help, multiple=option.repeatable, nargs=len(metavars), metavar=" ".join(metavars)
    )


def _get_argument_name(name: str) -> str:
    """Prefixed, so that it cannot collide with an argument of the command itself."""
    return "view_" + name.lstrip("-").replace("-", "_").lower()


@dataclass(frozen=True)
class Destination:
    display_choices: DisplayChoices
    as_json: bool
    file: Path | None = None
    force: bool = False


def print_view(request: ViewRequest, inputs: Inputs, destination: Destination, watch: bool) -> None:
    watcher = WorkspaceWatcher(inputs) if watch else None
    with show_progress():
        workspace = watcher.open_workspace() if watcher else open_required_inputs(inputs)
        with prefix_errors_with_input(workspace):
            if inputs.samples is None and not (inputs.resample or request.view.prints_intervals(workspace)):
                workspace = workspace.without_intervals()
    printed_notes: set[str] = set()
    _print_page_once(request, workspace, destination, printed_notes)
    while watcher:
        time.sleep(POLL_SECONDS)
        try:
            if dataset := watcher.poll_dataset():
                workspace = replace(workspace, dataset=dataset)
                _print_page_once(request, workspace, replace(destination, force=True), printed_notes)
        except InputError as error:  # for example, a job has rewritten its file, and the first frames give no model
            print_notes([f"{format_error(error)} Waiting for more frames."])
        workspace.cache.evict_entries()


def _print_page_once(
    request: ViewRequest, workspace: Workspace, destination: Destination, printed_notes: set[str]
) -> None:
    """Print or export the page once. Only notes not yet in `printed_notes` are printed, and they are added to it."""
    workspace.cache.begin_page()
    with show_progress(), prefix_errors_with_input(workspace):
        workspace, state = request.apply_options(workspace, restore_view_state(workspace))
        state = state.with_value(RESULTS_ONLY, destination.as_json and not destination.file)
        page = request.view.get_active_subview(workspace, state).compute_page(workspace, state)
        notes = collect_notes(workspace, page.notes)
    if destination.file:
        with write_atomically(destination.file, destination.force) as temporary:
            write_page(page, workspace, temporary)
    print_notes(note for note in notes if note not in printed_notes)
    printed_notes.update(notes)
    if destination.as_json:
        print_json(page, workspace)
    elif not destination.file:
        print_page(page, workspace, **destination.display_choices)
