"""Conversion between frames, which the engine uses, and the user's unit of time."""

from dataclasses import dataclass

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.units import Duration
from msmtui.workspace.formatting import format_number


@dataclass(frozen=True)
class TimeConverter:
    dt: Duration | None  # per retained frame

    @property
    def unit(self) -> str:
        return self.dt.unit if self.dt else "frames"

    @property
    def singular_unit(self) -> str:
        """The unit as in a rate: "1/frame" or "1/ns"."""
        return self.dt.unit if self.dt else "frame"

    def to_time[Times: (float, Array)](self, frames: Times) -> Times:
        return frames * self.dt.value if self.dt else frames

    def format_time(self, frames: float | None, digits: int = 4) -> str:
        """Return the time with its unit, such as "1,197 ns"."""
        if frames is None or frames != frames:
            return "undefined"
        if frames == 1 and not self.dt:
            return "1 frame"
        return f"{format_number(self.to_time(float(frames)), digits)} {self.unit}"

    def compute_frame_ratio(self, other: TimeConverter) -> float | None:
        """Return `other.dt / self.dt`, 1 if neither is known, or None if only one is."""
        if self.dt and other.dt:
            return other.dt.to_unit(self.dt.unit).value / self.dt.value
        return None if self.dt or other.dt else 1.0

    def parse_frames(self, text: str, name: str = "--lag") -> int:
        """Return the positive number of frames in "50" or "10ns". `name` is the subject of an error message."""
        try:
            frames = float(text)
        except ValueError:
            duration = Duration.from_string(text)
            if self.dt is None:
                raise InputError(f"{name} {text} needs the time per frame: add --dt, or give frames.") from None
            frames = duration.to_unit(self.dt.unit).value / self.dt.value
        if not 0.5 < frames < 1e15 or abs(frames - round(frames)) > 1e-6 * frames:
            frame_time = f" of {self.format_time(1)}" if self.dt else ""
            raise InputError(f"{name} {text} is not a positive whole number of frames{frame_time}.")
        return round(frames)
