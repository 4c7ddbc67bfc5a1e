"""Conversion between a workspace and the dataset that a model file stores."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from engine.core.errors import InputError
from engine.data.dataset import Dataset
from engine.io.edit_records import decode_edit
from msmtui.workspace.edit_stack import NO_EDITS, EditStack
from msmtui.workspace.settings import Settings, is_msm_estimator
from msmtui.workspace.workspace import Workspace


def serialize_workspace(workspace: Workspace, screen: Mapping[str, Any]) -> Dataset:
    """Return a dataset that restores the workspace and the view state record `screen`. It keeps excluded files."""
    if workspace.settings.lag and workspace.other:
        workspace = replace(workspace, settings=replace(workspace.settings, lag=workspace.lag))
    session = {
        "settings": workspace.settings.to_record(),
        "edits": [edit.to_record() for edit in workspace.edits],
        "screen": dict(screen),
    }
    estimator = None if is_msm_estimator(workspace.estimator) else workspace.estimator
    changes: dict[str, Any] = {"session": session, "alternatives": (), "estimator": estimator}
    if not workspace.has_states or workspace.dataset.toy:
        return replace(workspace.dataset, dt=workspace.time_converter.dt, **changes)
    data = replace(workspace.with_settings(left_out=()).data, **changes)
    if lag_note := workspace.describe_lag("It was first built at a lag of"):  # the file can be opened at any lag
        data = data.with_notes(lag_note)
    if not workspace.has_transition_matrix:  # the format cannot store the model, so it is refitted on opening
        return replace(data.without_estimates(), lag=workspace.lag)
    base = workspace.base
    return replace(
        data,
        model=base,
        counts=base.counts if data.trajectories or not data.counts else data.counts,
        samples=data.samples if base is data.model else (),
        lag=base.lag,
    )


def restore_workspace(dataset: Dataset) -> Workspace:
    """Return the workspace of a dataset, with the settings and edits that it was saved with, if any."""
    try:
        settings = Settings.from_record(dataset.session.get("settings", {}))
        edits = push_edit_records(NO_EDITS, msgspec.convert(dataset.session.get("edits", []), list))
    except (msgspec.ValidationError, OverflowError, InputError) as error:
        raise InputError(f"{dataset.name}: Its saved session is invalid. {str(error).rstrip('.')}.") from None
    # A saved matrix is taken for the MSM of all the data. One that is not must not be reused under other settings.
    has_other_estimator = settings.estimator and not is_msm_estimator(settings.estimator)
    if settings.left_out or (has_other_estimator and dataset.trajectories):
        dataset = replace(dataset, model=None, counts=None)
    elif has_other_estimator and dataset.counts:
        dataset = replace(dataset, model=None)
    return Workspace(dataset, settings, edits)


def push_edit_records(edits: EditStack, records: Iterable[object]) -> EditStack:
    for record in records:
        edits = edits.with_edit(decode_edit(record))
    return edits
