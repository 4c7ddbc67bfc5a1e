"""The frames subview: the frames of the selection as a table and on a timeline, and their export."""

from functools import partial
from pathlib import Path

import numpy as np

from engine.core.errors import InputError
from engine.core.formatting import format_count, to_sentence_case
from engine.core.notes import Note
from engine.data.origins import strip_common_directories
from engine.data.structures import has_structures
from engine.discretization.frame_lists import FrameList
from engine.discretization.frame_statistics import compute_block_occupancy, count_state_frames
from engine.discretization.structure_frames import select_frames_with_structures
from engine.io.md.fingerprints import describe_changed_sources
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, Series, Table, TextBlock
from msmtui.views.base.actions import Action, ActionResult, SaveRequest
from msmtui.views.base.parameters import make_int_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.shared.frames import (
    FRAMES_OF,
    build_per_frame_arrays,
    get_frame_index,
    get_selected_frames,
    write_frame_arrays,
    write_frame_file,
)
from msmtui.views.shared.selection import MODE, make_state_cursor_axis
from msmtui.views.states.timeline import make_timeline_axis, make_trajectory_boundaries
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.summary import collect_notes
from msmtui.workspace.workspace import Workspace

COUNT = make_int_parameter(
    "count", "at most", "How many frames to list of each group. Default: 20.", 20, 1, 100_000, factor=2
)
_FRAME_ROW = make_index_key("listed-frame")
_BLOCK_COUNT = 60
_CONTROLS = (FRAMES_OF.name, COUNT.name, MODE.name)
_FRAMES_HELP = (
    "Frames of the selected state, of its macrostate, of the two ends of the selected mode or of the selected "
    "transition, or seeds to restart from. They are spread evenly over all that qualify, and numbered from 0 in the "
    "original files, whatever was skipped.\n\nPress w to write them as .pdb, .xtc or .csv, and W for every frame's "
    "state, macrostate, weight and coordinates as arrays."
)
_STATES_HELP = "Each state's population at equilibrium, and how many frames it has. Up and down select a state."
_TIMELINE_HELP = (
    "The share of each stretch of time that the selection takes up, and the listed frames as points. "
    "A selection that was visited once shows as one block: its frames are not independent samples."
)


def build_page(workspace: Workspace, state: ViewState) -> Page:
    states_panel = _build_states_panel(workspace, state)
    try:
        selection, listed = _select_frames(workspace, state)
    except InputError as error:
        error_panel = Panel("frames", "Frames", TextBlock([str(error)]), _FRAMES_HELP, controls=_CONTROLS)
        return Page([error_panel, states_panel], str(error))
    panels = [
        _build_frames_panel(workspace, state, listed),
        states_panel,
        _build_timeline_panel(workspace, selection, listed),
    ]
    groups = list(zip(selection.groups, map(len, selection.members), strict=True))
    if FRAMES_OF.get_value(workspace, state) == "seeds":
        sizes = "seeds to restart from: " + ", ".join(f"{size:,} {name}" for name, size in groups)
    else:
        sizes = ", ".join(f"{name} has {format_count(size, 'frame')}" for name, size in groups)
    notes = workspace.get_cached(_check_source_files, listed)[:1]
    hint = f"Press w to write the {'structures' if has_structures(workspace.data) else 'list'} of those shown."
    summary = f"{to_sentence_case(sizes)}. {notes[0] if notes else hint}"
    return Page(panels, summary, {"frames": workspace.get_cached(FrameList.to_records, listed)}, notes=notes)


def _select_frames(workspace: Workspace, state: ViewState) -> tuple[FrameList, FrameList]:
    """Return all frames of the selection, and the subset that is listed."""
    count = COUNT.get_value(workspace, state)
    selection = get_selected_frames(workspace, state, seed_count=count)
    return selection, workspace.get_cached(_limit_frames, selection, count)


def _limit_frames(selection: FrameList, count: int) -> FrameList:
    """Prefer frames that have structures, so that the listed frames are the ones that can be written."""
    writable = select_frames_with_structures(selection) if has_structures(selection.index.dataset) else selection
    listed = (writable if len(writable.positions) else selection).limit_groups(count)
    if not len(listed.positions):
        raise InputError("No frame belongs to this selection.")
    return listed


