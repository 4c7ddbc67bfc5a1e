"""Networks: node boxes joined by labeled, directed edges."""

import math
from itertools import pairwise

from engine.core.formatting import format_count
from msmtui.charts.edge_routing import DOWN, LEFT, RIGHT, UP, Box, Route
from msmtui.charts.network_layout import NetworkLayout, convert_to_edge_list, get_edge_thickness, layout_network
from msmtui.charts.page import CursorAxis
from msmtui.charts.spec import Network, Node, TextBlock
from msmtui.charts.terminal.canvas import Canvas
from msmtui.charts.terminal.palette import BOLD, REVERSE
from msmtui.charts.terminal.text import draw_text_block, wrap_text_block
from msmtui.charts.terminal.viewport import CursorIndices, RenderedChart, Viewport

_MAX_WIDTH, _MAX_HEIGHT = 130, 34  # a larger area only lengthens the edges and slows their routing
# For thin, normal and thick edges: horizontal, vertical, and the corners ╭ ╮ ╰ ╯.
_EDGE_GLYPHS = ("╌╎╭╮╰╯", "─│╭╮╰╯", "━┃┏┓┗┛")
_ASCII_EDGE_GLYPHS = (".:..''", "-|++++", "=H####")
_CORNER_INDICES = {
    (UP, RIGHT): 2,
    (LEFT, DOWN): 2,
    (RIGHT, DOWN): 3,
    (UP, LEFT): 3,
    (DOWN, RIGHT): 4,
    (LEFT, UP): 4,
    (DOWN, LEFT): 5,
    (RIGHT, UP): 5,
}
_ARROWHEADS = "▶▼◀▲"


def draw_network(canvas: Canvas, network: Network, viewport: Viewport) -> RenderedChart:
    caption = _wrap_caption(canvas, network.caption)
    available_height = canvas.height - len(caption)
    width, height = min(canvas.width, _MAX_WIDTH), min(available_height, _MAX_HEIGHT)
    left, top = (canvas.width - width) // 2, (available_height - height) // 2
    area = canvas.get_region(left, top, width, height)
    layout = layout_network(network, width, height, area.measure_text)
    if not layout.boxes:
        return draw_text_block(canvas, convert_to_edge_list(network))
    for y, line in enumerate(caption, available_height):
        canvas.write_text(0, y, line, canvas.palette.muted)
    _draw_edges(area, layout)
    cursor = viewport.x_cursor or viewport.y_cursor
    for index, (node, box) in enumerate(zip(network.nodes, layout.boxes, strict=True)):
        _draw_node(area, node, box, selected=viewport.focused and cursor is not None and cursor.position == index)
    overflow_label = "+" + format_count(layout.omitted_edge_count, "arrow") if layout.omitted_edge_count else ""
    return RenderedChart(lambda x, y: _find_nearest_node(cursor, layout.boxes, x - left, y - top), overflow_label)


def _wrap_caption(canvas: Canvas, caption: str) -> list[str]:
    """Wrap `caption`, or keep it as one line to be truncated if it would take over a sixth of the height."""
    lines = wrap_text_block(TextBlock([caption]), canvas.width, canvas.palette.options) if caption else []
    return [caption] if len(lines) > canvas.height // 6 else [line.text for line in lines]


def _draw_edges(area: Canvas, layout: NetworkLayout) -> None:
    palette = area.palette
    for edge, route in reversed(layout.routes):
        _draw_route(area, route, get_edge_thickness(edge))
    label_colors = palette.muted, palette.text, palette.text | BOLD
    for edge, route in layout.routes:
        if route.label_position:
            area.write_text(*route.label_position, edge.label, label_colors[get_edge_thickness(edge)])


def _draw_route(area: Canvas, route: Route, thickness: int) -> None:
    palette = area.palette
    glyphs = palette.select_glyphs(_EDGE_GLYPHS[thickness], _ASCII_EDGE_GLYPHS[thickness])
    color = (palette.muted, palette.muted, palette.text)[thickness]
    for (x, y, direction), (_, _, next_direction) in pairwise(route.steps):
        index = direction % 2 if direction == next_direction else _CORNER_INDICES[direction, next_direction]
        area.set_cells((y, x), ord(glyphs[index]), color)
    x, y, direction = route.steps[-1]
    area.write_text(x, y, _ARROWHEADS[direction], color)


def _draw_node(area: Canvas, node: Node, box: Box, selected: bool) -> None:
    color = area.palette.get_color(node.color)
    inner_width = box.width - 2

    def write_centered(row: int, text: str, foreground: int, background: int = 0) -> None:
        x = box.left + 1 + max(inner_width - area.measure_text(text), 0) // 2
        area.write_text(x, box.top + row, text, foreground, background, max_width=inner_width)

    if box.height == 1:
        frame = "▸" + " " * inner_width + "◂" if selected else " " * box.width
        area.write_text(box.left, box.top, frame, color, REVERSE)
        write_centered(0, node.name, color | BOLD, REVERSE)
        return
    for row, glyphs in enumerate(["╭─╮", *["│ │"] * (box.height - 2), "╰─╯"]):
        area.write_text(box.left, box.top + row, glyphs[0] + glyphs[1] * inner_width + glyphs[2], color)
    name_row = 0 if node.detail and box.height == 3 else 1
    write_centered(name_row, node.name, color | BOLD, REVERSE if selected else 0)
    write_centered(name_row + 1, node.detail, area.palette.text)


def _find_nearest_node(cursor: CursorAxis | None, boxes: tuple[Box, ...], x: int, y: int) -> CursorIndices:
    if cursor is None:
        return {}

    def measure_distance(index: int) -> float:
        box = boxes[min(int(cursor.positions[index]), len(boxes) - 1)]
        return math.hypot(box.left + box.width / 2 - x, 2 * (box.top + box.height / 2 - y))

    return {cursor.key: min(range(len(cursor.positions)), key=measure_distance)}
