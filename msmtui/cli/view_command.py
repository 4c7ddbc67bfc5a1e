"""Builds the subcommand of a view from its parameters and options."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from engine.core.errors import InputError
from msmtui.cli.explore import run_explorer
from msmtui.cli.options import (
    DisplayChoices,
    add_display_options,
    add_input_options,
    force_option,
    json_option,
    watch_option,
)
from msmtui.cli.view_request import Destination, ViewRequest, build_click_options, print_view
from msmtui.views import load_view
from msmtui.workspace.inputs import Inputs

if TYPE_CHECKING:
    from msmtui.session.session import Session


def build_view_command(name: str) -> click.Command:
    view = load_view(name)
    subview_names = click.Choice([subview.name for subview in view.subviews])
    examples = "\n  ".join(["\b\nExamples:", *view.examples])

    @click.command(name, help=view.help, epilog=examples if view.examples else "")
    @click.option("--show", type=subview_names, help="The subview. Default: the first that suits the input.")
    @json_option
    @click.option("-o", "--output", type=click.Path(path_type=Path), help="Write a .csv, .json, .svg, .png or .pdf.")
    @force_option
    @click.option(
        "--explore", "opens_explorer", is_flag=True, help="Open this view in the explorer instead of printing it."
    )
    @watch_option
    @add_input_options
    @add_display_options
    def run_command(
        inputs: Inputs,
        show: str | None,
        as_json: bool,
        output: Path | None,
        force: bool,
        opens_explorer: bool,
        watch: bool,
        display_choices: DisplayChoices,
        **option_values: object,
    ) -> None:
        if view.takes_two_inputs and not inputs.against:
            if len(inputs.paths) != 2:
                raise InputError(f"Name two models, as in: msmtui {name} A B")
            inputs = replace(inputs, paths=inputs.paths[:1], against=inputs.paths[1])
        request = ViewRequest(view, show, option_values)
        if opens_explorer:
            run_explorer(inputs, display_choices, watch, partial(_apply_request, request))
        else:
            print_view(request, inputs, Destination(display_choices, as_json, output, force), watch)

    run_command.params[:0] = build_click_options(view)
    return run_command


def _apply_request(request: ViewRequest, session: Session) -> None:
    session.set_initial_state(*request.apply_options(session.workspace, session.state))
