"""The Modes subview: the sensitivity spectrum, the expected deviation and the verdict of each slow mode."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import MissingDataError
from engine.linalg.spectral_gaps import compute_decay_rates
from engine.models.markov_model import MarkovModel
from engine.sensitivity.observables import KineticObservable, check_sensitivity_size
from engine.sensitivity.sloppiness import (
    FRAGILITY_THRESHOLD,
    SloppinessResult,
    evaluate_sloppiness,
    iter_sensitivity_summaries,
)
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, ReferenceLine, Series, Table
from msmtui.views.base.actions import ActionResult
from msmtui.views.base.state import ViewState
from msmtui.views.shared.selection import MODE, get_mode_count, get_selected_mode
from msmtui.views.shared.sensitivity import get_kinetic_observable, get_padded_spectrum
from msmtui.views.sloppiness.verdicts import (
    DEVIATION_HELP,
    VERDICT_HELP,
    build_pending_page,
    format_verdict,
    format_verdict_reason,
    get_row_uncertainties,
    list_count_controls,
)
from msmtui.workspace.formatting import format_number
from msmtui.workspace.workspace import Workspace

PANELS = ("spectra", "deviation", "verdicts")
_MAX_SPECTRA = 10
_VERDICT_ROLES = {
    "robust": ColorRole.GOOD,
    "fragile": ColorRole.WARNING,
    "mixed": ColorRole.OTHER,
    "unresolved": ColorRole.GUIDE,
}
_SPECTRA_HELP = """Every sensitivity of each mode, on one logarithmic axis (Weber and Pande, Fig. S3). A rung is wider \
where more entries share its level. A sloppy mode spans many decades, and has few entries at the top."""
_DEVIATION_HELP = f"""{DEVIATION_HELP}

The rate is one over the mode's timescale, so π is at 0 (Figs. 5 and 6). --against FILE adds a second model."""


@dataclass(frozen=True, eq=False)
class _ModeResults:
    """The modes of one model that have been analyzed so far, from mode 0."""

    name: str
    role: ColorRole
    results: list[SloppinessResult | None]  # None for a mode without derivatives
    eigenvalues: Array
    rates: Array  # per displayed unit of time

    @property
    def deviations(self) -> Array:
        return np.array([result.expected_deviation if result else np.nan for result in self.results])

    @property
    def decades(self) -> Array:
        return np.array([result.decades if result else np.nan for result in self.results])


def build_page(workspace: Workspace, state: ViewState) -> Page:
    name, mode_count = "edited" if workspace.edits else workspace.dataset.name, get_mode_count(workspace, state)
    modes = _analyze_modes(workspace, state, workspace.model, name, ColorRole.MODEL)
    if not any(modes.results):
        if len(modes.results) < mode_count:
            return build_pending_page(workspace)
        raise MissingDataError("No mode of this model has derivatives for the selected observable.")
    overlays = [_analyze_modes(workspace, state, workspace.base, "base", ColorRole.BASE)] if workspace.edits else []
    results = _build_results(modes)
    if other := workspace.aligned_other:
        overlays.append(_analyze_other_modes(workspace, other, state))
        results["other"] = _build_results(overlays[-1])
    mode = min(get_selected_mode(workspace, state), len(modes.results) - 1)
    cursor_axis = CursorAxis(MODE.key, np.arange(len(modes.results)), mode)
    panels = [
        _build_spectra_panel(modes, cursor_axis),
        _build_deviation_panel(workspace, modes, overlays, mode),
        _build_verdicts_panel(modes, cursor_axis),
    ]
    return Page(panels, _format_summary(modes, mode_count), results)


def open_mode(workspace: Workspace, state: ViewState) -> ActionResult:
    return ActionResult(state=state.with_view("sloppiness", "matrix"))


def _analyze_modes(
    workspace: Workspace, state: ViewState, model: MarkovModel, name: str, role: ColorRole
) -> _ModeResults:
    check_sensitivity_size(model)
    kind, mode_count = get_kinetic_observable(workspace, state).kind, get_mode_count(workspace, state)
    observables = tuple(
        KineticObservable("eigenvector" if kind == "mfpt" else kind, mode) for mode in range(mode_count)
    )
    spectrum = get_padded_spectrum(workspace, state, model, mode_count)
    uncertainties = get_row_uncertainties(workspace, state, model)
    summaries = workspace.get_stream(iter_sensitivity_summaries, model, observables, spectrum).value or ()
    results = [
        evaluate_sloppiness(model, observable, summary, uncertainties, spectrum.gaps) if summary else None
        for observable, summary in zip(observables, summaries, strict=False)
    ]
    gaps = spectrum.gaps[: len(results)]
    rates = compute_decay_rates(gaps) / workspace.time_converter.to_time(float(model.lag))
    return _ModeResults(name, role, results, 1 - gaps, rates)


