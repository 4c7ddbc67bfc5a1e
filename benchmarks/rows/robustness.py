"""All n² sensitivities, and the noise ensemble, from Python and through their views' pages."""

import time
import tracemalloc
from collections.abc import Callable, Iterator

import numpy as np
from deeptime.markov.tools import analysis

import engine
from benchmarks.harness import Row, time_call
from benchmarks.inputs import load_villin, make_metastable_matrix
from engine.core.progress import run_to_completion
from engine.data.dataset import Dataset
from engine.models.markov_model import MarkovModel
from engine.perturbation.noise import AddNoise
from engine.perturbation.noise_ensemble import NoiseEnsemble, iter_noise_ensemble
from engine.toys.catalog import build_nine_well_toy
from msmtui.charts.page import Page
from msmtui.views import load_view
from msmtui.views.base.state import ViewState
from msmtui.workspace.workspace import Workspace

PEER_CALLS = 6
DRAW_COUNT = 1000
NOISE_PEER = "numpy.linalg.eig a draw"


def iter_rows() -> Iterator[Row]:
    if (trajectory := load_villin()) is not None:
        model = engine.estimate(engine.count_transitions(trajectory, lag=50))
        yield from measure_sensitivities("villin", model, goal=2000)
        yield from measure_ensemble("villin", model, goal=15)
    yield from measure_sensitivities("500 states", MarkovModel(make_metastable_matrix(500)), goal=2000)
    yield from measure_sensitivities("30 states", MarkovModel(make_metastable_matrix(30)), goal=1)
    yield from measure_ensemble("300 states", MarkovModel(make_metastable_matrix(300, seed=5)), goal=15)
    yield measure_small_ensemble(build_nine_well_toy().model)
    yield measure_small_ensemble(MarkovModel(make_metastable_matrix(19).toarray()))
    yield from measure_large_sensitivities(4000, with_page=True)


def copy_unsolved(model: MarkovModel) -> MarkovModel:
    """Return the same model without its memoized results."""
    return MarkovModel(model.transitions, model.labels, model.lag, counts=model.counts)


def build_page(view: str, subview: str, model: MarkovModel) -> Page:
    workspace, state = Workspace(Dataset("benchmark", model=copy_unsolved(model))), ViewState().with_view(view, subview)
    return load_view(view).get_active_subview(workspace, state).build_page(workspace, state)


def measure_sensitivities(name: str, model: MarkovModel, goal: float) -> Iterator[Row]:
    """deeptime gives one component's n² derivatives a call, so all sensitivities take n calls."""
    n = model.n_states
    start = time.perf_counter()
    for component in range(PEER_CALLS):
        analysis.eigenvector_sensitivity(model.dense, 1, component, right=False)
    peer_seconds = (time.perf_counter() - start) * n / PEER_CALLS
    seconds, values = time_call(lambda: engine.sensitivities(copy_unsolved(model), mode=1))
    page_seconds, page = time_call(lambda: build_page("sloppiness", "matrix", model))
    if n <= 50:
        np.testing.assert_allclose(values, compute_peer_sensitivities(model.dense), rtol=1e-6)
    check_finite_difference(model, values)
    np.testing.assert_allclose(page.results["stiffest"][0]["sensitivity"], values.max())
    task, peer = f"All n² sensitivities of a mode, {name}", "deeptime, one call a component"
    remark = f"the peer is timed on {PEER_CALLS} of its {n} calls and scaled"
    yield Row(task, peer, seconds, peer_seconds, goal, remark)
    yield Row(f"{task}, as the view's page", peer, page_seconds, peer_seconds, goal, remark)


def compute_peer_sensitivities(matrix: np.ndarray) -> np.ndarray:
    """deeptime's plain partial derivatives, with each row's rescaling put in."""
    n = len(matrix)
    partials = np.array([analysis.eigenvector_sensitivity(matrix, 1, k, right=False) for k in range(n)]).real
    derivatives = (partials - (partials * matrix).sum(axis=2, keepdims=True)) / (1 - matrix)
    return 2 / n**2 * (derivatives**2).sum(axis=0)


def check_finite_difference(model: MarkovModel, values: np.ndarray) -> None:
    """The stiffest entry, against two exact solves."""
    n, step = model.n_states, 1e-7
    row, column = np.unravel_index(np.nanargmax(values), values.shape)
    source, target = model.labels[[row, column]].tolist()
    edited = engine.apply_edit(model, engine.SetEntry(source, target, model.transitions[row, column] + step))
    before, after = (engine.eigenspectrum(solved, 2).left[1] for solved in (model, edited))
    derivative = np.linalg.norm(after * np.sign(after @ before) - before) / step
    np.testing.assert_allclose(values[row, column], 2 / n**2 * derivative**2, rtol=1e-2)


