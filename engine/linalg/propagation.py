"""Tᵗ times a vector for many numbers of steps t, at a cost that grows at most with log t.

A small matrix is squared repeatedly. A large one is projected onto a Krylov space of T or of a resolvent, which gives
the result as a short sum of exponentials. SciPy has no routine for matrix powers of this kind. The nearest,
`expm_multiply`, has a cost linear in t, and is 9 to 50 times as slow over a few relaxation times.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array, to_dense, to_sparse
from engine.core.errors import MissingDataError
from engine.core.progress import report_progress
from engine.linalg.absorbing import factorize_absorbing
from engine.linalg.generator import MAX_SMALL_STATES, GeneratorMatrix
from engine.linalg.gth_elimination import ExcessiveFillError
from engine.linalg.iterative_solver import SuperLUFactorization
from engine.linalg.spectral_gaps import compute_decay_rates

TOLERANCE = 1e-7  # Between the probabilities from one Krylov space and from the next larger one.
MAX_STEPS_WITHOUT_PROJECTION = 100  # So few steps are faster taken one at a time.
MAX_SQUARING_STATES = 4000
MAX_STEPWISE_MULTIPLICATIONS = 3e10
MAX_POLYNOMIAL_JUMPS = 1e4  # On a lattice, the Krylov dimension grows with the square root of the number of jumps.
MAX_LAST_VECTOR_WEIGHT = 1e-2  # The fraction of the initial vector that may ever reach a space's last basis vector.
MAX_BASIS_ENTRIES = 60_000_000
MAX_ARNOLDI_DIMENSION, MAX_LANCZOS_DIMENSION, MAX_SHIFT_INVERT_DIMENSION = 400, 900, 150
MIN_LANCZOS_STATES = 2000  # On fewer states, full orthogonalization costs little.
SHIFT_INVERT_START_STEP = 128  # Earlier steps are taken one at a time.
SHIFT_WINDOW_RATIO = 300  # The ratio of the last step to the first that one shift covers.
SUPERLU_ERROR_PER_JUMP = 1e-15  # Its rounding error accumulates, and reaches TOLERANCE after 1e8 jumps.
_STEP_OVERHEAD = 5000  # The fixed cost of one step, in multiplications.
_PROGRESS_TASK = "Following the populations"

type _Approximation = tuple[Array, bool]  # the outputs from one Krylov space, and whether that space is invariant
type _KrylovSpace = tuple[Array, Array, bool]  # the projected operator, the basis as rows, and whether it is invariant


@dataclass(frozen=True, eq=False)
class PropagationProblem:
    """A vector to be multiplied repeatedly by T, and the output to be computed from each result."""

    generator: GeneratorMatrix
    initial: Array  # 0 on absorbing states, where it remains 0
    absorbing: Array
    transpose: bool  # True for a distribution, which T multiplies from the right
    weights: Array  # of an inner product in which T is a contraction
    probe: Array | None = None  # The output is the dot product with this; by default, the whole vector.
    expected_total: float | None = None  # the sum of the outputs over all steps, if known, as a check

    def project_vectors(self, vectors: Array) -> Array:
        """Return the output for each row of `vectors`."""
        return vectors if self.probe is None else vectors @ self.probe[:, None]

    def apply_generator(self, vector: Array) -> Array:
        """Return the decrease of `vector` in one step."""
        decrease = self.generator.multiply_vectors(vector, self.transpose)
        decrease[self.absorbing] = 0
        return decrease

    def propagate_stepwise(self, steps: Array) -> Array:
        """Return the outputs after the ascending numbers of `steps`, by one product per step."""
        vector, current_step, outputs = self.initial.copy(), 0, []
        for output_step in steps:
            while current_step < output_step:
                vector -= self.apply_generator(vector)
                current_step += 1
                if current_step % 32 == 0:
                    report_progress(_PROGRESS_TASK, current_step / steps[-1])
                    vector[np.abs(vector) < 1e-100] = 0  # Subnormal numbers are slow.
                    if np.abs(vector).sum() < 1e-17:  # It cannot grow again.
                        vector[:], current_step = 0, steps[-1]
            outputs.append(self.project_vectors(vector).copy())
        return np.array(outputs)


def propagate_vector(problem: PropagationProblem, steps: Array) -> Array:
    """Return the problem's output after each number of `steps`, as rows."""
    unique_steps, inverse = np.unique(np.asarray(steps, dtype=float), return_inverse=True)
    if not unique_steps.size or not problem.initial.any():
        return problem.project_vectors(np.zeros((len(inverse), problem.generator.size)))
    with problem.generator.limit_blas_threads():
        return _propagate_sorted_steps(problem, unique_steps)[inverse]


