"""Synthetic molecular systems with known geometry. Coordinates are in nm, with shape (frames, atoms, 3)."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from engine.io.md.reader import MdOptions, read_md_trajectories

mdtraj = pytest.importorskip("mdtraj")

BACKBONE = ("N", "CA", "C", "O")
WATER = ("HOH", ("O", "H1", "H2", "MW"))
LIGAND = ("LIG", ("C1", "C2", "C3", "C4", "C5"))


def append_atom(first, second, third, bond_length, angle_degrees, torsion_degrees):
    axis = (third - second) / np.linalg.norm(third - second, axis=1)[:, None]
    normal = np.cross(second - first, axis)
    normal /= np.linalg.norm(normal, axis=1)[:, None]
    angle, torsion = np.radians(angle_degrees), np.radians(torsion_degrees)[:, None]
    radial = np.cos(torsion) * np.cross(normal, axis) + np.sin(torsion) * normal
    return third + bond_length * (np.sin(angle) * radial - np.cos(angle) * axis)


def build_backbone(phi, psi):
    """Return N, CA, C and O for the angles (frames, residues) in degrees, centered, with the chain's ends along x."""
    frame_count, residue_count = phi.shape
    n, ca, c = (np.tile(xyz, (frame_count, 1)) for xyz in ([0, 0, 0.0], [0.146, 0, 0], [0.201, 0.142, 0]))
    atoms = []
    for index in range(residue_count):
        atoms += [n, ca, c, append_atom(n, ca, c, 0.123, 121, psi[:, index] + 180)]
        next_n = append_atom(n, ca, c, 0.133, 116, psi[:, index])
        next_ca = append_atom(ca, c, next_n, 0.146, 122, np.full(frame_count, 180.0))
        n, ca, c = next_n, next_ca, append_atom(c, next_n, next_ca, 0.152, 111, phi[:, (index + 1) % residue_count])
    xyz = np.stack(atoms, axis=1)
    rotation = Rotation.align_vectors([[1, 0, 0]], [xyz[0, -2] - xyz[0, 0]])[0]
    return (xyz - xyz.mean(axis=1, keepdims=True)) @ rotation.as_matrix().T


def sample_strand_angles(frame_count, residue_count, seed=0):
    rng = np.random.default_rng(seed)
    return [mean + 2 * rng.standard_normal((frame_count, residue_count)) for mean in (-120, 135)]


def build_strand(frame_count, residue_count, seed=0):
    """Return an extended peptide, 0.34 nm long per residue."""
    return build_backbone(*sample_strand_angles(frame_count, residue_count, seed))


def build_ligand(centers):
    """Return the atoms of LIGAND around `centers` (frames, 3)."""
    return np.asarray(centers)[:, None] + [[0.13 * index, 0, 0.07 * (index % 2)] for index in range(-2, 3)]


def build_waters(centers):
    """Return the atoms of WATER around `centers` (frames, molecules, 3)."""
    sites = np.array([[0, 0, 0], [0.076, 0.059, 0], [-0.076, 0.059, 0], [0, 0.015, 0]])
    return (centers[:, :, None] + sites).reshape(len(centers), -1, 3)


def rotate_frames(xyz, seed=0):
    return np.einsum("fij,faj->fai", Rotation.random(len(xyz), rng=seed).as_matrix(), xyz)


def build_topology(*chains, restart_numbering=False):
    """Each chain lists residues: a name for an amino acid's backbone, or a name with its atom names."""
    topology = mdtraj.Topology()
    for residues in chains:
        chain = topology.add_chain()
        for index, entry in enumerate(residues):
            name, atom_names = (entry, BACKBONE) if isinstance(entry, str) else entry
            residue = topology.add_residue(name, chain, (index if restart_numbering else topology.n_residues) + 1)
            for atom_name in atom_names:
                element = mdtraj.element.get_by_symbol(atom_name[0]) if atom_name[0] in "HCNOS" else None
                topology.add_atom(atom_name, element, residue, topology.n_atoms + 1)
    return topology


