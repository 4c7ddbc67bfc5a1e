"""The two ends of a slow mode, which are the default source and target sets."""

import numpy as np

from engine.core.arrays import Array
from engine.core.labels import Label
from engine.models.markov_model import MarkovModel

_MIN_RELATIVE_DISTANCE = 0.9  # A state of an end is at least this fraction of its side's mean distance from 0.
_TIE_TOLERANCE = 1e-9  # Values closer than this differ only by rounding.


def find_mode_ends(right_vector: Array, stationary: Array) -> tuple[Array, Array]:
    """Return the masks of the less and of the more populated end of a mode.

    The sign of `right_vector` splits the states into two sides. Each end is the outer half of its side by population,
    so that it is a basin and not a rare state with an extreme component. A populated state near 0 is excluded, so that
    the two ends are separated.
    """
    coordinate = (right_vector / right_vector[np.argmax(np.abs(right_vector))]).real
    is_positive = coordinate > max(_TIE_TOLERANCE, coordinate.min())
    ends = (
        _find_outer_half(coordinate, stationary, is_positive),
        _find_outer_half(-coordinate, stationary, ~is_positive),
    )
    minor, major = sorted(ends, key=lambda end: (round(float(stationary[end].sum()), 9), np.argmax(end)))
    return minor, major


def find_mode_end_labels(
    model: MarkovModel, right_vector: Array, intermediate: Label | None = None
) -> tuple[tuple[Label, ...], tuple[Label, ...]]:
    """Return the labels of `find_mode_ends`. The state `intermediate` is in neither end, if the others differ."""
    is_eligible = np.ones(model.n_states, bool)
    if intermediate is not None and np.ptp(right_vector.real[model.labels != intermediate]):
        is_eligible = model.labels != intermediate
    minor, major = find_mode_ends(right_vector[is_eligible], model.stationary[is_eligible])
    labels = model.labels[is_eligible]
    return tuple(labels[minor].tolist()), tuple(labels[major].tolist())


def _find_outer_half(coordinate: Array, stationary: Array, side: Array) -> Array:
    weights = stationary[side] if stationary[side].any() else None
    median = -np.quantile(-coordinate[side], 0.5 - _TIE_TOLERANCE, weights=weights, method="inverted_cdf")
    threshold = max(median, _MIN_RELATIVE_DISTANCE * np.average(coordinate[side], weights=weights))
    return side & (coordinate >= threshold - _TIE_TOLERANCE)
