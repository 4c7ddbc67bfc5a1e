"""Indexed colors: a color is a small integer, so that a canvas is a stack of integer arrays."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from rich.color import Color as RichColor
from rich.style import Style

from engine.core.arrays import Array
from msmtui.charts.colors import COLOR_NAMES, get_colormap, get_named_color, get_tint
from msmtui.charts.display_options import DisplayOptions
from msmtui.charts.spec import Color
from msmtui.charts.styles import get_color_name, get_marker

# A cell's style code is `foreground | background << 16`, where each half is a color index and may carry a flag.
BOLD = 1 << 8  # a flag of the foreground
REVERSE = 1 << 9  # a flag of the background
_MIN_CONTRAST = 0.22


class Palette(dict[int, Style]):
    """A lazily filled map from style codes to Rich styles.

    Color index 0 is the terminal's default color, or the theme's if `opaque`.
    """

    def __init__(self, options: DisplayOptions, opaque: bool) -> None:
        self.options = options
        self.is_ascii = options.glyphs == "ascii"
        self.is_monochrome = options.colors == "none"
        theme, depth = options.theme, options.colors
        self._colors: list[str | None] = [None]
        self._background = get_named_color("background", theme, depth) if opaque else None
        self._indices = self._register_colors({name: get_named_color(name, theme, depth) for name in COLOR_NAMES})
        self._medium_indices, self._dim_indices, self._faint_indices = (
            self._register_colors({name: get_tint(name, theme, depth, opacity) for name in COLOR_NAMES})
            for opacity in (0.64, 0.42, 0.22)
        )
        colormaps = (dict(enumerate(get_colormap(diverging, theme, depth))) for diverging in (False, True))
        self.sequential, self.diverging = (
            np.array(list(self._register_colors(colormap).values()), dtype=np.uint32) for colormap in colormaps
        )
        self.text = self._indices["text"] if opaque else 0
        self.muted, self.faint, self.accent, self.selection = (
            self._indices[name] for name in ("muted", "faint", "accent", "selection")
        )
        self._luma = np.array([_compute_luma(color) for color in self._colors])
        self._contrast_tables: dict[int, Array] = {}

    def get_color(self, color: Color) -> int:
        return self._indices[get_color_name(color)]

    def get_medium_tint(self, color: Color) -> int:
        """Return the tint for a fill that lines are drawn over."""
        return self._medium_indices[get_color_name(color)]

    def get_dim_tint(self, color: Color) -> int:
        """Return the tint for the part of such a fill that overlaps another."""
        return self._dim_indices[get_color_name(color)]

    def get_faint_tint(self, color: Color) -> int:
        """Return the tint for an interval band behind a line."""
        return self._faint_indices[get_color_name(color)]

    def get_contrast_table(self, foreground: int) -> Array:
        """Return, for each background index, `foreground` if it has enough contrast, and otherwise black or white."""
        if foreground not in self._contrast_tables:
            dark, light = sorted((self._indices["background"], self._indices["text"]), key=self._luma.__getitem__)
            min_contrast = _MIN_CONTRAST * (1.7 if foreground == self.text else 1)
            is_legible = np.abs(self._luma - self._luma[foreground]) >= min_contrast
            is_legible[[0, *self._faint_indices.values()]] = True
            fallback = np.where(self._luma > 0.5, dark, light)
            self._contrast_tables[foreground] = np.where(is_legible, foreground, fallback)
        return self._contrast_tables[foreground]

    def select_glyphs(self, unicode_glyphs: str, ascii_glyphs: str) -> str:
        return ascii_glyphs if self.is_ascii else unicode_glyphs

    def get_marker_glyph(self, color: Color) -> str:
        marker = get_marker(color)
        return self.select_glyphs(marker.glyph, marker.ascii_glyph)

    def __missing__(self, code: int) -> Style:
        foreground, background = code & 0xFFFF, code >> 16
        style = self[code] = Style(
            color=self._colors[foreground & 0xFF or self.text],
            bgcolor=self._colors[background & 0xFF] or self._background,
            bold=bool(foreground & BOLD) or None,
            reverse=bool(background & REVERSE) or None,
        )
        return style

    def _register_colors(self, colors: Mapping[Any, str | None]) -> dict[Any, int]:
        """Append `colors` to the color table, and return the index of each key."""
        first_index = len(self._colors)
        self._colors.extend(colors.values())
        return {key: index for index, key in enumerate(colors, first_index)}


@cache
def get_palette(options: DisplayOptions, opaque: bool) -> Palette:
    return Palette(options, opaque)


def _compute_luma(color: str | None) -> float:
    red, green, blue = RichColor.parse(color or "default").get_truecolor().normalized
    return 0.3 * red + 0.59 * green + 0.11 * blue
