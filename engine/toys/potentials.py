"""The two families of toy potentials: wells on a line or a ring, and Gaussians on a two-dimensional grid."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.models.toy import Toy

MAX_WELLS = 40
MIN_WELL_WIDTH, MAX_WELL_WIDTH = 0.2, 5.0
MAX_CELLS = 2500
_LEFT_BOUNDARY = 0.5  # so that wells of unit width are centered on their labels
_WALL_HEIGHT = 6.0  # at each end of a line, above the adjacent well
_NEW_BARRIER_HEIGHT = 2.0  # above a well that is duplicated
_EDIT_RADIUS = 1.0  # of the Gaussian that an edit adds to a two-dimensional potential


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class LineToy(Toy):
    """A one-dimensional potential that interpolates between well minima and barrier maxima with half cosines.

    Barrier k lies to the right of well k. With as many barriers as wells, the last one closes a ring.
    """

    kind = "line"
    wells: tuple[float, ...]  # the energy at each minimum
    barriers: tuple[float, ...]  # the energy at each maximum
    widths: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        n_wells = len(self.wells)
        if n_wells > MAX_WELLS:
            raise InputError(f"A toy has at most {MAX_WELLS} wells, not {n_wells}.")
        if len(self.widths) != n_wells or len(self.barriers) not in (n_wells - 1, n_wells):
            raise InputError(
                f"A toy of {n_wells} wells needs {n_wells} widths and {n_wells - 1} or {n_wells} barriers, "
                f"not {len(self.widths)} and {len(self.barriers)}."
            )

    @property
    def is_ring(self) -> bool:
        return len(self.barriers) == len(self.wells)

    @property
    def borders(self) -> Array:
        """The positions of the n + 1 cell boundaries."""
        return np.cumsum([_LEFT_BOUNDARY, *self.widths])

    @property
    def cells(self) -> tuple[Array, Array]:
        return self.borders[:-1, None], self.borders[1:, None]

    @property
    def centers(self) -> Array:
        return np.mean(self.cells, axis=0)

    @property
    def neighbors(self) -> Array:
        left = np.arange(len(self.barriers))
        return np.column_stack([left, (left + 1) % len(self.wells)])

    @property
    def sites(self) -> Array:
        """The positions of the 2n + 1 interpolation knots: cell boundaries and well minima, alternating."""
        return np.interp(np.arange(2 * len(self.wells) + 1) / 2, np.arange(len(self.borders)), self.borders)

    def get_path_endpoints(self) -> tuple[Array, Array]:
        """Unwrap the path that closes a ring, so that it crosses the last barrier."""
        starts, ends = super().get_path_endpoints()
        return starts, np.where(ends < starts, ends + sum(self.widths), ends)

    def compute_energy(self, points: Array) -> Array:
        knot_energies = np.empty(2 * len(self.wells) + 1)
        knot_energies[1::2] = self.wells
        knot_energies[2:-1:2] = self.barriers[: len(self.wells) - 1]
        knot_energies[[0, -1]] = self.barriers[-1] if self.is_ring else knot_energies[[1, -2]] + _WALL_HEIGHT
        x = points[..., 0]
        if self.is_ring:
            x = (x - _LEFT_BOUNDARY) % sum(self.widths) + _LEFT_BOUNDARY
        fractional_index = np.interp(x, self.sites, np.arange(len(knot_energies)))
        segment = np.minimum(fractional_index.astype(int), len(knot_energies) - 2)
        weight = np.sin(np.pi / 2 * (fractional_index - segment)) ** 2
        return knot_energies[segment] + np.diff(knot_energies)[segment] * weight

    def with_well_raised(self, state_index: int, energy: float) -> Self:
        return replace(self, wells=_splice_values(self.wells, state_index, 1, self.wells[state_index] + energy))

    def with_barrier_raised(self, pair_index: int, energy: float) -> Self:
        return replace(self, barriers=_splice_values(self.barriers, pair_index, 1, self.barriers[pair_index] + energy))

    def with_well_widened(self, state_index: int, factor: float) -> Self:
        width = self.widths[state_index] * factor
        if not MIN_WELL_WIDTH <= width <= MAX_WELL_WIDTH:
            raise InputError(f"A well's width must be from {MIN_WELL_WIDTH:g} to {MAX_WELL_WIDTH:g}, not {width:.3g}.")
        return replace(self, widths=_splice_values(self.widths, state_index, 1, width))

    def with_well_added(self, state_index: int) -> Self:
        """Return a copy with a duplicate of a well inserted to its right. Later labels increase by 1."""
        energy, label = self.wells[state_index], state_index + 1
        return replace(
            self,
            wells=_splice_values(self.wells, state_index, 0, energy),
            widths=_splice_values(self.widths, state_index, 0, self.widths[state_index]),
            barriers=_splice_values(self.barriers, state_index, 0, energy + _NEW_BARRIER_HEIGHT),
            source=tuple(other + (other > label) for other in self.source),
            target=tuple(other + (other > label) for other in self.target),
        )

    def with_well_removed(self, state_index: int) -> Self:
        """Return a copy without a well, which keeps the higher adjacent barrier. Later labels decrease by 1."""
        min_wells, label = 3 if self.is_ring else 2, state_index + 1
        if len(self.wells) <= min_wells:
            raise InputError(f"This toy needs at least {min_wells} wells.")
        is_adjacent, barriers = (self.neighbors == state_index).any(axis=1), np.array(self.barriers)
        barriers[is_adjacent] = barriers[is_adjacent].max()
        source, target = (
            tuple(other - (other > label) for other in labels if other != label)
            for labels in (self.source, self.target)
        )
        if not (source and target):
            source, target = (len(self.wells) - 1,), (1,)
        return replace(
            self,
            wells=_splice_values(self.wells, state_index, 1),
            widths=_splice_values(self.widths, state_index, 1),
            barriers=_splice_values(tuple(barriers.tolist()), min(state_index, len(barriers) - 1), 1),
            source=source,
            target=target,
        )


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class PlaneToy(Toy):
    """A sum of Gaussians on a grid of unit squares. States are numbered in row-major order, from the bottom left."""

    kind = "plane"
    columns: int
    rows: int
    bumps: tuple[tuple[float, float, float, float], ...]  # each Gaussian's x, y, standard deviation and height

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.rows, self.columns) < 1 or self.rows * self.columns > MAX_CELLS:
            raise InputError(f"A toy has at least 1 and at most {MAX_CELLS:,} cells, not {self.columns} × {self.rows}.")

    @property
    def centers(self) -> Array:
        row, column = np.divmod(np.arange(self.rows * self.columns), self.columns)
        return np.column_stack([column, row]) + 1.0

    @property
    def cells(self) -> tuple[Array, Array]:
        return self.centers - 0.5, self.centers + 0.5

    @property
    def neighbors(self) -> Array:
        grid = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        pairs = [(grid[:, :-1], grid[:, 1:]), (grid[:-1], grid[1:])]
        return np.concatenate([np.stack(pair, axis=-1).reshape(-1, 2) for pair in pairs])

    def compute_energy(self, points: Array) -> Array:
        x, y, radius, height = np.array(self.bumps).T
        squared_distances = (points[..., :1] - x) ** 2 + (points[..., 1:] - y) ** 2
        return np.exp(-squared_distances / (2 * radius**2)) @ height

    def with_well_raised(self, state_index: int, energy: float) -> Self:
        return self._with_gaussian(self.centers[state_index], energy)

    def with_barrier_raised(self, pair_index: int, energy: float) -> Self:
        return self._with_gaussian(self.centers[self.neighbors[pair_index]].mean(axis=0), energy)

    def _with_gaussian(self, center: Array, height: float) -> Self:
        """Return a copy with a Gaussian added, merged into any that has the same center and radius."""
        heights = {gaussian[:3]: gaussian[3] for gaussian in self.bumps}
        geometry = (float(center[0]), float(center[1]), _EDIT_RADIUS)
        heights[geometry] = heights.get(geometry, 0.0) + height
        return replace(self, bumps=tuple((*key, value) for key, value in heights.items()))


def _splice_values(values: tuple[float, ...], start: int, delete_count: int, *inserted: float) -> tuple[float, ...]:
    return (*values[:start], *inserted, *values[start + delete_count :])
