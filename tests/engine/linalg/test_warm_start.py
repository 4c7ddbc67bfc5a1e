import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from engine import MarkovModel, eigenspectrum
from engine.linalg.absorbing import solve_mean_steps
from engine.linalg.generator import GeneratorMatrix
from engine.models.spectrum import compute_slow_eigenpairs
from engine.perturbation.mode_tracking import track_modes
from engine.perturbation.noise import AddNoise
from tests.support.eigenpairs import assert_valid_eigenpairs
from tests.support.transition_matrices import add_stochastic_diagonal, build_random_sparse_matrix


def test_modes_are_tracked_through_a_crossing():
    def build_switches(first, second):
        return np.kron(*(add_stochastic_diagonal(p * (1 - np.eye(2))) for p in (first, second)))

    model = MarkovModel(build_switches(0.01, 0.02))
    base = eigenspectrum(model, 2)
    tracked = track_modes(model.with_transitions(build_switches(0.03, 0.02)), base)
    assert_allclose(tracked.eigenvalues, [1, 0.94])
    assert_allclose(tracked.left, base.left)


@pytest.mark.parametrize("reversible", [True, False])
def test_a_large_edited_model_is_solved_exactly(reversible):
    model = MarkovModel(build_random_sparse_matrix(400, reversible=reversible))
    base = eigenspectrum(model)
    edited = model.with_transitions(
        csr_array(0.98 * model.transitions + 0.02 * build_random_sparse_matrix(400, seed=1))
    )
    tracked = track_modes(edited, base)
    assert_valid_eigenpairs(edited, tracked, atol=1e-6)
    assert np.abs(tracked.eigenvalues[:, None] - np.linalg.eigvals(edited.dense)).min(axis=1).max() < 1e-11
    overlaps = (base.left.conj() * tracked.left).sum(axis=1)[1:]
    assert overlaps.real.min() > 0.4
    assert_allclose(overlaps.imag, 0, atol=1e-12)


def test_successive_edits_match_cold_starts_and_release_their_parents():
    model = base = MarkovModel(build_random_sparse_matrix(400, reversible=True))
    spectrum = eigenspectrum(base)
    for draw in range(6):
        parent_generator = weakref.ref(model.generator)
        model = AddNoise(draw_index=draw, mean=20).apply_to_model(model, base)
        tracked, cold_started = (
            track_modes(each, spectrum) for each in (model, base.with_transitions(model.transitions))
        )
        assert_allclose(tracked.gaps, cold_started.gaps, rtol=1e-10)
        assert_allclose(tracked.left, cold_started.left, atol=1e-4)
        assert draw == 0 or parent_generator() is None


def test_an_edit_inherits_the_blocks_of_the_previous_edit_only_on_request():
    base = MarkovModel(build_random_sparse_matrix(400))
    eigenspectrum(base)
    base_block = base.generator.warm_start.right_block
    for propagate_warm_start in (False, True):
        edited = base.with_transitions(0.98 * base.transitions + 0.02 * build_random_sparse_matrix(400, seed=1))
        compute_slow_eigenpairs(edited, 10, 1e-6, propagate_warm_start)
        inherited = edited.with_transitions(edited.transitions).generator.warm_start.right_block
        assert (inherited is base_block, inherited.is_from_edit) == (not propagate_warm_start, propagate_warm_start)
    assert base.generator.warm_start.right_block is base_block


def test_mean_steps_are_memoized_for_the_same_matrix_and_target_only():
    root, target = GeneratorMatrix(np.array([[0.9, 0.1], [0.5, 0.5]])), np.array([False, True])
    steps = solve_mean_steps(root, target)
    assert_allclose(steps, [10, 0])
    assert solve_mean_steps(root, target) is steps
    assert_allclose(solve_mean_steps(GeneratorMatrix(np.array([[0.8, 0.2], [0.5, 0.5]]), root), target), [5, 0])
    assert_allclose(solve_mean_steps(root, ~target), [0, 2])
