import pytest

from engine import Duration, InputError


@pytest.mark.parametrize(
    ("text", "expected"),
    [("0.2ns", (0.2, "ns")), (" 1e3 FS ", (1000, "fs")), (".5µs", (0.5, "us")), ("2 μs", (2, "us"))],
)
def test_string_is_parsed(text, expected):
    assert Duration.from_string(text) == Duration(*expected)


@pytest.mark.parametrize("text", ["5", "ns", "0ps", "-1ps", "1e999ps", "2 minutes"])
def test_invalid_string_is_rejected(text):
    with pytest.raises(InputError, match=f"'{text}' is not a time"):
        Duration.from_string(text)


@pytest.mark.parametrize(
    ("unit", "expected"), [("fs", 5e6), ("ps", 5e3), ("ns", 5), ("us", 5e-3), ("ms", 5e-6), ("s", 5e-9)]
)
def test_unit_conversion(unit, expected):
    converted = (Duration(200, "ps") * 25).to_unit(unit)
    assert (converted.value, converted.unit) == (pytest.approx(expected, rel=1e-15, abs=0), unit)


def test_unknown_unit_is_rejected():
    with pytest.raises(InputError, match="not 'min'"):
        Duration(1, "min")
    with pytest.raises(InputError, match="not 'min'"):
        Duration(1, "ps").to_unit("min")
