"""The model file: an .npz of plain arrays and one JSON header that refers to them. docs/model-file.md specifies it.

This module converts between a dataset and those arrays. The header may have been edited, so it is fully validated.
"""

import json
import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct, ValidationError, convert, structs

from engine.core.arrays import Array, is_sparse, to_sparse
from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.core.units import Duration
from engine.data.dataset import Dataset, Features
from engine.data.origins import Origin
from engine.data.recipes import FeatureRecipe, decode_state_recipe, to_record
from engine.estimation.estimator import Estimator, UnavailableEstimator
from engine.estimation.msm import MSMEstimator
from engine.estimation.registry import ESTIMATORS, create_estimator, get_estimator_name
from engine.io.input_paths import MODEL_VERSION_KEY
from engine.io.limits import check_nesting_depth
from engine.io.model_file_migrations import FORMAT_VERSION, migrate_header
from engine.io.stored_arrays import build_sparse_matrix
from engine.models.counts import Counts
from engine.models.markov_model import MarkovModel
from engine.toys.catalog import decode_toy

_CSR_PARTS = ("data", "indices", "indptr", "shape")
_MAX_EXACT_INTEGER = 2**53
_LAG_RANGE = Meta(gt=0, lt=_MAX_EXACT_INTEGER)

type _Lag = Annotated[int, _LAG_RANGE] | Annotated[float, _LAG_RANGE]


class _StoredCounts(Struct):
    matrix: Any  # dense or CSR
    labels: Array
    lag: _Lag
    frames: Array | None


class _StoredModel(Struct):
    transitions: Any  # dense or CSR
    labels: Array
    lag: _Lag
    counts: _StoredCounts | None
    stationary: Array | None
    reversible: bool | None
    dropped_labels: Array
    notes: tuple[str, ...]
    is_edited: bool = False


class _StoredRecipes(Struct):
    features: FeatureRecipe | None = None
    states: dict[str, Any] | None = None  # validated by `decode_state_recipe`


class _NoteDetails(Struct):
    code: str
    severity: Severity


class _Header(Struct):
    """The schema of the header, with its array references resolved."""

    model: _StoredModel | None
    counts: _StoredCounts | None
    samples: tuple[_StoredModel, ...]
    trajectories: tuple[Array, ...]
    state_names: tuple[str, ...] | None
    features: Features | None
    origins: tuple[Origin, ...]
    toy: dict[str, Any] | None  # validated by `decode_toy`
    lag: _Lag | None
    dt: Duration | None
    recipe: _StoredRecipes
    session: dict[str, Any]  # validated by the interface that saved it
    notes: tuple[str, ...]
    note_details: dict[str, _NoteDetails]  # by message, for the notes of the dataset and of its models
    estimator: str | None = None  # None for the MSMEstimator


def encode_model_file(dataset: Dataset) -> dict[str, Array]:
    """Return the members of the model file of `dataset`, by name. Its arrays are not copied."""
    models = [*filter(None, [dataset.model]), *dataset.samples]
    notes = [*dataset.notes, *(note for model in models for note in model.notes)]
    header = _Header(
        model=_encode_model(dataset.model, include_stationary=True) if dataset.model else None,
        counts=_encode_counts(dataset.counts),
        samples=tuple(_encode_model(sample, include_stationary=False) for sample in dataset.samples),
        trajectories=dataset.trajectories,
        state_names=dataset.state_names,
        features=dataset.features,
        origins=dataset.origins,
        toy=dataset.toy.to_record() if dataset.toy else None,
        lag=dataset.lag,
        dt=dataset.dt,
        recipe=_StoredRecipes(dataset.feature_recipe, to_record(dataset.state_recipe)),
        session=dict(dataset.session),
        notes=dataset.notes,
        note_details={note: _NoteDetails(note.code, note.severity) for note in notes if isinstance(note, Note)},
        estimator=_encode_estimator((dataset.model and dataset.model.estimator) or dataset.estimator),
    )
    extractor = _ArrayExtractor()
    text = json.dumps(extractor.extract_arrays(to_record(header)), indent=1)
    return {MODEL_VERSION_KEY: np.array(FORMAT_VERSION), "header": np.array(text.encode()), **extractor.arrays}


