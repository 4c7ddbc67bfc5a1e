import pytest

from msmtui.charts.ranges import AxisRange
from msmtui.charts.ticks import compute_numeric_ticks


@pytest.mark.parametrize(
    ("span", "labels"),
    [
        (AxisRange(0, 1), ["0", "0.2", "0.4", "0.6", "0.8", "1.0"]),
        (AxisRange(0.9990, 0.9994), ["0.9990", "0.9991", "0.9992", "0.9993", "0.9994"]),
        (AxisRange(0, 2e5), ["0", "50k", "100k", "150k", "200k"]),
        (AxisRange(0, 2e-300), ["0", "5e-301", "1e-300", "1.5e-300", "2e-300"]),
        (AxisRange(0, 1, log=True), ["1", "2", "5", "10"]),
        (AxisRange(-9, 0, log=True), ["10⁻⁸", "10⁻⁶", "10⁻⁴", "10⁻²", "10⁰"]),
    ],
)
def test_tick_labels_are_round_numbers(span, labels):
    assert [label for _, label in compute_numeric_ticks(span, 5)] == labels
