"""The Chapman-Kolmogorov (CK) test: a model propagated for k lags against the model fitted at k times the lag."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.formatting import format_count
from engine.core.labels import StateSet
from engine.core.progress import report_progress
from engine.data.arguments import StateData, to_trajectory_dataset
from engine.data.dataset import Dataset
from engine.discretization.macrostates import compute_macrostates
from engine.estimation.estimator import Estimator
from engine.estimation.intervals import DEFAULT_SAMPLE_COUNT, SampleInterval
from engine.models.kinetic_model import KineticModel, TransitionMatrixModel
from engine.models.markov_model import MarkovModel
from engine.models.mfpt import build_disjoint_masks
from engine.validation.intervals import IntervalSampler, get_final_interval
from engine.validation.lag_selection import configure_estimator
from engine.validation.refitting import FitProblem, try_fit_model

CK_ABSOLUTE_TOLERANCE = 0.05  # on the deviation of a set probability
# Relative to the total variation distance that the prediction has moved. Without it, short tests would always pass.
CK_RELATIVE_TOLERANCE = 0.2
_ROUNDING_TOLERANCE = 1e-9
_DEFAULT_POINT_COUNT = 6
_MAX_DEFAULT_MULTIPLE = 200


class CKVerdict(StrEnum):
    """The outcome of the test, from best to worst."""

    PASSES = "passes"
    UNDECIDED = "undecided"
    FAILS = "fails"


@dataclass(frozen=True, eq=False)
class CKSets:
    """The m sets of the test, and the equilibrium distribution within each, on the n states of the tested model."""

    labels: Array
    initial_distributions: Array  # (m, n)
    memberships: Array  # (n, m)

    @classmethod
    def from_memberships(cls, model: KineticModel, memberships: Array) -> CKSets:
        weights = memberships.T * model.stationary.clip(1e-300)
        return cls(model.labels, weights / weights.sum(axis=1, keepdims=True), memberships)


@dataclass(frozen=True, eq=False, repr=False)
class CKCurves:
    """Entry [k, i, j] is the probability of set j, `multiples[k]` lags after equilibrium in set i."""

    sets: CKSets
    lag: int
    multiples: tuple[int, ...]
    predicted: Array
    estimated: Array  # NaN where a longer lag has no model, or none of the states of set i
    problems: tuple[FitProblem | None, ...]  # for each multiple

    @property
    def times(self) -> Array:
        return self.lag * np.array(self.multiples)

    @property
    def fitted_lags(self) -> list[int]:
        """The lags, in frames, at which some probability is estimated."""
        lags: list[int] = self.times[np.isfinite(self.estimated).any(axis=(1, 2))].tolist()
        return lags

    @property
    def deviations(self) -> Array:
        return np.nan_to_num(np.abs(self.predicted - self.estimated))

    def with_intervals(self, predicted: SampleInterval | None, estimated: Mapping[int, SampleInterval]) -> CKTest:
        """Return the test, given the intervals known so far: of all predictions, and of the estimates by lag."""
        predicted_bounds, estimated_bounds = np.stack([self.predicted] * 2), np.stack([self.estimated] * 2)
        problems = list(self.problems)
        if predicted:
            predicted_bounds[:] = predicted.low, predicted.high
            if predicted.error:
                problems = [problem or FitProblem.INTERVAL_FAILED for problem in problems]
        for lag, interval in estimated.items():
            index = self.times.tolist().index(lag)
            estimated_bounds[:, index] = interval.low[0], interval.high[0]
            if interval.error:
                problems[index] = FitProblem.INTERVAL_FAILED
        curves = self.sets, self.lag, self.multiples, self.predicted, self.estimated
        return CKTest(*curves, tuple(problems), *predicted_bounds, *estimated_bounds)


@dataclass(frozen=True, eq=False, repr=False)
class CKTest(CKCurves):
    """The result of a Chapman-Kolmogorov test on m sets.

    Attributes
    ----------
    times : (times,) array of int
        In frames.
    predicted, estimated : (times, m, m) arrays
        Entry [k, i, j] is the probability of set j at `times[k]` after equilibrium in set i: by propagating the tested
        model, and by the model fitted at that lag. `estimated` is NaN where there is no such model.
    predicted_low, predicted_high, estimated_low, estimated_high : (times, m, m) arrays
        The 95% intervals. Without an interval, both bounds equal the value.
    verdicts : list of {"passes", "undecided", "fails"}
        One for each initial set. `verdict` is the worst.
    problems : tuple of str or None
        For each time, why its estimate or its interval is missing.
    sets : CKSets
        The `labels` (n,) of the model's states, and their `memberships` (n, m).

    Examples
    --------
    >>> import engine
    >>> engine.run_ck_test(engine.load("demo:chignolin"), lag=5, multiples=[1, 2, 4], n_samples=0).times
    array([ 5, 10, 20])
    """

    predicted_low: Array
    predicted_high: Array
    estimated_low: Array
    estimated_high: Array

    def __repr__(self) -> str:
        return (
            f"<CKTest of {format_count(len(self.verdicts), 'set')} at lag {self.lag}: {self.verdict}, "
            f"largest deviation {self.deviations.max():.2g}>"
        )

    @cached_property
    def verdicts(self) -> list[CKVerdict]:
        """A deviation beyond the tolerance fails, unless the two intervals overlap there."""
        initial = self.sets.initial_distributions @ self.sets.memberships
        distance_moved = np.abs(self.predicted - initial).sum(axis=2, keepdims=True) / 2
        tolerance = np.minimum(CK_ABSOLUTE_TOLERANCE, CK_RELATIVE_TOLERANCE * distance_moved) + _ROUNDING_TOLERANCE
        deviates = self.deviations > tolerance
        is_disjoint = (self.predicted_low > self.estimated_high) | (self.estimated_low > self.predicted_high)
        is_untested = np.isnan(self.estimated[np.array(self.multiples) > 1]).all(axis=(0, 2))
        conditions = [(deviates & is_disjoint).any(axis=(0, 2)), deviates.any(axis=(0, 2)) | is_untested]
        return list(map(CKVerdict, np.select(conditions, [CKVerdict.FAILS, CKVerdict.UNDECIDED], CKVerdict.PASSES)))

    @property
    def verdict(self) -> CKVerdict:
        return max(self.verdicts, key=list(CKVerdict).index)

    def locate_max_deviations(self) -> tuple[Array, Array, Array]:
        """Return the indices of each initial set's largest deviation: of the time, the initial and the final set."""
        set_count = self.predicted.shape[1]
        flat_indices = self.deviations.transpose(1, 0, 2).reshape(set_count, -1).argmax(axis=1)
        return flat_indices // set_count, np.arange(set_count), flat_indices % set_count


