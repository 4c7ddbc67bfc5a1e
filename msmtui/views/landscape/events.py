"""The events subview: short-time diffusion maps beside the global one, and the rare events that they detect."""

from dataclasses import asdict
from typing import Any

import numpy as np

from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.data.dataset import Dataset
from engine.data.origins import Origin
from engine.decomposition.coordinates import Coordinates
from engine.decomposition.short_time_maps import (
    DEFAULT_WINDOW_FRAMES,
    MIN_WINDOW_FRAMES,
    FeatureShift,
    ShortTimeMaps,
    WindowAlignment,
    align_windows,
    stream_short_time_maps,
)
from msmtui.charts.page import Cursor, Page, Panel, build_placeholder_page
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, ReferenceLine, Series, Table, TextBlock
from msmtui.views.base.actions import Action, ActionResult
from msmtui.views.base.parameters import Parameter, step_along_grid
from msmtui.views.base.state import ViewState
from msmtui.views.landscape.coordinates import (
    describe_frame,
    get_frame_times,
    make_frame_cursor_axis,
    make_frame_time_axis,
    move_cursor_to_frame,
)
from msmtui.views.landscape.method import get_active_dataset, get_method, get_scaled_table, with_coordinates
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import StateKey, make_index_key
from msmtui.workspace.time_converter import TimeConverter
from msmtui.workspace.workspace import Workspace

_SELECTED_EVENT = make_index_key("event")
_SELECTED_WINDOW = make_index_key("window-number")
_EVENT_TIME = make_index_key("event-time")
_IS_ZOOMED_IN = StateKey("event-close-up", bool, False)
_WINDOW_GRID = (10, 25, 75, 250, 750, 2500, 7500)
_CONTEXT_WINDOWS, _ZOOMED_CONTEXT_WINDOWS = 8, 1  # plotted on each side of the selection
_CONTROLS = ("window", "epsilon")

_EVENTS_HELP = """Windows whose first short-time coordinate swings far more than most: by three robust standard \
deviations and a quarter above the median, or in the top twentieth and half above it. The time is where that \
coordinate changes level, and the features are those whose means differ most across it.

Enter jumps to an event: the charts close in on it, and the surface's cursor goes to where it led. Enter again goes \
back. A jump on the very edge of a window is missed, so try a second window length."""
_AMPLITUDES_HELP = """Each window's first eigenvalue, which is also the standard deviation of its first coordinate. \
It is near 1 when the window holds two conformations that are far apart for this ε."""
_MAPS_HELP = """A diffusion map of each window alone, with the whole trajectory's ε, over that trajectory's own \
coordinate (Fujisaki and others 2022, Fig. 5). Signs are turned to agree. In a window the two coordinates can trade \
places; the readout says so. The span shown lies around the selected event or window."""


@with_coordinates("events", "diffusion", _CONTROLS)
def build_events_page(workspace: Workspace, state: ViewState, global_map: Coordinates) -> Page:
    maps = _get_latest_maps(workspace, state)
    if maps is None:
        return build_placeholder_page("events", "Rare events", "Mapping the first windows", _EVENTS_HELP, _CONTROLS)
    window, converter = WINDOW.get_value(workspace, state), workspace.time_converter
    center = _get_selected_row(state, maps)
    radius = window * (_ZOOMED_CONTEXT_WINDOWS if state[_IS_ZOOMED_IN] else _CONTEXT_WINDOWS)
    span = slice(max(0, center - radius), min(len(maps.table), center + radius))
    marker = ReferenceLine("x", converter.to_time(float(center)), color=ColorRole.WARNING)
    alignment = workspace.get_cached(_align_to_global_map, maps, global_map)
    first, second = (_build_map_panel(workspace, state, global_map, maps, index, span, marker) for index in (0, 1))
    amplitudes = _build_amplitudes_panel(workspace, state, maps, marker)
    progress = "" if maps.completed_fraction == 1 else f", {maps.completed_fraction:.0%} mapped"
    summary = (
        f"{format_count(len(maps.events), 'rare event')} in {format_count(len(maps.windows), 'window')} of "
        f"{converter.format_time(window)}{progress}. "
        f"Their DC1 follows the whole map's with a median r of {alignment.median_correlation:.2f}."
    )
    results = {
        "window": converter.to_time(window),
        "swings": maps.amplitudes,
        "threshold": maps.threshold,
        "median_correlation": alignment.median_correlation,
        "traded_windows": int(alignment.swapped.sum()),
        "events": workspace.get_cached(_build_event_records, maps, get_active_dataset(workspace), converter),
    }
    return Page([_build_events_panel(workspace, state, maps), first, amplitudes, second], summary, results)


def _get_latest_maps(workspace: Workspace, state: ViewState) -> ShortTimeMaps | None:
    table, method = get_scaled_table(workspace, state, "diffusion"), get_method(workspace, state, "diffusion")
    window = WINDOW.get_value(workspace, state)
    return workspace.get_stream(stream_short_time_maps, table, window, method.epsilon, method.alpha).value


def _get_selected_row(state: ViewState, maps: ShortTimeMaps) -> int:
    """Return the row of the selected event, or the center of the selected window while its panel has the focus."""
    if maps.events and state.get_focus("landscape", "events") != "swings":
        return maps.events[state.get_index(_SELECTED_EVENT, len(maps.events))].row
    return int(maps.windows[state.get_index(_SELECTED_WINDOW, len(maps.windows))].mean())


def _align_to_global_map(maps: ShortTimeMaps, global_map: Coordinates) -> WindowAlignment:
    return align_windows(maps, global_map.values)


