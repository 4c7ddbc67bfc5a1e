"""Strict JSON encoding: the output never contains NaN or Infinity."""

import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np


def encode_json(value: Any) -> str:
    """Encode arrays as lists, nonfinite floats as null, and complex numbers as objects with `real` and `imag`."""
    return json.dumps(_to_builtins(value), allow_nan=False)


def _to_builtins(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        is_encodable = value.dtype.kind in "biuU" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if is_encodable else _to_builtins(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, complex):
        return {"real": _to_builtins(value.real), "imag": _to_builtins(value.imag)}
    if isinstance(value, Mapping):
        return {_to_builtins(key): _to_builtins(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_to_builtins(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value
