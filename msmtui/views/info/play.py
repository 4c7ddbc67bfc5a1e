"""The play subview: an animated random walk on the model, its histogram, and the timescale estimated from it."""

from dataclasses import replace

import numpy as np

from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.models.populations import compute_total_variation
from engine.toys.potentials import LineToy
from engine.validation.simulated_trajectory import SimulatedTrajectory
from msmtui.charts.page import CursorAxis, Page, Panel
from msmtui.charts.spec import Annotation, Axis, Chart, ColorRole, Plot, ReferenceLine, Series
from msmtui.views.base.actions import ActionResult, Control
from msmtui.views.base.parameters import parse_int
from msmtui.views.base.state import ANIMATION_TICK, ViewState
from msmtui.views.info.potential import build_potential_heat_map, make_potential_axes, sample_potential_curve
from msmtui.views.shared.axes import make_state_axis, make_timescale_axis
from msmtui.views.shared.relaxation import build_mode_decay_panel, get_relaxation_times
from msmtui.views.shared.selection import get_selected_state
from msmtui.workspace.formatting import format_percent
from msmtui.workspace.workspace import DEFAULT_MODE_COUNT, Workspace

# The walk's length at each animation tick: linear at first, so that single transitions are visible, then geometric.
WALK_LENGTHS = np.concatenate([np.arange(1, 50), np.geomspace(50, 300_000, 250).round()]).astype(np.int64)
_TICKS_PER_ESTIMATE = 5
_TICKS_PER_RELAXATION_TIME = 2
_TICKS_PER_CONTROL_STEP = 10
_VISIBLE_STEP_COUNT = 200
_WALKER_HELP = """\
One molecule, hopping by the model's probabilities. It rattles within a basin for many steps and crosses a high barrier
only rarely: that is metastability. Space plays and pauses, + and - wind the clock, and the walk speeds up as it goes.
"""
_HISTOGRAM_HELP = """\
The share of its time that the walker has spent in each state, against the stationary distribution π. The two agree only
once the walker has crossed the slowest barrier many times.
"""
_ESTIMATE_HELP = """\
The slowest timescale of a model estimated from the walk so far, against the true one. Until the walker has crossed the
main barrier and come back, the estimate knows one basin only: it is far too fast, and nothing in it says so.
"""


def build_play_page(workspace: Workspace, state: ViewState) -> Page:
    model, tick, toy = workspace.model, _get_tick(state), workspace.toy
    start = int(model.get_indices(toy.source)[-1]) if toy else get_selected_state(workspace, state)
    trajectory = workspace.get_cached(SimulatedTrajectory, model, int(WALK_LENGTHS[-1]), start, workspace.settings.seed)
    step_count = int(WALK_LENGTHS[tick])
    histogram = trajectory.compute_histogram(step_count)
    lengths = WALK_LENGTHS[: tick + 1 : _TICKS_PER_ESTIMATE]
    timescales = np.array([trajectory.estimate_slowest_timescale(length) for length in lengths.tolist()])
    walker_chart = _build_walker_chart(workspace, trajectory.states[:step_count])
    panels = [
        Panel("walker", "A walker", walker_chart, _WALKER_HELP, controls=[WALK_LENGTH_CONTROL.name]),
        Panel("visits", "Where it has been", _build_histogram_plot(workspace, histogram), _HISTOGRAM_HELP),
        _build_animated_decay_panel(workspace, state, start),
        Panel("learned", "Learned from the walk", _build_estimate_plot(workspace, lengths, timescales), _ESTIMATE_HELP),
    ]
    distance = compute_total_variation(histogram, model.stationary)
    summary = (
        f"After {format_count(step_count, 'step')} the walker's histogram is "
        f"{format_percent(distance, 2)} from equilibrium."
    )
    results = {
        "steps": step_count,
        "visits": histogram,
        "error": distance,
        "timescale": workspace.time_converter.to_time(timescales[-1]),
    }
    return Page(panels, summary if tick else "Press Space to set the walker going.", results)


