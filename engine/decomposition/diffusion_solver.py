"""A matrix-free block Davidson solver for the slowest eigenfunctions of a normalized Gaussian kernel.

With W = w K w and its degrees D, it solves L u = γ D u for the graph Laplacian L = D − W. The diffusion matrix
M = D⁻¹ W then has the eigenvalue λ = 1 − γ. Each iteration is one pass over all pairs of frames. A low-rank
approximation supplies the initial vectors and the preconditioner; it affects the number of passes, not the result.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array, select_evenly_spaced
from engine.core.blas import use_single_blas_thread
from engine.core.parallel import create_task_rng
from engine.decomposition.diffusion_preconditioners import (
    PIVOTS_PER_ROUND,
    AggregationLevel,
    LowRankLaplacian,
    build_aggregation_levels,
    compute_pivoted_cholesky,
    find_isolated_groups,
)
from engine.decomposition.gaussian_kernel import GaussianKernel

MAX_PASSES = 100
DISCONNECTED_GAP = 1e-9  # each gap below this indicates one more connected component

# A residual divided by its eigenvalue's distance from the last guard vector's estimates the eigenfunction's error.
_RELATIVE_TOLERANCE = 0.01
_GUARD_VECTOR_COUNT = 8  # iterated in addition to the requested eigenfunctions
_GUARD_RELATIVE_TOLERANCE = 0.3  # enough to show that a guard vector is not slower than a requested one
_MIN_FLOAT32_RESIDUAL, _MIN_FLOAT64_RESIDUAL = 1e-5, 1e-10  # the smallest attainable in each precision
_MAX_BASIS_ENTRIES = 10_000_000
_LINEAR_DEPENDENCE_TOLERANCE = 1e-10  # for the eigenvalues of a Gram matrix with unit diagonal

_APPROXIMATION_RANK = 256
_MIN_FRAMES_FOR_PREVIEW = 20_000  # with fewer, the first exact pass is fast enough to be the first result
_PREVIEW_SAMPLE_ROWS = 256  # exact kernel rows, on which a preview's residuals are estimated
_SPARSE_DENSITY_FRACTION = 0.01  # a frame with a kernel sum below this fraction of all frames may be isolated
_MAX_UNEXPLAINED_TRACE = 0.25  # an isolated group adds about 1 to the trace of the normalized kernel


@dataclass(frozen=True, eq=False)
class DiffusionEigenpairs:
    """The eigenpairs of M after the constant one, slowest first."""

    gaps: Array  # 1 − λ
    functions: Array  # u, of unit variance under `stationary`
    coordinates: Array  # M u, which equals λu with the high-frequency part of the error damped
    residuals: Array  # ‖Mu − λu‖ under `stationary`
    stationary: Array
    weights: Array  # w
    passes: int = 0  # 0 for a low-rank preview
    converged: bool = False


@use_single_blas_thread()
def solve_dense_kernel(points: Array, epsilon: float, count: int, alpha: float) -> DiffusionEigenpairs:
    """Return `count` eigenpairs from the dense matrix, for few frames."""
    kernel = GaussianKernel.from_points(points, epsilon, force_float64=True).compute_entries(slice(None))
    np.fill_diagonal(kernel, 1)
    weights = kernel.sum(axis=1) ** -alpha
    kernel *= np.outer(weights, weights)
    degrees = kernel.sum(axis=1)
    stationary = degrees / degrees.sum()
    root = np.sqrt(stationary)
    # Deflating the constant mode to −1 keeps it from mixing with those of disconnected components, also at 1.
    values, vectors = np.linalg.eigh(kernel / np.sqrt(np.outer(degrees, degrees)) - 2 * np.outer(root, root))
    values, functions = values[: -count - 1 : -1], vectors[:, : -count - 1 : -1] / root[:, None]
    coordinates = kernel @ functions / degrees[:, None]
    residuals = np.sqrt(stationary @ np.square(coordinates - values * functions))
    return DiffusionEigenpairs(1 - values, functions, coordinates, residuals, stationary, weights, 1, True)


def iter_davidson_solutions(
    points: Array, epsilon: float, count: int, alpha: float
) -> Iterator[DiffusionEigenpairs | None]:
    """Yield successively more accurate sets of `count` eigenpairs, and None about every 50 ms in between."""
    rng, block_size = create_task_rng(0), min(count + _GUARD_VECTOR_COUNT, len(points) - 1)
    kernel = GaussianKernel.from_points(points, epsilon)
    approximation = yield from _approximate_laplacian(kernel, count, alpha, rng)
    laplacian = _KernelLaplacian(kernel, alpha)
    subspace = yield from laplacian.initialize_subspace(_build_initial_block(approximation, block_size, rng))
    levels: list[AggregationLevel] = []
    max_basis_size = max(3 * block_size, min(12 * block_size, _MAX_BASIS_ENTRIES // len(points)))
    needs_aggregation = _can_hide_isolated_groups(approximation.factor, laplacian.densities)
    for passes in range(1, MAX_PASSES + 1):
        tolerances = _compute_tolerances(subspace.gaps[:block_size], count)
        is_active = subspace.compute_residual_norms(block_size) > np.maximum(tolerances, _MIN_FLOAT64_RESIDUAL)
        needs_float64 = (
            not laplacian.kernel.is_float64 and min(tolerances.min(), subspace.gaps[0]) < _MIN_FLOAT32_RESIDUAL
        )
        is_disconnected = subspace.gaps[count - 1] < DISCONNECTED_GAP  # certain, since Ritz gaps are upper bounds
        converged = not needs_float64 and bool(is_disconnected or not (is_active.any() or needs_aggregation))
        yield subspace.extract_eigenpairs(count, laplacian.weights, passes, converged)
        if converged or passes == MAX_PASSES:
            return
        if passes == 1:
            approximation = LowRankLaplacian.from_factor(
                approximation.factor, laplacian.weights, laplacian.off_diagonal_sums
            )
        if needs_float64:
            laplacian = _KernelLaplacian(GaussianKernel.from_points(points, epsilon, force_float64=True), alpha)
            subspace = yield from laplacian.initialize_subspace(subspace.functions[:, :block_size])
            continue
        if needs_aggregation:
            levels = yield from build_aggregation_levels(kernel, laplacian.weights, laplacian.degrees)
            candidates, needs_aggregation = find_isolated_groups(levels, 2 * block_size), False
        else:
            residuals = laplacian.degrees[:, None] * subspace.compute_residuals(block_size)[:, is_active]
            shift = max(subspace.gaps[count - 1], _MIN_FLOAT64_RESIDUAL)
            candidates = approximation.precondition_residuals(residuals, shift)
            if levels[1:]:  # as separate columns, so that Rayleigh–Ritz finds the best combination of the two
                corrections = sum(level.precondition_residuals(residuals, shift) for level in levels[1:])
                candidates = np.hstack([candidates, corrections])
        directions = subspace.orthonormalize_candidates(candidates)
        images = yield from laplacian.multiply_functions(directions)
        subspace = subspace.extend_basis(directions, images, max_basis_size)


@dataclass(frozen=True, eq=False)
class _RitzSubspace:
    """Ritz functions of zero mean and unit variance under the stationary weights, slowest first."""

    stationary: Array
    functions: Array  # (frames, size)
    images: Array  # D⁻¹ L functions
    gaps: Array  # the Ritz values

    @classmethod
    def from_basis(cls, stationary: Array, functions: Array, images: Array, max_size: int) -> _RitzSubspace:
        """Apply Rayleigh–Ritz to the span of `functions`, and keep the `max_size` slowest."""
        functions = functions - stationary @ functions
        weighted = stationary[:, None] * functions
        basis = _compute_orthonormalizer(functions.T @ weighted)
        projected = basis.T @ (weighted.T @ images) @ basis
        gaps, vectors = np.linalg.eigh((projected + projected.T) / 2)
        rotation = basis @ vectors[:, :max_size]
        return cls(stationary, functions @ rotation, images @ rotation, gaps[:max_size])

    def extend_basis(self, functions: Array, images: Array, max_size: int) -> _RitzSubspace:
        functions, images = np.hstack([self.functions, functions]), np.hstack([self.images, images])
        return self.from_basis(self.stationary, functions, images, max_size)

    def compute_residuals(self, count: int) -> Array:
        """Return λu − Mu for the first `count` functions."""
        return self.images[:, :count] - self.functions[:, :count] * self.gaps[:count]

    def compute_residual_norms(self, count: int) -> Array:
        return np.sqrt(self.stationary @ np.square(self.compute_residuals(count)))

    def orthonormalize_candidates(self, candidates: Array) -> Array:
        """Return an orthonormal basis of the part of `candidates` that is orthogonal to the subspace."""
        for _ in range(2):  # the second round removes the rounding error of the first
            candidates = candidates - self.functions @ (self.functions.T @ (self.stationary[:, None] * candidates))
            candidates = _orthonormalize_functions(candidates, self.stationary)
        return candidates

    def extract_eigenpairs(self, count: int, weights: Array, passes: int, converged: bool) -> DiffusionEigenpairs:
        functions, residuals = self.functions[:, :count].copy(), self.compute_residual_norms(count)
        coordinates = functions - self.images[:, :count]
        return DiffusionEigenpairs(
            self.gaps[:count], functions, coordinates, residuals, self.stationary, weights, passes, converged
        )


class _KernelLaplacian:
    """The operator D⁻¹ L. Its methods are generators that yield during each pass over all pairs.

    The diagonal of K is excluded from every sum, so that the small gap of a nearly isolated frame does not cancel.
    """

    def __init__(self, kernel: GaussianKernel, alpha: float) -> None:
        self.kernel, self._alpha = kernel, alpha
        self.weights = self.degrees = self.off_diagonal_sums = np.ones(len(kernel))

    @property
    def densities(self) -> Array:
        return self.degrees / self.weights**2

    def initialize_subspace(self, functions: Array) -> Generator[None, None, _RitzSubspace]:
        """Compute the weights and degrees, and the Ritz subspace of `functions` in the same pass as the degrees."""
        ones = np.ones((len(functions), 1))
        if self._alpha:
            self.weights = (1 + (yield from self._multiply_off_diagonal(ones))[:, 0]) ** -self._alpha
        products = yield from self._multiply_off_diagonal(np.hstack([ones, functions]))
        self.off_diagonal_sums = products[:, 0]
        self.degrees = self.off_diagonal_sums + self.weights**2
        images = self._assemble_images(functions, products[:, 1:])
        return _RitzSubspace.from_basis(self.degrees / self.degrees.sum(), functions, images, functions.shape[1])

    def multiply_functions(self, functions: Array) -> Generator[None, None, Array]:
        return self._assemble_images(functions, (yield from self._multiply_off_diagonal(functions)))

    def _multiply_off_diagonal(self, functions: Array) -> Generator[None, None, Array]:
        weights = self.weights[:, None]
        product = yield from self.kernel.multiply_off_diagonal(weights * functions, "Refining the diffusion map")
        return weights * product

    def _assemble_images(self, functions: Array, off_diagonal_products: Array) -> Array:
        return (self.off_diagonal_sums[:, None] * functions - off_diagonal_products) / self.degrees[:, None]


def _approximate_laplacian(
    kernel: GaussianKernel, count: int, alpha: float, rng: np.random.Generator
) -> Generator[DiffusionEigenpairs | None, None, LowRankLaplacian]:
    """Return a low-rank approximation. For many frames, also yield previews at a lower rank and at the full one."""
    sample = rng.choice(len(kernel), 2 * PIVOTS_PER_ROUND, replace=False)
    densities = 1 + kernel.compute_entries(sample).mean(axis=0, dtype=np.float64) * len(kernel)
    has_preview = len(kernel) >= _MIN_FRAMES_FOR_PREVIEW
    ranks = (PIVOTS_PER_ROUND, _APPROXIMATION_RANK) if has_preview else (min(_APPROXIMATION_RANK, len(kernel) // 8),)
    for rank in ranks:
        factor = yield from compute_pivoted_cholesky(kernel, densities, max(rank, 2 * count), rng)
        densities = np.maximum(factor.sum(axis=1) @ factor, 1)
        approximation = LowRankLaplacian.from_factor(factor, densities**-alpha)
        if has_preview and len(factor) > count:
            yield _build_preview(kernel, approximation, count)
    return approximation


def _build_preview(kernel: GaussianKernel, approximation: LowRankLaplacian, count: int) -> DiffusionEigenpairs:
    """Return the approximation's eigenpairs, with residuals estimated on a sample of exact kernel rows."""
    weights, stationary = approximation.weights, approximation.degrees / approximation.degrees.sum()
    eigenvalues = approximation.eigenvalues[1 : count + 1].clip(0, 1)
    functions = approximation.compute_eigenfunctions(count + 1)[:, 1:]
    functions = functions / np.sqrt(stationary @ np.square(functions))
    rows = select_evenly_spaced(len(kernel), _PREVIEW_SAMPLE_ROWS)
    sums = kernel.multiply_rows(rows, weights[:, None] * np.column_stack([np.ones(len(kernel)), functions]))
    errors = sums[:, 1:] / sums[:, :1] - eigenvalues * functions[rows]
    residuals = np.sqrt(np.average(np.square(errors), axis=0, weights=stationary[rows]))
    return DiffusionEigenpairs(1 - eigenvalues, functions, eigenvalues * functions, residuals, stationary, weights)


