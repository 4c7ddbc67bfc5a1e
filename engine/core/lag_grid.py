"""The grid of lags that scans and searches evaluate."""


def build_lag_grid(max_lag: int) -> list[int]:
    """Return 1, 2, 5, 10, 20, 50 and so on up to `max_lag`. The grid always contains 1."""
    lags = (digit * 10**exponent for exponent in range(len(str(max_lag))) for digit in (1, 2, 5))
    return [lag for lag in lags if lag <= max(max_lag, 1)]
