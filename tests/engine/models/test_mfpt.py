import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from engine import InputError, MarkovModel, mfpt
from engine.models.mfpt import solve_mfpts
from tests.support.transition_matrices import (
    HighPrecisionReference,
    break_detailed_balance,
    build_barrier_energies,
    build_metropolis_chain,
    build_random_walk,
    build_state_mask,
)


def test_mfpts_are_in_frames_and_start_at_equilibrium():
    assert mfpt(MarkovModel([[0.9, 0.1], [0.2, 0.8]], ["u", "f"], lag=5), ["u"], ["f"]) == pytest.approx(50)
    assert mfpt(MarkovModel(build_random_walk(4)), [0, 1], [3]) == pytest.approx(22)


@pytest.mark.parametrize(
    ("source", "target", "message"), [([], [1], "source set is empty"), ([0, 1], [1], "both have 1")]
)
def test_invalid_sets_are_rejected(source, target, message):
    with pytest.raises(InputError, match=message):
        mfpt(MarkovModel(build_random_walk(3)), source, target)


@pytest.mark.parametrize("to_storage", [np.asarray, csr_array])
def test_mfpts_across_a_45_kt_barrier_match_high_precision(to_storage):
    matrix = break_detailed_balance(build_metropolis_chain(build_barrier_energies([45], 20)))
    assert_allclose(
        solve_mfpts(MarkovModel(to_storage(matrix)), build_state_mask(21, 20)),
        HighPrecisionReference(matrix).compute_mfpts_to_last_state(),
        rtol=1e-12,
    )


def test_the_mfpt_of_a_long_chain_matches_the_closed_form():
    weights = np.exp(-(energies := build_barrier_energies([45], 20_000)))
    matrix = build_metropolis_chain(energies)
    expected = (np.cumsum(weights)[:-1] / weights[:-1] / matrix.diagonal(1)).sum()
    assert mfpt(MarkovModel(matrix), [0], [20_000]) == pytest.approx(expected, rel=1e-10)
