"""Edits to one entry or one state of a transition matrix.

Off-diagonal entries are only assigned or multiplied, so tiny probabilities keep their full relative precision.
"""

import math
from copy import replace

import numpy as np
from msgspec import field

from engine.core.arrays import Array, Matrix
from engine.core.errors import InputError
from engine.models.markov_model import MarkovModel
from engine.perturbation.edit import Edit, LabelField, ModelEdit, require_detailed_balance
from engine.perturbation.matrix_entries import get_dense_row, get_entries, is_disconnected_by_removal, replace_entries

MAX_FREE_ENERGY_SHIFT = 100.0  # in kT, from the unedited free energy
MIN_PROBABILITY = 1e-150  # the product of two such probabilities does not underflow
_NEGATIVE_DIAGONAL_TOLERANCE = 1e-12  # a diagonal entry this far below 0 is rounding error, and is clipped


class SetEntry(ModelEdit, frozen=True, tag="entry"):
    """Set the transition probability p_ij, and rescale the rest of row i in proportion.

    Parameters
    ----------
    source, target : label
        The states i and j.
    probability : float
        The new p_ij per lag, from 0 to 1.
    keep_detailed_balance : bool, default False
        Instead of rescaling row i, set p_ji = π_i p_ij / π_j and adjust p_ii and p_jj, so that π is unchanged.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.75, 0.25], [0.5, 0.5]])
    >>> engine.apply_edit(model, engine.SetEntry(0, 1, 0.125, keep_detailed_balance=True)).dense.round(3).tolist()
    [[0.875, 0.125], [0.25, 0.75]]
    """

    source: LabelField
    target: LabelField
    probability: float
    keep_detailed_balance: bool = field(default=False, name="balanced")

    def format_description(self) -> str:
        suffix = ", balanced" if self.keep_detailed_balance else ""
        return f"p({self.source}→{self.target}) = {self.probability:.4g}{suffix}"

    def merge_with(self, later: Edit) -> Edit | None:
        is_same_entry = isinstance(later, SetEntry) and replace(later, probability=self.probability) == self
        return later if is_same_entry else None

    def validate_parameters(self) -> None:
        if not 0 <= self.probability <= 1:
            raise InputError(f"The probability must be from 0 to 1, not {self.probability:g}.")

    def apply_to_model(self, model: MarkovModel, base: MarkovModel) -> MarkovModel:
        self.validate_parameters()
        row, column = model.get_indices([self.source, self.target]).tolist()
        if self.keep_detailed_balance:
            return self._set_symmetric_pair(model, row, column)
        return self._set_and_rescale_row(model, row, column)

    def _set_and_rescale_row(self, model: MarkovModel, row: int, column: int) -> MarkovModel:
        old_row = get_dense_row(model.transitions, row)
        if self.probability == old_row[column]:
            return model
        remainder = np.delete(old_row, column).sum()
        if remainder == 0:
            raise InputError(f"p({self.source}→{self.target}) is 1, so its row has nothing to rescale.")
        new_row = old_row * ((1 - self.probability) / remainder)
        new_row[column] = self.probability
        columns = np.flatnonzero(old_row + new_row)
        return model.with_transitions(
            _replace_if_connected(model, np.full_like(columns, row), columns, new_row[columns])
        )

    def _set_symmetric_pair(self, model: MarkovModel, row: int, column: int) -> MarkovModel:
        require_detailed_balance(model)
        if row == column:
            raise InputError(
                f"Under detailed balance the diagonal entry p({self.source}→{self.target}) follows from the others. "
                "Scale the state's exits instead."
            )
        stationary, pair = model.stationary, np.array([row, column])
        values = self.probability * stationary[row] / stationary[pair]
        values[0] = self.probability
        transitions = _replace_off_diagonal(model, pair, pair[::-1], values)
        return model.with_transitions(transitions, stationary, reversible=True)


class ScaleExits(ModelEdit, frozen=True, tag="exits"):
    """Multiply every transition probability out of a state; the diagonal entry absorbs the change.

    Parameters
    ----------
    state : label
    factor : float
        Positive.
    keep_detailed_balance : bool, default False
        Also multiply every transition probability into the state, so that π is unchanged.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.75, 0.25], [0.5, 0.5]])
    >>> engine.apply_edit(model, engine.ScaleExits(0, 2.0)).dense.tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """

    state: LabelField
    factor: float
    keep_detailed_balance: bool = field(default=False, name="balanced")

    def format_description(self) -> str:
        return f"exits of {self.state} ×{self.factor:.4g}{', balanced' if self.keep_detailed_balance else ''}"

    def merge_with(self, later: Edit) -> Edit | None:
        if isinstance(later, ScaleExits) and replace(later, factor=self.factor) == self:
            return replace(self, factor=self.factor * later.factor)
        return None

    def validate_parameters(self) -> None:
        if not 0 < self.factor < math.inf:
            raise InputError(
                f"The factor on the exits of state {self.state} must be positive and finite, not {self.factor:g}."
            )

    def apply_to_model(self, model: MarkovModel, base: MarkovModel) -> MarkovModel:
        self.validate_parameters()
        if self.keep_detailed_balance:
            require_detailed_balance(model)
        incoming_factor = self.factor if self.keep_detailed_balance else 1.0
        return _scale_state_transitions(model, self.state, self.factor, incoming_factor)


