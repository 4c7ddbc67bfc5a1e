"""The terminal's theme, color depth and glyph set. It does not import NumPy, so the first frame is drawn sooner."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from rich.style import Style

from msmtui.charts.colors import ColorDepth, Theme, get_named_color
from msmtui.charts.escaping import convert_to_ascii, escape_control_characters

type GlyphSet = Literal["braille", "blocks", "ascii"]


@dataclass(frozen=True)
class DisplayOptions:
    theme: Theme = "dark"
    colors: ColorDepth = "true"
    glyphs: GlyphSet = "braille"

    @property
    def background(self) -> str:
        """The background color, in Rich's syntax."""
        return self.get_color("background")

    @property
    def supports_tints(self) -> bool:
        """Whether the color depth has colors faint enough to be a background for text."""
        return self.colors in ("true", "256")

    def get_color(self, name: str) -> str:
        """Return one of `COLOR_NAMES` in Rich's syntax: "#4cbcf5", "color(75)" or "default"."""
        return get_named_color(name, self.theme, self.colors) or "default"

    def get_style(self, name: str) -> Style:
        """Return the style "text", "muted", "faint", "accent", "warning", "error", "good" or "selected"."""
        return _build_style(self, name)

    def sanitize_text(self, text: str) -> str:
        """Return `text` as one line without control characters, in characters of this glyph set."""
        text = escape_control_characters(text)
        return convert_to_ascii(text) if self.glyphs == "ascii" else text


@cache
def _build_style(options: DisplayOptions, name: str) -> Style:
    if options.colors == "none":
        emphasized = name in ("accent", "warning", "error", "selected")
        return Style(bold=emphasized or None, reverse=name == "selected" or None)
    if name == "selected":
        return Style(color=options.background, bgcolor=options.get_color("accent"), bold=True)
    return Style(color=options.get_color(name))
