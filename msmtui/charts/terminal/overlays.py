"""Reference lines, circles and annotations over a plot or a heat map, with collision avoidance for their labels."""

from collections.abc import Iterable, Sequence

import numpy as np

from msmtui.charts.spec import Annotation, CircleOverlay, ColorRole, Overlay, ReferenceLine
from msmtui.charts.styles import is_grid_line
from msmtui.charts.terminal.axes import TerminalAxes
from msmtui.charts.terminal.canvas import BLANK, Canvas
from msmtui.charts.terminal.lines import draw_line
from msmtui.charts.terminal.palette import BOLD, REVERSE

_CIRCLE_ANGLES = np.linspace(0, 2 * np.pi, 49)


class _LabelWriter:
    """Writes labels so that no two overlap."""

    def __init__(self, area: Canvas) -> None:
        self._area = area
        self._occupied: list[tuple[int, int, int]] = []  # each label's start column, row and end column

    def write_label(
        self,
        text: str,
        foreground: int,
        candidates: Iterable[tuple[int, int]],
        background: int = 0,
        avoid_data: bool = False,
    ) -> None:
        """Write `text` at the first free one of the start cells `candidates`, or nowhere if none is free.

        With `avoid_data`, choose the free candidate that covers the fewest nonblank cells.
        """
        area = self._area
        width = min(area.measure_text(text), area.width)
        best = None
        for x, y in candidates:
            if not (0 <= x <= area.width - width and 0 <= y < area.height) or self._is_occupied(x, y, width):
                continue
            covered_count = np.count_nonzero(area.glyphs[y, x : x + width] != BLANK)
            if best is None or covered_count < best[0]:
                best = covered_count, x, y
            if not (covered_count and avoid_data):
                break
        if best:
            _, x, y = best
            self._occupied.append((x, y, area.write_text(x, y, text, foreground, background)))

    def _is_occupied(self, x: int, y: int, width: int) -> bool:
        gap = width > 1
        return any(y == row and x < end + gap and start < x + width + gap for start, row, end in self._occupied)


def draw_reference_lines(axes: TerminalAxes, overlays: Sequence[Overlay], grid_lines: bool) -> None:
    """Draw either the grid lines, which go behind the data, or all other reference lines."""
    area, palette = axes.area, axes.area.palette
    for line in overlays:
        if not isinstance(line, ReferenceLine) or grid_lines != is_grid_line(line):
            continue
        color = palette.faint if grid_lines else palette.get_color(line.color)
        is_dotted = line.color in (ColorRole.GUIDE, ColorRole.BASE)
        vertical, horizontal = map(ord, palette.select_glyphs(*(("┊┈", ":.") if is_dotted else ("│╌", "|-"))))
        if line.axis == "x" and (column := axes.find_column(line.value)) is not None:
            area.draw_over_fill((slice(area.height - axes.baseline_on_axis), column), vertical, color)
        elif line.axis == "y" and (row := axes.find_row(line.value)) is not None:
            area.draw_over_fill(row, horizontal, color)


def draw_annotations(axes: TerminalAxes, overlays: Sequence[Overlay]) -> None:
    """Draw the circles, the annotations and the labels of reference lines. Later overlays' labels take priority."""
    writer = _LabelWriter(axes.area)
    circles = [overlay for overlay in overlays if isinstance(overlay, CircleOverlay)]
    circles.sort(key=lambda circle: circle.selected)
    for circle in circles:
        _draw_circle(axes, circle)
    for circle in reversed(circles):
        _label_circle(axes, writer, circle)
    annotations = {(item.x, item.y, item.text): item for item in overlays if isinstance(item, Annotation)}
    for annotation in reversed(annotations.values()):
        _draw_annotation(axes, writer, annotation)
    for overlay in reversed(overlays):
        if isinstance(overlay, ReferenceLine) and overlay.label:
            _label_reference_line(axes, writer, overlay)


def _draw_circle(axes: TerminalAxes, circle: CircleOverlay) -> None:
    columns = axes.to_columns(circle.x + circle.radius * np.cos(_CIRCLE_ANGLES))
    rows = axes.to_rows(circle.y + circle.radius * np.sin(_CIRCLE_ANGLES))
    draw_line(axes.area, columns, rows, axes.area.palette.get_color(circle.color))


def _label_circle(axes: TerminalAxes, writer: _LabelWriter, circle: CircleOverlay) -> None:
    text = f"[{circle.label}]" if circle.selected else circle.label
    candidates = _list_label_positions(axes, circle.x, circle.y, text)
    if text and candidates:
        candidates.append(candidates.pop(0))  # the center comes last, since the cursor is often there
        writer.write_label(text, axes.area.palette.get_color(circle.color) | BOLD, candidates, REVERSE)


def _draw_annotation(axes: TerminalAxes, writer: _LabelWriter, annotation: Annotation) -> None:
    area = axes.area
    candidates = _list_label_positions(axes, annotation.x, annotation.y, annotation.text)
    color = area.palette.get_color(annotation.color)
    glyphs = area.encode_text(annotation.text)
    if candidates and len(glyphs) == 1 and not annotation.text.isalnum():
        column, row = candidates[0]
        area.draw_over_fill((row, column), glyphs[0], color)
    else:
        writer.write_label(annotation.text, color if annotation.color is ColorRole.GUIDE else color | BOLD, candidates)


def _list_label_positions(axes: TerminalAxes, x: float, y: float, text: str) -> list[tuple[int, int]]:
    """Return the start cells that center `text` on the point (`x`, `y`), on the row above and on the row below."""
    column, row = axes.find_column(x), axes.find_row(y)
    if column is None or row is None:
        return []
    width = axes.area.measure_text(text)
    start = max(min(column - width // 2, axes.area.width - width), 0)
    return [(start, row), (start, row - 1), (start, row + 1)]


def _label_reference_line(axes: TerminalAxes, writer: _LabelWriter, line: ReferenceLine) -> None:
    area = axes.area
    width = min(area.measure_text(line.label), area.width)
    max_start = area.width - width
    if line.axis == "x" and (column := axes.find_column(line.value)) is not None:
        starts = [start for start in (column + 1, column - width) if 0 <= start <= max_start] or [max_start]
        candidates = [(start, y) for y in range(min(area.height, 5)) for start in starts]
    elif line.axis == "y" and (row := axes.find_row(line.value)) is not None:
        candidates = [(start, y) for y in (row - 1, row + 1, row) for start in (max_start, 0, max_start // 2)]
    else:
        return
    writer.write_label(line.label, area.palette.get_color(line.color), candidates, avoid_data=True)
