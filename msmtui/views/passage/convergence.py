"""The `convergence` subview: each estimate against the trajectory length (Fujisaki and others, Fig. 3) and the lag."""

from typing import NamedTuple

import numpy as np

from engine.core.errors import MissingDataError
from engine.passage.convergence import MFPTScan, choose_scan_lags, scan_mfpts_by_lag, scan_mfpts_by_length
from engine.passage.estimates import MODEL_KEYS
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Plot, ReferenceLine, Series, TextBlock
from msmtui.views.base.state import ViewState
from msmtui.views.passage.panels import ESTIMATE_STYLES
from msmtui.views.passage.results import PassageResults, get_count_estimator, get_passage_results
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import IndexKey, make_index_key
from msmtui.workspace.workspace import Workspace


class _ScanVariable(NamedTuple):
    name: str
    cursor_key: IndexKey
    label: str
    log: bool
    help: str


_LENGTH = _ScanVariable(
    "length",
    make_index_key("passage-length"),
    "length used",
    False,
    "Each estimate from the first part of every trajectory only. One that still drifts at the right has not converged. "
    "After Fig. 3 of Fujisaki and others, Life 12, 1188 (2022).",
)
_LAG = _ScanVariable(
    "lag",
    make_index_key("passage-lag"),
    "lag",
    True,
    "Each estimate with the counts taken at other lags. Counted times use every frame and do not depend on the lag. "
    "A model at a long lag misses quick visits to B, and so overestimates; at a short one, coarse states let it "
    "cross too easily.",
)


def build_page(workspace: Workspace, state: ViewState) -> Page:
    results = get_passage_results(workspace, state)
    if (data := results.passage_data) is None:
        raise MissingDataError("Estimates against length and lag need trajectories.")
    estimator, lags = get_count_estimator(workspace), choose_scan_lags(workspace.lag, data.trajectories.max_length)
    scans = {
        _LENGTH: workspace.get_stream(scan_mfpts_by_length, data, estimator).value,
        _LAG: workspace.get_stream(scan_mfpts_by_lag, data, lags, estimator).value,
    }
    panels = [
        _build_scan_panel(results, state, variable, scan, on_entry)
        for on_entry in (True, False)
        for variable, scan in scans.items()
    ]
    output = {
        f"against_{variable.name}": _serialize_scan(workspace, variable, scan)
        for variable, scan in scans.items()
        if scan
    }
    return Page(panels, _format_summary(scans[_LENGTH], scans[_LAG]), output)


def _build_scan_panel(
    results: PassageResults, state: ViewState, variable: _ScanVariable, scan: MFPTScan | None, on_entry: bool
) -> Panel:
    workspace, converter = results.workspace, results.workspace.time_converter
    panel_id = f"{variable.name}-{'entry' if on_entry else 'anywhere'}"
    title = f"By {variable.name}, {'on entering A' if on_entry else 'anywhere in A'}"
    keys = [key for key, style in ESTIMATE_STYLES.items() if style.on_entry == on_entry]
    if scan is None or not any(np.isfinite(scan.times[key]).any() for key in keys):
        return Panel(
            panel_id, title, TextBlock([results.base_estimates[keys[-1]].reason or "Estimating…"]), variable.help
        )
    x, times = converter.to_time(scan.points.astype(float)), {key: converter.to_time(scan.times[key]) for key in keys}
    series = [
        Series("line", x, times[key], "base", ColorRole.BASE)
        if workspace.edits and key in MODEL_KEYS
        else Series("line", x, times[key], ESTIMATE_STYLES[key].title, ESTIMATE_STYLES[key].color)
        for key in reversed(keys)
    ]
    if workspace.edits and np.isfinite(edited := results.edited_estimates[keys[0]].frames):
        series.append(Series("line", x, np.full(len(x), converter.to_time(edited)), "edited", ColorRole.MODEL))
    lines = [ReferenceLine("x", converter.to_time(float(workspace.lag)))] if variable is _LAG else []
    x_axis, y_axis = (Axis(f"{label} ({converter.unit})", variable.log) for label in (variable.label, "MFPT"))
    axis = state.make_cursor_axis(variable.cursor_key, x, default=len(x) - 1)
    values = ", ".join(f"{ESTIMATE_STYLES[key].title} {format_number(times[key][axis.index], 3)}" for key in keys)
    cursor = Cursor(f"{converter.format_time(scan.points[axis.index], 3)}: {values}", x=axis)
    return Panel(panel_id, title, Plot(x_axis, y_axis, series, lines), variable.help, cursor)


def _format_summary(by_length: MFPTScan | None, by_lag: MFPTScan | None) -> str:
    if by_length is None or by_lag is None:
        return "Estimating from parts of the trajectories, and at other lags…"
    if np.isnan(ratio := by_lag.compute_range_ratio("markov_entry")):
        return "A and B are not connected at any of these lags."
    lag_effect = f"Across lags the model's time changes {format_number(ratio, 2)}-fold."
    if np.isnan(drift := by_length.compute_drift("non_markov")):
        return f"Half of the data gives no history-labeled time. {lag_effect}"
    return f"Past half of the data the history-labeled time stays within {drift:.0%} of its last value. {lag_effect}"


def _serialize_scan(workspace: Workspace, variable: _ScanVariable, scan: MFPTScan) -> dict[str, object]:
    to_time = workspace.time_converter.to_time
    return {
        f"{variable.name}s": to_time(scan.points),
        "mfpt": {key: to_time(times) for key, times in scan.times.items()},
    }
