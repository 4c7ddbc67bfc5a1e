"""The Spectrum view: eigenvalues, implied timescales and eigenvectors, and the relaxation of a distribution."""

from dataclasses import replace
from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.models.kinetic_model import KineticModel
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, ReferenceLine, Series, Table
from msmtui.views.base.state import ViewState
from msmtui.views.base.view import Subview, View
from msmtui.views.shared.axes import make_timescale_axis
from msmtui.views.shared.base_overlay import build_overlay_series
from msmtui.views.shared.eigenvectors import build_left_vector_panel, build_right_vector_panel
from msmtui.views.shared.modes import format_mode_readout, make_mode_cursor, summarize_mode
from msmtui.views.shared.relaxation import build_relaxation_panels, get_relaxation_times
from msmtui.views.shared.selection import MODE, MODES, get_mode_count, get_selected_mode, make_state_cursor_axis
from msmtui.workspace.intervals import get_timescale_interval
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

RELAXATION_TIME = make_index_key("time")

_TIMESCALE_HELP = """\
How long each mode takes to relax: −lag / ln|λ|. A gap after k slow modes means k + 1 metastable basins. The model
cannot resolve a process faster than its lag. Error bars are the base's 95% intervals, from the posterior of its counts.
One that ends at its estimate was widened to hold it: the counts are then too few, and the truth may lie beyond.

A negative or complex mode also oscillates; the table and the readout give its period, 2π lag / |arg λ|.
"""
_TIMESCALES_ONLY_HELP = """\
The model's slowest relaxation timescales. It has no transition matrix, and so no eigenvectors to show.
"""
_PLANE_HELP = """\
The eigenvalues in the complex plane. All lie within the unit circle, and the nearer its edge, the slower. With detailed
balance they are real; a pair off the real axis is a current that goes round a cycle.
"""


def _build_modes_page(workspace: Workspace, state: ViewState) -> Page:
    if not workspace.has_transition_matrix:
        return _build_timescales_only_page(workspace, state)
    mode, mode_count = get_selected_mode(workspace, state), get_mode_count(workspace, state)
    cursor = make_mode_cursor(workspace, state, vertical=True)
    panels = [
        Panel("mode-table", "Modes", _build_mode_table(workspace, mode_count), _TIMESCALE_HELP, cursor, [MODES.name]),
        build_left_vector_panel(workspace, state),
        _build_timescale_panel(workspace, state),
        build_right_vector_panel(workspace, state),
    ]
    summary = summarize_mode(workspace, mode, mode_count)
    if workspace.has_frames:
        from msmtui.views.shared.crossings import format_crossing_warning

        summary = f"{summary} {format_crossing_warning(workspace, mode)}".strip()
    return Page(panels, summary, _collect_results(workspace, mode, mode_count))


def _build_timescales_only_page(workspace: Workspace, state: ViewState) -> Page:
    """Return the page for a model without a transition matrix, which has timescales but no eigenvectors."""
    model, converter = workspace.kinetic_model, workspace.time_converter
    count = max(MODES.get_value(workspace, state) - 1, 1)
    frames = workspace.get_cached(_compute_model_timescales, model, count)
    modes, timescales = np.arange(1, len(frames) + 1), converter.to_time(frames)
    table = Table([Column("mode", modes), Column(f"t ({converter.unit})", timescales)])
    plot = _build_timescale_plot(workspace, [Series("points", modes, timescales)], model.lag)
    panels = [
        Panel("mode-table", "Modes", table, _TIMESCALES_ONLY_HELP, controls=[MODES.name]),
        Panel("timescales", "Timescales", plot, _TIMESCALES_ONLY_HELP, controls=[MODES.name]),
    ]
    summary = f"The slowest process takes {converter.format_time(frames[0])}." if len(frames) else ""
    results = {"timescales": timescales, "lag_time": converter.to_time(model.lag), "labels": model.labels}
    return Page(panels, summary, results)


def _compute_model_timescales(model: KineticModel, count: int) -> Array:
    return model.compute_timescales(count)


