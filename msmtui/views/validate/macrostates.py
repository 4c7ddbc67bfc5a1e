"""The `macrostates` subview: PCCA+ sets, the timescale gap that suggests their number, and their coarse model."""

from functools import partial

import numpy as np

from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.core.labels import summarize_labels
from engine.discretization.macrostates import MacrostatePartition, build_macrostate_dataset
from engine.estimation.intervals import SampleInterval
from engine.models.coarse_graining import describe_timescale_loss
from engine.models.markov_model import MarkovModel
from engine.models.populations import compute_lifetimes
from engine.validation.intervals import sum_group_populations
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import (
    Axis,
    ColorRole,
    ColorScale,
    Column,
    Edge,
    HeatMap,
    Network,
    Node,
    Plot,
    ReferenceLine,
    Series,
    Table,
)
from msmtui.views.base.actions import Action, ActionResult
from msmtui.views.base.state import ViewState
from msmtui.views.shared.axes import make_timescale_axis
from msmtui.views.shared.macrostates import MACROSTATE_INDEX, MACROSTATES, compute_ring_layout
from msmtui.views.shared.selection import get_spectrum_with_mode
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET, SetParameter, with_set
from msmtui.workspace.formatting import format_number
from msmtui.workspace.intervals import get_interval
from msmtui.workspace.macrostates import get_macrostates
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_SELECTED_GAP_MODE, _SELECTED_MEMBER = make_index_key("gap-mode"), make_index_key("membership-state")
_MAX_NODES = 6
_EDGES_PER_NODE = 2
_CONTROLS = (MACROSTATES.name,)
_TABLE_HELP = """Metastable sets by PCCA+, from the most populated down. Each state goes to the one that it belongs \
to most. The lifetime is the mean stay in the coarse model.

A and B (capitals) make the selected one set A or B of Passage. m opens them as a model of their own; u goes back."""
_GAP_HELP = """m macrostates stand for the m − 1 slowest modes. The suggested number is where one timescale is the \
most times longer than the next, taking none as shorter than the lag.

The coarse model's timescales show how much of the full model's kinetics it keeps."""
_MEMBERSHIP_HELP = """How much each state belongs to each macrostate; a column sums to 1. States are sorted by \
macrostate, surest first. Those that are shared lie on the barriers."""
_NETWORK_HELP = f"""A model among the macrostates that keeps their populations. It is Hummer and Szabo's, which \
nearly keeps the slow timescales too, unless that has a negative entry. Then it is the flux between the sets over one \
lag, which counts recrossings and relaxes too fast.

The {_MAX_NODES} most populated are drawn, each with its two likeliest exits; --json has the whole matrix."""


def build_page(workspace: Workspace, state: ViewState) -> Page:
    partition, converter = get_macrostates(workspace), workspace.time_converter
    interval = get_interval(workspace, _compute_populations, partition)
    panels = [
        _build_table_panel(workspace, state, partition, interval),
        _build_gap_panel(workspace, state, partition),
        _build_membership_panel(workspace, state, partition),
        Panel("coarse", "Coarse model", _build_network(workspace, partition), _NETWORK_HELP, controls=_CONTROLS),
    ]
    output = {
        "macrostates": partition.names,
        "suggested": partition.suggested_count,
        "note": partition.note or None,
        "sets": partition.sets,
        "populations": partition.populations,
        "populations_low": interval.low if interval else None,
        "populations_high": interval.high if interval else None,
        "labels": workspace.base.labels,
        "memberships": partition.memberships,
        "coarse_transitions": partition.coarse_model.dense,
        "coarse_timescales": _get_coarse_timescales(workspace, partition),
        "lag_time": converter.to_time(partition.coarse_model.lag),
    }
    return Page(panels, _format_summary(workspace, partition), output)


def get_macrostate_cursor(state: ViewState, partition: MacrostatePartition) -> CursorAxis:
    return state.make_cursor_axis(MACROSTATE_INDEX, len(partition.names))


def _compute_populations(model: MarkovModel, partition: MacrostatePartition) -> Array:
    return sum_group_populations(model, partition.assignments)


def _get_coarse_timescales(workspace: Workspace, partition: MacrostatePartition) -> Array:
    """Return them in the user's time unit."""
    frames = workspace.get_cached(MarkovModel.compute_timescales, partition.coarse_model, len(partition.names) - 1)
    return workspace.time_converter.to_time(frames)


def _summarize_members(partition: MacrostatePartition) -> list[str]:
    return [summarize_labels(labels, limit=3) for labels in partition.sets]


def _build_table_panel(
    workspace: Workspace, state: ViewState, partition: MacrostatePartition, interval: SampleInterval | None
) -> Panel:
    converter, axis = workspace.time_converter, get_macrostate_cursor(state, partition)
    members = workspace.get_cached(_summarize_members, partition)
    columns = [
        Column("name", partition.names, colors=list(range(len(partition.names)))),
        Column("population", partition.populations, ".2%"),
        Column("states", list(map(len, partition.sets))),
        Column(f"lifetime ({converter.unit})", converter.to_time(compute_lifetimes(partition.coarse_model))),
        Column("members", members),
    ]
    if interval:
        bounds = zip(interval.low, interval.high, strict=True)
        columns.insert(2, Column("95%", [f"{100 * low:.1f} to {high:.1%}" for low, high in bounds]))
    if workspace.edits:
        columns.insert(2, Column("edited", _compute_populations(workspace.model, partition), ".2%"))
    cursor = Cursor(f"{partition.names[axis.index]}: {members[axis.index]}", y=axis)
    return Panel("macrostates", "Macrostates", Table(columns), _TABLE_HELP, cursor, _CONTROLS)


