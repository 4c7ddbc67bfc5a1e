"""The implementation of `msmtui frames`: selects the requested frames, and prints them or writes them to files."""

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.core.labels import parse_labels, split_labels, summarize_labels
from engine.core.notes import Note, Severity
from engine.discretization.frame_lists import FrameList
from engine.io.atomic_write import write_atomically
from msmtui.charts.escaping import escape_control_characters
from msmtui.output.json_export import encode_json
from msmtui.views.shared.frames import (
    MODE_END_SIGNS,
    build_per_frame_arrays,
    get_frame_index,
    get_macrostate_frames,
    get_mode_end_frames,
    get_seed_frames,
    get_state_frames,
    get_transition_frames,
    write_frame_arrays,
    write_frame_file,
)
from msmtui.workspace.macrostates import get_macrostates
from msmtui.workspace.workspace import Workspace


@dataclass(frozen=True)
class FrameRequest:
    state: str | None = None
    macrostate: str | None = None
    mode: int | None = None
    end: str | None = None
    transition: tuple[str, str] | None = None
    seeds: int | None = None

    def __post_init__(self) -> None:
        if len(self._selectors) > 1:
            first, second = self._selectors[:2]
            raise InputError(f"--{first} and --{second} each choose the frames. Give one of them.")
        if self.end and self._selectors != ["mode"]:
            raise InputError("--end goes with --mode.")

    @property
    def is_empty(self) -> bool:
        return not self._selectors

    @property
    def _selectors(self) -> list[str]:
        # With --seeds, --mode only names the mode whose uncertainty the seeds should reduce.
        options = ["state", "macrostate", "transition", "seeds" if self.seeds else "mode"]
        return [option for option in options if getattr(self, option) is not None]

    def select_frames(self, workspace: Workspace) -> tuple[FrameList, list[Note]]:
        """Return the requested frames, and the notes on the request."""
        if self.state is not None:
            return _select_state_frames(workspace, self.state)
        if self.macrostate is not None:
            frames = get_macrostate_frames(workspace, _parse_macrostate_names(workspace, self.macrostate))
        elif self.transition:
            frames = get_transition_frames(workspace, *self.transition)
        elif self.seeds:
            frames = get_seed_frames(workspace, self.seeds, 1 if self.mode is None else self.mode)
        else:
            frames = get_mode_end_frames(workspace, self.mode or 0, [self.end] if self.end else list(MODE_END_SIGNS))
        return frames, []


def _select_state_frames(workspace: Workspace, text: str) -> tuple[FrameList, list[Note]]:
    """A state has frames even if the model drops it, or if no model can be estimated."""
    labels = parse_labels(text, get_frame_index(workspace).labels)
    if not labels:
        raise InputError("--state names no state.")
    frames = get_state_frames(workspace, labels)
    try:
        dropped = np.setdiff1d(labels, workspace.kinetic_model.labels)
    except InputError:
        return frames, []
    if not len(dropped):
        return frames, []
    subject = ("State {} was" if len(dropped) == 1 else "States {} were").format(summarize_labels(dropped, 12))
    message = f"{subject} dropped from the model; the frames are listed all the same."
    return frames, [Note("dropped_state_frames", message, Severity.WARNING)]


def _parse_macrostate_names(workspace: Workspace, text: str) -> list[str]:
    names = list(get_macrostates(workspace).names)
    return names if text == "all" and text not in names else split_labels(text, set(names))


def save_frames(
    frames: FrameList, count: int | None, notes: Sequence[str], output: Path, force: bool
) -> tuple[FrameList, list[str]]:
    """Write at most `count` frames per group. Return the written frames, and a message for each file."""
    parts = _split_by_output_file(frames, output)
    with ExitStack() as stack:  # no file is renamed to its final name until all are complete
        temporary_paths = {path: stack.enter_context(write_atomically(path, force)) for path in parts}
        written = {path: write_frame_file(part, count, notes, temporary_paths[path]) for path, part in parts.items()}
    messages = [f"Wrote {format_count(len(part.positions), 'frame')} to {path}." for path, part in written.items()]
    return replace(frames, members=tuple(group for part in written.values() for group in part.members)), messages


def save_arrays(workspace: Workspace, notes: Sequence[str], path: Path, force: bool) -> str:
    with write_atomically(path, force) as temporary:
        arrays = build_per_frame_arrays(workspace)
        write_frame_arrays(arrays, notes, temporary)
    return f"Wrote {', '.join(arrays)} to {path}."


def print_frames(frames: FrameList | None, unit: str, notes: Sequence[str], as_json: bool) -> None:
    if as_json:
        print(
            encode_json(
                {"time_unit": unit, "frames": frames.to_records() if frames else [], "notes": list(map(str, notes))}
            ),
            flush=True,
        )
    elif frames:
        print(*_format_table(frames, unit), sep="\n", flush=True)


def _split_by_output_file(frames: FrameList, output: Path) -> dict[Path, FrameList]:
    if "{}" not in output.name:
        return {output: frames}
    parts: dict[Path, FrameList] = {}
    for group, members in zip(frames.groups, frames.members, strict=True):
        name = re.sub(r"[^\w.+-]+", "-", re.sub(r"^(macro)?state ", "", group))
        while (path := output.with_name(output.name.replace("{}", name))) in parts:
            name += "-"  # two labels that differ only in punctuation
        parts[path] = replace(frames, groups=(group,), members=(members,))
    return parts


def _format_table(frames: FrameList, unit: str) -> list[str]:
    """Return a table of space-aligned columns, which is fast for a million rows and easy to process in a shell."""
    columns = frames.columns
    relative_paths = {file: _to_relative_path(file) for file in set(columns["file"])}
    cells: dict[str, Iterable[str]] = {
        "state": columns["state"].astype(str),
        "file": [relative_paths[file] for file in columns["file"]],
        "frame": columns["frame"].astype(str),
        f"time ({unit})": [f"{time:.10g}" for time in columns["time"].tolist()],
    }
    if columns["part"].any():
        cells["part"] = columns["part"]
    if not all(group.startswith("state ") for group in frames.groups):
        cells["group"] = columns["group"]
    texts = [[name, *values] for name, values in cells.items()]
    line = "  ".join(f"{{:{max(map(len, text))}}}" for text in texts)
    return [escape_control_characters(line.format(*row).rstrip()) for row in zip(*texts, strict=True)]


def _to_relative_path(file: str) -> str:
    return str(Path(file).relative_to(Path.cwd())) if Path(file).is_relative_to(Path.cwd()) else file
