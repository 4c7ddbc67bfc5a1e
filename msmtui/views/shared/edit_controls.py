"""The controls that edit the selected entry, and the selected state's exits and free energy."""

import numpy as np

from engine.perturbation.matrix_edits import MAX_FREE_ENERGY_SHIFT, ScaleExits, SetEntry, ShiftFreeEnergy
from engine.perturbation.matrix_entries import get_dense_row
from msmtui.views.base.actions import ActionResult, Control
from msmtui.views.base.parameters import make_choice_parameter, parse_float
from msmtui.views.base.state import SELECTED_STATE, ViewState
from msmtui.views.shared.selection import get_selected_label, get_selected_state
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_FREE_ENERGY_INCREMENT = 0.25  # in kT
_EXITS_FACTOR = 1.25
_ODDS_FACTOR = 1.5
_INITIAL_PROBABILITY = 1e-3  # the result of incrementing an entry that is 0

ENTRY_COLUMN = make_index_key("entry-to", depends_on_states=True)  # the selected entry's row is SELECTED_STATE
BALANCE = make_choice_parameter(
    "balance", "detailed balance:", "Whether edits keep detailed balance.", ("free", "keep")
)


def should_keep_balance(workspace: Workspace, state: ViewState) -> bool:
    return BALANCE.get_value(workspace, state) == "keep"


def get_selected_entry(workspace: Workspace, state: ViewState) -> tuple[int, int]:
    """Return the selected row and column. The default column is the selected state's most probable exit."""
    base, row = workspace.base, get_selected_state(workspace, state)
    probabilities = get_dense_row(base.transitions, row)
    probabilities[row] = -1
    return row, state.get_index(ENTRY_COLUMN, base.n_states, int(probabilities.argmax()))


def with_selected_entry(state: ViewState, row: int, column: int) -> ViewState:
    return state.with_value(SELECTED_STATE, int(row)).with_value(ENTRY_COLUMN, int(column))


def format_entry(workspace: Workspace, row: int, column: int) -> str:
    return f"{workspace.base.labels[row]}→{workspace.base.labels[column]}"


def build_entry_edit(workspace: Workspace, state: ViewState, probability: float) -> SetEntry:
    source, target = workspace.base.labels[list(get_selected_entry(workspace, state))].tolist()
    return SetEntry(source, target, probability, should_keep_balance(workspace, state))


def build_exits_edit(workspace: Workspace, state: ViewState, factor: float) -> ScaleExits:
    return ScaleExits(get_selected_label(workspace, state), factor, should_keep_balance(workspace, state))


def build_free_energy_edit(workspace: Workspace, state: ViewState, delta_kt: float) -> ShiftFreeEnergy:
    return ShiftFreeEnergy(get_selected_label(workspace, state), delta_kt, _get_cumulative_shift(workspace, state))


def _get_cumulative_shift(workspace: Workspace, state: ViewState) -> float:
    """Return the total free energy in kT that the edits have added to the selected state."""
    label = get_selected_label(workspace, state)
    shifts = (edit for edit in workspace.edits.iter_newest_first() if isinstance(edit, ShiftFreeEnergy))
    return next((edit.final_kt for edit in shifts if edit.state == label), 0.0)


def _format_entry_caption(workspace: Workspace, state: ViewState) -> str:
    row, column = get_selected_entry(workspace, state)
    return f"p({format_entry(workspace, row, column)}) {format_number(workspace.model.transitions[row, column], 3)}"


def _step_entry(workspace: Workspace, state: ViewState, direction: int) -> ActionResult:
    """Scale the entry's odds p / (1 − p), which gives a useful step both at 1e-9 and at 0.99."""
    row, column = get_selected_entry(workspace, state)
    probabilities = get_dense_row(workspace.model.transitions, row)
    weight = probabilities[column] * _ODDS_FACTOR**direction
    if weight == 0 and direction < 0:
        return ActionResult(message=f"p({format_entry(workspace, row, column)}) is already 0.")
    probability = weight / (weight + np.delete(probabilities, column).sum()) if weight else _INITIAL_PROBABILITY
    return ActionResult(workspace.with_edit(build_entry_edit(workspace, state, float(probability))))


def _set_entry(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
    probability = parse_float(text, "A probability", 0, 1)
    return ActionResult(workspace.with_edit(build_entry_edit(workspace, state, probability)))


def _format_exits_caption(workspace: Workspace, state: ViewState) -> str:
    return f"exits of {get_selected_label(workspace, state)}"


def _step_exits(workspace: Workspace, state: ViewState, direction: int) -> ActionResult:
    return ActionResult(workspace.with_edit(build_exits_edit(workspace, state, _EXITS_FACTOR**direction)))


def _scale_exits(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
    return ActionResult(workspace.with_edit(build_exits_edit(workspace, state, parse_float(text, "The factor", 0))))


def _format_free_energy_caption(workspace: Workspace, state: ViewState) -> str:
    shift = round(_get_cumulative_shift(workspace, state), 9)
    return f"G({get_selected_label(workspace, state)})" + (f" {shift:+g} kT" if shift else "")


def _step_free_energy(workspace: Workspace, state: ViewState, direction: int) -> ActionResult:
    edit = build_free_energy_edit(workspace, state, _FREE_ENERGY_INCREMENT * direction)
    return ActionResult(workspace.with_edit(edit))


def _set_free_energy(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
    """Set the cumulative shift of the selected state to the value in `text`."""
    total_kt = parse_float(text, "The shift in kT", -MAX_FREE_ENERGY_SHIFT, MAX_FREE_ENERGY_SHIFT)
    edit = build_free_energy_edit(workspace, state, total_kt - _get_cumulative_shift(workspace, state))
    return ActionResult(workspace.with_edit(edit))


ENTRY_CONTROL = Control("entry", _format_entry_caption, _step_entry, _set_entry)
EXITS_CONTROL = Control("exits", _format_exits_caption, _step_exits, _scale_exits)
FREE_ENERGY_CONTROL = Control("free-energy", _format_free_energy_caption, _step_free_energy, _set_free_energy)
