"""An analytic potential partitioned into cells, and the Markov model of diffusion between them.

State i has the Boltzmann weight Z_i = ∫ exp(−V) over its cell. The path between the centers of neighbors has the
resistance R_ij = ∫ exp(V), and diffusion crosses it at the rate k_ij = D / (Z_i R_ij). With at most m neighbors,

    T_ij = 1 / (1 / k_ij + (m + 1) max(1, Z_i / Z_j)),

which tends to k_ij over a high barrier, keeps detailed balance, and keeps T stochastic however flat V is.
"""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import format_count
from engine.models.markov_model import MarkovModel

MAX_POTENTIAL_RANGE = 100.0  # in kT, between the lowest and the highest point
_QUADRATURE_POINTS = 64  # of the midpoint rule, in each cell and along each path


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Toy(ABC):
    """An analytic potential with an exact Markov model. Load one of the demos, and change it with `apply_edit`.

    Attributes
    ----------
    name : str
    model : MarkovModel
        At lag 1, with states labeled from 1.
    source, target : tuple of int
        The labels of the default sets for passage times.
    diffusion : float
        The diffusion coefficient, in squared length units per frame.
    temperature : float
        Relative. Energies are in kT at temperature 1.
    drive : float
        The work done on each transition from the first of two `neighbors` to the second, in kT at temperature 1.
        Any nonzero value makes the model nonreversible.

    Examples
    --------
    >>> import engine
    >>> toy = engine.load("demo:double-well").toy
    >>> toy.model.labels.tolist(), toy.compute_potential(toy.centers).round(3).tolist()
    ([1, 2], [0.0, 1.0])
    """

    kind: ClassVar[str]  # identifies the subclass in a model file, which also stores every field under its name
    name: str
    source: tuple[int, ...]
    target: tuple[int, ...]
    diffusion: float
    temperature: float = 1.0
    drive: float = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, str) and not np.isfinite(np.array(value, dtype=float)).all():
                raise InputError(f"A toy's {name} must be finite, not {value!r:.80}.")
        for name in ("diffusion", "temperature"):
            if getattr(self, name) <= 0:
                raise InputError(f"A toy's {name} must be positive, not {getattr(self, name):g}.")

    def __repr__(self) -> str:
        return f"<Toy {self.name!r} of {format_count(len(self.centers), 'state')} at temperature {self.temperature:g}>"

    @property
    @abstractmethod
    def centers(self) -> Array:
        """The center of each cell, with the shape (states, dimensions)."""

    @property
    @abstractmethod
    def cells(self) -> tuple[Array, Array]:
        """The lower and the upper corner of each cell, both with the shape (states, dimensions)."""

    @property
    @abstractmethod
    def neighbors(self) -> Array:
        """The indices of the states that share a boundary, with the shape (pairs, 2)."""

    @abstractmethod
    def compute_energy(self, points: Array) -> Array:
        """Return the potential in kT at temperature 1, for `points` of the shape (..., dimensions)."""

    @abstractmethod
    def with_well_raised(self, state_index: int, energy: float) -> Self:
        """Return a copy with `energy` added at the center of a state."""

    @abstractmethod
    def with_barrier_raised(self, pair_index: int, energy: float) -> Self:
        """Return a copy with `energy` added between the states `neighbors[pair_index]`."""

    def with_temperature(self, temperature: float) -> Self:
        return replace(self, temperature=temperature)

    def compute_potential(self, points: Array) -> Array:
        """Return the potential in kT at the toy's temperature, for `points` of the shape (..., dimensions)."""
        return self.compute_energy(points) / self.temperature

    def get_path_endpoints(self) -> tuple[Array, Array]:
        """Return the start and the end of the straight path between each pair of neighbors."""
        return self.centers[self.neighbors[:, 0]], self.centers[self.neighbors[:, 1]]

    @cached_property
    def model(self) -> MarkovModel:
        weights, resistances = self._integrate_potential()
        transitions = np.zeros((len(weights), len(weights)))
        max_row_entries = 2 * self.centers.shape[1] + 1
        for (i, j), work in ((self.neighbors.T, self.drive), (self.neighbors.T[::-1], -self.drive)):
            inverse_rates = weights[i] * resistances / self.diffusion * np.exp(-work / self.temperature / 2)
            transitions[i, j] = 1 / (inverse_rates + max_row_entries * np.maximum(1, weights[i] / weights[j]))
        np.fill_diagonal(transitions, 1 - transitions.sum(axis=1))
        labels = np.arange(1, len(weights) + 1)
        if self.drive:
            return MarkovModel(transitions, labels, reversible=False)
        return MarkovModel(transitions, labels, stationary=weights / weights.sum(), reversible=True)

    def draw_positions(self, states: Array, rng: np.random.Generator) -> Array:
        """Return one point for each state index in `states`, from the Boltzmann distribution within its cell."""
        points = self._build_quadrature_points()
        potentials = self.compute_potential(points)
        cumulative = np.exp(potentials.min(axis=1, keepdims=True) - potentials).cumsum(axis=1)
        # Adding each state's index to its cumulative distribution lets one sorted search serve all states.
        offset_cdfs = cumulative / cumulative[:, -1:] + np.arange(len(points))[:, None]
        point_indices = np.searchsorted(offset_cdfs.ravel(), states + rng.uniform(size=len(states)), side="right")
        lower, upper = self.cells
        spacing = ((upper - lower) / self._points_per_axis)[states]
        return points.reshape(-1, lower.shape[1])[point_indices] + spacing * rng.uniform(-0.5, 0.5, spacing.shape)

    def to_record(self) -> dict[str, Any]:
        """Return the JSON object that stores this toy. `engine.toys.catalog.decode_toy` is the inverse."""
        return {"kind": self.kind, **asdict(self)}

    @property
    def _points_per_axis(self) -> int:
        return round(_QUADRATURE_POINTS ** (1 / self.centers.shape[1]))

    def _build_quadrature_points(self) -> Array:
        """Return the midpoints of a uniform grid in each cell, with the shape (states, points, dimensions)."""
        lower, upper = self.cells
        n_dimensions, n_points = lower.shape[1], self._points_per_axis
        fractions = (np.indices([n_points] * n_dimensions).reshape(n_dimensions, -1).T + 0.5) / n_points
        return lower[:, None] + fractions * (upper - lower)[:, None]

    def _integrate_potential(self) -> tuple[Array, Array]:
        """Return Z_i for each state and R_ij for each pair of neighbors, with V measured from its minimum."""
        (lower, upper), (starts, ends) = self.cells, self.get_path_endpoints()
        fractions = (np.arange(_QUADRATURE_POINTS)[:, None] + 0.5) / _QUADRATURE_POINTS
        cell_potentials = self.compute_potential(self._build_quadrature_points())
        path_potentials = self.compute_potential(starts[:, None] + fractions * (ends - starts)[:, None])
        minimum = cell_potentials.min()
        potential_range = max(cell_potentials.max(), path_potentials.max()) - minimum
        if potential_range > MAX_POTENTIAL_RANGE:
            raise InputError(
                f"A toy's potential can span at most {MAX_POTENTIAL_RANGE:g} kT, not {potential_range:.4g} kT."
            )
        weights = np.exp(minimum - cell_potentials).mean(axis=1) * (upper - lower).prod(axis=1)
        resistances = np.exp(path_potentials - minimum).mean(axis=1) * np.linalg.norm(ends - starts, axis=1)
        return weights, resistances
