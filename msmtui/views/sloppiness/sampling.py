"""The Sampling subview: the states from which new runs would reduce the observable's variance most."""

from pathlib import Path

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_count
from engine.sensitivity.adaptive_sampling import (
    DEFAULT_SAMPLES_PER_RUN,
    SamplingAdvice,
    SamplingPlan,
    build_sampling_plan,
    compute_row_variances,
)
from engine.sensitivity.observables import KineticObservable
from msmtui.charts.csv_writer import write_csv_rows
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, Series, Table
from msmtui.views.base.actions import ActionResult, SaveRequest
from msmtui.views.base.parameters import make_int_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.shared.axes import make_state_axis
from msmtui.views.shared.selection import make_state_cursor_axis
from msmtui.views.shared.sensitivity import (
    compute_or_stream,
    format_observable,
    get_kinetic_observable,
    get_padded_spectrum,
)
from msmtui.views.sloppiness.verdicts import (
    build_pending_page,
    describe_assumed_counts,
    get_effective_counts,
    list_count_controls,
)
from msmtui.workspace.formatting import format_number, format_percent
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

RUN_COUNT = make_int_parameter(
    "runs", "runs", "How many new runs to share out. Default: 20.", 20, 1, 10_000, factor=1.5
)
SAMPLES_PER_RUN = make_int_parameter(
    "run-samples",
    "samples a run",
    f"Independent transitions, one a lag, that a run adds to its state. Default: {DEFAULT_SAMPLES_PER_RUN}.",
    DEFAULT_SAMPLES_PER_RUN,
    1,
    10**9,
    factor=2,
)
PANELS = ("advice", "payoff", "shares")
_ADVICE_RANK = make_index_key("advice-rank")
_BUDGET_INDEX = make_index_key("budget")
_MAX_LISTED_STATES = 200  # unless more states receive runs
_CONTROLS = ("runs", "observable", "mode", "run-samples")
_ADVICE_HELP = """With s_ij the observable's partial derivative, q_i = Σ_j p_ij s_ij² − (Σ_j p_ij s_ij)², and w_i the \
state's counts over the lag, the observable's variance is Σ q_i / (w_i + 1). States are ranked by what one more run \
would take off it, and each run goes where it then gains most.

The rows are taken as independent, and a transition that was never seen adds nothing. w writes the runs as a table, \
and f lists frames to restart from."""
_ERROR_HELP = """The predicted standard error as runs are added: placed as advised, or spread evenly over the states."""
_VARIANCE_HELP = """Each state's share of the observable's variance, now and after the advised runs."""


def build_page(workspace: Workspace, state: ViewState) -> Page:
    plan = _get_sampling_plan(workspace, state)
    if plan is None:
        return build_pending_page(workspace)
    observable, ranked = get_kinetic_observable(workspace, state), _list_ranked_states(plan)
    panels = [
        _build_advice_panel(workspace, state, plan, ranked),
        _build_error_panel(state, plan, observable),
        _build_variance_panel(workspace, state, plan),
    ]
    errors = {"now": plan.advised_errors[0], "advised": plan.advised_errors[-1], "even": plan.uniform_errors[-1]}
    current, advised, uniform = (_format_error(error, observable) for error in errors.values())
    labels, reductions = plan.advice.labels, plan.advice.relative_reductions
    summary = (
        f"Sample state {labels[ranked[0]]} first. {format_count(plan.budgets[-1], 'run')} would cut the error of "
        f"{format_observable(observable)} from {current} to {advised}; spread evenly, to {uniform}."
    )
    advice = [{"state": labels[index].item(), "runs": plan.runs[index], "gain": reductions[index]} for index in ranked]
    results = {"observable": observable.kind, "advice": advice, "error": errors}
    return Page(panels, summary, results, describe_assumed_counts(workspace, state))


def write_plan(workspace: Workspace, state: ViewState) -> ActionResult:
    plan = _get_sampling_plan(workspace, state)
    if plan is None:
        raise InputError("The advice is not ready yet.")
    ranked = _list_ranked_states(plan)
    indices = ranked[plan.runs[ranked] > 0]
    rows = list(zip(workspace.base.labels[indices].tolist(), plan.runs[indices].tolist(), strict=True))

    def write_rows(path: Path) -> None:
        write_csv_rows(path, rows, delimiter="\t", lineterminator="\n")

    request = SaveRequest("Write a state and its number of runs on each line to:", "next-runs.tsv", write_rows)
    return ActionResult(save_request=request)


