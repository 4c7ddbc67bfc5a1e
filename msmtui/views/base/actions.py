"""Actions, controls and command-line options: functions from a workspace and a view state to an `ActionResult`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msmtui.views.base.state import ViewState
from msmtui.workspace.workspace import Workspace


@dataclass(frozen=True)
class ActionResult:
    """What an action changes. A new workspace becomes an entry of the undo history.

    To reject its input, an action raises InputError: the message is shown, and nothing changes.
    """

    workspace: Workspace | None = None
    state: ViewState | None = None
    message: str = ""
    prompt: Prompt | None = None
    save_request: SaveRequest | None = None


@dataclass(frozen=True)
class Prompt:
    text: str
    on_submit: Callable[[Workspace, ViewState, str], ActionResult]
    default: str = ""


@dataclass(frozen=True)
class SaveRequest:
    """Prompts for a file name. `write` gets a temporary path with the same suffix, which is then renamed to it."""

    prompt: str
    default: str
    write: Callable[[Path], None]


@dataclass(frozen=True)
class Action:
    name: str
    keys: str  # Textual's key names, separated by commas; empty for the palette only
    help: str  # a short imperative phrase
    run: Callable[[Workspace, ViewState], ActionResult]
    footer: str = ""  # its label in the footer; empty to omit it there
    panels: Sequence[str] = ()  # it applies only while one of these has the focus; by default, in the whole view


@dataclass(frozen=True)
class Control:
    """A value that + and - step and e sets from text. Use a Parameter instead unless it changes the workspace."""

    name: str
    format_caption: Callable[[Workspace, ViewState], str]  # for the panel's border: "barrier 5|6"
    step_value: Callable[[Workspace, ViewState, int], ActionResult]  # by +1 or -1
    enter_value: Callable[[Workspace, ViewState, str], ActionResult]


@dataclass(frozen=True)
class CommandOption:
    """A command-line option of a view that changes the workspace. It is applied after the view's parameters."""

    flag: str  # "--set"
    help: str
    apply: Callable[[Workspace, ViewState, Any], ActionResult]  # gets True, one argument, or a tuple of them
    metavars: Sequence[str] = ()  # ("I", "J", "P"); empty for a boolean flag
    repeatable: bool = False
    # For a copied command: one value for each occurrence of the flag, unless --edit reproduces its effect.
    get_values: Callable[[Workspace, ViewState], Sequence[str]] = lambda _workspace, _state: ()
