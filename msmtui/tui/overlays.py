"""What covers the panels for a moment: the help, and a dialog's list."""

from collections.abc import Iterable

from msmtui.charts.display_options import DisplayOptions
from msmtui.session import commands
from msmtui.session.dialog import Dialog
from msmtui.session.session import Session
from msmtui.tui.lines import StyledText, measure_width, render_row, wrap_lines
from msmtui.tui.messages import Line

_MAX_TEXT_WIDTH = 110
_KEY_COLUMN = 64


def render_help_box(session: Session, width: int, height: int) -> list[Line]:
    """Also keeps the session's scroll within the text."""
    options, panel, inner = session.display_options, session.panel, width - 4
    rows: list[list[StyledText]] = []
    for paragraph in (panel.help or session.view.help).split("\n\n"):
        rows += [
            [(line, "text")] for line in wrap_lines(options, " ".join(paragraph.split()), min(inner, _MAX_TEXT_WIDTH))
        ]
        rows.append([])
    digits = [view.key for view in session.views if view.key]
    tab_keys = f"{digits[0]}-{digits[-1]}"
    groups = {
        f"In {session.view.title}": _list_key_bindings(commands.list_view_commands(session)),
        "Everywhere": [(tab_keys, "Go to a view"), *_list_key_bindings(commands.COMMANDS), ("Ctrl+C", "Quit at once")],
    }
    for title, keys in groups.items():
        rows += [[(title, "text bold")], *_layout_columns(options, keys, inner), []] if keys else []
    session.help_scroll = first = max(0, min(session.help_scroll or 0, len(rows) - height + 1))
    more = "↓ more" if first + height - 1 < len(rows) else ""
    return _render_box(options, panel.title, rows[first:], more, width, height)


def render_list_box(options: DisplayOptions, dialog: Dialog, width: int, height: int) -> list[Line]:
    first = get_first_visible_index(dialog, height)
    shown = dialog.items[first : first + height - 2]
    column = min(
        max((measure_width(options, [(item.label, "")]) for item in dialog.items), default=0), (width - 4) * 3 // 4
    )
    rows: list[list[StyledText]] = []
    for index, item in enumerate(shown, first):
        label, dots = options.sanitize_text(item.label), options.sanitize_text("…")
        label = label if len(label) <= column else label[: column - len(dots)] + dots
        padding = " " * (column - measure_width(options, [(label, "")]))
        detail = "".join(wrap_lines(options, item.detail, width - column - 7, max_lines=1))
        rows.append([(f" {label}{padding} ", "selected" if index == dialog.index else "text"), (f" {detail}", "muted")])
    position = f"{dialog.index + 1}/{len(dialog.items)}" if dialog.items else ""
    nothing = "Nothing matches." + (" Enter tries it as typed." if dialog.submit else "")
    return _render_box(options, dialog.title, rows or [[(nothing, "muted")]], position, width, height)


def get_first_visible_index(dialog: Dialog, height: int) -> int:
    return max(0, min(dialog.index - height // 2, len(dialog.items) - height + 2))


def _list_key_bindings(listed: Iterable[commands.Command]) -> list[tuple[str, str]]:
    return [(" ".join(command.key_names), command.help) for command in listed if command.keys]


def _layout_columns(options: DisplayOptions, keys: list[tuple[str, str]], width: int) -> list[list[StyledText]]:
    columns = max(1, (width + 12) // _KEY_COLUMN)
    text_width = width // columns - 12
    cells: list[list[StyledText]] = [
        [(f"{'' if index else options.sanitize_text(names):<11}", "accent"), (line.ljust(text_width + 1), "text")]
        for names, text in keys
        for index, line in enumerate(wrap_lines(options, text, text_width))
    ]
    rows = -(-len(cells) // columns)
    return [[run for cell in cells[start::rows] for run in cell] for start in range(rows)]


def _render_box(
    options: DisplayOptions, title: str, rows: list[list[StyledText]], note: str, width: int, height: int
) -> list[Line]:
    rule: StyledText = ("─" * width, "accent")
    top = render_row(options, width, [("╭", "accent"), (f" {title} ", "text bold"), rule], [("╮", "accent")])
    bottom = render_row(
        options, width, [("╰", "accent"), rule], [(f" {note} " if note else "", "muted"), ("─╯", "accent")]
    )
    body = (rows + [[]] * height)[: max(0, height - 2)]
    return [top, *(render_row(options, width, [("│ ", "accent"), *runs], [(" │", "accent")]) for runs in body), bottom][
        :height
    ]
