"""One edit over a range of magnitudes, each solved exactly and to first order."""

from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from engine.core.arguments import is_finite_number
from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.parallel import map_in_threads
from engine.core.progress import report_progress, run_to_completion
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.spectrum import Spectrum
from engine.perturbation.edit import ModelEdit, require_detailed_balance
from engine.perturbation.first_order import (
    compute_decaying_spectrum,
    compute_first_order_gaps,
    convert_gaps_to_timescales,
)
from engine.perturbation.matrix_edits import ScaleExits, SetEntry, ShiftFreeEnergy, compute_max_balanced_entry
from engine.perturbation.mode_tracking import ModeChanges, track_modes
from engine.perturbation.noise import AddNoise

N_SWEEP_POINTS = 41
_MAX_PROBABILITY = 0.99
_MIN_LINEAR_PROBABILITY = 0.1  # a smaller entry is swept on a logarithmic grid
_MAX_SHIFT_KT = 5.0
_STATES_PER_UPDATE = 2000  # a partial result is yielded after solving about this many states, summed over edits

type SweepableEdit = SetEntry | ScaleExits | ShiftFreeEnergy | AddNoise


@dataclass(frozen=True, eq=False)
class SweepGrid:
    """The default magnitudes at which an edit is swept."""

    values: Array
    reference_value: float  # the current entry, a factor of 1 or a shift of 0
    is_logarithmic: bool


@dataclass(frozen=True, eq=False, repr=False)
class EditSweep:
    """The result of `compute_edit_sweep`. A row is NaN if its edit is impossible, or has not been solved yet.

    Attributes
    ----------
    values : (m,) array
        The magnitudes of the edit.
    exact_gaps, first_order_gaps : (m, k) complex arrays
        1 − λ, from mode 0.
    exact_timescales, first_order_timescales : (m, k − 1) arrays
        In frames, from mode 1.
    vector_changes : (m, k) array
        ‖e − e_base‖ of each left eigenvector, from mode 0.
    """

    values: Array
    exact_gaps: Array
    first_order_gaps: Array
    vector_changes: Array
    lag: int
    n_completed: int

    @property
    def exact_timescales(self) -> Array:
        return convert_gaps_to_timescales(self.exact_gaps[:, 1:], self.lag)

    @property
    def first_order_timescales(self) -> Array:
        return convert_gaps_to_timescales(self.first_order_gaps[:, 1:], self.lag)

    def __repr__(self) -> str:
        values, modes = map(format_count, self.exact_gaps.shape, ("value", "mode"), strict=True)
        return f"<EditSweep of {modes} at {values} from {self.values[0]:.3g} to {self.values[-1]:.3g}>"


def compute_edit_sweep(
    model: ModelLike, edit: SweepableEdit, values: ArrayLike | None = None, *, k: int = 10
) -> EditSweep:
    """Solve the model exactly and to first order at each magnitude of one edit.

    Parameters
    ----------
    model : MarkovModel
    edit : SetEntry, ScaleExits, ShiftFreeEnergy or AddNoise
        Each value replaces its `probability`, `factor` or `delta_kt`, or multiplies the `mean` and `std` of noise.
    values : (m,) array, optional
        By default, 41 values that cover the edit's useful range.
    k : int, default 10
        The number of modes, at least 2.

    Returns
    -------
    EditSweep
        `.values` (m,), `.exact_timescales` and `.first_order_timescales` (m, k − 1) in frames, and `.vector_changes`
        (m, k). The row of an edit that is impossible for this model is NaN.

    Raises
    ------
    InputError
        If a value is invalid for every model, such as a probability above 1 or a negative factor.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]])
    >>> sweep = engine.compute_edit_sweep(model, engine.ScaleExits(0, 1.0), [0.5, 1, 20])
    >>> sweep.exact_timescales[:, 0].round(2).tolist()
    [3.48, 2.8, nan]
    """
    base = as_model(model)
    grid = build_sweep_grid(base, edit)  # which also checks the edit's type and states
    if getattr(edit, "keep_detailed_balance", False):
        require_detailed_balance(base)
    requested = np.asarray(grid.values if values is None else values, dtype=object)
    if requested.ndim != 1 or not requested.size or not all(map(is_finite_number, requested)):
        raise InputError(f"`values` must be a nonempty sequence of finite numbers, not {values!r:.80}.")
    for value in [grid.reference_value] if values is None else requested:
        _with_magnitude(edit, float(value)).validate_parameters()
    spectrum = compute_decaying_spectrum(base, k)
    return run_to_completion(iter_edit_sweep(base, base, spectrum, edit, tuple(map(float, requested))))


