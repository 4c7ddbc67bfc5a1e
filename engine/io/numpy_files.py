"""Readers of NumPy's .npy and .npz files, including SciPy's sparse .npz and the container of the model file."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from engine.core.errors import InputError
from engine.core.memory_mapping import get_copy_directory, map_array, require_unchanged, reserve_file_descriptor
from engine.core.notes import Note
from engine.core.progress import report_progress
from engine.data.dataset import Dataset
from engine.io.errors import wrap_decode_errors
from engine.io.inference.array_shapes import read_array_by_shape
from engine.io.inference.matrices import read_square_matrix
from engine.io.input_paths import MODEL_VERSION_KEY
from engine.io.limits import GIB, MAX_ARRAY_BYTES, check_byte_count
from engine.io.python_objects import read_python_object
from engine.io.request import ReadRequest
from engine.io.stored_arrays import NpyHeader, build_sparse_matrix, read_npy_header
from engine.io.unpickler import unpickle_safely


def read_npy(path: Path, request: ReadRequest) -> Dataset:
    file_size = path.stat().st_size
    with path.open("rb") as stream, wrap_decode_errors("a .npy file"):
        header = read_npy_header(stream)
        is_large = header.dtype.kind in "iu" and header.nbytes >= request.min_mapped_bytes
        if is_large and file_size - stream.tell() >= header.nbytes and reserve_file_descriptor():
            return _read_large_array(stream, header, file_size, request)
        return read_python_object(_read_body(stream, header, file_size), request)


def read_npz(path: Path, request: ReadRequest) -> Dataset:
    with wrap_decode_errors("an .npz file"):
        arrays = _read_members(path)
        if MODEL_VERSION_KEY in arrays:
            from engine.io.model_file import decode_model_file  # Importing msgspec and the toys takes 10 ms.

            return decode_model_file(arrays)
        if {"format", "shape", "data"} <= arrays.keys():
            return read_square_matrix(build_sparse_matrix(arrays["format"].astype(str).item(), arrays), request.kind)
        return read_python_object(arrays, request)


def _read_large_array(stream: IO[bytes], header: NpyHeader, file_size: int, request: ReadRequest) -> Dataset:
    """Map a private copy, or else read into memory. Mapping the file itself risks SIGBUS when it is rewritten."""
    mapped = map_array(stream, header.dtype, header.shape, "F" if header.fortran_order else "C")
    if mapped is not None:
        return read_array_by_shape(mapped, request.kind, request.model)
    cause = f"{get_copy_directory()} is full or not writable"
    remedy = "Set TMPDIR to a directory with free space of twice the file size."
    if header.nbytes > MAX_ARRAY_BYTES:
        raise InputError(f"The array of {header.nbytes / GIB:,.1f} GiB needs a temporary copy, but {cause}. {remedy}")
    with require_unchanged(stream):
        array = _read_body(stream, header, file_size)
    note = Note("array_not_mapped", f"The array is held in memory, because {cause}. {remedy}")
    return read_array_by_shape(array, request.kind, request.model).with_notes(note)


def _read_members(path: Path) -> Mapping[str, Any]:
    arrays = {}
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if not members:
            raise InputError("The zip file contains no NumPy arrays. If it is a spreadsheet, save it as CSV.")
        check_byte_count(sum(member.file_size for member in members))
        for index, member in enumerate(members):
            report_progress(f"Reading {path.name}", index / len(members))
            with archive.open(member) as stream:
                name = member.filename.removesuffix(".npy")
                arrays[name] = _read_body(stream, read_npy_header(stream), member.file_size)
    return arrays


def _read_body(stream: IO[bytes], header: NpyHeader, file_size: int) -> Any:
    """Read the array that follows `header`. An object array is a pickle, and is read without running it."""
    if header.dtype.hasobject:
        return unpickle_safely(stream.read())
    if (available := file_size - stream.tell()) < header.nbytes:
        raise InputError(f"The file is truncated: an array declares {header.nbytes:,} bytes, but has {available:,}.")
    check_byte_count(header.nbytes)
    stream.seek(0)
    return np.lib.format.read_array(stream, allow_pickle=False)
