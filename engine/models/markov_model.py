"""The Markov state model: a row-stochastic matrix, dense or sparse, with the labels of its states."""

import os
from collections import Counter
from collections.abc import Hashable, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from engine.core.arguments import is_finite_number, require_integer
from engine.core.arrays import Array, Matrix, SparseMatrix, is_sparse, sum_rows, to_dense, to_sparse
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.labels import Label, StateSet, find_label_indices, to_label_list
from engine.core.notes import Note
from engine.linalg.eigensolver import compute_leading_eigenpairs, compute_leading_gaps
from engine.linalg.generator import GeneratorMatrix, remove_diagonal
from engine.linalg.propagation import PropagationProblem, propagate_vector
from engine.linalg.spectral_gaps import remove_rounding_noise, to_timescales
from engine.linalg.stationary import compute_stationary_distribution, find_detailed_balance_distribution
from engine.linalg.warm_start import WarmStart
from engine.models.counts import Counts

ROW_SUM_TOLERANCE = 1e-5  # This admits a matrix in single precision.


class MarkovModel:
    """A Markov state model of n states. It is immutable, and is compared by identity.

    The off-diagonal entries of the matrix define it, so it stays accurate where a diagonal entry rounds to 1.

    Parameters
    ----------
    transitions : (n, n) array_like or SciPy sparse matrix
        Row-stochastic: entry (i, j) is the probability of being in state j one lag after being in state i.
    labels : (n,) array_like of int or str, optional
        Distinct. By default, 0 to n − 1.
    lag : int or float, default 1
        In frames; positive. It may be fractional, but analyses that count transitions in trajectories need an integer.
    counts : Counts, optional
        The counts among these states from which the matrix was estimated. Intervals need them.
    stationary : (n,) array, optional
    reversible : bool, optional
        These two avoid a solve where the caller knows them. Their values are not verified.
    dropped_labels : array_like, optional
        The labels of states in the data that are not in the model.
    notes : sequence of Note, optional
    estimator : Estimator, optional
        The estimator that fitted the model, which also samples its posterior.
    avoid_jit : bool, default False
        Solve a model of up to 1,200 states with NumPy alone. That is faster than importing numba for a single
        solve, and slower for many. Models that are read from files set it.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]], labels=["folded", "unfolded"], lag=5)
    >>> model.stationary
    array([0.75, 0.25])
    """

    def __init__(
        self,
        transitions: ArrayLike | Matrix | GeneratorMatrix,
        labels: Array | Sequence[Label] | None = None,
        lag: float = 1,
        *,
        counts: Counts | None = None,
        stationary: Array | None = None,
        reversible: bool | None = None,
        dropped_labels: Array | Sequence[Label] = (),
        notes: Sequence[Note] = (),
        estimator: Hashable | None = None,
        avoid_jit: bool = False,
    ) -> None:
        generator = transitions if isinstance(transitions, GeneratorMatrix) else None
        matrix, self.labels = validate_transition_matrix(generator.transitions if generator else transitions, labels)
        check_row_sums(sum_rows(matrix), self.labels, ROW_SUM_TOLERANCE)
        if not (is_finite_number(lag) and lag > 0):
            raise InputError(f"The lag must be a positive number of frames, not {lag!r}.")
        if stationary is not None and np.shape(stationary) != self.labels.shape:
            raise InputError(
                f"The stationary distribution has shape {np.shape(stationary)}, but the matrix has "
                f"{len(self.labels):,} states."
            )
        self.lag: int | Any = lag  # an int, unless the caller gave a float
        self.counts = counts
        self.dropped_labels: Array = np.asarray(dropped_labels)
        self.notes = tuple(notes)
        self.estimator = estimator
        self.is_edited = False  # True if the matrix is not the estimate from `counts`, so it has no intervals
        self.generator = generator or GeneratorMatrix(matrix, avoid_jit=avoid_jit)
        self._known_stationary = stationary
        self._known_reversible = reversible

    def __repr__(self) -> str:
        return f"<MarkovModel of {format_count(self.n_states, 'state')} at lag {self.lag}>"

    @property
    def transitions(self) -> Matrix:
        """The transition matrix: a NumPy array or a SciPy CSR array, as it was given."""
        return self.generator.transitions

    @property
    def n_states(self) -> int:
        return self.generator.size

    @property
    def exit_probabilities(self) -> Array:
        """1 − T_ii, as the sum of the off-diagonal entries."""
        return self.generator.exit_probabilities

    @cached_property
    def dense(self) -> Array:
        return to_dense(self.transitions)

    @cached_property
    def sparse(self) -> SparseMatrix:
        return to_sparse(self.transitions)

    @cached_property
    def off_diagonal(self) -> Matrix:
        """`transitions` with a zero diagonal, in the same storage format."""
        has_same_format = self.generator.is_sparse == is_sparse(self.transitions)
        return self.generator.off_diagonal if has_same_format else remove_diagonal(self.transitions)

    @cached_property
    def stationary(self) -> Array:
        """The equilibrium probability of each state: 0 on transient states."""
        stationary = self._known_stationary
        if stationary is None and self._known_reversible is not False:
            stationary = self._detailed_balance_distribution
        if stationary is None:
            stationary = compute_stationary_distribution(self.generator, self.generator.warm_start.stationary)
        self.generator.memoize(WarmStart(stationary=stationary))
        return stationary

    @property
    def reversible(self) -> bool:
        """Whether all states are connected and satisfy detailed balance."""
        if self._known_reversible is None:
            return self._detailed_balance_distribution is not None
        return self._known_reversible

    @cached_property
    def _detailed_balance_distribution(self) -> Array | None:
        return find_detailed_balance_distribution(self.generator)

    def get_indices(self, labels: StateSet) -> Array:
        """Return the matrix index of each of `labels`. Raises InputError for an unknown or dropped label."""
        return find_label_indices(to_label_list(labels), self.labels, self.dropped_labels)

    def compute_timescales(self, k: int = 9) -> Array:
        """Return the slowest implied timescales, −lag / ln|λ|.

        Parameters
        ----------
        k : int, default 9
            The number of timescales, from mode 1. The stationary mode has none.

        Returns
        -------
        (min(k, n − 1),) array
            In frames, in descending order: infinite where |λ| = 1, and 0 where λ = 0.

        Examples
        --------
        >>> import engine
        >>> engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]], lag=5).compute_timescales(1).round(2)
        array([9.79])
        """
        return to_timescales(self.compute_gaps(require_integer(k, "k", 0) + 1)[1:], self.lag)

    def compute_gaps(self, mode_count: int) -> Array:
        """Return 1 − λ for at most `mode_count` modes from mode 0, for about half the cost of a full spectrum."""
        generator, mode_count = self.generator, min(mode_count, self.n_states)
        with generator.limit_blas_threads():
            gaps = compute_leading_gaps(generator, mode_count, self.stationary if self.reversible else None)
            if gaps is None:
                pairs = compute_leading_eigenpairs(generator, mode_count, self.stationary, self.reversible)
                gaps = np.append(0.0, pairs.gaps[: mode_count - 1])
        return remove_rounding_noise(gaps)

    def propagate(self, distribution: ArrayLike, times: ArrayLike) -> Array:
        """Return the distribution p(t) = p(0) T^(t / lag) at each time. The cost grows at most with log t.

        Parameters
        ----------
        distribution : (n,) array_like
            p(0), in the order of `labels`. It may be any real vector, and is not normalized.
        times : (m,) array_like, or a number
            In frames: nonnegative multiples of `lag`, in any order.

        Returns
        -------
        (m, n) array, or (n,) for a single number
            Exact to rounding up to 128 states, and to about 1e-7 in each probability above that.

        Examples
        --------
        >>> import engine
        >>> engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]], lag=5).propagate([1, 0], [0, 5, 1000])
        array([[1.  , 0.  ],
               [0.9 , 0.1 ],
               [0.75, 0.25]])
        """
        initial, steps = to_state_vector(distribution, "distribution", self.n_states), _to_steps(times, self.lag)
        norm, limit = np.abs(initial).sum() or 1.0, initial.sum() * self.stationary
        weights = 1 / np.maximum(self.stationary, 1e-8 / self.n_states)
        absorbing = np.zeros(self.n_states, dtype=bool)
        # Only the deviation from equilibrium is propagated, so that the long-time limit is exact.
        problem = PropagationProblem(self.generator, (initial - limit) / norm, absorbing, True, weights)
        propagated = limit + norm * propagate_vector(problem, steps.ravel())
        propagated[steps.ravel() == 0] = initial
        return (np.maximum(propagated, 0) if initial.min() >= 0 else propagated).reshape(*steps.shape, self.n_states)

    def with_lag(self, lag: int) -> MarkovModel:
        """Return a model with the same matrix, interpreted as spanning `lag` frames."""
        model = copy(self)
        model.lag = lag
        return model

    def with_transitions(
        self, transitions: Matrix, stationary: Array | None = None, reversible: bool | None = None
    ) -> MarkovModel:
        """Return a model of the same states with other, unvalidated `transitions`. Its solves are warm-started."""
        model = object.__new__(MarkovModel)
        model.labels, model.dropped_labels, model.lag = self.labels, self.dropped_labels, self.lag
        model.counts, model.notes, model.estimator = self.counts, self.notes, self.estimator
        model.is_edited = True
        model.generator = GeneratorMatrix(
            to_sparse(transitions) if is_sparse(transitions) else transitions, self.generator
        )
        model._known_stationary, model._known_reversible = stationary, reversible
        return model


