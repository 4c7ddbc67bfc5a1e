"""The crossings of a slow mode, the files that contain them, and the warning about an undersampled mode."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.notes import Note, Severity
from engine.data.dataset import Dataset
from engine.data.origins import get_source_names, strip_common_directories
from engine.validation.crossings import Crossings, find_mode_crossings
from msmtui.views.shared.selection import get_spectrum_with_mode
from msmtui.workspace.workspace import Workspace


@dataclass(frozen=True, eq=False)
class SourceFiles:
    """The distinct files of a dataset, including those that the settings exclude."""

    names: list[str]
    short_names: list[str]
    file_indices: Array  # into `names`, for each trajectory that is not excluded


def get_crossings(workspace: Workspace, mode: int) -> Crossings:
    """Return the crossings of a mode of the unedited model."""
    spectrum = get_spectrum_with_mode(workspace, mode)
    return workspace.get_cached(find_mode_crossings, workspace.data, workspace.base, spectrum, mode)


def get_source_files(workspace: Workspace) -> SourceFiles:
    return workspace.get_cached(_list_source_files, workspace.dataset, workspace.data)


def format_crossing_warning(workspace: Workspace, mode: int) -> str:
    """Return a Note if `mode` has few crossings, or all in one of several files. Otherwise, return an empty string."""
    if not workspace.has_frames or not 0 < mode < workspace.base.n_states:
        return ""
    crossings, files = get_crossings(workspace, mode), get_source_files(workspace)
    forward, backward = crossings.direction_counts
    crossed_files = np.unique(files.file_indices[crossings.trajectory_indices])
    is_in_one_file = len(crossed_files) == 1 and np.ptp(files.file_indices) > 0
    file_name = files.short_names[crossed_files[0]] if is_in_one_file else ""
    if forward + backward == 0:
        return Note(
            "mode_not_crossed", f"No trajectory goes from one end of mode {mode} to the other.", Severity.WARNING
        )
    if crossings.is_well_sampled:
        message = f"Every crossing of mode {mode} is in {file_name}."
        return Note("crossings_in_one_file", message, Severity.WARNING) if is_in_one_file else ""
    if forward + backward == 1:
        counts, preposition = "one crossing", "in"
    elif forward == backward == 1:
        counts, preposition = "one crossing each way", "both in"
    else:
        counts, preposition = f"few crossings: {forward:,} one way and {backward:,} back", "all in"
    location = f", {preposition} {file_name}" if is_in_one_file else ""
    return Note("few_crossings", f"Mode {mode} rests on {counts}{location}.", Severity.WARNING)


def _list_source_files(loaded: Dataset, included: Dataset) -> SourceFiles:
    name_of_origin = dict(zip(loaded.origins, get_source_names(loaded.origins), strict=True))
    names = list(dict.fromkeys(name_of_origin.values()))
    index_of_name = {name: index for index, name in enumerate(names)}
    file_indices = np.array([index_of_name[name_of_origin[origin]] for origin in included.origins])
    return SourceFiles(names, strip_common_directories(names), file_indices)
