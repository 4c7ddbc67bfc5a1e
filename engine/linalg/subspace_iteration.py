"""Iterative eigensolvers for the left or the right invariant subspace of a large matrix's slowest modes.

Chebyshev and shift-invert iteration work on a block of vectors. So they find repeated eigenvalues, which ARPACK
finds only through rounding errors, and an edited matrix can start from the block of the previous edit or of the
unedited matrix. Chebyshev iteration is about as fast as ARPACK on a few thousand states, and 1.4 times as fast on
10,000, with or without an edit. Only shift-invert iteration converges on a long ring.
"""

import math
from dataclasses import dataclass
from functools import reduce
from operator import matmul

import numpy as np

from engine.core.arrays import Array, to_sparse
from engine.core.progress import report_progress
from engine.linalg.generator import GeneratorMatrix
from engine.linalg.periodicity import can_oscillate, find_common_period
from engine.linalg.solver_errors import ConvergenceError
from engine.linalg.sparse_products import CACHE_LINE_FLOATS
from engine.linalg.spectral_gaps import MIN_RESOLVED_GAP_RATIO, compute_decay_rates, select_leading_modes, to_real_basis
from engine.linalg.subspace_filters import CLUSTER_WIDTH, ChebyshevFilter, ShiftInvertFilter
from engine.linalg.warm_start import EigenMethod, RitzBlock

MAX_ITERATIONS = 60
MIN_TOLERANCE = 1e-14
MIN_GUARD_VECTORS = 16  # The vectors in a block beyond those requested, which speed up convergence.
WARM_START_NOISE = 3e-4  # Added to a warm start, so that a mode that an edit has created can grow.
_WARM_START_REDUCTION = 1e3  # The error reduction of the filter that is applied to a warm start.

type _Filter = ChebyshevFilter | ShiftInvertFilter


@dataclass(frozen=True, eq=False)
class InvariantSubspace:
    gaps: Array  # by descending |λ|
    basis: Array  # real columns that span their eigenvectors
    block: RitzBlock | None = None  # for a later warm start, if the method has one


