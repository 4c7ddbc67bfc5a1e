"""The network subview: macrostates, their free energies, and the rates and passage times among them."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.labels import summarize_labels
from engine.discretization.macrostate_kinetics import (
    MacrostateKinetics,
    compute_macrostate_kinetics,
    stack_macrostate_kinetics,
)
from engine.discretization.macrostates import MacrostatePartition
from engine.estimation.intervals import SampleInterval
from engine.models.markov_model import MarkovModel
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import Column, Edge, Network, Node, Table
from msmtui.views.base.state import ViewState
from msmtui.views.shared.crossings import format_crossing_warning
from msmtui.views.shared.edit_controls import FREE_ENERGY_CONTROL
from msmtui.views.shared.macrostates import MACROSTATE_INDEX, MACROSTATES, compute_ring_layout
from msmtui.views.shared.network_layout import compute_ring_order, select_main_edges
from msmtui.views.shared.selection import get_selected_state
from msmtui.views.states.temperature import TEMPERATURE, get_energy_unit
from msmtui.workspace.formatting import format_interval, format_number
from msmtui.workspace.intervals import get_interval
from msmtui.workspace.macrostates import get_macrostates
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_ROUTE_ROW = make_index_key("route")
_NETWORK_HELP = (
    "Macrostates by PCCA+, each with its free energy above the first. An arrow is a rate: passages from the core of "
    "one macrostate straight to the core of another, over the time for which the first was the last one visited. "
    "A core is the half of a macrostate, by population, that belongs to it most.\n\n"
    "Arrows show the busiest pairs that join the network up, and among four macrostates or fewer also any pair with "
    "a quarter of one side's exits. The table has every rate. "
    "Press f for the frames of the selected macrostate."
)
_MACROSTATES_HELP = (
    "G = −ln of a macrostate's population over the first's, in kT, or in kJ/mol once a temperature is given. "
    "Ranges are 95% intervals about the unedited model."
)
_PASSAGES_HELP = (
    "The mean first-passage time starts at equilibrium in one macrostate and ends on entering the other, by any route. "
    "It is Passage's model time from anywhere; Passage also checks it against the trajectories.\n\n"
    "The rate is not its inverse: it counts only direct passages, from core to core. "
    "Ranges are 95% intervals about the unedited model."
)


@dataclass(frozen=True, eq=False)
class _NetworkData:
    macrostates: MacrostatePartition
    edited: MacrostateKinetics
    base: MacrostateKinetics
    interval: SampleInterval | None  # of `stack_macrostate_kinetics`: rates, MFPTs and free energies


def build_page(workspace: Workspace, state: ViewState) -> Page:
    macrostates, base = get_macrostates(workspace), workspace.base
    data = _NetworkData(
        macrostates,
        workspace.get_cached(compute_macrostate_kinetics, workspace.model, macrostates, base),
        workspace.get_cached(compute_macrostate_kinetics, base, macrostates, base),
        get_interval(workspace, stack_macrostate_kinetics, macrostates, base),
    )
    members, axis = workspace.get_cached(_format_members, macrostates), _make_cursor_axis(workspace, state, macrostates)
    readout = f"{macrostates.names[axis.index]}: {data.edited.populations[axis.index]:.1%}; {members[axis.index]}"
    controls = [MACROSTATES.name, FREE_ENERGY_CONTROL.name, TEMPERATURE.name]
    network, table = _build_network(workspace, data), _build_macrostate_table(workspace, data)
    panels = [
        Panel("network", "Network", network, _NETWORK_HELP, Cursor(readout, x=axis), controls, full_height=True),
        _build_passage_panel(workspace, state, data),
        Panel("macrostates", "Macrostates", table, _MACROSTATES_HELP, Cursor(readout, y=axis), controls[::-1]),
    ]
    details = [f"{name}: {text}" for name, text in zip(macrostates.names, members, strict=True)]
    return Page(panels, _format_summary(workspace, data), _collect_results(workspace, data), details)


def _make_cursor_axis(workspace: Workspace, state: ViewState, macrostates: MacrostatePartition) -> CursorAxis:
    """The cursor is on the selected state's macrostate. Moving it selects another's most populated state."""
    representatives = workspace.get_cached(_find_representative_states, macrostates, workspace.base)
    index = int(macrostates.assignments[get_selected_state(workspace, state)])
    return CursorAxis(MACROSTATE_INDEX, np.arange(len(representatives)), index, state_indices=representatives)


def _find_representative_states(macrostates: MacrostatePartition, base: MarkovModel) -> Array:
    is_member = macrostates.assignments[:, None] == np.arange(len(macrostates.names))
    return np.where(is_member, base.stationary[:, None], -1).argmax(axis=0)


def _format_members(macrostates: MacrostatePartition) -> list[str]:
    return [
        f"{'state' if len(labels) == 1 else 'states'} {summarize_labels(labels, 12)}" for labels in macrostates.sets
    ]


def _format_title(macrostates: MacrostatePartition, index: int) -> str:
    """Return a macrostate's name, followed by its state's label if it has one state and that label is a string."""
    name, labels = macrostates.names[index], macrostates.sets[index]
    return f"{name} {labels[0]}" if len(labels) == 1 and isinstance(labels[0], str) else name


def _build_network(workspace: Workspace, data: _NetworkData) -> Network:
    rates = data.edited.rates / workspace.time_converter.to_time(1.0)
    positions = compute_ring_layout(len(data.macrostates.names))[np.argsort(compute_ring_order(data.base))]
    scale, unit = get_energy_unit(workspace)
    captions = [
        f"{energy:z.2f} {unit}" if np.isfinite(energy) else "empty" for energy in data.edited.free_energies * scale
    ]
    nodes = [
        Node(_format_title(data.macrostates, index), x, y, captions[index], index)
        for index, (x, y) in enumerate(positions)
    ]
    edges = [
        Edge(i, j, float(np.sqrt(rates[i, j] / rates.max())), format_number(rates[i, j], 2))
        for i, j in np.argwhere(workspace.get_cached(select_main_edges, data.edited) & (rates > 0)).tolist()
    ]
    return Network(nodes, edges, f"arrows: main rates (1/{workspace.time_converter.singular_unit})")


def _build_macrostate_table(workspace: Workspace, data: _NetworkData) -> Table:
    names, (scale, unit) = data.macrostates.names, get_energy_unit(workspace)
    columns = [
        Column("name", names, colors=range(len(names))),
        Column("share", data.edited.populations, ".1%"),
        Column(f"G ({unit})", data.edited.free_energies * scale, ".2f"),
    ]
    if workspace.edits:
        columns.append(Column("base", data.base.free_energies * scale, ".2f"))
    if data.interval:
        bounds = zip(*(bound[2, 0, 1:] * scale for bound in (data.interval.low, data.interval.high)), strict=True)
        columns.append(Column("95%", ["", *(f"{low:.2f} to {high:.2f}" for low, high in bounds)]))
    return Table([*columns, Column("states", [len(labels) for labels in data.macrostates.sets], ",d")])


def _build_passage_panel(workspace: Workspace, state: ViewState, data: _NetworkData) -> Panel:
    converter, names = workspace.time_converter, data.macrostates.names
    pairs = np.nonzero(~np.eye(len(names), dtype=bool))
    routes = [f"{names[i]}→{names[j]}" for i, j in zip(*pairs, strict=True)]
    rates, rate_unit = data.edited.rates[pairs] / converter.to_time(1.0), f"1/{converter.singular_unit}"
    columns = [Column("route", routes), Column(f"MFPT ({converter.unit})", converter.to_time(data.edited.mfpts[pairs]))]
    if workspace.edits:
        columns.append(Column("base", converter.to_time(data.base.mfpts[pairs])))
    if data.interval:
        low, high = (converter.to_time(bound[1][pairs]) for bound in (data.interval.low, data.interval.high))
        columns.append(Column("95%", list(map(format_interval, low, high, strict=True))))
    columns.append(Column(f"direct rate ({rate_unit})", rates, ".3g"))
    rows = state.make_cursor_axis(_ROUTE_ROW, len(routes))
    cursor = Cursor(f"{routes[rows.index]}: direct rate {format_number(rates[rows.index], 3)} ({rate_unit})", y=rows)
    return Panel("routes", "Passage times", Table(columns), _PASSAGES_HELP, cursor, [MACROSTATES.name])


def _format_summary(workspace: Workspace, data: _NetworkData) -> str:
    first, second = (_format_title(data.macrostates, index) for index in (0, 1))
    inbound, outbound = (workspace.time_converter.format_time(data.edited.mfpts[pair], 3) for pair in ((1, 0), (0, 1)))
    return (
        f"{first} holds {data.edited.populations[0]:.0%}. It is reached from {second} in {inbound}; "
        f"the way back takes {outbound}. {data.macrostates.note or format_crossing_warning(workspace, 1)}"
    ).rstrip()


def _collect_results(workspace: Workspace, data: _NetworkData) -> dict[str, object]:
    dt, edited, temperature = workspace.time_converter.to_time(1.0), data.edited, workspace.settings.temperature
    results: dict[str, object] = {
        "macrostates": dict(zip(data.macrostates.names, data.macrostates.sets, strict=True)),
        "populations": edited.populations,
        "free_energies": edited.free_energies,
        "free_energies_kj_mol": edited.free_energies * get_energy_unit(workspace)[0] if temperature else None,
        "temperature": temperature,
        "rates": edited.rates / dt,
        "mfpts": edited.mfpts * dt,
    }
    if data.interval:
        for side, (rates, mfpts, energies) in (("low", data.interval.low), ("high", data.interval.high)):
            results |= {f"free_energies_{side}": energies[0], f"rates_{side}": rates / dt, f"mfpts_{side}": mfpts * dt}
    return results
