"""Eigensolvers for many noisy copies of one model, several times faster than a general solve of each.

Both solvers check their accuracy, and return None for a draw that needs the general solver, `track_modes`.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from engine.core.arrays import Array, Matrix
from engine.linalg.rayleigh_ritz import Eigenpairs
from engine.linalg.sparse_products import apply_chebyshev_recurrence
from engine.linalg.spectral_gaps import MIN_RESOLVED_GAP_RATIO, to_real_basis
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import Spectrum
from engine.perturbation.matrix_entries import scale_rows
from engine.perturbation.mode_tracking import match_modes
from engine.perturbation.noise import NoiseSample

# Small models: one batched `numpy.linalg.eig`, since the overhead of a call exceeds the cost of the algebra.
_MAX_CONDITION_NUMBER = 1e4  # of an eigenvalue
_MIN_EIGENVALUE = 1e-10  # a smaller |λ| may be rounding error alone
_MIN_UNAMBIGUOUS_OVERLAP = 0.1

# Larger models: Chebyshev-filtered subspace iteration, started from the base's eigenvectors.
SUBSPACE_DIMENSION = 32  # of the left and of the right subspace
MAX_FILTERED_MODES = 14  # faster modes are too close to the edge of the subspace to converge quickly
MIN_FILTERED_STATES = 2 * SUBSPACE_DIMENSION + 1
_RESIDUAL_PRODUCT_TOLERANCE = 1e-8  # relative to the gap 1 − λ
_MAX_FILTER_GAIN = 3e7  # on the stationary mode in one pass; above it, Cholesky QR loses the other modes
_DAMPED_INTERVAL_MARGIN = 0.05  # how far noise may move an eigenvalue below the base's lowest
_MAX_FILTER_DEGREE = 40
_MAX_FILTER_PASSES = 4


def stack_generators(models: Sequence[MarkovModel]) -> Array:
    """Return I − T for each model as a (models, n, n) array, with the diagonal summed from the other entries."""
    stack = -np.array([model.dense for model in models])
    diagonals = np.einsum("dii->di", stack)
    diagonals[:] = 0
    diagonals -= stack.sum(axis=2)
    return stack


def compute_stacked_first_order_gaps(stack: Array, base: MarkovModel, spectrum: Spectrum) -> Array:
    """Return the gaps of each generator in `stack`, to first order in its difference from that of `base`."""
    shifts = np.einsum("dmi,im->dm", spectrum.left @ (stack - stack_generators([base])), spectrum.right)
    shifts[:, 0] = 0
    return spectrum.gaps + shifts


def compute_stacked_exact_gaps(stack: Array, base: Spectrum) -> list[Array | None]:
    """Return the gaps that continue the `base` modes for each generator in `stack`.

    The result is None where a gap is too small to resolve, or an eigenvalue is 0 or ill-conditioned.
    """
    scales = stack.max(axis=(1, 2))[:, None]
    try:
        # The diagonal shift stops LAPACK's balancing from rescaling the slow states.
        shifted_gaps, right = np.linalg.eig(stack + scales[:, None] * np.eye(stack.shape[1]))
        left = np.linalg.inv(right)
    except np.linalg.LinAlgError:
        return [None] * len(stack)
    gaps = shifted_gaps - scales
    is_unresolved = np.abs(gaps) < MIN_RESOLVED_GAP_RATIO * scales  # acceptable for the stationary mode alone
    is_well_conditioned = (np.abs(left).max(axis=2) < _MAX_CONDITION_NUMBER) & (np.abs(1 - gaps) > _MIN_EIGENVALUE)
    is_accepted = is_well_conditioned.all(axis=1) & (is_unresolved.sum(axis=1) == 1)
    matched = iter(_match_stacked_gaps(gaps[is_accepted], left[is_accepted], right[is_accepted], base))
    return [next(matched) if accepted else None for accepted in is_accepted]


def _match_stacked_gaps(gaps: Array, left: Array, right: Array, base: Spectrum) -> Array:
    """Order each draw's gaps like the `base` modes. Only ambiguous draws go through `match_modes`."""
    overlaps = np.abs((base.left @ right) * (left @ base.right).transpose(0, 2, 1))
    assignments = overlaps.argmax(axis=2)
    is_one_to_one = np.diff(np.sort(assignments)).all(axis=1)
    is_unambiguous = is_one_to_one & (overlaps.max(axis=2) > _MIN_UNAMBIGUOUS_OVERLAP).all(axis=1)
    for draw in np.flatnonzero(~is_unambiguous):
        decaying = np.argsort(np.abs(gaps[draw]))[1:]
        candidates = Eigenpairs(gaps[draw, decaying], left[draw, decaying].T, right[draw][:, decaying])
        assignments[draw, 1:] = decaying[match_modes(base, candidates)]
    matched = np.take_along_axis(gaps, assignments, axis=1)
    matched[:, 0] = 0
    return matched


