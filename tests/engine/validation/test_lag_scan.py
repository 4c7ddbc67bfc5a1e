import numpy as np
import pytest
from pytest import approx

from engine.core.errors import InputError
from engine.validation.lag_scan import scan_lags
from tests.support.custom_estimators import FrameCountEstimator, LazyChainEstimator, simulate_telegraph_process


def test_a_failed_lag_marks_its_row_and_the_scan_continues():
    scan = scan_lags([0, 0, 0, 1, 1, 1, 0], [3, 7, 1], n_timescales=1)
    assert [row.problem for row in scan.rows] == ["periodic", "no pairs", None]
    assert scan.timescales[2] == approx([0.910239], abs=1e-6)
    assert np.isnan(scan.low[:2]).all()


def test_the_timescale_of_a_markov_chain_is_independent_of_the_lag():
    scan = scan_lags(np.array(["a", "b"])[simulate_telegraph_process(200_000)], n_samples=40)
    expected = -1 / np.log(0.96)
    assert scan.lags.tolist() == [1, 2, 5, 10, 20, 50]
    assert scan.timescales[:5, 0] == approx([expected] * 5, rel=0.05)
    assert np.all((scan.low < scan.timescales) & (scan.timescales < scan.high))
    assert repr(scan) == "<LagScan of 1 timescale at 6 lags, from 1 to 50 frames>"


def test_the_scan_fits_the_given_estimator_at_each_lag():
    scan = scan_lags(simulate_telegraph_process(5000), [1, 4], FrameCountEstimator(lag=9, lag_coefficient=2))
    assert scan.timescales.tolist() == [[52], [58]]
    assert [(row.n_states, row.frame_fraction) for row in scan.rows] == [(2, 1), (2, 1)]
    assert np.isnan([scan.low, scan.high]).all()


def test_the_scan_and_its_intervals_use_the_given_count_estimator():
    scan = scan_lags(simulate_telegraph_process(200_000), [1], LazyChainEstimator(), n_samples=40)
    assert [scan.low.item(), scan.timescales.item(), scan.high.item()] == approx([-1 / np.log(0.98)] * 3, rel=0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": []}, "lags is empty"),
        ({"lags": 5}, "sequence of integers, not 5"),
        ({"lags": [1, 2.5]}, "not 2.5"),
        ({"estimator": True}, "must be an Estimator"),
        ({"n_timescales": 0}, "n_timescales"),
        ({"n_samples": -1}, "n_samples"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        scan_lags([0, 1, 1, 0], **options)
