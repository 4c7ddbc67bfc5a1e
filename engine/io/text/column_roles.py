"""Inference of each column's role in a table of frames: clock, run identifier, auxiliary or data.

A clock is a column of times, steps or frame numbers. Auxiliary columns, such as biases and weights, are not features.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.io.inference.column_headings import (
    CERTAIN_CLOCK_HEADING,
    ITEM_HEADING,
    RUN_HEADING,
    STATE_HEADING,
    find_auxiliary_columns,
    parse_clock_heading,
)
from engine.io.inference.matrices import SMALL_AXIS_LENGTH, has_integer_values
from engine.io.runs.frame_intervals import NO_INTERVAL, measure_spacing
from engine.io.text.table import ParsedTable

_CLOCK_PRECEDENCE = ("time", "frame", "step", "index")
_MAX_LABEL_TABLE_WIDTH = 4  # row index, run, time and state
# For a clock that only its values suggest. A feature can rise smoothly for a while, but not in equal steps.
_MIN_LINEAR_ROW_COUNT = 20
_MIN_EVEN_ROW_COUNT = 200
_SAMPLE_ROW_COUNT = 1000
_MIN_MONOTONIC_ROW_COUNT = 20  # fewer rows can ascend by chance
_MIN_RISING_FRACTION = 0.6  # of the steps; a stationary feature rises in half
_MIN_BLOCK_LENGTH = 10
_MIN_CYCLE_COUNT = 3
_MAX_CHANGE_RATIO = 0.7  # for interleaved runs: of the change between rows one cycle apart to that of adjacent rows


@dataclass(eq=False)
class ColumnRoles:
    """A partition of the column indices."""

    data: list[int]  # states or features
    clocks: list[int] = field(default_factory=list)  # the first gives the time stamps
    runs: list[int] = field(default_factory=list)
    auxiliary: list[int] = field(default_factory=list)

    def move_columns(self, columns: Sequence[int], role: list[int]) -> None:
        """Move those of `columns` that are in `data` to the list `role`."""
        role += [column for column in columns if column in self.data]
        self.data = [column for column in self.data if column not in columns]


def assign_roles(table: ParsedTable, names: Sequence[str], selected: Sequence[int], kind: str | None) -> ColumnRoles:
    """Assign roles by the headings, then by the values. The columns `selected` by the user remain data."""
    roles = ColumnRoles(list(range(len(names))))
    unselected = [column for column in roles.data if column not in selected]
    roles.move_columns(_find_named_clocks(table, names, unselected), roles.clocks)
    roles.move_columns([column for column in unselected if _is_named_run(table, names, column)], roles.runs)
    auxiliary = {*find_auxiliary_columns(names), *table.auxiliary_columns}
    roles.move_columns(
        [
            column
            for column in unselected
            if column in auxiliary or (column in table.text_columns and parse_clock_heading(names[column]))
        ],
        roles.auxiliary,
    )
    table.check_columns([*roles.clocks[:1], *roles.runs])
    if not any(names) and len(names) > _MAX_LABEL_TABLE_WIDTH and has_integer_values(table.values):
        return roles  # Each row may be a trajectory, and the first column their initial states.
    infers_runs = any(names) or (kind is None and _is_tall(table))
    if infers_runs and not roles.runs:
        roles.move_columns(_find_interleaved_runs(table, names, roles, selected), roles.runs)
    roles.move_columns(_find_unnamed_clocks(table, names, roles, selected), roles.clocks)
    if len(roles.clocks) > 1 and _is_row_index_candidate(names[roles.clocks[0]]):
        # A row index continues across restarts and runs, so any other clock takes precedence.
        roles.clocks.sort(key=lambda column: bool((np.diff(table.values[:, column]) == 1).all()))
    if infers_runs:
        roles.move_columns(_find_partitions(table, names, roles, selected), roles.runs)
    return roles


def get_run_keys(table: ParsedTable, roles: ColumnRoles) -> Array | None:
    return table.values[:, roles.runs] if roles.runs else None


def get_times(table: ParsedTable, roles: ColumnRoles) -> Array | None:
    return table.values[:, roles.clocks[0]] if roles.clocks else None


def _find_named_clocks(table: ParsedTable, names: Sequence[str], columns: Sequence[int]) -> list[int]:
    """Return the clocks by precedence: times, then counters that reset, since a reset marks the start of a run."""
    clocks = {
        column: clock
        for column in columns
        if column not in table.text_columns
        and (clock := parse_clock_heading(names[column]))
        and (CERTAIN_CLOCK_HEADING.match(names[column]) or _is_counter(table.values[:, column]))
    }

    def rank_clock(column: int) -> tuple[bool, bool, bool, bool, int]:
        (quantity, unit), steps = clocks[column], np.diff(table.values[:, column])
        ascends = bool((steps >= 0).all())
        return not steps.any(), quantity != "time", unit is None, ascends, _CLOCK_PRECEDENCE.index(quantity)

    return sorted(clocks, key=rank_clock) if len(clocks) > 1 else list(clocks)


def _is_counter(column: Array) -> bool:
    """Return whether `column` mostly increases, or holds distinct integers in any order."""
    return _is_mostly_rising(column) or (has_integer_values(column) and len(np.unique_values(column)) == len(column))


def _is_named_run(table: ParsedTable, names: Sequence[str], column: int) -> bool:
    """Return whether `column` identifies runs. Its heading is not enough: a feature may be named "sim" or "rep",
    and a column of file names may have one file per frame.
    """
    if not RUN_HEADING.fullmatch(names[column]):
        return False
    ids = table.values[:, column]
    distinct_count = len(np.unique_values(ids))
    return distinct_count <= len(ids) / 10 or (
        has_integer_values(ids) and (distinct_count < len(ids) or column not in table.text_columns)
    )


def _is_tall(table: ParsedTable) -> bool:
    return len(table.values) > max(table.values.shape[1], SMALL_AXIS_LENGTH)


def _is_row_index_candidate(name: str) -> bool:
    return parse_clock_heading(name) in (None, ("index", None))


def _list_candidates(
    table: ParsedTable, names: Sequence[str], roles: ColumnRoles, selected: Sequence[int]
) -> list[int]:
    """Return the data columns whose values may imply another role. A single data column is never a candidate."""
    unselected = [column for column in roles.data if column not in selected and column not in table.cell_errors]
    return (
        [column for column in unselected if not STATE_HEADING.fullmatch(names[column])] if len(roles.data) > 1 else []
    )


def _find_interleaved_runs(
    table: ParsedTable, names: Sequence[str], roles: ColumnRoles, selected: Sequence[int]
) -> list[int]:
    candidates = _list_candidates(table, names, roles, selected)
    column = _find_interleaving_column(table.values, candidates, roles.data, get_times(table, roles))
    if column is not None and ITEM_HEADING.fullmatch(names[column]):
        raise InputError(f"The table has one row for each {names[column]} of each frame. Save one row per frame.")
    return [] if column is None else [column]


def _find_unnamed_clocks(
    table: ParsedTable, names: Sequence[str], roles: ColumnRoles, selected: Sequence[int]
) -> list[int]:
    height, width = table.values.shape
    rows = order_rows(get_run_keys(table, roles), None, height)[0] if roles.runs else slice(None)

    time_column = 0 if names[0].lower() in ("", "t") and not roles.clocks else None

    def is_clock_candidate(column: int) -> bool:
        steps = np.diff(table.values[:_MIN_LINEAR_ROW_COUNT, column].astype(float))
        if column == 0 and names[0].lower() in ("", "t"):
            return _is_tall(table) or any(names) or (height > width and steps[0] == 1)
        is_linear = height >= _MIN_LINEAR_ROW_COUNT and np.median(np.abs(np.diff(steps))) <= 1e-9 * abs(steps[0])
        return _is_tall(table) and (height >= _MIN_EVEN_ROW_COUNT or bool(is_linear))

    candidates = (
        column for column in _list_candidates(table, names, roles, selected) if column not in table.text_columns
    )
    clocks = [
        column
        for column in candidates
        if is_clock(table.values[rows, column], column == time_column) and is_clock_candidate(column)
    ]
    if len(clocks) < len(roles.data):
        return clocks
    return [] if roles.clocks else clocks[:1]


def _find_partitions(
    table: ParsedTable, names: Sequence[str], roles: ColumnRoles, selected: Sequence[int]
) -> list[int]:
    candidates = _list_candidates(table, names, roles, selected)
    blocks = {
        column: starts for column in candidates if (starts := _find_block_starts(table.values[:, column])) is not None
    }
    if not blocks:
        return []
    if len(blocks) == len(roles.data):
        blocks.popitem()
    others = [column for column in roles.data if column not in blocks and not STATE_HEADING.fullmatch(names[column])]
    may_be_feature = len(others) > 1 and sum(has_integer_values(table.values[:, column]) for column in others) > 1
    times = get_times(table, roles)
    if times is not None and _is_row_index_candidate(names[roles.clocks[0]]):
        times = times if (np.diff(times) <= 0).any() else None
    has_states = any(STATE_HEADING.fullmatch(names[column]) for column in roles.data)
    partitions = []
    for column, starts in blocks.items():
        is_run = _is_run_partition(table.values[:, column], starts, times, may_be_feature)
        if (
            is_run is None
            and not (has_states or selected or column in table.text_columns)
            and (names[column] or column == 0)
        ):
            raise InputError(
                f"Column {names[column] or column + 1} has {len(starts) + 1:,} values, each in one block of rows,"
                " so it may identify runs. If it does, name it 'run'. Otherwise list the features in `columns`."
            )
        if is_run or (is_run is None and has_states and times is None):
            partitions.append(column)
    return partitions


def _is_mostly_rising(column: Array) -> bool:
    return bool(np.count_nonzero(column[1:] > column[:-1]) >= _MIN_RISING_FRACTION * (len(column) - 1))


def is_clock(column: Array, may_be_uneven: bool = False) -> bool:
    """Whether the values advance evenly except where another run begins; or, if `may_be_uneven`, ascend throughout."""
    sample = column[:_SAMPLE_ROW_COUNT].astype(float)
    if len(sample) < 2 or not _is_mostly_rising(sample) or not np.isfinite(sample).all():
        return False
    steps = np.diff(sample)
    if may_be_uneven and len(column) >= _MIN_MONOTONIC_ROW_COUNT and (steps > 0).all() and (np.diff(column) > 0).all():
        return True
    spacing = measure_spacing(sample, np.zeros(len(steps), bool))
    is_regular = spacing.labels != NO_INTERVAL
    is_reset = (steps < 0) & (sample[1:] == sample[0])
    return bool(len(spacing.intervals) <= 2 and np.mean(is_regular | is_reset) >= 0.9)


def _find_interleaving_column(
    values: Array, candidates: Sequence[int], data: Sequence[int], times: Array | None
) -> int | None:
    """Return the candidate that identifies interleaved runs, or None. `data` are all state and feature columns."""
    if times is not None and np.count_nonzero(np.diff(times) == 0) < len(times) / 4:
        return None
    for column in candidates:
        ids = values[:, column]
        if times is not None:
            is_unique = has_integer_values(ids) and len(np.unique(np.column_stack([ids, times]), axis=0)) == len(ids)
            if is_unique and len(np.unique(ids)) <= 2 * np.unique_counts(times).counts.max():
                return column
        elif period := _find_cycle_length(ids):
            # A frame counter of short runs cycles too. Then adjacent rows are alike, not those a cycle apart.
            others = values[: 100 * period][:, [other for other in data if other != column]].astype(float)
            others = others[:, np.diff(others, axis=0).min(axis=0) < 0]  # without the times
            if others.size and _measure_change(others, period) < _MAX_CHANGE_RATIO * _measure_change(others, 1):
                return column
    return None


def _find_block_starts(column: Array) -> Array | None:
    """Return the rows where the value changes, if each value fills one block of rows and never returns."""
    if not has_integer_values(column):
        return None
    starts = np.flatnonzero(column[1:] != column[:-1]) + 1
    is_partition = 0 < len(starts) < len(column) / 2 and len(np.unique(column[[0, *starts]])) == len(starts) + 1
    return starts if is_partition else None


def _is_run_partition(column: Array, starts: Array, times: Array | None, may_be_feature: bool) -> bool | None:
    """Whether a column whose blocks begin at `starts` numbers runs; None if the table does not tell.

    `times` are time stamps or frame numbers. `may_be_feature` is true if the table has other integer features.
    """
    lengths, id_steps = np.diff(starts, prepend=0, append=len(column)), np.diff(column[[0, *starts]])
    if times is not None and np.mean(times[starts] <= times[starts - 1]) >= 0.5:
        return not may_be_feature or len(starts) == np.count_nonzero(np.diff(times) <= 0)
    if len(lengths) > 2 and np.ptp(lengths) == 0:
        return True
    if times is not None:  # time does not reset, so the values are states, unless they increase in steps of 1
        return None if len(lengths) > 3 and (id_steps == 1).all() else False
    if may_be_feature:
        return None if len(lengths) > 2 and (id_steps == 1).all() else False
    return True if np.ptp(lengths) == 0 or (len(lengths) > 2 and (id_steps > 0).all()) else None


def order_rows(keys: Array | None, times: Array | None, row_count: int) -> tuple[Array, Array]:
    """Return the rows run by run, in order of first appearance, and the position where each later run begins.

    A run whose rows were shuffled or reversed, as by sorting on another column, is put back in time order.
    """
    order, starts = np.arange(row_count), np.empty(0, int)
    if keys is not None:
        block_starts = np.append(0, np.flatnonzero(np.diff(keys, axis=0).any(axis=1)) + 1)
        _, first_blocks, runs = np.unique(keys[block_starts], axis=0, return_index=True, return_inverse=True)
        # Without times, nothing shows that a later block under the same number continues an earlier one.
        is_interleaved = times is not None or row_count < _MIN_BLOCK_LENGTH * len(block_starts)
        run_of_block = first_blocks[runs.ravel()] if is_interleaved else np.arange(len(block_starts))
        run_of_row = np.repeat(run_of_block, np.diff(block_starts, append=row_count))
        order = np.argsort(run_of_row, kind="stable")
        starts = np.flatnonzero(np.diff(run_of_row[order])) + 1
    if times is not None and np.setdiff1d(np.flatnonzero(np.diff(times[order]) < 0) + 1, starts).size:
        for rows in np.split(order, starts):
            if _is_shuffled(times[rows].astype(float)):
                rows[:] = rows[np.argsort(times[rows])]
    return order, starts


def _is_shuffled(times: Array) -> bool:
    """Whether these are the stamps of one even run, in an order that neither restarts nor further runs explain."""
    steps = np.diff(times)
    if not (steps < 0).any():
        return False
    sorted_steps = np.diff(np.sort(times))
    interval = np.median(sorted_steps)
    is_even = sorted_steps.min() > 0 and np.mean(np.abs(sorted_steps - interval) < interval / 4) >= 0.9
    has_extra_gaps = np.count_nonzero(steps > 1.5 * interval) > np.count_nonzero(sorted_steps > 1.5 * interval)
    return bool(is_even and ((steps < 0).all() or has_extra_gaps))


def _find_cycle_length(column: Array) -> int:
    """Return the length of the cycle of distinct integers that the column repeats exactly, or 0."""
    returns = np.flatnonzero(column[1 : len(column) // _MIN_CYCLE_COUNT + 1] == column[0])
    period = int(returns[0]) + 1 if returns.size else 0
    is_cycle = period > 1 and has_integer_values(column[:period]) and np.array_equal(column[period:], column[:-period])
    return period if is_cycle and len(np.unique(column[:period])) == period else 0


def _measure_change(values: Array, offset: int) -> float:
    return float(np.nanmean(np.abs(values[offset:] - values[:-offset]) / values.std(axis=0)))
