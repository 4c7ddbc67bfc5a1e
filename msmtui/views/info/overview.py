"""The overview subview: the potential or free energies, the eigenvalues, a left eigenvector and a first passage."""

import numpy as np

from engine.core.labels import summarize_labels
from engine.models.markov_model import MarkovModel
from msmtui.charts.page import Page, Panel
from msmtui.charts.spec import Axis, Plot
from msmtui.views.base.state import RESULTS_ONLY, ViewState
from msmtui.views.info.potential import build_potential_panel
from msmtui.views.info.states import build_state_free_energy_panel, collect_model_results
from msmtui.views.shared.base_overlay import build_overlay_series
from msmtui.views.shared.eigenvectors import build_left_vector_panel
from msmtui.views.shared.modes import make_mode_cursor, summarize_mode
from msmtui.views.shared.passage_histogram import build_model_passage_panel
from msmtui.views.shared.selection import MODES, get_mode_count, get_selected_mode
from msmtui.workspace.workspace import Workspace

_MAX_LISTED_LABELS = 2000
_HELP = """\
Each eigenvalue λ of the transition matrix is the share of one mode that is left after a lag. Mode 0 is equilibrium,
which never decays. Values near 1 are slow processes, and a gap below them marks metastable basins.

A mode's timescale is −lag / ln|λ|. Modes are ordered by |λ|. The bars show real parts, so a negative one flips sign at
every lag; a complex pair oscillates, and the readout gives its period.
"""


def build_overview_page(workspace: Workspace, state: ViewState) -> Page:
    base_toy, toy = workspace.dataset.toy, workspace.toy
    if base_toy and toy:
        energy_panel = build_potential_panel(workspace, state, base_toy, toy)
    else:
        energy_panel = build_state_free_energy_panel(workspace, state)
    panels = [energy_panel, _build_eigenvalue_panel(workspace, state), build_left_vector_panel(workspace, state)]
    mode_count, converter = get_mode_count(workspace, state), workspace.time_converter
    results = {
        **collect_model_results(workspace),
        "timescales": converter.to_time(workspace.get_spectrum(mode_count).timescales),
        "base_timescales": converter.to_time(workspace.get_base_spectrum(mode_count).timescales),
    }
    details = workspace.get_cached(_format_label_lists, workspace.base)
    summary = summarize_mode(workspace, get_selected_mode(workspace, state), mode_count)
    if not state[RESULTS_ONLY]:
        panels.append(build_model_passage_panel(workspace, state))
    return Page(panels, summary, results, details)


def _build_eigenvalue_panel(workspace: Workspace, state: ViewState) -> Panel:
    mode_count = get_mode_count(workspace, state)
    base, edited = workspace.get_base_spectrum(mode_count).eigenvalues, workspace.get_spectrum(mode_count).eigenvalues
    series = build_overlay_series(workspace, "bars", np.arange(mode_count), base.real, edited.real)
    y_min = min(0, np.floor(10 * min(base.real.min(), edited.real.min()) + 1e-9) / 10)
    y_axis = Axis("real part of λ" if edited.imag.any() else "λ", limits=(y_min, 1))
    plot = Plot(Axis("mode", integer_ticks=True), y_axis, series)
    return Panel("eigenvalues", "Eigenvalues", plot, _HELP, make_mode_cursor(workspace, state), [MODES.name])


def _format_label_lists(model: MarkovModel) -> list[str]:
    lines = [f"States: {summarize_labels(model.labels, _MAX_LISTED_LABELS)}"]
    if model.dropped_labels.size:
        lines.append(f"Dropped: {summarize_labels(model.dropped_labels, _MAX_LISTED_LABELS)}")
    return lines
