"""Means and standard deviations of per-frame observables, in each state and at equilibrium.

An angle is averaged as a point on the unit circle. Its standard deviation is √(−2 ln R), for a mean of length R.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.angles import from_unit_circle, to_unit_circle, wrap_angles
from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.progress import report_progress
from engine.data.arguments import FeatureData, StateData, to_features
from engine.data.dataset import Dataset, Features, get_trajectory_lengths
from engine.data.model_states import check_model_states
from engine.discretization.frame_index import FrameIndex, check_trajectory_lengths, index_state_data
from engine.models.markov_model import MarkovModel, ModelLike, as_model


@dataclass(frozen=True, eq=False)
class ObservableMoments:
    """The mean and variance of one observable in each state of `index`. An angle's mean is a complex number."""

    index: FrameIndex
    means: Array
    variances: Array
    period: float

    def compute_state_statistics(self, model: MarkovModel) -> tuple[Array, Array]:
        """Return the mean and the standard deviation in each state of `model`; NaN for a state without frames."""
        return self._to_observable_units(*self._map_to_model(model))

    def compute_pooled_statistics(self, model: MarkovModel, weights: Array) -> tuple[float, float]:
        """Return the mean and the standard deviation of the mixture of the model's states with these `weights`."""
        means, variances = self._map_to_model(model)
        weights = np.where(np.isnan(variances), 0, weights)
        if not weights.any():
            return np.nan, np.nan
        mean = np.nansum(weights * means) / weights.sum()
        variance = np.nansum(weights * (variances + np.abs(means - mean) ** 2)) / weights.sum()
        mean, deviation = self._to_observable_units(mean, variance)
        return float(mean), float(deviation)

    def _map_to_model(self, model: MarkovModel) -> tuple[Array, Array]:
        means = self.index.map_to_model_states(model, self.means, np.nan)
        return means, self.index.map_to_model_states(model, self.variances, np.nan)

    def _to_observable_units(self, means: Array, variances: Array) -> tuple[Array, Array]:
        if not self.period:
            return means, np.sqrt(variances)
        with np.errstate(divide="ignore"):  # R² = 1 − variance
            radians = np.sqrt(-np.log1p(-np.minimum(variances, 1)))
        return from_unit_circle(means, self.period), radians * (self.period / (2 * np.pi))


@dataclass(frozen=True, eq=False, repr=False)
class StateAverages:
    """Statistics of observables, in their own units. Those of an angle are circular.

    Attributes
    ----------
    labels : ndarray, shape (states,)
        The model's states.
    names : tuple of str
        The observables.
    means, standard_deviations : ndarray, shape (states, observables)
        Over the frames of each state; NaN for a state without frames.
    equilibrium_means, equilibrium_standard_deviations : ndarray, shape (observables,)
        Over all frames, with each state weighted by its stationary population.

    Examples
    --------
    >>> import engine
    >>> engine.compute_state_averages(engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]]), [0, 1], [2.0, 6.0])
    <StateAverages: 1 observable in 2 states>
    """

    labels: Array
    names: tuple[str, ...]
    means: Array
    standard_deviations: Array
    equilibrium_means: Array
    equilibrium_standard_deviations: Array

    def __repr__(self) -> str:
        states, observables = map(format_count, self.means.shape, ("state", "observable"), strict=True)
        return f"<StateAverages: {observables} in {states}>"


def compute_state_averages(model: ModelLike, data: StateData, observables: FeatureData | None = None) -> StateAverages:
    """Average per-frame observables in each state of a model, and at equilibrium.

    Parameters
    ----------
    model : MarkovModel
    data : Dataset, ndarray of shape (frames,), or list of such arrays
        The state label of each frame. Every state of `model` needs a frame, unless `data` stores that model.
    observables : Dataset, ndarray of shape (frames, observables), or list of such arrays, optional
        Values for the same frames. A list of vectors is one observable in several trajectories. Default: the
        features of the dataset `data`.

    Returns
    -------
    StateAverages
        With `means` of shape (states, observables), `equilibrium_means` of shape (observables,), and their standard
        deviations.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]])
    >>> averages = engine.compute_state_averages(model, [0, 0, 1, 1], observables=[1.0, 3.0, 5.0, 7.0])
    >>> averages.means.tolist(), averages.equilibrium_means.round(6).tolist()
    ([[2.0], [6.0]], [3.0])
    """
    model, index = as_model(model), index_state_data(data)
    if observables is None and not isinstance(data, Dataset):
        raise InputError("`observables` is required unless `data` is a Dataset with features.")
    check_model_states(model, index.dataset, "data", require_all_states=True)
    if isinstance(observables, list | tuple) and all(
        isinstance(item, np.ndarray) and item.ndim == 1 for item in observables
    ):
        observables = [item[:, None] for item in observables]
    features = to_features(data if observables is None else observables)
    lengths = get_trajectory_lengths(index.dataset)
    if list(map(len, features.arrays)) != [sum(lengths)]:
        check_trajectory_lengths(features.arrays, "`observables`", lengths)
    moments = [compute_observable_moments(index, features, column) for column in range(len(features.names))]
    by_state = np.array([each.compute_state_statistics(model) for each in moments]).transpose(1, 2, 0)
    pooled = np.array([each.compute_pooled_statistics(model, model.stationary) for each in moments]).T
    return StateAverages(model.labels, features.names, *by_state, *pooled)


def compute_observable_moments(index: FrameIndex, observables: Features, column: int) -> ObservableMoments:
    report_progress("Averaging over states")
    is_assigned = index.states >= 0
    states = index.states[is_assigned]
    values = np.concatenate([array[:, column] for array in observables.arrays])[is_assigned].astype(float)

    def compute_means(per_frame: Array) -> Array:
        return np.bincount(states, per_frame, len(index.labels)) / index.frame_counts

    if period := observables.periods[column]:
        values = to_unit_circle(values, period)
        means = compute_means(values.real) + 1j * compute_means(values.imag)
    else:
        means = compute_means(values)
    return ObservableMoments(index, means, compute_means(np.abs(values - means[states]) ** 2), period)


def compute_equilibrium_mean(model: MarkovModel, moments: ObservableMoments, reference: float = 0.0) -> Array:
    """Return the mean as an array of one element, for intervals.

    An angle is wrapped to within half a period of `reference`, so that samples do not straddle the branch cut.
    """
    mean = moments.compute_pooled_statistics(model, model.stationary)[0]
    return np.array([reference + wrap_angles(mean - reference, moments.period) if moments.period else mean])
