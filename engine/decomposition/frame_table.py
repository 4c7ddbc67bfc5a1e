"""The features of all trajectories as one table, and their Cartesian embedding, in which distances are measured."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from engine.core.arrays import Array, split_range
from engine.core.errors import InputError
from engine.core.notes import Note
from engine.data.arguments import FeatureData, to_features
from engine.data.dataset import Dataset, make_feature_names
from engine.data.structures import has_structures

type Direction = int | str  # a coordinate number, from 1, or a feature name

CONSTANT_FEATURES_MESSAGE = "Every feature is constant, so there are no coordinates to find."
_VALUES_PER_CHUNK = 500_000
_MIN_ROWS_PER_CHUNK = 1000
_RESIDUE_TYPE = re.compile(
    r"(?<![a-z])(ala|arg|as[nph]|cy[sxm]|gl[nuyh]|hi[sdep]|hs[dep]|ile|leu|ly[sn]|met|phe|pro|ser|thr|trp|tyr|val)(?=\d)",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class FrameTable:
    """Concatenated feature trajectories, with one row for each frame."""

    values: Array  # (frames, features)
    bounds: Array  # trajectory i is rows bounds[i] to bounds[i + 1]
    names: tuple[str, ...]
    periods: tuple[float, ...]  # 0 for a feature that is not an angle
    scales: Array | None = None  # a factor for each Cartesian column
    scale: Literal["none", "standard", "units"] = "none"  # the rule of `scale_features` that gave `scales`
    scale_notes: tuple[Note, ...] = ()
    is_from_md: bool = False  # if True, every feature that is not an angle is a length in nm

    def __len__(self) -> int:
        return len(self.values)

    @property
    def column_names(self) -> list[str]:
        """The name of each Cartesian column."""
        angles = [name for name, period in zip(self.names, self.periods, strict=True) if period]
        linear = [name for name, period in zip(self.names, self.periods, strict=True) if not period]
        return [*linear, *(f"{function} {name}" for function in ("cos", "sin") for name in angles)]

    @property
    def feature_of_column(self) -> Array:
        """The feature index of each Cartesian column."""
        is_angle = np.array(self.periods) > 0
        return np.concatenate([np.flatnonzero(~is_angle), np.flatnonzero(is_angle), np.flatnonzero(is_angle)])

    def to_cartesian(self, rows: Array | slice = slice(None)) -> Array:
        """Return scaled rows as float64: the non-periodic features, then the angles' cosines, then their sines."""
        values, periods = self.values[rows].astype(np.float64), np.array(self.periods)
        if periods.any():
            angles = values[:, periods > 0] * (2 * np.pi / periods[periods > 0])
            values = np.hstack([values[:, periods == 0], np.cos(angles), np.sin(angles)])
        return values if self.scales is None else values * self.scales

    def get_direction_values(self, direction: Direction, coordinates: Array) -> Array:
        """Return the column of `coordinates`, or the feature, that `direction` identifies."""
        if isinstance(direction, int):
            return coordinates[:, direction - 1]
        return self.values[:, self.names.index(direction)]

    def select_features(self, indices: Sequence[int]) -> FrameTable:
        """Return an unscaled table of the features at `indices`."""
        names, periods = tuple(self.names[i] for i in indices), tuple(self.periods[i] for i in indices)
        return FrameTable(self.values[:, indices], self.bounds, names, periods, is_from_md=self.is_from_md)

    def split_rows(self, row_count: int | None = None) -> list[slice]:
        """Return slices that cover `row_count` rows (by default all) in chunks of bounded memory."""
        chunk_size = max(_MIN_ROWS_PER_CHUNK, _VALUES_PER_CHUNK // len(self.names))
        return split_range(len(self) if row_count is None else row_count, chunk_size)

    def split_by_trajectory(self, per_frame: Array) -> tuple[Array, ...]:
        return tuple(np.split(per_frame, self.bounds[1:-1]))

    def find_pair_starts(self, lag: int) -> Array:
        """Return the rows that have a frame `lag` later in the same trajectory. Raise InputError if fewer than 2 do."""
        ends = np.repeat(self.bounds[1:], np.diff(self.bounds))
        starts = np.flatnonzero(np.arange(len(self)) + lag < ends)
        if len(starts) < 2:
            max_length = np.diff(self.bounds).max()
            raise InputError(f"A lag of {lag:,} frames is too long: the longest trajectory has {max_length:,} frames.")
        return starts

    def locate_row(self, row: int) -> tuple[int, int]:
        """Return the trajectory index of a row, and its frame index in that trajectory."""
        trajectory = int(np.searchsorted(self.bounds, row, side="right")) - 1
        return trajectory, int(row - self.bounds[trajectory])

    def compute_frame_indices(self) -> Array:
        """Return the frame index of every row in its own trajectory."""
        return np.arange(len(self)) - np.repeat(self.bounds[:-1], np.diff(self.bounds))


def build_frame_table(data: FeatureData, is_from_md: bool = False) -> FrameTable:
    """Concatenate the features in `data`. A dataset determines `is_from_md` itself."""
    features = to_features(data)
    arrays = features.arrays
    table = FrameTable(
        np.asarray(arrays[0]) if len(arrays) == 1 else np.concatenate(arrays),
        np.cumsum([0, *map(len, arrays)]),
        features.names,
        features.periods,
        is_from_md=has_structures(data) if isinstance(data, Dataset) else is_from_md,
    )
    if not np.isfinite(table.values).all():
        row, column = np.argwhere(~np.isfinite(table.values))[0]
        trajectory, frame = table.locate_row(row)
        raise InputError(
            f"Feature {table.names[column]} is {table.values[row, column]} at frame {frame} of trajectory {trajectory}."
        )
    return table


def build_matching_table(data: FeatureData, names: tuple[str, ...], periods: tuple[float, ...]) -> FrameTable:
    """Return the table of `data`, for a transformation that was fitted on features with these names and periods.

    If either side has no feature names, columns are matched by index and are assumed to have the fitted units.
    """
    table = build_frame_table(data)
    if len(table.names) == len(names) and make_feature_names(len(names)) in (table.names, names):
        return replace(table, names=names, periods=periods)
    return match_features(table, names, periods, "`data`", "the fitted data")


def match_features(
    table: FrameTable, names: tuple[str, ...], periods: tuple[float, ...], table_name: str, reference_name: str
) -> FrameTable:
    """Return `table` with its features in the order of `names`, or raise InputError for the first mismatch.

    Features in the same order may differ in residue type, so that a mutant's phi_Ala7 matches phi_Gly7. Angles keep
    their own periods, which the Cartesian embedding does not depend on.
    """
    if len(table.names) != len(names):
        raise InputError(f"{table_name} has {len(table.names)} features, but {reference_name} has {len(names)}.")
    if table.names != names and sorted(table.names) == sorted(set(names)):
        table = table.select_features([table.names.index(name) for name in names])
    for name, period, expected_name, expected_period in zip(table.names, table.periods, names, periods, strict=True):
        if _RESIDUE_TYPE.sub("", name) != _RESIDUE_TYPE.sub("", expected_name):
            raise InputError(f"{table_name} has the feature {name} where {reference_name} has {expected_name}.")
        if bool(period) != bool(expected_period):
            raise InputError(f"The feature {name} is an angle in only one of {table_name} and {reference_name}.")
    return table


def split_like_input(per_frame: Array, table: FrameTable, data: FeatureData) -> Array | list[Array]:
    """Return `per_frame` itself if `data` is one array, and otherwise a list with an array for each trajectory."""
    return per_frame if isinstance(data, np.ndarray) else list(table.split_by_trajectory(per_frame))


def compute_skew_signs(coordinates: Array) -> Array:
    """Return ±1 for each centered column, such that its skewness becomes positive. This fixes eigenvector signs."""
    return np.where(np.einsum("ij,ij,ij->j", coordinates, coordinates, coordinates) < 0, -1.0, 1.0)
