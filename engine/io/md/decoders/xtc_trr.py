"""GROMACS XTC and TRR files: sequences of XDR-encoded frames of varying size, with no index.

The frame headers are scanned here. MDTraj decompresses XTC coordinates. A TRR file is in single or double precision,
and its frames may hold only velocities or forces.
"""

import os
import struct
from array import array
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from mdtraj.formats import XTCTrajectoryFile

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.notes import Note
from engine.core.progress import send_heartbeat
from engine.io.md.decoders.base import DecodedFrames, Decoder, DecoderInput, read_bytes, rotate_to_standard_cell
from engine.io.md.decoders.timestamps import resolve_step_times

_MAX_UNCOMPRESSED_ATOMS = 9
_UNCOMPRESSED_HEADER_SIZE = 56
_COMPRESSED_HEADER_SIZE = 92
_COMPRESSED_HEADER = struct.Struct(">8s80xI")  # the magic number with the atom count, and the payload size
# The signature; the sizes of the box, virial, pressure, coordinates, velocities and forces; the atom count.
_TRR_HEADER = struct.Struct(">24s8x3I8x3II")
_TRR_TIME_OFFSET = 76  # the time and lambda follow the integers, in the precision of the file
_HEARTBEAT_INTERVAL_BYTES = 1 << 24


class _IndexedXtcFile(XTCTrajectoryFile):
    """Takes its length from assigned `offsets`. MDTraj's own scan counts an incomplete last frame."""

    def __len__(self) -> int:
        return len(self.offsets)


