"""State trajectories in blocks of bounded size that any worker can process, and the conversion of labels to indices."""

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.memory_mapping import FileSlice, find_memmap

BLOCK_FRAMES = 1 << 18
MAX_LOOKUP_LABEL = 1 << 22  # Smaller labels are converted by a lookup table, and larger ones by binary search.


@dataclass(frozen=True, eq=False)
class TrajectoryBlock:
    """Whole trajectories, or a part of a long one. Its last `overlap` frames belong to the next block."""

    parts: Sequence[Array]
    overlap: int = 0

    @cached_property
    def ends(self) -> Array:
        """The offset of the end of each part in `read_frames()`."""
        return np.cumsum([len(part) for part in self.parts], dtype=np.int64)

    @property
    def origin_count(self) -> int:
        """The number of frames at which a pair may start: those outside the overlap."""
        return int(self.ends[-1]) - self.overlap

    def read_frames(self) -> Array:
        """Return the concatenated parts, as signed integers."""
        return as_integer_labels(self.parts[0] if len(self.parts) == 1 else np.concatenate(self.parts))

    def release_pages(self) -> None:
        """Release memory-mapped pages, which would otherwise add the whole file to the resident memory."""
        if hasattr(mmap, "MADV_DONTNEED"):
            for mapping in {file.base for file in map(find_memmap, self.parts) if file is not None}:
                mapping.madvise(mmap.MADV_DONTNEED)

    def __reduce__(self) -> tuple[Any, ...]:
        """A memory-mapped part is pickled as its location in the source file, unless that file has changed."""
        return _restore_block, ([FileSlice.from_vector(part) or part for part in self.parts], self.overlap)


def _restore_block(parts: Sequence[Array | FileSlice], overlap: int) -> TrajectoryBlock:
    return TrajectoryBlock([part.read_vector() if isinstance(part, FileSlice) else part for part in parts], overlap)


def split_into_blocks(trajectories: Sequence[Array], lag: int, stride: int = 1) -> Iterator[TrajectoryBlock]:
    """Yield blocks, in order, in which every frame, and every pair of frames `lag` apart, starts exactly once.

    Array views that take one frame in `stride` get shorter blocks, since they also touch the pages in between.
    """
    block_frames = max(BLOCK_FRAMES // stride, lag, 1)
    batch: list[Array] = []
    batch_frames = 0
    for trajectory in trajectories:
        length = len(trajectory)
        # Concatenating two dtypes could convert large labels to floats.
        if batch and length and (batch_frames + length > block_frames or trajectory.dtype != batch[0].dtype):
            yield TrajectoryBlock(batch)
            batch, batch_frames = [], 0
        if length > block_frames:
            for start in range(0, length, block_frames):
                part = trajectory[start : start + block_frames + lag]
                yield TrajectoryBlock([part], overlap=max(0, len(part) - block_frames))
        elif length:
            batch.append(trajectory)
            batch_frames += length
    if batch:
        yield TrajectoryBlock(batch)


def as_integer_labels(frames: Array) -> Array:
    """Return the labels as int32 if their dtype fits in that, and otherwise as int64."""
    if np.can_cast(frames.dtype, np.int32):
        return frames.astype(np.int32, copy=False)
    if np.can_cast(frames.dtype, np.int64):
        return frames.astype(np.int64, copy=False)
    found = f"dtype {frames.dtype.name}"
    if frames.dtype.kind in "uf":
        with np.errstate(invalid="ignore"):
            integers = frames.astype(np.int64)
        if np.array_equal(integers, frames):
            return integers
        found = str(frames[integers != frames][0])
    raise InputError(f"State labels must be whole numbers below 2⁶³, or strings, not {found}.")


def to_state_indices(trajectory: Array, labels: Array, state_names: Sequence[str] | None = None) -> Array:
    """Return each frame's index into `labels`, as int32: −1 if it has no state, or one that is not in `labels`.

    With `state_names`, `labels` holds names, and `trajectory` holds indices into `state_names`.
    """
    if state_names is not None:
        name_indices = {name: index for index, name in enumerate(state_names)}
        unused_index = len(state_names)  # for a label that is not among the names, and so has no frames
        labels = np.array([name_indices.get(label, unused_index) for label in labels.tolist()], dtype=np.int64)
    return lookup_label_indices(as_integer_labels(np.asarray(trajectory)), labels)


def lookup_label_indices(frames: Array, labels: Array) -> Array:
    """Return each frame's index in the integer `labels`, as int32: −1 if it is not among them."""
    if (max_label := int(labels.max(initial=0))) < MAX_LOOKUP_LABEL:
        table = np.full(max_label + 3, -1, np.int32)  # The first and last entries serve all labels out of range.
        table[labels + 1] = np.arange(len(labels))
        return table.take(frames + 1, mode="clip")
    order = np.argsort(labels).astype(np.int32)
    nearest = order.take(np.searchsorted(labels[order], frames), mode="clip")
    return np.where(labels[nearest] == frames, nearest, np.int32(-1))
