import math

import pytest

from msmtui.workspace.formatting import append_interval, format_number, format_percent_change


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (1197.3, "1,197"),
        (1234567.8, "1,234,568"),
        (0.0123, "0.0123"),
        (2.5e14, "2.5e14"),
        (-0.0, "0"),
        (0.5 - 0.25j, "0.5-0.25i"),
        (-math.inf, "-∞"),
        (math.nan, "–"),
        (None, "–"),
    ],
)
def test_format_number(value, expected):
    assert format_number(value) == expected


@pytest.mark.parametrize(("fraction", "expected"), [(0.12, "+12%"), (-0.005, "-0.5%"), (0, "0%"), (math.inf, "–")])
def test_format_percent_change(fraction, expected):
    assert format_percent_change(fraction) == expected


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(71, 96, "82 ns (95%: 71 to 96)"), (7, 250_000, "82 ns (95%: 7 to 2.50e5)"), (math.nan, math.nan, "82 ns")],
)
def test_append_interval(low, high, expected):
    assert append_interval("82 ns", low, high) == expected