def _build_event_records(maps: ShortTimeMaps, dataset: Dataset, converter: TimeConverter) -> list[dict[str, Any]]:
    records = []
    for event in maps.events:
        origin = dataset.origins[event.trajectory] if dataset.origins else Origin(dataset.name)
        file, file_frame = origin.locate_frame(event.frame)
        records.append(
            {
                "file": file,
                "frame": file_frame,
                "time": converter.to_time(event.frame),
                "trajectory": event.trajectory,
                "swing": event.amplitude,
                "moved": list(map(asdict, event.shifts)),
            }
        )
    return records


def _build_events_panel(workspace: Workspace, state: ViewState, maps: ShortTimeMaps) -> Panel:
    if not (events := maps.events):
        text = (
            "No window swings far more than the rest. Events may be too common at this length. Press - to shorten it."
        )
        return Panel("events", "Rare events", TextBlock([text]), _EVENTS_HELP, controls=_CONTROLS)
    row = state.make_cursor_axis(_SELECTED_EVENT, len(events))
    times = workspace.time_converter.to_time(np.array([event.row for event in events]))
    columns = [
        Column(make_frame_time_axis(workspace, maps.table).label, times, ",.10g"),
        Column("swing", [event.amplitude for event in events], ".2f"),
        Column("moved", [", ".join([shift.feature for shift in event.shifts]) for event in events]),
    ]
    cursor = Cursor(_describe_shift(events[row.index].shifts[0]), y=row)
    return Panel("events", "Rare events", Table(columns), _EVENTS_HELP, cursor, _CONTROLS)


def _describe_shift(shift: FeatureShift) -> str:
    """Format both means with enough decimals for two significant digits of their difference."""
    decimals = 1 - int(np.floor(np.log10(abs(shift.after - shift.before) or 1)))
    before, after = (format_number(round(mean, decimals), 6) for mean in (shift.before, shift.after))
    return f"{shift.feature} {before} → {after}"


def _build_amplitudes_panel(
    workspace: Workspace, state: ViewState, maps: ShortTimeMaps, marker: ReferenceLine
) -> Panel:
    times, amplitudes = workspace.time_converter.to_time(maps.windows.mean(axis=1)), maps.amplitudes
    is_event = amplitudes > maps.threshold
    series = [
        Series("points", times[~is_event], amplitudes[~is_event], "window", ColorRole.COUNTED),
        Series("points", times[is_event], amplitudes[is_event], "event", ColorRole.WARNING),
    ]
    overlays = [ReferenceLine("y", maps.threshold), marker]
    plot = Plot(make_frame_time_axis(workspace, maps.table), Axis("swing"), series, overlays)
    axis = state.make_cursor_axis(_SELECTED_WINDOW, times)
    start = describe_frame(workspace, int(maps.windows[axis.index, 0]))
    cursor = Cursor(f"{format_number(amplitudes[axis.index], 3)} from {start}", axis)
    return Panel("swings", "Swing of each window", plot, _AMPLITUDES_HELP, cursor, _CONTROLS)


def _build_map_panel(
    workspace: Workspace,
    state: ViewState,
    global_map: Coordinates,
    maps: ShortTimeMaps,
    index: int,
    span: slice,
    marker: ReferenceLine,
) -> Panel:
    """Plot the short-time and the global coordinate `index` over the rows in `span`."""
    alignment, name = workspace.get_cached(_align_to_global_map, maps, global_map), global_map.names[index]
    times = get_frame_times(workspace, maps.table)[span]
    series = [
        Series("line", times, alignment.coordinates[span, index], "in windows", ColorRole.OTHER),
        Series("line", times, global_map.values[span, index], "whole", ColorRole.COUNTED),
    ]
    plot = Plot(make_frame_time_axis(workspace, maps.table), Axis(name), series, [marker])
    axis, row = make_frame_cursor_axis(workspace, state, _EVENT_TIME, span)
    readout = f"{format_number(alignment.coordinates[row, index], 2)} at {describe_frame(workspace, row)}"
    if alignment.swapped[np.searchsorted(maps.windows[:, 0], row, side="right") - 1]:
        readout += ", order swapped"
    return Panel(f"short-{index + 1}", f"Short-time {name}", plot, _MAPS_HELP, Cursor(readout, axis), _CONTROLS)


def _toggle_event_zoom(workspace: Workspace, state: ViewState) -> ActionResult:
    if state[_IS_ZOOMED_IN]:
        return ActionResult(state=state.without(_IS_ZOOMED_IN))
    maps = _get_latest_maps(workspace, state)
    if not (maps and maps.events):
        raise InputError("There is no event to jump to.")
    event = maps.events[state.get_index(_SELECTED_EVENT, len(maps.events))]
    shifts = ", ".join(map(_describe_shift, event.shifts))
    state = move_cursor_to_frame(workspace, state, event.row).with_value(_IS_ZOOMED_IN, True).without(_EVENT_TIME)
    return ActionResult(state=state, message=f"At {describe_frame(workspace, event.row)}: {shifts}. Enter goes back.")


def _parse_window(workspace: Workspace, text: str) -> int:
    frames = workspace.time_converter.parse_frames(text, "--window")
    if frames < MIN_WINDOW_FRAMES:
        raise InputError(f"--window must be at least {MIN_WINDOW_FRAMES} frames, not {frames}.")
    return frames


WINDOW: Parameter[int] = Parameter(
    "window",
    "window",
    f"The length of a short-time map, in frames or with a unit. Default: {DEFAULT_WINDOW_FRAMES} frames.",
    DEFAULT_WINDOW_FRAMES,
    _parse_window,
    lambda _, frames, direction: step_along_grid(_WINDOW_GRID, frames, direction),
    format_value=lambda frames: format_count(frames, "frame"),
    value_type=int,
)
JUMP_TO_EVENT = Action("jump-to-event", "enter", "Jump to the event, or back", _toggle_event_zoom, "jump", ("events",))
