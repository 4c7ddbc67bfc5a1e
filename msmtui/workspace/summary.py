"""The description and the notes that every output of a workspace carries."""

from collections.abc import Iterable

from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.notes import Note
from engine.estimation.registry import get_estimator_name
from msmtui.workspace.cli_flags import translate_notes
from msmtui.workspace.settings import is_msm_estimator
from msmtui.workspace.workspace import Workspace


def describe_model(workspace: Workspace) -> list[str]:
    """Return the items of the heading in order of importance, since a narrow window drops the last ones."""
    dataset, settings = workspace.dataset, workspace.settings
    if not workspace.has_states and dataset.features:
        frame_count = sum(map(len, dataset.features.arrays))
        return [dataset.name, format_count(frame_count, "frame"), format_count(len(dataset.features.names), "feature")]
    lag = workspace.kinetic_model.lag
    items = [dataset.name, format_count(workspace.state_count, "state")]
    if workspace.time_converter.dt or lag > 1 or dataset.trajectories:
        items.append(f"lag {workspace.time_converter.format_time(lag)}")
    if settings.estimator and not is_msm_estimator(settings.estimator):
        items.append(get_estimator_name(settings.estimator))
    else:
        items.append("reversible" if workspace.base.reversible else "nonreversible")
    if settings.left_out:
        items.append(f"{format_count(len(settings.left_out), 'file')} left out")
    return items


def format_edit_badge(workspace: Workspace) -> str:
    latest_edit = workspace.edits.net
    return f"edit {len(workspace.edits)}: {latest_edit.format_description()}" if latest_edit else ""


def collect_notes(workspace: Workspace, extra_notes: Iterable[Note] = ()) -> list[Note]:
    """Return the workspace's notes and then `extra_notes`, without duplicates and with parameters named as flags.

    With a second model, each of the workspace's notes starts with the name of its model.
    """
    notes = get_model_notes(workspace)
    if other := workspace.aligned_other:
        first_name, second_name = workspace.dataset.name, other.dataset.name
        if first_name == second_name:
            first_name, second_name = f"{first_name} (first)", f"{second_name} (second)"
        notes = [note.with_prefix(f"{first_name}: ") for note in translate_notes(notes)]
        notes += [note.with_prefix(f"{second_name}: ") for note in translate_notes(get_model_notes(other))]
    return list(dict.fromkeys(translate_notes([*notes, *extra_notes])))


def get_model_notes(workspace: Workspace) -> list[Note]:
    """Return the notes of one model, or only those of its input if no model can be estimated."""
    try:
        return workspace.notes
    except InputError:
        return list((workspace.data if workspace.has_states else workspace.dataset).notes)
