"""Eigenpairs from a pair of invariant subspaces (Rayleigh-Ritz), and the refinement of gaps that rounding hides.

Every eigensolver computes gaps with an absolute error of a rounding in the largest. The small ones are solved again in
their own subspace, one scale at a time, which gives each a relative error of about 1e-10.
"""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.linalg.generator import GeneratorMatrix
from engine.linalg.gth_elimination import ExcessiveFillError, factorize_resolvent
from engine.linalg.spectral_gaps import MIN_RESOLVED_GAP_RATIO, to_real_basis

# Relative to the generator's scale, the smallest gap that products from differences resolve fully.
MIN_GAP_BY_DIFFERENCES = 1e-13
MIN_GAP_WITHOUT_ELIMINATION = 1e-20  # They still give six digits here, on a matrix too large to factorize.
MIN_GAP = 1e-280  # Smaller gaps are reported as 0.
MAX_EIGENVALUE_CONDITION = 1e7  # Above this, a small residual does not imply an accurate eigenvalue.


@dataclass(frozen=True)
class Eigenpairs:
    """Gaps with their left and right eigenvectors, both as columns, normalized to leftᵀ right = I."""

    gaps: Array
    left: Array
    right: Array
    is_two_sided: bool = False  # The left vectors come from their own iteration, not from weighting the right ones.

    def __getitem__(self, selection: Array | slice) -> Eigenpairs:
        gaps, left, right = self.gaps[selection], self.left[:, selection], self.right[:, selection]
        if (is_real := gaps.imag == 0).all():
            return Eigenpairs(gaps.real, left.real, right.real)
        return Eigenpairs(gaps, np.where(is_real, left.real, left), np.where(is_real, right.real, right))

    def __add__(self, other: Eigenpairs) -> Eigenpairs:
        left, right = np.hstack([self.left, other.left]), np.hstack([self.right, other.right])
        return Eigenpairs(np.append(self.gaps, other.gaps), left, right)


def diagonalize_projection(left: Array, right: Array, image: Array, is_symmetric: bool) -> tuple[Array, Array, Array]:
    """Return an operator's Ritz values in two real bases, and the coefficients of its left and right Ritz vectors.

    `image` is the operator times `right`. `is_symmetric` states that `left` is `right` times the populations.
    """
    overlap, projected = left.T @ right, left.T @ image
    if is_symmetric:
        whitening = np.linalg.inv(np.linalg.cholesky(overlap))
        values, vectors = np.linalg.eigh(whitening @ (projected + projected.T) @ whitening.T / 2)
        return values, whitening.T @ vectors, whitening.T @ vectors
    values, vectors = restore_real_eigenvalues(*np.linalg.eig(np.linalg.solve(overlap, projected)))
    return values, np.linalg.inv(overlap @ vectors).T, vectors


def compute_residuals(image: Array, vectors: Array, gaps: Array) -> tuple[Array, Array]:
    """Return the relative residual norm of each column of `vectors`, and its norm. `image` is A times `vectors`."""
    norms = np.linalg.norm(vectors, axis=0)
    return np.linalg.norm(image - vectors * gaps, axis=0) / norms, norms


def restore_real_eigenvalues(values: Array, vectors: Array) -> tuple[Array, Array]:
    """Undo the split of a repeated real eigenvalue into a conjugate pair by rounding."""
    if not np.iscomplexobj(values):
        return values, vectors
    is_real = np.abs(values.imag) < 1e-13 * np.abs(values).max()
    vectors = np.where(is_real, to_real_basis(values, vectors), vectors)
    return (values.real, vectors.real) if is_real.all() else (np.where(is_real, values.real, values), vectors)


