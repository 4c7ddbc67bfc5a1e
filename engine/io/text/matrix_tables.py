"""Matrices in text tables: edge lists with from and to columns, and matrices with row or column labels."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.labels import Label
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.io.inference.edge_lists import build_edge_list_dataset
from engine.io.inference.matrices import has_integer_values, has_stochastic_rows, read_square_matrix
from engine.io.text.table import ParsedTable

_EDGE_LIST_HEADER = re.compile(r"(from|source|row)(.?state)?,(to|target|col|column)(.?state)?,.*", re.IGNORECASE)
_TOTAL_LABEL = re.compile(r"(row |column |grand )?(totals?|sums?|all)", re.IGNORECASE)


def convert_edge_list(table: ParsedTable, kind: str | None) -> Dataset | None:
    """Return the matrix of a table with the headings from, to and a value; None for any other header."""
    if not len(table.names) == table.values.shape[1] == 3 or not _EDGE_LIST_HEADER.fullmatch(",".join(table.names)):
        return None
    table.check_columns()
    if table.text_columns == {0, 1}:
        endpoints = np.array([table.get_strings(0), table.get_strings(1)])
    elif not table.text_columns and has_integer_values(table.values[:, :2]):
        endpoints = table.values[:, :2].T.astype(np.int64)
    else:
        raise InputError(
            "Columns 1 and 2 of an edge list must both hold integers or both hold names, and column 3 numbers."
        )
    return build_edge_list_dataset(endpoints, table.values[:, 2], kind)


def convert_labeled_matrix(table: ParsedTable, kind: str | None) -> Dataset | None:
    """Return the matrix of a table with state labels in its header, first column or both; None for any other layout."""
    if len(table.values) > 2 * table.values.shape[1] + 1:
        return None
    table = _move_labels_first(table)
    height, width = table.values.shape
    if table.text_columns - {0}:
        return None
    if 0 in table.cell_errors:
        return None
    values, header = table.values, [] if table.names_are_comment else list(table.names)
    rows: list[str] = []
    if _has_row_labels(table, header, kind):
        rows = table.get_strings(0) if table.text_columns else [str(int(label)) for label in values[:, 0]]
        values, header = values[:, 1:], header[1 - width :]
    elif table.text_columns:
        return None
    elif not header and height == width + 1 > 2 and _is_index_sequence(values[0]):
        header, values = [str(int(label)) for label in values[0]], values[1:]
    elif len(header) != width or height != width:
        return None
    table.check_columns()
    notes = [Note("state_names_from_table", f"State names were taken from its {'row labels' if rows else 'header'}.")]
    if rows and _TOTAL_LABEL.fullmatch(rows[-1]):
        rows, values = rows[:-1], values[:-1]
        notes.append(Note("totals_omitted", "Its row of totals was left out."))
    if header and _TOTAL_LABEL.fullmatch(header[-1]):
        header, values = header[:-1], values[:, :-1]
        notes.append(Note("totals_omitted", "Its column of totals was left out."))
    if rows and header and rows != header and len(rows) == len(header):
        values = _reorder_columns(values, rows, header)
    dataset = read_square_matrix(values, kind, _convert_labels(rows or header))
    return dataset.with_notes(*notes)


def _move_labels_first(table: ParsedTable) -> ParsedTable:
    """If a text column repeats the headings of the numeric columns, move it to the front and drop other text."""
    width = table.values.shape[1]
    numeric = [column for column in range(width) if column not in table.text_columns]
    if table.text_columns == {width - 1} and len(table.names) == width - 1:  # an empty last heading
        table = replace(table, names=(*table.names, ""))
    for column in sorted(table.text_columns) if table.text_columns - {0} and len(table.names) == width else ():
        if set(table.get_strings(column)) == {table.names[other] for other in numeric}:
            order = [column, *numeric]
            names = tuple(table.names[other] for other in order)
            errors = {
                index: table.cell_errors[other] for index, other in enumerate(order) if other in table.cell_errors
            }
            return replace(
                table, values=table.values[:, order], names=names, text_columns=frozenset({0}), cell_errors=errors
            )
    return table


def _has_row_labels(table: ParsedTable, header: Sequence[str], kind: str | None) -> bool:
    height, width = table.values.shape
    first = table.values[:, 0]
    if width < 2 or len(set(first.tolist())) < height:
        return False
    if table.text_columns:
        return True
    if height != width - 1 or not has_integer_values(first):
        return False
    if header:
        return len(header) < width or not header[0] or {str(int(label)) for label in first} == set(header[1:])
    return height > 1 and _is_index_sequence(first) and (kind is not None or has_stochastic_rows(table.values[:, 1:]))


def _is_index_sequence(values: Array) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _reorder_columns(values: Array, rows: Sequence[str], header: Sequence[str]) -> Array:
    """Return `values` with columns in row order. If no heading is a row label (V1, "to A"), the order is kept."""
    column_by_name = {name: column for column, name in enumerate(header)}
    missing = [name for name in rows if name not in column_by_name]
    if missing and len(missing) < len(rows):
        raise InputError(f"The state {missing[0]} has a row, but no column in the header.")
    return values if missing else values[:, [column_by_name[name] for name in rows]]


def _convert_labels(names: Sequence[str]) -> list[Label]:
    return [*map(int, names)] if all(re.fullmatch(r"\d{1,18}", name) for name in names) else [*names]
