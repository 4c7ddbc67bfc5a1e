"""The `timescales` subview: implied timescales against the lag, which fill in as they are computed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_count
from engine.core.progress import report_progress
from engine.data.dataset import Dataset
from engine.estimation.estimator import Estimator
from engine.validation.lag_scan import LagScan, LagScanRow, compute_padded_timescales, iter_lag_scan
from engine.validation.lag_selection import MAX_TIMESCALE_GROWTH, LagChoice
from engine.validation.refitting import FitProblem
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel, build_placeholder_page
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, ReferenceLine, Series, Table, TextBlock
from msmtui.views.base.actions import Action, ActionResult
from msmtui.views.base.parameters import Parameter, make_int_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.shared.axes import make_timescale_axis
from msmtui.views.shared.selection import MODE, MODES
from msmtui.workspace.formatting import append_interval
from msmtui.workspace.intervals import get_interval_sampler, get_intervals_by_lag, is_sampling_refused
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_SELECTED_LAG = make_index_key("scanned-lag")
_MAX_LAG_COUNT = 200
_TITLE = "Implied timescales"
_CONTROLS = ("curves", "lags")
_REMARK_COLORS = {"suggested": ColorRole.GOOD, "in use": ColorRole.MODEL}
_HELP = f"""Each line is one mode's timescale, −lag / ln|λ|, from a model estimated at that lag. Where the dynamics \
are Markovian it does not depend on the lag. Bands are 95% intervals; where they would hide each other only the \
selected mode has one (, and . select). Below the diagonal a process is over within one lag, and is not resolved.

The suggested lag is the shortest of 1, 2, 5, 10... frames from which the slow timescales grow by less than \
{MAX_TIMESCALE_GROWTH:.0%}, both at the next lag and at all up to a tenth of the slowest timescale.

Enter adopts the lag under the cursor in every view. Edits play no part here."""
_TABLE_HELP = """One row a lag. A lag that gives no model says why, and the scan goes on. "States" and "frames" are \
those in the largest connected set. "Oscillates" means that eigenvalue 1 or 2 is negative or complex. "Interval \
failed" means that the solve of one sample failed, so that lag has no band."""
_ADVICE_BY_CONVERGENCE = {
    True: "A shorter lag resolves faster processes, but underestimates the slow ones. Check it in the next subview.",
    False: "No lag is clearly Markovian, so take the timescales as lower bounds. More or better states may help.",
}


@dataclass(frozen=True, eq=False)
class _Results:
    """The scan so far. The arrays are in the user's time unit."""

    rows: Sequence[LagScanRow]
    lags: Array
    timescales: Array  # (lags, modes)
    low: Array
    high: Array
    suggestion: LagChoice | None  # None until the scan is complete
    interval_errors: Mapping[int, str]  # by lag, where the solve of a sample failed
    has_bands: bool  # whether any lag has an interval, or may still get one


def build_page(workspace: Workspace, state: ViewState) -> Page:
    results = _get_results(workspace, state)
    if results is None:
        return build_placeholder_page("timescales", _TITLE, "Estimating a model at each lag", _HELP, _CONTROLS)
    lag_axis = _make_lag_cursor(workspace, state, results)
    row_axis = CursorAxis(lag_axis.key, np.arange(len(results.rows)), lag_axis.index)
    readout = _format_readout(workspace, results, lag_axis.index)
    plot = _plot_timescales(workspace, results, CURVES.get_value(workspace, state), state[MODE.key] or 1)
    panels = [
        Panel("timescales", _TITLE, plot, _HELP, Cursor(readout, x=lag_axis), _CONTROLS, full_height=True),
        Panel("lags", "Lags", _build_table(workspace, results), _TABLE_HELP, Cursor(readout, y=row_axis), _CONTROLS),
        Panel("reading", "Choosing a lag", _build_advice(workspace, results), _HELP),
    ]
    return Page(panels, _format_summary(workspace, results), _serialize_results(workspace, results), is_verdict=True)


