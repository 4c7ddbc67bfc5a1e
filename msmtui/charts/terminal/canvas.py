"""A rectangular buffer of character cells, and its conversion to Rich segments."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment

from engine.core.arrays import Array
from msmtui.charts.terminal.palette import REVERSE, Palette

BLANK = ord(" ")
# A wide or combining cluster is stored as a private-use placeholder, with a noncharacter in its second cell.
_FIRST_PLACEHOLDER = 0xF0000
_CONTINUATION = "\uffff"
_PLACEHOLDER_PATTERN = re.compile("[\U000f0000-\U0010ffff]\uffff?|\uffff")
_placeholders_by_cluster: dict[str, str] = {}
_clusters_by_placeholder: dict[str, str] = {}


@lru_cache(maxsize=4096)
def encode_cells(text: str) -> Array:
    """Return one code point for each cell that `text` occupies."""
    if not text.isascii():
        text = _replace_clusters(text)
    return np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)


class Canvas:
    """Four arrays of shape (height, width): `glyphs`, `foregrounds`, `backgrounds` and `fill_colors`.

    `fill_colors` holds the color of the bar, band or pixel that covers a cell. It becomes the background of a glyph
    that is drawn there later.
    """

    def __init__(self, layers: Array, palette: Palette) -> None:
        self._layers = layers
        self.glyphs, self.foregrounds, self.backgrounds, self.fill_colors = layers
        self.height, self.width = self.glyphs.shape
        self.palette = palette

    @classmethod
    def create_blank(cls, width: int, height: int, palette: Palette) -> Canvas:
        layers = np.zeros((4, max(height, 0), max(width, 0)), dtype=np.uint32)
        layers[0] = BLANK
        return cls(layers, palette)

    def get_region(self, left: int, top: int, width: int, height: int) -> Canvas:
        """Return a canvas that shares this rectangle's memory."""
        return Canvas(self._layers[:, top : top + max(height, 0), left : left + max(width, 0)], self.palette)

    def reverse_rows(self) -> Canvas:
        """Return a canvas that shares this one's memory, with row 0 at the bottom."""
        return Canvas(self._layers[:, ::-1], self.palette)

    def encode_text(self, text: str) -> Array:
        return encode_cells(self.palette.options.sanitize_text(text))

    def measure_text(self, text: str) -> int:
        return len(self.encode_text(text))

    def write_text(
        self, x: int, y: int, text: str, foreground: int, background: int | None = None, max_width: int | None = None
    ) -> int:
        """Write `text`, truncated with an ellipsis if it does not fit, and return the column after it."""
        max_width = self.width - x if max_width is None else min(max_width, self.width - x)
        if max_width <= 0 or x < 0 or not 0 <= y < self.height:
            return x
        cells = self.encode_text(text)
        end = x + min(len(cells), max_width)
        self.glyphs[y, x:end] = cells[:max_width]
        if len(cells) > max_width:
            self.glyphs[y, end - 1] = ord(self.palette.select_glyphs("…", "~"))
        self.foregrounds[y, x:end] = foreground
        if background is not None:
            self.backgrounds[y, x:end] = background
        return end

    def set_cells(self, cells: Any, glyphs: Any, foreground: Any) -> None:
        """Set the glyphs and foreground of `cells`, a NumPy index, and keep their backgrounds."""
        self.glyphs[cells] = glyphs
        self.foregrounds[cells] = foreground

    def draw_over_fill(self, cells: Any, glyphs: Any, foreground: int) -> None:
        """Set `cells` with their fill color as the background, replacing a `foreground` that lacks contrast."""
        fill_colors = self.fill_colors[cells]
        self.glyphs[cells] = glyphs
        self.foregrounds[cells] = self.palette.get_contrast_table(foreground)[fill_colors]
        self.backgrounds[cells] = np.where(fill_colors, REVERSE, 0) if self.palette.is_monochrome else fill_colors

    def to_lines(self) -> list[list[Segment]]:
        if not self.glyphs.size:
            return [[] for _ in range(self.height)]
        text = self.glyphs.tobytes().decode("utf-32-le")
        run_starts, style_codes = self._find_style_runs()
        runs = [text[start:end] for start, end in pairwise([*run_starts.tolist(), len(text)])]
        if self.glyphs.max() >= ord(_CONTINUATION):
            runs = [_restore_clusters(run) for run in runs]
        palette, new = self.palette, tuple.__new__  # bypasses the named tuple's slower Python constructor
        segments = [new(Segment, (run, palette[code], None)) for run, code in zip(runs, style_codes, strict=True)]
        line_starts = np.searchsorted(run_starts, np.arange(self.height + 1) * self.width).tolist()
        return [segments[start:end] for start, end in pairwise(line_starts)]

    def _find_style_runs(self) -> tuple[Array, list[int]]:
        """Return the flat index and the style code of each run of equally styled cells.

        A blank's foreground is invisible, so it joins the preceding run.
        """
        backgrounds = self.backgrounds.ravel()
        is_boundary = np.empty(len(backgrounds), dtype=bool)
        np.not_equal(backgrounds[1:], backgrounds[:-1], out=is_boundary[1:])
        is_boundary[:: self.width] = True
        candidates = np.flatnonzero(is_boundary | (self.glyphs.ravel() != BLANK) | (backgrounds >= REVERSE))
        style_codes = self.foregrounds.ravel()[candidates] | backgrounds[candidates] << 16
        is_start = is_boundary[candidates]
        is_start[1:] |= style_codes[1:] != style_codes[:-1]
        return candidates[is_start], style_codes[is_start].tolist()


def _replace_clusters(text: str) -> str:
    """Return `text` with exactly one character for each cell."""
    clusters: list[str] = []
    for character in text:
        if cell_len(character):
            clusters.append(character)
        elif clusters and cell_len(clusters[-1] + character) == cell_len(clusters[-1]):
            clusters[-1] += character
    return "".join(_get_placeholder(cluster) + _CONTINUATION * (cell_len(cluster) - 1) for cluster in clusters)


def _get_placeholder(cluster: str) -> str:
    if len(cluster) == cell_len(cluster) == 1:
        return cluster
    if cluster not in _placeholders_by_cluster:
        _placeholders_by_cluster[cluster] = placeholder = chr(_FIRST_PLACEHOLDER + len(_placeholders_by_cluster))
        _clusters_by_placeholder[placeholder] = cluster
    return _placeholders_by_cluster[cluster]


def _restore_clusters(text: str) -> str:
    """Replace placeholders with their clusters. The remainder of a clipped or overdrawn wide one becomes a blank."""

    def restore_match(match: re.Match[str]) -> str:
        cluster = _clusters_by_placeholder.get(match[0][0], "")
        return cluster if cell_len(cluster) == len(match[0]) else " " * len(match[0])

    return _PLACEHOLDER_PATTERN.sub(restore_match, text)
