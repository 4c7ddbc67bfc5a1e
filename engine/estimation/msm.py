"""The maximum-likelihood Markov state model, with or without detailed balance.

The modules that need SciPy are imported on use, so that a command can configure an estimator and never run it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from engine.core.arguments import is_integer_valued, require_integer
from engine.core.arrays import Array, Matrix, is_sparse, normalize_rows, to_dense, to_sparse
from engine.core.errors import InputError
from engine.estimation.connectivity import select_largest_connected_set
from engine.estimation.estimator import CountEstimator, Estimator, ModelSampler
from engine.models.counts import Counts
from engine.models.markov_model import MarkovModel


@dataclass(frozen=True, kw_only=True)
class MSMEstimator(CountEstimator):
    """The maximum-likelihood estimator of a Markov state model, from sliding-window counts.

    `fit(data)` takes a Dataset, an array of state labels or a list of such arrays. It returns a MarkovModel on the
    largest strongly connected set of states, with the counts that intervals need. Its notes list the dropped states.

    Parameters
    ----------
    lag : int, default 1
        In frames.
    reversible : bool, default True
        Whether to impose detailed balance. Without it, the estimate is the row-normalized count matrix.

    Examples
    --------
    >>> import engine
    >>> model = engine.MSMEstimator(lag=1).fit([0, 0, 0, 0, 1, 1, 0])
    >>> model.transitions
    array([[0.75, 0.25],
           [0.5 , 0.5 ]])
    """

    reversible: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reversible not in (True, False):
            raise InputError(f"reversible must be True or False, not {self.reversible!r}.")

    def fit_counts(self, counts: Counts | ArrayLike | Matrix) -> MarkovModel:
        """Return the model of `counts`, at their lag. A bare matrix holds counts at lag 1 among states 0 to n − 1."""
        connected = select_largest_connected_set(_validate_counts(counts))
        kept = connected.counts
        transitions, stationary = self._maximize_likelihood(connected.sparse_matrix if self.reversible else kept.matrix)
        return MarkovModel(
            transitions if is_sparse(kept.matrix) else to_dense(transitions),
            kept.labels,
            kept.lag,
            counts=kept,
            stationary=stationary,
            reversible=True if self.reversible else None,
            dropped_labels=connected.dropped_labels,
            notes=connected.notes,
            estimator=_match_lag(self, kept.lag),
        )

    def refit_model(self, model: MarkovModel, count_matrix: Matrix) -> MarkovModel:
        """Skip the validation and the connectivity search of `fit_counts`, and warm-start the solves from `model`."""
        from engine.estimation.posterior import build_sample_model

        return build_sample_model(model, *self._maximize_likelihood(count_matrix))

    def build_posterior_sampler(self, model: MarkovModel) -> ModelSampler:
        from engine.estimation.posterior import build_posterior_sampler

        return build_posterior_sampler(model, self.reversible)

    def _maximize_likelihood(self, count_matrix: Matrix) -> tuple[Matrix, Array | None]:
        """Return the transition matrix, and its stationary distribution if it is reversible."""
        if not self.reversible:
            return normalize_rows(count_matrix), None
        from engine.estimation.reversible_likelihood import ReversibleLikelihood

        return ReversibleLikelihood.from_counts(count_matrix).estimate_transitions()


def estimate(counts: Counts | ArrayLike | Matrix, reversible: bool = True) -> MarkovModel:
    """Estimate the maximum-likelihood Markov state model from transition counts.

    Parameters
    ----------
    counts : Counts, or (n, n) array_like
        A bare matrix holds counts at lag 1 among the states 0 to n − 1.
    reversible : bool, default True
        Whether to impose detailed balance.

    Returns
    -------
    MarkovModel
        On the largest strongly connected set of states. Its notes list the dropped states.

    Examples
    --------
    >>> import engine
    >>> engine.estimate([[9, 1], [3, 7]]).stationary
    array([0.75, 0.25])
    """
    return MSMEstimator(reversible=reversible).fit_counts(counts)


def sample_posterior(
    counts: Counts | ArrayLike | Matrix, n_samples: int = 100, seed: int = 0, reversible: bool = True
) -> Iterator[MarkovModel]:
    """Sample Markov state models from the posterior given transition counts.

    Sliding-window counts overlap, so they are divided by the lag. A transition that was never counted keeps
    probability 0.

    Parameters
    ----------
    counts : Counts, or (n, n) array_like
    n_samples : int, default 100
    seed : int, default 0
    reversible : bool, default True
        Whether the samples satisfy detailed balance.

    Returns
    -------
    iterator of MarkovModel
        Nearly independent models on the largest strongly connected set, each built on demand.

    Examples
    --------
    >>> import engine
    >>> samples = list(engine.sample_posterior([[900, 100], [300, 700]], n_samples=20))
    >>> len(samples), all(0.65 < sample.stationary[0] < 0.85 for sample in samples)
    (20, True)
    """
    n_samples, seed = require_integer(n_samples, "The number of samples", 0), require_integer(seed, "The seed", 0)
    estimator = MSMEstimator(reversible=reversible)
    sampler = estimator.build_posterior_sampler(estimator.fit_counts(counts))
    return map(sampler.build_model, islice(sampler.iter_draws(seed), n_samples))


def infer_estimator(model: MarkovModel) -> Estimator:
    """Return the estimator that fitted `model`, or if it has none the MSMEstimator of the same reversibility."""
    if isinstance(model.estimator, Estimator):
        return _match_lag(model.estimator, model.lag)
    return _match_lag(MSMEstimator(reversible=model.reversible), model.lag)


def _match_lag(estimator: Estimator, lag: float) -> Estimator:
    """Return `estimator` at `lag`, unless that is fractional, as the lag of supplied counts or matrices can be."""
    return estimator.with_lag(int(lag)) if lag != estimator.lag and is_integer_valued(lag) and lag >= 1 else estimator


def _validate_counts(counts: Counts | ArrayLike | Matrix) -> Counts:
    given = counts.matrix if isinstance(counts, Counts) else counts
    try:
        matrix = to_sparse(given).astype(float, copy=False) if is_sparse(given) else np.asarray(given, float)
    except TypeError, ValueError:
        raise InputError(
            "Counts must come from engine.count_transitions, or be a square array of numbers; "
            f"this {type(given).__name__} is neither."
        ) from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(f"Counts must be a square matrix, not one of shape {matrix.shape}.")
    if not (matrix.min() >= 0 and matrix.max() < np.inf):
        raise InputError(
            f"Counts must be finite and not negative, but range from {matrix.min():g} to {matrix.max():g}."
        )
    if isinstance(counts, Counts):
        return counts if matrix is given else replace(counts, matrix=matrix)
    return Counts(matrix, np.arange(matrix.shape[0]))
