"""Heat maps and binned scatter plots in a figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba
from matplotlib.patches import Patch

from msmtui.charts.colors import get_colormap
from msmtui.charts.downsampling import bin_scatter, compute_color_range, downsample_heat_map, quantize_colors
from msmtui.charts.ranges import AxisRange, compute_raster_ranges, get_raster_axes, is_matrix
from msmtui.charts.spec import Axis, ColorScale, HeatMap, RasterChart
from msmtui.output.figures.axes import add_legend, add_overlays, configure_axes, configure_axis
from msmtui.output.figures.style import FAINT_COLOR, get_figure_color

_IMAGE_SIZE = 600  # pixels per side; at most the print resolution, so that resampling drops none
_MIN_SCATTER_BINS, _MAX_SCATTER_BINS = 30, 160


def add_raster_chart(axes: Axes, chart: RasterChart) -> None:
    x_range, y_range = compute_raster_ranges(chart)
    scale = chart.scale
    target = configure_axes(axes, *get_raster_axes(chart), x_range, y_range)
    if isinstance(chart, HeatMap):
        values, covered = downsample_heat_map(chart, x_range, y_range, (_IMAGE_SIZE, _IMAGE_SIZE))
    else:
        bin_count = int(np.clip(np.sqrt(len(chart.points)) / 2.5, _MIN_SCATTER_BINS, _MAX_SCATTER_BINS))
        values, covered = bin_scatter(chart, x_range, y_range, (bin_count, bin_count))
    color_range = compute_color_range(scale, chart.values if isinstance(chart, HeatMap) else values)
    colors = _list_colors(scale)
    color_table = np.array([to_rgba(color) for color in [*colors, FAINT_COLOR, "none"]])
    image = color_table[quantize_colors(values, covered, scale, color_range, len(colors))]
    axes.imshow(image, origin="lower", extent=(0, 1, 0, 1), aspect="auto", interpolation="none")
    axes.set_ylim((1, 0) if is_matrix(chart) else (0, 1))
    add_overlays(target, chart.overlays)
    handles = {name: Patch(color=color) for name, color in zip(scale.categories or (), colors, strict=False)}
    add_legend(axes, handles | ({scale.missing_label: Patch(color=FAINT_COLOR)} if scale.missing_label else {}))
    if scale.categories is None:
        _add_color_bar(axes, scale, color_range, colors)


def _list_colors(scale: ColorScale) -> list[str]:
    if scale.categories is not None:
        return [get_figure_color(category) for category in range(max(len(scale.categories), 1))]
    return list(get_colormap(scale.diverging, "light"))


def _add_color_bar(axes: Axes, scale: ColorScale, color_range: AxisRange, colors: list[str]) -> None:
    mappable = ScalarMappable(Normalize(0, 1), ListedColormap(colors[::-1] if scale.reverse else colors))
    color_bar = axes.figure.colorbar(mappable, ax=axes, pad=0.02, aspect=24)
    color_bar.ax.spines[:].set_visible(False)
    configure_axis(color_bar.ax.yaxis, Axis(scale.label), color_range, 6)
