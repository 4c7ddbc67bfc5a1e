"""Incremental reading of the trajectories that a running job is still writing."""

import io
import math
import os
import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.core.paths import PathLike
from engine.core.progress import report_progress
from engine.data.dataset import Dataset, get_trajectory_lengths
from engine.data.demos import DEMO_PREFIX
from engine.data.frame_selection import select_frames
from engine.io.errors import wrap_decode_errors
from engine.io.input_paths import is_md_file, list_inputs
from engine.io.limits import check_byte_count
from engine.io.loading import Loader, as_sources
from engine.io.python_objects import read_python_object
from engine.io.readers import FileFormat, detect_format, read_path
from engine.io.request import ReadRequest
from engine.io.stored_arrays import NpyHeader, read_npy_header
from engine.io.text.blocks import decode_block, is_gzip, iter_byte_blocks
from engine.io.text.reader import TextReader

type _FileStatus = tuple[int, int, int, int]  # inode, size, modification time, change time

_CHECKSUM_BLOCK_BYTES = 1 << 22
_MIN_INCREMENTAL_TEXT_BYTES = 1 << 16  # shorter text is reparsed from its start, since more lines may change its layout
_NPY_HEADER_BYTES = 128


class FileWatcher:
    """Polls the inputs that `paths` names, and reads their new frames with the parameters of `loader`."""

    def __init__(self, paths: PathLike | Sequence[PathLike], loader: Loader | None = None) -> None:
        self._sources = as_sources(paths)
        self._loader = loader or Loader()
        self._readers: dict[Path, IncrementalReader] = {}
        self._statuses: dict[Path, _FileStatus] = {}  # when each file was last read
        self._parts: dict[Path, Dataset] = {}
        self._md_parts: list[Dataset] = []
        self._errors: dict[Path, str] = {}
        self._poll_count = 0
        self._first_polls: dict[Path, int] = {}  # when each file was first listed
        self._last_polls: dict[Path, int] = {}
        self._latest_dataset: Dataset | None = None
        self._latest_inputs: object = None

    def read_updates(self) -> Dataset | None:
        """Return every complete frame written so far, or None if nothing has changed since the last call.

        The first call raises InputError as `load` would. Later, a deleted or invalid file keeps the frames that it
        had, with a note, and a replaced or truncated file is reread from its start.
        """
        if any(source.startswith(DEMO_PREFIX) for source in self._sources):
            raise InputError("A demo does not grow. Watch files, a directory or a pattern.")
        paths, notes = list_inputs(self._sources, missing_ok=self._latest_dataset is not None)
        present = self._read_changes(paths)
        deleted = [path for path in self._parts if path not in present]
        parts = {path: self._parts[path] for path in (*present, *deleted) if path in self._parts}
        errors = [self._errors[path] for path in present if path in self._errors]
        if self._latest_dataset is None and (errors or not (parts or self._md_parts)):
            raise InputError(errors[0] if errors else f"{self._sources[0]}: The input has no complete frame yet.")
        for path in deleted:
            notes.append(Note("watched_file_deleted", f"{path} is gone. The frames that were read from it are kept."))
        for cause in errors:
            notes.append(Note("watched_file_invalid", f"{cause} It is passed over until it changes.", Severity.WARNING))
        inputs = parts, self._md_parts, notes
        if inputs == self._latest_inputs:
            return None
        try:
            runs, run_notes = self._loader.build_runs(parts, self._md_parts)
            dataset = self._loader.merge_runs(_trim_to_common_lengths(runs), run_notes, self._sources)
            self._latest_dataset = dataset
        except InputError as error:
            if self._latest_dataset is None:
                raise
            note = Note("new_frames_rejected", f"New frames are held back. {error}", Severity.WARNING)
            dataset = self._latest_dataset.with_notes(note)
        self._latest_inputs = inputs
        return dataset.with_notes(*notes)

    def _read_changes(self, paths: Sequence[Path]) -> dict[Path, _FileStatus]:
        """Read the files that have changed. Return the status of those that exist, in order."""
        statuses = {}
        for path in paths:
            with suppress(OSError):
                status = path.stat()  # The change time advances even when a tool restores the modification time.
                statuses[path] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        self._poll_count += 1
        self._first_polls = dict.fromkeys(statuses, self._poll_count) | self._first_polls
        self._last_polls |= dict.fromkeys(statuses, self._poll_count)
        changed = [path for path in statuses if self._statuses.get(path) != statuses[path]]
        for index, path in enumerate(changed):
            report_progress("Reading new frames", index / len(changed))
            if not is_md_file(path):
                self._read_file(path)
                self._statuses[path] = statuses[path]
        self._discard_renamed_files([path for path in changed if path in self._parts], statuses)
        if changed_md_paths := [path for path in changed if is_md_file(path)]:
            self._read_md_files(list(statuses), changed_md_paths[-1])
            self._statuses |= {path: statuses[path] for path in changed_md_paths}
        return statuses

    def _discard_renamed_files(self, changed: Sequence[Path], present: Collection[Path]) -> None:
        """Discard the frames of a deleted file if a file that has appeared since then starts with them."""
        for path in [path for path in self._parts if path not in present]:
            newer = (other for other in changed if self._first_polls[other] > self._last_polls[path])
            if any(_has_prefix(self._parts[other], self._parts[path]) for other in newer):
                del self._parts[path], self._readers[path], self._statuses[path]

    def _read_file(self, path: Path) -> None:
        reader = self._readers.setdefault(path, IncrementalReader(path))
        try:
            if dataset := self._loader.read_part(path, reader.read_frames, math.inf):
                self._parts[path] = dataset
            self._errors.pop(path, None)
        except InputError as error:
            self._errors[path] = str(error)

    def _read_md_files(self, paths: Sequence[Path], changed_path: Path) -> None:
        self._errors = {path: error for path, error in self._errors.items() if not is_md_file(path)}
        try:
            self._md_parts = self._loader.read_md_files(list(filter(is_md_file, paths)))
        except InputError as error:
            self._errors[changed_path] = str(error)


