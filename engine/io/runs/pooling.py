"""Pooling the trajectories of several files or arrays in one dataset."""

import copy
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import append_omitted_count, format_count, format_name_list
from engine.core.notes import Note, Severity
from engine.core.paths import sort_naturally
from engine.core.units import Duration
from engine.data.dataset import Dataset, Features, get_trajectory_lengths, make_feature_names

if TYPE_CHECKING:
    from engine.data.recipes import FeatureRecipe, StateRecipe


def with_source(dataset: Dataset, file: str = "", part: str = "") -> Dataset:
    """Return a copy with `file` and `part` in each origin that has no file yet."""
    origins = tuple(
        origin if origin.file else replace(origin, file=file, part=f"{part} {origin.part}".strip())
        for origin in dataset.origins
    )
    return replace(dataset, origins=origins, name=dataset.name or Path(file).name)


def pool_datasets(parts: Sequence[Dataset]) -> Dataset:
    """Return the trajectories of all `parts`, in order. States and features are paired as the same frames."""
    if len(parts) == 1:
        return parts[0]
    for part in parts:
        if not part.frame_arrays:
            raise InputError(
                f"{part.name}: The input is a matrix, which cannot be pooled with other inputs."
                " Open it alone, or specify `kind` if it holds frames."
            )
    state_parts = [part for part in parts if part.trajectories]
    feature_parts = [part for part in parts if part.features]
    if state_parts and feature_parts:
        _check_pairing(state_parts, feature_parts)
    trajectories, state_names = _pool_states(state_parts)
    dt = _get_common_dt(parts)
    notes = [note for part in parts for note in part.notes]
    if any(part.model or part.counts for part in parts):
        message = "The saved models were set aside, and one is estimated from all the trajectories."
        notes.append(Note("saved_model_discarded", message))
    if untimed_names := [_get_name(part) for part in feature_parts or state_parts if not part.dt and dt]:
        message = f"The time per frame of the other inputs, {dt}, was assumed for {format_name_list(untimed_names)}."
        notes.append(Note("frame_time_assumed", message, Severity.WARNING))
    lags = {part.lag for part in parts} - {None}
    return Dataset(
        append_omitted_count(parts[0].name, len(parts) - 1) if parts[0].name else "",
        features=_pool_features(feature_parts) if feature_parts else None,
        trajectories=trajectories,
        state_names=state_names,
        origins=tuple(origin for part in feature_parts or state_parts for origin in part.origins),
        lag=lags.pop() if len(lags) == 1 else None,
        dt=dt,
        feature_recipe=_pool_feature_recipes(feature_parts),
        state_recipe=_get_common_state_recipe(state_parts),
        notes=tuple(dict.fromkeys(notes)),
    )


def _check_pairing(state_parts: Sequence[Dataset], feature_parts: Sequence[Dataset]) -> None:
    states, features = (
        [(_get_name(part), length) for part in group for length in get_trajectory_lengths(part)]
        for group in (state_parts, feature_parts)
    )
    rule = "States and features given together must describe the same frames"
    if len(states) != len(features):
        raise InputError(
            f"{rule}, but there are {len(states):,} trajectories of states (first {states[0][0]})"
            f" and {len(features):,} of features (first {features[0][0]}). If all are of one kind, specify `kind`."
        )
    for (name, length), (other_name, other_length) in zip(states, features, strict=True):
        if length != other_length:
            raise InputError(f"{rule}, but {name} has {length:,} frames and {other_name} has {other_length:,}.")


