"""Networks in a figure, laid out on the same character grid as in the terminal."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from rich.cells import cell_len

from engine.core.formatting import format_count
from msmtui.charts.edge_routing import DIRECTION_OFFSETS, Box, Route
from msmtui.charts.escaping import escape_control_characters
from msmtui.charts.network_layout import MAX_NODE_TEXT_WIDTH, convert_to_edge_list, layout_network
from msmtui.charts.spec import Edge, Network, Node
from msmtui.output.figures.style import MUTED_COLOR, SMALL_FONT_SIZE, TEXT_COLOR, get_figure_color
from msmtui.output.figures.text import add_text_block, measure_character_grid

_LABEL_FONT_SIZE = SMALL_FONT_SIZE - 0.5


def add_network(axes: Axes, network: Network) -> None:
    width, height = measure_character_grid(axes)
    layout = layout_network(network, width, height - 2, lambda text: cell_len(escape_control_characters(text)))
    if not layout.boxes:
        add_text_block(axes, convert_to_edge_list(network))
        return
    axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    axes.set_axis_off()
    for edge, route in reversed(layout.routes):
        _add_edge(axes, edge, route)
    for node, box in zip(network.nodes, layout.boxes, strict=True):
        _add_node(axes, node, box)
    caption = network.caption
    if layout.omitted_edge_count:
        caption += f" Not shown: {format_count(layout.omitted_edge_count, 'weaker arrow')}."
    caption = textwrap.fill(escape_control_characters(caption), width)
    axes.text(0, height - 2, caption, color=MUTED_COLOR, size=SMALL_FONT_SIZE, va="top")


def _add_edge(axes: Axes, edge: Edge, route: Route) -> None:
    # The path extends half a cell at each end, to touch the boxes.
    (first_x, first_y, first_direction), (last_x, last_y, last_direction) = route.steps[0], route.steps[-1]
    (first_dx, first_dy), (last_dx, last_dy) = DIRECTION_OFFSETS[first_direction], DIRECTION_OFFSETS[last_direction]
    start, end = (first_x - first_dx / 2, first_y - first_dy / 2), (last_x + last_dx / 2, last_y + last_dy / 2)
    weight = min(edge.weight, 1) if edge.weight > 0 else 0
    arrow = FancyArrowPatch(
        path=Path([start, *((float(x), float(y)) for x, y, _ in route.steps[:-1]), end]),
        arrowstyle="-|>",
        linewidth=0.5 + 2 * weight,
        color=MUTED_COLOR,
        mutation_scale=6 + 3 * weight,
        joinstyle="miter",
    )
    axes.add_artist(arrow)
    if route.label_position:
        label, (x, y) = escape_control_characters(edge.label), route.label_position
        box = {"facecolor": "white", "linewidth": 0, "pad": 0.8}
        axes.text(x + (cell_len(label) - 1) / 2, y, label, size=_LABEL_FONT_SIZE, ha="center", va="center", bbox=box)


def _add_node(axes: Axes, node: Node, box: Box) -> None:
    color = get_figure_color(node.color)
    left, top = box.left - 0.5, box.top - 0.5
    patch = FancyBboxPatch(
        (left, top),
        box.width,
        box.height,
        boxstyle="round,pad=0,rounding_size=0.7",
        mutation_aspect=0.5,
        facecolor=to_rgba(color, 0.13),
        edgecolor=color,
        linewidth=1,
        clip_on=False,
    )
    axes.add_artist(patch)
    x, y = left + box.width / 2, top + box.height / 2
    offset = 0.6 if node.detail and box.height > 1 else 0
    name, detail = (escape_control_characters(text)[:MAX_NODE_TEXT_WIDTH] for text in (node.name, node.detail))
    axes.text(x, y - offset, name, color=TEXT_COLOR, weight="bold", size=_LABEL_FONT_SIZE, ha="center", va="center")
    if offset:
        axes.text(x, y + offset, detail, color=MUTED_COLOR, size=_LABEL_FONT_SIZE, ha="center", va="center")
