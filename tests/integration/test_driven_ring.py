"""The weighted ensemble where drift, not a barrier, sets the passage time."""

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import diags_array, save_npz

from engine.models.markov_model import MarkovModel
from engine.models.mfpt import build_set_masks
from engine.passage.first_passage_problem import build_equilibrium_problem
from engine.passage.weighted_ensemble import choose_initial_distribution
from tests.support.driver import run_json
from tests.support.passage_models import build_barrier_model


def build_ring(state_count, forward, backward):
    probabilities = [forward, forward, 1 - forward - backward, backward, backward]
    offsets = [1, 1 - state_count, 0, -1, state_count - 1]
    return diags_array(probabilities, offsets=offsets, shape=(state_count, state_count), format="csr")


@pytest.mark.parametrize(("forward", "backward"), [(0.3, 0.1), (0.9, 0.05)])
def test_the_mfpt_of_a_driven_ring_is_distance_over_velocity(tmp_path, forward, backward):
    save_npz(tmp_path / "ring.npz", build_ring(3000, forward, backward))
    result = run_json("passage", tmp_path / "ring.npz", "--show", "ensemble", "--from", 0, "--to", 1000)
    expected = 1000 / (forward - backward)
    low, high = result["weighted_ensemble"]["interval"]
    assert result["starts_in_steady_state"]
    assert result["exact"] == approx(expected)
    assert expected / 3 < low < expected < high < 3 * expected
    assert result["plain"]["mfpt"] == approx(expected, rel=0.1)


def test_only_a_drift_starts_in_the_steady_state():
    def choose_distribution(model, target):
        return choose_initial_distribution(build_equilibrium_problem(model, *build_set_masks(model, [0], [target])))

    assert choose_distribution(build_barrier_model(31, 20), 30) is None
    assert choose_distribution(MarkovModel(build_ring(40, 0.25, 0.25), lag=7), 20) is None
    assert choose_distribution(MarkovModel(build_ring(40, 0.5, 0), lag=7), 20) == approx(np.repeat([1 / 20, 0], 20))
