"""The reader of Matrix Market files.

The body is parsed by `np.loadtxt`, which rejects a malformed number. `scipy.io.mmread` keeps the prefix of it that
parses, and so reads `8e+05` under an integer header, `8D+05` and `8,5` as 8.
"""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.data.dataset import Dataset
from engine.io.errors import wrap_decode_errors
from engine.io.inference.array_shapes import read_array_by_shape
from engine.io.limits import check_byte_count, check_state_count
from engine.io.request import ReadRequest
from engine.io.text.blocks import iter_text_blocks

_HEADER = re.compile(
    rb"%%MatrixMarket\s+matrix\s+(coordinate|array)\s+(\S+)\s+(\S+)[^\n]*\n(?:[ \t]*(?:%[^\n]*)?\n)*+([^\n]+)\n",
    re.IGNORECASE,
)
_REAL_FIELDS = ("real", "double", "integer", "unsigned-integer", "pattern")
_FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"ee")


def read_matrix_market(path: Path, request: ReadRequest) -> Dataset:
    matrix = parse_matrix_market(path, allow_pattern=request.kind == "counts")
    return read_array_by_shape(matrix, request.kind, request.model)


def parse_matrix_market(path: Path, allow_pattern: bool = False) -> Any:
    """Return a dense array or a COO array of float64. With `allow_pattern`, each entry of a pattern file is 1."""
    content = ("".join(iter_text_blocks(path)).strip() + "\n").encode()
    if not (header := _HEADER.match(content)):
        raise InputError(
            "The file is truncated, corrupt or not a Matrix Market file: it has no valid banner and size line."
        )
    layout, field, symmetry = (word.decode(errors="replace").lower() for word in header.groups()[:3])
    if field not in _REAL_FIELDS or symmetry not in ("general", "symmetric"):
        raise InputError(
            f"The banner declares a {field} {symmetry} matrix; only real general or symmetric is supported."
        )
    if field == "pattern" and not allow_pattern:
        raise InputError('A pattern matrix has no values. To count each entry once, specify `kind="counts"`.')
    with wrap_decode_errors("a Matrix Market file"):
        row_count, column_count, *declared = map(int, header[4].split())
        check_state_count(max(row_count, column_count))
        shape, is_symmetric = (row_count, column_count), symmetry == "symmetric"
        body = content[header.end() :].translate(_FORTRAN_EXPONENTS)
        if layout == "array":
            return _parse_dense(body, shape, is_symmetric)
        (entry_count,) = declared
        return _parse_coordinates(body, shape, entry_count, is_symmetric, has_values=field != "pattern")


def _parse_dense(body: bytes, shape: tuple[int, int], is_symmetric: bool) -> Array:
    """Parse values in column-major order; a symmetric file has only the lower triangle."""
    row_count, column_count = shape
    entry_count = row_count * (row_count + 1) // 2 if is_symmetric else row_count * column_count
    values = _parse_entries(body, entry_count, [("value", "f8")])["value"]
    if not is_symmetric:
        return values.reshape(shape, order="F")
    matrix = np.empty((row_count, row_count))
    upper = np.triu_indices(row_count)
    matrix[upper] = matrix.T[upper] = values
    return matrix


def _parse_coordinates(
    body: bytes, shape: tuple[int, int], entry_count: int, is_symmetric: bool, has_values: bool
) -> Any:
    from scipy.sparse import coo_array

    entries = _parse_entries(body, entry_count, [("row", "i4"), ("column", "i4"), ("value", "f8")][: 2 + has_values])
    rows, columns = entries["row"] - 1, entries["column"] - 1
    if entry_count and min(rows.min(), columns.min()) < 0:
        raise InputError("An entry has an index below 1, but Matrix Market indices start at 1.")
    values = entries["value"] if has_values else np.ones(entry_count)
    if not is_symmetric:
        return coo_array((values, (rows, columns)), shape)
    if (rows < columns).any() and (rows > columns).any():
        raise InputError("The banner says symmetric, but the file lists both triangles. Change the banner to general.")
    mirrored = rows != columns
    coordinates = np.r_[rows, columns[mirrored]], np.r_[columns, rows[mirrored]]
    return coo_array((np.r_[values, values[mirrored]], coordinates), shape)


def _parse_entries(body: bytes, entry_count: int, fields: list[tuple[str, str]]) -> Array:
    check_byte_count(16 * entry_count)
    has_entries = re.search(rb"(?m)^[ \t]*[^%\s]", body)
    entries = np.loadtxt(io.BytesIO(body), fields, comments="%", ndmin=1) if has_entries else np.empty(0, fields)
    if len(entries) != entry_count:
        cause = "truncated" if len(entries) < entry_count else "corrupt"
        raise InputError(f"The file is {cause}: it declares {entry_count:,} entries, but has {len(entries):,}.")
    return entries
