"""The provenance of trajectories: the file and frame index that each frame was read from."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path


@dataclass(frozen=True)
class Segment:
    """Consecutive frames of a trajectory: its frame `start + k` is frame `first + k * stride` of `file`."""

    start: int
    file: str
    first: int
    stride: int


@dataclass(frozen=True)
class Origin:
    """The source of one trajectory: its frame k is frame `first + k * stride` of `file`, up to any continuation."""

    file: str
    first: int = 0
    stride: int = 1
    part: str = ""  # the array, row or run, in a file that holds several trajectories
    continuations: tuple[Segment, ...] = ()  # after a restart, in a later file of the run, or at another stride
    start_ps: float | None = None  # the time stamp of frame 0, if the file has time stamps with a unit

    @property
    def segments(self) -> tuple[Segment, ...]:
        return Segment(0, self.file, self.first, self.stride), *self.continuations

    def locate_frame(self, frame: int) -> tuple[str, int]:
        """Return the file that holds a frame of the trajectory, and the frame's index in that file."""
        segment = next(segment for segment in reversed(self.segments) if segment.start <= frame)
        return segment.file, segment.first + (frame - segment.start) * segment.stride


def get_source_names(origins: Sequence[Origin]) -> list[str]:
    """Return the file of each trajectory, or "file:part" if several trajectories all share one file."""
    if len(origins) > 1 and len({origin.file for origin in origins}) == 1:
        return [f"{origin.file}:{origin.part or index}" for index, origin in enumerate(origins)]
    return [origin.file for origin in origins]


def strip_common_directories(files: Sequence[str]) -> list[str]:
    """Return the paths relative to their deepest common directory."""
    parts = {file: Path(file).parts for file in set(files)}
    levels = zip(*(path[:-1] for path in parts.values()), strict=False)
    common_depth = sum(1 for _ in takewhile(lambda level: len(set(level)) == 1, levels))
    return [str(Path(*parts[file][common_depth:])) for file in files]
