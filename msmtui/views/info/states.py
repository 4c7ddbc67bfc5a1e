"""The states subview: a table of populations and lifetimes, and the model's provenance. Also the free-energy panel."""

from dataclasses import replace
from typing import Any

import numpy as np

from engine.core.formatting import format_count
from engine.core.labels import summarize_labels
from engine.models.populations import compute_lifetimes, compute_state_free_energies
from engine.models.summary_statistics import count_dominant_states, count_outgoing_transitions
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, Column, Plot, Table, TextBlock
from msmtui.views.base.state import ViewState
from msmtui.views.shared.axes import make_state_axis
from msmtui.views.shared.base_overlay import build_overlay_series, format_edited_value
from msmtui.views.shared.edit_controls import FREE_ENERGY_CONTROL
from msmtui.views.shared.selection import make_state_cursor_axis
from msmtui.workspace.formatting import append_interval, format_percent
from msmtui.workspace.intervals import get_population_interval
from msmtui.workspace.workspace import Workspace

_MAX_ERROR_BARS = 40
_MAX_LISTED_FEATURES = 6
_MAX_LISTED_LABELS = 8
_ENERGY_HELP = """\
Each state's free energy G, −ln π in kT above the base's most populated state: the lower, the more populated. + and -
shift the selected state's, and every view follows. Error bars and ranges are 95% intervals of the base.

π is the stationary distribution, π T = π. A state that is left for good has no population, and is not drawn.
"""
_TABLE_HELP = """\
The population is π. The lifetime is the mean length of a visit, lag / (1 − T_ii). The counts are the transitions seen
out of the state. + and - shift the selected state's free energy; a and b put it in a set for Passage.
"""
_ABOUT_HELP = "What was read, and every assumption made on the way from the file to the model."


def build_state_table_page(workspace: Workspace, state: ViewState) -> Page:
    model, cursor_axis = workspace.model, make_state_cursor_axis(workspace, state)
    table = _build_state_table(workspace)
    cursor = Cursor(_format_population_readout(workspace, cursor_axis.index), y=cursor_axis)
    panels = [
        Panel("state-table", "States", table, _TABLE_HELP, cursor, [FREE_ENERGY_CONTROL.name]),
        Panel("about", "About this model", TextBlock(workspace.notes, _list_model_fields(workspace)), _ABOUT_HELP),
    ]
    dominant_count = count_dominant_states(model.stationary, 0.5)
    summary = f"Half of the population is in {dominant_count:,} of the {format_count(model.n_states, 'state')}."
    return Page(panels, summary, collect_model_results(workspace))


def collect_model_results(workspace: Workspace) -> dict[str, Any]:
    """Return the JSON entries that the overview and states subviews share."""
    model, interval = workspace.model, get_population_interval(workspace)
    return {
        "labels": model.labels,
        "dropped_labels": workspace.base.dropped_labels,
        "stationary": model.stationary,
        "stationary_low": interval.low if interval else None,
        "stationary_high": interval.high if interval else None,
        "reversible": model.reversible,
        "lag_time": workspace.time_converter.to_time(model.lag),
    }


def build_state_free_energy_panel(workspace: Workspace, state: ViewState) -> Panel:
    base, cursor_axis = workspace.base, make_state_cursor_axis(workspace, state)
    base_energies, energies = (compute_state_free_energies(model.stationary, base) for model in (base, workspace.model))
    series = build_overlay_series(workspace, "points", np.arange(base.n_states), base_energies, energies)
    interval = get_population_interval(workspace)
    if interval and base.n_states <= _MAX_ERROR_BARS:
        low, high = (compute_state_free_energies(bound, base) for bound in (interval.high, interval.low))
        series[0] = replace(series[0], low=low, high=high)
    plot = Plot(make_state_axis(workspace), Axis("G (kT)"), series)
    cursor = Cursor(_format_population_readout(workspace, cursor_axis.index), x=cursor_axis)
    return Panel("free-energy", "Free energies", plot, _ENERGY_HELP, cursor, [FREE_ENERGY_CONTROL.name])


def _build_state_table(workspace: Workspace) -> Table:
    model, converter = workspace.model, workspace.time_converter
    columns = [Column("state", model.labels), Column("population (%)", 100 * model.stationary, show_bars=True)]
    if workspace.edits:
        columns.append(Column("base (%)", 100 * workspace.base.stationary))
    if interval := get_population_interval(workspace):
        columns += [Column("95% low", 100 * interval.low, ".3g"), Column("high", 100 * interval.high, ".3g")]
    columns.append(Column(f"lifetime ({converter.unit})", converter.to_time(compute_lifetimes(model))))
    if model.counts:
        columns.append(Column("counts", workspace.get_cached(count_outgoing_transitions, model.counts), ",.0f"))
    return Table(columns)


def _format_population_readout(workspace: Workspace, state_index: int) -> str:
    base, edited = (format_percent(model.stationary[state_index]) for model in (workspace.base, workspace.model))
    if interval := get_population_interval(workspace):
        base = append_interval(base, 100 * interval.low[state_index], 100 * interval.high[state_index], 2, label="")
    return f"state {workspace.base.labels[state_index]}: {format_edited_value(workspace, base, edited)}"


def _list_model_fields(workspace: Workspace) -> list[tuple[str, str]]:
    data, base, converter = workspace.data, workspace.base, workspace.time_converter
    fields = [("Input", data.name)]
    if frame_count := sum(map(len, data.trajectories)):
        size = f"{frame_count:,} in {format_count(len(data.trajectories), 'trajectory', 'trajectories')}"
        fields.append(("Frames", f"{size}, {converter.format_time(frame_count)}" if converter.dt else size))
    if data.features:
        names = data.features.names
        listed_names = names if len(names) <= _MAX_LISTED_FEATURES else [*names[:_MAX_LISTED_FEATURES], "…"]
        fields.append(("Features", ", ".join(listed_names)))
    fields.append(("States", summarize_labels(base.labels, limit=_MAX_LISTED_LABELS)))
    if base.dropped_labels.size:
        fields.append(("Dropped", summarize_labels(base.dropped_labels, limit=_MAX_LISTED_LABELS)))
    lag_frames = f" ({format_count(base.lag, 'frame')})" if converter.dt else ""
    fields.append(("Lag", converter.format_time(base.lag) + lag_frames))
    source = "from the potential" if data.toy else "as saved" if base is data.model else "maximum likelihood"
    fields.append(("Matrix", f"{'reversible' if base.reversible else 'nonreversible'}, {source}"))
    if data.alternatives:
        fields.append(("Also here", f"--model {' | '.join(data.alternatives)} (press o)"))
    return fields