class XtcDecoder(Decoder):
    def __init__(self, source: DecoderInput) -> None:
        prefix = read_bytes(source.stream, 0, 8)
        self.atom_count = int.from_bytes(prefix[4:])

        def get_compressed_size(header: bytes) -> int:
            header_prefix, payload_size = _COMPRESSED_HEADER.unpack(header)
            return _COMPRESSED_HEADER_SIZE + (payload_size + 3 & ~3) if header_prefix == prefix else 0

        def get_uncompressed_size(header: bytes) -> int:
            return _UNCOMPRESSED_HEADER_SIZE + 12 * self.atom_count if header.startswith(prefix) else 0

        is_compressed = self.atom_count > _MAX_UNCOMPRESSED_ATOMS
        header_size = _COMPRESSED_HEADER_SIZE if is_compressed else _UNCOMPRESSED_HEADER_SIZE
        bounds, headers = _scan_frames(
            source, header_size, get_compressed_size if is_compressed else get_uncompressed_size
        )
        self.frame_count, self.trailing_size = len(bounds) - 1, source.size - int(bounds[-1])
        words = np.frombuffer(headers, ">i4").reshape(-1, header_size // 4)
        self._steps, self._times = words[:, 2].astype(np.int32), words.view(">f4")[:, 3].astype(np.float32)
        # MDTraj accepts only ASCII paths. On macOS, /dev/fd shares the position of the descriptor.
        os.lseek(source.stream.fileno(), 0, os.SEEK_SET)
        self._file = _IndexedXtcFile(f"/dev/fd/{source.stream.fileno()}")
        self._file.offsets = bounds[:-1]

    def read_frames(self, frames: range) -> DecodedFrames:
        self._file.seek(frames.start)
        coordinates, _, _, cell_vectors = self._file.read(len(frames), frames.step)
        return (
            DecodedFrames(coordinates) if cell_vectors is None else rotate_to_standard_cell(coordinates, cell_vectors)
        )

    def read_times(self) -> Array | None:
        return resolve_step_times(self._times, self._steps)

    def close(self) -> None:
        self._file.close()
        del self._file  # Its destructor calls a method, which fails once shutdown has cleared the class.


class TrrDecoder(Decoder):
    def __init__(self, source: DecoderInput) -> None:
        self._stream = source.stream
        signature, *first_sizes, self.atom_count = _TRR_HEADER.unpack(read_bytes(source.stream, 0, _TRR_HEADER.size))
        real_size = first_sizes[0] // 9 or max(first_sizes[3:]) // (3 * self.atom_count)
        if real_size not in (4, 8):
            raise InputError(f"The header is corrupt: it implies floating-point numbers of {real_size} bytes.")
        self._dtype = np.dtype(f">f{real_size}")
        header_size = _TRR_TIME_OFFSET + 2 * real_size
        matrix_sizes, vector_sizes = {0, 9 * real_size}, {0, 3 * self.atom_count * real_size}

        @cache
        def get_frame_size(header_prefix: bytes) -> int:
            header_signature, *sizes, atom_count = _TRR_HEADER.unpack(header_prefix)
            is_valid = (header_signature, atom_count) == (signature, self.atom_count)
            return (
                header_size + sum(sizes)
                if is_valid and {*sizes[:3]} <= matrix_sizes and {*sizes[3:]} <= vector_sizes
                else 0
            )

        bounds, content = _scan_frames(source, header_size, lambda header: get_frame_size(header[: _TRR_HEADER.size]))
        fields = [("prefix", "V32"), ("matrix_sizes", ">i4", 3), ("unused", "V8"), ("vector_sizes", ">i4", 3)]
        fields += [("atom_count", ">i4"), ("step", ">i4"), ("energy_count", ">i4")]
        headers = np.frombuffer(content, [*fields, ("time", self._dtype), ("lambda", self._dtype)])
        has_coordinates = headers["vector_sizes"][:, 0] > 0
        if len(headers) and not has_coordinates.any():
            raise InputError(
                "The file holds only velocities or forces. Give the run's XTC file, or a TRR with coordinates."
            )
        self._headers = headers[has_coordinates]
        self._payload_offsets = bounds[:-1][has_coordinates] + header_size
        self.frame_count, self.trailing_size = len(self._headers), source.size - int(bounds[-1])
        if skipped_count := len(headers) - self.frame_count:
            total = format_count(len(headers), "frame")
            message = f"Skipped {skipped_count:,} of {total} for holding only velocities or forces."
            self.notes = (Note("frames_without_coordinates", message),)

    def read_frames(self, frames: range) -> DecodedFrames:
        rows = slice(frames.start, frames.stop, frames.step)
        matrix_sizes = self._headers["matrix_sizes"][rows]
        value_count, real_size = 3 * self.atom_count, self._dtype.itemsize
        coordinates, cells = np.empty((len(frames), value_count), np.float32), np.zeros((len(frames), 9))
        layouts = zip(self._payload_offsets[rows].tolist(), matrix_sizes.tolist(), strict=True)
        for row, (offset, sizes) in enumerate(layouts):
            values = np.frombuffer(read_bytes(self._stream, offset, sum(sizes) + value_count * real_size), self._dtype)
            coordinates[row] = values[-value_count:]
            if sizes[0]:
                cells[row] = values[:9]
        return rotate_to_standard_cell(coordinates.reshape(len(frames), -1, 3), cells.reshape(-1, 3, 3))

    def read_times(self) -> Array | None:
        times = self._headers["time"].astype(self._dtype.newbyteorder("="))
        return resolve_step_times(times, self._headers["step"].astype(np.int32))


def _scan_frames(
    source: DecoderInput, header_size: int, get_frame_size: Callable[[bytes], int]
) -> tuple[Array, bytearray]:
    """Return the byte offsets that bound the complete frames, and the first `header_size` bytes of each frame.

    `get_frame_size` maps those bytes to the size of the frame, or to 0 if they are not a valid header.
    """
    bounds, headers = array("q", [0]), bytearray()
    read, seek, file_size = source.stream.read, source.stream.seek, source.size
    offset, heartbeat_offset = seek(0), _HEARTBEAT_INTERVAL_BYTES
    while offset + header_size <= file_size:
        header = read(header_size)
        if not (frame_size := get_frame_size(header)):
            raise InputError(_describe_corruption(bounds))
        offset += frame_size
        if offset > file_size:
            break
        bounds.append(offset)
        headers += header
        seek(offset)
        if offset > heartbeat_offset:
            heartbeat_offset = offset + _HEARTBEAT_INTERVAL_BYTES
            send_heartbeat()
    return np.array(bounds), headers


def _describe_corruption(bounds: Sequence[int]) -> str:
    message = (
        f"The file is corrupt at frame {len(bounds) - 1:,}: byte {bounds[-1]:,} does not start a frame of this system."
    )
    if len(bounds) < 3:
        return message
    # The corruption can begin inside the preceding frame, whose header is intact.
    return f"{message} To keep the intact frames, copy them with: head -c {bounds[-2]}"
