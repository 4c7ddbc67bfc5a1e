"""The mean and standard deviation of the changes in eigenvalues and timescales over independent draws of noise."""

from collections.abc import Iterable, Iterator
from copy import replace
from dataclasses import dataclass

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.blas import iterate_with_single_blas_thread
from engine.core.errors import InputError
from engine.core.formatting import format_count, format_numbers
from engine.core.parallel import map_tasks
from engine.core.progress import report_progress, run_to_completion
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.spectrum import Eigenvalues, Spectrum, eigenspectrum
from engine.perturbation.ensemble_solvers import (
    MAX_FILTERED_MODES,
    MIN_FILTERED_STATES,
    FilteredSubspaceSolver,
    compute_stacked_exact_gaps,
    compute_stacked_first_order_gaps,
    stack_generators,
)
from engine.perturbation.first_order import (
    ComparedValues,
    compute_decaying_spectrum,
    compute_first_order_gaps,
    convert_gaps_to_timescales,
)
from engine.perturbation.mode_tracking import compute_relative_change, track_modes
from engine.perturbation.noise import AddNoise, NoiseSample

DEFAULT_REPEATS = 1000
MAX_STATES_FOR_ALL_MODES = 1200  # above this, first order covers only the modes that are solved exactly
_STATES_PER_BATCH = 5000  # a batch has about this many states, summed over its draws
_MAX_DRAWS_PER_BATCH = 125

type _SolvedSample = tuple[NoiseSample, Array, Array | None]  # with its first-order gaps, and its exact gaps if found


@dataclass(frozen=True, eq=False, repr=False)
class RunningMoments:
    """The `mean` and `std` over draws for each mode, kept as running sums. Values that are not finite are skipped."""

    count: Array
    total: Array
    sum_of_squares: Array

    @classmethod
    def from_samples(cls, samples: Array) -> RunningMoments:
        is_finite = np.isfinite(samples)
        samples = np.where(is_finite, samples, 0)
        return cls(is_finite.sum(axis=0), samples.sum(axis=0), (np.abs(samples) ** 2).sum(axis=0))

    def __repr__(self) -> str:
        return f"<RunningMoments: mean {format_numbers(self.mean)}, std {format_numbers(self.std)}>"

    def __add__(self, other: RunningMoments) -> RunningMoments:
        return RunningMoments(
            self.count + other.count, self.total + other.total, self.sum_of_squares + other.sum_of_squares
        )

    @property
    def mean(self) -> Array:
        return self.total * self._reciprocal_count

    @property
    def std(self) -> Array:
        return np.sqrt(np.maximum(self.sum_of_squares * self._reciprocal_count - np.abs(self.mean) ** 2, 0))

    @property
    def _reciprocal_count(self) -> Array:
        return 1 / np.where(self.count, self.count, np.nan)


@dataclass(frozen=True, eq=False, repr=False)
class SpectrumChanges:
    """For each mode from 0, the moments of δλ, of the timescale in frames, and of that timescale's relative change."""

    eigenvalue_shifts: RunningMoments
    timescales: RunningMoments
    timescale_changes: RunningMoments

    @classmethod
    def from_gaps(cls, gaps: Array, base: Eigenvalues) -> SpectrumChanges:
        """`gaps` has the shape (draws, modes of `base`)."""
        timescales = convert_gaps_to_timescales(gaps, base.lag)
        changes = compute_relative_change(timescales, convert_gaps_to_timescales(base.gaps, base.lag))
        return cls(*map(RunningMoments.from_samples, (base.gaps - gaps, timescales, changes)))

    def __repr__(self) -> str:
        return (
            f"<SpectrumChanges of {format_count(len(self.timescales.count), 'mode')}; {self.format_slowest_change()}>"
        )

    def format_slowest_change(self) -> str:
        return f"timescale 1 changes by {self.timescale_changes.mean[1]:+.1%} ± {self.timescale_changes.std[1]:.1%}"

    def __add__(self, other: SpectrumChanges) -> SpectrumChanges:
        return SpectrumChanges(
            self.eigenvalue_shifts + other.eigenvalue_shifts,
            self.timescales + other.timescales,
            self.timescale_changes + other.timescale_changes,
        )


