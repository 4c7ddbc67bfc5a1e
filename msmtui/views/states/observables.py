"""The observables subview: averages of per-frame quantities by state, by macrostate and at equilibrium."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from engine.core.errors import InputError, MissingDataError
from engine.core.labels import summarize_labels
from engine.data.dataset import Dataset, Features
from engine.discretization.frame_index import FrameIndex
from engine.discretization.frame_statistics import compute_macrostate_averages, compute_observable_averages
from engine.discretization.observables import ObservableMoments, compute_equilibrium_mean, compute_observable_moments
from engine.io.observable_files import read_observables
from engine.models.markov_model import MarkovModel
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, ReferenceLine, Series, Table, TextBlock
from msmtui.views.base.actions import Action, ActionResult, CommandOption, Prompt
from msmtui.views.base.state import ViewState
from msmtui.views.shared.axes import make_state_axis
from msmtui.views.shared.edit_controls import FREE_ENERGY_CONTROL
from msmtui.views.shared.frames import get_frame_index
from msmtui.views.shared.macrostates import MACROSTATES
from msmtui.views.shared.selection import make_state_cursor_axis
from msmtui.workspace.formatting import append_interval, format_number
from msmtui.workspace.intervals import get_interval
from msmtui.workspace.macrostates import get_macrostates
from msmtui.workspace.state_keys import StateKey, make_index_key
from msmtui.workspace.workspace import Workspace

_FILES = StateKey[tuple[str, ...]]("observables", tuple[str, ...], ())
_COLUMN = make_index_key("observable-column")
_MAX_ROWS = 50
_BY_STATE_HELP = (
    "The mean of the quantity over each state's frames, with bars of one standard deviation. "
    "Angles get circular means and deviations."
)
_EQUILIBRIUM_HELP = (
    "Each state's frames are weighted by its population in the model, so these are averages at equilibrium even if "
    "the trajectories are not. 'unweighted' counts every frame once. The interval covers the uncertainty of the "
    "populations, and not that of the means within states.\n\nPress g to read other quantities from a file."
)
_BY_MACROSTATE_HELP = "The mean and standard deviation within each macrostate, at equilibrium."


def build_page(workspace: Workspace, state: ViewState) -> Page:
    observables, model, base = _get_observables(workspace, state), workspace.model, workspace.base
    column = state.get_index(_COLUMN, len(observables.names))
    listed = range(max(0, column + 1 - _MAX_ROWS), min(len(observables.names), max(_MAX_ROWS, column + 1)))
    moments = workspace.get_cached(_compute_moments, get_frame_index(workspace), observables, listed)
    name, selected = observables.names[column], moments[column - listed.start]
    averages = workspace.get_cached(compute_observable_averages, moments, model)
    mean, deviation, unweighted_mean = averages[column - listed.start]
    base_mean = selected.compute_pooled_statistics(base, base.stationary)[0]
    interval = get_interval(workspace, compute_equilibrium_mean, selected, base_mean)

    names = observables.names[listed.start : listed.stop]
    rows = CursorAxis(_COLUMN, np.arange(len(observables.names)) - listed.start, column)
    cursor = Cursor(f"{name}: {format_number(mean)} ± {format_number(deviation, 3)}", y=rows)
    table = _build_equilibrium_table(workspace, names, moments)
    panels = [
        Panel("equilibrium", "At equilibrium", table, _EQUILIBRIUM_HELP, cursor, full_height=True),
        _build_state_panel(workspace, state, name, selected, mean),
        _build_macrostate_panel(workspace, selected),
    ]
    mean_text = format_number(mean)
    if workspace.edits:
        mean_text += f" (unedited: {format_number(base_mean)})"
    elif interval:
        mean_text = append_interval(mean_text, interval.low[0], interval.high[0], digits=4)
    summary = (
        f"At equilibrium {name} is {mean_text}, with a spread of {format_number(deviation, 3)}. "
        f"The frames, unweighted, give {format_number(unweighted_mean)}."
    )
    results = {
        "labels": base.labels,
        "observables": workspace.get_cached(_build_records, moments, model, names),
        "observable": name,
        "interval": [interval.low[0], interval.high[0]] if interval else None,
    }
    return Page(panels, summary, results)


def _get_observables(workspace: Workspace, state: ViewState) -> Features:
    """Return the observables in the files that the user named, else the input's own features."""
    if paths := state[_FILES]:
        complete_data = workspace.with_settings(left_out=()).data  # the files cover the excluded trajectories too
        observables = workspace.get_cached(read_observables, paths, complete_data)
        return workspace.get_cached(_select_retained_trajectories, observables, complete_data, workspace.data)
    if workspace.data.features is None:
        raise MissingDataError(
            "This needs a quantity for each frame. Give --observables FILE, or press g in the explorer."
        )
    return workspace.data.features


def _select_retained_trajectories(observables: Features, complete_data: Dataset, data: Dataset) -> Features:
    retained = set(data.origins)
    is_retained = (origin in retained for origin in complete_data.origins)
    return replace(observables, arrays=tuple(compress(observables.arrays, is_retained)))


