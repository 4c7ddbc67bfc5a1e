"""Initial vectors and preconditioners for the diffusion-map eigensolver.

A low-rank approximation of the kernel (randomly pivoted Cholesky) captures the smooth modes. A narrow kernel also
leaves small groups of frames nearly disconnected. They carry the slowest modes, and the approximation misses most of
them; multilevel aggregation (Borůvka's algorithm) finds each, with the exact weight of its outgoing edges.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array, split_range
from engine.core.kernels import fastmath_kernel
from engine.core.parallel import map_tasks
from engine.core.progress import report_progress
from engine.decomposition.gaussian_kernel import TILE_SIZE, GaussianKernel, iter_stripe_batches

PIVOTS_PER_ROUND = 64
_MAX_FACTOR_ENTRIES = 60_000_000  # limits the rank for very many frames
_CHOLESKY_TOLERANCE = 1e-4  # for the residual trace of the normalized kernel, and for a pivot block's eigenvalues
_COLUMNS_PER_CHUNK = 4096


def compute_pivoted_cholesky(
    kernel: GaussianKernel, densities: Array, max_rank: int, rng: np.random.Generator
) -> Generator[None, None, Array]:
    """Return F of shape (rank, frames) with FᵀF ≈ K, by randomly pivoted Cholesky. Yield after each block of pivots.

    Pivots are drawn in proportion to the residual diagonal of the normalized kernel, which favors sparse regions.
    """
    factor = np.empty((max(1, min(max_rank, _MAX_FACTOR_ENTRIES // len(kernel))), len(kernel)))
    residual_diagonal, rank = np.ones(len(kernel)), 0
    while rank < len(factor) and (pivot_weights := residual_diagonal / densities).sum() > _CHOLESKY_TOLERANCE:
        report_progress("Sketching the diffusion map", rank / len(factor))
        pivot_count = min(PIVOTS_PER_ROUND, len(factor) - rank)
        pivots = np.unique(rng.choice(len(kernel), pivot_count, p=pivot_weights / pivot_weights.sum()))
        residual_rows = kernel.compute_entries(pivots) - factor[:rank, pivots].T @ factor[:rank]
        values, vectors = np.linalg.eigh(residual_rows[:, pivots])
        is_kept = values > _CHOLESKY_TOLERANCE
        if not is_kept.any():
            break
        whitening = (vectors[:, is_kept] / np.sqrt(values[is_kept])).T
        new_rows = np.matmul(whitening, residual_rows, out=factor[rank : rank + len(whitening)])
        residual_diagonal = np.maximum(residual_diagonal - np.einsum("ij,ij->j", new_rows, new_rows), 0)
        rank += len(new_rows)
        yield
    return factor[:rank]


@dataclass(frozen=True, eq=False)
class LowRankLaplacian:
    """The graph Laplacian diag(degrees) − w FᵀF w, diagonalized in the row space of F."""

    factor: Array  # F, (rank, frames)
    weights: Array  # w
    degrees: Array
    eigenvalues: Array  # of the row-normalized kernel, descending
    eigenvectors: Array  # (rank, rank)

    @classmethod
    def from_factor(cls, factor: Array, weights: Array, off_diagonal_sums: Array | None = None) -> LowRankLaplacian:
        """Diagonalize the approximation. `off_diagonal_sums` are the exact row sums without the diagonal, if known."""
        diagonal = np.einsum("ij,ij->j", factor, factor)
        if off_diagonal_sums is None:
            degrees = np.maximum(weights * (factor @ weights @ factor), weights**2 * np.maximum(diagonal, 1e-2))
        else:
            degrees = off_diagonal_sums + weights**2 * (diagonal + 1e-12)
        scales, gram = weights / np.sqrt(degrees), np.zeros((len(factor), len(factor)))
        for columns in split_range(len(scales), _COLUMNS_PER_CHUNK):
            scaled = factor[:, columns] * scales[columns]
            gram += scaled @ scaled.T
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        return cls(factor, weights, degrees, eigenvalues[::-1], eigenvectors[:, ::-1].copy())

    def compute_eigenfunctions(self, count: int) -> Array:
        """Return the `count` slowest eigenfunctions on the frames, unnormalized, starting with the constant one."""
        return self._expand_coefficients(self.eigenvectors[:, :count])

    def precondition_residuals(self, residuals: Array, shift: float) -> Array:
        """Approximate (L + shift D)⁻¹ residuals by the Woodbury identity."""
        diagonal_part = residuals / self.degrees[:, None]
        coefficients = self.eigenvectors.T @ (self.factor @ (self.weights[:, None] * diagonal_part))
        coefficients = coefficients / (np.abs(1 - self.eigenvalues) + shift)[:, None]
        return diagonal_part + self._expand_coefficients(self.eigenvectors @ coefficients)

    def _expand_coefficients(self, coefficients: Array) -> Array:
        return (coefficients.T @ self.factor * (self.weights / self.degrees)).T


@dataclass(frozen=True, eq=False)
class AggregationLevel:
    """A partition of the frames into groups."""

    groups: Array  # the group index of each frame
    cuts: Array  # the total weight of each group's outgoing edges
    volumes: Array  # the sum of the degrees in each group

    def precondition_residuals(self, residuals: Array, shift: float) -> Array:
        """Apply one Jacobi step for (L + shift D)⁻¹ residuals, among functions that are constant on each group."""
        sums = np.column_stack([np.bincount(self.groups, column) for column in residuals.T])
        return (sums / (self.cuts + shift * self.volumes)[:, None])[self.groups]


def build_aggregation_levels(
    kernel: GaussianKernel, weights: Array, degrees: Array
) -> Generator[None, None, list[AggregationLevel]]:
    """Return nested partitions, from single frames up to two or more groups. Each costs a pass over all pairs.

    Each level merges every group of the previous one with its most strongly connected neighbor.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    levels, groups, group_count = [], np.arange(len(kernel), dtype=np.int32), len(kernel)
    starts = range(0, len(kernel), TILE_SIZE)
    while group_count > 1:
        stripes: list[Array] = []
        for batch in iter_stripe_batches(map_tasks(_scan_stripe_edges, starts, kernel, weights, groups), len(kernel)):
            stripes += batch
            report_progress("Looking for isolated frames", len(stripes) / len(starts))
            yield
        edge_sums, max_edges, neighbors = np.hstack(stripes) * [weights, weights, np.ones(len(weights))]
        levels.append(AggregationLevel(groups, np.bincount(groups, edge_sums), np.bincount(groups, degrees)))
        order = np.argsort(-max_edges, kind="stable")
        max_edge_frames = order[np.unique(groups[order], return_index=True)[1]]
        edges = (np.arange(group_count), groups[neighbors[max_edge_frames].astype(int)])
        adjacency = coo_array((np.ones(group_count), edges), (group_count, group_count))
        group_count, merged = connected_components(adjacency, directed=False)
        groups = merged[groups]
    return levels


