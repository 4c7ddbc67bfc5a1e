"""Linear decompositions: relaxation mode analysis (RMA), tICA (RMA with t₀ = 0) and principal component analysis."""

from dataclasses import dataclass, replace
from typing import overload

import numpy as np

from engine.core.arguments import require_integer
from engine.core.arrays import Array, select_evenly_spaced
from engine.core.blas import use_single_blas_thread
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.lag_grid import build_lag_grid
from engine.core.notes import Note, Severity
from engine.core.parallel import map_in_threads
from engine.core.progress import report_progress
from engine.data.arguments import FeatureData
from engine.data.dataset import Dataset, Features
from engine.data.recipes import SavedProjection
from engine.decomposition.feature_scaling import get_default_scale, scale_features
from engine.decomposition.frame_table import (
    CONSTANT_FEATURES_MESSAGE,
    FrameTable,
    build_frame_table,
    build_matching_table,
    compute_skew_signs,
    split_like_input,
)

# A direction is constant or redundant if its eigenvalue in the features' correlation matrix is below this fraction
# of the largest.
_RANK_CUTOFF = 1e-10
_EIGENVALUE_TOLERANCE = 1e-9  # an autocorrelation may exceed 1 by this much through rounding
_NOISE_STANDARD_ERRORS = 2  # RMA keeps the directions whose autocorrelation at t₀ exceeds this many √(d t₀ / N)
_SIGN_SAMPLE_FRAMES = 5000

# The default lag is the first at which the slowest or the median autocorrelation has decayed below its threshold.
_SLOWEST_AUTOCORRELATION_THRESHOLD = 0.9
_MEDIAN_AUTOCORRELATION_THRESHOLD = 1 / np.e
_MIN_LAGS_PER_TRAJECTORY = 10
_LAG_SAMPLE_PAIRS = 20_000


@dataclass(frozen=True, eq=False, repr=False)
class LinearProjection:
    """A fitted tICA, RMA or PCA: coordinates are (Cartesian features − `mean`) @ `components`.

    The Cartesian features are the non-periodic features, then the cosines of the angles, then their sines. The sign
    of each coordinate makes its skewness positive.

    Attributes
    ----------
    mean : ndarray, shape (Cartesian features,)
    components : ndarray, shape (Cartesian features, components)
    eigenvalues : ndarray, shape (components,)
        In descending order: autocorrelations at `lag` for tICA and RMA, and variances for PCA.
    feature_names, periods : tuple
        Those of the fitted features.
    lag : int
        In frames; 0 for PCA.
    notes : tuple of Note

    Examples
    --------
    >>> import engine
    >>> engine.fit_tica(engine.load("demo:chignolin", stride=25), lag=2, n_components=3)
    <LinearProjection: 3 components of 19 features, lag 2>
    """

    mean: Array
    components: Array
    eigenvalues: Array
    feature_names: tuple[str, ...]
    periods: tuple[float, ...]
    lag: int = 0
    notes: tuple[Note, ...] = ()

    def __repr__(self) -> str:
        components = format_count(len(self.eigenvalues), "component")
        lag = f", lag {self.lag:,}" if self.lag else ""
        return f"<LinearProjection: {components} of {format_count(len(self.feature_names), 'feature')}{lag}>"

    @property
    def timescales(self) -> Array:
        """−lag / ln(eigenvalue), in frames; NaN for PCA, and where an eigenvalue is not between 0 and 1."""
        is_decaying = (self.eigenvalues > 0) & (self.eigenvalues < 1) & (self.lag > 0)
        return -self.lag / np.log(np.where(is_decaying, self.eigenvalues, np.nan))

    @overload
    def transform(self, data: Array) -> Array: ...
    @overload
    def transform(self, data: Dataset | Features | list[Array] | tuple[Array, ...]) -> list[Array]: ...
    @use_single_blas_thread()
    def transform(self, data: FeatureData) -> Array | list[Array]:
        """Project frames onto the components.

        Parameters
        ----------
        data : Dataset, ndarray of shape (frames, features), or list of such arrays
            The fitted features. Those of a dataset are matched by name, and those of an array by column index.

        Returns
        -------
        ndarray of shape (frames, components) for one array, and otherwise a list with one for each trajectory.
        """
        table = build_matching_table(data, self.feature_names, self.periods)
        return split_like_input(project_table(table, self), table, data)

    def truncate_components(self, count: int) -> LinearProjection:
        """Return the projection onto at most the first `count` components."""
        return replace(self, components=self.components[:, :count], eigenvalues=self.eigenvalues[:count])

    def to_kinetic_map(self) -> LinearProjection:
        """Multiply each component by its eigenvalue, so that distances reflect how slowly frames interconvert."""
        return replace(self, components=self.components * self.eigenvalues)

    def to_saved(self) -> SavedProjection:
        return SavedProjection(self.mean, self.components, self.eigenvalues, self.lag)


