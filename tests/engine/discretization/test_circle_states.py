import numpy as np
import pytest

import engine
from engine.core.errors import InputError
from engine.core.progress import run_to_completion
from engine.data.recipes import DecompositionMethod, StateCircle
from engine.decomposition.coordinates import stream_coordinates
from engine.decomposition.frame_table import build_frame_table
from engine.discretization.circle_states import check_circles, with_circled_states
from engine.discretization.reference_states import with_reference_states
from tests.support.feature_series import build_feature_dataset, concatenate_states, simulate_switch_features

VALUES = simulate_switch_features()
PCA = DecompositionMethod("pca")


def build_circled_dataset(values, method, directions, circles):
    dataset = build_feature_dataset(values)
    coordinates = run_to_completion(stream_coordinates(build_frame_table(dataset), method, 2))
    return with_circled_states(dataset, coordinates, directions, circles)


def test_a_circle_on_an_angle_wraps_around_and_other_frames_are_unfolded():
    result = build_circled_dataset(VALUES, PCA, ("phi_Gly7", "gap"), [StateCircle("edge", np.pi, 1, 0.5)])
    is_inside = np.hypot(np.pi - np.abs(VALUES[:, 0]), VALUES[:, 1] - 1) <= 0.5
    assert result.state_names == ("edge", "unfolded")
    np.testing.assert_array_equal(concatenate_states(result) == 0, is_inside)


def test_overlapping_circles_are_resolved_by_distance_in_radii():
    values = np.column_stack([np.zeros(4), [0.7, 0.8, 1.5, 3.5], np.arange(4)])
    circles = [StateCircle("small", 0, 0, 1), StateCircle("large", 3, 0, 3)]
    assert concatenate_states(build_circled_dataset(values, PCA, ("gap",), circles)).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize(
    "method", [DecompositionMethod("diffusion", epsilon=0.5), DecompositionMethod("rma", lag=5, t0=5)]
)
def test_saved_circles_apply_to_other_frames(method, tmp_path):
    values = VALUES[:3000] * [1, 1, 1e-3]
    circles = [StateCircle("a", -1, 0, 1), StateCircle("b", 1, 0.5, 0.7)]
    reference = build_circled_dataset(values, method, (1, 2), circles)
    engine.save(reference, tmp_path / "circled.npz")
    dataset = build_feature_dataset(np.vstack([values[::2], [0, 40, 0]]))
    result = with_reference_states(dataset, engine.load(tmp_path / "circled.npz"))
    assert len(np.unique(concatenate_states(reference))) == 3
    np.testing.assert_array_equal(concatenate_states(result)[:-1], concatenate_states(reference)[::2])
    assert result.state_recipe.outlier_frames.tolist() == [1500]
    assert result.state_recipe.fingerprint == reference.state_recipe.fingerprint
    assert result.state_names == reference.state_names


@pytest.mark.parametrize(
    ("name", "radius", "message"), [("a b", 1, "one word"), ("unfolded", 1, "reserved"), ("a", 0, "positive, not 0")]
)
def test_invalid_circles_raise_input_error(name, radius, message):
    with pytest.raises(InputError, match=message):
        check_circles([StateCircle(name, 0, 0, radius)])