def choose_block_width(count: int) -> int:
    """Return `count` plus the guard vectors, rounded up to whole cache lines."""
    return CACHE_LINE_FLOATS * math.ceil((count + max(count // 2, MIN_GUARD_VECTORS)) / CACHE_LINE_FLOATS)


def find_slow_subspace(
    generator: GeneratorMatrix, count: int, tolerance: float, transpose: bool, method: EigenMethod, reversible: bool
) -> InvariantSubspace:
    """Return the subspace of at least the `count` modes of largest modulus. Raises ConvergenceError."""
    if method is EigenMethod.ARNOLDI:
        return _run_arnoldi(generator, count, transpose)
    if method is EigenMethod.CHEBYSHEV:
        return _iterate_subspace(ChebyshevFilter(generator, transpose), count, tolerance)
    # Eigenvalues near −1, or elsewhere near the unit circle, may be among those of largest modulus.
    power = 1 if generator.scale < 1 - CLUSTER_WIDTH else 2
    subspace = _run_shift_invert(generator, count, tolerance, transpose, power)
    max_rate = compute_decay_rates(subspace.gaps).max()
    if max_rate > 2 * CLUSTER_WIDTH * generator.scale:  # The eigenvalues nearest to 1 need not have the largest moduli.
        raise ConvergenceError
    if reversible or not can_oscillate(generator, max_rate):
        return subspace
    if (period := find_common_period(generator)) is None:
        raise ConvergenceError
    return _run_shift_invert(generator, count, tolerance, transpose, period) if power % period else subspace


def _run_shift_invert(
    generator: GeneratorMatrix, count: int, tolerance: float, transpose: bool, power: int
) -> InvariantSubspace:
    """Iterate on T to the `power`, which maps the eigenvalues with that period to the neighborhood of 1."""
    if power == 1:
        return _iterate_subspace(ShiftInvertFilter(generator, transpose), count, tolerance)
    transitions = to_sparse(generator.transitions) if generator.is_sparse else generator.transitions
    powered = GeneratorMatrix(reduce(matmul, [transitions] * power), avoid_jit=not generator.allows_jit)
    basis = _iterate_subspace(ShiftInvertFilter(powered, transpose), count + power - 2, tolerance).basis
    gaps, vectors = np.linalg.eig(np.linalg.lstsq(basis, generator.multiply_vectors(basis, transpose))[0])
    order = select_leading_modes(gaps, count, 0.0)[0]
    return InvariantSubspace(gaps[order], basis @ to_real_basis(gaps, vectors)[:, order])


def _iterate_subspace(operator: _Filter, count: int, tolerance: float) -> InvariantSubspace:
    """Alternate filtering with Rayleigh-Ritz projection."""
    block = _build_initial_block(operator, count)
    for _ in range(MAX_ITERATIONS):
        report_progress("Finding the slowest modes")
        basis = _orthonormalize_columns(block)
        image = operator.apply_operator(basis)
        projected = np.linalg.solve(basis.T @ basis, basis.T @ image)
        values, vectors = np.linalg.eig(projected)
        gaps = operator.to_gaps(values)
        max_gap = np.abs(gaps).max()
        order, selected_count = select_leading_modes(gaps, count, MIN_RESOLVED_GAP_RATIO * max_gap)
        selected_count = min(selected_count, len(gaps) - 4)  # The last vectors of a block never converge.
        gaps, values, vectors = gaps[order], values[order], to_real_basis(values, vectors)[:, order]
        vectors /= np.linalg.norm(vectors, axis=0)
        block = basis @ vectors
        residual_vectors = image @ vectors
        residual_vectors -= basis @ (projected @ vectors)
        residuals = np.sqrt(np.einsum("ij,ij->j", residual_vectors, residual_vectors))
        error = operator.estimate_errors(residuals, values)[:selected_count].max()
        # The error of a gap is quadratic in that of its vectors, so a tiny gap needs more accurate vectors.
        max_error = np.clip(1e-6 * np.sqrt(np.sort(np.abs(gaps))[1] / (max_gap or 1.0)), MIN_TOLERANCE, tolerance)
        if error <= max_error:
            final_block = RitzBlock(block, gaps, is_from_edit=operator.generator.root is not None)
            return InvariantSubspace(gaps[:selected_count], block[:, :selected_count], final_block)
        block = operator.filter_block(block, gaps, residuals, selected_count, error / max_error)
    raise ConvergenceError


def _build_initial_block(operator: _Filter, count: int) -> Array:
    """Return a random block or the warm start. The latter's gaps determine a polynomial, which is applied at once."""
    generator, width = operator.generator, choose_block_width(count)
    previous = generator.warm_start.left_block if operator.transpose else generator.warm_start.right_block
    block = _draw_random_block(generator.size, width)
    if previous is None:
        return block
    shared_width = min(width, len(previous.gaps))
    block[:, :shared_width] *= WARM_START_NOISE / np.sqrt(generator.size)
    block[:, :shared_width] += previous.vectors[:, :shared_width]
    if isinstance(operator, ChebyshevFilter) and len(previous.gaps) == width:
        gaps = previous.gaps[:-5] if previous.is_from_edit else previous.gaps
        residuals = np.zeros(len(gaps))
        block = operator.filter_block(block, gaps, residuals, count, _WARM_START_REDUCTION)
        if previous.is_from_edit and generator.has_new_sparsity:  # Noise changes the vectors much, but the gaps little.
            block = operator.filter_block(_orthonormalize_columns(block), gaps, residuals, count, _WARM_START_REDUCTION)
    return block


def _draw_random_block(size: int, width: int) -> Array:
    return np.random.default_rng(0).random((size, width)) - 0.5


def _orthonormalize_columns(block: Array) -> Array:
    """Return a nearly orthonormal basis by shifted Cholesky QR, or by the slower Householder QR if that fails."""
    basis, shift = block, 1e-13 * np.eye(block.shape[1])
    for _ in range(4):
        gram = basis.T @ basis
        norms = np.sqrt(gram.diagonal())
        if not norms.min() > 0:
            break
        inverse = np.linalg.inv(np.linalg.cholesky(gram / norms / norms[:, None] + shift))
        basis = basis @ (inverse / norms).T
        if np.abs(inverse).max() < 1e5:
            return basis
    return np.ascontiguousarray(np.linalg.qr(block)[0])


def _run_arnoldi(generator: GeneratorMatrix, count: int, transpose: bool) -> InvariantSubspace:
    """Run ARPACK, for leading eigenvalues on the edge of a disk of complex ones, which no ellipse separates.

    On a random dense matrix of 2,000 states it is 1.7 times as fast as the dense solver, the next fallback.
    """
    from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

    def apply_transitions(vector: Array) -> Array:
        report_progress("Finding the slowest modes")
        return vector - generator.multiply_vectors(np.ascontiguousarray(vector), transpose)

    size = generator.size
    # Among many eigenvalues of nearly equal modulus, it can converge to the wrong ones unless it computes extra ones.
    computed_count = 2 * count + 10
    try:
        values, vectors = eigs(
            LinearOperator((size, size), apply_transitions, dtype=float),
            computed_count,
            v0=_draw_random_block(size, 1).ravel(),
            ncv=min(size, 3 * computed_count),
            maxiter=300,
            tol=1e-13,
        )
    except ArpackError as error:
        raise ConvergenceError from error
    order, selected_count = select_leading_modes(1 - values, count, MIN_RESOLVED_GAP_RATIO * generator.scale)
    selected = order[:selected_count]
    return InvariantSubspace(1 - values[selected], to_real_basis(values, vectors)[:, selected])
