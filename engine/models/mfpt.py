"""Mean first-passage times (MFPTs) of a Markov model, in frames."""

from collections.abc import Iterable

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.labels import StateSet, find_label_indices, summarize_labels, to_label_list
from engine.linalg.absorbing import solve_mean_steps
from engine.models.kinetic_model import KineticModel
from engine.models.markov_model import MarkovModel, ModelLike, as_model


def mfpt(model: ModelLike, source: StateSet, target: StateSet) -> float:
    """Compute the mean first-passage time from equilibrium in `source` to `target`.

    Parameters
    ----------
    model : MarkovModel, transition matrix, or Dataset with a model
    source, target : label or iterable of labels
        Two disjoint, nonempty sets of states.

    Returns
    -------
    float
        In frames. Infinite if `target` is reached with a probability below 1.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.75, 0.25], [0.5, 0.5]], labels=["unfolded", "folded"], lag=5)
    >>> engine.mfpt(model, source="unfolded", target="folded")
    20.0
    """
    model = as_model(model)
    source_mask, target_mask = build_set_masks(model, source, target)
    return compute_mfpt_from_distribution(model, compute_local_equilibrium(model, source_mask), target_mask)


def compute_mfpt_from_distribution(model: MarkovModel, initial_distribution: Array, target: Array) -> float:
    """Return the MFPT from `initial_distribution` to the states of the mask `target`."""
    support = initial_distribution > 0  # Excludes the products 0 × ∞.
    return float(initial_distribution[support] @ solve_mfpts(model, target)[support])


def solve_mfpts(model: MarkovModel, target: Array) -> Array:
    """Return the MFPT from each state to the mask `target`: infinite where the hitting probability is below 1."""
    return model.lag * solve_mean_steps(model.generator, target)


def compute_local_equilibrium(model: MarkovModel, source: Array) -> Array:
    """Return the stationary distribution conditioned on the mask `source`, or a uniform one if that has no weight."""
    weights = model.stationary * source
    return weights / weights.sum() if weights.any() else source / source.sum()


def build_set_mask(model: KineticModel, states: StateSet, name: str) -> Array:
    """Return the mask of a nonempty set of labels. `name` identifies the set in the error message."""
    dropped_labels = model.dropped_labels if isinstance(model, MarkovModel) else ()
    mask = np.zeros(len(model.labels), dtype=bool)
    try:
        mask[find_label_indices(to_label_list(states), model.labels, dropped_labels)] = True
    except InputError as error:
        raise InputError(f"Invalid {name}: {error}") from None
    if not mask.any():
        raise InputError(f"The {name} set is empty. Name at least one state.")
    return mask


def build_set_masks(model: MarkovModel, source: StateSet, target: StateSet) -> tuple[Array, Array]:
    """Return the masks of two sets of labels. Raises InputError unless they are nonempty and disjoint."""
    source_mask, target_mask = build_set_mask(model, source, "source"), build_set_mask(model, target, "target")
    if (overlap := source_mask & target_mask).any():
        shared_labels = summarize_labels(model.labels[overlap], 12)
        raise InputError(f"The source and the target must not overlap, but both have {shared_labels}.")
    return source_mask, target_mask


def build_disjoint_masks(model: KineticModel, sets: Iterable[StateSet], name: str) -> list[Array]:
    """Return the masks of the argument `name`. Raises InputError unless its sets are nonempty and disjoint."""
    if isinstance(sets, str) or not isinstance(sets, Iterable):
        raise InputError(f"{name} must be a sequence of sets of labels, not {sets!r}.")
    masks = [build_set_mask(model, states, f"{name}[{index}]") for index, states in enumerate(sets)]
    if (is_shared := np.sum(masks, axis=0) > 1).any():
        raise InputError(f"{name} must not overlap, but several have {summarize_labels(model.labels[is_shared], 12)}.")
    return masks