@dataclass(frozen=True, eq=False, repr=False)
class NoiseEnsemble:
    """The result of `compute_noise_ensemble`.

    Attributes
    ----------
    n_draws : int
    exact, first_order : SpectrumChanges
        `.eigenvalue_shifts`, `.timescales` (frames) and `.timescale_changes` (relative), each with `.mean` and `.std`
        by mode from 0. `exact` covers k modes; `first_order` covers all modes up to 1,200 states, and k above that.
    base_gaps, base_timescales : arrays
        1 − λ and the timescale in frames of the base's modes that `first_order` covers, from mode 0.
    mean_gaps, mean_timescales : ComparedValues
        `.base`, and the means `.first_order` and `.exact`: (k,) from mode 0, and (k − 1,) in frames from mode 1.
    """

    n_draws: int
    base_gaps: Array
    lag: int
    first_order: SpectrumChanges
    exact: SpectrumChanges

    @property
    def n_exact_modes(self) -> int:
        return len(self.exact.eigenvalue_shifts.count)

    @property
    def base_timescales(self) -> Array:
        return convert_gaps_to_timescales(self.base_gaps, self.lag)

    @property
    def mean_gaps(self) -> ComparedValues:
        k, base = self.n_exact_modes, self.base_gaps[: self.n_exact_modes]
        return ComparedValues(
            base, base - self.first_order.eigenvalue_shifts.mean[:k], base - self.exact.eigenvalue_shifts.mean
        )

    @property
    def mean_timescales(self) -> ComparedValues:
        means = ComparedValues(self.base_timescales, self.first_order.timescales.mean, self.exact.timescales.mean)
        return means.map_values(lambda values: values[1 : self.n_exact_modes])

    def __repr__(self) -> str:
        return f"<NoiseEnsemble of {format_count(self.n_draws, 'draw')}; {self.exact.format_slowest_change()}>"


def compute_noise_ensemble(
    model: ModelLike, noise: AddNoise | None = None, *, repeats: int = DEFAULT_REPEATS, k: int = 10
) -> NoiseEnsemble:
    """Compute how the eigenvalues and timescales change over independent draws of noise (Weber and Pande, Fig. S1).

    Parameters
    ----------
    model : MarkovModel
    noise : AddNoise, default AddNoise()
        The first draw. Later draws take the following values of `draw_index`.
    repeats : int, default 1000
        The number of draws.
    k : int, default 10
        The number of modes to solve exactly in each draw, at least 2.

    Returns
    -------
    NoiseEnsemble
        `.exact` and `.first_order` each hold `.eigenvalue_shifts`, `.timescales` (frames) and `.timescale_changes`
        (relative), with `.mean` and `.std` by mode from 0. A draw without a finite timescale is left out of that mean.

    Examples
    --------
    >>> import engine
    >>> engine.compute_noise_ensemble(engine.load("demo:toy"), engine.AddNoise(seed=1), repeats=100)
    <NoiseEnsemble of 100 draws; timescale 1 changes by -12.4% ± 8.3%>
    """
    base, noise = as_model(model), AddNoise() if noise is None else noise
    if not isinstance(noise, AddNoise):
        raise InputError(f"`noise` must be an AddNoise, not {noise!r}.")
    repeats = require_integer(repeats, "`repeats`", 1)
    return run_to_completion(iter_noise_ensemble(base, base, compute_decaying_spectrum(base, k), noise, repeats))


