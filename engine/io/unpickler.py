"""An unpickler that never executes code.

A class or function that a pickle names is never imported: a placeholder only records its arguments and its state.
Arrays are rebuilt from the bytes in the stream. `joblib.dump` writes those bytes between the opcodes or, before version
0.10, in files beside the pickle.
"""

import io
import math
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.io.compression import decompress_bytes
from engine.io.limits import check_byte_count, check_nesting_depth
from engine.io.stored_arrays import build_sparse_matrix, read_npy_header

type PersistentLoader = Callable[[Any], Any]


def unpickle_safely(
    content: bytes, load_persistent: PersistentLoader | None = None, directory: Path | None = None
) -> Any:
    """Return the pickled value, composed of built-in types, arrays and `PickledObject` instances.

    `load_persistent` resolves persistent IDs. `directory` holds the array files of a dump by joblib before 0.10.
    """
    unpickler = _RecordingUnpickler(io.BytesIO(content), load_persistent, directory)
    try:
        return _ValueBuilder().build_value(unpickler.load())
    except EOFError:
        raise InputError("The file is truncated: the pickle has no STOP opcode.") from None


class PickledObject:
    """An instance of a class that was never imported. Its attributes are rebuilt on access."""

    def __init__(self, class_name: str, fields: dict[str, Any]) -> None:
        self.class_name = class_name
        self._fields = fields

    def __getattr__(self, name: str) -> Any:
        if name not in self._fields:
            raise AttributeError(f"the pickled {self.class_name} has no attribute {name}")
        return _ValueBuilder().build_value(self._fields[name])

    def get_objects(self) -> dict[str, PickledObject]:
        """Return the attributes that have attributes of their own, without rebuilding any array."""
        return {
            name: PickledObject(value.name, value.state)
            for name, value in self._fields.items()
            if isinstance(value, _CallRecord) and isinstance(value.state, dict)
        }


class _CallRecord:
    """The placeholder for the result of any call. It records the operations that the pickle applies to it."""

    name: ClassVar[str] = ""
    arguments: tuple[Any, ...]
    state: Any
    entries: dict[Any, Any]

    def __new__(cls, *arguments: Any, **_: Any) -> _CallRecord:
        record = super().__new__(cls)
        record.arguments, record.state, record.entries = arguments, None, {}
        return record

    def __call__(self, *arguments: Any) -> _CallRecord:
        return _CallRecord(*arguments)

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.entries[key] = value

    def append(self, value: Any) -> None:
        self.entries[len(self.entries)] = value


# The C unpickler allocates any size that a corrupt stream declares; the Python one allocates only what it has read.
class _RecordingUnpickler(pickle._Unpickler):
    stack: list[Any]

    def __init__(self, stream: io.BytesIO, load_persistent: PersistentLoader | None, directory: Path | None) -> None:
        super().__init__(stream, encoding="latin1")  # Python 2 stores an array's bytes in a string.
        self.stream, self.load_persistent, self.directory = stream, load_persistent, directory

    def find_class(self, module: str, name: str) -> type:
        return type("Record", (_CallRecord,), {"name": name})

    def get_extension(self, code: int) -> None:
        raise InputError("The pickle uses the extension registry, which is not supported.")

    def persistent_load(self, key: Any) -> Any:
        if self.load_persistent is None:
            raise InputError("The pickle refers to external data by a persistent ID.")
        return self.load_persistent(key)

    def load_build(self) -> None:
        """Replace joblib's wrapper of an array by the array, as soon as the wrapper has its state."""
        pickle._Unpickler.dispatch[pickle.BUILD[0]](self)  # type: ignore[arg-type]
        if not isinstance(record := self.stack[-1], _CallRecord):
            return
        if record.name == "NumpyArrayWrapper":
            self.stack[-1] = self._read_inline_array(record.state)
        elif record.name in ("NDArrayWrapper", "ZNDArrayWrapper"):
            self.stack[-1] = self._read_array_file(record.state)

    def _read_inline_array(self, state: dict[str, Any]) -> Any:
        dtype, shape = _build_dtype(state["dtype"]), state["shape"]
        if dtype.hasobject:
            return _RecordingUnpickler(self.stream, self.load_persistent, self.directory).load()
        if state.get("numpy_array_alignment_bytes"):
            self.stream.read(int.from_bytes(self.stream.read(1)))
        content = self.stream.read(math.prod(shape) * dtype.itemsize)
        return _ValueBuilder().build_array(content, state["dtype"], shape, state["order"])

    def _read_array_file(self, state: dict[str, Any]) -> Any:
        name = Path(state["filename"]).name
        if self.directory is None or not (path := self.directory / name).is_file():
            raise InputError(f"The joblib dump's array file {name} is missing.")
        check_byte_count(path.stat().st_size)
        if "state" in state:
            *_, shape, dtype, is_fortran = state["state"]
            content = decompress_bytes(path.read_bytes())
            return _ValueBuilder().build_array(content, dtype, shape, "F" if is_fortran else "C")
        with path.open("rb") as stream:
            if read_npy_header(stream).dtype.hasobject:
                return unpickle_safely(stream.read())
        return np.load(path, allow_pickle=False)

    dispatch: ClassVar[dict[int, Any]] = {
        **pickle._Unpickler.dispatch,
        pickle.BUILD[0]: load_build,
        pickle.BYTEARRAY8[0]: pickle._Unpickler.dispatch[pickle.BINBYTES8[0]],
    }


