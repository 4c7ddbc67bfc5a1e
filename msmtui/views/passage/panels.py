"""The panels that the Passage subviews share: the distributions, the table of estimates, and values by state."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.passage.distribution import PassageTimeDistribution
from engine.passage.estimates import MODEL_KEYS, PassageData
from engine.passage.first_passage_problem import FirstPassageProblem
from msmtui.charts.page import Panel
from msmtui.charts.spec import ColorRole, Column, Series, Table, TextBlock
from msmtui.views.base.state import ViewState
from msmtui.views.passage.controls import AXIS, START
from msmtui.views.passage.results import IntervalBounds, PassageResults
from msmtui.views.shared.passage_histogram import (
    NO_PATH_MESSAGE,
    DistributionCurve,
    build_model_curves,
    plot_distributions,
)
from msmtui.workspace.formatting import format_interval, format_number
from msmtui.workspace.time_converter import TimeConverter

_DISTRIBUTIONS_HELP = (
    "How long passages from A to B take, by the Markov model, by history labels, and as counted in the trajectories. "
    "Equal areas are equal shares of the passages, and the vertical lines are the means. If the model is right, its "
    "curve follows the counted one. Edits move the model's curve alone.\n\n"
    "All curves start alike: on entering A after B, or anywhere in A. History labels give the first kind only. "
    "After Fig. 2 of Fujisaki and others, Life 12, 1188 (2022)."
)
_ESTIMATES_HELP = (
    "Mean first-passage times from A to B. Compare only those that start alike.\n\n"
    "On entering A after B: the Markov model's (markov_entry, the inverse of path theory's rate); that of a chain "
    "whose states remember which set was visited last (non_markov); the mean of the passages in the trajectories "
    "(observed); and that of a model on the core last visited (core_set).\n\n"
    "Anywhere in A: the model's, from equilibrium (markov); and the mean from every frame in A (naive).\n\n"
    "The 95% intervals come from reweighting blocks of whole round trips, or without trajectories from the posterior "
    "of the counts. They belong to the unedited model. After Fujisaki and others, Life 12, 1188 (2022)."
)


class EstimateStyle(NamedTuple):
    title: str
    color: ColorRole
    on_entry: bool  # whether the passages start on entering A, and not from equilibrium in it


# In display order, by the key of the estimate. The first three are directly comparable.
ESTIMATE_STYLES = {
    "markov_entry": EstimateStyle("model", ColorRole.MODEL, True),
    "non_markov": EstimateStyle("history", ColorRole.HISTORY, True),
    "observed": EstimateStyle("counted", ColorRole.COUNTED, True),
    "core_set": EstimateStyle("cores", ColorRole.OTHER, True),
    "markov": EstimateStyle("model", ColorRole.MODEL, False),
    "naive": EstimateStyle("counted", ColorRole.COUNTED, False),
}


class _TableRow(NamedTuple):
    title: str
    color: ColorRole
    frames: float | None = None
    bounds: tuple[float, float] | None = None
    key: str = ""


def build_distributions_panel(results: PassageResults, state: ViewState, title: str) -> Panel:
    """Overlay the directly counted, the history-augmented and the MSM distribution (Fujisaki and others, Fig. 2)."""
    workspace = results.workspace
    log, on_entry = AXIS.get_value(workspace, state) == "log", START.get_value(workspace, state) == "entry"
    suffix = ", fixed" if workspace.edits else ""
    curves: list[DistributionCurve] = []
    if data := results.passage_data:
        with suppress(InputError):
            direct = workspace.get_cached(PassageData.compute_direct_distribution, data, on_entry, log)
            curves.append(DistributionCurve(f"counted{suffix}", ColorRole.COUNTED, direct, 1, filled=True))
        with suppress(InputError):
            if on_entry:
                history = workspace.get_cached(_compute_history_distribution, data, workspace.lag, log)
                curves.append(DistributionCurve(f"history{suffix}", ColorRole.HISTORY, history, workspace.lag))
    try:
        problems = [results.get_problem(model, on_entry) for model in (workspace.base, workspace.model)]
        base, edited = (workspace.get_cached(_compute_distribution, problem, log) for problem in problems)
        curves += build_model_curves(workspace, base, edited, filled=not curves)
        empty_message = NO_PATH_MESSAGE
    except InputError as error:
        empty_message = str(error)
    controls = [AXIS.name, START.name]
    if not any(curve.distribution.probabilities.any() for curve in curves):
        return Panel("histograms", title, TextBlock([empty_message]), _DISTRIBUTIONS_HELP, controls=controls)
    plot, cursor = plot_distributions(workspace.time_converter, state, curves, log)
    return Panel("histograms", title, plot, _DISTRIBUTIONS_HELP, cursor, controls)


def _compute_distribution(problem: FirstPassageProblem, log: bool) -> PassageTimeDistribution:
    return problem.compute_distribution(problem.choose_edges(log))


def _compute_history_distribution(data: PassageData, lag: int, log: bool) -> PassageTimeDistribution:
    return _compute_distribution(data.fit_history_model(lag).build_problem(), log)


def build_estimates_panel(results: PassageResults, bounds: IntervalBounds, controls: list[str]) -> Panel:
    converter = results.workspace.time_converter
    rows = [
        _TableRow("Entering A", ColorRole.GUIDE),
        *_list_table_rows(results, bounds, on_entry=True),
        _TableRow("Anywhere", ColorRole.GUIDE),
        *_list_table_rows(results, bounds, on_entry=False),
    ]
    times = ["" if row.frames is None else format_number(converter.to_time(row.frames)) for row in rows]
    columns = [
        Column("estimate", [row.title for row in rows], colors=[row.color for row in rows]),
        Column(converter.unit, times),
    ]
    if bounds:
        columns.append(Column("95% interval", [_format_bounds(converter, row.bounds) for row in rows]))
    columns.append(Column("key", [row.key for row in rows], colors=[ColorRole.GUIDE] * len(rows)))
    return Panel("estimates", "Mean passage time", Table(columns), _ESTIMATES_HELP, controls=controls)


def _format_bounds(converter: TimeConverter, bounds: tuple[float, float] | None) -> str:
    return format_interval(converter.to_time(bounds[0]), converter.to_time(bounds[1])) if bounds else ""


def _list_table_rows(results: PassageResults, bounds: IntervalBounds, on_entry: bool) -> list[_TableRow]:
    base, edited = results.base_estimates, results.edited_estimates
    rows = []
    for key, style in ESTIMATE_STYLES.items():
        if style.on_entry != on_entry or key not in base:
            continue
        if results.workspace.edits and key in MODEL_KEYS:
            rows.append(_TableRow(" edited", ColorRole.MODEL, edited[key].frames, key=key))
            rows.append(_TableRow(" base", ColorRole.BASE, base[key].frames, bounds.get(key)))
        else:
            rows.append(_TableRow(f" {style.title}", style.color, base[key].frames, bounds.get(key), key))
    return rows


def build_state_series(values: Array, base_values: Array | None, source: Array, target: Array) -> list[Series]:
    """Return one point for each state, colored by its set, over the points of `base_values` if there are any."""
    indices = np.arange(len(values))
    groups = (
        (~(source | target), "between", ColorRole.MODEL),
        (source, "A", ColorRole.SET_A),
        (target, "B", ColorRole.SET_B),
    )
    series = [Series("points", indices[mask], values[mask], name, color) for mask, name, color in groups if mask.any()]
    return series if base_values is None else [Series("points", indices, base_values, "base", ColorRole.BASE), *series]
