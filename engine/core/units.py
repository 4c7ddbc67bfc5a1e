"""Physical durations with time units."""

import math
import re
from dataclasses import dataclass

from engine.core.errors import InputError

FEMTOSECONDS_PER_UNIT = {"fs": 1.0, "ps": 1e3, "ns": 1e6, "us": 1e9, "ms": 1e12, "s": 1e15}
_UNIT_NAMES = ", ".join(FEMTOSECONDS_PER_UNIT)
_DURATION = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-zµμ]+)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Duration:
    """A physical time, such as `Dataset.dt`, the time per frame. Multiply it by a number of frames to convert them.

    Parameters
    ----------
    value : float
        The time, in `unit`.
    unit : {"fs", "ps", "ns", "us", "ms", "s"}

    Examples
    --------
    >>> import engine
    >>> dt = engine.Duration.from_string("200 ps")
    >>> dt
    Duration(value=200.0, unit='ps')
    >>> print((dt * 25).to_unit("ns"))
    5ns
    """

    value: float
    unit: str

    def __post_init__(self) -> None:
        _check_unit(self.unit)

    @classmethod
    def from_string(cls, text: str) -> Duration:
        """Parse a positive number followed by a unit, such as "0.2ns" or "1 µs". Raise InputError otherwise."""
        match = _DURATION.fullmatch(str(text))
        unit = re.sub("[µμ]", "u", match[2].lower()) if match else ""
        if not match or unit not in FEMTOSECONDS_PER_UNIT or not 0 < float(match[1]) < math.inf:
            raise InputError(f"'{text}' is not a time. Give a positive number and a unit ({_UNIT_NAMES}), as in 0.2ns.")
        return cls(float(match[1]), unit)

    def to_unit(self, unit: str) -> Duration:
        """Return the same duration in `unit`."""
        _check_unit(unit)
        return Duration(self.value * FEMTOSECONDS_PER_UNIT[self.unit] / FEMTOSECONDS_PER_UNIT[unit], unit)

    def __mul__(self, factor: float) -> Duration:
        return Duration(self.value * factor, self.unit)

    def __str__(self) -> str:
        return f"{self.value:.12g}{self.unit}"


def to_frame_time(dt: str | Duration) -> Duration:
    """Return the `dt` argument of a public function as a positive duration, or raise an InputError that names it."""
    try:
        return Duration.from_string(str(dt))
    except InputError as error:
        raise InputError(f"`dt`: {error}") from None


def _check_unit(unit: str) -> None:
    if unit not in FEMTOSECONDS_PER_UNIT:
        raise InputError(f"The time unit must be one of {_UNIT_NAMES}, not {unit!r}.")
