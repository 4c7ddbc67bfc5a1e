import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.io.text.number_scanner import scan_rows


@given(
    st.lists(st.tuples(*[st.floats(-1e9, 1e9)] * 2), min_size=1, max_size=20),
    st.sampled_from(["%.6f", "%.0f", "%g", "%.8e", "%+.3E", "%.18e"]),
    st.sampled_from([None, ",", "\t"]),
)
def test_scanner_is_exact_or_declines(rows, number_format, delimiter):
    cells = [[number_format % value for value in row] for row in rows]
    scanned = scan_rows("".join((delimiter or "  ").join(row) + "\n" for row in cells), 2, delimiter)
    assert scanned is not None or not number_format.endswith("f")
    assert scanned is None or scanned.tolist() == [list(map(float, row)) for row in cells]


def test_scanner_rounds_long_numbers_as_python_does():
    rng = np.random.default_rng(0)
    parts = zip(rng.integers(10**19, size=20_000, dtype=np.uint64), rng.integers(30, 230, 20_000), strict=True)
    cells = [f"{digits}e{sign}{power}" for digits, power in parts for sign in "+-"]
    cells += ["9999999999999999999", "12.0000000000000000000000000", "0.000000000000000000000012345678901234567890"]
    assert scan_rows("\n".join(cells) + "\n", 1, None).ravel().tolist() == list(map(float, cells))


@pytest.mark.parametrize("cell", ["9007199254740993", "4503599627370497.5", "1.00000000000000000001", "1e-320"])
def test_scanner_declines_what_it_cannot_round(cell):
    assert scan_rows(f"{cell}\n", 1, None) is None


@pytest.mark.parametrize("line", ["1", "1 2 3", "1-2", "1 -", "1 .", "1 2e", "1 2.3.4", "1 nan", "1,2", "1 2e400"])
def test_scanner_declines_malformed_lines(line):
    assert scan_rows(f"1 2\n{line}\n", 2, None) is None
