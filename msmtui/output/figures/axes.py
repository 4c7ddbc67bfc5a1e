"""A figure's axes, with the same ranges and ticks as in the terminal, and their legend and overlays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis as MatplotlibAxis
from matplotlib.patches import Ellipse
from matplotlib.patheffects import withStroke

from engine.core.arrays import Array
from msmtui.charts.escaping import escape_control_characters
from msmtui.charts.ranges import AxisRange, to_coordinates
from msmtui.charts.spec import Annotation, Axis, CircleOverlay, Color, Overlay, ReferenceLine
from msmtui.charts.styles import get_line_style, is_grid_line
from msmtui.charts.ticks import compute_ticks
from msmtui.output.figures.style import DASH_PATTERNS, FAINT_COLOR, SMALL_FONT_SIZE, get_figure_color

_MAX_FRACTION = 1e4  # in axis lengths; matplotlib overflows on the largest floats
_MAX_TICK_LABEL_LENGTH = 20
_LABEL_BOX = {"facecolor": "white", "linewidth": 0, "pad": 0.5}  # hides adjacent reference lines behind a label


@dataclass(frozen=True)
class NormalizedAxes:
    """Axes on which data is drawn as fractions of the ranges, so log axes and huge values need no special case."""

    axes: Axes
    x_range: AxisRange
    y_range: AxisRange

    def normalize_x(self, values: Any) -> Array:
        return _to_fractions(to_coordinates(values, self.x_range.log), self.x_range)

    def normalize_y(self, values: Any) -> Array:
        return _to_fractions(to_coordinates(values, self.y_range.log), self.y_range)


def configure_axes(axes: Axes, x_axis: Axis, y_axis: Axis, x_range: AxisRange, y_range: AxisRange) -> NormalizedAxes:
    width_inches = axes.figure.bbox.width / axes.figure.dpi
    ticks_per_inch = 3.5 if x_axis.tick_labels is not None or x_axis.integer_ticks else 2
    max_label_length = configure_axis(axes.xaxis, x_axis, x_range, round(width_inches * ticks_per_inch))
    if max_label_length * len(axes.get_xticks()) > 12 * width_inches:
        for label in axes.get_xticklabels():
            label.set(rotation=45, rotation_mode="anchor", horizontalalignment="right")
    configure_axis(axes.yaxis, y_axis, y_range, 12 if y_axis.tick_labels is not None else 7)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return NormalizedAxes(axes, x_range, y_range)


def configure_axis(target: MatplotlibAxis, axis: Axis, axis_range: AxisRange, max_tick_count: int) -> int:
    """Set the ticks and label of `target`, and return the length of its longest tick label."""
    ticks = compute_ticks(axis, axis_range, max_tick_count)
    labels = [label.replace("-", "−") if axis.tick_labels is None else _truncate_label(label) for _, label in ticks]
    target.set_ticks(_to_fractions(np.array([coordinate for coordinate, _ in ticks]), axis_range), labels)
    if axis_range.log and 1 <= axis_range.length <= 8:
        decades = np.arange(math.floor(axis_range.low), math.ceil(axis_range.high))
        minor_ticks = _to_fractions((decades[:, None] + np.log10(np.arange(1, 10))).ravel(), axis_range)
        target.set_ticks(minor_ticks[(minor_ticks >= 0) & (minor_ticks <= 1)], minor=True)
    target.set_label_text(escape_control_characters(axis.label))
    return max(map(len, labels), default=0)


def add_legend(axes: Axes, handles: dict[str, Any]) -> None:
    """Add a legend of `handles`, keyed by label, above the axes so that it hides no data."""
    if not handles:
        return
    labels = [escape_control_characters(label) for label in handles]
    width_characters = 15 * axes.figure.bbox.width / axes.figure.dpi
    fits_one_row = sum(len(label) + 6 for label in labels) <= width_characters
    column_count = len(labels) if fits_one_row else max(int(width_characters // (max(map(len, labels)) + 6)), 1)
    axes.legend(
        handles.values(),
        labels,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=column_count,
        borderaxespad=0.2,
        borderpad=0.1,
    )


def add_overlays(target: NormalizedAxes, overlays: Sequence[Overlay]) -> None:
    label_count = 0
    for overlay in overlays:
        match overlay:
            case ReferenceLine():
                _add_reference_line(target, overlay, label_count)
                label_count += bool(overlay.label and overlay.axis == "x")
            case CircleOverlay():
                _add_circle(target, overlay)
            case Annotation():
                _add_centered_label(target, overlay.text, overlay.x, overlay.y, overlay.color)


def _to_fractions(coordinates: Any, axis_range: AxisRange) -> Array:
    fractions = np.clip((coordinates - axis_range.low) / axis_range.length, -_MAX_FRACTION, _MAX_FRACTION)
    return np.where(np.isfinite(coordinates), fractions, np.nan)


def _truncate_label(label: str) -> str:
    label = escape_control_characters(label)
    return label if len(label) <= _MAX_TICK_LABEL_LENGTH else label[: _MAX_TICK_LABEL_LENGTH - 1] + "…"


def _add_label(axes: Axes, text: str, x: float, y: float, offset: tuple[float, float] = (0, 0), **style: Any) -> None:
    """Add `text` at the fractions (`x`, `y`), with a white outline so that it is legible on any background."""
    if text and 0 <= x <= 1 and 0 <= y <= 1:
        annotation = axes.annotate(
            escape_control_characters(text),
            (x, y),
            offset,
            textcoords="offset points",
            size=SMALL_FONT_SIZE,
            path_effects=[withStroke(linewidth=2, foreground="white")],
            zorder=6,
            **style,
        )
        annotation.set_in_layout(False)


def _add_centered_label(target: NormalizedAxes, text: str, x: float, y: float, color: Color) -> None:
    x, y = float(target.normalize_x(x)), float(target.normalize_y(y))
    _add_label(target.axes, text, x, y, color=get_figure_color(color), weight="bold", ha="center", va="center")


def _add_reference_line(target: NormalizedAxes, line: ReferenceLine, label_index: int) -> None:
    """Add `line`. The labels of vertical lines are staggered by `label_index`."""
    fraction = float(target.normalize_x(line.value) if line.axis == "x" else target.normalize_y(line.value))
    if not 0 <= fraction <= 1:
        return
    axes, is_grid = target.axes, is_grid_line(line)
    color = FAINT_COLOR if is_grid else get_figure_color(line.color)
    style: dict[str, Any] = {
        "color": color,
        "linewidth": 0.5 if is_grid else 0.9,
        "linestyle": DASH_PATTERNS["dashed" if get_line_style(line.color) == "solid" else "dotted"],
        "zorder": 0.5 if is_grid else 4,
    }
    if line.axis == "x":
        axes.axvline(fraction, **style)
        x_offset, alignment = (-3, "right") if fraction > 0.7 else (3, "left")
        offset = x_offset, -1 - 9 * (label_index % 6)
        _add_label(axes, line.label, fraction, 1, offset, color=color, bbox=_LABEL_BOX, ha=alignment, va="top")
    else:
        axes.axhline(fraction, **style)
        _add_label(axes, line.label, 1, fraction, (-2, 2), color=color, ha="right", va="bottom")


def _add_circle(target: NormalizedAxes, circle: CircleOverlay) -> None:
    x, y = float(target.normalize_x(circle.x)), float(target.normalize_y(circle.y))
    width = 2 * float(target.normalize_x(circle.x + circle.radius) - x)
    height = 2 * float(target.normalize_y(circle.y + circle.radius) - y)
    if np.isfinite([x, y, width, height]).all():
        color, outline = get_figure_color(circle.color), [withStroke(linewidth=2.6, foreground="white")]
        ellipse = Ellipse((x, y), width, height, fill=False, color=color, linewidth=1.3, path_effects=outline)
        target.axes.add_artist(ellipse)
    _add_centered_label(target, circle.label, circle.x, circle.y, circle.color)
