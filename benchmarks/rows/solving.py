"""Modes and passage times, of a model as it comes and after an edit."""

from collections.abc import Iterator

import numpy as np
from deeptime.markov import TransitionCountEstimator
from deeptime.markov.msm import MarkovStateModel, MaximumLikelihoodMSM
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix

from benchmarks.harness import Row, time_call
from benchmarks.inputs import load_villin, make_metastable_matrix, simulate_short_runs
from engine import MarkovModel, count_transitions, eigenspectrum, estimate, mfpt
from engine.core.arrays import Array, Matrix, is_sparse
from engine.models.mfpt import build_set_masks, compute_local_equilibrium
from engine.passage.distribution import solve_passage_distribution
from engine.perturbation.mode_tracking import track_modes
from engine.perturbation.noise import AddNoise

MODE_COUNT = 10


def iter_rows() -> Iterator[Row]:
    for n_states in (9, 50, 200):
        small = make_metastable_matrix(n_states, neighbors=min(12, n_states - 1)).toarray()
        yield measure_modes(f"10 modes of {n_states} dense states", small, 1)
        yield measure_mfpt(f"One MFPT, {n_states} dense states", small, 1)
    counted = count_transitions(simulate_short_runs(make_metastable_matrix(1500), 6000, 100), 3)
    yield measure_modes("10 modes of 1,500 nonreversible states", estimate(counted, reversible=False).transitions, 1)
    if (trajectory := load_villin()) is not None:
        yield measure_trajectory_to_modes(trajectory)
        yield measure_edited_solve(estimate(count_transitions(trajectory, 50)))
    large = make_metastable_matrix(10_000)
    yield measure_modes("10 modes of 10,000 sparse states", large, 80)
    yield measure_mfpt("One MFPT, 10,000 sparse states", large, 30)


def build_peer_model(transitions: Matrix) -> MarkovStateModel:
    return MarkovStateModel(csr_matrix(transitions) if is_sparse(transitions) else transitions)


def compute_peer_modes(model: MarkovStateModel) -> Array:
    k = min(MODE_COUNT, model.n_states)
    model.eigenvectors_left(k)
    return model.eigenvalues(k)


def measure_modes(task: str, transitions: Matrix, goal: float) -> Row:
    our_seconds, spectrum = time_call(lambda: eigenspectrum(MarkovModel(transitions), MODE_COUNT))
    peer_seconds, eigenvalues = time_call(lambda: compute_peer_modes(build_peer_model(transitions)))
    assert_allclose(np.abs(spectrum.eigenvalues), np.abs(eigenvalues), atol=1e-9)
    return Row(task, "deeptime", our_seconds, peer_seconds, goal)


def measure_mfpt(task: str, transitions: Matrix, goal: float) -> Row:
    last = transitions.shape[0] - 1
    our_seconds, time = time_call(lambda: mfpt(MarkovModel(transitions), [0], [last]))
    peer_seconds, peer_time = time_call(lambda: build_peer_model(transitions).mfpt([0], [last]))
    assert_allclose(time, peer_time, rtol=1e-8)
    return Row(task, "deeptime", our_seconds, peer_seconds, goal)


def measure_trajectory_to_modes(trajectory: Array) -> Row:
    def run_deeptime() -> Array:
        counts = TransitionCountEstimator(50, "sliding").fit_fetch(trajectory).submodel_largest()
        return compute_peer_modes(MaximumLikelihoodMSM().fit_fetch(counts))

    our_seconds, spectrum = time_call(lambda: eigenspectrum(estimate(count_transitions(trajectory, 50)), MODE_COUNT))
    peer_seconds, eigenvalues = time_call(run_deeptime)
    assert_allclose(spectrum.eigenvalues, eigenvalues, atol=1e-6)
    return Row("Villin: trajectory in memory to 10 modes", "deeptime", our_seconds, peer_seconds, 10)


def measure_edited_solve(model: MarkovModel) -> Row:
    """The part of a key press that is not drawing. We also find the passage times' distribution."""
    base, noisy = eigenspectrum(model, MODE_COUNT), AddNoise(seed=0).apply_to_model(model, model).transitions
    source, target = model.labels[[0]], model.labels[[100]]
    source_mask, target_mask = build_set_masks(model, source, target)

    def run_engine() -> tuple[Array, float]:
        edited = model.with_transitions(noisy)
        tracked = track_modes(edited, base)
        passage = solve_passage_distribution(edited, compute_local_equilibrium(edited, source_mask), target_mask)
        return tracked.eigenvalues, passage.mean / model.lag

    def run_deeptime() -> tuple[Array, float]:
        edited = build_peer_model(noisy)
        return compute_peer_modes(edited), edited.mfpt([0], [100])

    our_seconds, (eigenvalues, time) = time_call(run_engine)
    peer_seconds, (peer_eigenvalues, peer_time) = time_call(run_deeptime)
    assert_allclose([*eigenvalues[:3], time], [*peer_eigenvalues[:3], peer_time], rtol=1e-9)
    return Row(
        "Villin after noise: modes, populations, MFPT and its distribution", "deeptime", our_seconds, peer_seconds, 8
    )