@use_single_blas_thread()
def fit_tica(
    data: FeatureData, lag: int | None = None, n_components: int | None = None, *, kinetic_map: bool = True
) -> LinearProjection:
    """Fit time-lagged independent component analysis: solve C(lag) f = λ C(0) f on symmetrized covariances.

    Parameters
    ----------
    data : Dataset, ndarray of shape (frames, features), or list of such arrays
        A dataset's angles enter as their cosines and sines. No pair of frames spans two trajectories.
    lag : int, optional
        In frames. Default: the dataset's lag, or else the first of 1, 2, 5, 10, ... at which the autocorrelations
        have started to decay.
    n_components : int, optional
        Default: one for each dimension that the features span.
    kinetic_map : bool, default True
        Multiply each coordinate by its eigenvalue, as the commands do before clustering. If False, the coordinates
        have unit variance, as in the Landscape view.

    Returns
    -------
    LinearProjection
        With `eigenvalues` and `timescales` (in frames) of shape (components,), and `transform(data)`.

    Examples
    --------
    >>> import engine
    >>> data = engine.load("demo:chignolin", stride=25)
    >>> tica = engine.fit_tica(data, lag=2, n_components=3)
    >>> tica.eigenvalues.round(2)
    array([0.95, 0.93, 0.9 ])
    >>> tica.transform(data)[0].shape
    (3000, 3)
    """
    projection = fit_rma(data, lag, n_components, t0=0)
    return projection.to_kinetic_map() if kinetic_map else projection


@use_single_blas_thread()
def fit_rma(
    data: FeatureData, lag: int | None = None, n_components: int | None = None, *, t0: int | None = None
) -> LinearProjection:
    """Fit relaxation mode analysis: solve C(t0 + lag) f = λ C(t0) f with fᵀ C(t0) f = 1.

    The evolution time `t0` lets fast processes decay, so that they do not bias the slow timescales.

    Parameters
    ----------
    data : Dataset, ndarray of shape (frames, features), or list of such arrays
    lag : int, optional
        In frames. Default: as for `fit_tica`.
    n_components : int, optional
        Default: one for each direction that is still correlated after `t0`.
    t0 : int, optional
        In frames. Default: `lag`. With 0, this is tICA.

    Returns
    -------
    LinearProjection
        With `eigenvalues` and `timescales` (in frames) of shape (components,), and `transform(data)`.

    Examples
    --------
    >>> import engine
    >>> engine.fit_rma(engine.load("demo:chignolin", stride=25), lag=2, n_components=2).timescales.round()
    array([241.,  70.])
    """
    table = build_frame_table(data)
    lag = resolve_tica_lag(lag, data, table)
    t0 = lag if t0 is None else require_integer(t0, "`t0`", 0)
    return select_components(compute_relaxation_modes(table, lag, t0), n_components)


@use_single_blas_thread()
def fit_pca(data: FeatureData, n_components: int | None = None, *, scale: str | None = None) -> LinearProjection:
    """Fit principal component analysis.

    Parameters
    ----------
    data : Dataset, ndarray of shape (frames, features), or list of such arrays
    n_components : int, optional
        Default: one for each dimension that the features span.
    scale : {"units", "standard", "none"}, optional
        Standardize the features that are not known to share a unit, all features, or none. Default: "none" for
        unnamed columns, and otherwise "units". `transform` applies the same factors.

    Returns
    -------
    LinearProjection
        With the variances as `eigenvalues`, of shape (components,), and `transform(data)`.

    Examples
    --------
    >>> import engine, numpy as np
    >>> engine.fit_pca(np.array([[-3.0, 0], [3, 0], [0, -1.5], [0, 1.5]])).eigenvalues
    array([6. , 1.5])
    """
    return select_components(compute_standardized_pca(build_frame_table(data), scale), n_components)


