"""The crossings subview: how often the trajectories cross each slow mode, and in which files."""

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import MissingDataError
from engine.core.formatting import format_count
from engine.discretization.frame_index import FrameIndex
from engine.discretization.frame_statistics import count_file_frames
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import Spectrum
from engine.validation.crossings import MODE_END_THRESHOLD, Crossings, compute_mode_progress, count_crossings_by_file
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, ReferenceLine, Series, Table
from msmtui.views.base.actions import Action, ActionResult
from msmtui.views.base.state import ViewState
from msmtui.views.shared.crossings import SourceFiles, format_crossing_warning, get_crossings, get_source_files
from msmtui.views.shared.frames import get_frame_index
from msmtui.views.shared.selection import MODE, MODES, get_mode_count, get_selected_slow_mode, get_spectrum_with_mode
from msmtui.views.states.timeline import make_timeline_axis, make_trajectory_boundaries
from msmtui.workspace.formatting import format_interval
from msmtui.workspace.intervals import get_interval_sampler, get_timescale_interval
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_FILE_ROW = make_index_key("file")
_BLOCK_COUNT = 300
_MAX_MARKED_CROSSINGS = 60
_MAX_PLOTTED_PROGRESS = 2.0
_MODES_HELP = (
    "How often the trajectories went from the negative end of each mode to its positive end (up) and back (down), "
    "looking at frames one lag apart. A mode is marked if it has under five crossings either way, or all in one file: "
    "its timescale then rests on those few events.\n\nPress t to take the intervals from resampling whole "
    "trajectories, which does not assume that the model is Markovian, and f for the frames at the two ends."
)
_FILES_HELP = (
    "The crossings of the selected mode in each file. Press d to leave the selected file out of every view, and d "
    "again to bring it back. A mode that goes with one file was that file's accident, or needs more sampling."
)
_PROGRESS_HELP = (
    "The mode's right eigenvector along the trajectories, scaled so that its two sides lie near −1 and +1: the mean "
    "of each stretch of time. The ends of the mode are beyond the lines at ±0.5."
)


def build_page(workspace: Workspace, state: ViewState) -> Page:
    if workspace.base.n_states < 2:
        raise MissingDataError("A model of one state has no slow modes.")
    selected_mode, to_time = get_selected_slow_mode(workspace, state), workspace.time_converter.to_time
    modes = range(1, max(2, get_mode_count(workspace, state)))
    sources = get_source_files(workspace)
    counts_by_mode = [workspace.get_cached(_count_crossings, get_crossings(workspace, mode), sources) for mode in modes]
    warnings = [format_crossing_warning(workspace, mode) for mode in modes]
    timescales = to_time(get_spectrum_with_mode(workspace, modes[-1]).timescales[: len(modes)])
    interval = get_timescale_interval(workspace, modes.stop)
    bounds = to_time(np.column_stack([interval.low, interval.high])) if interval else None
    panels = [
        _build_modes_panel(workspace, selected_mode, counts_by_mode, warnings, timescales, bounds),
        _build_files_panel(workspace, state, selected_mode, counts_by_mode[selected_mode - 1]),
        _build_progress_panel(workspace, selected_mode),
    ]
    forward_count, backward_count = counts_by_mode[selected_mode - 1].sum(axis=0)
    summary = warnings[selected_mode - 1] or (
        f"Mode {selected_mode} was crossed {forward_count:,} times one way and {backward_count:,} times back."
    )
    if interval:
        summary += f" Intervals are from {get_interval_sampler(workspace).method}."
    results = {
        "files": sources.names,
        "left_out": workspace.settings.left_out,
        "timescales": timescales,
        "timescale_intervals": bounds,
        "crossings": [
            {"mode": mode, "up": counts[:, 0].sum(), "down": counts[:, 1].sum(), "by_file": counts, "warning": warning}
            for mode, counts, warning in zip(modes, counts_by_mode, warnings, strict=True)
        ],
    }
    return Page(panels, summary, results)


def _count_crossings(crossings: Crossings, sources: SourceFiles) -> Array:
    return count_crossings_by_file(crossings, sources.file_indices, len(sources.names))


def _count_frames(index: FrameIndex, sources: SourceFiles) -> Array:
    return count_file_frames(index, sources.file_indices, len(sources.names))


