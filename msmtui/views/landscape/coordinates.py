"""The coordinates subview: their time series and eigenvalues. The surface and the events share its time axes."""

from pathlib import Path

import numpy as np

from engine.core.arrays import Array, select_evenly_spaced
from engine.data.dataset import Dataset
from engine.data.origins import get_source_names, strip_common_directories
from engine.decomposition.coordinates import Coordinates
from engine.decomposition.diffusion_maps import DiffusionMap
from engine.decomposition.frame_table import Direction, FrameTable
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import Axis, BinnedScatter, Chart, ColorRole, ColorScale, Column, Plot, Series, Table
from msmtui.views.base.actions import Action, ActionResult
from msmtui.views.base.state import ViewState
from msmtui.views.landscape.correlations import get_feature_ranking
from msmtui.views.landscape.grid import get_surface_grid
from msmtui.views.landscape.method import (
    COORDINATE_COUNT,
    describe_method,
    get_active_dataset,
    get_active_table,
    get_method_controls,
    wait_for_coordinates,
    with_coordinates,
)
from msmtui.views.shared.axes import make_concatenated_time_axis
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import IndexKey, make_index_key
from msmtui.workspace.workspace import Workspace

_TRACE_TIME = make_index_key("landscape-time")
_EIGENVALUE_ROW = make_index_key("eigenvalue-row")
_MAX_CURSOR_POSITIONS = 300
_MAX_LINE_FRAMES = 3000  # a line through more frames fills the plot, so a density is drawn instead

_TRACE_HELP = """One coordinate or feature in every frame, with the trajectories laid end to end. A slow coordinate \
stays on plateaus and jumps between them. Enter shows the frame under the cursor on the surface."""
_EIGENVALUES_HELP = """Diffusion map: the eigenvalue λ of the row-normalized kernel, and the residual ‖Mu − λu‖ of its \
eigenvector, which has unit variance. The residual is measured over all pairs of frames.

tICA and relaxation modes: the autocorrelation over the lag, and its time −lag / ln λ. PCA: the variance.

The last columns name the feature that each coordinate correlates with most."""


@with_coordinates("eigenvalues")
def build_coordinates_page(workspace: Workspace, state: ViewState, coordinates: Coordinates) -> Page:
    directions = get_surface_grid(workspace, state, coordinates).plane.directions
    traces = [
        build_trace_panel(workspace, state, coordinates, direction, axis)
        for axis, direction in zip("xy", directions, strict=False)
    ]
    panels = [traces[0], _build_eigenvalues_panel(workspace, state, coordinates), *traces[1:]]
    return Page(panels, f"{describe_method(workspace, coordinates)}.")


def build_trace_panel(
    workspace: Workspace, state: ViewState, coordinates: Coordinates, direction: Direction, axis: str = "x"
) -> Panel:
    """Return the time series of the surface's `axis`, "x" or "y"."""
    table, name = coordinates.table, coordinates.get_direction_name(direction)
    values = table.get_direction_values(direction, coordinates.values)
    cursor_axis, row = make_frame_cursor_axis(workspace, state, _TRACE_TIME, slice(0, len(table)))
    cursor = Cursor(f"{format_number(values[row], 3)} at {describe_frame(workspace, row)}", cursor_axis)
    axes = make_frame_time_axis(workspace, table), Axis(name)
    chart: Chart
    if len(values) > _MAX_LINE_FRAMES:
        frame_time = workspace.time_converter.to_time(1.0)
        points = workspace.get_cached(_stack_trace_points, coordinates, direction, frame_time)
        chart = BinnedScatter(*axes, points, ColorScale("−ln frames", reverse=True))
    else:
        chart = Plot(*axes, [Series("line", get_frame_times(workspace, table), values, color=ColorRole.COUNTED)])
    return Panel(f"trace-{axis}", f"{name} over time", chart, _TRACE_HELP, cursor, [axis], full_width=axis == "y")


