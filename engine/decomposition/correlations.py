"""Pearson correlations among coordinates and features. They are NaN where either side is constant."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.progress import report_progress
from engine.data.arguments import FeatureData
from engine.decomposition.frame_table import FrameTable, build_frame_table


@dataclass(frozen=True, eq=False, repr=False)
class FeatureCorrelations:
    """Pearson's r of coordinates with features. An angle is represented by the stronger of its cosine and sine.

    Attributes
    ----------
    by_column : ndarray, shape (coordinates, Cartesian columns)
    column_names : list of str
        The non-periodic features, then the cosines of the angles, then their sines.
    feature_columns : ndarray, shape (coordinates, features)
        The index of the column that represents each feature.

    Examples
    --------
    >>> import engine, numpy as np
    >>> engine.correlate_features(np.arange(4.0), np.eye(4))
    <FeatureCorrelations: 1 coordinate, 4 features>
    """

    by_column: Array
    column_names: list[str]
    feature_columns: Array

    def __repr__(self) -> str:
        coordinates, features = map(format_count, self.feature_columns.shape, ("coordinate", "feature"), strict=True)
        return f"<FeatureCorrelations: {coordinates}, {features}>"

    @property
    def by_feature(self) -> Array:
        """Pearson's r, with shape (coordinates, features)."""
        return np.take_along_axis(self.by_column, self.feature_columns, axis=1)

    def rank_features(self, coordinate_index: int) -> FeatureRanking:
        """Return the features in descending order of |r| with one coordinate."""
        correlations = self.by_feature[coordinate_index]
        order = np.argsort(-np.abs(correlations), kind="stable")
        names = [self.column_names[column] for column in self.feature_columns[coordinate_index, order]]
        return FeatureRanking(order, names, correlations[order])

    def select_strongest_features(self, max_count: int) -> list[int]:
        """Return the sorted indices of the `max_count` features with the largest |r| with any coordinate."""
        strengths = np.nan_to_num(np.abs(self.by_feature)).max(axis=0)
        return sorted(np.argsort(-strengths)[:max_count].tolist())


@dataclass(frozen=True, eq=False)
class FeatureRanking:
    feature_indices: Array
    column_names: list[str]  # such as "sin phi" for an angle
    correlations: Array


def correlate_features(coordinates: FeatureData, data: FeatureData) -> FeatureCorrelations:
    """Compute Pearson's r of each coordinate with each feature, over all frames and without weights.

    Parameters
    ----------
    coordinates : ndarray of shape (frames, coordinates), or list of such arrays
    data : Dataset, ndarray of shape (frames, features), or list of such arrays
        The features of the same frames.

    Returns
    -------
    FeatureCorrelations
        With `by_feature` of shape (coordinates, features); NaN where either side is constant.

    Examples
    --------
    >>> import engine
    >>> data = engine.load("demo:chignolin", stride=25)
    >>> correlations = engine.correlate_features(engine.diffusion_map(data).coordinates, data)
    >>> correlations.rank_features(0).column_names[:2]
    ['N3_O8', 'sin phi_Gly7']
    """
    values, table = build_frame_table(coordinates).values, build_frame_table(data)
    if len(values) != len(table):
        raise InputError(f"`coordinates` has {len(values):,} frames, but `data` has {len(table):,}.")
    return compute_feature_correlations(values, table)


def compute_feature_correlations(coordinates: Array, table: FrameTable) -> FeatureCorrelations:
    """Correlate `coordinates` with the features, without holding all Cartesian columns in memory."""
    normalized, origin = _normalize_columns(coordinates), table.to_cartesian(slice(1))
    products = np.zeros((normalized.shape[1], origin.shape[1]))
    sums, squares = np.zeros((2, origin.shape[1]))
    for rows in table.split_rows():
        report_progress("Correlating features", rows.start / len(table))
        shifted = table.to_cartesian(rows) - origin
        products += normalized[rows].T @ shifted
        sums, squares = sums + shifted.sum(axis=0), squares + np.einsum("ij,ij->j", shifted, shifted)
    squared_norms = squares - np.square(sums) / len(table)
    by_column = (products / np.sqrt(np.where(squared_norms > 0, squared_norms, np.nan))).clip(-1, 1)
    cosine, sine = _get_cosine_and_sine_columns(table)
    feature_columns = np.where(_is_stronger(by_column[:, sine], by_column[:, cosine]), sine, cosine)
    return FeatureCorrelations(by_column, table.column_names, feature_columns)


def compute_pairwise_feature_correlations(table: FrameTable) -> Array:
    """Return r with shape (features, features); for two angles, the strongest of the four cosine and sine pairs."""
    by_feature = compute_feature_correlations(table.to_cartesian(), table).by_feature
    cosine, sine = (by_feature[columns] for columns in _get_cosine_and_sine_columns(table))
    return np.where(_is_stronger(sine, cosine), sine, cosine)


def compute_pearson_matrix(first: Array, second: Array) -> Array:
    """Return r between every column of `first` and every column of `second`."""
    return _normalize_columns(first).T @ _normalize_columns(second)


def _get_cosine_and_sine_columns(table: FrameTable) -> tuple[Array, Array]:
    """Return two Cartesian column indices for each feature, which are equal unless it is an angle."""
    is_angle = np.array(table.periods) > 0
    first_columns = np.unique(table.feature_of_column, return_index=True)[1]
    return first_columns, np.where(is_angle, first_columns + is_angle.sum(), first_columns)


def _is_stronger(first: Array, second: Array) -> Array:
    return np.nan_to_num(np.abs(first), nan=-1) > np.nan_to_num(np.abs(second), nan=-1)


def _normalize_columns(values: Array) -> Array:
    """Center each column and scale it to unit norm. A constant column becomes NaN."""
    centered = values - values[0].astype(np.float64)
    centered -= centered.mean(axis=0)
    norms = np.sqrt(np.einsum("ij,ij->j", centered, centered))
    return centered / np.where(norms > 0, norms, np.nan)