def _propagate_sorted_steps(problem: PropagationProblem, steps: Array) -> Array:
    generator, last_step = problem.generator, steps[-1]
    if generator.size <= MAX_SMALL_STATES:
        return _propagate_by_squaring(problem, steps)
    if last_step <= MAX_STEPS_WITHOUT_PROJECTION:
        return problem.propagate_stepwise(steps)
    methods = [_propagate_by_krylov, _propagate_by_shift_invert]
    is_diffusive = generator.is_tree_like or (
        last_step * generator.scale > MAX_POLYNOMIAL_JUMPS and generator.is_banded
    )
    for method in methods[::-1] if is_diffusive else methods:
        try:
            with np.errstate(all="ignore"):
                outputs = method(problem, steps)
        except ExcessiveFillError, np.linalg.LinAlgError:
            continue
        if outputs is not None:
            return outputs
    entry_count = to_sparse(generator.off_diagonal).nnz if generator.is_sparse else generator.size**2
    stepwise_cost = last_step * (_STEP_OVERHEAD + entry_count)
    squaring_cost = np.log2(last_step) * generator.size**3 / 20  # Matrix products do a multiplication 20 times as fast.
    if generator.size <= MAX_SQUARING_STATES and squaring_cost < stepwise_cost:
        return _propagate_by_squaring(problem, steps)
    if stepwise_cost > MAX_STEPWISE_MULTIPLICATIONS:
        raise MissingDataError(
            f"Cannot propagate {generator.size:,} states over {last_step:.3g} lags: the Krylov methods did not "
            "converge, and the model is too large for repeated squaring."
        )
    return problem.propagate_stepwise(steps)


def _propagate_by_squaring(problem: PropagationProblem, steps: Array) -> Array:
    """Square T repeatedly. Each power's diagonal is recomputed from its rows, so rounding never loses probability."""
    power = to_dense(problem.generator.off_diagonal) * ~problem.absorbing[:, None]
    diagonal = np.diag_indices_from(power)
    vectors = np.tile(problem.initial, (len(steps), 1))
    bits = np.floor(steps / 2.0 ** np.arange(np.frexp(steps[-1])[1])[:, None]) % 2 == 1
    for has_bit in bits:
        report_progress(_PROGRESS_TASK)
        power[diagonal] = 0
        power[diagonal] = np.maximum(1 - power.sum(axis=1), 0)
        vectors[has_bit] = vectors[has_bit] @ (power if problem.transpose else power.T)
        power[power < 1e-150] = 0  # Products of these would be subnormal, and slow.
        power = power @ power
    return problem.project_vectors(vectors)