class FilteredSubspaceSolver:
    """Computes the gaps that continue the `tracked` modes of the base, for draws of noise on `model`.

    The slowest left and right eigenvectors in `full`, the base's complete spectrum, are refined with a Chebyshev
    filter. The error of a two-sided Rayleigh-Ritz value is then about the product of its two residual norms.
    """

    def __init__(self, model: MarkovModel, full: Spectrum, tracked: Spectrum) -> None:
        self._tracked = tracked
        self._transitions = model.sparse
        self._initial_bases = [_build_real_basis(full.right, full.gaps), _build_real_basis(full.left.T, full.gaps)]
        damped_eigenvalues = full.eigenvalues[SUBSPACE_DIMENSION:].real
        low, high = min(damped_eigenvalues.min(), 0) - _DAMPED_INTERVAL_MARGIN, damped_eigenvalues.max()
        self._center, self._radius = (high + low) / 2, (high - low) / 2
        log_gain_per_degree = np.arccosh(max((1 - self._center) / self._radius, 1.0001))
        self._degree = int(np.clip(np.log(_MAX_FILTER_GAIN) / log_gain_per_degree, 1, _MAX_FILTER_DEGREE))

    def compute_gaps(self, sample: NoiseSample) -> Array | None:
        """Return the gaps from mode 0, or None if they do not converge."""
        matrix = self._transitions + sample.additions
        scale_rows(matrix, sample.row_scales)
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
        operators, bases = [matrix, matrix.T.tocsr()], self._initial_bases
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            for _ in range(_MAX_FILTER_PASSES):
                bases = [self._filter_basis(*pair) for pair in zip(operators, bases, strict=True)]
                gaps, errors = self._compute_ritz_gaps(operators, bases)
                if (errors <= _RESIDUAL_PRODUCT_TOLERANCE * np.abs(gaps)).all():
                    return np.append(0, gaps)
        return None

    def _filter_basis(self, operator: Matrix, basis: Array) -> Array:
        """Apply the Chebyshev polynomial that damps the faster modes, then orthonormalize by Cholesky QR."""
        scale = 2 / self._radius
        diagonal = np.full(len(basis), -self._center * scale)
        basis = apply_chebyshev_recurrence(basis, operator, scale, diagonal, -1.0, self._degree)
        return basis @ np.linalg.inv(np.linalg.cholesky(basis.T @ basis)).T

    def _compute_ritz_gaps(self, operators: list[Matrix], bases: list[Array]) -> tuple[Array, Array]:
        """Return the gaps that continue the tracked modes from 1, and the products of their residual norms."""
        right, left = bases
        right_image, left_image = (
            apply_chebyshev_recurrence(basis, operator, 1.0, np.zeros(len(basis)), 0.0, 1)
            for basis, operator in zip(bases, operators, strict=True)
        )
        gram = left.T @ right
        values, right_coefficients = np.linalg.eig(np.linalg.solve(gram, left.T @ right_image))
        left_coefficients = np.linalg.inv(gram @ right_coefficients).T
        decaying = np.argsort(np.abs(1 - values))[1:]
        # Overlaps are computed in the coordinates of the two bases, which avoids forming the Ritz vectors.
        tracked = self._tracked
        projected = Spectrum(tracked.gaps, tracked.lag, tracked.left @ right, left.T @ tracked.right)
        candidates = Eigenpairs(1 - values[decaying], left_coefficients[:, decaying], right_coefficients[:, decaying])
        matched = decaying[match_modes(projected, candidates)]
        right_norms = _compute_residual_norms(right, right_image, right_coefficients[:, matched], values[matched])
        left_norms = _compute_residual_norms(left, left_image, left_coefficients[:, matched], values[matched])
        return 1 - values[matched], right_norms * left_norms


def _compute_residual_norms(basis: Array, image: Array, coefficients: Array, values: Array) -> Array:
    """Return ‖A x − λ x‖ for each Ritz vector x = `basis` @ `coefficients`, in real arithmetic."""
    coefficients = np.ascontiguousarray(coefficients, dtype=complex)
    residuals = image @ coefficients.view(float) - basis @ (coefficients * values).view(float)
    return np.sqrt(np.einsum("ij,ij->j", residuals, residuals).reshape(-1, 2).sum(axis=1))


def _build_real_basis(vectors: Array, gaps: Array) -> Array:
    """Return real, equally scaled columns that span the first SUBSPACE_DIMENSION `vectors`."""
    basis = to_real_basis(1 - gaps[:SUBSPACE_DIMENSION], vectors[:, :SUBSPACE_DIMENSION])
    return np.ascontiguousarray(basis / np.abs(basis).max(axis=0))
