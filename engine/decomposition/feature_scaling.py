"""Standardization of features, so that distances between frames do not depend on their units."""

import re
from dataclasses import replace

import numpy as np

from engine.core.arrays import Array, select_evenly_spaced
from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.decomposition.frame_table import FrameTable

SCALES = ("units", "standard", "none")
_MAX_SAMPLED_FRAMES = 100_000  # for the variances
_ROUNDING_ULPS = 4  # a feature whose standard deviation is at most this many ulps is constant
_MIN_NOTED_STD_RATIO = 10  # unscaled groups whose standard deviations differ by this factor get a note
_GENERATED_NAME = re.compile(r"(x|column )?\d+")  # the readers' name for a column without a header
_ANGLE_FUNCTION = re.compile(r"(?<![a-z])(sin|cos)(?![a-z])", re.IGNORECASE)
_UNIT_SUFFIX = re.compile(r"[(\[]\s*((?:[np]m|Å|Å|ang(?:strom)?s?)(?:\^?[23²³])?|k(?:J|cal)/mol|deg|rad)\s*[)\]]$")
_CARTESIAN_AXIS = re.compile(r"(?<![a-z0-9])[xyz](?![a-z])", re.IGNORECASE)


def get_default_scale(table: FrameTable, method: str, has_epsilon: bool = False) -> str:
    """Return "units", or "none" if a value is in the features' own units: a given ε, or a bare array's variances."""
    if method == "pca":
        is_bare_array = all(map(_GENERATED_NAME.fullmatch, table.names)) and not any(table.periods)
        return "none" if is_bare_array else "units"
    return "none" if has_epsilon else "units"


def scale_features(table: FrameTable, scale: str) -> FrameTable:
    """Return `table` with `scales`, `scale` and `scale_notes` set by the rule `scale`.

    "standard" gives each feature variance 1. "units" does so for the widest feature of each unit, and applies the same
    factor to the others of that unit, so that their noise is not amplified. It leaves features of a single unit
    unchanged, and also MD features, whose lengths are known to be in nm, unless a length is wider than every angle.
    """
    if scale not in SCALES:
        raise InputError(f"`scale` must be one of {', '.join(SCALES)}; not {scale!r}.")
    is_per_feature = scale == "standard"
    groups = np.arange(len(table.names)) if is_per_feature else _group_by_unit(table)
    if not is_per_feature and not groups.any():
        return table
    feature_variances = _compute_variances(table)
    if not is_per_feature and table.is_from_md and table.periods[feature_variances.argmax()]:
        return table
    group_variances = np.zeros(groups.max() + 1)
    np.maximum.at(group_variances, groups, feature_variances)
    nonzero_variances = group_variances[group_variances > 0]
    if not is_per_feature and len(nonzero_variances) < 2:
        return table
    if scale == "none":
        std_ratio = np.sqrt(nonzero_variances.max() / nonzero_variances.min())
        return replace(table, scale_notes=_describe_unscaled(std_ratio))
    factors = np.where(group_variances > 0, group_variances, 1)[groups] ** -0.5
    scales = factors[table.feature_of_column]
    if is_per_feature:
        return replace(table, scales=scales, scale="standard")
    return replace(table, scales=scales, scale="units", scale_notes=(_describe_scaled(groups),))


def _group_by_unit(table: FrameTable) -> Array:
    """Return a group index for each feature. A feature whose unit is unknown is alone in its group."""
    axes = [match[0].lower() if (match := _CARTESIAN_AXIS.search(name)) else "" for name in table.names]
    has_positions = axes.count("x") == axes.count("y") == axes.count("z")
    units = []
    for index, (name, period, axis) in enumerate(zip(table.names, table.periods, axes, strict=True)):
        if period or _ANGLE_FUNCTION.search(name):
            units.append("unit circle")
        elif match := _UNIT_SUFFIX.search(name):
            units.append(match[1])
        elif table.is_from_md or (axis and has_positions):
            units.append("length")
        else:
            units.append(f"unknown {index}")
    return np.unique(units, return_inverse=True)[1]


def _compute_variances(table: FrameTable) -> Array:
    """Return each feature's variance, summed over an angle's cosine and sine; 0 if it varies only by rounding."""
    sample = table.to_cartesian(select_evenly_spaced(len(table), _MAX_SAMPLED_FRAMES))
    variances = (sample - sample[0]).var(axis=0)
    if table.values.dtype.kind == "f":
        variances[variances <= np.square(_ROUNDING_ULPS * np.finfo(table.values.dtype).eps * sample[0])] = 0
    return np.bincount(table.feature_of_column, variances)


def _describe_scaled(groups: Array) -> Note:
    target = "each" if groups.max() + 1 == len(groups) else "the widest of each unit"
    return Note(
        "features_standardized",
        f"The features are not known to share a unit, so they were standardized: {target} has variance 1. "
        '`scale="none"` turns this off.',
    )


def _describe_unscaled(std_ratio: float) -> tuple[Note, ...]:
    if std_ratio < _MIN_NOTED_STD_RATIO:
        return ()
    message = (
        f"The features are not standardized, and the widest has {std_ratio:,.0f} times the standard deviation of "
        'the narrowest. If their units differ, give `scale="units"`.'
    )
    return (Note("unequal_feature_scales", message, Severity.WARNING),)
