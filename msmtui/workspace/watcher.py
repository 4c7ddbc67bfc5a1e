"""Keeps a workspace up to date with trajectory files that a running job appends to (--watch)."""

from dataclasses import replace

from engine.core.errors import InputError
from engine.core.notes import Note
from engine.data.dataset import Dataset
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.loading import build_loader, configure_inputs, configure_workspace
from msmtui.workspace.workspace import Workspace

POLL_SECONDS = 2.0
_RENUMBERING_NOTE = Note(
    "states_renumbered",
    "States are made afresh as the data grow, so their numbers change. --states-from keeps them fixed.",
)


class WorkspaceWatcher:
    def __init__(self, inputs: Inputs) -> None:
        from engine.io.watching import FileWatcher  # imports the text reader, and with it numba

        self.dataset: Dataset | None = None
        self._inputs = inputs
        self._loader = build_loader(inputs)
        self._files = FileWatcher(list(inputs.paths), self._loader)

    def open_workspace(self) -> Workspace:
        dataset = self._files.read_updates()
        if dataset is None:
            raise InputError(f"{', '.join(self._inputs.paths)}: There is no whole frame yet.")
        workspace = _add_renumbering_note(configure_inputs(dataset, self._inputs, self._loader))
        self.dataset = workspace.dataset
        return workspace

    def poll_dataset(self) -> Dataset | None:
        """Return the extended dataset, or None if the files have no new frames."""
        dataset = self._files.read_updates()
        if dataset is None:
            return None
        self.dataset = _add_renumbering_note(configure_workspace(dataset, self._inputs, self._loader.reference)).dataset
        return self.dataset


def _add_renumbering_note(workspace: Workspace) -> Workspace:
    dataset = workspace.dataset
    if dataset.trajectories or not dataset.features:
        return workspace
    return replace(workspace, dataset=dataset.with_notes(_RENUMBERING_NOTE))
