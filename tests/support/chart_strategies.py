"""Hypothesis strategies for every chart type, with extreme values and unsafe labels."""

import numpy as np
from hypothesis import strategies as st

from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.page import Cursor, CursorAxis, Panel
from msmtui.charts.spec import (
    Annotation,
    Axis,
    BinnedScatter,
    CircleOverlay,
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
    TextBlock,
)
from tests.support.rendering import X_KEY, Y_KEY

EXTREMES = [0, 1, -1, 0.5, 3, 1 + 1e-15, 1 + 1e-9, 1e-300, 1e300, -1e300, 1.7e308, 5e-324, np.nan, np.inf, -np.inf]
numbers = st.sampled_from(EXTREMES) | st.floats(-20, 20)
labels = st.sampled_from(
    ["", "time (ns)", "折り畳み", "e\u0301", "\x1b[2J\n", "[bold]", "$x^$", "👩‍🔬", "λ₂ → ∞", "long " * 30]
)
colors = st.sampled_from([*ColorRole, 0, 1, 25])
limits = st.none() | st.tuples(numbers, numbers)
axes = st.builds(Axis, labels, st.booleans(), limits, st.none() | st.lists(labels, max_size=4), st.booleans())
overlays = st.lists(
    st.builds(ReferenceLine, st.sampled_from("xy"), numbers, labels, colors)
    | st.builds(Annotation, numbers, numbers, labels, colors)
    | st.builds(CircleOverlay, numbers, numbers, numbers, labels, colors, st.booleans()),
    max_size=2,
)
scales = st.builds(
    ColorScale,
    labels,
    st.booleans(),
    st.booleans(),
    st.booleans(),
    limits,
    st.none() | st.lists(labels, max_size=3),
    labels,
)
display_options = st.builds(
    DisplayOptions,
    st.sampled_from(["dark", "light"]),
    st.sampled_from(["true", "256", "16", "none"]),
    st.sampled_from(["braille", "blocks", "ascii"]),
)


def generate_arrays(*shape):
    size = int(np.prod(shape))
    return st.lists(numbers, min_size=size, max_size=size).map(
        lambda values: np.array(values, dtype=float).reshape(shape)
    )


@st.composite
def series(draw):
    kind, size = (
        draw(st.sampled_from(["line", "points", "bars", "histogram", "steps"])),
        draw(st.integers(0, 4)),
    )
    count = size + (kind in ("histogram", "steps"))
    x = draw(generate_arrays(count) | st.just(np.arange(count)))
    low, high = draw(st.just((None, None)) | st.tuples(generate_arrays(size), generate_arrays(size)))
    return Series(kind, x, draw(generate_arrays(size)), draw(labels), draw(colors), low, high, draw(st.booleans()))


@st.composite
def heat_maps(draw):
    values = draw(generate_arrays(draw(st.integers(0, 3)), draw(st.integers(0, 3))))
    extent = draw(st.none() | st.tuples(numbers, numbers, numbers, numbers))
    return HeatMap(draw(axes), draw(axes), values, draw(scales), extent, draw(overlays))


@st.composite
def binned_scatters(draw):
    size = draw(st.integers(0, 4))
    weights, values = (draw(st.none() | generate_arrays(size)) for _ in range(2))
    return BinnedScatter(
        draw(axes), draw(axes), draw(generate_arrays(size, 2)), draw(scales), weights, values, draw(overlays)
    )


@st.composite
def networks(draw):
    nodes = draw(st.lists(st.builds(Node, labels, numbers, numbers, labels, colors), max_size=6))
    node_indices = st.integers(0, max(len(nodes) - 1, 0))
    return Network(
        nodes,
        draw(st.lists(st.builds(Edge, node_indices, node_indices, numbers, labels), max_size=2 * len(nodes))),
        draw(labels),
    )


columns = st.builds(
    Column,
    labels,
    st.lists(numbers | labels | st.none(), max_size=4),
    st.sampled_from(["", ".1%"]),
    show_bars=st.booleans(),
)
charts = st.one_of(
    st.builds(Plot, axes, axes, st.lists(series(), max_size=3), overlays),
    st.builds(
        Plot, st.builds(Axis, labels), st.builds(Axis, labels, st.booleans()), st.lists(series(), max_size=3), overlays
    ),
    heat_maps(),
    binned_scatters(),
    networks(),
    st.builds(Table, st.lists(columns, max_size=3)),
    st.builds(TextBlock, st.lists(labels, max_size=2), st.lists(st.tuples(labels, labels), max_size=2)),
)
cursor_axes = st.none() | st.builds(
    CursorAxis, st.sampled_from([X_KEY, Y_KEY]), st.integers(0, 3).map(np.arange), st.just(0)
)


@st.composite
def panels(draw):
    return [
        Panel(
            str(index),
            draw(labels),
            chart,
            cursor=draw(st.none() | st.builds(Cursor, labels, cursor_axes, cursor_axes)),
            full_width=draw(st.booleans()),
            full_height=draw(st.booleans()),
        )
        for index, chart in enumerate(draw(st.lists(charts, max_size=4)))
    ]
