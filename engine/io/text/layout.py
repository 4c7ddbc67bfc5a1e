"""Detection of a table's layout from its first lines: the delimiter, title, header and text columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from engine.core.errors import InputError
from engine.core.notes import Note
from engine.io.inference.column_headings import STATE_HEADING, parse_clock_heading
from engine.io.text.cells import (
    COMMENT_LIKE_LABEL,
    WHOLE_LINE,
    detect_decimal_mark,
    is_missing,
    is_number,
    split_cells,
    strip_comments,
)

_SAMPLE_LINE_COUNT = 60
_SAMPLE_CHARACTER_COUNT = 20_000
_SAMPLE_CELL_COUNT = 200  # per line
_UNIT = re.compile(r"[(\[].*[)\]]")
_UNIT_CELL = re.compile(r"[(\[].*[)\]]|-*|[fpnuµμm]?s|nm|Å|deg(rees?)?|°|rad(ians?)?|k(J|cal)/mol|K|%")
_DATE_OR_TIME = re.compile(r"\(?(\d{1,4}([-/.])\d{1,2}\2\d{2,4}|\d{1,2}:\d\d)\S*")
_PROSE = re.compile(
    r".*[:=]|.+=.+|created|generated|written|saved|exported|produced|date|by|from|of|on|for|with|the|series|data|version",
    re.IGNORECASE,
)
_NUMBER_LIST = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?([,;|\s]+[-+]?[\d.]+(e[-+]?\d+)?)+", re.IGNORECASE)
_COMMA_DECIMALS = re.compile(r"\s*[-+−]?\d+(,\d+)?([eE][-+]?\d+)?%?(\s+[-+−]?\d+(,\d+)?([eE][-+]?\d+)?%?)*\s*")


@dataclass(frozen=True)
class TableLayout:
    width: int
    delimiter: str | None = None
    decimal: str = "."
    indent: int = 0  # empty cells before each row
    text_columns: frozenset[int] = frozenset()
    data_start: int = 0  # the number of lines before the first row of data
    header: tuple[str, ...] = ()  # may lack a cell above the first column
    commented_header: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    has_comment_like_labels: bool = False  # whether a row may begin with a comment character, as the state "#2" does


class _Row(NamedTuple):
    line: int  # 1-based
    cells: list[str]


def detect_layout(text: str) -> TableLayout | None:
    """Return the layout of the table that `text` starts with, or None if it has only comments and empty rows."""
    layout = _detect_layout(text, has_comment_like_labels=False)
    if layout and 0 not in layout.text_columns and not _has_comment_like_header(text):
        return layout
    return _detect_layout(text, has_comment_like_labels=True)


def _has_comment_like_header(text: str) -> bool:
    return re.match(r"\s*#\d+([,;|\t ]+#\d+)+ *\n", text) is not None


def _detect_layout(text: str, has_comment_like_labels: bool) -> TableLayout | None:
    lines, comments = _sample_lines(text, has_comment_like_labels)
    if not lines:
        return None
    delimiter = _detect_delimiter(list(lines.values()))
    rows = [_Row(number, cells) for number, line in lines.items() if (cells := split_cells(line, delimiter))]
    if not rows:
        return None
    indent = min(next(index for index, cell in enumerate(row.cells) if cell) for row in _get_second_half(rows))
    rows = [_Row(row.line, row.cells if any(row.cells[:indent]) else row.cells[indent:]) for row in rows]
    width = _find_modal_width([row for row in rows if _has_number(row.cells)] or rows)
    text_columns = _find_text_columns(_get_second_half([row for row in rows if len(row.cells) == width]), width)
    first = _find_first_data_row(rows, width, text_columns)
    _check_skipped_rows(rows[:first], width)
    header, titles = _find_header(rows[:first], width)
    empty_column_names: list[str] = []
    if not header and titles and delimiter and len(titles[-1].cells) > width:  # the header also covers empty columns
        *titles, (_, names) = titles
        header, empty_column_names = tuple(names[indent : indent + width]), names[:indent] + names[indent + width :]
    numbers = (
        (row.line, cell) for row in rows[first:] for column, cell in enumerate(row.cells) if column not in text_columns
    )
    decimal = detect_decimal_mark(numbers, delimiter)
    start = rows[first].line - 1
    preceding_comments = [comment for number, comment in comments.items() if number <= start]
    commented = _parse_commented_header(preceding_comments[-1], delimiter, width) if preceding_comments else ()
    notes = tuple(_iter_layout_notes(titles, empty_column_names, decimal))
    return TableLayout(
        width, delimiter, decimal, indent, text_columns, start, header, commented, notes, has_comment_like_labels
    )


def _check_skipped_rows(rows: Sequence[_Row], width: int) -> None:
    """Reject a list of numbers above the first data row. It is not a title: the later rows are truncated."""
    for row in rows:
        if not all(map(is_number, row.cells)) and _NUMBER_LIST.fullmatch(line := " ".join(row.cells)):
            count = len(re.split(r"[,;|\s]+", line))
            raise InputError(
                f"Line {row.line} has {count:,} values, but later lines have {width:,}. The file may be truncated."
            )


def _iter_layout_notes(titles: Sequence[_Row], empty_column_names: Sequence[str], decimal: str) -> Iterator[Note]:
    if len(titles) == 1:
        yield Note("title_skipped", f"Line {titles[0].line} was skipped as a title.")
    elif titles:
        yield Note("title_skipped", f"Lines {titles[0].line} to {titles[-1].line} were skipped as a title.")
    for name in empty_column_names:
        yield Note("empty_column", f"The column {name} is empty, and was left out.")
    if decimal == ",":
        yield Note("decimal_commas", "Commas were read as decimal marks.")


def _sample_lines(text: str, has_comment_like_labels: bool) -> tuple[dict[int, str], dict[int, str]]:
    """Return the first non-empty lines and the comments among them, each by line number."""
    lines: dict[int, str] = {}
    comments: dict[int, str] = {}
    size = 0
    for number, line in enumerate(_iter_lines(text), 1):
        is_label = has_comment_like_labels and (bool(lines) or _is_leading_label(line, text))
        if (content := strip_comments(line, is_label)).strip(" \t,;|"):
            lines[number] = content
            size += len(content)
        elif re.match(r"\s*#+[^#!@]", line) and line.strip("#-= \t"):
            comments[number] = line.lstrip("# \t")
        if len(lines) == _SAMPLE_LINE_COUNT or (len(lines) > 5 and size > _SAMPLE_CHARACTER_COUNT):
            break
    return lines, comments


def _is_leading_label(line: str, text: str) -> bool:
    """Return whether `line`, above the first row, starts with a label: "#word" is one if it is numeric or recurs."""
    match = COMMENT_LIKE_LABEL.match(line)
    return bool(match and (match[1][1].isdigit() or len(re.findall(rf"{re.escape(match[1])}\b", text)) > 1))


def _iter_lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"^.*$", text, re.MULTILINE))


def _get_second_half(items: Sequence[_Row]) -> Sequence[_Row]:
    """Return the second half of the sampled rows, which is unlikely to contain a title or a header."""
    return items[len(items) // 2 :]


def _detect_delimiter(lines: Sequence[str]) -> str | None:
    body = [line[:_SAMPLE_CHARACTER_COUNT] for line in lines[len(lines) // 2 :]]
    unquoted = [re.sub(r'"[^"]*"', '""', line) for line in body]
    for delimiter in ";\t|,":
        if 2 * sum(delimiter in line for line in unquoted) < len(body):
            continue
        if delimiter == "\t" and any("," in line for line in body) and all(",\t" in line for line in body):
            continue
        if delimiter == "\t" and any(re.search(r"\d( +[-+.\d]|\t\t+[-+.\d])", line) for line in body):
            return None  # The columns are aligned with a mixture of tabs and spaces.
        return None if delimiter == "," and _has_decimal_commas(body, lines[0]) else delimiter
    numeric = sum(_has_number(split_cells(line, None)) for line in body)
    return WHOLE_LINE if len(lines) > 1 and 2 * numeric < len(body) else None


def _has_decimal_commas(body: Sequence[str], first_line: str) -> bool:
    """Return whether commas are decimal marks, and not delimiters.

    They are if spaces delimit the numbers, or if a single heading or a value such as 3,05 indicates one column.
    """
    if not all(map(_COMMA_DECIMALS.fullmatch, body)):
        return False
    if any(len(line.split()) > 1 for line in body):
        return True
    if re.fullmatch(r"[^\W\d][^,]*,[^\W\d][^,]*", first_line):  # two headings
        return False
    one_heading = "," not in first_line and len(first_line.split()) == 1 and not is_number(first_line.strip())
    return any(re.search(r",0\d|-0,", line) for line in body) or (one_heading and len(body) > 2)


def _find_modal_width(rows: Sequence[_Row]) -> int:
    """Return the most common number of cells; the largest in a tie."""
    row_counts = Counter(len(row.cells) for row in rows)
    return max(row_counts, key=lambda width: (row_counts[width], width))


def _has_number(cells: Sequence[str]) -> bool:
    return any(cell and is_number(cell) for cell in cells[:_SAMPLE_CELL_COUNT])


def _find_text_columns(rows: Sequence[_Row], width: int) -> frozenset[int]:
    sampled_columns = range(min(width, _SAMPLE_CELL_COUNT))
    text_columns = {
        column for column in sampled_columns if 2 * sum(not is_number(row.cells[column]) for row in rows) > len(rows)
    }
    return frozenset(range(width) if len(text_columns) == len(sampled_columns) else text_columns)


def _find_first_data_row(rows: Sequence[_Row], width: int, text_columns: frozenset[int]) -> int:
    if len(text_columns) == width:
        headings = (index for index, row in enumerate(rows[:-1][:5]) if any(map(STATE_HEADING.fullmatch, row.cells)))
        return next(headings, -1) + 1
    for index, row in enumerate(rows[:-1]):
        if _has_recurring_labels(row, rows[index + 1 :], width, text_columns):
            return index
        if _is_data_row(row.cells, width, text_columns) and not _is_integer_header(row.cells, rows[index + 1 :], width):
            return index
    return len(rows) - 1


def _has_recurring_labels(row: _Row, later_rows: Sequence[_Row], width: int, text_columns: frozenset[int]) -> bool:
    """Return whether the text cells of `row` recur in their columns, as state labels do and headings do not."""
    others = [other.cells for other in later_rows if len(other.cells) == width and other.cells != row.cells]
    if not text_columns or len(row.cells) != width:
        return False
    return all(any(cells[column] == row.cells[column] for cells in others) for column in text_columns)


def _is_data_row(cells: Sequence[str], width: int, text_columns: frozenset[int]) -> bool:
    """Return whether most `cells` are numbers. An invalid first row must be reported, and not skipped as a title."""
    expected = [cell for column, cell in enumerate(cells[:_SAMPLE_CELL_COUNT]) if column not in text_columns and cell]
    numbers = [cell for cell in expected if is_number(cell) and not is_missing(cell)]
    if all(map(is_number, expected)) and any(cell.strip("-") for cell in expected):
        return len(cells) == width or not text_columns or len(numbers) > 1
    if len(cells) != width:
        return False
    return 2 * len(numbers) > len(expected) or any(not cell.isdecimal() for cell in numbers)


def _is_integer_header(cells: Sequence[str], later_rows: Sequence[_Row], width: int) -> bool:
    """Return whether `cells` are integer headings: they repeat the first column or count from 0."""
    if len(cells) == width and cells[0] and is_number(cells[0]):
        # pandas numbers unnamed columns from 0. Above a column of integers, this is indistinguishable from data.
        rows = [row.cells for row in later_rows if len(row.cells) == width]
        is_fractional = (not all(row[column].lstrip("-").isdecimal() for row in rows) for column in range(width))
        return width > 1 and list(cells) == list(map(str, range(width))) and all(is_fractional)
    labels = list(cells[1:] if len(cells) == width else cells)
    if len(labels) != width - 1 or not all(label.isdecimal() for label in labels):
        return False
    is_index_sequence = len(cells) == width and labels == [str(index) for index in range(width - 1)] and not cells[0]
    return is_index_sequence or (width > 2 and {row.cells[0] for row in later_rows[: width - 1]} <= set(labels))


def _find_header(rows: Sequence[_Row], width: int) -> tuple[tuple[str, ...], list[_Row]]:
    """Return the last row above the data that has a cell for each column, and the title rows above it."""
    rows = [row for row in rows if "".join(row.cells).strip("-=:+")]
    units: list[str] = []
    for row in reversed(rows):
        if not units and row is not rows[0] and len(row.cells) <= width and all(map(_UNIT_CELL.fullmatch, row.cells)):
            units = [f"({cell.strip('()[]')})" if cell.strip("-") else "" for cell in row.cells]
            continue
        names = _join_units(row.cells, width)
        if (len(names) == width or len(names) == width - 1 > 1) and not _is_dated_title(names):
            units += [""] * width
            header = tuple(f"{name} {unit}".strip() for name, unit in zip(names, units, strict=False))
            return header, [other for other in rows if other.line < row.line]
    return (), list(rows)


def _parse_commented_header(comment: str, delimiter: str | None, width: int) -> tuple[str, ...]:
    for names in (_join_units(split_cells(comment, separator), width) for separator in (delimiter, ",", None)):
        is_prose = any(_PROSE.fullmatch(name) or name.isdecimal() or _DATE_OR_TIME.search(name) for name in names)
        has_clock = any((clock := parse_clock_heading(name)) and (clock[1] or width > 2) for name in names)
        is_header = not is_prose or names[:2] == ["from", "to"] or (has_clock and not _is_dated_title(names))
        if len(names) == width and not all(map(is_number, names)) and is_header:
            return tuple(names)
    return ()


def _is_dated_title(names: Sequence[str]) -> bool:
    return any(_DATE_OR_TIME.fullmatch(word) for name in names for word in name.split())


def _join_units(cells: Sequence[str], width: int) -> list[str]:
    """Join "time" and "(ps)" where spaces have split a heading, so that there are more cells than columns."""
    if len(cells) <= width and not any(
        _UNIT_CELL.fullmatch(cell.strip("()[]")) for cell in cells if _UNIT.fullmatch(cell)
    ):
        return list(cells)
    names: list[str] = []
    for cell in cells:
        if names and _UNIT.fullmatch(cell):
            names[-1] += f" {cell}"
        else:
            names.append(cell)
    return names
