import numpy as np
import pytest

import engine
from engine.core.errors import InputError, MissingDataError
from engine.decomposition.short_time_maps import align_windows, compute_short_time_maps
from tests.support.driver import run_json


@pytest.fixture(scope="module")
def step_features():
    """Feature 2 steps up at frame 1,010, and feature 0 down at 2,280."""
    features = np.random.default_rng(0).normal(0, 0.3, size=(3000, 4))
    features[1010:, 2] += 3
    features[2280:, 0] -= 2.5
    return features


def test_each_window_equals_its_own_diffusion_map(step_features):
    maps = compute_short_time_maps(step_features, 750, 2.0)
    expected = engine.diffusion_map(step_features[750:1500], 2.0, 3)
    np.testing.assert_allclose(maps.eigenvalues[1], expected.eigenvalues[1:])
    np.testing.assert_allclose(maps.coordinates[750:1500], expected.coordinates)


def test_events_have_the_frames_and_the_features_of_the_steps(step_features):
    events = compute_short_time_maps(np.split(step_features, [1500]), 75, 2.0).events
    assert [(event.row, event.trajectory, event.frame) for event in events] == [(1010, 0, 1010), (2280, 1, 780)]
    assert [[shift.feature for shift in event.shifts] for event in events] == [["x2"], ["x0"]]
    assert (events[0].shifts[0].before, events[0].shifts[0].after) == pytest.approx((0, 3), abs=0.2)


def test_a_step_on_the_boundary_between_two_windows_is_detected(step_features):
    assert [event.row for event in compute_short_time_maps(step_features, 101, 2.0).events] == [1010, 2280]


def test_noise_has_no_events():
    assert compute_short_time_maps(np.random.default_rng(0).normal(size=(3000, 3)), 75, 1.2).events == ()


def test_default_arguments_give_the_events_of_the_command(step_features, tmp_path):
    np.save(tmp_path / "steps.npy", step_features)
    expected = run_json("landscape", tmp_path / "steps.npy", "--show", "events")
    maps = compute_short_time_maps(step_features)
    assert [*maps.amplitudes, maps.threshold] == pytest.approx([*expected["swings"], expected["threshold"]])
    assert [event.frame for event in maps.events] == [event["frame"] for event in expected["events"]] == [1010, 2280]


def test_alignment_takes_the_global_signs_also_for_swapped_coordinates(step_features):
    maps = compute_short_time_maps(step_features, 75, 2.0)
    global_coordinates = -maps.coordinates
    global_coordinates[75:150] = global_coordinates[75:150, ::-1]
    alignment = align_windows(maps, global_coordinates)
    np.testing.assert_allclose(alignment.coordinates, -maps.coordinates)
    assert np.flatnonzero(alignment.swapped).tolist() == [1]
    assert alignment.median_correlation == pytest.approx(1)


def test_no_window_spans_two_trajectories():
    maps = compute_short_time_maps([np.zeros((45, 1)), np.arange(5.0)[:, None], np.arange(32.0)[:, None]], 20, 1.0)
    assert maps.windows.tolist() == [[0, 20], [20, 40], [50, 70], [70, 82]]
    assert np.isnan(maps.coordinates[40:50]).all()


def test_short_windows_and_short_trajectories_are_rejected():
    with pytest.raises(InputError, match="`window` must be an integer of at least 10, not 9"):
        compute_short_time_maps(np.arange(50.0), 9)
    with pytest.raises(MissingDataError, match="at least 10 frames, but the longest has 4"):
        compute_short_time_maps([np.eye(4)] * 9, 20, 1.0)
