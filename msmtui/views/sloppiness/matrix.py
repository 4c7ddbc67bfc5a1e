"""The Matrix subview: one observable's sensitivities as a heat map, a ranking, a histogram and a verdict."""

from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import to_sentence_case
from engine.sensitivity.derivatives import MAX_RELATIVE_ERROR, Derivatives, SensitivityBlock
from engine.sensitivity.sloppiness import SensitivityAnalysis, SensitivitySummary, SloppinessResult, evaluate_sloppiness
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, ColorScale, Column, Plot, Series, Table, TextBlock
from msmtui.views.base.actions import ActionResult
from msmtui.views.base.state import ViewState
from msmtui.views.shared.edit_controls import format_entry
from msmtui.views.shared.matrix_heatmap import build_entry_cursor, build_entry_heatmap, center_state_window
from msmtui.views.shared.sensitivity import (
    MAX_SYNCHRONOUS_STATES,
    STIFFEST_PANEL,
    format_observable,
    get_highlighted_entry,
    get_kinetic_observable,
    get_padded_spectrum,
    get_sensitivity_analysis,
    list_stiffest_entries,
    with_highlighted_entry,
)
from msmtui.views.sloppiness.verdicts import (
    DEVIATION_HELP,
    VERDICT_HELP,
    build_pending_page,
    describe_assumed_counts,
    format_decades,
    format_verdict,
    format_verdict_reason,
    get_row_uncertainties,
    list_count_controls,
)
from msmtui.workspace.formatting import format_interval, format_number
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

MAP_PANEL = "sensitivities"
_HISTOGRAM_BIN = make_index_key("sensitivity-bin")
_MAX_UNPOOLED_WINDOW = 400  # in states; a larger window of a pooled map is not evaluated entry by entry
_MAP_HELP = f"""λ_sens(i, j) = (2/n²) ‖∂x/∂p_ij‖², where the rest of row i is rescaled to make room (Weber and Pande, \
Eqs. 6 and 7, here in closed form). x is the mode's left vector, its eigenvalue, or the logarithm of its timescale or \
of the MFPT from A to B. Bright entries are stiff: a small error there moves x. Where entries share a cell, it shows \
the largest; i zooms in.

An entry is undefined where p_ij = 1, and unresolved where rounding may exceed {MAX_RELATIVE_ERROR:.1%} of it."""
_STIFFEST_HELP = """The entries with the largest sensitivities. Many have p = 0: a transition that was never seen \
can be a short cut across the slowest barrier. Set the entries to "observed" to leave those out.

Enter perturbs the entry beside a sloppy one, and f lists the frames that made the transition."""
_HISTOGRAM_HELP = """How many entries have each sensitivity. A model is sloppy if these spread over many decades, with \
few at the stiff end. Zeros and unresolved values are left out."""


def build_page(workspace: Workspace, state: ViewState) -> Page:
    model = workspace.model
    analysis = get_sensitivity_analysis(workspace, state, model)
    if analysis is None:
        return build_pending_page(workspace)
    observable, gaps = get_kinetic_observable(workspace, state), get_padded_spectrum(workspace, state, model).gaps
    uncertainties = get_row_uncertainties(workspace, state, model)
    result = evaluate_sloppiness(model, observable, analysis.summary, uncertainties, gaps)
    panels = [
        _build_map_panel(workspace, state, analysis, to_sentence_case(format_observable(observable))),
        _build_stiffest_panel(workspace, state, analysis.summary),
        _build_histogram_panel(workspace, state, analysis.summary),
        _build_verdict_panel(workspace, state, result),
    ]
    return Page(panels, _format_summary(result), _build_results(workspace, state, result), is_verdict=True)


def perturb_highlighted_entry(workspace: Workspace, state: ViewState) -> ActionResult:
    return ActionResult(state=with_highlighted_entry(workspace, state).with_view("perturb", "contrast"))


def _build_map_panel(workspace: Workspace, state: ViewState, analysis: SensitivityAnalysis, title: str) -> Panel:
    n, summary, pool_size = workspace.base.n_states, analysis.summary, analysis.pool_size
    row, column = get_highlighted_entry(workspace, state, summary)
    is_pooled = pool_size > 1
    window_size = n >> state.get_zoom(MAP_PANEL) if is_pooled else n
    rows, columns = center_state_window(n, row, window_size), center_state_window(n, column, window_size)
    if is_pooled and window_size <= _MAX_UNPOOLED_WINDOW:
        size = rows.stop - rows.start
        values = workspace.get_cached(_compute_block, analysis.derivatives, rows.start, columns.start, size).resolved
    else:
        values = analysis.pooled_values[_to_pooled_slice(rows, pool_size), _to_pooled_slice(columns, pool_size)]
    missing_label = "unresolved" if summary.n_unresolved else "undefined" if summary.n_undefined else ""
    scale = ColorScale("λ_sens", log=True, missing_label=missing_label)
    chart = build_entry_heatmap(workspace, values, scale, rows, columns)
    entry = workspace.get_cached(_compute_block, analysis.derivatives, row, column, 1)
    readout = f"{format_entry(workspace, row, column)}: {_format_sensitivity(entry)}"
    cursor = build_entry_cursor(workspace, row, column, readout)
    return Panel(MAP_PANEL, title, chart, _MAP_HELP, cursor, ("observable", "mode"), handles_zoom=is_pooled)


def _compute_block(derivatives: Derivatives, row: int, column: int, size: int) -> SensitivityBlock:
    return derivatives.compute_block(slice(row, row + size), slice(column, column + size))


