"""Short-time diffusion maps, one for each window of a trajectory, and the rare events that they detect.

All windows share one ε (Fujisaki and others 2022, Fig. 5). A window's amplitude is its first nontrivial eigenvalue,
which is also the standard deviation of its first coordinate. It is near 1 if the window spans a transition.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from engine.core.angles import from_unit_circle, to_unit_circle
from engine.core.arguments import require_integer
from engine.core.arrays import Array
from engine.core.blas import use_single_blas_thread
from engine.core.errors import MissingDataError
from engine.core.formatting import format_count
from engine.core.parallel import get_thread_count, map_tasks
from engine.core.progress import report_progress, run_to_completion
from engine.data.arguments import FeatureData
from engine.decomposition.diffusion_maps import build_diffusion_table, choose_epsilon, stream_diffusion_maps
from engine.decomposition.frame_table import FrameTable

DEFAULT_WINDOW_FRAMES = 75
MIN_WINDOW_FRAMES = 10
MAX_EVENTS = 500  # those with the largest amplitudes are kept
_FRAMES_PER_TASK = 2000
_SNAPSHOT_COUNT = 10

# An event's amplitude is an outlier: above the median by this many robust standard deviations, and by this ratio.
_OUTLIER_DEVIATIONS, _OUTLIER_MEDIAN_RATIO = 3, 1.25
# Frequent events inflate that deviation, so it also suffices to exceed this quantile, and the median by this ratio.
_TAIL_QUANTILE, _TAIL_MEDIAN_RATIO = 0.95, 1.5
_MAD_TO_STANDARD_DEVIATION = 1.4826

# A jump between two windows shows in neither, so the boundaries with the largest steps get a window of their own.
_MIN_CHECKED_BOUNDARIES = 4
_BOUNDARIES_PER_ADDITIONAL_CHECK = 50

_MAX_SHIFTS = 3  # features reported for an event
_MIN_RELATIVE_SQUARED_SHIFT = 0.1  # of a reported feature, relative to the largest


@dataclass(frozen=True)
class FeatureShift:
    """The mean of one feature in a window before and after an event; the circular mean for an angle.

    Examples
    --------
    >>> import engine, numpy as np
    >>> engine.compute_short_time_maps(np.repeat([0.0, 3.0], [410, 590])).events[0].shifts
    (FeatureShift(feature='x0', before=0.0, after=3.0),)
    """

    feature: str
    before: float
    after: float


@dataclass(frozen=True)
class RareEvent:
    """A change point in a window whose amplitude exceeds the threshold.

    Attributes
    ----------
    row : int
        The first frame after the change, as an index into the concatenated trajectories.
    trajectory, frame : int
        The same frame, as a trajectory index and an index into that trajectory.
    amplitude : float
        The first nontrivial eigenvalue of the window.
    shifts : tuple of FeatureShift
        Up to three features whose means change most, the largest change first.

    Examples
    --------
    >>> import engine, numpy as np
    >>> event = engine.compute_short_time_maps([np.zeros((100, 1)), np.repeat([[0], [3]], [410, 590], 0)]).events[0]
    >>> event.row, event.trajectory, event.frame
    (510, 1, 410)
    """

    row: int
    trajectory: int
    frame: int
    amplitude: float
    shifts: tuple[FeatureShift, ...]


@dataclass(frozen=True, eq=False, repr=False)
class ShortTimeMaps:
    """The diffusion maps of consecutive windows.

    Attributes
    ----------
    windows : ndarray, shape (windows, 2)
        The start and stop of each window, as indices into the concatenated trajectories.
    eigenvalues : ndarray, shape (windows, 2)
        The first two nontrivial eigenvalues of each window; NaN until it has been computed.
    coordinates : ndarray, shape (frames, 2)
        Each frame's coordinates in its own window; NaN for a frame in no computed window.
    epsilon, alpha : float
        The parameters of the kernel.

    Examples
    --------
    >>> import engine, numpy as np
    >>> engine.compute_short_time_maps(np.repeat([0.0, 3.0], [410, 590]), window=100, epsilon=1)
    <ShortTimeMaps: 10 windows, epsilon 1>
    """

    table: FrameTable
    windows: Array
    eigenvalues: Array
    coordinates: Array
    epsilon: float
    alpha: float

    def __repr__(self) -> str:
        return f"<ShortTimeMaps: {format_count(len(self.windows), 'window')}, epsilon {self.epsilon:g}>"

    @property
    def amplitudes(self) -> Array:
        """The first nontrivial eigenvalue of each window, with shape (windows,)."""
        return self.eigenvalues[:, 0]

    @property
    def completed_fraction(self) -> float:
        return float(np.isfinite(self.amplitudes).mean())

    @cached_property
    def threshold(self) -> float:
        """The amplitude above which a window holds an event."""
        amplitudes = self.amplitudes[np.isfinite(self.amplitudes)]
        median, tail = np.quantile(amplitudes, [0.5, _TAIL_QUANTILE])
        deviation = _MAD_TO_STANDARD_DEVIATION * np.median(np.abs(amplitudes - median))
        outlier_threshold = max(median + _OUTLIER_DEVIATIONS * deviation, _OUTLIER_MEDIAN_RATIO * median)
        return float(min(outlier_threshold, max(tail, _TAIL_MEDIAN_RATIO * median)))

    @cached_property
    def events(self) -> tuple[RareEvent, ...]:
        """The rare events in order of time; the 500 with the largest amplitudes if there are more."""
        events = [*_iter_window_events(self), *(_iter_boundary_events(self) if self.completed_fraction == 1 else ())]
        largest = sorted(events, key=lambda event: -event.amplitude)[:MAX_EVENTS]
        return tuple(sorted(largest, key=lambda event: event.row))


@dataclass(frozen=True, eq=False)
class WindowAlignment:
    """Short-time coordinates matched to the first two coordinates of the global diffusion map."""

    coordinates: Array  # (frames, 2), with the signs of the matched global coordinates
    correlations: Array  # (windows, 2): |r| with the matched global coordinates
    swapped: Array  # (windows,): whether the first coordinate matches the global second, and conversely

    @property
    def median_correlation(self) -> float:
        """Of the first coordinate, over the computed windows."""
        return float(np.nanmedian(self.correlations[:, 0]))


def compute_short_time_maps(
    data: FeatureData,
    window: int = DEFAULT_WINDOW_FRAMES,
    epsilon: float | None = None,
    *,
    alpha: float = 0,
    scale: str | None = None,
) -> ShortTimeMaps:
    """Compute a diffusion map for each window of the trajectories, to detect rare events.

    Parameters
    ----------
    data : Dataset, ndarray of shape (frames, features), or list of such arrays
    window : int, default 75
        The window length in frames, at least 10. No window spans two trajectories.
    epsilon, alpha, scale : optional
        As for `diffusion_map`. The default `epsilon` is that of all frames, and every window uses it.

    Returns
    -------
    ShortTimeMaps
        With `amplitudes` of shape (windows,), their `threshold`, and the `events` that exceed it.

    Examples
    --------
    >>> import engine, numpy as np
    >>> features = np.random.default_rng(0).normal(0, 0.3, (3000, 4))
    >>> features[1010:, 2] += 3
    >>> [event] = engine.compute_short_time_maps(features, window=75, epsilon=2).events
    >>> event.frame, event.shifts[0].feature
    (1010, 'x2')
    """
    table = build_diffusion_table(data, epsilon, scale)
    epsilon = choose_epsilon(table) if epsilon is None else epsilon
    return run_to_completion(stream_short_time_maps(table, window, epsilon, alpha))


def stream_short_time_maps(table: FrameTable, window: int, epsilon: float, alpha: float = 0) -> Iterator[ShortTimeMaps]:
    """Yield snapshots with increasingly many windows computed. The latest is repeated until the next is due."""
    windows = _split_into_windows(table.bounds, require_integer(window, "`window`", MIN_WINDOW_FRAMES))
    batches = np.array_split(windows, min(len(windows), 1 + len(table) // _FRAMES_PER_TASK))
    tasks = ([table.to_cartesian(slice(*rows)) for rows in batch] for batch in batches)
    results = (result for batch in map_tasks(_embed_windows, tasks, epsilon, alpha) for result in batch)
    eigenvalues, coordinates = np.full((len(windows), 2), np.nan), np.full((len(table), 2), np.nan)
    snapshot, completed_count = None, 0
    while completed_count < len(windows):
        with use_single_blas_thread():
            for result in islice(results, len(batches[0]) * get_thread_count()):
                eigenvalues[completed_count], coordinates[slice(*windows[completed_count])] = result
                completed_count += 1
        fraction = completed_count / len(windows)
        report_progress("Mapping windows", fraction)
        if snapshot is None or fraction == 1 or fraction > snapshot.completed_fraction + 1 / _SNAPSHOT_COUNT:
            snapshot = ShortTimeMaps(table, windows, eigenvalues.copy(), coordinates.copy(), epsilon, alpha)
        yield snapshot


def align_windows(maps: ShortTimeMaps, global_coordinates: Array) -> WindowAlignment:
    """Match each window's two coordinates to the first two `global_coordinates`, in order or swapped."""
    coordinates, correlations = maps.coordinates.copy(), np.full((len(maps.windows), 2), np.nan)
    swapped = np.zeros(len(maps.windows), bool)
    lengths = maps.windows[:, 1] - maps.windows[:, 0]
    for length in np.unique(lengths):
        indices = np.flatnonzero(lengths == length)
        rows = maps.windows[indices, :1] + np.arange(length)
        local, reference = _normalize_windows(maps.coordinates[rows]), _normalize_windows(global_coordinates[rows, :2])
        pearson = local.transpose(0, 2, 1) @ reference
        diagonal, antidiagonal = pearson[:, [0, 1], [0, 1]], pearson[:, [0, 1], [1, 0]]
        swapped[indices] = np.abs(antidiagonal).sum(axis=1) > np.abs(diagonal).sum(axis=1)
        matched = np.where(swapped[indices, None], antidiagonal, diagonal)
        coordinates[rows] *= np.where(matched < 0, -1, 1)[:, None]
        correlations[indices] = np.abs(matched)
    return WindowAlignment(coordinates, correlations, swapped)


