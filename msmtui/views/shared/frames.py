"""The frames of the selected state, macrostate, mode or transition, and the files that they are written to."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.labels import Label
from engine.discretization.frame_array_export import build_frame_arrays, save_frame_arrays
from engine.discretization.frame_index import FrameIndex, index_frames
from engine.discretization.frame_lists import FrameList, list_set_frames, list_state_frames, list_transition_frames
from engine.discretization.macrostates import MacrostatePartition
from engine.discretization.restart_seeds import select_restart_seeds
from engine.io.md.frame_export import write_frame_structures
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import Spectrum
from engine.validation.crossings import classify_mode_ends, compute_mode_progress
from msmtui.charts.csv_writer import write_csv_rows
from msmtui.views.base.actions import Action, ActionResult
from msmtui.views.base.parameters import make_choice_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.shared.edit_controls import get_selected_entry
from msmtui.views.shared.selection import (
    get_selected_label,
    get_selected_mode,
    get_selected_slow_mode,
    get_selected_state,
    get_spectrum_with_mode,
)
from msmtui.workspace.macrostates import get_macrostates
from msmtui.workspace.workspace import Workspace

MODE_END_SIGNS = {"negative": -1, "positive": 1}
FRAMES_OF = make_choice_parameter(
    "of", "frames of", "Which frames to list.", ["state", "macrostate", "mode", "transition", "seeds"]
)
# What f lists, by view; a subview's entry takes precedence.
_FRAME_KIND_BY_VIEW = {"spectrum": "mode", "sloppiness": "transition", "perturb": "transition", "states": "macrostate"}
_FRAME_KIND_BY_SUBVIEW = {
    ("sloppiness", "modes"): "mode",
    ("sloppiness", "sampling"): "seeds",
    ("states", "crossings"): "mode",
    ("states", "observables"): "state",
}


def get_frame_index(workspace: Workspace) -> FrameIndex:
    return workspace.get_cached(index_frames, workspace.data)


def get_state_frames(workspace: Workspace, labels: Sequence[Label]) -> FrameList:
    return workspace.get_cached(list_state_frames, get_frame_index(workspace), tuple(labels))


def get_macrostate_frames(workspace: Workspace, names: Sequence[str]) -> FrameList:
    macrostates = get_macrostates(workspace)
    if unknown := [name for name in names if name not in macrostates.names]:
        raise InputError(f"There is no macrostate {unknown[0]}. The macrostates are {', '.join(macrostates.names)}.")
    return workspace.get_cached(_list_macrostate_frames, get_frame_index(workspace), macrostates, tuple(names))


def get_mode_end_frames(workspace: Workspace, mode: int, ends: Sequence[str] = tuple(MODE_END_SIGNS)) -> FrameList:
    if not 0 < mode < workspace.base.n_states:
        raise InputError(
            f"Mode {mode} has no ends. This model's slow modes run from 1 to {workspace.base.n_states - 1:,}."
        )
    spectrum = get_spectrum_with_mode(workspace, mode)
    return workspace.get_cached(
        _list_mode_end_frames, get_frame_index(workspace), workspace.base, spectrum, mode, tuple(ends)
    )


def get_transition_frames(workspace: Workspace, source: Label, target: Label) -> FrameList:
    return workspace.get_cached(list_transition_frames, get_frame_index(workspace), source, target, workspace.lag)


def get_seed_frames(workspace: Workspace, count: int, mode: int) -> FrameList:
    return workspace.get_cached(select_restart_seeds, get_frame_index(workspace), workspace.base, count, mode)


def get_selected_frames(workspace: Workspace, state: ViewState, seed_count: int) -> FrameList:
    kind = FRAMES_OF.get_value(workspace, state)
    if kind == "state":
        return get_state_frames(workspace, [get_selected_label(workspace, state)])
    if kind == "mode":
        return get_mode_end_frames(workspace, get_selected_slow_mode(workspace, state))
    if kind == "transition":
        return get_transition_frames(
            workspace, *workspace.base.labels[list(get_selected_entry(workspace, state))].tolist()
        )
    if kind == "seeds":
        return get_seed_frames(workspace, seed_count, get_selected_mode(workspace, state))
    macrostates = get_macrostates(workspace)
    return get_macrostate_frames(
        workspace, [macrostates.names[macrostates.assignments[get_selected_state(workspace, state)]]]
    )


def build_per_frame_arrays(workspace: Workspace) -> dict[str, Array]:
    """Return the per-frame arrays, with the edited model's weights, and with macrostates if it has any."""
    index = get_frame_index(workspace)
    arrays = build_frame_arrays(index, workspace.model) | {"time_unit": np.array(workspace.time_converter.unit)}
    try:
        macrostates = get_macrostates(workspace)
    except MissingDataError:
        return arrays
    macrostate = index.map_to_frames(workspace.base, macrostates.assignments, -1)
    return arrays | {"macrostate": macrostate, "macrostate_names": np.array(macrostates.names)}


def _list_macrostate_frames(index: FrameIndex, macrostates: MacrostatePartition, names: tuple[str, ...]) -> FrameList:
    sets = dict(zip(macrostates.names, macrostates.sets, strict=True))
    return list_set_frames(index, {f"macrostate {name}": sets[name] for name in names})


def _list_mode_end_frames(
    index: FrameIndex, base: MarkovModel, spectrum: Spectrum, mode: int, ends: tuple[str, ...]
) -> FrameList:
    sides = classify_mode_ends(compute_mode_progress(spectrum, mode))
    return list_set_frames(
        index, {f"mode {mode} {end}": base.labels[sides == MODE_END_SIGNS[end]].tolist() for end in ends}
    )


def _show_frames(workspace: Workspace, state: ViewState) -> ActionResult:
    if not workspace.has_frames:
        raise MissingDataError("This input is a matrix, and has no frames. Press o and open demo:chignolin.")
    view = state.active_view or ""
    shown = view, state.get_subview(view) or ""
    if shown == ("states", "frames"):
        return ActionResult(message="These are the frames. Press + or - to list others.")
    kind = _FRAME_KIND_BY_SUBVIEW.get(shown) or _FRAME_KIND_BY_VIEW.get(view, "state")
    if (view, kind) == ("sloppiness", "transition"):
        from msmtui.views.shared.sensitivity import with_highlighted_entry

        state = with_highlighted_entry(workspace, state)
    return ActionResult(state=state.with_value(FRAMES_OF.key, kind).with_view("states", "frames"))


FRAMES_ACTION = Action("frames", "f", "List the frames of what is selected", _show_frames)


def write_frame_file(frames: FrameList, count: int | None, notes: Sequence[str], path: Path) -> FrameList:
    """Write at most `count` frames per group in the format that the suffix of `path` names, and return them.

    A CSV file has one row per frame, so `notes` share the first cell of a last column.
    """
    if path.suffix.lower() != ".csv":
        return write_frame_structures(frames, count, path)
    frames = frames.limit_groups(count)
    if not len(frames.positions):
        raise InputError("The selection has no frames to write.")
    columns = {name: values.tolist() for name, values in frames.columns.items()}
    if notes:
        columns["notes"] = [" ".join(notes)]
    write_csv_rows(path, [columns, *zip_longest(*columns.values())])
    return frames


def write_frame_arrays(arrays: Mapping[str, Array], notes: Sequence[str], path: Path) -> None:
    save_frame_arrays({**arrays, "notes": np.array(notes, dtype=str)}, path)
