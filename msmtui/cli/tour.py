"""`msmtui tour`: guided lessons."""

from typing import TYPE_CHECKING

import click

from msmtui.cli.explore import run_explorer
from msmtui.cli.options import DisplayChoices, add_display_options
from msmtui.tui.launch import has_terminal
from msmtui.workspace.inputs import Inputs

if TYPE_CHECKING:
    from msmtui.session.session import Session


@click.command(
    "tour", epilog="\b\nExamples:\n  msmtui tour\n  msmtui tour 2 --theme light\n  msmtui tour my-lesson.toml"
)
@click.argument("lesson", required=False, type=click.Path(readable=False))
@add_display_options
def run_command(lesson: str | None, display_choices: DisplayChoices) -> None:
    """Take a guided lesson: by number, by name, or from your own file."""

    def start_tour(session: Session) -> None:
        from msmtui.session import tours
        from msmtui.session.commands import press_key
        from msmtui.session.lessons import find_lesson

        if lesson:
            tours.start_lesson_step(find_lesson(lesson), 0, session, press_key)
        else:
            tours.open_lesson_list(session, press_key)

    if has_terminal() or lesson:
        run_explorer(Inputs(), display_choices, prepare=start_tour)
        return
    from msmtui.session.lessons import load_bundled_lessons

    lessons = load_bundled_lessons()
    width = max(len(bundled.name) for bundled in lessons)
    for number, bundled in enumerate(lessons, 1):
        print(f"{number}  {bundled.name:<{width}}  {bundled.title}")