class IncrementalReader:
    """Reads only the appended part of a text or .npy file, and rereads other formats.

    Nothing is memory-mapped, since the file may shrink.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reset_position()

    def read_frames(self, request: ReadRequest) -> Dataset | None:
        """Return all complete frames, or None if there is no new one."""
        if self._path.stat().st_size == 0:
            return None
        file_format = detect_format(self._path)
        if file_format not in (FileFormat.NPY, FileFormat.TEXT) or is_gzip(self._path):
            return read_path(self._path, request)
        read = self._read_npy if file_format is FileFormat.NPY else self._read_text
        try:
            with self._path.open("rb") as file:
                return read(file, request)
        except BaseException:
            self._reset_position()  # Parsing may have stopped within a block.
            raise

    def _reset_position(self) -> None:
        self._consumed_bytes = 0  # of frames, without any .npy header
        self._signature: object = None
        self._text_reader = TextReader()
        self._frames: Array | None = None

    def _read_text(self, file: io.BufferedReader, request: ReadRequest) -> Dataset | None:
        previous_signature = self._signature
        if self._consumed_bytes < _MIN_INCREMENTAL_TEXT_BYTES or self._compute_signature(file) != previous_signature:
            self._reset_position()
        file.seek(self._consumed_bytes)
        for block in iter_byte_blocks(file):
            complete_lines = block[: block.rfind(b"\n") + 1]
            self._text_reader.parse_block(decode_block(complete_lines))
            self._consumed_bytes += len(complete_lines)
            if complete_lines != block:
                break
        self._signature = self._compute_signature(file)
        has_new_rows = self._signature != previous_signature and self._text_reader.has_rows
        return self._text_reader.build_dataset(request) if has_new_rows else None

    def _read_npy(self, file: io.BufferedReader, request: ReadRequest) -> Dataset | None:
        file_size = os.fstat(file.fileno()).st_size
        if file_size < _NPY_HEADER_BYTES:
            return None
        with wrap_decode_errors("a .npy file"):
            header = read_npy_header(file)
        if header.dtype.hasobject or header.fortran_order or not header.shape or not all(header.shape[1:]):
            return read_path(self._path, request)
        start, frame = file.tell(), NpyHeader(header.shape[1:], False, header.dtype)
        if self._compute_signature(file, start, frame) != self._signature or header.nbytes < self._consumed_bytes:
            self._reset_position()
        new_count = (min(header.nbytes, file_size - start) - self._consumed_bytes) // frame.nbytes
        if new_count <= 0:
            return None
        check_byte_count(self._consumed_bytes + new_count * frame.nbytes)
        file.seek(start + self._consumed_bytes)
        with wrap_decode_errors("a .npy file"):
            values = np.fromfile(file, header.dtype, new_count * math.prod(frame.shape))
            new_frames = values.reshape(new_count, *frame.shape)
        self._frames = new_frames if self._frames is None else np.concatenate([self._frames, new_frames])
        self._consumed_bytes += new_frames.nbytes
        self._signature = self._compute_signature(file, start, frame)
        return read_python_object(self._frames, request)

    def _compute_signature(self, file: io.BufferedReader, start: int = 0, frame: NpyHeader | None = None) -> object:
        """Return the length, layout and CRC-32 of the consumed bytes, which appending to the file does not change."""
        checksum = 0
        for offset in range(0, self._consumed_bytes, _CHECKSUM_BLOCK_BYTES):
            length = min(_CHECKSUM_BLOCK_BYTES, self._consumed_bytes - offset)
            checksum = zlib.crc32(os.pread(file.fileno(), length, start + offset), checksum)
        return self._consumed_bytes, frame, checksum


def _has_prefix(dataset: Dataset, prefix: Dataset) -> bool:
    pairs = zip(dataset.frame_arrays, prefix.frame_arrays, strict=False)
    return len(dataset.frame_arrays) >= len(prefix.frame_arrays) and all(
        np.array_equal(array[: len(start)], start) for array, start in pairs
    )


def _trim_to_common_lengths(parts: Sequence[Dataset]) -> list[Dataset]:
    """Keep the frames that have both states and features, whose files are not written simultaneously."""
    state_lengths = [length for part in parts if part.trajectories for length in get_trajectory_lengths(part)]
    feature_lengths = [length for part in parts if part.features for length in get_trajectory_lengths(part)]
    has_both = any(part.trajectories and part.features for part in parts)
    if len(state_lengths) != len(feature_lengths) or state_lengths == feature_lengths or has_both:
        return list(parts)
    common_lengths = list(map(min, state_lengths, feature_lengths, strict=True))
    state_limits, feature_limits = iter(common_lengths), iter(common_lengths)
    trimmed = []
    for part in parts:
        limits = feature_limits if part.features else state_limits
        trimmed.append(select_frames(part, [[(index, range(next(limits)))] for index in range(len(part.origins))]))
    return trimmed
