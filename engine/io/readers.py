"""Format detection, and dispatch to the reader of each format.

A reader is imported when a file needs it. Together they would add h5py and tens of milliseconds to every start-up.
"""

from enum import Enum, auto
from pathlib import Path

from engine.core.errors import InputError
from engine.core.paths import get_suffix
from engine.data.dataset import Dataset
from engine.io.compression import GZIP_SIGNATURE, has_compression_signature, read_decompressed_prefix
from engine.io.input_paths import MSMBUILDER2_MATRIX_FILE
from engine.io.request import ReadRequest


class FileFormat(Enum):
    """The formats of single inputs. MD trajectories are read together, by `engine.io.md`."""

    NPY = auto()
    NPZ = auto()
    TEXT = auto()
    MATRIX_MARKET = auto()
    HDF5 = auto()
    PICKLE = auto()
    MSMBUILDER2_DIRECTORY = auto()
    ENSPARA_DIRECTORY = auto()


_PICKLE_SIGNATURE = b"\x80"
_FORMATS_BY_SIGNATURE = {
    b"\x93NUMPY": FileFormat.NPY,
    b"PK\3\4": FileFormat.NPZ,
    b"%%Matrix": FileFormat.MATRIX_MARKET,
    b"\x89HDF": FileFormat.HDF5,
    _PICKLE_SIGNATURE: FileFormat.PICKLE,
}
_FORMATS_BY_SUFFIX = {
    ".npy": FileFormat.NPY,
    ".npz": FileFormat.NPZ,
    ".mtx": FileFormat.MATRIX_MARKET,
    **dict.fromkeys((".h5", ".hdf5", ".pyemma"), FileFormat.HDF5),
    **dict.fromkeys((".pkl", ".pickle", ".pickl"), FileFormat.PICKLE),
}
_COMPRESSED_PREFIX_BYTES = 1 << 20  # bzip2 yields nothing before a complete block, of up to 900 kB


def read_path(path: Path, request: ReadRequest) -> Dataset:
    """Read one file or model directory with the reader of its format."""
    match detect_format(path):
        case FileFormat.NPY:
            from engine.io.numpy_files import read_npy

            return read_npy(path, request)
        case FileFormat.NPZ:
            from engine.io.numpy_files import read_npz

            return read_npz(path, request)
        case FileFormat.TEXT:
            from engine.io.text.reader import read_text

            return read_text(path, request)
        case FileFormat.MATRIX_MARKET:
            from engine.io.matrix_market import read_matrix_market

            return read_matrix_market(path, request)
        case FileFormat.HDF5:
            from engine.io.hdf5 import read_hdf5

            return read_hdf5(path, request)
        case FileFormat.PICKLE:
            from engine.io.python_objects import read_pickle

            return read_pickle(path, request)
        case FileFormat.MSMBUILDER2_DIRECTORY:
            from engine.io.msmbuilder2 import read_msmbuilder2_directory

            return read_msmbuilder2_directory(path, request)
        case FileFormat.ENSPARA_DIRECTORY:
            from engine.io.enspara import read_enspara_directory

            return read_enspara_directory(path, request)


def detect_format(path: Path) -> FileFormat:
    """Return the format that the first bytes indicate, else the one that the suffix indicates, else text."""
    if path.is_dir():
        is_msmbuilder2 = (path / MSMBUILDER2_MATRIX_FILE).exists()
        return FileFormat.MSMBUILDER2_DIRECTORY if is_msmbuilder2 else FileFormat.ENSPARA_DIRECTORY
    if not path.is_file():
        return FileFormat.TEXT  # A pipe can be read only once.
    with path.open("rb") as stream:
        prefix, decompressed = stream.read(8), b""
        if has_compression_signature(prefix):
            decompressed = read_decompressed_prefix(prefix + stream.read(_COMPRESSED_PREFIX_BYTES))
    if not prefix:
        raise InputError("The file is empty.")
    suffix_format = _FORMATS_BY_SUFFIX.get(get_suffix(path), FileFormat.TEXT)
    if decompressed.startswith(_PICKLE_SIGNATURE) or (decompressed and suffix_format is FileFormat.PICKLE):
        return FileFormat.PICKLE
    matches = (candidate for signature, candidate in _FORMATS_BY_SIGNATURE.items() if prefix.startswith(signature))
    file_format = next(matches, suffix_format)
    is_gzip, is_text = prefix.startswith(GZIP_SIGNATURE), file_format in (FileFormat.TEXT, FileFormat.MATRIX_MARKET)
    if (is_gzip and not is_text) or (decompressed and not (is_gzip or prefix.isascii())):
        raise InputError(
            "The file is compressed, which is supported only for pickles and for text in gzip format. Decompress it."
        )
    return file_format