@runtime_checkable
class ModelContainer(Protocol):
    """The part of a Dataset that can hold a model."""

    @property
    def model(self) -> MarkovModel | None: ...

    @property
    def toy(self) -> Any: ...


type ModelLike = MarkovModel | ModelContainer | ArrayLike | Matrix


def as_model(source: ModelLike) -> MarkovModel:
    """Return the model for a public function's argument: a model, a transition matrix, or a dataset with a model."""
    if isinstance(source, MarkovModel):
        return source
    content: Any = (source.toy.model if source.toy else source.model) if isinstance(source, ModelContainer) else source
    if content is None or isinstance(content, Counts):
        raise InputError(
            f"This needs a model, but got a {type(source).__name__} without one. Fit one with "
            "engine.MSMEstimator(lag=lag).fit(data), or engine.estimate(counts)."
        )
    if isinstance(content, MarkovModel):
        return content
    if isinstance(content, list | tuple | GeneratorMatrix) or hasattr(content, "__array__") or is_sparse(content):
        return MarkovModel(content)
    raise InputError(
        f"`model` must be a MarkovModel, a transition matrix or a Dataset with a model, not a {type(content).__name__}."
        + _suggest_conversion(content)
    )


def _suggest_conversion(content: object) -> str:
    """Return a sentence on how to get a model from `content`, with a leading space, or an empty string."""
    if type(content).__module__.partition(".")[0] == "deeptime":
        return " Convert it with engine.from_deeptime."
    if isinstance(content, str | os.PathLike):
        return " Read a file or a demo with engine.load."
    return " Pass its `.model`." if isinstance(getattr(content, "model", None), MarkovModel) else ""


