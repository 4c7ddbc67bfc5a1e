import numpy as np
import pytest

import engine
from engine.models.summary_statistics import (
    compute_left_vector_overlap,
    count_dominant_states,
    count_outgoing_transitions,
)


def test_outgoing_transitions_include_self_transitions():
    model = engine.MSMEstimator(lag=1).fit(np.array([0, 0, 0, 1, 1, 0]))
    assert count_outgoing_transitions(model.counts).tolist() == [3, 2]


@pytest.mark.parametrize(("fraction", "expected"), [(0.3, 1), (0.5, 1), (0.6, 2), (0.9, 4)])
def test_dominant_states_are_counted_in_descending_population(fraction, expected):
    assert count_dominant_states(np.array([0.125, 0.5, 0.125, 0.25]), fraction) == expected


def test_left_vector_overlap_matches_numpy():
    matrices = [np.array([[1 - rate, rate, 0], [rate, 0.9 - rate, 0.1], [0, 0.1, 0.9]]) for rate in (0.01, 0.3)]
    first, second = (np.linalg.eigh(matrix).eigenvectors[:, 1] for matrix in matrices)
    spectra = [engine.eigenspectrum(engine.MarkovModel(matrix), 3) for matrix in matrices]
    assert compute_left_vector_overlap(*spectra, 1) == pytest.approx(abs(first @ second))
