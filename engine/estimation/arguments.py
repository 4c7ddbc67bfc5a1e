"""The defaults of the `estimator` and `lag` arguments of the analyses that fit models to trajectories."""

from engine.core.errors import InputError
from engine.data.arguments import StateData
from engine.data.dataset import Dataset
from engine.estimation.estimator import Estimator, UnavailableEstimator
from engine.estimation.msm import MSMEstimator, infer_estimator


def resolve_estimator(data: StateData, estimator: Estimator | None) -> Estimator:
    """Return `estimator`, or else the one stored in `data`, or else the reversible MSMEstimator."""
    if estimator is None:
        estimator = get_stored_estimator(data) if isinstance(data, Dataset) else MSMEstimator()
    if not isinstance(estimator, Estimator):
        raise InputError(f"estimator must be an Estimator, such as engine.MSMEstimator(), not {estimator!r}.")
    return require_available_estimator(estimator)


def get_stored_estimator(dataset: Dataset) -> Estimator:
    """Return the estimator of the dataset's model, or else the one it was saved with, or else an MSMEstimator."""
    model = dataset.model
    if isinstance(dataset.estimator, Estimator) and not (model and model.estimator):
        return dataset.estimator
    return infer_estimator(model) if model else MSMEstimator()


def require_available_estimator(estimator: Estimator) -> Estimator:
    """Return `estimator`, or raise MissingDataError if it is that of a model file and is not registered."""
    if isinstance(estimator, UnavailableEstimator):
        raise estimator.build_error()
    return estimator


def resolve_lag(data: StateData, estimator: Estimator | None, lag: int | None) -> int | None:
    """Return `lag`, or else that of `estimator`, or else the one stored in `data`, if there is any."""
    if lag is not None:
        return lag
    if estimator is not None:
        return resolve_estimator(data, estimator).lag
    return data.lag if isinstance(data, Dataset) else None
