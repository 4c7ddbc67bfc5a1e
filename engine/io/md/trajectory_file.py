"""Random access to the frames of trajectory files, and a pool of open files."""

import errno
import os
import tempfile
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from io import BufferedIOBase
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, TYPE_CHECKING

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.notes import Note, Severity
from engine.core.progress import report_progress
from engine.io.errors import prefix_errors, wrap_decode_errors
from engine.io.md import feature_cache
from engine.io.md.decoders.base import Decoder, DecoderInput
from engine.io.md.detection import describe_unsupported_format, detect_md_format, open_decompressed
from engine.molecules.topology import TopologyTable, import_mdtraj

if TYPE_CHECKING:
    from mdtraj import Topology, Trajectory


# Resolved by name on first use, since the XTC decoder imports MDTraj.
_DECODERS = {
    "XTC": "xtc_trr:XtcDecoder",
    "TRR": "xtc_trr:TrrDecoder",
    "DCD": "dcd:DcdDecoder",
    "NetCDF": "netcdf:NetcdfDecoder",
    "HDF5": "netcdf:Hdf5Decoder",
    "Amber mdcrd": "mdcrd:MdcrdDecoder",
}
_DECOMPRESSION_BLOCK_SIZE = 1 << 20
_MAX_OPEN_FILES = 16


class MdFile:
    """An open trajectory with the atom count of its topology. Indices count complete frames that have coordinates."""

    def __init__(self, path: Path, topology: Topology, format_name: str, decoder: Decoder, notes: list[Note]) -> None:
        self.path = path
        self.topology = topology
        self.format_name = format_name
        self.notes = tuple(notes)  # each names the file
        self._decoder = decoder

    def __len__(self) -> int:
        return self._decoder.frame_count

    @property
    def has_absolute_times(self) -> bool:
        """Whether the first time stamp is the simulation's own, so that it orders the files of one run."""
        return self._decoder.has_absolute_times and self._times is not None

    def read_times(self) -> Array | None:
        """Return the time in ps of every frame, or None if the file has no stamps or only placeholders.

        No coordinates are decoded. The array is read-only, and its dtype gives the precision of the stamps.
        """
        return self._times

    def read_frames(self, frames: range) -> Trajectory:
        """Return these frames with every atom, in the orientation that MDTraj assumes for the cell.

        Without time stamps, the times of the trajectory are the frame indices.
        """
        indices = np.arange(frames.start, frames.stop, frames.step)
        times = self._times
        with prefix_errors(self.path), wrap_decode_errors(f"in {self.format_name} format"):
            if frames[-1] >= len(self):
                raise InputError(
                    f"The file has {format_count(len(self), 'frame')}, so frame {frames[-1]:,} does not exist."
                )
            coordinates, lengths, angles = self._decoder.read_frames(frames)
            if len(coordinates) < len(frames):
                raise InputError(f"The file is truncated: it ends before frame {frames[len(coordinates)]:,}.")
            cell = (lengths, angles) if lengths is not None and lengths.any() else ()
            return import_mdtraj().Trajectory(
                coordinates, self.topology, indices if times is None else times[indices], *cell
            )

    @cached_property
    def _times(self) -> Array | None:
        with prefix_errors(self.path), wrap_decode_errors(f"in {self.format_name} format"):
            times = self._decoder.read_times()
        if times is not None:
            times.flags.writeable = False
        return times


