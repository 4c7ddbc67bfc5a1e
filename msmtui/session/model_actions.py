"""The actions on the model and the selection that are available in every view."""

from dataclasses import replace
from functools import partial

from engine.core.errors import InputError
from engine.core.units import Duration
from engine.estimation.msm import MSMEstimator
from engine.estimation.registry import get_estimator_name
from msmtui.views.base.actions import Action, ActionResult, Prompt
from msmtui.views.base.parameters import step_along_grid
from msmtui.views.base.state import ViewState
from msmtui.views.shared.frames import FRAMES_ACTION
from msmtui.views.shared.noise import add_noise
from msmtui.views.shared.selection import MODE
from msmtui.views.shared.state_sets import SET_ACTIONS
from msmtui.workspace.edit_stack import NO_EDITS
from msmtui.workspace.workspace import Workspace

# The lags, in frames, that [ and ] step through.
_ROUND_LAGS = sorted({round(digits * 10**power) for power in range(13) for digits in (1, 1.5, 2, 2.5, 3, 4, 5, 7.5)})


def _step_lag(direction: int, workspace: Workspace, state: ViewState) -> ActionResult:
    _require_frames(workspace)
    lag = step_along_grid(_ROUND_LAGS, workspace.lag, direction)
    if lag == workspace.lag:
        raise InputError("The lag cannot be shorter than one frame.")
    return ActionResult(workspace.with_settings(lag=lag))


def _prompt_for_lag(workspace: Workspace, state: ViewState) -> ActionResult:
    def on_submit(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
        return ActionResult(workspace.with_settings(lag=workspace.time_converter.parse_frames(text, "The lag")))

    _require_frames(workspace)
    return ActionResult(prompt=Prompt("Lag, in frames (50) or time (10ns):", on_submit))


def _require_frames(workspace: Workspace) -> None:
    if not workspace.has_frames:
        raise InputError("The lag is fixed: there are no trajectories to count again. Press o and try demo:chignolin.")


def _prompt_for_dt(workspace: Workspace, state: ViewState) -> ActionResult:
    def on_submit(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
        return ActionResult(workspace.with_dt(Duration.from_string(text)))

    return ActionResult(prompt=Prompt("Time per kept frame, such as 0.2ns:", on_submit))


def _switch_estimator(workspace: Workspace, state: ViewState) -> ActionResult:
    if not (workspace.has_frames or workspace.dataset.counts):
        raise InputError("A saved transition matrix is used as saved: there are no counts to estimate from.")
    estimator = MSMEstimator(reversible=workspace.estimator != MSMEstimator(reversible=True))
    message = f"Using the {get_estimator_name(estimator)} estimator."
    return ActionResult(workspace.with_settings(estimator=estimator), message=message)


def _clear_edits(workspace: Workspace, state: ViewState) -> ActionResult:
    if not workspace.edits:
        return ActionResult(message="There are no edits to clear.")
    return ActionResult(replace(workspace, edits=NO_EDITS), message="Cleared the edits. u brings them back.")


MODEL_ACTIONS = (
    Action("add-noise", "n", "Add a fresh draw of noise", add_noise, footer="noise"),
    Action("clear-edits", "r", "Clear all edits", _clear_edits),
    Action("shorter-lag", "[", "Shorten the lag", partial(_step_lag, -1)),
    Action("longer-lag", "]", "Lengthen the lag", partial(_step_lag, 1)),
    Action("previous-mode", "comma", "Select the next slower mode", partial(MODE.step_value, direction=-1)),
    Action("next-mode", ".", "Select the next faster mode", partial(MODE.step_value, direction=1)),
    *SET_ACTIONS,
    FRAMES_ACTION,
    Action("set-lag", "", "Type the lag", _prompt_for_lag),
    Action("set-dt", "", "Type the time per frame", _prompt_for_dt),
    Action("switch-estimator", "", "Switch between the reversible and nonreversible estimators", _switch_estimator),
)
