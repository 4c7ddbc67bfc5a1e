"""Linear systems in the Laplacian of a connected graph with positive edge weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from engine.core.arrays import Array
from engine.core.kernels import fastmath_kernel, kernel
from engine.linalg.absorbing import solve_grounded_system
from engine.linalg.generator import GeneratorMatrix

MAX_CG_ITERATIONS = 1000  # Graphs that need more are nearly paths, and so are cheap to eliminate.
MAX_CG_WEIGHT_RATIO = 1e12  # With a wider range of weights, a small residual implies nothing about the weakest edge.


@dataclass(frozen=True, eq=False)
class UndirectedGraph:
    """Edge k joins node `tails[k]` to node `heads[k] > tails[k]`. Edges are sorted by tail, then by head.

    Both arrays are uint32, so that the kernels omit numba's wraparound check.
    """

    node_count: int
    tails: Array
    heads: Array

    @cached_property
    def indptr(self) -> Array:
        """The offset of each tail's first edge. The kernels iterate by tail, to keep its sum in a register."""
        return np.searchsorted(self.tails, np.arange(self.node_count + 1, dtype=np.uint32)).astype(np.uint32)

    def sum_at_nodes(self, tail_values: Array, head_values: Array) -> Array:
        """Return, for each node, the sum over its edges of the value at its own end."""
        return _sum_at_nodes(self.indptr, self.heads, tail_values, head_values)

    def compute_differences(self, node_values: Array) -> Array:
        """Return, for each edge, the value of its tail minus that of its head."""
        return _compute_differences(self.tails, self.heads, node_values)

    def build_matrix(self, forward: Array, backward: Array, diagonal: Array) -> csr_array:
        """Return the matrix with `forward` at (tail, head) and `backward` at (head, tail)."""
        nodes = np.flatnonzero(diagonal)
        rows = np.concatenate([self.heads, nodes, self.tails], dtype=np.int32, casting="unsafe")
        columns = np.concatenate([self.tails, nodes, self.heads], dtype=np.int32, casting="unsafe")
        values = np.concatenate([backward, diagonal[nodes], forward])
        return csr_array((values, (rows, columns)), shape=(self.node_count, self.node_count))

    def build_lazy_walk(self, weights: Array) -> tuple[csr_array, Array]:
        """Return the transition matrix I − D⁻¹L/2, for the Laplacian L with diagonal D, and its stationary vector."""
        degrees = self.sum_at_nodes(weights, weights)
        forward, backward = weights / (2 * degrees[self.tails]), weights / (2 * degrees[self.heads])
        return self.build_matrix(forward, backward, np.full(self.node_count, 0.5)), degrees / degrees.sum()


def solve_laplacian(graph: UndirectedGraph, weights: Array, rhs: Array, tolerance: float = 1e-5) -> Array:
    """Return an x with Lx = rhs to the relative `tolerance`, up to a constant. `rhs` must sum to zero."""
    degrees = graph.sum_at_nodes(weights, weights)
    if weights.sum() < MAX_CG_WEIGHT_RATIO * weights.min():
        projected_rhs = rhs - degrees * (rhs.sum() / degrees.sum())
        solution, has_converged = _run_conjugate_gradients(
            graph.indptr, graph.heads, weights, degrees, projected_rhs, tolerance
        )
        if has_converged:
            return solution
    transitions, stationary = graph.build_lazy_walk(weights)
    return solve_grounded_system(GeneratorMatrix(transitions), stationary, rhs / (2 * degrees))


@kernel
def _sum_at_nodes(indptr: Array, heads: Array, tail_values: Array, head_values: Array) -> Array:
    totals = np.zeros(len(indptr) - 1)
    for tail in range(len(totals)):
        total = totals[tail]
        for edge in range(indptr[tail], indptr[tail + 1]):
            total += tail_values[edge]
            totals[heads[edge]] += head_values[edge]
        totals[tail] = total
    return totals


@kernel
def _compute_differences(tails: Array, heads: Array, node_values: Array) -> Array:
    differences = np.empty(len(tails))
    for edge in range(len(tails)):
        differences[edge] = node_values[tails[edge]] - node_values[heads[edge]]
    return differences


@fastmath_kernel
def _run_conjugate_gradients(
    indptr: Array, heads: Array, weights: Array, degrees: Array, rhs: Array, tolerance: float
) -> tuple[Array, bool]:
    """Return the solution by Jacobi-preconditioned conjugate gradients, and whether it converged.

    SciPy's `cg` loops in Python and passes twice over the edges. It makes an estimate 1.6 to 3.6 times as slow.
    """
    node_count = len(rhs)
    solution, direction, product = np.zeros(node_count), np.zeros(node_count), np.zeros(node_count)
    residual = rhs.copy()
    max_squared_norm, previous_squared_norm = 0.0, 1.0
    for iteration in range(MAX_CG_ITERATIONS):
        squared_norm = 0.0
        for node in range(node_count):
            squared_norm += residual[node] ** 2 / degrees[node]
        if iteration == 0:
            max_squared_norm = tolerance**2 * squared_norm
        if squared_norm <= max_squared_norm:
            return solution, True
        for node in range(node_count):
            direction[node] = residual[node] / degrees[node] + squared_norm / previous_squared_norm * direction[node]
            product[node] = 0.0
        curvature = 0.0
        for tail in range(node_count):
            tail_value, outflow = direction[tail], 0.0
            for edge in range(indptr[tail], indptr[tail + 1]):
                difference = tail_value - direction[heads[edge]]
                flow = weights[edge] * difference
                outflow += flow
                product[heads[edge]] -= flow
                curvature += flow * difference
            product[tail] += outflow
        if curvature <= 0:
            break
        for node in range(node_count):
            solution[node] += squared_norm / curvature * direction[node]
            residual[node] -= squared_norm / curvature * product[node]
        previous_squared_norm = squared_norm
    return solution, False
