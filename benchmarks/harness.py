"""The benchmark record and the timer."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any


@dataclass(frozen=True)
class Row:
    """One comparison. Each module of `benchmarks.rows` checks the results and yields these from `iter_rows()`."""

    task: str
    peer: str
    ours_seconds: float
    peer_seconds: float
    goal: float  # the minimum ratio of the peer's time to ours
    remark: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.ours_seconds


def time_call(function: Callable[[], Any], budget_seconds: float = 1.0, max_runs: int = 9) -> tuple[float, Any]:
    """Return the median time of the warm runs, and the result. A run above 8 times the budget is not repeated."""
    seconds: list[float] = []
    while len(seconds) <= max_runs and (len(seconds) < 2 or sum(seconds[1:]) < budget_seconds):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
        if seconds[0] > 8 * budget_seconds:
            return seconds[0], result
    return median(seconds[1:]), result
