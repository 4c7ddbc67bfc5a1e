"""The trajectory files of the Colvars module, which NAMD, LAMMPS and GROMACS write."""

import re
from collections.abc import Sequence
from dataclasses import replace

from engine.core.errors import InputError
from engine.io.text.layout import TableLayout
from engine.io.text.table import ParsedTable, list_headings, stack_tables

HEADER = re.compile(r"^(?=#\s*step\s)", re.MULTILINE)
_FILE_START = re.compile(r"\s*# ?step {4,}\S.*\n(#.*\n)* {4,}\d+ {2,}[-+(\d]")
_CELL = re.compile(r"\([^()]*\)|[^\s()]+")
_VECTOR_PUNCTUATION = str.maketrans("(,)", "   ")
_AUXILIARY_HEADING = re.compile(r"(E|Ep|Ek|W|x0|fa|ft|fs|v|r|vr)_(.+)")
_BIAS_HEADING = re.compile(r"(E|fa)_.+")


def is_colvars(head: str) -> bool:
    return _FILE_START.match(head[:100_000]) is not None


def parse_layout(section: str) -> TableLayout | None:
    """Return the layout under a header, with a column for each component of a vector. None until a row follows."""
    header, *lines = section.lstrip().split("\n", 2)
    names, cells = header.lstrip("#").split(), _CELL.findall("".join(lines[:1]))
    if len(cells) != len(names):
        return None
    columns = [
        f"{name}_{component + 1}" if cell.startswith("(") else name
        for name, cell in zip(names, cells, strict=True)
        for component in range(cell.count(",") + 1)
    ]
    return TableLayout(len(columns), header=tuple(columns))


def flatten_vectors(text: str) -> str:
    return text.translate(_VECTOR_PUNCTUATION)


def join_sections(sections: Sequence[ParsedTable]) -> ParsedTable:
    """Return the variables that every section has. Energies, forces, velocities and centers are auxiliary."""
    headings, table = list_headings(sections), stack_tables(sections, _BIAS_HEADING)
    if len(names := table.names) < 2:
        raise InputError("No collective variable is in every section of the file.")
    return replace(
        table,
        auxiliary_columns=frozenset(column for column, name in enumerate(names) if _is_auxiliary(name, headings)),
        bias_names=frozenset(filter(_BIAS_HEADING.fullmatch, names)),
    )


def _is_auxiliary(name: str, names: Sequence[str]) -> bool:
    """A prefix marks a property of another variable, or the energy or work of a bias. Long names are truncated."""
    match = _AUXILIARY_HEADING.fullmatch(name)
    return bool(match and (match[1] in ("E", "W") or any(other.startswith(match[2]) for other in names)))
