import numpy as np
import pytest
from scipy.spatial.distance import cdist

import engine
from engine.core import parallel
from engine.core.errors import InputError
from engine.decomposition.coordinates import compute_slow_coordinates
from engine.decomposition.tica_rma_pca import fit_tica
from engine.discretization.clustering import cluster_dataset, cluster_frames
from tests.support.driver import run_command
from tests.support.feature_series import build_feature_dataset, concatenate_states, simulate_switch_features

DATASET = build_feature_dataset(simulate_switch_features())


@pytest.fixture(scope="module")
def clustered():
    return cluster_dataset(DATASET, tica_lag=5)


def test_cross_validation_keeps_the_slow_coordinates_and_recovers_their_timescales(clustered):
    assert clustered.state_recipe.dimension_count >= 2
    assert 4 <= len(clustered.state_recipe.centers) <= 50
    assert "Cross-validated VAMP-2 chose" in clustered.notes[-1]
    model = engine.estimate(engine.count_transitions(clustered.trajectories, 5))
    assert engine.eigenspectrum(model, 3).timescales == pytest.approx([100, 25], rel=0.3)


def test_every_frame_is_assigned_to_its_nearest_center(clustered):
    distances = cdist(compute_slow_coordinates(clustered, 5), clustered.state_recipe.centers)
    np.testing.assert_array_equal(concatenate_states(clustered), distances.argmin(axis=1))


def test_cluster_frames_finds_separated_clusters_and_assigns_new_frames():
    rng, means = np.random.default_rng(0), np.array([[-5.0, 0], [0, 5], [5, 0]])
    expected = rng.integers(3, size=900)
    points = means[expected] + rng.normal(0, 0.3, (900, 2))
    clustering = cluster_frames([points[:500], points[500:]], n_clusters=3)
    assert [states.tolist() for states in clustering.trajectories] == [expected[:500].tolist(), expected[500:].tolist()]
    np.testing.assert_allclose(clustering.centers, [points[expected == i].mean(axis=0) for i in range(3)], atol=1e-4)
    new_points = rng.uniform(-8, 8, (200, 2))
    nearest = cdist(new_points, clustering.centers).argmin(axis=1)
    np.testing.assert_array_equal(clustering.assign_frames(new_points), nearest)
    np.testing.assert_array_equal(clustering.assign_frames([new_points, new_points]), [nearest, nearest])


def test_cluster_frames_keeps_a_basin_that_straddles_the_branch_cut():
    angles = np.array([[179.0], [-179], [1], [-1], [178]])
    clustering = cluster_frames(engine.Features((angles,), ("phi",), (360.0,)), n_clusters=2)
    assert clustering.trajectories[0].tolist() == clustering.assign_frames(angles).tolist() == [0, 0, 1, 1, 0]


@pytest.mark.parametrize("cluster_count", [12, None])
def test_fit_tica_then_cluster_frames_gives_the_states_of_the_command(cluster_count, tmp_path):
    engine.save(DATASET, tmp_path / "features.npz")
    options = ["--tica-lag", 5, "--dims", 2, "--seed", 3, *(["--clusters", cluster_count] if cluster_count else [])]
    result = run_command("build", tmp_path / "features.npz", *options, "--samples", 0, "-o", tmp_path / "model.npz")
    assert result.status == 0, result.stderr
    coordinates = fit_tica(DATASET, lag=5, n_components=2).transform(DATASET)
    clustering = cluster_frames(coordinates, n_clusters=cluster_count, seed=3, lag=5)
    np.testing.assert_array_equal(clustering.trajectories, engine.load(tmp_path / "model.npz").trajectories)


def test_states_depend_on_the_seed_but_not_on_the_thread_count(monkeypatch):
    results = []
    for thread_count, seed in ((1, 0), (3, 0), (3, 1)):
        monkeypatch.setattr(parallel, "_thread_limit", thread_count)
        results.append(cluster_dataset(DATASET, 5, 2, 12, seed))
    np.testing.assert_array_equal(concatenate_states(results[0]), concatenate_states(results[1]))
    first, second, third = (result.state_recipe.fingerprint for result in results)
    assert first == second != third
    assert len(np.unique(concatenate_states(results[2]))) == 12


def test_few_distinct_frames_give_fewer_states_and_a_note():
    result = cluster_dataset(np.repeat([0.0, 1, 0, 2, 1, 0], 20), tica_lag=1, n_clusters=10)
    assert len(np.unique(concatenate_states(result))) == 3
    assert "Too few frames differ" in result.notes[-1]


def test_pca_replaces_tica_for_fewer_frames_than_dimensions_unless_tica_is_requested():
    features = np.random.default_rng(0).normal(size=(20, 30))
    assert "tICA needs more frames than dimensions" in cluster_dataset(features).notes[-1]
    with pytest.raises(InputError, match="too few frames"):
        cluster_dataset(features, tica_lag=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_components": 9}, "`n_components` is 9, but the features span only 4"),
        ({"n_components": 10_000}, "fewer than the 10,000 frames"),
        ({"n_clusters": 10_001}, "from 1 to the 10,000 frames, not 10,001"),
        ({"n_clusters": 2.5}, "`n_clusters` must be an integer"),
        ({"seed": -1}, "`seed` must be an integer of at least 0"),
    ],
)
def test_invalid_arguments_raise_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        cluster_dataset(DATASET, 5, **arguments)
