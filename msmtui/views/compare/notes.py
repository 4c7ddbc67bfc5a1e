"""The `notes` subview: the notes of both models, side by side."""

from engine.core.formatting import format_count
from msmtui.charts.page import Page, Panel
from msmtui.charts.spec import TextBlock
from msmtui.views.base.state import ViewState
from msmtui.views.compare.workspace_pair import WorkspacePair
from msmtui.workspace.workspace import Workspace

_HELP = "Every assumption made between this model's input and its estimate, and everything that was left out."


def build_page(workspace: Workspace, _: ViewState) -> Page:
    pair = WorkspacePair.from_workspace(workspace)
    workspaces = {"first": pair.first, "second": pair.second}
    panels = [
        Panel(f"{ordinal}-notes", f"Notes on {item.dataset.name}", TextBlock(item.notes or ["None."]), _HELP)
        for ordinal, item in workspaces.items()
    ]
    first_count, second_count = (format_count(len(item.notes), "note") for item in workspaces.values())
    summary = f"The first model has {first_count}, and the second has {second_count}."
    return Page(
        panels, summary, {f"{ordinal}_notes": item.notes for ordinal, item in workspaces.items()}, notes=pair.notes
    )
