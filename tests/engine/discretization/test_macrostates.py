import numpy as np
import pytest
from deeptime.markov import pcca
from hypothesis import given
from hypothesis import strategies as st

from engine import Dataset, MarkovModel, count_transitions, eigenspectrum, estimate
from engine.core.errors import InputError, MissingDataError
from engine.discretization.macrostates import build_macrostate_dataset, compute_macrostates
from engine.models.coarse_graining import build_hummer_szabo_model, build_local_equilibrium_model
from engine.toys.catalog import build_nine_well_toy
from tests.support.simulated_trajectories import build_random_walk_model, simulate_equilibrium_trajectory

TWO_PAIRS = MarkovModel(np.kron([[0.9, 0.1], [0.1, 0.9]], [[0.5, 0.5], [0.5, 0.5]]))


def test_a_complex_pair_of_modes_cannot_be_split():
    cycle = MarkovModel((np.eye(3) + np.roll(np.eye(3), 1, axis=1)) / 2)
    with pytest.raises(MissingDataError, match="complex pair"):
        compute_macrostates(cycle, 2)
    assert compute_macrostates(cycle).sets == ((0,), (1,), (2,))


@pytest.mark.parametrize("count", [3, 4, 9])
def test_count_is_reduced_to_the_number_of_slow_modes(count):
    partition = compute_macrostates(TWO_PAIRS, count)
    assert partition.sets == ((0, 1), (2, 3))
    assert partition.note.code == "fewer_macrostates"
    assert partition.note.startswith(f"Only 2 macrostates are defined, not {count}")


@pytest.mark.parametrize(("matrix", "message"), [([[1]], "two states"), ([[0, 1], [1, 0]], "not slow")])
def test_a_model_without_metastable_sets_raises(matrix, message):
    with pytest.raises(MissingDataError, match=message):
        compute_macrostates(MarkovModel(matrix))


def test_the_coarse_model_has_no_negative_entry():
    expected = np.array([[7, 1, 0], [1, 6, 1], [0, 1, 7]]) / 8
    assert build_local_equilibrium_model(
        build_random_walk_model(6), np.array([0, 0, 1, 1, 2, 2]), list("abc")
    ).dense == pytest.approx(expected)
    assert compute_macrostates(build_random_walk_model(6), 3).coarse_model.dense == pytest.approx(expected)


def test_the_coarse_model_keeps_the_slow_timescale_where_it_can():
    model = build_nine_well_toy().model
    partition = compute_macrostates(model, 2)
    assert eigenspectrum(partition.coarse_model).timescales[0] == pytest.approx(
        eigenspectrum(model).timescales[0], rel=0.1
    )
    assert partition.populations @ partition.coarse_model.dense == pytest.approx(partition.populations)


@pytest.mark.parametrize("rate", [0.1, 1e-15])
def test_a_lumpable_model_is_coarse_grained_exactly(rate):
    exact = np.array([[1 - rate, rate], [3 * rate, 1 - 3 * rate]])
    model = MarkovModel(np.kron(exact, [[0.5, 0.5], [0.5, 0.5]]))
    assert build_hummer_szabo_model(model, np.array([0, 0, 1, 1]), ["a", "b"]).dense == pytest.approx(
        exact, rel=1e-9, abs=0
    )


def test_transient_states_are_lumped_too():
    model = MarkovModel([[0.5, 0.499, 0.001], [0.5, 0.5, 0], [0, 0, 1]])
    partition = compute_macrostates(model, 2)
    assert (partition.sets, partition.populations.tolist()) == (((2,), (0, 1)), [1, 0])


@given(seed=st.integers(0, 10**6), count=st.integers(2, 4), reversible=st.booleans())
def test_planted_sets_are_found_and_counted(seed, count, reversible):
    rng = np.random.default_rng(seed)
    planted = rng.permutation(np.arange(14) % count)
    weights = rng.uniform(0.5, 1, (14, 14)) * np.where(planted[:, None] == planted, 1, 1e-3)
    model = estimate(weights, reversible)
    partition = compute_macrostates(model)
    assert set(partition.sets) == {tuple(np.flatnonzero(planted == index)) for index in range(count)}
    assert partition.memberships.min() >= 0
    assert partition.memberships.sum(axis=1) == pytest.approx(1)
    assert partition.populations @ partition.coarse_model.dense == pytest.approx(partition.populations)
    assert np.all(np.diff(partition.populations) <= 0)


def test_trajectories_are_relabeled_frame_by_frame():
    runs = (np.array([9, *[4, 4, 5, 5] * 5, *[7, 7, 8, 8] * 3, 4]), np.array([], int), np.array([8, -1, 5]))
    model = estimate(count_transitions(runs, 1))
    lumped = build_macrostate_dataset(Dataset("runs", trajectories=runs), model, compute_macrostates(model, 2))
    assert [run.tolist() for run in lumped.trajectories] == [[-1, *[0] * 20, *[1] * 12, 0], [], [1, -1, 0]]
    assert lumped.state_names == ("M1", "M2")


def test_a_shortened_timescale_gets_a_note():
    runs = (simulate_equilibrium_trajectory(build_random_walk_model(12), 20_000),)
    model = estimate(count_transitions(runs, 1))
    assert (
        "cuts the slowest timescale"
        in build_macrostate_dataset(Dataset("runs", trajectories=runs), model, compute_macrostates(model, 2)).notes[1]
    )


def test_memberships_match_deeptime():
    model = build_nine_well_toy().model
    memberships, expected = compute_macrostates(model, 2).memberships, pcca(model.dense, 2).memberships
    np.testing.assert_allclose(
        memberships[:, np.argsort(memberships[0])], expected[:, np.argsort(expected[0])], atol=1e-6
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_macrostates": 1}, "from 2 to 30, not 1"),
        ({"n_macrostates": 2.5}, "not 2.5"),
        ({"method": "ward"}, "`method` must be 'pcca', not 'ward'"),
    ],
)
def test_invalid_arguments_raise_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        compute_macrostates(TWO_PAIRS, **arguments)