def _build_modes_panel(
    workspace: Workspace,
    selected_mode: int,
    counts_by_mode: list[Array],
    warnings: list[str],
    timescales: Array,
    bounds: Array | None,
) -> Panel:
    totals = np.array([counts.sum(axis=0) for counts in counts_by_mode])
    colors = [ColorRole.WARNING if warning else None for warning in warnings]
    columns = [
        Column("mode", [f"{mode}{' !' if warning else ''}" for mode, warning in enumerate(warnings, 1)], colors=colors),
        Column("up", totals[:, 0], ",d", colors),
        Column("down", totals[:, 1], ",d", colors),
        Column(f"time ({workspace.time_converter.unit})", timescales),
    ]
    if bounds is not None:
        columns.append(Column("95%", [format_interval(low, high) for low, high in bounds]))
    file_counts = [int(counts.any(axis=1).sum()) for counts in counts_by_mode]
    columns.append(Column("files", file_counts, ",d"))
    rows = CursorAxis(MODE.key, np.arange(-1, len(totals)).clip(0), selected_mode)  # mode 0 has no row of its own
    crossings = format_count(totals[selected_mode - 1].sum(), "crossing")
    readout = f"mode {selected_mode}: {crossings} in {format_count(file_counts[selected_mode - 1], 'file')}"
    return Panel("crossings", "Crossings", Table(columns), _MODES_HELP, Cursor(readout, y=rows), [MODES.name])


def _build_files_panel(workspace: Workspace, state: ViewState, mode: int, counts: Array) -> Panel:
    sources = get_source_files(workspace)
    frame_counts = workspace.get_cached(_count_frames, get_frame_index(workspace), sources)
    is_excluded = np.isin(sources.names, workspace.settings.left_out)
    forward, backward, frames = (np.where(is_excluded, np.nan, values) for values in (*counts.T, frame_counts))
    columns = [Column("file", sources.short_names), Column("up", forward, ",.0f"), Column("down", backward, ",.0f")]
    if is_excluded.any():
        columns.append(Column("", np.where(is_excluded, "left out", ""), colors=[ColorRole.WARNING] * len(is_excluded)))
    rows = state.make_cursor_axis(_FILE_ROW, len(sources.names))
    status = "left out" if is_excluded[rows.index] else format_count(frame_counts[rows.index], "frame")
    cursor = Cursor(f"{sources.short_names[rows.index]}: {status}", y=rows)
    table = Table([*columns, Column("frames", frames, ",.0f")])
    return Panel("files", f"Mode {mode} by file", table, _FILES_HELP, cursor, [MODE.name])


def _compute_mean_progress(index: FrameIndex, base: MarkovModel, spectrum: Spectrum, mode: int) -> Array:
    progress = compute_mode_progress(spectrum, mode).clip(-_MAX_PLOTTED_PROGRESS, _MAX_PLOTTED_PROGRESS)
    return index.compute_block_means(base, progress, _BLOCK_COUNT)


def _build_progress_panel(workspace: Workspace, mode: int) -> Panel:
    index, to_time = get_frame_index(workspace), workspace.time_converter.to_time
    spectrum, crossing_frames = get_spectrum_with_mode(workspace, mode), get_crossings(workspace, mode).frames
    means = workspace.get_cached(_compute_mean_progress, index, workspace.base, spectrum, mode)
    edges = to_time(index.compute_block_edges(_BLOCK_COUNT))
    series = [Series("line", (edges[1:] + edges[:-1]) / 2, means, "trajectory", ColorRole.COUNTED)]
    if 0 < len(crossing_frames) <= _MAX_MARKED_CROSSINGS:
        times = to_time(crossing_frames)
        series.append(Series("points", times, np.zeros(len(times)), "crossing", ColorRole.MODEL))
    reference_lines = [
        ReferenceLine("y", -MODE_END_THRESHOLD),
        ReferenceLine("y", MODE_END_THRESHOLD),
        *make_trajectory_boundaries(workspace, index),
    ]
    plot = Plot(make_timeline_axis(workspace, index), Axis(f"mode {mode}"), series, reference_lines)
    return Panel("progress", f"Mode {mode} in time", plot, _PROGRESS_HELP, controls=[MODE.name], full_width=True)


def _toggle_file(workspace: Workspace, state: ViewState) -> ActionResult:
    sources, left_out = get_source_files(workspace), workspace.settings.left_out
    row = state.get_index(_FILE_ROW, len(sources.names))
    # The lag is fixed, because choosing it again from fewer files would confound the effect of this file.
    changed = workspace.with_settings(left_out=tuple(sorted({*left_out} ^ {sources.names[row]})), lag=workspace.lag)
    changed.compute_model()  # raises if the remaining files give no model, or lack a state that an edit refers to
    verb = "Brought back" if sources.names[row] in left_out else "Left out"
    return ActionResult(changed, message=f"{verb} {sources.short_names[row]}.")


def _toggle_resampling(workspace: Workspace, _: ViewState) -> ActionResult:
    if not workspace.has_frames:
        raise MissingDataError("Resampling needs trajectories, and this input holds only a matrix.")
    changed = workspace.with_settings(resample=not workspace.settings.resample)
    method = get_interval_sampler(changed).method
    return ActionResult(changed, message=f"Intervals in every view now come from {method}.")


_PANELS = ("crossings", "files", "progress")
ACTIONS = (
    Action("leave-out", "d", "Leave the selected file out, or bring it back", _toggle_file, "leave out", _PANELS),
    Action(
        "resample", "t", "Take intervals from resampled trajectories, or the posterior", _toggle_resampling, "resample"
    ),
)
