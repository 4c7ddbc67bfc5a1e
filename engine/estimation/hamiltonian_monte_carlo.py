"""Hamiltonian Monte Carlo on the log multipliers y of `reversible_likelihood`, whose posterior is exp(−f(y))."""

from collections.abc import Iterator

import numpy as np

from engine.core.arrays import Array
from engine.core.kernels import fastmath_kernel
from engine.core.progress import report_progress
from engine.estimation.reversible_likelihood import ReversibleLikelihood
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import eigenspectrum

SOFT_MODE_COUNT = 16  # The Hessian's eigenvectors that the mass matrix includes.
WARMUP_PROPOSALS = 30  # These tune the step size for TARGET_ACCEPTANCE.
TARGET_ACCEPTANCE = 0.85
PROPOSALS_PER_SAMPLE = 2  # Successive populations then correlate by under 0.1 on well-sampled data.
MAX_LEAPFROG_STEPS = 2000  # per proposal
_EDGES_PER_REPORT = 15_000_000


def sample_offsets(likelihood: ReversibleLikelihood, optimum: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield an endless sequence of nearly independent samples of y − `optimum`."""
    sampler = _HamiltonianSampler(likelihood, optimum, rng)
    step_size = len(optimum) ** -0.25
    for proposal in range(WARMUP_PROPOSALS):
        step_size *= np.exp((sampler.advance_chain(step_size) - TARGET_ACCEPTANCE) * 2 / (3 + proposal) ** 0.6)
    while True:
        for _ in range(PROPOSALS_PER_SAMPLE):
            sampler.advance_chain(step_size)
        yield sampler.offsets


class _HamiltonianSampler:
    """The mass matrix is the Hessian in its softest modes, which metastable data have, and its diagonal in the rest.

    So a leapfrog step needs no linear solve, and its cost is linear in the number of counted entries.
    """

    def __init__(self, likelihood: ReversibleLikelihood, optimum: Array, rng: np.random.Generator) -> None:
        graph = likelihood.graph
        self._likelihood, self._optimum, self._rng = likelihood, optimum, rng
        odds = np.exp(graph.compute_differences(optimum).clip(-100, 100))
        self._edges = graph.indptr, graph.heads, likelihood.forward_counts, likelihood.backward_counts, odds
        weights = likelihood.compute_derivatives(optimum)[1]
        scales = graph.sum_at_nodes(weights, weights) ** -0.5
        transitions, stationary = graph.build_lazy_walk(weights)
        spectrum = eigenspectrum(MarkovModel(transitions, stationary=stationary, reversible=True), SOFT_MODE_COUNT)
        modes = spectrum.right.real.T / scales
        modes = np.ascontiguousarray(modes / np.linalg.norm(modes, axis=1, keepdims=True))
        curvatures = 2 * spectrum.gaps.real[1:]
        # Mode 0 shifts every y equally, which leaves f unchanged, so it is fixed. The others get the last one's period.
        gains = np.concatenate([[0], np.sqrt(curvatures[-1] / curvatures)]) - 1
        self._inverse_mass_root = scales, modes, gains
        self._quarter_period = np.pi / 2 / np.sqrt(curvatures[-1])
        # From the optimum itself, only tiny steps would be accepted.
        self.offsets = scales * rng.standard_normal(graph.node_count)
        self._potential = self._compute_potential(self.offsets)

    def advance_chain(self, step_size: float) -> float:
        """Propose new offsets, accept or reject them, and return the acceptance probability."""
        duration = self._quarter_period * self._rng.uniform(0.8, 1.3)
        required_steps = int(np.ceil(duration / step_size))
        offsets, momenta = self.offsets.copy(), self._rng.standard_normal(len(self.offsets))
        initial_energy = self._potential + momenta @ momenta / 2
        total_steps = min(required_steps, MAX_LEAPFROG_STEPS)
        steps_per_call = max(4, _EDGES_PER_REPORT // len(self._likelihood.forward_counts))
        for completed_steps in range(0, total_steps, steps_per_call):
            report_progress("Sampling the posterior")
            steps = min(steps_per_call, total_steps - completed_steps)
            _integrate_leapfrog(
                offsets, momenta, duration / required_steps, steps, self._edges, self._inverse_mass_root
            )
        potential = self._compute_potential(offsets)
        acceptance = float(np.exp(np.minimum(0, initial_energy - potential - momenta @ momenta / 2)))
        if self._rng.uniform() < acceptance:
            self.offsets, self._potential = offsets, potential
        return acceptance

    def _compute_potential(self, offsets: Array) -> float:
        likelihood = self._likelihood
        differences = likelihood.graph.compute_differences(self._optimum + offsets)
        softplus = np.log(1 + np.exp(-np.abs(differences)))
        backward_terms = likelihood.backward_counts * (softplus + np.maximum(differences, 0))
        return float((backward_terms + likelihood.forward_counts * (softplus - np.minimum(differences, 0))).sum())


@fastmath_kernel
def _integrate_leapfrog(
    offsets: Array,
    momenta: Array,
    step_size: float,
    step_count: int,
    edges: tuple[Array, ...],
    inverse_mass_root: tuple[Array, ...],
) -> None:
    scales, modes, gains = inverse_mass_root
    for step in range(step_count + 1):
        forces = _compute_forces(offsets, edges)
        for state in range(len(offsets)):
            forces[state] *= scales[state]
        _scale_soft_modes(forces, modes, gains)
        force_duration = step_size / 2 if step in (0, step_count) else step_size
        velocities = forces  # This reuses the memory.
        for state in range(len(offsets)):
            momenta[state] += force_duration * forces[state]
            velocities[state] = momenta[state]
        if step < step_count:
            _scale_soft_modes(velocities, modes, gains)
            for state in range(len(offsets)):
                offsets[state] += step_size * scales[state] * velocities[state]


@fastmath_kernel
def _compute_forces(offsets: Array, edges: tuple[Array, ...]) -> Array:
    """Return −∇f. Clipping the offsets here changes the proposal but not the posterior, since the energy is exact."""
    indptr, heads, forward_counts, backward_counts, odds = edges
    factors, forces = np.empty(len(offsets)), np.zeros(len(offsets))
    for state in range(len(offsets)):
        factors[state] = np.exp(min(max(offsets[state], -250.0), 250.0))
    for tail in range(len(offsets)):
        tail_factor, total = factors[tail], 0.0
        for edge in range(indptr[tail], indptr[tail + 1]):
            forward, backward = odds[edge] * tail_factor, factors[heads[edge]]
            imbalance = (backward_counts[edge] * forward - forward_counts[edge] * backward) / (forward + backward)
            total += imbalance
            forces[heads[edge]] += imbalance
        forces[tail] -= total
    return forces


@fastmath_kernel
def _scale_soft_modes(vector: Array, modes: Array, gains: Array) -> None:
    """Multiply `vector` in place by I + modesᵀ diag(gains) modes."""
    coefficients = np.zeros(len(gains))
    for mode in range(len(gains)):
        overlap = 0.0
        for state in range(len(vector)):
            overlap += modes[mode, state] * vector[state]
        coefficients[mode] = gains[mode] * overlap
    for mode in range(len(gains)):
        coefficient = coefficients[mode]
        for state in range(len(vector)):
            vector[state] += coefficient * modes[mode, state]
