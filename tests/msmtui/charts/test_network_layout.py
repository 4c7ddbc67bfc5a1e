from itertools import combinations

import pytest

from msmtui.charts.edge_routing import DIRECTION_OFFSETS
from msmtui.charts.network_layout import layout_network
from tests.support import chart_gallery as gallery


def get_box_cells(box):
    return {(box.left + x, box.top + y) for x in range(box.width) for y in range(box.height)}


@pytest.mark.parametrize("count", [2, 4, 7, 12])
@pytest.mark.parametrize("size", [(56, 13), (116, 28)])
def test_every_route_connects_its_boxes_and_crosses_none(count, size):
    layout = layout_network(gallery.build_example_network(count), *size, len)
    boxes = [get_box_cells(box) for box in layout.boxes]
    assert (len(boxes), layout.omitted_edge_count) == (count, 0)
    assert not any(first & second for first, second in combinations(boxes, 2))
    for edge, route in layout.routes:
        (x, y, direction), (last_x, last_y, last_direction) = route.steps[0], route.steps[-1]
        assert (x - DIRECTION_OFFSETS[direction][0], y - DIRECTION_OFFSETS[direction][1]) in boxes[edge.source]
        assert (last_x + DIRECTION_OFFSETS[last_direction][0], last_y + DIRECTION_OFFSETS[last_direction][1]) in boxes[
            edge.target
        ]
        assert not {(x, y) for x, y, _ in route.steps} & set().union(*boxes)
