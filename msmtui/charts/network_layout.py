"""Layout of a network on a character grid: the size and position of each node's box, and the route of each edge."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, islice
from typing import NamedTuple

from msmtui.charts.edge_routing import Box, Route, route_edges
from msmtui.charts.spec import Edge, Network, Node, TextBlock

type TextMeasurer = Callable[[str], int]
type _Point = tuple[float, float]
type _Size = tuple[int, int]

MAX_NODE_TEXT_WIDTH = 16
_MAX_LAYOUT_ATTEMPTS = 3
_MAX_EDGES = 24
_MIN_NORMAL_WEIGHT = 0.15
_MIN_THICK_WEIGHT = 0.5
_CELLS_PER_EDGE = 40
_CENTER = 0.51  # just above 0.5, so that nodes of equal y choose the same one of two middle rows
_X_COST_WEIGHT = 4  # the left-to-right order is usually meaningful


class NetworkLayout(NamedTuple):
    boxes: tuple[Box, ...]  # one for each node; empty if they do not fit
    routes: list[tuple[Edge, Route]]  # thickest first
    omitted_edge_count: int  # the weakest edges are omitted first


def layout_network(network: Network, width: int, height: int, measure_text: TextMeasurer) -> NetworkLayout:
    """Return the layout with the largest boxes that routes every edge, or else the one that routes the most weight."""
    edges = _sort_edges_by_weight(network)
    selected = edges[: min(_MAX_EDGES, width * height // _CELLS_PER_EDGE)]
    # The order within one thickness is fixed, so that the routes stay the same while the weights change.
    selected.sort(key=lambda edge: (-get_edge_thickness(edge), edge.source, edge.target))
    requests = tuple((edge.source, edge.target, measure_text(edge.label)) for edge in selected)
    layouts = []
    for boxes in islice(_iter_box_layouts(network.nodes, edges, width, height, measure_text), _MAX_LAYOUT_ATTEMPTS):
        attempts = zip(selected, route_edges(boxes, requests, width, height), strict=True)
        routes = [(edge, route) for edge, route in attempts if route.steps]
        layouts.append(NetworkLayout(boxes, routes, len(edges) - len(routes)))
        if len(routes) == len(selected):
            return layouts[-1]
    return max(
        layouts,
        key=lambda layout: sum(edge.weight for edge, _ in layout.routes),
        default=NetworkLayout((), [], len(edges)),
    )


def convert_to_edge_list(network: Network) -> TextBlock:
    """Return the network as text, the fallback for an area in which its boxes do not fit."""
    nodes = network.nodes
    fields = [
        (f"{nodes[edge.source].name} → {nodes[edge.target].name}", edge.label)
        for edge in _sort_edges_by_weight(network)
    ]
    return TextBlock([network.caption], fields or [(node.name, node.detail) for node in nodes])


def get_edge_thickness(edge: Edge) -> int:
    """Return 0 for a thin edge, 1 for a normal one and 2 for a thick one."""
    return int(edge.weight >= _MIN_NORMAL_WEIGHT) + int(edge.weight >= _MIN_THICK_WEIGHT)


def _sort_edges_by_weight(network: Network) -> list[Edge]:
    """Return the edges other than self-loops, in descending order of weight."""
    return sorted((edge for edge in network.edges if edge.source != edge.target), key=lambda edge: -edge.weight)


def _iter_box_layouts(
    nodes: Sequence[Node], edges: Sequence[Edge], width: int, height: int, measure_text: TextMeasurer
) -> Iterator[tuple[Box, ...]]:
    """Yield the layouts that fit, largest first: name and detail inside, name in the border, then the name only."""
    if not nodes:
        return
    name_width = min(max(measure_text(node.name) for node in nodes), MAX_NODE_TEXT_WIDTH)
    detail_width = min(max(measure_text(node.detail) for node in nodes), MAX_NODE_TEXT_WIDTH)
    text_width = max(name_width, detail_width)
    gap = min(max((measure_text(edge.label) for edge in edges), default=0), 9) + 3
    # (box size, gaps between boxes, grid slots per node). Spare slots let nodes take their preferred positions.
    candidates = [
        ((text_width + 4, 4 if detail_width else 3), (gap + 2, 3), 1.5),
        ((text_width + 2, 3), (gap, 2), 1.3),
        ((text_width + 2, 3), (gap, 1), 1.3),
        ((name_width + 2, 1), (gap, 2), 1),
        ((min(name_width, 6) + 2, 1), (4, 1), 1),
    ]
    positions = _normalize_positions(nodes)
    min_columns = min(len({round(x, 1) for x, _ in positions}), 3)
    for box_size, (x_gap, y_gap), slots_per_node in candidates:
        column_count = (width + x_gap) // (box_size[0] + x_gap)
        row_count = (height + y_gap) // (box_size[1] + y_gap)
        has_enough_slots = column_count * row_count >= len(nodes) * (slots_per_node if len(nodes) > 3 else 1)
        if has_enough_slots and (column_count >= min_columns or slots_per_node == 1):
            grid_size = min(column_count, len(nodes)), min(row_count, max(5, math.ceil(len(nodes) / column_count)))
            yield _layout_boxes(positions, width, height, box_size, grid_size)


def _normalize_positions(nodes: Sequence[Node]) -> tuple[_Point, ...]:
    """Return the nodes' preferred positions, rescaled to fill the unit square."""

    def rescale_values(values: list[float]) -> list[float]:
        values = [min(max(value, -1e9), 1e9) if math.isfinite(value) else 0.5 for value in values]
        low, high = min(values), max(values)
        return [round((value - low) / (high - low), 2) if high > low else _CENTER for value in values]

    # Two nodes always share a row.
    y_values = [node.y if len(nodes) > 2 else 0 for node in nodes]
    return tuple(zip(rescale_values([node.x for node in nodes]), rescale_values(y_values), strict=True))


