"""Reversible models whose populations and transition probabilities span dozens of decades."""

import numpy as np
import pytest
from scipy.linalg.lapack import dgejsv

import engine


def build_flux_matrix(seed, state_count=300):
    rng = np.random.default_rng(seed)
    origins = np.r_[np.arange(1, state_count), rng.integers(state_count, size=4 * state_count)]
    targets = np.r_[rng.integers(np.arange(1, state_count)), rng.integers(state_count, size=4 * state_count)]
    scales = 10.0 ** -rng.exponential(5, state_count)
    weights = np.minimum(scales[origins], scales[targets]) * rng.gamma(0.02, size=len(origins)).clip(1e-60)
    fluxes = np.zeros((state_count, state_count))
    np.add.at(fluxes, (origins, targets), weights)
    return fluxes + fluxes.T


def compute_reference_gaps(fluxes):
    """Every nonzero 1 − λ to full relative precision: a subtraction-free Cholesky factor, then a Jacobi SVD."""
    populations, weights = fluxes.sum(axis=1), fluxes - np.diag(fluxes.diagonal())
    factor = np.zeros((len(fluxes), len(fluxes) - 1))
    for column in factor.T:
        degrees = weights.sum(axis=1)
        pivot = (degrees / populations).argmax()
        row = weights[pivot].copy()
        column[:], column[pivot] = -row / np.sqrt(degrees[pivot]), np.sqrt(degrees[pivot])
        weights += np.outer(row / degrees[pivot], row)
        weights[pivot] = weights[:, pivot] = 0
        np.fill_diagonal(weights, 0)
    values, _, _, scaling, *_ = dgejsv(factor / np.sqrt(populations)[:, None], joba=2, jobu=3, jobv=3, jobr=0)
    return np.sort((values * scaling[1] / scaling[0]) ** 2)


@pytest.mark.parametrize("seed", [6, 8, 10, 12])
def test_small_gaps_keep_their_relative_precision(seed):
    fluxes = build_flux_matrix(seed)
    totals = fluxes.sum(axis=1)
    model = engine.MarkovModel(fluxes / totals[:, None], stationary=totals / totals.sum(), reversible=True)
    gaps = engine.eigenspectrum(model, 6).gaps[1:]
    small_gaps = np.sort(gaps[gaps < 1])  # The others belong to eigenvalues near −1.
    assert len(small_gaps) > 0
    np.testing.assert_allclose(small_gaps, compute_reference_gaps(fluxes)[: len(small_gaps)], rtol=1e-9)
