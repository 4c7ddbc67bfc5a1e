"""Text summaries of a model's modes, and the cursor that selects a mode."""

import numpy as np

from engine.models.populations import compute_total_variation
from engine.models.spectrum import Spectrum
from engine.models.summary_statistics import compute_left_vector_overlap
from msmtui.charts.page import Cursor
from msmtui.views.base.state import ViewState
from msmtui.views.shared.selection import MODE, get_mode_count, get_selected_mode
from msmtui.workspace.formatting import append_interval, format_number, format_percent
from msmtui.workspace.intervals import get_timescale_interval
from msmtui.workspace.workspace import Workspace

_MAX_INTERVAL_RATIO = 10  # a timescale whose 95% interval spans more than this factor is reported as undetermined
_MAX_DISPLAYED_GAP = 1e-4  # an eigenvalue nearer to 1 than this is shown as "1 − gap"


def format_mode_readout(workspace: Workspace, state: ViewState) -> str:
    """Describe the selected mode, as in "mode 1: λ 0.988, 82.8 frames"."""
    mode, spectrum = get_selected_mode(workspace, state), workspace.get_spectrum(get_mode_count(workspace, state))
    if mode == 0:
        return "mode 0: λ 1, stationary"
    gap, period, converter = spectrum.gaps[mode], spectrum.periods[mode - 1], workspace.time_converter
    is_near_one = abs(gap) < _MAX_DISPLAYED_GAP and gap.real > 0
    eigenvalue = f"1 − {format_number(gap.real, 2)}" if is_near_one else format_number(1 - gap)
    readout = f"mode {mode}: λ {eigenvalue}, {converter.format_time(spectrum.timescales[mode - 1])}"
    return f"{readout}, period {converter.format_time(period, 3)}" if np.isfinite(period) else readout


def make_mode_cursor(workspace: Workspace, state: ViewState, vertical: bool = False) -> Cursor:
    axis = state.make_cursor_axis(MODE.key, get_mode_count(workspace, state), get_selected_mode(workspace, state))
    readout = format_mode_readout(workspace, state)
    return Cursor(readout, y=axis) if vertical else Cursor(readout, x=axis)


def summarize_mode(workspace: Workspace, mode: int, mode_count: int) -> str:
    """Return a sentence that describes `mode`, or if there are edits, how they changed it."""
    if workspace.base.n_states == 1:
        return "This model has one state, so nothing in it moves."
    base, edited = workspace.get_base_spectrum(mode_count), workspace.get_spectrum(mode_count)
    if mode == 0 and workspace.edits:
        distance = compute_total_variation(edited.left[0], base.left[0])
        return f"The edits have moved {format_percent(distance, 2)} of the population."
    if mode == 0:
        return f"Mode 0 is equilibrium. State {workspace.base.labels[base.left[0].argmax()]} is the most populated."
    subject = "The slowest process" if mode == 1 else f"Mode {mode}"
    if np.isinf(edited.timescales[mode - 1]):
        return f"{subject} never decays: the chain is periodic, or falls into parts that do not meet."
    if workspace.edits:
        return f"{subject} {_describe_edited_mode(workspace, base, edited, mode)}"
    return f"{subject} {_describe_base_mode(workspace, base, mode, mode_count)}"


def _describe_base_mode(workspace: Workspace, spectrum: Spectrum, mode: int, mode_count: int) -> str:
    converter, timescale = workspace.time_converter, spectrum.timescales[mode - 1]
    text = f"takes {converter.format_time(timescale)}"
    if interval := get_timescale_interval(workspace, mode_count):
        low, high = interval.low[mode - 1], interval.high[mode - 1]
        is_widened = low < high and np.isclose(timescale, (low, high), rtol=1e-7, atol=0).any()
        label = "95%, widened to hold it: " if is_widened else "95%: "
        text = append_interval(text, converter.to_time(low), converter.to_time(high), label=label)
        if high > _MAX_INTERVAL_RATIO * low:
            return f"{text}. The counts are too few to fix it within a factor of {_MAX_INTERVAL_RATIO}."
    labels, left_vector = workspace.base.labels, spectrum.left[mode].real
    return f"{text}; it moves most between states {labels[left_vector.argmin()]} and {labels[left_vector.argmax()]}."


def _describe_edited_mode(workspace: Workspace, base: Spectrum, edited: Spectrum, mode: int) -> str:
    timescale, overlap = edited.timescales[mode - 1], compute_left_vector_overlap(base, edited, mode)
    change = _describe_timescale_change(base.timescales[mode - 1], timescale)
    shape = "has barely changed" if overlap > 0.99 else "has changed a little" if overlap > 0.9 else "has changed"
    return f"{change}, {workspace.time_converter.format_time(timescale, 3)}; its shape {shape}."


def _describe_timescale_change(base: float, edited: float) -> str:
    if not 0 < base < np.inf:
        return "now takes"
    ratio = edited / base
    if abs(ratio - 1) < 5e-4:
        return "takes as long as before"
    if 0.5 < ratio < 1.5:
        return f"now takes {format_percent(abs(ratio - 1), 2)} {'longer' if ratio > 1 else 'less time'}"
    return f"now takes {format_number(ratio, 2)} times as long"
