"""Iterative refinement for large sparse absorbing systems, with a componentwise bound on the error.

The inverse of A is nonnegative. So if |residual| ≤ ε w and A y ≥ w, the error is at most ε y in every entry. A solution
is returned only when that bound holds. The corrections come from BiCGSTAB, or on a banded matrix from SuperLU. On
10,000 well-connected states this is over a hundred times as fast as GTH elimination, which is the fallback.
"""

import numpy as np

from engine.core.arrays import Array, Matrix, extract_submatrix
from engine.core.kernels import fastmath_kernel, kernel
from engine.core.progress import report_progress
from engine.linalg.generator import GeneratorMatrix
from engine.linalg.solver_errors import ConvergenceError
from engine.linalg.sparse_products import get_csr_arrays

TOLERANCE = 5e-11  # The relative error of each entry of a solution.
MAX_REFINEMENTS = 12
MIN_RESOLVED_RATIO = 1e-100  # Entries below this fraction of the largest have only that absolute accuracy.
MAX_BICGSTAB_ITERATIONS = 1500  # Over all refinements of one right-hand side.
MIN_RESIDUAL_REDUCTION = 1e-12  # No single BiCGSTAB solve aims below this fraction of its initial residual.
_ASSUMED_AMPLIFICATION = 1e5  # Used for the residual target until the true factor has been computed.
_ENTRIES_PER_CALL = 10_000_000  # Between progress reports.


def solve_iteratively(
    generator: GeneratorMatrix, absorbing: Array, rhs: Array, transpose: bool, initial_guess: Array | None
) -> Array | None:
    """Return the solution, or None if the error bound cannot be met.

    Each entry is accurate to TOLERANCE relative to itself, or in a column of mixed sign, relative to the largest.
    """
    is_free = ~absorbing
    initial = np.zeros(generator.size) if initial_guess is None else initial_guess * is_free

    def solve_column(column: Array) -> Array:
        if not column.any():
            return column
        return _refine_solution(_AbsorbingSystem(generator, is_free, transpose, factorization), column, initial)

    try:
        with np.errstate(all="ignore"):
            factorization = SuperLUFactorization(generator, absorbing) if generator.is_banded else None
            columns = [solve_column(column * is_free) for column in rhs.reshape(generator.size, -1).T]
    except ConvergenceError, np.linalg.LinAlgError:
        return None
    return np.array(columns).T.reshape(rhs.shape)


class _AbsorbingSystem:
    def __init__(
        self, generator: GeneratorMatrix, is_free: Array, transpose: bool, factorization: SuperLUFactorization | None
    ) -> None:
        self.is_free = is_free
        self.diagonal = np.where(is_free, generator.exit_probabilities, 1.0)
        self._generator, self._transpose, self._factorization = generator, transpose, factorization
        self._bicgstab = BiCGSTAB(generator.get_off_diagonal(transpose), is_free / self.diagonal)

    def compute_residual(self, rhs: Array, x: Array) -> Array:
        return (rhs - self._generator.multiply_accurately(x, self._transpose)) * self.is_free

    def solve_correction(self, residual: Array, max_residual: Array) -> Array:
        """Return a correction that brings each entry of `residual` approximately within `max_residual`."""
        if self._factorization:
            report_progress("Solving the chain")
            correction = np.zeros_like(residual)
            correction[self.is_free] = self._factorization.solve(residual[self.is_free], self._transpose)
            return correction
        return self._bicgstab.solve(residual, self.is_free * self.diagonal / max_residual)

    def compute_amplification(self, flows: Array) -> float:
        """Return an upper bound on the ratio of A⁻¹ flows to flows / diagonal, over all entries."""
        bound = np.zeros_like(flows)
        for _ in range(MAX_REFINEMENTS):
            residual = self.compute_residual(flows, bound)
            correction = self.solve_correction(residual, flows)
            bound += correction
            if (self.compute_residual(residual, correction) <= flows / 2).all():
                return float(2 * (bound * self.diagonal / flows).max())
        raise ConvergenceError


