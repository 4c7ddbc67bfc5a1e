"""The likelihood of a reversible transition matrix, reduced to one unknown per state, and its maximization.

With s = c + cᵀ, row sums c_i, and the logarithms y_i = ln(c_i/π_i) of the Lagrange multipliers of the row sums, the
likelihood is largest at the minimum of the convex function

    f(y) = Σ_{i<j} s_ij ln(e^y_i + e^y_j) − Σ_i (c_i − c_ii) y_i

Its Hessian is a graph Laplacian.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from engine.core.arrays import Array, Matrix, to_sparse
from engine.core.kernels import kernel
from engine.core.progress import report_progress
from engine.linalg.laplacian import UndirectedGraph, solve_laplacian
from engine.linalg.solver_errors import SolverError
from engine.linalg.sparse_products import get_csr_arrays

# The length of a Newton step is its largest change in any y_i − y_j.
MAX_NEWTON_STEPS = 1000
STEP_TOLERANCE = 1e-8  # On the last step, which is still taken and leaves a far smaller error.
MAX_ROUNDING_STEP = 1e-5  # A shorter step that is no shorter than the previous one is rounding noise, and the last.
MAX_STEP_FOR_PRECISE_SOLVE = 0.02  # The step after a longer one is solved coarsely, and cannot be the last.
COARSE_SOLVE_TOLERANCE, PRECISE_SOLVE_TOLERANCE = 3e-2, 1e-5


@dataclass(frozen=True, eq=False)
class ReversibleLikelihood:
    """Strongly connected counts, on the graph of the pairs of states with a count in either direction."""

    graph: UndirectedGraph
    forward_counts: Array  # from each edge's tail to its head
    backward_counts: Array
    diagonal_counts: Array

    @classmethod
    def from_counts(cls, counts: Matrix) -> ReversibleLikelihood:
        sparse = to_sparse(counts)
        if not sparse.has_canonical_format:
            sparse = sparse.tocoo().tocsr()
        tails, heads, *edge_counts = _collect_edges(get_csr_arrays(sparse), get_csr_arrays(sparse.tocsc()))
        return cls(UndirectedGraph(counts.shape[0], tails, heads), *edge_counts)

    @cached_property
    def symmetric_counts(self) -> Array:
        return self.forward_counts + self.backward_counts

    def compute_derivatives(self, log_multipliers: Array) -> tuple[Array, Array]:
        """Return the gradient of f, and the edge weights of its Hessian."""
        forward, backward = _compute_direction_fractions(self.graph, log_multipliers)
        imbalance = self.backward_counts * forward - self.forward_counts * backward
        return self.graph.sum_at_nodes(imbalance, -imbalance), self.symmetric_counts * forward * backward

    def find_optimum(self) -> Array:
        """Return the y that minimizes f, by the damped Newton method."""
        log_multipliers = np.zeros(self.graph.node_count)
        if len(log_multipliers) == 1:
            return log_multipliers
        previous_length = np.inf
        for _ in range(MAX_NEWTON_STEPS):
            report_progress("Estimating the model")
            gradient, weights = self.compute_derivatives(log_multipliers)
            is_precise = previous_length < MAX_STEP_FOR_PRECISE_SOLVE
            tolerance = PRECISE_SOLVE_TOLERANCE if is_precise else COARSE_SOLVE_TOLERANCE
            step = solve_laplacian(self.graph, weights, -gradient, tolerance)
            # No weight changes by more than a factor e^length along the step, so this damping always decreases f.
            length = np.abs(self.graph.compute_differences(step)).max()
            log_multipliers += step if length <= 1 else step * (np.log1p(length) / length)
            if is_precise and (length < STEP_TOLERANCE or previous_length <= length < MAX_ROUNDING_STEP):
                return log_multipliers
            previous_length = length
        raise SolverError(
            f"The reversible estimate did not converge in {MAX_NEWTON_STEPS:,} Newton steps. "
            'Try `estimator="nonreversible"`.'
        )

    def estimate_transitions(self) -> tuple[csr_array, Array]:
        """Return the maximum-likelihood transition matrix and its stationary distribution."""
        return build_reversible_matrix(self.graph, self.find_optimum(), self.symmetric_counts, self.diagonal_counts)


def build_reversible_matrix(
    graph: UndirectedGraph, log_multipliers: Array, symmetric_counts: Array, diagonal_counts: Array
) -> tuple[csr_array, Array]:
    """Return the transition matrix and stationary vector of the fluxes s_ij / (e^y_i + e^y_j) and c_ii / e^y_i."""
    forward, backward = (each * symmetric_counts for each in _compute_direction_fractions(graph, log_multipliers))
    row_sums = graph.sum_at_nodes(forward, backward) + diagonal_counts
    transitions = graph.build_matrix(
        forward / row_sums.take(graph.tails), backward / row_sums.take(graph.heads), diagonal_counts / row_sums
    )
    weights = row_sums * np.exp(log_multipliers.min() - log_multipliers)
    return transitions, weights / weights.sum()


def _compute_direction_fractions(graph: UndirectedGraph, log_multipliers: Array) -> tuple[Array, Array]:
    """Return the expected fractions of each edge's counts that are forward and backward."""
    odds = np.exp(graph.compute_differences(log_multipliers).clip(-700, 700))
    backward = 1 / (1 + odds)
    return odds * backward, backward


@kernel
def _collect_edges(csr: tuple[Array, ...], csc: tuple[Array, ...]) -> tuple[Array, Array, Array, Array, Array]:
    """Merge row i with column i. Return i, j, c_ij and c_ji for each edge with i < j, and the diagonal."""
    row_indptr, destinations, outgoing_counts = csr
    column_indptr, origins, incoming_counts = csc
    state_count, capacity, edge_count = len(row_indptr) - 1, len(outgoing_counts), 0
    tails, heads = np.empty(capacity, np.uint32), np.empty(capacity, np.uint32)
    forward, backward, diagonal = np.empty(capacity), np.empty(capacity), np.zeros(state_count)
    for state in range(state_count):
        row_entry, column_entry = np.int64(row_indptr[state]), np.int64(column_indptr[state])
        while row_entry < row_indptr[state + 1] or column_entry < column_indptr[state + 1]:
            destination = destinations[row_entry] if row_entry < row_indptr[state + 1] else state_count
            origin = origins[column_entry] if column_entry < column_indptr[state + 1] else state_count
            neighbor = min(destination, origin)
            outgoing = outgoing_counts[row_entry] if destination == neighbor else 0.0
            incoming = incoming_counts[column_entry] if origin == neighbor else 0.0
            row_entry, column_entry = row_entry + (destination == neighbor), column_entry + (origin == neighbor)
            if neighbor == state:
                diagonal[state] = outgoing
            elif neighbor > state and outgoing + incoming > 0:
                tails[edge_count], heads[edge_count] = state, neighbor
                forward[edge_count], backward[edge_count] = outgoing, incoming
                edge_count += 1
    return tails[:edge_count], heads[:edge_count], forward[:edge_count], backward[:edge_count], diagonal
