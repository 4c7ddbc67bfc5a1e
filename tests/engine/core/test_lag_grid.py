from engine.core.lag_grid import build_lag_grid


def test_the_grid_has_three_lags_per_decade_and_always_contains_one():
    assert (build_lag_grid(0), build_lag_grid(99)) == ([1], [1, 2, 5, 10, 20, 50])
