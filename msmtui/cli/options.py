"""The command-line options that all subcommands share."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from engine.core.errors import InputError
from engine.estimation.registry import DEFAULT_ESTIMATOR, ESTIMATORS
from msmtui.workspace.inputs import MAX_SAMPLES, MAX_TEMPERATURE, MIN_TEMPERATURE, Inputs

if TYPE_CHECKING:
    from msmtui.workspace.workspace import Workspace

type DisplayChoices = Mapping[str, str | None]  # --theme, --colors and --glyphs, by name
type _Decorator = Callable[[Callable[..., None]], Callable[..., None]]

_FILE = click.Path(readable=False)  # for shell completion only; the readers validate the file


class _EstimatorChoice(click.Choice[str]):
    """The names in the registry at the time of parsing, which can be later than the import of this module."""

    def __init__(self) -> None:
        self.case_sensitive = False

    @property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        return tuple(ESTIMATORS)


def _make_int_option(
    flag: str, help: str, minimum: int, maximum: int | None = None, default: int | None = None
) -> _Decorator:
    return click.option(flag, type=click.IntRange(minimum, maximum), metavar="N", help=help, default=default)


_INPUT_OPTIONS = [
    click.argument("paths", nargs=-1, metavar="INPUT...", type=_FILE),
    click.option("--dt", metavar="TIME", help="The time per frame of the file, such as 0.2ns."),
    click.option(
        "--lag", metavar="LAG", help="In frames (50) or time (10ns). Default: the file's, else from the data."
    ),
    click.option(
        "--as",
        "kind",
        type=click.Choice(["transitions", "counts", "states", "features"], case_sensitive=False),
        help="What the numbers are. Default: judged by their shape.",
    ),
    click.option(
        "--estimator",
        type=_EstimatorChoice(),
        help=f"Default: {DEFAULT_ESTIMATOR}. A saved transition matrix is used as saved.",
    ),
    click.option("--model", metavar="NAME", help="Which model, in a file that holds several."),
    click.option("--limits", type=_FILE, help="A file of the lengths of the trajectories joined in the input."),
    click.option("--columns", metavar="A,B", help="Which columns of a table are features: names, globs or numbers."),
    click.option("--periodic", metavar="A=360,B=0", help="The periods of features: 360, 2pi, or 0 for none."),
    click.option("--top", type=_FILE, help="The topology of MD trajectories."),
    click.option("--select", metavar="TEXT", help="The atoms to use, in MDTraj's language."),
    click.option(
        "--features",
        type=click.Choice(["dihedrals", "contacts", "positions"], case_sensitive=False),
        help="What to measure in MD trajectories. Default: dihedrals.",
    ),
    _make_int_option("--skip", "Frames to skip at the start of each run.", 0, default=0),
    _make_int_option("--stride", "Then keep one frame in N.", 1, default=1),
    click.option("--tica-lag", metavar="LAG", help="The lag of the projection from features to states."),
    _make_int_option("--dims", "How many tICA coordinates to cluster in.", 1),
    _make_int_option("--clusters", "How many states to make from features.", 2),
    click.option("--states-from", type=_FILE, metavar="MODEL", help="Put features on the states of a saved model."),
    _make_int_option("--macrostates", "How many. Default: by the gap in the timescales.", 2),
    click.option("--leave-out", multiple=True, type=_FILE, metavar="FILE", help="Ignore this file's trajectories."),
    _make_int_option("--samples", "Samples behind each interval; 0 for no intervals. Default: 100.", 0, MAX_SAMPLES),
    click.option("--resample", is_flag=True, help="Take intervals from resampling whole trajectories."),
    click.option(
        "--temperature",
        type=click.FloatRange(MIN_TEMPERATURE, MAX_TEMPERATURE),
        metavar="K",
        help="To give energies in kJ/mol.",
    ),
    click.option("--against", type=_FILE, metavar="INPUT", help="A second model, to compare with."),
    click.option("--edit", multiple=True, metavar="JSON", help="An edit, as the explorer's Y key copies it."),
    _make_int_option("--seed", "For everything random. Default: 0.", 0),
    _make_int_option("--threads", "Default: the cores that this job has.", 1, 1024),
    click.option("--scheduler", metavar="ADDRESS", help="Run long jobs on this Dask scheduler's workers."),
]
_DISPLAY_OPTIONS = [
    click.option("--theme", type=click.Choice(["dark", "light", "auto"]), help="Light suits a projector."),
    click.option("--colors", type=click.Choice(["true", "256", "16", "none", "auto"]), help="How many there are."),
    click.option("--glyphs", type=click.Choice(["braille", "blocks", "ascii", "auto"]), help="What the font has."),
]
force_option = click.option("--force", is_flag=True, help="Replace the output file if it exists.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of charts.")
watch_option = click.option("--watch", is_flag=True, help="Follow trajectories that are still being written.")


def add_input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the input options to a command, which receives them as `inputs`."""

    @wraps(command)
    def invoke_command(threads: int | None, scheduler: str | None, **options: Any) -> None:
        inputs = Inputs(**{field.name: options.pop(field.name) for field in fields(Inputs)})
        with _configure_parallelism(threads, scheduler):
            command(inputs=inputs, **options)

    return _apply_decorators(invoke_command, _INPUT_OPTIONS)


def add_display_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the display options to a command, which receives them as `display_choices`."""

    @wraps(command)
    def invoke_command(theme: str | None, colors: str | None, glyphs: str | None, **options: Any) -> None:
        command(display_choices={"theme": theme, "colors": colors, "glyphs": glyphs}, **options)

    return _apply_decorators(invoke_command, _DISPLAY_OPTIONS)


def open_required_inputs(inputs: Inputs) -> Workspace:
    from msmtui.workspace.loading import open_workspace

    if not inputs.paths:
        raise InputError("Name a file, a directory or a demo, such as demo:chignolin.")
    return open_workspace(inputs)


def parse_inputs(text: str) -> Inputs:
    """Parse an input and its options from one line, as typed in the explorer or written in a lesson."""
    if not text.strip():
        raise InputError("Type the name of a file, or pick one.")
    if " --" not in text:
        return Inputs((text.strip(),))
    command = click.command(add_help_option=False)(_apply_decorators(lambda: None, _INPUT_OPTIONS))
    try:
        options = command.make_context("msmtui", shlex.split(text)).params
    except (click.UsageError, ValueError) as error:
        raise InputError(error.format_message() if isinstance(error, click.UsageError) else f"{error}.") from None
    return Inputs(**{field.name: options[field.name] for field in fields(Inputs)})


def _apply_decorators(command: Callable[..., None], options: Sequence[_Decorator]) -> Callable[..., None]:
    for option in reversed(options):
        command = option(command)
    return command


@contextmanager
def _configure_parallelism(threads: int | None, scheduler: str | None) -> Iterator[None]:
    with ExitStack() as stack:
        if threads:
            from engine.core.parallel import limit_threads

            limit_threads(threads)
        if scheduler:
            from engine.core.dask_cluster import connect_cluster

            stack.enter_context(connect_cluster(scheduler))
        yield
