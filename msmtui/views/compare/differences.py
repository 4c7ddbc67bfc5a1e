"""The `differences` subview: the timescales, rates and populations of both models, with intervals of their ratios."""

import numpy as np

from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.core.labels import summarize_labels
from engine.validation.comparison import ModelDifferences, PairedQuantity, compute_differences, select_shared_sets
from engine.validation.lag_scan import compute_padded_timescales
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, ReferenceLine, Series, Table
from msmtui.views.base.state import ViewState
from msmtui.views.compare.modes import serialize_modes
from msmtui.views.compare.workspace_pair import WorkspacePair
from msmtui.views.shared.axes import make_mode_axis, make_timescale_axis
from msmtui.views.shared.selection import MODES
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET, get_selected_sets
from msmtui.workspace.formatting import append_interval, format_interval, format_number
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_SELECTED_RANK, _SELECTED_QUANTITY = make_index_key("compared-rank"), make_index_key("compared-quantity")
_POINT_OFFSET = 0.22  # separates the two models' points of one rank
_INTERVAL_HELP = """Intervals are 95%, from independent samples of each model; one without counts is taken as exact. \
One in twenty excludes "no change" by chance. There are none while a model is edited."""
_TIMESCALE_HELP = f"""Timescales by rank, in one unit whatever the lags. The next subview shows whether modes of equal \
rank are the same process.\n\n{_INTERVAL_HELP}"""
_ENERGY_HELP = f"""Each shared state's free energy in the second model less that in the first, −ln(π₂/π₁), with both \
normalized over the shared states. Below zero, the second model favors the state.\n\n{_INTERVAL_HELP}"""
_TABLE_HELP = f"""The ratio is the second over the first; * marks one whose interval excludes 1. A rate is one over \
the mean first-passage time between Passage's sets A and B, on the states that both models have.\n\n{_INTERVAL_HELP}"""
_POPULATION_HELP = "Each shared state's population in one model against the other. Those on the diagonal agree."


def build_page(workspace: Workspace, state: ViewState) -> Page:
    pair = WorkspacePair.from_workspace(workspace)
    differences = _get_differences(pair, state)
    panels = [
        _build_timescale_panel(pair, state, differences.timescales),
        _build_free_energy_panel(pair, state, differences),
        _build_ratio_panel(pair, state, differences),
        _build_population_panel(pair, differences.populations),
    ]
    output = _serialize_differences(pair, differences) | serialize_modes(pair, state)
    return Page(panels, _format_summary(pair, differences), output, _list_details(pair, differences), notes=pair.notes)


def _get_differences(pair: WorkspacePair, state: ViewState) -> ModelDifferences:
    """Return the differences in the time unit of the first model."""
    first, matching = pair.first, pair.matching
    selected_sets = get_selected_sets(first, state) if len(matching.labels) > 1 else ((), ())
    sets = first.get_cached(select_shared_sets, matching, selected_sets)
    max_timescales = MODES.get_value(first, state) - 1
    differences = compute_differences(pair.models, matching, max_timescales, sets, pair.evaluate_observable)
    return differences.convert_times(first.time_converter.to_time(1.0), pair.frame_ratio)


def _build_timescale_panel(pair: WorkspacePair, state: ViewState, times: PairedQuantity) -> Panel:
    first, converter = pair.first, pair.first.time_converter
    ranks = np.arange(1, len(times.first) + 1)
    series = [
        Series("points", ranks + offset, times.values[row], pair.names[row], color, times.low[row], times.high[row])
        for row, (offset, color) in enumerate([(-_POINT_OFFSET, ColorRole.MODEL), (_POINT_OFFSET, ColorRole.OTHER)])
    ]
    if first.edits:
        unedited = converter.to_time(first.get_cached(compute_padded_timescales, first.base, len(ranks)))
        series.insert(0, Series("points", ranks - _POINT_OFFSET, unedited, "unedited", ColorRole.BASE))
    axis = state.make_cursor_axis(_SELECTED_RANK, ranks)
    change = f"{format_number(times.first[axis.index])} → {format_number(times.second[axis.index])}"
    cursor = Cursor(f"t{axis.index + 1}: {change} {converter.unit}", x=axis)
    plot = Plot(make_mode_axis(len(ranks)), make_timescale_axis(converter), series)
    return Panel("timescales", "Timescales", plot, _TIMESCALE_HELP, cursor, (MODES.name,))


def _build_free_energy_panel(pair: WorkspacePair, state: ViewState, differences: ModelDifferences) -> Panel:
    labels, is_significant = pair.matching.labels, differences.populations.is_significant
    changes, low, high = differences.free_energy_change
    groups = [
        (~is_significant, "within noise" if np.isfinite(low).any() else "", ColorRole.MODEL),
        (is_significant, "differs", ColorRole.WARNING),
    ]
    series = [
        Series("points", np.flatnonzero(mask), changes[mask], name, color, low[mask], high[mask])
        for mask, name, color in groups
        if mask.any()
    ]
    axis = pair.get_state_cursor(state)
    index = axis.index
    readout = append_interval(f"state {labels[index]}: {changes[index]:+z.2f} kT", low[index], high[index], label="")
    plot = Plot(Axis("state", tick_labels=labels), Axis("ΔF (kT)"), series, [ReferenceLine("y", 0)])
    return Panel("free-energies", "Free-energy change", plot, _ENERGY_HELP, Cursor(readout, x=axis))


