"""The operators of subspace iteration, which amplify the slowest modes in a block of vectors."""

from functools import cached_property

import numpy as np

from engine.core.arrays import Array, Matrix, extract_submatrix
from engine.linalg.generator import GeneratorMatrix
from engine.linalg.gth_elimination import factorize_resolvent
from engine.linalg.solver_errors import ClusteredSpectrumError, ConvergenceError
from engine.linalg.sparse_products import apply_chebyshev_recurrence
from engine.linalg.spectral_gaps import compute_decay_rates

CLUSTER_WIDTH = 0.02  # Modes with 1 − |λ| below this fraction of the generator's scale suit shift-invert iteration.
MAX_AMPLIFICATION = 1e12  # Of one mode over another in one iteration; more would round the weaker mode away.
MAX_DEGREE = 300  # Of the polynomial of one iteration.
# The total polynomial degree after which another method would have been faster.
MAX_TOTAL_DEGREE_TREE, MAX_TOTAL_DEGREE_SPARSE, MAX_TOTAL_DEGREE_DENSE = 600, 4000, 400
MIN_SHIFT = 1e-200
_RESIDUAL_FLOOR = 2e-14  # The relative residual that rounding alone leaves.


class ChebyshevFilter:
    """A polynomial in T that is small on an ellipse around the eigenvalues to be damped.

    Its level curves lie inside the circles through their right ends, so it amplifies no mode more than a real one of
    larger modulus: negative and complex modes are found in the right order.
    """

    def __init__(self, generator: GeneratorMatrix, transpose: bool) -> None:
        self.generator, self.transpose = generator, transpose
        self._imaginary_radius = 0.0
        self._max_gap = 1.1  # The largest gap seldom exceeds this. If one does, the bound becomes 2.
        self._iteration_count = 0
        self._remaining_degree = MAX_TOTAL_DEGREE_SPARSE if generator.is_sparse else MAX_TOTAL_DEGREE_DENSE
        if generator.is_tree_like:
            self._remaining_degree = MAX_TOTAL_DEGREE_TREE

    def apply_operator(self, block: Array) -> Array:
        return self.generator.multiply_vectors(block, self.transpose)

    def to_gaps(self, ritz_values: Array) -> Array:
        return ritz_values

    def estimate_errors(self, residuals: Array, ritz_values: Array) -> Array:
        """Return the residuals above the rounding floor, relative to the block's largest gap."""
        if (max_gap := np.abs(ritz_values).max()) < 1e-8 * self.generator.scale:
            raise ClusteredSpectrumError
        return (residuals - _RESIDUAL_FLOOR * self.generator.scale) / max_gap

    def filter_block(self, block: Array, gaps: Array, residuals: Array, count: int, reduction: float) -> Array:
        """Return `block` filtered to divide the error of its first `count` modes by `reduction`, if that is stable."""
        modulus_gaps = self._estimate_modulus_gaps(gaps, residuals, count)
        center, real_radius, imaginary_radius = self._choose_ellipse(modulus_gaps, count, gaps[count:])
        focus_squared = real_radius**2 - imaginary_radius**2
        growth = _compute_growth_factors(center - np.append(0.0, gaps[:count]), focus_squared)
        rates = np.log(np.maximum(growth / ((real_radius + imaginary_radius) / 2), 1 + 1e-9))
        required_degree = np.log(4 * reduction) / rates.min()
        self._iteration_count += 1
        if self._iteration_count > 3 and required_degree > self._remaining_degree:
            is_clustered = modulus_gaps[count - 1] < 5 * CLUSTER_WIDTH * self.generator.scale
            raise ClusteredSpectrumError if self.generator.is_tree_like or is_clustered else ConvergenceError
        max_degree = min(np.log(MAX_AMPLIFICATION) / rates.max(), 25 * 2**self._iteration_count, MAX_DEGREE)
        degree = int(max(2, min(required_degree + 1, max_degree)))
        self._remaining_degree -= degree + 10  # The projection of an iteration costs about ten products.
        return self._apply_polynomial(block, center, focus_squared, growth[0], degree)

    def _estimate_modulus_gaps(self, gaps: Array, residuals: Array, count: int) -> Array:
        """Return 1 − |λ| for the block's modes, corrected for unconverged Ritz values."""
        if self._max_gap < min(gaps.real.max(), 2):  # A mode outside the ellipse grows until it appears here.
            self._max_gap, self._iteration_count = 2.0, 0
        modulus_gaps = -np.expm1(-compute_decay_rates(gaps))
        if self._max_gap == 2:  # A mixture of λ and −λ has a Ritz value near 0, but a residual of |λ|.
            modulus_gaps = np.sort(1 - np.hypot(1 - modulus_gaps, residuals)).clip(modulus_gaps[count - 1] / 20)
        return modulus_gaps

    def _choose_ellipse(self, modulus_gaps: Array, count: int, damped_gaps: Array) -> tuple[float, float, float]:
        """Return the center and the real and imaginary radii of the ellipse around the gaps to be damped."""
        scale, last = self.generator.scale, modulus_gaps[count - 1]
        low = max(modulus_gaps[-1], last + min(0.05 * last, 0.02 * (1 - last)))
        high = min(2 * scale, 2 - low, max(self._max_gap, low + 0.3 * scale))
        center, real_radius = (low + high) / 2, max((high - low) / 2, 1e-3 * scale)
        self._imaginary_radius = max(self._imaginary_radius, 1.2 * np.abs(damped_gaps.imag).max(initial=0.0))
        return center, real_radius, min(self._imaginary_radius, real_radius)

    def _apply_polynomial(self, block: Array, center: float, focus_squared: float, growth: float, degree: int) -> Array:
        order, off_diagonal = self._reordered_matrix
        diagonal = (center - self.generator.exit_probabilities[order]) / growth
        weight = -focus_squared / (2 * growth) ** 2
        filtered = np.empty_like(block)
        filtered[order] = apply_chebyshev_recurrence(block[order], off_diagonal, 1 / growth, diagonal, weight, degree)
        return filtered

    @cached_property
    def _reordered_matrix(self) -> tuple[Array | slice, Matrix]:
        """The cache-friendly order of the states, and the off-diagonal entries in that order."""
        order, off_diagonal = self.generator.bandwidth_order, self.generator.get_off_diagonal(self.transpose)
        return (slice(None), off_diagonal) if order is None else (order, extract_submatrix(off_diagonal, order))