@lru_cache(maxsize=64)
def _layout_boxes(
    positions: tuple[_Point, ...], width: int, height: int, box_size: _Size, grid_size: _Size
) -> tuple[Box, ...]:
    """Return a box for each of `positions` (unit square, y upward). Empty grid rows and columns are removed."""
    slots = _assign_slots(positions, *grid_size)
    columns, rows = (sorted(set(indices)) for indices in zip(*slots, strict=True))
    lefts = _compute_offsets(len(columns), width, box_size[0], max_gap=26)
    tops = _compute_offsets(len(rows), height, box_size[1], max_gap=6)
    return tuple(Box(lefts[columns.index(column)], tops[rows.index(row)], *box_size) for column, row in slots)


def _assign_slots(positions: tuple[_Point, ...], column_count: int, row_count: int) -> list[tuple[int, int]]:
    """Return each node's (column, row), by pairwise swaps until none lowers the squared distance to `positions`."""
    slots = [(column, row) for column in range(column_count) for row in range(row_count)]

    def compute_cost(node: int, slot: tuple[int, int]) -> float:
        if node >= len(positions):
            return 0
        (x, y), (column, row) = positions[node], slot
        x_error, y_error = x - column / max(column_count - 1, 1), 1 - y - row / max(row_count - 1, 1)
        return _X_COST_WEIGHT * x_error**2 + y_error**2

    improved = True
    while improved:
        improved = False
        for first, second in combinations(range(len(slots)), 2):
            if first >= len(positions):
                break
            current_cost = compute_cost(first, slots[first]) + compute_cost(second, slots[second])
            swapped_cost = compute_cost(first, slots[second]) + compute_cost(second, slots[first])
            if swapped_cost < current_cost - 1e-9:
                slots[first], slots[second] = slots[second], slots[first]
                improved = True
    return slots[: len(positions)]


def _compute_offsets(count: int, available: int, size: int, max_gap: int) -> list[int]:
    """Return the offsets of `count` items of `size` cells, evenly spaced and centered in `available` cells."""
    pitch = min((available - size) // (count - 1), size + max_gap) if count > 1 else 0
    first = (available - size - pitch * (count - 1)) // 2
    return [first + pitch * index for index in range(count)]
