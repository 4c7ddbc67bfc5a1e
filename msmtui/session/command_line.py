"""Builds the command line that reproduces the current screen."""

import json
import os
import shlex
from dataclasses import replace

from engine.core.errors import InputError
from engine.estimation.registry import get_estimator_name
from msmtui.session.session import Session
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.workspace import Workspace


def build_command_line(session: Session) -> str:
    workspace, saved = session.workspace, session.history.saved
    initial_workspace = saved.workspace if saved else workspace
    saved_records = workspace.dataset.session.get("edits", [])
    records = [edit.to_record() for edit in workspace.edits]
    is_dataset_in_file = session.history.inputs.paths and workspace.dataset is initial_workspace.dataset
    # --tica-lag would replace the states that the file has.
    is_tica_lag_changed = (
        workspace.dataset.trajectories and workspace.settings.tica_lag != initial_workspace.settings.tica_lag
    )
    if not is_dataset_in_file or is_tica_lag_changed or records[: len(saved_records)] != saved_records:
        raise InputError(
            "No command gives these states and edits. Press s to save them; the command then opens that file."
        )
    edits = tuple(json.dumps(record, separators=(",", ":")) for record in records[len(saved_records) :])
    inputs = replace(_update_inputs(session.history.inputs, workspace), edit=edits)
    arguments = ["msmtui", session.view.name, *inputs.to_arguments(), "--show", session.subview.name]
    for parameter in session.view.parameters:
        if (value := session.state[parameter.key]) is not None:
            arguments.append(f"--{parameter.name}={parameter.serialize(value)}")
    for option in session.view.options:
        arguments += [f"{option.flag}={value}" for value in option.get_values(workspace, session.state)]
    return " ".join(map(quote_shell_word, [*arguments, "--explore"]))


def quote_shell_word(word: str) -> str:
    """Quote like `shlex.quote`, except that a word with unprintable characters uses $'...' with octal escapes."""
    if word.isprintable():
        return shlex.quote(word)
    escaped = (
        character
        if character.isprintable() and character not in "\\'!"
        else "".join(f"\\{byte:03o}" for byte in os.fsencode(character))
        for character in word
    )
    return f"$'{''.join(escaped)}'"


def _update_inputs(inputs: Inputs, workspace: Workspace) -> Inputs:
    """Return `inputs` with the settings that were changed in the explorer."""
    settings, dt = workspace.settings, workspace.time_converter.dt
    inputs = replace(
        inputs,
        paths=tuple(f"./{path}" if path.startswith("-") else path for path in inputs.paths),
        leave_out=settings.left_out,
        resample=settings.resample,
        macrostates=settings.macrostates,
        temperature=settings.temperature,
    )
    if workspace.dt_override:
        inputs = replace(inputs, dt=str(workspace.dt_override * (1 / inputs.stride)))
    if workspace.is_lag_requested:
        inputs = replace(inputs, lag=str(dt * workspace.lag if dt else workspace.lag))
    if inputs.tica_lag or not workspace.dataset.trajectories:
        inputs = replace(inputs, tica_lag=str(settings.tica_lag) if settings.tica_lag else None)
    if settings.estimator:
        inputs = replace(inputs, estimator=get_estimator_name(settings.estimator))
    return inputs
