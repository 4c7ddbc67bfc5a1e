"""Convergence with data: the timescales and populations from increasing fractions of every trajectory."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.progress import run_to_completion
from engine.data.arguments import StateData, to_trajectory_dataset
from engine.data.dataset import Dataset
from engine.estimation.estimator import Estimator
from engine.linalg.solver_errors import SolverError
from engine.models.kinetic_model import KineticModel
from engine.validation.lag_scan import compute_padded_timescales
from engine.validation.lag_selection import configure_estimator
from engine.validation.refitting import FitProblem, try_fit_model

DATA_FRACTIONS = np.arange(1, 11) / 10
MAX_TIMESCALE_DRIFT = 0.2  # relative, for a converged slowest timescale
MAX_POPULATION_DRIFT = 0.1  # in total variation distance, for converged populations
_IS_SECOND_HALF = DATA_FRACTIONS >= 0.5  # the fractions over which drift is measured
_TIMESCALE_COUNT = 3


@dataclass(frozen=True, eq=False, repr=False)
class DataConvergence:
    """The models of the first 10%, 20%... of every trajectory. A row is NaN if its data give no model.

    Attributes
    ----------
    fractions : (10,) array
    timescales : (10, 3) array
        The slowest three, in frames. NaN beyond the model's last mode.
    total_variation : (10,) array
        The distance of the stationary distribution from that of all the data.
    timescale_drift, population_drift : float
        The largest relative deviation of the slowest timescale, and the largest distance, from 50% of the data on.
    is_converged : bool
        Whether those are at most 0.2 and 0.1. This cannot detect a state that was never visited.

    Examples
    --------
    >>> import engine
    >>> engine.compute_convergence([0, 0, 0, 1, 1, 1] * 1000, lag=1)
    <DataConvergence: converged; timescale drift 0%, population drift 0%>
    """

    timescales: Array
    total_variation: Array
    done: bool  # False in a partial result, whose remaining rows are NaN

    def __repr__(self) -> str:
        return (
            f"<DataConvergence: {'converged' if self.is_converged else 'not converged'}; "
            f"timescale drift {self.timescale_drift:.0%}, population drift {self.population_drift:.0%}>"
        )

    @property
    def fractions(self) -> Array:
        return DATA_FRACTIONS.copy()

    @property
    def timescale_drift(self) -> float:
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(np.max(np.abs(self.timescales[_IS_SECOND_HALF, 0] / self.timescales[-1, 0] - 1)))

    @property
    def population_drift(self) -> float:
        return float(np.max(self.total_variation[_IS_SECOND_HALF]))

    @property
    def is_converged(self) -> bool:
        return self.timescale_drift <= MAX_TIMESCALE_DRIFT and self.population_drift <= MAX_POPULATION_DRIFT


def compute_convergence(data: StateData, lag: int | None = None, estimator: Estimator | None = None) -> DataConvergence:
    """Refit the model to increasing fractions of every trajectory, to test whether its results have converged.

    Parameters
    ----------
    data : Dataset, array of state labels, or list of such arrays
    lag : int, optional
        In frames. By default that of `estimator`, or the one that `data` stores, or the result of `choose_lag`.
    estimator : Estimator, optional
        By default, the reversible MSMEstimator, or the estimator of the model that `data` stores.

    Returns
    -------
    DataConvergence
        `timescales` (10, 3) in frames and `total_variation` (10,) at the `fractions` (10,), and `is_converged`.

    Examples
    --------
    >>> import engine
    >>> engine.compute_convergence([0, 0, 0, 1, 1, 1] * 100 + [1] * 400, lag=1).is_converged
    False
    """
    dataset = to_trajectory_dataset(data)
    estimator = configure_estimator(dataset, estimator, lag)
    return run_to_completion(iter_convergence_with_data(dataset, estimator.fit(dataset), estimator))


def iter_convergence_with_data(data: StateData, model: KineticModel, estimator: Estimator) -> Iterator[DataConvergence]:
    """Fill in the rows from the largest fraction down. `model` is the one that `estimator` fits to all of `data`."""
    dataset, estimator = to_trajectory_dataset(data), estimator.with_lag(model.lag)
    timescales = np.full((len(DATA_FRACTIONS), _TIMESCALE_COUNT), np.nan)
    distances = np.full(len(DATA_FRACTIONS), np.nan)
    for row, fraction in reversed(list(enumerate(DATA_FRACTIONS))):
        prefixes = tuple(states[: max(1, round(fraction * len(states)))] for states in dataset.trajectories)
        subset = Dataset(dataset.name, trajectories=prefixes, state_names=dataset.state_names)
        refitted = try_fit_model(estimator, subset)
        if isinstance(refitted, FitProblem):
            continue
        with suppress(SolverError):
            timescales[row] = compute_padded_timescales(refitted, _TIMESCALE_COUNT)
        _, refitted_indices, indices = np.intersect1d(refitted.labels, model.labels, return_indices=True)
        distances[row] = max(0, 1 - np.minimum(refitted.stationary[refitted_indices], model.stationary[indices]).sum())
        yield DataConvergence(timescales.copy(), distances.copy(), done=False)
    yield DataConvergence(timescales, distances, done=True)
