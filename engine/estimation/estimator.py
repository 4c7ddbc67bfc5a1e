"""The interfaces of estimators. To add one, subclass one of these in a new module and list it in `registry`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

from engine.core.arguments import require_integer
from engine.core.arrays import Array, Matrix
from engine.core.errors import MissingDataError
from engine.data.arguments import StateData
from engine.models.counts import Counts
from engine.models.kinetic_model import KineticModel
from engine.models.markov_model import MarkovModel


@dataclass(frozen=True, kw_only=True)
class Estimator(ABC):
    """A frozen, hashable configuration that fits a kinetic model to state trajectories.

    Analyses that refit a model, such as the lag scan, take an estimator. A subclass is a frozen dataclass whose fields
    are its options, and implements `fit`.

    Parameters
    ----------
    lag : int, default 1
        In frames.

    Examples
    --------
    >>> import engine
    >>> engine.MSMEstimator(lag=5).with_lag(10)
    MSMEstimator(lag=10, reversible=True)
    """

    lag: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "lag", require_integer(self.lag, "The lag", 1))

    def with_lag(self, lag: int) -> Self:
        """Return the same configuration at another lag, in frames."""
        return replace(self, lag=lag)

    @abstractmethod
    def fit(self, data: StateData) -> KineticModel:
        """Return the model of `data`: a Dataset, an array of state labels, or a list of such arrays."""


@dataclass(frozen=True, kw_only=True)
class UnavailableEstimator(Estimator):
    """The estimator of a model file that is not registered. The model can be analyzed, but not refitted or sampled."""

    name: str

    def fit(self, data: StateData) -> KineticModel:
        raise self.build_error()

    def build_error(self) -> MissingDataError:
        return MissingDataError(
            f"The saved model was fitted by {self.name!r}, which is not a registered estimator. "
            "Register it before loading the file, or refit with another `estimator`."
        )


class ModelSampler(Protocol):
    """A distribution of models around `base`. Draws are cheap and sequential; any worker can build a draw's model."""

    @property
    def base(self) -> MarkovModel: ...

    def iter_draws(self, seed: int) -> Iterator[Any]: ...

    def build_model(self, draw: Any) -> MarkovModel: ...


@dataclass(frozen=True, kw_only=True)
class CountEstimator(Estimator):
    """An estimator that needs only the transition counts at its lag.

    Callers can therefore share counts between fits, send counts to workers in place of trajectories, and sample models.
    A subclass is a frozen dataclass that implements `fit_counts` and `build_posterior_sampler`. Beyond what an
    Estimator serves, it gains intervals, the passage times from trajectories, and inputs that hold only counts.
    """

    def fit(self, data: StateData) -> MarkovModel:
        """Count the transitions in `data` at `lag`, and return their model."""
        from engine.estimation.counting import count_transitions

        return self.mark_fitted(self.fit_counts(count_transitions(data, self.lag)))

    def mark_fitted(self, model: MarkovModel) -> MarkovModel:
        """Return a result of `fit_counts` as an unedited model of this estimator, however it was constructed."""
        if type(model.estimator) is type(self) and not model.is_edited:
            return model
        model = copy(model)
        model.estimator, model.is_edited = self, False
        return model

    @abstractmethod
    def fit_counts(self, counts: Counts) -> MarkovModel:
        """Return the model of `counts` at their lag, constructed with its states' `counts` and `estimator=self`."""

    @abstractmethod
    def build_posterior_sampler(self, model: MarkovModel) -> ModelSampler:
        """Return the posterior given `model.counts`. Raises MissingDataError if there is none: it gets no intervals."""

    def refit_model(self, model: MarkovModel, count_matrix: Matrix) -> MarkovModel:
        """Return the model of other counts among the states of `model`, which those counts must connect."""
        return self.fit_counts(Counts(count_matrix, model.labels, model.lag))

    def build_bootstrap_sampler(
        self, model: MarkovModel, trajectories: Sequence[Array], state_names: Sequence[str] | None = None
    ) -> ModelSampler:
        """Return the Bayesian bootstrap of the `trajectories` that `model` was fitted to."""
        from engine.estimation.bootstrap import TrajectoryBootstrap

        return TrajectoryBootstrap.from_trajectories(model, self.refit_model, trajectories, state_names)
