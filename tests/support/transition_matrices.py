"""Transition matrices for the tests of the solvers, and reference solutions in 80-digit arithmetic."""

import mpmath
import numpy as np
from scipy.sparse import csr_array, diags_array

mpmath.mp.dps = 80


def add_stochastic_diagonal(off_diagonal):
    if isinstance(off_diagonal, np.ndarray):
        return off_diagonal + np.diag(1 - off_diagonal.sum(axis=1))
    return csr_array(off_diagonal + diags_array(1 - off_diagonal.sum(axis=1)))


def build_metropolis_chain(energies, rate=0.25):
    """Return the CSR matrix of Metropolis transitions between neighbors on a path."""
    energy_differences = np.diff(energies)
    off_diagonal = [rate * np.exp(-energy_differences.clip(0)), rate * np.exp(energy_differences.clip(None, 0))]
    return add_stochastic_diagonal(diags_array(off_diagonal, offsets=[1, -1], format="csr"))


def build_random_walk(n):
    return build_metropolis_chain(np.zeros(n))


def build_barrier_energies(heights, width=10):
    return np.concatenate([h * np.sin(np.linspace(0, np.pi, width, endpoint=False)) ** 2 for h in heights] + [[0.3]])


def break_detailed_balance(matrix, seed=0):
    """Return a dense copy with one-way transitions from i to i + 2, of the magnitude of the two-step path."""
    off_diagonal = matrix.toarray()
    np.fill_diagonal(off_diagonal, 0)
    skips = (
        off_diagonal.diagonal(1)[:-1]
        * off_diagonal.diagonal(1)[1:]
        * np.random.default_rng(seed).random(len(off_diagonal) - 2)
    )
    return add_stochastic_diagonal(off_diagonal + np.diag(skips, 2))


def build_random_sparse_matrix(n, seed=0, degree=6, reversible=False):
    """Return a CSR matrix with `degree` random transitions from each state to nearby states on a ring."""
    rng = np.random.default_rng(seed)
    origins = np.repeat(np.arange(n), degree)
    offsets = rng.integers(-n // 12, n // 12, len(origins))
    offsets[::degree] = 1
    weights = csr_array((rng.random(len(origins)) ** 2 + 0.01, (origins, (origins + offsets) % n)), (n, n))
    weights = (weights + weights.T if reversible else weights) + diags_array(rng.random(n) * degree)
    return csr_array(weights / weights.sum(axis=1)[:, None])


def build_state_mask(n, *states):
    return np.isin(np.arange(n), states)


class HighPrecisionReference:
    def __init__(self, matrix):
        self.n = n = len(matrix)
        self.generator = -mpmath.matrix(matrix.tolist())
        for i in range(n):
            self.generator[i, i] = -sum(self.generator[i, j] for j in range(n) if j != i)

    def compute_stationary(self):
        inner = self.generator[1:, 1:].T
        weights = [1, *mpmath.lu_solve(inner, -self.generator[0, 1:].T)]
        return np.array([float(weight / sum(weights)) for weight in weights])

    def compute_mfpts_to_last_state(self):
        return np.array([*map(float, mpmath.lu_solve(self.generator[:-1, :-1], mpmath.ones(self.n - 1, 1))), 0])

    def compute_gaps(self):
        values = sorted(mpmath.eig(self.generator, right=False), key=lambda gap: -abs(1 - gap))
        return np.array([complex(value) for value in values])
