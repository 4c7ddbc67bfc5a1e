"""A model's right eigenvectors as coordinates of its states."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.models.markov_model import MarkovModel
from engine.models.spectrum import Spectrum

_BIN_COUNT = 16
# The bins span these quantiles of the right eigenvector, weighted by the left one. Rare states can lie far beyond
# them, and would otherwise occupy most of the bins.
_RANGE_QUANTILES = (0.002, 0.998)
_MIN_RELATIVE_STD = 1e-9  # below this, a mode is supported only on transient states


@dataclass(frozen=True, eq=False)
class ModeBinning:
    """The states, in uniform bins of one right eigenvector."""

    order: Array  # state indices, sorted by the eigenvector
    bins: Array  # the bin index of each state
    centers: Array

    def sum_by_bin(self, vector: Array) -> Array:
        """Return the sum of a complex per-state vector in each bin."""
        real, imaginary = (np.bincount(self.bins, part, _BIN_COUNT) for part in (vector.real, vector.imag))
        return real + 1j * imaginary


def sort_states_along_mode(spectrum: Spectrum, mode: int) -> Array:
    """Return the state indices in ascending order of the real part of the right eigenvector."""
    return np.argsort(spectrum.right[:, mode].real, kind="stable")


def bin_states_along_mode(spectrum: Spectrum, mode: int) -> ModeBinning:
    values = spectrum.right[:, mode].real
    limits = np.quantile(values, _RANGE_QUANTILES, weights=np.abs(spectrum.left[mode]), method="inverted_cdf")
    edges = np.histogram_bin_edges(limits, _BIN_COUNT)
    bins = np.searchsorted(edges[1:-1], values)
    return ModeBinning(sort_states_along_mode(spectrum, mode), bins, (edges[1:] + edges[:-1]) / 2)


def compute_mode_coordinates(spectrum: Spectrum, model: MarkovModel, mode: int) -> Array:
    """Return the right eigenvectors of `mode` and the next, (states, 2), each with unit variance at equilibrium.

    A complex mode gives its real and imaginary parts instead, and the spectrum's last mode gives one column. A mode
    without variance at equilibrium is scaled to a maximum of 1.
    """
    vector = spectrum.right[:, mode]
    if spectrum.eigenvalues[mode].imag:
        columns = np.column_stack([vector.real, vector.imag])
    else:
        columns = spectrum.right[:, mode : mode + 2].real
    deviations, maxima = np.sqrt(model.stationary @ np.square(columns)), np.abs(columns).max(axis=0)
    scales = np.where(deviations > _MIN_RELATIVE_STD * maxima, deviations, maxima)
    return columns / np.where(scales > 0, scales, 1)
