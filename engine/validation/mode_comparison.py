"""The correspondence between two models: of their states by label, and of their modes by overlap."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array, Matrix, extract_submatrix, to_sparse
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_count
from engine.core.labels import Label, summarize_labels
from engine.core.notes import Note, Severity
from engine.models.kinetic_model import KineticModel
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import Spectrum

MIN_MODE_OVERLAP = 0.5  # for two modes to count as the same process
_MAX_MATRIX_POWER_STATES = 2000  # A common lag needs dense matrix powers.
_MAX_COMMON_LAG_STEPS = 10_000  # of the shorter lag
_MAX_LONGER_LAG_STEPS = 10  # of the longer lag
_GAP_TOLERANCE = 1e-10  # relative; closer gaps differ only by rounding


@dataclass(frozen=True, eq=False)
class StateMatching:
    """The states that two models share, in the order of the first. Each pair is indexed by model, 0 or 1."""

    labels: Array
    indices: tuple[Array, Array]  # of the shared states
    unmatched: tuple[Array, Array]  # the labels that the other model lacks

    @property
    def notes(self) -> list[Note]:
        return [
            Note(
                "unmatched_states",
                f"Only the {ordinal} model has {format_count(len(labels), 'state')} "
                f"({summarize_labels(labels, limit=8)}), which the comparison of populations and modes leaves out.",
                Severity.WARNING,
            )
            for ordinal, labels in zip(("first", "second"), self.unmatched, strict=True)
            if len(labels)
        ]

    def select_shared(self, labels: tuple[Label, ...]) -> tuple[Label, ...]:
        return tuple(self.labels[np.isin(self.labels, labels)].tolist())


@dataclass(frozen=True, eq=False)
class EntryContributions:
    """The matrix entries that contribute most to the change in one eigenvalue, in descending order of magnitude."""

    steps: int  # the common lag, in lags of the first model
    origins: Array  # labels
    targets: Array
    probabilities: tuple[Array, Array]  # in each model, at the common lag
    fractions: Array  # of the change; negative for an entry that opposes it


@dataclass(frozen=True, eq=False)
class ModeComparison:
    """The slow modes of two models on their shared states. Modes are numbered from 1."""

    matching: StateMatching
    models: tuple[MarkovModel, MarkovModel]
    spectra: tuple[Spectrum, Spectrum]
    lag_ratio: float = 1.0  # the second model's lag time over the first's

    def __post_init__(self) -> None:
        if len(self.matching.labels) < 2:
            raise MissingDataError("Modes can be compared only on two or more shared states.")

    @cached_property
    def shapes(self) -> list[Array]:
        """For each model, (shared states, modes): √π times the right eigenvectors, normalized.

        They are orthogonal for a reversible model whose states are all shared.
        """
        vectors = [
            (np.sqrt(spectrum.left[0].real.clip(0))[:, None] * spectrum.right[:, 1:])[indices]
            for spectrum, indices in zip(self.spectra, self.matching.indices, strict=True)
        ]
        return [columns / np.linalg.norm(columns, axis=0).clip(1e-300) for columns in vectors]

    @cached_property
    def overlaps(self) -> Array:
        """The absolute cosine between each mode of the first model (rows) and each mode of the second (columns)."""
        return np.abs(self.shapes[0].conj().T @ self.shapes[1]).clip(0, 1)

    def find_counterpart(self, mode: int) -> tuple[int, float]:
        """Return the second model's mode that best matches `mode` of the first, and their overlap."""
        if require_integer(mode, "mode", 1) > len(self.overlaps):
            raise InputError(f"mode must be at most {len(self.overlaps)}, the number of compared modes, not {mode}.")
        overlaps = self.overlaps[int(mode) - 1]
        return int(overlaps.argmax()) + 1, float(overlaps.max())

    def align_shapes(self, mode: int) -> tuple[Array, Array]:
        """Return the real parts of the shapes of `mode` and of its counterpart, with the latter's phase aligned."""
        first, second = self.shapes[0][:, mode - 1], self.shapes[1][:, self.find_counterpart(mode)[0] - 1]
        return first.real, (second * np.exp(1j * np.angle(np.vdot(second, first)))).real

    def decompose_eigenvalue_change(self, mode: int = 1, max_entries: int = 20) -> EntryContributions:
        """Split λ₂ − λ₁ = e₁ (T₂ − T₁) g₂ / (e₁·g₂) by entry. This is exact if the models share all their states.

        Rows sum to 1, so entry (i, j), with its compensation on the diagonal, contributes
        e₁[i] ΔT[i, j] (g₂[j] − g₂[i]). Models of different lags are first raised to a common lag.
        """
        counterpart, overlap = self.find_counterpart(mode)
        if overlap < MIN_MODE_OVERLAP:
            raise MissingDataError(f"Mode {mode} has no counterpart among the other model's slow modes.")
        indices, labels = self.matching.indices, self.matching.labels
        steps = _find_common_lag_steps(self.lag_ratio, max(model.n_states for model in self.models))
        first, second = (
            to_sparse(extract_submatrix(_compute_matrix_power(model, power), shared))
            for model, power, shared in zip(self.models, steps, indices, strict=True)
        )
        first_gap = _compute_gap_after(self.spectra[0].gaps[mode], steps[0])
        gap_change = first_gap - _compute_gap_after(self.spectra[1].gaps[counterpart], steps[1])
        if abs(gap_change) <= _GAP_TOLERANCE * abs(first_gap):
            raise MissingDataError(f"Mode {mode} decays alike in both models, so there is no difference to explain.")
        left, right = self.spectra[0].left[mode, indices[0]], self.spectra[1].right[indices[1], counterpart]
        difference = (second - first).tocoo()
        terms = left[difference.row] * difference.data * (right[difference.col] - right[difference.row])
        fractions = (terms / ((left @ right) * gap_change)).real
        largest = np.argsort(-np.abs(fractions))[: min(max_entries, np.count_nonzero(fractions))]
        if not len(largest):
            raise MissingDataError(
                "The entries among the shared states are equal. The difference lies in the other states."
            )
        rows, columns = difference.row[largest], difference.col[largest]
        probabilities = first[rows, columns], second[rows, columns]
        return EntryContributions(steps[0], labels[rows], labels[columns], probabilities, fractions[largest])