def make_frame_cursor_axis(
    workspace: Workspace, state: ViewState, key: IndexKey, span: slice
) -> tuple[CursorAxis, int]:
    """Return a time cursor over the rows in `span`, and the row that it selects."""
    rows = span.start + select_evenly_spaced(span.stop - span.start, _MAX_CURSOR_POSITIONS)
    axis = state.make_cursor_axis(key, workspace.time_converter.to_time(rows), len(rows) // 2)
    return axis, int(rows[axis.index])


def make_frame_time_axis(workspace: Workspace, table: FrameTable) -> Axis:
    return make_concatenated_time_axis(workspace.time_converter, len(table.bounds) - 1)


def get_frame_times(workspace: Workspace, table: FrameTable) -> Array:
    """Return the time of every row in the concatenated trajectories."""
    return workspace.get_cached(_compute_frame_times, len(table), workspace.time_converter.to_time(1.0))


def describe_frame(workspace: Workspace, row: int) -> str:
    """Return a row's time; or, if there are several trajectories, its file and its frame index in that file."""
    table, dataset, converter = get_active_table(workspace), get_active_dataset(workspace), workspace.time_converter
    trajectory, frame = table.locate_row(row)
    if len(table.bounds) == 2:
        return f"{converter.to_time(frame):,.10g} {converter.unit}"
    if not dataset.origins:
        return f"frame {frame} of trajectory {trajectory}"
    origin = dataset.origins[trajectory]
    file, file_frame = origin.locate_frame(frame)
    if file != origin.file:
        return f"frame {file_frame} of {Path(file).name}"
    return f"frame {file_frame} of {workspace.get_cached(_list_trajectory_names, dataset)[trajectory]}"


def move_cursor_to_frame(workspace: Workspace, state: ViewState, row: int) -> ViewState:
    """Return `state` with the surface's cursor on the frame in `row`."""
    grid = get_surface_grid(workspace, state, wait_for_coordinates(workspace, state))
    return grid.move_cursor(state, grid.plane.points[row])


def _list_trajectory_names(dataset: Dataset) -> list[str]:
    return strip_common_directories(get_source_names(dataset.origins))


def _stack_trace_points(coordinates: Coordinates, direction: Direction, frame_time: float) -> Array:
    values = coordinates.table.get_direction_values(direction, coordinates.values)
    return np.column_stack([_compute_frame_times(len(values), frame_time), values])


def _compute_frame_times(frame_count: int, frame_time: float) -> Array:
    return np.arange(frame_count) * frame_time


def _build_eigenvalues_panel(workspace: Workspace, state: ViewState, coordinates: Coordinates) -> Panel:
    result, count, converter = coordinates.decomposition, len(coordinates.names), workspace.time_converter
    if isinstance(result, DiffusionMap):
        columns = [Column("λ", result.eigenvalues[1:], ".4f"), Column("residual", result.residuals, ".0e")]
    elif result.lag:
        timescales = Column(f"time ({converter.unit})", converter.to_time(result.timescales[:count]))
        columns = [Column("λ", result.eigenvalues[:count], ".4f"), timescales]
    else:
        fractions = result.eigenvalues / result.eigenvalues.sum()
        columns = [Column("variance", result.eigenvalues[:count]), Column("share", fractions[:count], ".1%")]
    row = state.make_cursor_axis(_EIGENVALUE_ROW, count)
    cursor = Cursor(f"{coordinates.names[row.index]}: {format_number(columns[0].values[row.index])}", y=row)
    rankings = [get_feature_ranking(workspace, coordinates, index) for index in range(count)]
    columns += [
        Column("follows", [ranking.column_names[0] for ranking in rankings]),
        Column("r", [ranking.correlations[0] for ranking in rankings], "+.2f"),
    ]
    table = Table([Column("", coordinates.names), *columns])
    controls = [*get_method_controls(workspace, state), COORDINATE_COUNT.name]
    return Panel("eigenvalues", "Eigenvalues", table, _EIGENVALUES_HELP, cursor, controls)


def _show_frame_on_surface(workspace: Workspace, state: ViewState) -> ActionResult:
    _, row = make_frame_cursor_axis(workspace, state, _TRACE_TIME, slice(0, len(get_active_table(workspace))))
    state = move_cursor_to_frame(workspace, state, row)
    state = state.with_view("landscape", "surface").with_focus("landscape", "surface", None)
    return ActionResult(state=state, message=f"The cursor is at {describe_frame(workspace, row)}.")


GO_TO_FRAME = Action(
    "go-to-frame", "enter", "Show this frame on the surface", _show_frame_on_surface, "show", ("trace-x", "trace-y")
)
