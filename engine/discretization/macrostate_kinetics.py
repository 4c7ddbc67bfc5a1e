"""Free energies, core-to-core rates and mean first-passage times among macrostates."""

from dataclasses import dataclass

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.labels import summarize_labels
from engine.core.progress import report_progress
from engine.discretization.macrostates import MacrostatePartition
from engine.models.linear_systems import solve_absorbing
from engine.models.markov_model import MarkovModel, ModelLike, as_model
from engine.models.mfpt import compute_local_equilibrium, compute_mfpt_from_distribution

GAS_CONSTANT = 8.314462618e-3  # kJ/mol/K
_CORE_QUANTILE = 0.5  # a core has the states above this population-weighted quantile of their macrostate's membership
_MEMBERSHIP_TOLERANCE = 1e-9  # memberships that differ by less are tied


@dataclass(frozen=True, eq=False, repr=False)
class MacrostateKinetics:
    """The thermodynamics and kinetics of m macrostates. A matrix runs from row to column, with a zero diagonal.

    Attributes
    ----------
    populations : ndarray, shape (m,)
    free_energies : ndarray, shape (m,)
        In kT, relative to the first macrostate.
    rates : ndarray, shape (m, m)
        Per frame: the direct flux from one core to another, divided by the probability that the first was the last
        core visited. A core is the half of a macrostate, by population, with the highest memberships.
    mfpts : ndarray, shape (m, m)
        In frames: from local equilibrium in one macrostate to the first arrival in another, by any route.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]])
    >>> engine.compute_macrostate_kinetics(model, engine.compute_macrostates(model))
    <MacrostateKinetics: 2 macrostates>
    """

    populations: Array
    free_energies: Array
    rates: Array
    mfpts: Array

    def __repr__(self) -> str:
        return f"<MacrostateKinetics: {len(self.populations)} macrostates>"


def compute_macrostate_kinetics(
    model: ModelLike, macrostates: MacrostatePartition, base: ModelLike | None = None
) -> MacrostateKinetics:
    """Compute the free energies of macrostates, and the rates and mean first-passage times among them.

    Parameters
    ----------
    model : MarkovModel
    macrostates : MacrostatePartition
        From `compute_macrostates`.
    base : MarkovModel, optional
        The model that `macrostates` were computed from, if `model` is an edit or a posterior sample of it. Its
        populations define the cores.

    Returns
    -------
    MacrostateKinetics
        With `free_energies` in kT, `rates` per frame and `mfpts` in frames.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]], lag=5)
    >>> engine.compute_macrostate_kinetics(model, engine.compute_macrostates(model)).mfpts.round(6)
    array([[ 0., 50.],
           [25.,  0.]])
    """
    model = as_model(model)
    base = model if base is None else as_model(base)
    if not isinstance(macrostates, MacrostatePartition):
        raise InputError(f"`macrostates` must be a result of engine.compute_macrostates, not {macrostates!r:.60}.")
    _check_partition_labels(macrostates, model, "model")
    _check_partition_labels(macrostates, base, "base")
    return _compute_kinetics(model, macrostates, base)


def _check_partition_labels(macrostates: MacrostatePartition, model: MarkovModel, name: str) -> None:
    """Raise InputError unless `macrostates` partitions the labels of `model`, in their order."""
    if model.n_states != (state_count := len(macrostates.assignments)):
        raise InputError(f"`{name}` has {model.n_states:,} states, but `macrostates` has {state_count:,}.")
    labels = np.concatenate(macrostates.sets)[np.argsort(np.argsort(macrostates.assignments, kind="stable"))]
    if labels.tolist() != model.labels.tolist():
        raise InputError(
            f"`{name}` has the states {summarize_labels(model.labels, 12)}, "
            f"but `macrostates` has {summarize_labels(labels, 12)}."
        )


def _compute_kinetics(model: MarkovModel, macrostates: MacrostatePartition, base: MarkovModel) -> MacrostateKinetics:
    set_masks = macrostates.assignments[:, None] == np.arange(len(macrostates.names))
    populations = model.stationary @ set_masks
    with np.errstate(divide="ignore", invalid="ignore"):
        free_energies = np.log(populations[0]) - np.log(populations)
    rates = _compute_core_rates(model, _find_cores(macrostates, base.stationary))
    return MacrostateKinetics(populations, free_energies, rates, _compute_set_mfpts(model, set_masks))


def stack_macrostate_kinetics(model: MarkovModel, macrostates: MacrostatePartition, base: MarkovModel) -> Array:
    """Return the rates, the MFPTs, and the free energies in every row, as one (3, m, m) array for intervals."""
    kinetics = _compute_kinetics(model, macrostates, base)
    return np.stack(np.broadcast_arrays(kinetics.rates, kinetics.mfpts, kinetics.free_energies))


def _find_cores(macrostates: MacrostatePartition, stationary: Array) -> Array:
    """Return (n, m) masks."""
    cores = np.zeros(macrostates.memberships.shape, bool)
    for index, memberships in enumerate(macrostates.memberships.T):
        is_member = macrostates.assignments == index
        weights = stationary[is_member] if stationary[is_member].any() else None
        threshold = np.quantile(memberships[is_member], _CORE_QUANTILE, weights=weights, method="inverted_cdf")
        cores[:, index] = is_member & (memberships >= threshold - _MEMBERSHIP_TOLERANCE)
    return cores


def _compute_core_rates(model: MarkovModel, cores: Array) -> Array:
    """Return core-to-core rates. The flux across the sets' boundaries would count recrossings, and be too large."""
    initial = np.column_stack([compute_local_equilibrium(model, core) for core in cores.T])
    after_one_step = model.transitions.T @ initial
    visits_outside = solve_absorbing(model, cores.sum(axis=1) > 0, after_one_step, transpose=True)
    arrivals = (after_one_step + model.transitions.T @ visits_outside).T @ cores
    rates = arrivals / (model.lag * (1 + visits_outside.sum(axis=0)))[:, None]
    np.fill_diagonal(rates, 0)
    return rates


def _compute_set_mfpts(model: MarkovModel, set_masks: Array) -> Array:
    distributions = [compute_local_equilibrium(model, mask) for mask in set_masks.T]
    mfpts = np.zeros((len(distributions), len(distributions)))
    for index, target in enumerate(set_masks.T):
        report_progress("Passage times among macrostates", index / len(distributions))
        mfpts[:, index] = [compute_mfpt_from_distribution(model, initial, target) for initial in distributions]
    return mfpts