def match_states(first: KineticModel, second: KineticModel) -> StateMatching:
    """Match states by their labels as text. Raises MissingDataError if none match."""
    names = first.labels.astype(str), second.labels.astype(str)
    _, first_indices, second_indices = np.intersect1d(*names, assume_unique=True, return_indices=True)
    if not len(first_indices):
        label_lists = " and ".join(summarize_labels(model.labels, limit=4) for model in (first, second))
        raise MissingDataError(f"The two models have no state in common: their labels are {label_lists}.")
    indices = np.sort(first_indices), second_indices[np.argsort(first_indices)]
    unmatched = np.delete(first.labels, indices[0]), np.delete(second.labels, indices[1])
    return StateMatching(first.labels[indices[0]], indices, unmatched)


def _find_common_lag_steps(lag_ratio: float, state_count: int) -> tuple[int, int]:
    """Return the least numbers of steps of the first and of the second model that span the same time."""
    ratio = Fraction(lag_ratio).limit_denominator(_MAX_COMMON_LAG_STEPS)
    if abs(ratio - lag_ratio) > 1e-6 * lag_ratio or min(ratio.numerator, ratio.denominator) > _MAX_LONGER_LAG_STEPS:
        raise MissingDataError(
            "Entries can be compared only at one lag, and these two lags have no small common multiple."
        )
    if ratio != 1 and state_count > _MAX_MATRIX_POWER_STATES:
        raise MissingDataError(
            f"Past {_MAX_MATRIX_POWER_STATES:,} states, entries are compared only at equal lags. Give `lag`."
        )
    return ratio.numerator, ratio.denominator


def _compute_matrix_power(model: MarkovModel, steps: int) -> Matrix:
    return model.transitions if steps == 1 else np.linalg.matrix_power(model.dense, steps)


def _compute_gap_after(gap: complex, steps: int) -> complex:
    """Return 1 − λ^steps from the gap 1 − λ, as a geometric sum that avoids cancellation."""
    return complex(gap * ((1 - gap) ** np.arange(steps)).sum())
