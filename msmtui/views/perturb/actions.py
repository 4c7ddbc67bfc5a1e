"""The handlers of the Perturb view's actions and command options, which name states by label."""

from collections.abc import Sequence

from engine.core.errors import InputError
from engine.core.labels import split_labels
from msmtui.views.base.actions import ActionResult, Prompt
from msmtui.views.base.state import SELECTED_STATE, ViewState
from msmtui.views.perturb.ensemble import REPEATS
from msmtui.views.shared.edit_controls import (
    BALANCE,
    ENTRY_CONTROL,
    EXITS_CONTROL,
    FREE_ENERGY_CONTROL,
    should_keep_balance,
    with_selected_entry,
)
from msmtui.views.shared.noise import add_noise
from msmtui.workspace.workspace import Workspace


def select_entry(workspace: Workspace, state: ViewState, labels: Sequence[str]) -> ActionResult:
    if len(labels) != 2:
        raise InputError("An entry takes two states: from, then to.")
    return ActionResult(state=with_selected_entry(state, *workspace.base.get_indices(labels)))


def prompt_for_entry(workspace: Workspace, state: ViewState) -> ActionResult:
    def select_typed_entry(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
        return select_entry(workspace, state, split_labels(text, set(map(str, workspace.base.labels.tolist()))))

    return ActionResult(prompt=Prompt("Entry, as two states (from to):", select_typed_entry))


def set_entry(workspace: Workspace, state: ViewState, arguments: Sequence[str]) -> ActionResult:
    state = with_selected_entry(state, *workspace.base.get_indices(arguments[:2]))
    return ActionResult(ENTRY_CONTROL.enter_value(workspace, state, arguments[2]).workspace, state)


def scale_exits(workspace: Workspace, state: ViewState, arguments: Sequence[str]) -> ActionResult:
    state = _with_selected_state(workspace, state, arguments[0])
    return ActionResult(EXITS_CONTROL.enter_value(workspace, state, arguments[1]).workspace, state)


def shift_free_energy(workspace: Workspace, state: ViewState, arguments: Sequence[str]) -> ActionResult:
    state = _with_selected_state(workspace, state, arguments[0])
    return ActionResult(FREE_ENERGY_CONTROL.enter_value(workspace, state, arguments[1]).workspace, state)


def apply_noise_option(workspace: Workspace, state: ViewState, _: bool) -> ActionResult:
    """Add one draw of noise, or show the ensemble if that subview or a number of repeats was requested."""
    if state[REPEATS.key] is None and state.get_subview("perturb") != "ensemble":
        return add_noise(workspace, state)
    return ActionResult(state=state.with_view("perturb", "ensemble"))


def toggle_detailed_balance(workspace: Workspace, state: ViewState) -> ActionResult:
    if should_keep_balance(workspace, state):
        return ActionResult(state=state.without(BALANCE.key), message="Edits may now break detailed balance.")
    if not workspace.model.reversible:
        hint = " r clears the edits that broke it." if workspace.base.reversible else ""
        raise InputError(f"The model has no detailed balance to keep.{hint}")
    return ActionResult(state=state.with_value(BALANCE.key, "keep"), message="Edits now keep detailed balance.")


def _with_selected_state(workspace: Workspace, state: ViewState, label: str) -> ViewState:
    return state.with_value(SELECTED_STATE, int(workspace.base.get_indices([label])[0]))
