"""Detection of periodic features, where their file does not declare a period."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_name_list
from engine.core.notes import Note
from engine.data.dataset import Dataset, Features
from engine.io.inference.column_headings import match_headings, parse_period, split_names
from engine.io.request import to_name

_ANGLE_NAME = re.compile(r"(?<![a-z])(phi|psi|chip?|omega|dih(edral)?|tors(ion)?|[φϕψχω])(?![a-z])", re.IGNORECASE)
_NON_ANGLE_NAME = re.compile(r"sin|cos|pressure", re.IGNORECASE)
_MULTIPLE_OF_PI = re.compile(r"([-+]?)(?:([\d.]+)\*?)?(?:pi|π)", re.IGNORECASE)
_UNITS_BY_PERIOD = {math.tau: "radians", 360.0: "degrees"}
# The next three are fractions of a period.
_ROUNDING_TOLERANCE = 1e-3  # how far past its bound a rounded angle may lie
_MIN_WRAPPING_STEP = 0.75
_EDGE_WIDTH = 0.05
_MIN_EDGE_COUNT = 10  # values within _EDGE_WIDTH of each bound


def parse_periodic(periodic: str | Mapping[str, float]) -> dict[str, float]:
    """Parse a list such as "phi=360,psi*=2pi,x=0"."""
    if not isinstance(periodic, str | Mapping):
        raise InputError(f"`periodic` must be a string or a mapping from names to periods, not {periodic!r:.60}.")
    items = (
        [item.rpartition("=")[::2] for item in split_names(periodic)] if isinstance(periodic, str) else periodic.items()
    )
    periods = {}
    for key, text in items:
        name = to_name(key, "`periodic`")
        periods[name.strip()] = period = parse_angle(str(text))
        if not name or not 0 <= period < math.inf:
            raise InputError(f"`periodic` takes NAME=PERIOD, as in phi=360, phi=2pi or x=0; not '{name}={text}'.")
    return periods


def parse_angle(text: str) -> float:
    """Parse a number or a multiple of pi. Return NaN for anything else."""
    multiple = _MULTIPLE_OF_PI.fullmatch(text.strip())
    try:
        return float(f"{multiple[1]}{multiple[2] or 1}") * math.pi if multiple else float(text)
    except ValueError:
        return math.nan


def resolve_periods(
    dataset: Dataset, explicit: Mapping[str, float] | None = None, defaults: Mapping[str, float] | None = None
) -> Dataset:
    """Set every feature's period.

    In order of precedence it comes from `explicit` (by name or pattern), the file, the unit in the feature's name,
    `defaults` (by name), and the evidence of its name and values.
    """
    if (features := dataset.features) is None:
        return dataset
    periods = np.array(features.periods)
    for pattern, period in (explicit or {}).items():
        periods[match_headings([pattern], features.names, "`periodic`")] = period
    for column in np.flatnonzero(np.isnan(periods)):
        periods[column] = parse_period(features.names[column])
        if np.isnan(periods[column]):
            periods[column] = (defaults or {}).get(features.names[column], math.nan)
    unknown = np.flatnonzero(np.isnan(periods))
    if unknown.size:
        periods[unknown] = _infer_periods(features, unknown)
    notes = []
    for period, unit in _UNITS_BY_PERIOD.items():
        if names := format_name_list([features.names[column] for column in unknown if periods[column] == period]):
            message = f"Taken as periodic angles in {unit}, by their names or because they wrap around: {names}."
            notes.append(Note("periods_inferred", message))
    return replace(dataset, features=replace(features, periods=tuple(periods.tolist()))).with_notes(*notes)


def _infer_periods(features: Features, columns: Array) -> list[float]:
    minima = np.min([array.min(axis=0) for array in features.arrays], axis=0).astype(float)
    maxima = np.max([array.max(axis=0) for array in features.arrays], axis=0).astype(float)
    ranges = {column: _find_angle_ranges(minima[column], maxima[column]) for column in columns}
    named = {column for column in columns if ranges[column] and _is_angle_name(features.names[column])}
    # One file has one unit of angle, so a cis omega of a few degrees follows the other angles.
    named_period = max((ranges[column][0][1] for column in named), default=0.0)
    periods = []
    for column in columns:
        series = [array[:, column] for array in features.arrays]
        span = maxima[column] - minima[column]
        spanned = ((start, period) for start, period in ranges[column] if span > _MIN_WRAPPING_STEP * period)
        wrapping = (
            period
            for start, period in spanned
            if _is_dense_at_bounds(series, start, period) or _has_wrapping_steps(series, period)
        )
        periods.append(named_period if column in named else next(wrapping, 0.0))
    return periods


def _is_angle_name(name: str) -> bool:
    return bool(_ANGLE_NAME.search(name) and not _NON_ANGLE_NAME.search(name))


def _find_angle_ranges(minimum: float, maximum: float) -> list[tuple[float, float]]:
    """Return the start and period of each conventional range of angles that holds these values, radians first."""
    return [
        (start, period)
        for period in _UNITS_BY_PERIOD
        for start in (-period / 2, 0.0)
        if start - _ROUNDING_TOLERANCE * period <= minimum and maximum <= start + (1 + _ROUNDING_TOLERANCE) * period
    ]


def _is_dense_at_bounds(series: Sequence[Array], start: float, period: float) -> bool:
    """Return whether the values are dense up to both bounds, unlike those of a non-periodic quantity."""
    fractions = (np.concatenate(series).astype(float) - start) / period
    for distances in (fractions, 1 - fractions):
        nearest = np.sort(distances[distances < _EDGE_WIDTH])
        if len(nearest) < _MIN_EDGE_COUNT or nearest[0] > max(nearest[_MIN_EDGE_COUNT - 1] / 2, _ROUNDING_TOLERANCE):
            return False
    return True


def _has_wrapping_steps(series: Sequence[Array], period: float) -> bool:
    """Return whether some steps cross nearly the whole range, and are ordinary steps once a period is subtracted."""
    steps = np.abs(np.concatenate([np.diff(values.astype(float)) for values in series])) / period
    wrapped, ordinary = 1 - steps[steps > _MIN_WRAPPING_STEP], steps[steps < 1 - _MIN_WRAPPING_STEP]
    intermediate_count = len(steps) - len(wrapped) - len(ordinary)
    if len(wrapped) <= intermediate_count or len(ordinary) < _MIN_EDGE_COUNT:
        return False
    return bool(np.median(wrapped) <= 1.5 * np.quantile(ordinary, 0.99))
