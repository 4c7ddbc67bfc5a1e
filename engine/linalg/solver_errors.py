"""Errors of the numerical solvers."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from engine.core.errors import MissingDataError


class SolverError(MissingDataError):
    """Every applicable method failed. A scan marks the affected row and continues."""


class ConvergenceError(Exception):
    """One iterative method will not converge in reasonable time. Its caller catches this and tries the next method."""


class ClusteredSpectrumError(ConvergenceError):
    """The iteration failed on eigenvalues clustered near modulus 1, which shift-invert iteration separates."""


@contextmanager
def convert_linalg_errors(operation: str = "A linear algebra routine") -> Iterator[None]:
    """Raise SolverError in place of LinAlgError. It also works as a decorator."""
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise SolverError(
            f"{operation} failed ({str(error).rstrip('.') or 'singular matrix'}). "
            "The problem is ill-conditioned: try a shorter lag, or fewer states or modes."
        ) from error
