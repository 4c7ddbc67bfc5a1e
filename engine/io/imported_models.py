"""Conversion of the matrices that another tool estimated to counts and models, for the readers of those tools."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from engine.core.arrays import Array, normalize_rows, sum_rows
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.labels import Label, summarize_labels
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.io.inference.matrices import EXACT_SUM_TOLERANCE, find_common_total, validate_matrix
from engine.models.counts import Counts, format_masked_percentage
from engine.models.markov_model import MarkovModel
from engine.models.matrix_import import import_transition_matrix

HIDDEN_STATES_NOTE = Note("hidden_markov_states", "Its states are those of a hidden Markov model.")
SAMPLES_OMITTED_NOTE = Note("posterior_samples_omitted", "Its posterior samples were left out.")


def import_counts(array: Any, labels: Array | Sequence[Label] | None, lag: int, frames: Array | None = None) -> Counts:
    """Return validated counts. `frames`, the frame count of each state, is kept only if it matches their order."""
    matrix, sorted_labels = validate_matrix(array, labels)
    is_sorted = labels is None or np.array_equal(labels, sorted_labels)
    has_frames = is_sorted and frames is not None and frames.shape == sorted_labels.shape
    return Counts(matrix, sorted_labels, lag, frames if has_frames else None)


def import_model(
    array: Any,
    labels: Array | Sequence[Label] | None,
    lag: int,
    counts: Counts | None = None,
    visited_labels: Array | Sequence[Label] = (),
    visited_frame_counts: Array | None = None,
) -> MarkovModel:
    """Return the model of a saved transition matrix and its counts.

    `visited_labels` are the labels in the tool's input data, and `visited_frame_counts` their numbers of frames.
    Those that the model lacks become its dropped labels.
    """
    matrix, labels = validate_matrix(array, labels)
    if find_common_total(sum_rows(matrix)) != 1:
        raise InputError("The rows of the saved transition matrix do not sum to 1.")
    if lag < 1:
        raise InputError(f"The saved lag must be at least 1, not {lag}.")
    if counts and not np.array_equal(counts.labels, labels):
        raise InputError("The saved transition matrix and counts have different states.")
    model = import_transition_matrix(normalize_rows(matrix, EXACT_SUM_TOLERANCE), labels, lag, counts)
    if not len(visited_labels) or (is_kept := np.isin(visited_labels, labels)).all():
        return model
    dropped = np.asarray(visited_labels)[~is_kept].tolist()
    message = f"The saved model leaves out {format_count(len(dropped), 'state')} of its data"
    if visited_frame_counts is not None:
        message += f", with {format_masked_percentage(visited_frame_counts, ~is_kept)} of the frames"
    return MarkovModel(
        model.transitions,
        model.labels,
        lag,
        counts=model.counts,
        dropped_labels=sorted([*dropped, *model.dropped_labels.tolist()]),
        notes=(Note("saved_model_omits_states", f"{message}: {summarize_labels(dropped, 8)}."), *model.notes),
        avoid_jit=True,
    )


def describe_count_scaling(mode: str, lag: int) -> tuple[Note, ...]:
    """Return a note that counts of another `mode` were multiplied by `lag`.

    `Counts` are sliding-window counts, which the posterior divides by the lag, so independent counts are scaled up.
    """
    message = f"Its {mode} counts were multiplied by the lag, to weigh as much as sliding counts."
    return (Note("counts_scaled_by_lag", message),) if lag > 1 else ()


def build_model_dataset(model: MarkovModel, **fields: Any) -> Dataset:
    """Return the dataset of `model`, with its counts and lag unless `fields` override them."""
    return replace(Dataset("", model=model, counts=model.counts, lag=model.lag), **fields)