def _build_gap_panel(workspace: Workspace, state: ViewState, partition: MacrostatePartition) -> Panel:
    converter, set_count = workspace.time_converter, len(partition.names)
    timescales = get_spectrum_with_mode(workspace, set_count).timescales
    modes = np.arange(1, len(timescales) + 1)
    model_color = ColorRole.BASE if workspace.edits else ColorRole.MODEL
    series = [
        Series(
            "points", modes[: set_count - 1], _get_coarse_timescales(workspace, partition), "coarse", ColorRole.OTHER
        ),
        Series("points", modes, converter.to_time(timescales), "all states", model_color),
    ]
    lines = [
        ReferenceLine(
            "x", count - 0.5, label, ColorRole.GOOD if count == partition.suggested_count else ColorRole.GUIDE
        )
        for count, label in {partition.suggested_count: "gap", set_count: f"{set_count} sets"}.items()
    ]
    axes = Axis("mode", limits=(0.5, len(modes) + 1), integer_ticks=True), make_timescale_axis(converter)
    axis = state.make_cursor_axis(_SELECTED_GAP_MODE, modes)
    cursor = Cursor(f"mode {axis.index + 1}: {converter.format_time(timescales[axis.index])}", x=axis)
    return Panel("gap", "Gap in the timescales", Plot(*axes, series, lines), _GAP_HELP, cursor, _CONTROLS)


def _sort_states_by_membership(partition: MacrostatePartition) -> Array:
    """Return the state indices by macrostate, and within each in descending order of membership."""
    return np.lexsort((-partition.memberships.max(axis=1), partition.assignments))


def _build_membership_panel(workspace: Workspace, state: ViewState, partition: MacrostatePartition) -> Panel:
    order = workspace.get_cached(_sort_states_by_membership, partition)
    labels, values = workspace.base.labels[order], partition.memberships[order].T.round(12)
    column, row = state.make_cursor_axis(_SELECTED_MEMBER, len(order)), get_macrostate_cursor(state, partition)
    axes = Axis("state, by macrostate", tick_labels=labels), Axis("macrostate", tick_labels=partition.names)
    heat_map = HeatMap(*axes, values, ColorScale("membership", limits=(0, 1)))
    readout = f"state {labels[column.index]} in {partition.names[row.index]}: {values[row.index, column.index]:.3f}"
    return Panel("memberships", "Memberships", heat_map, _MEMBERSHIP_HELP, Cursor(readout, column, row), _CONTROLS)


def _build_network(workspace: Workspace, partition: MacrostatePartition) -> Network:
    node_count, model = min(len(partition.names), _MAX_NODES), partition.coarse_model
    nodes = [
        Node(partition.names[index], x, y, f"{partition.populations[index]:.1%}", index)
        for index, (x, y) in enumerate(compute_ring_layout(node_count).tolist())
    ]
    off_diagonal = model.dense[:node_count, :node_count] * (1 - np.eye(node_count))
    edges = [
        Edge(source, int(target), float(row[target] / off_diagonal.max()), format_number(row[target], 2))
        for source, row in enumerate(off_diagonal)
        for target in np.argsort(-row)[:_EDGES_PER_NODE]
        if row[target] > 0
    ]
    return Network(nodes, edges, f"probability in {workspace.time_converter.format_time(model.lag)}")


def _format_summary(workspace: Workspace, partition: MacrostatePartition) -> str:
    if partition.note:
        return partition.note
    set_count, first_size = len(partition.names), format_count(len(partition.sets[0]), "state")
    remark = (
        workspace.get_cached(describe_timescale_loss, workspace.base, partition.coarse_model)
        or f"M1 has {first_size} and {partition.populations[0]:.1%} of the population."
    )
    if set_count == partition.suggested_count:
        return f"The gap in the timescales suggests these {set_count} macrostates. {remark}"
    return f"{set_count} macrostates, where the gap in the timescales suggests {partition.suggested_count}. {remark}"


def _use_as_set(parameter: SetParameter, workspace: Workspace, state: ViewState) -> ActionResult:
    partition, letter = get_macrostates(workspace), "A" if parameter is SOURCE_SET else "B"
    index = get_macrostate_cursor(state, partition).index
    name, labels = partition.names[index], partition.sets[index]
    message = f"Set {letter} of Passage is now {name}, {format_count(len(labels), 'state')}."
    return ActionResult(state=with_set(state, parameter, labels), message=message)


def _open_as_model(workspace: Workspace, state: ViewState) -> ActionResult:
    partition = get_macrostates(workspace)
    dataset = build_macrostate_dataset(workspace.data, workspace.base, partition)
    coarse_workspace = workspace.with_dataset(dataset).with_settings(left_out=())
    message = " ".join([f"Opened the {len(partition.names)} macrostates as a model; u goes back.", *dataset.notes[1:]])
    return ActionResult(coarse_workspace, state.without(SOURCE_SET.key, TARGET_SET.key), message)


_PANELS = ("macrostates", "gap", "memberships", "coarse")
ACTIONS = (
    Action("macrostate-a", "A", "Make this macrostate set A", partial(_use_as_set, SOURCE_SET), "from here", _PANELS),
    Action("macrostate-b", "B", "Make this macrostate set B", partial(_use_as_set, TARGET_SET), "to here", _PANELS),
    Action("open-macrostates", "m", "Open the macrostates as a model", _open_as_model, "open as model", _PANELS),
)
