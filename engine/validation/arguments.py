"""Validation of the arguments that the public validation functions share."""

from engine.core.arguments import require_integer
from engine.core.errors import InputError
from engine.models.kinetic_model import KineticModel


def require_slow_mode(model: KineticModel, mode: int) -> int:
    """Return `mode` as an int, or raise InputError unless it is a nonstationary mode of `model`."""
    mode, max_mode = require_integer(mode, "mode", 1), len(model.labels) - 1
    if mode > max_mode:
        raise InputError(f"mode must be at most {max_mode}, the number of states less one, not {mode}.")
    return mode
