"""Chart specifications: plain data, independent of whether a terminal or matplotlib renders them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

from engine.core.arrays import Array


class ColorRole(Enum):
    """The semantic role of a color. A role has the same color, marker and line style in every view."""

    MODEL = auto()  # the Markov model, including its edits
    BASE = auto()  # the model before its edits, dimmed
    FIRST_ORDER = auto()  # a prediction or an approximation
    COUNTED = auto()  # a direct count from trajectories
    HISTORY = auto()  # a history-augmented estimate
    OTHER = auto()  # a second model or a second method
    POTENTIAL = auto()
    POSITIVE = auto()
    NEGATIVE = auto()
    SET_A = auto()
    SET_B = auto()
    GUIDE = auto()  # boundaries, diagonals and other guide lines
    GOOD = auto()
    WARNING = auto()


# An integer is an index into the categorical palette, such as a mode or a macrostate.
type Color = ColorRole | int


@dataclass(frozen=True)
class Axis:
    label: str  # includes the unit: "time (ns)"
    log: bool = False  # values are passed untransformed; those that are not positive are omitted
    limits: tuple[float, float] | None = None  # by default, round numbers that enclose every series
    tick_labels: Array | Sequence[Any] | None = None  # for the positions 0, 1, 2, ...
    integer_ticks: bool = False


@dataclass(frozen=True, eq=False)
class Series:
    """One data series of a plot. Values that are not finite leave a gap.

    "bars" extend from 0 at each x. "histogram" (filled) and "steps" (its outline) take the bin edges as `x`, so one
    more x than y. Later series are drawn over earlier ones; in the terminal, lines also cover fills and points cover
    lines.
    """

    kind: Literal["line", "points", "bars", "histogram", "steps"]
    x: Array
    y: Array
    label: str = ""  # the legend entry, if any
    color: Color = ColorRole.MODEL
    low: Array | None = None  # with `high`, an interval: a band around a line, otherwise error bars
    high: Array | None = None
    signed: bool = False  # color the bars POSITIVE or NEGATIVE by sign


@dataclass(frozen=True)
class ReferenceLine:
    """A line across the chart at a constant x or y, such as a mean, a boundary or a threshold."""

    axis: Literal["x", "y"]
    value: float
    label: str = ""
    color: Color = ColorRole.GUIDE


@dataclass(frozen=True)
class CircleOverlay:
    x: float
    y: float
    radius: float
    label: str = ""
    color: Color = 0
    selected: bool = False


@dataclass(frozen=True)
class Annotation:
    """Text, or a single glyph, centered on a point."""

    x: float
    y: float
    text: str
    color: Color = ColorRole.GUIDE


type Overlay = ReferenceLine | CircleOverlay | Annotation


@dataclass(frozen=True)
class ColorScale:
    """The mapping from values to colors."""

    label: str
    log: bool = False
    diverging: bool = False  # centered on 0
    reverse: bool = False  # low values are bright
    limits: tuple[float, float] | None = None
    categories: Sequence[str] | None = None  # the names of the integer values 0, 1, 2, ...
    missing_label: str = ""  # the legend entry of NaN, such as "unresolved"; if empty, NaN is left blank


@dataclass(frozen=True, eq=False)
class Plot:
    x_axis: Axis
    y_axis: Axis
    series: Sequence[Series]
    overlays: Sequence[Overlay] = ()
    equal_aspect: bool = False  # one unit has the same length on both axes


@dataclass(frozen=True, eq=False)
class HeatMap:
    """`values[row, column]`, downsampled to the entry of largest magnitude in each pixel.

    Without `extent` it is a matrix: entry (i, j) is at y = i, x = j, with row 0 on top. With `extent` (left, right, and
    the y of the outer edges of the first and last rows), the values fill that rectangle.
    """

    x_axis: Axis
    y_axis: Axis
    values: Array
    scale: ColorScale
    extent: tuple[float, float, float, float] | None = None
    overlays: Sequence[Overlay] = ()


@dataclass(frozen=True, eq=False)
class BinnedScatter:
    """A scatter plot of many points, binned at the resolution of the output.

    Without `values`, a bin shows its free energy, −ln(weight / largest bin weight). With `values`, it shows their
    weighted mean, or the most frequent category if the scale has categories.
    """

    x_axis: Axis
    y_axis: Axis
    points: Array  # shape (points, 2)
    scale: ColorScale
    weights: Array | None = None
    values: Array | None = None
    overlays: Sequence[Overlay] = ()


@dataclass(frozen=True)
class Node:
    name: str
    x: float  # the preferred position, from 0 to 1; the layout moves nodes so that none overlap
    y: float
    detail: str = ""  # a second line, such as "1.2 kT"
    color: Color = ColorRole.MODEL


@dataclass(frozen=True)
class Edge:
    source: int
    target: int
    weight: float  # from 0 to 1, shown as line thickness
    label: str = ""


@dataclass(frozen=True, eq=False)
class Network:
    nodes: Sequence[Node]
    edges: Sequence[Edge]
    caption: str = ""  # explains the edge labels and the node positions


@dataclass(frozen=True, eq=False)
class Column:
    """A table column. Numbers are rounded and right-aligned on display, and exported at full precision.

    NaN and None are shown as a dash.
    """

    header: str  # includes the unit
    values: Array | Sequence[Any]
    format_spec: str = ""  # such as ".1%"; by default, four significant digits
    colors: Sequence[Color | None] | None = None
    show_bars: bool = False  # draw a proportional bar beside each number, if the width allows


@dataclass(frozen=True, eq=False)
class Table:
    """A table that scrolls to keep the cursor's row visible, and drops columns from the right when it is too wide."""

    columns: Sequence[Column]


@dataclass(frozen=True, eq=False)
class TextBlock:
    """Name-value fields, followed by wrapped paragraphs."""

    paragraphs: Sequence[str] = ()
    fields: Sequence[tuple[str, str]] = ()


type RasterChart = HeatMap | BinnedScatter
type Chart = Plot | RasterChart | Network | Table | TextBlock
