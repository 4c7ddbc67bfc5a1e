"""The selected observable, its sensitivity analysis, and the entry that is highlighted in it."""

from collections.abc import Callable, Hashable, Iterator
from typing import cast

from engine.core.arrays import Array
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import Spectrum
from engine.sensitivity.adaptive_sampling import get_default_sampling_kind
from engine.sensitivity.observables import OBSERVABLE_KINDS, KineticObservable, ObservableKind, check_sensitivity_size
from engine.sensitivity.sloppiness import (
    NEIGHBOR_MODES,
    SensitivityAnalysis,
    SensitivitySummary,
    compute_sensitivity_analysis,
)
from msmtui.charts.page import CursorAxis
from msmtui.views.base.parameters import make_choice_parameter
from msmtui.views.base.state import SELECTED_STATE, ViewState
from msmtui.views.shared.edit_controls import ENTRY_COLUMN, with_selected_entry
from msmtui.views.shared.selection import get_mode_count, get_selected_mode
from msmtui.views.shared.state_sets import format_set_pair, get_selected_sets
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

MAX_SYNCHRONOUS_STATES = 700  # a larger model is analyzed in the background
STIFFEST_PANEL = "stiffest"

_STIFFEST_RANK = make_index_key("stiff-rank")


def _get_default_kind(workspace: Workspace, state: ViewState) -> str:
    if state.is_showing("sloppiness", "sampling"):
        return get_default_sampling_kind(get_selected_mode(workspace, state))
    return "eigenvector"


OBSERVABLE = make_choice_parameter(
    "observable",
    "of the",
    "What is measured: by default the eigenvector, or for sampling the timescale.",
    OBSERVABLE_KINDS,
    _get_default_kind,
)
LISTED_ENTRIES = make_choice_parameter(
    "entries", "entries:", "Rank every entry, or only those above 0.", ("all", "observed")
)


def get_kinetic_observable(workspace: Workspace, state: ViewState) -> KineticObservable:
    kind = cast(ObservableKind, OBSERVABLE.get_value(workspace, state))
    if kind == "mfpt":
        return KineticObservable(kind, 0, *get_selected_sets(workspace, state))
    return KineticObservable(kind, get_selected_mode(workspace, state))


def format_observable(observable: KineticObservable) -> str:
    if observable.kind == "mfpt":
        return f"MFPT {format_set_pair(observable.source, observable.target)}"
    return f"mode {observable.mode}" if observable.kind == "eigenvector" else f"{observable.kind} {observable.mode}"


def get_padded_spectrum(workspace: Workspace, state: ViewState, model: MarkovModel, count: int = 0) -> Spectrum:
    """Return the spectrum of the base or edited `model`, to NEIGHBOR_MODES past the selected mode and `count` modes."""
    count = max(get_selected_mode(workspace, state) + 1, count) + NEIGHBOR_MODES
    count = max(get_mode_count(workspace, state), count)
    return workspace.get_base_spectrum(count) if model is workspace.base else workspace.get_spectrum(count)


def compute_or_stream[T](
    workspace: Workspace, function: Callable[..., T], model: MarkovModel, *args: Hashable
) -> T | None:
    """Return `function(model, *args)`. For a large model, return None until it has run in the background."""
    if model.n_states <= MAX_SYNCHRONOUS_STATES:
        return workspace.get_cached(function, model, *args)
    return workspace.get_stream(_yield_result, function, model, *args).value


def get_sensitivity_analysis(workspace: Workspace, state: ViewState, model: MarkovModel) -> SensitivityAnalysis | None:
    check_sensitivity_size(model)
    return compute_or_stream(
        workspace,
        compute_sensitivity_analysis,
        model,
        get_kinetic_observable(workspace, state),
        get_padded_spectrum(workspace, state, model),
    )


def list_stiffest_entries(
    workspace: Workspace, state: ViewState, summary: SensitivitySummary
) -> tuple[Array, CursorAxis]:
    """Return the listed entries in descending order of sensitivity, and the cursor axis over them."""
    entries = summary.stiffest if LISTED_ENTRIES.get_value(workspace, state) == "all" else summary.stiffest_observed
    return entries, state.make_cursor_axis(_STIFFEST_RANK, max(1, len(entries)))


def get_highlighted_entry(workspace: Workspace, state: ViewState, summary: SensitivitySummary) -> tuple[int, int]:
    """Return the list's current entry if the list has the focus or no entry is selected, else the selected entry."""
    entries, rank = list_stiffest_entries(workspace, state, summary)
    row, column = entries[["row", "column"]][rank.index].tolist() if len(entries) else (0, 0)
    if state.get_focus("sloppiness", "matrix") == STIFFEST_PANEL:
        return row, column
    n = workspace.base.n_states
    return state.get_index(SELECTED_STATE, n, row), state.get_index(ENTRY_COLUMN, n, column)


def with_highlighted_entry(workspace: Workspace, state: ViewState) -> ViewState:
    """Return `state` with the entry that Sloppiness highlights selected in every view."""
    analysis = get_sensitivity_analysis(workspace, state, workspace.model)
    return with_selected_entry(state, *get_highlighted_entry(workspace, state, analysis.summary)) if analysis else state


def _yield_result[T](function: Callable[..., T], *args: Hashable) -> Iterator[T]:
    yield function(*args)
