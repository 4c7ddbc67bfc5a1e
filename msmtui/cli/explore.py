"""`msmtui INPUT...`: the explorer, or the printed Info view if there is no terminal."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from msmtui.cli.options import (
    DisplayChoices,
    add_display_options,
    add_input_options,
    json_option,
    parse_inputs,
    watch_option,
)
from msmtui.tui.launch import has_terminal, launch_app
from msmtui.workspace.inputs import Inputs

if TYPE_CHECKING:
    from msmtui.session.session import Session

_EPILOG = """\b
Examples:
  msmtui demo:chignolin
  msmtui runs/ --dt 0.2ns --lag 10ns
  msmtui 'runs/*.txt' --watch
"""


@click.command("explore", epilog=_EPILOG)
@json_option
@watch_option
@add_input_options
@add_display_options
def run_command(inputs: Inputs, display_choices: DisplayChoices, as_json: bool, watch: bool) -> None:
    """Open files, folders or a demo in the explorer. This is the default command."""
    inputs = replace(inputs, paths=inputs.paths or Inputs.paths)
    if has_terminal() and not as_json:
        run_explorer(inputs, display_choices, watch)
        return
    from msmtui.cli.view_request import Destination, ViewRequest, print_view
    from msmtui.views import load_view

    print_view(ViewRequest(load_view("info")), inputs, Destination(display_choices, as_json), watch)


def run_explorer(
    inputs: Inputs,
    display_choices: DisplayChoices,
    watch: bool = False,
    prepare: Callable[[Session], None] | None = None,
) -> None:
    if not has_terminal():
        raise click.UsageError("The explorer needs a terminal. Over SSH, try ssh -t.")

    def create_session() -> Session:
        from msmtui.session.session import Session
        from msmtui.tui.worker import Interrupted

        try:
            session = Session.from_inputs(inputs, watch)
            session.parse_inputs = parse_inputs
            if prepare:
                prepare(session)
        except Interrupted:
            session = Session.from_inputs(Inputs())
            session.parse_inputs = parse_inputs
            session.show_message("Canceled. This is the toy instead: o opens something else, and q quits.", "warning")
        return session

    launch_app(create_session, display_choices)
    if threading.active_count() > 1:
        _exit_without_waiting()


def _exit_without_waiting() -> None:
    """Exit without joining threads, which can be inside a long LAPACK or compiler call whose result is unused."""
    from engine.io.atomic_write import remove_partial_files

    click.get_current_context().find_root().close()
    remove_partial_files()
    os._exit(0)
