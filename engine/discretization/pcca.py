"""PCCA+: fuzzy memberships of metastable sets, as the crispest feasible combination of slow right eigenvectors."""

import numpy as np

from engine.core.arrays import Array
from engine.core.progress import report_progress
from engine.linalg.solver_errors import convert_linalg_errors

# Limits of the Nelder–Mead search. Every iterate is feasible, so stopping early only leaves the sets less crisp.
_MAX_EVALUATIONS = 20_000
_MAX_MULTIPLICATIONS = 2e9


@convert_linalg_errors("PCCA+")
def compute_pcca_memberships(vectors: Array, weights: Array) -> Array:
    """Return (n, m) memberships with unit row sums, in the span of m real `vectors` of which the first is constant."""
    basis = _orthonormalize_vectors(vectors, weights)
    free_block = np.linalg.inv(basis[_find_simplex_vertices(basis)])[1:, 1:]
    if len(free_block) > 1:
        free_block = _maximize_crispness(free_block, basis)
    memberships = (basis @ _complete_transformation(free_block, basis)).clip(0)
    return memberships / memberships.sum(axis=1, keepdims=True)


def _orthonormalize_vectors(vectors: Array, weights: Array) -> Array:
    """Return a basis that is orthonormal under `weights`, which a nonreversible model's eigenvectors are not."""
    triangular = np.linalg.qr(vectors * np.sqrt(weights)[:, None]).R
    return vectors @ np.linalg.inv(triangular * np.sign(triangular.diagonal())[:, None])


def _find_simplex_vertices(basis: Array) -> list[int]:
    """Run the inner simplex algorithm: take the row of largest norm, then each farthest from the affine hull so far."""
    vertices = [int(np.linalg.norm(basis, axis=1).argmax())]
    residuals = basis - basis[vertices[0]]
    for _ in range(basis.shape[1] - 1):
        distances = np.linalg.norm(residuals, axis=1)
        vertices.append(int(distances.argmax()))
        direction = residuals[vertices[-1]] / distances.max()
        residuals -= np.outer(residuals @ direction, direction)
    return vertices


def _complete_transformation(free_block: Array, basis: Array) -> Array:
    """Add the first row and column that make the memberships nonnegative with unit row sums."""
    lower_rows = np.column_stack([-free_block.sum(axis=1), free_block])
    first_row = -(lower_rows.T @ basis[:, 1:].T).min(axis=1)
    return np.vstack([first_row, lower_rows]) / first_row.sum()


def _maximize_crispness(initial: Array, basis: Array) -> Array:
    """Return the free block that maximizes Σ ⟨χ_j, χ_j⟩ / ⟨χ_j, 1⟩, which is m for crisp sets."""
    from scipy.optimize import minimize

    def compute_objective(entries: Array) -> float:
        report_progress("Finding macrostates")
        transformation = _complete_transformation(entries.reshape(initial.shape), basis)
        return -float((transformation**2 / transformation[0].clip(1e-300)).sum())

    max_evaluations = min(_MAX_EVALUATIONS, int(_MAX_MULTIPLICATIONS / (len(basis) * initial.size)) + 1)
    result = minimize(compute_objective, initial.ravel(), method="Nelder-Mead", options={"maxfev": max_evaluations})
    return result.x.reshape(initial.shape)