def _check_source_files(frames: FrameList) -> list[Note]:
    return describe_changed_sources(frames.index.dataset, dict.fromkeys(frames.columns["file"]))


def _format_file_names(frames: FrameList) -> list[str]:
    names = strip_common_directories(frames.columns["file"].tolist())
    return [f"{name}:{part}" if part else name for name, part in zip(names, frames.columns["part"], strict=True)]


def _build_frames_panel(workspace: Workspace, state: ViewState, listed: FrameList) -> Panel:
    values, files = listed.columns, workspace.get_cached(_format_file_names, listed)
    columns = [
        Column("state", values["state"].astype(str)),
        Column("frame", values["frame"], "d"),
        Column("file", files),
        Column(f"time ({workspace.time_converter.unit})", values["time"], ",.10g"),
    ]
    if len(listed.groups) > 1:
        columns.append(Column("group", values["group"]))
    rows = state.make_cursor_axis(_FRAME_ROW, len(files))
    readout = f"{values['group'][rows.index]}: frame {values['frame'][rows.index]} of {files[rows.index]}"
    return Panel("frames", "Frames", Table(columns), _FRAMES_HELP, Cursor(readout, y=rows), _CONTROLS)


def _build_states_panel(workspace: Workspace, state: ViewState) -> Panel:
    base, rows = workspace.base, make_state_cursor_axis(workspace, state)
    frame_counts = workspace.get_cached(count_state_frames, get_frame_index(workspace), base)
    columns = [
        Column("state", base.labels),
        Column("frames", frame_counts, ",d"),
        Column("population", workspace.model.stationary, ".2%", show_bars=True),
    ]
    readout = f"state {base.labels[rows.index]}: {format_count(int(frame_counts[rows.index]), 'frame')}"
    return Panel("frame-states", "States", Table(columns), _STATES_HELP, Cursor(readout, y=rows), _CONTROLS)


def _build_timeline_panel(workspace: Workspace, selection: FrameList, listed: FrameList) -> Panel:
    index, to_time = selection.index, workspace.time_converter.to_time
    percentages = 100 * workspace.get_cached(compute_block_occupancy, selection, _BLOCK_COUNT)
    edges = to_time(index.compute_block_edges(_BLOCK_COUNT))
    series = [
        Series("steps" if group_index else "histogram", edges, values, name, group_index or ColorRole.COUNTED)
        for group_index, (name, values) in enumerate(zip(selection.groups, percentages, strict=True))
    ]
    marker_heights = np.full(len(listed.positions), 1.1 * percentages.max())
    series.append(Series("points", to_time(listed.positions), marker_heights, "listed", ColorRole.MODEL))
    boundaries = make_trajectory_boundaries(workspace, index)
    plot = Plot(make_timeline_axis(workspace, index), Axis("frames (%)"), series, boundaries)
    return Panel("when", "When they occur", plot, _TIMELINE_HELP, controls=_CONTROLS, full_width=True)


def _request_frame_file(workspace: Workspace, state: ViewState) -> ActionResult:
    listed = _select_frames(workspace, state)[1]
    if has_structures(workspace.data):
        formats, default_name = ".pdb, .xtc or .csv", "frames.pdb"
    else:
        formats, default_name = ".csv", "frames.csv"

    def write_file(path: Path) -> None:
        write_frame_file(listed, None, collect_notes(workspace), path)

    prompt = f"Write {format_count(len(listed.positions), 'frame')} as {formats}"
    return ActionResult(save_request=SaveRequest(prompt, default_name, write_file))


def _request_array_file(workspace: Workspace, _: ViewState) -> ActionResult:
    prompt = "Write every frame's state, macrostate, weight and coordinates as .npz"
    write_file = partial(write_frame_arrays, build_per_frame_arrays(workspace), collect_notes(workspace))
    return ActionResult(save_request=SaveRequest(prompt, "frames.npz", write_file))


_PANELS = ("frames", "frame-states", "when")
ACTIONS = (
    Action("write-frames", "w", "Write the listed frames as PDB, XTC or CSV", _request_frame_file, "write", _PANELS),
    Action("write-arrays", "W", "Export per-frame states, macrostates, weights and coordinates", _request_array_file),
)
