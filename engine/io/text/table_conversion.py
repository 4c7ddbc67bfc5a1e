"""Conversion of a parsed table to a dataset: a matrix, or frames of states and features with their runs and times."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_name_list
from engine.core.notes import Note, Severity
from engine.core.paths import sort_naturally
from engine.data.dataset import Dataset, Timestamps, make_feature_names
from engine.data.frame_selection import split_trajectory
from engine.data.origins import Origin
from engine.io.inference.array_shapes import read_array_by_shape, reject_truncated_matrix
from engine.io.inference.column_headings import (
    BIAS_HEADING,
    CERTAIN_CLOCK_HEADING,
    RUN_HEADING,
    SITE_HEADING,
    STATE_HEADING,
    WEIGHT_HEADING,
    describe_unused_columns,
    match_heading,
    match_headings,
    parse_clock_heading,
    parse_period,
    strip_unit,
)
from engine.io.inference.edge_lists import read_unnamed_edge_list
from engine.io.inference.matrices import has_integer_values
from engine.io.inference.trajectories import UNKNOWN_PERIOD, build_feature_dataset, build_state_dataset
from engine.io.request import ReadRequest
from engine.io.runs.pooling import pool_datasets, with_source
from engine.io.text.column_roles import ColumnRoles, assign_roles, get_run_keys, get_times, is_clock, order_rows
from engine.io.text.matrix_tables import convert_edge_list, convert_labeled_matrix
from engine.io.text.table import ParsedTable

_MAX_SPACER_ROW_COUNT = 2
_MAX_RARE_NAME_COUNT = 30  # text with more distinct names, most of which occur once, is prose


def convert_table(table: ParsedTable, request: ReadRequest) -> Dataset:
    first_name = "".join(table.names[:1])
    has_role = parse_clock_heading(first_name) or RUN_HEADING.fullmatch(first_name)
    has_frames = request.kind in ("states", "features") or (has_role and len(table.values) != len(table.names) - 1)
    dataset = (
        None if has_frames else convert_edge_list(table, request.kind) or convert_labeled_matrix(table, request.kind)
    )
    return (dataset or _convert_unlabeled(table, request)).with_notes(*table.notes)


def _convert_unlabeled(table: ParsedTable, request: ReadRequest) -> Dataset:
    kind, (height, width) = request.kind, table.values.shape
    if len(table.text_columns) == width and height == 1:
        table = replace(table, values=table.values.T, text_columns=frozenset({0}))
    if kind in ("transitions", "counts"):
        if table.text_columns:
            raise InputError(f"Column {max(table.text_columns) + 1} holds text, so it is not a matrix.")
        table.check_columns()
        return read_array_by_shape(table.values, kind)
    if kind is None and table.values.size == 1 and not table.text_columns and table.values.item() != 1:
        table.check_columns()
        return read_array_by_shape(table.values.ravel())  # A run of one frame, not a count matrix.
    names = _complete_header(table)
    has_roles = any(parse_clock_heading(name) or RUN_HEADING.fullmatch(name) for name in names)
    sites = [name for name in names if SITE_HEADING.fullmatch(name)]
    if kind is None and width > 1 and sites and not any(map(CERTAIN_CLOCK_HEADING.match, names)):
        raise InputError(
            f"The table has a column {sites[0]} but no times, so its rows are not frames. If they are, set `kind`."
        )
    if not (has_roles or table.text_columns or table.cell_errors or request.columns):
        if entries := read_unnamed_edge_list(table.values, kind):
            return entries
        numbered = [name for name in names if name]
        if height < width and numbered and numbered == list(map(str, range(len(numbered)))):  # a pandas DataFrame
            return read_array_by_shape(table.values[:, -len(numbered) :], kind, request.model)
    # Labels or a matrix, opened together with a table of features, have no columns to choose from.
    has_choice = width > 1 and (kind is not None or height != width or any(names))
    patterns = request.columns if has_choice or (any(names) and match_heading("".join(request.columns), names)) else ()
    roles = assign_roles(table, names, [column for each in patterns for column in match_heading(each, names)], kind)
    is_plain = len(roles.data) == len(names) and not (table.text_columns or table.periods or patterns)
    if table.empty_row_count > _MAX_SPACER_ROW_COUNT and not roles.clocks and height != width:
        raise InputError(
            f"The table has {table.empty_row_count:,} rows of empty cells, which may be frames with missing values."
            " Add a column of times or frame numbers, or remove those rows if they are not frames."
        )
    if is_plain and ((kind is None and height == width > 1) or not any(names)):
        table.check_columns()
        return read_array_by_shape(table.values, kind, request.model)
    if not roles.data:
        raise InputError(
            f"The columns ({format_name_list(names)}) are times, run identifiers or auxiliary values;"
            " none holds states or features. List the features in `columns`."
        )
    dataset = _convert_frames(table, names, roles, replace(request, columns=patterns))
    if is_plain and kind is None and dataset.features and not dataset.trajectories:
        reject_truncated_matrix(dataset.features.arrays[0])
    return dataset


def _complete_header(table: ParsedTable) -> tuple[str, ...]:
    """Return a name for each column, empty where there is none. R writes none above its row numbers."""
    width = table.values.shape[1]
    if len(table.names) == width - 1 and (0 in table.text_columns or is_clock(table.values[:, 0])):
        return ("", *table.names)
    return table.names if len(table.names) == width else ("",) * width


def _convert_frames(table: ParsedTable, names: Sequence[str], roles: ColumnRoles, request: ReadRequest) -> Dataset:
    height = len(table.values)
    order, run_starts = order_rows(get_run_keys(table, roles), get_times(table, roles), height)
    if len(run_starts) == height - 1 > 0:
        raise InputError(
            f"Column {names[roles.runs[0]]} assigns each row to a separate run, so there are no transitions."
        )
    if (np.diff(order) != 1).any():
        table = replace(table, values=table.values[order])
    dataset = _convert_data(table, names, roles, request)
    notes = _describe_roles(table, names, roles, len(run_starts) + 1)
    if run_starts.size:
        dataset = split_trajectory(dataset, run_starts.tolist())
        runs = np.split(order, run_starts)
        dataset = replace(dataset, origins=_locate_runs(table, names, roles.runs, runs, dataset.origins))
    if (times := get_times(table, roles)) is None:
        return dataset.with_notes(*notes)
    if np.setdiff1d(np.flatnonzero(np.diff(order) < 0) + 1, run_starts).size:
        notes.append(Note("rows_sorted", "The rows were sorted by time, and frames are numbered in that order."))
    quantity, unit = parse_clock_heading(names[roles.clocks[0]]) or ("time", None)
    series_count = len(dataset.origins) // (len(run_starts) + 1)
    return replace(dataset, timestamps=Timestamps(np.tile(times, series_count), quantity, unit)).with_notes(*notes)


def _locate_runs(
    table: ParsedTable,
    names: Sequence[str],
    run_columns: Sequence[int],
    runs: Sequence[Array],
    origins: Sequence[Origin],
) -> tuple[Origin, ...]:
    """Frames are numbered by the file's rows where a run fills a block of them, and otherwise within the run."""
    located, row = [], 0
    is_in_order = bool((np.diff(np.concatenate(runs)) == 1).all())
    for index, origin in enumerate(origins):
        rows = runs[index % len(runs)]
        keys = (f"{names[column] or 'run'} {table.format_cell(row, column)}" for column in run_columns)
        first = int(rows[0]) if is_in_order or (np.diff(rows) == 1).all() else 0
        located.append(replace(origin, first=first, part=" ".join([origin.part, *keys]).strip()))
        row = (row + len(rows)) % len(table.values)
    return tuple(located)


