"""The edits of a model as an immutable linked list, so that the entries of the undo history share their tails."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from engine.perturbation.edit import Edit, ModelEdit


@dataclass(frozen=True, eq=False)
class EditStack:
    last: Edit | None = None
    previous: EditStack | None = field(default=None, repr=False)
    count: int = 0
    # Updated on each push, so that a key press does not traverse the list.
    net: Edit | None = None  # the latest consecutive edits of one quantity, merged into one
    has_model_edits: bool = False

    def with_edit(self, edit: Edit) -> EditStack:
        merged = self.net.merge_with(edit) if self.net else None
        net = merged or edit
        return EditStack(edit, self, self.count + 1, net, self.has_model_edits or isinstance(edit, ModelEdit))

    def iter_newest_first(self) -> Iterator[Edit]:
        stack = self
        while stack.last and stack.previous is not None:
            yield stack.last
            stack = stack.previous

    def __iter__(self) -> Iterator[Edit]:
        return reversed(list(self.iter_newest_first()))

    def __len__(self) -> int:
        return self.count

    def describe_edits(self) -> list[str]:
        """Return a description of each merged edit, the oldest first."""
        return [edit.format_description() for edit in self.iter_merged_newest_first()][::-1]

    def iter_merged_newest_first(self) -> Iterator[Edit]:
        """Yield the edits, with consecutive edits of one quantity merged into one."""
        net = None
        for edit in self.iter_newest_first():
            merged = edit.merge_with(net) if net else edit
            if merged is None and net:
                yield net
            net = merged or edit
        if net:
            yield net


NO_EDITS = EditStack()
