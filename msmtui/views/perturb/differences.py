"""The Differences subview: each left eigenvector of the edited model minus the base's."""

import numpy as np

from engine.core.arrays import Array
from engine.models.spectrum import Spectrum
from engine.perturbation.mode_tracking import ModeChanges
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import Axis, ColorScale, HeatMap, Plot, Series
from msmtui.views.base.state import ViewState
from msmtui.views.perturb.comparison import (
    STATE_CONTROL_NAMES,
    build_first_order_markers,
    build_spectrum_results,
    convert_to_display_timescales,
    format_vector_axis_label,
    get_compared_gaps,
    predict_left_vector,
    require_base_spectrum,
)
from msmtui.views.shared.axes import make_state_axis
from msmtui.views.shared.noise import build_noise_edit
from msmtui.views.shared.selection import MODE, get_selected_mode, make_state_cursor_axis
from msmtui.workspace.formatting import format_number
from msmtui.workspace.workspace import Workspace

_MAP_HELP = """How each mode's left vector has changed, state by state (Weber and Pande, Fig. 7). Vectors have unit \
length, π sums to 1, and each is followed from the base by its overlap. \
With no edits, it previews a draw of noise."""
_NORMS_HELP = """The length of each mode's change. Near 1 the mode has been replaced, or mixed with a neighbor."""
_MODE_HELP = """The exact change in one mode's left vector, and what first-order theory predicts."""


def build_page(workspace: Workspace, state: ViewState) -> Page:
    spectrum, mode = require_base_spectrum(workspace, state), get_selected_mode(workspace, state)
    edited = workspace
    if not workspace.edits:  # preview one draw of noise
        edited = workspace.get_cached(Workspace.with_edit, workspace, build_noise_edit(workspace, state))
    changes = ModeChanges.from_spectra(spectrum, edited.get_spectrum(len(spectrum.gaps)))
    differences, norms = changes.left_vectors, changes.vector_norms
    panels = [
        _build_map_panel(workspace, state, differences, mode),
        _build_norms_panel(norms, mode),
        _build_mode_panel(edited, state, spectrum, differences[mode], mode),
    ]
    gaps = get_compared_gaps(edited, state)
    results = build_spectrum_results(gaps, convert_to_display_timescales(edited, gaps))
    results |= {"labels": workspace.base.labels, "differences": differences.real, "sizes": norms}
    return Page(panels, _format_summary(workspace, norms), results)


def _build_map_panel(workspace: Workspace, state: ViewState, differences: Array, mode: int) -> Panel:
    state_axis = make_state_cursor_axis(workspace, state)
    mode_axis = CursorAxis(MODE.key, np.arange(len(differences)), mode)
    scale = ColorScale(format_vector_axis_label("Δ", differences, 1), diverging=True)
    chart = HeatMap(make_state_axis(workspace), Axis("mode", integer_ticks=True), differences.real, scale)
    value = format_number(differences[mode, state_axis.index].real, 3)
    cursor = Cursor(f"mode {mode}, state {workspace.base.labels[state_axis.index]}: {value}", state_axis, mode_axis)
    return Panel("difference-map", "Difference map", chart, _MAP_HELP, cursor, ("modes",))


def _build_norms_panel(norms: Array, mode: int) -> Panel:
    modes = np.arange(len(norms))
    chart = Plot(Axis("mode", integer_ticks=True), Axis("‖Δe‖"), [Series("bars", modes, norms)])
    cursor = Cursor(f"mode {mode}: {format_number(norms[mode], 3)}", x=CursorAxis(MODE.key, modes, mode))
    return Panel("difference-sizes", "Size of the change", chart, _NORMS_HELP, cursor)


def _build_mode_panel(edited: Workspace, state: ViewState, spectrum: Spectrum, exact: Array, mode: int) -> Panel:
    """`spectrum` is the base's, and `exact` is the exact change in the left eigenvector of `mode`."""
    cursor_axis = make_state_cursor_axis(edited, state)
    positions, index = cursor_axis.positions, cursor_axis.index
    predicted = predict_left_vector(edited, spectrum, mode) - spectrum.left[mode]
    series = [Series("bars", positions, exact.real, "exact"), build_first_order_markers(positions, predicted)]
    chart = Plot(make_state_axis(edited), Axis(format_vector_axis_label("Δ", exact, mode)), series)
    readout = f"{format_number(exact[index].real, 3)}, first order {format_number(predicted[index].real, 3)}"
    cursor = Cursor(f"state {edited.base.labels[index]}: {readout}", x=cursor_axis)
    title = f"Change in mode {mode}, λ = {format_number(spectrum.eigenvalues[mode], 3)}"
    return Panel("difference", title, chart, _MODE_HELP, cursor, STATE_CONTROL_NAMES, full_width=True)


def _format_summary(workspace: Workspace, norms: Array) -> str:
    subject = "The edits move" if workspace.edits else "One draw of noise would move"
    summary = f"{subject} π by {format_number(norms[0], 2)} and mode 1 by {format_number(norms[1], 2)}."
    if (max_mode := int(norms.argmax())) > 1:
        summary += f" Mode {max_mode} moves most, by {format_number(norms[max_mode], 2)}."
    return summary
