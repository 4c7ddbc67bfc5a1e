from dataclasses import replace

import numpy as np
import pytest

import engine
from engine.core.errors import InputError
from engine.discretization.clustering import cluster_dataset
from engine.discretization.reference_states import with_reference_states
from tests.support.feature_series import (
    SWITCH_NAMES,
    build_feature_dataset,
    concatenate_states,
    simulate_switch_features,
)

VALUES = simulate_switch_features()


@pytest.fixture(scope="module")
def reference():
    return cluster_dataset(build_feature_dataset(VALUES), tica_lag=5)


def test_a_mutant_is_assigned_to_saved_states_and_its_outliers_are_reported(reference, tmp_path):
    engine.save(reference, tmp_path / "wild.npz")
    values = VALUES.copy()
    values[7000:7200, 1] += 5
    mutant = build_feature_dataset(values, ("phi_Ala7", *SWITCH_NAMES[1:]))
    result = with_reference_states(mutant, engine.load(tmp_path / "wild.npz"))
    assert result.state_recipe.fingerprint == reference.state_recipe.fingerprint
    np.testing.assert_array_equal(concatenate_states(result)[:7000], concatenate_states(reference)[:7000])
    outliers = result.state_recipe.outlier_frames
    assert set(range(7000, 7200)) <= set(outliers.tolist())
    assert len(outliers) <= 210
    assert result.notes[-1].code == "frames_outside_reference_states"
    assert f"{len(outliers)} of 10,000 frames" in result.notes[-1]


def test_the_same_data_gets_the_lag_and_no_outlier_warning(reference):
    result = with_reference_states(build_feature_dataset(VALUES), replace(reference, lag=7))
    assert result.lag == 7
    assert result.notes[-1].code == "reference_states"


def test_features_may_be_reordered_and_angles_in_degrees(reference):
    dataset = build_feature_dataset((VALUES * [180 / np.pi, 1, 1])[:, ::-1], SWITCH_NAMES[::-1], (0.0, 0.0, 360.0))
    np.testing.assert_array_equal(with_reference_states(dataset, reference).trajectories, reference.trajectories)


@pytest.mark.parametrize(
    ("names", "periods", "message"),
    [
        (SWITCH_NAMES[:2], (2 * np.pi, 0), "has 2 features, but runs has 3"),
        (("phi_Gly8", *SWITCH_NAMES[1:]), (2 * np.pi, 0, 0), "phi_Gly8 where runs has phi_Gly7"),
        (SWITCH_NAMES, (0, 0, 0), "an angle in only one"),
    ],
)
def test_mismatched_features_raise_input_error(reference, names, periods, message):
    with pytest.raises(InputError, match=message):
        with_reference_states(build_feature_dataset(VALUES[:, : len(names)], names, periods), reference)


def test_a_reference_without_a_recipe_raises_input_error(reference):
    with pytest.raises(InputError, match="does not say how its states follow"):
        with_reference_states(build_feature_dataset(VALUES), replace(reference, state_recipe=None))
