import numpy as np
import pytest
from pytest import approx

from engine import InputError, load, mfpt
from engine.passage.weighted_ensemble import bin_coordinate, compute_log_odds, run_weighted_ensemble
from tests.support.passage_models import build_barrier_model


def test_it_crosses_a_barrier_that_plain_sampling_cannot_at_the_same_cost():
    model = build_barrier_model(31, 20)
    weighted = run_weighted_ensemble(model, 0, 30, n_walkers=20, n_steps=3000)
    plain = run_weighted_ensemble(model, 0, 30, np.zeros(31), n_walkers=20 * 30, n_steps=3000)
    assert weighted.estimate == approx(mfpt(model, 0, 30), rel=0.1)
    assert plain.cost >= weighted.cost
    assert plain.estimate == np.inf


def test_bins_along_the_toy_position_reproduce_the_mfpt():
    toy = load("demo:toy").toy
    result = run_weighted_ensemble(toy.model, toy.source, toy.target, toy.centers, n_bins=5, n_walkers=20, n_steps=1500)
    expected = mfpt(toy.model, toy.source, toy.target)
    assert (result.estimate, result.exact) == (approx(expected, rel=0.1), approx(expected))
    assert result.low < expected < result.high
    assert result.weights.sum() == approx(1)


def test_a_coordinate_is_split_into_equal_bins():
    assert bin_coordinate(np.array([0, 0.1, 0.6, 1]), 2).tolist() == [0, 0, 1, 1]
    assert bin_coordinate(np.array([[0, 0], [0, 1], [1, 0], [0.9, 0.1]]), 2).tolist() == [0, 1, 2, 2]
    assert bin_coordinate(np.ones(3), 4).tolist() == [0, 0, 0]


def test_the_log_odds_of_a_subnormal_committor_are_finite_and_ordered():
    values = compute_log_odds(np.array([0, 5e-324, 1e-200, 0.5, 1]))
    assert np.isfinite(values).all()
    assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coordinate": [0, 1, np.nan, 3, 4]}, "finite, but is nan at index 2"),
        ({"coordinate": np.arange(3)}, "each of the 5 states"),
        ({"n_bins": 0}, "n_bins"),
        ({"n_walkers": 0}, "n_walkers"),
        ({"n_steps": 0.5}, "n_steps"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(InputError, match=message):
        run_weighted_ensemble(build_barrier_model(5, 1), 0, 4, **options)


def test_an_unreachable_target_is_rejected():
    with pytest.raises(InputError, match="never reach"):
        run_weighted_ensemble([[1, 0], [0.5, 0.5]], 0, 1)
