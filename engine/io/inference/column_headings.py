"""Parsing of column headings: time, run, state or auxiliary columns, units, and matching by name or pattern."""

import math
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from engine.core.errors import InputError
from engine.core.formatting import format_count, format_name_list
from engine.core.notes import Note

_NUMBERING = r"([ _.-]?(id|idx|index|name|no\.?|num(ber)?|#))?"
_UNIT_PREFIXES = {"femto": "f", "pico": "p", "nano": "n", "micro": "u", "milli": "m", "µ": "u", "μ": "u"}
_TIME_UNIT = rf"(?P<prefix>{'|'.join(_UNIT_PREFIXES)}|[fpnum]?)s(ec(ond)?s?)?"
_TIME = re.compile(
    rf"((sim(ulation|ulated)?|md)[ _]?)?(time(stamp|[ _]?step(?=\W*[(\[]))?|t(?=[\W_]))[\W_]*"
    rf"(in[ _])?({_TIME_UNIT}|frames?|steps?|a\.?u\.?)?\W*",
    re.IGNORECASE,
)
_BARE_TIME_UNIT = re.compile(r"(?P<prefix>[fpnuµμ])s")
_COUNTERS = {
    "frame": re.compile(rf"(frame|snapshot)s?{_NUMBERING}", re.IGNORECASE),
    "step": re.compile(rf"((md|time|n)[ _]?)?steps?{_NUMBERING}|ts|iter(ation)?", re.IGNORECASE),
    "index": re.compile(r"index|idx|unnamed: 0(\.\d+)?", re.IGNORECASE),
}
# Any other heading of a clock, such as "ts" or "ns", may also name a feature.
CERTAIN_CLOCK_HEADING = re.compile(r".*(time|frame|step)", re.IGNORECASE)
RUN_HEADING = re.compile(
    rf"(traj(ectory)?|run|rep(lica(te)?|eat)?|walker|sim(ulation)?|clone|trial|seed|file){_NUMBERING}",
    re.IGNORECASE,
)
STATE_HEADING = re.compile(
    r"((micro|macro)?[ _-]?states?|clusters?|labels?|assignments?|dtraj)([ _-]?(id|index|name|label|number))?",
    re.IGNORECASE,
)
ITEM_HEADING = re.compile(rf"(res(id(ue)?)?|atom|feature|variable|cv){_NUMBERING}", re.IGNORECASE)
SITE_HEADING = re.compile(rf"(res(id(ue)?)?|atom)s?{_NUMBERING}", re.IGNORECASE)
WEIGHT_HEADING = re.compile(r"(.*[._ ])?(log[._ ]?|re)?weights?|log[._ ]?w", re.IGNORECASE)
BIAS_HEADING = re.compile(r"(.*[._ ])?r?bias", re.IGNORECASE)
_AUXILIARY_HEADING = re.compile(
    r"(.*[._])?(rct|work|force2)|.*\.(zed|neff|nker|nlker|nlsteps|acc|maxbias|transbias|.*_(cntr|kappa))"
    r"|progress|speed|elapsed time|time remaining",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"\s*[(\[]\s*([^()\[\]]*?)\s*[)\]]$|\s*[/_ ]\s*(deg(?:rees?)?|rad(?:ians?)?|nm)$|\s*(°)$", re.IGNORECASE
)
_PERIODS_BY_UNIT = {
    360.0: re.compile(r"deg(rees?)?\.?|°", re.IGNORECASE),
    math.tau: re.compile(r"rad(ians?)?", re.IGNORECASE),
    0.0: re.compile(r"(nm|Å|Å|ang(stroms?)?)(\^?[23²³])?|k(J|cal)/mole?|kT|K|bar|[fpnu]s|%", re.IGNORECASE),
}


def parse_clock_heading(heading: str) -> tuple[str, str | None] | None:
    """Return the quantity ("time", "frame", "step" or "index") and its unit; None if the heading names no clock."""
    if match := _TIME.fullmatch(heading) or _BARE_TIME_UNIT.fullmatch(heading):
        prefix = match["prefix"] and match["prefix"].lower()
        return "time", None if prefix is None else f"{_UNIT_PREFIXES.get(prefix, prefix)}s"
    return next(((quantity, None) for quantity, pattern in _COUNTERS.items() if pattern.fullmatch(heading)), None)


def find_auxiliary_columns(headings: Sequence[str]) -> list[int]:
    """Return the columns that describe the simulation's method or progress, and not the molecule.

    These include every component of a PLUMED action that has a bias.
    """
    actions = tuple(name[: name.rindex(".") + 1] for name in headings if "." in name and BIAS_HEADING.fullmatch(name))
    return [
        column
        for column, name in enumerate(map(strip_unit, headings))
        if name.startswith(actions)
        or any(kind.fullmatch(name) for kind in (WEIGHT_HEADING, BIAS_HEADING, _AUXILIARY_HEADING))
    ]


def parse_period(heading: str) -> float:
    """Return the period that the unit in the heading implies: 0 for no angle, and NaN without a known unit."""
    unit = match[match.lastindex or 0] if (match := _UNIT.search(heading)) else ""
    return next((period for period, pattern in _PERIODS_BY_UNIT.items() if pattern.fullmatch(unit)), math.nan)


def strip_unit(heading: str) -> str:
    return _UNIT.sub("", heading)


def describe_unused_columns(unused: Sequence[str], column_count: int) -> list[Note]:
    names = format_name_list(unused, limit=8)
    message = f"Left out {len(unused):,} of {format_count(column_count, 'column')}: {names}."
    return [Note("unused_columns", message)] if unused else []


def split_names(text: str | Sequence[str]) -> tuple[str, ...]:
    """Split a list at the commas that are outside brackets."""
    items = re.split(r",(?![^(\[]*[)\]])", text) if isinstance(text, str) else text
    return tuple(filter(None, map(str.strip, items)))


def match_heading(pattern: str, headings: Sequence[str]) -> list[int]:
    """Return the columns of a name, with or without its unit and in any case; of a number from 1; or of a glob."""
    folded = pattern.casefold()
    tests = (
        lambda column, name: name == pattern,
        lambda column, name: folded in (name.casefold(), strip_unit(name).casefold()),
        lambda column, name: str(column + 1) == pattern,
        lambda column, name: fnmatchcase(name.casefold(), folded),
    )
    matches = ([column for column, name in enumerate(headings) if test(column, name)] for test in tests)
    return next(filter(None, matches), [])


def match_headings(patterns: Sequence[str], headings: Sequence[str], parameter: str) -> list[int]:
    """Return the columns of all patterns, in their order. Raise InputError, naming `parameter`, if one matches none."""
    columns: list[int] = []
    for pattern in patterns:
        if not (matches := match_heading(pattern, headings)):
            names = [name or str(column + 1) for column, name in enumerate(headings)]
            raise InputError(f"{parameter} names '{pattern}', but the columns are {format_name_list(names, limit=12)}.")
        columns += matches
    return list(dict.fromkeys(columns))
