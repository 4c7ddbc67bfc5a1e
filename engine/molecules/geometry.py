"""The molecules and bond graph of a system, on which all features and exported structures are based."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.molecules.bonds import MolecularConnectivity, infer_connectivity
from engine.molecules.periodic import APERIODIC_LENGTH, build_lattices, compute_distances, find_spanning_trees
from engine.molecules.topology import TopologyTable
from engine.molecules.unit_cell import CellValidator, CoordinateFrames

if TYPE_CHECKING:
    from mdtraj import Trajectory


_SPLIT_BOND_LENGTH = 1.0  # nm; a longer backbone bond spans the cell
_ANCHOR_STRIDE = 4  # among the heavy atoms of a residue that is not an amino acid


@dataclass(frozen=True, eq=False)
class MolecularGeometry:
    table: TopologyTable
    connectivity: MolecularConnectivity
    sample: CoordinateFrames  # the first frames of a trajectory

    @cached_property
    def molecule_indices(self) -> Array:
        """Per atom."""
        return self.connectivity.molecule_indices[self.table.residue_indices]

    @cached_property
    def core_molecules(self) -> Array:
        """The largest molecule, then the other proteins and nucleic acids. All else is positioned around them."""
        is_nucleic = np.array([residue.is_nucleic for residue in self.table.topology.residues])
        polymers = np.unique(self.connectivity.molecule_indices[self.connectivity.is_protein | is_nucleic])
        largest = np.bincount(self.molecule_indices).argmax()
        return np.concatenate([[largest], polymers[polymers != largest]])

    @cached_property
    def anchor_atoms(self) -> Array:
        """The atoms between which the separation of two molecules is measured: at least one per residue."""
        residues = self.table.residue_indices
        has_trace = self.connectivity.is_protein & (self.table.trace_atoms >= 0)
        has_heavy_atom = np.bincount(residues, self.table.is_heavy) > 0
        candidates = np.flatnonzero(~has_trace[residues] & (self.table.is_heavy | ~has_heavy_atom[residues]))
        candidates = candidates[np.argsort(residues[candidates], kind="stable")]
        ranks = np.arange(len(candidates)) - np.searchsorted(residues[candidates], residues[candidates])
        return np.union1d(self.table.trace_atoms[has_trace], candidates[ranks % _ANCHOR_STRIDE == 0])

    @cached_property
    def spanning_forest(self) -> tuple[Array, Array]:
        """All atoms in breadth-first order, and each atom's parent; -1 at the one root of each molecule.

        Its edges are bonds. Where a residue's bonds are not listed, or miss a virtual site, they are the shortest
        distances that connect the residue.
        """
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

        atom_count = len(self.molecule_indices)
        bonds = self.connectivity.residue_bonds
        if self.table.declared_bonds is not None:
            bonds = np.concatenate([bonds, self.table.declared_bonds])
        residue_edges = self._find_residue_edges()
        # An extra node joins the molecules' roots, so that one traversal covers all of them.
        roots = np.unique(self.molecule_indices, return_index=True)[1]
        root_edges = np.column_stack([roots, np.full(len(roots), atom_count)])
        edges = np.sort(np.concatenate([root_edges, bonds, residue_edges]), axis=1)
        first_rows = np.unique(edges[:, 0] * (atom_count + 1) + edges[:, 1], return_index=True)[1]
        weights = np.where(first_rows < len(root_edges) + len(bonds), 1.0, 2.0)
        graph = coo_array((weights, tuple(edges[first_rows].T.astype(np.int32))), shape=(atom_count + 1,) * 2)
        order, parents = breadth_first_order(minimum_spanning_tree(graph), atom_count, directed=False)
        return order[1:].astype(np.int64), np.where(parents == atom_count, -1, parents)[:-1].astype(np.int64)

    @property
    def cache_identity(self) -> list[object]:
        """All that cell validation and imaging depend on, besides the trajectory's own file."""
        return [self.table.digest, self.connectivity.residue_bonds]

    def _find_residue_edges(self) -> Array:
        """Return the edges (edges, 2) of each residue's minimum spanning tree."""
        atoms = np.argsort(self.table.residue_indices, kind="stable")
        starts = np.concatenate([[0], np.cumsum(np.bincount(self.table.residue_indices))])
        lattices = (
            build_lattices(APERIODIC_LENGTH * np.eye(3)[None]) if self.sample.lattices is None else self.sample.lattices
        )
        parents, lengths = np.full(len(atoms), -1), np.full(len(atoms), np.inf)
        find_spanning_trees(self.sample.xyz[-1, atoms], lattices[-1], starts, parents, lengths)
        return np.column_stack([atoms[parents], atoms])[parents >= 0]


def infer_geometry(table: TopologyTable, xyz: Array, lengths: Array | None, angles: Array | None) -> MolecularGeometry:
    """Infer the bonds that `table` does not declare from the first frames of a trajectory, with their cells."""
    sample = CellValidator(table, xyz, lengths, angles).validate_frames(xyz, lengths, angles)
    return MolecularGeometry(table, infer_connectivity(table, sample), sample)


class FrameValidator:
    """Converts chunks of one trajectory to `CoordinateFrames`, and rejects frames that cannot be made whole."""

    def __init__(self, table: TopologyTable, path: Path, first: Trajectory, bonds: Array) -> None:
        """`first` is frame 0 of the file at `path`. `bonds` (bonds, 2) must be intact in the minimum image."""
        self.cells = CellValidator(table, first.xyz, first.unitcell_lengths, first.unitcell_angles)
        self._table, self._path, self._bonds = table, path, bonds

    def validate_chunk(self, chunk: Trajectory, frame_indices: range) -> CoordinateFrames:
        """`frame_indices` are the indices of the chunk's frames in the file."""
        if not np.isfinite(chunk.xyz).all():
            frame = frame_indices[int(np.argmin(np.isfinite(chunk.xyz).all(axis=(1, 2))))]
            raise InputError(f"Frame {frame:,} of {self._path} has coordinates that are not finite.")
        frames = self.cells.validate_frames(chunk.xyz, chunk.unitcell_lengths, chunk.unitcell_angles)
        bond_lengths = compute_distances(frames.xyz, frames.lattices, self._bonds)
        if bond_lengths.max(initial=0) > _SPLIT_BOND_LENGTH:
            row, bond = np.argwhere(bond_lengths > _SPLIT_BOND_LENGTH)[0]
            first, second = map(self._table.topology.atom, self._bonds[bond])
            cause = "its unit cell does not join them" if frames.lengths[row].any() else "it has no valid unit cell"
            raise InputError(
                f"In frame {frame_indices[row]:,} of {self._path}, the bonded atoms {first} and {second} are "
                f"{bond_lengths[row, bond]:.3g} nm apart, and {cause}. Use the trajectory as the simulation wrote it, "
                "before any fitting or conversion, and a `topology` with the same atom order."
            )
        return frames