def _build_ratio_panel(pair: WorkspacePair, state: ViewState, differences: ModelDifferences) -> Panel:
    converter, rates, timescales = pair.first.time_converter, differences.rates, differences.timescales
    names = [f"{direction} (1/{converter.singular_unit})" for direction in ("A→B", "B→A")] if rates else []
    names += [f"t{rank} ({converter.unit})" for rank in range(1, len(timescales.first) + 1)]
    parts = [rates, timescales] if rates else [timescales]
    rows = PairedQuantity(*np.concatenate([(part.values, part.low, part.high) for part in parts], axis=2))
    intervals = list(map(format_interval, rows.ratio_low, rows.ratio_high, strict=True))
    ratios = [
        format_number(ratio, 3) + ("*" if is_significant else "")
        for ratio, is_significant in zip(rows.ratio, rows.is_significant, strict=True)
    ]
    columns = [
        Column("quantity", names),
        Column(pair.names[0], rows.first),
        Column(pair.names[1], rows.second),
        Column("ratio", ratios, colors=[ColorRole.WARNING if flag else None for flag in rows.is_significant]),
        *([Column("95%", intervals)] if any(intervals) else []),
    ]
    axis = state.make_cursor_axis(_SELECTED_QUANTITY, len(names))
    ratio, low, high = rows.ratio[axis.index], rows.ratio_low[axis.index], rows.ratio_high[axis.index]
    cursor = Cursor(append_interval(f"ratio {format_number(ratio, 3)}", low, high, label=""), y=axis)
    controls = SOURCE_SET.name, TARGET_SET.name
    return Panel("ratios", "Rates and timescales", Table(columns), _TABLE_HELP, cursor, controls)


def _build_population_panel(pair: WorkspacePair, populations: PairedQuantity) -> Panel:
    first, second = populations.first, populations.second
    diagonal = np.array([np.min(first, where=first > 0, initial=1), first.max()])
    series = [Series("line", diagonal, diagonal, "equal", ColorRole.GUIDE), Series("points", first, second, "states")]
    x_axis, y_axis = (Axis(f"π in {name}", log=True) for name in pair.names)
    return Panel("populations", "Populations", Plot(x_axis, y_axis, series), _POPULATION_HELP)


def _format_summary(pair: WorkspacePair, differences: ModelDifferences) -> str:
    times, populations = differences.timescales, differences.populations
    second_name = "the second" if pair.names[1] == "second" else pair.names[1]
    ratio = append_interval(
        f"{format_number(times.ratio[0], 3)} times", times.ratio_low[0], times.ratio_high[0], label=""
    )
    slowest = f"In {second_name}, the slowest process takes {ratio} as long."
    if np.isnan(times.ratio[0]):
        slowest = "The slowest processes have no finite times to compare."
    if not pair.has_equal_lags:
        lags = ", ".join(map(pair.first.time_converter.format_time, pair.lags))
        return f"{slowest} But the lags differ ({lags}), which alone changes times."
    if np.isnan(populations.ratio_low).all():
        max_change = np.nan_to_num(np.abs(differences.free_energy_change[0]), posinf=np.inf).max()
        return f"{slowest} Free energies differ by up to {format_number(max_change, 2)} kT."
    states = format_count(len(pair.matching.labels), "state")
    return f"{slowest} Populations differ beyond noise in {populations.is_significant.sum():,} of {states}."


def _list_details(pair: WorkspacePair, differences: ModelDifferences) -> list[str]:
    lines = []
    for index, (ordinal, workspace) in enumerate([("First", pair.first), ("Second", pair.second)]):
        states, unmatched = format_count(workspace.base.n_states, "state"), pair.matching.unmatched[index]
        lag = pair.first.time_converter.format_time(pair.lags[index])
        suffix = f"; only it has {summarize_labels(unmatched, limit=8)}" if len(unmatched) else ""
        lines.append(f"{ordinal}: {workspace.dataset.name}, {states} at a lag of {lag}{suffix}.")
    if differences.mfpts:
        source, target = (summarize_labels(labels, 12) for labels in differences.sets)
        lines.append(f"A is {source}; B is {target}.")
    return lines


def _serialize_quantity(quantity: PairedQuantity) -> dict[str, Array]:
    arrays_by_suffix = {"": quantity.values, "_low": quantity.low, "_high": quantity.high}
    return {
        name + suffix: array[row]
        for row, name in enumerate(("first", "second", "ratio"))
        for suffix, array in arrays_by_suffix.items()
    }


def _serialize_differences(pair: WorkspacePair, differences: ModelDifferences) -> dict[str, object]:
    (source, target), rates = differences.sets, differences.rates
    lag_time = pair.first.time_converter.to_time(pair.first.base.lag)
    return {
        "names": [pair.first.dataset.name, pair.second.dataset.name],
        "lag_times": [lag_time, lag_time * pair.lag_ratio],
        "labels": pair.matching.labels,
        "only_first": pair.matching.unmatched[0],
        "only_second": pair.matching.unmatched[1],
        "timescales": _serialize_quantity(differences.timescales),
        "populations": _serialize_quantity(differences.populations),
        "free_energy_change": dict(zip(("kt", "low", "high"), differences.free_energy_change, strict=True)),
        "rates": {"from": source, "to": target, **_serialize_quantity(rates)} if rates else None,
    }