def run_ck_test(
    data: StateData,
    lag: int | None = None,
    estimator: Estimator | None = None,
    *,
    n_macrostates: int | None = None,
    sets: Iterable[StateSet] | None = None,
    multiples: Iterable[int] | None = None,
    n_samples: int = DEFAULT_SAMPLE_COUNT,
    seed: int = 0,
) -> CKTest:
    """Test whether the model of `data` predicts the probabilities of sets of states at multiples of its lag.

    An initial set passes if no prediction deviates by more than 0.05, nor by more than 20% of the distance that the
    prediction has moved. It fails if one does and the two 95% intervals are disjoint there. Otherwise it is undecided.

    Parameters
    ----------
    data : Dataset, array of state labels, or list of such arrays
    lag : int, optional
        In frames. By default that of `estimator`, or the one that `data` stores, or the result of `choose_lag`.
    estimator : Estimator, optional
        It fits the tested model and those at the longer lags. By default, the reversible MSMEstimator, or the
        estimator of the model that `data` stores.
    n_macrostates : int, optional
        The number of PCCA+ macrostates that are the sets of the test. By default, from the gap in the timescales.
    sets : iterable of sets of labels, optional
        Disjoint sets, in place of macrostates. Any remaining states form one more set. A model that is not a
        MarkovModel needs them.
    multiples : iterable of int, optional
        Of the lag. By default, up to six that reach the slowest timescale.
    n_samples : int, default 100
        The posterior samples for each interval, or 0 for no intervals.
    seed : int, default 0

    Returns
    -------
    CKTest
        The `verdict`, and `predicted` and `estimated` (times, sets, sets) at `times` in frames.

    Examples
    --------
    >>> import engine
    >>> import numpy as np
    >>> states = np.cumsum(np.random.default_rng(0).random(100_000) < 0.02) % 2  # Markovian
    >>> print(engine.run_ck_test(states, lag=5, n_samples=20).verdict)
    passes
    """
    dataset = to_trajectory_dataset(data)
    estimator = configure_estimator(dataset, estimator, lag)
    sampler = IntervalSampler(dataset, estimator, count=n_samples, seed=seed)
    if multiples is not None:
        multiples = sorted({require_integer(multiple, "Each of multiples", 1) for multiple in multiples})
        if not multiples:
            raise InputError("multiples is empty. Give at least one multiple of the lag, or None for the default.")
    model = estimator.fit(dataset)
    curves = compute_ck_curves(model, _build_memberships(model, n_macrostates, sets), dataset, estimator, multiples)
    predicted = sampler.iter_intervals(model, compute_set_probabilities, curves.sets, curves.multiples)
    estimated = sampler.compute_intervals_by_lag(curves.fitted_lags, compute_set_probabilities, curves.sets, (1,))
    return curves.with_intervals(get_final_interval(predicted), estimated)


