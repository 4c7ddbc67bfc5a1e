"""The timescales, populations and rates of two models side by side, with intervals of their ratios."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_count
from engine.core.labels import Label, StateSet
from engine.core.notes import Note, Severity
from engine.data.dataset import Dataset
from engine.estimation.intervals import DEFAULT_SAMPLE_COUNT, Observable, SampleInterval, iter_intervals
from engine.models.kinetic_model import KineticModel
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.mfpt import build_set_masks, mfpt
from engine.models.spectrum import eigenspectrum
from engine.passage.default_sets import find_mode_end_labels
from engine.validation.intervals import IntervalSampler, get_final_interval
from engine.validation.lag_scan import DEFAULT_TIMESCALE_COUNT, compute_padded_timescales
from engine.validation.mode_comparison import ModeComparison, StateMatching, match_states

type ModelPair = tuple[MarkovModel, MarkovModel]
type SetPair = tuple[tuple[Label, ...], tuple[Label, ...]]
# Called as evaluate(observable, *args), for an observable(model, model_index, *args) in which model_index is 0 or 1.
type PairEvaluator = Callable[..., PairedQuantity]


@dataclass(frozen=True, eq=False, repr=False)
class PairedQuantity:
    """A vector of m values in each of two models, and their ratios.

    Attributes
    ----------
    first, second, ratio : (m,) arrays
        `ratio` is `second` over `first`.
    ratio_low, ratio_high : (m,) arrays
        The 95% interval of `ratio`. NaN if neither model can be sampled.
    is_significant : (m,) array of bool
        Whether that interval excludes 1.
    values, low, high : (3, m) arrays
        The estimates and their intervals, in the rows first, second and ratio.

    Examples
    --------
    >>> import engine
    >>> engine.compare_models([[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0.3, 0.7]]).populations
    <PairedQuantity with ratios [1.5 0.5]>
    """

    values: Array
    low: Array
    high: Array

    @classmethod
    def from_estimates(cls, estimates: Sequence[Array], interval: SampleInterval | None) -> PairedQuantity:
        """Combine the values in both models with the result of `iter_paired_intervals`."""
        values = _stack_with_ratio(*estimates)
        undefined = np.full_like(values, np.nan)
        return cls(values, interval.low, interval.high) if interval else cls(values, undefined, undefined)

    def __repr__(self) -> str:
        return f"<PairedQuantity with ratios {np.array2string(self.ratio, precision=3, threshold=10)}>"

    @property
    def first(self) -> Array:
        return self.values[0]

    @property
    def second(self) -> Array:
        return self.values[1]

    @property
    def ratio(self) -> Array:
        return self.values[2]

    @property
    def ratio_low(self) -> Array:
        return self.low[2]

    @property
    def ratio_high(self) -> Array:
        return self.high[2]

    @property
    def is_significant(self) -> Array:
        return (self.ratio_low > 1) | (self.ratio_high < 1)

    def scale_values(self, first_factor: float, factor_ratio: float) -> PairedQuantity:
        """Multiply the first model's values by `first_factor`, and the second's by `factor_ratio` times that."""
        factors = np.array([[first_factor], [first_factor * factor_ratio], [factor_ratio]])
        return PairedQuantity(self.values * factors, self.low * factors, self.high * factors)

    def invert_values(self) -> PairedQuantity:
        with np.errstate(divide="ignore"):
            return PairedQuantity(1 / self.values, 1 / self.high, 1 / self.low)


@dataclass(frozen=True, eq=False, repr=False)
class ModelDifferences:
    """The compared quantities of two models. ModelComparison documents them."""

    timescales: PairedQuantity
    populations: PairedQuantity
    mfpts: PairedQuantity | None
    sets: SetPair

    @property
    def rates(self) -> PairedQuantity | None:
        return self.mfpts.invert_values() if self.mfpts else None

    @property
    def free_energy_change(self) -> Array:
        populations = self.populations
        with np.errstate(divide="ignore"):
            return -np.log([populations.ratio, populations.ratio_high, populations.ratio_low]) + 0.0  # Avoids −0.

    def convert_times(self, frame_time: float, frame_ratio: float) -> ModelDifferences:
        """Convert from frames, given the first model's time per frame and the ratio of the second's to it."""
        mfpts = self.mfpts.scale_values(frame_time, frame_ratio) if self.mfpts else None
        return replace(self, timescales=self.timescales.scale_values(frame_time, frame_ratio), mfpts=mfpts)


@dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(ModelDifferences):
    """The differences between two models that share m states. Times are in frames.

    Attributes
    ----------
    labels : (m,) array
        The shared states, in the first model's order.
    timescales : PairedQuantity
        By rank, from the slowest. `modes` shows whether modes of equal rank are the same process.
    populations : PairedQuantity
        Of the shared states, normalized over them.
    free_energy_change : (3, m) array
        −ln(π₂ / π₁) in kT, and the lower and upper bound of its 95% interval.
    sets : two tuples of labels
        The shared states of the source and of the target.
    mfpts, rates : PairedQuantity or None
        From the source to the target, and back; a rate is 1 / MFPT. None if either set has no shared state.
    modes : ModeComparison
        With `overlaps` (modes, modes), `find_counterpart(mode)` and `decompose_eigenvalue_change(mode)`.
    notes : list of Note
        On unmatched states, unequal lags and edited models.

    Examples
    --------
    >>> import engine
    >>> engine.compare_models([[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0.3, 0.7]])
    <ModelComparison on 2 shared states: the slowest timescale changes by a factor of 0.437>
    """

    models: ModelPair
    matching: StateMatching

    def __repr__(self) -> str:
        return (
            f"<ModelComparison on {format_count(len(self.labels), 'shared state')}: "
            f"the slowest timescale changes by a factor of {self.timescales.ratio[0]:.3g}>"
        )

    @property
    def labels(self) -> Array:
        return self.matching.labels

    @cached_property
    def modes(self) -> ModeComparison:
        (first, second), mode_count = self.models, max(len(self.timescales.first), DEFAULT_TIMESCALE_COUNT) + 1
        spectra = eigenspectrum(first, mode_count), eigenspectrum(second, mode_count)
        return ModeComparison(self.matching, self.models, spectra, second.lag / first.lag)

    @property
    def notes(self) -> list[Note]:
        first_lag, second_lag = (format_count(model.lag, "frame") for model in self.models)
        notes = list(self.matching.notes)
        if first_lag != second_lag:
            notes.append(make_unequal_lags_note(first_lag, second_lag))
        for name, model in zip(("first", "second"), self.models, strict=True):
            if model.is_edited:
                message = f"The {name} model is edited, so it has no intervals of its own and is taken as exact."
                notes.append(Note("edited_model_is_exact", message))
        return notes


def compare_models(
    first: ModelLike,
    second: ModelLike,
    source: StateSet | None = None,
    target: StateSet | None = None,
    *,
    n_timescales: int = DEFAULT_TIMESCALE_COUNT,
    n_samples: int = DEFAULT_SAMPLE_COUNT,
    seed: int = 0,
) -> ModelComparison:
    """Compare the timescales, populations, rates and modes of two models, whose states are matched by label.

    The 95% intervals come from independent posterior samples of each model, and a model that is edited or has no
    counts is taken as exact. Both models should have the same lag and the same time per frame; neither is refitted.

    Parameters
    ----------
    first, second : MarkovModel, transition matrix, or Dataset with a model
    source, target : label or iterable of labels, optional
        The sets of the first model between which rates are compared. Give both or neither. By default, the less and
        the more populated end of its slowest mode.
    n_timescales : int, default 9
        The maximum number of timescales.
    n_samples : int, default 100
        The posterior samples of each model, or 0 for no intervals.
    seed : int, default 0

    Returns
    -------
    ModelComparison
        Its `timescales` (frames), `populations` and `rates` (per frame) each have the arrays `first`, `second`,
        `ratio`, `ratio_low`, `ratio_high` and `is_significant`.

    Examples
    --------
    >>> import engine
    >>> wild_type, mutant = engine.estimate([[9900, 100], [400, 9600]]), engine.estimate([[9800, 200], [400, 9600]])
    >>> rates = engine.compare_models(wild_type, mutant, source=0, target=1).rates
    >>> rates.ratio.round(2), rates.is_significant
    (array([2., 1.]), array([ True, False]))
    """
    if isinstance(first, Dataset) and isinstance(second, Dataset) and not has_same_state_definitions(first, second):
        raise MissingDataError(
            f"The states of {first.name} and {second.name} were defined separately, so equal labels do not identify "
            "equal states. Assign the frames of both to one set of states."
        )
    models = as_model(first), as_model(second)
    matching = match_states(*models)
    samplers = IntervalSampler.from_model(first, n_samples, seed), IntervalSampler.from_model(second, n_samples, seed)

    def evaluate_pair(observable: Observable, *args: object) -> PairedQuantity:
        estimates = [observable(model, index, *args) for index, model in enumerate(models)]
        interval = get_final_interval(iter_paired_intervals(samplers, models, observable, *args))
        return PairedQuantity.from_estimates(estimates, interval)

    count, sets = require_integer(n_timescales, "n_timescales", 1), _resolve_sets(first, source, target)
    shared_sets = select_shared_sets(matching, sets)
    result = compute_differences(models, matching, count, shared_sets, evaluate_pair)
    return ModelComparison(result.timescales, result.populations, result.mfpts, result.sets, models, matching)


def _resolve_sets(first: ModelLike, source: StateSet | None, target: StateSet | None) -> SetPair:
    model = as_model(first)
    if source is None and target is None:
        if not (isinstance(first, Dataset) and first.toy):
            return find_mode_end_labels(model, eigenspectrum(model).right[:, 1]) if model.n_states > 1 else ((), ())
        source, target = first.toy.source, first.toy.target
    if source is None or target is None:
        raise InputError(f"Give both source and target, or neither; got source={source!r} and target={target!r}.")
    source_mask, target_mask = build_set_masks(model, source, target)
    return tuple(model.labels[source_mask].tolist()), tuple(model.labels[target_mask].tolist())


def has_same_state_definitions(first: Dataset, second: Dataset) -> bool:
    """Return False if the datasets' states come from different discretizations, whose labels are unrelated."""
    first_fingerprint, second_fingerprint = (
        data.state_recipe and data.state_recipe.fingerprint for data in (first, second)
    )
    return first_fingerprint == second_fingerprint


