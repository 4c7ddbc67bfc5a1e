"""Actions that draw, move, resize, rename and delete circles on the surface, and define the states by them."""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from msgspec import structs

from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.data.recipes import CirclePlane, CircleRecipe, StateCircle
from engine.decomposition.coordinates import Coordinates
from engine.discretization.circle_states import check_circles, get_circle_state_names, with_circled_states
from msmtui.views.base.actions import Action, ActionResult, CommandOption, Control, Prompt
from msmtui.views.base.parameters import Parameter, parse_float
from msmtui.views.base.state import ViewState
from msmtui.views.landscape.grid import SurfaceGrid, get_surface_grid
from msmtui.views.landscape.method import SCALE, get_latest_coordinates, is_scale_dependent, wait_for_coordinates
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import StateKey
from msmtui.workspace.workspace import Workspace

_HELD_CIRCLE = StateKey[str | None]("held-circle", str, None)  # the name of the circle that follows the cursor
_INITIAL_RADIUS_FRACTION = 0.12  # of the shorter axis
_RADIUS_STEP_FACTOR = 1.15
_PANELS = ("surface",)


class SavedCircle(StateCircle, frozen=True, omit_defaults=True):
    """A circle in the view state, which the model file stores under these field names."""

    plane: CirclePlane | None = None  # None for a circle from the command line, which is shown on every plane

    @classmethod
    def from_circle(cls, circle: StateCircle, plane: CirclePlane | None) -> SavedCircle:
        return cls(**structs.asdict(circle), plane=plane)

    def to_circle(self) -> StateCircle:
        return StateCircle(self.name, self.x, self.y, self.radius)


@dataclass(frozen=True, eq=False)
class CircleEditor:
    """The circles of the displayed plane. Those of other planes stay in the view state, but are not shown."""

    grid: SurfaceGrid
    plane: CirclePlane
    cursor: tuple[float, float]
    circles: tuple[StateCircle, ...]
    held: StateCircle | None  # centered on the cursor

    @classmethod
    def from_state(cls, workspace: Workspace, state: ViewState, coordinates: Coordinates | None = None) -> CircleEditor:
        coordinates = coordinates or get_latest_coordinates(workspace, state) or wait_for_coordinates(workspace, state)
        grid = get_surface_grid(workspace, state, coordinates)
        plane = _identify_plane(grid, coordinates)
        position = [float(f"{axis.position:.6g}") for axis in grid.make_cursor_axes(state)]
        x, y = position if len(position) == 2 else (position[0], 0.0)
        circles = [saved.to_circle() for saved in CIRCLES.get_value(workspace, state) if saved.plane in (None, plane)]
        circles = [replace(circle, x=x, y=y) if circle.name == state[_HELD_CIRCLE] else circle for circle in circles]
        held = next((circle for circle in circles if circle.name == state[_HELD_CIRCLE]), None)
        return cls(grid, plane, (x, y), tuple(circles), held)

    @property
    def selected(self) -> StateCircle:
        """The held circle, or else the one around the cursor whose center is nearest in units of its radius."""
        circle = self.held or min(self.circles, key=self._compute_cursor_distance, default=None)
        if circle is None or self._compute_cursor_distance(circle) > 1:
            raise InputError("The cursor is in no circle. Press c to draw one here.")
        return circle

    def store_circles(
        self, state: ViewState, circles: Sequence[StateCircle], held: StateCircle | None = None
    ) -> ViewState:
        """Return `state` with `circles` replacing those of this plane."""
        others = [saved for saved in state[CIRCLES.key] or () if saved.plane not in (None, self.plane)]
        updated = (*others, *(SavedCircle.from_circle(circle, self.plane) for circle in circles))
        return state.with_value(CIRCLES.key, updated or None).with_value(_HELD_CIRCLE, held.name if held else None)

    def update_selected(self, **changes: Any) -> tuple[list[StateCircle], StateCircle]:
        """Return all circles after `changes` to the selected one, and the changed circle."""
        selected = self.selected
        updated = replace(selected, **changes)
        circles = [updated if circle is selected else circle for circle in self.circles]
        check_circles(circles)
        return circles, updated

    def _compute_cursor_distance(self, circle: StateCircle) -> float:
        return float(np.hypot(circle.x - self.cursor[0], circle.y - self.cursor[1])) / circle.radius


def restore_circle_scale(state: ViewState) -> ViewState:
    """Select no scaling if the last circle was drawn on unscaled coordinates, since the default could hide it."""
    circles = state[CIRCLES.key]
    plane = circles[-1].plane if circles and state[SCALE.key] is None else None
    if plane and plane.method and plane.scale == "none" and is_scale_dependent(plane.method.name):
        return state.with_value(SCALE.key, "none")
    return state


def _identify_plane(grid: SurfaceGrid, coordinates: Coordinates) -> CirclePlane:
    if all(isinstance(direction, str) for direction in grid.plane.directions):
        return CirclePlane(grid.names)
    return CirclePlane(grid.names, coordinates.method, coordinates.table.scale)


def _draw_circle(workspace: Workspace, state: ViewState) -> ActionResult:
    editor = CircleEditor.from_state(workspace, state)
    used_names = {circle.name for circle in editor.circles}
    name = next(name for number in count(1) if (name := f"s{number}") not in used_names)
    radius = _INITIAL_RADIUS_FRACTION * min(edges[-1] - edges[0] for edges in editor.grid.edges)
    circle = StateCircle(name, *editor.cursor, float(f"{radius:.2g}"))
    return ActionResult(state=editor.store_circles(state, [*editor.circles, circle], circle))


