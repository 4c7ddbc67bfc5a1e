"""The `pathways` subview: the committors, the net flux network and the dominant pathways of transition path theory."""

from collections.abc import Sequence

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import MissingDataError
from engine.core.labels import Label
from engine.models.markov_model import MarkovModel
from engine.models.mfpt import build_set_masks
from engine.passage.coarse_flux import CoarseFlux, coarsen_flux
from engine.passage.reactive_flux import Pathway, ReactiveFlux, compute_reactive_flux, solve_committor
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, Column, Plot, Table, TextBlock
from msmtui.views.base.parameters import make_choice_parameter, make_int_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.passage.flux_network import StateGroups, build_network_panel, build_state_groups
from msmtui.views.passage.panels import build_state_series
from msmtui.views.shared.axes import make_state_axis
from msmtui.views.shared.selection import make_state_cursor_axis
from msmtui.views.shared.state_sets import (
    SOURCE_SET,
    TARGET_SET,
    LabelSet,
    format_set_pair,
    get_selected_masks,
    get_selected_sets,
)
from msmtui.workspace.formatting import format_number, format_percent
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

GROUPS = make_int_parameter(
    "groups", "groups", "The most nodes between A and B in the flux network. Default: 4.", 4, 1, 12
)
THROUGH = make_choice_parameter("through", "through", "What the listed pathways run through.", ("groups", "states"))
_SELECTED_PATHWAY = make_index_key("pathway")
_MAX_SUMMARY_STATES = 9  # The summary gives only the length of a longer pathway.
_TABLE_HELP = (
    "The net flux taken apart into pathways: the one whose weakest hop is strongest, then the strongest of what is "
    "left, and so on. A share is the part of all passages that a pathway carries. The network marks the selected one."
)
_COMMITTOR_HELP = (
    "The chance that a trajectory from each state reaches B before A. States near ½ are the transition states. "
    "a and b put the selected state in a set."
)


def build_page(workspace: Workspace, state: ViewState) -> Page:
    source, target = sets = get_selected_sets(workspace, state)
    committor_panel = _build_committor_panel(workspace, state)
    output: dict[str, object] = {
        "from": source,
        "to": target,
        "labels": workspace.base.labels,
        "committors": workspace.get_cached(_compute_committor, workspace.model, *sets),
    }
    try:
        flux = workspace.get_cached(compute_reactive_flux, workspace.model, *sets)
        base_flux = workspace.get_cached(compute_reactive_flux, workspace.base, *sets)
    except MissingDataError as error:
        message_panel = Panel("network", "Net flux", TextBlock([str(error)]), _TABLE_HELP)
        return Page([committor_panel, message_panel], str(error), output)
    max_groups = GROUPS.get_value(workspace, state)
    groups = workspace.get_cached(build_state_groups, workspace.base, base_flux, *sets, max_groups)
    coarse, base_coarse = (workspace.get_cached(_coarsen_flux, item, groups) for item in (flux, base_flux))
    by_state = THROUGH.get_value(workspace, state) == "states"
    pathways = workspace.get_cached(ReactiveFlux.find_pathways, flux) if by_state else coarse.pathways
    paths = [item.states if by_state else tuple(groups.names[index] for index in item.indices) for item in pathways]
    table = _build_table_panel(
        state, pathways, paths, base_coarse.pathways if workspace.edits and not by_state else None
    )
    selected = pathways[state.get_index(_SELECTED_PATHWAY, len(pathways))].indices
    selected_groups = groups.assignments[list(selected)].tolist() if by_state else selected
    title = f"Net flux, {format_set_pair(*sets)}"
    network = build_network_panel(state, title, groups, coarse, selected_groups, [GROUPS.name])
    output |= _serialize_flux(workspace, flux, groups, coarse)
    output["pathways"] = [{"through": path, "share": item.fraction} for path, item in zip(paths, pathways, strict=True)]
    summary = _format_summary(workspace, flux, paths[0], pathways[0].fraction)
    return Page([network, table, committor_panel], summary, output)


def _compute_committor(model: MarkovModel, source: LabelSet, target: LabelSet) -> Array:
    return solve_committor(model, *build_set_masks(model, source, target))


def _coarsen_flux(flux: ReactiveFlux, groups: StateGroups) -> CoarseFlux:
    """Take the hashable `groups` in place of an array, so that the result can be cached."""
    return coarsen_flux(flux, groups.assignments)


def _format_path(path: Sequence[Label]) -> str:
    return " → ".join(map(str, path))


def _build_table_panel(
    state: ViewState,
    pathways: Sequence[Pathway],
    paths: Sequence[Sequence[Label]],
    base_pathways: Sequence[Pathway] | None,
) -> Panel:
    fractions = np.array([pathway.fraction for pathway in pathways])
    columns = [Column("share", fractions, ".1%", show_bars=True), Column("pathway", list(map(_format_path, paths)))]
    if base_pathways is not None:
        base_fractions = {pathway.indices: pathway.fraction for pathway in base_pathways}
        columns.insert(1, Column("base", [base_fractions.get(pathway.indices) for pathway in pathways], ".1%"))
    axis = state.make_cursor_axis(_SELECTED_PATHWAY, len(pathways))
    readout = f"down to this one: {fractions[: axis.index + 1].sum():.1%} of passages"
    return Panel("pathways", "Top pathways", Table(columns), _TABLE_HELP, Cursor(readout, y=axis), [THROUGH.name])


def _build_committor_panel(workspace: Workspace, state: ViewState) -> Panel:
    masks, sets = get_selected_masks(workspace, state), get_selected_sets(workspace, state)
    base, edited = (
        workspace.get_cached(_compute_committor, model, *sets) for model in (workspace.base, workspace.model)
    )
    series = build_state_series(edited, base if workspace.edits else None, *masks)
    plot = Plot(make_state_axis(workspace), Axis("chance of B before A", limits=(0, 1)), series)
    axis = make_state_cursor_axis(workspace, state)
    cursor = Cursor(f"{workspace.base.labels[axis.index]}: committor {format_number(edited[axis.index], 3)}", x=axis)
    return Panel("committors", "Committors", plot, _COMMITTOR_HELP, cursor, [SOURCE_SET.name, TARGET_SET.name])


def _format_summary(workspace: Workspace, flux: ReactiveFlux, path: Sequence[Label], fraction: float) -> str:
    converter = workspace.time_converter
    rate = f"{format_number(1 / converter.to_time(1 / flux.rate), 3)} per {converter.singular_unit}"
    description = _format_path(path) if len(path) <= _MAX_SUMMARY_STATES else f"through {len(path)} states"
    if len(path) == 2:
        description = f"straight from {path[0]} to {path[1]}"
    return (
        f"{format_percent(fraction, 2)} of passages go {description}. "
        f"The rate is {rate}, or one in {converter.format_time(1 / flux.rate)}."
    )


def _serialize_flux(
    workspace: Workspace, flux: ReactiveFlux, groups: StateGroups, coarse: CoarseFlux
) -> dict[str, object]:
    frame_time, net_flux = workspace.time_converter.to_time(1.0), flux.net_flux.tocoo()
    return {
        "backward_committors": flux.backward_committor,
        "rate": flux.rate / frame_time,
        "total_flux": flux.total_flux / frame_time,
        "net_flux": {
            "from": flux.labels[net_flux.row],
            "to": flux.labels[net_flux.col],
            "flux": net_flux.data / frame_time,
        },
        "groups": dict(zip(groups.names, groups.members, strict=True)),
        "group_flux_shares": coarse.net_flux,
    }