def _normalize_windows(values: Array) -> Array:
    """Center `values` of shape (windows, frames, 2) along the frames, and scale them to unit norm."""
    centered = values - values.mean(axis=1, keepdims=True)
    return centered / np.maximum(np.linalg.norm(centered, axis=1, keepdims=True), 1e-300)


def _split_into_windows(bounds: Array, window: int) -> Array:
    """Return (start, stop) rows. The remainder of a trajectory is a shorter window, if it is long enough."""
    starts = np.concatenate([np.arange(start, stop, window) for start, stop in pairwise(bounds)])
    stops = np.minimum(starts + window, bounds[np.searchsorted(bounds, starts, side="right")])
    windows = np.column_stack([starts, stops])[stops - starts >= MIN_WINDOW_FRAMES]
    if not len(windows):
        raise MissingDataError(
            f"Short-time maps need a trajectory of at least {MIN_WINDOW_FRAMES} frames, "
            f"but the longest has {np.diff(bounds).max()}."
        )
    return windows


def _embed_windows(windows: list[Array], epsilon: float, alpha: float) -> list[tuple[Array, Array]]:
    return [_embed_window(points, epsilon, alpha) for points in windows]


def _embed_window(points: Array, epsilon: float, alpha: float) -> tuple[Array, Array]:
    """Return the first two nontrivial eigenvalues and coordinates; zeros if the window is constant."""
    if (points == points[0]).all():
        return np.zeros(2), np.zeros((len(points), 2))
    result = run_to_completion(stream_diffusion_maps(points, epsilon, 3, alpha))
    return result.eigenvalues[1:], result.coordinates


