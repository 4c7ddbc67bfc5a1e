"""Microstates by k-means: of given coordinates, or of a dataset's features after tICA."""

from dataclasses import dataclass
from typing import overload

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.blas import use_single_blas_thread
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.notes import Note
from engine.data.arguments import FeatureData, to_features
from engine.data.dataset import Dataset, Features
from engine.data.recipes import KMeansRecipe
from engine.decomposition.frame_table import build_frame_table, build_matching_table, split_like_input
from engine.decomposition.tica_rma_pca import (
    compute_relaxation_modes,
    compute_standardized_pca,
    has_enough_frames_for_tica,
    project_table,
    resolve_tica_lag,
    select_components,
)
from engine.discretization.kmeans import assign_to_centers, find_nearest_centers, fit_kmeans_centers
from engine.discretization.vamp_selection import CANDIDATE_DIMENSION_COUNTS, SizeSelection, select_sizes_by_vamp

MAX_CLUSTERS = 20_000
_OUTLIER_QUANTILE = 0.999  # of the distances from the centers; a new frame beyond it is an outlier


@dataclass(frozen=True, eq=False, repr=False)
class Clustering:
    """The result of k-means. States are numbered from 0 along the first coordinate.

    Attributes
    ----------
    trajectories : list of ndarray
        For each trajectory, the state of each frame, with shape (frames,).
    centers : ndarray, shape (states, dimensions)
        An angle has two dimensions, its cosine and its sine, after the non-periodic features.
    feature_names, periods : tuple
        Those of the clustered features.

    Examples
    --------
    >>> import engine, numpy as np
    >>> engine.cluster_frames(np.arange(100.0), n_clusters=4)
    <Clustering: 4 states in 1 dimension, 100 frames>
    """

    trajectories: list[Array]
    centers: Array
    feature_names: tuple[str, ...]
    periods: tuple[float, ...]

    def __repr__(self) -> str:
        states, dimensions = map(format_count, self.centers.shape, ("state", "dimension"), strict=True)
        return f"<Clustering: {states} in {dimensions}, {format_count(sum(map(len, self.trajectories)), 'frame')}>"

    @overload
    def assign_frames(self, data: Array) -> Array: ...
    @overload
    def assign_frames(self, data: Dataset | Features | list[Array] | tuple[Array, ...]) -> list[Array]: ...
    @use_single_blas_thread()
    def assign_frames(self, data: FeatureData) -> Array | list[Array]:
        """Assign each frame to its nearest center.

        Parameters
        ----------
        data : Dataset, ndarray of shape (frames, features), or list of such arrays
            In the coordinates that were clustered.

        Returns
        -------
        ndarray of shape (frames,) for one array, and otherwise a list with one for each trajectory.
        """
        table = build_matching_table(data, self.feature_names, self.periods)
        return split_like_input(find_nearest_centers(table.to_cartesian(), self.centers), table, data)


@use_single_blas_thread()
def cluster_frames(
    data: FeatureData, n_clusters: int | None = None, seed: int = 0, *, lag: int | None = None
) -> Clustering:
    """Cluster frames by k-means, in the given coordinates.

    Applied to the output of `fit_tica(...).transform`, it gives the states of `cluster_dataset` and of the commands.

    Parameters
    ----------
    data : Dataset, ndarray of shape (frames, features), or list of such arrays
    n_clusters : int, optional
        At most 20,000. There are fewer states if too few frames differ. Default: selected by cross-validated VAMP-2.
    seed : int, default 0
    lag : int, optional
        The lag of the VAMP-2 score, in frames, if `n_clusters` is not given. Default: as for `fit_tica`.

    Returns
    -------
    Clustering
        With the state `trajectories`, `centers` of shape (states, features), and `assign_frames(data)`.

    Examples
    --------
    >>> import engine, numpy as np
    >>> clustering = engine.cluster_frames(np.array([5.0, 5.5, 0.0, 0.5, 5.25]), n_clusters=2)
    >>> clustering.trajectories[0].tolist(), clustering.centers.round(3).tolist()
    ([1, 1, 0, 0, 1], [[0.25], [5.25]])
    >>> clustering.assign_frames(np.array([4.0, 1.0])).tolist()
    [1, 0]
    """
    table, seed = build_frame_table(data), require_integer(seed, "`seed`", 0)
    coordinates, n_clusters = table.to_cartesian(), _validate_cluster_count(n_clusters, len(table))
    if n_clusters is None:
        lag = resolve_tica_lag(lag, data, table)
        starts = table.find_pair_starts(lag)
        n_clusters = select_sizes_by_vamp(coordinates, starts, lag, coordinates.shape[1], None, seed).cluster_count
    centers = fit_kmeans_centers(coordinates, n_clusters, seed)
    trajectories = table.split_by_trajectory(find_nearest_centers(coordinates, centers))
    return Clustering(list(trajectories), centers, table.names, table.periods)


