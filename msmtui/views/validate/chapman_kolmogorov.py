"""The `ck` subview: the Chapman-Kolmogorov test on macrostates, with intervals and a verdict."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from engine.core.arrays import Array
from engine.data.dataset import Dataset
from engine.discretization.macrostates import MacrostatePartition
from engine.estimation.estimator import Estimator
from engine.models.markov_model import MarkovModel
from engine.validation.chapman_kolmogorov import (
    CK_ABSOLUTE_TOLERANCE,
    CK_RELATIVE_TOLERANCE,
    CKCurves,
    CKTest,
    CKVerdict,
    compute_ck_curves,
    compute_set_probabilities,
)
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, Series, Table
from msmtui.views.base.state import ViewState
from msmtui.views.shared.macrostates import MACROSTATES
from msmtui.views.validate.macrostates import get_macrostate_cursor
from msmtui.workspace.intervals import get_interval, get_intervals_by_lag
from msmtui.workspace.macrostates import get_macrostates
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.time_converter import TimeConverter
from msmtui.workspace.workspace import Workspace

_TIME = make_index_key("ck-time")
_MAX_CURVES = 4
_CONTROLS = (MACROSTATES.name,)
_COLORS = {CKVerdict.PASSES: ColorRole.GOOD, CKVerdict.UNDECIDED: ColorRole.GUIDE, CKVerdict.FAILS: ColorRole.WARNING}
_HELP = """Start at equilibrium within a macrostate. Lines are the chance of being in each macrostate later, as the \
model predicts it by taking many lags. Points are the same chance from a model estimated at that longer lag. They \
agree if the dynamics are Markovian. Bands and bars are 95% intervals.

Macrostates are fuzzy, so a curve need not start at 1 or 0. Edits play no part here."""
_VERDICT_HELP = f"""A start passes if no point is off its line by more than {CK_ABSOLUTE_TOLERANCE}, nor by more than \
{CK_RELATIVE_TOLERANCE:.0%} of how far the prediction has moved. It fails if one is, and the intervals there do not \
overlap. If they do, the data are too few to tell. These limits are our choice.

