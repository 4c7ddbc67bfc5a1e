"""The Edits subview: the list of edits, and the noise parameters."""

import numpy as np

from engine.core.formatting import format_count
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Column, Table, TextBlock
from msmtui.views.base.state import ViewState
from msmtui.views.perturb.comparison import (
    EDIT_CONTROL_NAMES,
    build_spectrum_results,
    convert_to_display_timescales,
    get_compared_gaps,
)
from msmtui.views.perturb.effect import build_timescales_panel
from msmtui.views.shared.noise import NOISE_PARAMETERS, describe_noise, list_noise_controls
from msmtui.views.shared.selection import get_selected_mode
from msmtui.workspace.edit_stack import EditStack
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_LISTED_EDIT = make_index_key("listed-edit")

_LIST_HELP = """Edits stack, and are replayed in order when the lag changes. Successive steps of one control are \
listed as one. u undoes a step, U redoes it, and r clears them all."""
_SETTINGS_HELP = """Noise adds Gaussian counts to randomly chosen entries of diag(c) T, with c each state's sliding \
counts, clips the sums at 0 and renormalizes the rows. A model without counts is given a total, shared out by \
population. p goes through the settings, and + and - or e change one."""


def build_page(workspace: Workspace, state: ViewState) -> Page:
    edits = workspace.get_cached(EditStack.describe_edits, workspace.edits)
    gaps = get_compared_gaps(workspace, state)
    timescales = convert_to_display_timescales(workspace, gaps)
    panels = [
        _build_list_panel(state, edits),
        _build_settings_panel(workspace, state),
        build_timescales_panel(workspace, timescales, get_selected_mode(workspace, state)),
    ]
    summary = f"{format_count(len(edits), 'edit')}; the latest is {edits[-1]}." if edits else "No edits yet."
    return Page(panels, summary, build_spectrum_results(gaps, timescales) | {"edits": edits})


def _build_settings_panel(workspace: Workspace, state: ViewState) -> Panel:
    control_names = list_noise_controls(workspace)
    facts = [
        (parameter.name, parameter.format_value(parameter.get_value(workspace, state)))
        for parameter in NOISE_PARAMETERS
        if parameter.name in control_names
    ]
    balance = "obeys" if workspace.model.reversible else "breaks"
    paragraphs = [f"Each n adds {describe_noise(workspace, state)}. The model now {balance} detailed balance."]
    return Panel("noise", "Noise", TextBlock(paragraphs, facts), _SETTINGS_HELP, controls=control_names)


def _build_list_panel(state: ViewState, edits: list[str]) -> Panel:
    if not edits:
        hint = TextBlock(["Press + to raise the entry, or n to add noise."])
        return Panel("edits", "Edits", hint, _LIST_HELP, controls=EDIT_CONTROL_NAMES, full_height=True)
    cursor_axis = state.make_cursor_axis(_LISTED_EDIT, len(edits))
    table = Table([Column("#", np.arange(len(edits), 0, -1), ",d"), Column("edit", edits[::-1])])
    cursor = Cursor(edits[-1 - cursor_axis.index], y=cursor_axis)
    return Panel("edits", "Edits", table, _LIST_HELP, cursor, EDIT_CONTROL_NAMES, full_height=True)
