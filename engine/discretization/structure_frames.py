"""Restriction of a frame list to the frames whose atomic coordinates are available."""

from dataclasses import replace

from engine.core.errors import MissingDataError
from engine.data.structures import DEMO_STRUCTURE_STRIDE, has_structures, is_chignolin_demo
from engine.discretization.frame_lists import FrameList


def select_frames_with_structures(frames: FrameList) -> FrameList:
    """Return the subset of `frames` that have structures. Raise MissingDataError if the dataset has none."""
    index = frames.index
    if not has_structures(index.dataset):
        raise MissingDataError(
            f"{index.dataset.name} was not read from molecular dynamics files, so it has no atoms to write. "
            "Its frames can still be listed, or written as .csv."
        )
    if not is_chignolin_demo(index.dataset):
        return frames
    return replace(
        frames,
        members=tuple(
            members[index.get_file_frames(members) % DEMO_STRUCTURE_STRIDE == 0] for members in frames.members
        ),
    )
