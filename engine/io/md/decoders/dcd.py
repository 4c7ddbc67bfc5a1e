"""DCD files of CHARMM, NAMD, OpenMM and LAMMPS: either byte order, 32- or 64-bit markers, with fixed atoms.

The six numbers of a cell record follow one of these conventions:

shape matrix    xx, xy, yy, xz, yz, zz          CHARMM and cpptraj, with a header version above 24
cosines         a, cos γ, b, cos β, cos α, c    NAMD, OpenMM, LAMMPS, VMD, and cpptraj's `namdcell`
degrees         a, γ, b, β, α, c                NAMD up to 2.5, and MDAnalysis
parameters      a, b, c, α, β, γ                CHARMM and cpptraj, with a header version below 22
"""

import math
import struct
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.io.md.decoders.base import (
    NM_PER_ANGSTROM,
    DecodedFrames,
    Decoder,
    DecoderInput,
    read_bytes,
    read_records,
    rotate_to_standard_cell,
)
from engine.io.md.decoders.timestamps import AKMA_TIME_PS

_TIME_STEP_RANGE_FS = (0.01, 50)
_MIN_LAMMPS_TIME_STEP_FS = 0.1  # a smaller value may be in ps (`units metal`) or in reduced units
_MIN_OPENMM_OVERFLOW_PS = 1e6  # 2³¹ steps of 0.5 fs
_DIAGONAL, _OFF_DIAGONAL = [0, 2, 5], [4, 3, 1]
_SYMMETRIC_MATRIX = [[0, 1, 3], [1, 2, 4], [3, 4, 5]]
_FIRST_SHAPE_MATRIX_VERSION = 22
_GENERIC_VERSION = 24
_MIN_ANGLE_DEGREES = 20
_OLD_CPPTRAJ_TIME_STEP = 0.001  # unconverted; later versions write AKMA units


@dataclass(frozen=True, eq=False)
class DcdHeader:
    marker: np.dtype  # of the Fortran record markers: 32 or 64 bits, in the byte order of the file
    size: int
    version: int  # 0 for X-PLOR. NAMD, OpenMM, LAMMPS and most converters write 24.
    title: bytes
    frame_count: int
    first_step: int
    steps_per_frame: int
    time_step: float  # in AKMA units, except from LAMMPS
    has_cell: bool
    extra_record_count: int  # per frame: a fourth dimension and fluctuating charges
    atom_count: int
    free_atom_indices: Array | None  # with fixed atoms, frames after the first hold only these

    @property
    def has_absolute_steps(self) -> bool:
        """CHARMM, NAMD and LAMMPS record their step counter. OpenMM and converters restart it in each file."""
        return self.first_step >= 0 and (b"CREATED BY USER" in self.title or self.is_lammps)

    @property
    def is_lammps(self) -> bool:
        return self.title.startswith(b"Written by LAMMPS")

    @property
    def is_cpptraj(self) -> bool:
        return self.title.startswith(b"Cpptraj")

    def compute_times(self, frame_count: int) -> Array | None:
        """Return the time of each frame in ps, or None if the header holds a converter's placeholders."""
        steps = self.first_step + self.steps_per_frame * np.arange(frame_count, dtype=np.float64)
        time_step_fs = self.time_step if self.is_lammps else 1000 * AKMA_TIME_PS * self.time_step
        if self.steps_per_frame > 1:
            # An integrator's step is a round number of fs. A value in another unit is not, after conversion.
            rounded_fs = float(f"{time_step_fs:.3g}")
            minimum_fs = _MIN_LAMMPS_TIME_STEP_FS if self.is_lammps else _TIME_STEP_RANGE_FS[0]
            if minimum_fs <= rounded_fs <= _TIME_STEP_RANGE_FS[1] and math.isclose(
                rounded_fs, time_step_fs, rel_tol=2e-5
            ):
                return steps * rounded_fs / 1000
        elif self.steps_per_frame == 1 and self.title.startswith(b"Created by OpenMM"):
            # When its step counter overflows, OpenMM rewrites the header with one long step per frame.
            times = steps * float(f"{time_step_fs / 1000:.6g}")
            if _MIN_OPENMM_OVERFLOW_PS <= times[-1] < math.inf:
                return times
        return None


