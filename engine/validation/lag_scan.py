"""Implied timescales as a function of the lag."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.blas import iterate_with_single_blas_thread
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.lag_grid import build_lag_grid
from engine.core.parallel import map_tasks
from engine.data.arguments import StateData, to_trajectory_dataset
from engine.data.dataset import Dataset
from engine.estimation.arguments import resolve_estimator
from engine.estimation.estimator import CountEstimator, Estimator
from engine.estimation.intervals import DEFAULT_SAMPLE_COUNT, SampleInterval
from engine.linalg.solver_errors import SolverError
from engine.models.counts import Counts
from engine.models.kinetic_model import KineticModel
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import compute_eigenvalues
from engine.validation.intervals import IntervalSampler
from engine.validation.refitting import FitProblem, try_count_transitions, try_fit_model

DEFAULT_TIMESCALE_COUNT = 9
_UNIT_CIRCLE_TOLERANCE = 1e-12  # An oscillating eigenvalue with 1 − |λ| below this is periodic.
_MIN_FINAL_LAG = 10  # The default scan does not stop before this lag, in frames.


@dataclass(frozen=True, eq=False)
class LagScanRow:
    """The result at one lag."""

    lag: int
    timescales: Array  # in frames, from mode 1; NaN beyond the model's last mode
    oscillating: Array  # for each timescale, whether its eigenvalue is negative or complex
    n_states: int = 0
    frame_fraction: float = 0.0  # the fraction of the assigned frames that are in the model's states
    problem: FitProblem | None = None


@dataclass(frozen=True, eq=False, repr=False)
class LagScan:
    """Implied timescales at several lags. Times are in frames.

    Attributes
    ----------
    lags : (lags,) array of int
    timescales : (lags, modes) array
        From mode 1. NaN where a lag has no model, or its model has fewer modes.
    low, high : (lags, modes) arrays
        The 95% posterior intervals, which are sampled on first access. NaN where there are none.
    rows : tuple of LagScanRow
        For each lag: `n_states`, `frame_fraction`, `oscillating`, and the `problem` if it has no usable model.

    Examples
    --------
    >>> import engine
    >>> engine.scan_lags([0, 0, 0, 1, 1, 1, 0], lags=[1, 7]).rows[1].problem.value
    'no pairs'
    """

    rows: tuple[LagScanRow, ...]
    sampler: IntervalSampler

    def __repr__(self) -> str:
        lag_count, mode_count = self.timescales.shape
        return (
            f"<LagScan of {format_count(mode_count, 'timescale')} at {format_count(lag_count, 'lag')}, "
            f"from {self.lags.min()} to {self.lags.max()} frames>"
        )

    @property
    def lags(self) -> Array:
        return np.array([row.lag for row in self.rows])

    @property
    def usable_lags(self) -> list[int]:
        return [row.lag for row in self.rows if not row.problem]

    @cached_property
    def timescales(self) -> Array:
        mode_count = max(1, *(row.n_states - 1 for row in self.rows))
        return np.array([row.timescales[:mode_count] for row in self.rows])

    @property
    def low(self) -> Array:
        return self._bounds[0]

    @property
    def high(self) -> Array:
        return self._bounds[1]

    def stack_bounds(self, intervals: Mapping[int, SampleInterval]) -> tuple[Array, Array]:
        """Return the lower and upper bounds of the `intervals` at some of the lags, shaped like `timescales`."""
        low, high = np.full((2, *self.timescales.shape), np.nan)
        for index, row in enumerate(self.rows):
            if interval := intervals.get(row.lag):
                low[index], high[index] = interval.low[: low.shape[1]], interval.high[: low.shape[1]]
        return low, high

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        count = len(self.rows[0].timescales)
        intervals = self.sampler.compute_intervals_by_lag(self.usable_lags, compute_padded_timescales, count)
        return self.stack_bounds(intervals)


def scan_lags(
    data: StateData,
    lags: Iterable[int] | None = None,
    estimator: Estimator | None = None,
    *,
    n_timescales: int = DEFAULT_TIMESCALE_COUNT,
    n_samples: int = DEFAULT_SAMPLE_COUNT,
    seed: int = 0,
) -> LagScan:
    """Fit a model at each lag and compute its implied timescales. A lag that fails does not stop the scan.

    Parameters
    ----------
    data : Dataset, array of state labels, or list of such arrays
    lags : iterable of int, optional
        In frames. By default 1, 2, 5, 10... until they exceed the slowest timescale or half the longest trajectory.
    estimator : Estimator, optional
        It is run at each lag, and its own lag is ignored. By default, the reversible MSMEstimator, or the estimator of
        the model that `data` stores.
    n_timescales : int, default 9
        The maximum number of timescales at each lag.
    n_samples : int, default 100
    seed : int, default 0
        These two configure the intervals, which are sampled only when `low` or `high` is read.

    Returns
    -------
    LagScan
        `lags` (lags,), and `timescales`, `low` and `high` (lags, modes), all in frames.

    Examples
    --------
    >>> import engine
    >>> scan = engine.scan_lags(engine.load("demo:chignolin"), lags=[1, 2, 5])
    >>> scan
    <LagScan of 3 timescales at 3 lags, from 1 to 5 frames>
    >>> bool(scan.timescales[0, 0] < scan.timescales[2, 0])
    True
    """
    dataset, estimator = to_trajectory_dataset(data), resolve_estimator(data, estimator)
    sampler = IntervalSampler(dataset, estimator, count=n_samples, seed=seed)
    if lags is not None:
        if not isinstance(lags, Iterable):
            raise InputError(f"lags must be a sequence of integers, not {lags!r}.")
        if not (lags := [require_integer(lag, "Each of lags", 1) for lag in lags]):
            raise InputError("lags is empty. Give at least one lag, or None for the default grid.")
    rows = iter_lag_scan(dataset, lags, require_integer(n_timescales, "n_timescales", 1), estimator)
    return LagScan(tuple(rows), sampler)


def iter_lag_scan(
    data: StateData,
    lags: Iterable[int] | None,
    timescale_count: int = DEFAULT_TIMESCALE_COUNT,
    estimator: Estimator | None = None,
) -> Iterator[LagScanRow]:
    """Yield the rows of `scan_lags` in order. Only a few lags' counts are in memory at a time."""
    dataset, estimator = to_trajectory_dataset(data), resolve_estimator(data, estimator)
    uses_default_grid = lags is None
    if lags is None:
        lags = build_lag_grid(max(map(len, dataset.trajectories), default=0) // 2)
    tasks = ((lag, try_count_transitions(dataset, lag)) for lag in lags)
    if isinstance(estimator, CountEstimator):  # Workers receive the counts, and never the trajectories.
        rows = iterate_with_single_blas_thread(map_tasks(_compute_row, tasks, timescale_count, estimator))
    else:
        rows = (_compute_row(task, timescale_count, estimator, dataset) for task in tasks)
    for row in rows:
        yield row
        is_unresolved = row.problem != FitProblem.SOLVE_FAILED and not row.timescales[0] >= row.lag
        if uses_default_grid and row.lag >= _MIN_FINAL_LAG and is_unresolved:
            return


def compute_padded_timescales(model: KineticModel, count: int) -> Array:
    """Return exactly `count` timescales, with NaN beyond the model's last mode."""
    return _pad_values(model.compute_timescales(count), count, np.nan)


def _compute_row(
    task: tuple[int, Counts | None], timescale_count: int, estimator: Estimator, data: Dataset | None = None
) -> LagScanRow:
    """Fit `data` if it is given, and otherwise the counts in `task`."""
    lag, counts = task
    undefined = np.full(timescale_count, np.nan), np.zeros(timescale_count, bool)
    if counts is None:
        return LagScanRow(lag, *undefined, problem=FitProblem.NO_PAIRS)
    model = try_fit_model(estimator.with_lag(lag), data or counts)
    if isinstance(model, FitProblem):
        return LagScanRow(lag, *undefined, problem=model)
    try:
        timescales, is_oscillating, is_periodic = _classify_modes(model, timescale_count)
    except SolverError:
        return LagScanRow(lag, *undefined, problem=FitProblem.SOLVE_FAILED)
    state_count = len(model.labels)
    return LagScanRow(
        lag,
        _pad_values(np.where(is_periodic, np.inf, timescales), timescale_count, np.nan),
        _pad_values(is_oscillating, timescale_count, False),
        state_count,
        float(np.average(np.isin(counts.labels, model.labels), weights=counts.frames)),
        FitProblem.ONE_STATE if state_count == 1 else FitProblem.PERIODIC if is_periodic.any() else None,
    )


def _classify_modes(model: KineticModel, count: int) -> tuple[Array, Array, Array]:
    """Return up to `count` timescales, and the masks of the oscillating and of the periodic modes among them."""
    if not isinstance(model, MarkovModel):  # Without eigenvalues, oscillation cannot be detected.
        timescales = model.compute_timescales(count)
        return timescales, np.zeros(len(timescales), bool), np.zeros(len(timescales), bool)
    modes = compute_eigenvalues(model, min(count + 1, model.n_states))
    is_oscillating = np.isfinite(modes.periods)
    is_undamped = np.abs(modes.eigenvalues[1:]) > 1 - _UNIT_CIRCLE_TOLERANCE
    return modes.timescales, is_oscillating, is_oscillating & is_undamped


def _pad_values(values: Array, length: int, fill_value: float) -> Array:
    return np.concatenate([values, np.full(length - len(values), fill_value)])
