"""The `modes` subview: the overlaps of the two models' modes, and the entries that change a mode's eigenvalue."""

import numpy as np

from engine.core.errors import MissingDataError
from engine.validation.mode_comparison import MIN_MODE_OVERLAP, EntryContributions, ModeComparison
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, ColorScale, Column, HeatMap, Plot, Series, Table, TextBlock
from msmtui.views.base.state import ViewState
from msmtui.views.compare.workspace_pair import WorkspacePair
from msmtui.views.shared.selection import MODE, MODES, get_mode_count, get_selected_slow_mode
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_SELECTED_ENTRY = make_index_key("compared-entry")
_OVERLAP_HELP = """The cosine between each mode of one model and each of the other, on the shared states, with a mode \
taken as √π times its right vector. 1 is the same process. A bright cell off the diagonal means that two modes have \
traded places."""
_ENTRY_HELP = """The change in the mode's eigenvalue, split by entry: λ₂ − λ₁ = e₁ (T₂ − T₁) g₂ / (e₁·g₂), with each \
entry taking its change from its own diagonal. If the models share all their states, the shares of all entries sum \
to 100% exactly. A negative share pulls the other way.

Models of different lags are first run to a common lag."""
_SHAPE_HELP = "The selected mode and its closest counterpart, each as √π times its right vector, at unit length."


def build_page(workspace: Workspace, state: ViewState) -> Page:
    pair = WorkspacePair.from_workspace(workspace)
    comparison, mode = _get_comparison(pair, state), get_selected_slow_mode(workspace, state)
    title, summary = f"What changes mode {mode}", _describe_counterpart(comparison, mode)
    try:
        entries = workspace.get_cached(ModeComparison.decompose_eigenvalue_change, comparison, mode)
    except MissingDataError as error:
        entry_panel = Panel("entries", title, TextBlock([str(error)]), _ENTRY_HELP, controls=(MODE.name,))
    else:
        entry_panel = _build_entry_panel(pair, state, title, entries)
        largest = f"{entries.origins[0]}→{entries.targets[0]}"
        summary += f" The entry {largest} accounts for {entries.fractions[0]:.0%} of the change in its eigenvalue."
    panels = [
        _build_overlap_panel(pair, comparison, mode),
        entry_panel,
        _build_shape_panel(pair, state, comparison, mode),
    ]
    return Page(panels, summary, serialize_modes(pair, state), notes=pair.notes)


def serialize_modes(pair: WorkspacePair, state: ViewState) -> dict[str, object]:
    output: dict[str, object] = {"mode_overlaps": None, "mode": None, "counterpart": None, "entries": []}
    try:
        comparison, mode = _get_comparison(pair, state), get_selected_slow_mode(pair.first, state)
        counterpart, _ = comparison.find_counterpart(mode)
        output |= {"mode_overlaps": comparison.overlaps, "mode": mode, "counterpart": counterpart}
        entries = pair.first.get_cached(ModeComparison.decompose_eigenvalue_change, comparison, mode)
    except MissingDataError as error:
        return output | {"entries_note": str(error)}
    rows = zip(entries.origins, entries.targets, *entries.probabilities, entries.fractions, strict=True)
    return output | {
        "entries": [dict(zip(("from", "to", "first", "second", "share"), row, strict=True)) for row in rows],
        "entries_lag": pair.first.time_converter.to_time(entries.steps * pair.first.base.lag),
    }


def _get_comparison(pair: WorkspacePair, state: ViewState) -> ModeComparison:
    mode_count = max(2, get_mode_count(pair.first, state))
    spectra = pair.first.get_spectrum(mode_count), pair.second.get_spectrum(mode_count)
    lag_ratio = 1.0 if pair.has_equal_lags else pair.lag_ratio
    return pair.first.get_cached(ModeComparison, pair.matching, pair.models, spectra, lag_ratio)


def _describe_counterpart(comparison: ModeComparison, mode: int) -> str:
    counterpart, overlap = comparison.find_counterpart(mode)
    if overlap < MIN_MODE_OVERLAP:
        return f"Mode {mode} has no counterpart: its best overlap is {overlap:.2f}."
    return f"Mode {mode} matches the other model's mode {counterpart} (overlap {overlap:.2f})."


def _build_overlap_panel(pair: WorkspacePair, comparison: ModeComparison, mode: int) -> Panel:
    rows, columns = (np.arange(1, size + 1) for size in comparison.overlaps.shape)
    axes = Axis(f"mode of {pair.names[1]}", tick_labels=columns), Axis(f"mode of {pair.names[0]}", tick_labels=rows)
    heat_map = HeatMap(*axes, comparison.overlaps, ColorScale("overlap", limits=(0, 1)))
    # The cursor moves the mode that all views share. Its index 0, the stationary mode, has no row of its own.
    axis = CursorAxis(MODE.key, np.concatenate([[0], rows - 1]), mode)
    counterpart, overlap = comparison.find_counterpart(mode)
    cursor = Cursor(f"mode {mode} ~ {counterpart}: {overlap:.3f}", y=axis)
    return Panel("overlaps", "Mode overlaps", heat_map, _OVERLAP_HELP, cursor, (MODE.name, MODES.name))


def _build_entry_panel(pair: WorkspacePair, state: ViewState, title: str, entries: EntryContributions) -> Panel:
    names = [f"{origin}→{target}" for origin, target in zip(entries.origins, entries.targets, strict=True)]
    columns = [
        Column("entry", names),
        Column("share", entries.fractions, "+.1%", show_bars=True),
        *(Column(name, values, ".3g") for name, values in zip(pair.names, entries.probabilities, strict=True)),
    ]
    axis = state.make_cursor_axis(_SELECTED_ENTRY, len(names))
    lag = pair.first.time_converter.format_time(entries.steps * pair.first.base.lag)
    readout = f"top {axis.index + 1}: {entries.fractions[: axis.index + 1].sum():.0%}, at a lag of {lag}"
    return Panel("entries", title, Table(columns), _ENTRY_HELP, Cursor(readout, y=axis), (MODE.name,), full_height=True)


def _build_shape_panel(pair: WorkspacePair, state: ViewState, comparison: ModeComparison, mode: int) -> Panel:
    (first, second), (counterpart, _) = comparison.align_shapes(mode), comparison.find_counterpart(mode)
    indices, labels = np.arange(len(first)), pair.matching.labels
    series = [
        Series("points", indices, second, f"{pair.names[1]}, mode {counterpart}", ColorRole.OTHER),
        Series("points", indices, first, f"{pair.names[0]}, mode {mode}", ColorRole.MODEL),
    ]
    axis = pair.get_state_cursor(state)
    cursor = Cursor(f"state {labels[axis.index]}: {first[axis.index]:.3f} → {second[axis.index]:.3f}", x=axis)
    plot = Plot(Axis("state", tick_labels=labels), Axis("amplitude"), series)
    return Panel("shapes", "Shape of the mode", plot, _SHAPE_HELP, cursor, (MODE.name,))