def _build_initial_block(approximation: LowRankLaplacian, block_size: int, rng: np.random.Generator) -> Array:
    """Return the approximation's slowest eigenfunctions, padded with random vectors if its rank is too low."""
    functions = approximation.compute_eigenfunctions(block_size + 1)
    noise = rng.normal(size=(len(functions), block_size + 2 - functions.shape[1]))
    return _orthonormalize_functions(np.hstack([functions, noise]), approximation.degrees / approximation.degrees.sum())


def _can_hide_isolated_groups(factor: Array, densities: Array) -> bool:
    """Return whether the trace that `factor` misses in sparse regions is large enough for an isolated group."""
    residual_diagonal = (1 - np.einsum("ij,ij->j", factor, factor)) / densities
    is_sparse = densities < _SPARSE_DENSITY_FRACTION * len(densities)
    return bool(residual_diagonal[is_sparse].sum() > _MAX_UNEXPLAINED_TRACE)


def _compute_tolerances(gaps: Array, count: int) -> Array:
    """Return the residual tolerance of the `count` requested functions, and then of the guard vectors."""
    requested = _RELATIVE_TOLERANCE * (gaps[-1] - gaps[:count])
    guards = np.maximum(requested[-1], _GUARD_RELATIVE_TOLERANCE * (gaps[count:] - gaps[count - 1]))
    return np.concatenate([requested, guards])


def _orthonormalize_functions(functions: Array, stationary: Array) -> Array:
    """Return a basis of zero mean and unit variance for the span of `functions`, without the constant."""
    functions = functions - stationary @ functions
    return functions @ _compute_orthonormalizer(functions.T @ (stationary[:, None] * functions))


def _compute_orthonormalizer(gram: Array) -> Array:
    """Return B with Bᵀ gram B = I, without the numerically dependent directions."""
    scales = 1 / np.sqrt(np.maximum(np.diag(gram), 1e-300))
    values, vectors = np.linalg.eigh(scales[:, None] * gram * scales)
    is_kept = values > _LINEAR_DEPENDENCE_TOLERANCE
    return scales[:, None] * vectors[:, is_kept] / np.sqrt(values[is_kept])
