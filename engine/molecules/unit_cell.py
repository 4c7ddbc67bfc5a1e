"""Validation of unit cells. Files carry cells that the simulation never used, and imaging by one corrupts features."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from engine.core.arrays import Array
from engine.core.formatting import append_omitted_count
from engine.core.notes import Note, Severity
from engine.molecules.periodic import (
    APERIODIC_LENGTH,
    RECIPROCAL_ROW,
    build_lattices,
    compute_distances,
    find_close_pairs,
)
from engine.molecules.topology import MAX_TRACE_STEP, TopologyTable

# In nm, for atomistic and for coarse-grained models. A period must exceed twice the length of any bond.
_MIN_PERIOD, _MIN_COARSE_PERIOD = 0.6, 1.0
_OVERLAP_DISTANCE, _COARSE_OVERLAP_DISTANCE = 0.1, 0.2
_MIN_VOLUME_RATIO = 0.01  # of the volume to the product of the lengths
_MAX_DENSITY = 200  # heavy atoms per nm³; diamond has 176, and water 33
_MIN_OVERLAP_COUNT, _MIN_OVERLAP_FRACTION = 5, 0.005  # overlapping pairs, and their ratio to the heavy atoms
_MAX_BOND_LENGTH = 0.16


@dataclass(frozen=True, eq=False)
class CoordinateFrames:
    """Coordinates in nm, with the validated cell of each frame."""

    xyz: Array  # (frames, atoms, 3)
    lengths: Array  # (frames, 3); 0 along an axis that is not periodic
    angles: Array  # (frames, 3), in degrees; 90 for an axis that is not periodic
    lattices: Array | None  # None if no frame is periodic

    @property
    def cell_vectors(self) -> Array:
        """(frames, 3, 3), with a zero row for an axis that is not periodic."""
        return _compute_directions(self.angles) * self.lengths[:, :, None]


class CellValidator:
    """Validates the cells of one file. A frame's result depends only on that frame and on the file's first frame."""

    def __init__(self, table: TopologyTable, xyz: Array, lengths: Array | None, angles: Array | None) -> None:
        """`xyz`, `lengths` and `angles` start with the file's first frame, and only that frame is used."""
        self._min_period = _MIN_COARSE_PERIOD if table.is_coarse_grained else _MIN_PERIOD
        self._problems: dict[str, str] = {}  # the first description of each type of problem
        self._is_rejected = False
        first_frame = self.validate_frames(xyz[:1], *(None if each is None else each[:1] for each in (lengths, angles)))
        if problem := _check_capacity(table, first_frame):
            self._problems, self._is_rejected = {"capacity": problem}, True

    @property
    def problems(self) -> list[str]:
        """Why a cell or an axis was ignored in the frames validated so far, for `format_cell_notes`."""
        return list(self._problems.values())

    def validate_frames(self, xyz: Array, lengths: Array | None, angles: Array | None) -> CoordinateFrames:
        if lengths is None or angles is None or self._is_rejected:
            return CoordinateFrames(
                xyz, np.broadcast_to(0.0, (len(xyz), 3)), np.broadcast_to(90.0, (len(xyz), 3)), None
            )
        is_periodic = (lengths > self._min_period) & (lengths < APERIODIC_LENGTH)
        if not is_periodic.all():
            self._record_aperiodic_axes(lengths, is_periodic)
        has_angle = is_periodic[:, [1, 0, 0]] & is_periodic[:, [2, 2, 1]]
        valid_angles = np.where(has_angle, angles.astype(np.float64), 90)
        directions = _compute_directions(valid_angles)
        is_degenerate = ~(
            (directions[:, 1, 1] * directions[:, 2, 2] > _MIN_VOLUME_RATIO)
            & ((valid_angles > 0) & (valid_angles < 180)).all(axis=1)
        )
        if is_degenerate.any():
            values = ", ".join(f"{angle:.4g}°" for angle in angles[np.argmax(is_degenerate)])
            self._problems.setdefault("angles", f"is ignored: its angles ({values}) enclose no volume")
            is_periodic[is_degenerate], valid_angles[is_degenerate], directions[is_degenerate] = False, 90, np.eye(3)
        periods = np.where(is_periodic, lengths, APERIODIC_LENGTH)
        lattices = build_lattices(directions * periods[:, :, None]) if is_periodic.any() else None
        return CoordinateFrames(xyz, np.where(is_periodic, lengths, 0.0), valid_angles, lattices)

    def _record_aperiodic_axes(self, lengths: Array, is_periodic: Array) -> None:
        has_period = is_periodic.any(axis=1)
        if (is_placeholder := ~has_period & (lengths != 0).any(axis=1)).any():  # all zeros means that there is no cell
            size = _format_size(lengths[np.argmax(is_placeholder)])
            self._problems.setdefault("placeholder", f"is ignored: {size} is a placeholder, not a periodic cell")
        if (is_partial := has_period & ~is_periodic.all(axis=1)).any():
            frame = np.argmax(is_partial)
            axes = " and ".join(
                f"{'abc'[axis]} ({lengths[frame, axis]:.3g} nm)" for axis in np.flatnonzero(~is_periodic[frame])
            )
            self._problems.setdefault("axes", f"is taken as not periodic along {axes}")


