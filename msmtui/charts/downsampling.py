"""Reduction of large data to the output resolution, preserving every extremum, and its quantization to colors."""

import numpy as np

from engine.core.arrays import Array
from msmtui.charts.ranges import (
    AxisRange,
    Extent,
    compute_finite_extent,
    get_outer_edges,
    resolve_limits,
    round_range,
    to_coordinates,
)
from msmtui.charts.spec import BinnedScatter, ColorScale, HeatMap


def downsample_line(x: Array, y: Array, x_range: AxisRange, bin_count: int) -> Array | None:
    """Return the first, minimum, maximum and last point of each bin of `x` (M4 aggregation), as rows x and y.

    Return None if `x` is not sorted, or has too few points to gain from it.
    """
    if len(x) <= 4 * bin_count or not (x[1:] >= x[:-1]).all():
        return None
    edges = np.searchsorted(x, np.linspace(x_range.low, x_range.high, bin_count + 1))
    edges = np.unique(np.concatenate([[0], edges, [len(x)]]))
    first, last = edges[:-1], edges[1:] - 1
    y = np.where(np.isinf(y), np.nan, y)
    middle = x[(first + last) // 2]
    x_samples = (x[first], middle, middle, x[last])
    y_samples = (y[first], np.fmin.reduceat(y, first), np.fmax.reduceat(y, first), y[last])
    return np.array([x_samples, y_samples]).transpose(0, 2, 1).reshape(2, -1)


def downsample_heat_map(
    chart: HeatMap, x_range: AxisRange, y_range: AxisRange, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """Return each pixel's entry of largest magnitude, and the mask of the pixels that the heat map covers.

    Row 0 is at `y_range.low`.
    """
    values = to_coordinates(chart.values, log=False)
    if not values.size:
        return np.full(shape, np.nan), np.zeros(shape, dtype=bool)
    x_edges, y_edges = get_outer_edges(chart)
    (left, right), (first, last) = x_edges, y_edges
    if right < left:
        values, x_edges = values[:, ::-1], (right, left)
    if last < first:
        values, y_edges = values[::-1], (last, first)
    rows, rows_covered = _map_pixels_to_entries(y_range, y_edges, len(values), shape[0])
    columns, columns_covered = _map_pixels_to_entries(x_range, x_edges, values.shape[1], shape[1])
    values = values[: rows[-1], : columns[-1]]
    maxima, minima = (_reduce_blocks(ufunc, values, rows[:-1], columns[:-1]) for ufunc in (np.fmax, np.fmin))
    covered = rows_covered[:, None] & columns_covered
    return np.where(covered, np.where(-minima > maxima, minima, maxima), np.nan), covered


@np.errstate(all="ignore")
def bin_scatter(
    chart: BinnedScatter, x_range: AxisRange, y_range: AxisRange, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """Return each pixel's value, and the mask of the pixels that contain a point. Row 0 is at `y_range.low`."""
    pixel_count = shape[0] * shape[1]
    pixels = _assign_bins(chart.points[:, 1], y_range, shape[0]) * shape[1]
    pixels += _assign_bins(chart.points[:, 0], x_range, shape[1])
    # One extra bin collects the points outside the ranges.
    pixels = np.where(np.isnan(pixels), pixel_count, pixels).astype(np.intp)
    mass = np.bincount(pixels, chart.weights, pixel_count + 1)[:pixel_count]
    if chart.values is None:
        values = np.log(mass.max(initial=0) / mass)
    elif chart.scale.categories is not None:
        values = _find_majority_categories(pixels, chart, pixel_count)
    else:
        finite = np.isfinite(chart.values)
        weights = finite if chart.weights is None else finite * chart.weights
        totals = np.bincount(pixels, np.where(finite, chart.values, 0) * weights, pixel_count + 1)
        values = (totals / np.bincount(pixels, weights, pixel_count + 1))[:pixel_count]
    return np.where(mass > 0, values, np.nan).reshape(shape), (mass > 0).reshape(shape)


def compute_color_range(scale: ColorScale, values: Array) -> AxisRange:
    """Return the coordinates of the two ends of the colormap."""
    log = scale.log and not scale.diverging
    if explicit := resolve_limits(scale.limits, log):
        return explicit
    extent = compute_finite_extent([to_coordinates(values, log)])
    if scale.diverging:
        max_magnitude = max(map(abs, extent or (1,))) or 1
        return round_range((-max_magnitude, max_magnitude))
    if log and extent:
        return round_range((np.floor(extent[0] + 1e-9), np.ceil(extent[1] - 1e-9)), log)
    return round_range(extent, log, divisions=10)


def quantize_colors(
    values: Array, covered: Array, scale: ColorScale, color_range: AxisRange, color_count: int
) -> Array:
    """Return each pixel's index among `color_count` colors; -2 for a labeled missing value, and -1 for no color."""
    if scale.categories is not None:
        levels = np.where((values >= 0) & (values < color_count), values, np.nan)
    else:
        log = color_range.log
        coordinates = to_coordinates(np.where(values > 0, values, np.nan) if log else values, log)
        fractions = (coordinates - color_range.low) / color_range.length
        levels = np.clip((1 - fractions if scale.reverse else fractions) * color_count, 0, color_count - 1)
    missing = np.isnan(values) & covered & bool(scale.missing_label)
    return np.where(np.isnan(levels), -1 - missing, levels).astype(np.intp)


def _map_pixels_to_entries(
    axis_range: AxisRange, edges: Extent, entry_count: int, pixel_count: int
) -> tuple[Array, Array]:
    """Return each pixel's first entry followed by the end of the last, and whether its center is inside `edges`."""
    coordinates = np.linspace(axis_range.low, axis_range.high, pixel_count + 1)
    bounds = np.nan_to_num((coordinates - edges[0]) * (entry_count / max(edges[1] - edges[0], 1e-300)))
    centers = (bounds[:-1] + bounds[1:]) / 2
    starts = centers if bounds[1] - bounds[0] < 1 else bounds[:-1] + 0.5
    starts = np.clip(starts, 0, entry_count - 1).astype(np.intp)
    end = int(np.clip(bounds[-1] + 0.5, starts[-1] + 1, entry_count))
    return np.append(starts, end), (centers >= 0) & (centers <= entry_count)


def _reduce_blocks(ufunc: np.ufunc, values: Array, row_starts: Array, column_starts: Array) -> Array:
    # Along axis 0, reducing slices is several times as fast as reduceat.
    row_ends = np.maximum(np.append(row_starts[1:], len(values)), row_starts + 1)
    bounds = zip(row_starts.tolist(), row_ends.tolist(), strict=True)
    return ufunc.reduceat(np.array([ufunc.reduce(values[start:end]) for start, end in bounds]), column_starts, axis=1)


def _assign_bins(values: Array, axis_range: AxisRange, bin_count: int) -> Array:
    """Return each value's bin index as a float, or NaN if it is outside `axis_range`."""
    scaled = (to_coordinates(values, axis_range.log) - axis_range.low) * (bin_count / axis_range.length)
    return np.where((scaled >= 0) & (scaled <= bin_count), np.minimum(np.floor(scaled), bin_count - 1), np.nan)


def _find_majority_categories(pixels: Array, chart: BinnedScatter, pixel_count: int) -> Array:
    """Return the category with the largest weight in each pixel, or NaN where unassigned points have it."""
    category_count = max(len(chart.scale.categories or ()), 1)
    values = np.asarray(chart.values)
    categories = np.where((values >= 0) & (values < category_count), values, category_count).astype(np.intp)
    shape = pixel_count + 1, category_count + 1
    weights = np.bincount(pixels * shape[1] + categories, chart.weights, shape[0] * shape[1])
    majority = weights.reshape(shape)[:pixel_count].argmax(axis=1)
    return np.where(majority < category_count, majority, np.nan)