def build_cells(frame_count, lengths, angles=(90, 90, 90), fluctuation=0.0):
    """Return cell vectors (frames, 3, 3) whose size changes between frames by the relative `fluctuation`."""
    vectors = mdtraj.utils.lengths_and_angles_to_box_vectors(*np.broadcast_to(lengths, 3).astype(float), *angles)
    return np.array(vectors) * (1 + fluctuation * np.sin(np.arange(frame_count)))[:, None, None]


def wrap_atoms(xyz, cells):
    return (xyz @ np.linalg.inv(cells) % 1) @ cells


def search_minimum_distances(vectors, cell, extent=3):
    """Return the length of the shortest image of each of `vectors` (..., 3), by exhaustive search."""
    centered = vectors - np.rint(vectors @ np.linalg.inv(cell)) @ cell
    translations = np.array(list(product(range(-extent, extent + 1), repeat=3))) @ cell
    return np.linalg.norm(centered[..., None, :] + translations, axis=-1).min(axis=-1)


def measure_distances(xyz, first, second):
    return np.linalg.norm(xyz[:, first] - xyz[:, second], axis=-1)


def write_trajectory(path, xyz, topology, cells=None):
    trajectory = mdtraj.Trajectory(xyz, topology, 10.0 * np.arange(len(xyz)))
    trajectory.unitcell_vectors = cells
    trajectory.save(str(path))
    return Path(path)


def write_topology(path, topology, bonds=()):
    """Write the topology with every coordinate at zero. Only prmtop and PSF files get `bonds`."""
    path, atoms = Path(path), list(topology.atoms)
    if path.suffix == ".prmtop":
        sections = {
            "POINTERS": ("10I8", [f"{len(atoms):8d}"]),
            "ATOM_NAME": ("20a4", [f"{atom.name:4}" for atom in atoms]),
            "RESIDUE_LABEL": ("20a4", [f"{residue.name:4}" for residue in topology.residues]),
            "RESIDUE_POINTER": ("10I8", [f"{residue.atom(0).index + 1:8d}" for residue in topology.residues]),
            "BONDS_INC_HYDROGEN": ("10I8", []),
            "BONDS_WITHOUT_HYDROGEN": ("10I8", [f"{3 * first:8d}{3 * second:8d}{1:8d}" for first, second in bonds]),
        }
        lines = [f"%FLAG {flag}\n%FORMAT({form})\n" + "\n".join(values) for flag, (form, values) in sections.items()]
        path.write_text("\n".join(lines) + "\n")
    elif path.suffix == ".psf":
        lines = ["PSF", "", "       1 !NTITLE", " REMARKS test", "", f"{len(atoms):8d} !NATOM"]
        for atom in atoms:
            residue = atom.residue
            lines.append(
                f"{atom.index + 1:8d} A {residue.resSeq} {residue.name} {atom.name} X 0.0 {atom.element.mass} 0"
            )
        lines += ["", f"{len(bonds):8d} !NBOND: bonds", *(f"{first + 1:8d}{second + 1:8d}" for first, second in bonds)]
        path.write_text("\n".join(lines) + "\n\n")
    else:
        write_trajectory(path, np.zeros((1, len(atoms), 3)), topology)
    return path


def list_bonds(topology):
    """Return the bonds of the peptides, LIGAND and WATER in `topology`. The virtual site has none."""
    bonds = []
    for chain in topology.chains:
        previous_carbon = None
        for residue in chain.residues:
            start, names = residue.atom(0).index, tuple(atom.name for atom in residue.atoms)
            if names == WATER[1]:
                bonds += [(start, start + 1), (start, start + 2)]
            else:
                bonds += [(start + offset, start + offset + 1) for offset in range(len(names) - 1)]
            if names == BACKBONE and previous_carbon is not None:
                bonds.append((previous_carbon, start))
            previous_carbon = start + 2 if names == BACKBONE else None
    return bonds


def read_system(xyz, topology, cells=None, top="top.gro", bonds=None, **options):
    """Write the system to the working directory, and return its dataset."""
    write_topology(top, topology, list_bonds(topology) if bonds is None else bonds)
    return read_md_trajectories([write_trajectory("run.trr", xyz, topology, cells)], MdOptions(top, **options))


def get_columns(dataset):
    """Return the values of each feature by name."""
    assert len(set(dataset.features.names)) == len(dataset.features.names)
    return dict(zip(dataset.features.names, dataset.features.arrays[0].T, strict=True))
