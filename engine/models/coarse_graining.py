"""Markov models among macrostates. Both methods preserve the macrostates' stationary probabilities.

`assignments` holds each microstate's index into `names`.
"""

from collections.abc import Sequence

import numpy as np

from engine.core.arrays import Array, to_dense
from engine.core.notes import Note, Severity
from engine.models.counts import Counts
from engine.models.linear_systems import solve_grounded
from engine.models.markov_model import MarkovModel

MIN_TIMESCALE_RATIO = 0.9  # A coarse model that keeps less of the slowest timescale gets a note.


def build_local_equilibrium_model(model: MarkovModel, assignments: Array, names: Sequence[str]) -> MarkovModel:
    """Return the model of the probability of each macrostate one lag after local equilibrium in another.

    No entry can be negative, but every recrossing of a boundary counts as a transition, so it relaxes too fast.
    """
    indicator = np.eye(len(names))[assignments]
    weights = indicator * model.stationary.clip(1e-300)[:, None]
    transitions = (weights / weights.sum(axis=0)).T @ (model.transitions @ indicator)
    counts = None
    if model.counts:
        counts = Counts(indicator.T @ to_dense(model.counts.matrix @ indicator), np.array(names), model.lag)
    return MarkovModel(transitions, names, model.lag, counts=counts, stationary=model.stationary @ indicator)


def build_hummer_szabo_model(model: MarkovModel, assignments: Array, names: Sequence[str]) -> MarkovModel | None:
    """Return Hummer and Szabo's model, or None if an entry would be negative.

    Its correlation functions between macrostates have the same time integrals as the full model's, which nearly
    preserves the slow timescales.
    """
    stationary, indicator = model.stationary, np.eye(len(names))[assignments]
    if stationary.min() <= 0:
        return None
    populations = stationary @ indicator
    excess_visits = solve_grounded(model, indicator - populations)
    local_equilibria = (indicator * stationary[:, None] / populations).T
    group_inverse = local_equilibria @ (excess_visits - stationary @ excess_visits)  # of the coarse I − T
    shift = np.abs(group_inverse).max()  # A shift of its own magnitude makes it invertible without losing digits.
    off_diagonal = populations / shift - np.linalg.pinv(group_inverse + shift * populations)
    np.fill_diagonal(off_diagonal, 0)
    exit_probabilities = off_diagonal.sum(axis=1)
    if not (off_diagonal.min() >= 0 and 0 < exit_probabilities.min() <= exit_probabilities.max() <= 1):
        return None
    return MarkovModel(off_diagonal + np.diag(1 - exit_probabilities), names, model.lag, stationary=populations)


def describe_timescale_loss(model: MarkovModel, coarse: MarkovModel) -> Note | None:
    """Return a note if the slowest timescale of `coarse` is well below that of `model`."""
    full_timescale, coarse_timescale = (float(each.compute_timescales(1)[0]) for each in (model, coarse))
    if not coarse_timescale < MIN_TIMESCALE_RATIO * full_timescale:
        return None
    message = f"Lumping cuts the slowest timescale to {coarse_timescale / full_timescale:.0%} of the full model's."
    return Note("lumping_shortens_timescale", message, Severity.WARNING)
