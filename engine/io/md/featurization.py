"""Featurization of trajectory files in chunks, through the disk cache, with the recipe that reproduces it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from msgspec import Struct

from engine.core.arrays import Array, split_range
from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.core.paths import get_suffix
from engine.core.progress import report_progress
from engine.data.dataset import Timestamps
from engine.data.frame_selection import find_frame_ranges
from engine.data.recipes import FeatureRecipe, FileFingerprint
from engine.io.md import feature_cache
from engine.io.md.fingerprints import compute_file_fingerprint
from engine.io.md.trajectory_file import FilePool
from engine.molecules.features import (
    DEFAULT_FEATURE_KIND,
    FeatureSet,
    Positions,
    build_feature_set,
    format_chain_break_notes,
    get_feature_set_type,
)
from engine.molecules.geometry import FrameValidator, MolecularGeometry, infer_geometry
from engine.molecules.selection import format_omission_notes
from engine.molecules.topology import AMBER_SUFFIXES

RECIPE_VERSION = 2  # a recipe with no version numbers prmtop residues from 0, and used the minimum image throughout
CHUNK_VALUES = 500_000  # atoms or features, times frames
_SAMPLE_FRAME_COUNT = 3


class _SampleMetadata(Struct, frozen=True):
    cell: list[list[list[float]]]  # the lengths and the angles, each (frames, 3); empty if the file has no cell


class _FileMetadata(Struct, frozen=True):
    fingerprint: FileFingerprint
    has_absolute_times: bool
    notes: list[tuple[str, str, Severity]]  # the arguments of Note


class _FeatureMetadata(Struct, frozen=True):
    cell_problems: list[str]


@dataclass(frozen=True, eq=False)
class Featurizer:
    """The features of one system, shared by all of its trajectory files."""

    geometry: MolecularGeometry
    feature_set: FeatureSet
    recipe: FeatureRecipe  # without the fingerprints of the trajectories
    notes: tuple[Note, ...]
    cache_identity: str  # a digest of all that the features depend on, besides the trajectory's file


@dataclass(frozen=True, eq=False)
class FileSummary:
    fingerprint: FileFingerprint
    frame_count: int
    timestamps: Timestamps | None
    notes: list[Note]


def build_featurizer(
    pool: FilePool, first_trajectory: Path, kind: str | None, selection: str | None, saved_recipe: FeatureRecipe | None
) -> Featurizer:
    """Return the featurizer of the pool's topology. `saved_recipe` is that of a model whose states will be reused."""
    kind = kind or DEFAULT_FEATURE_KIND
    default_selection = get_feature_set_type(kind).default_selection
    selection = selection or default_selection
    geometry = load_geometry(pool, first_trajectory)
    notes = _check_saved_recipe(saved_recipe, geometry) if saved_recipe else []
    feature_set = build_feature_set(geometry, kind, selection)
    reference = None
    if isinstance(feature_set, Positions):
        if saved_recipe and saved_recipe.reference is not None:
            _replace_reference(feature_set, saved_recipe.reference, pool.table.path)
        reference = feature_set.reference
    recipe = FeatureRecipe(kind, selection, compute_file_fingerprint(pool.table.path), RECIPE_VERSION, reference)
    notes += format_chain_break_notes(geometry)
    notes += format_omission_notes(geometry, feature_set.atom_groups)
    identity = [kind, feature_set.atom_groups, reference, *geometry.cache_identity]
    return Featurizer(geometry, feature_set, recipe, tuple(notes), feature_cache.compute_digest(identity))


def load_geometry(pool: FilePool, trajectory_path: Path) -> MolecularGeometry:
    """Return the geometry of the pool's topology, completed from the first frames of `trajectory_path`."""
    key = feature_cache.compute_digest([pool.get_cache_key(trajectory_path), "sample"])
    if (entry := feature_cache.load_entry(key, _SampleMetadata)) is None:
        file = pool.open_file(trajectory_path)
        chunk = file.read_frames(range(min(_SAMPLE_FRAME_COUNT, len(file))))
        is_finite = np.isfinite(chunk.xyz).all(axis=(1, 2))
        if not is_finite.any():
            raise InputError(f"Frame 0 of {trajectory_path} has coordinates that are not finite.")
        cell = [] if chunk.unitcell_lengths is None else [chunk.unitcell_lengths, chunk.unitcell_angles]
        entry = chunk.xyz[is_finite], _SampleMetadata([values[is_finite].tolist() for values in cell])
        feature_cache.store_entry(key, *entry)
    xyz, metadata = entry
    lengths, angles = np.array(metadata.cell, np.float32) if metadata.cell else (None, None)
    return infer_geometry(pool.table, xyz, lengths, angles)


