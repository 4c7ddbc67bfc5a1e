"""The Sweep subview: the timescales and the eigenvector changes as one edit's magnitude varies."""

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import MissingDataError
from engine.perturbation.sweep import EditSweep, SweepableEdit, build_sweep_grid, iter_edit_sweep
from msmtui.charts.page import Cursor, Page, Panel, build_placeholder_page
from msmtui.charts.spec import Axis, ColorRole, Plot, ReferenceLine, Series
from msmtui.views.base.parameters import make_choice_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.perturb.comparison import require_base_spectrum
from msmtui.views.shared.axes import make_timescale_axis
from msmtui.views.shared.edit_controls import build_entry_edit, build_exits_edit, build_free_energy_edit
from msmtui.views.shared.noise import build_noise_edit, get_next_draw_index
from msmtui.views.shared.selection import get_selected_label, get_selected_slow_mode
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

SWEPT_EDIT = make_choice_parameter("sweep", "sweep", "Which edit to sweep.", ("entry", "exits", "free-energy", "noise"))
_SWEEP_POINT = make_index_key("sweep-point")
_CONTROLS = ("sweep", "mode")
_MAX_CURVES = 4  # besides that of the selected mode
_TIMESCALE_HELP = """The selected mode's timescale as one edit runs over its range, on top of any edits so far: the \
selected entry, the selected state's exits or free energy, or the strength of one draw of noise. g selects another \
entry. Where the two curves part, first order has stopped being good. An edit that cannot be made leaves a gap."""
_VECTORS_HELP = """How far each left vector is from the base's. A sudden rise is two modes passing each other."""
_MODES_HELP = """The exact timescales of the slowest modes, each followed from the base by its overlap."""


def build_page(workspace: Workspace, state: ViewState) -> Page:
    spectrum, (edit, label) = require_base_spectrum(workspace, state), _build_swept_edit(workspace, state)
    grid = build_sweep_grid(workspace.model, edit)
    values = tuple(grid.values.tolist())
    sweep = workspace.get_stream(iter_edit_sweep, workspace.model, workspace.base, spectrum, edit, values).value
    if sweep is None:
        return build_placeholder_page("sweep", "Sweep", f"Sweeping {label}", _TIMESCALE_HELP, _CONTROLS)

    mode, converter = get_selected_slow_mode(workspace, state), workspace.time_converter
    exact, predicted = converter.to_time(sweep.exact_timescales), converter.to_time(sweep.first_order_timescales)
    reference_index = int(np.abs(grid.values - grid.reference_value).argmin())
    cursor_axis = state.make_cursor_axis(_SWEEP_POINT, grid.values, default=reference_index)
    index, time_axis = cursor_axis.index, make_timescale_axis(converter)

    def build_plot(y_axis: Axis, series: list[Series]) -> Plot:
        return Plot(
            Axis(label, log=grid.is_logarithmic), y_axis, series, [ReferenceLine("x", grid.reference_value, "now")]
        )

    def build_cursor(readout: str) -> Cursor:
        return Cursor(f"{format_number(cursor_axis.position, 3)}: {readout}", x=cursor_axis)

    mode_series = [
        Series("line", grid.values, predicted[:, mode - 1], "first order", ColorRole.FIRST_ORDER),
        Series("line", grid.values, exact[:, mode - 1], "exact"),
    ]
    mode_cursor = build_cursor(
        f"{format_number(exact[index, mode - 1], 3)}, first order {format_number(predicted[index, mode - 1], 3)}"
    )
    vectors_plot = build_plot(Axis("‖Δe‖"), _build_curves(grid.values, sweep.vector_changes, 0, mode))
    vectors_cursor = build_cursor(f"mode {mode} by {format_number(sweep.vector_changes[index, mode], 3)}")
    slowest_plot = build_plot(time_axis, _build_curves(grid.values, exact, 1, mode))
    slowest_cursor = build_cursor(", ".join(format_number(timescale, 3) for timescale in exact[index, :_MAX_CURVES]))
    panels = [
        Panel(
            "sweep", f"Timescale {mode}", build_plot(time_axis, mode_series), _TIMESCALE_HELP, mode_cursor, _CONTROLS
        ),
        Panel("turns", "Change in the vectors", vectors_plot, _VECTORS_HELP, vectors_cursor),
        Panel("swept-modes", "Slowest timescales", slowest_plot, _MODES_HELP, slowest_cursor, full_width=True),
    ]
    results = {
        "swept": label,
        "values": grid.values,
        "vector_changes": sweep.vector_changes,
        "timescales": {"first_order": predicted, "exact": exact},
    }
    return Page(panels, _format_summary(sweep, label, mode, exact[:, mode - 1], converter.unit), results)


def _build_swept_edit(workspace: Workspace, state: ViewState) -> tuple[SweepableEdit, str]:
    """Return the edit to sweep, whose magnitude the sweep replaces or scales, and the axis label of that magnitude."""
    state_label = get_selected_label(workspace, state)
    match SWEPT_EDIT.get_value(workspace, state):
        case "entry":
            edit = build_entry_edit(workspace, state, 0)
            return edit, f"p({edit.source}→{edit.target})"
        case "exits":
            return build_exits_edit(workspace, state, 1), f"the factor on exits of {state_label}"
        case "free-energy":
            return build_free_energy_edit(workspace, state, 0), f"the shift of state {state_label} (kT)"
        case _:
            return build_noise_edit(workspace, state, get_next_draw_index(workspace)), "the strength of the noise"


def _build_curves(x: Array, values: Array, first_mode: int, selected_mode: int) -> list[Series]:
    """Return lines for the slowest modes and `selected_mode`. Column 0 of `values` belongs to `first_mode`."""
    modes = sorted({*range(first_mode, first_mode + min(_MAX_CURVES, values.shape[1])), selected_mode})
    return [Series("line", x, values[:, mode - first_mode], f"mode {mode}", mode) for mode in modes]


def _format_summary(sweep: EditSweep, label: str, mode: int, timescales: Array, unit: str) -> str:
    is_finite = np.isfinite(timescales)
    if not is_finite.any():
        if sweep.n_completed < len(timescales):
            return "Sweeping…"
        raise MissingDataError(f"No value of {label} can be set and gives mode {mode} a finite timescale.")
    (low, high), (first, last) = sweep.values[is_finite][[0, -1]], timescales[is_finite][[0, -1]]
    return (
        f"As {label} goes from {format_number(low, 2)} to {format_number(high, 2)}, "
        f"timescale {mode} goes from {format_number(first, 3)} to {format_number(last, 3)} {unit}."
    )