def _to_pooled_slice(indices: slice, pool_size: int) -> slice:
    return slice(indices.start // pool_size, -(-indices.stop // pool_size))


def _format_sensitivity(entry: SensitivityBlock) -> str:
    """Return the sensitivity and the probability of a 1 × 1 block."""
    probability, value = entry.probabilities.item(), entry.resolved.item()
    missing_label = "undefined" if probability == 1 and np.isnan(entry.values.item()) else "unresolved"
    return f"{missing_label if np.isnan(value) else format_number(value, 3)}, p {format_number(probability, 3)}"


def _build_stiffest_panel(workspace: Workspace, state: ViewState, summary: SensitivitySummary) -> Panel:
    entries, rank = list_stiffest_entries(workspace, state, summary)
    if not len(entries):
        reason = "Rounding swamps every value." if summary.n_unresolved else "Every sensitivity is 0."
        return Panel(STIFFEST_PANEL, "Stiffest", TextBlock([reason]), _STIFFEST_HELP)
    labels = workspace.base.labels
    columns = [
        Column("from", labels[entries["row"]].astype(str)),
        Column("to", labels[entries["column"]].astype(str)),
        Column("λ_sens", entries["value"], show_bars=True),
        Column("p", entries["probability"]),
    ]
    row, column, _, value = entries[rank.index].tolist()
    cursor = Cursor(f"{rank.index + 1}. {format_entry(workspace, row, column)}: {format_number(value, 3)}", y=rank)
    return Panel(STIFFEST_PANEL, "Stiffest", Table(columns), _STIFFEST_HELP, cursor, ("entries",))


def _build_histogram_panel(workspace: Workspace, state: ViewState, summary: SensitivitySummary) -> Panel:
    if not len(summary.stiffest):
        return Panel("spectrum", "Sensitivity spectrum", TextBlock(["No value is both resolved and above 0."]))
    edges, counts = _compute_histogram(summary)
    series = [Series("histogram", edges, counts, "edited" if workspace.edits else "")]
    if (base_summary := _get_base_summary(workspace, state)) and len(base_summary.stiffest):
        series.insert(0, Series("steps", *_compute_histogram(base_summary), "base", ColorRole.BASE))
    chart = Plot(Axis("λ_sens", log=True), Axis("entries", integer_ticks=True), series)
    centers = np.sqrt(edges[1:]) * np.sqrt(edges[:-1])  # the product of two edges could underflow
    cursor_axis = state.make_cursor_axis(_HISTOGRAM_BIN, centers, default=len(counts) - 1)
    index = cursor_axis.index
    cursor = Cursor(f"{format_interval(edges[index], edges[index + 1], 2)}: {counts[index]:,.0f}", x=cursor_axis)
    return Panel("spectrum", f"Spectrum: {format_decades(summary)} decades", chart, _HISTOGRAM_HELP, cursor)


def _compute_histogram(summary: SensitivitySummary) -> tuple[Array, Array]:
    return summary.compute_histogram(bins_per_decade=4 if summary.decades < 8 else 2)


def _get_base_summary(workspace: Workspace, state: ViewState) -> SensitivitySummary | None:
    """Return the summary of an edited model's base, unless the model is so large that a second analysis is slow."""
    if not workspace.edits or workspace.base.n_states > MAX_SYNCHRONOUS_STATES:
        return None
    try:
        analysis = get_sensitivity_analysis(workspace, state, workspace.base)
    except InputError:
        return None
    return analysis.summary if analysis else None


def _build_verdict_panel(workspace: Workspace, state: ViewState, result: SloppinessResult) -> Panel:
    summary, verdict = result.summary, result.verdict
    facts = [("Expected deviation", format_number(result.expected_deviation, 3)), ("Decades", format_decades(summary))]
    if verdict.nearest_mode is not None:
        facts.append(("Nearest mode", f"{verdict.nearest_mode}, {verdict.separation:.1%} of 1 − λ away"))
    missing_counts = {"Undefined": summary.n_undefined, "Unresolved": summary.n_unresolved}
    facts += [(name, f"{count:,} entries") for name, count in missing_counts.items() if count]
    chart = TextBlock([*describe_assumed_counts(workspace, state), VERDICT_HELP], facts)
    title, help_text = f"Verdict: {format_verdict(result)}", f"{DEVIATION_HELP}\n\n{VERDICT_HELP}"
    return Panel("verdict", title, chart, help_text, controls=list_count_controls(workspace))


def _format_summary(result: SloppinessResult) -> str:
    subject = to_sentence_case(format_observable(result.observable))
    text = f"{subject} is {format_verdict(result)}: {format_verdict_reason(result)}."
    if not (stiffest := result.stiffest):
        return text
    entry = f"{stiffest[0].source}→{stiffest[0].target}"
    return f"{text} Sensitivities span {format_decades(result.summary)} decades; the stiffest is {entry}."


def _build_results(workspace: Workspace, state: ViewState, result: SloppinessResult) -> dict[str, Any]:
    entries, _ = list_stiffest_entries(workspace, state, result.summary)
    return {
        "observable": result.observable.kind,
        "mode": None if result.observable.kind == "mfpt" else result.observable.mode,
        "expected_deviation": result.expected_deviation,
        "decades": result.decades,
        "verdict": result.verdict.category,
        "nearest_mode": result.verdict.nearest_mode,
        "stiffest": [
            {"from": source, "to": target, "sensitivity": sensitivity, "probability": probability}
            for source, target, probability, sensitivity in result.label_entries(entries)
        ],
        "undefined": result.summary.n_undefined,
        "unresolved": result.summary.n_unresolved,
    }
