"""Topology files, and the classification of atoms and residues by name, which needs no coordinates."""

import hashlib
import re
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError, create_missing_extra_error
from engine.core.paths import get_suffix

if TYPE_CHECKING:
    from mdtraj import Topology
    from mdtraj.core.topology import Atom, Residue


AMBER_SUFFIXES = (".prmtop", ".parm7", ".prm7")
# For the other formats MDTraj derives bonds from residue names, which joins residues across chain ends and gaps.
_BONDED_SUFFIXES = (*AMBER_SUFFIXES, ".psf", ".mol2")
_PSF_INSERTION_CODE = re.compile(rb"^( *\d+ +\S+ +)(-?\d+)([A-Za-z])(?= )", re.MULTILINE)
_INSERTION_CODE_FACTOR = 10**9
MAX_TRACE_STEP = 0.5  # nm; consecutive alpha carbons are 0.38 nm apart
_TRACE_NAMES = ("BB", "BAS", "CA")  # Martini 3 puts a virtual site named CA beside each BB
_AMINO_ACID_NAME = re.compile("ALA|ARG|AS[NP]|CYS|GL[NUY]|HIS|ILE|LEU|LYS|MET|PHE|PRO|SER|THR|TRP|TYR|VAL")
_HYDROGEN_NAME = re.compile(r"\d*H")
_CALCIUM_NAME = re.compile(r"(CAL?|C0|ION)[\d+]*", re.IGNORECASE)
_SALT_NAME = re.compile(r"(LI|NA|K|RB|CS|F|CL|BR|SOD|POT|CLA|LIT|CES|ION)[+-]?", re.IGNORECASE)
_WATER_NAME = re.compile(r"[PST]?W|WF|SPCE?|OPC3?|TIP\dP?|T\dP|TP\d|SWM\d")


@dataclass(frozen=True, eq=False)
class TopologyTable:
    """An MDTraj topology, with arrays that index it. An atom that a residue lacks has the index -1."""

    path: Path
    digest: str  # of the file's content
    topology: Topology
    declared_bonds: Array | None  # (bonds, 2); None if the file lists no bonds
    residue_indices: Array  # per atom
    is_heavy: Array  # per atom: neither a hydrogen nor a virtual site
    backbone_atoms: Array  # (residues, 3): the atoms named N, CA and C
    trace_atoms: Array  # per residue: the alpha carbon, or the backbone bead of a coarse-grained model
    has_protein_name: Array  # per residue: a standard amino acid, or one that MDTraj knows and that has a trace atom
    is_solvent: Array  # per residue: water or a monovalent ion

    @property
    def has_backbone(self) -> Array:
        return (self.backbone_atoms >= 0).all(axis=1)

    @property
    def chain_indices(self) -> Array:
        """Per residue: its chain as the file declares it."""
        return np.array([residue.chain.index for residue in self.topology.residues])

    @property
    def is_coarse_grained(self) -> bool:
        return bool((self.trace_atoms >= 0).any() and not self.has_backbone.any())


def import_mdtraj() -> ModuleType:
    """Return the optional MDTraj package, which is slow to import. Raise InputError if it is not installed."""
    try:
        import mdtraj as module
    except ImportError:
        raise create_missing_extra_error("Reading molecular dynamics files", "MDTraj", "md") from None
    return module