def _build_walker_chart(workspace: Workspace, states: Array) -> Chart:
    """Show the walker on a toy's potential, or for any other model, its most recent states."""
    toy = workspace.toy
    if toy is None:
        recent_states = states[-_VISIBLE_STEP_COUNT:]
        steps = np.arange(len(states) - len(recent_states), len(states))
        x_axis = Axis("step", limits=(steps[0], steps[0] + _VISIBLE_STEP_COUNT), integer_ticks=True)
        y_axis = replace(make_state_axis(workspace), limits=(-0.5, workspace.base.n_states - 0.5))
        return Plot(x_axis, y_axis, [Series("points", steps, recent_states, color=ColorRole.COUNTED)])
    position = toy.centers[states[-1]]
    if not isinstance(toy, LineToy):
        return build_potential_heat_map(toy, [Annotation(position[0], position[1], "●", ColorRole.POTENTIAL)])
    x_axis, y_axis = make_potential_axes(toy)
    marker_y = float(toy.compute_potential(position)) + np.ptp(y_axis.limits or ()) / 10
    curve = Series("line", *sample_potential_curve(toy), color=ColorRole.POTENTIAL)
    return Plot(x_axis, y_axis, [curve], [Annotation(position[0], marker_y, "●", ColorRole.COUNTED)])


def _build_histogram_plot(workspace: Workspace, histogram: Array) -> Plot:
    states = np.arange(len(histogram))
    series = [
        Series("bars", states, 100 * histogram, "walker", ColorRole.COUNTED),
        Series("points", states, 100 * workspace.model.stationary, "equilibrium"),
    ]
    return Plot(make_state_axis(workspace), Axis("% of the time"), series)


def _build_animated_decay_panel(workspace: Workspace, state: ViewState, start: int) -> Panel:
    """Return the mode amplitudes, with a time marker that cycles as the animation runs."""
    times = get_relaxation_times(workspace, DEFAULT_MODE_COUNT)
    time_index = (state[ANIMATION_TICK] or 0) // _TICKS_PER_RELAXATION_TIME % len(times)
    panel = build_mode_decay_panel(workspace, DEFAULT_MODE_COUNT, start, CursorAxis(ANIMATION_TICK, times, time_index))
    return replace(panel, id="play-modes", title="A population relaxes")


def _build_estimate_plot(workspace: Workspace, lengths: Array, timescales: Array) -> Plot:
    converter = workspace.time_converter
    exact = converter.to_time(workspace.get_spectrum().timescales[:1])
    is_finite = bool(exact.size) and 0 < exact[0] < np.inf
    x_axis = Axis("steps walked", log=True, limits=(1, float(WALK_LENGTHS[-1])))
    y_axis = make_timescale_axis(converter, limits=(exact[0] / 100, exact[0] * 10) if is_finite else None)
    series = [Series("line", lengths, converter.to_time(timescales), "estimate", ColorRole.COUNTED)]
    return Plot(x_axis, y_axis, series, [ReferenceLine("y", exact[0], "true", ColorRole.MODEL)] if is_finite else [])


def _get_tick(state: ViewState) -> int:
    return state.get_index(ANIMATION_TICK, len(WALK_LENGTHS))


def _step_walk_length(_: Workspace, state: ViewState, direction: int) -> ActionResult:
    tick = max(0, _get_tick(state) + _TICKS_PER_CONTROL_STEP * direction)
    return ActionResult(state=state.with_value(ANIMATION_TICK, tick))


def _set_walk_length(_: Workspace, state: ViewState, text: str) -> ActionResult:
    step_count = parse_int(text, "The number of steps", 1, WALK_LENGTHS[-1])
    return ActionResult(state=state.with_value(ANIMATION_TICK, int(np.searchsorted(WALK_LENGTHS, step_count))))


WALK_LENGTH_CONTROL = Control(
    "steps", lambda _, state: format_count(WALK_LENGTHS[_get_tick(state)], "step"), _step_walk_length, _set_walk_length
)
