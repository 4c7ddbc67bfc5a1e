import pytest

from engine import InputError, count_transitions, eigenspectrum, estimate


def test_disconnected_states_are_dropped_by_label():
    model = estimate(count_transitions([0, 2, 2, 2, 3, 3, 3, 2, 5], 1))
    assert (model.labels.tolist(), model.dropped_labels.tolist()) == ([2, 3], [0, 5])
    assert model.counts.matrix.tolist() == [[2, 1], [1, 2]]
    assert "2 of 4 states, with 22.2% of the frames" in model.notes[0]
    with pytest.raises(InputError, match="State 0 was dropped"):
        model.get_indices([0])


def test_equal_connected_sets_are_reported_as_a_tie():
    model = estimate(count_transitions([[0, 0, 0, 1, 1, 1, 0], [2, 2, 2, 3, 3, 3, 2]], 1))
    assert model.labels.tolist() == [0, 1]
    assert [note.code for note in model.notes] == ["dropped_disconnected_states", "connected_set_tie"]
    assert eigenspectrum(model).timescales == pytest.approx([0.910239], abs=1e-6)


def test_sets_are_ranked_by_states_and_then_by_counts():
    assert estimate(count_transitions([[0] * 50, [1, 2, 1]], 1)).labels.tolist() == [1, 2]
    assert estimate(count_transitions([[0, 1, 0], [2, 3, 2, 3]], 1)).labels.tolist() == [2, 3]
