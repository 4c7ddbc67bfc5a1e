"""Atom selection in MDTraj's language, with `protein`, `backbone` and `sidechain` derived from bonds, not names."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.formatting import append_omitted_count, format_count
from engine.core.notes import Note
from engine.molecules.geometry import MolecularGeometry
from engine.molecules.topology import import_mdtraj

if TYPE_CHECKING:
    from mdtraj.core.topology import Atom

_BACKBONE_NAMES = ("N", "CA", "C", "O")
_MAX_LISTED_NAMES = 8


@dataclass(frozen=True)
class _Proxy:
    """An MDTraj atom or residue with some attributes replaced."""

    target: Any
    overrides: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        return self.overrides[name] if name in self.overrides else getattr(self.target, name)


def select_atoms(geometry: MolecularGeometry, selection: str) -> Array:
    """Return the sorted indices of the selected atoms; at least one."""
    table = geometry.table
    is_protein = geometry.connectivity.is_protein.tolist()
    try:
        predicate = import_mdtraj().core.selection.parse_selection(selection).expr
        indices = [
            atom.index
            for residue in table.topology.residues
            for atom in residue.atoms
            if predicate(_classify_atom(geometry, atom) if is_protein[residue.index] or residue.is_protein else atom)
        ]
    except Exception:  # the selection is compiled to Python and run, so it can raise any exception
        raise InputError(
            f"`select` is '{selection}', which is not a selection that MDTraj can apply to {table.path}. "
            "Examples: 'protein', 'resSeq 2 to 9', 'name CA'."
        ) from None
    if not indices:
        raise InputError(f"The selection '{selection}' matches no atom of {table.path}. Change `select`.")
    return np.sort(indices)


def format_omission_notes(geometry: MolecularGeometry, used_atoms: Array) -> list[Note]:
    """Return a note that names the solute residues with no atom in `used_atoms`, if there are any."""
    table, is_protein = geometry.table, geometry.connectivity.is_protein
    is_omitted = ~table.is_solvent
    is_omitted[table.residue_indices[used_atoms]] = False
    if not is_omitted.any():
        return []
    names = Counter(table.topology.residue(index).name for index in np.flatnonzero(is_omitted & ~is_protein))
    items = [f"{count:,} {name}" for name, count in names.most_common(_MAX_LISTED_NAMES)]
    if protein_count := np.count_nonzero(is_omitted & is_protein):
        items.insert(0, f"{protein_count:,} of {format_count(int(is_protein.sum()), 'protein residue')}")
    listing = append_omitted_count(", ".join(items), sum(count for _, count in names.most_common()[_MAX_LISTED_NAMES:]))
    omitted_count, solute_count = (int(mask[table.residue_indices].sum()) for mask in (is_omitted, ~table.is_solvent))
    message = (
        f"The features leave out {listing} ({omitted_count:,} of {format_count(solute_count, 'solute atom')}). "
        "`select` and `features` decide what they cover."
    )
    return [Note("residues_omitted", message)]


def _classify_atom(geometry: MolecularGeometry, atom: Atom) -> _Proxy:
    index = atom.residue.index
    is_protein = bool(geometry.connectivity.is_protein[index])
    is_backbone = is_protein and (atom.name in _BACKBONE_NAMES or atom.index == geometry.table.trace_atoms[index])
    is_sidechain = is_protein and not is_backbone and atom.name not in ("H", "HA")
    residue = _Proxy(atom.residue, {"is_protein": is_protein})
    return _Proxy(atom, {"residue": residue, "is_backbone": is_backbone, "is_sidechain": is_sidechain})