A failure calls for a longer lag, or better states."""

type _SetPair = tuple[int, int]  # the indices of an initial and a final macrostate


@dataclass(frozen=True, eq=False)
class _Results:
    test: CKTest
    partition: MacrostatePartition
    converter: TimeConverter
    is_sampling: bool  # Until the intervals are complete, any verdict but a pass is provisional.

    @property
    def times(self) -> Array:
        return self.converter.to_time(self.test.times)

    @property
    def final_verdicts(self) -> list[CKVerdict | None]:
        verdicts = self.test.verdicts
        return [None if self.is_sampling and verdict != CKVerdict.PASSES else verdict for verdict in verdicts]

    @property
    def verdict_labels(self) -> list[str]:
        return [verdict.value if verdict else "sampling…" for verdict in self.final_verdicts]


def build_page(workspace: Workspace, state: ViewState) -> Page:
    results = _get_results(workspace)
    test, names = results.test, results.partition.names
    macrostate_axis = get_macrostate_cursor(state, results.partition)
    time_axis = state.make_cursor_axis(_TIME, results.times, len(test.times) - 1)
    selected = macrostate_axis.index
    others = sorted(set(range(len(names))) - {selected}, key=lambda final: -test.predicted[-1, selected, final])
    plotted = range(min(len(names), _MAX_CURVES)) if selected < _MAX_CURVES else [*range(_MAX_CURVES - 1), selected]
    survival_pairs = [(index, index) for index in plotted]
    exit_pairs = [(selected, final) for final in others[:_MAX_CURVES]]

    def build_curves_panel(panel_id: str, title: str, pairs: list[_SetPair], readout_pair: _SetPair) -> Panel:
        cursor = Cursor(_format_readout(results, time_axis.index, *readout_pair), x=time_axis)
        return Panel(panel_id, title, _plot_curves(results, pairs), _HELP, cursor, _CONTROLS)

    cursor = Cursor(f"from {names[selected]}: {results.verdict_labels[selected]}", y=macrostate_axis)
    panels = [
        build_curves_panel("ck-staying", "Staying in a macrostate", survival_pairs, (selected, selected)),
        build_curves_panel("ck-leaving", f"Leaving {names[selected]}", exit_pairs, exit_pairs[0]),
        Panel("ck-verdicts", "Verdicts", _build_table(results), _VERDICT_HELP, cursor, _CONTROLS, full_width=True),
    ]
    summary = " ".join([_format_summary(results), *_describe_problems(results)])
    return Page(panels, summary, _serialize_results(results), details=[results.partition.note], is_verdict=True)


def _get_results(workspace: Workspace) -> _Results:
    partition = get_macrostates(workspace)
    curves = workspace.get_cached(_compute_curves, workspace.base, partition, workspace.data, workspace.estimator)
    pending_count = len(workspace.cache.pending_streams)
    predicted = get_interval(workspace, compute_set_probabilities, curves.sets, curves.multiples)
    lags = reversed(curves.fitted_lags)
    estimated = get_intervals_by_lag(workspace, lags, compute_set_probabilities, curves.sets, (1,))
    is_sampling = len(workspace.cache.pending_streams) > pending_count
    return _Results(curves.with_intervals(predicted, estimated), partition, workspace.time_converter, is_sampling)


def _compute_curves(base: MarkovModel, partition: MacrostatePartition, data: Dataset, estimator: Estimator) -> CKCurves:
    return compute_ck_curves(base, partition.memberships, data, estimator)


def _plot_curves(results: _Results, pairs: Sequence[_SetPair]) -> Plot:
    test, names, times = results.test, results.partition.names, results.times
    lines, points = [], []
    for initial, final in pairs:
        entry = (slice(None), initial, final)
        name = names[final] if initial == final else f"to {names[final]}"
        predicted_bounds = test.predicted_low[entry], test.predicted_high[entry]
        estimated_bounds = test.estimated_low[entry], test.estimated_high[entry]
        lines.append(Series("line", times, test.predicted[entry], "", final, *predicted_bounds))
        points.append(Series("points", times, test.estimated[entry], name, final, *estimated_bounds))
    x_axis = Axis(f"time ({results.converter.unit}); line: model, points: data")
    return Plot(x_axis, Axis("probability"), [*lines, *points])


def _format_readout(results: _Results, time_index: int, initial: int, final: int) -> str:
    test, names, entry = results.test, results.partition.names, (time_index, initial, final)
    values = f"model {test.predicted[entry]:.3f}, data {test.estimated[entry]:.3f}".replace("nan", "none")
    return f"{names[initial]}→{names[final]} at {results.converter.format_time(test.times[time_index])}: {values}"


def _build_table(results: _Results) -> Table:
    test, names = results.test, results.partition.names
    time_indices, initials, finals = entries = test.locate_max_deviations()
    colors = [_COLORS[verdict] if verdict else None for verdict in results.final_verdicts]
    return Table(
        [
            Column("start", names, colors=initials.tolist()),
            Column("verdict", results.verdict_labels, colors=colors),
            Column("largest miss", test.deviations[entries], ".3f"),
            Column("in", [names[final] for final in finals]),
            Column(f"at ({results.converter.unit})", results.times[time_indices]),
            Column("model", test.predicted[entries], ".3f"),
            Column("data", test.estimated[entries], ".3f"),
        ]
    )


def _format_summary(results: _Results) -> str:
    test = results.test
    lag, deviation = results.converter.format_time(test.lag), f"{test.deviations.max():.2g}"
    if test.verdict == CKVerdict.PASSES:
        max_time = results.converter.format_time(test.times[-1])
        return f"The model passes at a lag of {lag}: out to {max_time} it predicts the data within {deviation}."
    if results.is_sampling:
        return f"The model misses the data by up to {deviation}. Sampling intervals, to see whether that is noise…"
    if test.verdict == CKVerdict.UNDECIDED:
        return f"Undecided at a lag of {lag}: it misses by up to {deviation}, which may be noise."
    return f"The model fails at a lag of {lag}: it misses the data by up to {deviation}. Try a longer lag."


def _describe_problems(results: _Results) -> list[str]:
    """Return one sentence for each distinct problem, with the lags that it affects."""
    lags_by_problem = defaultdict(list)
    for lag, problem in zip(results.test.times, results.test.problems, strict=True):
        if problem:
            lags_by_problem[problem].append(results.converter.format_time(lag))
    return [f"At {', '.join(lags)}: {problem}." for problem, lags in lags_by_problem.items()]


def _serialize_results(results: _Results) -> dict[str, object]:
    test = results.test
    return {
        "verdict": test.verdict.value,
        "verdicts": results.verdict_labels,
        "macrostates": results.partition.names,
        "sets": results.partition.sets,
        "times": results.times,
        "predicted": test.predicted,
        "predicted_low": test.predicted_low,
        "predicted_high": test.predicted_high,
        "estimated": test.estimated,
        "estimated_low": test.estimated_low,
        "estimated_high": test.estimated_high,
        "problems": test.problems,
    }
