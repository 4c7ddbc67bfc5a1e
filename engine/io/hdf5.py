"""The reader of HDF5 files: PyEMMA's models, MSMBuilder 2's assignments, and named arrays."""

from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 (registers the Blosc filter)
import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.io.errors import wrap_decode_errors
from engine.io.hdf5_links import Hdf5LinkResolver
from engine.io.inference.matrices import SMALL_AXIS_LENGTH
from engine.io.inference.trajectories import build_state_dataset
from engine.io.pyemma import read_pyemma_group
from engine.io.python_objects import read_python_object
from engine.io.request import ReadRequest
from engine.io.runs.pooling import pool_datasets, with_source

_PROGRESS_NAMES = {"completed_trajs", "completed_trajectories"}  # MSMBuilder 2: whether each row has been assigned


def read_hdf5(path: Path, request: ReadRequest) -> Dataset:
    with wrap_decode_errors("an HDF5 file"), Hdf5LinkResolver(path) as files:
        root = files.open_root()
        datasets, notes = files.collect_datasets()
        if "pyemma" in root:
            return read_pyemma_group(root["pyemma"], request)
        _reject_other_layouts(datasets)
        arrays = {name: _read_values(dataset) for name, dataset in datasets.items()}
        assignments = _find_assignments(arrays, path) if request.kind in (None, "states") else None
        dataset = read_python_object(arrays, request) if assignments is None else _read_assignments(assignments)
        return dataset.with_notes(*notes)


def _reject_other_layouts(datasets: dict[str, Any]) -> None:
    if "coordinates" in datasets:
        raise InputError("The file holds atomic coordinates. Convert it to XTC or DCD, as with mdconvert.")
    if any(name.startswith("iterations/") and name.endswith("/seg_index") for name in datasets):
        raise InputError("WESTPA files of weighted trajectory segments are not supported.")
    if any(
        "pandas_type" in dataset.parent.attrs for name, dataset in datasets.items() if name.endswith(("axis0", "table"))
    ):
        raise InputError("A pandas HDF5 store is not supported. Save the table with to_csv.")


def _read_values(dataset: Any) -> Any:
    # h5py declares NumPy's byte strings as ASCII, whatever they hold.
    return dataset.asstr("utf-8")[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()]


def _find_assignments(arrays: dict[str, Any], path: Path) -> Array | None:
    """Return MSMBuilder 2's table of state trajectories, one a row and padded with −1, if the file is one."""
    names = arrays.keys() - _PROGRESS_NAMES
    if names not in ({"arr_0"}, {"Data"}) or np.ndim(array := arrays[names.pop()]) != 2 or not array.size:
        return None
    has_progress = len(arrays) > 1
    if has_progress and array.dtype.kind == "f":
        raise InputError(
            "The file holds MSMBuilder 2's distances to the cluster centers. Open the assignments instead."
        )
    if array.dtype.kind != "i":
        return None
    is_gap = array == -1
    is_padded = array.shape[1] > SMALL_AXIS_LENGTH and is_gap.any() and (is_gap[:, 1:] >= is_gap[:, :-1]).all()
    return array if has_progress or "assignments" in path.name.lower() or is_padded else None


def _read_assignments(array: Array) -> Dataset:
    is_assigned = array >= 0
    lengths = np.where(is_assigned.any(axis=1), array.shape[1] - is_assigned[:, ::-1].argmax(axis=1), 0)
    rows = np.flatnonzero(lengths)
    if not rows.size:
        raise InputError("No frame is assigned to a state.")
    parts = [with_source(build_state_dataset(array[row, : lengths[row]]), part=f"row {row}") for row in rows]
    message = f"Read as MSMBuilder 2 assignments: {format_count(len(rows), 'trajectory', 'trajectories')}, one a row."
    notes = [Note("read_as_assignments", message)]
    if padding_count := array.size - lengths.sum():
        message = f"Left out as padding: {format_count(padding_count, 'entry', 'entries')} of -1 at the ends of rows."
        notes.append(Note("padding_omitted", message))
    if empty_count := len(array) - len(rows):
        message = f"Left out {format_count(empty_count, 'row')} in which no frame is assigned."
        notes.append(Note("empty_rows_omitted", message))
    return pool_datasets(parts).with_notes(*notes)
