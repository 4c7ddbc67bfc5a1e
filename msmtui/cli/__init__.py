"""The `msmtui` command. A subcommand imports the engine only when it runs, so that the first frame precedes NumPy."""

from msmtui.cli.dispatch import main

__all__ = ["main"]
