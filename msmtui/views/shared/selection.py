"""The selected mode and the selected state, which all views share."""

import math
from dataclasses import replace

import numpy as np

from engine.core.labels import Label
from engine.models.spectrum import Spectrum
from msmtui.charts.page import CursorAxis
from msmtui.views.base.parameters import Parameter, make_int_parameter, parse_int
from msmtui.views.base.state import SELECTED_STATE, ViewState
from msmtui.workspace.workspace import DEFAULT_MODE_COUNT, Workspace

MAX_MODES = 1000
_MODES_HELP = f"How many modes, the stationary one included. Default: {DEFAULT_MODE_COUNT}."

MODE: Parameter[int] = replace(
    make_int_parameter(
        "mode",
        "mode",
        "Which mode; 0 is the stationary one. Default: 1.",
        default=lambda workspace, state: min(2, workspace.state_count, MODES.get_value(workspace, state)) - 1,
        low=0,
        high=lambda workspace: min(workspace.state_count, MAX_MODES) - 1,
    ),
    depends_on_states=True,
)


def _parse_modes(workspace: Workspace, text: str) -> int:
    """A count beyond the number of states selects all modes."""
    maximum = MAX_MODES if workspace.state_count > MAX_MODES else math.inf
    return min(parse_int(text, "--modes", 1, maximum), MAX_MODES)


MODES: Parameter[int] = replace(
    make_int_parameter("modes", "modes", _MODES_HELP, DEFAULT_MODE_COUNT, low=1, high=MAX_MODES),
    parse=_parse_modes,
)


def get_selected_mode(workspace: Workspace, state: ViewState) -> int:
    return min(MODE.get_value(workspace, state), workspace.state_count - 1)


def get_selected_slow_mode(workspace: Workspace, state: ViewState) -> int:
    """Return the selected mode, or 1 in place of the stationary mode, which has no timescale."""
    return max(1, get_selected_mode(workspace, state))


def get_mode_count(workspace: Workspace, state: ViewState) -> int:
    """Return how many modes to compute: the requested count, raised to include the selected mode."""
    return min(max(MODES.get_value(workspace, state), get_selected_mode(workspace, state) + 1), workspace.state_count)


def get_spectrum_with_mode(workspace: Workspace, mode: int) -> Spectrum:
    """Return the unedited spectrum of the default size, which other views share, or a larger one with `mode`."""
    return workspace.get_base_spectrum(max(DEFAULT_MODE_COUNT, mode + 1))


def get_selected_state(workspace: Workspace, state: ViewState) -> int:
    """Return the selected state's index. The default is the maximum populated state."""
    return make_state_cursor_axis(workspace, state).index


def get_selected_label(workspace: Workspace, state: ViewState) -> Label:
    label: Label = workspace.base.labels[get_selected_state(workspace, state)].item()
    return label


def make_state_cursor_axis(workspace: Workspace, state: ViewState) -> CursorAxis:
    base = workspace.base
    return state.make_cursor_axis(SELECTED_STATE, base.n_states, default=int(np.argmax(base.stationary)))
