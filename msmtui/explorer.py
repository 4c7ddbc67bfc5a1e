"""`msmtui.explore`: the explorer on an object in memory."""

from typing import Any

from engine.core.units import Duration, to_frame_time
from engine.data.frame_selection import with_frame_time
from engine.io.loading import as_dataset
from msmtui.output.printing import print_notes, print_page
from msmtui.session.session import Session
from msmtui.tui.launch import has_terminal, launch_app
from msmtui.views import load_view
from msmtui.views.base.state import ViewState
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.loading import configure_workspace
from msmtui.workspace.summary import collect_notes


def explore(
    data: Any, *, dt: str | Duration | None = None, lag: int | str | None = None, kind: str | None = None
) -> None:
    """Open the explorer on a matrix, trajectories, features, counts, or a model of ours or of deeptime's.

    `dt`, `lag` and `kind` correspond to --dt, --lag and --as. The call returns when the user quits.
    Without a terminal, it prints the Info view instead.
    """
    frame_time = None if dt is None else to_frame_time(dt)
    inputs = Inputs((), dt=None if dt is None else str(dt), lag=None if lag is None else str(lag))
    dataset = as_dataset(data, kind=kind)
    workspace = configure_workspace(with_frame_time(dataset, frame_time) if frame_time else dataset, inputs)
    if has_terminal():
        launch_app(lambda: Session(inputs, workspace), {})
        return
    workspace, state = workspace.without_intervals(), ViewState()
    page = load_view("info").get_active_subview(workspace, state).compute_page(workspace, state)
    print_notes(collect_notes(workspace, page.notes))
    print_page(page, workspace)
