"""Detection of frames that occur twice among the inputs.

The cases are a saved model beside its source files, a copy of a trajectory, two labelings of one run (such as
microstates and macrostates), and runs that overlap in time.
"""

import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from engine.core.arrays import Array, select_evenly_spaced, split_range
from engine.core.errors import InputError
from engine.core.formatting import append_omitted_count, format_count, format_name_list
from engine.core.notes import Note
from engine.data.dataset import Dataset
from engine.data.frame_selection import filter_trajectories, select_frames
from engine.io.runs.frame_intervals import find_stretches

_COMPARED_FEATURE_COUNT = 64
_MIN_FRAMES = 32  # shorter runs cannot reach _MIN_BITS
_MIN_BITS = 30  # independent runs agree this well with a probability of about 2⁻³⁰
_MIN_CHANGES = 3
_MIN_DISTINCT_VALUES = 16  # in a feature trajectory whose copy is no coincidence
_MAX_ROUNDING_RATIO = 0.2  # of the difference between two copies to that between consecutive frames
_MAX_SAMPLE_SIZE = 4096  # evenly spaced frames on which two trajectories are compared
_MAX_SAMPLED_FRAMES = 1 << 20  # over all trajectories of one length
_MAX_COMPARED_PAIRS = 100_000  # of trajectories of one length
_BLOCK_FRAMES = 1 << 20
_MIN_OVERLAP = 8  # frames; replicas may share their first ones
_COMPARED_FRAME_COUNT = 32
_MAX_RUN_COUNT = 2000  # every pair of runs is screened


def drop_derived_models(
    parts: Mapping[Path, Dataset], md_parts: Sequence[Dataset]
) -> tuple[dict[Path, Dataset], list[Note]]:
    """Omit each saved model that was built from another input, or from the same files as an earlier model."""
    if len(parts) + len(md_parts) < 2:
        return dict(parts), []
    models = {
        path: part
        for path, part in parts.items()
        if part.origins and part.origins[0].file != os.path.abspath(path)  # noqa: PTH100
    }
    raw_parts = [*md_parts, *(part for path, part in parts.items() if path not in models)]
    used_files = {Path(file).resolve() for part in raw_parts for file in _list_files(part)} if models else set()
    derived = []
    for path, model in models.items():
        files = {Path(file) for file in _list_files(model) if Path(file).is_absolute()}
        # The directory may have moved, or its files been compressed, since the model was built.
        missing = [path.parent / file.name for file in files if not file.exists()]
        candidates = {*files, *missing, *(file.with_name(f"{file.name}.gz") for file in missing)}
        if used_files.isdisjoint(candidate.resolve() for candidate in candidates):
            used_files |= {file.resolve() for file in files}
        else:
            derived.append(path)
    names = format_name_list([path.name for path in derived])
    message = f"Left out {format_count(len(derived), 'saved model')} of the same frames as other inputs: {names}."
    notes = [Note("derived_models_omitted", message)] if derived else []
    return {path: part for path, part in parts.items() if path not in derived}, notes