def refine_small_gaps(
    generator: GeneratorMatrix, pairs: Eigenpairs, stationary: Array, is_symmetric: bool
) -> Eigenpairs:
    """Return `pairs` without the stationary mode, and with every small gap at full relative precision."""
    is_unresolved = np.abs(pairs.gaps) < MIN_RESOLVED_GAP_RATIO * generator.scale
    is_unresolved[np.abs(pairs.gaps).argmin()] = True
    resolved, pending = pairs[~is_unresolved], pairs[is_unresolved]
    if len(pending.gaps) == 1:
        return resolved
    left, right = _deflate_stationary_mode(pending, stationary)
    max_gap = max(np.abs(pending.gaps).max(), 1e-16 * generator.scale)
    zero_gap_count = generator.closed_sets.max()
    while right.shape[1] > zero_gap_count and max_gap > MIN_GAP:
        left = stationary[:, None] * right if is_symmetric else left
        pending, min_resolved_gap = _solve_in_subspace(generator, left, right, max_gap, is_symmetric)
        is_unresolved = np.abs(pending.gaps) < min_resolved_gap
        resolved, pending = resolved + pending[~is_unresolved], pending[is_unresolved]
        left, right = to_real_basis(pending.gaps, pending.left), to_real_basis(pending.gaps, pending.right)
        max_gap = max(np.abs(pending.gaps).max(initial=0.0), 1e-16 * max_gap)
    if not right.size:
        return resolved
    return resolved + Eigenpairs(np.zeros(right.shape[1]), left @ np.linalg.inv(right.T @ left), right)


def _deflate_stationary_mode(pairs: Eigenpairs, stationary: Array) -> tuple[Array, Array]:
    """Return real bases for the rest of a group of modes that rounding has mixed with the stationary one."""
    left, right = to_real_basis(pairs.gaps, pairs.left), to_real_basis(pairs.gaps, pairs.right)
    sums, means = left.sum(axis=0), stationary @ right
    left_null_space, right_null_space = (np.linalg.svd(row[None])[2][1:].T for row in (sums, means))
    return left @ left_null_space, right @ right_null_space


def _solve_in_subspace(
    generator: GeneratorMatrix, left: Array, right: Array, max_gap: float, is_symmetric: bool
) -> tuple[Eigenpairs, float]:
    """Return the eigenpairs in a subspace with gaps up to about `max_gap`, and the smallest gap that is resolved."""
    min_gap = MIN_GAP_BY_DIFFERENCES * generator.scale
    if generator.is_sparse and max_gap > 2 * min_gap:
        return _project_generator(generator, left, right, is_symmetric), max(MIN_RESOLVED_GAP_RATIO * max_gap, min_gap)
    try:
        return _project_resolvent(generator, left, right, max_gap, is_symmetric), 10 * MIN_RESOLVED_GAP_RATIO * max_gap
    except ExcessiveFillError:
        pairs = _project_generator(generator, left, right, is_symmetric)
        min_gap = MIN_GAP_WITHOUT_ELIMINATION * generator.scale
        if np.abs(pairs.gaps).min() < min_gap:
            raise
        return pairs, max(MIN_RESOLVED_GAP_RATIO * max_gap, min_gap)


def _project_resolvent(
    generator: GeneratorMatrix, left: Array, right: Array, shift: float, is_symmetric: bool
) -> Eigenpairs:
    """Apply Rayleigh-Ritz to shift · (shift · I + A)⁻¹, which resolves gaps of any size near `shift`."""
    resolvent = factorize_resolvent(generator.off_diagonal, shift)
    if not is_symmetric:  # LAPACK's vectors may be nearly parallel, and contain components of faster modes.
        for _ in range(2):
            left = np.linalg.qr(resolvent.solve(shift * left, transpose=True))[0]
            right = np.linalg.qr(resolvent.solve(shift * right))[0]
    image = resolvent.solve(shift * right)
    values, left_coefficients, right_coefficients = diagonalize_projection(left, right, image, is_symmetric)
    # The image spans the same vectors, and is also accurate on states too rare to have affected the residuals.
    return Eigenpairs(shift * (1 / values - 1), left @ left_coefficients, image @ right_coefficients / values)


def _project_generator(generator: GeneratorMatrix, left: Array, right: Array, is_symmetric: bool) -> Eigenpairs:
    """Apply Rayleigh-Ritz to A with products from differences, which needs no factorization."""
    image = np.column_stack([generator.multiply_accurately(column) for column in right.T])
    gaps, left_coefficients, right_coefficients = diagonalize_projection(left, right, image, is_symmetric)
    return Eigenpairs(gaps, left @ left_coefficients, right @ right_coefficients)
