"""The posterior of a transition matrix given counts, with or without detailed balance.

Sliding-window counts overlap, so they are divided by the lag. The prior is Π 1/x_ij on the fluxes x, under which a
transition that was never counted keeps probability 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, repeat

import numpy as np
from scipy.sparse import csr_array

from engine.core.arrays import Array, Matrix, is_sparse, to_dense, to_sparse
from engine.core.errors import MissingDataError
from engine.core.parallel import create_task_rng
from engine.estimation.hamiltonian_monte_carlo import sample_offsets
from engine.estimation.reversible_likelihood import ReversibleLikelihood, build_reversible_matrix
from engine.linalg.graph import find_strong_components
from engine.models.markov_model import MarkovModel

# Gamma variates of tiny shape underflow. These bounds keep every sample connected, and change nothing measurable.
MIN_GAMMA_VARIATE = 1e-100
MAX_OFFSET = 100  # of a log multiplier from its optimum


def build_posterior_sampler(base: MarkovModel, reversible: bool) -> DirichletPosterior | ReversiblePosterior:
    """Return the posterior given `base.counts`."""
    if base.counts is None or find_strong_components(base.counts.matrix)[0] > 1:
        raise MissingDataError("Intervals need counts that connect all of the model's states.")
    effective_counts = to_sparse(base.counts.matrix) / base.counts.lag
    effective_counts.eliminate_zeros()
    if not reversible or base.n_states == 1:
        return DirichletPosterior(base, effective_counts)
    likelihood = ReversibleLikelihood.from_counts(effective_counts)
    return ReversiblePosterior(base, likelihood, likelihood.find_optimum())


@dataclass(frozen=True, eq=False)
class DirichletPosterior:
    """Without detailed balance, each row is independently Dirichlet on its counted entries."""

    base: MarkovModel
    counts: csr_array

    def iter_draws(self, seed: int) -> Iterator[tuple[int, int]]:
        return zip(repeat(seed), count())

    def build_model(self, draw: tuple[int, int]) -> MarkovModel:
        rng, counts = create_task_rng(*draw), self.counts
        row_starts, row_lengths = counts.indptr[:-1], np.diff(counts.indptr)
        # Gamma(a) is distributed as Gamma(a + 1) U^(1/a), whose logarithm cannot underflow.
        logs = np.log(rng.standard_gamma(counts.data + 1)) - rng.standard_exponential(counts.nnz) / counts.data
        weights = np.exp(logs - np.maximum.reduceat(logs, row_starts).repeat(row_lengths)).clip(MIN_GAMMA_VARIATE)
        weights /= np.add.reduceat(weights, row_starts).repeat(row_lengths)
        return build_sample_model(self.base, csr_array((weights, counts.indices, counts.indptr), shape=counts.shape))


@dataclass(frozen=True, eq=False)
class ReversiblePosterior:
    """The log multipliers y have density exp(−f). Given y, a symmetric flux x_ij is Gamma(s_ij) / (e^y_i + e^y_j)."""

    base: MarkovModel
    likelihood: ReversibleLikelihood
    optimum: Array

    def iter_draws(self, seed: int) -> Iterator[tuple[int, int, Array]]:
        return zip(repeat(seed), count(), sample_offsets(self.likelihood, self.optimum, create_task_rng(seed)))

    def build_model(self, draw: tuple[int, int, Array]) -> MarkovModel:
        seed, index, offsets = draw
        rng, likelihood = create_task_rng(seed, index), self.likelihood
        symmetric = rng.standard_gamma(likelihood.symmetric_counts).clip(MIN_GAMMA_VARIATE)
        diagonal = rng.standard_gamma(likelihood.diagonal_counts)
        log_multipliers = self.optimum + offsets.clip(-MAX_OFFSET, MAX_OFFSET)
        transitions, stationary = build_reversible_matrix(likelihood.graph, log_multipliers, symmetric, diagonal)
        return build_sample_model(self.base, transitions, stationary)


def build_sample_model(base: MarkovModel, transitions: Matrix, stationary: Array | None = None) -> MarkovModel:
    """Return a model with the states and storage format of `base`. Giving `stationary` states that it is reversible."""
    stored = transitions if is_sparse(base.transitions) else to_dense(transitions)
    return base.with_transitions(stored, stationary, reversible=None if stationary is None else True)
