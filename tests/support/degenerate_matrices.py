"""Transition matrices at the limits of perturbation theory, for tests of the views that apply it."""

import numpy as np

from tests.support.reference_models import build_barrier_chain

DEGENERATE_MATRICES = {
    "one state": [[1.0]],
    "two states": [[0.9, 0.1], [0.2, 0.8]],
    "periodic": [[0, 1, 0], [0, 0, 1], [1, 0, 0]],
    "absorbing": [[0.5, 0.5, 0], [0.25, 0.5, 0.25], [0, 0, 1]],
    "complex": [[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]],
    "repeated eigenvalue": 0.7 * np.eye(3) + 0.1,
    "memoryless": np.full((3, 3), 1 / 3),
    "high barrier": build_barrier_chain(45).dense,
}


def save_matrix(directory, matrix):
    path = directory / "model.npy"
    np.save(path, np.asarray(matrix, float))
    return path


def assert_subviews_render(driver, view):
    """Assert that every subview of `view` draws its first panel, before and after one draw of noise."""
    for noise_count in (0, 1):
        driver.run_action("add-noise", noise_count)
        for subview in view.subviews:
            driver.show_view(view.name, subview.name)
            assert driver.page.panels[0].title in driver.text