def _analyze_other_modes(workspace: Workspace, other: Workspace, state: ViewState) -> _ModeResults:
    """Analyze the model of `other`, with its rates in the time unit of `workspace`."""
    frame_ratio = workspace.time_converter.compute_frame_ratio(other.time_converter)
    if frame_ratio is None:
        raise MissingDataError("Only one of the two models has a time per frame, so their rates cannot share an axis.")
    modes = _analyze_modes(
        replace(other, cache=workspace.cache), state, other.model, other.dataset.name, ColorRole.OTHER
    )
    rates_per_frame = modes.rates * other.time_converter.to_time(1.0)
    return replace(modes, rates=rates_per_frame / workspace.time_converter.to_time(frame_ratio))


def _build_spectra_panel(modes: _ModeResults, cursor_axis: CursorAxis) -> Panel:
    mode, mode_count = cursor_axis.index, len(modes.results)
    start = max(0, min(mode - _MAX_SPECTRA // 2, mode_count - _MAX_SPECTRA))
    stop = min(start + _MAX_SPECTRA, mode_count)
    series = [_build_level_series(result) for result in modes.results[start:stop] if result]
    chart = Plot(Axis("mode", limits=(start - 0.6, stop - 0.4), integer_ticks=True), Axis("λ_sens", log=True), series)
    cursor = Cursor(f"mode {mode}: {format_number(modes.decades[mode], 3)} decades", x=cursor_axis)
    return Panel("spectra", "Sensitivity spectra", chart, _SPECTRA_HELP, cursor, ("modes", "observable"))


def _build_level_series(result: SloppinessResult) -> Series:
    """Return one horizontal segment per sensitivity level, with a width proportional to the root of its count."""
    (levels, counts), mode = result.summary.levels, result.observable.mode
    half_widths = 0.4 * np.sqrt(counts / counts.max(initial=1))
    segments = mode + np.outer(half_widths, [-1, 1, np.nan])
    return Series("line", segments.ravel(), np.repeat(levels, 3), color=mode)


def _build_deviation_panel(workspace: Workspace, modes: _ModeResults, overlays: list[_ModeResults], mode: int) -> Panel:
    plotted = [*overlays, modes]
    series = [
        Series("points", item.rates, item.deviations, item.name if overlays else "", item.role) for item in plotted
    ]
    is_near_threshold = any((item.deviations > FRAGILITY_THRESHOLD / 100).any() for item in plotted)
    # The threshold for an eigenvalue differs from mode to mode, so no single line shows it.
    is_eigenvalue = any(result and result.observable.kind == "eigenvalue" for result in modes.results)
    threshold_line = ReferenceLine("y", FRAGILITY_THRESHOLD, "fragile", ColorRole.WARNING)
    reference_lines = [threshold_line] if is_near_threshold and not is_eigenvalue else []
    unit = workspace.time_converter.singular_unit
    chart = Plot(Axis(f"rate (1/{unit})"), Axis("⟨δ⟩", log=True), series, reference_lines)
    readout = f"mode {mode}: {format_number(modes.deviations[mode], 3)} at {format_number(modes.rates[mode], 3)}/{unit}"
    cursor = Cursor(readout, x=CursorAxis(MODE.key, modes.rates, mode))
    controls = ("modes", "observable", *list_count_controls(workspace))
    return Panel("deviation", "Expected deviation", chart, _DEVIATION_HELP, cursor, controls)


def _build_verdicts_panel(modes: _ModeResults, cursor_axis: CursorAxis) -> Panel:
    verdicts = [format_verdict(result) if result else None for result in modes.results]
    colors = [_VERDICT_ROLES[result.verdict.category] if result else None for result in modes.results]
    columns = [
        Column("mode", cursor_axis.positions, "d"),
        Column("verdict", verdicts, colors=colors),
        Column("⟨δ⟩", modes.deviations),
        Column("decades", modes.decades, ".1f"),
        Column("λ", [format_number(eigenvalue, 5) for eigenvalue in modes.eigenvalues]),
        Column("because", [format_verdict_reason(result) if result else None for result in modes.results]),
    ]
    cursor = Cursor(f"mode {cursor_axis.index}: {verdicts[cursor_axis.index] or 'no slopes'}", y=cursor_axis)
    return Panel("verdicts", "Verdicts", Table(columns), VERDICT_HELP, cursor, full_width=True)


def _format_summary(modes: _ModeResults, mode_count: int) -> str:
    category_counts = Counter(result.verdict.category for result in modes.results if result)
    verdicts = ", ".join(f"{count} {category}" for category, count in category_counts.most_common())
    progress = f"{len(modes.results)} of {mode_count}" if len(modes.results) < mode_count else str(mode_count)
    summary = f"Of the first {progress} modes: {verdicts}."
    if len(decades := modes.decades[np.isfinite(modes.decades)]):
        summary += f" Their sensitivities span {decades.min():.1f} to {decades.max():.1f} decades."
    return summary


def _build_results(modes: _ModeResults) -> dict[str, Any]:
    return {
        "rates": modes.rates,
        "expected_deviation": modes.deviations,
        "decades": modes.decades,
        "verdicts": [result.verdict.category if result else None for result in modes.results],
    }