def _describe_roles(table: ParsedTable, names: Sequence[str], roles: ColumnRoles, run_count: int) -> list[Note]:
    notes = []
    for column in roles.clocks:
        clock = parse_clock_heading(names[column])
        if clock is None:
            message = f"Column {names[column] or column + 1} advances like a counter, so it was taken as a clock."
            notes.append(Note("clock_column_inferred", message))
        elif clock == ("time", None) and column == roles.clocks[0]:
            notes.append(Note("time_unit_missing", "Its column of times has no unit; `dt` gives the time per frame."))
    if run_count > 1:
        titles = format_name_list([names[column] or str(column + 1) for column in roles.runs])
        notes.append(Note("run_column", f"Column {titles} divides the rows into {run_count:,} runs."))
    varying = [names[column] for column in roles.auxiliary if len(np.unique_values(table.values[:, column])) > 1]
    if biases := [name for name in varying if BIAS_HEADING.fullmatch(strip_unit(name)) or name in table.bias_names]:
        message = f"The run was biased ({format_name_list(biases)}), so its kinetics and populations are not physical."
        notes.append(Note("biased_run", message, Severity.WARNING))
    if weights := [name for name in varying if WEIGHT_HEADING.fullmatch(strip_unit(name))]:
        message = (
            f"The frames have weights ({format_name_list(weights)}), which are not applied: each frame counts once."
        )
        notes.append(Note("weights_ignored", message, Severity.WARNING))
    return notes


