"""The `pairs` subview: the MFPTs among all macrostates, with the distributions and estimates of the selected pair."""

from collections.abc import Sequence

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import MissingDataError
from engine.passage.estimates import MODEL_KEYS
from engine.passage.passage_times import iter_pairwise_mfpts
from msmtui.charts.page import Cursor, CursorAxis, Page, Panel
from msmtui.charts.spec import ColorRole, Column, Table
from msmtui.views.base.actions import ActionResult
from msmtui.views.base.parameters import make_choice_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.passage.panels import ESTIMATE_STYLES, build_distributions_panel, build_estimates_panel
from msmtui.views.passage.results import PassageResults, get_concatenated_trajectories, get_count_estimator
from msmtui.views.shared.state_sets import LabelSet, require_two_states, select_sets
from msmtui.workspace.macrostates import get_macrostates
from msmtui.workspace.state_keys import make_index_key
from msmtui.workspace.workspace import Workspace

_SELECTED_ROW, _SELECTED_COLUMN = make_index_key("pair-from"), make_index_key("pair-to")
_MAX_UNLUMPED_STATES = 12
_VISIBLE_COLUMN_COUNT = 8  # in a terminal that is 80 cells wide
_HELP = (
    "The mean first-passage time from each row to each column, by the estimate named in the border. The arrows pick "
    "a pair, whose distribution and estimates are shown beside; Enter makes it A and B.\n\n"
    f"A model of up to {_MAX_UNLUMPED_STATES} states is taken as it is, unless a number of macrostates was chosen."
)


def _list_estimate_keys(workspace: Workspace) -> list[str]:
    return [key for key in ESTIMATE_STYLES if workspace.has_frames or key in MODEL_KEYS]


ESTIMATE = make_choice_parameter(
    "estimate",
    "estimate",
    f"Which time the table of pairs holds. One of {', '.join(ESTIMATE_STYLES)}.",
    _list_estimate_keys,
)


def build_page(workspace: Workspace, state: ViewState) -> Page:
    names, sets = _get_named_sets(workspace)
    key, available_keys = ESTIMATE.get_value(workspace, state), _list_estimate_keys(workspace)
    key = key if key in available_keys else available_keys[0]
    if key in MODEL_KEYS:
        stream = workspace.get_stream(iter_pairwise_mfpts, key, sets, workspace.model)
    else:
        trajectories, estimator = get_concatenated_trajectories(workspace), get_count_estimator(workspace)
        stream = workspace.get_stream(iter_pairwise_mfpts, key, sets, workspace.base, trajectories, estimator)
    mfpts = np.full((len(sets), len(sets)), np.nan) if stream.value is None else stream.value
    converter, style = workspace.time_converter, ESTIMATE_STYLES[key]
    row, column = _make_cursor_axes(state, len(sets))
    pair_name = f"{names[row.index]} → {names[column.index]}"
    cursor = Cursor(f"{pair_name}: {converter.format_time(mfpts[row.index, column.index])}", x=column, y=row)
    title = f"MFPT ({converter.unit}): {style.title}, {'on entering' if style.on_entry else 'from anywhere'}"
    table = _build_table(names, converter.to_time(mfpts), row.index, column.index)
    panels = [Panel("pairs", title, table, _HELP, cursor, [ESTIMATE.name], full_width=True)]
    if row.index != column.index:
        results = PassageResults(workspace, sets[row.index], sets[column.index])
        panels += [build_distributions_panel(results, state, pair_name), build_estimates_panel(results, {}, [])]
    output = {
        "macrostates": dict(zip(names, sets, strict=True)),
        "estimate": key,
        "mfpt_matrix": converter.to_time(mfpts),
    }
    return Page(panels, _format_summary(workspace, names, mfpts) if stream.done else "Timing each pair…", output)


def use_selected_pair(workspace: Workspace, state: ViewState) -> ActionResult:
    _, sets = _get_named_sets(workspace)
    row, column = _make_cursor_axes(state, len(sets))
    if row.index == column.index:
        raise MissingDataError("A passage needs two different macrostates. Move off the diagonal.")
    return select_sets(workspace, state.with_view("passage", "times"), sets[row.index], sets[column.index])


def _get_named_sets(workspace: Workspace) -> tuple[Sequence[str], tuple[LabelSet, ...]]:
    """Return the single states of a small model, and otherwise the macrostates."""
    require_two_states(workspace)
    if workspace.base.n_states <= _MAX_UNLUMPED_STATES and workspace.settings.macrostates is None:
        labels = workspace.base.labels.tolist()
        return list(map(str, labels)), tuple((label,) for label in labels)
    partition = get_macrostates(workspace)
    return list(partition.names), tuple(map(tuple, partition.sets))


def _make_cursor_axes(state: ViewState, set_count: int) -> tuple[CursorAxis, CursorAxis]:
    return state.make_cursor_axis(_SELECTED_ROW, set_count), state.make_cursor_axis(
        _SELECTED_COLUMN, set_count, default=1
    )


def _build_table(names: Sequence[str], times: Array, row: int, column: int) -> Table:
    def highlight_row(color: ColorRole) -> list[ColorRole | None]:
        return [color if index == row else None for index in range(len(names))]

    columns = [
        Column(name, times[:, index], colors=highlight_row(ColorRole.SET_B) if index == column else None)
        for index, name in enumerate(names)
    ]
    scroll_offset = max(0, column + 1 - _VISIBLE_COLUMN_COUNT)
    return Table([Column("from \\ to", names, colors=highlight_row(ColorRole.SET_A)), *columns[scroll_offset:]])


def _format_summary(workspace: Workspace, names: Sequence[str], mfpts: Array) -> str:
    finite = np.where(np.isfinite(mfpts), mfpts, np.nan)
    if np.isnan(finite).all():
        return "No pair has a passage time by this estimate."

    def describe_pair(flat_index: np.intp) -> str:
        row, column = divmod(int(flat_index), len(names))
        return f"{names[row]} → {names[column]} ({workspace.time_converter.format_time(mfpts[row, column])})"

    slowest, fastest = describe_pair(np.nanargmax(finite)), describe_pair(np.nanargmin(finite))
    return f"The slowest passage is {slowest}, and the fastest {fastest}."
