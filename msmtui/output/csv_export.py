"""The data of all of a page's panels as one CSV table.

Each row names its panel and series, and leaves the columns of the other series empty.
"""

from collections.abc import Iterator, Sequence
from itertools import repeat, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.arrays import Array
from msmtui.charts.csv_writer import write_csv_rows
from msmtui.charts.page import Page
from msmtui.charts.ranges import Extent, get_outer_edges
from msmtui.charts.spec import (
    Axis,
    BinnedScatter,
    Chart,
    ColorScale,
    HeatMap,
    Network,
    Plot,
    ReferenceLine,
    Series,
    Table,
    TextBlock,
)

type _Values = Array | Sequence[Any]
type _Column = tuple[str, _Values]  # a header and its values
type _Block = tuple[str, list[_Column]]  # a series name and its columns


def write_page_csv(page: Page, path: Path) -> None:
    # The byte-order mark tells Excel that the encoding is UTF-8.
    write_csv_rows(path, _generate_rows(page), encoding="utf-8-sig")


def _generate_rows(page: Page) -> Iterator[Sequence[Any]]:
    blocks = [
        (panel.title, series_name, _deduplicate_headers(columns))
        for panel in page.panels
        for series_name, columns in _tabulate_chart(panel.chart)
    ]
    if page.notes:
        blocks.append(("Notes", "note", {"text": page.notes}))
    headers = list(dict.fromkeys(header for _, _, columns in blocks for header in columns))
    yield ["panel", "series", *headers]
    for title, series_name, columns in blocks:
        row_count = max(map(len, columns.values()), default=0)
        cells = (_convert_to_scalars(columns.get(header, ())) for header in headers)
        yield from zip_longest(repeat(title, row_count), repeat(series_name, row_count), *cells)


def _convert_to_scalars(values: _Values) -> Sequence[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else values


def _deduplicate_headers(columns: list[_Column]) -> dict[str, _Values]:
    """Return the columns by header. An empty, reserved or repeated header gets the column's number as a suffix."""
    by_header: dict[str, _Values] = {}
    for number, (header, values) in enumerate(columns, 1):
        needs_suffix = header in by_header or header in ("", "panel", "series")
        by_header[f"{header or 'column'} {number}" if needs_suffix else header] = values
    return by_header


def _tabulate_chart(chart: Chart) -> list[_Block]:
    match chart:
        case Plot():
            return _tabulate_plot(chart)
        case HeatMap():
            return [("", _tabulate_heat_map(chart))]
        case BinnedScatter():
            return [("", _tabulate_scatter(chart))]
        case Network():
            return _tabulate_network(chart)
        case TextBlock():
            return [(name, [("text", [text])]) for name, text in [*chart.fields, *zip(repeat(""), chart.paragraphs)]]
        case Table():
            return [("", [(column.header, column.values) for column in chart.columns])]


def _tabulate_plot(plot: Plot) -> list[_Block]:
    """Return a block for each series and for each labeled reference line."""
    blocks = [(series.label, _tabulate_series(plot, series)) for series in plot.series]
    for line in plot.overlays:
        if isinstance(line, ReferenceLine) and line.label:
            axis = plot.x_axis if line.axis == "x" else plot.y_axis
            blocks.append((line.label, [(axis.label, [line.value])]))
    return blocks


def _tabulate_series(plot: Plot, series: Series) -> list[_Column]:
    x_label, y_label = plot.x_axis.label, plot.y_axis.label
    columns: list[_Column]
    if len(series.x) > len(series.y):
        columns = [(f"{x_label} from", series.x[:-1]), (f"{x_label} to", series.x[1:])]
    else:
        columns = [_make_axis_column(plot.x_axis, series.x)]
    columns.append(_make_axis_column(plot.y_axis, series.y))
    if series.low is not None and series.high is not None:
        columns += [(f"{y_label} low", series.low), (f"{y_label} high", series.high)]
    return columns


def _tabulate_heat_map(chart: HeatMap) -> list[_Column]:
    values = np.asarray(chart.values)
    rows, columns = np.nonzero(~np.isnan(values) | bool(chart.scale.missing_label))
    x, y = columns, rows
    if chart.extent is not None:
        x_edges, y_edges = get_outer_edges(chart)
        x = _compute_bin_centers(chart.x_axis, x_edges, values.shape[1])[columns]
        y = _compute_bin_centers(chart.y_axis, y_edges, len(values))[rows]
    return [
        _make_axis_column(chart.y_axis, y),
        _make_axis_column(chart.x_axis, x),
        _make_color_column(chart.scale, values[rows, columns]),
    ]


@np.errstate(all="ignore")
def _compute_bin_centers(axis: Axis, edges: Extent, bin_count: int) -> Array:
    coordinates = np.linspace(*edges, 2 * bin_count + 1)[1::2]
    return 10**coordinates if axis.log else coordinates


def _tabulate_scatter(chart: BinnedScatter) -> list[_Column]:
    columns = [_make_axis_column(chart.x_axis, chart.points[:, 0]), _make_axis_column(chart.y_axis, chart.points[:, 1])]
    if chart.weights is not None:
        columns.append(("weight", chart.weights))
    if chart.values is not None:
        columns.append(_make_color_column(chart.scale, chart.values))
    return columns


def _tabulate_network(network: Network) -> list[_Block]:
    nodes, edges = network.nodes, network.edges
    node_columns: list[_Column] = [("node", [node.name for node in nodes]), ("text", [node.detail for node in nodes])]
    edge_columns: list[_Column] = [
        ("from", [nodes[edge.source].name for edge in edges]),
        ("to", [nodes[edge.target].name for edge in edges]),
        ("weight", [edge.weight for edge in edges]),
        ("text", [edge.label for edge in edges]),
    ]
    return [("nodes", node_columns), ("arrows", edge_columns)]


def _make_axis_column(axis: Axis, values: Array) -> _Column:
    return axis.label, _map_to_labels(values, axis.tick_labels)


def _make_color_column(scale: ColorScale, values: Array) -> _Column:
    return scale.label, _map_to_labels(values, scale.categories)


def _map_to_labels(indices: Array, labels: _Values | None) -> _Values:
    """Replace each index that has a label with that label, since users identify states by label."""
    if labels is None:
        return indices
    labels_by_index = dict(enumerate(_convert_to_scalars(labels)))
    return [labels_by_index.get(index, index) for index in np.asarray(indices).tolist()]
