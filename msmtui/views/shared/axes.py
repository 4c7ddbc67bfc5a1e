"""The axes that several views use, so that their labels and scales agree."""

from msmtui.charts.spec import Axis
from msmtui.workspace.time_converter import TimeConverter
from msmtui.workspace.workspace import Workspace


def make_state_axis(workspace: Workspace) -> Axis:
    return Axis("state", tick_labels=workspace.base.labels)


def make_mode_axis(last_mode: int) -> Axis:
    """Return an axis over the modes from 1 to `last_mode`."""
    return Axis("mode", limits=(0.5, last_mode + 0.5), integer_ticks=True)


def make_timescale_axis(converter: TimeConverter, limits: tuple[float, float] | None = None) -> Axis:
    return Axis(f"timescale ({converter.unit})", log=True, limits=limits)


def make_concatenated_time_axis(
    converter: TimeConverter, trajectory_count: int, limits: tuple[float, float] | None = None
) -> Axis:
    """Return a time axis along `trajectory_count` concatenated trajectories."""
    return Axis(f"{'time' if trajectory_count == 1 else 'time, end to end'} ({converter.unit})", limits=limits)
