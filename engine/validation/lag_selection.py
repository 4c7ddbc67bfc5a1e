"""The default lag: the shortest at which the slow implied timescales reach a plateau."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from engine.core.progress import report_progress
from engine.data.arguments import StateData
from engine.data.dataset import Dataset
from engine.estimation.arguments import resolve_estimator, resolve_lag
from engine.estimation.estimator import Estimator
from engine.estimation.msm import MSMEstimator
from engine.validation.lag_scan import LagScanRow, iter_lag_scan
from engine.validation.refitting import FitProblem

MAX_TIMESCALE_GROWTH = 0.15  # the relative growth of a slow timescale beyond a converged lag
_SLOW_TIMESCALE_COUNT = 3  # the number of timescales that the choice of a lag considers
_SLOW_TIMESCALE_RATIO = 3  # A timescale is slow if it is within this factor of the slowest.
_LOOKAHEAD_FRACTION = 0.1  # Growth is tested at all lags up to this fraction of the slowest timescale.
_MIN_RETAINED_FRACTION = 0.9  # A usable lag's connected set has this fraction of the frames that a shorter lag's had.


@dataclass(frozen=True)
class LagChoice:
    """A lag chosen from the data.

    Attributes
    ----------
    lag : int
        In frames.
    reason : str
        A clause without units, which can follow "The lag is 10 ns: ".
    is_converged : bool
        Whether the slow timescales reach a plateau at that lag.

    Examples
    --------
    >>> import engine
    >>> engine.choose_lag([0, 1] * 20)
    LagChoice(lag=1, reason='the data resolve no slow process at a longer one', is_converged=False)
    """

    lag: int
    reason: str
    is_converged: bool = False


def choose_lag(data: StateData, estimator: Estimator | None = None) -> LagChoice:
    """Choose the shortest lag of 1, 2, 5, 10... frames at which the slow timescales reach a plateau.

    A lag is converged if its slow timescales grow by less than 15% at the next lag of the grid, and at every longer one
    up to a tenth of the slowest timescale. That lookahead rejects the false plateau that smoothed or cored trajectories
    have at the shortest lags. If no lag is converged, the choice is the one of least growth among those below a third
    of the slowest timescale.

    Parameters
    ----------
    data : Dataset, array of state labels, or list of such arrays
    estimator : Estimator, optional
        It is run at each lag, and its own lag is ignored. By default, the reversible MSMEstimator.

    Returns
    -------
    LagChoice
        `lag` in frames, the `reason`, and `is_converged`.

    Examples
    --------
    >>> import engine
    >>> import numpy as np
    >>> states = np.cumsum(np.random.default_rng(0).random(100_000) < 0.01) % 2  # Markovian
    >>> choice = engine.choose_lag(states)
    >>> choice.lag, choice.is_converged
    (1, True)
    """
    rows: list[LagScanRow] = []
    candidate = 0
    for row in _iter_usable_rows(data, MSMEstimator() if estimator is None else estimator):
        rows.append(row)
        while _compute_lookahead_growth(rows, candidate) > 1 + MAX_TIMESCALE_GROWTH:
            candidate += 1
        if candidate < len(rows) - 1 and row.lag >= _LOOKAHEAD_FRACTION * rows[candidate].timescales[0]:
            break
    if candidate < len(rows) - 1:
        growth = f"growing under {MAX_TIMESCALE_GROWTH:.0%} at longer lags"
        return LagChoice(rows[candidate].lag, f"the shortest at which the slow timescales level off, {growth}", True)
    if len(rows) < 2:
        return LagChoice(rows[0].lag if rows else 1, "the data resolve no slow process at a longer one")
    resolved = [index for index, row in enumerate(rows[:-1]) if row.timescales[0] >= _SLOW_TIMESCALE_RATIO * row.lag]
    best_index = min(resolved, key=lambda index: _compute_lookahead_growth(rows, index), default=0)
    return LagChoice(rows[best_index].lag, "the slow timescales never level off, and grow least there")


def configure_estimator(data: Dataset, estimator: Estimator | None, lag: int | None) -> Estimator:
    """Return the estimator for the arguments of a public function, at the lag of `choose_lag` if they give none."""
    lag = resolve_lag(data, estimator, lag)
    return resolve_estimator(data, estimator).with_lag(choose_lag(data).lag if lag is None else lag)


def _iter_usable_rows(data: StateData, estimator: Estimator) -> Iterator[LagScanRow]:
    """Yield rows until the slowest process is no longer resolved, or the connected set fragments."""
    max_fraction = 0.0
    for row in iter_lag_scan(data, None, _SLOW_TIMESCALE_COUNT, estimator):
        report_progress("Choosing the lag")
        if row.problem == FitProblem.SOLVE_FAILED:
            continue
        if row.problem or row.oscillating[0] or row.frame_fraction < _MIN_RETAINED_FRACTION * max_fraction:
            return
        max_fraction = max(max_fraction, row.frame_fraction)
        yield row
        if row.timescales[0] < row.lag:
            return


def _compute_lookahead_growth(rows: Sequence[LagScanRow], index: int) -> float:
    """Return the largest growth factor from `rows[index]` to the next row, or to any row within the lookahead."""
    max_lag = _LOOKAHEAD_FRACTION * rows[index].timescales[0]
    later_rows = [*rows[index + 1 : index + 2], *(row for row in rows[index + 2 :] if row.lag <= max_lag)]
    return max((_compute_growth(rows[index], later) for later in later_rows), default=1.0)


def _compute_growth(row: LagScanRow, later: LagScanRow) -> float:
    """Return the largest growth factor of a slow timescale. Those below the later lag are unresolved, and skipped."""
    threshold = max(row.timescales[0] / _SLOW_TIMESCALE_RATIO, later.lag)
    pairs = zip(row.timescales, later.timescales, strict=True)
    ratios = [after / before for before, after in pairs if before > threshold]
    return float(max([later.timescales[0] / max(row.timescales[0], 1e-9), *ratios]))
