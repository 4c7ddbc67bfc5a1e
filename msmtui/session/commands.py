"""The command table, which defines the key bindings, the palette, the footer and the help, and its dispatch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from engine.core.errors import InputError
from msmtui.charts.escaping import escape_control_characters
from msmtui.output import preferences
from msmtui.session import file_picker, navigation, save_dialogs, tours
from msmtui.session.command_line import build_command_line
from msmtui.session.dialog import Dialog, DialogItem, make_item_filter
from msmtui.session.history import HistoryEntry
from msmtui.session.model_actions import MODEL_ACTIONS
from msmtui.session.session import MISSING_DATA_PANEL, Session
from msmtui.views.base.actions import Action
from msmtui.views.base.state import IS_MAXIMIZED
from msmtui.workspace.inputs import Inputs

_KEY_LABELS = {"comma": ",", "left": "←", "right": "→", "up": "↑", "down": "↓", "escape": "Esc"}
_HELP_SCROLL_STEPS = {"up": -1, "k": -1, "down": 1, "j": 1, "pageup": -10, "pagedown": 10, "space": 10}


@dataclass(frozen=True)
class Command:
    name: str
    keys: str  # separated by commas; "comma" stands for that key
    help: str
    run: Callable[[Session], None]
    footer: str = ""

    def has_key(self, key: str) -> bool:
        return ("comma" if key == "," else key) in self.keys.split(",")

    @property
    def key_names(self) -> list[str]:
        keys = filter(None, self.keys.split(","))
        return [_KEY_LABELS.get(key, key if len(key) == 1 else key.title()) for key in keys]


def press_key(session: Session, key: str) -> None:
    """Handle a printable character, or the name of another key such as "enter", "left" or "ctrl+p"."""
    session.message = None
    with session.report_errors():
        if session.dialog and key != "escape":
            if on_close := session.dialog.handle_key(key):
                session.dialog = None
                on_close()
        elif command := _find_bound_command(session, key):
            session.run_handler(command.run, resumes_streams=key != "escape")


def find_named_command(session: Session, name: str) -> Command | None:
    return _find_command(session, lambda command: command.name == name)


def list_view_commands(session: Session) -> list[Command]:
    """Return the commands of the focused panel, then those of the whole view."""
    panel = session.panel
    if panel.id == MISSING_DATA_PANEL:
        return [Command("open-demo", "enter", f"Open {session.view.demo}", _open_demo, footer="demo")]
    actions = sorted(session.view.actions, key=lambda action: not action.panels)
    return [make_action_command(action) for action in actions if not action.panels or panel.id in action.panels]


def make_action_command(action: Action) -> Command:
    def run_action(session: Session) -> None:
        session.apply_result(action.run(session.workspace, session.state))

    return Command(action.name, action.keys, action.help, run_action, action.footer)


def _find_bound_command(session: Session, key: str) -> Command | None:
    if session.help_scroll is not None:
        return Command("scroll-help", key, "Scroll or close the help", partial(_scroll_help, key))
    return _find_command(session, lambda command: command.has_key(key))


def _find_command(session: Session, predicate: Callable[[Command], bool]) -> Command | None:
    # The view's commands come last: listing them can require its page, which a command that leaves it does not need.
    global_command = next(filter(predicate, (*_iter_tab_commands(session), *COMMANDS)), None)
    return global_command or next(filter(predicate, list_view_commands(session)), None)


def _iter_tab_commands(session: Session) -> Iterator[Command]:
    for view in session.views:
        show_view = partial(navigation.show_view, view.name, None)
        yield Command(f"show-{view.name}", view.key, f"Go to {view.title}", show_view)


def _open_demo(session: Session) -> None:
    view_name = session.view.name
    file_picker.open_inputs(Inputs((session.view.demo,)), session)
    navigation.show_view(view_name, None, session)


def _move_in_history(get_entry: Callable[[HistoryEntry], HistoryEntry | None], verb: str, session: Session) -> None:
    entry = get_entry(session.history)
    if entry is None:
        raise InputError(f"There is nothing to {verb}.")
    if entry.inputs.paths != session.history.inputs.paths:  # this leaves the lesson, so changes count as unsaved again
        session.tour = None
    session.history = entry


def _cancel_activity(session: Session) -> None:
    if session.dialog:
        session.dialog = None
    elif session.playing:
        session.playing = False
    elif session.is_streaming:
        session.paused = True
        session.show_message("Stopped. Any key sets it going again.", "warning")
    else:
        session.state = session.state.without(IS_MAXIMIZED)


def _toggle_animation(session: Session) -> None:
    if not session.subview.is_animated:
        view, subview = next((view, each) for view in session.views for each in view.subviews if each.is_animated)
        navigation.show_view(view.name, subview.name, session)
    session.playing = not session.playing


def _copy_value(session: Session) -> None:
    session.refresh_page()
    cursor = session.panel.cursor
    _copy_text(session, escape_control_characters(cursor.readout) if cursor else build_command_line(session))


def _copy_command(session: Session) -> None:
    session.refresh_page()
    _copy_text(session, build_command_line(session))


def _copy_text(session: Session, text: str) -> None:
    session.clipboard = text
    session.show_message(f"Copied: {text}")


def _open_help(session: Session) -> None:
    _ = session.panel  # the page is not rebuilt while the help covers it
    session.help_scroll = 0


def _scroll_help(key: str, session: Session) -> None:
    step = _HELP_SCROLL_STEPS.get(key)
    session.help_scroll = None if step is None else max(0, (session.help_scroll or 0) + step)


def _set_display_option(name: str, value: str, session: Session) -> None:
    preferences.save_preferences(**{name: value})
    resolved = getattr(preferences.resolve_display_options(**{name: value}), name)
    session.display_options = replace(session.display_options, **{name: resolved})


def _open_palette(session: Session) -> None:
    commands = [*list_view_commands(session), *COMMANDS[len(_CURSOR_COMMANDS) :]]
    items = [DialogItem(each.help, " ".join(each.key_names), partial(each.run, session)) for each in commands]
    items += [
        DialogItem(f"Go to {view.title}: {each.name}", run=partial(navigation.show_view, view.name, each.name, session))
        for view in session.views
        for each in view.list_subviews(session.workspace)
    ]
    items += [
        DialogItem(f"Set {each.name}: {each.help}", run=partial(navigation.prompt_for_control, each, session))
        for each in session.view.parameters
    ]
    items += [
        DialogItem(f"Set {name} to {value}", run=partial(_set_display_option, name, value, session))
        for name, values in preferences.DISPLAY_CHOICES.items()
        for value in (*values, "auto")
    ]
    session.dialog = Dialog("Command:", title="Commands", search=make_item_filter(items))


_CURSOR_COMMANDS = (
    Command("cursor-left", "left,h", "Move the cursor left", partial(navigation.move_cursor, -1, 0)),
    Command("cursor-right", "right,l", "Move the cursor right", partial(navigation.move_cursor, 1, 0)),
    Command("cursor-up", "up,k", "Move the cursor up", partial(navigation.move_cursor, 0, -1)),
    Command("cursor-down", "down,j", "Move the cursor down", partial(navigation.move_cursor, 0, 1)),
    Command("jump-left", "H", "Ten steps left", partial(navigation.move_cursor, -10, 0)),
    Command("jump-right", "L", "Ten steps right", partial(navigation.move_cursor, 10, 0)),
    Command("jump-up", "K,pageup", "Ten steps up", partial(navigation.move_cursor, 0, -10)),
    Command("jump-down", "J,pagedown", "Ten steps down", partial(navigation.move_cursor, 0, 10)),
)
COMMANDS = (
    *_CURSOR_COMMANDS,
    Command("next-panel", "tab", "Focus the next panel", partial(navigation.cycle_panel, 1)),
    Command("previous-panel", "shift+tab", "Focus the previous panel", partial(navigation.cycle_panel, -1)),
    Command("next-subview", "v", "Show the view's next subview", partial(navigation.cycle_subview, 1)),
    Command("previous-subview", "V", "Show its previous subview", partial(navigation.cycle_subview, -1)),
    Command("maximize", "z", "Enlarge the panel, or put it back", navigation.toggle_maximized),
    Command("zoom-in", "i", "Zoom in on the cursor", partial(navigation.zoom_panel, 1)),
    Command("zoom-out", "I", "Zoom out", partial(navigation.zoom_panel, -1)),
    Command(
        "increment", "+,=", "Raise the parameter in the panel's border", partial(navigation.step_active_control, 1)
    ),
    Command("decrement", "-", "Lower it", partial(navigation.step_active_control, -1)),
    Command("next-control", "p", "Choose the panel's next parameter", navigation.cycle_control),
    Command("enter-value", "e", "Type the parameter's value", navigation.prompt_for_active_control),
    *map(make_action_command, MODEL_ACTIONS),
    Command("undo", "u", "Undo", partial(_move_in_history, HistoryEntry.undo_entry, "undo")),
    Command("redo", "U", "Redo", partial(_move_in_history, HistoryEntry.redo_entry, "redo")),
    Command("play", "space", "Play or pause a walk on the model", _toggle_animation),
    Command("open", "o", "Open a file, a folder or a demo", file_picker.open_picker),
    Command("save", "s", "Save the model, or export this page or a report", save_dialogs.prompt_to_save),
    Command("copy-value", "y", "Copy the value under the cursor", _copy_value),
    Command("copy-command", "Y", "Copy the command that reproduces this screen", _copy_command),
    Command("lessons", "", "Take a guided lesson", partial(tours.open_lesson_list, press_key=press_key)),
    Command("next-step", ">", "Next step of a lesson", partial(tours.step_tour, 1, press_key=press_key)),
    Command("previous-step", "<", "Previous step of a lesson", partial(tours.step_tour, -1, press_key=press_key)),
    Command("palette", ":,ctrl+p", "Search all commands", _open_palette),
    Command("cancel", "escape", "Cancel what is running", _cancel_activity),
    Command("help", "?", "Explain the focused panel, and list the keys", _open_help),
    Command("quit", "q", "Quit, asking about unsaved work", save_dialogs.prompt_to_quit),
)
