import numpy as np
import pytest

import engine
from engine.core.errors import InputError
from engine.data.dataset import Dataset
from engine.decomposition.free_energy_surface import (
    bin_free_energies,
    compute_frame_weights,
    compute_free_energy_surface,
)
from engine.decomposition.tica_rma_pca import fit_tica
from engine.models.counts import Counts
from engine.models.simulation import step_walkers
from engine.toys.catalog import build_nine_well_toy
from tests.support.driver import run_json

TWO_STATES = engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]])


@pytest.mark.parametrize(
    ("counts", "frame_counts", "unweighted_difference"),
    [([[90, 10], [10, 10]], [100, 20], np.log(5)), ([[90, 10], [60, 60]], [100, 120], -0.182)],
)
def test_oversampling_a_state_changes_only_the_unweighted_surface(counts, frame_counts, unweighted_difference):
    model = engine.estimate(Counts(np.array(counts, float), np.arange(2)))
    states = np.repeat([0, 1], frame_counts)
    weighted = compute_free_energy_surface(states, model=model, trajectories=states, bins=2)
    assert np.diff(weighted.free_energies) == pytest.approx(np.log(5))
    unweighted = compute_free_energy_surface(states, bins=2)
    assert np.diff(unweighted.free_energies) == pytest.approx(unweighted_difference, abs=1e-3)


def test_reweighted_short_runs_from_one_well_recover_the_potential():
    toy, rng = build_nine_well_toy(), np.random.default_rng(0)
    steps = [np.full(20_000, 8)]
    for _ in range(40):
        steps.append(step_walkers(toy.model, steps[-1], rng))
    runs = np.array(steps).T
    model = engine.estimate(engine.count_transitions(list(runs), lag=1))
    states = runs.ravel()
    positions = toy.draw_positions(states, rng)

    edges = np.linspace(toy.cells[0].min(), toy.cells[1].max(), 55)
    quadrature_points = np.linspace(edges[:-1], edges[1:], 50).T
    expected = -np.log(np.exp(-toy.compute_potential(quadrature_points[..., None])).mean(axis=1))

    def compute_error(weights):
        return np.std(bin_free_energies(positions, weights, (edges,)).free_energies - expected)

    assert compute_error(compute_frame_weights(states, model.stationary)) < 0.1 < 0.7 < compute_error(None)


def test_a_frame_without_a_state_has_zero_weight():
    weights = compute_frame_weights(np.array([0, -1, 2, 2]), np.array([0.5, 0.1, 0.4]))
    np.testing.assert_allclose(weights, [0.5, 0, 0.2, 0.2])


def test_named_states_may_be_missing_from_a_stored_model_or_its_frames():
    model = engine.MarkovModel(TWO_STATES.dense, labels=["a", "z"])
    saved = Dataset("saved", trajectories=(np.arange(2),), state_names=("a", "b"), model=model)
    surface = compute_free_energy_surface(np.array([0.0, 1.0]), model=model, trajectories=saved, bins=2)
    assert surface.free_energies.tolist() == [0, np.inf]


def test_wells_are_sorted_by_depth_and_exclude_outliers():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal((10, 30), 2, (3000, 2)), rng.normal((30, 10), 2, (9000, 2)), [[38, 38]]])
    assert bin_free_energies(points, None, (np.arange(41) - 0.5,) * 2).wells.tolist() == [[30, 10], [10, 30]]


def test_default_arguments_give_the_surface_of_the_command():
    expected = run_json("landscape", "demo:chignolin", "--stride", 25, "--lag", 2, "--method", "tica")["surface"]
    data = engine.load("demo:chignolin", stride=25)
    coordinates = fit_tica(data, lag=2, n_components=2, kinetic_map=False).transform(data)
    model = engine.estimate(engine.count_transitions(data, 2))
    surface = compute_free_energy_surface(coordinates, model=model, trajectories=data)
    np.testing.assert_allclose(np.concatenate(surface.centers), np.concatenate(expected["centers"]))
    energies = np.nan_to_num(np.array(expected["free_energy"], float), nan=np.inf, posinf=np.inf)
    np.testing.assert_allclose(surface.free_energies, energies, atol=1e-9)


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        (np.eye(3), {}, "1 or 2 columns, not 3"),
        (np.eye(2), {"bins": [5]}, "`bins` has 1 entries, but `data` has 2"),
        (np.eye(2), {"bins": 0}, "`bins` must be an integer of at least 1"),
        (np.eye(2), {"model": TWO_STATES}, "must be given together"),
        (np.eye(2), {"model": TWO_STATES, "trajectories": [0, 1, 1]}, "`trajectories` has 3 frames, but `data` has 2"),
        (np.eye(2), {"model": TWO_STATES, "trajectories": [5, 6]}, "No frame of `trajectories`"),
        (np.eye(2), {"model": TWO_STATES, "trajectories": ["a", "b"]}, "both integers or both strings"),
    ],
)
def test_invalid_arguments_raise_input_error(data, arguments, message):
    with pytest.raises(InputError, match=message):
        compute_free_energy_surface(data, **arguments)