class DcdDecoder(Decoder):
    def __init__(self, source: DecoderInput) -> None:
        self._stream = source.stream
        self._header = header = _read_header(source)
        self.atom_count, self.declared_frame_count = header.atom_count, header.frame_count
        self.has_absolute_times = header.has_absolute_steps
        free_atom_count = self.atom_count if header.free_atom_indices is None else len(header.free_atom_indices)
        self._first_dtype, self._dtype = self._build_dtype(self.atom_count), self._build_dtype(free_atom_count)
        # Frame 0 would start here if it had the size of the other frames.
        self._offset = header.size + self._first_dtype.itemsize - self._dtype.itemsize
        self.frame_count, self.trailing_size = divmod(max(0, source.size - self._offset), self._dtype.itemsize)
        if header.has_cell and self.frame_count:
            self.notes = _describe_orientation(self._first_record["cell"]["values"], header)

    def read_frames(self, frames: range) -> DecodedFrames:
        coordinates, cells = np.empty((len(frames), self.atom_count, 3), np.float32), np.empty((len(frames), 6))
        atom_indices, first_row = self._header.free_atom_indices, 0
        if atom_indices is not None:
            coordinates[:] = self._first_record["axes"]["values"][:, :3].mT
            first_row = int(frames.start == 0)
            if self._header.has_cell:
                cells[:first_row] = self._first_record["cell"]["values"]
        records = self._read_records(self._offset, self._dtype, frames[first_row:])
        atoms = slice(None) if atom_indices is None else atom_indices
        for axis in range(3):
            coordinates[first_row:, atoms, axis] = records["axes"]["values"][:, axis]
        coordinates *= NM_PER_ANGSTROM
        if not self._header.has_cell:
            return DecodedFrames(coordinates)
        cells[first_row:] = records["cell"]["values"]
        return _decode_cells(coordinates, cells, self._header)

    def read_times(self) -> Array | None:
        return self._header.compute_times(self.frame_count)

    @cached_property
    def _first_record(self) -> Array:
        return self._read_records(self._header.size, self._first_dtype, range(1))

    def _build_dtype(self, atom_count: int) -> np.dtype:
        marker = self._header.marker

        def build_record(value_type: str, count: int) -> list[tuple]:
            return [("opening", marker), ("values", marker.byteorder + value_type, (count,)), ("closing", marker)]

        cell = [("cell", build_record("f8", 6))] if self._header.has_cell else []
        return np.dtype([*cell, ("axes", build_record("f4", atom_count), (3 + self._header.extra_record_count,))])

    def _read_records(self, offset: int, dtype: np.dtype, frames: range) -> Array:
        records = read_records(self._stream, offset, dtype.itemsize, np.dtype(f"V{dtype.itemsize}"), frames).view(dtype)
        axes, size = records["axes"], dtype["axes"].base["values"].itemsize
        is_valid = ((axes["opening"] == size) & (axes["closing"] == size)).all(axis=1)
        if not is_valid.all():
            raise InputError(
                f"The file is corrupt at frame {frames[np.argmin(is_valid)]:,}, whose record markers are invalid. "
                "If it is several files joined with cat, give them separately."
            )
        return records