def find_isolated_groups(levels: list[AggregationLevel], count: int) -> Array:
    """Return the indicator functions, (frames, count), of the groups with the lowest conductance on any level."""
    conductances = [level.cuts / level.volumes for level in levels]
    candidates = sorted(
        (values[group], depth, group)
        for depth, values in enumerate(conductances)
        for group in np.argsort(values)[:count]
    )
    return np.column_stack([levels[depth].groups == group for _, depth, group in candidates[:count]]).astype(float)


def _scan_stripe_edges(start: int, kernel: GaussianKernel, weights: Array, groups: Array) -> Array:
    """Return, for each frame of a stripe, the sum, maximum and argmax of the edges that leave its group."""
    rows = slice(start, start + TILE_SIZE)
    statistics = np.zeros((3, len(groups[rows])))
    for first_column in range(0, len(kernel), 2 * TILE_SIZE):
        tile = kernel.compute_entries(rows, slice(first_column, first_column + 2 * TILE_SIZE))
        _scan_tile_edges(tile, first_column, weights, groups[rows], groups, statistics)
    return statistics


@fastmath_kernel
def _scan_tile_edges(
    tile: Array, first_column: int, weights: Array, row_groups: Array, groups: Array, statistics: Array
) -> None:
    column_weights, column_groups = weights[first_column:], groups[first_column:]
    for i in range(tile.shape[0]):
        row, group, max_edge = tile[i], row_groups[i], statistics[1, i]
        total, larger_count = 0.0, 0
        for j in range(len(row)):  # branch-free, so that it vectorizes; the argmax below is seldom needed
            edge = row[j] * column_weights[j] * (column_groups[j] != group)
            total += edge
            larger_count += edge > max_edge
        statistics[0, i] += total
        for j in range(len(row) if larger_count else 0):
            if column_groups[j] != group and row[j] * column_weights[j] > statistics[1, i]:
                statistics[1, i], statistics[2, i] = row[j] * column_weights[j], first_column + j
