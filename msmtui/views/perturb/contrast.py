"""The Contrast subview: the same small edit applied to the selected entry and to the sloppiest one."""

from dataclasses import dataclass

import numpy as np

from engine.models.markov_model import MarkovModel
from engine.models.mfpt import mfpt
from engine.models.spectrum import Spectrum
from engine.perturbation.mode_tracking import ModeChanges, compute_relative_change, track_modes
from engine.sensitivity.contrast import build_trial_edit, get_sloppiest_entry
from engine.sensitivity.sloppiness import PROBABILITY_STEP
from msmtui.charts.page import Cursor, Page, Panel, build_placeholder_page
from msmtui.charts.spec import Axis, ColorRole, Column, Plot, Series, Table
from msmtui.views.base.state import ViewState
from msmtui.views.perturb.comparison import format_vector_axis_label, require_base_spectrum
from msmtui.views.shared.axes import make_mode_axis, make_state_axis
from msmtui.views.shared.edit_controls import format_entry, get_selected_entry
from msmtui.views.shared.selection import get_selected_mode, get_selected_slow_mode
from msmtui.views.shared.sensitivity import format_observable, get_kinetic_observable, get_sensitivity_analysis
from msmtui.workspace.formatting import format_number, format_percent_change
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_STATE_CURSOR = make_index_key("contrast-state")
_MODE_CURSOR = make_index_key("contrast-mode")
_HELP = f"""Two trial edits of the base, of the same size, {PROBABILITY_STEP:g}: one to the selected entry, and one \
to the entry that the observable chosen in Sloppiness is least sensitive to. Neither is kept. + and - edit the \
selected entry for good, and the edits so far are shown as a third case."""


@dataclass(frozen=True, eq=False)
class _Case:
    """An edited model, and the changes of its modes from the base's."""

    name: str
    role: ColorRole
    model: MarkovModel
    changes: ModeChanges


def build_page(workspace: Workspace, state: ViewState) -> Page:
    spectrum, mode = require_base_spectrum(workspace, state), get_selected_mode(workspace, state)
    analysis = get_sensitivity_analysis(workspace, state, workspace.base)
    if analysis is None:
        return build_placeholder_page("contrast", "Stiff and sloppy", "Finding the sloppiest entry", _HELP)
    cases = _build_cases(
        workspace, spectrum, get_selected_entry(workspace, state), get_sloppiest_entry(analysis.summary)
    )
    norms = [float(case.changes.vector_norms[mode]) for case in cases]
    noun = "resolved entry" if analysis.summary.n_unresolved else "entry"
    summary = (
        f"Moving p({cases[0].name}) by {PROBABILITY_STEP:g} moves mode {mode} by {format_number(norms[0], 2)}; "
        f"the same on the sloppiest {noun}, p({cases[1].name}), moves it by {format_number(norms[1], 2)}."
    )
    panels = [
        _build_vectors_panel(workspace, state, cases, mode),
        _build_timescales_panel(state, cases),
        _build_table_panel(workspace, state, cases, norms),
    ]
    results = [
        {"edit": case.name, "vector_change": norm, "timescale_changes": case.changes.timescales}
        for case, norm in zip(cases, norms, strict=True)
    ]
    return Page(panels, summary, {"cases": results})


def _build_cases(
    workspace: Workspace, spectrum: Spectrum, selected: tuple[int, int], sloppiest: tuple[int, int]
) -> list[_Case]:
    """Return the trial edits of the two entries, followed by the workspace's own edits if it has any."""
    trials = [
        (format_entry(workspace, *entry), role, workspace.get_cached(_apply_trial_edit, workspace.base, *entry))
        for entry, role in ((selected, ColorRole.WARNING), (sloppiest, ColorRole.GOOD))
    ]
    if workspace.edits:
        trials.append(("edits", ColorRole.MODEL, workspace.model))
    return [
        _Case(name, role, model, ModeChanges.from_spectra(spectrum, workspace.get_cached(track_modes, model, spectrum)))
        for name, role, model in trials
    ]


def _apply_trial_edit(base: MarkovModel, row: int, column: int) -> MarkovModel:
    return build_trial_edit(base, row, column).apply_to_model(base, base)


def _build_vectors_panel(workspace: Workspace, state: ViewState, cases: list[_Case], mode: int) -> Panel:
    selected_change = cases[0].changes.left_vectors[mode]
    cursor_axis = state.make_cursor_axis(_STATE_CURSOR, len(selected_change), int(np.abs(selected_change).argmax()))
    positions, index = cursor_axis.positions, cursor_axis.index
    series = [Series("bars", positions, case.changes.left_vectors[mode].real, case.name, case.role) for case in cases]
    chart = Plot(make_state_axis(workspace), Axis(format_vector_axis_label("Δ", selected_change, mode)), series)
    readout = ", ".join(
        f"{case.name} {format_number(case.changes.left_vectors[mode, index].real, 2)}" for case in cases
    )
    cursor = Cursor(f"{workspace.base.labels[index]}: {readout}", x=cursor_axis)
    return Panel("contrast", f"Change in mode {mode}", chart, _HELP, cursor, ("entry",))


def _build_timescales_panel(state: ViewState, cases: list[_Case]) -> Panel:
    modes = np.arange(1, len(cases[0].changes.timescales) + 1)
    cursor_axis = state.make_cursor_axis(_MODE_CURSOR, modes)
    index = cursor_axis.index
    series = [Series("bars", modes, 100 * case.changes.timescales, case.name, case.role) for case in cases]
    chart = Plot(make_mode_axis(modes[-1]), Axis("change (%)"), series)
    readout = ", ".join(f"{case.name} {format_percent_change(case.changes.timescales[index])}" for case in cases)
    return Panel("contrast-times", "Timescales", chart, _HELP, Cursor(f"{modes[index]}: {readout}", x=cursor_axis))


def _build_table_panel(workspace: Workspace, state: ViewState, cases: list[_Case], norms: list[float]) -> Panel:
    mode, observable = get_selected_slow_mode(workspace, state), get_kinetic_observable(workspace, state)
    columns = [
        Column("entry", [case.name for case in cases], colors=[case.role for case in cases]),
        Column("case", ["selected", "sloppiest", "all edits so far"][: len(cases)]),
        Column("‖Δe‖", norms, show_bars=True),
        Column(f"timescale {mode}", [format_percent_change(case.changes.timescales[mode - 1]) for case in cases]),
    ]
    if observable.kind == "mfpt":
        models = [workspace.base, *(case.model for case in cases)]
        mfpts = np.array([workspace.get_cached(mfpt, model, observable.source, observable.target) for model in models])
        changes = compute_relative_change(mfpts[1:], mfpts[0])
        columns.append(Column(format_observable(observable), list(map(format_percent_change, changes))))
    title = f"The same edit, {PROBABILITY_STEP:g}, in two places"
    return Panel("contrast-cases", title, Table(columns), _HELP, full_width=True)