def select_components(projection: LinearProjection, n_components: int | None) -> LinearProjection:
    """Return exactly the first `n_components` (all for None), or raise InputError."""
    if n_components is None:
        return projection
    count, rank = require_integer(n_components, "`n_components`", 1), len(projection.eigenvalues)
    if count > rank:
        raise InputError(f"`n_components` is {count:,}, but the features span only {format_count(rank, 'dimension')}.")
    return projection.truncate_components(count)


def project_table(table: FrameTable, projection: LinearProjection | SavedProjection) -> Array:
    """Return the coordinates of every row, with shape (frames, components)."""
    coordinates = np.empty((len(table), projection.components.shape[1]))
    for rows in table.split_rows():
        report_progress("Projecting features", rows.start / len(table))
        coordinates[rows] = (table.to_cartesian(rows) - projection.mean) @ projection.components
    return coordinates


def has_enough_frames_for_tica(table: FrameTable) -> bool:
    """Return whether there are more frames than Cartesian dimensions."""
    return len(table) > len(table.feature_of_column)


def compute_relaxation_modes(table: FrameTable, lag: int, t0: int = 0) -> LinearProjection:
    """Solve C(t₀ + lag) f = λ C(t₀) f with fᵀ C(t₀) f = 1, on symmetrized covariances."""
    if not has_enough_frames_for_tica(table):
        raise InputError(
            f"There are too few frames: {len(table):,} cannot determine slow coordinates in "
            f"{len(table.feature_of_column):,} dimensions."
        )
    mean, covariance, lagged_covariance = compute_covariances(table, table.find_pair_starts(t0 + lag), t0 + lag)
    basis = _compute_whitening_basis(covariance)
    notes = _describe_rank(basis.shape[1], len(covariance))
    if t0:
        covariance_at_t0 = compute_covariances(table, table.find_pair_starts(t0), t0)[2]
        basis = _whiten_correlated_subspace(basis, covariance_at_t0, t0, len(table))
    eigenvalues, vectors = np.linalg.eigh(basis.T @ lagged_covariance @ basis)
    if eigenvalues[-1] > 1 + _EIGENVALUE_TOLERANCE:
        message = "An eigenvalue exceeds 1, which is noise: shorten t₀ or lengthen the lag."
        notes += (Note("eigenvalue_above_one", message, Severity.WARNING),)
    return _build_projection(table, mean, basis @ vectors[:, ::-1], eigenvalues[::-1], lag, notes)


def compute_principal_components(table: FrameTable) -> LinearProjection:
    """Return the principal components of `table` as it is scaled."""
    if len(table) < 2:
        raise InputError(f"There are too few frames: principal components need at least 2, not {len(table)}.")
    mean, covariance, _ = compute_covariances(table, np.arange(len(table)), 0)
    rank = _compute_whitening_basis(covariance).shape[1]
    variances, vectors = np.linalg.eigh(covariance * len(table) / (len(table) - 1))
    notes = _describe_rank(rank, len(covariance))
    return _build_projection(table, mean, vectors[:, ::-1][:, :rank], variances[::-1][:rank], 0, notes)


def compute_standardized_pca(table: FrameTable, scale: str | None = None) -> LinearProjection:
    """Return the principal components of the scaled features, as a projection of the unscaled `table`."""
    scaled = scale_features(table, scale or get_default_scale(table, "pca"))
    projection = compute_principal_components(scaled)
    if scaled.scales is None:
        return projection
    note = Note("features_standardized", "Features in different units were standardized for PCA.")
    return replace(
        projection,
        mean=projection.mean / scaled.scales,
        components=projection.components * scaled.scales[:, None],
        notes=(note, *projection.notes) if scaled.scale == "units" else projection.notes,
    )


def resolve_tica_lag(lag: int | None, data: FeatureData, table: FrameTable, name: str = "`lag`") -> int:
    """Return `lag` after validation, or else the dataset's lag, or else `choose_tica_lag(table)`."""
    if lag is not None:
        return require_integer(lag, name, 1)
    return data.lag if isinstance(data, Dataset) and data.lag else choose_tica_lag(table)


