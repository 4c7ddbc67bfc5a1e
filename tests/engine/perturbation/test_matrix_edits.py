"""SetEntry, ScaleExits and ShiftFreeEnergy, on dense and on sparse matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from engine.core.errors import InputError
from engine.models.markov_model import MarkovModel
from engine.perturbation.edit import apply_edit
from engine.perturbation.matrix_edits import ScaleExits, SetEntry, ShiftFreeEnergy, compute_max_balanced_entry
from engine.perturbation.noise import AddNoise
from tests.support.reference_models import (
    build_barrier_chain,
    build_metropolis_chain,
    build_random_model,
    copy_without_cache,
    with_rescaled_entry,
)


@pytest.mark.parametrize("entry", [(1, 3), (2, 2)])
def test_set_entry_rescales_its_row(convert_storage, entry):
    base = convert_storage(build_random_model(6))
    assert_allclose(apply_edit(base, SetEntry(*entry, 0.3)).dense, with_rescaled_entry(base.dense, *entry, 0.3))


def test_states_are_identified_by_label():
    base = MarkovModel([[0.9, 0.1], [0.2, 0.8]], ["open", "closed"])
    assert_allclose(apply_edit(base, SetEntry("closed", "open", 0.5)).dense, [[0.9, 0.1], [0.5, 0.5]])
    with pytest.raises(InputError, match="no state 0"):
        apply_edit(base, SetEntry(0, "open", 0.5))


def test_tiny_entries_keep_their_relative_precision(convert_storage):
    base = convert_storage(MarkovModel([[1, 3e-20, 1e-25], [0.5, 0.25, 0.25], [0.5, 0.25, 0.25]]))
    assert_allclose(apply_edit(base, SetEntry(0, 0, 0.5)).dense[0, 2], 0.5e-25 / (3e-20 + 1e-25), rtol=1e-14)
    assert apply_edit(base, SetEntry(1, 0, 1e-30)).dense[1, 0] == 1e-30
    assert_allclose(apply_edit(base, ScaleExits(0, 1e-3)).dense[0, 1:], [3e-23, 1e-28], rtol=1e-14)


@pytest.mark.parametrize(
    "edit", [SetEntry(0, 4, 0.02, keep_detailed_balance=True), ScaleExits(2, 0.3, keep_detailed_balance=True)]
)
def test_keeping_detailed_balance_preserves_the_stationary_distribution(convert_storage, edit):
    base = convert_storage(build_random_model(6, reversible=True))
    edited = copy_without_cache(apply_edit(base, edit))
    assert edited.reversible
    assert not np.allclose(edited.dense, base.dense)
    assert_allclose(edited.stationary, base.stationary, rtol=1e-12)


def test_max_balanced_entry_makes_a_diagonal_entry_zero():
    base = build_random_model(6, reversible=True)
    edit = SetEntry(0, 4, compute_max_balanced_entry(base, 0, 4), keep_detailed_balance=True)
    assert apply_edit(base, edit).dense.diagonal()[[0, 4]].min() == pytest.approx(0, abs=1e-14)


@pytest.mark.parametrize("delta_kt", [-40, -1.5, 2, 40])
def test_free_energy_shift_scales_the_population_by_its_boltzmann_factor(convert_storage, delta_kt):
    base = convert_storage(build_barrier_chain(6))
    edited = apply_edit(base, ShiftFreeEnergy(3, delta_kt))
    recomputed = copy_without_cache(edited).stationary
    ratios = recomputed / base.stationary
    assert_allclose(ratios[3] / np.delete(ratios, 3), np.exp(-delta_kt), rtol=1e-10)
    assert_allclose(edited.stationary, recomputed, rtol=1e-10)


def test_free_energy_shifts_that_sum_to_zero_restore_the_model(convert_storage):
    base = convert_storage(build_random_model(5))
    edits = [ShiftFreeEnergy(1, 2), ShiftFreeEnergy(1, -5, initial_kt=2), ShiftFreeEnergy(1, 3, initial_kt=-3)]
    assert_allclose(apply_edit(base, edits).dense, base.dense, rtol=1e-12)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (SetEntry(0, 1, 0.2), SetEntry(0, 1, 0.05)),
        (ScaleExits(2, 0.5), ScaleExits(2, 1.2)),
        (ShiftFreeEnergy(1, 1), ShiftFreeEnergy(1, -3, initial_kt=1)),
    ],
)
def test_merged_edit_equals_the_two_in_sequence(first, second):
    base = build_random_model(5)
    assert_allclose(apply_edit(base, first.merge_with(second)).dense, apply_edit(base, [first, second]).dense)
    assert first.merge_with(AddNoise()) is None


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (SetEntry(1, 2, 1.5), "from 0 to 1, not 1.5"),
        (SetEntry(1, 2, 0), "disconnect the model"),
        (SetEntry(1, 1, 1), "disconnect the model"),
        (SetEntry(1, 2, 0.9, keep_detailed_balance=True), "would be negative"),
        (SetEntry(1, 1, 0.5, keep_detailed_balance=True), "diagonal"),
        (ScaleExits(1, 2), "would be negative"),
        (ScaleExits(1, 0), "must be positive"),
        (ScaleExits(1, 1e-200), "would fall below 1e-150"),
        (ShiftFreeEnergy(1, 1000), "at most 100 kT"),
    ],
)
def test_infeasible_edit_raises(convert_storage, edit, message):
    with pytest.raises(InputError, match=message):
        apply_edit(convert_storage(build_metropolis_chain(np.zeros(4))), edit)


def test_entry_can_be_zeroed_if_a_longer_path_remains(convert_storage):
    ring = MarkovModel((np.eye(6) + np.roll(np.eye(6), 1, 0) + np.roll(np.eye(6), -1, 0)) / 3)
    assert apply_edit(convert_storage(ring), SetEntry(0, 1, 0)).dense[0, 1] == 0


def test_transient_state_cannot_become_absorbing(convert_storage):
    with pytest.raises(InputError, match="disconnect the model"):
        apply_edit(convert_storage(MarkovModel([[0.5, 0.5], [0, 1]])), SetEntry(0, 1, 0))


def test_entry_of_one_cannot_be_rescaled():
    with pytest.raises(InputError, match="nothing to rescale"):
        apply_edit(MarkovModel([[0, 1], [1, 0]]), SetEntry(0, 1, 0.5))


@pytest.mark.parametrize(
    "edit", [SetEntry(0, 1, 0.1, True), ScaleExits(0, 0.5, True), AddNoise(keep_detailed_balance=True)]
)
def test_keeping_detailed_balance_requires_a_reversible_model(edit):
    with pytest.raises(InputError, match="no detailed balance"):
        apply_edit(build_random_model(5), edit)
