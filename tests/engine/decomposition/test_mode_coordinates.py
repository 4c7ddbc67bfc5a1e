import numpy as np

import engine
from engine.decomposition.mode_coordinates import bin_states_along_mode, compute_mode_coordinates
from tests.support.feature_series import build_linear_chain

MODEL = build_linear_chain(*[0.25] * 5)


def test_coordinates_of_a_uniform_chain_are_cosines_of_unit_variance():
    coordinates = compute_mode_coordinates(engine.eigenspectrum(MODEL, 3), MODEL, 1)
    expected = np.sqrt(2) * np.cos(np.pi * np.outer(np.arange(6) + 0.5, [1, 2]) / 6)
    np.testing.assert_allclose(coordinates * np.sign(coordinates[0]), expected, atol=1e-8)


def test_bins_follow_the_mode_and_conserve_sums():
    binning = bin_states_along_mode(engine.eigenspectrum(MODEL, 2), 1)
    assert binning.order.tolist() in ([0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0])
    assert binning.bins[binning.order].tolist() == [0, 2, 5, 10, 13, 15]
    assert binning.sum_by_bin(np.full(6, 1 + 2j)).sum() == 6 + 12j
