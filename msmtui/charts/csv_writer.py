"""The writer of all CSV and TSV files. It escapes spreadsheet formulas and control characters.

Views write tables too, so it is in this package, which they may import, and not in `msmtui.output`.
"""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msmtui.charts.escaping import escape_control_characters

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def write_csv_rows(path: Path, rows: Iterable[Iterable[Any]], encoding: str = "utf-8", **format_options: Any) -> None:
    """Write `rows` to `path`, with None and NaN as empty cells. `format_options` are those of `csv.writer`."""
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **format_options).writerows(map(_escape_cell, row) for row in rows)


def _escape_cell(value: Any) -> Any:
    if isinstance(value, str):
        text = escape_control_characters(value)
        return "'" + text if text.lstrip().startswith(_FORMULA_PREFIXES) else text
    return value if value == value else None
