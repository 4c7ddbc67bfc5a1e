"""The `ensemble` subview: weighted-ensemble and plain sampling of the model, converging to its exact MFPT."""

import math

import numpy as np

from engine.core.arrays import Array
from engine.core.notes import Note
from engine.passage.weighted_ensemble import (
    DEFAULT_STEP_COUNT,
    DEFAULT_WALKER_COUNT,
    MAX_STATE_BINS,
    RUN_COUNT,
    WeightedEnsembleResult,
    bin_committor,
    bin_coordinate,
    iter_weighted_and_plain_sampling,
    require_finite_mfpt,
)
from msmtui.charts.page import Cursor, Page, Panel, build_placeholder_page
from msmtui.charts.spec import Axis, ColorRole, Plot, Series
from msmtui.views.base.parameters import make_choice_parameter, make_int_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.passage.results import get_passage_results
from msmtui.views.shared.axes import make_state_axis
from msmtui.views.shared.selection import make_state_cursor_axis
from msmtui.views.shared.state_sets import get_selected_masks
from msmtui.workspace.formatting import format_number, format_percent
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_SELECTED_STEP = make_index_key("ensemble-step")
_HELP = (
    "Walkers start in A, and start again when they reach B. After every step each bin's walkers are split or merged "
    "to a fixed number, their weights adding up as before, so barriers are sampled as well as wells. The weight that "
    "arrives in a lag is lag / MFPT.\n\n"
    f"The band is the 95% interval of {RUN_COUNT} independent runs, each averaged over the later half of its steps. It "
    "covers their scatter, not their drift toward the steady state. Plain sampling takes at least as many steps "
    "without splitting; where its line is missing, no walker has arrived."
)
_STEADY_START_NOTE = Note(
    "steady_state_start",
    "Drift dominates this passage, so the walkers start in the model's steady state. Started together in A, they would "
    "arrive in pulses for many passage times.",
)
_WALKERS_HELP = "Where the walkers are now. Plain ones crowd the wells; the weighted ensemble keeps some in every bin."
_WEIGHTS_HELP = "The probability that the walkers of each state carry. Plain sampling cannot go below one walker's."


def _list_coordinates(workspace: Workspace) -> list[str]:
    by_state = ["states"] if workspace.base.n_states <= MAX_STATE_BINS else []
    return [*by_state, "committor", "mode", *(["position"] if workspace.dataset.toy else [])]


BINS = make_choice_parameter(
    "bins", "bins by", "The ensemble's bins: states, committor, mode, or a toy's position.", _list_coordinates
)
WALKERS = make_int_parameter(
    "walkers",
    "walkers a bin",
    f"Walkers in each bin of each run. Default: {DEFAULT_WALKER_COUNT}.",
    DEFAULT_WALKER_COUNT,
    1,
    200,
    factor=2,
)
STEPS = make_int_parameter(
    "steps",
    "steps",
    f"Lags that the ensemble runs for. Default: {DEFAULT_STEP_COUNT}.",
    DEFAULT_STEP_COUNT,
    100,
    1_000_000,
    factor=2,
)


def build_page(workspace: Workspace, state: ViewState) -> Page:
    problem = require_finite_mfpt(get_passage_results(workspace, state).get_problem(workspace.model, on_entry=False))
    coordinate, available = BINS.get_value(workspace, state), _list_coordinates(workspace)
    coordinate = coordinate if coordinate in available else available[0]
    bins = workspace.cache.get_or_compute(
        (_assign_bins, problem, coordinate), lambda: tuple(_assign_bins(workspace, state, coordinate).tolist())
    )
    options = WALKERS.get_value(workspace, state), STEPS.get_value(workspace, state), workspace.settings.seed
    latest = workspace.get_stream(iter_weighted_and_plain_sampling, problem, bins, *options).value
    if latest is None:
        return build_placeholder_page("ensemble", "Ensemble", "Starting the walkers", _HELP)
    weighted, plain = latest
    panels = [
        _build_estimate_panel(workspace, state, weighted, plain),
        _build_state_panel(workspace, state, "walkers", weighted.walkers, plain.walkers, _WALKERS_HELP),
        _build_state_panel(workspace, state, "weight", weighted.weights, plain.weights, _WEIGHTS_HELP),
    ]
    summary, output = _format_summary(workspace, weighted, plain), _serialize_results(workspace, weighted, plain)
    return Page(panels, summary, output, details=[_STEADY_START_NOTE] if weighted.starts_in_steady_state else [])


