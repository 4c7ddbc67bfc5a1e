"""Conversion to and from deeptime. Its objects and their pickles have the same attributes, so they share a reader."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.core.arrays import Array, is_sparse
from engine.core.errors import InputError
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.io.imported_models import (
    HIDDEN_STATES_NOTE,
    SAMPLES_OMITTED_NOTE,
    build_model_dataset,
    describe_count_scaling,
    import_counts,
    import_model,
)
from engine.io.request import ReadRequest, to_name
from engine.models.counts import Counts
from engine.models.markov_model import ModelLike, as_model

if TYPE_CHECKING:
    from deeptime.markov.msm import MarkovStateModel

type DeeptimeModel = MarkovStateModel  # evaluated lazily, so `inspect.signature` works without importing deeptime


def from_deeptime(content: object, model: str | int | None = None) -> Dataset:
    """Convert a deeptime object to a dataset.

    Parameters
    ----------
    content : object
        A Markov state model, a collection of them, a count model, a Bayesian posterior, a hidden Markov model (whose
        hidden chain is read), or a fitted estimator of one of these.
    model : str or int, optional
        The connected set of a collection, "0" being the largest. By default it is the selected one.

    Returns
    -------
    Dataset
        With whichever of `model`, `counts` and `samples` the object has, and its `lag` in frames. The state labels
        are deeptime's state symbols.

    Examples
    --------
    >>> import engine
    >>> model = engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]], lag=5)
    >>> engine.from_deeptime(engine.to_deeptime(model)).lag
    5
    """
    request = ReadRequest(model=None if model is None else to_name(model, "`model`"))
    return replace(_read_object(content, request), name="deeptime model")


def to_deeptime(model: ModelLike) -> DeeptimeModel:
    """Convert a model to deeptime, which must be installed.

    Parameters
    ----------
    model : MarkovModel
        The model to convert. A transition matrix, or a dataset that has a model, is accepted as a model.

    Returns
    -------
    deeptime.markov.msm.MarkovStateModel
        With the same transition matrix, stationary distribution, lag in frames and counts. deeptime's state symbols
        are integers and belong to its count model: named states are numbered in order, and a model without counts
        loses its labels.

    Examples
    --------
    >>> import engine
    >>> engine.to_deeptime(engine.MarkovModel([[0.9, 0.1], [0.2, 0.8]], lag=5)).lagtime
    5
    """
    model = as_model(model)
    try:
        from deeptime.markov import TransitionCountModel
        from deeptime.markov.msm import MarkovStateModel
    except ImportError:
        raise InputError("Converting a model to deeptime needs that package: pip install deeptime.") from None

    count_model = None
    if model.counts:
        symbols = model.labels if model.labels.dtype.kind in "iu" else np.arange(model.n_states)
        count_model = TransitionCountModel(
            _to_deeptime_matrix(model.counts.matrix),
            "sliding",
            model.lag,
            state_symbols=symbols,
            count_matrix_full=_build_full_count_matrix(model.counts, symbols),
        )
    return MarkovStateModel(
        _to_deeptime_matrix(model.transitions),
        stationary_distribution=model.stationary,
        reversible=model.reversible,
        count_model=count_model,
        lagtime=None if count_model else model.lag,
    )


def is_deeptime_model(content: Any) -> bool:
    """Return whether `content` is a deeptime Markov model, or an estimator that has been fitted to one."""
    attributes = ("_transition_matrix", "_count_matrix", "_prior", "_transition_model")
    return any(hasattr(source, name) for source in (content, getattr(content, "_model", None)) for name in attributes)


def _read_object(content: Any, request: ReadRequest) -> Dataset:
    if getattr(content, "_model", None) is not None:
        content = content._model
    if hasattr(content, "_count_matrix"):
        counts = _read_counts(content)
        return Dataset("", counts=counts, lag=counts.lag, notes=_describe_counting_mode(content))
    if hasattr(content, "_prior") and hasattr(content._prior, "_transition_matrix"):
        return _read_posterior(content)
    if hasattr(hidden := getattr(content, "_prior", content), "_transition_model"):
        return _read_hidden_model(hidden._transition_model, has_samples=hidden is not content)
    if hasattr(content, "_transition_matrix"):
        return _read_markov_model(content, request)
    raise InputError(
        f"A {type(content).__name__} is not a deeptime Markov model, count model or posterior, nor a fitted estimator"
        " of one."
    )


def _read_markov_model(source: Any, request: ReadRequest) -> Dataset:
    matrix, count_model = source._transition_matrix, source._count_model
    matrices = getattr(source, "_transition_matrices", ())
    names = tuple(map(str, range(len(matrices)))) if len(matrices) > 1 else ()
    notes: tuple[Note, ...] = ()
    if names:
        index = int(request.choose_model(names, default=str(source._current_model)))
        matrix, count_model = matrices[index], source._count_models[index]
        message = f"It holds models of {len(matrices):,} connected sets, numbered from 0, and this is set {index}."
        notes = (Note("model_selected", message),)
    if count_model is None:
        lag = getattr(source, "_lagtime", None)
        return build_model_dataset(import_model(matrix, None, int(lag or 1)), lag=int(lag) if lag else None)
    counts = _read_counts(count_model)
    histogram = count_model._state_histogram_full
    visited, frame_counts = ((), None) if histogram is None else (np.flatnonzero(histogram), histogram[histogram > 0])
    model = import_model(matrix, _get_symbols(count_model), counts.lag, counts, visited, frame_counts)
    return build_model_dataset(model, alternatives=names, notes=notes + _describe_counting_mode(count_model))


def _read_posterior(source: Any) -> Dataset:
    dataset = _read_markov_model(source._prior, ReadRequest())
    prior = dataset.model
    assert prior is not None
    matrices = (sample._transition_matrix for sample in source._samples)
    samples = tuple(import_model(matrix, prior.labels, prior.lag, prior.counts) for matrix in matrices)
    return replace(dataset, samples=samples)


def _read_hidden_model(source: Any, has_samples: bool) -> Dataset:
    """Read the hidden chain without its counts, which are expectations and would understate the uncertainty."""
    lag = int(source._count_model._lag if source._count_model else source._lagtime or 1)
    notes = (HIDDEN_STATES_NOTE, SAMPLES_OMITTED_NOTE) if has_samples else (HIDDEN_STATES_NOTE,)
    return build_model_dataset(import_model(source._transition_matrix, None, lag), notes=notes)


def _read_counts(count_model: Any) -> Counts:
    lag = int(count_model._lag)
    matrix = count_model._count_matrix * (1 if _is_sliding(count_model) else lag)
    return import_counts(matrix, _get_symbols(count_model), lag, count_model._state_histogram)


def _get_symbols(count_model: Any) -> Any:
    return getattr(count_model, "_states_manager", count_model)._state_symbols


def _is_sliding(count_model: Any) -> bool:
    return count_model._counting_mode in (None, "sliding")


def _describe_counting_mode(count_model: Any) -> tuple[Note, ...]:
    return () if _is_sliding(count_model) else describe_count_scaling(count_model._counting_mode, count_model._lag)


def _to_deeptime_matrix(matrix: Any) -> Any:
    from scipy.sparse import csr_matrix

    return csr_matrix(matrix, copy=True) if is_sparse(matrix) else matrix.copy()


def _build_full_count_matrix(counts: Counts, symbols: Array) -> Any:
    """Return the counts indexed by state symbol, as deeptime's full count matrix is."""
    from scipy.sparse import coo_matrix, csr_matrix

    entries, size = coo_matrix(counts.matrix), int(symbols.max()) + 1
    return csr_matrix((entries.data, (symbols[entries.row], symbols[entries.col])), (size, size))
