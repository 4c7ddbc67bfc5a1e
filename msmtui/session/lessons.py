"""Lessons, which are TOML files, and the position of a session in one."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from engine.core.errors import InputError
from msmtui.session.history import HistoryEntry
from msmtui.workspace.formatting import format_number, format_percent

_PLACEHOLDER = re.compile(r"\{([\w.-]+)(%?)\}")
_BUNDLED_DIRECTORY = Path(__file__).parent.parent / "lessons"
_DEFAULT_INPUT = "demo:toy"


class LessonStep(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One [[step]] table. `name=` gives the key in the file."""

    text: str
    view: str
    input: str | None = msgspec.field(default=None, name="open")  # with its options; by default the previous step's
    subview: str | None = msgspec.field(default=None, name="sheet")
    panel: str | None = None
    is_maximized: bool = msgspec.field(default=False, name="enlarge")
    control_values: dict[str, Any] = msgspec.field(default_factory=dict, name="set")  # entered as if typed
    setup_keys: str = msgspec.field(default="", name="keys")  # pressed before the step is shown
    suggested_keys: str = msgspec.field(default="", name="press")  # the keys that the text asks the user to press

    def format_text(self, results: Mapping[str, Any]) -> str:
        """Return the text, with placeholders such as {timescales.0} or {stationary.1%} filled from `results`."""
        text = " ".join(self.text.split())
        return _PLACEHOLDER.sub(lambda match: _format_result(results, match[1], as_percent=bool(match[2])), text)


class _LessonFile(msgspec.Struct):
    title: str | int | float
    step: Annotated[tuple[LessonStep, ...], msgspec.Meta(min_length=1)]


@dataclass(frozen=True)
class Lesson:
    name: str
    title: str
    steps: tuple[LessonStep, ...]
    directory: Path  # relative input paths are resolved against it

    def get_input(self, step_index: int) -> str:
        """Return the input that a step runs on: the last one named up to that step."""
        return next((step.input for step in self.steps[step_index::-1] if step.input is not None), _DEFAULT_INPUT)


@dataclass(frozen=True)
class Tour:
    """A lesson in progress."""

    lesson: Lesson
    index: int  # of the current step
    initial_entry: HistoryEntry  # the step's input, unmodified

    @property
    def step(self) -> LessonStep:
        return self.lesson.steps[self.index]


def load_bundled_lessons() -> list[Lesson]:
    return [read_lesson(path) for path in sorted(_BUNDLED_DIRECTORY.glob("*.toml"))]


def find_lesson(name: str) -> Lesson:
    """Return the bundled lesson with this number or name, else the lesson in the file at this path."""
    lessons = load_bundled_lessons()
    for number, lesson in enumerate(lessons, 1):
        if name in (str(number), lesson.name):
            return lesson
    if not Path(name).is_file():
        names = ", ".join(lesson.name for lesson in lessons)
        raise InputError(f"{name} is neither a file nor one of the lessons: {names}.")
    return read_lesson(Path(name))


def read_lesson(path: Path) -> Lesson:
    try:
        content = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _LessonFile)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}. A lesson needs a title and at least one valid [[step]].") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}.") from None
    return Lesson(path.stem.lstrip("0123456789-"), str(content.title), content.step, path.parent)


def _format_result(results: Mapping[str, Any], dotted_path: str, as_percent: bool) -> str:
    value: Any = results
    try:
        for part in dotted_path.split("."):
            value = value[part] if isinstance(value, Mapping) else value[int(part)]
    except KeyError, IndexError, TypeError, ValueError:
        value = None
    if value is None:
        return "…"
    if not isinstance(value, int | float | complex | np.number):
        return str(value)
    return format_percent(complex(value), 2) if as_percent else format_number(complex(value), 3)