def _refine_solution(system: _AbsorbingSystem, rhs: Array, x: Array) -> Array:
    """Correct `x` until its residual implies TOLERANCE. Unless `rhs` is positive, the bound y takes another solve."""
    is_positive, is_signed = rhs[system.is_free].min() > 0, rhs.min() < 0
    flows, amplification = np.zeros_like(rhs), None
    for _ in range(MAX_REFINEMENTS):
        if is_positive:  # Then x itself is the bound y.
            max_residual = TOLERANCE * np.where(system.is_free, rhs, 1.0)
        elif not x.any():
            max_residual = np.full_like(rhs, 1e-6 * np.abs(rhs).max())
        else:
            if amplification is None:
                flows = _compute_error_scales(x, is_signed) * system.diagonal
            max_residual = TOLERANCE * flows / (amplification or _ASSUMED_AMPLIFICATION)
        residual = system.compute_residual(rhs, x)
        correction = system.solve_correction(residual, max_residual)
        x = x + correction
        scales = _compute_error_scales(x, is_signed)
        # Computed from the correction, since rounding x leaves a larger residual that implies no larger error.
        new_residual = np.abs(system.compute_residual(residual, correction))
        if not (np.abs(correction) <= 2 * scales).all():
            amplification = None
            continue
        if not is_positive:
            flows = scales * system.diagonal
            if (new_residual > TOLERANCE * flows).any():
                amplification = None
                continue
            amplification = amplification or system.compute_amplification(flows)
            max_residual = TOLERANCE * flows / amplification
        if (new_residual <= max_residual).all():
            return x
    raise ConvergenceError


def _compute_error_scales(x: Array, is_signed: bool) -> Array:
    """Return the magnitude that the error of each entry is relative to."""
    magnitudes = np.abs(x)
    return np.maximum(magnitudes, magnitudes.max() * (1.0 if is_signed else MIN_RESOLVED_RATIO))


class SuperLUFactorization:
    """The sparse LU factorization of shift · I + A on the non-absorbing states. Raises LinAlgError if it is singular.

    On a two-dimensional lattice its fill stays small, and it is over twice as fast as BiCGSTAB. Its pivots cancel,
    which adds a spurious absorption of a few roundings per step. Callers must correct or bound that error.
    """

    def __init__(self, generator: GeneratorMatrix, absorbing: Array, shift: float = 0.0) -> None:
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import splu

        report_progress("Eliminating states")
        free = np.flatnonzero(~absorbing)
        diagonal = diags_array(generator.exit_probabilities[free] + shift)
        matrix = diagonal - extract_submatrix(generator.off_diagonal, free)
        try:
            self._lu = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError as error:
            raise np.linalg.LinAlgError from error

    def solve(self, rhs: Array, transpose: bool = False) -> Array:
        return self._lu.solve(rhs, "T" if transpose else "N")


