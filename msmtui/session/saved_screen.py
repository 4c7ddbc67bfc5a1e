"""Restores the view state that a model file was saved with. Invalid values are ignored, not reported."""

from contextlib import suppress
from typing import Any

import msgspec

from msmtui.views import load_all_views
from msmtui.views.base.parameters import Parameter
from msmtui.views.base.state import ViewState
from msmtui.workspace.state_keys import find_state_key
from msmtui.workspace.workspace import Workspace


def restore_view_state(workspace: Workspace) -> ViewState:
    state = ViewState()
    if not (screen := workspace.saved_screen):
        return state
    views = load_all_views()  # importing the views declares their keys
    parameters = {parameter.name: parameter for view in views for parameter in view.parameters}
    for name, saved_value in screen.items():
        if key := find_state_key(name):
            with suppress(msgspec.ValidationError):
                value = key.decode_value(saved_value)
                if name not in parameters or _is_valid_value(parameters[name], value, workspace):
                    state = state.with_value(key, value)
    for view in views:
        state = view.on_restore(state)
    return state


def _is_valid_value(parameter: Parameter[Any], value: Any, workspace: Workspace) -> bool:
    """Return whether the user could have entered `value`, which has the parameter's type."""
    if parameter.confirm_on_quit and parameter.depends_on_states:
        return True  # a set can name a state that the current lag drops; it is kept, and its page reports that
    try:
        parsed = parameter.parse(workspace, parameter.serialize(value))
    except TypeError, ValueError, LookupError, AttributeError, OverflowError:  # InputError is a ValueError
        return False
    return not isinstance(value, int) or parsed == value  # a parser may clamp its input
