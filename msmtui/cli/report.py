"""`msmtui report`: every view, in one HTML file."""

import sys
from pathlib import Path

import click

from msmtui.charts.escaping import escape_control_characters
from msmtui.cli.options import add_input_options, force_option, open_required_inputs
from msmtui.cli.progress_bar import show_progress
from msmtui.workspace.inputs import Inputs


@click.command("report", epilog="\b\nExample:\n  msmtui report demo:chignolin -o report.html")
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The .html file to write.")
@force_option
@add_input_options
def run_command(inputs: Inputs, output: Path, force: bool) -> None:
    """Write every view that the data can feed to one HTML file."""
    from engine.io.atomic_write import write_atomically
    from msmtui.output.printing import print_notes
    from msmtui.session.report import write_report
    from msmtui.session.saved_screen import restore_view_state
    from msmtui.workspace.loading import prefix_errors_with_input

    with show_progress(), write_atomically(output, force) as temporary:
        workspace = open_required_inputs(inputs)
        with prefix_errors_with_input(workspace):
            notes = write_report(workspace, restore_view_state(workspace), temporary)
    print_notes(notes)
    print(escape_control_characters(f"Wrote {output}."), file=sys.stderr)
