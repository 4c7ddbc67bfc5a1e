"""Overlaid histograms of first-passage times, with reference lines at their means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.passage.distribution import PassageTimeDistribution
from engine.passage.first_passage_problem import compute_passage_distribution
from msmtui.charts.page import Cursor, Panel
from msmtui.charts.spec import Axis, ColorRole, Plot, ReferenceLine, Series, TextBlock
from msmtui.views.base.state import ViewState
from msmtui.views.shared.state_sets import format_set_pair, get_selected_sets
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.time_converter import TimeConverter
from msmtui.workspace.workspace import Workspace

NO_PATH_MESSAGE = "No path leads from A to B. Press x to swap them."
_SELECTED_TIME = make_index_key("passage-time")
_LOG_AXIS_QUANTILES = (0.004, 0.999)  # the range of a logarithmic time axis
_MIN_LABELED_TAIL = 0.005  # The legend states a tail of at least this probability.
_MIN_LINE_BINS = 12  # An unfilled curve with fewer bins is drawn as steps.
_MAX_PEAK_RATIO = 3  # of a linear density axis to the peak of the first curve
_DEFAULT_CURSOR_QUANTILE = 0.85  # away from the lines at the means
_HELP = (
    "How long the Markov model takes to reach set B for the first time, starting anywhere in set A at equilibrium. "
    "Equal areas are equal shares of the passages. The vertical line is the mean first-passage time.\n\n"
    "By default A and B are the two ends of the slowest mode. a and b put the selected state in a set, and x swaps "
    "them. The Passage view checks this time against the trajectories."
)


@dataclass(frozen=True, eq=False)
class DistributionCurve:
    name: str
    color: ColorRole
    distribution: PassageTimeDistribution
    resolution: int  # the spacing of the possible passage times, in frames
    filled: bool = False

    @property
    def plotted_edges(self) -> Array:
        """The edges shifted by half the resolution, which centers each possible time and keeps 0 off a log axis."""
        return self.distribution.edges + self.resolution / 2


def build_model_passage_panel(workspace: Workspace, state: ViewState) -> Panel:
    """Show the distribution from equilibrium in A, of the edited model over the unedited one."""
    try:
        sets = get_selected_sets(workspace, state)
        base = workspace.get_cached(compute_passage_distribution, workspace.base, *sets)
        edited = workspace.get_cached(compute_passage_distribution, workspace.model, *sets)
    except InputError as error:
        return Panel("passage", "First passage", TextBlock([str(error)]), _HELP)
    title = f"Passage, {format_set_pair(*sets)}"
    if not (base.probabilities.any() or edited.probabilities.any()):
        return Panel("passage", title, TextBlock([NO_PATH_MESSAGE]), _HELP)
    curves = build_model_curves(workspace, base, edited, filled=True)
    plot, cursor = plot_distributions(workspace.time_converter, state, curves)
    return Panel("passage", title, plot, _HELP, cursor)


def build_model_curves(
    workspace: Workspace, base: PassageTimeDistribution, edited: PassageTimeDistribution, filled: bool
) -> list[DistributionCurve]:
    lag = workspace.base.lag
    if not workspace.edits:
        return [DistributionCurve("model", ColorRole.MODEL, base, lag, filled)]
    return [
        DistributionCurve("base", ColorRole.BASE, base, lag, filled),
        DistributionCurve("edited", ColorRole.MODEL, edited, lag, filled),
    ]


def plot_distributions(
    converter: TimeConverter, state: ViewState, curves: Sequence[DistributionCurve], log: bool = True
) -> tuple[Plot, Cursor]:
    """The axes span all `curves`, so if the unedited model is among them, an edit can only widen the axes."""
    curves = [curve for curve in curves if curve.distribution.probabilities.any()]
    ranges = np.array([_find_time_range(curve, log) for curve in curves])
    min_time, max_time = ranges[:, 0].min(), ranges[:, 1].max()
    limits = float(converter.to_time(min_time)), float(converter.to_time(max_time))
    series = [_build_density_series(converter, curve, min_time, max_time, log) for curve in curves]
    y_axis = Axis("% per decade") if log else _make_linear_density_axis(converter, series)
    mean_lines = [
        ReferenceLine("x", mean, format_number(mean, 3), curve.color)
        for curve in curves
        if np.isfinite(mean := converter.to_time(curve.distribution.mean))
    ]
    plot = Plot(Axis(f"passage time ({converter.unit})", log, limits), y_axis, series, mean_lines)
    return plot, _build_cursor(converter, state, curves, min_time, max_time)


def _find_time_range(curve: DistributionCurve, log: bool) -> tuple[float, float]:
    edges, mean = curve.plotted_edges, curve.distribution.mean
    if not log:
        return 0.0, edges[-1]
    cumulative = np.cumsum(curve.distribution.probabilities)
    first_bin, last_bin = np.searchsorted(cumulative / cumulative[-1], _LOG_AXIS_QUANTILES)
    return edges[first_bin], max(edges[last_bin + 1], 1.5 * mean if np.isfinite(mean) else 0)


def _build_density_series(
    converter: TimeConverter, curve: DistributionCurve, min_time: float, max_time: float, log: bool
) -> Series:
    edges, tail = curve.plotted_edges, curve.distribution.tail
    widths = np.diff(np.log10(edges) if log else converter.to_time(edges))
    visible = np.flatnonzero((edges[1:] > min_time) & (edges[:-1] < max_time))
    x = converter.to_time(edges[visible[0] : visible[-1] + 2].clip(min_time, max_time))
    density = 100 * (curve.distribution.probabilities / widths)[visible]
    name = f"{curve.name} ({tail:.0%} not shown)" if tail >= _MIN_LABELED_TAIL else curve.name
    if curve.filled or len(visible) < _MIN_LINE_BINS:
        return Series("histogram" if curve.filled else "steps", x, density, name, curve.color)
    return Series("line", np.sqrt(x[:-1] * x[1:]) if log else (x[:-1] + x[1:]) / 2, density, name, curve.color)


def _make_linear_density_axis(converter: TimeConverter, series: Sequence[Series]) -> Axis:
    """Clip the initial peak of a much faster distribution, so that the first of `series` stays visible."""
    max_density = _MAX_PEAK_RATIO * series[0].y.max()
    limits = (0.0, max_density) if max(item.y.max() for item in series) > max_density else None
    return Axis(f"% per {converter.singular_unit}", limits=limits)


def _build_cursor(
    converter: TimeConverter, state: ViewState, curves: Sequence[DistributionCurve], min_time: float, max_time: float
) -> Cursor:
    edges = max((curve.distribution.edges for curve in curves), key=len)
    times = edges[(edges >= min_time) & (edges <= max_time) & (edges > 0)]
    times = times if times.size else edges[1:2]
    default_index = np.searchsorted(curves[0].distribution.interpolate_cdf(times), _DEFAULT_CURSOR_QUANTILE)
    axis = state.make_cursor_axis(_SELECTED_TIME, converter.to_time(times), default=int(default_index))
    time = times[axis.index]
    values = ", ".join(f"{curve.name.split(',')[0]} {curve.distribution.interpolate_cdf(time):.0%}" for curve in curves)
    return Cursor(f"by {converter.format_time(time, 3)}: {values}", x=axis)
