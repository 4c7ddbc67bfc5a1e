"""The control for the number of macrostates, the selected macrostate, and the layout of their network."""

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.discretization.macrostates import MAX_MACROSTATES, compute_macrostates
from msmtui.views.base.actions import ActionResult, Control
from msmtui.views.base.parameters import parse_int
from msmtui.views.base.state import ViewState
from msmtui.workspace.macrostates import get_macrostates
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

MACROSTATE_INDEX = make_index_key("macrostate")


def compute_ring_layout(count: int) -> Array:
    """Return (count, 2) node positions on a circle, clockwise from the upper left. Two nodes are side by side."""
    angles = np.pi * (1 - (2 * np.arange(count) + (count > 2)) / count)
    return ((1 + np.column_stack([np.cos(angles), np.sin(angles)])) / 2).round(6)


def _get_max_count(workspace: Workspace) -> int:
    return min(workspace.base.n_states, MAX_MACROSTATES)


def _get_count(workspace: Workspace) -> int:
    return len(get_macrostates(workspace).names)


def _step_count(workspace: Workspace, _: ViewState, direction: int) -> ActionResult:
    """Step to the next count that gives a different partition, skipping those that the spectrum does not define."""
    current = _get_count(workspace)
    for count in range(current + 1, _get_max_count(workspace) + 1) if direction > 0 else range(current - 1, 1, -1):
        if len(workspace.get_cached(compute_macrostates, workspace.base, count).names) != current:
            return ActionResult(workspace.with_settings(macrostates=count))
    raise InputError(f"This model has no {'more' if direction > 0 else 'fewer'} than {current} macrostates.")


def _enter_count(workspace: Workspace, _: ViewState, text: str) -> ActionResult:
    count = parse_int(text, "The number of macrostates", 2, _get_max_count(workspace)) if text.strip() else None
    return ActionResult(workspace.with_settings(macrostates=count))


def _format_caption(workspace: Workspace, _: ViewState) -> str:
    return format_count(_get_count(workspace), "macrostate")


MACROSTATES = Control("macrostates", _format_caption, _step_count, _enter_count)