def _pool_states(parts: Sequence[Dataset]) -> tuple[tuple[Array, ...], tuple[str, ...] | None]:
    """Return the trajectories and state names. Parts with different names are renumbered to their union."""
    parts_by_names = {part.state_names: part for part in parts}
    if len(parts_by_names) <= 1:
        return tuple(labels for part in parts for labels in part.trajectories), next(iter(parts_by_names), None)
    if None in parts_by_names:
        named = next(part for part in parts if part.state_names)
        raise InputError(f"{_get_name(named)} names its states, but {_get_name(parts_by_names[None])} numbers them.")
    names = sort_naturally({name for part_names in parts_by_names for name in part_names or ()})
    indices_by_name = {name: index for index, name in enumerate(names)}
    trajectories: list[Array] = []
    for part in parts:
        new_indices = np.array([*map(indices_by_name.get, part.state_names or ()), -1], dtype=np.int32)
        trajectories += [new_indices[np.where(labels < 0, -1, labels.astype(int))] for labels in part.trajectories]
    return tuple(trajectories), tuple(names)


def _pool_features(parts: Sequence[Dataset]) -> Features:
    """Return the features of all parts, with columns matched by name to those of the first part that names them."""
    pairs = [(part, part.features) for part in parts if part.features]
    column_count = len(pairs[0][1].names)
    named_pairs = (pair for pair in pairs if pair[1].names != make_feature_names(len(pair[1].names)))
    reference_part, reference = next(named_pairs, pairs[0])
    reference_name = _get_name(reference_part)
    arrays: list[Array] = []
    periods = np.array(reference.periods)
    for part, features in pairs:
        if len(features.names) != column_count:
            raise InputError(
                f"{_get_name(part)} has {format_count(len(features.names), 'feature')}, but {_get_name(parts[0])} has"
                f" {column_count}. Open only files of one kind, or name their common features with `columns`."
            )
        if features.names in (reference.names, make_feature_names(column_count)):
            order = list(range(column_count))
            arrays += features.arrays
        elif sorted(features.names) == sorted(reference.names):
            order = [features.names.index(name) for name in reference.names]
            arrays += [np.ascontiguousarray(array[:, order]) for array in features.arrays]
        else:
            unmatched = next((name for name in features.names if name not in reference.names), features.names[0])
            raise InputError(f"{_get_name(part)} has the feature {unmatched}, which {reference_name} does not match.")
        part_periods = np.array(features.periods)[order]
        if (differs := np.abs(part_periods - periods) > 1e-3).any():
            column = differs.argmax()
            raise InputError(
                f"{reference.names[column]} has the period {part_periods[column]:g} in {_get_name(part)},"
                f" but {periods[column]:g} in {reference_name}."
            )
        periods = np.fmax(periods, part_periods)
    return Features(tuple(arrays), reference.names, tuple(periods.tolist()))


def _get_common_dt(parts: Sequence[Dataset]) -> Duration | None:
    timed = [(part, part.dt) for part in parts if part.dt]
    if not timed:
        return None
    first, dt = timed[0]
    for part, part_dt in timed:
        if not math.isclose(part_dt.to_unit(dt.unit).value, dt.value, rel_tol=1e-3):
            raise InputError(
                f"{_get_name(part)} has a frame every {part_dt}, but {_get_name(first)} has one every {dt}."
            )
    return dt


def _get_common_state_recipe(parts: Sequence[Dataset]) -> StateRecipe | None:
    """Return the recipe that all parts share. States from different discretizations cannot be pooled."""
    parts_by_fingerprint = {part.state_recipe.fingerprint: part for part in parts if part.state_recipe}
    if len(parts_by_fingerprint) > 1:
        first, second, *_ = parts_by_fingerprint.values()
        raise InputError(
            f"{first.name} and {second.name} were clustered separately, so their states differ."
            " Open their features together, or assign both to the states of one `reference`."
        )
    return parts[0].state_recipe if parts and all(part.state_recipe for part in parts) else None


def _pool_feature_recipes(parts: Sequence[Dataset]) -> FeatureRecipe | None:
    """Return the first recipe with the files of all, so that the coordinates of any frame can be located."""
    recipes = [part.feature_recipe for part in parts if part.feature_recipe]
    if not recipes or len(recipes) < len(parts):
        return None
    return copy.replace(recipes[0], files=tuple(file for recipe in recipes for file in recipe.files))


def _get_name(part: Dataset) -> str:
    return part.name or f"array {part.origins[0].part}"
