from copy import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import engine
from engine.perturbation import noise_ensemble
from engine.perturbation.edit import apply_edit
from engine.perturbation.matrix_edits import ScaleExits
from engine.perturbation.mode_tracking import track_modes
from engine.perturbation.noise import AddNoise
from engine.perturbation.noise_ensemble import compute_noise_ensemble, iter_noise_ensemble
from tests.support.reference_models import build_barrier_chain, build_random_model, compute_dense_eigensystem


def test_moments_match_dense_solves_of_the_draws():
    base = build_barrier_chain(2, n=5)
    matrices = [apply_edit(base, AddNoise(seed=3, draw_index=index)).dense for index in range(20)]
    timescales = -1 / np.log([compute_dense_eigensystem(matrix)[0][1:3].real for matrix in matrices])
    ensemble = compute_noise_ensemble(base, AddNoise(seed=3), repeats=20, k=3)
    assert ensemble.n_draws == 20
    assert_allclose(ensemble.mean_timescales.exact, timescales.mean(axis=0))
    assert_allclose(ensemble.exact.timescales.std[1:], timescales.std(axis=0), rtol=1e-6)


@pytest.mark.parametrize(("n_states", "tolerance"), [(10, 1e-10), (70, 1e-8)], ids=["stacked", "filtered"])
@pytest.mark.parametrize("reversible", [True, False])
def test_batches_on_an_edited_model_accumulate_to_the_moments_of_all_draws(
    monkeypatch, reversible, n_states, tolerance
):
    monkeypatch.setattr(noise_ensemble, "_STATES_PER_BATCH", 4 * n_states)
    base, noise = build_random_model(n_states, reversible=reversible), AddNoise(seed=4, draw_index=2)
    model = apply_edit(base, ScaleExits(0, 0.9))
    tracked, full = engine.eigenspectrum(base, 4), engine.eigenspectrum(base, n_states)
    snapshots = list(iter_noise_ensemble(model, base, tracked, noise, 10))
    assert [snapshot.n_draws for snapshot in snapshots] == [4, 8, 10]

    draws = [replace(noise, draw_index=2 + index).apply_to_model(model, base) for index in range(10)]
    spectra = [track_modes(draw, tracked) for draw in draws]
    shifts = np.array([spectrum.eigenvalues for spectrum in spectra]) - tracked.eigenvalues
    predicted_shifts = [np.diag(full.left @ (draw.dense - base.dense) @ full.right) for draw in draws]
    changes = [spectrum.timescales / tracked.timescales - 1 for spectrum in spectra]
    result = snapshots[-1]
    assert_allclose(result.exact.eigenvalue_shifts.mean, shifts.mean(axis=0), atol=tolerance)
    assert_allclose(result.exact.eigenvalue_shifts.std, shifts.std(axis=0), atol=10 * tolerance)
    assert_allclose(result.first_order.eigenvalue_shifts.mean, np.mean(predicted_shifts, axis=0), atol=1e-12)
    assert_allclose(result.exact.timescale_changes.mean[1:], np.mean(changes, axis=0), atol=10 * tolerance)


@pytest.mark.parametrize(("name", "value"), [("noise", ScaleExits(0, 0.5)), ("repeats", 0), ("k", 1)])
def test_invalid_argument_is_named_in_the_error(name, value):
    with pytest.raises(engine.InputError, match=f"`{name}`"):
        compute_noise_ensemble(build_random_model(4), **{name: value})