@use_single_blas_thread()
def cluster_dataset(
    data: FeatureData,
    tica_lag: int | None = None,
    n_components: int | None = None,
    n_clusters: int | None = None,
    seed: int = 0,
) -> Dataset:
    """Define states as the commands do: by k-means in the kinetic map of tICA.

    With no more frames than dimensions, PCA replaces tICA unless `tica_lag` or `n_components` is given.

    Parameters
    ----------
    data : Dataset, ndarray of shape (frames, features), or list of such arrays
    tica_lag : int, optional
        In frames. Default: as for `fit_tica`.
    n_components, n_clusters : int, optional
        The numbers of tICA coordinates and of states. Default: selected by cross-validated VAMP-2.
    seed : int, default 0

    Returns
    -------
    Dataset
        A copy with state `trajectories`, a note on how they were defined, and the recipe that `save` stores so that
        other data can be assigned to the same states.

    Examples
    --------
    >>> import engine
    >>> data = engine.cluster_dataset(engine.load("demo:chignolin", stride=25), 2, n_components=3, n_clusters=20)
    >>> print(data.notes[-1])
    The features were clustered into 20 states by k-means in 3 tICA coordinates, at a tICA lag of 2 frames.
    """
    dataset = data if isinstance(data, Dataset) else Dataset("features", to_features(data))
    table, seed = build_frame_table(dataset), require_integer(seed, "`seed`", 0)
    n_components = _validate_component_count(n_components, len(table))
    n_clusters = _validate_cluster_count(n_clusters, len(table))
    lag = resolve_tica_lag(tica_lag, dataset, table, "`tica_lag`")
    uses_tica = bool(tica_lag or n_components) or has_enough_frames_for_tica(table)
    projection = compute_relaxation_modes(table, lag).to_kinetic_map() if uses_tica else compute_standardized_pca(table)
    projection = select_components(projection, n_components)
    coordinates = project_table(table, projection.truncate_components(n_components or CANDIDATE_DIMENSION_COUNTS[-1]))
    if n_components and n_clusters:
        sizes = SizeSelection(n_components, n_clusters)
    else:
        sizes = select_sizes_by_vamp(coordinates, table.find_pair_starts(lag), lag, n_components, n_clusters, seed)
    coordinates = coordinates[:, : sizes.dimension_count]
    centers = fit_kmeans_centers(coordinates, sizes.cluster_count, seed)
    states, distances = assign_to_centers(coordinates, centers)
    recipe = KMeansRecipe(
        feature_names=table.names,
        periods=tuple(map(float, table.periods)),
        projection=projection.truncate_components(sizes.dimension_count).to_saved(),
        centers=centers,
        outlier_distance=float(np.quantile(distances, _OUTLIER_QUANTILE)),
        tica_lag=lag,
        seed=seed,
        dimension_count=sizes.dimension_count,
        cluster_count=sizes.cluster_count,
        dimension_scores=sizes.dimension_scores,
        cluster_scores=sizes.cluster_scores,
    )
    message = " ".join([_describe_clustering(recipe, uses_tica), *projection.notes])
    return dataset.with_states(table.split_by_trajectory(states), recipe, Note("kmeans_states", message))


def _validate_component_count(n_components: int | None, frame_count: int) -> int | None:
    if n_components is None:
        return None
    if (count := require_integer(n_components, "`n_components`", 1)) >= frame_count:
        raise InputError(f"`n_components` must be fewer than the {frame_count:,} frames, not {count:,}.")
    return count


def _validate_cluster_count(n_clusters: int | None, frame_count: int) -> int | None:
    if n_clusters is None:
        return None
    if (count := require_integer(n_clusters, "`n_clusters`", 1)) > min(frame_count, MAX_CLUSTERS):
        limit = f"the {frame_count:,} frames" if frame_count < MAX_CLUSTERS else f"{MAX_CLUSTERS:,}"
        raise InputError(f"`n_clusters` must be from 1 to {limit}, not {count:,}.")
    return count


def _describe_clustering(recipe: KMeansRecipe, uses_tica: bool) -> str:
    coordinates = format_count(recipe.dimension_count, "tICA coordinate" if uses_tica else "PCA coordinate")
    if uses_tica:
        detail = f"at a tICA lag of {format_count(recipe.tica_lag, 'frame')}"
    else:
        detail = "since tICA needs more frames than dimensions"
    text = f"The features were clustered into {len(recipe.centers):,} states by k-means in {coordinates}, {detail}."
    scores = {"coordinates": recipe.dimension_scores, "states": recipe.cluster_scores}
    if selected := [noun for noun in scores if scores[noun]]:
        text += f" Cross-validated VAMP-2 chose the number of {' and of '.join(selected)}."
    if len(recipe.centers) < recipe.cluster_count:
        text += f" Too few frames differ to fill {recipe.cluster_count:,} states."
    return text
