import json

import numpy as np

from msmtui.views.base.state import IS_MAXIMIZED, SELECTED_STATE, ZOOM_LEVELS, ViewState
from msmtui.views.shared.selection import MODE


def test_unset_keys_have_their_defaults():
    state = ViewState()
    assert (state[SELECTED_STATE], state[IS_MAXIMIZED], state.get_zoom("matrix")) == (None, False, 0)


def test_setting_a_value_leaves_the_original_unchanged():
    original = ViewState().with_value(SELECTED_STATE, 0)
    assert (original.with_value(SELECTED_STATE, 3)[SELECTED_STATE], original[SELECTED_STATE]) == (3, 0)


def test_default_values_are_not_stored():
    state = ViewState().with_value(IS_MAXIMIZED, True).with_value(MODE.key, 2)
    assert state.with_value(IS_MAXIMIZED, False).without(MODE.key) == ViewState()


def test_record_has_the_stored_names_of_format_version_1():
    state = ViewState().with_view("info", "states").with_focus("info", "states", "about")
    state = state.with_value(ZOOM_LEVELS["matrix"], 2).with_value(SELECTED_STATE, np.int64(4))
    assert json.loads(json.dumps(state.with_value(IS_MAXIMIZED, True).to_record())) == {
        "shown.view": "info",
        "sheet.info": "states",
        "focus.info.states": "about",
        "zoom.matrix": 2,
        "state": 4,
        "shown.enlarged": True,
    }


def test_cursor_axis_is_clamped_and_follows_the_selected_state():
    state = ViewState().with_value(MODE.key, 9)
    assert state.make_cursor_axis(MODE.key, 3).index == 2
    state_indices = np.array([5, 7, 6])
    assert state.with_value(SELECTED_STATE, 7).make_cursor_axis(MODE.key, 3, state_indices=state_indices).index == 1
