import pytest

from msmtui.charts.ranges import round_range


def test_rounded_range_is_stable_under_a_small_change():
    assert round_range((0.013, 0.871)) == round_range((0.016, 0.884)) == pytest.approx((0, 0.9, False))
