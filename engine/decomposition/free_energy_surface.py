"""Free-energy surfaces over one or two coordinates, from frames reweighted by a model's stationary distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.data.arguments import FeatureData, StateData, to_state_trajectories, to_trajectory_dataset
from engine.data.model_states import check_model_states
from engine.data.trajectory_blocks import to_state_indices
from engine.decomposition.frame_table import build_frame_table
from engine.models.markov_model import MarkovModel, ModelLike, as_model

_DEFAULT_BIN_COUNTS = (61, 41)  # along the first and the second coordinate
_RANGE_MARGIN = 0.04  # of a coordinate's range, added on each side

# A well is a maximum of the smoothed density within this many bins, with at least this fraction of the weight there.
_WELL_RADIUS_BINS = 4
_MIN_WELL_WEIGHT = 0.002


@dataclass(frozen=True, eq=False, repr=False)
class FreeEnergySurface:
    """Free energies on a regular grid.

    Attributes
    ----------
    edges : tuple of ndarray
        The bin edges along each coordinate.
    free_energies : ndarray, with one axis for each coordinate
        In kT above the lowest bin; infinite where a bin has no weight.

    Examples
    --------
    >>> import engine, numpy as np
    >>> engine.compute_free_energy_surface(np.random.default_rng(0).normal(size=(1000, 2)))
    <FreeEnergySurface: 61 × 41 bins>
    """

    edges: tuple[Array, ...]
    free_energies: Array

    def __repr__(self) -> str:
        return f"<FreeEnergySurface: {' × '.join(map(str, self.free_energies.shape))} bins>"

    @property
    def centers(self) -> list[Array]:
        """The bin centers along each coordinate."""
        return compute_bin_centers(self.edges)

    @cached_property
    def wells(self) -> Array:
        """The bin indices of the local minima of the smoothed surface, (wells, coordinates), deepest first."""
        from scipy.ndimage import gaussian_filter, maximum_filter, uniform_filter

        weights, width = np.exp(-self.free_energies), 2 * _WELL_RADIUS_BINS + 1
        smoothed = gaussian_filter(weights, 1, mode="constant")
        local_weights = uniform_filter(weights, width, mode="constant") * width**weights.ndim
        is_well = (smoothed == maximum_filter(smoothed, width)) & (local_weights >= _MIN_WELL_WEIGHT * weights.sum())
        return np.argwhere(is_well)[np.argsort(-smoothed[is_well], kind="stable")]


def compute_free_energy_surface(
    data: FeatureData,
    *,
    model: ModelLike | None = None,
    trajectories: StateData | None = None,
    bins: int | Sequence[int] | None = None,
) -> FreeEnergySurface:
    """Compute −ln of the histogram of frames over one or two coordinates.

    Parameters
    ----------
    data : Dataset, ndarray of shape (frames, 1 or 2), or list of such arrays
        The coordinates of each frame.
    model : MarkovModel, optional
        If given, each state's population is divided evenly among its frames, and frames outside the model get no
        weight. Otherwise all frames have equal weight, which gives a free energy only for data at equilibrium.
    trajectories : Dataset, ndarray of shape (frames,), or list of such arrays, optional
        The state label of each frame. Required with `model`, each of whose states needs a frame.
    bins : int or sequence of int, optional
        The number of bins along each coordinate. Default: 61 and 41.

    Returns
    -------
    FreeEnergySurface
        With `free_energies` in kT, the bin `edges` and `centers`, and the `wells`.

    Examples
    --------
    >>> import engine, numpy as np
    >>> states = np.array([0, 0, 1, 1])
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]])
    >>> surface = engine.compute_free_energy_surface(states - 0.5, model=model, trajectories=states, bins=2)
    >>> np.exp(surface.free_energies).round(6)
    array([1., 3.])
    """
    points = build_frame_table(data).values
    if (dimension_count := points.shape[1]) > 2:
        raise InputError(f"`data` must have 1 or 2 columns, not {dimension_count}.")
    edges = choose_bin_edges(points, _resolve_bin_counts(bins, dimension_count))
    if model is None and trajectories is None:
        return bin_free_energies(points, None, edges)
    if model is None or trajectories is None:
        raise InputError("`model` and `trajectories` must be given together.")
    model, dataset = as_model(model), to_trajectory_dataset(trajectories)
    check_model_states(model, dataset, "trajectories", require_all_states=True)
    states = index_model_states(dataset, model)
    if len(states) != len(points):
        raise InputError(f"`trajectories` has {len(states):,} frames, but `data` has {len(points):,}.")
    return bin_free_energies(points, compute_frame_weights(states, model.stationary), edges)


def index_model_states(trajectories: StateData, model: MarkovModel) -> Array:
    """Return the index in `model` of each frame's state, concatenated; −1 for a frame outside the model."""
    arrays, state_names = to_state_trajectories(trajectories)
    return to_state_indices(np.concatenate(arrays), model.labels, state_names)


def compute_frame_weights(state_indices: Array, stationary: Array) -> Array:
    """Return the population of each frame's state divided by that state's frame count; 0 for the index −1."""
    frame_counts = np.bincount(state_indices + 1, minlength=len(stationary) + 1)[1:]
    return np.append(stationary / np.maximum(frame_counts, 1), 0)[state_indices]


def bin_free_energies(points: Array, weights: Array | None, edges: tuple[Array, ...]) -> FreeEnergySurface:
    """Return the surface of `points`, of shape (frames, coordinates), on the given bins."""
    histogram = np.histogramdd(points, edges, weights=weights)[0]
    with np.errstate(divide="ignore"):
        return FreeEnergySurface(edges, np.log(histogram.max() or 1) - np.log(histogram))


def choose_bin_edges(points: Array, bin_counts: Sequence[int] = _DEFAULT_BIN_COUNTS) -> tuple[Array, ...]:
    """Return uniform bins for each column. Limits are rounded outward, so they stay fixed while a solver converges."""
    edges = []
    for values, bin_count in zip(points.T, bin_counts, strict=False):
        low, high = float(values.min()), float(values.max())
        span = high - low or abs(low) or 1.0
        step = 10 ** np.floor(np.log10(span / 2)) / 4
        first, last = np.floor((low - _RANGE_MARGIN * span) / step), np.ceil((high + _RANGE_MARGIN * span) / step)
        edges.append(np.linspace(first * step, last * step, bin_count + 1))
    return tuple(edges)


def compute_bin_centers(edges: Sequence[Array]) -> list[Array]:
    return [(axis_edges[:-1] + axis_edges[1:]) / 2 for axis_edges in edges]


def _resolve_bin_counts(bins: int | Sequence[int] | None, dimension_count: int) -> Sequence[int]:
    if bins is None:
        return _DEFAULT_BIN_COUNTS
    counts = np.ravel(bins).tolist() if np.ndim(bins) else [bins] * dimension_count
    if len(counts) != dimension_count:
        raise InputError(f"`bins` has {len(counts)} entries, but `data` has {dimension_count} columns.")
    return [require_integer(count, "`bins`", 1) for count in counts]
