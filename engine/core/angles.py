"""Arithmetic on periodic quantities in any unit. `period` is one full turn, such as 2π or 360."""

import numpy as np

from engine.core.arrays import Array


def wrap_angles(offsets: Array | float, period: float) -> Array | float:
    """Return `offsets` wrapped to [-period / 2, period / 2), or unchanged if `period` is 0 (not periodic)."""
    return (offsets + period / 2) % period - period / 2 if period else offsets


def to_unit_circle(angles: Array, period: float) -> Array:
    """Return `angles` as complex numbers of modulus 1, whose mean gives the circular mean."""
    return np.exp(2j * np.pi / period * angles)


def from_unit_circle(points: Array | complex, period: float) -> Array:
    """Return the arguments of the complex `points`, in the unit of `period`."""
    return np.asarray(np.angle(points)) * (period / (2 * np.pi))