def _compute_moments(index: FrameIndex, observables: Features, columns: range) -> tuple[ObservableMoments, ...]:
    return tuple(compute_observable_moments(index, observables, column) for column in columns)


def _build_equilibrium_table(
    workspace: Workspace, names: Sequence[str], moments: tuple[ObservableMoments, ...]
) -> Table:
    means, deviations, unweighted_means = workspace.get_cached(compute_observable_averages, moments, workspace.model).T
    columns = [Column("quantity", names), Column("mean", means)]
    if workspace.edits:
        columns.append(Column("base", workspace.get_cached(compute_observable_averages, moments, workspace.base)[:, 0]))
    return Table([*columns, Column("spread", deviations), Column("unweighted", unweighted_means)])


def _build_records(
    observables: Sequence[ObservableMoments], model: MarkovModel, names: Sequence[str]
) -> list[dict[str, object]]:
    """Return the JSON object of each observable."""
    keys = "name", "mean", "spread", "unweighted_mean", "state_means", "state_spreads"
    rows = zip(names, observables, compute_observable_averages(observables, model), strict=True)
    return [
        dict(zip(keys, (name, *averages, *moments.compute_state_statistics(model)), strict=True))
        for name, moments, averages in rows
    ]


def _build_state_panel(
    workspace: Workspace, state: ViewState, name: str, moments: ObservableMoments, equilibrium_mean: float
) -> Panel:
    base, axis = workspace.base, make_state_cursor_axis(workspace, state)
    means, deviations = workspace.get_cached(ObservableMoments.compute_state_statistics, moments, base)
    low, high = means - deviations, means + deviations
    points = Series("points", axis.positions, means, "mean ± spread", ColorRole.COUNTED, low, high)
    equilibrium_line = ReferenceLine("y", equilibrium_mean, "equilibrium", ColorRole.MODEL)
    plot = Plot(make_state_axis(workspace), Axis(name), [points], [equilibrium_line])
    value = f"{format_number(means[axis.index])} ± {format_number(deviations[axis.index], 3)}"
    cursor = Cursor(f"{base.labels[axis.index]}: {value}", x=axis)
    return Panel("by-state", "By state", plot, _BY_STATE_HELP, cursor, [FREE_ENERGY_CONTROL.name])


def _build_macrostate_panel(workspace: Workspace, moments: ObservableMoments) -> Panel:
    try:
        macrostates = get_macrostates(workspace)
    except MissingDataError as error:
        return Panel("by-macrostate", "By macrostate", TextBlock([str(error)]), _BY_MACROSTATE_HELP)
    means, deviations = workspace.get_cached(compute_macrostate_averages, moments, workspace.model, macrostates).T
    names = Column("name", macrostates.names, colors=range(len(macrostates.names)))
    table = Table([names, Column("mean", means), Column("spread", deviations)])
    return Panel("by-macrostate", "By macrostate", table, _BY_MACROSTATE_HELP, controls=[MACROSTATES.name])


def _add_file(_: Workspace, state: ViewState, path: str) -> ActionResult:
    return ActionResult(state=_with_files(state, [*state[_FILES], path]))


def _read_file(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
    """Use the observables in one file. Empty text selects the input's own features again."""
    state = _with_files(state, [text.strip()] if text.strip() else [])
    _get_observables(workspace, state)  # raises for an unreadable file before the state changes
    return ActionResult(state=state)


def _with_files(state: ViewState, paths: Sequence[str]) -> ViewState:
    absolute_paths = tuple(path if path.startswith("~") else str(Path(path).absolute()) for path in paths)
    return state.with_value(_FILES, absolute_paths).without(_COLUMN).with_view("states", "observables")


def _select_observable(workspace: Workspace, state: ViewState, name: str) -> ActionResult:
    names = _get_observables(workspace, state).names
    if name not in names:
        raise InputError(f"There is no observable {name}. They are {summarize_labels(names, 12)}.")
    return ActionResult(state=state.with_value(_COLUMN, names.index(name)).with_view("states", "observables"))


def _get_files(_: Workspace, state: ViewState) -> Sequence[str]:
    """Return no files on other subviews, since the option also selects this one."""
    return state[_FILES] if state.get_subview("states") == "observables" else ()


def _get_selected_name(workspace: Workspace, state: ViewState) -> Sequence[str]:
    if state.get_subview("states") != "observables" or not state[_COLUMN]:
        return ()
    names = _get_observables(workspace, state).names
    return [names[state.get_index(_COLUMN, len(names))]]


OPEN_ACTION = Action(
    "open-observables",
    "g",
    "Get per-frame quantities from a file",
    lambda *_: ActionResult(prompt=Prompt("A file, folder or pattern with a row for each frame", _read_file)),
)
OPTIONS = (
    CommandOption(
        "--observables",
        "Per-frame quantities to average: a file, folder or pattern.",
        _add_file,
        ["FILE"],
        repeatable=True,
        get_values=_get_files,
    ),
    CommandOption(
        "--observable",
        "Which quantity to draw, by name. Default: the first.",
        _select_observable,
        ["NAME"],
        get_values=_get_selected_name,
    ),
)
