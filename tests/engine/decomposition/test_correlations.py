import numpy as np
import pytest

from engine.core.errors import InputError
from engine.data.dataset import Features
from engine.decomposition.correlations import (
    compute_pairwise_feature_correlations,
    compute_pearson_matrix,
    correlate_features,
)
from engine.decomposition.frame_table import build_frame_table


def test_an_angle_is_correlated_by_the_stronger_of_its_cosine_and_sine():
    rng = np.random.default_rng(0)
    angle = rng.uniform(-180, 180, 500)
    signal = -np.sin(np.radians(angle)) + 0.3 * rng.normal(size=500)
    features = Features((np.column_stack([angle, signal, np.full(500, 0.1)]),), ("phi", "d", "flat"), (360.0, 0.0, 0.0))
    expected = np.corrcoef(signal, np.sin(np.radians(angle)))[0, 1]
    result = correlate_features(signal, features)
    np.testing.assert_allclose(result.by_feature, [[expected, 1, np.nan]])
    assert result.rank_features(0).column_names == ["d", "sin phi", "flat"]
    assert result.select_strongest_features(2) == [0, 1]
    pairwise = compute_pairwise_feature_correlations(build_frame_table(features))
    np.testing.assert_allclose(pairwise[:2, :2], [[1, expected], [expected, 1]])


def test_pearson_matrix_matches_numpy():
    values = np.random.default_rng(0).normal(size=(500, 5))
    np.testing.assert_allclose(compute_pearson_matrix(values[:, :2], values[:, 2:]), np.corrcoef(values.T)[:2, 2:])


def test_different_frame_counts_raise_input_error():
    with pytest.raises(InputError, match="`coordinates` has 3 frames, but `data` has 4"):
        correlate_features(np.arange(3.0), np.eye(4))
