"""Per-frame observables from separate files, aligned with the frames of a dataset."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, MissingDataError
from engine.data.dataset import Dataset, Features, get_trajectory_lengths
from engine.io.loading import load
from engine.io.md.fingerprints import get_fingerprints


def read_observables(paths: Sequence[str], dataset: Dataset) -> Features:
    """Return the quantities in `paths`, with a row for each retained frame of the dataset's trajectories."""
    loaded = load(list(paths), kind="features")
    if (features := loaded.features) is None:
        raise MissingDataError(f"{paths[0]} holds no per-frame quantities.")
    return Features(_align_rows(loaded, dataset, ", ".join(paths)), features.names, features.periods)


def _align_rows(observables: Dataset, dataset: Dataset, source: str) -> tuple[Array, ...]:
    """Match rows to frames by their time stamps, else as one row a kept frame, else as one row a frame of each file."""
    assert observables.features is not None
    arrays, lengths = observables.features.arrays, get_trajectory_lengths(dataset)
    if len(arrays) == len(lengths) and (by_time := _align_by_time(observables, dataset)):
        return by_time
    if list(map(len, arrays)) == lengths:
        return arrays
    if len(arrays) == 1 and len(arrays[0]) == sum(lengths):
        return tuple(np.split(arrays[0], np.cumsum(lengths)[:-1]))
    return _align_by_file(observables, dataset, source)


def _align_by_time(observables: Dataset, dataset: Dataset) -> tuple[Array, ...]:
    """Return the row at the time of each frame; nothing if time stamps are missing or a frame has no such row."""
    if not (observables.dt and dataset.dt and observables.features):
        return ()
    row_ps, frame_ps = observables.dt.to_unit("ps").value, dataset.dt.to_unit("ps").value
    aligned = []
    for array, row_origin, origin, length in zip(
        observables.features.arrays, observables.origins, dataset.origins, get_trajectory_lengths(dataset), strict=True
    ):
        if row_origin.start_ps is None or origin.start_ps is None:
            return ()
        rows = (origin.start_ps - row_origin.start_ps + frame_ps * np.arange(length)) / row_ps
        if np.abs(rows - np.rint(rows)).max() > 0.25 or rows[0] < -0.5 or rows[-1] > len(array) - 0.5:
            return ()
        aligned.append(array[np.rint(rows).astype(int)])
    return tuple(aligned)


def _align_by_file(observables: Dataset, dataset: Dataset, source: str) -> tuple[Array, ...]:
    """Match row k of each file to frame k of the corresponding input, or of all inputs concatenated."""
    assert observables.features is not None
    frames_by_input, rows_by_file = _locate_frames(dataset), list(_locate_frames(observables).values())
    fingerprints = get_fingerprints(dataset)
    row_counts = [int(rows.max()) + 1 for _, rows in rows_by_file]
    file_lengths = [
        (fingerprints[file].frame_count if file in fingerprints else None) or int(frames.max()) + 1
        for (file, _), (_, frames) in frames_by_input.items()
    ]
    kept_count, offsets = sum(get_trajectory_lengths(dataset)), [0] * len(file_lengths)
    if len(rows_by_file) == 1 < len(file_lengths):
        if row_counts[0] != sum(file_lengths):
            raise _build_length_error(source, row_counts[0], "the trajectories have", kept_count, sum(file_lengths))
        rows_by_file, row_counts, offsets = (
            rows_by_file * len(file_lengths),
            file_lengths,
            np.cumsum([0, *file_lengths]).tolist(),
        )
    if len(rows_by_file) != len(file_lengths):
        raise InputError(
            f"{source} holds {len(rows_by_file):,} series, but there are {len(file_lengths):,} trajectories."
        )
    values, indices = np.concatenate(observables.features.arrays), np.empty(kept_count, int)
    for index, ((file, _), (positions, frames)) in enumerate(frames_by_input.items()):
        (row_positions, rows), expected_rows = rows_by_file[index], frames + offsets[index]
        matches = np.searchsorted(rows, expected_rows).clip(max=len(rows) - 1)
        max_surplus = 0 if file in fingerprints else dataset.origins[0].stride - 1
        if not 0 <= row_counts[index] - file_lengths[index] <= max_surplus or (rows[matches] != expected_rows).any():
            raise _build_length_error(source, row_counts[index], f"{file} has", len(frames), file_lengths[index])
        indices[positions] = row_positions[matches]
    return tuple(np.split(values[indices], np.cumsum(get_trajectory_lengths(dataset))[:-1]))


def _locate_frames(dataset: Dataset) -> dict[tuple[str, str], tuple[Array, Array]]:
    """For each file and part, return the positions of its frames among all frames, and their indices in the file."""
    located = defaultdict(list)
    position = 0
    for origin, length in zip(dataset.origins, get_trajectory_lengths(dataset), strict=True):
        stops = [*(segment.start for segment in origin.continuations), length]
        for segment, stop in zip(origin.segments, stops, strict=True):
            steps = np.arange(stop - segment.start)
            located[segment.file, origin.part].append(
                [position + segment.start + steps, segment.first + steps * segment.stride]
            )
        position += length
    return {key: tuple(np.concatenate(pairs, axis=1)) for key, pairs in located.items()}


def _build_length_error(source: str, row_count: int, subject: str, kept_count: int, frame_count: int) -> InputError:
    frames = f"{frame_count:,} frames" + ("" if kept_count == frame_count else f", of which {kept_count:,} are kept")
    return InputError(f"{source} has {row_count:,} rows, but {subject} {frames}. An observable needs one row a frame.")
