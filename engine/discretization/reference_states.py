"""Assignment of a dataset's frames to the states of a reference dataset, by the reference's saved recipe."""

from dataclasses import replace
from typing import cast

import numpy as np
from msgspec import structs

from engine.core.blas import use_single_blas_thread
from engine.core.errors import InputError
from engine.core.notes import Note, Severity
from engine.data.dataset import Dataset
from engine.data.recipes import CircleRecipe, KMeansRecipe, StateRecipe
from engine.decomposition.frame_table import build_frame_table, match_features
from engine.decomposition.tica_rma_pca import project_table
from engine.discretization.circle_states import assign_by_circle_recipe, get_circle_state_names
from engine.discretization.kmeans import assign_to_centers

_EXPECTED_OUTLIER_FRACTION = 0.005  # more data from the same distribution can have this many k-means outliers
_DISTANCE_TOLERANCE = 1e-6  # keeps rounding from making outliers when the clustered frames lie on their centers


@use_single_blas_thread()
def with_reference_states(dataset: Dataset, reference: Dataset) -> Dataset:
    """Return `dataset` with the states and the lag of `reference`, and a note that reports any excess of outliers."""
    recipe = reference.state_recipe
    if not isinstance(recipe, KMeansRecipe | CircleRecipe):
        raise InputError(
            f"{reference.name} does not say how its states follow from features. "
            "`reference` needs a saved model whose states were defined by k-means or by circles."
        )
    table = build_frame_table(dataset)
    table = match_features(table, recipe.feature_names, recipe.periods, dataset.name, reference.name)
    if isinstance(recipe, CircleRecipe):
        states, is_outlier = assign_by_circle_recipe(table, recipe)
        state_names, expected_fraction = get_circle_state_names(recipe.circles), 0.0
        explanation = "outside every circle and beyond the range of the frames that were circled"
    else:
        states, distances = assign_to_centers(project_table(table, recipe.projection), recipe.centers)
        is_outlier = distances > recipe.outlier_distance + _DISTANCE_TOLERANCE
        state_names, expected_fraction = None, _EXPECTED_OUTLIER_FRACTION
        explanation = "each takes the nearest"
    lag, outliers = _convert_reference_lag(reference, dataset), np.flatnonzero(is_outlier)
    note = Note("reference_states", f"The states{' and the default lag' if lag else ''} come from {reference.name}.")
    if (fraction := len(outliers) / len(table)) > expected_fraction:
        message = (
            f"{note} {len(outliers):,} of {len(table):,} frames ({fraction:.1%}) lie far from every state: "
            f"{explanation}. The first is {_describe_frame(dataset, *table.locate_row(outliers[0]))}."
        )
        note = Note("frames_outside_reference_states", message, Severity.WARNING)
    recipe = cast(StateRecipe, structs.replace(recipe, outlier_frames=outliers))
    dataset = replace(dataset, lag=lag or dataset.lag)
    return dataset.with_states(table.split_by_trajectory(states), recipe, note, state_names)


def _convert_reference_lag(reference: Dataset, dataset: Dataset) -> int | None:
    """Return the reference's lag in the dataset's frames, rounded; None if their frame times are not comparable."""
    if not reference.lag or bool(reference.dt) != bool(dataset.dt):
        return None
    if reference.dt and dataset.dt:
        reference_step, step = reference.dt.to_unit(dataset.dt.unit).value, dataset.dt.value
    else:
        reference_step, step = (data.origins[0].stride if data.origins else 1 for data in (reference, dataset))
    return max(1, round(reference.lag * reference_step / step))


def _describe_frame(dataset: Dataset, trajectory: int, frame: int) -> str:
    if not dataset.origins:
        return f"frame {frame:,} of trajectory {trajectory}"
    origin = dataset.origins[trajectory]
    file, file_frame = origin.locate_frame(frame)
    return f"frame {file_frame:,} of {file} {origin.part}".rstrip()