def choose_tica_lag(table: FrameTable) -> int:
    """Return the first lag in 1, 2, 5, 10, ... at which the slowest or the median autocorrelation has decayed.

    The lag is limited to a fraction of the frame-weighted mean trajectory length.
    """
    lengths = np.diff(table.bounds)
    *shorter_lags, max_lag = build_lag_grid(int(np.average(lengths, weights=lengths) / _MIN_LAGS_PER_TRAJECTORY))
    for lag in shorter_lags:
        starts = table.find_pair_starts(lag)
        sample = starts[select_evenly_spaced(len(starts), _LAG_SAMPLE_PAIRS)]
        _, covariance, lagged_covariance = compute_covariances(table, sample, lag)
        basis = _compute_whitening_basis(covariance)
        autocorrelations = np.linalg.eigvalsh(basis.T @ lagged_covariance @ basis)
        if (
            autocorrelations[-1] < _SLOWEST_AUTOCORRELATION_THRESHOLD
            or np.median(autocorrelations) < _MEDIAN_AUTOCORRELATION_THRESHOLD
        ):
            return lag
    return max_lag


def compute_covariances(table: FrameTable, starts: Array, lag: int) -> tuple[Array, Array, Array]:
    """Return the mean, C(0) and C(lag), symmetrized over the pairs of rows (start, start + lag)."""
    # Subtracting one frame avoids cancellation of large offsets, and makes a constant feature exactly zero.
    origin = table.to_cartesian(starts[:1])[0]
    total = np.zeros_like(origin)
    squares, products = np.zeros((2, len(origin), len(origin)))
    chunks = [starts[rows] for rows in table.split_rows(len(starts))]
    with use_single_blas_thread():
        for index, sums in enumerate(map_in_threads(_sum_pair_moments, chunks, table, lag, origin)):
            report_progress("Measuring covariances", index / len(chunks))
            total, squares, products = total + sums[0], squares + sums[1], products + sums[2]
    sample_count = 2 * len(starts)
    shift = total / sample_count
    offset = np.outer(shift, shift)
    return origin + shift, squares / sample_count - offset, (products + products.T) / sample_count - offset


def _sum_pair_moments(starts: Array, table: FrameTable, lag: int, origin: Array) -> tuple[Array, Array, Array]:
    """Return Σ (x + y), Σ (x xᵀ + y yᵀ) and Σ x yᵀ over the pairs (x, y), relative to `origin`."""
    x, y, ones = table.to_cartesian(starts), table.to_cartesian(starts + lag), np.ones(len(starts))
    x -= origin
    y -= origin
    return ones @ x + ones @ y, x.T @ x + y.T @ y, x.T @ y


def _compute_whitening_basis(covariance: Array) -> Array:
    """Return uncorrelated directions of unit variance. The rank is that of the correlation matrix, so unit-free."""
    deviations = np.sqrt(np.maximum(np.diag(covariance), 0))
    if not deviations.any():
        raise InputError(CONSTANT_FEATURES_MESSAGE)
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    variances, vectors = np.linalg.eigh(covariance * np.outer(scales, scales))
    is_kept = variances > _RANK_CUTOFF * variances[-1]
    return scales[:, None] * vectors[:, is_kept] / np.sqrt(variances[is_kept])


def _whiten_correlated_subspace(basis: Array, covariance_at_t0: Array, t0: int, frame_count: int) -> Array:
    """Whiten C(t₀) in the subspace where it exceeds its sampling noise, which inverting it would amplify.

    Directions with at least half of the largest autocorrelation are always kept.
    """
    autocorrelations, vectors = np.linalg.eigh(basis.T @ covariance_at_t0 @ basis)
    if autocorrelations[-1] <= 0:
        raise InputError(f"No feature is still correlated after {format_count(t0, 'frame')}. Reduce `t0`.")
    noise_level = _NOISE_STANDARD_ERRORS * np.sqrt(len(vectors) * t0 / frame_count)
    is_kept = autocorrelations > min(noise_level, autocorrelations[-1] / 2)
    return basis @ vectors[:, is_kept] / np.sqrt(autocorrelations[is_kept])


def _describe_rank(rank: int, dimension_count: int) -> tuple[Note, ...]:
    if rank == dimension_count:
        return ()
    message = f"The features span only {rank} of {dimension_count} dimensions; the constant or redundant are left out."
    return (Note("rank_deficient_features", message),)


def _build_projection(
    table: FrameTable, mean: Array, components: Array, eigenvalues: Array, lag: int, notes: tuple[Note, ...]
) -> LinearProjection:
    """Return the projection, with signs that give each coordinate a positive skewness."""
    sample = (table.to_cartesian(select_evenly_spaced(len(table), _SIGN_SAMPLE_FRAMES)) - mean) @ components
    oriented = components * compute_skew_signs(sample)
    return LinearProjection(mean, oriented, eigenvalues, table.names, table.periods, lag, notes)
