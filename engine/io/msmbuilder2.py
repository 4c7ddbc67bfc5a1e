"""The reader of MSMBuilder 2's data directory. It saves no lag, so that is recovered from the assignments."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.arrays import Array, sum_rows
from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.data.dataset import Dataset
from engine.estimation.counting import count_transitions
from engine.io.errors import prefix_errors
from engine.io.imported_models import build_model_dataset, import_counts, import_model
from engine.io.inference.trajectories import get_integer_column
from engine.io.input_paths import MSMBUILDER2_MATRIX_FILE
from engine.io.matrix_market import parse_matrix_market
from engine.io.request import ReadRequest
from engine.io.runs.pooling import with_source
from engine.io.text.reader import read_text
from engine.models.counts import Counts

_NO_LAG = "MSMBuilder 2 saves no lag"
_ORIGINAL_ASSIGNMENTS_FILE = "Assignments.h5"
_MAPPED_ASSIGNMENTS_FILE = "Assignments.Fixed.h5"  # holds row indices of the matrices
_DIAGONAL_TOLERANCE = 0.01  # admits an MLE that stopped early
_MAX_CANDIDATE_LAGS = 20


def read_msmbuilder2_directory(directory: Path, request: ReadRequest) -> Dataset:
    request.reject_kind()
    with prefix_errors(MSMBUILDER2_MATRIX_FILE):
        transitions = parse_matrix_market(directory / MSMBUILDER2_MATRIX_FILE)
    state_count = transitions.shape[0]
    mapping = _read_mapping(directory, state_count)
    mapped_states = np.flatnonzero(mapping >= 0)
    notes = []
    if len(mapped_states) > state_count:
        labels, visited_labels = np.arange(state_count), np.arange(0)
        message = (
            f"Mapping.dat lumps {len(mapped_states):,} of {len(mapping):,} microstates into {state_count:,} states,"
            f" which are numbered by their rows in {MSMBUILDER2_MATRIX_FILE}."
        )
        notes.append(Note("saved_model_is_lumped", message))
    else:
        labels, visited_labels = mapped_states[np.argsort(mapping[mapped_states])], np.arange(len(mapping))
    counts = _read_counts(directory, labels)
    frame_count = 0
    for frames in _iter_assignments(directory, mapping, labels):
        frame_count = sum(map(len, frames.trajectories))
        if counts and (lag := _find_lag(frames.trajectories, counts, transitions.diagonal()[np.argsort(labels)])):
            model = import_model(transitions, labels, lag, replace(counts, lag=lag), visited_labels)
            message = f"{_NO_LAG}. It is taken as {lag}, at which the assignments reproduce the saved matrices."
            dataset = build_model_dataset(model, trajectories=frames.trajectories, origins=frames.origins)
            return dataset.with_notes(*notes, Note("lag_recovered", message))
    notes.append(Note("lag_unknown", f"{_NO_LAG}: give the one that it was built at as `lag`.", Severity.WARNING))
    if frame_count:
        message = (
            f"Its assignments, of {frame_count:,} frames, were left out: no single lag makes them reproduce the saved"
            " counts. They open on their own."
        )
        notes.append(Note("assignments_omitted", message))
    model = import_model(transitions, labels, 1, counts, visited_labels)
    return build_model_dataset(model, lag=None, notes=tuple(notes))


def _read_mapping(directory: Path, state_count: int) -> Array:
    """Return the matrix row of each original state, or −1. Several states share a row in a macrostate model."""
    if not (path := directory / "Mapping.dat").exists():
        return np.arange(state_count)
    with prefix_errors(path.name):
        mapping = get_integer_column(read_text(path, ReadRequest("states")))
        if not np.array_equal(np.unique(mapping[mapping >= 0]), np.arange(state_count)):
            raise InputError(
                f"The values are not the row indices 0 to {state_count - 1:,} of {MSMBUILDER2_MATRIX_FILE}."
            )
    return mapping


def _read_counts(directory: Path, labels: Array) -> Counts | None:
    if not (path := directory / "tCounts.mtx").exists():
        return None
    with prefix_errors(path.name):
        return import_counts(parse_matrix_market(path), labels, lag=1)


def _iter_assignments(directory: Path, mapping: Array, labels: Array) -> Iterator[Dataset]:
    """Yield each assignments file, converted to the model's labels. Trimmed states keep their numbers."""
    is_lumped = np.count_nonzero(mapping >= 0) > len(labels)
    original_labels = mapping if is_lumped else np.arange(len(mapping))
    for name, labels_by_state in ((_ORIGINAL_ASSIGNMENTS_FILE, original_labels), (_MAPPED_ASSIGNMENTS_FILE, labels)):
        if not (path := directory / name).exists():
            continue
        from engine.io.hdf5 import read_hdf5

        with prefix_errors(name):
            frames = with_source(read_hdf5(path, ReadRequest("states")), str(path.absolute()))
        # A state beyond the table gets a label that no row has, so that its counts do not match.
        table = np.append(labels_by_state, len(mapping)).astype(np.int32)
        runs = (np.where(run < 0, -1, table.take(run, mode="clip")) for run in frames.trajectories)
        yield replace(frames, trajectories=tuple(runs))


def _find_lag(trajectories: Sequence[Array], counts: Counts, self_probabilities: Array) -> int | None:
    """Return the only lag at which `trajectories` give the total of `counts` and the transition matrix's diagonal.

    Every estimator of MSMBuilder 2 preserves the total of the sliding counts.
    """
    masks = [np.isin(labels, counts.labels) for labels in trajectories]
    total = counts.matrix.sum()
    candidates = np.flatnonzero(np.abs(_count_pairs_by_lag(masks) - total) < max(0.5, 1e-7 * total))
    if not 0 < len(candidates) <= _MAX_CANDIDATE_LAGS:
        return None
    runs = [np.where(mask, labels, -1) for mask, labels in zip(masks, trajectories, strict=True)]
    lags = [lag for lag in candidates.tolist() if lag and _has_diagonal(runs, lag, counts.labels, self_probabilities)]
    return lags[0] if len(lags) == 1 else None


def _count_pairs_by_lag(masks: Sequence[Array]) -> Array:
    """Return, for each lag from 0, the number of frame pairs that are both True: the summed autocorrelation."""
    pair_counts = np.zeros(max(map(len, masks)))
    for mask in masks:
        length = len(mask)
        if mask.all():
            pair_counts[:length] += np.arange(length, 0, -1)
        else:
            size = 1 << (2 * length).bit_length()
            pair_counts[:length] += np.rint(np.fft.irfft(np.abs(np.fft.rfft(mask, size)) ** 2, size)[:length])
    return pair_counts


def _has_diagonal(runs: Sequence[Array], lag: int, labels: Array, self_probabilities: Array) -> bool:
    """Return whether T_ii is C_ii over the row sum of the counts at `lag`, or of their symmetric part."""
    counts = count_transitions(list(runs), lag)
    if not np.array_equal(counts.labels, labels):
        return False
    matrix: Any = counts.matrix
    outflow, inflow = sum_rows(matrix), sum_rows(matrix.T)
    return any(
        (np.abs(matrix.diagonal() - self_probabilities * totals) <= _DIAGONAL_TOLERANCE * totals).all()
        for totals in (outflow, (outflow + inflow) / 2)
    )