def decode_model_file(arrays: Mapping[str, Array]) -> Dataset:
    """Return the dataset in the members of a model file of any version up to the current one."""
    if (version := int(arrays[MODEL_VERSION_KEY])) > FORMAT_VERSION:
        raise InputError(
            f"The model file has format version {version}, and this msmtui reads up to version {FORMAT_VERSION}."
            " Upgrade msmtui to open it."
        )
    record = _resolve_references(json.loads(arrays["header"].item()), arrays)
    migrate_header(record, version)
    try:
        header = convert(record, _Header)
        state_recipe = decode_state_recipe(header.recipe.states) if header.recipe.states else None
    except ValidationError as error:
        raise InputError(f"The header is corrupt: {str(error).replace('`', "'")}.") from None
    estimator = _decode_estimator(header)
    dataset = Dataset(
        "",
        features=header.features,
        trajectories=header.trajectories,
        state_names=header.state_names,
        origins=header.origins,
        counts=_decode_counts(header.counts),
        model=_decode_model(header.model, header, estimator) if header.model else None,
        samples=tuple(_decode_model(sample, header) for sample in header.samples),
        toy=None if header.toy is None else decode_toy(header.toy),
        lag=header.lag,  # type: ignore[arg-type]  # A model that a script built may have a fractional lag.
        dt=header.dt,
        feature_recipe=header.recipe.features,
        state_recipe=state_recipe,
        session=header.session,
        notes=_decode_notes(header.notes, header),
        estimator=estimator,
    )
    for key, is_consistent in _iter_consistency_checks(dataset):
        if not is_consistent:
            raise InputError(f"The header is corrupt: '{key}' is inconsistent with the rest of the file.")
    return dataset


def _encode_estimator(estimator: object) -> str | None:
    """Return the registered name that recreates `estimator`, or else its repr, which only error messages use."""
    if not isinstance(estimator, Estimator) or type(estimator) is MSMEstimator:
        return None
    if isinstance(estimator, UnavailableEstimator):
        return estimator.name
    name = get_estimator_name(estimator)
    return name if name in ESTIMATORS and create_estimator(name, estimator.lag) == estimator else repr(estimator)


def _decode_estimator(header: _Header) -> Estimator | None:
    """Only a registered name is resolved, so a file cannot cause the import of any other module."""
    if (name := header.estimator) is None:
        return None
    lag = math.ceil(header.model.lag if header.model else header.lag or 1)
    return create_estimator(name, lag) if name in ESTIMATORS else UnavailableEstimator(name=name, lag=lag)


def _encode_counts(counts: Counts | None) -> _StoredCounts | None:
    return _StoredCounts(counts.matrix, counts.labels, counts.lag, counts.frames) if counts else None


def _decode_counts(stored: _StoredCounts | None) -> Counts | None:
    return Counts(**structs.asdict(stored)) if stored else None


def _encode_model(model: MarkovModel, include_stationary: bool) -> _StoredModel:
    return _StoredModel(
        transitions=model.transitions,
        labels=model.labels,
        lag=model.lag,
        counts=_encode_counts(model.counts),
        stationary=model.stationary if include_stationary else None,
        reversible=model.reversible if include_stationary else None,
        dropped_labels=model.dropped_labels,
        notes=model.notes,
        is_edited=model.is_edited,
    )


def _decode_model(stored: _StoredModel, header: _Header, estimator: Estimator | None = None) -> MarkovModel:
    model = MarkovModel(
        stored.transitions,
        stored.labels,
        stored.lag,
        counts=_decode_counts(stored.counts),
        stationary=stored.stationary,
        reversible=stored.reversible,
        dropped_labels=stored.dropped_labels,
        notes=_decode_notes(stored.notes, header),
        estimator=estimator,
        avoid_jit=True,
    )
    model.is_edited = stored.is_edited
    return model


def _decode_notes(messages: tuple[str, ...], header: _Header) -> tuple[Note, ...]:
    """Return the messages as notes. Those of a file before version 3 have the code "saved_note"."""
    details = (header.note_details.get(message, _NoteDetails("saved_note", Severity.INFO)) for message in messages)
    return tuple(Note(detail.code, message, detail.severity) for message, detail in zip(messages, details, strict=True))


class _ArrayExtractor:
    """Replaces the arrays in a record by references. Each is stored once, under the path of its first occurrence."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self._references_by_id: dict[int, dict[str, str]] = {}

    def extract_arrays(self, value: Any, *path: object) -> Any:
        if isinstance(value, dict):
            return {key: self.extract_arrays(item, *path, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.extract_arrays(item, *path, index) for index, item in enumerate(value)]
        if isinstance(value, np.ndarray) or is_sparse(value):
            if id(value) not in self._references_by_id:
                self._references_by_id[id(value)] = self._store_array(value, "/".join(map(str, path)))
            return self._references_by_id[id(value)]
        return value.item() if isinstance(value, np.generic) else value

    def _store_array(self, value: Any, name: str) -> dict[str, str]:
        if is_sparse(value):
            matrix = to_sparse(value)
            self.arrays |= {f"{name}/{part}": np.asarray(getattr(matrix, part)) for part in _CSR_PARTS}
            return {"$csr": name}
        self.arrays[name] = value.astype(str) if value.dtype.hasobject else value
        return {"$array": name}


def _resolve_references(value: Any, arrays: Mapping[str, Array], depth: int = 0) -> Any:
    check_nesting_depth(depth)
    match value:
        case {"$array": name}:
            return arrays[name]
        case {"$csr": name}:
            return build_sparse_matrix("csr", {part: arrays[f"{name}/{part}"] for part in _CSR_PARTS})
        case dict():
            return {key: _resolve_references(item, arrays, depth + 1) for key, item in value.items()}
        case list():
            return [_resolve_references(item, arrays, depth + 1) for item in value]
    return value


def _iter_consistency_checks(dataset: Dataset) -> Iterator[tuple[str, bool]]:
    """Yield header keys, each with whether it meets a constraint that the schema cannot express."""
    runs, features, names = dataset.trajectories, dataset.features, dataset.state_names
    yield "model", bool(runs or features or dataset.model or dataset.counts or dataset.toy)
    yield "model", dataset.model is None or _is_valid_model(dataset.model)
    yield "samples", all(map(_is_valid_model, dataset.samples))
    yield "counts", dataset.counts is None or _is_valid_counts(dataset.counts)
    yield "trajectories", all(run.ndim == 1 and run.dtype.kind in "iu" for run in runs)
    yield "state_names", names is None or all(run.max(initial=-1) < len(names) for run in runs)
    yield "features", features is None or _is_valid_features(features)
    yield "features", not (features and runs) or list(map(len, features.arrays)) == list(map(len, runs))
    yield "origins", len(dataset.origins) in (0, len(dataset.frame_arrays))
    yield "origins", all(map(_is_valid_origin, dataset.origins))
    yield "dt", dataset.dt is None or 0 < dataset.dt.value < math.inf


def _is_valid_model(model: MarkovModel) -> bool:
    counts = model.counts
    has_valid_counts = counts is None or (_is_valid_counts(counts) and len(counts.labels) == model.n_states)
    return has_valid_counts and model.dropped_labels.ndim == 1


def _is_valid_counts(counts: Counts) -> bool:
    (size,) = counts.labels.shape
    return counts.matrix.shape == (size, size) and (counts.frames is None or counts.frames.size == size)


def _is_valid_features(features: Features) -> bool:
    column_counts = {array.shape[1] for array in features.arrays} | {len(features.names), len(features.periods)}
    return len(column_counts) == 1 and all(0 <= period < _MAX_EXACT_INTEGER for period in features.periods)


def _is_valid_origin(origin: Origin) -> bool:
    segments = origin.segments
    return (
        math.isfinite(origin.start_ps or 0)
        and all(0 <= segment.first < _MAX_EXACT_INTEGER and 0 < segment.stride < 2**31 for segment in segments)
        and all(earlier.start < later.start < _MAX_EXACT_INTEGER for earlier, later in pairwise(segments))
    )
