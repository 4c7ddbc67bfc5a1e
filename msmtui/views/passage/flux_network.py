"""The network panel of the net flux among groups of states, laid out so that pathways run from left to right."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from engine.core.arrays import Array
from engine.core.labels import summarize_labels
from engine.models.markov_model import MarkovModel
from engine.passage.coarse_flux import CoarseFlux, compute_state_throughput, group_states
from engine.passage.reactive_flux import Pathway, ReactiveFlux
from msmtui.charts.page import Cursor, Panel
from msmtui.charts.spec import ColorRole, Edge, Network, Node
from msmtui.views.base.state import ViewState
from msmtui.views.shared.state_sets import LabelSet, format_set
from msmtui.workspace.state_keys import make_index_key

_SELECTED_NODE = make_index_key("flux-node")
_MIN_DRAWN_FRACTION = 0.02  # of the total flux
_MAX_EDGES = 9
_CENTER_ROW, _BRANCH_ROWS = 0.5, (0.0, 1.0)
_HELP = (
    "Where passages from A to B go. Each node gives its committor q, the chance of reaching B before A, and an "
    "arrow carries the share of all passages written on it, net of those that hop back.\n\n"
    "Many states are drawn as a few groups, of states that exchange quickly. A group such as 17+42 is named for its "
    f"busiest state and the number of others. The strongest pathways are drawn, up to {_MAX_EDGES} arrows, and with "
    "them the one selected in the table."
)


@dataclass(frozen=True, eq=False)
class StateGroups:
    assignments: Array  # the group of each state
    names: list[str]
    members: list[Array]  # labels


def build_state_groups(
    base: MarkovModel, flux: ReactiveFlux, source: LabelSet, target: LabelSet, max_groups: int
) -> StateGroups:
    """Group and name the states by the `flux` of the unedited model, so that edits do not change the nodes."""
    assignments, throughputs = group_states(base, flux, max_groups), compute_state_throughput(flux)
    masks = [assignments == group for group in range(assignments.max() + 1)]
    intermediate_names = [_format_group_name(base.labels[mask], throughputs[mask]) for mask in masks[1:-1]]
    names = [format_set(source, "A"), *intermediate_names, format_set(target, "B")]
    return StateGroups(assignments, names, [base.labels[mask] for mask in masks])


def build_network_panel(
    state: ViewState,
    title: str,
    groups: StateGroups,
    flux: CoarseFlux,
    selected_path: Sequence[int],
    controls: Sequence[str],
) -> Panel:
    net_flux, last = flux.net_flux, len(groups.names) - 1
    pairs = [pair for pair in _select_edges(flux.pathways, selected_path) if net_flux[pair] > 0]
    visible = sorted({0, last}.union(*pairs))
    x, y = _layout_columns(flux), _layout_rows(flux.pathways, last + 1)
    colors = dict.fromkeys(visible, ColorRole.GUIDE) | dict.fromkeys(selected_path, ColorRole.MODEL)
    colors |= {0: ColorRole.SET_A, last: ColorRole.SET_B}
    nodes = [Node(groups.names[i], x[i], y[i], f"q {flux.committors[i]:.2f}", colors[i]) for i in visible]
    edges = [
        Edge(visible.index(i), visible.index(j), min(1.0, net_flux[i, j]), f"{net_flux[i, j]:.0%}") for i, j in pairs
    ]
    axis = state.make_cursor_axis(_SELECTED_NODE, len(visible))
    group = visible[axis.index]
    readout = f"{flux.throughputs[group]:.0%} pass through {summarize_labels(groups.members[group], 6)}"
    network = Network(nodes, edges, "arrows: share of passages; q: chance of B before A")
    return Panel("network", title, network, _HELP, Cursor(readout, x=axis), controls, full_width=True)


def _format_group_name(labels: Array, throughputs: Array) -> str:
    return format_set(labels.tolist(), f"{labels[throughputs.argmax()]}+{len(labels) - 1}")


def _select_edges(pathways: Sequence[Pathway], selected_path: Sequence[int]) -> list[tuple[int, int]]:
    """Return the edges of the dominant pathways that fit, and of `selected_path`. Whole paths leave no dead ends."""
    edges: set[tuple[int, int]] = set()
    for pathway in pathways:
        extended = edges | set(pairwise(pathway.indices))
        if edges and (len(extended) > _MAX_EDGES or pathway.fraction < _MIN_DRAWN_FRACTION):
            break
        edges = extended
    return sorted(edges | set(pairwise(selected_path)))


def _layout_columns(flux: CoarseFlux) -> Array:
    """Return x from 0 to 1. A node is one column right of its predecessors, so parallel channels share a column."""
    depths = np.zeros(len(flux.committors))
    for node in 1 + np.argsort(flux.committors[1:-1], kind="stable"):
        depths[node] = 1 + depths[flux.net_flux[:, node] >= _MIN_DRAWN_FRACTION].max(initial=0)
    depths[-1] = depths.max() + 1
    return depths / depths[-1]


def _layout_rows(pathways: Sequence[Pathway], node_count: int) -> Array:
    """Return y from 0 to 1. The first pathway is centered, and the new nodes of later ones alternate around it."""
    rows = np.full(node_count, np.nan)
    branch_count = 0
    for path in [*(pathway.indices for pathway in pathways), *((node,) for node in range(node_count))]:
        if new_nodes := [node for node in path if np.isnan(rows[node])]:
            rows[new_nodes] = _BRANCH_ROWS[(branch_count - 1) % 2] if branch_count else _CENTER_ROW
            branch_count += 1
    return rows