def build_sweep_grid(model: MarkovModel, edit: SweepableEdit) -> SweepGrid:
    match edit:
        case SetEntry():
            return _build_entry_grid(model, edit)
        case ScaleExits():
            exit_probability = model.exit_probabilities[model.get_indices([edit.state])[0]]
            return SweepGrid(np.geomspace(0.01, 1 / max(exit_probability, 0.01), N_SWEEP_POINTS), 1, True)
        case ShiftFreeEnergy():
            model.get_indices([edit.state])
            return SweepGrid(np.linspace(-_MAX_SHIFT_KT, _MAX_SHIFT_KT, N_SWEEP_POINTS), 0, False)
        case AddNoise():
            return SweepGrid(np.geomspace(0.01, 100, N_SWEEP_POINTS), 1, True)
    raise InputError(f"`edit` must be a SetEntry, ScaleExits, ShiftFreeEnergy or AddNoise, not {edit!r}.")


def iter_edit_sweep(
    model: MarkovModel, base: MarkovModel, spectrum: Spectrum, edit: SweepableEdit, values: tuple[float, ...]
) -> Iterator[EditSweep]:
    """Yield partial sweeps, the last one complete.

    The edit is applied to `model` at each of `values` separately, and measured against `base` and its `spectrum`.
    """
    edits = [_with_magnitude(edit, value) for value in values]
    results = np.full((3, len(edits), len(spectrum.gaps)), np.nan, dtype=complex)
    update_interval = max(1, _STATES_PER_UPDATE // base.n_states)
    for n_completed, result in enumerate(map_in_threads(_solve_edit, edits, model, base, spectrum), start=1):
        report_progress("Sweeping", n_completed / len(edits))
        results[:, n_completed - 1] = result
        if n_completed % update_interval == 0 or n_completed == len(edits):
            exact, first_order, vector_changes = results.copy()
            yield EditSweep(np.array(values), exact, first_order, vector_changes.real, spectrum.lag, n_completed)


def _build_entry_grid(model: MarkovModel, edit: SetEntry) -> SweepGrid:
    row, column = model.get_indices([edit.source, edit.target]).tolist()
    current, upper = float(model.transitions[row, column]), _MAX_PROBABILITY
    if edit.keep_detailed_balance and model.reversible:
        upper = min(upper, compute_max_balanced_entry(model, row, column)) or upper
    if current < _MIN_LINEAR_PROBABILITY:
        return SweepGrid(np.geomspace((current or upper / 1000) / 100, upper, N_SWEEP_POINTS), current, True)
    return SweepGrid(np.linspace(0.01, upper, N_SWEEP_POINTS), current, False)


def _with_magnitude(edit: SweepableEdit, value: float) -> ModelEdit:
    match edit:
        case SetEntry():
            return replace(edit, probability=value)
        case ScaleExits():
            return replace(edit, factor=value)
        case ShiftFreeEnergy():
            return replace(edit, delta_kt=value)
        case AddNoise():
            return replace(edit, mean=edit.mean * value, std=edit.std * value)


def _solve_edit(edit: ModelEdit, model: MarkovModel, base: MarkovModel, spectrum: Spectrum) -> Array | float:
    """Return the exact gaps, the first-order gaps and the vector changes as rows, or NaN for an impossible edit."""
    try:
        edited = edit.apply_to_model(model, base)
        tracked = track_modes(edited, spectrum)
    except InputError:
        return np.nan
    vector_changes = ModeChanges.from_spectra(spectrum, tracked).vector_norms
    return np.array([tracked.gaps, compute_first_order_gaps(base, edited, spectrum), vector_changes])
