"""What passes between the UI thread and the solver thread. All of it is frozen."""

from dataclasses import dataclass

from rich.segment import Segment

from msmtui.charts.display_options import DisplayOptions

type Line = list[Segment]


@dataclass(frozen=True)
class Key:
    name: str


@dataclass(frozen=True)
class Paste:
    text: str


@dataclass(frozen=True)
class MouseInput:
    x: int
    y: int
    wheel: int = 0


@dataclass(frozen=True)
class Resize:
    width: int
    height: int


type Input = Key | Paste | MouseInput | Resize


@dataclass(frozen=True, eq=False)
class Frame:
    lines: list[Line]
    display_options: DisplayOptions
    inputs_applied: int  # fewer than were sent means that the frame is out of date
    clipboard: str | None = None
    is_streaming: bool = False


@dataclass(frozen=True)
class Progress:
    task: str
    fraction: float | None = None

    def __str__(self) -> str:
        return f"{self.task}…" if self.fraction is None else f"{self.task}… {self.fraction:.0%}"


@dataclass(frozen=True)
class Finished:
    error: BaseException | None = None  # what stopped the first input from opening


type Output = Frame | Finished
