import numpy as np

import engine
from engine.discretization.frame_array_export import build_frame_arrays
from engine.discretization.frame_index import index_frames
from tests.support.feature_series import build_state_dataset


def test_weights_sum_to_the_populations_and_are_zero_outside_the_model():
    dataset = build_state_dataset([5, 2, 2, 2, 3, 3, 2, -1])
    model = engine.estimate(engine.count_transitions(dataset, 1))
    first, second = model.stationary
    expected = [0, *[first / 4] * 3, second / 2, second / 2, first / 4, 0]
    np.testing.assert_allclose(build_frame_arrays(index_frames(dataset), model)["weight"], expected)
