"""Example panels of every chart type, for the rendering and export tests."""

import numpy as np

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


def build_plot_panels():
    x = np.linspace(0, 9, 300)
    potential = 2 * np.cos(2 * np.pi * x) + 0.15 * (x - 4.5) ** 2 + 2
    raised = potential + 3 * np.exp(-(((x - 5) / 0.2) ** 2))
    states, modes = np.arange(9), np.arange(1, 9)
    cursor = Cursor("state 5: 12.1%", CursorAxis(X_KEY, states + 0.5, 4))
    times = 3000 / modes**2.5
    amplitudes = np.tanh(states - 4.3) * np.exp(-(((states - 4) / 4) ** 2)) / 3
    edges = np.geomspace(1, 1e5, 41)
    base, edited = (-np.diff(np.exp(-edges / mean)) for mean in (900, 3700))
    charts = {
        "Potential": Plot(
            Axis("position"),
            Axis("energy (kT)"),
            [
                Series("histogram", x, 5 * np.exp(-potential[1:]), "population"),
                Series("line", x, potential, "base", ColorRole.BASE),
                Series("line", x, raised, "potential", ColorRole.POTENTIAL),
            ],
            [Annotation(0.5, 8, "A", ColorRole.SET_A), Annotation(8.5, 8, "B", ColorRole.SET_B)],
        ),
        "Timescales": Plot(
            Axis("mode", integer_ticks=True),
            Axis("timescale (ns)", log=True),
            [
                Series("points", modes, times, "base", ColorRole.BASE, times / 2, times * 2),
                Series("points", modes, times * (1 + 4 / modes**2), "edited"),
            ],
            [ReferenceLine("y", 10, "lag")],
        ),
        "Mode 1": Plot(
            Axis("state", tick_labels=states + 1),
            Axis("amplitude"),
            [
                Series("bars", states, np.roll(amplitudes, 1), "base", ColorRole.BASE),
                Series("bars", states, amplitudes, "edited", signed=True),
            ],
        ),
        "First passage": Plot(
            Axis("time (ns)", log=True),
            Axis("probability"),
            [Series("histogram", edges, base, "base", ColorRole.BASE), Series("histogram", edges, edited, "edited")],
            [
                ReferenceLine("x", 900, "was 900", ColorRole.BASE),
                ReferenceLine("x", 3700, "mean 3,700", ColorRole.MODEL),
            ],
        ),
    }
    return [
        Panel(title, title, chart, "Some help.", cursor if title == "Potential" else None)
        for title, chart in charts.items()
    ]


def build_curve_panels():
    rng = np.random.default_rng(0)
    lags = np.geomspace(1, 200, 12)
    implied = [scale * (1 - np.exp(-lags / 9)) for scale in (900, 200, 60)]
    many_states = np.arange(10_000)
    charts = {
        "Implied timescales": Plot(
            Axis("lag (ns)", log=True),
            Axis("timescale (ns)", log=True),
            [Series("line", lags, y, f"mode {m + 1}", m, y / 1.4, y * 1.4) for m, y in enumerate(implied)],
        ),
        "Trajectory": Plot(
            Axis("frame"), Axis("RMSD (nm)"), [Series("line", np.arange(75_000), rng.normal(size=75_000).cumsum())]
        ),
        "Many bars": Plot(
            Axis("state", tick_labels=many_states),
            Axis("amplitude"),
            [Series("bars", many_states, rng.standard_t(3, 10_000), signed=True)],
        ),
        "Populations": Plot(
            Axis("state", tick_labels=["native", "misfolded", "unfolded"]),
            Axis("population"),
            [
                Series(
                    "bars",
                    np.arange(3),
                    np.array([0.6, 0.1, 0.3]),
                    low=np.array([0.5, 0.05, 0.2]),
                    high=np.array([0.75, 0.2, 0.4]),
                )
            ],
        ),
    }
    return [Panel(title, title, chart) for title, chart in charts.items()]


def build_raster_panels():
    rng = np.random.default_rng(1)
    wells = rng.integers(3, size=60_000)
    points = np.array([[-1.5, 0], [1, 1], [1.2, -1]])[wells] + rng.normal(size=(60_000, 2)) * 0.33
    distance = np.abs(np.subtract.outer(np.arange(547), np.arange(547)))
    cursor = Cursor("3 → 4", CursorAxis(X_KEY, np.arange(9), 3), CursorAxis(Y_KEY, np.arange(9), 2))
    axes = Axis("tIC 1"), Axis("tIC 2")
    circles = [CircleOverlay(-1.5, 0, 0.6, "A", 0, selected=True), CircleOverlay(1, 1, 0.5, "B", 1)]
    charts = {
        "Signed": HeatMap(Axis("to"), Axis("from"), rng.normal(size=(9, 9)), ColorScale("∂λ/∂T", diverging=True)),
        "Free energy": BinnedScatter(*axes, points, ColorScale("F (kT)", reverse=True), overlays=circles),
        "Matrix": HeatMap(
            Axis("to"), Axis("from"), np.exp(-distance / 30) * rng.random((547, 547)), ColorScale("T", log=True)
        ),
        "Wells": BinnedScatter(
            *axes, points, ColorScale("well", categories=["native", "misfolded", "unfolded"]), values=wells
        ),
    }
    return [Panel(title, title, chart, cursor=cursor if title == "Signed" else None) for title, chart in charts.items()]


def build_example_network(count):
    rng = np.random.default_rng(count)
    nodes = [Node(f"M{i + 1}", i / (count - 1), rng.random(), f"{rng.random() * 4:.1f} kT", i) for i in range(count)]
    pairs = [
        (i, j)
        for i in range(count)
        for j in range(count)
        if j - i == 1 or (j - i == 2 and i % 2 == 0) or (count < 5 and i - j == 1)
    ]
    weights = rng.random(len(pairs))
    edges = [Edge(i, j, weight, f"{weight:.0%}") for (i, j), weight in zip(pairs, weights, strict=True)]
    return Network(nodes, edges, "Arrows carry their share of the flux.")


def build_network_panels():
    return [Panel(f"n{count}", f"{count} nodes", build_example_network(count)) for count in (2, 4, 7, 12)]


def build_text_panels():
    rows = np.arange(100_000)
    table = Table(
        [
            Column("state", rows),
            Column("population", 0.3 / (1 + rows), ".2%", show_bars=True),
            Column("time (ns)", 1e4 / (1 + rows)),
        ]
    )
    names = Table(
        [
            Column("name", ["折り畳み", "[bold]x", "\x1b[31mred", "=1+1", "e\u0301"]),
            Column("value", [1.5, None, np.nan, np.inf, 2]),
        ]
    )
    text_block = TextBlock(
        ["The slowest process takes 4.1 µs, and λ₂ ≈ 0.99. " * 3], [("States", "547"), ("Lag", "10 ns")]
    )
    return [
        Panel("table", "States", table, cursor=Cursor("state 3", y=CursorAxis(Y_KEY, rows, 3))),
        Panel("names", "Names", names),
        Panel("prose", "Model", text_block),
    ]
