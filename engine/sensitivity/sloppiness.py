"""Sloppiness: a summary of all n² sensitivities, the expected deviation, and a robustness verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from engine.core.arguments import is_finite_number
from engine.core.arrays import Array, sum_rows
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_count
from engine.core.labels import Label, StateSet
from engine.linalg.blocked import map_row_blocks
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.spectrum import Spectrum, eigenspectrum
from engine.perturbation.noise import compute_row_counts
from engine.sensitivity.derivatives import Derivatives, SensitivityBlock
from engine.sensitivity.observables import (
    BLOCK_ROWS,
    SENSITIVITY_TASK,
    KineticObservable,
    ObservableKind,
    build_observable,
    check_sensitivity_size,
    compute_derivatives,
)

PROBABILITY_STEP = 0.01  # Δp in Eq. 8 of Weber and Pande
FRAGILITY_THRESHOLD = 0.01  # on the expected squared deviation, so a relative change of 10%
MIXING_THRESHOLD = 0.02  # a mode mixes with another whose eigenvalue is within this fraction of 1 − λ
NEIGHBOR_MODES = 2  # computed beyond a mode so that its nearest eigenvalue is known, even in a conjugate pair
N_LISTED_ENTRIES = 50
LEVELS_PER_DECADE = 20  # the resolution at which the distribution of sensitivities is stored
MAX_MAP_SIZE = 1000  # a larger sensitivity matrix is max-pooled to at most this many rows
ENTRY_DTYPE = np.dtype([("row", int), ("column", int), ("probability", float), ("value", float)])
_MIN_EXPONENT = -324  # of a double, in base 10
_MAX_DEVIATION_ERROR = 0.01  # the expected deviation is NaN if rounding may exceed this fraction of it
_MIN_SEARCHED_MODES = 10  # searched for the nearest eigenvalue


@dataclass(frozen=True, eq=False, repr=False)
class SensitivitySummary:
    """Statistics of the sensitivity matrix. Entry lists have ENTRY_DTYPE, and hold only resolved, nonzero values."""

    stiffest: Array
    stiffest_observed: Array  # among the entries with p_ij > 0
    sloppiest: Array  # at most one entry
    level_counts: Array  # a histogram of the values, with LEVELS_PER_DECADE logarithmic bins
    row_sums: Array
    row_sum_errors: Array
    row_variances: Array  # q_i, the variance over row i of the unconstrained partial derivatives
    n_undefined: int
    n_unresolved: int

    def __repr__(self) -> str:
        return f"<SensitivitySummary of {format_count(len(self.row_sums), 'state')}: {self.decades:.1f} decades>"

    @property
    def decades(self) -> float:
        """log10 of the ratio between the largest and the smallest resolved, nonzero value."""
        if not len(self.stiffest):
            return np.nan
        return float(np.log10(self.stiffest["value"][0]) - np.log10(self.sloppiest["value"][0]))

    @property
    def levels(self) -> tuple[Array, Array]:
        """The centers and the counts of the nonempty bins of `level_counts`."""
        occupied = np.flatnonzero(self.level_counts)
        return 10 ** ((occupied + 0.5) / LEVELS_PER_DECADE + _MIN_EXPONENT), self.level_counts[occupied]

    def compute_histogram(self, bins_per_decade: int) -> tuple[Array, Array]:
        """Return the edges and the counts of a coarser logarithmic histogram."""
        centers, counts = self.levels
        bins = np.floor(np.log10(centers) * bins_per_decade).astype(int)
        return 10 ** (np.arange(bins[0], bins[-1] + 2) / bins_per_decade), np.bincount(bins - bins[0], counts)

    def compute_expected_deviation(self, uncertainties: Array) -> float:
        """Return ⟨δ⟩ = N² Δp² Σ_i (U_i / ΣU) Σ_j λ_sens(i, j). Unresolved values enter at their computed size."""
        total, error = uncertainties @ self.row_sums, uncertainties @ self.row_sum_errors
        if not (error <= _MAX_DEVIATION_ERROR * total and uncertainties.any()):
            return np.nan
        n_perturbed_rows = max(1, round(len(uncertainties) / 10))
        return float((n_perturbed_rows * PROBABILITY_STEP) ** 2 * total / uncertainties.sum())


@dataclass(frozen=True, eq=False)
class SensitivityAnalysis:
    """What is kept from one pass over all n² sensitivities."""

    summary: SensitivitySummary
    derivatives: Derivatives  # evaluates single entries, and windows finer than `pooled_values`
    pooled_values: Array  # the largest resolved value in each square of `pool_size` × `pool_size` entries
    pool_size: int


@dataclass(frozen=True)
class RobustnessVerdict:
    category: Literal["robust", "fragile", "mixed", "unresolved"]
    nearest_mode: int | None = None  # the mode with the nearest eigenvalue
    separation: float = np.nan  # from that eigenvalue, as a fraction of 1 − λ


class EntrySensitivity(NamedTuple):
    """One entry of the transition matrix, by label."""

    source: Label
    target: Label
    probability: float
    sensitivity: float


@dataclass(frozen=True, eq=False, repr=False)
class SloppinessResult:
    """The result of `summarize_sensitivities`.

    Attributes
    ----------
    expected_deviation : float
        As from `compute_expected_deviation`.
    verdict : RobustnessVerdict
        `.category` is "mixed" if another eigenvalue, that of `.nearest_mode`, is within 2% of 1 − λ. Otherwise it is
        "unresolved" if the expected deviation is NaN, "fragile" if that is at least 0.01, and else "robust".
    decades : float
        The span of the resolved, nonzero sensitivities. NaN if there are none.
    stiffest, stiffest_observed : list of EntrySensitivity
        The 50 largest sensitivities in descending order, among all entries and among those with p_ij > 0.
    sloppiest : EntrySensitivity or None
    """

    observable: KineticObservable
    labels: Array
    summary: SensitivitySummary
    expected_deviation: float
    verdict: RobustnessVerdict

    @property
    def decades(self) -> float:
        return self.summary.decades

    @property
    def stiffest(self) -> list[EntrySensitivity]:
        return self.label_entries(self.summary.stiffest)

    @property
    def stiffest_observed(self) -> list[EntrySensitivity]:
        return self.label_entries(self.summary.stiffest_observed)

    @property
    def sloppiest(self) -> EntrySensitivity | None:
        return next(iter(self.label_entries(self.summary.sloppiest)), None)

    def label_entries(self, entries: Array) -> list[EntrySensitivity]:
        """Convert an array of ENTRY_DTYPE, which holds indices, to entries by label."""
        return [
            EntrySensitivity(self.labels[row].item(), self.labels[column].item(), probability, value)
            for row, column, probability, value in entries.tolist()
        ]

    def __repr__(self) -> str:
        return (
            f"<SloppinessResult: {self.verdict.category}, expected deviation {self.expected_deviation:.2g}, "
            f"{self.decades:.1f} decades>"
        )


def summarize_sensitivities(
    model: ModelLike,
    mode: int = 1,
    *,
    observable: ObservableKind = "eigenvector",
    source: StateSet | None = None,
    target: StateSet | None = None,
    total_counts: float | None = None,
) -> SloppinessResult:
    """Summarize how an observable depends on all n² transition probabilities, without storing all the sensitivities.

    Parameters
    ----------
    model, mode, observable, source, target
        As for `sensitivities`.
    total_counts : float, optional
        For a model without counts, the number of transitions to assume. By default 1,000 per state.

    Returns
    -------
    SloppinessResult
        `.expected_deviation`, `.verdict`, `.decades`, and the entries `.stiffest` and `.sloppiest` by label.

    Examples
    --------
    >>> import engine
    >>> result = engine.summarize_sensitivities(engine.load("demo:toy"), mode=1)
    >>> result
    <SloppinessResult: robust, expected deviation 2.5e-05, 4.8 decades>
    >>> result.stiffest[0][:2]
    (2, 1)
    """
    model = as_model(model)
    kinetic_observable = build_observable(model, observable, mode, source, target)
    uncertainties = compute_row_uncertainties(model, compute_effective_counts(model, total_counts))
    check_sensitivity_size(model)
    spectrum = eigenspectrum(model, max(_MIN_SEARCHED_MODES, kinetic_observable.mode + 1 + NEIGHBOR_MODES))
    summary = compute_sensitivity_analysis(model, kinetic_observable, spectrum).summary
    return evaluate_sloppiness(model, kinetic_observable, summary, uncertainties, spectrum.gaps)


def compute_expected_deviation(
    model: ModelLike,
    mode: int = 1,
    *,
    observable: ObservableKind = "eigenvector",
    source: StateSet | None = None,
    target: StateSet | None = None,
    total_counts: float | None = None,
) -> float:
    """Compute ⟨δ⟩, the expected squared change of an observable when a tenth of the rows move by Δp = 0.01.

    ⟨δ⟩ = N² Δp² Σ_i (U_i / ΣU) Σ_j λ_sens(i, j), with N = max(1, round(n/10)), is Eq. 8 of Weber and Pande. We take
    U_i as the Dirichlet variance of row i, so that poorly sampled rows weigh most.

    Parameters
    ----------
    model, mode, observable, source, target, total_counts
        As for `summarize_sensitivities`.

    Returns
    -------
    float
        Dimensionless. NaN if the rounding error may exceed 1% of it.

    Examples
    --------
    >>> import engine
    >>> round(engine.compute_expected_deviation([[0.9, 0.1], [0.1, 0.9]], mode=0), 6)
    0.00125
    """
    return summarize_sensitivities(
        model, mode, observable=observable, source=source, target=target, total_counts=total_counts
    ).expected_deviation


def compute_effective_counts(base: MarkovModel, total_counts: float | None = None) -> Array:
    """Return w_i, the independent transitions out of each state: the sliding counts, which overlap, over the lag."""
    if total_counts is not None and not (is_finite_number(total_counts) and total_counts > 0):
        raise InputError(f"`total_counts` must be a positive number, not {total_counts!r}.")
    return compute_row_counts(base, total_counts) / base.lag


def compute_row_uncertainties(model: MarkovModel, effective_counts: Array) -> Array:
    """Return U_i = (1 − Σ_j p_ij²) / (w_i + 1), the summed variance of a Dirichlet row with w_i samples."""
    exits = model.exit_probabilities
    off_diagonal_squares = sum_rows(model.off_diagonal * model.off_diagonal)
    return np.maximum(exits * (2 - exits) - off_diagonal_squares, 0) / (effective_counts + 1)


def evaluate_sloppiness(
    model: MarkovModel, observable: KineticObservable, summary: SensitivitySummary, uncertainties: Array, gaps: Array
) -> SloppinessResult:
    """Add the expected deviation and the verdict to `summary`. `gaps` must extend NEIGHBOR_MODES past the mode."""
    deviation = summary.compute_expected_deviation(uncertainties)
    return SloppinessResult(
        observable, model.labels, summary, deviation, classify_robustness(observable, deviation, gaps)
    )


def classify_robustness(observable: KineticObservable, expected_deviation: float, gaps: Array) -> RobustnessVerdict:
    mode, nearest_mode, separation = observable.mode, None, np.nan
    if observable.kind != "mfpt" and mode > 0 and gaps[mode]:
        separations = np.abs(gaps - gaps[mode]) / abs(gaps[mode])
        separations[mode] = np.inf
        nearest_mode = int(separations.argmin())
        separation = float(separations[nearest_mode])
    if separation < MIXING_THRESHOLD:
        return RobustnessVerdict("mixed", nearest_mode, separation)
    if np.isnan(expected_deviation):
        return RobustnessVerdict("unresolved", nearest_mode, separation)
    # The change in an eigenvalue is taken relative to 1 − λ. The other observables are relative already.
    threshold = FRAGILITY_THRESHOLD * (abs(gaps[mode]) ** 2 if observable.kind == "eigenvalue" else 1)
    return RobustnessVerdict("robust" if expected_deviation < threshold else "fragile", nearest_mode, separation)


def compute_sensitivity_analysis(
    model: MarkovModel, observable: KineticObservable, spectrum: Spectrum | None = None
) -> SensitivityAnalysis:
    """Evaluate all n² sensitivities in row blocks, and keep their summary and a max-pooled map."""
    derivatives = compute_derivatives(model, observable, spectrum)
    n = model.n_states
    pool_size = -(-n // MAX_MAP_SIZE)

    def process_rows(rows: slice) -> tuple[SensitivitySummary, Array]:
        block = derivatives.compute_block(rows)
        resolved, is_undefined = block.resolved, derivatives.split_rows.remainder_sums[rows] == 0
        pooled = _compute_row_maxima(_compute_row_maxima(resolved, pool_size).T, pool_size).T
        return _summarize_block(block, resolved, rows.start, is_undefined), pooled

    block_size = BLOCK_ROWS // pool_size * pool_size
    summaries, pooled_blocks = zip(*map_row_blocks(SENSITIVITY_TASK, process_rows, n, block_size), strict=True)
    return SensitivityAnalysis(_merge_summaries(summaries), derivatives, np.vstack(pooled_blocks), pool_size)


def iter_sensitivity_summaries(
    model: MarkovModel, observables: tuple[KineticObservable, ...], spectrum: Spectrum
) -> Iterator[tuple[SensitivitySummary | None, ...]]:
    """Yield the summaries so far, with None for an observable without derivatives. One resolvent is held at a time."""
    summaries: tuple[SensitivitySummary | None, ...] = ()
    for observable in observables:
        try:
            summaries += (compute_sensitivity_analysis(model, observable, spectrum).summary,)
        except MissingDataError:
            summaries += (None,)
        yield summaries


def _compute_row_maxima(values: Array, pool_size: int) -> Array:
    """Return the maximum over each group of `pool_size` rows, ignoring NaN."""
    return values if pool_size == 1 else np.fmax.reduceat(values, np.arange(0, len(values), pool_size))


def _summarize_block(
    block: SensitivityBlock, resolved: Array, first_row: int, is_undefined: Array
) -> SensitivitySummary:
    """Summarize complete rows. `is_undefined` marks those with p_ij = 1, which have no variance and so no weight."""
    n = resolved.shape[1]
    flat_indices = np.flatnonzero((resolved > 0) & (resolved < np.inf))
    values, probabilities = resolved.ravel()[flat_indices], block.probabilities.ravel()[flat_indices]

    def build_entries(selection: Array) -> Array:
        entries = np.empty(len(selection), ENTRY_DTYPE)
        entries["row"], entries["column"] = np.divmod(flat_indices[selection] + first_row * n, n)
        entries["probability"], entries["value"] = probabilities[selection], values[selection]
        return entries

    observed = np.flatnonzero(probabilities > 0)
    levels = ((np.log10(values) - _MIN_EXPONENT) * LEVELS_PER_DECADE).astype(np.intp)
    variances = n * n / 2 * np.einsum("ij,ij,ij->i", block.probabilities, (1 - block.probabilities) ** 2, block.values)
    return SensitivitySummary(
        stiffest=build_entries(_find_largest(values)),
        stiffest_observed=build_entries(observed[_find_largest(values[observed])]),
        sloppiest=build_entries(np.array([values.argmin()] if len(values) else [], int)),
        level_counts=np.bincount(levels, minlength=-2 * _MIN_EXPONENT * LEVELS_PER_DECADE),
        row_sums=np.where(is_undefined, 0, block.values.sum(axis=1)),
        row_sum_errors=np.where(is_undefined, 0, block.errors.sum(axis=1)),
        row_variances=np.where(is_undefined, 0, variances),
        n_undefined=int(is_undefined.sum()),
        n_unresolved=int(np.isnan(resolved).sum() - is_undefined.sum()),
    )


def _find_largest(values: Array) -> Array:
    """Return the indices of the N_LISTED_ENTRIES largest values, in any order."""
    if len(values) <= N_LISTED_ENTRIES:
        return np.arange(len(values))
    return np.argpartition(values, -N_LISTED_ENTRIES)[-N_LISTED_ENTRIES:]


def _merge_summaries(summaries: Sequence[SensitivitySummary]) -> SensitivitySummary:
    def sort_descending(entry_lists: list[Array]) -> Array:
        entries = np.concatenate(entry_lists)
        return entries[np.lexsort((entries["column"], entries["row"], -entries["value"]))]

    return SensitivitySummary(
        stiffest=sort_descending([summary.stiffest for summary in summaries])[:N_LISTED_ENTRIES],
        stiffest_observed=sort_descending([summary.stiffest_observed for summary in summaries])[:N_LISTED_ENTRIES],
        sloppiest=sort_descending([summary.sloppiest for summary in summaries])[-1:],
        level_counts=np.sum([summary.level_counts for summary in summaries], axis=0),
        row_sums=np.concatenate([summary.row_sums for summary in summaries]),
        row_sum_errors=np.concatenate([summary.row_sum_errors for summary in summaries]),
        row_variances=np.concatenate([summary.row_variances for summary in summaries]),
        n_undefined=sum(summary.n_undefined for summary in summaries),
        n_unresolved=sum(summary.n_unresolved for summary in summaries),
    )
