"""A line to type, with an optional list to pick from.

Its keys go through the same queue as all others, so that what is typed ahead over a slow link lands in order.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

_PAGE = 10
_MOVES = {"up": -1, "down": 1, "pageup": -_PAGE, "pagedown": _PAGE}


@dataclass(frozen=True)
class DialogItem:
    label: str
    detail: str = ""
    run: Callable[[], None] | None = None  # without it, picking the item only types its completion
    completion: str = ""


@dataclass
class Dialog:
    prompt: str
    submit: Callable[[str], None] | None = None  # takes the text when no item matches
    text: str = ""
    suggestion: str = ""  # what Enter submits if nothing is typed
    title: str = ""
    search: Callable[[str], Sequence[DialogItem]] = lambda _: ()
    is_single_key: bool = False  # the first key is the answer
    ignored_keys: tuple[str, ...] = ()  # keys that may still be held from before it opened
    caret: int = field(init=False)
    index: int = field(init=False)
    items: Sequence[DialogItem] = field(init=False)

    def __post_init__(self) -> None:
        self._set_text(self.text, "")

    def insert_text(self, text: str) -> None:
        self._set_text(self.text[: self.caret] + text, self.text[self.caret :])

    def handle_key(self, key: str) -> Callable[[], None] | None:
        """What to do now that the dialog is over; None while it goes on."""
        head, tail = self.text[: self.caret], self.text[self.caret :]
        item = self.items[self.index] if self.items else None
        if self.is_single_key or (key == "enter" and item is None):
            answer = key if self.is_single_key else self.text or self.suggestion
            return lambda: self.submit(answer) if self.submit else None
        if key == "enter" and item and item.run:
            return item.run
        if key in ("enter", "tab"):
            self._set_text((item.completion if item else "") or self.text or self.suggestion, "")
        elif key in _MOVES:
            self.index = max(0, min(self.index + _MOVES[key], len(self.items) - 1))
        elif key in ("left", "right", "home", "end"):
            positions = {"left": self.caret - 1, "right": self.caret + 1, "home": 0, "end": len(self.text)}
            self.caret = max(0, min(positions[key], len(self.text)))
        elif key in ("backspace", "delete", "ctrl+u"):
            self._set_text(*{"backspace": (head[:-1], tail), "delete": (head, tail[1:]), "ctrl+u": ("", tail)}[key])
        elif key == "space" or (len(key) == 1 and key not in self.ignored_keys):
            self.insert_text(" " if key == "space" else key)
        return None

    def _set_text(self, head: str, tail: str) -> None:
        self.text, self.caret, self.index = head + tail, len(head), 0
        self.items = self.search(self.text)


def make_item_filter(items: Sequence[DialogItem]) -> Callable[[str], list[DialogItem]]:
    """A search for the items that have every typed word."""
    return lambda text: [
        item for item in items if all(word in f"{item.label} {item.detail}".lower() for word in text.lower().split())
    ]
