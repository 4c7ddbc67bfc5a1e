"""The Effect subview: the transition matrix, and the first-order and exact effects of the edits on the modes."""

from typing import Literal

import numpy as np

from engine.core.arrays import Array, extract_submatrix, to_dense
from engine.perturbation.first_order import (
    FIRST_ORDER_TOLERANCE,
    ComparedValues,
    FirstOrderResult,
    compare_left_vectors,
)
from engine.perturbation.resolvent import get_eigentriple
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import ColorRole, ColorScale, Column, Plot, Series, Table, TextBlock
from msmtui.views.base.state import ViewState
from msmtui.views.perturb.comparison import (
    EDIT_CONTROL_NAMES,
    STATE_CONTROL_NAMES,
    build_first_order_markers,
    build_spectrum_results,
    convert_to_display_timescales,
    format_vector_axis_label,
    get_compared_gaps,
    predict_left_vector,
)
from msmtui.views.perturb.ensemble import REPEATS
from msmtui.views.shared.axes import make_mode_axis, make_timescale_axis
from msmtui.views.shared.edit_controls import format_entry, get_selected_entry, should_keep_balance
from msmtui.views.shared.eigenvectors import BINNED_BARS_HELP, layout_left_vector_bars
from msmtui.views.shared.matrix_heatmap import build_entry_cursor, build_entry_heatmap, center_state_window
from msmtui.views.shared.selection import MODE, get_mode_count, get_selected_mode, get_selected_state
from msmtui.workspace.edit_stack import EditStack
from msmtui.workspace.formatting import format_number, format_percent, format_percent_change
from msmtui.workspace.workspace import Workspace

_MAX_FULL_MATRIX_STATES = 1000  # a larger matrix is shown as a window around the cursor
_WINDOW_SIZE = 256  # in states, before zooming
_MATRIX_HELP = """The transition probabilities. The arrows or g select an entry, and its row is the selected state. \
+ and - change the entry, and the rest of its row is rescaled; p turns them to the state's exits, or to its free \
energy. d keeps detailed balance: p_ji follows p_ij, and the two diagonal entries make room.

A model of over 1,000 states shows the part around the cursor."""
_TIMESCALES_HELP = f"""First order is δλ = e T′ g, with T′ the edited matrix less the base, and e and g the base's \
left and right vectors. Exact is a fresh solve, with each mode followed by its overlap, so the order can change.

First order is called good while it misses the exact change by under {FIRST_ORDER_TOLERANCE:.0%} of that change."""
_VECTOR_HELP = f"""The mode's left vector: where it takes population from, and where it puts it. First order is \
δe = Σ_j (e T′ g_j) / (λ − λ_j) e_j over all other modes j. It fails first where two eigenvalues are close.

{BINNED_BARS_HELP}"""


def build_page(workspace: Workspace, state: ViewState) -> Page:
    result = _get_first_order_result(workspace, state)
    gaps, vectors, mode = result.gaps, result.left_vector, result.mode
    timescales = convert_to_display_timescales(workspace, gaps)
    panels = [
        _build_matrix_panel(workspace, state),
        build_timescales_panel(workspace, timescales, mode),
        _build_vector_panel(workspace, state, vectors, mode),
        _build_eigenvalues_panel(gaps, timescales, mode),
    ]
    results = build_spectrum_results(gaps, timescales) | {
        "edits": workspace.get_cached(EditStack.describe_edits, workspace.edits),
        "mode": mode,
        "labels": workspace.base.labels,
        "vector": vectors.map_values(np.real)._asdict(),
        "first_order_miss": {"eigenvalue": result.eigenvalue_error, "vector": result.vector_error},
    }
    return Page(panels, _format_summary(workspace, state, result), results)


def build_timescales_panel(workspace: Workspace, timescales: ComparedValues, mode: int) -> Panel:
    if not (np.isfinite(timescales.base) & (timescales.base > 0)).any():
        return Panel("timescales", "Timescales", TextBlock(["No mode shown has a finite timescale."]), _TIMESCALES_HELP)
    modes, converter = np.arange(len(timescales.base) + 1), workspace.time_converter
    series = _build_series(workspace, "points", modes[1:], timescales)
    chart = Plot(make_mode_axis(modes[-1]), make_timescale_axis(converter), series)
    if mode == 0:
        readout = "mode 0 never decays"
    elif workspace.edits:
        readout = _format_comparison(timescales.get_element(mode - 1))
    else:
        readout = f"mode {mode}: {format_number(timescales.base[mode - 1], 3)} {converter.unit}"
    cursor = Cursor(readout, x=CursorAxis(MODE.key, modes, mode))
    return Panel("timescales", "Timescales", chart, _TIMESCALES_HELP, cursor)


def _get_first_order_result(workspace: Workspace, state: ViewState) -> FirstOrderResult:
    """Assemble the result from the workspace's cached spectra."""
    mode, mode_count = get_selected_mode(workspace, state), get_mode_count(workspace, state)
    spectrum = workspace.get_base_spectrum(mode_count)
    predicted = (
        predict_left_vector(workspace, spectrum, mode) if workspace.edits else get_eigentriple(spectrum, mode)[1]
    )
    vectors = compare_left_vectors(spectrum, predicted, workspace.get_spectrum(mode_count), mode)
    return FirstOrderResult(get_compared_gaps(workspace, state), vectors, mode, spectrum.lag)


