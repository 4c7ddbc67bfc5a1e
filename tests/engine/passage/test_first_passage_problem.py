import numpy as np
import pytest
from pytest import approx
from scipy.stats import geom

from engine import InputError, MarkovModel
from engine.passage.distribution import build_decade_edges
from engine.passage.first_passage_problem import build_passage_problem, compute_passage_distribution
from tests.support.simulated_trajectories import build_random_walk_model


@pytest.mark.parametrize("on_entry", [True, False])
def test_a_distribution_over_a_billion_lags_reproduces_the_mfpt(on_entry):
    model = MarkovModel([[0.5, 0.5, 0], [0.5, 0.5 - 2e-9, 2e-9], [0, 0.1, 0.9]])
    problem = build_passage_problem(model, [0, 1], [2], on_entry)
    distribution = problem.compute_distribution(build_decade_edges(1, 3 * problem.horizon, 40))
    midpoints = (distribution.edges[1:] + distribution.edges[:-1]) / 2
    assert problem.mfpt == approx(1e9, rel=1e-6)
    assert midpoints @ distribution.probabilities == approx(1e9, rel=2e-3)


def test_a_two_state_model_has_a_geometric_distribution_in_frames():
    distribution = compute_passage_distribution(MarkovModel([[0.98, 0.02], [0.5, 0.5]], ["u", "f"], lag=5), "u", "f")
    assert distribution.probabilities == approx(np.diff(geom.cdf(distribution.edges / 5, 0.02)))
    assert (distribution.mean, distribution.tail) == approx((250, geom.sf(distribution.edges[-1] / 5, 0.02)))


@pytest.mark.parametrize(("start", "expected_mean"), [("equilibrium", 22), ("entry", 20)])
def test_start_selects_the_initial_distribution(start, expected_mean):
    assert compute_passage_distribution(build_random_walk_model(4), [0, 1], 3, start=start).mean == approx(
        expected_mean
    )


@pytest.mark.parametrize(
    "options", [{"start": "anywhere"}, {"edges": [1]}, {"edges": [2, 1]}, {"edges": [-1, 1]}, {"edges": [0, np.inf]}]
)
def test_invalid_arguments_are_rejected(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        compute_passage_distribution(build_random_walk_model(4), 0, 3, **options)
