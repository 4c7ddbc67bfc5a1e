"""The legend: flowed into the space beside the axis labels, with extra rows only where necessary."""

from collections.abc import Sequence
from dataclasses import dataclass

from msmtui.charts.terminal.canvas import Canvas

_ENTRY_GAP = 2

type LegendEntry = Sequence[tuple[str, int]]  # text spans, each with its foreground color


@dataclass(frozen=True)
class LegendLayout:
    rows: list[list[LegendEntry]]  # the header row, any extra rows below it, and the footer row

    @property
    def extra_row_count(self) -> int:
        return len(self.rows) - 2


def layout_legend(
    canvas: Canvas, entries: Sequence[LegendEntry], header_width: int, footer_width: int, max_extra_rows: int
) -> LegendLayout:
    """Distribute `entries` over the free columns of the rows. Those that do not fit are counted, as in "+3"."""
    widths = [_measure_entry(canvas, entry) for entry in entries]
    # A single row is the most readable, so the footer takes the whole legend if only the footer is wide enough.
    if header_width < sum(widths) + _ENTRY_GAP * (len(widths) - 1) <= footer_width:
        return LegendLayout([[], list(entries)])
    for extra_row_count in range(max(max_extra_rows, 0) + 1):
        row_widths = [header_width, *[canvas.width] * extra_row_count, footer_width]
        rows = _pack_entries(entries, widths, row_widths)
        if sum(map(len, rows)) == len(entries):
            return LegendLayout(rows)
    rows = _pack_entries(entries, widths, [*row_widths[:-1], footer_width - 5])
    rows[-1].append([(f"+{len(entries) - sum(map(len, rows))}", canvas.palette.muted)])
    return LegendLayout(rows)


def draw_legend(canvas: Canvas, legend: LegendLayout, footer_width: int) -> None:
    *top_rows, footer_row = legend.rows
    for y, row in enumerate(top_rows):
        width = sum(_measure_entry(canvas, entry) + _ENTRY_GAP for entry in row) - _ENTRY_GAP
        _write_row(canvas, max(canvas.width - width, 0), y, row)
    _write_row(canvas.get_region(0, canvas.height - 1, footer_width, 1), 0, 0, footer_row)


def _pack_entries(entries: Sequence[LegendEntry], widths: list[int], row_widths: list[int]) -> list[list[LegendEntry]]:
    """Assign each entry to the first row in which it fits, and drop it if there is none."""
    rows: list[list[LegendEntry]] = [[] for _ in row_widths]
    remaining = list(row_widths)
    for entry, width in zip(entries, widths, strict=True):
        row = next((row for row, available in enumerate(remaining) if width <= available), None)
        if row is not None:
            rows[row].append(entry)
            remaining[row] -= width + _ENTRY_GAP
    return rows


def _measure_entry(canvas: Canvas, entry: LegendEntry) -> int:
    return min(sum(canvas.measure_text(text) for text, _ in entry), canvas.width)


def _write_row(canvas: Canvas, x: int, y: int, row: Sequence[LegendEntry]) -> None:
    for entry in row:
        for text, color in entry:
            x = canvas.write_text(x, y, text, color)
        x += _ENTRY_GAP
