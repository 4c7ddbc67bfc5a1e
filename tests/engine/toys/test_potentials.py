from copy import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import engine
from engine.models.simulation import simulate_state_indices, step_walkers
from engine.perturbation.edit import apply_edit
from engine.toys.catalog import build_double_well_toy, build_driven_cycle_toy, build_nine_well_toy
from engine.toys.edits import RaiseBarrier, SetTemperature, WidenWell
from tests.support.reference_models import normalize_rows


def test_stationary_distribution_is_the_boltzmann_integral_over_each_cell():
    toy = apply_edit(build_nine_well_toy(), [SetTemperature(0.7), WidenWell(3, 1.7)])
    intervals = zip(toy.borders, toy.borders[1:], strict=False)
    weights = np.array([quad(lambda x: np.exp(-toy.compute_potential(np.array([x]))), a, b)[0] for a, b in intervals])
    assert_allclose(toy.model.stationary, weights / weights.sum(), rtol=1e-3)
    assert_allclose(toy.model.stationary @ toy.model.dense, toy.model.stationary, rtol=1e-12)


def test_mfpt_over_a_high_barrier_follows_kramers_law():
    lower, higher = (apply_edit(build_double_well_toy(), RaiseBarrier(1, 2, delta_kt)) for delta_kt in (25, 26))
    assert engine.mfpt(higher.model, 2, 1) / engine.mfpt(lower.model, 2, 1) == pytest.approx(np.e, rel=0.04)


def test_driven_cycle_has_complex_modes_and_the_affinity_of_its_drive():
    toy = replace(build_driven_cycle_toy(), diffusion=1e-6)
    forward, backward = (toy.model.dense[i, j].prod() for i, j in (toy.neighbors.T, toy.neighbors.T[::-1]))
    assert np.log(forward / backward) == pytest.approx(6 * toy.drive, rel=1e-4)
    assert engine.eigenspectrum(build_driven_cycle_toy().model).eigenvalues[1].imag != 0


@pytest.mark.parametrize("build_toy", [build_nine_well_toy, build_driven_cycle_toy])
def test_removing_an_added_well_restores_the_wells(build_toy):
    toy = build_toy()
    for index in range(len(toy.wells)):
        restored = toy.with_well_added(index).with_well_removed(index + 1)
        assert (restored.wells, restored.source, restored.target) == (toy.wells, toy.source, toy.target)


def test_number_of_wells_is_bounded():
    toy = build_double_well_toy()
    with pytest.raises(engine.InputError, match="at least 2 wells"):
        toy.with_well_removed(0)
    for _ in range(38):
        toy = toy.with_well_added(0)
    with pytest.raises(engine.InputError, match="at most 40 wells"):
        toy.with_well_added(0)


def test_potential_range_is_limited():
    with pytest.raises(engine.InputError, match="at most 100 kT"):
        _ = apply_edit(build_nine_well_toy(), RaiseBarrier(5, 6, 200)).model


def test_simulated_transitions_follow_the_matrix():
    model, rng = build_nine_well_toy().model, np.random.default_rng(0)
    trajectory = simulate_state_indices(model, 400_000, 0, rng)
    counts = np.zeros((9, 9))
    np.add.at(counts, (trajectory[:-1], trajectory[1:]), 1)
    assert_allclose(normalize_rows(counts), model.dense, atol=0.015)
    next_states = step_walkers(model, np.full(50_000, 4), rng)
    assert_allclose(np.bincount(next_states, minlength=9) / len(next_states), model.dense[4], atol=0.01)
