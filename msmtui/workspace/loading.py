"""Opens a workspace from input paths and input options."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from engine.core.errors import InputError
from engine.core.formatting import format_name_list
from engine.core.units import Duration
from engine.data.dataset import Dataset
from engine.data.origins import get_source_names
from engine.estimation.estimator import Estimator
from engine.estimation.msm import MSMEstimator
from engine.estimation.registry import create_estimator
from engine.io.loading import Loader, load
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.serialization import push_edit_records, restore_workspace
from msmtui.workspace.settings import is_msm_estimator
from msmtui.workspace.time_converter import TimeConverter
from msmtui.workspace.workspace import Workspace

# The options whose values need no conversion to become the settings of the same name.
_DIRECT_SETTINGS = ("dims", "clusters", "macrostates", "samples", "temperature", "seed")


def open_workspace(inputs: Inputs) -> Workspace:
    loader = build_loader(inputs)
    return configure_inputs(loader.load(inputs.paths), inputs, loader)


def build_loader(inputs: Inputs) -> Loader:
    return Loader(
        kind=inputs.kind,
        model=inputs.model,
        skip=inputs.skip,
        stride=inputs.stride,
        limits=inputs.limits,
        dt=inputs.dt,
        columns=inputs.columns,
        periodic=inputs.periodic,
        topology=inputs.top,
        select=inputs.select,
        features=inputs.features,
        reference=load(inputs.states_from) if inputs.states_from else None,
    )


def configure_inputs(dataset: Dataset, inputs: Inputs, loader: Loader) -> Workspace:
    """Return the workspace of a dataset that `loader` has read, with the second model of --against, if any.

    Each reading option must apply to at least one of the two inputs.
    """
    second = loader.load([inputs.against]) if inputs.against else None
    loader.check_options(f"{dataset.name} or {second.name}" if second else dataset.name)
    workspace = configure_workspace(dataset, inputs, loader.reference)
    if second is None:
        return workspace
    other = configure_workspace(second, replace(inputs, edit=(), leave_out=()), loader.reference)
    return replace(workspace, other=replace(other, cache=workspace.cache))


def configure_workspace(dataset: Dataset, inputs: Inputs, reference: Dataset | None = None) -> Workspace:
    """Apply the options over the settings that the file was saved with. `reference` is the model of --states-from."""
    estimator = create_estimator(inputs.estimator) if inputs.estimator else None
    if estimator and _is_matrix(dataset) and not dataset.counts:
        _check_estimator_on_matrix(estimator, inputs, dataset)
    workspace = restore_workspace(_apply_state_options(_apply_time_options(dataset, inputs), inputs, reference))
    parse_frames = workspace.time_converter.parse_frames
    settings = {
        "lag": parse_frames(inputs.lag) if inputs.lag else None,
        "tica_lag": parse_frames(inputs.tica_lag, "--tica-lag") if inputs.tica_lag else None,
        "estimator": estimator,
        "left_out": _match_sources(inputs.leave_out, dataset) or None,
        "resample": inputs.resample or None,
        **{name: getattr(inputs, name) for name in _DIRECT_SETTINGS},
    }
    workspace = workspace.with_settings(**{name: value for name, value in settings.items() if value is not None})
    try:
        edit_records = [json.loads(text) for text in inputs.edit]
    except ValueError as error:
        raise InputError(f"--edit takes JSON: {error}.") from None
    return replace(workspace, edits=push_edit_records(workspace.edits, edit_records))


@contextmanager
def prefix_errors_with_input(workspace: Workspace) -> Iterator[None]:
    """Add the input's name to an InputError that lacks it, as the errors of the engine's analyses do."""
    try:
        yield
    except InputError as error:
        name = workspace.dataset.name
        raise error if name in str(error) else type(error)(f"{name}: {error}") from None


def _is_matrix(dataset: Dataset) -> bool:
    return not (dataset.trajectories or dataset.features)


def _check_estimator_on_matrix(estimator: Estimator, inputs: Inputs, dataset: Dataset) -> None:
    """A transition matrix without counts is used as it is, so it must be one that `estimator` could have fitted."""
    model = dataset.toy.model if dataset.toy else dataset.model
    if not is_msm_estimator(estimator):
        reason = "it is a transition matrix"
    elif estimator == MSMEstimator(reversible=True) and model and not model.reversible:
        reason = "its transition matrix is not reversible"
    else:
        return
    raise InputError(
        f"--estimator {inputs.estimator} does not apply to {dataset.name}: {reason},"
        " and it has no counts or trajectories to estimate another from."
    )


def _apply_time_options(dataset: Dataset, inputs: Inputs) -> Dataset:
    dataset = _apply_lag_unit(dataset, inputs)
    return _set_matrix_lag(dataset, inputs.lag) if inputs.lag and _is_matrix(dataset) else dataset


def _apply_lag_unit(dataset: Dataset, inputs: Inputs) -> Dataset:
    """Without --dt, express the file's dt in the unit of --lag. If a matrix has no dt, derive it from --lag."""
    lag_time = Duration.from_string(inputs.lag) if inputs.lag and inputs.lag.strip()[-1:].isalpha() else None
    if inputs.dt or not lag_time:  # the loader has applied --dt
        return dataset
    if dataset.dt:
        return replace(dataset, dt=dataset.dt.to_unit(lag_time.unit))
    return replace(dataset, dt=lag_time * (1 / (dataset.lag or 1))) if _is_matrix(dataset) else dataset


