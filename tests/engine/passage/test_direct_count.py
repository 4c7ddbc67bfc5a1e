import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from engine.passage.direct_count import compute_naive_distribution
from engine.passage.distribution import bin_passage_times, build_linear_edges
from tests.support.passage_models import build_passage_data, compute_point_estimates


def iter_reference_waiting_times(trajectories, source, target):
    """For each frame in `source`, yield its waiting time, or None if that is censored, and whether it is an entry."""
    for states in trajectories:
        last_set = None
        for frame, state in enumerate(states):
            if state == source:
                offset = next((k for k, later in enumerate(states[frame:]) if later in (target, -1)), None)
                yield (offset if offset and states[frame + offset] == target else None), last_set != source
            last_set = state if state in (source, target, -1) else last_set


@given(st.lists(st.lists(st.integers(-1, 3), max_size=40), max_size=4))
def test_events_match_a_brute_force_search(trajectories):
    trajectories = [[0, 1, 0, 3], *trajectories]
    data, expected = build_passage_data(trajectories, [0], [3]), list(iter_reference_waiting_times(trajectories, 0, 3))
    complete_times = np.array([time for time, _ in expected if time])
    assert data.events.durations.tolist() == [time for time, is_entry in expected if time and is_entry]
    assert data.events.censored_count == sum(is_entry and not time for time, is_entry in expected)
    assert data.events.compute_naive_mfpt() == approx(complete_times.mean())
    edges = build_linear_edges(1, 6, 3)
    distribution = compute_naive_distribution(data.trajectories, data.set_of_state, data.events, edges)
    assert distribution.probabilities == approx(bin_passage_times(complete_times, edges).probabilities)


def test_the_event_buffer_grows_beyond_its_initial_capacity():
    events = build_passage_data([np.tile([0, 1, 2], 70_000)], [0], [2]).events
    assert (events.complete_count, events.compute_observed_mfpt()) == (70_000, 2)


def test_an_unassigned_frame_censors_a_passage_but_a_dropped_state_does_not():
    assert compute_point_estimates([[9, 0, 1, 2, 1, 0], [0, 7, 2]], 0, 2)["observed"] == 2
    assert build_passage_data([[0, 1, -1, 2, 0, 2]], [0], [2]).events.durations.tolist() == [1]
