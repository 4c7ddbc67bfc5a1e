"""The Ensemble subview: the changes in eigenvalues and timescales over many independent draws of noise."""

from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.core.formatting import format_count
from engine.perturbation.noise_ensemble import (
    DEFAULT_REPEATS,
    MAX_STATES_FOR_ALL_MODES,
    NoiseEnsemble,
    RunningMoments,
    iter_noise_ensemble,
)
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel, build_placeholder_page
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, Series, Table
from msmtui.views.base.parameters import make_int_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.perturb.comparison import build_spectrum_results, require_base_spectrum
from msmtui.views.shared.axes import make_timescale_axis
from msmtui.views.shared.noise import build_noise_edit, describe_noise, get_next_draw_index, list_noise_controls
from msmtui.views.shared.selection import MODE, get_selected_mode
from msmtui.workspace.formatting import format_number, format_percent, format_percent_change
from msmtui.workspace.workspace import Workspace

REPEATS = make_int_parameter(
    "repeats", "draws", "With --noise, how many independent draws to average.", DEFAULT_REPEATS, 1, 10**6, factor=2
)
_MIN_PLOTTED_TIMESCALE = 0.2  # in lags
_SHIFTS_HELP = f"""The mean shift of each eigenvalue over independent draws of noise, against the mode's timescale \
(Weber and Pande, Fig. S1). The slow modes are solved exactly, and their bars are one standard deviation. First order \
covers every mode of a model of up to {MAX_STATES_FOR_ALL_MODES:,} states. Modes that decay within a fifth of a lag \
are not drawn. Draws go on top of any edits, and shifts are from the base."""
_CHANGES_HELP = """The same draws, as the mean change in each timescale (Fig. S2). A slow timescale is about \
lag / (1 − λ), so a small shift of its eigenvalue is a large share of it."""
_TABLE_HELP = """The exact mean shift and its standard deviation from draw to draw, beside the first-order mean. \
Of a complex eigenvalue, these are the real parts."""


def build_page(workspace: Workspace, state: ViewState) -> Page:
    spectrum, repeats = require_base_spectrum(workspace, state), REPEATS.get_value(workspace, state)
    noise = build_noise_edit(workspace, state, get_next_draw_index(workspace))
    ensemble = workspace.get_stream(
        iter_noise_ensemble, workspace.model, workspace.base, spectrum, noise, repeats
    ).value
    controls, description = ("repeats", *list_noise_controls(workspace)), describe_noise(workspace, state)
    if ensemble is None:
        return build_placeholder_page("shifts", "Noise ensemble", f"Drawing {description}", _SHIFTS_HELP, controls)

    timescales, mode = workspace.time_converter.to_time(ensemble.base_timescales), get_selected_mode(workspace, state)
    shifts, changes, predicted = (
        ensemble.exact.eigenvalue_shifts,
        ensemble.exact.timescale_changes,
        ensemble.first_order,
    )
    shift_plot = _build_plot(workspace, timescales, shifts, predicted.eigenvalue_shifts, "mean δλ", 1)
    change_plot = _build_plot(workspace, timescales, changes, predicted.timescale_changes, "mean change (%)", 100)
    # Mode 0 has an infinite timescale, so its cursor is drawn at that of mode 1.
    cursor_axis = CursorAxis(MODE.key, np.append(timescales[1], timescales[1 : ensemble.n_exact_modes]), mode)
    shift_text = f"{format_number(shifts.mean[mode].real, 2)} ± {format_number(shifts.std[mode], 2)}"
    change_text = f"{format_percent_change(changes.mean[mode])} ± {format_percent(changes.std[mode], 2)}"
    shift_cursor, change_cursor = (Cursor(f"mode {mode}: {text}", x=cursor_axis) for text in (shift_text, change_text))
    progress = f"{ensemble.n_draws:,} of {repeats:,}" if ensemble.n_draws < repeats else f"{repeats:,}"
    panels = [
        Panel("shifts", "Eigenvalue shift", shift_plot, _SHIFTS_HELP, shift_cursor, controls),
        Panel("fractions", "Timescale change", change_plot, _CHANGES_HELP, change_cursor),
        _build_table_panel(workspace, ensemble, timescales, mode, f"{progress} draws of {description}"),
    ]
    summary = f"Over {format_count(ensemble.n_draws, 'draw')} of noise, eigenvalue {mode} shifts by {shift_text}"
    summary += f" and its timescale by {change_text}." if np.isfinite(changes.mean[mode]) else "."
    return Page(panels, summary, _build_results(workspace, ensemble, timescales), [f"Each draw adds {description}."])


def _build_plot(
    workspace: Workspace, timescales: Array, exact: RunningMoments, predicted: RunningMoments, label: str, scale: float
) -> Plot:
    """Plot the means times `scale` against the base's `timescales`. Every exactly solved mode is included."""
    converter, exact_count = workspace.time_converter, len(exact.count)
    min_timescale = min(converter.to_time(_MIN_PLOTTED_TIMESCALE * workspace.base.lag), timescales[exact_count - 1])
    x = np.where(timescales >= min_timescale, timescales, np.nan)
    mean, std = scale * exact.mean.real, scale * exact.std
    series = [
        Series("points", x, scale * predicted.mean.real, "first order", ColorRole.FIRST_ORDER),
        Series("points", x[:exact_count], mean, "exact", low=mean - std, high=mean + std),
    ]
    return Plot(make_timescale_axis(converter), Axis(label), series)


def _build_table_panel(
    workspace: Workspace, ensemble: NoiseEnsemble, timescales: Array, mode: int, title: str
) -> Panel:
    exact, modes = ensemble.exact, np.arange(ensemble.n_exact_modes)
    columns = [
        Column("mode", modes, "d"),
        Column("λ", 1 - ensemble.base_gaps[modes].real, ".5f"),
        Column("mean δλ", exact.eigenvalue_shifts.mean.real),
        Column("spread", exact.eigenvalue_shifts.std),
        Column("first order", ensemble.first_order.eigenvalue_shifts.mean[modes].real),
        Column(f"timescale ({workspace.time_converter.unit})", timescales[modes]),
        Column("change", exact.timescale_changes.mean, "+.1%"),
        Column("its spread", exact.timescale_changes.std, ".1%"),
    ]
    cursor = Cursor(f"mode {mode}", y=CursorAxis(MODE.key, modes, mode))
    return Panel("ensemble", title, Table(columns), _TABLE_HELP, cursor, ("modes",), full_width=True)


def _build_results(workspace: Workspace, ensemble: NoiseEnsemble, timescales: Array) -> dict[str, Any]:
    mean_timescales = ensemble.mean_timescales.map_values(workspace.time_converter.to_time)
    predicted = ensemble.first_order
    return build_spectrum_results(ensemble.mean_gaps, mean_timescales) | {
        "repeats": ensemble.n_draws,
        "eigenvalue_spread": ensemble.exact.eigenvalue_shifts.std,
        "all_modes": {
            "timescale": timescales,
            "mean_shift": predicted.eigenvalue_shifts.mean.real,
            "spread": predicted.eigenvalue_shifts.std,
            "timescale_change": predicted.timescale_changes.mean,
        },
    }
