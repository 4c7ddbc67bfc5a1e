"""The largest strongly connected set of states, on which a model can be estimated."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from engine.core.arrays import Array, to_sparse
from engine.core.errors import InputError
from engine.core.labels import summarize_labels
from engine.core.notes import Note, Severity
from engine.linalg.graph import find_strong_components
from engine.models.counts import Counts, describe_dropped_fraction

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class ConnectedCounts:
    counts: Counts
    sparse_matrix: csr_array  # `counts.matrix` as CSR
    dropped_labels: Array
    notes: tuple[Note, ...]


def select_largest_connected_set(counts: Counts) -> ConnectedCounts:
    """Return the counts in the component with the most states, then the most counts, then the earliest label."""
    sparse = to_sparse(counts.matrix)
    component_count, components = find_strong_components(sparse)
    if component_count == 1 and sparse.data.any():
        return ConnectedCounts(counts, sparse, counts.labels[:0], ())
    entries = sparse.tocoo()
    is_internal = components[entries.row] == components[entries.col]
    sizes = np.bincount(components)
    totals = np.bincount(components[entries.row[is_internal]], entries.data[is_internal], component_count)
    largest = np.lexsort((np.unique(components, return_index=True)[1], -totals, -sizes))[0]
    if totals[largest] == 0:
        raise InputError(f"No state is ever returned to at a lag of {counts.lag:,}, so no model can be estimated.")
    is_kept = components == largest
    notes = [_describe_dropped_states(counts, is_kept)]
    is_tied = (sizes == sizes[largest]) & (totals > 0)
    if is_tied.sum() > 1:
        rule = "the earliest label" if (totals[is_tied] == totals[largest]).sum() > 1 else "the most counts"
        message = f"There is a tie: {is_tied.sum():,} connected sets are equally large. The one with {rule} is kept."
        notes.append(Note("connected_set_tie", message, Severity.WARNING))
    kept = counts.select_states(np.flatnonzero(is_kept))
    return ConnectedCounts(kept, to_sparse(kept.matrix), counts.labels[~is_kept], tuple(notes))


def _describe_dropped_states(counts: Counts, is_kept: Array) -> Note:
    message = (
        f"Dropped {(~is_kept).sum():,} of {len(is_kept):,} states, with {describe_dropped_fraction(counts, is_kept)},"
        f" as outside the largest connected set: {summarize_labels(counts.labels[~is_kept], limit=8)}."
    )
    return Note("dropped_disconnected_states", message, Severity.WARNING)
