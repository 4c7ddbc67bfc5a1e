import numpy as np
import pytest

from msmtui.charts.downsampling import bin_scatter, downsample_heat_map
from msmtui.charts.ranges import AxisRange, compute_raster_ranges
from msmtui.charts.spec import Axis, BinnedScatter, ColorScale, HeatMap

AXES, SCALE = (Axis("to"), Axis("from")), ColorScale("p")


def test_heat_map_downsampling_preserves_signed_extrema():
    values = np.full((547, 547), 0.01)
    spikes = np.arange(1, 21) * (-1) ** np.arange(20)
    values[np.linspace(0, 546, 20).astype(int), np.linspace(546, 0, 20).astype(int)] = spikes
    chart = HeatMap(*AXES, values, SCALE)
    pixels, _ = downsample_heat_map(chart, *compute_raster_ranges(chart), (22, 50))
    assert set(spikes) <= set(pixels.ravel())


def test_descending_extent_reverses_the_rows():
    chart = HeatMap(*AXES, np.array([[1.0, 2], [3, 4]]), SCALE, extent=(0, 1, 5, 0))
    assert downsample_heat_map(chart, *compute_raster_ranges(chart), (2, 2))[0].tolist() == [[3, 4], [1, 2]]


def test_scatter_free_energy_matches_histogram2d():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(5000, 2)), rng.random(5000)
    free_energies, _ = bin_scatter(
        BinnedScatter(*AXES, points, SCALE, weights), AxisRange(-1, 1), AxisRange(-2, 1), (4, 6)
    )
    mass = np.histogram2d(points[:, 1], points[:, 0], (4, 6), [(-2, 1), (-1, 1)], weights=weights)[0]
    np.testing.assert_allclose(free_energies, -np.log(mass / mass.max()), atol=1e-12)


@pytest.mark.parametrize(("scale", "expected"), [(SCALE, 4 / 3), (ColorScale("", categories="abc"), 2)])
def test_bin_value_is_the_mean_or_the_majority_category(scale, expected):
    scatter = BinnedScatter(*AXES, np.full((3, 2), 0.5), scale, values=np.array([0, 2, 2]))
    assert bin_scatter(scatter, AxisRange(0, 1), AxisRange(0, 1), (1, 1))[0].item() == pytest.approx(expected)