def _get_results(workspace: Workspace, state: ViewState) -> _Results | None:
    """Return None until the first lag is scanned."""
    if not workspace.has_frames:
        raise MissingDataError(
            "Testing the lag needs trajectories, and this input has only a matrix, so ask its maker for them. "
            "Meanwhile Sloppiness shows whether small errors would change it. "
            "Its macrostates are in the next subview (v, or --show macrostates)."
        )
    count = max(CURVES.get_value(workspace, state), MODES.get_value(workspace, state) - 1)
    lags = tuple(LAGS.get_value(workspace, state))
    stream = workspace.get_stream(_accumulate_rows, workspace.data, lags, count, workspace.estimator)
    if not stream.value:
        return None
    scan = LagScan(stream.value, get_interval_sampler(workspace))
    nearest_first = sorted(scan.usable_lags, key=lambda lag: abs(np.log(lag / workspace.lag)))
    intervals = get_intervals_by_lag(workspace, nearest_first, compute_padded_timescales, count) if stream.done else {}
    has_bands = get_interval_sampler(workspace).is_enabled and not (
        stream.done and is_sampling_refused(workspace, nearest_first, compute_padded_timescales, count)
    )
    to_time = workspace.time_converter.to_time
    low, high = scan.stack_bounds(intervals)
    return _Results(
        scan.rows,
        to_time(scan.lags),
        to_time(scan.timescales),
        to_time(low),
        to_time(high),
        workspace.suggested_lag if stream.done else workspace.lag_choice,
        {lag: interval.error for lag, interval in intervals.items() if interval.error},
        has_bands,
    )


def _accumulate_rows(
    data: Dataset, lags: tuple[int, ...], timescale_count: int, estimator: Estimator
) -> Iterator[tuple[LagScanRow, ...]]:
    rows: tuple[LagScanRow, ...] = ()
    for row in iter_lag_scan(data, lags or None, timescale_count, estimator):
        report_progress("Scanning lags", len(rows) / len(lags) if lags else None)
        rows = (*rows, row)
        yield rows


def _make_lag_cursor(workspace: Workspace, state: ViewState, results: _Results) -> CursorAxis:
    nearest = np.abs(np.log(results.lags / workspace.time_converter.to_time(workspace.lag))).argmin()
    return state.make_cursor_axis(_SELECTED_LAG, results.lags, int(nearest))


def _plot_timescales(workspace: Workspace, results: _Results, curve_count: int, selected_mode: int) -> Plot:
    converter, order = workspace.time_converter, np.argsort(results.lags)
    lags, low, high = results.lags[order], results.low[order], results.high[order]
    timescales = results.timescales[order, :curve_count]
    mode_count = timescales.shape[1]
    kind: Literal["line", "points"] = "line" if len(lags) > 1 else "points"
    series = [Series("line", lags, lags, "= lag", ColorRole.GUIDE)]
    # If most bands would cover the next curve, only the selected mode has one.
    bands_overlap = (high[:, 1:mode_count] > timescales[:, :-1]).sum() > timescales[:, 1:].size / 2
    for index, curve in enumerate(timescales.T):
        has_band = not bands_overlap or index + 1 == np.clip(selected_mode, 1, mode_count)
        band = (low[:, index], high[:, index]) if has_band else (None, None)
        series.append(Series(kind, lags, curve, f"mode {index + 1}", index, *band))
    labels = {workspace.lag: "in use"} | ({results.suggestion.lag: "suggested"} if results.suggestion else {})
    lines = [ReferenceLine("x", converter.to_time(lag), label, _REMARK_COLORS[label]) for lag, label in labels.items()]
    y_axis = make_timescale_axis(converter, limits=_choose_limits(timescales))
    return Plot(Axis(f"lag ({converter.unit})", log=True), y_axis, series, lines)


def _choose_limits(timescales: Array) -> tuple[float, float] | None:
    """Ignore the intervals, which one state with few exits can stretch over many decades."""
    plottable = timescales[np.isfinite(timescales) & (timescales > 0)]
    return (plottable.min() / 1.5, plottable.max() * 2) if plottable.size else None


def _build_table(workspace: Workspace, results: _Results) -> Table:
    unit = workspace.time_converter.unit
    remarks = [_format_remark(workspace, results, row) for row in results.rows]
    timescales = [Column(f"t{mode} ({unit})", values) for mode, values in enumerate(results.timescales.T, start=1)]
    return Table(
        [
            Column(f"lag ({unit})", results.lags),
            timescales[0],
            Column("note", remarks, colors=[_REMARK_COLORS.get(remark, ColorRole.WARNING) for remark in remarks]),
            *timescales[1:2],
            Column("states", [row.n_states for row in results.rows]),
            Column("frames", [row.frame_fraction for row in results.rows], ".1%"),
            *timescales[2:],
        ]
    )


def _format_remark(workspace: Workspace, results: _Results, row: LagScanRow) -> str:
    if row.problem:
        return row.problem.value
    if row.lag in results.interval_errors:
        return FitProblem.INTERVAL_FAILED.value
    if results.suggestion and row.lag == results.suggestion.lag:
        return "suggested"
    if row.lag == workspace.lag:
        return "in use"
    return "oscillates" if row.oscillating[:2].any() else ""