def validate_transition_matrix(matrix: Any, labels: Array | Sequence[Label] | None) -> tuple[Matrix, Array]:
    """Return `matrix` as a square array of finite, nonnegative floats, and a distinct label for each row."""
    try:
        if np.iscomplexobj(matrix):
            raise TypeError
        matrix = to_sparse(matrix).astype(float, copy=False) if is_sparse(matrix) else np.asarray(matrix, dtype=float)
    except TypeError, ValueError:
        raise InputError("A transition matrix must be a square array of real numbers.") from None
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(f"A transition matrix must be square and not empty, but this one has shape {matrix.shape}.")
    state_count = matrix.shape[0]
    label_array = np.arange(state_count) if labels is None else np.asarray(labels)
    if label_array.shape != (state_count,):
        raise InputError(f"The matrix has {state_count:,} states, but there are {label_array.size:,} labels.")
    if labels is not None and len(set(label_array.tolist())) < state_count:
        repeated_label = Counter(label_array.tolist()).most_common(1)[0][0]
        raise InputError(f"Two states have the same label, {repeated_label!r}.")
    values = matrix.data if is_sparse(matrix) else matrix
    if not (values.min(initial=0.0) >= 0 and values.max(initial=0.0) < np.inf):
        entries = to_sparse(matrix).tocoo()
        invalid = np.argmin(np.isfinite(entries.data) & (entries.data >= 0))
        raise InputError(
            f"The entry from state {label_array[entries.row[invalid]]} to state {label_array[entries.col[invalid]]} is "
            f"{entries.data[invalid]:g}. Transition probabilities must be finite and not negative."
        )
    return matrix, label_array


def check_row_sums(sums: Array, labels: Array, tolerance: float) -> None:
    """Raise InputError if any of `sums` differs from 1 by more than `tolerance`."""
    worst = np.abs(sums - 1).argmax()
    if abs(sums[worst] - 1) > tolerance:
        raise InputError(
            f"Each row of transitions must sum to 1, but that of state {labels[worst]} sums to {sums[worst]:.7g}."
        )


def to_state_vector(values: ArrayLike, name: str, state_count: int) -> Array:
    """Return the argument `name` as one finite float per state."""
    vector = _to_finite_floats(values, name)
    if vector.shape != (state_count,):
        raise InputError(f"{name} has shape {vector.shape}, but the model has {state_count:,} states.")
    return vector


def _to_steps(times: ArrayLike, lag: int) -> Array:
    """Return `times`, in frames, as numbers of lags."""
    frames = _to_finite_floats(times, "times")
    steps = np.round(frames / lag)
    is_valid = (frames >= 0) & np.isclose(frames / lag, steps, rtol=1e-12, atol=1e-9)
    if not is_valid.all():
        raise InputError(f"times must be nonnegative multiples of the lag, {lag} frames, not {frames[~is_valid][0]:g}.")
    return steps


def _to_finite_floats(values: ArrayLike, name: str) -> Array:
    try:
        array = np.asarray(values, dtype=float)
    except TypeError, ValueError:
        raise InputError(f"{name} must be an array of real numbers, but this {type(values).__name__} is not.") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but contains {array[~np.isfinite(array)][0]}.")
    return array
