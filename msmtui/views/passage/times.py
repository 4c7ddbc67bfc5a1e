"""The `times` subview: the MFPT estimates from A to B, and whether the trajectories support the MSM's."""

import math
from collections import defaultdict

from engine.core.formatting import format_count
from engine.passage.estimates import MFPTEstimates, PassageVerdict, validate_markov_estimate
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, Plot, TextBlock
from msmtui.views.base.state import ViewState
from msmtui.views.passage.controls import CORES
from msmtui.views.passage.panels import (
    ESTIMATE_STYLES,
    build_distributions_panel,
    build_estimates_panel,
    build_state_series,
)
from msmtui.views.passage.results import IntervalBounds, PassageResults, get_passage_results
from msmtui.views.shared.axes import make_state_axis
from msmtui.views.shared.selection import make_state_cursor_axis
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET, format_set, format_set_pair, get_selected_masks
from msmtui.workspace.formatting import append_interval, format_number, format_percent
from msmtui.workspace.time_converter import TimeConverter
from msmtui.workspace.workspace import Workspace

_MIN_REPORTED_CHANGE = 0.005  # relative; a smaller effect of the edits reads "about"
_SETS_HELP = (
    "The model's mean time to reach B from each state. Move the cursor and press a or b to put a state in a set or "
    "take it out; the first pick replaces the default set. x swaps the sets, m takes them from the two ends of a "
    "mode, and e types one."
)
_EVIDENCE_HELP = (
    "What the estimates rest on. A passage runs from an entry into A to the next frame in B. One that the end of a "
    "trajectory or a frame without a state cuts off is left out, which makes counted times too short if that is common."
)


def build_page(workspace: Workspace, state: ViewState) -> Page:
    results = get_passage_results(workspace, state)
    bounds, interval_description = results.get_intervals()
    data = results.passage_data
    verdict = validate_markov_estimate(results.base_estimates, data.events) if data else None
    panels = [
        build_distributions_panel(results, state, format_set_pair(results.source, results.target)),
        build_estimates_panel(results, bounds, [SOURCE_SET.name, TARGET_SET.name, CORES.name]),
        _build_sets_panel(results, state),
        _build_evidence_panel(results, state, interval_description),
    ]
    summary = _format_summary(results, bounds, verdict)
    return Page(panels, summary, _serialize_results(results, bounds, verdict), is_verdict=True)


def _format_summary(results: PassageResults, bounds: IntervalBounds, verdict: PassageVerdict | None) -> str:
    converter = results.workspace.time_converter
    key = "markov_entry" if math.isfinite(results.base_estimates["markov_entry"].frames) else "markov"
    base, edited = results.base_estimates[key], results.edited_estimates[key]
    if edited.reason:
        return edited.reason
    time = converter.format_time(edited.frames)
    if results.workspace.edits:
        ratio, base_time = edited.frames / base.frames, converter.format_time(base.frames)
        change = "about" if abs(ratio - 1) < _MIN_REPORTED_CHANGE else f"{format_number(ratio, 3)} times"
        remark = " The curves from trajectories stay put." if verdict else ""
        return f"The edited model takes {time} from A to B, {change} the base's {base_time}.{remark}"
    if key in bounds:
        time = append_interval(time, converter.to_time(bounds[key][0]), converter.to_time(bounds[key][1]))
    if verdict is None:
        return f"The model takes {time} from A to B. Checking that would need trajectories."
    if verdict.reference is None:
        return f"The model takes {time} from A to B, which cannot be checked: {verdict.reason}."
    reference_name = "the trajectories" if verdict.reference == "observed" else "history labels"
    reference = results.base_estimates[verdict.reference].frames
    comparison = f"it takes {time}, {reference_name} {converter.format_time(reference)}"
    if verdict.trusted is None:
        return f"Too few passages ({verdict.passage_count:,}) to judge the model: {comparison}."
    pair = format_set_pair(results.source, results.target)
    if verdict.trusted:
        return f"The model can be trusted for {pair}: {comparison}."
    advice = _format_advice(verdict, results.workspace.lag, underestimates=base.frames < reference)
    return f"The model cannot be trusted for {pair}: {comparison}.{advice}"