class ShiftFreeEnergy(ModelEdit, frozen=True, tag="free-energy"):
    """Shift a state's free energy by the Metropolis rule, which never needs a probability above 1.

    At a total shift ΔG from the unedited value, incoming transitions are multiplied by min(1, exp(−ΔG)) and outgoing
    ones by min(1, exp(ΔG)). The diagonal entries absorb the changes. A reversible model stays reversible.

    Parameters
    ----------
    state : label
    delta_kt : float
        The shift in kT. A positive value lowers the state's population.
    initial_kt : float, default 0
        The total shift that earlier edits gave this state, so that shifting back restores the model exactly.

    Examples
    --------
    >>> import math, engine
    >>> model = engine.MarkovModel([[0.75, 0.25], [0.25, 0.75]])
    >>> engine.apply_edit(model, engine.ShiftFreeEnergy(1, math.log(3))).stationary.round(3).tolist()
    [0.75, 0.25]
    """

    state: LabelField
    delta_kt: float = field(name="kt")
    initial_kt: float = field(default=0.0, name="start")

    @property
    def final_kt(self) -> float:
        """The state's total shift after this edit."""
        return self.initial_kt + self.delta_kt

    def format_description(self) -> str:
        return f"state {self.state} {round(self.delta_kt, 9) + 0.0:+.4g} kT"  # adding 0.0 normalizes −0.0

    def merge_with(self, later: Edit) -> Edit | None:
        if isinstance(later, ShiftFreeEnergy) and later.state == self.state:
            return replace(self, delta_kt=self.delta_kt + later.delta_kt)
        return None

    def validate_parameters(self) -> None:
        for shift in (self.initial_kt, self.final_kt):
            if not abs(shift) <= MAX_FREE_ENERGY_SHIFT:
                raise InputError(
                    f"The free energy of state {self.state} can shift by at most {MAX_FREE_ENERGY_SHIFT:g} kT in "
                    f"total, not {shift:g} kT."
                )

    def apply_to_model(self, model: MarkovModel, base: MarkovModel) -> MarkovModel:
        self.validate_parameters()
        outgoing_factor = math.exp(min(self.final_kt, 0) - min(self.initial_kt, 0))
        incoming_factor = math.exp(max(self.initial_kt, 0) - max(self.final_kt, 0))
        return _scale_state_transitions(model, self.state, outgoing_factor, incoming_factor)


def compute_max_balanced_entry(model: MarkovModel, row: int, column: int) -> float:
    """Return the largest p_ij that `SetEntry` can set under detailed balance, at which p_ii or p_jj reaches 0."""
    transitions, stationary = model.transitions, model.stationary
    max_increase = min(transitions[row, row], transitions[column, column] * stationary[column] / stationary[row])
    return float(transitions[row, column] + max_increase)


def _scale_state_transitions(
    model: MarkovModel, label: LabelField, outgoing_factor: float, incoming_factor: float
) -> MarkovModel:
    """Multiply the off-diagonal entries in a state's row and in its column."""
    index = int(model.get_indices([label])[0])
    outgoing, incoming = get_dense_row(model.transitions, index), get_dense_row(model.transitions.T, index)
    outgoing[index] = incoming[index] = 0
    targets, sources = np.flatnonzero(outgoing), np.flatnonzero(incoming)
    rows = np.concatenate([np.full_like(targets, index), sources])
    columns = np.concatenate([targets, np.full_like(sources, index)])
    if not len(rows):
        raise InputError(f"State {label} has no transitions to or from another state.")
    values = np.concatenate([outgoing[targets] * outgoing_factor, incoming[sources] * incoming_factor])
    if (values < np.minimum(get_entries(model.transitions, rows, columns), MIN_PROBABILITY)).any():
        raise InputError(f"A transition probability of state {label} would fall below {MIN_PROBABILITY:g}.")
    transitions = _replace_off_diagonal(model, rows, columns, values)
    if not model.reversible:
        return model.with_transitions(transitions)
    weights = model.stationary.copy()
    weights[index] *= incoming_factor / outgoing_factor
    return model.with_transitions(transitions, weights / weights.sum(), reversible=True)


def _replace_off_diagonal(model: MarkovModel, rows: Array, columns: Array, values: Array) -> Matrix:
    """Set off-diagonal entries, and adjust the diagonal so that each row still sums to 1."""
    unique_rows, inverse = np.unique(rows, return_inverse=True)
    diagonal_changes = np.bincount(inverse, get_entries(model.transitions, rows, columns) - values)
    diagonal = get_entries(model.transitions, unique_rows, unique_rows) + diagonal_changes
    if diagonal.min() < -_NEGATIVE_DIAGONAL_TOLERANCE:
        label = model.labels[unique_rows[diagonal.argmin()]]
        raise InputError(f"The self-transition probability of state {label} would be negative ({diagonal.min():.3g}).")
    return _replace_if_connected(
        model,
        np.concatenate([rows, unique_rows]),
        np.concatenate([columns, unique_rows]),
        np.concatenate([values, diagonal.clip(0)]),
    )


def _replace_if_connected(model: MarkovModel, rows: Array, columns: Array, values: Array) -> Matrix:
    """Set entries, or raise InputError if setting some to 0 disconnects the model."""
    transitions = replace_entries(model.transitions, rows, columns, values)
    is_removed = (values == 0) & (get_entries(model.transitions, rows, columns) > 0)
    if is_disconnected_by_removal(model, transitions, rows[is_removed], columns[is_removed]):
        raise InputError(
            f"Removing transitions out of state {model.labels[rows[is_removed][0]]} would disconnect the model."
        )
    return transitions