class BiCGSTAB:
    """BiCGSTAB with a symmetric Gauss-Seidel preconditioner. `inverse_diagonal` is 0 on absorbing states.

    SciPy has neither this preconditioner nor a componentwise stopping rule, and its `bicgstab` makes an MFPT 1.5 to 5
    times as slow. All solves of an instance share MAX_BICGSTAB_ITERATIONS, and then raise ConvergenceError.
    """

    def __init__(self, off_diagonal: Matrix, inverse_diagonal: Array) -> None:
        indptr, indices, data = get_csr_arrays(off_diagonal)
        self._matrix = indptr, _find_upper_starts(indptr, indices), indices, data, inverse_diagonal
        self._inverse_diagonal = inverse_diagonal
        self._iterations_per_call = min(2 + _ENTRIES_PER_CALL // len(data), 200)
        self._remaining_iterations = MAX_BICGSTAB_ITERATIONS

    def solve(self, rhs: Array, weights: Array) -> Array:
        """Return an x for which residual / diagonal · `weights` is below about 1 in every entry."""
        state = np.zeros((6, len(rhs)))  # solution, residual, shadow residual, direction, and two products
        _solve_triangular(*self._matrix, rhs * self._inverse_diagonal, state[1], False)
        initial_error = np.abs(state[1] * weights).max()
        state[2] = state[3] = state[1]
        weights = weights / initial_error
        tolerance = min(max(0.1 / initial_error, MIN_RESIDUAL_REDUCTION), 0.01)
        while initial_error > 0:
            iterations, error = _iterate_bicgstab(*self._matrix, weights, state, tolerance, self._iterations_per_call)
            self._remaining_iterations -= iterations
            if self._remaining_iterations < 0 or not np.isfinite(error):
                raise ConvergenceError
            if error <= tolerance:
                break
            report_progress("Solving the chain")
        _solve_triangular(*self._matrix, state[0], state[1], True)
        return state[1]


@kernel
def _find_upper_starts(indptr: Array, indices: Array) -> Array:
    """Return the offset of each row's first entry above the diagonal."""
    upper_starts = np.empty(len(indptr) - 1, np.uint32)
    for i in range(len(upper_starts)):
        upper_starts[i] = indptr[i]
        for entry in range(indptr[i], indptr[i + 1]):
            upper_starts[i] += indices[entry] < i
    return upper_starts


@kernel
def _solve_triangular(
    indptr: Array,
    upper_starts: Array,
    indices: Array,
    data: Array,
    inverse_diagonal: Array,
    x: Array,
    out: Array,
    upper: bool,
) -> None:
    """Set out to (I − L)⁻¹ x, or to (I − U)⁻¹ x, for the lower and upper triangles of off_diagonal / diagonal."""
    n = len(x)
    for row in range(n):
        i = np.uint64(n - 1 - row if upper else row)
        start, end = (upper_starts[i], indptr[i + np.uint64(1)]) if upper else (indptr[i], upper_starts[i])
        total = 0.0
        for entry in range(start, end):
            total += data[entry] * out[indices[entry]]
        out[i] = x[i] + total * inverse_diagonal[i]


@fastmath_kernel
def _compute_weighted_dot(a: Array, b: Array, weights: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += (a[i] * weights[i]) * (b[i] * weights[i])
    return total


@kernel
def _iterate_bicgstab(
    indptr: Array,
    upper_starts: Array,
    indices: Array,
    data: Array,
    inverse_diagonal: Array,
    weights: Array,
    state: Array,
    tolerance: float,
    max_iterations: int,
) -> tuple[int, float]:
    """Advance `state` in place. Return the number of iterations and the largest weighted residual."""
    x, r, shadow, p, v, t = state[0], state[1], state[2], state[3], state[4], state[5]
    n = len(x)
    buffer = np.empty(n)
    upper = n > 0  # True, but not a literal, for which numba would compile `_solve_triangular` again.

    def apply_operator(vector: Array, out: Array) -> None:
        # Eisenstat's form of (I − L)⁻¹(I − L − U)(I − U)⁻¹ costs no more than an unpreconditioned product.
        _solve_triangular(indptr, upper_starts, indices, data, inverse_diagonal, vector, buffer, upper)
        for i in range(n):
            out[i] = vector[i] - buffer[i]
        _solve_triangular(indptr, upper_starts, indices, data, inverse_diagonal, out, out, not upper)
        for i in range(n):
            out[i] += buffer[i]

    rho, error = _compute_weighted_dot(shadow, r, weights), np.inf
    for iteration in range(max_iterations):
        apply_operator(p, v)
        alpha = rho / _compute_weighted_dot(shadow, v, weights)
        for i in range(n):
            r[i] -= alpha * v[i]
        apply_operator(r, t)
        omega = _compute_weighted_dot(t, r, weights) / (_compute_weighted_dot(t, t, weights) + 1e-300)
        error = 0.0
        for i in range(n):
            x[i] += alpha * p[i] + omega * r[i]
            r[i] -= omega * t[i]
            error = max(error, abs(r[i] * weights[i]))
        if not np.isfinite(alpha + omega):
            return iteration + 1, np.inf
        if error <= tolerance:
            return iteration + 1, error
        previous_rho, rho = rho, _compute_weighted_dot(shadow, r, weights)
        beta = rho / previous_rho * alpha / omega
        for i in range(n):
            p[i] = r[i] + beta * (p[i] - omega * v[i])
    return max_iterations, error
