"""A session drawn as the lines of a window, and what a click on them means."""

from engine.core.errors import InputError
from msmtui.charts.page import Panel
from msmtui.charts.terminal.page_renderer import RenderedPage, render_page
from msmtui.session import navigation
from msmtui.session.commands import press_key
from msmtui.session.session import Session
from msmtui.tui import chrome, overlays
from msmtui.tui.lines import measure_width, render_row
from msmtui.tui.messages import Line, MouseInput, Progress
from msmtui.views.base.state import IS_MAXIMIZED
from msmtui.workspace.summary import describe_model

_MIN_HEIGHT_FOR_SUBVIEW_ROW = 22  # from here, the subviews have a row of their own


class RenderedScreen:
    def __init__(self, session: Session, width: int, height: int, progress: Progress | None = None) -> None:
        options = session.display_options
        self._session = session
        self._page: RenderedPage | None = None
        if height >= _MIN_HEIGHT_FOR_SUBVIEW_ROW:
            self._links = [chrome.build_view_tabs(session, width), chrome.build_subview_tabs(session, width)]
        else:
            subview_tabs = chrome.build_subview_tabs(session, 0)
            self._links = [
                chrome.build_view_tabs(session, width - measure_width(options, (run for run, _ in subview_tabs)))
                + subview_tabs
            ]
        description = describe_model(session.workspace) if session.is_page_current else [session.workspace.dataset.name]
        top = [
            chrome.render_header(session, description, width),
            *(render_row(options, width, (r for r, _ in links)) for links in self._links),
        ]
        bottom = [*chrome.render_message(session, width, height), chrome.render_footer(session, width, progress)]
        self._top, self._body_height = len(top), max(0, height - len(top) - len(bottom))
        self.lines: list[Line] = [*top, *self._render_body(width, self._body_height), *bottom][-height:]

    def handle_click(self, point: MouseInput) -> None:
        session, y = self._session, point.y - self._top
        if session.has_overlay:
            self._handle_overlay_click(point, y)
        elif session.dialog:
            return
        elif 1 <= point.y < self._top and not point.wheel:
            self._handle_link_click(self._links[point.y - 1], point.x)
        elif hit := self._page and 0 <= y < self._body_height and self._page.locate_cell(point.x, y):
            navigation.select_point(session, hit[0], {} if point.wheel else hit[1])
            if point.wheel:
                press_key(session, _get_arrow_key(point.wheel))

    def _render_body(self, width: int, height: int) -> list[Line]:
        session = self._session
        if session.help_scroll is not None:
            return overlays.render_help_box(session, width, height)
        if session.dialog and session.dialog.title:
            return overlays.render_list_box(session.display_options, session.dialog, width, height)
        panels, state = session.page.panels, session.state
        if not panels or not height:
            return [render_row(session.display_options, width)] * height
        self._page = render_page(
            panels,
            width,
            height,
            session.display_options,
            focused_id=session.panel.id,
            maximized=state[IS_MAXIMIZED],
            captions={panel.id: caption for panel in panels if (caption := _format_control_caption(session, panel))},
            zoom_levels={panel.id: state.get_zoom(panel.id) for panel in panels},
        )
        return self._page.lines

    def _handle_link_click(self, links: list[chrome.Link], x: int) -> None:
        for run, go in links:
            x -= measure_width(self._session.display_options, [run])
            if x < 0:
                return go(self._session) if go else None
        return None

    def _handle_overlay_click(self, point: MouseInput, y: int) -> None:
        session, dialog = self._session, self._session.dialog
        if point.wheel or dialog is None:
            press_key(session, _get_arrow_key(point.wheel) if point.wheel else "escape")
            return
        index = overlays.get_first_visible_index(dialog, self._body_height) + y - 1
        if 1 <= y < self._body_height - 1 and index < len(dialog.items):
            dialog.index = index
            press_key(session, "enter")


def _format_control_caption(session: Session, panel: Panel) -> str:
    control = navigation.get_active_control(session, panel)
    try:
        return control.format_caption(session.workspace, session.state) if control else ""
    except InputError:
        return control.name if control else ""


def _get_arrow_key(wheel: int) -> str:
    return "up" if wheel > 0 else "down"
