"""Orthogonal routing of edges between boxes on a character grid, by A* with penalties for bends and crossings."""

import heapq
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

type _Cell = tuple[int, int]
type _Step = tuple[int, int, int]  # x, y, and the direction in which the cell is entered
type _EdgeRequests = tuple[tuple[int, int, int], ...]  # each edge's source box, target box and label width

RIGHT, DOWN, LEFT, UP = range(4)
DIRECTION_OFFSETS = ((1, 0), (0, 1), (-1, 0), (0, -1))
_STEP_COSTS = (1, 2, 1, 2)  # cells are twice as tall as wide
_BEND_COST, _CROSSING_COST, _PROXIMITY_COST = 5, 9, 1
_SENTINEL = (-2, -2, -1)  # precedes the first step and follows the last
_BLOCKED = -1  # in the occupancy map, where 0 is a horizontal line and 1 a vertical line


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


class Route(NamedTuple):
    steps: list[_Step]  # the last holds the arrowhead; empty if the edge cannot be routed
    label_position: _Cell | None


@lru_cache(maxsize=32)
def route_edges(boxes: tuple[Box, ...], edges: _EdgeRequests, width: int, height: int) -> list[Route]:
    """Route `edges` in order. If some are blocked, retry with those first, and keep that result if it routes all."""
    routes = _route_in_order(boxes, edges, range(len(edges)), width, height)
    if all(route.steps for route in routes):
        return routes
    blocked_first = sorted(range(len(edges)), key=lambda index: bool(routes[index].steps))
    retried = _route_in_order(boxes, edges, blocked_first, width, height)
    return retried if all(route.steps for route in retried) else routes


def _route_in_order(
    boxes: tuple[Box, ...], edges: _EdgeRequests, order: Sequence[int], width: int, height: int
) -> list[Route]:
    router = _Router(boxes, width, height)
    paths = {index: router.connect_boxes(boxes[edges[index][0]], boxes[edges[index][1]]) for index in order}
    return [
        Route(paths[index], router.allocate_label(paths[index], label_width))
        for index, (_, _, label_width) in enumerate(edges)
    ]