def format_cell_notes(problems_by_file: Mapping[Path, Sequence[str]]) -> list[Note]:
    """Return one note per distinct problem, however many files have it."""
    paths_by_problem = defaultdict(list)
    for path, problems in problems_by_file.items():
        for problem in problems:
            paths_by_problem[problem].append(path)
    return [
        Note(
            "invalid_unit_cell",
            f"The unit cell of {append_omitted_count(paths[0].name, len(paths) - 1)} {problem}.",
            Severity.WARNING,
        )
        for problem, paths in paths_by_problem.items()
    ]


def _compute_directions(angles: Array) -> Array:
    """Return the unit cell vectors (frames, 3, 3), with a along x and b in the xy plane. Degenerate angles give NaN."""
    directions = np.zeros((len(angles), 3, 3))
    with np.errstate(all="ignore"):
        cos_alpha, cos_beta, cos_gamma = np.sin(np.radians(90 - angles)).T  # exactly 0 at 90°
        sin_gamma = np.sqrt(1 - cos_gamma**2)
        c_y = (cos_alpha - cos_beta * cos_gamma) / sin_gamma
        directions[:, 0, 0] = 1
        directions[:, 1, 0], directions[:, 1, 1] = cos_gamma, sin_gamma
        directions[:, 2, 0], directions[:, 2, 1], directions[:, 2, 2] = cos_beta, c_y, np.sqrt(1 - cos_beta**2 - c_y**2)
    return directions


def _check_capacity(table: TopologyTable, frame: CoordinateFrames) -> str | None:
    """Return the problem if the cell of the one `frame` cannot hold its atoms, as OpenMM's default 2 nm cube cannot."""
    if frame.lattices is None or not np.isfinite(frame.xyz).all() or _has_wrapped_bond(table, frame):
        return None
    heavy_atoms = np.flatnonzero(table.is_heavy)
    volume = np.linalg.det(frame.cell_vectors[0])
    if volume and len(heavy_atoms) > _MAX_DENSITY * volume:
        return f"is ignored: {_format_size(frame.lengths[0])} is too small to hold {len(table.is_heavy):,} atoms"
    max_diagonal = np.sqrt(2 * frame.lattices[0, :RECIPROCAL_ROW, 3].max())
    if _measure_chain_extent(table, frame.xyz[0]) > max_diagonal:
        return f"is ignored: {_format_size(frame.lengths[0])} is too small to hold the protein in any orientation"
    cutoff = _COARSE_OVERLAP_DISTANCE if table.is_coarse_grained else _OVERLAP_DISTANCE
    pairs = heavy_atoms[find_close_pairs(frame.xyz[0, heavy_atoms], frame.lattices[0], cutoff)]
    pairs = pairs[table.residue_indices[pairs[:, 0]] != table.residue_indices[pairs[:, 1]]]
    # Overlaps within one image, as in an alchemical run, are not caused by the cell.
    direct_count = int(np.count_nonzero(compute_distances(frame.xyz, None, pairs) < 2 * cutoff))
    if len(pairs) - direct_count < max(_MIN_OVERLAP_COUNT, _MIN_OVERLAP_FRACTION * len(heavy_atoms), direct_count):
        return None
    return "is ignored: the atoms overlap their periodic images, so the cell is too small or the frames were rotated"


def _measure_chain_extent(table: TopologyTable, xyz: Array) -> float:
    """Return the largest distance from the first trace atom of a contiguous segment to another of that segment."""
    points = xyz[table.trace_atoms[table.trace_atoms >= 0]]
    starts_segment = np.linalg.norm(np.diff(points, axis=0, prepend=np.inf), axis=1) > MAX_TRACE_STEP
    first_points = points[starts_segment][np.cumsum(starts_segment) - 1]
    return float(np.linalg.norm(points - first_points, axis=1).max(initial=0))


def _has_wrapped_bond(table: TopologyTable, frame: CoordinateFrames) -> bool:
    """Whether two consecutive atoms of a residue are bonded across a face of the cell, which proves it periodic."""
    first_atoms = np.flatnonzero(np.diff(table.residue_indices) == 0)
    pairs = np.column_stack([first_atoms, first_atoms + 1])
    pairs = pairs[compute_distances(frame.xyz, None, pairs)[0] > 1]
    return bool(len(pairs) and (compute_distances(frame.xyz, frame.lattices, pairs) < _MAX_BOND_LENGTH).mean() > 0.1)


def _format_size(lengths: Array) -> str:
    return " × ".join(f"{length:.3g}" for length in lengths) + " nm"
