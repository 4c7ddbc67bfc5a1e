"""Keeps what libraries print, from C too, off the explorer's screen."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from msmtui.charts.escaping import escape_control_characters

_MAX_LINES = 200


@contextmanager
def capture_library_output() -> Iterator[None]:
    """Within it, only `sys.__stdout__` and `sys.__stderr__` reach the terminal. The rest is printed afterward."""
    with tempfile.TemporaryFile() as held:
        try:
            with ExitStack() as undo:
                sys.stdout.flush()
                terminal = undo.enter_context(os.fdopen(os.dup(1), "w", encoding="utf-8"))
                for descriptor, name in ((1, "__stdout__"), (2, "__stderr__")):
                    original = os.dup(descriptor)
                    undo.callback(os.close, original)
                    undo.callback(os.dup2, original, descriptor)
                    undo.callback(setattr, sys, name, getattr(sys, name))
                    os.dup2(held.fileno(), descriptor)
                    setattr(sys, name, terminal)
                yield
        finally:
            held.seek(0)
            with suppress(OSError):  # after a hang-up there is no terminal to tell
                for line in held.read().decode(errors="replace").splitlines()[-_MAX_LINES:]:
                    print(escape_control_characters(line), file=sys.stderr)
