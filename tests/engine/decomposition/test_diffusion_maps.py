import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import engine
from engine.core import parallel
from engine.core.errors import InputError
from engine.core.progress import Cancelled, run_to_completion, use_progress_listener
from engine.data.dataset import Dataset, Features
from engine.decomposition import diffusion_solver
from engine.decomposition.diffusion_maps import choose_epsilon, compute_nystrom_extension, stream_diffusion_maps
from engine.decomposition.frame_table import build_frame_table


def compute_dense_map(frames, epsilon, k, alpha=0.0):
    kernel = np.exp(-cdist(frames, frames, "sqeuclidean") / (2 * epsilon))
    kernel /= np.outer(kernel.sum(axis=1), kernel.sum(axis=1)) ** alpha
    degrees = kernel.sum(axis=1)
    values, vectors = np.linalg.eigh(kernel / np.sqrt(np.outer(degrees, degrees)))
    values, stationary = values[::-1][:k], degrees / degrees.sum()
    return values, (vectors[:, ::-1][:, :k] * values / np.sqrt(stationary)[:, None])[:, 1:], stationary


def assert_matches_dense(frames, epsilon, alpha=0.0):
    result = engine.diffusion_map(frames, epsilon, 4, alpha=alpha)
    values, coordinates, stationary = compute_dense_map(frames, epsilon, 4, alpha)
    assert result.converged
    assert result.residuals.max() < 1e-2
    np.testing.assert_allclose(result.eigenvalues, values, atol=1e-4)
    np.testing.assert_allclose(1 - result.eigenvalues[1:], 1 - values[1:], rtol=0.01)
    np.testing.assert_allclose(result.stationary, stationary, rtol=1e-4)
    signs = np.sign(stationary @ (result.coordinates * coordinates))
    assert (np.sqrt(stationary @ (result.coordinates * signs - coordinates) ** 2) < 0.02 * values[1:]).all()


def sample_gaussian_mixture(dimensions, frames=800, spread=1.5, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(frames, dimensions)) + spread * rng.normal(size=(4, dimensions))[np.arange(frames) % 4]


@pytest.fixture(scope="module")
def chignolin():
    return build_frame_table(engine.load("demo:chignolin")).to_cartesian()


def test_points_on_a_circle_have_the_known_double_eigenvalues():
    angles = np.arange(200) * 2 * np.pi / 200
    result = engine.diffusion_map(np.column_stack([np.cos(angles), np.sin(angles)]), epsilon=0.1, k=5)
    np.testing.assert_allclose(result.eigenvalues, [1, 0.9485998, 0.9485998, 0.8102800, 0.8102800], atol=1e-7)
    assert result.coordinates.shape == (200, 4)
    assert result.coordinates.dtype == np.float64


def test_angles_enter_as_cosine_and_sine():
    degrees = np.arange(2000.0)[:, None] * 360 / 2000
    dataset = Dataset("ring", Features((degrees,), ("phi",), (360.0,)))
    result = engine.diffusion_map(dataset, epsilon=0.1, k=5)
    np.testing.assert_allclose(result.eigenvalues, [1, 0.9485998, 0.9485998, 0.8102800, 0.8102800], atol=1e-6)


@pytest.mark.parametrize("epsilon_factor", [1, 0.1])
@pytest.mark.parametrize(("dimensions", "spread"), [(2, 1.5), (5, 0), (10, 1.5), (30, 0), (100, 0), (100, 1.5)])
def test_matches_dense_numpy(dimensions, spread, epsilon_factor):
    frames = sample_gaussian_mixture(dimensions, spread=spread)
    assert_matches_dense(frames, epsilon_factor * choose_epsilon(frames))


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("epsilon_factor", [1, 0.1])
def test_matches_dense_numpy_on_the_demo(chignolin, epsilon_factor, alpha):
    frames = chignolin[::60]
    assert_matches_dense(frames, epsilon_factor * choose_epsilon(frames), alpha)


@given(st.integers(0, 10**6), st.integers(1, 6), st.sampled_from([20, 350]), st.floats(0.3, 30))
def test_eigenvalues_ignore_offsets_and_units(seed, dimensions, count, epsilon_factor):
    frames = sample_gaussian_mixture(dimensions, count, seed=seed)
    epsilon = epsilon_factor * choose_epsilon(frames)
    result = engine.diffusion_map(1e3 * frames + 1e8, 1e6 * epsilon, 3)
    np.testing.assert_allclose(result.eigenvalues, compute_dense_map(frames, epsilon, 3)[0], atol=1e-4)


