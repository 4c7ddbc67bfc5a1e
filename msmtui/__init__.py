"""A terminal explorer for Markov state models. `msmtui.explore(data)` opens it on an object in memory."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "explore":
        raise AttributeError(f"module 'msmtui' has no attribute {name!r}")
    from msmtui.explorer import explore  # deferred, so that the command starts without importing NumPy

    return explore
