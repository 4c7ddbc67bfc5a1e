"""Readers of PyEMMA's estimators and of its model files, which are pickles in HDF5 with their arrays beside them."""

from dataclasses import replace
from typing import Any

import numpy as np

from engine.core.errors import InputError
from engine.core.notes import Note
from engine.core.units import FEMTOSECONDS_PER_UNIT, Duration
from engine.data.dataset import Dataset
from engine.io.imported_models import (
    HIDDEN_STATES_NOTE,
    build_model_dataset,
    describe_count_scaling,
    import_counts,
    import_model,
)
from engine.io.inference.array_shapes import read_trajectory_arrays
from engine.io.request import ReadRequest
from engine.io.unpickler import unpickle_safely

_UNITS_BY_CODE = tuple(FEMTOSECONDS_PER_UNIT)  # PyEMMA's code −1 means simulation steps


def read_pyemma_group(models: Any, request: ReadRequest) -> Dataset:
    """Read one model from `models`, the HDF5 group /pyemma, which has a subgroup for each saved object."""
    request.reject_kind()
    classes = {name: str(group.attrs.get("class_repr", "MSM")).partition("(")[0] for name, group in models.items()}
    names = [name for name, class_name in classes.items() if "MSM" in class_name]
    if not names:
        raise InputError(f"The file has no Markov model, only: {', '.join(classes.values()) or 'nothing'}.")
    name = request.choose_model(names)
    group = models[name]
    content = unpickle_safely(group["model"][()].tobytes(), load_persistent=lambda key: group[str(key[1])][()])
    dataset = replace(read_pyemma_estimator(content), alternatives=request.list_alternatives(names))
    if len(names) == 1:
        return dataset
    message = f"This is the model '{name}'. The file has {', '.join(names)}: `model` picks one."
    return dataset.with_notes(Note("model_selected", message))


def read_pyemma_estimator(source: Any) -> Dataset:
    if getattr(source, "P", None) is None:
        raise InputError("The estimator was saved before it was fitted.")
    lag = int(getattr(source, "lag", 1))
    dt = _get_frame_time(source, lag)
    if not hasattr(source, "_C_active") or hasattr(source, "pobs"):
        notes: tuple[Note, ...] = (HIDDEN_STATES_NOTE,) if hasattr(source, "pobs") else ()
        known_lag = lag if hasattr(source, "lag") else _get_step_count(source)
        return build_model_dataset(import_model(source.P, None, known_lag or 1), lag=known_lag, dt=dt, notes=notes)
    labels, is_sliding = source._active_set, source.count_mode == "sliding"
    frames = read_trajectory_arrays(dict(enumerate(source._dtrajs_full)), "states")
    notes = () if is_sliding else describe_count_scaling(source.count_mode, lag)
    counts = import_counts(source._C_active * (1 if is_sliding else lag), labels, lag)
    visited, frame_counts = np.unique(np.concatenate(frames.trajectories), return_counts=True)
    return build_model_dataset(
        import_model(source.P, labels, lag, counts, visited[visited >= 0], frame_counts[visited >= 0]),
        trajectories=frames.trajectories,
        origins=frames.origins,
        samples=tuple(import_model(sample.P, labels, lag, counts) for sample in getattr(source, "samples", None) or ()),
        dt=dt,
        notes=(*notes, *_describe_frames(source, lag)),
    )


def _describe_frames(source: Any, lag: int) -> list[Note]:
    notes = []
    if getattr(source, "core_set", None) is not None:
        message = "It is a core-set model: PyEMMA gave each frame outside the cores the label of the last core."
        notes.append(Note("core_set_model", message))
    if (step_count := _get_step_count(source)) and step_count != lag:
        message = f"Times are in frames. PyEMMA gave them in steps, of which a frame has {step_count / lag:g}."
        notes.append(Note("times_in_frames", message))
    return notes


def _get_step_count(source: Any) -> int | None:
    """Return the model's time step if it is an integer number of steps above 1, as in dt_model="10 step"."""
    step = getattr(source, "_timeunit_model", None)
    return int(step._factor) if step and step._unit < 0 and step._factor > 1 and not step._factor % 1 else None


def _get_frame_time(source: Any, lag: int) -> Duration | None:
    step = getattr(source, "_timeunit_model", None)
    if step is None or step._unit < 0:
        return None
    return Duration(step._factor / lag, _UNITS_BY_CODE[step._unit])
