"""Trajectories in the Amber convention: classic NetCDF, NetCDF-4, and MDTraj's HDF5, which has the same variables.

The header of classic NetCDF (CDF-1, CDF-2 or CDF-5) is parsed here, because its offsets determine which records of a
truncated file are complete. SciPy rejects such a file, and CDF-5; the NetCDF library returns zeros for the
missing bytes.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import IO, Any

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.io.md.decoders.base import NM_PER_ANGSTROM, DecodedFrames, Decoder, DecoderInput, read_records
from engine.io.md.decoders.timestamps import validate_times
from engine.io.md.detection import describe_unsupported_format

_DTYPES = dict(enumerate(["i1", "S1", ">i2", ">i4", ">f4", ">f8", "u1", ">u2", ">u4", ">i8", ">u8"], 1))
_LENGTH_UNITS_NM = {"": NM_PER_ANGSTROM, "angstrom": NM_PER_ANGSTROM, "nanometer": 1.0}
_TIME_UNITS_PS = {"": 1.0, "femtosecond": 1e-3, "picosecond": 1.0, "nanosecond": 1e3}
_FILL_THRESHOLD = 9e36  # NetCDF fills unwritten values with 9.97e36
_VARIABLE_NAMES = ("coordinates", "time", "cell_lengths", "cell_angles")


class _AmberDecoder(Decoder):
    def __init__(self, attributes: Mapping[str, Any], variables: Mapping[str, Any]) -> None:
        if "AMBERRESTART" in _get_text(attributes, "Conventions"):
            raise InputError(describe_unsupported_format("Amber restart"))
        if "coordinates" not in variables or variables["coordinates"].shape[2:] != (3,):
            raise InputError(
                "The file is not a trajectory: it has no variable 'coordinates' of shape (frames, atoms, 3)."
            )
        self._variables = variables
        self._program = _get_text(attributes, "program")
        self.frame_count, self.atom_count, _ = variables["coordinates"].shape
        self._has_cell = "cell_lengths" in variables and "cell_angles" in variables

    def read_frames(self, frames: range) -> DecodedFrames:
        rows = slice(frames.start, frames.stop, frames.step)
        coordinates = self._read_lengths("coordinates", rows).astype(np.float32, copy=False)
        if not self._has_cell:
            return DecodedFrames(coordinates)
        return DecodedFrames(
            coordinates, self._read_lengths("cell_lengths", rows), self._read_values("cell_angles", rows)
        )

    def read_times(self) -> Array | None:
        if "time" not in self._variables or self._variables["time"].shape[:1] < (self.frame_count,):
            return None
        if not (unit_ps := _TIME_UNITS_PS.get(self._get_unit("time"))):
            return None
        times = self._read_values("time", slice(self.frame_count), unit_ps)
        # Amber does not write the frame at time 0. These libraries stamp a slice with the indices of its source.
        is_converted = self._program.startswith(("MDTraj", "MDAnalysis"))
        return validate_times(
            times, accept_unit_interval=self._program == "LAMMPS" or (times[0] > 0 and not is_converted)
        )

    def _read_lengths(self, name: str, rows: slice) -> Array:
        unit = self._get_unit(name)
        if unit not in _LENGTH_UNITS_NM:
            raise InputError(f"Variable '{name}' has units {unit!r}; only angstrom and nanometer are supported.")
        return self._read_values(name, rows, _LENGTH_UNITS_NM[unit])

    def _read_values(self, name: str, rows: slice, unit_factor: float = 1.0) -> Array:
        """Return scaled values in the precision of the file, with NaN for those that were never written."""
        variable = self._variables[name]
        values = variable[rows].astype(np.float32 if variable.dtype.str[1:] == "f4" else np.float64)
        values[values > _FILL_THRESHOLD] = np.nan
        values *= unit_factor * float(np.squeeze(variable.attrs.get("scale_factor", 1)))
        return values

    def _get_unit(self, name: str) -> str:
        return _get_text(self._variables[name].attrs, "units").lower().removesuffix("s")


class NetcdfDecoder(_AmberDecoder):
    def __init__(self, source: DecoderInput) -> None:
        layout = _read_layout(source)
        super().__init__(layout.attributes, layout.variables)
        self.declared_frame_count, self.trailing_size = layout.declared_record_count, layout.trailing_size


class Hdf5Decoder(_AmberDecoder):
    def __init__(self, source: DecoderInput) -> None:
        import h5py
        import hdf5plugin  # noqa: F401 (registers the compression filters)

        from engine.io.hdf5_links import check_stored_inside

        self._file = h5py.File(source.stream)
        if "h5md" in self._file:
            raise InputError(describe_unsupported_format("H5MD"))
        links = {name: self._file.get(name, getlink=True) for name in _VARIABLE_NAMES}
        variables = {name: self._file[name] for name, link in links.items() if isinstance(link, h5py.HardLink)}
        for name, variable in variables.items():
            check_stored_inside(variable, name)
        super().__init__(self._file.attrs, variables)

    def close(self) -> None:
        self._file.close()


def _get_text(attributes: Mapping[str, Any], name: str) -> str:
    value = attributes.get(name, "")
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip("\0 ")


@dataclass(frozen=True)
class _NetcdfVariable:
    """Has the part of the interface of h5py.Dataset that the decoder uses."""

    stream: IO[bytes]
    offset: int
    row_stride: int
    shape: tuple[int, ...]
    dtype: np.dtype
    attrs: dict[str, Any]

    def __getitem__(self, rows: slice) -> Array:
        row_dtype = np.dtype((self.dtype, self.shape[1:]))
        return read_records(self.stream, self.offset, self.row_stride, row_dtype, range(self.shape[0])[rows])


@dataclass(frozen=True)
class _NetcdfLayout:
    attributes: dict[str, Any]
    variables: dict[str, _NetcdfVariable]  # with only the complete records
    declared_record_count: int
    trailing_size: int


def _read_layout(source: DecoderInput) -> _NetcdfLayout:
    parser = _HeaderParser(source)
    declared_count = parser.read_count()
    dimensions = [length for _, length in [(parser.read_name(), parser.read_count()) for _ in parser.read_list()]]
    attributes = parser.read_attributes()
    variables = {parser.read_name(): parser.read_variable(dimensions) for _ in parser.read_list()}
    for name, variable in variables.items():
        size = math.prod(variable.shape) * variable.dtype.itemsize
        if size and not 0 < size <= source.size - variable.offset:
            raise InputError(f"The file is truncated or corrupt: variable {name!r} extends beyond its end.")
    # A length of 0 marks the record dimension. The variables that have it are interleaved, one record at a time.
    interleaved = {name: variable for name, variable in variables.items() if variable.shape[:1] == (0,)}
    if not interleaved:
        return _NetcdfLayout(attributes, variables, 0, 0)
    record_size = sum(_pad_size(variable.row_stride) for variable in interleaved.values())
    records_offset = min(variable.offset for variable in interleaved.values())
    record_count, trailing_size = divmod(max(0, source.size - records_offset), record_size)
    if declared_count >= 0:  # -1 marks a streamed file
        record_count = min(record_count, declared_count)
        trailing_size = max(0, source.size - records_offset) - record_count * record_size
    for name, variable in interleaved.items():
        variables[name] = replace(variable, row_stride=record_size, shape=(record_count, *variable.shape[1:]))
    return _NetcdfLayout(attributes, variables, declared_count, trailing_size)


def _pad_size(size: int) -> int:
    return size + -size % 4


class _HeaderParser:
    def __init__(self, source: DecoderInput) -> None:
        self._source = source
        source.stream.seek(0)
        version = self._read_padded(4)[3]
        self._count_size, self._offset_size = (8 if version == 5 else 4), (4 if version == 1 else 8)

    def read_count(self) -> int:
        return self._read_integer(self._count_size)

    def read_name(self) -> str:
        return self._read_padded(self.read_count()).decode()

    def read_list(self) -> range:
        self._read_integer(4)  # the tag, which the position in the header implies
        return range(self.read_count())

    def read_attributes(self) -> dict[str, Any]:
        return {self.read_name(): self._read_values() for _ in self.read_list()}

    def read_variable(self, dimensions: list[int]) -> _NetcdfVariable:
        shape = tuple(dimensions[self.read_count()] for _ in range(self.read_count()))
        attributes, dtype = self.read_attributes(), self._read_dtype()
        self.read_count()  # the size, which overflows in large files
        offset = self._read_integer(self._offset_size)
        return _NetcdfVariable(
            self._source.stream, offset, math.prod(shape[1:]) * dtype.itemsize, shape, dtype, attributes
        )

    def _read_values(self) -> bytes | Array:
        dtype = self._read_dtype()
        content = self._read_padded(self.read_count() * dtype.itemsize)
        return content if dtype.kind == "S" else np.frombuffer(content, dtype)

    def _read_dtype(self) -> np.dtype:
        return np.dtype(_DTYPES[self._read_integer(4)])

    def _read_integer(self, size: int) -> int:
        return int.from_bytes(self._read_padded(size), signed=True)

    def _read_padded(self, size: int) -> bytes:
        offset = self._source.stream.tell()
        if not 0 <= size <= self._source.size - offset:
            raise InputError(f"The header is truncated or corrupt at byte {offset:,}.")
        return self._source.stream.read(_pad_size(size))[:size]
