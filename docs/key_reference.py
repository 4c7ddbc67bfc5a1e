"""The page of keys, written from the table that the explorer itself uses."""

from collections.abc import Iterable

from msmtui.session.commands import COMMANDS, Command, make_action_command
from msmtui.views import load_all_views

_INTRODUCTION = """\
# Keys

No key needs a modifier other than Shift, so all pass through SSH, tmux and screen. `:` searches every command, those
without a key included. The mouse works and is never needed: a click picks a tab, a panel or a point, and the wheel
moves the panel's cursor. Alt+key is ignored, and so is Esc with a key within 0.1 s, which terminals send alike.

## Everywhere

| Key | Does |
|---|---|
| `1` to `9` | Go to a view |
| `Ctrl+C` | Quit at once, keeping unsaved work in a recovery file |
"""


def build_key_reference() -> str:
    sections = [_INTRODUCTION + _format_rows(COMMANDS)]
    for view in load_all_views():
        if rows := _format_rows(map(make_action_command, view.actions)):
            sections.append(f"## {view.title}\n\n| Key | Does |\n|---|---|\n{rows}")
    return "\n".join(
        [*sections, "A view's key may apply to some of its panels only: `?` lists those of the focused one.\n"]
    )


def _format_rows(commands: Iterable[Command]) -> str:
    keyed = (command for command in commands if command.keys)
    return "".join(f"| {' '.join(f'`{key}`' for key in command.key_names)} | {command.help} |\n" for command in keyed)
