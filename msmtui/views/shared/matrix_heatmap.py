"""A heat map with one cell for each entry of the transition matrix, and a cursor on one of them."""

import numpy as np

from engine.core.arrays import Array
from msmtui.charts.page import Cursor, CursorAxis
from msmtui.charts.spec import Axis, ColorScale, HeatMap
from msmtui.views.base.state import SELECTED_STATE
from msmtui.views.shared.edit_controls import ENTRY_COLUMN
from msmtui.workspace.workspace import Workspace

_MIN_WINDOW_SIZE = 8


def center_state_window(n_states: int, center: int, size: int) -> slice:
    """Return a slice of `size` state indices, as nearly centered on `center` as the bounds allow."""
    size = min(max(size, _MIN_WINDOW_SIZE), n_states)
    start = max(0, min(center - size // 2, n_states - size))
    return slice(start, start + size)


def build_entry_heatmap(workspace: Workspace, values: Array, scale: ColorScale, rows: slice, columns: slice) -> HeatMap:
    """Return a heat map of `values`, which cover the window (`rows`, `columns`) of the matrix."""
    labels = workspace.base.labels
    extent = (columns.start - 0.5, columns.stop - 0.5, rows.start - 0.5, rows.stop - 0.5)
    is_complete = values.shape == (len(labels), len(labels))
    return HeatMap(
        Axis("to", tick_labels=labels), Axis("from", tick_labels=labels), values, scale, None if is_complete else extent
    )


def build_entry_cursor(workspace: Workspace, row: int, column: int, readout: str) -> Cursor:
    indices = np.arange(workspace.base.n_states)
    return Cursor(readout, x=CursorAxis(ENTRY_COLUMN, indices, column), y=CursorAxis(SELECTED_STATE, indices, row))
