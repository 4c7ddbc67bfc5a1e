"""An estimator and a model that implement only the interfaces, to show that analyses use the estimator given."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import expm

from engine.data.arguments import to_state_trajectories
from engine.estimation.estimator import Estimator
from engine.estimation.msm import MSMEstimator
from engine.models.markov_model import MarkovModel


@dataclass(frozen=True, eq=False)
class TwoStateRateModel:
    """A KineticModel without a transition matrix."""

    stationary: np.ndarray
    lag: int
    timescale: float
    labels: np.ndarray = field(default_factory=lambda: np.arange(2))

    def compute_timescales(self, k):
        return np.array([self.timescale])[:k]

    def propagate(self, distribution, times):
        rates = (np.outer(np.ones(2), self.stationary) - np.eye(2)) / self.timescale
        return np.array([distribution @ expm(rates * time) for time in times])


@dataclass(frozen=True, kw_only=True)
class FrameCountEstimator(Estimator):
    """Its timescale is a known function of its input: frame count / 100 + lag_coefficient × lag."""

    lag_coefficient: float = 0.0

    def fit(self, data):
        states = np.concatenate(to_state_trajectories(data).arrays)
        timescale = len(states) / 100 + self.lag_coefficient * self.lag
        return TwoStateRateModel(np.bincount(states, minlength=2) / len(states), self.lag, timescale)


@dataclass(frozen=True, kw_only=True)
class LazyChainEstimator(MSMEstimator):
    """A CountEstimator whose models, posterior samples included, have the matrix (T + I) / 2."""

    def fit_counts(self, counts):
        return make_chain_lazy(super().fit_counts(counts))

    def build_posterior_sampler(self, model):
        return LazyChainSampler(model, super().build_posterior_sampler(model))


@dataclass(frozen=True, eq=False)
class LazyChainSampler:
    base: MarkovModel
    posterior: object

    def iter_draws(self, seed):
        return self.posterior.iter_draws(seed)

    def build_model(self, draw):
        return make_chain_lazy(self.posterior.build_model(draw))


def make_chain_lazy(model):
    return model.with_transitions((model.dense + np.eye(model.n_states)) / 2)


def simulate_telegraph_process(frame_count, switch_probability=0.02):
    """Return a two-state Markov chain whose second eigenvalue is 1 − 2 × switch_probability."""
    return np.cumsum(np.random.default_rng(0).random(frame_count) < switch_probability) % 2
