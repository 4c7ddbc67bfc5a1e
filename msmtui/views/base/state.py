"""The view state: selections, parameter values, and which view, subview and panel are active."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec
import numpy as np

from engine.core.arrays import Array
from msmtui.charts.page import CursorAxis
from msmtui.workspace.state_keys import Count, IndexKey, StateKey, StateKeyFamily, find_state_key, make_index_key

MAX_ZOOM = 14

SELECTED_STATE = make_index_key("state", depends_on_states=True)  # an index into the model's states
ANIMATION_TICK = make_index_key("play.tick")  # incremented ten times a second while an animated subview plays
RESULTS_ONLY = StateKey("printed.numbers-only", bool, False)  # no panel will be shown, so costly ones may be omitted
IS_MAXIMIZED = StateKey("shown.enlarged", bool, False)  # the focused panel fills the page
ZOOM_LEVELS = StateKeyFamily("zoom", Annotated[int, msgspec.Meta(ge=0, le=MAX_ZOOM)], 0)  # by panel id
ACTIVE_CONTROLS = StateKeyFamily("knob", Count, 0)  # by panel id: an index into `Panel.controls`
_ACTIVE_VIEW = StateKey[str | None]("shown.view", str, None)
_ACTIVE_SUBVIEWS = StateKeyFamily[str | None]("sheet", str, None)  # by view name
_FOCUSED_PANELS = StateKeyFamily[str | None]("focus", str, None)  # by "VIEW.SUBVIEW"


@dataclass(frozen=True)
class ViewState:
    """An immutable map from `StateKey`s to values.

    All views share one, so that the mode or the state selected in one view is selected in all.
    """

    _values: Mapping[str, Any] = field(default_factory=dict)  # by key name; holds no default values

    def __getitem__[T](self, key: StateKey[T]) -> T:
        value: T = self._values.get(key.name, key.default)
        return value

    def with_value[T](self, key: StateKey[T], value: T) -> ViewState:
        return self.without(key) if key.is_default(value) else ViewState({**self._values, key.name: value})

    def without(self, *keys: StateKey[Any]) -> ViewState:
        """Return a copy in which `keys` have their default values."""
        names = {key.name for key in keys}
        return ViewState({name: value for name, value in self._values.items() if name not in names})

    def list_keys(self) -> list[StateKey[Any]]:
        """Return the keys whose values differ from their defaults."""
        return [key for name in self._values if (key := find_state_key(name))]

    def to_record(self) -> dict[str, Any]:
        """Return the JSON object that a model file stores as its screen."""
        record: dict[str, Any] = msgspec.to_builtins(dict(self._values), enc_hook=lambda scalar: scalar.item())
        return record

    def get_index(self, key: IndexKey, count: int, default: int = 0) -> int:
        """Return the index stored under `key`, or `default`, clamped to `range(count)`."""
        index = self[key]
        return max(0, min(int(default if index is None else index), count - 1))

    def make_cursor_axis(
        self, key: IndexKey, positions: Array | int, default: int = 0, state_indices: Array | None = None
    ) -> CursorAxis:
        """Return a cursor axis at the index stored under `key`. An integer `positions` stands for `range(positions)`.

        An axis with `state_indices` follows the selected state, in whichever panel that was selected.
        """
        positions = np.arange(positions) if isinstance(positions, int) else positions
        index, selected = self.get_index(key, len(positions), default), self[SELECTED_STATE]
        if state_indices is not None and state_indices[index] != selected and selected in state_indices:
            index = int(np.argmax(state_indices == selected))
        return CursorAxis(key, positions, index, state_indices)

    def get_zoom(self, panel_id: str) -> int:
        """Return how many times the panel's axis range has been halved."""
        return self[ZOOM_LEVELS[panel_id]]

    @property
    def active_view(self) -> str | None:
        return self[_ACTIVE_VIEW]

    def get_subview(self, view: str) -> str | None:
        """Return the name of the subview last selected in `view`, or None if it shows its default."""
        return self[_ACTIVE_SUBVIEWS[view]]

    def is_showing(self, view: str, subview: str) -> bool:
        return self.active_view == view and self.get_subview(view) == subview

    def with_view(self, view: str, subview: str | None = None) -> ViewState:
        """Activate `view`. Without `subview`, it shows the subview that it last showed."""
        state = self.with_value(_ACTIVE_VIEW, view)
        return state.with_value(_ACTIVE_SUBVIEWS[view], subview) if subview else state

    def get_focus(self, view: str, subview: str) -> str | None:
        """Return the id of the subview's focused panel, or None if the focus is on its first panel by default."""
        return self[_FOCUSED_PANELS[f"{view}.{subview}"]]

    def with_focus(self, view: str, subview: str, panel_id: str | None) -> ViewState:
        return self.with_value(_FOCUSED_PANELS[f"{view}.{subview}"], panel_id)
