"""The temperature control, which converts free energies from kT to kJ/mol."""

from engine.discretization.macrostate_kinetics import GAS_CONSTANT
from msmtui.views.base.actions import ActionResult, Control
from msmtui.views.base.parameters import parse_float
from msmtui.views.base.state import ViewState
from msmtui.workspace.inputs import MAX_TEMPERATURE, MIN_TEMPERATURE
from msmtui.workspace.workspace import Workspace

_ROOM_TEMPERATURE = 300.0
_STEP_KELVIN = 5


def get_energy_unit(workspace: Workspace) -> tuple[float, str]:
    """Return the value of one kT in the displayed unit, and that unit's name."""
    temperature = workspace.settings.temperature
    return (GAS_CONSTANT * temperature, "kJ/mol") if temperature else (1.0, "kT")


def _format_caption(workspace: Workspace, _: ViewState) -> str:
    temperature = workspace.settings.temperature
    return f"{temperature:g} K" if temperature else "temperature"


def _step_temperature(workspace: Workspace, _: ViewState, direction: int) -> ActionResult:
    temperature = workspace.settings.temperature
    stepped = temperature + _STEP_KELVIN * direction if temperature else _ROOM_TEMPERATURE
    return ActionResult(workspace.with_settings(temperature=max(MIN_TEMPERATURE, min(stepped, MAX_TEMPERATURE))))


def _enter_temperature(workspace: Workspace, _: ViewState, text: str) -> ActionResult:
    temperature = (
        parse_float(text, "The temperature in kelvin", MIN_TEMPERATURE, MAX_TEMPERATURE) if text.strip() else None
    )
    return ActionResult(workspace.with_settings(temperature=temperature))


TEMPERATURE = Control("temperature", _format_caption, _step_temperature, _enter_temperature)
