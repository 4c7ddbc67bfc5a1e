"""The interactive state that a chart is drawn with, and what drawing it reports back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from msmtui.charts.page import Cursor, CursorAxis
from msmtui.workspace.state_keys import IndexKey

type CursorIndices = dict[IndexKey, int]  # a position index for the key of each cursor axis


@dataclass(frozen=True)
class Viewport:
    cursor: Cursor | None = None
    focused: bool = False
    zoom_level: int = 0

    @property
    def x_cursor(self) -> CursorAxis | None:
        return _discard_if_invalid(self.cursor.x) if self.cursor else None

    @property
    def y_cursor(self) -> CursorAxis | None:
        return _discard_if_invalid(self.cursor.y) if self.cursor else None


@dataclass(frozen=True)
class RenderedChart:
    locate_cell: Callable[[int, int], CursorIndices] = lambda x, y: {}  # the cursor positions nearest to a cell
    overflow_label: str = ""  # for the bottom border: what is not visible, such as "+3 columns"
    scroll_range: tuple[float, float] | None = None  # the start and end of the visible part, as fractions


def find_nearest_index(values: Array, target: float) -> int:
    return int(np.nan_to_num(np.abs(values - target), nan=np.inf).argmin())


def _discard_if_invalid(axis: CursorAxis | None) -> CursorAxis | None:
    return axis if axis and axis.index < len(axis.positions) else None
