"""Upgrades of a model file's header from earlier format versions."""

import ast
import math
from contextlib import suppress
from typing import Any

from msgspec import convert

from engine.core.units import Duration
from engine.data.recipes import CirclePlane, to_record

FORMAT_VERSION = 3
_SCALES_BY_TAG = {True: "none", False: "standard", "units": "units"}  # in the plane strings of versions 1 and 2


def migrate_header(header: dict[str, Any], version: int) -> None:
    """Upgrade `header` in place from `version` to FORMAT_VERSION."""
    if version < 2:
        _migrate_version_1(header)
    if version < 3:
        _migrate_version_2(header)


def _migrate_version_1(header: dict[str, Any]) -> None:
    """Version 1 has no continuations, and stores the time of an MD file's first frame in the feature recipe."""
    entries_by_file = {entry["file"]: entry for entry in header["recipe"].get("features", {}).get("files", ())}
    dt = Duration(**header["dt"]).to_unit("ps") if header["dt"] else None
    for origin in header["origins"]:
        entry = entries_by_file.get(origin["file"], {})
        is_timed = dt and entry.get("dt_ps") and math.isclose(entry["dt_ps"] * origin["stride"], dt.value, rel_tol=0.01)
        start_ps = entry["start_ps"] + origin["first"] * entry["dt_ps"] if is_timed else None
        origin |= {"continuations": [], "start_ps": start_ps}


def _migrate_version_2(header: dict[str, Any]) -> None:
    """Version 2 has no note codes, and stores the plane of a circle as a Python expression."""
    header["note_details"] = {}
    match header.get("session"):
        case {"screen": {"circles": list(circles)}}:
            for circle in circles:
                # The interface replaces an invalid screen value by its default, so it must not reject the file.
                with suppress(KeyError, TypeError, ValueError, SyntaxError, RecursionError, MemoryError):
                    circle["plane"] = to_record(_parse_plane(circle["plane"]))


def _parse_plane(text: str) -> CirclePlane:
    """Parse, without evaluating, "('phi', 'psi')" or "(('DC1', 'DC2'), Method(name='diffusion', ...), True)"."""
    match ast.parse(text, mode="eval").body:
        case ast.Tuple([axes, ast.Call(keywords=keywords), scale_tag]):
            record = {
                "axes": ast.literal_eval(axes),
                "method": {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords},
                "scale": _SCALES_BY_TAG[ast.literal_eval(scale_tag)],
            }
        case axes:
            record = {"axes": ast.literal_eval(axes)}
    return convert(record, CirclePlane)
