from hypothesis import given
from hypothesis import strategies as st

from engine import MarkovModel, eigenspectrum
from engine.passage.default_sets import find_mode_end_labels
from tests.support.passage_models import build_random_dense_model
from tests.support.simulated_trajectories import build_random_walk_model


def find_slowest_mode_ends(model, intermediate=None):
    return find_mode_end_labels(model, eigenspectrum(model, 2).right[:, 1], intermediate)


def test_the_less_populated_end_is_first():
    assert find_slowest_mode_ends(build_random_walk_model(4)) == ((0,), (3,))
    assert find_slowest_mode_ends(MarkovModel([[0.9, 0.1], [0.2, 0.8]])) == ((1,), (0,))
    assert find_slowest_mode_ends(MarkovModel([[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0, 1]])) == ((0,), (2,))


def test_an_intermediate_state_is_in_neither_end():
    assert find_slowest_mode_ends(build_random_walk_model(4), intermediate=3) == ((0,), (2,))


@given(st.integers(0, 1000), st.integers(2, 9))
def test_the_ends_are_nonempty_and_disjoint(seed, state_count):
    source, target = find_slowest_mode_ends(build_random_dense_model(state_count, seed))
    assert source and target and not set(source) & set(target)