def _set_matrix_lag(dataset: Dataset, lag_text: str) -> Dataset:
    """A saved matrix cannot be recounted, so --lag declares the lag that it was built at."""
    converter = TimeConverter(dataset.dt)
    lag, saved_lag = converter.parse_frames(lag_text), dataset.lag or 1
    if lag == saved_lag:
        return dataset
    if dataset.toy or saved_lag > 1:
        raise InputError(
            f"{dataset.name} was built at a lag of {converter.format_time(saved_lag)} "
            f"and has no trajectories to count again at --lag {lag_text}."
        )
    return replace(
        dataset,
        lag=lag,
        counts=replace(dataset.counts, lag=lag) if dataset.counts else None,
        model=dataset.model.with_lag(lag) if dataset.model else None,
        samples=tuple(sample.with_lag(lag) for sample in dataset.samples),
    )


def _apply_state_options(dataset: Dataset, inputs: Inputs, reference: Dataset | None) -> Dataset:
    """An option that derives states from features discards the file's own states and saved session."""
    if not (reference or inputs.clusters or inputs.dims or inputs.tica_lag):
        return dataset
    if dataset.features is None:
        raise InputError(f"{dataset.name} has no features to make states from.")
    from engine.discretization.reference_states import with_reference_states

    dataset = replace(dataset.without_states(), session={})
    return with_reference_states(dataset, reference) if reference else dataset


def _match_sources(patterns: tuple[str, ...], dataset: Dataset) -> tuple[str, ...]:
    """Return the source of each run that a path or a glob pattern matches, as a whole or by one of its files."""
    files_by_source: dict[str, set[str]] = {}
    for source, origin in zip(get_source_names(dataset.origins), dataset.origins, strict=True) if patterns else ():
        files_by_source.setdefault(source, set()).update(segment.file for segment in origin.segments)
    matched_sources = []
    for pattern in patterns:
        path = str(Path(pattern).resolve())
        matches = [
            source
            for source, files in files_by_source.items()
            if any(file == path or Path(file).match(pattern) for file in (source, *files))
        ]
        if not matches:
            names = format_name_list(sorted({Path(file).name for files in files_by_source.values() for file in files}))
            raise InputError(f"--leave-out {pattern} is not one of the files with trajectories: {names}.")
        matched_sources += matches
    return tuple(dict.fromkeys(matched_sources))
