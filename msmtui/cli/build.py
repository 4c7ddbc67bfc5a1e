"""`msmtui build`: estimate a model and save it."""

import sys
from pathlib import Path

import click

from engine.core.errors import InputError
from msmtui.charts.escaping import escape_control_characters
from msmtui.cli.options import add_input_options, force_option, open_required_inputs
from msmtui.cli.progress_bar import show_progress
from msmtui.workspace.inputs import Inputs

_EPILOG = """\b
Examples:
  msmtui build runs/ --dt 0.2ns --lag 10ns -o model.npz
  msmtui build md/*.xtc --top protein.pdb -o model.npz
  msmtui build mutant/*.xtc --top mutant.pdb --states-from model.npz -o mutant.npz
"""


@click.command("build", epilog=_EPILOG)
@click.option("-o", "--output", required=True, type=click.Path(path_type=Path), help="The .npz file to write.")
@force_option
@add_input_options
def run_command(inputs: Inputs, output: Path, force: bool) -> None:
    """Estimate a model, and save it with its data and settings."""
    from engine.io.atomic_write import write_atomically
    from engine.io.saving import save
    from msmtui.output.printing import print_notes
    from msmtui.workspace.loading import prefix_errors_with_input
    from msmtui.workspace.serialization import serialize_workspace
    from msmtui.workspace.summary import collect_notes, describe_model

    if output.suffix.lower() != ".npz":
        raise InputError(f"{output}: The name of a model file must end in .npz.")
    with show_progress(), write_atomically(output, force) as temporary:
        workspace = open_required_inputs(inputs)
        with prefix_errors_with_input(workspace):
            workspace.compute_model()
        save(serialize_workspace(workspace, workspace.saved_screen), temporary, force=True)
    print_notes(collect_notes(workspace))
    print(escape_control_characters(f"Wrote {output}: {', '.join(describe_model(workspace)[1:])}."), file=sys.stderr)
