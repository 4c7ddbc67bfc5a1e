"""The options that every reader receives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral

from engine.core.errors import InputError

MATRIX_KINDS = ("transitions", "counts")
FRAME_KINDS = ("states", "features")
KINDS = (*MATRIX_KINDS, *FRAME_KINDS)


def to_name(value: object, parameter: str) -> str:
    """Return the name or the number of a model or a column as a string, which is how readers match it."""
    if not isinstance(value, str | Integral):
        raise InputError(f"{parameter} takes a name or an integer, not {value!r:.60}.")
    return str(value)


@dataclass(frozen=True)
class ReadRequest:
    """The parameters of `load` that concern the reader of a single file."""

    kind: str | None = None
    model: str | None = None
    min_mapped_bytes: float = 1 << 25  # a .npy file of states is memory-mapped from this size
    columns: tuple[str, ...] = ()
    applied_options: set[str] = field(default_factory=set, compare=False)  # parameters that the reader applied itself

    def __post_init__(self) -> None:
        if self.kind is not None and self.kind not in KINDS:
            raise InputError(f"`kind` must be one of {', '.join(KINDS)}; not {self.kind!r}.")

    def choose_model(self, names: Sequence[str], default: str = "default") -> str:
        """Return `model` if it was given, else the only one of `names`, else `default`."""
        chosen = self.model or (names[0] if len(names) == 1 else default)
        if chosen not in names:
            cause = f"The input has no model '{chosen}'" if self.model else "The input has several models"
            raise InputError(f"{cause}. Choose one with `model`: {', '.join(names)}.")
        return chosen

    def list_alternatives(self, names: Sequence[str]) -> tuple[str, ...]:
        """Return the value of `Dataset.alternatives`: empty if there is one name, unless `model` selected it."""
        return tuple(names) if len(names) > 1 or self.model else ()

    def reject_kind(self) -> None:
        """Raise InputError if `kind` was given. The format of a saved model already states what it holds."""
        if self.kind:
            raise InputError(f'The input is a saved model, so `kind="{self.kind}"` does not apply.')
