"""The interfaces that analyses require of a model, whatever its type."""

from collections.abc import Hashable
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from engine.core.arrays import Array, Matrix


@runtime_checkable
class KineticModel(Hashable, Protocol):
    """A model of the kinetics among n discrete states. Times are in frames. It is hashable, to be a cache key.

    Attributes
    ----------
    labels : (n,) array of int or str
        The label of each state. Every other array is in this order.
    stationary : (n,) array
        The equilibrium probability of each state.
    lag : int
        The lag time at which the model was estimated.

    Examples
    --------
    >>> import engine
    >>> isinstance(engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]]), engine.KineticModel)
    True
    """

    @property
    def labels(self) -> Array: ...

    @property
    def stationary(self) -> Array: ...

    @property
    def lag(self) -> int: ...

    def compute_timescales(self, k: int) -> Array:
        """Return the `k` slowest relaxation timescales in descending order, or all of them if there are fewer."""
        ...

    def propagate(self, distribution: ArrayLike, times: ArrayLike) -> Array:
        """Return the distribution that the initial (n,) `distribution` becomes at each of `times`: (len(times), n)."""
        ...


@runtime_checkable
class TransitionMatrixModel(KineticModel, Protocol):
    """A kinetic model whose dynamics among its states are those of one transition matrix."""

    @property
    def transitions(self) -> Matrix:
        """(n, n), dense or CSR: the probability of being in the column's state one lag after the row's."""
        ...
