import numpy as np
import pytest
from numpy.testing import assert_allclose

import engine
from engine.models.markov_model import MarkovModel
from engine.perturbation.edit import apply_edit
from engine.perturbation.ensemble_solvers import FilteredSubspaceSolver, compute_stacked_exact_gaps, stack_generators
from engine.perturbation.mode_tracking import track_modes
from engine.perturbation.noise import AddNoise
from tests.support.reference_models import build_random_model


def test_stacked_solver_matches_track_modes():
    base = build_random_model(12, reversible=True, density=0.3)
    spectrum = engine.eigenspectrum(base, 10)
    draws = [apply_edit(base, AddNoise(draw_index=index, mean=100)) for index in range(60)]
    actual = np.array(compute_stacked_exact_gaps(stack_generators(draws), spectrum))
    expected = np.array([track_modes(draw, spectrum).gaps for draw in draws])
    assert expected.imag.any()
    assert_allclose(actual.real, expected.real, atol=1e-12)
    # Either member of a conjugate pair is a valid match for a real mode.
    assert_allclose(np.abs(actual.imag), np.abs(expected.imag), atol=1e-12)


def test_stacked_solver_returns_none_for_tiny_gaps_and_defective_modes():
    well_conditioned = MarkovModel([[0.9, 0.1, 0], [0.1, 0.8, 0.1], [0, 0.1, 0.9]])
    stiff = MarkovModel([[0.9, 0.1, 0], [0.1, 0.9, 1e-20], [0, 1e-20, 1]])
    defective = MarkovModel([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
    spectrum = engine.eigenspectrum(well_conditioned, 3)
    gaps, *unsolved = compute_stacked_exact_gaps(stack_generators([well_conditioned, stiff, defective]), spectrum)
    assert_allclose(gaps, [0, 0.1, 0.3], atol=1e-14)
    assert unsolved == [None, None]
    assert compute_stacked_exact_gaps(stack_generators([stiff]), spectrum) == [None]


@pytest.mark.parametrize("reversible", [True, False])
def test_filtered_solver_is_exact_for_weak_noise_and_returns_none_for_strong_noise(reversible):
    rng = np.random.default_rng(0)
    flux = rng.uniform(size=(90, 90)) * (rng.uniform(size=(90, 90)) < 0.1) + np.diag(np.geomspace(1, 200, 90))
    flux = flux + flux.T if reversible else flux
    base = MarkovModel(flux / flux.sum(axis=1, keepdims=True))
    spectrum = engine.eigenspectrum(base, 6)
    solver = FilteredSubspaceSolver(base, engine.eigenspectrum(base, 90), spectrum)
    weak_sample = AddNoise(total_counts=1e6).draw_sample(base, base)
    assert_allclose(solver.compute_gaps(weak_sample), track_modes(weak_sample.model, spectrum).gaps, rtol=1e-7)
    assert solver.compute_gaps(AddNoise(mean=1e4).draw_sample(base, base)) is None
