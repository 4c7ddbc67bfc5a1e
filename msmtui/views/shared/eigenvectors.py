"""The panels of the selected mode's left and right eigenvectors."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.decomposition.mode_coordinates import ModeBinning, bin_states_along_mode, sort_states_along_mode
from engine.models.spectrum import Spectrum
from msmtui.charts.page import Cursor, CursorAxis, Panel
from msmtui.charts.spec import Axis, ColorRole, Plot, Series
from msmtui.views.base.state import ViewState
from msmtui.views.shared.axes import make_state_axis
from msmtui.views.shared.base_overlay import build_overlay_series, format_edited_value
from msmtui.views.shared.selection import (
    MODE,
    get_mode_count,
    get_selected_mode,
    get_selected_state,
    make_state_cursor_axis,
)
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

STATE_RANK = make_index_key("state-along-mode")  # the selected state's rank by its right eigenvector component

_MAX_BARS = 60  # with more states, one bar per state would hide the vector's shape
BINNED_BARS_HELP = (
    f"Past {_MAX_BARS} states, each bar sums the states that lie at one place along the mode, "
    "by the base's right vector."
)
_LEFT_HELP = f"""\
The left eigenvector e of the selected mode. As the mode relaxes, population moves between the states of one sign and
those of the other; the longer a bar, the more that state takes part. Weber and Pande call the slow modes the mechanism.

e T = λ e, with e of unit length. Mode 0 is the stationary distribution. , and . select the mode. Under an edit, a mode
is followed by its overlap with the base's, since eigenvalues can cross. A complex mode shows both of its parts.
{BINNED_BARS_HELP}
"""
_RIGHT_HELP = """\
The right eigenvector g of the selected mode: how far along the process each state lies, whatever its population.
States with nearly equal values belong to one basin, and those between the plateaus are on the barrier.

T g = λ g, scaled so that e·g = 1.
"""


@dataclass(frozen=True, eq=False)
class LeftVectorBars:
    """The bar layout of a left eigenvector: one bar per state, or for a large model, one per bin of `binning`."""

    axis: Axis
    positions: Array
    cursor_axis: CursorAxis
    binning: ModeBinning | None = None

    def compute_heights(self, vector: Array) -> Array:
        return self.binning.sum_by_bin(vector) if self.binning else vector

    def make_height_axis(self, label: str) -> Axis:
        return Axis(f"{label}, summed" if self.binning else label)


def layout_left_vector_bars(workspace: Workspace, state: ViewState, base: Spectrum, mode: int) -> LeftVectorBars:
    if mode == 0 or workspace.base.n_states <= _MAX_BARS:
        cursor_axis = make_state_cursor_axis(workspace, state)
        return LeftVectorBars(make_state_axis(workspace), cursor_axis.positions, cursor_axis)
    binning = workspace.get_cached(bin_states_along_mode, base, mode)
    positions = binning.centers[binning.bins[binning.order]]
    cursor_axis = make_ordered_state_cursor_axis(workspace, state, binning.order, positions)
    return LeftVectorBars(Axis("states, by how far along they are"), binning.centers, cursor_axis, binning)


def make_ordered_state_cursor_axis(
    workspace: Workspace, state: ViewState, order: Array, positions: Array
) -> CursorAxis:
    """Return a cursor axis that visits the state indices in `order`, at the selected state."""
    rank = int(np.argmax(order == get_selected_state(workspace, state)))
    return CursorAxis(STATE_RANK, positions, rank, state_indices=order)


def build_left_vector_panel(workspace: Workspace, state: ViewState) -> Panel:
    mode, base_spectrum, spectrum = _get_mode_and_spectra(workspace, state)
    base, edited = base_spectrum.left[mode], spectrum.left[mode]
    bars, is_complex = layout_left_vector_bars(workspace, state, base_spectrum, mode), bool(spectrum.gaps[mode].imag)
    base_heights, heights = bars.compute_heights(base), bars.compute_heights(edited)
    series = _build_component_series(workspace, bars.positions, base_heights, heights, is_complex)
    plot = Plot(bars.axis, bars.make_height_axis("left vector" if mode else "population"), series)
    cursor = Cursor(_format_component_readout(workspace, state, base, edited), x=bars.cursor_axis)
    return Panel("left-vector", f"Mode {mode}: what moves", plot, _LEFT_HELP, cursor, [MODE.name])


def build_right_vector_panel(workspace: Workspace, state: ViewState) -> Panel:
    mode, base_spectrum, spectrum = _get_mode_and_spectra(workspace, state)
    base, edited = base_spectrum.right[:, mode], spectrum.right[:, mode]
    positions = np.arange(len(base))
    if len(base) > _MAX_BARS:
        order = workspace.get_cached(sort_states_along_mode, base_spectrum, mode)
        x_axis = Axis("states, in order", integer_ticks=True)
        cursor_axis = make_ordered_state_cursor_axis(workspace, state, order, positions)
        series = build_overlay_series(workspace, "points", positions, base.real[order], edited.real[order])
    else:
        x_axis, cursor_axis = make_state_axis(workspace), make_state_cursor_axis(workspace, state)
        series = _build_component_series(workspace, positions, base, edited, bool(spectrum.gaps[mode].imag))
    plot = Plot(x_axis, Axis("right vector"), series)
    cursor = Cursor(_format_component_readout(workspace, state, base, edited), x=cursor_axis)
    return Panel("right-vector", f"Mode {mode}: how far along", plot, _RIGHT_HELP, cursor, [MODE.name])


def _get_mode_and_spectra(workspace: Workspace, state: ViewState) -> tuple[int, Spectrum, Spectrum]:
    """Return the selected mode, the base spectrum and the edited spectrum."""
    mode, mode_count = get_selected_mode(workspace, state), get_mode_count(workspace, state)
    return mode, workspace.get_base_spectrum(mode_count), workspace.get_spectrum(mode_count)


def _build_component_series(
    workspace: Workspace, x: Array, base: Array, edited: Array, is_complex: bool
) -> list[Series]:
    """Return bars for the real parts, and points for the imaginary parts if `is_complex`."""
    label = "real" if is_complex else ""
    series = build_overlay_series(workspace, "bars", x, base.real, edited.real, label, signed=True)
    return [*series, Series("points", x, edited.imag, "imaginary", ColorRole.GUIDE)] if is_complex else series


def _format_component_readout(workspace: Workspace, state: ViewState, base: Array, edited: Array) -> str:
    index = get_selected_state(workspace, state)
    base_text, edited_text = (format_number(np.real_if_close(vector[index]).item(), 3) for vector in (base, edited))
    return f"state {workspace.base.labels[index]}: {format_edited_value(workspace, base_text, edited_text)}"
