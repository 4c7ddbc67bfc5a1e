"""The controls and actions that edit a toy's potential, and the cursor that selects the site to edit."""

from dataclasses import dataclass, replace

import numpy as np

from engine.core.errors import InputError
from engine.models.toy import Toy
from engine.perturbation.edit import Edit
from engine.toys.barriers import find_main_barrier
from engine.toys.edits import RaiseBarrier, RaiseWell, SetTemperature, WidenWell
from engine.toys.potentials import LineToy
from msmtui.charts.page import CursorAxis
from msmtui.views.base.actions import Action, ActionResult, Control
from msmtui.views.base.parameters import parse_float
from msmtui.views.base.state import ViewState
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

SELECTED_SITE = make_index_key("site")  # of a one-dimensional toy: wells are even and barriers odd
SELECTED_CELL_X, SELECTED_CELL_Y = make_index_key("cell-x"), make_index_key("cell-y")  # of a two-dimensional toy

_HEIGHT_STEP_KT = 0.5
_WIDTH_STEP_FACTOR = 1.2
_TEMPERATURE_STEP_FACTOR = 1.1


@dataclass(frozen=True)
class ToySite:
    """A state's well, or the barrier to its right."""

    state_index: int
    is_barrier: bool = False

    def format_name(self, toy: Toy) -> str:
        if self.is_barrier:
            return "barrier {}|{}".format(*toy.neighbors[self.state_index] + 1)
        return f"{'well' if isinstance(toy, LineToy) else 'state'} {self.state_index + 1}"

    def make_height_edit(self, toy: Toy, change_kt: float) -> Edit:
        if not self.is_barrier:
            return RaiseWell(self.state_index + 1, change_kt)
        left, right = (toy.neighbors[self.state_index] + 1).tolist()
        return RaiseBarrier(left, right, change_kt)


def make_site_cursor_axis(state: ViewState, base_toy: LineToy, toy: LineToy) -> CursorAxis:
    """Return a cursor axis over the alternating wells and barriers. It starts on the main barrier."""
    positions = toy.sites[1 : 1 + len(toy.wells) + len(toy.barriers)]
    default = 2 * find_main_barrier(base_toy) + 1
    return state.make_cursor_axis(SELECTED_SITE, positions, default, state_indices=np.arange(len(positions)) // 2)


def make_cell_cursor_axes(state: ViewState, toy: Toy) -> tuple[CursorAxis, CursorAxis]:
    """Return the x and y cursor axes over the grid of a two-dimensional toy."""
    x, y = (np.unique(values) for values in toy.centers.T)
    return state.make_cursor_axis(SELECTED_CELL_X, x, len(x) // 2), state.make_cursor_axis(
        SELECTED_CELL_Y, y, len(y) - 1
    )


def get_selected_site(state: ViewState, base_toy: Toy) -> ToySite:
    if isinstance(base_toy, LineToy):
        index = make_site_cursor_axis(state, base_toy, base_toy).index
        return ToySite(index // 2, is_barrier=bool(index % 2))
    x_cursor, y_cursor = make_cell_cursor_axes(state, base_toy)
    return ToySite(y_cursor.index * len(x_cursor.positions) + x_cursor.index)


def _require_selection(workspace: Workspace, state: ViewState) -> tuple[Toy, ToySite]:
    """Return the edited toy and its selected site."""
    toy, base_toy = workspace.toy, workspace.dataset.toy
    if toy is None or base_toy is None:
        raise InputError("Only a toy has a potential to edit. Press o and open demo:toy.")
    return toy, get_selected_site(state, base_toy)


def _require_line_selection(workspace: Workspace, state: ViewState) -> tuple[LineToy, int]:
    """Return the edited one-dimensional toy and the index of its selected well."""
    toy, site = _require_selection(workspace, state)
    if not isinstance(toy, LineToy):
        raise InputError("This toy's states are a fixed grid. Press - to lower the potential at the cursor.")
    return toy, site.state_index


def _format_site_name(workspace: Workspace, state: ViewState) -> str:
    toy, site = _require_selection(workspace, state)
    return site.format_name(toy)


def _shift_height(workspace: Workspace, state: ViewState, change_kt: float) -> ActionResult:
    toy, site = _require_selection(workspace, state)
    return ActionResult(workspace.with_edit(site.make_height_edit(toy, change_kt)))


def _get_well_label(workspace: Workspace, state: ViewState) -> int:
    return _require_selection(workspace, state)[1].state_index + 1


def _scale_width(workspace: Workspace, state: ViewState, factor: float) -> ActionResult:
    return ActionResult(workspace.with_edit(WidenWell(_get_well_label(workspace, state), factor)))


def _get_temperature(workspace: Workspace, state: ViewState) -> float:
    return _require_selection(workspace, state)[0].temperature


def _set_temperature(workspace: Workspace, temperature: float) -> ActionResult:
    return ActionResult(workspace.with_edit(SetTemperature(temperature)))


def _step_temperature(workspace: Workspace, state: ViewState, direction: int) -> ActionResult:
    return _set_temperature(workspace, _get_temperature(workspace, state) * _TEMPERATURE_STEP_FACTOR**direction)


def _add_well(workspace: Workspace, state: ViewState) -> ActionResult:
    toy, index = _require_line_selection(workspace, state)
    return _replace_base_toy(workspace, state, toy.with_well_added(index), index + 1, f"Added well {index + 2}")


def _remove_well(workspace: Workspace, state: ViewState) -> ActionResult:
    toy, index = _require_line_selection(workspace, state)
    return _replace_base_toy(workspace, state, toy.with_well_removed(index), index, f"Removed well {index + 1}")


def _replace_base_toy(
    workspace: Workspace, state: ViewState, toy: LineToy, well_index: int, change: str
) -> ActionResult:
    """Make `toy` the base model and select a well. An edit cannot express this change, since the states differ."""
    dataset = replace(workspace.dataset, name="your toy", toy=replace(toy, name="your toy"), session={})
    message = f"{change}. This potential is the new base; u undoes it."
    return ActionResult(workspace.with_dataset(dataset), state.with_value(SELECTED_SITE, 2 * well_index), message)


HEIGHT_CONTROL = Control(
    "height",
    _format_site_name,
    lambda workspace, state, direction: _shift_height(workspace, state, _HEIGHT_STEP_KT * direction),
    lambda workspace, state, text: _shift_height(workspace, state, parse_float(text, "The rise in kT")),
)
WIDTH_CONTROL = Control(
    "width",
    lambda workspace, state: f"width of well {_get_well_label(workspace, state)}",
    lambda workspace, state, direction: _scale_width(workspace, state, _WIDTH_STEP_FACTOR**direction),
    lambda workspace, state, text: _scale_width(workspace, state, parse_float(text, "The factor")),
)
TEMPERATURE_CONTROL = Control(
    "toy-temperature",
    lambda workspace, state: f"temperature ×{format_number(_get_temperature(workspace, state), 3)}",
    _step_temperature,
    lambda workspace, _, text: _set_temperature(workspace, parse_float(text, "The temperature")),
)
TOY_CONTROLS = (HEIGHT_CONTROL, WIDTH_CONTROL, TEMPERATURE_CONTROL)
TOY_ACTIONS = (
    Action("add-well", "w", "Add a well after the selected one", _add_well, panels=["potential"]),
    Action("remove-well", "d", "Remove the selected well", _remove_well, panels=["potential"]),
)
