"""The time axis of charts that show the concatenated trajectories."""

from collections.abc import Sequence

from engine.discretization.frame_index import FrameIndex
from msmtui.charts.spec import Axis, ReferenceLine
from msmtui.views.shared.axes import make_concatenated_time_axis
from msmtui.workspace.workspace import Workspace

_MAX_BOUNDARIES = 20


def make_timeline_axis(workspace: Workspace, index: FrameIndex) -> Axis:
    converter = workspace.time_converter
    return make_concatenated_time_axis(
        converter, len(index.starts) - 1, limits=(0, converter.to_time(float(len(index.states))))
    )


def make_trajectory_boundaries(workspace: Workspace, index: FrameIndex) -> Sequence[ReferenceLine]:
    times = workspace.time_converter.to_time(index.starts[1:-1])
    return [ReferenceLine("x", float(time)) for time in times] if len(times) <= _MAX_BOUNDARIES else []
