"""Amber's text trajectories: a title line, then frames of 8-character fields, ten per line.

The file records no atom count, no times, and usually no cell angles.
"""

import re
from itertools import islice
from pathlib import Path

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.io.md.decoders.base import NM_PER_ANGSTROM, DecodedFrames, Decoder, DecoderInput, read_bytes, read_records
from engine.io.md.detection import open_decompressed

_FIELD = re.compile(rb"[ \d-]{4}\.\d{3}")
_FIELD_WIDTH = 8
_FIELDS_PER_LINE = 10
_REPLICA_HEADERS = (b"REMD", b"HREMD", b"RXSGLD")
_OCTAHEDRON_ANGLE = 109.4712206
# A prmtop records only beta, which identifies the cells that Amber builds.
_ANGLES_BY_BETA = {90.0: (90.0, 90.0, 90.0), 109.5: (_OCTAHEDRON_ANGLE,) * 3, 60.0: (60.0, 90.0, 60.0)}


class MdcrdDecoder(Decoder):
    def __init__(self, source: DecoderInput) -> None:
        self._source, stream = source, source.stream
        self.atom_count = source.topology_atom_count
        stream.seek(0)
        self._offset = len(stream.readline())
        first_line = stream.readline()
        self._header_size = len(first_line) if first_line.startswith(_REPLICA_HEADERS) else 0
        stream.seek(self._offset + self._header_size)

        full_line_count, remainder = divmod(3 * self.atom_count, _FIELDS_PER_LINE)
        expected_counts = [_FIELDS_PER_LINE] * full_line_count + [remainder] * bool(remainder)
        lines = list(islice(stream, len(expected_counts) + 1))
        counts = [len(line.rstrip(b"\r\n")) / _FIELD_WIDTH for line in lines]
        if counts[: len(expected_counts)] != expected_counts:
            raise InputError(self._describe_mismatch(0))
        # MDTraj and VMD put a space between the fields of the cell line.
        next_line = b"".join(lines[len(expected_counts) :])
        cell_line = next_line if next_line.endswith(b"\n") and len(_FIELD.findall(next_line)) in (3, 6) else b""
        coordinate_lines = b"".join(lines[: len(expected_counts)])
        frame = np.frombuffer(coordinate_lines + cell_line, np.uint8)
        self._is_field = ~np.isin(frame, list(b"\r\n"))
        self._is_field[len(coordinate_lines) :] = False
        for field in _FIELD.finditer(cell_line):
            self._is_field[len(coordinate_lines) :][field.start() : field.end()] = True
        self._separators = frame[~self._is_field]
        self._frame_size = self._header_size + len(frame)
        self.frame_count, trailing_size = divmod(source.size - self._offset, self._frame_size)
        if read_bytes(stream, source.size - trailing_size, trailing_size).strip(b"\r\n"):
            self.trailing_size = trailing_size
        cell = self._read_values(range(1))[0, 3 * self.atom_count :]
        if (cell < 0).any():  # the line holds the coordinates of further atoms
            raise InputError(self._describe_mismatch(0))
        self._cell_angles = self._find_cell_angles(cell) if len(cell) == 3 else None

    def read_frames(self, frames: range) -> DecodedFrames:
        values = self._read_values(frames)
        coordinates, cells = np.split(values, [3 * self.atom_count], axis=1)
        coordinates = (NM_PER_ANGSTROM * coordinates).astype(np.float32).reshape(len(frames), -1, 3)
        if not cells.size:
            return DecodedFrames(coordinates)
        angles = cells[:, 3:] if self._cell_angles is None else np.tile(self._cell_angles, (len(frames), 1))
        return DecodedFrames(coordinates, NM_PER_ANGSTROM * cells[:, :3], angles)

    def _read_values(self, frames: range) -> Array:
        dtype = np.dtype((np.uint8, len(self._is_field)))
        text = read_records(self._source.stream, self._offset + self._header_size, self._frame_size, dtype, frames)
        fields = text.compress(self._is_field, axis=1)
        is_aligned = (text[:, ~self._is_field] == self._separators).all(axis=1) & (fields != ord("\n")).all(axis=1)
        if not is_aligned.all():
            raise InputError(self._describe_mismatch(frames[np.argmin(is_aligned)]))
        if (has_overflow := (fields == ord("*")).any(axis=1)).any():
            raise InputError(
                f"Frame {frames[np.argmax(has_overflow)]:,} has asterisks for a coordinate that overflowed its field. "
                "Write NetCDF instead (ioutfm=1)."
            )
        return fields.view(f"S{_FIELD_WIDTH}").astype(np.float64)

    def _describe_mismatch(self, frame_index: int) -> str:
        return (
            f"Frame {frame_index:,} does not have the {self.atom_count:,} atoms of the topology "
            f"{self._source.topology_path}, or is corrupt. `topology` must contain exactly the atoms that were saved."
        )

    def _find_cell_angles(self, lengths: Array) -> tuple[float, ...]:
        if angles := _read_topology_angles(self._source.topology_path):
            return angles
        if len(set(lengths)) < 3 and lengths.any():  # equal lengths: a cube, a truncated octahedron or a prism
            raise InputError(
                f"The unit cell has no angles, and {self._source.topology_path} does not give them. "
                "Set `topology` to the run's prmtop file, or a PDB file with a CRYST1 record."
            )
        message = "Its cell has no angles, and the topology gives none; it was read as rectangular."
        self.notes = (Note("cell_angles_assumed", message, Severity.WARNING),)
        return _ANGLES_BY_BETA[90.0]


def _read_topology_angles(path: Path) -> tuple[float, ...] | None:
    """Return the cell angles of a prmtop or PDB file. MDTraj's topologies do not keep them."""
    with open_decompressed(path) or path.open("rb") as stream:
        content = stream.read()
    if match := re.search(rb"^%FLAG BOX_DIMENSIONS.*\n(?:%.*\n)+ *(\S+)", content, re.MULTILINE):
        beta = float(match[1])
        if round(beta, 1) not in _ANGLES_BY_BETA:
            raise InputError(
                f"The unit cell has no angles, and {path} gives only beta = {beta:g}. "
                "Set `topology` to a PDB file with a CRYST1 record."
            )
        return _ANGLES_BY_BETA[round(beta, 1)]
    match = re.search(rb"^CRYST1(.{9}).{18}(.{7})(.{7})(.{7})", content, re.MULTILINE)
    # A cell length of 1 Å marks a structure without a cell.
    return tuple(map(float, match.groups()[1:])) if match and float(match[1]) > 1 else None
