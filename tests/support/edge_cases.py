"""Small degenerate inputs. Each is an array or a list of labels."""

import numpy as np


def make_metropolis_chain(energies):
    """Return the transition matrix of a Metropolis random walk on a line of states."""
    differences = np.diff(energies)
    off_diagonal = (
        np.diag(np.minimum(1, np.exp(-differences)), 1) / 4 + np.diag(np.minimum(1, np.exp(differences)), -1) / 4
    )
    return off_diagonal + np.diag(1 - off_diagonal.sum(axis=1))


def _make_nearly_disconnected_matrix():
    matrix = np.kron(np.eye(2), [[0.7, 0.3], [0.4, 0.6]])
    matrix[1, 2], matrix[3, 0] = 1e-17, 3e-17
    return matrix


_RNG = np.random.default_rng(0)
EDGE_CASE_MATRICES = {
    "one-state": np.array([[1.0]]),
    "two-states": np.array([[0.9, 0.1], [0.2, 0.8]]),
    "period-2": np.array([[0.0, 1.0], [1.0, 0.0]]),
    "period-3": np.roll(np.eye(3), 1, axis=1),
    "absorbing": np.array([[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0, 1]]),
    "transient": np.array([[0.5, 0.3, 0.2], [0, 0.9, 0.1], [0, 0.2, 0.8]]),
    "closed-sets": np.kron(np.eye(2), [[0.9, 0.1], [0.2, 0.8]]),
    "repeated": 0.6 * np.eye(4) + 0.1,
    "no-memory": np.full((4, 4), 0.25),
    "defective": 0.4 * np.eye(3) + 0.2 + np.outer([1, -1, 0], [1, 1, -2]) / 16,
    "defective-absorbing": np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]),
    "identity": np.eye(3),
    "barrier": make_metropolis_chain(45 * np.sin(np.linspace(0, np.pi, 21)) ** 2),
    "nearly-disconnected": _make_nearly_disconnected_matrix(),
}
EDGE_CASE_INPUTS = {
    **EDGE_CASE_MATRICES,
    "counts": np.array([[90, 10, 0], [10, 50, 3], [0, 2, 20]]),
    "strings": [["open", "half-shut", "shut"][state] for state in _RNG.integers(3, size=60).repeat(3)],
    "two-frames": np.array([0, 1]),
    "three-frames": np.array([0, 1, 0]),
    "one-label": np.full(30, 7),
    "alternating": np.arange(40) % 2,
    "tiny": np.array([0, 0, 1, 0, 1, 1, 2, 1, 2, 1, 0]),
    "constant-features": np.full((50, 2), 0.5),
    "one-constant-feature": np.column_stack([np.full(200, 0.5), _RNG.normal(size=200).cumsum()]),
    "three-feature-frames": np.array([[0.1, 0.2], [0.5, -0.3], [0.15, 0.25]]),
}


def write_edge_case(name, directory):
    content = EDGE_CASE_INPUTS[name]
    path = directory / f"{name}.{'txt' if isinstance(content, list) else 'npy'}"
    if isinstance(content, list):
        path.write_text("\n".join(content))
    else:
        np.save(path, content)
    return path
