"""Results of earlier solves, from which the solvers start on the same matrix or on an edit of it."""

from dataclasses import dataclass
from enum import Enum, auto

from engine.core.arrays import Array


class EigenMethod(Enum):
    """The eigensolvers. `engine.linalg.eigensolver.choose_eigensolvers` says when each applies."""

    DENSE = auto()
    TRIDIAGONAL = auto()
    CHEBYSHEV = auto()
    SHIFT_INVERT = auto()
    ARNOLDI = auto()


@dataclass(frozen=True, eq=False)
class RitzBlock:
    """The final block of a subspace iteration, including its guard vectors."""

    vectors: Array  # (states, width)
    gaps: Array  # (width,) Ritz values, as 1 − λ
    is_from_edit: bool = False  # It comes from the short iteration on an edited matrix, so its last gaps are too large.


@dataclass(frozen=True, eq=False)
class MeanSteps:
    """The mean number of steps from each state to the states in the mask `target`."""

    target: Array
    steps: Array


@dataclass(frozen=True, eq=False)
class WarmStart:
    """The latest result of each kind of solve, or None where there is none."""

    stationary: Array | None = None
    mean_steps: MeanSteps | None = None
    method: EigenMethod | None = None  # the iterative eigensolver that converged
    left_block: RitzBlock | None = None
    right_block: RitzBlock | None = None
    candidate_count: int | None = None  # the number of eigenpairs that mode tracking needed

    def with_updates(self, newer: WarmStart) -> WarmStart:
        """Return a copy in which each result that `newer` has replaces this one's."""
        return WarmStart(
            self.stationary if newer.stationary is None else newer.stationary,
            newer.mean_steps or self.mean_steps,
            newer.method or self.method,
            newer.left_block or self.left_block,
            newer.right_block or self.right_block,
            newer.candidate_count or self.candidate_count,
        )
