"""Translation of the engine's parameter names, in errors and notes, into command-line flags."""

import ast
import re
import shlex
from collections.abc import Iterable
from dataclasses import fields

from engine.core.notes import Note
from msmtui.workspace.inputs import Inputs, get_flag

# The flag of each engine parameter that the user can set: the input options, and then those of views and commands.
_FLAGS = {
    **{field.name: get_flag(field.name) for field in fields(Inputs) if field.name != "paths"},
    "topology": "--top",
    "reference": "--states-from",
    "n_components": "--dims",
    "n_clusters": "--clusters",
    "n_macrostates": "--macrostates",
    **{name: f"--{name}" for name in ("count", "epsilon", "mode", "observable", "repeats", "scale", "t0", "window")},
    "source": "--from",
    "target": "--to",
    "total_counts": "--total-counts",
    "n_runs": "--runs",
    "force": "--force",
    "threads": "--threads",
    "scheduler": "--scheduler",
}
_PARAMETER_MARKUP = re.compile(r"`(\w+)(?:=([^`]+))?`")


def translate_parameters(text: str) -> str:
    """Replace `dt`, `kind="counts"` and `columns=["a", "b"]` by --dt, --as counts and --columns a,b.

    Text in backticks that is not a known parameter, alone or with a Python literal, is left as it is.
    """
    return _PARAMETER_MARKUP.sub(_format_flag, text)


def translate_notes(notes: Iterable[Note]) -> list[Note]:
    """Return the notes with translated messages, and the same codes and severities."""
    return [note.with_message(translate_parameters(note)) for note in notes]


def format_error(error: BaseException) -> str:
    """Return the message of an exception as the user should read it."""
    return translate_parameters(str(error))


def _format_flag(match: re.Match[str]) -> str:
    name, literal = match.groups()
    if name not in _FLAGS:
        return match[0]
    try:
        value = True if literal is None else ast.literal_eval(literal)
    except ValueError, SyntaxError, TypeError:
        return match[0]
    if value is True:
        return _FLAGS[name]
    argument = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"{_FLAGS[name]} {shlex.quote(argument)}"
