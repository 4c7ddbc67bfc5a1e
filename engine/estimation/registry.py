"""The estimators that can be selected by name. Importing this module imports neither an estimator nor NumPy."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from engine.core.errors import InputError

if TYPE_CHECKING:
    from engine.estimation.estimator import Estimator


@dataclass(frozen=True)
class Registration:
    class_path: str  # "module:Class"
    options: Mapping[str, Hashable] = field(default_factory=dict)  # the constructor arguments that the name fixes


ESTIMATORS: dict[str, Registration] = {
    "reversible": Registration("engine.estimation.msm:MSMEstimator", {"reversible": True}),
    "nonreversible": Registration("engine.estimation.msm:MSMEstimator", {"reversible": False}),
}
DEFAULT_ESTIMATOR = "reversible"


def create_estimator(name: str, lag: int = 1, **options: Hashable) -> Estimator:
    """Return the estimator registered as `name`, at `lag` frames and with any further `options` of its class."""
    if name not in ESTIMATORS:
        raise InputError(f"`estimator` must be one of {', '.join(ESTIMATORS)}, not {name!r}.")
    registration = ESTIMATORS[name]
    return resolve_name(registration.class_path)(lag=lag, **registration.options, **options)


def get_estimator_name(estimator: Estimator) -> str:
    """Return the name under which `estimator` is registered, or the name of its class if it is not."""
    estimator_class = type(estimator)
    class_path = f"{estimator_class.__module__}:{estimator_class.__qualname__}"
    for name, registration in ESTIMATORS.items():
        options = registration.options.items()
        if registration.class_path == class_path and all(getattr(estimator, key) == value for key, value in options):
            return name
    return estimator_class.__name__