def _propagate_by_krylov(problem: PropagationProblem, steps: Array) -> Array | None:
    """Return the outputs from a Krylov space of T, or None. Near detailed balance, Lanczos is tried before Arnoldi."""
    size = problem.generator.size
    limit = min(size, MAX_BASIS_ENTRIES // size)
    attempts = [(limit, min(limit, MAX_ARNOLDI_DIMENSION, MAX_BASIS_ENTRIES // 4 // size))]
    if size > MIN_LANCZOS_STATES and _is_nearly_self_adjoint(problem):
        attempts.insert(0, (2, min(limit, MAX_LANCZOS_DIMENSION)))
    for recurrence_length, max_dimension in attempts:
        spaces = _iter_krylov_spaces(problem, problem.apply_generator, recurrence_length, max_dimension)
        if (outputs := _find_converged_outputs(_iter_krylov_approximations(problem, steps, spaces))) is not None:
            return outputs
    return None


def _is_nearly_self_adjoint(problem: PropagationProblem) -> bool:
    size, weights = problem.generator.size, problem.weights
    u, v = np.random.default_rng(0).normal(size=(2, size)) * ~problem.absorbing / np.sqrt(weights)
    asymmetry = (weights * u) @ problem.apply_generator(v) - (weights * v) @ problem.apply_generator(u)
    return bool(abs(asymmetry) < 1e-2 * problem.generator.scale * np.sqrt(size))


def _iter_krylov_approximations(
    problem: PropagationProblem, steps: Array, spaces: Iterator[_KrylovSpace]
) -> Iterator[_Approximation]:
    """Yield the outputs from each projection of A that passes the consistency checks."""
    rounding, expected_total = 1e-16 * problem.generator.scale, problem.expected_total
    for projected, basis, is_invariant in spaces:
        # A linear solve rejects an unconverged large space more cheaply than a diagonalization.
        if expected_total is not None and len(basis) > 60 and not is_invariant:
            total = problem.project_vectors(np.linalg.solve(projected, np.eye(len(basis), 1)).T @ basis).item()
            if abs(total / expected_total - 1) > 1e-4 + 100 * rounding * expected_total:
                continue
        gaps, coefficients = _decompose_first_vector(projected)
        # A traveling wave that has left two spaces is missing from both, so their agreement would prove nothing.
        check_steps = np.geomspace(len(basis), steps[-1], 30).round() - 1
        last_weights = _sum_exponentials(gaps, coefficients[-1:].T, check_steps)
        if not (is_invariant or np.abs(last_weights).max() < MAX_LAST_VECTOR_WEIGHT):
            continue
        amplitudes = coefficients.T @ problem.project_vectors(basis)
        is_unresolved = (np.abs(gaps) < rounding / TOLERANCE) & (np.abs(amplitudes).max(axis=1) > TOLERANCE)
        if is_unresolved.any() and steps[-1] * rounding > TOLERANCE:
            if expected_total is None or is_unresolved.sum() > 1:
                return
            slow_vector = coefficients[:, is_unresolved.argmax()].real @ basis
            gaps[is_unresolved] = _compute_rayleigh_quotient(problem, slow_vector)
        if expected_total is None or abs((amplitudes[:, 0] / gaps).sum() / expected_total - 1) < 100 * TOLERANCE:
            yield _sum_exponentials(gaps, amplitudes, steps), is_invariant


def _compute_rayleigh_quotient(problem: PropagationProblem, vector: Array) -> float:
    """Return a slow mode's gap from differences between neighboring states, which do not cancel. NaN if dense."""
    if not problem.generator.is_sparse:
        return np.nan
    weighted = problem.weights * vector
    return float(weighted @ problem.generator.multiply_accurately(vector) / (weighted @ vector))


def _propagate_by_shift_invert(problem: PropagationProblem, steps: Array) -> Array | None:
    """Return the outputs from (shift · I + A)⁻¹ with one shift per window of steps, or None. It resolves any gap."""
    early, late = steps[steps <= SHIFT_INVERT_START_STEP], steps[steps > SHIFT_INVERT_START_STEP]
    # A resolvent misses persistent oscillations, so it must first reproduce two consecutive steps.
    check_steps = SHIFT_INVERT_START_STEP + np.arange(2.0)
    stepwise = problem.propagate_stepwise(np.append(early, check_steps))
    window = late[late <= SHIFT_WINDOW_RATIO * SHIFT_INVERT_START_STEP]
    window_outputs = _find_converged_outputs(_iter_shift_invert_approximations(problem, np.append(check_steps, window)))
    if window_outputs is None or np.abs(window_outputs[:2] - stepwise[-2:]).max() > 5 * TOLERANCE:
        return None
    outputs, remaining = [stepwise[:-2], window_outputs[2:]], late[len(window) :]
    while remaining.size:
        window = remaining[remaining <= SHIFT_WINDOW_RATIO * remaining[0]]
        if (window_outputs := _find_converged_outputs(_iter_shift_invert_approximations(problem, window))) is None:
            return None
        outputs.append(window_outputs)
        remaining = remaining[len(window) :]
    return np.vstack(outputs)


def _iter_shift_invert_approximations(problem: PropagationProblem, steps: Array) -> Iterator[_Approximation]:
    """Yield the outputs from projections of a resolvent, shifted to resolve the modes that decay during `steps`."""
    generator, is_free = problem.generator, ~problem.absorbing
    shift = 10 / np.sqrt(steps[0]) / np.sqrt(steps[-1])
    is_superlu_accurate = generator.is_banded and SUPERLU_ERROR_PER_JUMP * generator.scale * steps[-1] < TOLERANCE
    factorize = SuperLUFactorization if is_superlu_accurate else factorize_absorbing
    resolvent = factorize(generator, problem.absorbing, shift)

    def apply_resolvent(vector: Array) -> Array:
        solution = np.zeros_like(vector)
        solution[is_free] = resolvent.solve(shift * vector[is_free], problem.transpose)
        return solution

    max_dimension = min(generator.size, MAX_SHIFT_INVERT_DIMENSION)
    for projected, basis, is_invariant in _iter_krylov_spaces(problem, apply_resolvent, max_dimension, max_dimension):
        values, coefficients = _decompose_first_vector(projected)
        gaps = shift * (1 / values - 1)
        # A mode too fast to be resolved has decayed by these steps. Rounding may have given its value either sign.
        gaps[(np.abs(1 - gaps) > 1 + 1e-8) | (np.abs(values) < 1e-6)] = 1
        yield _sum_exponentials(gaps, coefficients.T @ problem.project_vectors(basis), steps), is_invariant


def _find_converged_outputs(approximations: Iterator[_Approximation]) -> Array | None:
    """Return the first outputs that are bounded by 1, and are exact or agree with the previous ones."""
    previous = None
    for outputs, is_exact in approximations:
        has_converged = is_exact or (previous is not None and np.abs(outputs - previous).max() <= TOLERANCE)
        if has_converged and np.abs(outputs).max() <= 1 + TOLERANCE:
            return outputs
        previous = outputs
    return None


def _iter_krylov_spaces(
    problem: PropagationProblem, operator: Callable[[Array], Array], recurrence_length: int, max_dimension: int
) -> Iterator[_KrylovSpace]:
    """Yield growing Krylov spaces of `operator`, by the Arnoldi process.

    Each vector is orthogonalized against the last `recurrence_length` ones, and has the weighted norm of the first,
    which is the initial vector.
    """
    weights = problem.weights / (problem.initial**2 @ problem.weights)
    basis = np.empty((max_dimension + 1, problem.generator.size))
    projected = np.zeros((max_dimension + 1, max_dimension))
    basis[0] = problem.initial
    pass_count = 1 if recurrence_length == 2 else 2
    next_yield_dimension = 20
    for dimension in range(1, max_dimension + 1):
        vector = operator(basis[dimension - 1])
        recent = slice(max(0, dimension - recurrence_length), dimension)
        for _ in range(pass_count):
            overlaps = basis[recent] @ (weights * vector)
            vector -= overlaps @ basis[recent]
            projected[recent, dimension - 1] += overlaps
        projected[dimension, dimension - 1] = norm = np.sqrt((weights * vector) @ vector)
        is_invariant = not norm > 1e-14 * abs(projected[dimension - 1, dimension - 1])
        if is_invariant or dimension in (next_yield_dimension, max_dimension):
            yield projected[:dimension, :dimension], basis[:dimension], is_invariant
            next_yield_dimension += 6 if dimension < 26 else max(12, dimension // 8)
        if is_invariant:
            return
        np.multiply(vector, 1 / norm, out=basis[dimension])
        report_progress(_PROGRESS_TASK)


def _decompose_first_vector(projected: Array) -> tuple[Array, Array]:
    """Return the eigenvalues of `projected`, and eigenvectors scaled to sum to the first unit vector."""
    lower, upper = projected.diagonal(-1), projected.diagonal(1)
    if upper.min(initial=1.0) > 0 and not np.triu(projected, 2).any():  # It is similar to a symmetric matrix.
        values, vectors = np.linalg.eigh(np.diag(projected.diagonal()) + np.diag(np.sqrt(lower * upper), -1))
        return values, np.append(1.0, np.cumprod(np.sqrt(lower / upper)))[:, None] * vectors * vectors[0]
    values, vectors = np.linalg.eig(projected)
    return values, vectors * np.linalg.solve(vectors, np.eye(len(values))[0])


def _sum_exponentials(gaps: Array, amplitudes: Array, steps: Array) -> Array:
    """Return Σ amplitude · (1 − gap)ᵗ for each step t, or NaN if the terms cancel, as those of defective modes do."""
    if not np.abs(amplitudes).sum(axis=0).max() < 1e8:
        return np.full((len(steps), amplitudes.shape[1]), np.nan)
    log_eigenvalues = -np.minimum(compute_decay_rates(gaps), 1e3) + 1j * np.angle(1 - gaps)
    return (np.exp(steps[:, None] * log_eigenvalues) @ amplitudes).real
