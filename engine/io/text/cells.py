"""Splitting of a line into cells, and parsing of a cell as a number in any common locale or spreadsheet format."""

import csv
import math
import re
from collections.abc import Iterable
from unicodedata import normalize

from engine.core.errors import InputError

WHOLE_LINE = "\n"  # the delimiter of a list of state names, which may contain spaces
_COMMENT_CHARACTERS = "#@%!`"
_ERROR_CELL = r"#(?:N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?)"
_COMMENT = re.compile(rf"^[ \t]*(?!{_ERROR_CELL})[{_COMMENT_CHARACTERS}].*|[ \t]+#(?: .*|$)", re.MULTILINE)
# A comment character that is directly followed by a word, and then by a delimiter, a number or the end of the line.
COMMENT_LIKE_LABEL = re.compile(
    rf"[ \t]*([{_COMMENT_CHARACTERS}]\w[^\s,;|]*)(?=[,;|\t]| +[-+.\d{_COMMENT_CHARACTERS}]| *$)", re.MULTILINE
)
_COMMENT_AMONG_LABELS = re.compile(
    rf"^(?!{COMMENT_LIKE_LABEL.pattern})[ \t]*[{_COMMENT_CHARACTERS}].*|[ \t]+#(?: .*|$)", re.MULTILINE
)
_PRINTED_ARRAY = re.compile(r"""\s*\[(?:[][\s,\d.eE+-]|nan|inf|'[^']*'|"[^"]*")*\],?\s*""")
_MISSING = re.compile(rf"|na|n/a|null|none|\?|-+|\*+|{_ERROR_CELL}", re.IGNORECASE)
_ASCII_EQUIVALENTS = str.maketrans({"−": "-", "–": "-", "D": "e", "d": "e"})
_GROUP_SEPARATOR = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_FRACTION = re.compile(r"(\d+)/([1-9]\d*)")
_PLAIN_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_PUNCTUATED_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED_INTEGER = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}


def strip_comments(text: str, has_comment_like_labels: bool = False) -> str:
    """Remove comments but keep their newlines. With `has_comment_like_labels`, a row may begin with "#2"."""
    comment = _COMMENT_AMONG_LABELS if has_comment_like_labels else _COMMENT
    return comment.sub("", text) if any(mark in text for mark in _COMMENT_CHARACTERS) else text


def split_cells(line: str, delimiter: str | None) -> list[str]:
    """Return the cells without quotes, padding or trailing empty cells. A `delimiter` of None means any whitespace."""
    if "[" in line and _PRINTED_ARRAY.fullmatch(line):
        line = line.replace("[", " ").replace("]", " ")
    if delimiter == WHOLE_LINE:
        cells = [line.strip().strip('"')]
    elif '"' not in line:
        cells = line.split(delimiter)
    else:
        normalized = line if delimiter else " ".join(line.split())
        try:
            cells = next(csv.reader([normalized], delimiter=delimiter or " ", skipinitialspace=True))
        except csv.Error:
            cells = line.split(delimiter)
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def parse_number(cell: str, decimal: str = ".") -> float | None:
    """Return None for text, and NaN for a missing value. The mark that is not `decimal` may group thousands."""
    if decimal == "." and _PLAIN_NUMBER.fullmatch(cell):
        return float(cell)
    if is_missing(cell):
        return math.nan
    if fraction := _FRACTION.fullmatch(cell):
        return float(fraction[1]) / float(fraction[2])
    digits = _normalize_number(cell)
    grouping = "," if decimal == "." else "."
    integer_part, mark, fractional_part = digits.partition(decimal)
    if _GROUPED_INTEGER[grouping].fullmatch(integer_part):
        integer_part = integer_part.replace(grouping, "")
    digits = f"{integer_part}.{fractional_part}" if mark else integer_part
    if not _PLAIN_NUMBER.fullmatch(digits):
        return None
    return float(digits) / 100 if cell.endswith("%") else float(digits)


def is_number(cell: str) -> bool:
    """Return whether `cell` is a missing value, or a number with either decimal mark."""
    return cell.isdecimal() or parse_number(cell) is not None or parse_number(cell, ",") is not None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def detect_decimal_mark(cells: Iterable[tuple[int, str]], delimiter: str | None) -> str:
    """Return the first of "." and "," that cannot be a thousands separator. `cells` are (line number, text) pairs."""
    ambiguous_cells: dict[str, tuple[int, str]] = {}
    has_integers = False
    for line, cell in cells:
        digits = cell if cell.isdecimal() else _normalize_number(cell)
        if not _PUNCTUATED_NUMBER.fullmatch(digits):
            continue
        marks = re.findall("[,.]", digits)
        if not marks:
            has_integers = True
        elif not _GROUPED_INTEGER[marks[-1]].fullmatch(digits):
            return str(marks[-1])
        elif len(marks) > 1:
            return "," if marks[0] == "." else "."
        else:
            ambiguous_cells.setdefault(marks[0], (line, cell))
    # Comma-delimited files use decimal points, but semicolon-delimited files may not.
    ambiguous = ambiguous_cells.get(",") if delimiter != "," else None
    ambiguous = ambiguous or (ambiguous_cells.get(".") if delimiter == ";" and has_integers else None)
    if ambiguous:
        line, cell = ambiguous
        raise InputError(
            f"Line {line} has {cell}, which could be {re.sub('[,.]', '', cell)} or {cell.replace(',', '.')}."
            " Save it with decimal points and without thousands separators, with commas or spaces between values."
        )
    return "."


def _normalize_number(cell: str) -> str:
    """Return `cell` with ASCII signs and exponents, and without a percent sign or spaces between digit groups."""
    return _GROUP_SEPARATOR.sub("", normalize("NFKC", cell).removesuffix("%").rstrip().translate(_ASCII_EQUIVALENTS))