def _read_header(source: DecoderInput) -> DcdHeader:
    prefix = read_bytes(source.stream, 0, 8)
    byte_order = "<" if prefix[0] else ">"
    marker = np.dtype(byte_order + ("i4" if prefix[4:].isalpha() else "i8"))
    offset = 0

    def read_record(actual_size: int = 0) -> bytes:
        nonlocal offset
        opening = read_bytes(source.stream, offset, marker.itemsize)
        size = actual_size or int(np.frombuffer(opening, marker)[0])
        if not 0 <= size <= source.size - offset - 2 * marker.itemsize:
            raise InputError(f"The header is truncated or corrupt at byte {offset:,}.")
        content = read_bytes(source.stream, offset + marker.itemsize, size + marker.itemsize)
        if content[size:] != opening:
            raise InputError(f"The header is corrupt at byte {offset:,}.")
        offset += size + 2 * marker.itemsize
        return content[:size]

    control_record = read_record()
    if control_record.startswith(b"VELD"):
        raise InputError("This is a DCD file of velocities. Give the run's DCD file of coordinates.")
    control = struct.unpack(f"{byte_order}4x20i", control_record)
    version = control[19]
    (time_step,) = struct.unpack_from(byte_order + ("f" if version else "d"), control_record, 40)
    # MDAnalysis has written three title lines of 80 bytes between the markers of a two-line record.
    has_short_marker = struct.unpack(f"{byte_order}2i", read_bytes(source.stream, offset, 8)) == (164, 3)
    title = read_record(244 if has_short_marker else 0)[4:]
    (atom_count,) = struct.unpack(f"{byte_order}i", read_record())
    free_atom_indices = np.frombuffer(read_record(), f"{byte_order}i4") - 1 if control[8] else None
    if free_atom_indices is not None and not ((free_atom_indices >= 0) & (free_atom_indices < atom_count)).all():
        raise InputError(f"The header is corrupt: the list of free atoms has indices outside 1 to {atom_count:,}.")
    return DcdHeader(
        marker=marker,
        size=offset,
        version=version,
        title=title,
        frame_count=control[0],
        first_step=control[1],
        steps_per_frame=control[2],
        time_step=time_step,
        has_cell=bool(version and control[10]),
        extra_record_count=control[11:13].count(1) if version else 0,
        atom_count=atom_count,
        free_atom_indices=free_atom_indices,
    )


def _decode_cells(coordinates: Array, records: Array, header: DcdHeader) -> DecodedFrames:
    """Combine `coordinates` in nm with their cell `records`, which have shape (frames, 6)."""
    lengths, angles = records[:, _DIAGONAL], records[:, _OFF_DIAGONAL]
    has_cosines = _detect_cosines(records)
    if header.version < _FIRST_SHAPE_MATRIX_VERSION:
        lengths[~has_cosines], angles[~has_cosines] = records[~has_cosines, :3], records[~has_cosines, 3:]
    angles[has_cosines] = 90 - np.degrees(np.arcsin(angles[has_cosines]))
    lengths *= NM_PER_ANGSTROM
    if (is_matrix := _detect_oblique_matrices(records, header)).any():
        matrices = NM_PER_ANGSTROM * records[is_matrix][:, _SYMMETRIC_MATRIX]
        if not np.isfinite(matrices).all() or (np.linalg.eigvalsh(matrices) <= 0).any():
            raise InputError("The file is corrupt: a cell record holds neither lengths and angles nor a shape matrix.")
        rotated, lengths[is_matrix], angles[is_matrix] = rotate_to_standard_cell(coordinates[is_matrix], matrices)
        if not _is_old_cpptraj(header):
            coordinates[is_matrix] = rotated
    return DecodedFrames(coordinates, lengths, angles)


def _describe_orientation(records: Array, header: DcdHeader) -> tuple[Note, ...]:
    """Return a note if the orientation of the coordinates relative to the cell is an assumption."""
    if not (_is_old_cpptraj(header) and _detect_oblique_matrices(records, header).any()):
        return ()
    message = (
        "An old cpptraj wrote its shape matrix, so its atoms were taken to be in Amber's orientation, not CHARMM's."
    )
    return (Note("cell_orientation_assumed", message, Severity.WARNING),)


def _is_old_cpptraj(header: DcdHeader) -> bool:
    """Until 2021, cpptraj converted lengths and angles to a shape matrix without rotating the coordinates."""
    return header.is_cpptraj and math.isclose(header.time_step, _OLD_CPPTRAJ_TIME_STEP, rel_tol=1e-6)


def _detect_cosines(records: Array) -> Array:
    return (np.abs(records[:, _OFF_DIAGONAL]) <= 1).all(axis=1)


def _detect_oblique_matrices(records: Array, header: DcdHeader) -> Array:
    """Return which records are shape matrices. A diagonal matrix is left out, since it equals the cosine form."""
    off_diagonal, has_cosines = records[:, _OFF_DIAGONAL], _detect_cosines(records)
    if header.version > _GENERIC_VERSION:
        # CHARMM's nearly rectangular cells have off-diagonal elements below 1 Å, which look like cosines.
        return off_diagonal.any(axis=1) & ~(has_cosines & header.is_cpptraj)
    has_degrees = (np.abs(off_diagonal - 90) <= 90 - _MIN_ANGLE_DEGREES).all(axis=1)
    return ~has_cosines & ~has_degrees & (header.version >= _FIRST_SHAPE_MATRIX_VERSION)
