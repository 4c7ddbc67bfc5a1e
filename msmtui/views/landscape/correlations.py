"""The correlations subview: Pearson's r of coordinates with features, among features, and between methods."""

from collections.abc import Sequence

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.decomposition.coordinates import COORDINATE_PREFIXES, Coordinates
from engine.decomposition.correlations import (
    FeatureCorrelations,
    FeatureRanking,
    compute_feature_correlations,
    compute_pairwise_feature_correlations,
    compute_pearson_matrix,
)
from msmtui.charts.page import Cursor, Page, Panel
from msmtui.charts.spec import Axis, ColorRole, ColorScale, Column, HeatMap, Table, TextBlock
from msmtui.views.base.actions import Action, ActionResult
from msmtui.views.base.parameters import make_choice_parameter
from msmtui.views.base.state import ViewState
from msmtui.views.landscape.coloring import COLOR
from msmtui.views.landscape.grid import X, clamp_direction
from msmtui.views.landscape.method import (
    METHOD,
    METHOD_TITLES,
    get_latest_coordinates,
    get_method_controls,
    wait_for_coordinates,
    with_coordinates,
)
from msmtui.workspace.state_keys import IndexKey, make_index_key
from msmtui.workspace.workspace import Workspace

_RANKED_FEATURE_ROW = make_index_key("followed-row")
_METHODS_ROW = make_index_key("methods-row")
_WITH_FEATURES_CELL = make_index_key("with-row"), make_index_key("with-column")
_AMONG_FEATURES_CELL = make_index_key("among-row"), make_index_key("among-column")
_MAX_PAIRWISE_FEATURES = 100
_MIN_HIGHLIGHTED_CORRELATION = 0.5

_ANGLES_HELP = "An angle enters by its cosine or its sine, whichever correlates more strongly."
_RANKED_FEATURES_HELP = f"""The features by the size of their Pearson correlation with this coordinate. {_ANGLES_HELP}

Enter colors the surface by the feature under the cursor."""
_WITH_FEATURES_HELP = (
    f"Pearson's r of each coordinate with each feature (Fujisaki and others 2022, Fig. 4). {_ANGLES_HELP}"
)
_AMONG_FEATURES_HELP = f"""Pearson's r of features with each other. {_ANGLES_HELP} Of more than \
{_MAX_PAIRWISE_FEATURES} features, those that the coordinates follow best are shown."""
_METHODS_HELP = """Pearson's r of one method's coordinates with another's. A coordinate's sign is arbitrary, so read \
the size. Methods that agree have one large entry in each row, though perhaps in another order."""


@with_coordinates("with-features")
def build_correlations_page(workspace: Workspace, state: ViewState, coordinates: Coordinates) -> Page:
    correlations = workspace.get_cached(_correlate_with_features, coordinates)
    pairwise_names, pairwise = workspace.get_cached(_correlate_feature_pairs, coordinates, correlations)
    methods_panel, between_methods = _build_methods_panel(workspace, state, coordinates)

    axes = Axis("feature", tick_labels=coordinates.table.names), Axis("coordinate", tick_labels=coordinates.names)
    chart, cursor = _build_heat_map(state, _WITH_FEATURES_CELL, correlations.by_feature.T, *axes)
    controls = get_method_controls(workspace, state)
    with_panel = Panel("with-features", "With features", chart, _WITH_FEATURES_HELP, cursor, controls, full_height=True)

    axis = Axis("feature", tick_labels=pairwise_names)
    chart, cursor = _build_heat_map(state, _AMONG_FEATURES_CELL, pairwise, axis, axis)
    among_panel = Panel("among", "Among features", chart, _AMONG_FEATURES_HELP, cursor)

    results = {
        "correlations": {"columns": correlations.column_names, "r": correlations.by_column},
        "among_features": {"features": pairwise_names, "r": pairwise},
        "between_methods": {"versus": VERSUS.get_value(workspace, state), "r": between_methods},
    }
    sentences = [
        describe_top_features(workspace, coordinates, index) for index in range(min(2, len(coordinates.names)))
    ]
    return Page([with_panel, methods_panel, among_panel], " ".join(sentences), results)


def get_feature_ranking(workspace: Workspace, coordinates: Coordinates, index: int) -> FeatureRanking:
    correlations = workspace.get_cached(_correlate_with_features, coordinates)
    return workspace.get_cached(FeatureCorrelations.rank_features, correlations, index)


def get_ranked_coordinate_index(workspace: Workspace, state: ViewState, coordinates: Coordinates) -> int:
    """Return the index of the coordinate on the surface's x axis, or 0 if that axis is a feature."""
    direction = clamp_direction(X.get_value(workspace, state), coordinates)
    return direction - 1 if isinstance(direction, int) else 0


