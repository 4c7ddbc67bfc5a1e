"""The `msmtui` command: imports only the requested subcommand, and reports invalid input with exit status 2."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, override

import click

from engine.core.cpu_allocation import limit_native_thread_pools
from engine.core.errors import InputError
from msmtui.charts.escaping import escape_control_characters
from msmtui.output.encoding import configure_stream_encoding
from msmtui.views import list_view_names
from msmtui.workspace.cli_flags import format_error

_COMMANDS = ("explore", "build", "report", "frames", "tour")
_EPILOG = """\b
Examples:
  msmtui                                 the explorer, on a toy potential
  msmtui tour                            guided lessons
  msmtui states.npy --dt 0.2ns           the explorer, on your trajectory
  msmtui spectrum demo:chignolin --json  one view, printed
  msmtui build md/*.xtc --top protein.pdb -o model.npz

\b
`msmtui explore --help` lists the input options, which every command takes.
For completion in bash (likewise zsh and fish):
  eval "$(_MSMTUI_COMPLETE=bash_source msmtui)"
"""


class _Dispatcher(click.Group):
    """Passes arguments that do not start with a command's name to `explore`."""

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_COMMANDS, *list_view_names()]

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            command: click.Command = import_module(f"msmtui.cli.{cmd_name}").run_command
            return command
        if cmd_name not in list_view_names():
            return None
        from msmtui.cli.view_command import build_view_command

        return build_view_command(cmd_name)

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = args[0] if args else None
        is_group_argument = first in (*self.list_commands(ctx), "--help", "-h", "--version") or (
            ctx.resilient_parsing and not args
        )
        return super().parse_args(ctx, args if is_group_argument else ["explore", *args])

    @override
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except EOFError as error:  # click would treat it as Ctrl+D at a prompt, and print only "Aborted!".
            raise InputError(f"A file ended unexpectedly ({error}). It may be truncated.") from error
        except ValueError:
            from engine.linalg.solver_errors import convert_linalg_errors

            with convert_linalg_errors():
                raise

    @override
    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[Any]:
        from click.shell_completion import CompletionItem

        return super().shell_complete(ctx, incomplete) or [CompletionItem(incomplete, type="file")]


@click.group(
    cls=_Dispatcher,
    epilog=_EPILOG,
    subcommand_metavar="[COMMAND] [INPUT]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="msmtui")
def _run_group() -> None:
    """Explore a Markov state model: see its spectrum, perturb it, and watch it re-solve."""


def main(arguments: Sequence[str] | None = None) -> None:
    configure_stream_encoding()
    limit_native_thread_pools()
    atexit.register(gc.freeze)  # The interpreter's final collection would traverse every imported module, for 60 ms.
    try:
        _run_group(arguments, prog_name="msmtui")
    except (InputError, OSError) as error:
        print(f"msmtui: {escape_control_characters(format_error(error))}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("msmtui: There is not enough memory for this input.", file=sys.stderr)
        sys.exit(2)
