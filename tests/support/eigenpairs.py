"""Assertions on a computed spectrum."""

import numpy as np
from numpy.testing import assert_allclose


def assert_valid_eigenpairs(model, spectrum, atol=1e-9):
    left, right, values = spectrum.left, spectrum.right, spectrum.eigenvalues
    assert_allclose(left @ model.transitions, values[:, None] * left, atol=atol)
    assert_allclose((model.transitions @ right - right * values) / np.abs(right).max(axis=0), 0, atol=atol)
    assert_allclose(left @ right, np.eye(len(values)), atol=1e3 * atol)
    assert_allclose(np.linalg.norm(left[1:], axis=1), 1)
    assert_allclose(left[0].sum(), 1)
