"""The barriers of a one-dimensional toy. Barrier i lies between the wells with indices i and i + 1."""

import numpy as np

from engine.toys.potentials import LineToy

_BALANCE_WEIGHT = 4  # of the log balance of the two sides' populations, against a barrier's energy


def compute_barrier_height(toy: LineToy, index: int) -> float:
    """Return the height of barrier `index` above the well to its left, in kT at the toy's temperature."""
    return (toy.barriers[index] - toy.wells[index]) / toy.temperature


def find_main_barrier(toy: LineToy) -> int:
    """Return the index of the barrier that best combines a high energy with an even split of the population."""
    left_populations = np.cumsum(toy.model.stationary)[: len(toy.barriers)]
    balance = left_populations * (1.001 - left_populations)  # the excess over 1 keeps it positive under rounding
    return int(np.argmax(np.array(toy.barriers) + _BALANCE_WEIGHT * np.log(balance)))
