"""Handlers that change the active view, subview, panel, cursor, zoom level and control."""

from collections.abc import Mapping, Sequence
from typing import Any

from engine.core.errors import InputError
from msmtui.charts.page import CursorAxis, Panel
from msmtui.charts.spec import BinnedScatter, HeatMap, Plot
from msmtui.session.session import Session
from msmtui.views.base.actions import Control
from msmtui.views.base.parameters import Parameter
from msmtui.views.base.state import ACTIVE_CONTROLS, IS_MAXIMIZED, MAX_ZOOM, SELECTED_STATE, ZOOM_LEVELS, ViewState
from msmtui.workspace.state_keys import IndexKey

type AnyControl = Control | Parameter[Any]


def show_view(view: str, subview: str | None, session: Session) -> None:
    session.state = session.state.with_view(view, subview)


def cycle_subview(step: int, session: Session) -> None:
    subview = _get_cyclic_neighbor(session.view.list_subviews(session.workspace), session.subview, step)
    show_view(session.view.name, subview.name, session)


def focus_panel(panel_id: str | None, session: Session) -> None:
    session.state = session.state.with_focus(session.view.name, session.subview.name, panel_id)


def cycle_panel(step: int, session: Session) -> None:
    focused = session.panel  # this rebuilds a stale page, so it comes before `session.page`
    focus_panel(_get_cyclic_neighbor(session.page.panels, focused, step).id, session)


def move_cursor(right: int, down: int, session: Session) -> None:
    """Move the focused panel's cursor in screen directions. A cursor with one axis responds to both directions."""
    panel = session.panel
    if panel.cursor is None:
        session.show_message("This panel has no cursor. Tab goes to the next.")
        return
    x, y = panel.cursor.x, panel.cursor.y
    if x and (right or not y):
        _step_cursor_axis(session, x, (-right if _is_descending(x) else right) or -down)
    elif y:
        _step_cursor_axis(session, y, right or (-down if _is_increasing_upward(panel, y) else down))


def select_point(session: Session, panel_id: str, indices: Mapping[IndexKey, int]) -> None:
    """Focus a panel, and move each of its cursor axes whose key is in `indices`."""
    focus_panel(panel_id, session)
    cursor = session.panel.cursor
    for axis in (cursor.x, cursor.y) if cursor else ():
        if axis and axis.key in indices:
            _set_cursor_index(session, axis, indices[axis.key])


def toggle_maximized(session: Session) -> None:
    session.state = session.state.with_value(IS_MAXIMIZED, not session.state[IS_MAXIMIZED])


def zoom_panel(step: int, session: Session) -> None:
    panel = session.panel
    if not isinstance(panel.chart, Plot | HeatMap | BinnedScatter):
        raise InputError("Only charts zoom. z enlarges any panel.")
    level = max(0, min(session.state.get_zoom(panel.id) + step, MAX_ZOOM))
    session.state = session.state.with_value(ZOOM_LEVELS[panel.id], level)


def get_active_control(session: Session, panel: Panel) -> AnyControl | None:
    if not panel.controls:
        return None
    name = panel.controls[session.state[ACTIVE_CONTROLS[panel.id]] % len(panel.controls)]
    return next(control for control in session.view.controls if control.name == name)


def cycle_control(session: Session) -> None:
    panel = _find_panel_with_controls(session)
    key = ACTIVE_CONTROLS[panel.id]
    session.state = session.state.with_value(key, (session.state[key] + 1) % len(panel.controls))


def step_active_control(direction: int, session: Session) -> None:
    if control := get_active_control(session, _find_panel_with_controls(session)):
        step_control(control, direction, session)


def step_control(control: AnyControl, direction: int, session: Session) -> None:
    session.apply_result(control.step_value(session.workspace, _store_dependents(control, session), direction))


def prompt_for_active_control(session: Session) -> None:
    if control := get_active_control(session, _find_panel_with_controls(session)):
        prompt_for_control(control, session)


def prompt_for_control(control: AnyControl, session: Session) -> None:
    session.open_prompt(
        f"{control.format_caption(session.workspace, session.state)} →",
        lambda text: control.enter_value(session.workspace, _store_dependents(control, session), text),
    )


def _store_dependents(control: AnyControl, session: Session) -> ViewState:
    """Return the state with the current values of the parameters whose defaults depend on `control`."""
    state = session.state
    for parameter in control.dependents if isinstance(control, Parameter) else ():
        state = state.with_value(parameter.key, parameter.get_value(session.workspace, state))
    return state


def _find_panel_with_controls(session: Session) -> Panel:
    """Return the focused panel, else the first that has a control, so that + and - work wherever the focus is."""
    panel = next((panel for panel in (session.panel, *session.page.panels) if panel.controls), None)
    if panel is None:
        raise InputError("There is nothing to adjust here. n adds noise, and [ and ] change the lag.")
    return panel


def _get_cyclic_neighbor[T](items: Sequence[T], item: T, step: int) -> T:
    return items[(items.index(item) + step) % len(items)]


def _is_increasing_upward(panel: Panel, axis: CursorAxis) -> bool:
    chart = panel.chart
    if isinstance(chart, HeatMap):
        has_upward_y = chart.extent is not None and chart.extent[2] < chart.extent[3]
    else:
        has_upward_y = isinstance(chart, Plot | BinnedScatter)
    return has_upward_y != _is_descending(axis)


def _is_descending(axis: CursorAxis) -> bool:
    return bool(axis.positions[-1] < axis.positions[0])


def _step_cursor_axis(session: Session, axis: CursorAxis, step_count: int) -> None:
    # `axis` belongs to the last built page, which can predate earlier keys of the same batch.
    current = session.state.make_cursor_axis(axis.key, axis.positions, axis.index, axis.state_indices)
    _set_cursor_index(session, axis, current.index + step_count)


def _set_cursor_index(session: Session, axis: CursorAxis, index: int) -> None:
    index = max(0, min(index, len(axis.positions) - 1))
    state = session.state.with_value(axis.key, index)
    if axis.state_indices is not None:
        state = state.with_value(SELECTED_STATE, int(axis.state_indices[index]))
    session.state = state
