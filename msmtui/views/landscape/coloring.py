"""The weight of each frame on the surface, and the quantity that colors it: free energy, state, time or a feature."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.data.dataset import Dataset
from engine.decomposition.frame_table import FrameTable
from engine.decomposition.free_energy_surface import compute_frame_weights, index_model_states
from engine.models.markov_model import MarkovModel
from msmtui.charts.spec import ColorScale
from msmtui.views.base.actions import ActionResult
from msmtui.views.base.parameters import Parameter, make_choice_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.landscape.grid import find_feature, format_feature_label, format_feature_names
from msmtui.views.landscape.method import get_active_table
from msmtui.workspace.macrostates import get_macrostates
from msmtui.workspace.workspace import Workspace

_BUILTIN_COLORINGS = ("energy", "state", "time")
_MAX_STATE_COLORS = 12  # a model with more states is colored by macrostate
_MAX_COLORED_FREE_ENERGY = 8.0  # in kT


@dataclass(frozen=True, eq=False)
class Weighting:
    weights: Array | None  # of each frame; None for a raw histogram

    @property
    def label(self) -> str:
        return "−ln frames (kT)" if self.weights is None else "free energy (kT)"


UNWEIGHTED = Weighting(None)


@dataclass(frozen=True, eq=False)
class _FrameStates:
    """A hashable wrapper, since an array cannot be part of a cache key."""

    indices: Array  # into the model's states; −1 for a frame outside the model


def get_weighting(workspace: Workspace, state: ViewState, *, unedited: bool = False) -> Weighting:
    if WEIGHTS.get_value(workspace, state) == "raw":
        return UNWEIGHTED
    model = workspace.base if unedited else workspace.model
    return workspace.get_cached(_compute_weighting, _get_frame_states(workspace), model)


def toggle_weights(workspace: Workspace, state: ViewState) -> ActionResult:
    if not workspace.has_states:
        raise MissingDataError("Weights need a model. Press c to circle states, or C to cluster.")
    return WEIGHTS.step_value(workspace, state, 1)


def get_coloring(workspace: Workspace, state: ViewState, weighting: Weighting) -> tuple[ColorScale, Array | None]:
    """Return the color scale, and each frame's value on it; None for the free energy."""
    color, table, converter = COLOR.get_value(workspace, state), get_active_table(workspace), workspace.time_converter
    if color in table.names:
        return ColorScale(format_feature_label(table, color)), table.values[:, table.names.index(color)]
    if color == "time":
        times = workspace.get_cached(_compute_trajectory_times, table, converter.to_time(1.0))
        return ColorScale(f"time ({converter.unit})"), times
    if color == "state":
        return _get_state_coloring(workspace)
    return ColorScale(weighting.label, reverse=True, limits=(0, _MAX_COLORED_FREE_ENERGY)), None


def _get_state_coloring(workspace: Workspace) -> tuple[ColorScale, Array]:
    indices = _get_frame_states(workspace).indices
    if workspace.base.n_states <= _MAX_STATE_COLORS:
        return ColorScale("state", categories=list(map(str, workspace.base.labels))), indices
    partition = get_macrostates(workspace)
    return ColorScale("macrostate", categories=partition.names), np.append(partition.assignments, -1)[indices]


def _get_frame_states(workspace: Workspace) -> _FrameStates:
    return workspace.get_cached(_index_frame_states, workspace.data, workspace.base)


def _index_frame_states(data: Dataset, model: MarkovModel) -> _FrameStates:
    return _FrameStates(index_model_states(data, model))


def _compute_weighting(states: _FrameStates, model: MarkovModel) -> Weighting:
    return Weighting(compute_frame_weights(states.indices, model.stationary))


def _compute_trajectory_times(table: FrameTable, frame_time: float) -> Array:
    return table.compute_frame_indices() * frame_time


def _parse_color(workspace: Workspace, text: str) -> str:
    if feature := find_feature(workspace, text.strip()):
        return feature
    if text.strip() in _BUILTIN_COLORINGS:
        return text.strip()
    choices = f"{', '.join(_BUILTIN_COLORINGS)} or a feature: {format_feature_names(workspace)}"
    raise InputError(f"--color-by takes {choices}; not '{text}'.")


def _step_color(workspace: Workspace, color: str, direction: int) -> str:
    builtins = [name for name in _BUILTIN_COLORINGS if name != "state" or workspace.has_states or color == name]
    choices = list(dict.fromkeys([*builtins, *get_active_table(workspace).names]))
    return choices[(choices.index(color) + direction) % len(choices)]


WEIGHTS = make_choice_parameter(
    "weights",
    "weights",
    "Weigh frames by the model's populations, or count them raw. Default: the model, once there are states.",
    ("model", "raw"),
    lambda workspace, _: "model" if workspace.has_states else "raw",
)
COLOR: Parameter[str] = Parameter(
    "color-by",
    "color:",
    "What colors the surface: energy, state, time or a feature's name. Default: energy.",
    "energy",
    _parse_color,
    _step_color,
    value_type=str,
)
