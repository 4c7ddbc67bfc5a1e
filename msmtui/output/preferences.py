"""Resolves the display options from the command line, the saved preferences and the terminal's environment."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, get_args

from platformdirs import user_config_path

from msmtui.charts.colors import ColorDepth, Theme
from msmtui.charts.display_options import DisplayOptions, GlyphSet
from msmtui.output.encoding import supports_unicode

DISPLAY_CHOICES: dict[str, tuple[str, ...]] = {
    "theme": get_args(Theme.__value__),
    "colors": get_args(ColorDepth.__value__),
    "glyphs": get_args(GlyphSet.__value__),
}
COLOR_SYSTEMS: dict[str, Literal["truecolor", "256", "standard"]] = {
    "true": "truecolor",
    "256": "256",
    "16": "standard",
    "none": "standard",
}
_256_COLOR_TERMINALS = ("256", "direct", "kitty", "alacritty", "ghostty", "foot")  # substrings of TERM


def resolve_display_options(**choices: str | None) -> DisplayOptions:
    """Return the options by precedence: `choices`, NO_COLOR, the saved preferences, then the detected values."""
    no_color = {"colors": "none"} if os.environ.get("NO_COLOR") else {}
    explicit = {name: value for name, value in choices.items() if value not in (None, "auto")}
    saved = {name: value for name, value in _load_preferences().items() if choices.get(name) != "auto"}
    fields: dict[str, Any] = {**_detect_options(), **saved, **no_color, **explicit}
    return DisplayOptions(**fields)


def save_preferences(**choices: str | None) -> None:
    """Save the choices that are not None. "auto" removes a preference. An unwritable file is ignored."""
    if explicit := {name: value for name, value in choices.items() if value}:
        preferences = {name: value for name, value in {**_load_preferences(), **explicit}.items() if value != "auto"}
        with suppress(OSError):
            path = _get_preferences_path()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(preferences))


def _get_preferences_path() -> Path:
    return user_config_path("msmtui") / "look.json"


def _load_preferences() -> dict[str, str]:
    """Return the valid entries of the preferences file."""
    try:
        content = _get_preferences_path().read_bytes()
    except OSError:
        return {}
    import msgspec  # this runs before the first frame, so the import is skipped where there is no file

    preferences = {}
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        for name, value in msgspec.json.decode(content, type=dict[str, Any]).items():
            with suppress(msgspec.ValidationError):
                msgspec.convert({name: value}, DisplayOptions)
                preferences[name] = value
    return {name: value for name, value in preferences.items() if name in DISPLAY_CHOICES}


def _detect_options() -> dict[str, str]:
    terminal = os.environ.get("TERM", "")
    # GNU screen passes COLORTERM on, but cannot show true color before version 5.
    has_true_color = os.environ.get("COLORTERM") in ("truecolor", "24bit") and "STY" not in os.environ
    has_256_colors = any(name in terminal for name in _256_COLOR_TERMINALS)
    has_light_background = os.environ.get("COLORFGBG", "").endswith((";7", ";15"))
    return {
        "theme": "light" if has_light_background else "dark",
        "colors": "true" if has_true_color else "256" if has_256_colors else "16",
        "glyphs": _detect_glyphs(terminal),
    }


def _detect_glyphs(terminal: str) -> str:
    if not supports_unicode() or terminal.startswith("vt"):
        return "ascii"
    return "blocks" if terminal == "linux" else "braille"  # the Linux console's fonts have no braille
