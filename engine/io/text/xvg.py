"""GROMACS .xvg files, in the format of the Grace plotting program."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.notes import Note, Severity
from engine.io.inference.column_headings import parse_clock_heading, parse_period
from engine.io.text.column_roles import is_clock
from engine.io.text.table import ParsedTable

END_OF_SET = re.compile(r"^&", re.MULTILINE)
_DIRECTIVE = re.compile(r'^@\s*(xaxis|yaxis|s\d+|legend string \d+)\s+(?:label\s+|legend\s+)?"(.*)"', re.MULTILINE)
_MICRO = re.compile(r"\\xm\\f\{\}|\\mu")
_TYPESETTING = re.compile(r"\\(f\{.*?\}|.)")
_MAX_CHAIN_COUNT = 64
_MAX_CHANGE_RATIO = 0.7  # of the angular change between frames of one chain to that between adjacent chains


def is_xvg(head: str) -> bool:
    return re.match(r"(\s*#.*\n)*\s*@\s*\w+[ \t]+\S", head[:100_000]) is not None


def join_sets(sets: Sequence[ParsedTable], head: str, kind: str | None) -> ParsedTable:
    """Return one table with the columns of all data sets, named by their legends."""
    labels = {key: _TYPESETTING.sub("", _MICRO.sub("u", text)) for key, text in _DIRECTIVE.findall(head)}
    first = sets[0]
    if first.text_columns == {2} and first.values.shape[1] == 3:
        first.check_columns()
        return _convert_ramachandran(first)
    for other in sets[1:]:
        other.check_columns()
    if any(not np.array_equal(other.values[:, 0], first.values[:, 0]) for other in sets[1:]):
        raise InputError(f"The {len(sets)} data sets have different times. Save each in a separate file.")
    values = np.hstack([first.values, *(other.values[:, 1:] for other in sets[1:])])
    width = values.shape[1] - 1
    quantity = labels.get("yaxis") or "y"
    legends = [labels.get(f"s{column}") or labels.get(f"legend string {column}") for column in range(width)]
    names = [legend or (quantity if width == 1 else f"{quantity} {column}") for column, legend in enumerate(legends)]
    x_name = labels.get("xaxis") or "time"
    notes = []
    if not parse_clock_heading(x_name) and "time" not in x_name.lower():
        if kind is None and is_clock(values[:, 0]):
            raise InputError(
                f"The x axis is '{x_name}', not time, so the file is a profile or a histogram."
                ' If its rows are frames, set `kind="features"`.'
            )
        message = f"Its x axis is '{x_name}', not time, but rows were taken as frames."
        notes.append(Note("x_axis_not_time", message, Severity.WARNING))
    period = parse_period(quantity)
    periods = {name: period for name in names if not math.isnan(period) and math.isnan(parse_period(name))}
    return replace(
        first, values=values, names=(x_name, *names), names_are_comment=True, periods=periods, notes=tuple(notes)
    )


def _convert_ramachandran(table: ParsedTable) -> ParsedTable:
    """Return one row per frame. `gmx rama` writes one row per residue and frame, with no time column."""
    residues = table.get_strings(2)
    repeats = (index for index in range(1, len(residues)) if residues[index] == residues[0])
    residue_count = next((index for index in repeats if residues[index:] == residues[:-index]), len(residues))
    chain_angles = table.values[: len(residues) // residue_count * residue_count, :2].reshape(-1, 2 * residue_count)
    chain_count = _estimate_chain_count(chain_angles)
    values = chain_angles[: len(chain_angles) // chain_count * chain_count].reshape(-1, 2 * residue_count * chain_count)
    names = [f"{angle}_{residue}" for residue in residues[:residue_count] * chain_count for angle in ("phi", "psi")]
    message = f"Read as the φ and ψ of {residue_count * chain_count:,} residues in each of {len(values):,} frames."
    notes = [Note("read_as_ramachandran", message)]
    if unused_count := len(residues) - values.size // 2:
        message = f"Left out {format_count(unused_count, 'row')} of an incomplete last frame."
        notes.append(Note("truncated_file", message, Severity.WARNING))
    if chain_count > 1:
        message = f"The residues were taken as {chain_count} identical chains, since their angles recur so."
        notes.append(Note("identical_chains_inferred", message))
    return ParsedTable(
        values, tuple(names), names_are_comment=True, periods=dict.fromkeys(names, 360.0), notes=tuple(notes)
    )


def _estimate_chain_count(chain_angles: Array) -> int:
    """Return the number of identical chains, which residue names cannot distinguish.

    It is the row offset with the least angular change, since a chain differs less from itself one frame later than
    from another chain.
    """
    angles = np.radians(chain_angles[:2000])
    offsets = range(1, min(_MAX_CHAIN_COUNT, len(angles) // 4) + 1)
    changes = np.array([np.mean(1 - np.cos(angles[offset:] - angles[:-offset])) for offset in offsets])
    candidates = np.flatnonzero(changes < _MAX_CHANGE_RATIO * changes[:1])
    return int(candidates[changes[candidates] < 1.1 * changes.min()][0]) + 1 if candidates.size else 1