def _compute_growth_factors(points: Array, focus_squared: float) -> Array:
    """Return the factor by which the monic Chebyshev polynomial grows per degree at `points`."""
    root = np.sqrt(points.astype(complex) ** 2 - focus_squared)
    return np.maximum(np.abs(points + root), np.abs(points - root)) / 2


class ShiftInvertFilter:
    """shift · (shift · I + A)⁻¹ by GTH elimination, for gaps too small and too clustered for any polynomial.

    The shift adapts to the gaps that are found. SciPy's shift-invert mode factorizes by SuperLU, whose pivots cancel at
    such shifts.
    """

    def __init__(self, generator: GeneratorMatrix, transpose: bool) -> None:
        self.generator, self.transpose = generator, transpose
        self._set_shift(generator.scale * (10 / generator.size**2 if generator.is_tree_like else 1e-6))

    def _set_shift(self, shift: float) -> None:
        self._shift = shift
        self._resolvent = factorize_resolvent(self.generator.off_diagonal, shift)

    def apply_operator(self, block: Array) -> Array:
        return self._resolvent.solve(self._shift * block, self.transpose)

    def to_gaps(self, ritz_values: Array) -> Array:
        return self._shift * (1 / ritz_values - 1)

    def estimate_errors(self, residuals: Array, ritz_values: Array) -> Array:
        # Modes with gaps far below the shift are nearly degenerate, so a small residual does not identify the slowest.
        if np.abs(1 - ritz_values).max() < 1e-2 and self._shift > MIN_SHIFT:
            return np.ones_like(residuals)
        return (residuals - _RESIDUAL_FLOOR) / np.abs(ritz_values)

    def filter_block(self, block: Array, gaps: Array, residuals: Array, count: int, reduction: float) -> Array:
        """Return `block` after two applications of the operator, and move the shift if it is far from `gaps`."""
        block = self.apply_operator(self.apply_operator(block))
        max_gap, max_requested_gap = max(np.abs(gaps).max(), 1e-14 * self._shift), np.abs(gaps[:count]).max()
        if max_gap < 2 * self._shift and self._shift > MIN_SHIFT:
            self._set_shift(max_gap / 100)
        elif max_requested_gap > 1e4 * self._shift:
            self._set_shift(max_requested_gap / 100)
        return block
