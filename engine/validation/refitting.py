"""Refitting a model at another lag or on part of the data, where a failure is a result and not an error."""

from enum import StrEnum

from engine.core.errors import InputError
from engine.data.dataset import Dataset
from engine.estimation.counting import NoPairsError, count_transitions
from engine.estimation.estimator import CountEstimator, Estimator
from engine.linalg.solver_errors import SolverError
from engine.models.counts import Counts
from engine.models.kinetic_model import KineticModel


class FitProblem(StrEnum):
    """Why a refit gives no usable result. The values appear in the JSON output."""

    NO_PAIRS = "no pairs"
    NO_MODEL = "no model"
    SOLVE_FAILED = "solve failed"
    ONE_STATE = "one state"
    PERIODIC = "periodic"
    INTERVAL_FAILED = "interval failed"


def try_count_transitions(data: Dataset, lag: int) -> Counts | None:
    """Return None if no two assigned frames are `lag` apart. Other errors, such as a Dask cluster's, propagate."""
    try:
        return count_transitions(data.trajectories, lag, data.state_names)
    except NoPairsError:
        return None


def try_fit_model(estimator: Estimator, data: Dataset | Counts) -> KineticModel | FitProblem:
    """Return the model of `data`, or the reason that there is none. Only a CountEstimator accepts Counts."""
    if isinstance(estimator, CountEstimator) and isinstance(data, Dataset):
        # Counted outside the handlers below, which must not swallow the errors of reading the trajectories.
        counts = try_count_transitions(data, estimator.lag)
        return FitProblem.NO_PAIRS if counts is None else try_fit_model(estimator, counts)
    try:
        if isinstance(data, Dataset):
            return estimator.fit(data)
        assert isinstance(estimator, CountEstimator)
        return estimator.fit_counts(data)
    except NoPairsError:
        return FitProblem.NO_PAIRS
    except SolverError:
        return FitProblem.SOLVE_FAILED
    except InputError:
        return FitProblem.NO_MODEL