def load_topology(path: Path) -> TopologyTable:
    topology = _parse_topology(path)
    if get_suffix(path) in AMBER_SUFFIXES:
        for residue in topology.residues:
            residue.resSeq = residue.index + 1  # MDTraj numbers them from 0
    declared_bonds = None
    if get_suffix(path) in _BONDED_SUFFIXES and topology.n_bonds:
        declared_bonds = np.array([(first.index, second.index) for first, second in topology.bonds])
    residue_indices, is_heavy = np.empty(topology.n_atoms, np.int64), np.zeros(topology.n_atoms, bool)
    backbone_atoms, trace_atoms = np.full((topology.n_residues, 3), -1), np.full(topology.n_residues, -1)
    is_solvent = np.zeros(topology.n_residues, bool)
    for residue in topology.residues:
        atoms = list(residue.atoms)
        heavy_atoms = _select_heavy_atoms(atoms)
        for atom in atoms:
            residue_indices[atom.index] = residue.index
        for atom in heavy_atoms:
            is_heavy[atom.index] = True
        if _is_solvent(residue, heavy_atoms):
            is_solvent[residue.index] = True
        elif not (len(atoms) == 1 and _CALCIUM_NAME.fullmatch(residue.name)):
            indices = {atom.name: atom.index for atom in reversed(atoms)}
            backbone_atoms[residue.index] = [indices.get(name, -1) for name in ("N", "CA", "C")]
            is_single_bead = len(atoms) == 1 and _AMINO_ACID_NAME.fullmatch(residue.name)
            candidates = (indices[name] for name in _TRACE_NAMES if name in indices)
            trace_atoms[residue.index] = next(candidates, atoms[0].index if is_single_bead else -1)
    has_protein_name = np.array(
        [
            bool(_AMINO_ACID_NAME.fullmatch(residue.name)) or (residue.is_protein and trace_atoms[residue.index] >= 0)
            for residue in topology.residues
        ],
        bool,
    )
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return TopologyTable(
        path,
        digest,
        topology,
        declared_bonds,
        residue_indices,
        is_heavy,
        backbone_atoms,
        trace_atoms,
        has_protein_name,
        is_solvent,
    )


def _parse_topology(path: Path) -> Topology:
    if not path.is_file():
        raise InputError(f"The topology {path} does not exist.")
    if path.suffix.lower() == ".tpr":
        raise InputError(
            f"The topology {path} is a GROMACS run input, which is not supported. Set `topology` to its .gro file."
        )
    library = import_mdtraj()
    try:
        with warnings.catch_warnings(action="ignore"):
            return _parse_psf(path) if path.suffix == ".psf" else library.load_topology(str(path))
    except Exception as error:  # MDTraj's parsers raise exceptions of every type, plain Exception included
        raise InputError(f"{path} cannot be read as a topology (MDTraj: {str(error).strip().rstrip('.')}).") from None


def _parse_psf(path: Path) -> Topology:
    """MDTraj rejects residue numbers with insertion codes, such as 52A, so it parses a copy with them encoded."""

    def encode_number(match: re.Match[bytes]) -> bytes:
        return match[1] + b"%d" % (int(match[2]) + _INSERTION_CODE_FACTOR * ord(match[3]))

    content, code_count = _PSF_INSERTION_CODE.subn(encode_number, path.read_bytes())
    if not code_count:
        return import_mdtraj().load_topology(str(path))
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory, path.name)
        copy.write_bytes(content)
        topology = import_mdtraj().load_topology(str(copy))
    for residue in topology.residues:
        residue.resSeq -= _INSERTION_CODE_FACTOR * round(residue.resSeq / _INSERTION_CODE_FACTOR)
    return topology


def _select_heavy_atoms(atoms: list[Atom]) -> list[Atom]:
    """MDTraj guesses elements: a repartitioned hydrogen can be helium, and a coarse-grained bead a virtual site."""
    non_hydrogens = [
        atom
        for atom in atoms
        if not (atom.element.number == 1 or (atom.element.number <= 2 and _HYDROGEN_NAME.match(atom.name)))
    ]
    return (
        non_hydrogens if len(non_hydrogens) == len(atoms) else [atom for atom in non_hydrogens if atom.element.number]
    )


def _is_solvent(residue: Residue, heavy_atoms: list[Atom]) -> bool:
    if residue.is_water or _WATER_NAME.fullmatch(residue.name):
        return True
    if len(heavy_atoms) != 1:
        return False
    return bool(_SALT_NAME.fullmatch(residue.name)) or (heavy_atoms[0].name.startswith("O") and residue.n_atoms >= 3)
