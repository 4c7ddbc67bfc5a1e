"""Bonds between residues, and the chains and molecules that they form.

A residue is taken to lie within one molecule. Bonds come from the topology if it lists them, and otherwise from the
distances in the first frames of a trajectory: a topology's own coordinates may be absent, or wrapped with no cell.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from engine.core.arrays import Array
from engine.molecules.periodic import compute_distances, find_close_pairs
from engine.molecules.topology import MAX_TRACE_STEP, TopologyTable
from engine.molecules.unit_cell import CoordinateFrames

# In nm. Heavy atoms that are not bonded stay 0.24 nm apart in a hydrogen bond, and 0.3 nm otherwise.
_MAX_BOND_LENGTH = 0.19
_MAX_PEPTIDE_OR_DISULFIDE_LENGTH = 0.25


@dataclass(frozen=True, eq=False)
class MolecularConnectivity:
    residue_bonds: Array  # (bonds, 2): the atoms of every bond between two residues
    backbone_bonds: Array  # (bonds, 2): N-CA, CA-C and peptide bonds, or bonds between backbone beads
    peptide_links: Array  # (links, 2): residues such that the first's C is bonded to the second's N
    chain_links: Array  # (links, 2): residues that are adjacent in a chain of any type
    is_protein: Array  # per residue
    molecule_indices: Array  # per residue

    @cached_property
    def is_linked_to_previous(self) -> Array:
        """Per residue: whether it continues the chain of the residue before it in the topology."""
        first, second = self.chain_links.T
        return np.isin(np.arange(len(self.is_protein)), second[second - first == 1])


def infer_connectivity(table: TopologyTable, sample: CoordinateFrames) -> MolecularConnectivity:
    bonds = _infer_bonds(table, sample) if table.declared_bonds is None else table.declared_bonds
    bonds = bonds[table.residue_indices[bonds[:, 0]] != table.residue_indices[bonds[:, 1]]]
    bonds = np.unique(np.sort(np.concatenate([bonds, _infer_trace_bonds(table, sample)]), axis=1), axis=0)
    residue_pairs = table.residue_indices[bonds]

    directed_bonds = np.concatenate([bonds, bonds[:, ::-1]])
    peptide_bonds = directed_bonds[_is_peptide_bond(table, directed_bonds)]
    peptide_links = table.residue_indices[peptide_bonds]
    is_trace_bond = (table.trace_atoms[residue_pairs] == bonds).all(axis=1)
    is_consecutive = np.abs(residue_pairs[:, 1] - residue_pairs[:, 0]) == 1
    trace_bonds = bonds[is_trace_bond & is_consecutive]

    is_protein = table.has_protein_name.copy()
    is_protein[peptide_links] = True
    is_protein[table.residue_indices[trace_bonds]] = True
    backbones = table.backbone_atoms[is_protein & table.has_backbone]
    return MolecularConnectivity(
        residue_bonds=bonds,
        backbone_bonds=np.concatenate([backbones[:, :2], backbones[:, 1:], peptide_bonds, trace_bonds]),
        peptide_links=peptide_links,
        chain_links=np.unique(np.sort(np.concatenate([peptide_links, residue_pairs[is_consecutive]]), axis=1), axis=0),
        is_protein=is_protein,
        molecule_indices=_label_components(residue_pairs, table.topology.n_residues),
    )


def _is_peptide_bond(table: TopologyTable, pairs: Array) -> Array:
    """Whether each pair is a C and an N, in that order, of two amino acids or of an amino acid and a cap."""
    residues = table.residue_indices[pairs]
    is_carbon = table.backbone_atoms[residues[:, 0], 2] == pairs[:, 0]
    is_nitrogen = table.backbone_atoms[residues[:, 1], 0] == pairs[:, 1]
    return is_carbon & is_nitrogen & table.has_backbone[residues].any(axis=1)


def _infer_bonds(table: TopologyTable, sample: CoordinateFrames) -> Array:
    """Return the bonded heavy atoms of different residues. Solvent and ions form no bonds."""
    is_ion = (np.bincount(table.residue_indices) == 1) & (table.backbone_atoms[:, 0] < 0)  # a lone N is an amide cap
    can_bond = ~table.is_solvent & ~is_ion
    atoms = np.flatnonzero(table.is_heavy & can_bond[table.residue_indices])
    lattice = None if sample.lattices is None else sample.lattices[-1]
    pairs = atoms[find_close_pairs(sample.xyz[-1, atoms], lattice, _MAX_PEPTIDE_OR_DISULFIDE_LENGTH)]
    pairs = pairs[table.residue_indices[pairs[:, 0]] != table.residue_indices[pairs[:, 1]]]
    is_disulfide = np.array(
        [all(table.topology.atom(atom).name.startswith("S") for atom in pair) for pair in pairs], bool
    )
    is_peptide = _is_peptide_bond(table, pairs) | _is_peptide_bond(table, pairs[:, ::-1])
    max_lengths = np.where(is_peptide | is_disulfide, _MAX_PEPTIDE_OR_DISULFIDE_LENGTH, _MAX_BOND_LENGTH)
    return pairs[_compute_median_distances(sample, pairs) < max_lengths]


def _infer_trace_bonds(table: TopologyTable, sample: CoordinateFrames) -> Array:
    """Return the bonded trace atoms of consecutive residues that both lack a backbone atom."""
    pairs = np.column_stack([table.trace_atoms[:-1], table.trace_atoms[1:]])
    lacks_atoms = ~table.has_backbone[:-1] & ~table.has_backbone[1:]
    pairs = pairs[(pairs >= 0).all(axis=1) & lacks_atoms & (np.diff(table.chain_indices) == 0)]
    return pairs[_compute_median_distances(sample, pairs) < MAX_TRACE_STEP]


def _compute_median_distances(sample: CoordinateFrames, pairs: Array) -> Array:
    """The median over the frames, so that a clash in an unminimized first frame is not taken for a bond."""
    return np.median(compute_distances(sample.xyz, sample.lattices, pairs), axis=0)


def _label_components(edges: Array, node_count: int) -> Array:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), shape=(node_count, node_count))
    return connected_components(graph, directed=False)[1].astype(np.int64)
