"""States as circles in a plane of two coordinates or features (Fujisaki and others 2022, section 3.2).

The frames outside all circles form one more state. Distances are in the axes' own units, and wrap around on an angle.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.core.angles import wrap_angles
from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.data.recipes import CircleRecipe, StateCircle
from engine.decomposition.coordinates import Coordinates, project_onto_saved_coordinates
from engine.decomposition.frame_table import Direction, FrameTable, build_frame_table

OUTSIDE_STATE_NAME = "unfolded"
_BOUNDARY_TOLERANCE = 1e-12  # of the squared distance in radii, so that a frame on the circle is inside
_RANGE_MARGIN = 0.01  # a new frame is an outlier beyond the original range by more than this fraction of it
_NAME_SEPARATORS = ",;: \t"


@dataclass(frozen=True, eq=False)
class FramePlane:
    """The position of every frame along one or two directions."""

    table: FrameTable
    directions: tuple[Direction, ...]
    points: Array  # (frames, directions)

    @classmethod
    def from_directions(cls, table: FrameTable, coordinates: Array, directions: Sequence[Direction]) -> FramePlane:
        columns = [table.get_direction_values(direction, coordinates) for direction in directions]
        return cls(table, tuple(directions), np.column_stack(columns).astype(np.float64))

    def assign_states(self, circles: Sequence[StateCircle]) -> Array:
        """Return each frame's circle index, or `len(circles)` outside all. In an overlap, the nearest in radii wins."""
        states = np.full(len(self.points), len(circles), np.int32)
        min_distances = np.full(len(self.points), 1 + _BOUNDARY_TOLERANCE)
        for index, circle in enumerate(circles):
            distances = self._compute_squared_distances(circle) / circle.radius**2
            states[distances < min_distances] = index
            min_distances = np.minimum(min_distances, distances)
        return states

    def compute_occupancies(self, circles: Sequence[StateCircle], weights: Array | None) -> tuple[Array, Array]:
        """Return the fraction of the frames, and of their `weights`, in each circle and then outside all."""
        states = self.assign_states(circles)
        counts, masses = (np.bincount(states, values, len(circles) + 1) for values in (None, weights))
        return counts / counts.sum(), masses / masses.sum()

    def _compute_squared_distances(self, circle: StateCircle) -> Array:
        squares = np.zeros(len(self.points))
        for direction, values, center in zip(self.directions, self.points.T, (circle.x, circle.y), strict=False):
            period = 0 if isinstance(direction, int) else self.table.periods[self.table.names.index(direction)]
            squares += np.square(wrap_angles(values - center, period))
        return squares


def with_circled_states(
    dataset: Dataset, coordinates: Coordinates, directions: Sequence[Direction], circles: Sequence[StateCircle]
) -> Dataset:
    """Return `dataset` with the states that `circles` define.

    `coordinates` may have been fitted on only some of its trajectories; all frames are then projected onto them.
    """
    check_circles(circles)
    table = build_frame_table(dataset)
    plane = FramePlane.from_directions(coordinates.table, coordinates.values, directions)
    recipe = CircleRecipe(
        feature_names=table.names,
        periods=tuple(map(float, table.periods)),
        directions=tuple(directions),
        circles=tuple(circles),
        coordinates=coordinates.to_saved() if any(isinstance(direction, int) for direction in directions) else None,
        lower_bounds=plane.points.min(axis=0),
        upper_bounds=plane.points.max(axis=0),
    )
    has_same_frames = len(table) == len(plane.points)
    states = plane.assign_states(circles) if has_same_frames else assign_by_circle_recipe(table, recipe)[0]
    axes = " and ".join(map(coordinates.get_direction_name, directions))
    message = f"The states are circles over {axes}; the frames outside them all are called {OUTSIDE_STATE_NAME}."
    return dataset.with_states(
        table.split_by_trajectory(states), recipe, Note("circle_states", message), get_circle_state_names(circles)
    )


def assign_by_circle_recipe(table: FrameTable, recipe: CircleRecipe) -> tuple[Array, Array]:
    """Return each frame's state, and a mask of the frames that are far from those that the circles were drawn on.

    `table` must have the recipe's features in the same order. Their names and the units of angles may differ.
    """
    table = _convert_to_recipe_units(table, recipe)
    if recipe.coordinates is None:
        values, is_off_map = np.empty((len(table), 0)), np.zeros(len(table), bool)
    else:
        values, is_off_map = project_onto_saved_coordinates(table, recipe.coordinates)
    plane, outside_state = FramePlane.from_directions(table, values, recipe.directions), len(recipe.circles)
    states = np.where(is_off_map, np.int32(outside_state), plane.assign_states(recipe.circles))
    margin = _RANGE_MARGIN * (recipe.upper_bounds - recipe.lower_bounds)
    is_out_of_range = (plane.points < recipe.lower_bounds - margin) | (plane.points > recipe.upper_bounds + margin)
    return states, is_off_map | (is_out_of_range.any(axis=1) & (states == outside_state))


def check_circles(circles: Sequence[StateCircle]) -> None:
    """Raise InputError unless there is a circle, and all have distinct one-word names and positive radii."""
    names = [circle.name for circle in circles]
    if not names:
        raise InputError("There are no circles to make states from.")
    for circle in circles:
        if not circle.name or any(separator in circle.name for separator in _NAME_SEPARATORS):
            raise InputError(f"A circle's name is one word without commas, colons or semicolons; not '{circle.name}'.")
        if circle.name == OUTSIDE_STATE_NAME:
            raise InputError(f"The name '{OUTSIDE_STATE_NAME}' is reserved for the frames outside all circles.")
        if names.count(circle.name) > 1:
            raise InputError(f"Two circles are named {circle.name}.")
        if not circle.radius > 0:
            raise InputError(f"The radius of {circle.name} must be positive, not {circle.radius:g}.")


def get_circle_state_names(circles: Sequence[StateCircle]) -> tuple[str, ...]:
    return (*(circle.name for circle in circles), OUTSIDE_STATE_NAME)


def _convert_to_recipe_units(table: FrameTable, recipe: CircleRecipe) -> FrameTable:
    values = table.values
    if recipe.periods != table.periods:
        periods = zip(table.periods, recipe.periods, strict=True)
        values = values * [target / source if source else 1 for source, target in periods]
    return FrameTable(values, table.bounds, recipe.feature_names, recipe.periods)