def _format_readout(workspace: Workspace, results: _Results, index: int) -> str:
    row, format_time = results.rows[index], workspace.time_converter.format_time
    if row.problem:
        return f"lag {format_time(row.lag)}: {row.problem}"
    text = f"lag {format_time(row.lag)}: t1 {format_time(row.timescales[0])}"
    if row.lag in results.interval_errors:
        return f"{text}, {FitProblem.INTERVAL_FAILED}"
    return append_interval(text, results.low[index, 0], results.high[index, 0], label="")


def _build_advice(workspace: Workspace, results: _Results) -> TextBlock:
    format_time, sampler = workspace.time_converter.format_time, get_interval_sampler(workspace)
    fields = [("in use", format_time(workspace.lag))]
    if results.has_bands:
        fields.append(("bands", f"95%, from {sampler.count:,} {sampler.method}"))
    if results.suggestion is None:
        return TextBlock(fields=fields)
    fields.insert(1, ("suggested", format_time(results.suggestion.lag)))
    return TextBlock([_ADVICE_BY_CONVERGENCE[results.suggestion.is_converged]], fields)


def _format_summary(workspace: Workspace, results: _Results) -> str:
    if (suggestion := results.suggestion) is None:
        return f"Scanning lags: {len(results.rows)} so far…"
    format_time = workspace.time_converter.format_time
    current = "It is in use." if suggestion.lag == workspace.lag else f"In use: {format_time(workspace.lag)}."
    return f"The suggested lag is {format_time(suggestion.lag)}: {suggestion.reason}. {current}"


def _serialize_results(workspace: Workspace, results: _Results) -> dict[str, object]:
    rows, suggestion, sampler = results.rows, results.suggestion, get_interval_sampler(workspace)
    return {
        "lags": results.lags,
        "lag_frames": [row.lag for row in rows],
        "timescales": results.timescales,
        "timescales_low": results.low,
        "timescales_high": results.high,
        "intervals": f"95%, from {sampler.count} {sampler.method}" if results.has_bands else None,
        "oscillating": [row.oscillating[: results.timescales.shape[1]] for row in rows],
        "n_states": [row.n_states for row in rows],
        "share_of_frames": [row.frame_fraction for row in rows],
        "problems": [row.problem for row in rows],
        "interval_problems": [results.interval_errors.get(row.lag) for row in rows],
        "suggested_lag": workspace.time_converter.to_time(suggestion.lag) if suggestion else None,
        "suggested_reason": suggestion.reason if suggestion else None,
        "levels_off": suggestion.is_converged if suggestion else None,
    }


def _parse_lags(workspace: Workspace, text: str) -> list[int]:
    tokens = [token.strip() for token in re.split(r"[,;]|\s+(?=[\d.])", text) if token.strip()]
    if not 0 < len(tokens) <= _MAX_LAG_COUNT:
        raise InputError(f"--lags takes 1 to {_MAX_LAG_COUNT} lags, such as 1,2,5 or 1ns,2ns, not {len(tokens):,}.")
    return list(dict.fromkeys(workspace.time_converter.parse_frames(token, "--lags") for token in tokens))


def _set_lag(workspace: Workspace, lag: int) -> ActionResult:
    updated = workspace.with_settings(lag=lag)
    # Raises if this lag has no model, or if an edit does not apply to it.
    _ = updated.model if updated.has_transition_matrix else updated.kinetic_model
    return ActionResult(updated, message=f"The lag is now {workspace.time_converter.format_time(lag)} in every view.")


def _use_selected_lag(workspace: Workspace, state: ViewState) -> ActionResult:
    if (results := _get_results(workspace, state)) is None:
        raise InputError("No lag has been scanned yet.")
    return _set_lag(workspace, results.rows[_make_lag_cursor(workspace, state, results).index].lag)


def _use_suggested_lag(workspace: Workspace, _: ViewState) -> ActionResult:
    return _set_lag(workspace, workspace.suggested_lag.lag)


LAGS: Parameter[Sequence[int]] = Parameter(
    "lags",
    "lags",
    "The lags to scan, in frames or time: 1,2,5 or 1ns,2ns. Default: 1, 2, 5, 10... up to the slowest timescale.",
    default=(),
    parse=_parse_lags,
    format_value=lambda lags: format_count(len(lags), "given", "given") if lags else "automatic",
    serialize=lambda lags: ",".join(map(str, lags)),
    value_type=list[int],
)
CURVES = make_int_parameter("curves", "curves", "How many timescales to draw. Default: 4.", default=4, low=1, high=9)
_PANELS = ("timescales", "lags", "reading")
ACTIONS = (
    Action("adopt-lag", "enter", "Use the lag under the cursor everywhere", _use_selected_lag, "use lag", _PANELS),
    Action("adopt-suggested-lag", "g", "Use the suggested lag everywhere", _use_suggested_lag, "suggested", _PANELS),
)
