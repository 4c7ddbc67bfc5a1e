"""Runs a lesson in a session, one step at a time, on the real views."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from engine.core.errors import InputError
from msmtui.session import file_picker, navigation
from msmtui.session.dialog import Dialog, DialogItem, make_item_filter
from msmtui.session.lessons import Lesson, Tour, load_bundled_lessons
from msmtui.session.session import Session
from msmtui.views.base.state import IS_MAXIMIZED, ViewState

type KeyHandler = Callable[[Session, str], None]  # `commands.press_key`; passed in, since that table lists the tours

# A lesson may not answer a dialog either, so an untrusted one can neither write a file nor set the clipboard.
_FORBIDDEN_KEYS = ("y", "Y", "q", "<", ">")


def open_lesson_list(session: Session, press_key: KeyHandler, selected_index: int = 0) -> None:
    items = [
        DialogItem(
            f"{number}  {lesson.title}",
            f"{len(lesson.steps)} steps",
            partial(start_lesson_step, lesson, 0, session, press_key),
        )
        for number, lesson in enumerate(load_bundled_lessons(), 1)
    ]
    session.dialog = Dialog("Lesson:", title="Lessons", search=make_item_filter(items), ignored_keys=("<", ">"))
    session.dialog.index = selected_index % len(items)


def step_tour(direction: int, session: Session, press_key: KeyHandler) -> None:
    """Go to the adjacent step. After the last step, or without a tour, list the lessons."""
    tour = session.tour
    if tour and tour.index + direction < len(tour.lesson.steps):
        start_lesson_step(tour.lesson, max(0, tour.index + direction), session, press_key)
        return
    if tour:
        session.history, session.tour = tour.initial_entry, None
    lessons = load_bundled_lessons()
    open_lesson_list(session, press_key, lessons.index(tour.lesson) + 1 if tour and tour.lesson in lessons else 0)


def start_lesson_step(lesson: Lesson, index: int, session: Session, press_key: KeyHandler) -> None:
    """Set up a step from its unmodified input, so that its text is true whatever the user did in the previous one."""
    step = lesson.steps[index]
    _open_step_input(lesson, index, session)
    session.tour, session.playing = Tour(lesson, index, session.history), False
    session.state = ViewState().with_view(step.view, step.subview).with_value(IS_MAXIMIZED, step.is_maximized)
    _check_choice(index, "view", step.view, [view.name for view in session.views])
    _check_choice(index, "sheet", step.subview, [each.name for each in session.view.list_subviews(session.workspace)])
    navigation.focus_panel(step.panel, session)
    controls = {control.name: control for control in session.view.controls}
    for name, value in step.control_values.items():
        _check_choice(index, "parameter", name, list(controls))
        session.apply_result(controls[name].enter_value(session.workspace, session.state, str(value)))
    for key in step.setup_keys.split():
        if key in _FORBIDDEN_KEYS or session.dialog:
            raise InputError(f"Step {index + 1} may not press {key} here: a lesson can only navigate and edit.")
        press_key(session, key)
    session.message = None


def _open_step_input(lesson: Lesson, index: int, session: Session) -> None:
    tour, input_text = session.tour, lesson.get_input(index)
    if tour and tour.lesson is lesson and lesson.get_input(tour.index) == input_text:
        session.history = tour.initial_entry
        return
    inputs = session.parse_inputs(input_text)
    paths = tuple(path if path.startswith("demo:") else str(lesson.directory / path) for path in inputs.paths)
    if tour:  # changes made during a lesson get no recovery file
        session.history = tour.initial_entry
    file_picker.open_inputs(replace(inputs, paths=paths), session)


def _check_choice(step_index: int, field: str, name: str | None, choices: list[str]) -> None:
    if name is not None and name not in choices:
        raise InputError(f"Step {step_index + 1} asks for the {field} '{name}'. Its choices are {', '.join(choices)}.")
