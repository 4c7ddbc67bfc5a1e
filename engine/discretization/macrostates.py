"""Macrostates: how many the spectrum supports, the partition of the states, and the coarse-grained model and data."""

from dataclasses import dataclass, replace

import numpy as np

from engine.core.arguments import is_integer_valued
from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.core.labels import Label
from engine.core.notes import Note, Severity
from engine.core.progress import report_progress
from engine.data.dataset import Dataset
from engine.data.recipes import MacrostateRecipe, compute_state_fingerprint
from engine.data.trajectory_blocks import split_into_blocks, to_state_indices
from engine.discretization.pcca import compute_pcca_memberships
from engine.linalg.spectral_gaps import compute_decay_rates, to_real_basis
from engine.models.coarse_graining import (
    build_hummer_szabo_model,
    build_local_equilibrium_model,
    describe_timescale_loss,
)
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.spectrum import Spectrum, eigenspectrum

MAX_MACROSTATES = 30
_MAX_SUGGESTED_MACROSTATES = 9
_DEGENERACY_TOLERANCE = 1e-8  # two gaps with a smaller relative difference are equal
_MIN_POSITIVE_EIGENVALUE = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class MacrostatePartition:
    """A partition of a model's n states into m macrostates, in descending order of population.

    Attributes
    ----------
    names : tuple of str
        "M1", "M2", ...
    memberships : ndarray, shape (n, m)
        Nonnegative, with unit row sums. Rows are in the order of the model's labels.
    assignments : ndarray, shape (n,)
        The index of the macrostate in which each state has its largest membership.
    sets : tuple of tuple
        The state labels in each macrostate.
    populations : ndarray, shape (m,)
        The equilibrium population of each set.
    coarse_model : MarkovModel
        The Hummer–Szabo model of the sets, which keeps the slow timescales; or, if that has negative entries, their
        local-equilibrium model.
    suggested_count : int
        The number of macrostates at the largest gap in the timescales.
    note : Note or ""
        The reason, if there are fewer macrostates than requested.

    Examples
    --------
    >>> import engine
    >>> engine.compute_macrostates(engine.MarkovModel([[0.9, 0.1], [0.3, 0.7]]))
    <MacrostatePartition of 2 states: M1 75.0%, M2 25.0%>
    """

    names: tuple[str, ...]
    memberships: Array
    assignments: Array
    sets: tuple[tuple[Label, ...], ...]
    populations: Array
    coarse_model: MarkovModel
    suggested_count: int
    note: str = ""

    def __repr__(self) -> str:
        populations = ", ".join(map("{} {:.1%}".format, self.names, self.populations, strict=True))
        return f"<MacrostatePartition of {len(self.assignments):,} states: {populations}>"


def compute_macrostates(
    model: ModelLike, n_macrostates: int | None = None, method: str = "pcca"
) -> MacrostatePartition:
    """Partition a model's states into metastable sets.

    Parameters
    ----------
    model : MarkovModel
    n_macrostates : int, optional
        From 2 to 30. If the slow modes do not define that many sets, the result has the largest number that they do
        define, and a `note`. Default: the number at the largest gap in the timescales, at most 9.
    method : {"pcca"}
        PCCA+.

    Returns
    -------
    MacrostatePartition
        With the `sets` of labels, `memberships` of shape (states, macrostates), and the `coarse_model`.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.6, 0.4, 0], [0.4, 0.59, 0.01], [0, 0.01, 0.99]], labels=["a", "b", "c"])
    >>> engine.compute_macrostates(model, n_macrostates=2).sets
    (('a', 'b'), ('c',))
    """
    model = as_model(model)
    if method != "pcca":
        raise InputError(f"`method` must be 'pcca', not {method!r}.")
    if model.n_states < 2:
        raise MissingDataError("Macrostates need a model of at least two states.")
    if n_macrostates is not None and not (is_integer_valued(n_macrostates) and 2 <= n_macrostates <= MAX_MACROSTATES):
        raise InputError(f"`n_macrostates` must be an integer from 2 to {MAX_MACROSTATES}, not {n_macrostates!r}.")
    mode_count = min(max(int(n_macrostates or 0), _MAX_SUGGESTED_MACROSTATES) + 1, model.n_states)
    gaps, vectors = _sort_modes_by_real_gap(eigenspectrum(model, mode_count))
    suggested_count = _suggest_count(gaps)
    requested_count = int(n_macrostates or suggested_count)
    stationary = model.stationary
    weights = stationary if stationary.min() > 0 else (stationary + 1 / model.n_states) / 2
    reasons: list[str] = []
    for count in range(requested_count, 1, -1):
        if reason := _explain_invalid_count(gaps, count):
            reasons.append(reason)
            continue
        memberships = compute_pcca_memberships(vectors[:, :count], weights)
        if len(np.unique(memberships.argmax(axis=1))) < count:
            reasons.append("one of them would have no state of its own")
            continue
        partition = _build_partition(model, memberships, suggested_count)
        if not reasons:
            return partition
        message = f"Only {count} macrostates are defined, not {requested_count}: {reasons[0]}."
        return replace(partition, note=Note("fewer_macrostates", message, Severity.WARNING))
    raise MissingDataError(f"The model cannot be lumped into {requested_count} macrostates: {reasons[0]}.")


