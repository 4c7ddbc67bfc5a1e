"""Molecular features (backbone dihedrals, contact distances and aligned positions), and the labels that name them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import deduplicate_names, format_count, format_name_list
from engine.core.notes import Note
from engine.molecules.geometry import MolecularGeometry
from engine.molecules.imaging import Imager
from engine.molecules.periodic import unwrap_paths
from engine.molecules.selection import select_atoms
from engine.molecules.topology import import_mdtraj
from engine.molecules.unit_cell import CoordinateFrames

if TYPE_CHECKING:
    from mdtraj.core.topology import Residue


MAX_FEATURE_COUNT = 10_000  # tICA holds matrices of this size squared
_MAX_LISTED_BREAKS = 5


class FeatureSet(ABC):
    """The features of one kind for the selected atoms of one system."""

    default_selection: ClassVar[str]
    requirement: ClassVar[str]  # what a selection needs in order to give a feature
    period: ClassVar[float] = 0.0

    names: tuple[str, ...]
    atom_groups: Array  # the atoms of each dihedral, distance or position, one group per row
    required_bonds: Array  # (bonds, 2): the features are wrong if one of these is split

    @abstractmethod
    def __init__(self, geometry: MolecularGeometry, selected_atoms: Array) -> None: ...

    @abstractmethod
    def compute_features(self, frames: CoordinateFrames) -> Array:
        """Return (frames, features)."""


class Dihedrals(FeatureSet):
    """φ and ψ of each residue whose alpha carbon is selected, where the peptide bond that they span exists."""

    default_selection = "all"
    requirement = "the N, CA and C atoms of bonded amino acids"
    period = 2 * math.pi

    def __init__(self, geometry: MolecularGeometry, selected_atoms: Array) -> None:
        table, selected = geometry.table, set(selected_atoms.tolist())
        backbones = table.backbone_atoms.tolist()
        groups = {}
        for first, second in geometry.connectivity.peptide_links.tolist():
            groups[first, "psi"] = [*backbones[first], backbones[second][0]]
            groups[second, "phi"] = [backbones[first][2], *backbones[second]]
        keys = sorted(key for key, atoms in groups.items() if min(atoms) >= 0 and backbones[key[0]][1] in selected)
        labels = label_residues(geometry)
        self.names = tuple(f"{angle}_{labels[residue]}" for residue, angle in keys)
        self.atom_groups = np.array([groups[key] for key in keys], np.int64).reshape(-1, 4)
        self.required_bonds = np.unique(self.atom_groups[:, [0, 1, 1, 2, 2, 3]].reshape(-1, 2), axis=0)

    def compute_features(self, frames: CoordinateFrames) -> Array:
        xyz, groups = frames.xyz, self.atom_groups
        if frames.lattices is not None:  # one path per dihedral also serves a chain that is bonded to its own image
            xyz, groups = unwrap_paths(xyz, frames.lattices, groups), np.arange(groups.size).reshape(-1, 4)
        return import_mdtraj().compute_dihedrals(import_mdtraj().Trajectory(xyz, None), groups, periodic=False)


class Contacts(FeatureSet):
    """Distances between residues that are more than two links of a chain apart.

    A residue is represented by its alpha carbon if that is selected, and otherwise by each selected heavy atom.
    """

    default_selection = "protein"
    requirement = "at least 2 heavy atoms"

    def __init__(self, geometry: MolecularGeometry, selected_atoms: Array) -> None:
        table = geometry.table
        heavy_atoms = selected_atoms[table.is_heavy[selected_atoms]]
        residues = table.residue_indices[heavy_atoms]
        is_trace = geometry.connectivity.is_protein[residues] & (table.trace_atoms[residues] == heavy_atoms)
        pairs = self._list_atom_pairs(heavy_atoms[is_trace | ~np.isin(residues, residues[is_trace])])
        pairs = pairs[~self._is_neighbor_pair(geometry, table.residue_indices[pairs])]
        if not len(pairs):  # a molecule as short as alanine dipeptide
            pairs = self._list_atom_pairs(heavy_atoms)
        self._imager = Imager(geometry, np.unique(pairs))
        self._local_pairs = np.searchsorted(self._imager.atoms, pairs)
        labels = label_atoms(geometry, self._imager.atoms)
        self.names = tuple(f"{labels[first]}-{labels[second]}" for first, second in pairs.tolist())
        self.atom_groups, self.required_bonds = pairs, self._imager.backbone_bonds

    def compute_features(self, frames: CoordinateFrames) -> Array:
        return self._imager.compute_distances(frames, self._local_pairs)

    @staticmethod
    def _list_atom_pairs(atoms: Array) -> Array:
        _check_feature_count(math.comb(len(atoms), 2), "contacts")
        return atoms[np.column_stack(np.triu_indices(len(atoms), 1))]

    @staticmethod
    def _is_neighbor_pair(geometry: MolecularGeometry, residue_pairs: Array) -> Array:
        """Whether each pair of residues is at most two chain links apart, so that they are always in contact."""
        neighborhoods = {residue: {residue} for residue in np.unique(residue_pairs).tolist()}
        for link in geometry.connectivity.chain_links.tolist():
            for residue in link:
                neighborhoods.get(residue, set()).update(link)
        return np.array([bool(neighborhoods[a] & neighborhoods[b]) for a, b in residue_pairs.tolist()], bool)


class Positions(FeatureSet):
    """Cartesian coordinates after superposition on `reference`."""

    default_selection = "backbone"
    requirement = "at least 3 atoms"

    reference: Array  # (atoms, 3); by default the first frame of the geometry's sample, centered on the origin

    def __init__(self, geometry: MolecularGeometry, selected_atoms: Array) -> None:
        _check_feature_count(3 * len(selected_atoms), "positions")
        self._imager = Imager(geometry, selected_atoms)
        labels = label_atoms(geometry, selected_atoms)
        names = tuple(f"{axis}_{labels[atom]}" for atom in selected_atoms.tolist() for axis in "xyz")
        self.names = names if len(selected_atoms) >= 3 else ()
        self.atom_groups, self.required_bonds = selected_atoms[:, None], self._imager.backbone_bonds
        positions = self._imager.compute_positions(geometry.sample)[0]
        self.reference = (positions - positions.mean(axis=0, dtype=np.float64)).astype(np.float32)

    def compute_features(self, frames: CoordinateFrames) -> Array:
        return superpose_positions(self._imager.compute_positions(frames), self.reference).reshape(len(frames.xyz), -1)


def superpose_positions(positions: Array, reference: Array) -> Array:
    """Return `positions` (frames, atoms, 3), rotated and translated onto `reference` with the least RMSD (Kabsch).

    MDTraj's single-precision solver leaves some frames of a small molecule unrotated.
    """
    centered = positions - (np.ones(len(reference), np.float32) / len(reference) @ positions)[:, None]
    center = reference.mean(axis=0)
    left, _, right = np.linalg.svd(((reference - center).T @ centered).astype(float))
    left[:, :, 2] *= np.sign(np.linalg.det(left @ right))[:, None]  # no reflection
    return centered @ (left @ right).transpose(0, 2, 1).astype(np.float32) + center


FEATURE_SETS: dict[str, type[FeatureSet]] = {"dihedrals": Dihedrals, "contacts": Contacts, "positions": Positions}


DEFAULT_FEATURE_KIND = "dihedrals"


def get_feature_set_type(kind: str) -> type[FeatureSet]:
    if kind not in FEATURE_SETS:
        raise InputError(f"`features` must be one of {', '.join(FEATURE_SETS)}; not '{kind}'.")
    return FEATURE_SETS[kind]


def build_feature_set(geometry: MolecularGeometry, kind: str, selection: str) -> FeatureSet:
    """Return the features of `kind` for the atoms in `selection`. Raise InputError if there are none."""
    feature_set = get_feature_set_type(kind)(geometry, select_atoms(geometry, selection))
    if not feature_set.names:
        alternatives = " or ".join(f'`features="{other}"`' for other in FEATURE_SETS if other != kind)
        raise InputError(
            f"The selection '{selection}' gives no {kind} in {geometry.table.path}: they need "
            f"{feature_set.requirement}. Change `select`, or use {alternatives}."
        )
    return feature_set


def format_chain_break_notes(geometry: MolecularGeometry) -> list[Note]:
    """Return a note on the chain ends and gaps within what the topology declares as one chain, if there are any."""
    is_protein, is_linked = geometry.connectivity.is_protein, geometry.connectivity.is_linked_to_previous
    in_one_chain = np.diff(geometry.table.chain_indices) == 0
    residues = np.flatnonzero(is_protein[:-1] & is_protein[1:] & in_one_chain & ~is_linked[1:])
    if not len(residues):
        return []
    labels = label_residues(geometry)
    listed = format_name_list([labels[residue] for residue in residues], limit=_MAX_LISTED_BREAKS)
    breaks = format_count(len(residues), "chain end or gap", "chain ends or gaps")
    message = (
        f"The protein has {breaks} that {geometry.table.path.name} does not declare, after {listed}. "
        "No dihedral spans one."
    )
    return [Note("undeclared_chain_breaks", message)]


def _check_feature_count(feature_count: int, kind: str) -> None:
    if feature_count > MAX_FEATURE_COUNT:
        raise InputError(
            f"These {kind} would be {feature_count:,} features, and the limit is {MAX_FEATURE_COUNT:,}. "
            "Select fewer atoms with `select`."
        )


def label_residues(geometry: MolecularGeometry) -> list[str]:
    """Return one label per residue, such as Gly7, or Gly7/1 in the second chain."""
    topology = geometry.table.topology
    labels = [_format_residue(residue) for residue in topology.residues]
    suffixed_labels, used_labels = list(labels), set()
    next_chain_index = topology.n_chains
    for residues in _split_at_renumbering(geometry):
        chain_index = residues[0].chain.index
        solute_labels = {labels[each.index] for each in residues if not geometry.table.is_solvent[each.index]}
        if any((chain_index, label) in used_labels for label in solute_labels):  # a chain that is not declared
            chain_index, next_chain_index = next_chain_index, next_chain_index + 1
        used_labels |= {(chain_index, label) for label in solute_labels}
        if chain_index:
            for residue in residues:
                suffixed_labels[residue.index] += f"/{chain_index}"
    return deduplicate_names(suffixed_labels, "@")  # as for residues that differ only in their insertion code


def label_atoms(geometry: MolecularGeometry, atom_indices: Iterable[int]) -> dict[int, str]:
    """Return the label of each atom: Gly7.N, or only the residue's label for an alpha carbon or a backbone bead."""
    table, residue_labels = geometry.table, label_residues(geometry)
    labels: dict[int, str] = {}
    for residue_index in {int(table.residue_indices[index]) for index in atom_indices}:
        atoms = list(table.topology.residue(residue_index).atoms)
        trace_atom = table.trace_atoms[residue_index] if geometry.connectivity.is_protein[residue_index] else -1
        for atom, name in zip(atoms, deduplicate_names([atom.name for atom in atoms], "@"), strict=True):
            labels[atom.index] = residue_labels[residue_index] + ("" if atom.index == trace_atom else f".{name}")
    return labels


def _format_residue(residue: Residue) -> str:
    separator = "_" if residue.name[-1:].isdigit() else ""  # residue 6 of type CYS2 is not Cys26
    return f"{residue.name.capitalize()}{separator}{residue.resSeq}"


def _split_at_renumbering(geometry: MolecularGeometry) -> list[list[Residue]]:
    """Split the residues where a declared chain starts, and where the numbering restarts with no bond."""
    is_linked = geometry.connectivity.is_linked_to_previous
    segments: list[list[Residue]] = []
    for chain in geometry.table.topology.chains:
        previous = None
        for residue in chain.residues:
            if previous is None or (residue.resSeq <= previous.resSeq and not is_linked[residue.index]):
                segments.append([])
            segments[-1].append(residue)
            previous = residue
    return segments
