"""Compiled products of vectors with the CSR off-diagonal part of a transition matrix."""

import math
from typing import Any

import numpy as np

from engine.core.arrays import Array, Matrix, is_sparse
from engine.core.kernels import fastmath_kernel, kernel
from engine.core.progress import report_progress

CACHE_LINE_FLOATS = 8  # Blocks are padded to a multiple of this many columns.
_ENTRIES_PER_CALL = 4_000_000  # Between progress reports: a few hundredths of a second.


def get_csr_arrays(matrix: Any) -> tuple[Array, Array, Array]:
    """Return `indptr`, `indices` and `data`. The indices are unsigned, so that numba omits its wraparound check."""
    indptr, indices = (array.astype(np.int32, copy=False).view(np.uint32) for array in (matrix.indptr, matrix.indices))
    return indptr, indices, matrix.data


def apply_chebyshev_recurrence(
    block: Array, off_diagonal: Matrix, scale: float, diagonal: Array, previous_weight: float, degree: int
) -> Array:
    """Apply x₊ = (scale · off_diagonal + diag(diagonal)) x + previous_weight · x₋ to `block`, `degree` times.

    The first use of `previous_weight` is doubled, as in the recurrence of the monic Chebyshev polynomials.
    """
    size, width = block.shape
    buffers = _allocate_aligned((2, size, -(-width // CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS))
    buffers[0, :, :width] = block
    weights = np.full(degree, previous_weight)
    weights[1:2] *= 2
    # Even, so that the two buffers have the same roles at the start of each call.
    steps_per_call = 2 + 2 * (_ENTRIES_PER_CALL // (off_diagonal.size + size))
    for first in range(0, degree, steps_per_call):
        report_progress("Finding the slowest modes")
        step_weights = weights[first : first + steps_per_call]
        if is_sparse(off_diagonal):
            _run_recurrence(*get_csr_arrays(off_diagonal), buffers, scale, diagonal, step_weights)
            continue
        for step, weight in enumerate(step_weights):
            x, out = buffers[step % 2], buffers[1 - step % 2]
            out *= weight
            out += scale * (off_diagonal @ x) + diagonal[:, None] * x
    return buffers[degree % 2, :, :width]


def _allocate_aligned(shape: tuple[int, ...]) -> Array:
    """Return zeros that start on a cache line, which makes block products a third faster."""
    size = math.prod(shape)
    memory = np.zeros(size + CACHE_LINE_FLOATS)
    offset = -memory.ctypes.data % (CACHE_LINE_FLOATS * memory.itemsize) // memory.itemsize
    return memory[offset : offset + size].reshape(shape)


@fastmath_kernel
def _run_recurrence(
    indptr: Array, indices: Array, data: Array, buffers: Array, scale: float, diagonal: Array, weights: Array
) -> None:
    index = np.uint64
    width, one = index(buffers.shape[2]), index(1)
    for step in range(len(weights)):
        x, out, weight = buffers[step % 2], buffers[1 - step % 2], weights[step]
        for i in range(index(len(x))):
            diagonal_entry = diagonal[i]
            for c in range(width):
                out[i, c] = diagonal_entry * x[i, c] + weight * out[i, c]
            e0, end = index(indptr[i]), index(indptr[index(i) + one])
            # Unrolled by four entries. Past the end of the row, its last entry repeats with zero weight.
            while e0 < end:
                e1, e2, e3 = min(e0 + one, end - one), min(e0 + index(2), end - one), min(e0 + index(3), end - one)
                j0, j1, j2, j3 = indices[e0], indices[e1], indices[e2], indices[e3]
                p0, p1 = scale * data[e0], scale * data[e1] * (e1 > e0)
                p2, p3 = scale * data[e2] * (e2 > e1), scale * data[e3] * (e3 > e2)
                for c in range(width):
                    out[i, c] += p0 * x[j0, c] + p1 * x[j1, c] + p2 * x[j2, c] + p3 * x[j3, c]
                e0 += index(4)


@kernel
def multiply_vector(indptr: Array, indices: Array, data: Array, diagonal: Array, x: Array) -> Array:
    """Return (diag(diagonal) − M) x, for the CSR matrix M."""
    out = np.empty(len(x))
    for i in range(len(x)):
        total = diagonal[i] * x[i]
        for entry in range(indptr[i], indptr[i + 1]):
            total -= data[entry] * x[indices[entry]]
        out[i] = total
    return out


@kernel
def compute_net_flows(indptr: Array, indices: Array, data: Array, x: Array, transpose: bool) -> Array:
    """Return A x from differences x_i − x_j, or Aᵀx by compensated summation, which conserves probability."""
    sums, compensations = np.zeros(len(x)), np.zeros(len(x))
    for i in range(len(x)):
        total, compensation = sums[i], 0.0
        for entry in range(indptr[i], indptr[i + 1]):
            j = indices[entry]
            if transpose:
                flow = data[entry] * x[i]
                total, error = _add_exactly(total, flow)
                compensation += error
                sums[j], error = _add_exactly(sums[j], -flow)
                compensations[j] += error
            else:
                total += data[entry] * (x[i] - x[j])
        sums[i] = total
        compensations[i] += compensation
    for i in range(len(x)):
        sums[i] += compensations[i]
    return sums


@kernel
def _add_exactly(a: float, b: float) -> tuple[float, float]:
    """Return the rounded sum and its exact error (Knuth's TwoSum)."""
    total = a + b
    rounded_b = total - a
    return total, (a - (total - rounded_b)) + (b - rounded_b)
