"""Encodes the difference between the terminal's content and the target lines as escape codes."""

from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len
from rich.color import Color
from rich.segment import Segment
from rich.style import Style

from msmtui.tui.messages import Line

_ATTRIBUTES = {"bold": "1", "dim": "2", "underline": "4", "reverse": "7"}


class _GraphicState(NamedTuple):
    attributes: str
    foreground: str
    background: str


class Painter:
    """Textual sends each changed line whole, and each style in full. This sends only the runs and colors that differ.

    A frame may be painted a few rows at a time. A newer one then takes over where it had got to, so a slow link never
    carries more than one frame after the last key.
    """

    def __init__(self) -> None:
        self.target_lines: list[Line] = []
        self._shown: dict[int, dict[int, Segment]] = {}  # by row, then by column
        self._dirty_rows: dict[int, None] = {}  # rows, the longest waiting first
        self._graphic_state: _GraphicState | None = None

    @property
    def is_done(self) -> bool:
        return not self._dirty_rows

    def set_target(self, lines: list[Line]) -> None:
        # The header goes last, since it vouches for the numbers under it.
        rows = [*range(1, len(lines)), 0][: len(lines)]
        changed = [y for y in rows if self.target_lines[y : y + 1] != [lines[y]]]
        self._dirty_rows = dict.fromkeys(y for y in (*self._dirty_rows, *changed) if y < len(lines))
        self.target_lines = lines

    def invalidate_screen(self) -> None:
        """What the terminal shows is no longer known, as after a resize."""
        self._shown, self._dirty_rows = {}, dict.fromkeys(range(len(self.target_lines)))

    def encode_changes(self, approximate_size: float = float("inf")) -> str:
        """Whole rows, until they come to about this many characters."""
        rows: list[str] = []
        self._graphic_state = None
        while self._dirty_rows and approximate_size > 0:
            del self._dirty_rows[y := next(iter(self._dirty_rows))]
            rows.append(self._encode_row(y))
            approximate_size -= len(rows[-1])
        return "".join(rows) + ("\x1b[m" if self._graphic_state else "")

    def _encode_row(self, y: int) -> str:
        before, now = self._shown.get(y, {}), {}
        parts, x, cursor = [], 0, -1
        for segment in self.target_lines[y]:
            text, style, _ = segment
            if not text:
                continue
            end, now[x] = x + cell_len(text), segment
            if before.get(x) != segment:
                if cursor != x:
                    parts.append(f"\x1b[{y + 1};{x + 1}H" if cursor < 0 else f"\x1b[{x - cursor}C")
                parts += self._encode_state_change(_get_graphic_state(style), text.isspace()), text
                cursor = end
            x = end
        self._shown[y] = now
        return "".join(parts)

    def _encode_state_change(self, new: _GraphicState, is_blank: bool) -> str:
        old = self._graphic_state
        if old is None or old.attributes != new.attributes:
            self._graphic_state = new
            return f"\x1b[{new.attributes};{new.foreground};{new.background}m"
        if old.foreground == new.foreground or (is_blank and new.attributes == "0"):
            self._graphic_state = _GraphicState(old.attributes, old.foreground, new.background)
            return "" if old.background == new.background else f"\x1b[{new.background}m"
        self._graphic_state = new
        return (
            f"\x1b[{new.foreground}m"
            if old.background == new.background
            else f"\x1b[{new.foreground};{new.background}m"
        )


@lru_cache(maxsize=1 << 14)
def _get_graphic_state(style: Style | None) -> _GraphicState:
    style = style or Style()
    return _GraphicState(
        ";".join(["0", *(code for name, code in _ATTRIBUTES.items() if getattr(style, name))]),
        ";".join((style.color or Color.default()).get_ansi_codes(foreground=True)),
        ";".join((style.bgcolor or Color.default()).get_ansi_codes(foreground=False)),
    )
