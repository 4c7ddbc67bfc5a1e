"""The rows around the panels: header, tabs, subviews, the message, the prompt and the footer."""

from collections.abc import Callable
from functools import partial

from msmtui.charts.display_options import DisplayOptions
from msmtui.session import commands, navigation
from msmtui.session.dialog import Dialog
from msmtui.session.session import Session
from msmtui.tui.lines import StyledText, measure_width, render_row, wrap_lines
from msmtui.tui.messages import Line, Progress
from msmtui.workspace.summary import format_edit_badge

type Link = tuple[StyledText, Callable[[Session], None] | None]  # what a click on the text does
_MESSAGE_ROWS = 2
_LESSON_RESERVED_ROWS = 11  # rows, for the rest of the chrome and a small panel


def render_header(session: Session, description: list[str], width: int) -> Line:
    options, badge = session.display_options, format_edit_badge(session.workspace)
    right: list[StyledText] = [(f" {badge} ", "warning bold")] if badge and description[1:] else []
    right += (
        [(" watching ", "good") if session.is_watching else (" watch paused ", "warning")] if session.watcher else []
    )
    if measure_width(options, right) > width // 2:
        right = [(wrap_lines(options, badge, width // 2, max_lines=1)[0] + " ", "warning bold")]
    name: list[StyledText] = [(" msmtui  ", "accent bold"), (description[0], "text bold")]
    details = [(f" · {fact}", "muted") for fact in description[1:]]
    while details and measure_width(options, name + details + right) > width:
        details.pop()
    return render_row(options, width, name + details, right)


def build_view_tabs(session: Session, width: int) -> list[Link]:
    """Narrow windows close up the spaces, and then leave only the digits of the views farthest from the one shown."""
    current, views = session.view, session.views
    nearest = sorted(views, key=lambda view: abs(view.position - current.position - 0.1))
    fits = [(" ", " ", views), (" ", "", views), *(("", "", nearest[:count]) for count in range(len(views), 0, -1))]
    for space, gap, named in fits:
        links: list[Link] = [((space, "text"), None)]
        for view in views:
            go = partial(navigation.show_view, view.name, None)
            if view is current:
                links += [((f" {view.key} {view.title} ", "selected"), go), ((gap, "text"), None)]
            else:
                name = f"{space}{view.title}{gap}" if view in named else ""
                links += [((f" {view.key}", "accent"), go), ((name, "muted"), go)]
        if measure_width(session.display_options, (run for run, _ in links)) <= width:
            break
    return links


def build_subview_tabs(session: Session, width: int) -> list[Link]:
    current, view = session.subview, session.view
    subviews = view.list_subviews(session.workspace)
    if len(subviews) == 1:
        return []
    links: list[Link] = [(("  v", "accent"), partial(navigation.cycle_subview, 1))]
    for subview in subviews:
        go = partial(navigation.show_view, view.name, subview.name)
        links += [
            (("  ", "text"), None),
            ((subview.name, "text bold underline" if subview is current else "muted"), go),
        ]
    if measure_width(session.display_options, (run for run, _ in links)) <= width:
        return links
    return [links[0], ((f" {current.name} {subviews.index(current) + 1}/{len(subviews)} ", "text"), links[0][1])]


def render_message(session: Session, width: int, height: int) -> list[Line]:
    """A dialog's prompt, else a message, else the lesson, else what the page says of itself."""
    options, tour, max_lines = session.display_options, session.tour, max(3, height // 7)
    if session.dialog:
        return _render_prompt(options, session.dialog, width)
    if tour and not (session.message and session.message[1] == "error"):
        title = f" {tour.lesson.title} · {tour.index + 1}/{len(tour.lesson.steps)}"
        wrapped_lines = wrap_lines(
            options,
            tour.step.format_text(session.page.results),
            width - 2,
            max(max_lines, height - _LESSON_RESERVED_ROWS),
        )
        lines = [render_row(options, width, [(f" {line}", "text")]) for line in wrapped_lines]
        return [render_row(options, width, [(title, "accent bold")], [("< back  > next ", "accent")]), *lines]
    message = None if _is_brief(session, width) else session.message
    text, level = message or ("" if session.has_overlay else session.page.summary, "text")
    wrapped_lines = wrap_lines(options, text, width - 2, max_lines)
    return [
        render_row(options, width, [(f" {line}", level)])
        for line in wrapped_lines + [""] * (_MESSAGE_ROWS - len(wrapped_lines))
    ]


def render_footer(session: Session, width: int, progress: Progress | None) -> Line:
    options = session.display_options
    right: list[StyledText] = [(f" {progress} ", "warning")] if progress else []
    if session.message and _is_brief(session, width):
        return render_row(options, width, [(f" {session.message[0]}", "good")])
    hints, last = _list_key_hints(session)

    def list_hint_texts() -> list[StyledText]:
        return [run for key, word in hints + last for run in ((f" {key}", "accent"), (f" {word} ", "muted"))]

    while hints and measure_width(options, list_hint_texts() + right) > width:
        hints.pop()
    return render_row(options, width, list_hint_texts(), right)


def _is_brief(session: Session, width: int) -> bool:
    """Whether the message is a mere acknowledgment, which takes the footer and leaves the page its sentence."""
    text, level = session.message or ("", None)
    return level == "text" and measure_width(session.display_options, [(text, level)]) < width


def _list_key_hints(session: Session) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """Those that may be dropped, the least needed last, and those that always stay."""
    if session.help_scroll is not None:
        return [("↑↓", "scroll")], [("Esc", "close")]
    if session.dialog:
        picking = [("↑↓", "select"), ("Tab", "complete")] if session.dialog.title else []
        return [] if session.dialog.is_single_key else [*picking, ("Enter", "accept")], [("Esc", "cancel")]
    last = [("?", "help"), ("q", "quit")]
    if not session.page.panels:
        return [("o", "open")], last
    panel, panels = session.panel, session.page.panels
    own = [(command.key_names[0], command.footer) for command in commands.list_view_commands(session) if command.footer]
    hints = [("Space", "pause" if session.playing else "play")] if session.subview.is_animated else []
    if cursor := panel.cursor:
        hints.append((("←→" if cursor.x else "") + ("↑↓" if cursor.y else ""), "select"))
    hints += [("+/-", "adjust")] if any(shown.controls for shown in panels) else []
    hints += [("p", "parameter")] if len(panel.controls) > 1 else []
    hints += [*own, ("n", "noise"), ("u", "undo")]
    hints += [("Tab", "panel")] if len(panels) > 1 else []
    return [*hints, ("z", "zoom"), ("o", "open"), ("s", "save"), (":", "commands")], last


def _render_prompt(options: DisplayOptions, dialog: Dialog, width: int) -> list[Line]:
    prompt_lines = wrap_lines(options, dialog.prompt, width - 2, max_lines=3)
    if dialog.is_single_key:
        return [
            render_row(options, width, [(f" {line}", "warning bold")])
            for line in prompt_lines + [""] * (2 - len(prompt_lines))
        ]
    is_short = len(prompt_lines) == 1 and len(prompt_lines[0]) < width // 2
    label = f" {prompt_lines[0]} " if is_short else " › "
    head, tail = dialog.text[: dialog.caret], dialog.text[dialog.caret :] or " "
    typed: list[StyledText] = [
        (head[-max(1, width - len(label) - 2) :], "text"),
        (tail[0], "text reverse"),
        (tail[1:], "text"),
    ]
    entry = render_row(
        options, width, [(label, "accent bold"), *typed, ("" if dialog.text else dialog.suggestion, "muted")]
    )
    if is_short:
        return [entry, render_row(options, width)]
    return [*(render_row(options, width, [(f" {line}", "accent")]) for line in prompt_lines), entry]
