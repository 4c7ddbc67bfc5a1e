"""A matrix of transition counts, with the labels of its states."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array, Matrix, extract_submatrix, sum_rows
from engine.core.formatting import format_count


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """Sliding-window transition counts among n states.

    Attributes
    ----------
    matrix : (n, n) array of float
        `matrix[i, j]` is the number of pairs of frames, `lag` apart, from `labels[i]` to `labels[j]`. It is dense for
        few states, and CSR otherwise.
    labels : (n,) array
        Ascending integers, or strings.
    lag : int
        In frames.
    frames : (n,) array of int, or None
        The number of frames in each state, if trajectories were counted.

    Examples
    --------
    >>> import engine
    >>> engine.count_transitions([3, 3, 7, 3], lag=1)
    <Counts of 3 transitions among 2 states at lag 1>
    """

    matrix: Matrix
    labels: Array
    lag: int = 1
    frames: Array | None = None

    def __repr__(self) -> str:
        transitions = format_count(round(float(np.sum(self.matrix))), "transition")
        return f"<Counts of {transitions} among {format_count(len(self.labels), 'state')} at lag {self.lag}>"

    def select_states(self, indices: Array) -> Counts:
        """Return the counts among the states at `indices`."""
        frames = None if self.frames is None else self.frames[indices]
        return Counts(extract_submatrix(self.matrix, indices), self.labels[indices], self.lag, frames)


def format_masked_percentage(weights: Array, mask: Array) -> str:
    """Return the percentage of `weights` that lies in `mask`, to three significant digits."""
    return np.format_float_positional(100 * weights[mask].sum() / weights.sum(), 3, fractional=False, trim="-") + "%"


def describe_dropped_fraction(counts: Counts, is_kept: Array) -> str:
    """Return a phrase such as "2.5% of the frames", or "of the counts" where frames were not recorded."""
    weights, unit = (sum_rows(counts.matrix), "counts") if counts.frames is None else (counts.frames, "frames")
    return f"{format_masked_percentage(weights, ~is_kept)} of the {unit}"
