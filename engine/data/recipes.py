"""Recipes: how the features and states of a dataset were computed, so that new data can be processed identically.

The field names, or their `name=` overrides, are the keys in the model file and must not change.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from msgspec import Struct, convert, field, structs

from engine.core.arrays import Array

_UNSTORED_TAG = "$type"  # discriminates a union whose stored members differ only in their keys


class FileFingerprint(Struct, frozen=True):
    """Identifies a source file after it has moved or grown."""

    file: str
    size: int  # in bytes
    digest: str
    frame_count: int | None = field(default=None, name="frames")  # None for a topology


class FeatureRecipe(Struct, frozen=True, eq=False):
    """How features were computed from MD trajectories."""

    kind: str
    selection: str = field(name="select")
    topology: FileFingerprint = field(name="top")
    version: int | None = None  # None: prmtop residues are numbered from 0, and molecules were not made whole
    reference: Array | None = None  # (atoms, 3): the structure that positions are aligned to
    files: tuple[FileFingerprint, ...] = ()  # the trajectories


class SavedProjection(Struct, frozen=True, eq=False):
    """A linear projection: coordinates are (Cartesian features − mean) @ components."""

    mean: Array
    components: Array  # (Cartesian features, coordinates)
    eigenvalues: Array
    lag: int = 0


class LinearCoordinates(Struct, frozen=True, eq=False, tag_field=_UNSTORED_TAG, tag="linear"):
    """tICA, RMA or PCA coordinates."""

    projection: SavedProjection = field(name="linear")
    scales: Array | None = None  # a factor for each Cartesian feature


class DiffusionCoordinates(Struct, frozen=True, eq=False, tag_field=_UNSTORED_TAG, tag="diffusion"):
    """A diffusion map, with the frames that its Nyström extension needs."""

    epsilon: float
    loadings: Array = field(name="loads")
    frames: Array  # (frames, features)
    periods: tuple[float, ...]
    scales: Array | None = None


type SavedCoordinates = LinearCoordinates | DiffusionCoordinates


class StateCircle(Struct, frozen=True):
    """A state defined as a disk in a plane. In one dimension it is an interval, and `y` is ignored."""

    name: str
    x: float
    y: float
    radius: float


class DecompositionMethod(Struct, frozen=True):
    """A decomposition method and its parameters. Parameters that it does not use keep their defaults."""

    name: str
    epsilon: float | None = None
    alpha: float = 0.0
    lag: int = 0
    t0: int = 0


class CirclePlane(Struct, frozen=True):
    """Identifies the plane in which a circle was drawn. `method` and `scale` are None if all axes are features."""

    axes: tuple[str, ...]
    method: DecompositionMethod | None = None
    scale: Literal["none", "standard", "units"] | None = None


class ValidationScore(Struct, frozen=True):
    """The cross-validated VAMP-2 score of one discretization."""

    dimension_count: int = field(name="dims")
    cluster_count: int = field(name="clusters")
    score: float  # the mean over the test sets
    error: float  # their standard deviation


class _StateRecipeBase(Struct, frozen=True, eq=False, kw_only=True, tag_field="method"):
    # The stored keys that determine a frame's state. The other fields only record how they were chosen.
    defining_keys: ClassVar[tuple[str, ...]] = ()

    fingerprint: str = ""  # equal for recipes that define the same states; computed if it is empty
    note: str = ""  # the dataset's note on these states

    def __post_init__(self) -> None:
        if not self.fingerprint:
            record = to_record(self)
            definition = {key: record[key] for key in ("method", *self.defining_keys) if key in record}
            structs.force_setattr(self, "fingerprint", compute_state_fingerprint(definition))

    def with_note(self, note: str) -> Self:
        return structs.replace(self, note=note)

    @property
    def periods_by_feature(self) -> dict[str, float]:
        """The period of each feature that the states are defined on."""
        return {}


class _DiscretizationRecipe(_StateRecipeBase, frozen=True, eq=False, kw_only=True):
    feature_names: tuple[str, ...] = field(name="features")
    periods: tuple[float, ...]
    outlier_frames: Array | None = field(default=None, name="far_frames")  # set when it is applied to new data

    @property
    def periods_by_feature(self) -> dict[str, float]:
        return dict(zip(self.feature_names, self.periods, strict=True))


class KMeansRecipe(_DiscretizationRecipe, frozen=True, eq=False, kw_only=True, tag="kmeans"):
    """Each frame is assigned to the nearest center in the projected features."""

    defining_keys = ("features", "periods", "projection", "centers")

    projection: SavedProjection
    centers: Array  # (states, coordinates)
    outlier_distance: float = field(name="reach")  # a frame farther than this from its center is an outlier
    tica_lag: int
    seed: int
    dimension_count: int = field(name="dims")
    cluster_count: int = field(name="clusters")  # as requested; `centers` may have fewer rows
    dimension_scores: tuple[ValidationScore, ...] = field(default=(), name="dims_trials")
    cluster_scores: tuple[ValidationScore, ...] = field(default=(), name="cluster_trials")


class CircleRecipe(_DiscretizationRecipe, frozen=True, eq=False, kw_only=True, tag="circles"):
    """Each frame is assigned to the circle that contains it, or else to one additional state."""

    defining_keys = ("features", "periods", "directions", "circles", "coordinates")

    directions: tuple[int | str, ...]  # for each axis, a coordinate number (from 1) or a feature name
    circles: tuple[StateCircle, ...]
    coordinates: SavedCoordinates | None = None  # None if all axes are features
    lower_bounds: Array = field(name="low")  # of the original frames, along each axis
    upper_bounds: Array = field(name="high")


class MacrostateRecipe(_StateRecipeBase, frozen=True, eq=False, kw_only=True, tag="macrostates"):
    """The states are macrostates of another dataset. It cannot be applied to new data."""

    fingerprint: str


type StateRecipe = KMeansRecipe | CircleRecipe | MacrostateRecipe


def to_record(value: Any) -> Any:
    """Convert structs and dataclasses to nested dicts and lists under their stored keys, without copying arrays.

    A struct field that is None by default is omitted while it is None.
    """
    if isinstance(value, Struct):
        config = value.__struct_config__
        tag = {} if config.tag_field in (None, _UNSTORED_TAG) else {config.tag_field: config.tag}
        return tag | {
            info.encode_name: to_record(item)
            for info in structs.fields(value)
            if (item := getattr(value, info.name)) is not None or info.default is not None
        }
    if is_dataclass(value):
        return {info.name: to_record(getattr(value, info.name)) for info in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): to_record(item) for key, item in value.items()}
    return [to_record(item) for item in value] if isinstance(value, list | tuple) else value


def decode_state_recipe(record: Mapping[str, Any]) -> StateRecipe:
    """Invert `to_record`. Raise `msgspec.ValidationError` if `record` is not a state recipe."""
    if isinstance(coordinates := record.get("coordinates"), Mapping):
        tag = "linear" if "linear" in coordinates else "diffusion"
        record = {**record, "coordinates": {**coordinates, _UNSTORED_TAG: tag}}
    recipe: StateRecipe = convert(record, StateRecipe)
    return recipe


def compute_state_fingerprint(definition: object) -> str:
    """Return a short digest of strings, numbers and arrays, or of nested dicts and lists of them."""
    return hashlib.sha256(_to_bytes(definition)).hexdigest()[:16]


def _to_bytes(value: Any) -> bytes:
    if isinstance(value, dict):
        return b"".join(key.encode() + _to_bytes(value[key]) for key in sorted(value))
    if isinstance(value, list | tuple):
        return b",".join(map(_to_bytes, value))
    return np.ascontiguousarray(value).tobytes() if isinstance(value, np.ndarray) else str(value).encode()
