"""The report: pages as one self-contained HTML file, with no scripts and no external fonts or images."""

import html
import io
from collections.abc import Sequence
from importlib.resources import files

from rich.console import Console
from rich.segment import Segment, SegmentLines
from rich.style import Style

from msmtui.charts.colors import get_named_color
from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.escaping import escape_control_characters
from msmtui.charts.page import Page, Panel, group_into_rows
from msmtui.charts.spec import Column, Table, TextBlock
from msmtui.charts.styles import get_color_name
from msmtui.charts.table_format import count_rows, format_column, get_cell_color, is_numeric_column, is_table_wider_than
from msmtui.charts.terminal.page_renderer import render_printed_page
from msmtui.output import export

_MAX_TABLE_ROWS = 100
_HALF_PAGE_TABLE_WIDTH = 52  # in characters
_HALF_PAGE_CHART_WIDTH = 64  # in cells, for the terminal rendering that is used without matplotlib

type ReportSection = tuple[str, Page | str]  # a heading, and a page or the reason why it is unavailable


def render_report_html(title: str, fields: Sequence[tuple[str, str]], sections: Sequence[ReportSection]) -> str:
    """Return the report, with the name-value `fields` in its header."""
    links = "".join(
        f'<a href="#section-{number}"{" class=absent" if isinstance(page, str) else ""}>{_escape_text(heading)}</a>'
        for number, (heading, page) in enumerate(sections, 1)
    )
    body = "\n".join(
        f'<section id="section-{number}"><h2>{_escape_text(heading)}</h2>{_render_page(page)}</section>'
        for number, (heading, page) in enumerate(sections, 1)
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_escape_text(title)}</title>
<style>{files(__package__).joinpath("report.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<nav aria-label="Contents"><strong>Contents</strong>{links}</nav>
<main>
<header><p>msmtui report</p><h1>{_escape_text(title)}</h1>{_render_fields(fields)}</header>
{_render_verdicts(sections)}
{body}
</main>
</body>
</html>
"""


def _escape_text(text: object) -> str:
    return html.escape(escape_control_characters(str(text)))


def _render_verdicts(sections: Sequence[ReportSection]) -> str:
    items = "".join(
        f'<li>{_escape_text(page.summary)} <a href="#section-{number}">{_escape_text(heading)}</a></li>'
        for number, (heading, page) in enumerate(sections, 1)
        if isinstance(page, Page) and page.is_verdict
    )
    return f"<section><h2>Can it be trusted?</h2><ul>{items}</ul></section>" if items else ""


def _render_fields(fields: Sequence[tuple[str, str]]) -> str:
    items = "".join(f"<div><dt>{_escape_text(name)}</dt><dd>{_escape_text(value)}</dd></div>" for name, value in fields)
    return f"<dl>{items}</dl>"


def _render_paragraphs(paragraphs: Sequence[str]) -> str:
    return "".join(f"<p>{_escape_text(paragraph)}</p>" for paragraph in paragraphs if paragraph)


def _render_page(page: Page | str) -> str:
    if isinstance(page, str):
        return f'<p class="absent">{_escape_text(page)}</p>'
    rows = group_into_rows(page.panels, lambda panel: is_table_wider_than(panel.chart, _HALF_PAGE_TABLE_WIDTH))
    panels = "\n".join(_render_panel(panel, full_width=len(row) == 1) for row in rows for panel in row)
    notes = [("Note", note) for note in page.notes if note not in page.summary]
    introduction = _render_paragraphs([page.summary]) + (_render_fields(notes) if notes else "")
    return f'{introduction}<div class="panels">{panels}</div>'


def _render_panel(panel: Panel, full_width: bool) -> str:
    help_html = _render_paragraphs(panel.help.split("\n\n"))
    details = f"<details><summary>How to read this</summary>{help_html}</details>" if help_html else ""
    caption = f"<figcaption>{_escape_text(panel.title)}</figcaption>"
    return f"<figure{' class=wide' if full_width else ''}>{caption}{_render_chart(panel, full_width)}{details}</figure>"


def _render_chart(panel: Panel, full_width: bool) -> str:
    chart = panel.chart
    if isinstance(chart, TextBlock):
        return _render_fields(chart.fields) + _render_paragraphs(chart.paragraphs)
    if isinstance(chart, Table):
        return _render_table(chart)
    if not export.can_draw_figures():
        return _render_terminal_chart(panel, _HALF_PAGE_CHART_WIDTH * (2 if full_width else 1))
    from msmtui.output.figures.figure import render_chart_svg

    return render_chart_svg(chart, full_width)


def _render_table(table: Table) -> str:
    row_count = count_rows(table)
    rows = range(min(row_count, _MAX_TABLE_ROWS))
    columns = [_render_column(column, rows) for column in table.columns]
    header, *body_rows = ["".join(cells) for cells in zip(*columns, strict=True)] or [""]
    body = "".join(f"<tr>{row}</tr>" for row in body_rows)
    footnote = f'<p class="truncated">The first {len(rows)} of {row_count:,} rows.</p>' if len(rows) < row_count else ""
    return f'<div class="table"><table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div>{footnote}'


def _render_column(column: Column, rows: range) -> list[str]:
    """Return the column's header cell, followed by its data cells."""
    css_class = " class=number" if is_numeric_column(column, rows) else ""
    cells = (
        f"<td{css_class}{_format_color_attribute(column, row)}>{_escape_text(text)}</td>"
        for row, text in enumerate(format_column(column, rows))
    )
    return [f"<th{css_class}>{_escape_text(column.header)}</th>", *cells]


def _format_color_attribute(column: Column, row: int) -> str:
    color = get_cell_color(column, row)
    return "" if color is None else f' style="color:{get_named_color(get_color_name(color), "light")}"'


def _render_terminal_chart(panel: Panel, width: int) -> str:
    """Return the panel's terminal rendering without its border.

    It uses block glyphs, because few web fonts give braille characters the width of a cell.
    """
    console = Console(file=io.StringIO(), record=True, width=width)
    lines = render_printed_page([panel], width, DisplayOptions("light", glyphs="blocks"))
    background = Style(bgcolor="#ffffff")  # reverse video needs an explicit color to swap with
    content = [
        list(Segment.apply_style(list(Segment.divide(line, [1, width - 1]))[1], background)) for line in lines[1:-1]
    ]
    console.print(SegmentLines(content, new_lines=True))
    return console.export_html(inline_styles=True, code_format=f'<pre style="--cells:{width}">{{code}}</pre>')