def compute_ck_curves(
    model: KineticModel, memberships: Array, data: Dataset, estimator: Estimator, multiples: Sequence[int] | None = None
) -> CKCurves:
    """Return the curves of `model`, which `estimator` fitted to `data`, at ascending `multiples` of its lag."""
    multiples = tuple(multiples or _choose_multiples(model, max(map(len, data.trajectories))))
    sets = CKSets.from_memberships(model, memberships)
    predicted = compute_set_probabilities(model, sets, multiples)
    estimated = np.full_like(predicted, np.nan)
    problems: list[FitProblem | None] = [None] * len(multiples)
    for index, multiple in enumerate(multiples):
        report_progress("Testing longer lags", index / len(multiples))
        refitted = try_fit_model(estimator.with_lag(multiple * model.lag), data)
        if isinstance(refitted, FitProblem):
            problems[index] = refitted
        else:
            estimated[index] = compute_set_probabilities(refitted, sets, (1,))[0]
    return CKCurves(sets, model.lag, multiples, predicted, estimated, tuple(problems))


def compute_set_probabilities(model: KineticModel, sets: CKSets, steps: Sequence[int]) -> Array:
    """Return the (steps, m, m) set probabilities after ascending numbers of lags.

    States are matched by label, since the connected set changes with the lag.
    """
    _, model_indices, set_indices = np.intersect1d(model.labels, sets.labels, assume_unique=True, return_indices=True)
    initial = np.zeros((len(sets.initial_distributions), len(model.labels)))
    initial[:, model_indices] = sets.initial_distributions[:, set_indices]
    propagated = _propagate_distributions(model, initial, steps)
    probabilities = np.array([rows[:, model_indices] @ sets.memberships[set_indices] for rows in propagated])
    with np.errstate(invalid="ignore"):
        return probabilities / probabilities.sum(axis=2, keepdims=True)


def _propagate_distributions(model: KineticModel, distributions: Array, steps: Sequence[int]) -> Iterable[Array]:
    """Yield the rows of `distributions` after each number of lags in `steps`."""
    if not isinstance(model, TransitionMatrixModel):
        yield from np.stack([model.propagate(row, model.lag * np.array(steps)) for row in distributions], axis=1)
        return
    # For so few steps, multiplying all rows at once is exact, and faster than `propagate`.
    for step_count in np.diff(steps, prepend=0):
        report_progress("Propagating populations")
        for _ in range(step_count):
            distributions = distributions @ model.transitions
        yield distributions


def _choose_multiples(model: KineticModel, max_length: int) -> list[int]:
    """Return evenly spaced multiples up to the slowest timescale, within half of the longest trajectory."""
    if max_length <= 2 * model.lag:
        raise MissingDataError(
            "The Chapman-Kolmogorov test needs trajectories longer than twice the lag, but the longest has "
            f"{format_count(max_length, 'frame')} and the lag is {format_count(model.lag, 'frame')}. Try a shorter lag."
        )
    slowest = np.clip(model.compute_timescales(1)[0] / model.lag, _DEFAULT_POINT_COUNT - 1, _MAX_DEFAULT_MULTIPLE)
    last = min(slowest, max(2, max_length // 2 // model.lag))
    return sorted(set(np.linspace(1, last, _DEFAULT_POINT_COUNT).round().astype(int).tolist()))


def _build_memberships(model: KineticModel, n_macrostates: int | None, sets: Iterable[StateSet] | None) -> Array:
    if sets is None:
        if not isinstance(model, MarkovModel):
            raise MissingDataError(f"PCCA+ needs a MarkovModel, not a {type(model).__name__}. Give sets of states.")
        return compute_macrostates(model, n_macrostates).memberships
    if n_macrostates is not None:
        raise InputError(f"Give either sets or n_macrostates, but n_macrostates is {n_macrostates!r} beside sets.")
    masks = build_disjoint_masks(model, sets, "sets")
    is_remaining = ~np.any([*masks, np.zeros(len(model.labels), bool)], axis=0)
    masks += [is_remaining] if is_remaining.any() else []
    if len(masks) < 2:
        raise InputError(
            f"sets must split the model's {format_count(len(model.labels), 'state')} into at least two sets."
        )
    return np.column_stack(masks).astype(float)
