"""A common form for the coordinates of all four decompositions, and their extension to other frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from engine.core.arrays import Array
from engine.data.dataset import Dataset
from engine.data.recipes import (
    DecompositionMethod,
    DiffusionCoordinates,
    KMeansRecipe,
    LinearCoordinates,
    SavedCoordinates,
)
from engine.decomposition.diffusion_maps import (
    DiffusionMap,
    ResumableIterator,
    compute_nystrom_extension,
    stream_diffusion_maps,
)
from engine.decomposition.frame_table import Direction, FrameTable, build_frame_table
from engine.decomposition.tica_rma_pca import (
    LinearProjection,
    compute_principal_components,
    compute_relaxation_modes,
    project_table,
)

COORDINATE_PREFIXES = {"diffusion": "DC", "tica": "IC", "rma": "RM", "pca": "PC"}  # by method name
_MAX_SLOW_COORDINATES = 10
_MIN_KERNEL_SUM = 0.01  # that of one frame at a distance of 3√ε; a new frame with less is outside the diffusion map


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The leading coordinates of every frame of `table`."""

    table: FrameTable
    method: DecompositionMethod
    values: Array  # (frames, coordinates)
    decomposition: DiffusionMap | LinearProjection  # a linear projection keeps all of its components

    @property
    def names(self) -> list[str]:
        return [f"{COORDINATE_PREFIXES[self.method.name]}{index + 1}" for index in range(self.values.shape[1])]

    def get_direction_name(self, direction: Direction) -> str:
        return self.names[direction - 1] if isinstance(direction, int) else direction

    def to_saved(self) -> SavedCoordinates:
        """Return what `project_onto_saved_coordinates` needs, which for a diffusion map includes all its frames."""
        table, decomposition = self.table, self.decomposition
        if isinstance(decomposition, LinearProjection):
            return LinearCoordinates(decomposition.truncate_components(self.values.shape[1]).to_saved(), table.scales)
        return DiffusionCoordinates(
            decomposition.epsilon, decomposition.loadings, table.values, table.periods, table.scales
        )


def stream_coordinates(table: FrameTable, method: DecompositionMethod, count: int) -> Iterator[Coordinates]:
    """Yield up to `count` coordinates: once for a linear method, and after each solver step for a diffusion map."""
    if method.name == "diffusion":
        latest = None
        for diffusion_map in _get_diffusion_stream(table, method, count):
            if latest is None or diffusion_map is not latest.decomposition:
                latest = Coordinates(table, method, diffusion_map.coordinates, diffusion_map)
            yield latest
        return
    if method.name == "pca":
        projection = compute_principal_components(table)
    else:
        projection = compute_relaxation_modes(table, method.lag, method.t0)
    yield Coordinates(table, method, project_table(table, projection.truncate_components(count)), projection)


@lru_cache(maxsize=1)
def _get_diffusion_stream(
    table: FrameTable, method: DecompositionMethod, count: int
) -> ResumableIterator[DiffusionMap]:
    """Cache the stream, so that a cancelled map resumes; only the latest, since its work arrays are large."""
    return stream_diffusion_maps(table.to_cartesian(), method.epsilon, count + 1, method.alpha)


def project_onto_saved_coordinates(table: FrameTable, saved: SavedCoordinates) -> tuple[Array, Array]:
    """Return the coordinates of the frames in `table`, and a mask of those far from every frame of a diffusion map."""
    table = replace(table, scales=saved.scales)
    if isinstance(saved, LinearCoordinates):
        return project_table(table, saved.projection), np.zeros(len(table), bool)
    fitted_points = replace(table, values=saved.frames, periods=saved.periods).to_cartesian()
    values, kernel_sums = compute_nystrom_extension(fitted_points, saved.loadings, saved.epsilon, table.to_cartesian())
    return values, kernel_sums < _MIN_KERNEL_SUM


def compute_slow_coordinates(dataset: Dataset, lag: int) -> Array:
    """Return the coordinates, (frames, d), that the states were clustered in, or else a tICA kinetic map at `lag`."""
    table = build_frame_table(dataset)
    if isinstance(dataset.state_recipe, KMeansRecipe):
        return project_table(table, dataset.state_recipe.projection)
    projection = compute_relaxation_modes(table, lag).truncate_components(_MAX_SLOW_COORDINATES)
    return project_table(table, projection.to_kinetic_map())
