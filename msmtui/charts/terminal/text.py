"""Text blocks: name-value fields and wrapped paragraphs."""

import io
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from engine.core.formatting import format_count
from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.spec import TextBlock
from msmtui.charts.terminal.canvas import Canvas
from msmtui.charts.terminal.viewport import RenderedChart

_CONSOLE = Console(file=io.StringIO())  # Rich needs a console to wrap text
_MAX_LINE_WIDTH = 110


class TextLine(NamedTuple):
    field_name: str  # empty except on a field's first line
    indent: int  # the column at which `text` starts
    text: str


def wrap_text_block(block: TextBlock, width: int, options: DisplayOptions) -> list[TextLine]:
    lines = []
    names = [options.sanitize_text(name) for name, _ in block.fields]
    indent = min(max(map(cell_len, names), default=0) + 2, width // 2)
    for name, (_, value) in zip(names, block.fields, strict=True):
        if cell_len(name) >= indent:
            lines.append(TextLine(name, indent, ""))
            name = ""
        for text in _wrap_line(options.sanitize_text(str(value)), width - indent):
            lines.append(TextLine(name, indent, text))
            name = ""
    for paragraph in block.paragraphs:
        if lines:
            lines.append(TextLine("", 0, ""))
        for source_line in paragraph.split("\n"):
            lines += [TextLine("", 0, text) for text in _wrap_line(options.sanitize_text(source_line), width)]
    return lines


def draw_text_block(canvas: Canvas, block: TextBlock) -> RenderedChart:
    """Draw the lines that fit. If some do not, blank lines are dropped first."""
    palette = canvas.palette
    lines = wrap_text_block(block, canvas.width, palette.options)
    if len(lines) > canvas.height:
        lines = [line for line in lines if line.field_name or line.text]
    for y, line in enumerate(lines[: canvas.height]):
        canvas.write_text(0, y, line.field_name, palette.muted)
        canvas.write_text(line.indent, y, line.text, palette.text)
    hidden_count = len(lines) - canvas.height
    return RenderedChart(overflow_label="+" + format_count(hidden_count, "line") if hidden_count > 0 else "")


@lru_cache(maxsize=256)
def _wrap_line(text: str, width: int) -> list[str]:
    return [line.plain.rstrip() for line in Text(text).wrap(_CONSOLE, min(max(width, 2), _MAX_LINE_WIDTH))]
