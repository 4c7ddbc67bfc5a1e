"""Validation of the scalar arguments of public functions."""

import math
from numbers import Real
from typing import Any

from engine.core.errors import InputError


def is_finite_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def is_integer_valued(value: Any) -> bool:
    """Return whether `value` is a number with no fractional part, such as 3 or 3.0."""
    return is_finite_number(value) and value % 1 == 0


def require_integer(value: Any, name: str, minimum: int) -> int:
    """Return `value` as an int, or raise InputError. `name` starts the message verbatim, as in "`seed`"."""
    if not is_integer_valued(value) or value < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}, not {value!r}.")
    return int(value)
