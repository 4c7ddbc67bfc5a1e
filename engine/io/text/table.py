"""Incremental parsing of the rows of one table."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count, format_name_list
from engine.core.notes import Note
from engine.core.progress import report_progress
from engine.io.text.cells import parse_number, split_cells, strip_comments
from engine.io.text.layout import TableLayout

_MIN_COMPILED_SCAN_LENGTH = 1 << 16  # for shorter text, np.loadtxt finishes before the kernel has loaded
_EMPTY_CELLS = re.compile(r' *[,;|"][ ,;|"]*')
_HASHED_NUMBER = re.compile(r"^[ \t]*#\d+[ \t]*$", re.MULTILINE)
_INT32 = np.iinfo(np.int32)
_REPEATED_HEADER_NOTE = Note("repeated_header", "The header is repeated further down, and was skipped there.")
_PERCENTAGES_NOTE = Note("percentages", "Percentages were read as fractions of 1.")


@dataclass(frozen=True, order=True)
class CellError:
    line: int
    message: str  # follows the words "Line 12"


@dataclass(frozen=True, eq=False)
class ParsedTable:
    values: Array  # (rows, columns), finite except in `cell_errors`; a text column indexes `vocabulary`
    names: tuple[str, ...] = ()
    text_columns: frozenset[int] = frozenset()
    vocabulary: tuple[str, ...] = ()
    names_are_comment: bool = False
    periods: dict[str, float] = field(default_factory=dict)  # by name, where the file states them
    notes: tuple[Note, ...] = ()
    auxiliary_columns: frozenset[int] = frozenset()  # columns that the file's format marks as not being features
    bias_names: frozenset[str] = frozenset()  # the auxiliary columns that indicate a bias
    empty_row_count: int = 0  # rows of delimiters or empty quotes, between rows of data
    cell_errors: dict[int, CellError] = field(default_factory=dict)  # by column, its first invalid cell

    def check_columns(self, columns: Iterable[int] | None = None) -> None:
        """Raise InputError for the first invalid cell in `columns`, which by default are all columns."""
        errors = self.cell_errors.values() if columns is None else filter(None, map(self.cell_errors.get, columns))
        if error := min(errors, default=None):
            raise InputError(f"Line {error.line} {error.message}")

    def is_empty(self, column: int) -> bool:
        return column in self.cell_errors and not np.isfinite(self.values[:, column]).any()

    def format_cell(self, row: int, column: int) -> str:
        value = self.values[row, column]
        return self.vocabulary[int(value)] if column in self.text_columns else f"{value:.15g}"

    def get_strings(self, column: int) -> list[str]:
        return [self.vocabulary[index] for index in self.values[:, column].astype(int).tolist()]


def stack_tables(tables: Sequence[ParsedTable], bias_heading: re.Pattern[str]) -> ParsedTable:
    """Concatenate the rows of numeric tables, keeping their common columns, with a note on the others.

    A column that matches `bias_heading` is kept, and is 0 where a table lacks it.
    """
    headings = list_headings(tables)
    names = [name for name in headings if bias_heading.fullmatch(name) or all(name in table.names for table in tables)]
    blocks = []
    errors: dict[int, CellError] = {}
    for table in reversed(tables):
        columns = {names.index(name): column for column, name in enumerate(table.names) if name in names}
        blocks.append(np.zeros((len(table.values), len(names)), table.values.dtype))
        blocks[-1][:, list(columns)] = table.values[:, list(columns.values())]
        errors |= {
            target: table.cell_errors[column] for target, column in columns.items() if column in table.cell_errors
        }
    omitted = [name for name in headings if name not in names]
    message = f"Columns that some restarts lack were left out: {format_name_list(omitted)}."
    notes = (Note("inconsistent_columns", message),) if omitted else ()
    return ParsedTable(np.concatenate(blocks[::-1]), tuple(names), notes=notes, cell_errors=errors)


def list_headings(tables: Sequence[ParsedTable]) -> list[str]:
    return list(dict.fromkeys(name for table in tables for name in table.names))


class TableParser:
    """Accumulates the rows of a table with a known layout, one block of text at a time."""

    def __init__(self, layout: TableLayout) -> None:
        self.layout = layout
        self._blocks: list[Array] = [np.empty((0, layout.width), np.int32)]
        self._vocabulary: dict[str, int] = {}
        self._notes = dict.fromkeys(layout.notes)  # an ordered set
        self._cell_errors: dict[int, CellError] = {}
        self._empty_rows: list[int] = []  # for each row of empty cells, the number of rows of data above it

    @property
    def row_count(self) -> int:
        return sum(map(len, self._blocks))

    def parse_block(self, text: str, first_line: int) -> None:
        """Append the rows of `text`: complete lines, starting at line number `first_line` of the file."""
        self._check_commented_labels(text, first_line)
        text = strip_comments(text, self.layout.has_comment_like_labels)
        if text and not text.isspace():
            values = None if self.layout.text_columns or self.layout.indent else self._parse_numeric_block(text)
            if values is not None and not np.isfinite(values).all():
                self._record_cell_errors(values, text, first_line)
            self._blocks.append(
                _downcast_integers(self._parse_general_block(text, first_line) if values is None else values)
            )

    def build_table(self) -> ParsedTable:
        self._blocks = [np.concatenate(self._blocks)]
        layout = self.layout
        return ParsedTable(
            self._blocks[0],
            layout.header or layout.commented_header,
            layout.text_columns,
            tuple(self._vocabulary),
            names_are_comment=not layout.header,
            notes=tuple(self._notes),
            empty_row_count=sum(0 < position < len(self._blocks[0]) for position in self._empty_rows),
            cell_errors=dict(self._cell_errors),
        )

    def _check_commented_labels(self, text: str, first_line: int) -> None:
        if (
            self.layout.width == 1
            and not self.layout.text_columns
            and "#" in text
            and (match := _HASHED_NUMBER.search(text))
        ):
            line = first_line + text.count("\n", 0, match.start())
            raise InputError(
                f"Line {line} has '{match[0].strip()}', which could be a state or a comment. Remove the # or the line."
            )

    def _record_cell_errors(self, values: Array, text: str, first_line: int) -> None:
        """Parse the first non-finite row of each column again, to record its error message."""
        is_invalid = ~np.isfinite(values)
        lines = [(number, line) for number, line in enumerate(text.split("\n"), first_line) if line.strip()]
        for row in np.unique(is_invalid.argmax(axis=0)[is_invalid.any(axis=0)]):
            self._parse_row(lines[row][1], lines[row][0])

    def _parse_numeric_block(self, text: str) -> Array | None:
        """Return the rows of `text` if it consists of plain numbers, and otherwise None. This is the fast path."""
        width, delimiter = self.layout.width, self.layout.delimiter
        if self.layout.decimal == ",":
            if "." in text or delimiter == ",":
                return None
            text = text.replace(",", ".")
        if len(text) >= _MIN_COMPILED_SCAN_LENGTH:
            from engine.io.text.number_scanner import scan_rows  # its table of powers takes 4 ms to build

            if (scanned := scan_rows(text, width, delimiter)) is not None:
                return scanned
        try:
            values = np.loadtxt(text.split("\n"), delimiter=delimiter, comments=None, ndmin=2)
        except ValueError, TypeError:
            return None
        return values if values.shape[1] == width else None

    def _parse_general_block(self, text: str, first_line: int) -> Array:
        """Parse `text` cell by cell. Each distinct line is parsed once, so a long list of state names is fast."""
        lines = text.split("\n")
        row_by_line = dict.fromkeys(lines, -1)
        line_numbers = dict(zip(reversed(lines), range(first_line + len(lines) - 1, 0, -1), strict=False))
        rows: list[list[float]] = []
        for parsed_count, line in enumerate(row_by_line):
            if parsed_count % 1000 == 0:
                report_progress("Reading a table", parsed_count / len(row_by_line))
            if row := self._parse_row(line, line_numbers[line]):
                row_by_line[line] = len(rows)
                rows.append(row)
        order = np.fromiter(map(row_by_line.__getitem__, lines), np.int64, len(lines))
        rows_above = self.row_count + np.cumsum(order >= 0)
        self._empty_rows += [
            rows_above[index] for index in np.flatnonzero(order < 0) if _EMPTY_CELLS.fullmatch(lines[index])
        ]
        return np.array(rows, dtype=float).reshape(-1, self.layout.width)[order[order >= 0]]

    def _parse_row(self, line: str, line_number: int) -> list[float]:
        """Return the values of `line`, or an empty list if it has no data."""
        layout = self.layout
        cells = split_cells(line, layout.delimiter)
        cells = cells if any(cells[: layout.indent]) else cells[layout.indent :]
        if not cells:
            return []
        if tuple(cells) == layout.header:
            self._notes[_REPEATED_HEADER_NOTE] = None
            return []
        if layout.delimiter and line.count(layout.delimiter) >= layout.indent + layout.width - 1:
            cells += [""] * (layout.width - len(cells))
        if len(cells) != layout.width:
            cause = "truncated, or lack a value" if len(cells) < layout.width else "two concatenated lines"
            count = format_count(len(cells), "value")
            raise InputError(
                f"Line {line_number} has {count}, but the other lines have {layout.width:,}. The line may be {cause}."
            )
        return [self._parse_cell(cell, column, line_number) for column, cell in enumerate(cells)]

    def _parse_cell(self, cell: str, column: int, line_number: int) -> float:
        """Return the value of `cell`. An invalid cell is only recorded, since it matters only if its column is used."""
        layout = self.layout
        if column in layout.text_columns and cell and cell.lower() != "nan":
            return self._vocabulary.setdefault(cell, len(self._vocabulary))
        value = parse_number(cell, layout.decimal)
        if value is not None and math.isfinite(value):
            if cell.endswith("%"):
                self._notes[_PERCENTAGES_NOTE] = None
            return value
        if column not in self._cell_errors:
            location = "" if layout.width == 1 else f" in column {column + 1}"
            if value is None:
                message = f"has '{cell[:40]}'{location}, which is not a number."
            elif math.isinf(value):
                message = f"has an infinite value{location}."
            else:
                message = f"has a missing value or NaN ('{cell}'){location}."
            self._cell_errors[column] = CellError(line_number, message)
            if layout.width == 1:
                self.build_table().check_columns()
        return math.nan


def _downcast_integers(values: Array) -> Array:
    """Return `values` as int32 if that is lossless. It halves the memory of labels, and spares a later check."""
    if values.size and float(values[0, -1]).is_integer() and _INT32.min <= values.min() <= values.max() <= _INT32.max:
        integers = values.astype(np.int32)
        if (integers == values).all():
            return integers
    return values
