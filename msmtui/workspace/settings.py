"""The settings that turn a dataset into a model, and their form in a model file."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from engine.estimation.estimator import Estimator
from engine.estimation.msm import MSMEstimator
from engine.estimation.registry import create_estimator, get_estimator_name
from msmtui.workspace.inputs import MAX_SAMPLES, MAX_TEMPERATURE, MIN_TEMPERATURE

_PositiveInt = Annotated[int, Meta(ge=1)]
_StateCount = Annotated[int, Meta(ge=2)]


@dataclass(frozen=True)
class Settings:
    """None selects the file's value, or else one chosen from the data. Lags are in retained frames.

    The field names are keys of the model file, and the annotations validate their saved values.
    """

    lag: _PositiveInt | None = None
    estimator: Estimator | None = None  # its own lag is not used
    tica_lag: _PositiveInt | None = None
    dims: _PositiveInt | None = None
    clusters: _StateCount | None = None
    macrostates: _StateCount | None = None
    left_out: tuple[str, ...] = ()  # the files whose trajectories are excluded
    samples: Annotated[int, Meta(ge=0, le=MAX_SAMPLES)] = 100  # per interval; 0 disables intervals
    resample: bool = False  # intervals come from a bootstrap of whole trajectories instead of the posterior
    temperature: Annotated[float, Meta(ge=MIN_TEMPERATURE, le=MAX_TEMPERATURE)] | None = None  # in kelvin
    seed: Annotated[int, Meta(ge=0)] = 0

    @classmethod
    def from_record(cls, record: object) -> Settings:
        """Raises msgspec.ValidationError for an invalid key or value, and InputError for an unknown estimator."""
        values = msgspec.convert(record, dict[str, Any])
        estimator = msgspec.convert(values, _EstimatorRecord).to_estimator()
        values = {key: value for key, value in values.items() if key not in _EstimatorRecord.__struct_fields__}
        if unknown_keys := values.keys() - cls.__dataclass_fields__.keys():
            raise msgspec.ValidationError(f"Unknown setting {min(unknown_keys)!r}")
        return cls(**{**vars(msgspec.convert(values, cls)), "estimator": estimator})

    def to_record(self) -> dict[str, Any]:
        record = {key: value for key, value in vars(self).items() if key != "estimator"}
        if self.estimator is None or is_msm_estimator(self.estimator):
            return record | {"reversible": getattr(self.estimator, "reversible", None)}
        return record | {"reversible": None, "estimator": get_estimator_name(self.estimator)}


class _EstimatorRecord(msgspec.Struct):
    """The maximum-likelihood MSM is stored as `reversible`, and any other estimator by its registered name."""

    reversible: bool | None = None
    estimator: str | None = None

    def to_estimator(self) -> Estimator | None:
        if self.estimator is not None:
            return create_estimator(self.estimator)
        return None if self.reversible is None else MSMEstimator(reversible=self.reversible)


def is_msm_estimator(estimator: Estimator) -> bool:
    """Return whether this is the maximum-likelihood MSM, which a saved transition matrix is assumed to come from."""
    return type(estimator) is MSMEstimator