def iter_noise_ensemble(
    model: MarkovModel, base: MarkovModel, tracked: Spectrum, noise: AddNoise, repeats: int
) -> Iterator[NoiseEnsemble]:
    """Yield the ensemble so far after each batch of draws.

    Each draw is applied to `model` and measured against `base`, whose `tracked` modes are solved exactly.
    """
    n = base.n_states
    full = _extend_to_all_modes(base, tracked) if n <= MAX_STATES_FOR_ALL_MODES else tracked
    solver: _StackedSolver | _SequentialSolver
    if n < MIN_FILTERED_STATES:
        solver = _StackedSolver(base, full, tracked)
    else:
        solver = _SequentialSolver(model, base, full, tracked)
    if n <= MAX_STATES_FOR_ALL_MODES:  # at this size, adding a draw to a dense matrix is faster
        model = model.with_transitions(model.dense, model.stationary, model.reversible)
    batch_size = max(1, min(_MAX_DRAWS_PER_BATCH, _STATES_PER_BATCH // n))
    batches = [range(start, min(start + batch_size, repeats)) for start in range(0, repeats, batch_size)]
    # The eigenvectors of `full` reach the workers once, inside `solver`.
    shared = model, base, tracked, Eigenvalues(full.gaps, full.lag), noise, solver
    results = iterate_with_single_blas_thread(map_tasks(_solve_batch, batches, *shared))
    ensemble = None
    for batch, (first_order, exact) in zip(batches, results, strict=True):
        if ensemble:
            first_order, exact = ensemble.first_order + first_order, ensemble.exact + exact
        ensemble = NoiseEnsemble(batch.stop, full.gaps, full.lag, first_order, exact)
        yield ensemble
        report_progress("Drawing noise", batch.stop / repeats)


def _extend_to_all_modes(base: MarkovModel, tracked: Spectrum) -> Spectrum:
    """Append the remaining modes. The given ones are kept, since a new solve could rotate a degenerate pair."""
    k = len(tracked.gaps)
    if k == base.n_states:
        return tracked
    full = eigenspectrum(base, base.n_states)
    return Spectrum(
        np.concatenate([tracked.gaps, full.gaps[k:]]),
        tracked.lag,
        np.vstack([tracked.left, full.left[k:]]),
        np.hstack([tracked.right, full.right[:, k:]]),
    )


@dataclass(frozen=True, eq=False)
class _StackedSolver:
    """For a small model: solves all draws of a batch at once."""

    base: MarkovModel
    full: Spectrum
    tracked: Spectrum

    def solve_samples(self, samples: Iterable[NoiseSample]) -> Iterator[_SolvedSample]:
        batch = list(samples)
        stack = stack_generators([sample.model for sample in batch])
        first_order_gaps = compute_stacked_first_order_gaps(stack, self.base, self.full)
        return zip(batch, first_order_gaps, compute_stacked_exact_gaps(stack, self.tracked), strict=True)


class _SequentialSolver:
    """For a larger model: solves one draw at a time. The cost of first order scales with the perturbed entries."""

    def __init__(self, model: MarkovModel, base: MarkovModel, full: Spectrum, tracked: Spectrum) -> None:
        self._noiseless_gaps = compute_first_order_gaps(base, model, full)
        self._left, self._right = np.ascontiguousarray(full.left.T), np.ascontiguousarray(full.right)
        self._row_terms = self._left * (model.transitions @ self._right)  # each row's term in e T g, for each mode
        can_filter = base.n_states <= MAX_STATES_FOR_ALL_MODES and 1 < len(tracked.gaps) <= MAX_FILTERED_MODES
        self._exact_solver = FilteredSubspaceSolver(model, full, tracked) if can_filter else None

    def solve_samples(self, samples: Iterable[NoiseSample]) -> Iterator[_SolvedSample]:
        for sample in samples:
            exact_gaps = self._exact_solver.compute_gaps(sample) if self._exact_solver else None
            yield sample, self._predict_gaps(sample), exact_gaps

    def _predict_gaps(self, sample: NoiseSample) -> Array:
        added_terms = (sample.additions @ self._right.view(float)).view(self._right.dtype)
        added_terms *= self._left
        shifts = (sample.row_scales - 1) @ self._row_terms + sample.row_scales @ added_terms
        shifts[0] = 0
        return self._noiseless_gaps - shifts


def _solve_batch(
    batch: range,
    model: MarkovModel,
    base: MarkovModel,
    tracked: Spectrum,
    full: Eigenvalues,
    noise: AddNoise,
    solver: _StackedSolver | _SequentialSolver,
) -> tuple[SpectrumChanges, SpectrumChanges]:
    """Return the first-order and the exact changes over the draws in `batch`."""
    samples = (replace(noise, draw_index=noise.draw_index + offset).draw_sample(model, base) for offset in batch)
    first_order, exact = [], []
    for sample, first_order_gaps, exact_gaps in solver.solve_samples(samples):
        first_order.append(first_order_gaps)
        exact.append(track_modes(sample.model, tracked).gaps if exact_gaps is None else exact_gaps)
    return SpectrumChanges.from_gaps(np.array(first_order), full), SpectrumChanges.from_gaps(np.array(exact), tracked)