def _build_matrix_panel(workspace: Workspace, state: ViewState) -> Panel:
    model, (row, column) = workspace.model, get_selected_entry(workspace, state)
    n = model.n_states
    is_large = n > _MAX_FULL_MATRIX_STATES
    window_size = _WINDOW_SIZE >> state.get_zoom("matrix") if is_large else n
    rows, columns = center_state_window(n, row, window_size), center_state_window(n, column, window_size)
    values = to_dense(extract_submatrix(model.transitions, np.r_[rows], np.r_[columns])) if is_large else model.dense
    chart = build_entry_heatmap(workspace, values, ColorScale("p", log=True), rows, columns)
    probability, base_probability = model.transitions[row, column], workspace.base.transitions[row, column]
    readout = f"{format_entry(workspace, row, column)}: {format_number(probability, 3)}"
    if probability != base_probability:
        readout += f", was {format_number(base_probability, 3)}"
    title = "T, balanced" if should_keep_balance(workspace, state) else "Transitions"
    cursor = build_entry_cursor(workspace, row, column, readout)
    return Panel("matrix", title, chart, _MATRIX_HELP, cursor, EDIT_CONTROL_NAMES, handles_zoom=is_large)


def _build_vector_panel(workspace: Workspace, state: ViewState, vectors: ComparedValues, mode: int) -> Panel:
    spectrum = workspace.get_base_spectrum(get_mode_count(workspace, state))
    bars = layout_left_vector_bars(workspace, state, spectrum, mode)
    heights = vectors.map_values(lambda vector: bars.compute_heights(vector).real)
    height_axis = bars.make_height_axis(format_vector_axis_label("", vectors.exact, mode))
    chart = Plot(bars.axis, height_axis, _build_series(workspace, "bars", bars.positions, heights))
    index = get_selected_state(workspace, state)
    readout = (
        _format_comparison(vectors.get_element(index)) if workspace.edits else format_number(vectors.base[index], 3)
    )
    cursor = Cursor(f"{workspace.base.labels[index]}: {readout}", x=bars.cursor_axis)
    return Panel("vector", f"Mode {mode}", chart, _VECTOR_HELP, cursor, STATE_CONTROL_NAMES)


def _build_eigenvalues_panel(gaps: ComparedValues, timescales: ComparedValues, mode: int) -> Panel:
    modes = np.arange(len(gaps.base))
    errors = (gaps.get_element(index).first_order_error for index in range(len(modes)))
    colors = [None if error < FIRST_ORDER_TOLERANCE else ColorRole.WARNING for error in errors]
    exact_shifts = gaps.base - gaps.exact
    columns = [
        Column("mode", modes, "d"),
        Column("λ base", 1 - gaps.base.real, ".5f"),
        Column("δλ exact", exact_shifts.real),
        Column("first order", (gaps.base - gaps.first_order).real, colors=colors),
        Column("timescale", np.append(np.nan, timescales.relative_change), "+.1%"),
    ]
    if gaps.exact.imag.any() or gaps.base.imag.any():
        columns += [Column("Im λ base", 0 - gaps.base.imag), Column("Im δλ", exact_shifts.imag)]
    cursor = Cursor(f"λ = {format_number(1 - gaps.exact[mode], 8)}", y=CursorAxis(MODE.key, modes, mode))
    return Panel("eigenvalues", "Eigenvalues", Table(columns), _TIMESCALES_HELP, cursor, ("modes",))


def _build_series(
    workspace: Workspace, kind: Literal["points", "bars"], x: Array, values: ComparedValues
) -> list[Series]:
    if not workspace.edits:
        return [Series(kind, x, values.base, signed=kind == "bars")]
    base, exact = Series(kind, x, values.base, "base", ColorRole.BASE), Series(kind, x, values.exact, "exact")
    if kind == "points":  # exact is drawn last, so that first order is visible only where it differs
        return [base, Series(kind, x, values.first_order, "first order", ColorRole.FIRST_ORDER), exact]
    return [base, exact, build_first_order_markers(x, values.first_order)]


def _format_comparison(scalars: ComparedValues) -> str:
    base, first_order, exact = (format_number(value.item(), 3) for value in scalars)
    return f"{base} → {exact}, first order {first_order}"


def _format_summary(workspace: Workspace, state: ViewState, result: FirstOrderResult) -> str:
    if not workspace.edits:
        if state[REPEATS.key] is not None:
            return "No edits yet. --repeats counts the draws in the ensemble subview: add --noise or --show ensemble."
        entry = format_entry(workspace, *get_selected_entry(workspace, state))
        return (
            f"No edits yet. In the explorer + raises p({entry}) and n adds noise; "
            "the command takes --set I J P or --noise."
        )
    if result.mode == 0:
        return f"λ stays 1. {_format_accuracy({'populations': result.vector_error})}"
    accuracy = _format_accuracy({"eigenvalue": result.eigenvalue_error, "vector": result.vector_error})
    change = result.timescales.relative_change[result.mode - 1]
    if not np.isfinite(change):
        return accuracy
    return f"Timescale {result.mode} changes by {format_percent_change(change)}. {accuracy}"


def _format_accuracy(errors: dict[str, float]) -> str:
    """`errors` maps the displayed name of each quantity to its first-order error."""
    if large_errors := {name: error for name, error in errors.items() if error >= FIRST_ORDER_TOLERANCE}:
        details = " and ".join(f"in the {name} by {format_percent(error, 2)}" for name, error in large_errors.items())
        return f"First order has stopped being good: it misses the change {details}."
    if np.isnan(list(errors.values())).any():
        return "First order gives no vector for a mode this close to another."
    return f"First order is good: it is within {max(0.001, *errors.values()):.1%} of the exact change."