def _convert_data(table: ParsedTable, names: Sequence[str], roles: ColumnRoles, request: ReadRequest) -> Dataset:
    titles = [name or f"column {column + 1}" for column, name in enumerate(names)]
    feature_names = list(names)
    if not all(names[column] for column in roles.data):
        for column, name in zip(roles.data, make_feature_names(len(roles.data)), strict=True):
            feature_names[column] = names[column] or name
    states, numeric = _partition_data_columns(table, feature_names, roles.data, request)
    if not states and not numeric:
        table.check_columns()
        raise InputError("The file contains neither numbers nor state names that recur.")
    table.check_columns([*states, *numeric])
    parts = [
        with_source(_read_states(table, column), part=titles[column] if len(states) > 1 else "") for column in states
    ]
    source = (
        f", from {format_name_list([repr(titles[column]) for column in states], limit=8)}" if len(names) > 1 else ""
    )
    notes = [Note("read_as_states", f"Read as states, one label a frame{source}.")] if states else []
    if numeric:
        periods = [table.periods.get(names[column], UNKNOWN_PERIOD) for column in numeric]
        parts.append(
            build_feature_dataset(table.values[:, numeric], [feature_names[column] for column in numeric], periods)
        )
        if request.kind is None and not request.columns:
            notes.append(Note("read_as_features", "Read as features, one row a frame."))
    used = {*states, *numeric}
    unused = [titles[column] for column in sorted([*roles.data, *roles.auxiliary]) if column not in used]
    notes += describe_unused_columns(unused, len(names))
    return replace(pool_datasets(parts), notes=tuple(notes))


def _partition_data_columns(
    table: ParsedTable, names: Sequence[str], data: Sequence[int], request: ReadRequest
) -> tuple[list[int], list[int]]:
    """Return the columns of states and the columns of features."""
    state_headed = [column for column in data if STATE_HEADING.fullmatch(names[column])]
    if request.columns:
        request.applied_options.add("columns")
        selected = match_headings(request.columns, names, "`columns`")
        labeled = [
            column for column in selected if request.kind == "states" or column in (*state_headed, *table.text_columns)
        ]
        states = [] if request.kind == "features" else labeled or state_headed[:1]
        return states, [column for column in selected if column not in (*states, *table.text_columns)]
    states = (
        [] if request.kind == "features" else state_headed[:1] or _find_state_columns(table, names, data, request.kind)
    )
    if states and states[0] in table.text_columns and 1 < len(table.values) == _count_distinct(table, states[0]):
        raise InputError(
            f"No label in column {names[states[0]]} recurs, so the table is neither a trajectory nor a matrix."
        )
    excluded = {*table.text_columns, *states, *(state_headed if states else ())}
    numeric = [column for column in data if column not in excluded and not table.is_empty(column)]
    return states, [] if request.kind == "states" else numeric


def _find_state_columns(table: ParsedTable, names: Sequence[str], data: Sequence[int], kind: str | None) -> list[int]:
    """Return a column of names that recur, else the only numeric column if it holds unitless integers."""
    for column in sorted(table.text_columns.intersection(data)):
        distinct_count = _count_distinct(table, column)
        is_recurring = distinct_count < len(table.values) and distinct_count <= max(
            len(table.values) / 2, _MAX_RARE_NAME_COUNT
        )
        if (
            is_recurring
            and (distinct_count > 1 or len(data) == 1)
            and (column not in table.cell_errors or len(data) == 1)
        ):
            return [column]
    numeric = [column for column in data if column not in table.text_columns and not table.is_empty(column)]
    is_single_unitless = len(numeric) == 1 and math.isnan(
        table.periods.get(names[numeric[0]], parse_period(names[numeric[0]]))
    )
    return (
        numeric if kind == "states" or (is_single_unitless and has_integer_values(table.values[:, numeric[0]])) else []
    )


def _count_distinct(table: ParsedTable, column: int) -> int:
    return len(np.unique_values(table.values[:, column]))


def _read_states(table: ParsedTable, column: int) -> Dataset:
    values = np.ascontiguousarray(table.values[:, column])
    if column not in table.text_columns:
        return build_state_dataset(values)
    codes = values.astype(np.int32, copy=False)
    code_by_name = {table.vocabulary[code]: code for code in np.flatnonzero(np.bincount(codes))}
    names = sort_naturally(code_by_name.keys() - {"-1"})
    renumbered = np.full(len(table.vocabulary), -1, np.int32)
    renumbered[[code_by_name[name] for name in names]] = np.arange(len(names))
    return build_state_dataset(renumbered[codes], names)
