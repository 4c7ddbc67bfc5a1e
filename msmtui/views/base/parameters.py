"""View parameters. One declaration gives both a control in the explorer and an option of the command."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from engine.core.errors import InputError
from msmtui.views.base.actions import ActionResult
from msmtui.views.base.state import ViewState
from msmtui.workspace.formatting import format_number
from msmtui.workspace.state_keys import StateKey
from msmtui.workspace.workspace import Workspace


@dataclass(frozen=True, eq=False)
class Parameter[T]:
    """A value in the view state under `key`, which the option `--name` also sets."""

    name: str
    label: str
    help: str
    default: T | Callable[[Workspace, ViewState], T]
    parse: Callable[[Workspace, str], T]  # raises InputError
    step: Callable[[Workspace, T, int], T] | None = None  # the adjacent value in the direction +1 or -1
    format_value: Callable[[T], str] = str
    serialize: Callable[[T], str] = str  # text that `parse` reads back exactly
    confirm_on_quit: bool = False  # a changed value counts as unsaved work
    # Parameters whose defaults depend on this one. When the explorer changes this one, they keep their current values.
    dependents: Sequence[Parameter[Any]] = ()
    _: KW_ONLY
    value_type: Any  # the type that msgspec validates a saved value against
    depends_on_states: bool = False  # reset when the model's states are redefined
    key: StateKey[T | None] = field(init=False)  # its value is None unless the user has set the parameter

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", StateKey(self.name, self.value_type, None, self.depends_on_states))

    def get_value(self, workspace: Workspace, state: ViewState) -> T:
        if (value := state[self.key]) is not None:
            return value
        return self.default(workspace, state) if callable(self.default) else self.default

    def format_caption(self, workspace: Workspace, state: ViewState) -> str:
        return f"{self.label} {self.format_value(self.get_value(workspace, state))}"

    def step_value(self, workspace: Workspace, state: ViewState, direction: int) -> ActionResult:
        if self.step is None:
            raise InputError(f"Press e to type {self.label}.")
        value = self.step(workspace, self.get_value(workspace, state), direction)
        return ActionResult(state=state.with_value(self.key, value))

    def enter_value(self, workspace: Workspace, state: ViewState, text: str) -> ActionResult:
        """Set the value from `text`. Empty text restores the default."""
        return ActionResult(state=state.with_value(self.key, self.parse(workspace, text) if text.strip() else None))


def parse_float(text: str, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """Return a finite number from `low` to `high`. `name` is the subject of the error message."""
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{name} must be a number, not '{text}'.")
    if not low <= value <= high:
        minimum = format_number(low)
        bounds = f"at least {minimum}" if high == math.inf else f"from {minimum} to {format_number(high)}"
        raise InputError(f"{name} must be {bounds}, not {text.strip()}.")
    return value


def parse_int(text: str, name: str, low: float, high: float = math.inf) -> int:
    value = parse_float(text, name, low, high)
    if not value.is_integer():
        raise InputError(f"{name} must be an integer, not {text.strip()}.")
    return int(value)


def step_along_grid(grid: Sequence[int], value: int, direction: int) -> int:
    """Return the nearest grid point above (`direction` 1) or below (-1) `value`, or `value` if there is none."""
    candidates = (point for point in grid if (point - value) * direction > 0)
    return min(candidates, key=lambda point: abs(point - value), default=value)


def make_int_parameter(
    name: str,
    label: str,
    help: str,
    default: int | Callable[[Workspace, ViewState], int],
    low: int,
    high: int | Callable[[Workspace], int],
    factor: float = 1,
) -> Parameter[int]:
    """Declare an integer that steps by `factor`, or by 1 where the factor would not change it."""

    def get_maximum(workspace: Workspace) -> int:
        return high(workspace) if callable(high) else high

    def step_value(workspace: Workspace, value: int, direction: int) -> int:
        scaled = round(value * factor**direction)
        return max(low, min(value + direction if scaled == value else scaled, get_maximum(workspace)))

    def parse_value(workspace: Workspace, text: str) -> int:
        return parse_int(text, f"--{name}", low, get_maximum(workspace))

    return Parameter(name, label, help, default, parse_value, step_value, "{:,}".format, value_type=int)


def make_float_parameter(
    name: str,
    label: str,
    help: str,
    default: float | Callable[[Workspace, ViewState], float],
    low: float,
    high: float,
    factor: float = 1,
    increment: float = 0,
) -> Parameter[float]:
    """Declare a number that steps by `factor` or by `increment`."""

    def step_value(_: Workspace, value: float, direction: int) -> float:
        return max(low, min(float(f"{value * factor**direction + increment * direction:.12g}"), high))

    def parse_value(_: Workspace, text: str) -> float:
        return parse_float(text, f"--{name}", low, high)

    def format_value(value: float) -> str:
        return format_number(value, 3)

    return Parameter(name, label, help, default, parse_value, step_value, format_value, value_type=float)


def make_choice_parameter(
    name: str,
    label: str,
    help: str,
    options: Sequence[str] | Callable[[Workspace], Sequence[str]],
    default: str | Callable[[Workspace, ViewState], str] | None = None,
) -> Parameter[str]:
    """Declare a choice among `options`, by default the first. Stepping wraps around."""

    def list_choices(workspace: Workspace) -> Sequence[str]:
        return options(workspace) if callable(options) else options

    def step_value(workspace: Workspace, value: str, direction: int) -> str:
        choices = list_choices(workspace)
        return choices[(choices.index(value) + direction) % len(choices)] if value in choices else choices[0]

    def parse_value(workspace: Workspace, text: str) -> str:
        choices = list_choices(workspace)
        if text in choices:
            return text
        for choice in choices:
            if choice.lower() == text.strip().lower():
                return choice
        raise InputError(f"--{name} must be one of {', '.join(choices)}; not '{text}'.")

    def get_first_choice(workspace: Workspace, _: ViewState) -> str:
        return list_choices(workspace)[0]

    full_help = help if callable(options) else f"{help} One of {', '.join(options)}."
    return Parameter(name, label, full_help, default or get_first_choice, parse_value, step_value, value_type=str)