class _Router:
    """The occupancy of the grid, to which paths and labels are added one at a time."""

    def __init__(self, boxes: tuple[Box, ...], width: int, height: int) -> None:
        self._occupancy = {cell: _BLOCKED for box in boxes for cell in _iter_cells(box)}
        self._occupancy.update(dict.fromkeys(_iter_boundary_cells(width, height), _BLOCKED))
        self._near_obstacles = {cell for box in boxes for cell in _iter_cells(_pad_box(box))}
        self._width = width

    def connect_boxes(self, source: Box, target: Box) -> list[_Step]:
        """Find the path of lowest cost by A*, mark it occupied and return it; an empty list if there is none."""
        goal_costs = {
            (x, y, (direction + 2) % 4): cost
            for x, y, direction, cost in _iter_ports(target)
            if (x, y) not in self._occupancy
        }
        # Entries are (estimated total cost, -cost so far, step, predecessor), so ties favor the longest prefix.
        queue = [
            (cost + _estimate_cost(x, y, target), -cost, (x, y, direction), _SENTINEL)
            for x, y, direction, cost in _iter_ports(source)
            if (x, y) not in self._occupancy
        ]
        heapq.heapify(queue)
        predecessors: dict[_Step, _Step] = {}
        while queue:
            _, negated_cost, step, predecessor = heapq.heappop(queue)
            if step == _SENTINEL:
                return self._commit_path(predecessor, predecessors)
            if step in predecessors:
                continue
            predecessors[step] = predecessor
            goal_moves = [(_SENTINEL, goal_costs[step])] if step in goal_costs else []
            for successor, cost in [*goal_moves, *self._iter_successors(*step)]:
                if successor not in predecessors:
                    remaining = 0 if successor == _SENTINEL else _estimate_cost(successor[0], successor[1], target)
                    heapq.heappush(queue, (cost - negated_cost + remaining, negated_cost - cost, successor, step))
        return []

    def allocate_label(self, path: list[_Step], width: int) -> _Cell | None:
        """Reserve `width` cells on `path`, or else beside it, as near its midpoint as possible; return the first."""
        if not width:
            return None
        straight = {(x, y) for (x, y, direction), successor in pairwise(path) if direction == successor[2]}
        own_cells = {cell for cell in straight if self._occupancy[cell] != _BLOCKED}
        steps = [path[index] for index in sorted(range(len(path)), key=lambda index: abs(2 * index - len(path) + 2))]
        on_path = [(x - shift, y) for shift in (width // 2, 0, width - 1) for x, y, _ in steps if (x, y) in own_cells]
        beside_path = [
            (x + dx, y + dy)
            for x, y, direction in steps
            for dx, dy in (((1, 0), (-width, 0)) if direction % 2 else ((-(width // 2), -1), (-(width // 2), 1)))
        ]
        for x, y in on_path + beside_path:
            cells = [(x + offset, y) for offset in range(width)]
            if 0 <= x <= self._width - width and all(
                cell in own_cells or cell not in self._occupancy for cell in cells
            ):
                self._occupancy.update(dict.fromkeys([(x - 1, y), *cells, (x + width, y)], _BLOCKED))
                return x, y
        return None

    def _iter_successors(self, x: int, y: int, direction: int) -> Iterator[tuple[_Step, int]]:
        """Yield each next step with its cost. A path crosses another only at a right angle, and never turns on it."""
        is_crossing = (x, y) in self._occupancy
        for heading in (direction,) if is_crossing else (direction, (direction + 1) % 4, (direction + 3) % 4):
            dx, dy = DIRECTION_OFFSETS[heading]
            cell = x + dx, y + dy
            occupant = self._occupancy.get(cell)
            if occupant is None or occupant == 1 - heading % 2:
                cost = (
                    _STEP_COSTS[heading]
                    + _BEND_COST * (heading != direction)
                    + _PROXIMITY_COST * (cell in self._near_obstacles)
                    + _CROSSING_COST * (occupant is not None)
                )
                yield (*cell, heading), cost

    def _commit_path(self, step: _Step, predecessors: dict[_Step, _Step]) -> list[_Step]:
        """Reconstruct the path that ends at `step`, and mark its cells occupied."""
        path = []
        while step != _SENTINEL:
            path.append(step)
            step = predecessors[step]
        path.reverse()
        for (x, y, direction), successor in zip(path, [*path[1:], None], strict=True):
            is_crossable = successor and successor[2] == direction and (x, y) not in self._occupancy
            self._occupancy[x, y] = direction % 2 if is_crossable else _BLOCKED
            # Adjacent vertical lines would leave no space for labels.
            self._near_obstacles.update((x + offset, y) for offset in (-2, -1, 1, 2) if direction % 2)
        return path


def _iter_cells(box: Box) -> Iterator[_Cell]:
    return ((box.left + x, box.top + y) for x in range(box.width) for y in range(box.height))


def _pad_box(box: Box) -> Box:
    return Box(box.left - 2, box.top - 1, box.width + 4, box.height + 2)


def _iter_boundary_cells(width: int, height: int) -> Iterator[_Cell]:
    """Yield the cells just outside the grid."""
    yield from ((x, y) for x in range(width) for y in (-1, height))
    yield from ((x, y) for x in (-1, width) for y in range(height))


def _iter_ports(box: Box) -> Iterator[tuple[int, int, int, int]]:
    """Yield x, y, the outward direction and a cost for each cell adjacent to `box`. Side midpoints cost least."""
    has_border = box.height > 1
    for row in range(box.height):
        cost = 7 if has_border and row in (0, box.height - 1) else 0
        yield box.left - 1, box.top + row, LEFT, cost
        yield box.left + box.width, box.top + row, RIGHT, cost
    for column in range(has_border, box.width - has_border):
        cost = abs(column - box.width // 2) // 2 + 1
        yield box.left + column, box.top - 1, UP, cost
        yield box.left + column, box.top + box.height, DOWN, cost


def _estimate_cost(x: int, y: int, box: Box) -> int:
    """Return the A* heuristic: the weighted Manhattan distance from a cell to the ports of `box`."""
    dx = max(box.left - 1 - x, x - box.left - box.width, 0)
    dy = max(box.top - 1 - y, y - box.top - box.height, 0)
    return dx + 2 * dy