def test_finds_an_isolated_pair_among_sparse_frames():
    frames = sample_gaussian_mixture(30, 1200, spread=0)
    frames[1] = 1e-3 + (frames[0] * 1.5)
    frames[0] *= 1.5
    assert_matches_dense(frames, 0.15 * choose_epsilon(frames))


@pytest.mark.parametrize("count", [90, 900])
def test_each_connected_component_has_an_eigenvalue_of_one(count):
    frames = np.random.default_rng(0).uniform(size=(count, 2)) + 50 * (np.arange(count) % 3)[:, None]
    result = engine.diffusion_map(frames, 0.5, 5)
    np.testing.assert_allclose(result.eigenvalues[:3], 1, atol=1e-9)
    assert result.eigenvalues[3] < 0.5
    assert result.notes[0].code == "disconnected_kernel"
    assert "3 islands" in result.notes[0]
    assert np.ptp(result.coordinates[::3, :2], axis=0).max() < 1e-2


def test_falls_back_on_the_dense_solver_if_davidson_does_not_converge(monkeypatch):
    monkeypatch.setattr(diffusion_solver, "MAX_PASSES", 1)
    frames = sample_gaussian_mixture(30, 400, spread=0)
    assert_matches_dense(frames, 0.1 * choose_epsilon(frames))


def test_a_large_map_is_refined_from_a_preview_in_subquadratic_memory(chignolin):
    frames = chignolin[:20_000]
    tracemalloc.start()
    snapshots = list(dict.fromkeys(stream_diffusion_maps(frames, 3.2, 4)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    first, last = snapshots[0], snapshots[-1]
    assert (first.passes, first.converged, last.converged) == (0, False, True)
    assert last.residuals.max() < min(1e-2, first.residuals.max())
    assert np.corrcoef(first.coordinates[:, 0], last.coordinates[:, 0])[0, 1] > 0.98
    assert peak < len(frames) ** 2 * 8 / 10


def test_a_cancelled_map_resumes():
    def raise_cancelled(task, fraction):
        raise Cancelled

    frames, cancel_count = sample_gaussian_mixture(30), 0
    maps = stream_diffusion_maps(frames, 10.0, 4)
    for _ in range(1000):
        try:
            with use_progress_listener(raise_cancelled):
                result = run_to_completion(maps)
            break
        except Cancelled:
            cancel_count += 1
    assert 2 < cancel_count < 1000
    np.testing.assert_array_equal(result.coordinates, engine.diffusion_map(frames, 10.0, 4).coordinates)


def test_nystrom_extension_reproduces_the_fitted_coordinates():
    frames = sample_gaussian_mixture(3)
    result = engine.diffusion_map(frames, 1.0, 4, alpha=0.5)
    extended, sums = compute_nystrom_extension(frames, result.loadings, 1.0, np.vstack([frames[:300], [[50, 0, 0]]]))
    np.testing.assert_allclose(extended[:-1], result.coordinates[:300], atol=1e-4)
    assert sums[:-1].min() > 0.999 > 1e-10 > sums[-1]


def test_result_is_independent_of_the_thread_count(monkeypatch):
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(parallel, "_thread_limit", threads)
        results.append(engine.diffusion_map(sample_gaussian_mixture(5), k=3).coordinates)
    np.testing.assert_array_equal(*results)


def test_the_default_epsilon_is_a_quarter_of_the_median_squared_distance():
    frames = sample_gaussian_mixture(4)
    assert choose_epsilon(frames) == pytest.approx(np.median(cdist(frames, frames, "sqeuclidean")) / 4, rel=0.04)


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([np.ones((5, 2)), np.array([[0, 1], [2, np.nan]])], {}, "Feature 1 is nan at frame 1 of trajectory 1"),
        (np.array([[0, 1], [np.inf, 2]]), {}, "Feature 0 is inf at frame 1"),
        ([np.ones((5, 2)), np.ones((5, 3))], {}, "Trajectory 1 has 3 features, but the first has 2"),
        (np.eye(3), {"k": 5}, "too few frames"),
        (np.ones((50, 2)), {}, "constant"),
        (np.eye(9), {"epsilon": 0}, "positive"),
        (np.eye(9), {"epsilon": 1e-20}, "too small"),
        (np.eye(9), {"k": 1}, "from 2 to"),
        (np.eye(9), {"k": 2.5}, "not 2.5"),
        (np.eye(9), {"alpha": np.nan}, "`alpha` must be a finite number"),
        (np.empty((0, 2)), {}, "not empty"),
    ],
)
def test_invalid_arguments_raise_input_error(frames, options, message):
    with pytest.raises(InputError, match=message):
        engine.diffusion_map(frames, **options)