def make_unequal_lags_note(first_lag: str, second_lag: str) -> Note:
    message = (
        f"The lags differ ({first_lag}, {second_lag}), and neither model can be re-estimated at the other's. "
        "That alone changes timescales and rates."
    )
    return Note("unequal_lags", message, Severity.WARNING)


def select_shared_sets(matching: StateMatching, sets: SetPair) -> SetPair:
    return matching.select_shared(sets[0]), matching.select_shared(sets[1])


def compute_differences(
    models: ModelPair, matching: StateMatching, max_timescales: int, sets: SetPair, evaluate: PairEvaluator
) -> ModelDifferences:
    """Compare `models`, in frames. The caller's `evaluate` can cache its results and stream their intervals."""
    timescale_count = max(1, min(max_timescales, *(model.n_states - 1 for model in models)))
    timescales, populations = evaluate(_compute_timescales, timescale_count), evaluate(_compute_populations, matching)
    return ModelDifferences(timescales, populations, evaluate(_compute_mfpts, sets) if all(sets) else None, sets)


def iter_paired_intervals(
    samplers: tuple[IntervalSampler, IntervalSampler], models: ModelPair, observable: Observable, *args: object
) -> Iterator[SampleInterval | None]:
    """Yield the (3, m) intervals of `observable(model, model_index, *args)` in each model, and of their ratio.

    A model that cannot be sampled is taken as exact. The second model's seed is the first's plus 1, so that their
    samples are independent.
    """
    samplers = samplers[0], replace(samplers[1], seed=samplers[0].seed + 1)
    estimates = [observable(model, index, *args) for index, model in enumerate(models)]
    streams, sample_counts = [], []
    for index, (sampler, model) in enumerate(zip(samplers, models, strict=True)):
        values = sampler.sample_observable(model, observable, index, *args)
        streams.append(values or repeat(estimates[index]))
        sample_counts += [sampler.get_sample_count(model)] if values else []
    if sample_counts:
        samples = map(_stack_with_ratio, *streams, strict=False)
        yield from iter_intervals(samples, min(sample_counts), _stack_with_ratio(*estimates))


def _stack_with_ratio(first: Array, second: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.stack([first, second, second / first])


def _compute_timescales(model: KineticModel, _: int, count: int) -> Array:
    return compute_padded_timescales(model, count)


def _compute_populations(model: KineticModel, model_index: int, matching: StateMatching) -> Array:
    """Normalize over the shared states, so that a state that only one model has does not shift all the others."""
    populations = model.stationary[matching.indices[model_index]]
    with np.errstate(invalid="ignore"):
        return populations / populations.sum()


def _compute_mfpts(model: MarkovModel, _: int, sets: SetPair) -> Array:
    return np.array([mfpt(model, *sets), mfpt(model, *reversed(sets))])