def _get_sampling_plan(workspace: Workspace, state: ViewState) -> SamplingPlan | None:
    """Return the plan, or None while the row variances are being computed in the background."""
    model, observable = workspace.model, get_kinetic_observable(workspace, state)
    spectrum = get_padded_spectrum(workspace, state, model)
    variances = compute_or_stream(workspace, compute_row_variances, model, observable, spectrum)
    if variances is None:
        return None
    if not 0 < variances.sum() < np.inf:
        raise MissingDataError(f"More sampling has no effect on {format_observable(observable)} that can be predicted.")
    counts = get_effective_counts(workspace, state)
    advice = SamplingAdvice(model.labels, variances, counts, SAMPLES_PER_RUN.get_value(workspace, state))
    return build_sampling_plan(advice, RUN_COUNT.get_value(workspace, state))


def _list_ranked_states(plan: SamplingPlan) -> Array:
    """Return the indices of the states to list, in descending order of variance reduction."""
    return plan.advice.ranking[: max(_MAX_LISTED_STATES, np.count_nonzero(plan.runs))]


def _format_error(error: float, observable: KineticObservable) -> str:
    return format_percent(error) if observable.is_logarithmic else format_number(error, 3)


def _build_advice_panel(workspace: Workspace, state: ViewState, plan: SamplingPlan, ranked: Array) -> Panel:
    advice = plan.advice
    labels, reductions = advice.labels[ranked], advice.relative_reductions[ranked]
    columns = [
        Column("state", labels.astype(str)),
        Column("runs", plan.runs[ranked], ",d"),
        Column("gain", reductions, ".1%", show_bars=True),
        Column("samples", advice.effective_counts[ranked], ",.0f"),
    ]
    row = state.get_index(_ADVICE_RANK, len(ranked))
    cursor_axis = CursorAxis(_ADVICE_RANK, np.arange(len(ranked)), row, state_indices=ranked)
    hint = "; f lists frames" if workspace.has_frames else ""
    cursor = Cursor(f"a run in {labels[row]}: variance −{reductions[row]:.1%}{hint}", y=cursor_axis)
    controls = (*_CONTROLS, *list_count_controls(workspace))
    return Panel("advice", "Sample next", Table(columns), _ADVICE_HELP, cursor, controls)


def _build_error_panel(state: ViewState, plan: SamplingPlan, observable: KineticObservable) -> Panel:
    scale, label = (100, "error (%)") if observable.is_logarithmic else (1, "error")
    series = [
        Series("line", plan.budgets, scale * plan.uniform_errors, "even", ColorRole.OTHER),
        Series("line", plan.budgets, scale * plan.advised_errors, "advised"),
    ]
    cursor_axis = state.make_cursor_axis(_BUDGET_INDEX, plan.budgets, default=len(plan.budgets) - 1)
    advised, uniform = (
        _format_error(errors[cursor_axis.index], observable) for errors in (plan.advised_errors, plan.uniform_errors)
    )
    cursor = Cursor(f"{format_count(int(cursor_axis.position), 'run')}: {advised}, even {uniform}", x=cursor_axis)
    chart = Plot(Axis("new runs", integer_ticks=True), Axis(label), series)
    return Panel("payoff", f"Error of {format_observable(observable)}", chart, _ERROR_HELP, cursor)


def _build_variance_panel(workspace: Workspace, state: ViewState, plan: SamplingPlan) -> Panel:
    cursor_axis = make_state_cursor_axis(workspace, state)
    before, after = (100 * fractions for fractions in plan.variance_fractions)
    series = [
        Series("bars", cursor_axis.positions, before, "now", ColorRole.COUNTED),
        Series("bars", cursor_axis.positions, after, "after"),
    ]
    label = workspace.base.labels[cursor_axis.index]
    cursor = Cursor(
        f"state {label}: {before[cursor_axis.index]:.1f}% now, {after[cursor_axis.index]:.1f}% after", x=cursor_axis
    )
    chart = Plot(make_state_axis(workspace), Axis("variance (% of now)"), series)
    return Panel("shares", "Where the error comes from", chart, _VARIANCE_HELP, cursor, full_width=True)
