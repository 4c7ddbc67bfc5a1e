"""Tables and text blocks in a figure, on a grid of characters."""

from itertools import accumulate

from matplotlib.axes import Axes

from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.escaping import escape_control_characters
from msmtui.charts.spec import Table, TextBlock
from msmtui.charts.table_format import count_rows, format_column, get_cell_color, is_numeric_column
from msmtui.charts.terminal.text import wrap_text_block
from msmtui.output.figures.style import MUTED_COLOR, SMALL_FONT_SIZE, TEXT_COLOR, get_figure_color

_CHARACTERS_PER_INCH = 16.5
_LINES_PER_INCH = 6.4
_TITLE_INCHES = 0.3
_MAX_TABLE_ROWS = 25
_MAX_CELL_LENGTH = 48
_COLUMN_GAP = 3


def measure_character_grid(axes: Axes) -> tuple[int, int]:
    """Return the number of characters per line and the number of lines that fit below the title of the subfigure."""
    width, height = (pixels / axes.figure.dpi for pixels in axes.figure.bbox.size)
    return int(width * _CHARACTERS_PER_INCH), round((height - _TITLE_INCHES) * _LINES_PER_INCH)


def measure_text_height(chart: Table | TextBlock, width_inches: float) -> float:
    """Return the height, in inches, of `chart` and its title."""
    if isinstance(chart, Table):
        line_count = min(count_rows(chart), _MAX_TABLE_ROWS + 1) + 2
    else:
        line_count = len(wrap_text_block(chart, int(width_inches * _CHARACTERS_PER_INCH), DisplayOptions())) + 1
    return _TITLE_INCHES + line_count / _LINES_PER_INCH


def add_text_block(axes: Axes, block: TextBlock) -> None:
    width, height = measure_character_grid(axes)
    _configure_text_axes(axes, width, height)
    for y, line in enumerate(wrap_text_block(block, width, DisplayOptions())[:height]):
        axes.text(0, y, line.field_name, color=MUTED_COLOR, size=SMALL_FONT_SIZE, va="center", in_layout=False)
        axes.text(line.indent, y, line.text, size=SMALL_FONT_SIZE, va="center", in_layout=False)


def add_table(axes: Axes, table: Table) -> None:
    """Add the table's first rows, in a smaller font if it is wider than the axes."""
    available_width, height = measure_character_grid(axes)
    row_count = count_rows(table)
    rows = range(min(row_count, _MAX_TABLE_ROWS))
    column_texts = [
        [escape_control_characters(text)[:_MAX_CELL_LENGTH] for text in (column.header, *format_column(column, rows))]
        for column in table.columns
    ]
    # Headers are bold, and so 15% wider.
    widths = (max(len(texts[0]) * 1.15, *map(len, texts)) + _COLUMN_GAP for texts in column_texts)
    edges = list(accumulate(widths, initial=0.0))
    width = max(edges[-1] - _COLUMN_GAP, 1)
    _configure_text_axes(axes, max(width, available_width), height)
    size = SMALL_FONT_SIZE * min(available_width / width, 1)
    for column, (header, *cells), left, right in zip(table.columns, column_texts, edges, edges[1:], strict=False):
        x, alignment = (right - _COLUMN_GAP, "right") if is_numeric_column(column, rows) else (left, "left")
        axes.text(x, -0.1, header, size=size, weight="bold", ha=alignment, va="center", in_layout=False)
        for row, text in enumerate(cells):
            cell_color = get_cell_color(column, row)
            color = TEXT_COLOR if cell_color is None else get_figure_color(cell_color)
            axes.text(x, row + 1.2, text, size=size, color=color, ha=alignment, va="center", in_layout=False)
    axes.hlines([0.55, len(rows) + 0.85], 0, width, color=MUTED_COLOR, linewidth=0.5)
    if len(rows) < row_count:
        footnote = f"The first {len(rows)} of {row_count:,} rows."
        axes.text(0, len(rows) + 1.6, footnote, color=MUTED_COLOR, size=SMALL_FONT_SIZE, va="center")


def _configure_text_axes(axes: Axes, width: float, height: int) -> None:
    """Hide the axes, and make x a character column and y a line number."""
    axes.set(xlim=(0, width), ylim=(height - 0.5, -0.7))
    axes.set_axis_off()
