"""The surface subview: the free-energy surface, the features that its x axis correlates with, and its circles."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.data.recipes import StateCircle, to_record
from engine.decomposition.coordinates import Coordinates
from engine.decomposition.free_energy_surface import bin_free_energies
from engine.discretization.circle_states import FramePlane, get_circle_state_names
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import (
    Axis,
    BinnedScatter,
    Chart,
    CircleOverlay,
    ColorRole,
    Column,
    Overlay,
    Plot,
    ReferenceLine,
    Series,
    Table,
)
from msmtui.views.base.actions import Action, ActionResult
from msmtui.views.base.state import ViewState
from msmtui.views.landscape.circles import RADIUS, CircleEditor
from msmtui.views.landscape.coloring import COLOR, UNWEIGHTED, Weighting, get_coloring, get_weighting, toggle_weights
from msmtui.views.landscape.coordinates import build_trace_panel
from msmtui.views.landscape.correlations import (
    build_ranked_features_panel,
    describe_top_features,
    get_ranked_coordinate_index,
)
from msmtui.views.landscape.grid import SURFACE_CURSOR_KEYS, SurfaceGrid, X, Y
from msmtui.views.landscape.method import describe_method, get_method_controls, with_coordinates
from msmtui.workspace.formatting import format_number
from msmtui.workspace.workspace import Workspace

_PANELS = ("surface",)
_SURFACE_HELP = """Frames binned over two coordinates or features. A bin's free energy is −ln of its weight, in kT \
above the lowest.

With a model, each state's population is shared evenly among its frames, so edits move the surface. Without \
one, or after W, it is a raw histogram, which is a free energy only if the runs are at equilibrium.

w goes to the next well. c draws a circle, which the arrows or a click move; + and - size it, t names it, d \
removes it, and Enter puts it down or picks it up. The circles then are the states of every view, and all else is \
"unfolded" (Fujisaki and others 2022, section 3.2). C clusters by k-means instead.

m changes the method and g the color. p goes through the method's parameters and the two axes."""
_CIRCLES_HELP = """Each circle's share of the frames, and of the weight on the surface. A frame in two circles goes \
to the one whose center is nearer for its radius."""


@with_coordinates("surface")
def build_surface_page(workspace: Workspace, state: ViewState, coordinates: Coordinates) -> Page:
    editor, weighting = CircleEditor.from_state(workspace, state, coordinates), get_weighting(workspace, state)
    grid, ranked_index = editor.grid, get_ranked_coordinate_index(workspace, state, coordinates)
    panels = [
        _build_surface_panel(workspace, state, editor, weighting),
        build_ranked_features_panel(workspace, state, coordinates, ranked_index),
    ]
    results: dict[str, Any] = {
        "surface": {
            "axes": grid.names,
            "centers": grid.centers,
            "weights": "raw" if weighting is UNWEIGHTED else "model",
            "free_energy": _get_free_energies(workspace, grid, weighting),
        }
    }
    if circles := editor.circles:
        frame_fractions, weight_fractions = workspace.get_cached(_compute_occupancies, grid.plane, circles, weighting)
        panels.append(_build_circles_panel(circles, frame_fractions, weight_fractions))
        results["circles"] = [
            {**to_record(circle), "frames": fraction}
            for circle, fraction in zip(circles, frame_fractions, strict=False)
        ]
    else:
        panels.append(build_trace_panel(workspace, state, coordinates, grid.plane.directions[0]))
    if editor.held:
        summary = f"Arrows or a click move {editor.held.name}, + and - size it, t names it. Enter makes it a state."
    else:
        top_features = describe_top_features(workspace, coordinates, ranked_index)
        summary = f"{top_features} {describe_method(workspace, coordinates)}.".strip()
    return Page(panels, summary, results)


