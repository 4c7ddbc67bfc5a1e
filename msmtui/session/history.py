"""The undo history."""

from dataclasses import dataclass, field, replace

from engine.data.dataset import Dataset
from msmtui.views.base.state import ViewState
from msmtui.workspace.inputs import Inputs
from msmtui.workspace.workspace import Workspace


@dataclass(frozen=True, eq=False)
class HistoryEntry:
    """A node of the immutable undo history: a workspace and view state, with links to the adjacent entries."""

    inputs: Inputs
    workspace: Workspace
    state: ViewState
    saved: HistoryEntry | None = field(default=None, repr=False)  # the entry that was opened or last saved
    previous: HistoryEntry | None = field(default=None, repr=False)
    next: HistoryEntry | None = field(default=None, repr=False)

    def push_entry(self, workspace: Workspace, state: ViewState) -> HistoryEntry:
        return replace(self, workspace=workspace, state=state, previous=replace(self, next=None), next=None)

    def undo_entry(self) -> HistoryEntry | None:
        return replace(self._switch_to(self.previous), next=self) if self.previous else None

    def redo_entry(self) -> HistoryEntry | None:
        return replace(self._switch_to(self.next), previous=replace(self, next=None)) if self.next else None

    def with_extended_dataset(self, dataset: Dataset) -> HistoryEntry:
        """Return the history with `dataset` in every entry on the current dataset, after watched files grew."""
        entries: list[HistoryEntry] = []
        entry: HistoryEntry | None = self
        while entry and entry.workspace.dataset is self.workspace.dataset:
            entries.append(entry)
            entry = entry.previous
        saved = self.saved._with_dataset(dataset) if self.saved else None
        for original in reversed(entries):
            entry = replace(original._with_dataset(dataset), saved=saved, previous=entry, next=None)
        return entry or self

    def _with_dataset(self, dataset: Dataset) -> HistoryEntry:
        return replace(self, workspace=replace(self.workspace, dataset=dataset))

    def _switch_to(self, other: HistoryEntry) -> HistoryEntry:
        """Return `other` with the current view state, unless the states that cursors and sets refer to differ."""
        if other.workspace.has_same_states(self.workspace):
            return replace(other, state=self.state, saved=self.saved)
        return other
