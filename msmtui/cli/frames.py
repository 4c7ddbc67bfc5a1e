"""`msmtui frames`: lists the frames of states, and writes their structures."""

from pathlib import Path
from typing import Any

import click

from engine.core.errors import InputError
from msmtui.cli.options import add_input_options, force_option, json_option, open_required_inputs
from msmtui.cli.progress_bar import show_progress
from msmtui.workspace.inputs import Inputs

_EPILOG = """\b
Examples:
  msmtui frames demo:chignolin --state native --count 10 -o native.pdb
  msmtui frames model.npz --macrostate all --count 20 -o 'basin-{}.pdb'
  msmtui frames model.npz --macrostate M1 --central -o M1.pdb
  msmtui frames model.npz --mode 1 --end positive --json
  msmtui frames model.npz --seeds 50 -o 'seed-{}.pdb'
  msmtui frames model.npz --arrays frames.npz
"""
_PATH = click.Path(path_type=Path)


@click.command("frames", epilog=_EPILOG)
@click.option("--state", metavar="LABELS", help="The frames of these states, such as 3,5 or 10-20.")
@click.option("--macrostate", metavar="NAMES", help="Those of these macrostates, or of 'all'.")
@click.option("--mode", type=click.IntRange(0), metavar="M", help="Those at the ends of this mode.")
@click.option("--end", type=click.Choice(["negative", "positive"]), help="With --mode, only this end.")
@click.option(
    "--transition", nargs=2, metavar="I J", help="Those in I that are in J a lag later, and those later ones."
)
@click.option(
    "--seeds",
    type=click.IntRange(1, 1_000_000),
    metavar="N",
    help="N frames to restart from, to sharpen --mode (by default 1).",
)
@click.option(
    "--count", type=click.IntRange(1), metavar="N", help="At most N a state, macrostate or end. Default: all."
)
@click.option("--central", is_flag=True, help="Only the most typical structure of each, by RMSD.")
@click.option(
    "-o", "--output", type=_PATH, help="Write a .pdb, .xtc or .csv; with {} in its name, one a group or seed."
)
@click.option("--arrays", type=_PATH, help="Write every frame's state, macrostate, weight and coordinates to a .npz.")
@json_option
@force_option
@add_input_options
def run_command(
    inputs: Inputs,
    count: int | None,
    central: bool,
    output: Path | None,
    arrays: Path | None,
    as_json: bool,
    force: bool,
    **selectors: Any,
) -> None:
    """List the frames of states by file, frame and time, or write their structures."""
    from engine.io.md.fingerprints import describe_changed_sources
    from engine.io.md.frame_export import find_central_frames
    from msmtui.cli import frame_listing
    from msmtui.output.printing import print_notes
    from msmtui.workspace.loading import prefix_errors_with_input
    from msmtui.workspace.summary import collect_notes

    request = frame_listing.FrameRequest(**selectors)
    if request.is_empty and (output or not arrays):
        raise InputError("Say which frames, with --state, --macrostate, --mode, --transition or --seeds.")
    if central and (count or request.seeds or request.transition):
        raise InputError("--central picks one frame, so it does not go with --count, --seeds or --transition.")
    with show_progress():
        workspace = open_required_inputs(inputs)
        with prefix_errors_with_input(workspace):
            frames, request_notes = (None, []) if request.is_empty else request.select_frames(workspace)
            if arrays:
                workspace.compute_model()  # features are clustered first, which adds notes
        notes, messages = collect_notes(workspace, request_notes), list[str]()
        if frames:
            if central:
                frames = find_central_frames(frames)
            elif request.seeds and output and "{}" in output.name:
                frames = frames.limit_groups(count).split_into_single_frames()
            if output:
                frames, messages = frame_listing.save_frames(frames, count, notes, output, force)
            else:
                frames = frames.limit_groups(count)
                notes += describe_changed_sources(frames.index.dataset, dict.fromkeys(frames.columns["file"]))
        if arrays:
            messages.append(frame_listing.save_arrays(workspace, notes, arrays, force))
    print_notes([*notes, *messages])
    if as_json or (frames and not output):
        frame_listing.print_frames(frames, workspace.time_converter.unit, notes, as_json)
