"""Matrix-free products with the Gaussian kernel exp(−d²/2ε) between frames, one cache-sized tile at a time."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import batched

import numpy as np

from engine.core.arrays import Array, split_range
from engine.core.kernels import fastmath_kernel
from engine.core.parallel import map_tasks
from engine.core.progress import report_progress

TILE_SIZE = 256  # rows; a stripe is one row of tiles, and is one parallel task
_PAIRS_PER_YIELD = 80_000_000  # about 50 ms of work
_MIN_EXPONENT = -80.0  # base 2; smaller entries are clamped, since arithmetic on subnormal numbers is slow
_MAX_FLOAT32_EXPONENT = 500.0  # beyond this, cancellation in float32 costs more than 1e-4 of an entry


@dataclass(frozen=True, eq=False)
class GaussianKernel:
    """The kernel matrix K in factored form: K[i, j] = 2 ** (left[i] · right[j])."""

    left: Array  # (frames, dimensions + 2)
    right: Array

    @classmethod
    def from_points(cls, points: Array, epsilon: float, force_float64: bool = False) -> GaussianKernel:
        """Factor the kernel of centered `points`, in float32 if that is accurate enough."""
        scaled = points * np.sqrt(np.log2(np.e) / epsilon)
        exponents, ones = -0.5 * np.einsum("ij,ij->i", scaled, scaled), np.ones(len(points))
        dtype = np.float64 if force_float64 or exponents.min() < -_MAX_FLOAT32_EXPONENT else np.float32
        return cls(
            np.column_stack([scaled, exponents, ones]).astype(dtype),
            np.column_stack([scaled, ones, exponents]).astype(dtype),
        )

    def __len__(self) -> int:
        return len(self.left)

    @property
    def is_float64(self) -> bool:
        return self.left.dtype == np.float64

    def compute_entries(self, rows: Array | slice, columns: Array | slice = slice(None)) -> Array:
        """Return the dense block K[rows, columns]."""
        exponents = self.left[rows] @ self.right[columns].T
        if self.is_float64:
            return np.exp2(np.clip(exponents, _MIN_EXPONENT, 0, out=exponents), out=exponents)
        _apply_exp2_in_place(exponents.ravel())
        return exponents

    def multiply_off_diagonal(self, vectors: Array, task: str) -> Generator[None, None, Array]:
        """Return (K − I) @ vectors, yielding about every 50 ms. `task` labels the progress reports."""
        product = np.zeros(vectors.shape)
        starts = range(0, len(self), TILE_SIZE)
        stripes = zip(starts, map_tasks(_multiply_stripe, starts, self, vectors.astype(self.left.dtype)), strict=True)
        for batch in iter_stripe_batches(stripes, len(self)):
            for start, stripe in batch:
                product[start:] += stripe
            report_progress(task, 1 - (1 - start / len(self)) ** 2)
            yield
        return product

    def multiply_rows(self, rows: Array, vectors: Array) -> Array:
        """Return K[rows, :len(vectors)] @ vectors."""
        chunks = [rows[chunk] for chunk in split_range(len(rows), TILE_SIZE)]
        products: list[Array] = []
        for product in map_tasks(_multiply_row_chunk, chunks, self, vectors.astype(self.left.dtype)):
            products.append(product)
            report_progress("Measuring distances", len(products) / len(chunks))
        return np.vstack(products)


def iter_stripe_batches[T](stripe_results: Iterator[T], column_count: int) -> Iterator[tuple[T, ...]]:
    """Group the results of one task for each stripe into batches of about 50 ms."""
    return batched(stripe_results, max(1, _PAIRS_PER_YIELD // (TILE_SIZE * column_count)), strict=False)


def _multiply_stripe(start: int, kernel: GaussianKernel, vectors: Array) -> Array:
    """Return the contribution to rows `start` onward of one stripe's upper-triangular tiles and their transposes."""
    rows = slice(start, start + TILE_SIZE)
    product = np.empty_like(vectors[start:])
    tile = kernel.compute_entries(rows, rows)
    np.fill_diagonal(tile, 0)
    stripe_product = (tile @ vectors[rows]).astype(np.float64)
    for columns in split_range(len(kernel), 2 * TILE_SIZE, start + TILE_SIZE):
        tile = kernel.compute_entries(rows, columns)
        stripe_product += tile @ vectors[columns]
        np.matmul(tile.T, vectors[rows], out=product[columns.start - start : columns.stop - start])
    product[:TILE_SIZE] = stripe_product
    return product


def _multiply_row_chunk(rows: Array, kernel: GaussianKernel, vectors: Array) -> Array:
    product = np.zeros((len(rows), vectors.shape[1]))
    for columns in split_range(len(vectors), 4 * TILE_SIZE):
        product += kernel.compute_entries(rows, columns) @ vectors[columns]
    return product


@fastmath_kernel
def _apply_exp2_in_place(values: Array) -> None:
    """Replace each float32 x by 2 ** x, several times faster than `np.exp2`.

    The integer part of x is written to the exponent bits, and the fractional part goes through a Taylor series.
    """
    f32 = np.float32
    for i in range(values.size):
        exponent = max(values[i], f32(_MIN_EXPONENT))
        integer_part = np.floor(exponent + f32(0.5))
        x = (exponent - integer_part) * f32(np.log(2))
        tail = f32(1 / 24) + x * (f32(1 / 120) + x * f32(1 / 720))
        series = f32(1) + x * (f32(1) + x * (f32(1 / 2) + x * (f32(1 / 6) + x * tail)))
        values[i] = series * np.int32((np.int32(integer_part) + np.int32(127)) << np.int32(23)).view(np.float32)