def _build_surface_panel(workspace: Workspace, state: ViewState, editor: CircleEditor, weighting: Weighting) -> Panel:
    grid, base_weighting = editor.grid, get_weighting(workspace, state, unedited=True)
    cursor_axes = grid.make_cursor_axes(state)
    bin_index = tuple(axis.index for axis in cursor_axes)
    energy, base_energy = (_get_free_energies(workspace, grid, each)[bin_index] for each in (weighting, base_weighting))
    readout = f"({', '.join(format_number(axis.position, 3) for axis in cursor_axes)}): "
    readout += f"{energy:.1f} kT" if np.isfinite(energy) else "empty"
    if base_weighting is not weighting and np.isfinite(base_energy):
        readout += f", was {base_energy:.1f}"
    title = "Raw histogram" if weighting is UNWEIGHTED else "Free energy"
    chart: Chart
    if len(cursor_axes) == 1:
        chart = _build_profile(workspace, editor, weighting, base_weighting)
    else:
        scale, values = get_coloring(workspace, state, weighting)
        circles = [
            CircleOverlay(circle.x, circle.y, circle.radius, circle.name, index, circle is editor.held)
            for index, circle in enumerate(editor.circles)
        ]
        x, y = grid.axes
        chart = BinnedScatter(x, y, grid.plane.points, scale, weighting.weights, values, circles)
        if values is not None:
            title = f"By {COLOR.get_value(workspace, state)}"
    controls = [RADIUS.name] if editor.held else [*get_method_controls(workspace, state), X.name, Y.name, COLOR.name]
    return Panel("surface", title, chart, _SURFACE_HELP, Cursor(readout, *cursor_axes), controls, full_height=True)


def _build_profile(workspace: Workspace, editor: CircleEditor, weighting: Weighting, base_weighting: Weighting) -> Plot:
    """Plot the free energy along one direction, on which a circle is an interval."""
    grid = editor.grid
    if base_weighting is not weighting:
        curves = [("base", ColorRole.BASE, base_weighting), ("edited", ColorRole.MODEL, weighting)]
    elif weighting is UNWEIGHTED:
        curves = [("frames", ColorRole.COUNTED, weighting)]
    else:
        curves = [("model", ColorRole.MODEL, weighting)]
    series = [
        Series("line", grid.centers[0], _get_free_energies(workspace, grid, curve_weighting), name, color)
        for name, color, curve_weighting in curves
    ]
    boundaries: list[Overlay] = [
        ReferenceLine("x", circle.x + sign * circle.radius, circle.name if sign < 0 else "", index)
        for index, circle in enumerate(editor.circles)
        for sign in (-1, 1)
    ]
    return Plot(grid.axes[0], Axis(weighting.label), series, boundaries)


def _build_circles_panel(circles: Sequence[StateCircle], frame_fractions: Array, weight_fractions: Array) -> Panel:
    columns = [
        Column("state", get_circle_state_names(circles), colors=[*range(len(circles)), None]),
        Column("frames", frame_fractions, ".1%"),
        Column("weight", weight_fractions, ".1%"),
        *(Column(name, [*(getattr(circle, name) for circle in circles), None], ".3g") for name in ("x", "y", "radius")),
    ]
    return Panel("circles", "Circles", Table(columns), _CIRCLES_HELP)


def _get_free_energies(workspace: Workspace, grid: SurfaceGrid, weighting: Weighting) -> Array:
    if weighting is UNWEIGHTED:
        return grid.unweighted_surface.free_energies
    return workspace.get_cached(_compute_weighted_free_energies, grid, weighting)


def _compute_weighted_free_energies(grid: SurfaceGrid, weighting: Weighting) -> Array:
    return bin_free_energies(grid.plane.points, weighting.weights, grid.edges).free_energies


def _compute_occupancies(
    plane: FramePlane, circles: Sequence[StateCircle], weighting: Weighting
) -> tuple[Array, Array]:
    return plane.compute_occupancies(circles, weighting.weights)


def _select_next_well(workspace: Workspace, state: ViewState) -> ActionResult:
    """Move the cursor to the next well of the unweighted surface, whose order does not depend on the states."""
    editor = CircleEditor.from_state(workspace, state)
    wells, keys = editor.grid.unweighted_surface.wells.tolist(), SURFACE_CURSOR_KEYS[: len(editor.grid.edges)]
    current = [state[key] for key in keys]
    rank = (wells.index(current) + 1) % len(wells) if current in wells else 0
    for key, index in zip(keys, wells[rank], strict=True):
        state = state.with_value(key, index)
    message = f"Well {rank + 1} of {len(wells)}, by number of frames."
    return ActionResult(state=state, message=message if editor.held else f"{message} c circles it.")


SURFACE_ACTIONS = (
    Action("next-well", "w", "Go to the next well", _select_next_well, "well", _PANELS),
    Action("next-color", "g", "Color by the next quantity", partial(COLOR.step_value, direction=1), panels=_PANELS),
    Action("last-color", "G", "Color by the previous one", partial(COLOR.step_value, direction=-1), panels=_PANELS),
    Action("weights", "W", "Weigh frames by the model, or count them raw", toggle_weights, panels=_PANELS),
)
