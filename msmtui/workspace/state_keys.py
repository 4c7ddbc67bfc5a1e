"""Typed keys of the view state. Each is declared once, at the top level of the module that owns its concept."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

type Count = Annotated[int, msgspec.Meta(ge=0, le=2**31)]
type IndexKey = StateKey[int | None]


@dataclass(frozen=True)
class StateKey[T]:
    """Identifies one value of a `ViewState`. Creating a key declares it, so that a saved screen can restore it."""

    name: str  # as stored in model files, so it must never change
    value_type: Any = field(compare=False)  # the type that msgspec validates a saved value against
    default: T = field(compare=False)
    depends_on_states: bool = field(default=False, compare=False)  # reset when the model's states are redefined

    def __post_init__(self) -> None:
        _declared_keys[self.name] = self

    def is_default(self, value: T) -> bool:
        return value is None or bool(value == self.default)

    def decode_value(self, saved_value: object) -> T:
        """Return a value from a saved screen as `value_type`. Raises msgspec.ValidationError if it is not one."""
        value: T = msgspec.convert(saved_value, self.value_type)
        return value


@dataclass(frozen=True)
class StateKeyFamily[T]:
    """Keys of one type, named "PREFIX.MEMBER", such as the zoom level of each panel."""

    prefix: str
    value_type: Any
    default: T

    def __post_init__(self) -> None:
        _declared_families[self.prefix] = self

    def __getitem__(self, member: str) -> StateKey[T]:
        return StateKey(f"{self.prefix}.{member}", self.value_type, self.default)


_declared_keys: dict[str, StateKey[Any]] = {}
_declared_families: dict[str, StateKeyFamily[Any]] = {}


def make_index_key(name: str, *, depends_on_states: bool = False) -> IndexKey:
    """Declare the key of a cursor position. Its value is None until the user moves the cursor."""
    return StateKey[int | None](name, Count, None, depends_on_states)


def find_state_key(name: str) -> StateKey[Any] | None:
    """Return the key with this stored name, among those that the modules imported so far have declared."""
    prefix, _, member = name.partition(".")
    if member and (family := _declared_families.get(prefix)):
        return family[member]
    return _declared_keys.get(name)