def _iter_window_events(maps: ShortTimeMaps) -> Iterator[RareEvent]:
    flagged = np.flatnonzero(maps.amplitudes > maps.threshold)
    for window in flagged[np.argsort(-maps.amplitudes[flagged])[:MAX_EVENTS]]:
        start, stop = maps.windows[window]
        yield _build_event(maps.table, start, maps.amplitudes[window], maps.coordinates[start:stop, 0])


def _iter_boundary_events(maps: ShortTimeMaps) -> Iterator[RareEvent]:
    """Yield the events of additional windows, centered on the largest steps between two windows without events."""
    table, is_below = maps.table, maps.amplitudes <= maps.threshold
    centers, boundaries = maps.windows.sum(axis=1) // 2, maps.windows[1:, 0]
    candidates = np.flatnonzero(is_below[:-1] & is_below[1:] & ~np.isin(boundaries, table.bounds))
    rows = boundaries[candidates]
    steps = np.linalg.norm(table.to_cartesian(rows) - table.to_cartesian(rows - 1), axis=1)
    checked_count = _MIN_CHECKED_BOUNDARIES + len(candidates) // _BOUNDARIES_PER_ADDITIONAL_CHECK
    for index in candidates[np.argsort(-steps)[:checked_count]]:
        start, stop = centers[index : index + 2]
        eigenvalues, coordinates = _embed_window(table.to_cartesian(slice(start, stop)), maps.epsilon, maps.alpha)
        if eigenvalues[0] > maps.threshold:
            yield _build_event(table, start, eigenvalues[0], coordinates[:, 0])


def _build_event(table: FrameTable, start: int, amplitude: float, coordinate: Array) -> RareEvent:
    row = int(start + _find_change_point(coordinate))
    shifts = _find_largest_shifts(table, slice(start, row), slice(row, start + len(coordinate)))
    return RareEvent(row, *table.locate_row(row), float(amplitude), shifts)


def _find_change_point(values: Array) -> int:
    """Return the split index at which two constant levels explain the most variance."""
    splits = np.arange(1, len(values))
    cumulative_deviations = np.cumsum(values - values.mean())[:-1]
    return int(splits[np.argmax(np.square(cumulative_deviations) / (splits * (len(values) - splits)))])


def _find_largest_shifts(table: FrameTable, before: slice, after: slice) -> tuple[FeatureShift, ...]:
    differences = table.to_cartesian(after).mean(axis=0) - table.to_cartesian(before).mean(axis=0)
    squares = np.bincount(table.feature_of_column, np.square(differences))
    largest = np.argsort(-squares)[:_MAX_SHIFTS]
    return tuple(
        FeatureShift(table.names[index], _compute_mean(table, before, index), _compute_mean(table, after, index))
        for index in largest[squares[largest] >= _MIN_RELATIVE_SQUARED_SHIFT * squares.max()]
    )


def _compute_mean(table: FrameTable, rows: slice, feature_index: int) -> float:
    values, period = table.values[rows, feature_index].astype(np.float64), table.periods[feature_index]
    if not period:
        return float(values.mean())
    return float(from_unit_circle(complex(to_unit_circle(values, period).mean()), period))
