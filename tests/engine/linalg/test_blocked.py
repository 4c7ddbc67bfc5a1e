import numpy as np
import pytest

from engine.core.progress import Cancelled, use_progress_listener
from engine.linalg import blocked


@pytest.fixture(autouse=True)
def small_panels(monkeypatch):
    monkeypatch.setattr(blocked, "MAX_UNBLOCKED_SIZE", 0)
    monkeypatch.setattr(blocked, "_PANEL_COLUMNS", 4)


@pytest.mark.parametrize("dtype", [float, complex])
def test_blocked_inverse_matches_numpy(dtype):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(30, 30)) + (1j * rng.normal(size=(30, 30)) if dtype is complex else 0)
    np.testing.assert_allclose(blocked.invert_matrix(np.asfortranarray(matrix)), np.linalg.inv(matrix), atol=1e-11)


def test_factorization_can_be_canceled_between_panels():
    def cancel_after_first_panel(task, fraction):
        if task == "Factorizing the model" and fraction > 0:
            raise Cancelled

    matrix = np.asfortranarray(np.kron(np.eye(3), np.eye(4) + 1))
    original = matrix.copy()
    with use_progress_listener(cancel_after_first_panel), pytest.raises(Cancelled):
        blocked.invert_matrix(matrix)
    assert not np.allclose(matrix[:4, :4], original[:4, :4])
    np.testing.assert_array_equal(matrix[4:, 4:], original[4:, 4:])