def _format_advice(verdict: PassageVerdict, lag: int, underestimates: bool) -> str:
    if underestimates:
        return " Try a longer lag."
    if verdict.lag_misses_passages:
        return " The lag hides quick passages."
    return " Try a shorter lag." if lag > 1 else ""


def _build_sets_panel(results: PassageResults, state: ViewState) -> Panel:
    workspace, converter = results.workspace, results.workspace.time_converter
    base, edited = (
        results.get_problem(model, on_entry=False).state_mfpts for model in (workspace.base, workspace.model)
    )
    source, target = get_selected_masks(workspace, state)
    base_times = converter.to_time(base) if workspace.edits else None
    series = build_state_series(converter.to_time(edited), base_times, source, target)
    axis = make_state_cursor_axis(workspace, state)
    location = "in B" if target[axis.index] else f"{converter.format_time(edited[axis.index])} to B"
    if source[axis.index]:
        location = f"in A, {location}"
    population = format_percent(workspace.model.stationary[axis.index])
    cursor = Cursor(f"{workspace.base.labels[axis.index]}: {location}, population {population}", x=axis)
    plot = Plot(make_state_axis(workspace), Axis(f"time to B ({converter.unit})"), series)
    return Panel("sets", "Pick A and B", plot, _SETS_HELP, cursor, [SOURCE_SET.name, TARGET_SET.name])


def _build_evidence_panel(results: PassageResults, state: ViewState, interval_description: str) -> Panel:
    workspace, fields = results.workspace, []
    for name, labels, mask in zip(
        "AB", (results.source, results.target), get_selected_masks(workspace, state), strict=True
    ):
        population = format_percent(workspace.model.stationary[mask].sum())
        fields.append((name, f"{format_set(labels)}, with {population} of the population"))
    fields.append(("lag", workspace.time_converter.format_time(workspace.lag)))
    if data := results.passage_data:
        events = data.events
        censoring = f", and {events.censored_count:,} cut off ({events.censored_time_fraction:.0%} of the time)"
        fields.append(
            ("seen", format_count(events.complete_count, "passage") + (censoring if events.censored_count else ""))
        )
    estimates, keys_by_reason = results.edited_estimates, defaultdict(list)
    for key in ESTIMATE_STYLES:
        if key in estimates and estimates[key].reason:
            keys_by_reason[estimates[key].reason].append(key)
    reasons = [f"No {' or '.join(keys)}: {reason[0].lower()}{reason[1:]}" for reason, keys in keys_by_reason.items()]
    return Panel("evidence", "Evidence", TextBlock([*reasons, interval_description], fields), _EVIDENCE_HELP)


def _serialize_results(
    results: PassageResults, bounds: IntervalBounds, verdict: PassageVerdict | None
) -> dict[str, object]:
    converter, data, estimates = results.workspace.time_converter, results.passage_data, results.edited_estimates
    output: dict[str, object] = {
        "from": results.source,
        "to": results.target,
        "lag_time": converter.to_time(float(results.workspace.lag)),
        "mfpt": _serialize_estimates(converter, estimates),
        "reasons": {key: estimate.reason for key, estimate in estimates.items() if estimate.reason},
        "mfpt_low": {key: converter.to_time(low) for key, (low, _) in bounds.items()},
        "mfpt_high": {key: converter.to_time(high) for key, (_, high) in bounds.items()},
    }
    if results.workspace.edits:
        output["base_mfpt"] = _serialize_estimates(converter, results.base_estimates)
    if data and verdict:
        output |= {"passages": verdict.passage_count, "cut_off": data.events.censored_count, "trusted": verdict.trusted}
    return output


def _serialize_estimates(converter: TimeConverter, estimates: MFPTEstimates) -> dict[str, float | None]:
    return {
        key: converter.to_time(estimate.frames) if math.isfinite(estimate.frames) else None
        for key, estimate in estimates.items()
    }