@contextmanager
def open_md_file(path: Path, topology: Topology, topology_path: Path) -> Iterator[MdFile]:
    """Open a trajectory by its content, whatever its suffix. A compressed file is unpacked to a temporary file."""
    import_mdtraj()
    with prefix_errors(path):
        format_name = detect_md_format(path)
    if format_name is None:
        raise InputError(f"{path} is truncated, corrupt or not in a supported format: {', '.join(_DECODERS)}.")
    with ExitStack() as stack:
        with prefix_errors(path), wrap_decode_errors(f"in {format_name} format"):
            if format_name not in _DECODERS:
                raise InputError(describe_unsupported_format(format_name))
            stream, is_stream_complete = _open_stream(path, stack)
            source = DecoderInput(stream, os.fstat(stream.fileno()).st_size, topology.n_atoms, topology_path)
            decoder: Decoder = resolve_name(f"engine.io.md.decoders.{_DECODERS[format_name]}")(source)
            stack.enter_context(closing(decoder))
        if not decoder.frame_count:
            raise InputError(f"{path} contains no complete frame.")
        if decoder.atom_count != topology.n_atoms:
            raise InputError(
                f"The topology {topology_path} has {topology.n_atoms:,} atoms, but {path} has {decoder.atom_count:,}. "
                "`topology` must contain exactly the atoms that were saved."
            )
        notes = [note.with_prefix(f"{path}: ") for note in decoder.notes]
        if truncation := _describe_truncation(decoder, is_stream_complete):
            message = f"{path} is cut off; its {format_count(decoder.frame_count, 'whole frame')} were read."
            notes.append(Note("truncated_file", f"{message} {truncation}", Severity.WARNING))
        yield MdFile(path, topology, format_name, decoder, notes)


class FilePool:
    """Keeps the most recently used trajectory files of one topology open, since opening scans every frame header."""

    def __init__(self, table: TopologyTable) -> None:
        self.table = table
        self._files: OrderedDict[Path, tuple[MdFile, ExitStack]] = OrderedDict()
        self._keys: dict[Path, str] = {}

    def get_cache_key(self, path: Path) -> str:
        """Return the key of the file as it was at the first call, so a file that grows is not cached as complete."""
        if path not in self._keys:
            self._keys[path] = feature_cache.compute_key(path, self.table.digest)
        return self._keys[path]

    def open_file(self, path: Path) -> MdFile:
        if path not in self._files:
            if len(self._files) == _MAX_OPEN_FILES:
                _, (_, oldest_stack) = self._files.popitem(last=False)
                oldest_stack.close()
            stack = ExitStack()
            self._files[path] = stack.enter_context(open_md_file(path, self.table.topology, self.table.path)), stack
        self._files.move_to_end(path)
        return self._files[path][0]

    def close(self) -> None:
        for _, stack in self._files.values():
            stack.close()


def _open_stream(path: Path, stack: ExitStack) -> tuple[IO[bytes], bool]:
    """Return a seekable stream of the content, and False if compressed data ends before its end marker."""
    if (compressed := open_decompressed(path)) is None:
        return stack.enter_context(path.open("rb")), True
    with compressed:
        try:
            with tempfile.TemporaryFile() as temporary:  # unlinked, so it exists until its last descriptor closes
                is_complete = _copy_decompressed(compressed, temporary, path.name)
                return stack.enter_context(os.fdopen(os.dup(temporary.fileno()), "rb")), is_complete
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            raise InputError(
                f"The file cannot be decompressed into {tempfile.gettempdir()} ({error.strerror}). "
                "Set TMPDIR to a directory with more space, or decompress it first."
            ) from None


def _copy_decompressed(compressed: BufferedIOBase, output: IO[bytes], file_name: str) -> bool:
    """Return whether the compressed data is complete."""
    try:
        while block := compressed.read1(_DECOMPRESSION_BLOCK_SIZE):
            report_progress(f"Decompressing {file_name}")
            output.write(block)
    except EOFError:
        return False
    return True


def _describe_truncation(decoder: Decoder, is_stream_complete: bool) -> str:
    sentences = []
    if decoder.declared_frame_count > decoder.frame_count:
        sentences.append(f"Its header declares {decoder.declared_frame_count:,}.")
    if decoder.trailing_size:
        sentences.append(f"The {format_count(decoder.trailing_size, 'byte')} after them were left out.")
    if not is_stream_complete:
        sentences.append("Its compressed data ends early.")
    return " ".join(sentences)
