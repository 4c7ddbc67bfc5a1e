"""The axes of the free-energy surface, and the grid of bins on which its cursor moves."""

import re
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_name_list
from engine.decomposition.coordinates import COORDINATE_PREFIXES, Coordinates
from engine.decomposition.frame_table import Direction, FrameTable
from engine.decomposition.free_energy_surface import (
    FreeEnergySurface,
    bin_free_energies,
    choose_bin_edges,
    compute_bin_centers,
)
from engine.discretization.circle_states import FramePlane
from msmtui.charts.page import CursorAxis
from msmtui.charts.spec import Axis
from msmtui.views.base.parameters import Parameter
from msmtui.views.base.state import ViewState
from msmtui.views.landscape.method import COORDINATE_COUNT, get_active_table
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

SURFACE_CURSOR_KEYS = (make_index_key("surface-x"), make_index_key("surface-y"))
_NO_DIRECTION = "none"
_COORDINATE_NAME = re.compile(rf"(?:{'|'.join(COORDINATE_PREFIXES.values())})?(\d+)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class SurfaceGrid:
    plane: FramePlane
    names: tuple[str, ...]  # of the directions
    edges: tuple[Array, ...]  # of the bins along each direction

    @property
    def centers(self) -> list[Array]:
        return compute_bin_centers(self.edges)

    @property
    def axes(self) -> list[Axis]:
        labels = [
            name if isinstance(direction, int) else format_feature_label(self.plane.table, direction)
            for name, direction in zip(self.names, self.plane.directions, strict=True)
        ]
        return [Axis(label, limits=(edges[0], edges[-1])) for label, edges in zip(labels, self.edges, strict=True)]

    @cached_property
    def unweighted_surface(self) -> FreeEnergySurface:
        return bin_free_energies(self.plane.points, None, self.edges)

    def make_cursor_axes(self, state: ViewState) -> list[CursorAxis]:
        """Return one axis for each direction. The cursor starts on the bin with the most frames."""
        energies = self.unweighted_surface.free_energies
        defaults = map(int, np.unravel_index(energies.argmin(), energies.shape))
        return list(map(state.make_cursor_axis, SURFACE_CURSOR_KEYS, self.centers, defaults, strict=False))

    def move_cursor(self, state: ViewState, point: Array | tuple[float, ...]) -> ViewState:
        """Return `state` with the cursor on the bin nearest to `point`."""
        for key, centers, value in zip(SURFACE_CURSOR_KEYS, self.centers, point, strict=False):
            state = state.with_value(key, int(np.abs(centers - value).argmin()))
        return state


def get_surface_grid(workspace: Workspace, state: ViewState, coordinates: Coordinates) -> SurfaceGrid:
    x, y = (clamp_direction(parameter.get_value(workspace, state), coordinates) for parameter in (X, Y))
    return workspace.get_cached(_build_grid, coordinates, (x,) if y in (x, _NO_DIRECTION) else (x, y))


def clamp_direction(direction: Direction, coordinates: Coordinates) -> Direction:
    """Limit a coordinate number to those that exist."""
    return min(direction, len(coordinates.names)) if isinstance(direction, int) else direction


def format_feature_label(table: FrameTable, name: str) -> str:
    period = table.periods[table.names.index(name)]
    return name + (" (°)" if period == 360 else " (rad)" if np.isclose(period, 2 * np.pi) else "")


def find_feature(workspace: Workspace, text: str) -> str | None:
    """Return the feature name that equals `text`, exactly or else ignoring case."""
    names = get_active_table(workspace).names
    return text if text in names else next((name for name in names if name.lower() == text.lower()), None)


def format_feature_names(workspace: Workspace) -> str:
    return format_name_list(get_active_table(workspace).names, limit=20)


def _build_grid(coordinates: Coordinates, directions: tuple[Direction, ...]) -> SurfaceGrid:
    plane = FramePlane.from_directions(coordinates.table, coordinates.values, directions)
    return SurfaceGrid(plane, tuple(map(coordinates.get_direction_name, directions)), choose_bin_edges(plane.points))


def _get_default_direction(axis: str, workspace: Workspace, _: ViewState) -> Direction:
    """Return the first two coordinates, or the feature itself if there is only one."""
    features = get_active_table(workspace).names
    if len(features) == 1:
        return features[0] if axis == "x" else _NO_DIRECTION
    return 1 if axis == "x" else 2


def _parse_direction(axis: str, workspace: Workspace, text: str) -> Direction:
    text = text.strip()
    if feature := find_feature(workspace, text):
        return feature
    if (match := _COORDINATE_NAME.fullmatch(text)) and int(match[1]) > 0:
        return int(match[1])
    if axis == "y" and text == _NO_DIRECTION:
        return text
    features = format_feature_names(workspace)
    raise InputError(f"--{axis} takes a coordinate's number or a feature: {features}; not '{text}'.")


def _step_direction(axis: str, workspace: Workspace, current: Direction, step: int) -> Direction:
    """Cycle through the default number of coordinates, and then the features."""
    count = max(COORDINATE_COUNT.get_value(workspace, ViewState()), current if isinstance(current, int) else 0)
    choices: list[Direction] = [*range(1, count + 1), *get_active_table(workspace).names]
    if axis == "y":
        choices.append(_NO_DIRECTION)
    return choices[(choices.index(current) + step) % len(choices)]


def _make_direction_parameter(axis: str, help: str) -> Parameter[Direction]:
    return Parameter(
        axis,
        f"{axis}:",
        help,
        partial(_get_default_direction, axis),
        partial(_parse_direction, axis),
        partial(_step_direction, axis),
        format_value=lambda direction: f"coordinate {direction}" if isinstance(direction, int) else direction,
        serialize=lambda direction: f"DC{direction}" if isinstance(direction, int) else direction,
        value_type=int | str,
    )


X = _make_direction_parameter(
    "x", "What runs across the surface: a coordinate's number or a feature's name. Default: 1."
)
Y = _make_direction_parameter("y", "What runs up it; none gives a profile along x. Default: 2.")
