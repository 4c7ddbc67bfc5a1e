"""The noise of Weber and Pande: Gaussian counts added to random entries of the count matrix.

A noise edit is saved as its seed, so the sequence of calls to the random generator is part of the model file format.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from msgspec import field

from engine.core.arrays import Array, Matrix, sum_rows, to_dense
from engine.core.errors import InputError
from engine.core.parallel import create_task_rng
from engine.models.markov_model import MarkovModel
from engine.perturbation.edit import ModelEdit, require_detailed_balance
from engine.perturbation.matrix_entries import add_to_entries, get_entries, is_disconnected_by_removal, scale_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ASSUMED_COUNTS_PER_STATE = 1000  # for a model without counts
MAX_UNCAPPED_STATES = 2000  # above this, a draw perturbs at most as many entries as the model has nonzeros
_MAX_SPARSE_DENSITY = 0.3  # a noisy matrix with a larger fraction of nonzeros is stored dense


class AddNoise(ModelEdit, frozen=True, tag="noise"):
    """Add N(mean, std²) counts to random entries of diag(c) T, clip the sums at 0 and renormalize the rows.

    c holds the sliding row counts of the unedited model, so zero noise changes nothing under either estimator. If
    clipping would empty a row or disconnect the model, the clipped entries keep their old values.

    Parameters
    ----------
    seed, draw_index : int, default 0
        Each pair of nonnegative values gives an independent, reproducible draw.
    mean, std : float, default 5 and 3
        Of the counts added to each perturbed entry.
    percent : float, optional
        The percentage of all n² entries to perturb. By default 1, or 5 under 100 states. Above 2,000 states, no more
        entries are perturbed than the model has nonzeros.
    total_counts : float, optional
        For a model without counts, the total to assume: c is this times π, and at least 1. By default 1,000 per state.
    keep_detailed_balance : bool, default False
        Take c as the total times π, and split each amount equally between (i, j) and (j, i).

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.75, 0.25], [0.25, 0.75]])
    >>> noise = engine.AddNoise(mean=2, std=0, percent=100, total_counts=8)
    >>> engine.apply_edit(model, noise).dense.round(3).tolist()
    [[0.625, 0.375], [0.375, 0.625]]
    """

    seed: int = 0
    draw_index: int = field(default=0, name="draw")
    mean: float = 5.0
    std: float = field(default=3.0, name="spread")
    percent: float | None = None
    total_counts: float | None = field(default=None, name="total")
    keep_detailed_balance: bool = field(default=False, name="balanced")

    def format_description(self) -> str:
        prefix = "balanced " if self.keep_detailed_balance else ""
        return f"{prefix}noise N({self.mean:g}, {self.std:g}²), draw {self.draw_index + 1}"

    def apply_to_model(self, model: MarkovModel, base: MarkovModel) -> MarkovModel:
        return self.draw_sample(model, base).model

    def count_perturbed_entries(self, base: MarkovModel) -> int:
        """Return the number of entries that a draw perturbs, capped on a large model so that it stays sparse."""
        n = base.n_states
        requested_count = max(1, round(n * n * (self.percent or get_default_noise_percent(n)) / 100))
        return requested_count if n <= MAX_UNCAPPED_STATES else min(requested_count, int(base.sparse.nnz))

    def draw_sample(self, model: MarkovModel, base: MarkovModel) -> NoiseSample:
        """Return the noisy model together with the sparse update that produced it."""
        self.validate_parameters()
        row_counts = compute_row_counts(base, self.total_counts)
        if self.keep_detailed_balance:
            require_detailed_balance(model)
            row_counts = row_counts.sum() * model.stationary
        rows, columns, added_counts = self._draw_counts(base)
        amounts, transitions = _add_with_clipping(model, rows, columns, added_counts / row_counts[rows])
        row_scales = np.ones(model.n_states)
        row_scales[rows] = 1 / sum_rows(transitions)[rows]
        scale_rows(transitions, row_scales)
        if model.n_states <= MAX_UNCAPPED_STATES and transitions.size / model.n_states**2 > _MAX_SPARSE_DENSITY:
            transitions = to_dense(transitions)
        if self.keep_detailed_balance:
            weights = row_counts / row_scales
            edited = model.with_transitions(transitions, stationary=weights / weights.sum(), reversible=True)
        else:
            edited = model.with_transitions(transitions)
        return NoiseSample(rows, columns, amounts, row_scales, edited)

    def validate_parameters(self) -> None:
        for name in ("seed", "draw_index", "std", "total_counts"):
            if not 0 <= (getattr(self, name) or 0) < np.inf:
                raise InputError(f"The noise's {name} must be finite and not negative, not {getattr(self, name)!r}.")
        if not -np.inf < self.mean < np.inf:
            raise InputError(f"The noise's mean must be finite, not {self.mean!r}.")
        if not 0 <= (self.percent or 0) <= 100:
            raise InputError(f"The noise's percent must be from 0 to 100, not {self.percent!r}.")

    def _draw_counts(self, base: MarkovModel) -> tuple[Array, Array, Array]:
        """Return the rows and columns of the perturbed entries in row-major order, and the counts added to each."""
        n, rng = base.n_states, create_task_rng(self.seed, self.draw_index)
        flat_indices = np.sort(rng.choice(n * n, self.count_perturbed_entries(base), replace=False, shuffle=False))
        counts: Array = rng.normal(self.mean, self.std, len(flat_indices))
        if self.keep_detailed_balance:
            transposed_indices = flat_indices % n * n + flat_indices // n
            flat_indices, inverse = np.unique(np.concatenate([flat_indices, transposed_indices]), return_inverse=True)
            counts = np.bincount(inverse, np.tile(counts / 2, 2))
        return flat_indices // n, flat_indices % n, counts


@dataclass(frozen=True)
class NoiseSample:
    """One draw. `model` has the transition matrix diag(`row_scales`) (T + `additions`)."""

    rows: Array
    columns: Array
    amounts: Array
    row_scales: Array
    model: MarkovModel

    @cached_property
    def additions(self) -> csr_array:
        """The sparse matrix with `amounts` at (`rows`, `columns`)."""
        from scipy.sparse import csr_array

        n = len(self.row_scales)
        return csr_array((self.amounts, self.columns, np.searchsorted(self.rows, np.arange(n + 1))), (n, n))


def compute_row_counts(base: MarkovModel, total_counts: float | None = None) -> Array:
    """Return the sliding counts out of each state. For a model without counts: `total_counts` times π, at least 1."""
    if base.counts is None:
        return np.maximum((total_counts or ASSUMED_COUNTS_PER_STATE * base.n_states) * base.stationary, 1.0)
    row_counts = sum_rows(base.counts.matrix)
    return np.where(row_counts > 0, row_counts, 1.0)


def get_default_noise_percent(n_states: int) -> float:
    return 5.0 if n_states < 100 else 1.0


def _add_with_clipping(model: MarkovModel, rows: Array, columns: Array, amounts: Array) -> tuple[Array, Matrix]:
    """Return the amounts actually added and the resulting matrix, with the sums clipped at 0.

    If clipping would empty a row or disconnect the model, the clipped entries keep their old values.
    """
    negative = np.flatnonzero(amounts < 0)
    old_values = get_entries(model.transitions, rows[negative], columns[negative])
    removed = negative[(old_values > 0) & (old_values <= -amounts[negative])]
    amounts[negative] = np.maximum(amounts[negative], -old_values)
    transitions = add_to_entries(model.transitions, rows, columns, amounts)
    if not len(removed):
        return amounts, transitions
    has_empty_row = not sum_rows(transitions[rows[removed]]).all()
    if has_empty_row or is_disconnected_by_removal(model, transitions, rows[removed], columns[removed]):
        amounts[removed] = 0
        transitions = add_to_entries(model.transitions, rows, columns, amounts)
    return amounts, transitions
