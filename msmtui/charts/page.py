"""Pages and panels: the one description behind the explorer, the printed command, `--json` and the report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from engine.core.arrays import Array
from engine.core.notes import Note
from msmtui.charts.spec import Chart, TextBlock
from msmtui.workspace.state_keys import IndexKey


@dataclass(frozen=True, eq=False)
class CursorAxis:
    """One dimension of a cursor: the positions that it can take, and the index of the current one.

    The view state stores the index under `key`, so panels and views that share a key move together.
    """

    key: IndexKey
    positions: Array  # in data coordinates; row indices for a table and node indices for a network
    index: int
    state_indices: Array | None = None  # the state that each position selects, unless positions are states

    @property
    def position(self) -> float:
        return float(self.positions[self.index])


@dataclass(frozen=True, eq=False)
class Cursor:
    """A panel's cursor. Left and right move `x`; up and down move `y`, which is also a table's row."""

    readout: str  # a short description of the values at the cursor
    x: CursorAxis | None = None
    y: CursorAxis | None = None


@dataclass(frozen=True, eq=False)
class Panel:
    id: str
    title: str
    chart: Chart
    help: str = ""  # what it shows, how to read it, the formula and its source; blank lines separate paragraphs
    cursor: Cursor | None = None
    controls: Sequence[str] = ()  # the names of the view's controls that + and - adjust in this panel
    full_width: bool = False
    full_height: bool = False
    handles_zoom: bool = False  # the view reads the zoom level and supplies finer data, so the renderer does not zoom


@dataclass(frozen=True, eq=False)
class Page:
    panels: Sequence[Panel]  # at most four, in order of importance: small windows show one or two at a time
    summary: str = ""  # one or two sentences that state the result
    results: Mapping[str, Any] = field(default_factory=dict)  # for --json; may hold arrays; times in the display unit
    details: Sequence[str] = ()  # additional lines for the printed command and the report
    is_verdict: bool = False  # the summary assesses the model's validity, so the report lists it first
    notes: Sequence[Note] = ()  # the assumptions of this page alone; the session adds those of the workspace


def build_placeholder_page(
    panel_id: str, title: str, status: str, help: str = "", controls: Sequence[str] = ()
) -> Page:
    """Return the page to show until a stream yields its first result.

    It takes the `panel_id` and `controls` of the panel that will replace it, so that typed-ahead keys already work.
    """
    return Page([Panel(panel_id, title, TextBlock([f"{status}…"]), help, controls=controls)], f"{status}…")


def group_into_rows(panels: Sequence[Panel], needs_full_row: Callable[[Panel], bool]) -> list[list[Panel]]:
    """Group `panels` in rows of two. A panel that is `full_width` or `needs_full_row` gets a row of its own."""
    rows: list[list[Panel]] = []
    open_row: list[Panel] = []
    for panel in panels:
        if panel.full_width or needs_full_row(panel):
            rows.append([panel])
        elif len(open_row) == 1:
            open_row.append(panel)
        else:
            rows.append(open_row := [panel])
    return rows
