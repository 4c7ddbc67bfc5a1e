"""All sensitivities of 10,000 states, which take longer than the other robustness rows together."""

from collections.abc import Iterator

from benchmarks.harness import Row
from benchmarks.rows.robustness import measure_large_sensitivities


def iter_rows() -> Iterator[Row]:
    return measure_large_sensitivities(10_000, with_page=False)
