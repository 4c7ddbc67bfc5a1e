"""Edits to a toy's potential. States are named by label, which starts at 1."""

from copy import replace

import numpy as np
from msgspec import field

from engine.core.errors import InputError
from engine.models.toy import Toy
from engine.perturbation.edit import Edit, IntegerField, ToyEdit
from engine.toys.potentials import LineToy

MIN_TEMPERATURE, MAX_TEMPERATURE = 0.1, 10.0


class RaiseBarrier(ToyEdit, frozen=True, tag="barrier"):
    """Raise the barrier between two neighboring states of a toy.

    Parameters
    ----------
    left_state, right_state : int
    delta_kt : float
        In kT at the toy's current temperature. A negative value lowers the barrier.

    Examples
    --------
    >>> import engine
    >>> engine.apply_edit(engine.load("demo:double-well").toy, engine.RaiseBarrier(1, 2, 1.5)).barriers
    (6.5,)
    """

    left_state: IntegerField = field(name="left")
    right_state: IntegerField = field(name="right")
    delta_kt: float = field(name="kt")

    def apply_to_toy(self, toy: Toy) -> Toy:
        indices = np.sort(toy.model.get_indices([self.left_state, self.right_state]))
        pairs = np.flatnonzero((np.sort(toy.neighbors) == indices).all(axis=1))
        if not pairs.size:
            raise InputError(f"States {self.left_state} and {self.right_state} share no barrier.")
        return toy.with_barrier_raised(int(pairs[0]), self.delta_kt * toy.temperature)

    def format_description(self) -> str:
        return f"barrier {self.left_state}|{self.right_state} {self.delta_kt:+.3g} kT"

    def merge_with(self, later: Edit) -> Edit | None:
        if isinstance(later, RaiseBarrier) and replace(later, delta_kt=self.delta_kt) == self:
            return replace(self, delta_kt=self.delta_kt + later.delta_kt)
        return None


class RaiseWell(ToyEdit, frozen=True, tag="well"):
    """Raise a toy's potential at the center of a state.

    Parameters
    ----------
    state : int
    delta_kt : float
        In kT at the toy's current temperature. A negative value deepens the well.

    Examples
    --------
    >>> import engine
    >>> engine.apply_edit(engine.load("demo:double-well").toy, engine.RaiseWell(2, -1.0)).model.stationary.round(3)
    array([0.5, 0.5])
    """

    state: IntegerField
    delta_kt: float = field(name="kt")

    def apply_to_toy(self, toy: Toy) -> Toy:
        return toy.with_well_raised(int(toy.model.get_indices([self.state])[0]), self.delta_kt * toy.temperature)

    def format_description(self) -> str:
        return f"well {self.state} {self.delta_kt:+.3g} kT"

    def merge_with(self, later: Edit) -> Edit | None:
        if isinstance(later, RaiseWell) and later.state == self.state:
            return replace(self, delta_kt=self.delta_kt + later.delta_kt)
        return None


class WidenWell(ToyEdit, frozen=True, tag="width"):
    """Multiply the width of a well in a one-dimensional toy.

    Parameters
    ----------
    state : int
    factor : float
        The resulting width must be from 0.2 to 5.

    Examples
    --------
    >>> import engine
    >>> engine.apply_edit(engine.load("demo:double-well").toy, engine.WidenWell(1, 2.0)).widths
    (2.0, 1.0)
    """

    state: IntegerField
    factor: float

    def apply_to_toy(self, toy: Toy) -> Toy:
        if not isinstance(toy, LineToy):
            raise InputError(f"The {toy.name} is not one-dimensional, so its wells have no width.")
        return toy.with_well_widened(int(toy.model.get_indices([self.state])[0]), self.factor)

    def format_description(self) -> str:
        return f"width of well {self.state} ×{self.factor:.3g}"

    def merge_with(self, later: Edit) -> Edit | None:
        if isinstance(later, WidenWell) and later.state == self.state:
            return replace(self, factor=self.factor * later.factor)
        return None


class SetTemperature(ToyEdit, frozen=True, tag="temperature"):
    """Set a toy's temperature.

    Parameters
    ----------
    temperature : float
        As a multiple of the temperature at which the toy's energies are defined, from 0.1 to 10.

    Examples
    --------
    >>> import engine
    >>> engine.apply_edit(engine.load("demo:double-well").toy, engine.SetTemperature(2.0)).temperature
    2.0
    """

    temperature: float

    def apply_to_toy(self, toy: Toy) -> Toy:
        if not MIN_TEMPERATURE <= self.temperature <= MAX_TEMPERATURE:
            raise InputError(
                f"A toy's relative temperature must be from {MIN_TEMPERATURE:g} to {MAX_TEMPERATURE:g}, "
                f"not {self.temperature:g}."
            )
        return toy.with_temperature(self.temperature)

    def format_description(self) -> str:
        return f"temperature ×{self.temperature:.3g}"

    def merge_with(self, later: Edit) -> Edit | None:
        return later if isinstance(later, SetTemperature) else None
