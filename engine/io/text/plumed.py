"""PLUMED's COLVAR files."""

import math
import re
from collections.abc import Sequence

import numpy as np

from engine.core.errors import InputError
from engine.core.notes import Note
from engine.io.inference.column_headings import BIAS_HEADING
from engine.io.inference.periods import parse_angle
from engine.io.text.layout import TableLayout
from engine.io.text.table import ParsedTable, list_headings, stack_tables

FIELDS = "#! FIELDS"
_BOUND = re.compile(r"^#! SET (min|max)_(\S+)\s+(\S+)", re.MULTILINE)
_GRID = re.compile(r"^#! SET nbins_", re.MULTILINE)
_PICOSECONDS_NOTE = Note("time_unit_assumed", "Times were taken to be in ps, PLUMED's default unit.")
_FRAME_NUMBERS_NOTE = Note(
    "times_are_frame_numbers",
    "Its times advance by 1, which is how plumed driver numbers frames, so times count frames."
    ' If the frames are 1 ps apart, add `dt="1ps"`.',
)


def is_plumed_colvar(head: str) -> bool:
    return re.match(rf"(\s*#(?!! FIELDS).*\n)*\s*{FIELDS}", head[:10_000]) is not None


def parse_fields_layout(section: str) -> TableLayout:
    names = tuple(section.partition("\n")[0].removeprefix(FIELDS).split())
    return TableLayout(len(names), header=names) if names else TableLayout(1)


def join_sections(sections: Sequence[ParsedTable], head: str) -> ParsedTable:
    """Return the columns that every restart has, and those of a bias, which is 0 where a restart lacks it."""
    headings = list_headings(sections)
    if _GRID.search(head) or ("height" in headings and any(name.startswith("sigma_") for name in headings)):
        raise InputError(
            "The file lists the hills, kernels or grid points of a bias, not frames. Open the COLVAR file."
        )
    table = stack_tables(sections, BIAS_HEADING)
    names = table.names
    if not set(names) - {"time"}:
        raise InputError("No collective variable is in every section of the file.")
    notes = []
    has_ps = "time" in names and not _has_unit_interval(table.values[:1000, names.index("time")])
    if "time" in names:
        notes.append(_PICOSECONDS_NOTE if has_ps else _FRAME_NUMBERS_NOTE)
    bounds = {(end, name): parse_angle(text) for end, name, text in _BOUND.findall(head)}
    periods = {name: bounds.get(("max", name), math.nan) - bounds.get(("min", name), math.nan) for name in names}
    return ParsedTable(
        table.values,
        tuple(("time (ps)" if has_ps else "frame") if name == "time" else name for name in names),
        periods={name: period for name, period in periods.items() if 0 < period < math.inf},
        notes=(*notes, *table.notes),
        cell_errors=table.cell_errors,
    )


def _has_unit_interval(times: np.ndarray) -> bool:
    return bool(len(times) > 1 and np.median(np.diff(times)) == 1)
