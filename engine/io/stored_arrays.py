"""The layouts in which files store arrays: the .npy header, and the component arrays of a SciPy sparse matrix."""

import math
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

import numpy as np

from engine.core.arrays import Matrix
from engine.core.errors import InputError
from engine.io.limits import check_state_count


class NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read_npy_header(stream: IO[bytes]) -> NpyHeader:
    major_version, _ = np.lib.format.read_magic(stream)
    read = np.lib.format.read_array_header_1_0 if major_version == 1 else np.lib.format.read_array_header_2_0
    return NpyHeader(*read(stream))


def build_sparse_matrix(layout: str, parts: Mapping[str, Any]) -> Matrix:
    """Return a CSR array from the components of a sparse matrix, validated before SciPy's C code indexes with them."""
    from scipy import sparse

    shape = tuple(map(int, parts["shape"]))
    check_state_count(max(shape))
    if layout == "coo":
        coordinates = tuple(parts["coords"]) if "coords" in parts else (parts["row"], parts["col"])
        return sparse.coo_array((parts["data"], coordinates), shape).tocsr()
    if layout == "lil":
        rows = [row for row, columns in enumerate(parts["rows"]) for _ in columns]
        columns, values = ([item for items in parts[name] for item in items] for name in ("rows", "data"))
        return sparse.coo_array((values, (rows, columns)), shape).tocsr()
    if layout == "dia":
        return sparse.dia_array((parts["data"], parts["offsets"]), shape).tocsr()
    if layout not in ("csr", "csc", "bsr"):
        raise InputError(f"The sparse layout {layout} is not supported. Convert the matrix with .tocsr().")
    matrix = getattr(sparse, f"{layout}_array")((parts["data"], parts["indices"], parts["indptr"]), shape)
    matrix.check_format(full_check=True)
    return matrix.tocsr()
