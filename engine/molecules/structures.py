"""Operations on exported structures: the topology of a PDB file, and the most central structure of a set."""

from typing import TYPE_CHECKING

import numpy as np

from engine.core.arrays import Array
from engine.molecules.geometry import MolecularGeometry
from engine.molecules.topology import import_mdtraj

if TYPE_CHECKING:
    from mdtraj import Topology


def select_rmsd_atoms(geometry: MolecularGeometry) -> Array:
    """Return the heavy atoms of the protein; without one, of the solute; without any, all atoms."""
    table = geometry.table
    for residue_mask in (geometry.connectivity.is_protein, ~table.is_solvent):
        if len(atoms := np.flatnonzero(table.is_heavy & residue_mask[table.residue_indices])):
            return atoms
    return np.arange(len(table.is_heavy))


def find_central_structure(xyz: Array) -> int:
    """Return the index in `xyz` (frames, atoms, 3) of the frame with the least median RMSD to all frames.

    The frame with the least mean RMSD could lie between two basins.
    """
    mdtraj = import_mdtraj()
    structures = mdtraj.Trajectory(xyz, None)
    rmsds = [mdtraj.rmsd(structures, structures, index, parallel=False) for index in range(len(xyz))]
    return int(np.median(rmsds, axis=1).argmin())


def build_pdb_topology(geometry: MolecularGeometry) -> Topology:
    """Return a copy with the real bonds between residues, and with a chain per protein chain if none is declared.

    Without the TER record that ends a chain, a program that reads the PDB file bonds the chain to the next one.
    """
    table, connectivity = geometry.table, geometry.connectivity
    is_protein = connectivity.is_protein
    starts_chain = (is_protein | np.roll(is_protein, 1)) & ~connectivity.is_linked_to_previous
    topology, atoms = import_mdtraj().Topology(), {}
    for source_chain in table.topology.chains:
        chain = None
        for source in source_chain.residues:
            if chain is None or (starts_chain[source.index] and not (source_chain.chain_id or "").strip()):
                chain = topology.add_chain(source_chain.chain_id)
            residue = topology.add_residue(source.name, chain, source.resSeq, source.segment_id)
            for atom in source.atoms:  # with no serial numbers: MDTraj's CONECT records assume consecutive ones
                atoms[atom.index] = topology.add_atom(atom.name, atom.element, residue, None, atom.formal_charge)
    bonds = [(first.index, second.index) for first, second in table.topology.bonds if first.residue is second.residue]
    for first_index, second_index in [*bonds, *connectivity.residue_bonds.tolist()]:
        topology.add_bond(atoms[first_index], atoms[second_index])
    return topology
