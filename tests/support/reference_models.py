"""Small test models, and reference implementations that share no code with the engine's solvers."""

import mpmath
import numpy as np

from engine.models.markov_model import MarkovModel


def build_random_model(n, seed=0, reversible=False, density=0.6):
    """Return a random model. A cycle makes it irreducible, and gives a nonreversible one complex eigenvalues."""
    rng = np.random.default_rng(seed)
    random_flux = rng.uniform(size=(n, n)) * (rng.uniform(size=(n, n)) < density)
    flux = random_flux + np.roll(np.eye(n), 1, axis=1) + 2 * np.eye(n)
    return MarkovModel(normalize_rows(flux + flux.T if reversible else flux))


def build_metropolis_chain(energies):
    """Return the nearest-neighbor Metropolis chain for `energies` in kT."""
    differences = np.diff(energies)
    forward, backward = np.minimum(1, np.exp(-differences)) / 3, np.minimum(1, np.exp(differences)) / 3
    off_diagonal = np.diag(forward, 1) + np.diag(backward, -1)
    return MarkovModel(off_diagonal + np.diag(1 - off_diagonal.sum(axis=1)))


def build_barrier_chain(barrier_kt, n=9):
    """Return the Metropolis chain of a tilted double well."""
    x = np.linspace(0, 1, n)
    return build_metropolis_chain(barrier_kt * np.sin(np.pi * x) ** 2 + 0.7 * x)


def copy_without_cache(model):
    """Return a copy that recomputes its stationary distribution and its reversibility from the matrix."""
    return MarkovModel(model.dense, model.labels)


def normalize_rows(matrix):
    return matrix / matrix.sum(axis=1, keepdims=True)


def with_rescaled_entry(matrix, i, j, probability):
    """Return a copy with one entry set, and the rest of its row rescaled in proportion."""
    edited = matrix.copy()
    edited[i] *= (1 - probability) / (1 - matrix[i, j])
    edited[i, j] = probability
    return edited


def compute_dense_eigensystem(matrix):
    """Return the eigenvalues by descending magnitude, the left eigenvectors as rows and the right ones as columns."""
    eigenvalues, right = np.linalg.eig(matrix)
    order = np.argsort(-np.abs(eigenvalues))
    return eigenvalues[order], np.linalg.inv(right)[order], right[:, order]


def compute_dense_left_vector(matrix, eigenvalue, reference, is_stationary):
    """Return the left eigenvector nearest `eigenvalue`: with sum 1 if stationary, else unit norm and in phase."""
    eigenvalues, vectors = np.linalg.eig(matrix.T)
    vector = vectors[:, np.abs(eigenvalues - eigenvalue).argmin()]
    return (vector / vector.sum()).real if is_stationary else vector / np.sign(np.vdot(reference, vector))


def compute_mpmath_sensitivities(model, mode):
    """Return the sensitivities from the sum over all other modes, in 120 digits. The diagonal is recomputed."""
    n = model.n_states
    with mpmath.workdps(120):
        matrix = mpmath.matrix(model.dense.tolist())
        for i in range(n):
            matrix[i, i] = 1 - sum(matrix[i, j] for j in range(n) if j != i)
        values, right = mpmath.eig(matrix)
        left = right**-1
        m = sorted(range(n), key=lambda k: (-mpmath.nint(abs(values[k]) * 10**60), -mpmath.im(values[k])))[mode]
        e = left[m, :] / (mpmath.norm(left[m, :]) if mode else sum(left[m, :]))
        resolvent = right * mpmath.diag([0 if k == m else 1 / (values[m] - values[k]) for k in range(n)]) * left
        if mode:
            resolvent -= resolvent * e.H * e
        means = matrix * resolvent
        derivative_norms = [
            [abs(e[i]) * mpmath.norm(resolvent[j, :] - means[i, :]) / (1 - matrix[i, j]) for j in range(n)]
            for i in range(n)
        ]
    return 2 / n**2 * np.array(derivative_norms, dtype=float) ** 2