def build_ranked_features_panel(workspace: Workspace, state: ViewState, coordinates: Coordinates, index: int) -> Panel:
    ranking = get_feature_ranking(workspace, coordinates, index)
    names, values = ranking.column_names, ranking.correlations
    row = state.make_cursor_axis(_RANKED_FEATURE_ROW, len(names))
    colors = [ColorRole.NEGATIVE if value < 0 else ColorRole.POSITIVE for value in values]
    table = Table([Column("feature", names), Column("r", values, "+.2f", colors, show_bars=True)])
    cursor = Cursor(f"{names[row.index]}: {_format_correlation(values[row.index], 3)}", y=row)
    return Panel("follows", f"What {coordinates.names[index]} follows", table, _RANKED_FEATURES_HELP, cursor, [X.name])


def describe_top_features(workspace: Workspace, coordinates: Coordinates, index: int) -> str:
    ranking = get_feature_ranking(workspace, coordinates, index)
    pairs = zip(ranking.column_names[:2], ranking.correlations, strict=False)
    features = [f"{name} (r = {r:+.2f})" for name, r in pairs if np.isfinite(r)]
    return f"{coordinates.names[index]} follows {', then '.join(features)}." if features else ""


def _correlate_with_features(coordinates: Coordinates) -> FeatureCorrelations:
    return compute_feature_correlations(coordinates.values, coordinates.table)


def _correlate_feature_pairs(
    coordinates: Coordinates, correlations: FeatureCorrelations
) -> tuple[Sequence[str], Array]:
    table = coordinates.table.select_features(correlations.select_strongest_features(_MAX_PAIRWISE_FEATURES))
    return table.names, compute_pairwise_feature_correlations(table)


def _correlate_methods(first: Coordinates, second: Coordinates) -> Array:
    return compute_pearson_matrix(first.values, second.values)


def _build_methods_panel(
    workspace: Workspace, state: ViewState, coordinates: Coordinates
) -> tuple[Panel, Array | None]:
    """Return the panel, and its correlation matrix once the other method has coordinates."""
    versus = VERSUS.get_value(workspace, state)
    title, controls = f"Versus {METHOD_TITLES[versus]}", [VERSUS.name, *get_method_controls(workspace, state, versus)]
    try:
        other, status = get_latest_coordinates(workspace, state, versus), "Computing…"
    except InputError as error:
        other, status = None, str(error)
    if other is None:
        return Panel("methods", title, TextBlock([status]), _METHODS_HELP, controls=controls), None
    values = workspace.get_cached(_correlate_methods, coordinates, other)
    row = state.make_cursor_axis(_METHODS_ROW, len(values))
    readout = f"{coordinates.names[row.index]} is most like {other.names[_find_strongest(values[row.index])]}"
    columns = [
        Column(name, column, "+.2f", list(map(_get_highlight_color, column)))
        for name, column in zip(other.names, values.T, strict=True)
    ]
    table = Table([Column("", coordinates.names), *columns])
    return Panel("methods", title, table, _METHODS_HELP, Cursor(readout, y=row), controls), values


def _build_heat_map(
    state: ViewState, keys: tuple[IndexKey, IndexKey], values: Array, rows: Axis, columns: Axis
) -> tuple[HeatMap, Cursor]:
    assert rows.tick_labels is not None and columns.tick_labels is not None
    row = state.make_cursor_axis(keys[0], len(values), _find_strongest(values[:, 0]))
    column = state.make_cursor_axis(keys[1], values.shape[1])
    value = _format_correlation(values[row.index, column.index], 2)
    cursor = Cursor(f"{rows.tick_labels[row.index]}, {columns.tick_labels[column.index]}: {value}", column, row)
    scale = ColorScale("r", diverging=True, limits=(-1, 1), missing_label="constant" if np.isnan(values).any() else "")
    return HeatMap(columns, rows, values, scale), cursor


def _find_strongest(correlations: Array) -> int:
    return int(np.nan_to_num(np.abs(correlations)).argmax())


def _get_highlight_color(correlation: float) -> ColorRole | None:
    if not abs(correlation) > _MIN_HIGHLIGHTED_CORRELATION:
        return None
    return ColorRole.POSITIVE if correlation > 0 else ColorRole.NEGATIVE


def _format_correlation(correlation: float, decimals: int) -> str:
    return "no r, since one is constant" if np.isnan(correlation) else f"r = {correlation:+.{decimals}f}"


def _toggle_feature_color(workspace: Workspace, state: ViewState) -> ActionResult:
    coordinates = wait_for_coordinates(workspace, state)
    index = get_ranked_coordinate_index(workspace, state, coordinates)
    order = get_feature_ranking(workspace, coordinates, index).feature_indices
    feature = coordinates.table.names[order[state.get_index(_RANKED_FEATURE_ROW, len(order))]]
    if state[COLOR.key] == feature:
        return ActionResult(state=state.without(COLOR.key))
    message = f"Colored by {feature}. Enter again goes back."
    return ActionResult(state=state.with_value(COLOR.key, feature), message=message)


VERSUS = make_choice_parameter(
    "versus",
    "versus",
    "The method whose coordinates are compared with these. Default: rma; with rma itself, tica.",
    list(COORDINATE_PREFIXES),
    lambda workspace, state: "tica" if METHOD.get_value(workspace, state) == "rma" else "rma",
)
COLOR_BY_FEATURE = Action(
    "color-by-feature", "enter", "Color the surface by this feature", _toggle_feature_color, "color", ("follows",)
)
