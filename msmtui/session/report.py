"""Builds the page of every available subview for the HTML report."""

from pathlib import Path

from engine.core.errors import InputError
from engine.core.notes import Note
from engine.core.progress import report_progress
from msmtui.charts.page import Page
from msmtui.output.report import render_report_html
from msmtui.views import load_all_views
from msmtui.views.base.state import ViewState
from msmtui.workspace.cli_flags import format_error
from msmtui.workspace.summary import collect_notes, describe_model
from msmtui.workspace.workspace import Workspace


def write_report(workspace: Workspace, state: ViewState, path: Path) -> list[Note]:
    """Write the report, and return all its notes: the workspace's and those of its sections."""
    _ = workspace.kinetic_model  # features are clustered first, so that every section has the same model
    subviews = [
        (view, subview)
        for view in load_all_views()
        if view.is_available(workspace)
        for subview in view.list_subviews(workspace)
        if subview.in_report
    ]
    sections: list[tuple[str, Page | str]] = []
    for index, (view, subview) in enumerate(subviews):
        heading = f"{view.title}: {subview.name}"
        report_progress(heading, index / len(subviews))
        try:
            with workspace.cache.wait_for_streams():
                sections.append((heading, subview.compute_page(workspace, state)))
        except InputError as error:
            sections.append((heading, format_error(error)))
    name, *description = describe_model(workspace)
    edits = [("Edit", text) for text in workspace.edits.describe_edits()]
    notes = [("Note", note) for note in collect_notes(workspace)]
    path.write_text(
        render_report_html(name, [("Model", " · ".join(description)), *edits, *notes], sections), encoding="utf-8"
    )
    return collect_notes(workspace, (note for _, page in sections if isinstance(page, Page) for note in page.notes))