class CachedFile:
    """The features and time stamps of one trajectory file. The file is opened only on a cache miss."""

    def __init__(self, path: Path, pool: FilePool, featurizer: Featurizer) -> None:
        self.path = path
        self.cell_problems: list[str] = []  # among the frames of `read_features`
        self._pool, self._featurizer = pool, featurizer
        self._key = feature_cache.compute_digest([pool.get_cache_key(path), featurizer.cache_identity])

    @cached_property
    def summary(self) -> FileSummary:
        if (entry := feature_cache.load_entry(self._key, _FileMetadata)) is None:
            file = self._pool.open_file(self.path)
            times = file.read_times()
            notes = [(note.code, note.message, note.severity) for note in file.notes]
            metadata = _FileMetadata(compute_file_fingerprint(self.path, len(file)), file.has_absolute_times, notes)
            entry = np.empty(0) if times is None else times, metadata
            feature_cache.store_entry(self._key, *entry)
        times, metadata = entry
        timestamps = Timestamps(times, "time", "ps", metadata.has_absolute_times) if times.size else None
        frame_count = metadata.fingerprint.frame_count or 0
        return FileSummary(metadata.fingerprint, frame_count, timestamps, [Note(*fields) for fields in metadata.notes])

    def read_features(self, frames: Array) -> Array:
        """Return the features of the ascending frame indices `frames`, through the cache."""
        key = feature_cache.compute_digest([self._key, frames])
        if (entry := feature_cache.load_entry(key, _FeatureMetadata)) is None:
            entry = self._compute_features(frames)
            feature_cache.store_entry(key, *entry)
        features, metadata = entry
        self.cell_problems = metadata.cell_problems
        return features

    def sample_features(self, frames: Array) -> Array:
        """Return the features of a few frames, without creating a cache entry."""
        return self._compute_features(frames)[0]

    def _compute_features(self, frames: Array) -> tuple[Array, _FeatureMetadata]:
        file, feature_set = self._pool.open_file(self.path), self._featurizer.feature_set
        validator = FrameValidator(self._pool.table, self.path, file.read_frames(range(1)), feature_set.required_bonds)
        feature_count = len(feature_set.names)
        chunk_size = max(1, CHUNK_VALUES // max(file.topology.n_atoms, feature_count))
        features, row = np.empty((len(frames), feature_count), np.float32), 0
        for _, frame_range in find_frame_ranges(frames, [0]):
            for indices in (frame_range[rows] for rows in split_range(len(frame_range), chunk_size)):
                report_progress(f"Reading {self.path.name}", row / len(frames))
                chunk = validator.validate_chunk(file.read_frames(indices), indices)
                features[row : row + len(indices)] = feature_set.compute_features(chunk)
                row += len(indices)
        return features, _FeatureMetadata(validator.cells.problems)


def _replace_reference(positions: Positions, reference: Array, topology_path: Path) -> None:
    if len(reference) != len(positions.reference):
        raise InputError(
            f"The selection has {len(positions.reference):,} atoms in {topology_path}, "
            f"but the saved model was aligned on {len(reference):,}."
        )
    positions.reference = reference


def _check_saved_recipe(saved_recipe: FeatureRecipe, geometry: MolecularGeometry) -> list[Note]:
    """Reject a recipe whose feature names now denote other residues. Return a note if its values may differ."""
    if saved_recipe.version is not None:
        return []
    saved_topology = Path(saved_recipe.topology.file)
    if get_suffix(saved_topology) in AMBER_SUFFIXES:
        raise InputError(
            f"The model of `reference` numbers the residues of {saved_topology.name} from 0, but they are now "
            "numbered from 1, as in Amber. Build that model again, with 1 added to each resSeq in `select`."
        )
    if geometry.sample.lattices is None or saved_recipe.kind == "dihedrals":
        return []
    message = (
        "The model of `reference` was built without making molecules whole. Build it again if its "
        f"{saved_recipe.kind} span more than half the unit cell, or several chains."
    )
    return [Note("outdated_feature_recipe", message, Severity.WARNING)]