class _ValueBuilder:
    """Converts call records to values. Each is converted once, however often it is referenced."""

    def __init__(self) -> None:
        self._values_by_id: dict[int, Any] = {}
        self._depth = 0

    def build_value(self, value: Any) -> Any:
        if not isinstance(value, _CallRecord | list | tuple | dict):
            return value
        if id(value) not in self._values_by_id:
            self._depth += 1
            check_nesting_depth(self._depth)
            self._values_by_id[id(value)] = self._build_uncached(value)
            self._depth -= 1
        return self._values_by_id[id(value)]

    def build_array(self, content: Any, dtype_record: _CallRecord, shape: Any, order: Any) -> Array:
        content, shape = self.build_value(content), self.build_value(shape)
        dtype = _build_dtype(dtype_record)
        if dtype.hasobject:
            flat = np.fromiter(content, dtype=object)
            order = "C"
        else:
            flat = np.frombuffer(content.encode("latin1") if isinstance(content, str) else content, dtype)
        if flat.size != math.prod(shape):
            raise InputError(f"The pickle is corrupt: an array of shape {shape} has {flat.size:,} elements.")
        return flat.reshape(shape, order=order).copy()

    def _build_uncached(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.build_value(key): self.build_value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self.build_value, value))
        match value.name, value.arguments:
            case "_reconstruct", _:
                *_, shape, dtype, is_fortran, content = value.state
                return self.build_array(content, dtype, shape, "F" if is_fortran else "C")
            case "_frombuffer", (content, dtype, shape, order, *axes):
                array = self.build_array(content, dtype, shape, "C" if order == "K" else order)
                return array.transpose(axes[0]) if order == "K" else array
            case "scalar", (_, b""):  # Only an empty string has no bytes, and no array can have its dtype.
                return ""
            case "scalar", (dtype, content):
                return self.build_array(content, dtype, (), "C").item()
            case "encode", (str(text), _):
                return text.encode("latin1")
            case "bytes" | "bytearray", content:
                return self.build_value(content[0]) if content else b""
            case "OrderedDict" | "defaultdict", _:
                return self.build_value(value.entries)
            case "_reconstructor", (cls, *_):
                return self._build_instance(cls.name, value.state)
        return self._build_instance(value.name, value.state)

    def _build_instance(self, class_name: str, state: Any) -> Any:
        """Return a sparse matrix for a class such as csr_matrix, and a `PickledObject` for any other."""
        states = state[:2] if isinstance(state, tuple) else (state,)  # With __slots__, it is (__dict__, slots).
        fields = {key: value for part in states if isinstance(part, dict) for key, value in part.items()}
        layout, _, family = class_name.partition("_")
        if family not in ("matrix", "array"):
            return PickledObject(class_name, fields)
        part_names = ("data", "indices", "indptr", "coords", "row", "col", "offsets", "rows")
        parts = {key: self.build_value(fields[key]) for key in part_names if key in fields}
        shape = self.build_value(fields.get("_shape") or fields["shape"])
        return build_sparse_matrix(layout, {**parts, "shape": shape})


def _build_dtype(record: _CallRecord) -> np.dtype[Any]:
    dtype = np.dtype(str(record.arguments[0])).newbyteorder(record.state[1])
    if dtype.kind not in "biufcUSO":
        raise InputError(f"The pickle has an array of dtype {dtype.name}, which holds neither numbers nor strings.")
    return dtype