def remove_duplicate_trajectories(dataset: Dataset) -> Dataset:
    """Return the dataset without copies of a trajectory, with a note if it had any.

    Raises InputError if the states of one trajectory are a function of another's, frame by frame. Agreement that
    independent runs could show by chance is ignored. A saved model keeps the trajectories that it was estimated from.
    """
    if dataset.model or dataset.counts or dataset.session:
        return dataset
    groups = defaultdict(list)
    for index, frames in enumerate(dataset.frame_arrays):
        groups[len(frames)].append(index)
    originals: dict[int, int] = {}
    for length, indices in groups.items():
        if len(indices) < 2 or length < _MIN_FRAMES:
            continue
        sample_size = min(_MAX_SAMPLE_SIZE, max(256, _MAX_SAMPLED_FRAMES // len(indices)))
        sampled = slice(None, None, math.ceil(length / sample_size))
        min_bits = _MIN_BITS + 2 * math.log2(len(indices))
        originals |= _find_copies(dataset, indices, sampled, min_bits)
        if dataset.features and not dataset.trajectories:
            distinct = [index for index in indices if index not in originals]
            originals |= _find_rounded_copies(dataset.features.arrays, distinct)
        if dataset.trajectories:
            _check_labelings(dataset, [index for index in indices if index not in originals], sampled, min_bits)
    originals |= _find_prefixes(dataset) if len(groups) > 1 else {}
    return _drop_copies(dataset, originals) if originals else dataset


def trim_overlaps(dataset: Dataset) -> Dataset:
    """Truncate each run where another has the same features at the same times, or omit it if that leaves none."""
    features, dt = dataset.features, dataset.dt
    timed = [index for index, origin in enumerate(dataset.origins) if origin.start_ps is not None]
    if not (features and dt and 1 < len(timed) <= _MAX_RUN_COUNT) or dataset.model or dataset.session:
        return dataset
    arrays = [features.arrays[index][:, :_COMPARED_FEATURE_COUNT] for index in timed]
    starts_ps = np.array([dataset.origins[index].start_ps for index in timed])
    starts = np.rint(starts_ps / dt.to_unit("ps").value).astype(int)
    ends = starts + list(map(len, arrays))
    last_frames = np.array([array[-1] for array in arrays])
    lengths, repeats = list(map(len, features.arrays)), []
    for run in np.argsort(starts - ends, kind="stable"):  # longest first
        array = arrays[run]
        if lengths[timed[run]] < len(array):  # It has been truncated itself.
            continue
        steps = _measure_steps(array)
        # Screen the runs that end within this one by their last frame, then compare a sample of each overlap.
        others = np.flatnonzero((ends <= ends[run]) & (ends - np.maximum(starts, starts[run]) >= _MIN_OVERLAP))
        others = others[_is_rounded_copy(last_frames[others, None], array[ends[others] - 1 - starts[run], None], steps)]
        for other in others:
            start = max(starts[other], starts[run])
            times = start + select_evenly_spaced(ends[other] - start, _COMPARED_FRAME_COUNT)
            if other != run and _is_repeated(arrays[other][times - starts[other]], array[times - starts[run]], steps):
                lengths[timed[other]] = min(lengths[timed[other]], start - starts[other])
                repeats.append(" repeats ".join(_describe_trajectory(dataset, timed[index]) for index in (other, run)))
    if not repeats:
        return dataset
    omitted_count = sum(map(len, features.arrays)) - sum(lengths)
    examples = format_name_list(repeats, limit=3)
    message = f"Left out {format_count(omitted_count, 'frame')} that another input has at the same times: {examples}."
    runs = [[(index, range(length))] for index, length in enumerate(lengths) if length]
    return select_frames(dataset, runs).with_notes(Note("overlapping_frames_omitted", message))


def _measure_steps(features: Array) -> Array:
    """Return the median change of each feature from one frame to the next, over the first frames."""
    steps = np.sort(np.abs(np.diff(features[: _MIN_FRAMES + 1], axis=0)), axis=0)
    return steps[len(steps) // 2] if len(steps) else np.zeros(features.shape[1])


def _is_rounded_copy(first: Array, second: Array, steps: Array) -> Array:
    """Return whether (..., frames, features) arrays differ, in every frame, by far less than `steps`."""
    is_close = np.abs(first - second) <= _MAX_ROUNDING_RATIO * steps
    is_copy = (is_close.mean(axis=-1) >= 0.8).all(axis=-1)  # an angle may round across its bound
    return np.asarray(is_copy & steps.any(axis=-1).squeeze())


def _find_copies(dataset: Dataset, indices: Sequence[int], sampled: slice, min_bits: float) -> dict[int, int]:
    """Map the index of each exact copy to the index of its original."""
    features = dataset.features.arrays if dataset.features else ()
    contents = [arrays for arrays in (dataset.trajectories, features) if arrays]
    candidates = defaultdict(list)
    for index in indices:
        sample = features[index][sampled][::-16, :64] if features else dataset.trajectories[index][sampled]
        candidates[hash(sample.astype(float).tobytes())].append(index)
    originals = {}
    for first, *others in candidates.values():
        if not others:
            continue
        is_decisive = _is_distinctive((features or dataset.trajectories)[first][sampled], min_bits)
        distinct = [first]
        for index in others if is_decisive else ():
            equal = (
                other for other in distinct if all(_has_same_frames(runs[other], runs[index]) for runs in contents)
            )
            if (original := next(equal, None)) is None:
                distinct.append(index)
            else:
                originals[index] = original
    return originals


def _find_prefixes(dataset: Dataset) -> dict[int, int]:
    """Map each trajectory that is a prefix of a longer one, such as the backup of a growing file, to that one."""
    arrays = dataset.frame_arrays
    candidates = defaultdict(list)
    for index, array in enumerate(arrays):
        if len(array) >= _MIN_FRAMES:
            candidates[hash(array[:_MIN_FRAMES].astype(float).tobytes())].append(index)
    min_bits = _MIN_BITS + 2 * math.log2(len(arrays))
    originals = {}
    for indices in candidates.values():
        longest = max(indices, key=lambda index: len(arrays[index]))
        for index in indices:
            array = arrays[index]
            is_prefix = len(array) < len(arrays[longest]) and _has_same_frames(array, arrays[longest][: len(array)])
            if is_prefix and _is_distinctive(array[:: math.ceil(len(array) / _MAX_SAMPLE_SIZE)], min_bits):
                originals[index] = longest
    return originals


def _is_distinctive(sample: Array, min_bits: float) -> bool:
    """Return whether an independent run is unlikely to reproduce these features or labels."""
    if sample.ndim == 2:
        return len(np.unique(sample[:256], axis=0)) >= _MIN_DISTINCT_VALUES
    return bool(_compute_surprisal(sample).sum() >= min_bits)


def _find_rounded_copies(arrays: Sequence[Array], indices: Sequence[int]) -> dict[int, int]:
    """Map the index of each copy at another precision to the index of its original.

    Only neighbors in the order of their means are compared.
    """
    frames = select_evenly_spaced(len(arrays[indices[0]]), _MIN_FRAMES)
    samples = np.array([arrays[index][frames, :_COMPARED_FEATURE_COUNT] for index in indices], dtype=float)
    order = np.argsort(np.abs(samples).mean(axis=(1, 2)))
    steps = np.array([_measure_steps(arrays[index][:, :_COMPARED_FEATURE_COUNT]) for index in indices])[order[1:], None]
    is_copy = _is_rounded_copy(samples[order[:-1]], samples[order[1:]], steps)
    groups = (np.take(indices, order[start : stop + 1]).tolist() for start, stop in find_stretches(is_copy))
    return {index: min(group) for group in groups for index in group if index != min(group)}


def _check_labelings(dataset: Dataset, indices: Sequence[int], sampled: slice, min_bits: float) -> None:
    """Compare every trajectory with each probe: all of them, or, among hundreds, those with the most transitions."""
    samples = np.stack([dataset.trajectories[index][sampled] for index in indices], axis=1)
    changes = samples[1:] != samples[:-1]
    change_counts = changes.sum(axis=0)
    is_varied = change_counts >= _MIN_CHANGES
    frame_indices = np.arange(len(samples))
    for probe in np.argsort(-change_counts, kind="stable")[: max(16, _MAX_COMPARED_PAIRS // len(indices))]:
        _, first_visits, inverse = np.unique(samples[:, probe], return_index=True, return_inverse=True)
        first_visit = first_visits[inverse]
        # A function of the probe is free at the first visit to each state, and determined at every later visit.
        revisits = np.flatnonzero(first_visit != frame_indices)
        if len(revisits) < _MIN_CHANGES:
            continue
        screened = revisits[select_evenly_spaced(len(revisits), 48)]
        matches = np.flatnonzero(is_varied & (samples[screened] == samples[first_visit[screened]]).all(axis=0))
        matches = matches[matches != probe]
        selected = samples[:, matches]
        is_function = (selected == selected[first_visit]).all(axis=0)
        is_function &= changes[:, matches][revisits - 1].sum(axis=0) >= _MIN_CHANGES
        for match in matches[is_function]:
            if _compute_surprisal(samples[:, match])[revisits - 1].sum() >= min_bits:
                raise InputError(
                    f"The states of {_describe_trajectory(dataset, indices[match])} are a function of those of"
                    f" {_describe_trajectory(dataset, indices[probe])}, frame by frame, as macrostates are"
                    " of microstates: they are two labelings of one run. Open one labeling alone: name only its files,"
                    " select its array or row with `model`, or its column with `columns`."
                )


def _compute_surprisal(labels: Array) -> Array:
    """Return, for each frame after the first, −log₂ of its probability under a Markov chain fitted to `labels`.

    The fit is to these same frames, so the sum understates how unlikely an independent run is to reproduce them.
    """
    states = np.unique(labels, return_inverse=True)[1]
    _, pairs, pair_counts = np.unique(states[:-1] * len(states) + states[1:], return_inverse=True, return_counts=True)
    return np.log2(np.bincount(states[:-1])[states[:-1]] / pair_counts[pairs])


def _has_same_frames(first: Array, second: Array) -> bool:
    return all(np.array_equal(first[block], second[block]) for block in split_range(len(first), _BLOCK_FRAMES))


def _drop_copies(dataset: Dataset, originals: dict[int, int]) -> Dataset:
    arrays, copies = dataset.frame_arrays, sorted(originals)
    examples = [
        f"{_describe_trajectory(dataset, copy)} repeats {_describe_trajectory(dataset, originals[copy])}"
        for copy in copies[:3]
    ]
    frame_count = sum(len(arrays[copy]) for copy in copies)
    listed = append_omitted_count("; ".join(examples), len(copies) - len(examples))
    message = (
        f"Left out {format_count(len(copies), 'copy', 'copies')} of a trajectory, with"
        f" {format_count(frame_count, 'frame')}: {listed}."
    )
    is_kept = [index not in originals for index in range(len(arrays))]
    return filter_trajectories(dataset, is_kept).with_notes(Note("duplicate_trajectories_omitted", message))


def _list_files(dataset: Dataset) -> set[str]:
    return {segment.file for origin in dataset.origins for segment in origin.segments}


def _describe_trajectory(dataset: Dataset, index: int) -> str:
    if not dataset.origins:
        return f"trajectory {index}"
    origin = dataset.origins[index]
    path = Path(origin.file)
    is_ambiguous = any(other.file != origin.file and Path(other.file).name == path.name for other in dataset.origins)
    details = ", ".join(filter(None, [origin.part, f"from frame {origin.first:,}" if origin.first else ""]))
    name = (origin.file if is_ambiguous else path.name) or f"trajectory {index}"
    return f"{name} ({details})" if details else name


def _is_repeated(first: Array, second: Array, steps: Array) -> bool:
    """Return whether the samples agree, and vary enough not to do so by chance, as counts could."""
    return len(np.unique(first, axis=0)) >= min(len(first), 2 * _MIN_OVERLAP) and bool(
        _is_rounded_copy(first, second, steps)
    )