def _toggle_held_circle(workspace: Workspace, state: ViewState) -> ActionResult:
    editor = CircleEditor.from_state(workspace, state)
    if editor.held:
        return _define_states(workspace, state, editor, editor.circles)
    circle = editor.selected
    state = editor.store_circles(state, editor.circles, circle)
    return ActionResult(state=editor.grid.move_cursor(state, (circle.x, circle.y)))


def _use_circles(workspace: Workspace, state: ViewState, _: object = None) -> ActionResult:
    editor = CircleEditor.from_state(workspace, state)
    return _define_states(workspace, state, editor, editor.circles)


def _define_states(
    workspace: Workspace, state: ViewState, editor: CircleEditor, circles: Sequence[StateCircle]
) -> ActionResult:
    coordinates, directions = wait_for_coordinates(workspace, state), editor.grid.plane.directions
    updated = workspace.with_dataset(with_circled_states(workspace.dataset, coordinates, directions, circles))
    labels = updated.base.labels.tolist()
    message = f"Every view now uses {format_count(len(labels), 'state')}: {', '.join(labels)}."
    if missing := [name for name in get_circle_state_names(circles) if name not in labels]:
        message += f" Empty or not connected: {', '.join(missing)}."
    else:
        message += " 5 has their passage times."
    return ActionResult(updated, editor.store_circles(state, circles), message)


def _delete_circle(workspace: Workspace, state: ViewState) -> ActionResult:
    editor, recipe = CircleEditor.from_state(workspace, state), workspace.dataset.state_recipe
    selected = editor.selected
    others = [circle for circle in editor.circles if circle is not selected]
    if others and isinstance(recipe, CircleRecipe) and any(circle.name == selected.name for circle in recipe.circles):
        return _define_states(workspace, state, editor, others)
    return ActionResult(state=editor.store_circles(state, others), message=f"Removed {selected.name}.")


def _prompt_for_name(workspace: Workspace, state: ViewState) -> ActionResult:
    name = CircleEditor.from_state(workspace, state).selected.name
    return ActionResult(prompt=Prompt(f"A name for {name} →", _rename_circle))


def _rename_circle(workspace: Workspace, state: ViewState, text: str) -> ActionResult:
    editor = CircleEditor.from_state(workspace, state)
    circles, renamed = editor.update_selected(name=text.strip())
    if editor.held:
        return ActionResult(state=editor.store_circles(state, circles, renamed))
    return _define_states(workspace, state, editor, circles)


def _get_radius(workspace: Workspace, state: ViewState) -> float:
    return CircleEditor.from_state(workspace, state).selected.radius


def _set_radius(workspace: Workspace, state: ViewState, radius: float) -> ActionResult:
    editor = CircleEditor.from_state(workspace, state)
    return ActionResult(state=editor.store_circles(state, *editor.update_selected(radius=float(f"{radius:.6g}"))))


def _step_radius(workspace: Workspace, state: ViewState, direction: int) -> ActionResult:
    return _set_radius(workspace, state, _get_radius(workspace, state) * _RADIUS_STEP_FACTOR**direction)


def _parse_circles(_: Workspace, text: str) -> tuple[SavedCircle, ...]:
    circles = []
    for item in filter(str.strip, text.split(";")):
        name, _colon, geometry = item.partition(":")
        if geometry.count(",") != 2:
            raise InputError(f"--circles takes NAME:X,Y,RADIUS, with ';' between circles; not '{item}'.")
        x, y, radius = (parse_float(value, "A circle's X, Y or RADIUS") for value in geometry.split(","))
        circles.append(SavedCircle(name.strip(), x, y, radius))
    check_circles(circles)
    return tuple(circles)


def _serialize_circles(circles: tuple[SavedCircle, ...]) -> str:
    """Return the --circles text for the plane that was edited last."""
    latest = [circle for circle in circles if circle.plane == circles[-1].plane]
    return ";".join(f"{circle.name}:{circle.x},{circle.y},{circle.radius}" for circle in latest)


CIRCLES: Parameter[tuple[SavedCircle, ...]] = Parameter(
    "circles",
    "circles",
    "Circles on the surface, as 'NAME:X,Y,RADIUS;NAME:X,Y,RADIUS'.",
    (),
    _parse_circles,
    format_value=_serialize_circles,
    serialize=_serialize_circles,
    confirm_on_quit=True,
    value_type=tuple[SavedCircle, ...],
)
RADIUS = Control(
    "radius",
    lambda workspace, state: f"radius {format_number(_get_radius(workspace, state), 3)}",
    _step_radius,
    lambda workspace, state, text: _set_radius(workspace, state, parse_float(text, "The radius")),
)
USE_CIRCLES = CommandOption("--use-circles", "Make the states from the circles.", _use_circles)
CIRCLE_ACTIONS = (
    Action("draw-circle", "c", "Draw a circle at the cursor", _draw_circle, "circle", _PANELS),
    Action(
        "place-circle", "enter", "Pick up a circle, or put it down as a state", _toggle_held_circle, "place", _PANELS
    ),
    Action("name-circle", "t", "Name the circle at the cursor", _prompt_for_name, panels=_PANELS),
    Action("delete-circle", "d,delete,backspace", "Remove the circle at the cursor", _delete_circle, panels=_PANELS),
    Action("use-circles", "", "Make the states from the circles on this surface", _use_circles, panels=_PANELS),
)
