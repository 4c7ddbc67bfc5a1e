"""Adaptive sampling: which states to start new simulations from, to reduce the variance of an observable most.

With independent Dirichlet rows, that variance is Σ_i q_i / (w_i + 1). q_i is the variance over row i of the
observable's partial derivatives, and w_i is the number of independent transitions observed from state i.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from engine.core.arguments import is_finite_number, require_integer
from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.labels import StateSet
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.spectrum import Spectrum
from engine.sensitivity.observables import (
    KineticObservable,
    ObservableKind,
    build_observable,
    compute_scalar_derivatives,
)
from engine.sensitivity.sloppiness import compute_effective_counts, compute_sensitivity_analysis

DEFAULT_SAMPLES_PER_RUN = 100
_N_BUDGET_POINTS = 41


@dataclass(frozen=True, eq=False, repr=False)
class SamplingAdvice:
    """The result of `compute_sampling_advice`. Arrays of the shape (n,) are in the order of `labels`.

    Attributes
    ----------
    labels : (n,) array
    row_variances, effective_counts : (n,) arrays
        q_i and w_i.
    samples_per_run : float
        The independent transitions that one run adds to its initial state.
    """

    labels: Array
    row_variances: Array
    effective_counts: Array
    samples_per_run: float

    @property
    def variance_reductions(self) -> Array:
        """The decrease in the variance from one more run in each state."""
        return self._compute_reduction(self.row_variances, self.effective_counts)

    @property
    def relative_reductions(self) -> Array:
        """`variance_reductions` as fractions of the current variance."""
        return self.variance_reductions / self.compute_variance()

    @property
    def ranking(self) -> Array:
        """The indices of the states, in descending order of `variance_reductions`."""
        return np.argsort(-self.variance_reductions, kind="stable")

    @property
    def ranked_labels(self) -> Array:
        """The labels of the states, in the order of `ranking`."""
        return self.labels[self.ranking]

    def compute_state_variances(self, runs: Array | float = 0) -> Array:
        """Return each state's term in the variance, after `runs` more runs from each."""
        return self.row_variances / (self.effective_counts + 1 + runs * self.samples_per_run)

    def compute_variance(self, runs: Array | float = 0) -> float:
        """Return the observable's variance, after `runs` more runs from each state."""
        return float(self.compute_state_variances(runs).sum())

    def compute_uniform_variance(self, n_runs: int) -> float:
        """Return the expected variance if `n_runs` are divided equally, and the remainder goes to random states."""
        runs_per_state, fraction = divmod(n_runs / len(self.labels), 1)
        fewer, more = self.compute_variance(runs_per_state), self.compute_variance(runs_per_state + 1)
        return (1 - fraction) * fewer + fraction * more

    def schedule_runs(self, n_runs: int) -> Array:
        """Return the state index of each run in order.

        Each run goes to the largest reduction. Reductions decrease with every run, so each prefix is optimal.
        """
        n_runs = require_integer(n_runs, "`n_runs`", 0)
        counts, schedule = self.effective_counts.astype(float), np.empty(n_runs, dtype=int)
        candidates = self.ranking[:n_runs]
        heap = list(zip((-self.variance_reductions[candidates]).tolist(), candidates.tolist(), strict=True))
        for run in range(n_runs):
            state = schedule[run] = heap[0][1]
            counts[state] += self.samples_per_run
            heapq.heapreplace(heap, (-float(self._compute_reduction(self.row_variances[state], counts[state])), state))
        return schedule

    def allocate_runs(self, n_runs: int) -> Array:
        """Return how many of `n_runs` to start in each state, to minimize the variance."""
        return np.bincount(self.schedule_runs(n_runs), minlength=len(self.labels))

    def _compute_reduction(self, row_variances: Array, counts: Array) -> Array:
        return row_variances * self.samples_per_run / ((counts + 1) * (counts + 1 + self.samples_per_run))

    def __repr__(self) -> str:
        return (
            f"<SamplingAdvice: sample state {self.ranked_labels[0]} first; "
            f"standard error {np.sqrt(self.compute_variance()):.2g}>"
        )