def compute_ensemble(model: MarkovModel, repeats: int) -> NoiseEnsemble:
    base = copy_unsolved(model)
    return run_to_completion(iter_noise_ensemble(base, base, engine.eigenspectrum(base, 10), AddNoise(), repeats))


def draw_noisy_matrices(model: MarkovModel, count: int) -> list[np.ndarray]:
    return [AddNoise(draw_index=draw).apply_to_model(model, model).dense for draw in range(count)]


def time_peer_noise(model: MarkovModel, count: int, max_runs: int) -> float:
    """For all draws, from `count` that are made beforehand. Checks our first draw against the peer's."""
    draws = draw_noisy_matrices(model, count)
    seconds, solved = time_call(lambda: [np.linalg.eig(draw).eigenvalues for draw in draws], max_runs=max_runs)
    single = compute_ensemble(model, 1)
    tracked = 1 - single.base_gaps[:10] + single.exact.eigenvalue_shifts.mean
    assert np.abs(tracked[:, None] - solved[0]).min(axis=1).max() < 1e-8
    return seconds * DRAW_COUNT / count


def measure_small_ensemble(model: MarkovModel) -> Row:
    """Our time includes making the draws and the peer's does not, which matters only on a model this small."""
    peer_seconds, seconds = (
        time_peer_noise(model, DRAW_COUNT, max_runs=5),
        time_call(lambda: compute_ensemble(model, DRAW_COUNT))[0],
    )
    drawing_seconds = time_call(lambda: draw_noisy_matrices(model, DRAW_COUNT))[0]
    remark = f"{(peer_seconds + drawing_seconds) / seconds:.2f}x if the peer has to make its draws too"
    return Row(f"{DRAW_COUNT:,} noise draws on {model.n_states} states", NOISE_PEER, seconds, peer_seconds, 1, remark)


def measure_ensemble(name: str, model: MarkovModel, goal: float) -> Iterator[Row]:
    peer_seconds = time_peer_noise(model, PEER_CALLS, max_runs=1)
    seconds, result = time_once(lambda: compute_ensemble(model, DRAW_COUNT))
    page_seconds, page = time_once(lambda: build_page("perturb", "ensemble", model))
    np.testing.assert_allclose(page.results["eigenvalue_spread"], result.exact.eigenvalue_shifts.std, atol=1e-8)
    task, peer = f"{DRAW_COUNT:,} noise draws on {name}: first order for all modes, exact for 10", NOISE_PEER
    remark = f"the peer is timed on {PEER_CALLS} draws and scaled"
    yield Row(task, peer, seconds, peer_seconds, goal, remark)
    yield Row(f"{task}, as the view's page", peer, page_seconds, peer_seconds, goal, remark)


def measure_large_sensitivities(n: int, with_page: bool) -> Iterator[Row]:
    model = MarkovModel(make_metastable_matrix(n))
    peer_seconds = time_once(lambda: np.linalg.inv(2 * np.eye(n) - model.transitions))[0]
    task, peer = f"All {n * n:,} sensitivities of {n:,} states", "one dense NumPy inverse"
    seconds, values, remark = measure_time_and_memory(lambda: engine.sensitivities(copy_unsolved(model), mode=1))
    check_finite_difference(model, values)
    yield Row(task, peer, seconds, peer_seconds, 1 / 3, remark)
    if with_page:
        seconds, page, remark = measure_time_and_memory(lambda: build_page("sloppiness", "matrix", model))
        np.testing.assert_allclose(page.results["stiffest"][0]["sensitivity"], np.nanmax(values), rtol=1e-5)
        yield Row(f"{task}, as the view's page", peer, seconds, peer_seconds, 1 / 3, remark)


def time_once(function: Callable[[], object]) -> tuple:
    return time_call(function, budget_seconds=0)


def measure_time_and_memory(function: Callable[[], object]) -> tuple:
    tracemalloc.start()
    seconds, result = time_once(function)
    gigabytes = tracemalloc.get_traced_memory()[1] / 1e9
    tracemalloc.stop()
    assert gigabytes < 4
    return seconds, result, f"{gigabytes:.1f} GB at most"
