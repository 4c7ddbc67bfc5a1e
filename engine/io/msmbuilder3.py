"""The reader of MSMBuilder 3's pickled estimators."""

from dataclasses import replace
from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.data.dataset import Dataset
from engine.estimation.msm import estimate
from engine.io.imported_models import (
    SAMPLES_OMITTED_NOTE,
    build_model_dataset,
    describe_count_scaling,
    import_counts,
    import_model,
)
from engine.io.inference.matrices import has_integer_values
from engine.models.counts import Counts


def read_msmbuilder3_estimator(source: Any) -> Dataset:
    """Read a discrete-time, continuous-time, lumping or Bayesian estimator."""
    lag = int(getattr(source, "lag_time", 1))
    labels = _get_labels(getattr(source, "mapping_", None))
    count_matrix = getattr(source, "countsmat_", None)
    counts = None if count_matrix is None else import_counts(count_matrix * lag, labels, lag)
    notes = [*(describe_count_scaling("lag-divided", lag) if counts else ()), *_describe_omissions(source, labels)]
    if (rates := getattr(source, "ratemat_", None)) is not None:
        from scipy.linalg import expm

        # Its transmat_ is exp(K), for one frame at any lag. Rounding can leave entries just below 0.
        transitions = expm(lag * rates)
        transitions[(transitions < 0) & (transitions > -1e-12)] = 0
        message = f"The transition matrix is exp(K × {lag}), from the saved rate matrix K."
        notes.append(Note("transitions_from_rates", message))
    elif (transitions := getattr(source, "transmat_", None)) is None:
        if counts is None:
            raise InputError("The estimator was saved before it was fitted.")
        return _read_posterior(source, counts, labels).with_notes(*notes)
    return build_model_dataset(import_model(transitions, labels, lag, counts), notes=tuple(notes))


def _read_posterior(source: Any, counts: Counts, labels: Array | None) -> Dataset:
    """Read a Bayesian estimator, which saves counts and samples but no point estimate."""
    model = estimate(counts, reversible=bool(getattr(source, "reversible", True)))
    message = "It saves no point estimate, so the model is the maximum-likelihood estimate from its counts."
    note = Note("point_estimate_computed", message)
    matrices = getattr(source, "all_transmats_", None)
    if matrices is None or model.dropped_labels.size:
        return replace(build_model_dataset(model), counts=counts).with_notes(note, SAMPLES_OMITTED_NOTE)
    samples = tuple(import_model(matrix, labels, counts.lag, counts) for matrix in matrices)
    return build_model_dataset(model, samples=samples, notes=(note,))


def _get_labels(mapping: dict[Any, int] | None) -> Array | None:
    """Return the label of each row. Trajectories that mark gaps with NaN give float labels, which become integers."""
    if not mapping:
        return None
    labels = np.array(sorted(mapping, key=mapping.__getitem__))
    return labels.astype(np.int64) if labels.dtype.kind == "f" and has_integer_values(labels) else labels


def _describe_omissions(source: Any, labels: Array | None) -> list[Note]:
    notes = []
    if (retained_percent := getattr(source, "percent_retained_", None)) is not None and retained_percent < 100 - 1e-9:
        message = f"MSMBuilder's ergodic trimming left out states with {100 - retained_percent:.3g}% of the counts."
        notes.append(Note("saved_model_omits_states", message))
    if labels is not None and labels.dtype.kind == "i" and labels.min() < 0:
        message = f"MSMBuilder counted the label {labels.min()} as a state, not as a gap, so it is in the model."
        notes.append(Note("negative_label_is_state", message, Severity.WARNING))
    if (macrostates := getattr(source, "microstate_mapping_", None)) is not None:
        message = f"This is its microstate model. Its {len(np.unique(macrostates)):,} macrostates were left out."
        notes.append(Note("saved_macrostates_omitted", message))
    return notes
