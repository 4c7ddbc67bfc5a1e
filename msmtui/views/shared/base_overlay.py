"""Chart series and readouts that compare the edited model with its base."""

from typing import Literal

from engine.core.arrays import Array
from msmtui.charts.spec import ColorRole, Series
from msmtui.workspace.workspace import Workspace


def build_overlay_series(
    workspace: Workspace,
    kind: Literal["bars", "points", "line"],
    x: Array,
    base: Array,
    edited: Array,
    name: str = "",
    signed: bool = False,
) -> list[Series]:
    """Return the base's series, dimmed and followed by the edited model's if there are edits."""
    if not workspace.edits:
        return [Series(kind, x, base, name, signed=signed)]
    return [Series(kind, x, base, "base", ColorRole.BASE), Series(kind, x, edited, name or "edited", signed=signed)]


def format_edited_value(workspace: Workspace, base: str, edited: str) -> str:
    return f"{base} → {edited}" if workspace.edits else base