def build_macrostate_dataset(dataset: Dataset, model: MarkovModel, partition: MacrostatePartition) -> Dataset:
    """Return a dataset whose states are the macrostates of `model`.

    Trajectories are relabeled, so that any lag can be counted. A dataset without them gets the coarse model instead.
    """
    count = len(partition.names)
    note = Note("pcca_states", f"The states are {count} PCCA+ macrostates of the {model.n_states:,} in {dataset.name}.")
    definition = repr((dataset.state_recipe and dataset.state_recipe.fingerprint, partition.sets))
    lumped = Dataset(
        name=f"{dataset.name} in {count} macrostates",
        origins=dataset.origins,
        lag=model.lag,
        dt=dataset.dt,
        feature_recipe=dataset.feature_recipe,
        state_recipe=MacrostateRecipe(fingerprint=compute_state_fingerprint(definition), note=note),
        notes=(note,),
    )
    if dataset.trajectories:
        trajectories = _relabel_trajectories(dataset, model, partition)
        lumped = replace(lumped, features=dataset.features, trajectories=trajectories, state_names=partition.names)
        coarse_model = build_local_equilibrium_model(model, partition.assignments, partition.names)
        remedy = " A longer lag makes up for that."
    else:
        coarse_model, remedy = partition.coarse_model, ""
        lumped = replace(lumped, counts=coarse_model.counts, model=coarse_model)
    if loss := describe_timescale_loss(model, coarse_model):
        return lumped.with_notes(loss.with_message(loss + remedy))
    return lumped


def _sort_modes_by_real_gap(spectrum: Spectrum) -> tuple[Array, Array]:
    """Return the gaps 1 − λ and a real basis of the modes, by real part: an alternating mode is not metastable."""
    order = np.argsort(spectrum.gaps.real, kind="stable")
    gaps = spectrum.gaps[order]
    return gaps, to_real_basis(1 - gaps, spectrum.right[:, order])


def _explain_invalid_count(gaps: Array, count: int) -> str:
    """Return the reason that the first `count` modes do not define `count` sets, or "" if they do."""
    if count > len(gaps):
        return f"there are only {len(gaps)} states"
    last_gap = gaps[count - 1]
    if last_gap.real > 1 - _MIN_POSITIVE_EIGENVALUE:
        return f"mode {count - 1} is not slow, as its eigenvalue is not positive"
    if np.sign(gaps[:count].imag).sum():
        return f"mode {count - 1} is half of a complex pair, which describes a cycle and cannot be split"
    if count < len(gaps) and abs(gaps[count] - last_gap) <= _DEGENERACY_TOLERANCE * abs(last_gap):
        return f"modes {count - 1} and {count} are equally slow, so there is no one way to choose between them"
    return ""


def _suggest_count(gaps: Array) -> int:
    """Return the valid count with the largest ratio of its last timescale to the next, which is at least the lag."""
    rates = np.where(gaps.real < 1, compute_decay_rates(gaps), np.inf).clip(1e-300)
    candidates = range(2, min(len(gaps), _MAX_SUGGESTED_MACROSTATES + 1))
    valid_counts = [count for count in candidates if not _explain_invalid_count(gaps, count)]
    fallback = 3 if len(gaps) == 3 and not _explain_invalid_count(gaps, 3) else 2
    return max(valid_counts, key=lambda count: min(rates[count], 1) / rates[count - 1], default=fallback)


def _build_partition(model: MarkovModel, memberships: Array, suggested_count: int) -> MacrostatePartition:
    unsorted = memberships.argmax(axis=1)
    # Populations that are equal up to rounding are ordered by their first state.
    first_states, populations = np.unique(unsorted, return_index=True)[1], np.bincount(unsorted, model.stationary)
    order = np.lexsort((first_states, -populations.round(12)))
    assignments = np.argsort(order)[unsorted]
    names = tuple(f"M{index + 1}" for index in range(len(order)))
    sets = tuple(tuple(model.labels[assignments == index].tolist()) for index in range(len(order)))
    coarse_model = build_hummer_szabo_model(model, assignments, names)
    coarse_model = coarse_model or build_local_equilibrium_model(model, assignments, names)
    coarse_model.is_edited = model.is_edited  # Its counts are sums of the model's.
    return MacrostatePartition(
        names, memberships[:, order], assignments, sets, coarse_model.stationary, coarse_model, suggested_count
    )


def _relabel_trajectories(dataset: Dataset, model: MarkovModel, partition: MacrostatePartition) -> tuple[Array, ...]:
    lookup = np.append(partition.assignments, -1).astype(np.int8)  # the index −1, an unassigned frame, maps to −1
    stops = np.cumsum([len(trajectory) for trajectory in dataset.trajectories])
    relabeled, offset = np.empty(stops[-1], np.int8), 0
    for block in split_into_blocks(dataset.trajectories, lag=0):
        report_progress("Relabeling frames", offset / len(relabeled))
        indices = to_state_indices(block.read_frames(), model.labels, dataset.state_names)
        relabeled[offset : offset + len(indices)] = lookup[indices]
        offset += len(indices)
        block.release_pages()
    return tuple(np.split(relabeled, stops[:-1]))
