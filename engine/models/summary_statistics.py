"""Summary statistics of a model's counts, stationary distribution and eigenvectors."""

import numpy as np

from engine.core.arrays import Array, sum_rows
from engine.models.counts import Counts
from engine.models.spectrum import Spectrum


def count_outgoing_transitions(counts: Counts) -> Array:
    """Return the number of observed transitions out of each state, including those to itself."""
    return sum_rows(counts.matrix)


def count_dominant_states(populations: Array, fraction: float) -> int:
    """Return the smallest number of states whose `populations` sum to at least `fraction`."""
    return int(np.searchsorted(np.cumsum(np.sort(populations)[::-1]), fraction)) + 1


def compute_left_vector_overlap(first: Spectrum, second: Spectrum, mode: int) -> float:
    """Return |⟨e, e′⟩| for the unit left eigenvectors of `mode` (at least 1) of two models on the same states."""
    return float(abs(np.vdot(first.left[mode], second.left[mode])))
