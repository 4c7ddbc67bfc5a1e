"""Writes a page to standard output, as charts or JSON, or to a file. Notes go to standard error."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from msmtui.charts.escaping import escape_control_characters
from msmtui.charts.page import Page
from msmtui.output.encoding import enable_unicode_output
from msmtui.output.json_export import encode_json
from msmtui.workspace.summary import collect_notes, describe_model, format_edit_badge
from msmtui.workspace.workspace import Workspace

_PIPED_WIDTH = 100


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {escape_control_characters(note)}", file=sys.stderr)


def print_json(page: Page, workspace: Workspace) -> None:
    print(encode_json(_add_metadata(page, workspace).results), flush=True)


def write_page(page: Page, workspace: Workspace, path: Path) -> None:
    from msmtui.output.export import export_page

    export_page(_add_metadata(page, workspace), path, workspace.dataset.name)


def print_page(page: Page, workspace: Workspace, **display_choices: str | None) -> None:
    from rich.console import Console
    from rich.segment import SegmentLines

    from msmtui.charts.terminal.page_renderer import render_printed_page
    from msmtui.output.preferences import COLOR_SYSTEMS, resolve_display_options

    options = resolve_display_options(**display_choices)
    if options.glyphs != "ascii":
        enable_unicode_output()
    console = Console(markup=False, highlight=False, emoji=False)
    if console.is_terminal or display_choices.get("colors"):
        console = Console(color_system=COLOR_SYSTEMS[options.colors], markup=False, highlight=False, emoji=False)
    else:
        options, console.width = replace(options, colors="none"), max(console.width, _PIPED_WIDTH)
    heading = " · ".join(filter(None, [*describe_model(workspace), format_edit_badge(workspace)]))
    console.print(options.sanitize_text(heading), style="bold")
    console.print(
        SegmentLines(render_printed_page(page.panels, console.width, options), new_lines=True), end="", crop=False
    )
    for line in filter(None, [page.summary, *page.details]):
        console.print(options.sanitize_text(line))


def _add_metadata(page: Page, workspace: Workspace) -> Page:
    """Add the entries that every output has: the unit of time, and the messages of all notes."""
    notes = collect_notes(workspace, page.notes)
    results = {"time_unit": workspace.time_converter.unit, **page.results, "notes": [note.message for note in notes]}
    return replace(page, results=results, notes=notes)