def _build_relaxation_page(workspace: Workspace, state: ViewState) -> Page:
    mode_count, start_cursor = get_mode_count(workspace, state), make_state_cursor_axis(workspace, state)
    times = get_relaxation_times(workspace, mode_count)
    time_cursor = state.make_cursor_axis(RELAXATION_TIME, times, len(times) // 2)
    decay_panel, population_panel = build_relaxation_panels(workspace, mode_count, start_cursor.index, time_cursor)
    label = workspace.base.labels[start_cursor.index]
    panels = [decay_panel, replace(population_panel, cursor=Cursor(f"starting in state {label}", x=start_cursor))]
    if workspace.get_spectrum(mode_count).eigenvalues.imag.any():
        panels.append(_build_complex_plane_panel(workspace, state))
    summary = f"A population that starts in state {label} relaxes mode by mode, the fast ones first."
    return Page(panels, summary, _collect_results(workspace, get_selected_mode(workspace, state), mode_count))


def _collect_results(workspace: Workspace, mode: int, mode_count: int) -> dict[str, Any]:
    spectrum, to_time = workspace.get_spectrum(mode_count), workspace.time_converter.to_time
    interval = get_timescale_interval(workspace, mode_count)
    return {
        "eigenvalues": spectrum.eigenvalues.real,
        "eigenvalues_imag": spectrum.eigenvalues.imag,
        "gaps": spectrum.gaps.real,
        "timescales": to_time(spectrum.timescales),
        "timescales_low": to_time(interval.low) if interval else None,
        "timescales_high": to_time(interval.high) if interval else None,
        "periods": to_time(spectrum.periods),
        "lag_time": to_time(spectrum.lag),
        "labels": workspace.base.labels,
        "mode": mode,
        "left": spectrum.left[mode].real,
        "left_imag": spectrum.left[mode].imag,
        "right": spectrum.right[:, mode].real,
        "right_imag": spectrum.right[:, mode].imag,
    }


def _build_mode_table(workspace: Workspace, mode_count: int) -> Table:
    spectrum, converter = workspace.get_spectrum(mode_count), workspace.time_converter

    def make_time_column(header: str, frames: Array) -> Column:
        """`frames` starts at mode 1, so the row of mode 0 is empty."""
        return Column(header, np.concatenate([[np.nan], converter.to_time(frames)]))

    columns = [Column("mode", np.arange(mode_count)), Column("λ", spectrum.eigenvalues.real, ".4f")]
    if (imaginary_parts := spectrum.eigenvalues.imag).any():
        columns.append(Column("imag.", np.where(imaginary_parts, imaginary_parts, np.nan), "+.4f"))
    columns.append(make_time_column(f"t ({converter.unit})", spectrum.timescales))
    if workspace.edits:
        columns.append(make_time_column("base", workspace.get_base_spectrum(mode_count).timescales))
    if (is_oscillating := np.isfinite(spectrum.periods)).any():
        columns.append(make_time_column("period", np.where(is_oscillating, spectrum.periods, np.nan)))
    if not workspace.edits and (interval := get_timescale_interval(workspace, mode_count)):
        columns += [make_time_column("95% low", interval.low), make_time_column("high", interval.high)]
    return Table(columns)


def _build_timescale_panel(workspace: Workspace, state: ViewState) -> Panel:
    mode_count, converter = get_mode_count(workspace, state), workspace.time_converter
    base = converter.to_time(workspace.get_base_spectrum(mode_count).timescales)
    edited = converter.to_time(workspace.get_spectrum(mode_count).timescales)
    series = build_overlay_series(workspace, "points", np.arange(1, mode_count), base, edited)
    if interval := get_timescale_interval(workspace, mode_count):
        series[0] = replace(series[0], low=converter.to_time(interval.low), high=converter.to_time(interval.high))
    plot = _build_timescale_plot(workspace, series, workspace.base.lag)
    return Panel("timescales", "Timescales", plot, _TIMESCALE_HELP, make_mode_cursor(workspace, state), [MODES.name])


def _build_timescale_plot(workspace: Workspace, series: list[Series], lag: float) -> Plot:
    converter = workspace.time_converter
    lag_line = ReferenceLine("y", converter.to_time(lag), "lag")
    return Plot(Axis("mode", integer_ticks=True), make_timescale_axis(converter), series, [lag_line])


def _build_complex_plane_panel(workspace: Workspace, state: ViewState) -> Panel:
    mode, mode_count = get_selected_mode(workspace, state), get_mode_count(workspace, state)
    base, edited = workspace.get_base_spectrum(mode_count).eigenvalues, workspace.get_spectrum(mode_count).eigenvalues
    unit_circle = np.exp(2j * np.pi * np.linspace(0, 1, 120))
    series = [Series("line", unit_circle.real, unit_circle.imag, "|λ| = 1", ColorRole.GUIDE)]
    if workspace.edits:
        series.append(Series("points", base.real, base.imag, "base", ColorRole.BASE))
    series.append(Series("points", edited.real, edited.imag, "edited" if workspace.edits else "λ"))
    limits = (-1.1, 1.1)
    plot = Plot(Axis("real part", limits=limits), Axis("imaginary part", limits=limits), series, equal_aspect=True)
    x_cursor, y_cursor = (state.make_cursor_axis(MODE.key, part, mode) for part in (edited.real, edited.imag))
    cursor = Cursor(format_mode_readout(workspace, state), x_cursor, y_cursor)
    return Panel("plane", "The complex plane", plot, _PLANE_HELP, cursor, [MODES.name], full_height=True)


VIEW = View(
    name="spectrum",
    position=2,
    help="Eigenvalues, timescales and eigenvectors.",
    subviews=[
        Subview("modes", _build_modes_page, required_model=KineticModel),
        Subview("relaxation", _build_relaxation_page),
    ],
    controls=[MODES, MODE],
    examples=["msmtui spectrum demo:fs-peptide --modes 5", "msmtui spectrum states.npy --dt 0.2ns --lag 10ns --json"],
)
