"""The interface of the decoders, and the cell and record operations that they share."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from engine.core.arrays import Array, split_range
from engine.core.errors import InputError
from engine.core.notes import Note
from engine.core.progress import send_heartbeat

NM_PER_ANGSTROM = 0.1
_BLOCK_SIZE = 1 << 23
_MAX_SKIPPED_SIZE = 1 << 14  # reading this many unused bytes costs about as much as one more system call


@dataclass(frozen=True)
class DecoderInput:
    """The decompressed file, and the topology for formats that omit the atom count or the cell angles."""

    stream: IO[bytes]
    size: int
    topology_atom_count: int
    topology_path: Path


class DecodedFrames(NamedTuple):
    """Coordinates and cells in the standard orientation: the first cell vector along x, the second in the xy plane."""

    coordinates: Array  # float32, (frames, atoms, 3)
    cell_lengths: Array | None = None
    cell_angles: Array | None = None  # alpha, beta and gamma in degrees


class Decoder(ABC):
    """The constructor validates the header and sets the counts. Errors and notes do not name the file."""

    atom_count: int
    frame_count: int  # of complete frames that have coordinates
    trailing_size = 0  # bytes of an incomplete last frame
    declared_frame_count = 0  # according to the header
    has_absolute_times = True
    notes: tuple[Note, ...] = ()

    @abstractmethod
    def read_frames(self, frames: range) -> DecodedFrames: ...

    def read_times(self) -> Array | None:
        return None

    def close(self) -> None:  # noqa: B027 (most decoders hold only the stream, which the caller closes)
        """Release the handles that the decoder opened."""


def read_bytes(stream: IO[bytes], offset: int, size: int) -> bytes:
    content = os.pread(stream.fileno(), size, offset)
    if len(content) < size:
        raise InputError(f"The file is truncated: it ends before byte {offset + size:,}.")
    return content


def read_records(stream: IO[bytes], offset: int, record_size: int, dtype: np.dtype, indices: range) -> Array:
    """Return the value of `dtype` at `offset + index * record_size`, for each index. The result may be read-only.

    The file is not memory-mapped, since a running simulation may truncate it.
    """
    stride = record_size * indices.step
    block_length = max(1, _BLOCK_SIZE // stride) if stride - dtype.itemsize <= _MAX_SKIPPED_SIZE else 1

    def read_block(block: range) -> Array:
        content = read_bytes(stream, offset + block.start * record_size, (len(block) - 1) * stride + dtype.itemsize)
        return np.ndarray(len(block), dtype, content, strides=(stride,))

    if 0 < len(indices) <= block_length:
        return read_block(indices)
    values = np.empty(len(indices), dtype)
    for rows in split_range(len(indices), block_length):
        send_heartbeat()
        values[rows] = read_block(indices[rows])
    return values


def rotate_to_standard_cell(coordinates: Array, cell_vectors: Array) -> DecodedFrames:
    """Convert cell vectors (rows) to lengths and angles, rotating `coordinates` in place into their orientation."""
    vectors = cell_vectors.astype(np.float64)
    if not np.isfinite(vectors).all():
        raise InputError("A unit cell has values that are not finite.")
    is_rotated = np.triu(vectors, 1).any(axis=(1, 2)) | (np.diagonal(vectors, axis1=1, axis2=2) < 0).any(axis=1)
    if is_rotated.any():
        rotations, triangular = np.linalg.qr(vectors[is_rotated].mT)
        rotations *= np.where(np.diagonal(triangular, axis1=1, axis2=2) < 0, -1, 1)[:, None, :]
        rotations *= np.linalg.det(rotations)[:, None, None]  # negated vectors span the same lattice; never reflect
        coordinates[is_rotated] = coordinates[is_rotated] @ rotations.astype(np.float32)
    lengths = np.sqrt(np.einsum("fij,fij->fi", vectors, vectors))
    first, second = [1, 0, 0], [2, 2, 1]
    products = lengths[:, first] * lengths[:, second]
    cosines = np.einsum("fij,fij->fi", vectors[:, first], vectors[:, second]) / np.where(products > 0, products, 1)
    return DecodedFrames(coordinates, lengths, np.degrees(np.arccos(cosines.clip(-1, 1))))
