"""Whole molecules in consistent periodic images, computed from one frame at a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.arrays import Array
from engine.molecules.geometry import MolecularGeometry
from engine.molecules.periodic import assemble_molecules, compute_distances, unwrap_forest, unwrap_paths
from engine.molecules.unit_cell import CoordinateFrames

CONTACT_DISTANCE = 1.2  # nm between anchor atoms; molecules within it form one complex
_BLOCK_SIZE = 8  # anchor atoms per bounding sphere


@dataclass(frozen=True, eq=False)
class _Forest:
    """The part of the spanning forest that is needed. `order` and `parents` index `atoms`."""

    atoms: Array
    order: Array
    parents: Array


@dataclass(frozen=True, eq=False)
class _Assembly:
    """The arguments of `assemble_molecules`. A molecule's rank is its index there."""

    ranks: Array  # per molecule of the system; -1 if it is not needed
    anchor_atoms: Array
    block_starts: Array
    molecule_starts: Array
    core_count: int
    solute_count: int


@dataclass(frozen=True, eq=False)
class Imager:
    """Makes the molecules of `atoms` whole, and touches only the atoms that this requires."""

    geometry: MolecularGeometry
    atoms: Array  # sorted and unique

    @cached_property
    def backbone_bonds(self) -> Array:
        """Those of the molecules of `atoms`."""
        bonds, molecules = self.geometry.connectivity.backbone_bonds, self.geometry.molecule_indices
        return bonds[np.isin(molecules[bonds[:, 0]], molecules[self.atoms])]

    def compute_positions(self, frames: CoordinateFrames) -> Array:
        """Return (frames, atoms, 3). Wrapping the input changes a frame only by one lattice translation."""
        return self._compute_images(frames)[0]

    def compute_distances(self, frames: CoordinateFrames, pairs: Array) -> Array:
        """Return (frames, pairs): direct distances within a molecule or a complex, and minimum images between them.

        `pairs` indexes `atoms`.
        """
        positions, complex_labels = self._compute_images(frames)
        distances = compute_distances(positions, None, pairs)
        if complex_labels is not None:
            rows = np.flatnonzero((complex_labels != complex_labels[:, :1]).any(axis=1))
            if len(rows) and frames.lattices is not None:
                labels = complex_labels[rows]
                is_bound = labels[:, pairs[:, 0]] == labels[:, pairs[:, 1]]
                nearest = compute_distances(positions[rows], frames.lattices[rows], pairs)
                distances[rows] = np.where(is_bound, distances[rows], nearest)
        return distances

    def compute_structures(self, frames: CoordinateFrames) -> Array:
        """Like `compute_positions`, but in the image nearest to where the largest molecule's atoms were saved."""
        positions = self.compute_positions(frames)
        if frames.lattices is None:
            return positions
        is_largest = self.geometry.molecule_indices[self.atoms] == self.geometry.core_molecules[0]
        saved_and_whole = frames.xyz[:, self.atoms[is_largest]], positions[:, is_largest]
        centers = np.stack([xyz.mean(axis=1, dtype=np.float64) for xyz in saved_and_whole], axis=1).astype(np.float32)
        return positions + (unwrap_paths(centers, frames.lattices, np.array([[0, 1]])) - centers)[:, 1:]

    def _compute_images(self, frames: CoordinateFrames) -> tuple[Array, Array | None]:
        """Return the positions of `atoms`, and their complex labels (frames, atoms) unless they cannot differ."""
        if frames.lattices is None:
            return np.take(frames.xyz, self.atoms, axis=1), None
        forest, assembly = self._forest, self._assembly
        points = np.take(frames.xyz, forest.atoms, axis=1)
        unwrap_forest(points, frames.lattices, forest.order, forest.parents)
        positions = np.take(points, np.searchsorted(forest.atoms, self.atoms), axis=1)
        if assembly is None:
            return positions, None
        shape = len(points), len(assembly.molecule_starts) - 1
        shifts, labels = np.zeros((*shape, 3)), np.empty(shape, np.int32)
        assemble_molecules(
            np.take(points, np.searchsorted(forest.atoms, assembly.anchor_atoms), axis=1),
            frames.lattices,
            assembly.block_starts,
            assembly.molecule_starts,
            assembly.core_count,
            assembly.solute_count,
            CONTACT_DISTANCE,
            shifts,
            labels,
        )
        ranks = assembly.ranks[self.geometry.molecule_indices[self.atoms]]
        positions += np.take(shifts.astype(np.float32), ranks, axis=1)
        return positions, np.take(labels, ranks, axis=1)

    @cached_property
    def _forest(self) -> _Forest:
        order, parents = self.geometry.spanning_forest
        is_needed = np.zeros(len(parents), bool)
        frontier = self.atoms if self._assembly is None else np.union1d(self.atoms, self._assembly.anchor_atoms)
        while len(frontier):
            is_needed[frontier] = True
            frontier = parents[frontier]
            frontier = frontier[(frontier >= 0) & ~is_needed[frontier]]
        atoms = np.flatnonzero(is_needed)
        children = order[is_needed[order] & (parents[order] >= 0)]
        return _Forest(atoms, np.searchsorted(atoms, children), np.searchsorted(atoms, parents[atoms]))

    @cached_property
    def _assembly(self) -> _Assembly | None:
        """None within one molecule. Otherwise it includes the whole core, since an unselected chain can bridge two."""
        geometry = self.geometry
        molecules = np.unique(geometry.molecule_indices[self.atoms])
        if len(molecules) == 1:
            return None
        core = geometry.core_molecules
        others = np.setdiff1d(molecules, core)
        is_solute = np.isin(others, geometry.connectivity.molecule_indices[~geometry.table.is_solvent])
        ranked_molecules = np.concatenate([core, others[is_solute], others[~is_solute]])
        ranks = np.full(geometry.molecule_indices.max() + 1, -1)
        ranks[ranked_molecules] = np.arange(len(ranked_molecules))

        anchor_ranks = ranks[geometry.molecule_indices[geometry.anchor_atoms]]
        rows = np.argsort(anchor_ranks, kind="stable")[np.count_nonzero(anchor_ranks < 0) :]
        anchor_ranks = anchor_ranks[rows]
        offsets = np.arange(len(rows)) - np.searchsorted(anchor_ranks, anchor_ranks)
        block_starts = np.flatnonzero(offsets % _BLOCK_SIZE == 0)
        return _Assembly(
            ranks=ranks,
            anchor_atoms=geometry.anchor_atoms[rows],
            block_starts=np.append(block_starts, len(rows)),
            molecule_starts=np.searchsorted(anchor_ranks[block_starts], np.arange(len(ranked_molecules) + 1)),
            core_count=len(core),
            solute_count=len(core) + int(is_solute.sum()),
        )