@dataclass(frozen=True, eq=False)
class SamplingPlan:
    """An allocation of runs, and the predicted standard error as they are added."""

    advice: SamplingAdvice
    runs: Array  # for each state
    budgets: Array  # numbers of runs, from 0 to all
    advised_errors: Array  # at each budget
    uniform_errors: Array

    @property
    def variance_fractions(self) -> tuple[Array, Array]:
        """Each state's term in the variance before and after the runs, as a fraction of the variance before."""
        advice, variance = self.advice, self.advice.compute_variance()
        return advice.compute_state_variances() / variance, advice.compute_state_variances(self.runs) / variance


def compute_sampling_advice(
    model: ModelLike,
    mode: int = 1,
    *,
    observable: ObservableKind | None = None,
    source: StateSet | None = None,
    target: StateSet | None = None,
    samples_per_run: float = DEFAULT_SAMPLES_PER_RUN,
    total_counts: float | None = None,
) -> SamplingAdvice:
    """Rank the states by how much one more simulation from each would reduce the variance of an observable.

    Rows are treated as independent, which ignores the constraint of a reversible estimate, and the other states that
    a long run visits.

    Parameters
    ----------
    model, mode, source, target, total_counts
        As for `summarize_sensitivities`. Only the eigenvector is limited to 12,000 states.
    observable : {"eigenvector", "eigenvalue", "timescale", "mfpt"}, optional
        By default the mode's timescale, or for mode 0 the stationary distribution.
    samples_per_run : float, default 100
        The independent transitions, one per lag, that a run adds to its initial state.

    Returns
    -------
    SamplingAdvice
        `.ranked_labels` (n,); `.allocate_runs(n_runs)`, the runs for each of `.labels`; and `.compute_variance(runs)`,
        which for a timescale or an MFPT is the squared relative error.

    Examples
    --------
    >>> import engine
    >>> advice = engine.compute_sampling_advice(engine.load("demo:toy"))
    >>> advice.allocate_runs(20).tolist()
    [0, 0, 7, 4, 0, 8, 1, 0, 0]
    """
    model = as_model(model)
    if not (is_finite_number(samples_per_run) and samples_per_run > 0):
        raise InputError(f"`samples_per_run` must be a positive number, not {samples_per_run!r}.")
    kinetic_observable = build_observable(model, observable or get_default_sampling_kind(mode), mode, source, target)
    effective_counts = compute_effective_counts(model, total_counts)
    return SamplingAdvice(
        model.labels, compute_row_variances(model, kinetic_observable), effective_counts, samples_per_run
    )


def get_default_sampling_kind(mode: int) -> ObservableKind:
    return "timescale" if mode else "eigenvector"


def compute_row_variances(model: MarkovModel, observable: KineticObservable, spectrum: Spectrum | None = None) -> Array:
    """Return q_i. An eigenvector needs all n² derivatives; a scalar needs one pass over the nonzero entries."""
    if observable.kind != "eigenvector":
        return compute_scalar_derivatives(model, observable, spectrum).compute_row_variances()
    return compute_sensitivity_analysis(model, observable, spectrum).summary.row_variances


def build_sampling_plan(advice: SamplingAdvice, n_runs: int) -> SamplingPlan:
    schedule, n_states = advice.schedule_runs(n_runs), len(advice.labels)
    budgets = np.unique(np.linspace(0, n_runs, _N_BUDGET_POINTS).round().astype(int))
    advised = [advice.compute_variance(np.bincount(schedule[:budget], minlength=n_states)) for budget in budgets]
    uniform = [advice.compute_uniform_variance(budget) for budget in budgets]
    return SamplingPlan(advice, np.bincount(schedule, minlength=n_states), budgets, np.sqrt(advised), np.sqrt(uniform))
