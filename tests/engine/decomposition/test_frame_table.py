import numpy as np
import pytest

from engine.core.errors import InputError
from engine.data.dataset import Features
from engine.decomposition.frame_table import build_frame_table


def test_angles_are_embedded_after_the_other_features():
    table = build_frame_table(Features((np.array([[90.0, 7.0], [180.0, 8.0]]),), ("phi", "d"), (360.0, 0.0)))
    assert table.column_names == ["d", "cos phi", "sin phi"]
    np.testing.assert_allclose(table.to_cartesian(), [[7, 0, 1], [8, -1, 0]], atol=1e-12)


def test_rows_map_to_frames_and_no_pair_spans_two_trajectories():
    table = build_frame_table([np.zeros((3, 1)), np.zeros((1, 1)), np.zeros((4, 1))])
    assert table.find_pair_starts(2).tolist() == [0, 4, 5]
    assert table.locate_row(5) == (2, 1)
    assert table.compute_frame_indices().tolist() == [0, 1, 2, 0, 0, 1, 2, 3]


def test_a_non_finite_feature_is_reported_by_name():
    features = Features((np.zeros((2, 1)), np.array([[0], [np.inf]])), ("d",), (0.0,))
    with pytest.raises(InputError, match="Feature d is inf at frame 1 of trajectory 1"):
        build_frame_table(features)
