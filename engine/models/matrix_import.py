"""A model from a transition matrix that another program saved, which may have transient, absorbing or empty states."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.core.arrays import Array, Matrix, extract_submatrix, normalize_rows, sum_rows
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.labels import Label, summarize_labels
from engine.core.notes import Note, Severity
from engine.linalg.generator import GeneratorMatrix
from engine.linalg.graph import find_reaching_states, find_strong_components
from engine.models.counts import Counts, describe_dropped_fraction
from engine.models.markov_model import MarkovModel, check_row_sums, validate_transition_matrix

IMPORTED_ROW_SUM_TOLERANCE = 0.01 + 1e-12  # This admits a matrix printed with few digits. Its rows are rescaled.


def import_transition_matrix(
    matrix: Any, labels: Array | Sequence[Label] | None = None, lag: int = 1, counts: Counts | None = None
) -> MarkovModel:
    """Return a connected model. Transient and absorbing states are kept, and the notes list the dropped states."""
    matrix, labels = validate_transition_matrix(matrix, labels)
    kept, notes = _drop_empty_rows(matrix, labels)
    generator = _build_generator(matrix, kept)
    if generator.closed_sets.max() > 0:
        is_selected = _select_connected_states(generator)
        if not is_selected.all():
            message = (
                f"The matrix has {generator.closed_sets.max() + 1:,} closed sets, so no single equilibrium. Opened"
                f" {np.count_nonzero(is_selected):,} of its {len(labels):,} states, and dropped"
                f" {_describe_states(labels[kept[~is_selected]], 'in or leading to other closed sets')}."
            )
            notes.append(Note("dropped_closed_sets", message, Severity.WARNING))
        kept = kept[is_selected]
        generator = _build_generator(matrix, kept)
    notes += _describe_transient_states(generator, labels[kept])
    if counts is not None and len(kept) < len(labels):
        fraction = describe_dropped_fraction(counts, np.isin(np.arange(len(labels)), kept))
        notes.append(Note("dropped_fraction", f"The dropped states have {fraction}."))
        counts = counts.select_states(kept)
    # The model takes the generator, whose closed sets are already computed.
    return MarkovModel(generator, labels[kept], lag, counts=counts, dropped_labels=np.delete(labels, kept), notes=notes)


def _drop_empty_rows(matrix: Matrix, labels: Array) -> tuple[Array, list[Note]]:
    """Return the indices of the states whose rows are neither empty nor lead only to empty rows, and any note."""
    sums = sum_rows(matrix)
    is_kept = sums > 0
    while not is_kept.all() and (has_no_successor := is_kept & (matrix @ is_kept.astype(float) == 0)).any():
        is_kept &= ~has_no_successor
    if not is_kept.any():
        raise InputError("The transition matrix has no usable state: every row is empty or leads only to empty ones.")
    check_row_sums(sums[is_kept], labels[is_kept], IMPORTED_ROW_SUM_TOLERANCE)
    notes = []
    if not is_kept.all():
        max_loss = (matrix @ (~is_kept).astype(float))[is_kept].max()
        rescaling = f" Rows that led there lost up to {max_loss:.2g} and were rescaled." if max_loss else ""
        message = f"Dropped {_describe_states(labels[~is_kept], 'with no transitions out')}.{rescaling}"
        notes.append(Note("dropped_empty_rows", message, Severity.WARNING))
    return np.flatnonzero(is_kept), notes


def _build_generator(matrix: Matrix, kept: Array) -> GeneratorMatrix:
    matrix = matrix if len(kept) == matrix.shape[0] else extract_submatrix(matrix, kept)
    return GeneratorMatrix(normalize_rows(matrix, tolerance=1e-13), avoid_jit=True)


def _select_connected_states(generator: GeneratorMatrix) -> Array:
    """Return the mask of the states to keep, in a matrix with several closed sets.

    Only the largest weakly connected component is considered. Its largest closed set is kept with the states that reach
    no other, unless as many states lead to competing closed sets: then absorption is what it models, and all are kept.
    """
    adjacency = generator.off_diagonal
    in_component = _select_largest_group(find_strong_components(adjacency + adjacency.T)[1])
    closed_sets = np.where(in_component, generator.closed_sets, -1)
    in_largest_set = _select_largest_group(closed_sets)
    reaches_others = find_reaching_states(adjacency, (closed_sets >= 0) & ~in_largest_set)
    if np.count_nonzero(reaches_others & (closed_sets < 0)) >= np.count_nonzero(in_largest_set):
        return in_component
    return in_component & ~reaches_others


def _select_largest_group(groups: Array) -> Array:
    """Return the mask of the most frequent nonnegative value in `groups`; in a tie, of the one that occurs first."""
    sizes = np.bincount(groups[groups >= 0])
    return groups == groups[np.argmax((groups >= 0) & (sizes[groups] == sizes.max()))]


def _describe_transient_states(generator: GeneratorMatrix, labels: Array) -> list[Note]:
    is_transient, set_count = generator.closed_sets < 0, generator.closed_sets.max() + 1
    if not is_transient.any():
        return []
    if set_count > 1:
        message = (
            f"Kept {set_count:,} competing closed sets, with {_describe_states(labels[~is_transient], 'in all')}."
            " There is no single equilibrium: the populations are those reached from a uniform initial distribution."
        )
        return [Note("competing_closed_sets", message, Severity.WARNING)]
    if np.count_nonzero(~is_transient) == 1:
        message = f"State {labels[~is_transient][0]} is absorbing: at equilibrium it holds the whole population."
        return [Note("absorbing_state", message, Severity.WARNING)]
    states = _describe_states(labels[is_transient], "with no way back")
    return [Note("transient_states", f"Kept {states}: transient, and so empty at equilibrium.", Severity.WARNING)]


def _describe_states(labels: Array, qualifier: str) -> str:
    return f"{format_count(len(labels), 'state')} {qualifier} ({summarize_labels(labels, 8)})"