def _assign_bins(workspace: Workspace, state: ViewState, coordinate: str) -> Array:
    if coordinate == "states":
        return np.arange(workspace.base.n_states)
    if coordinate == "position" and workspace.toy:
        return bin_coordinate(workspace.toy.centers[:, 0])
    if coordinate == "mode":
        return bin_coordinate(workspace.get_spectrum().right[:, 1].real)
    return bin_committor(workspace.model, *get_selected_masks(workspace, state))


def _build_estimate_panel(
    workspace: Workspace, state: ViewState, weighted: WeightedEnsembleResult, plain: WeightedEnsembleResult
) -> Panel:
    converter, to_time = workspace.time_converter, workspace.time_converter.to_time
    steps, exact = weighted.steps.astype(float), to_time(weighted.exact)
    step_range = steps[0], STEPS.get_value(workspace, state)
    band = to_time(weighted.running_low), to_time(weighted.running_high)
    series = [
        Series("line", np.array(step_range), np.full(2, exact), "exact", ColorRole.MODEL),
        Series("line", steps, to_time(plain.running_estimate), "plain", ColorRole.COUNTED),
        Series("line", steps, to_time(weighted.running_estimate), "weighted", ColorRole.OTHER, *band),
    ]
    y_axis = Axis(f"MFPT ({converter.unit})", limits=(0.5 * exact, 1.75 * exact))
    plot = Plot(Axis("steps (lags)", log=True, limits=step_range), y_axis, series)
    axis = state.make_cursor_axis(_SELECTED_STEP, steps, default=len(steps))
    readout = f"step {weighted.steps[axis.index]:,}: {converter.format_time(weighted.running_estimate[axis.index])}"
    controls = [BINS.name, WALKERS.name, STEPS.name]
    return Panel("ensemble", "Ensemble", plot, _HELP, Cursor(readout, x=axis), controls, full_height=True)


def _build_state_panel(
    workspace: Workspace, state: ViewState, name: str, weighted: Array, plain: Array, help: str
) -> Panel:
    axis = make_state_cursor_axis(workspace, state)
    series = [
        Series("points", axis.positions, plain, "plain", ColorRole.COUNTED),
        Series("points", axis.positions, weighted, "weighted", ColorRole.OTHER),
    ]
    values = f"{format_number(weighted[axis.index], 3)}, plain {format_number(plain[axis.index], 3)}"
    cursor = Cursor(f"{workspace.base.labels[axis.index]}: {values}", x=axis)
    plot = Plot(make_state_axis(workspace), Axis(name, log=True), series)
    return Panel(name, f"{name.title()} by state", plot, help, cursor)


def _format_summary(workspace: Workspace, weighted: WeightedEnsembleResult, plain: WeightedEnsembleResult) -> str:
    def describe_error(result: WeightedEnsembleResult) -> str:
        error = result.relative_error
        return f"is off by {format_percent(error, 2)}" if math.isfinite(error) else "sees no passage"

    warning = "The band misses the exact time, so it may still be drifting: try more steps. "
    return (
        f"{'' if weighted.covers_exact else warning}"
        f"The exact time is {workspace.time_converter.format_time(weighted.exact)}. "
        f"The weighted ensemble {describe_error(weighted)}; plain sampling {describe_error(plain)}."
    )


def _serialize_results(
    workspace: Workspace, weighted: WeightedEnsembleResult, plain: WeightedEnsembleResult
) -> dict[str, object]:
    to_time = workspace.time_converter.to_time
    runs = {
        name: {"mfpt": to_time(run.estimate), "interval": [to_time(run.low), to_time(run.high)], "cost": run.cost}
        for name, run in (("weighted_ensemble", weighted), ("plain", plain))
    }
    return {"exact": to_time(weighted.exact), **runs, "starts_in_steady_state": weighted.starts_in_steady_state}
