"""Free energies, lifetimes and distances, from a model's populations and exit probabilities."""

import numpy as np

from engine.core.arrays import Array
from engine.models.markov_model import MarkovModel


def compute_state_free_energies(populations: Array, reference: MarkovModel) -> Array:
    """Return −ln(populations) in kT, relative to the most populated state of `reference`; infinite where they are 0."""
    with np.errstate(divide="ignore"):
        return np.log(reference.stationary.max()) - np.log(populations)


def compute_lifetimes(model: MarkovModel) -> Array:
    """Return the mean duration of a visit to each state, in frames."""
    with np.errstate(divide="ignore"):
        return model.lag / model.exit_probabilities


def compute_total_variation(first: Array, second: Array) -> float:
    """Return the total variation distance between two distributions."""
    return float(np.abs(first - second).sum() / 2)
