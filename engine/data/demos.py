"""The catalog of bundled inputs, which are opened as demo:NAME."""

from importlib.resources import files
from pathlib import Path

from engine.core.errors import InputError

DEMO_PREFIX = "demo:"
DEMOS = {
    "toy": "Nine wells on a line: raise a barrier and watch every mode move",
    "chignolin": "A 10-residue hairpin: 300 ns of dihedrals, in 4 named states or 200 microstates",
    "fs-peptide": "A 21-residue helix that frays and re-forms: 99 ns, in 19 states or 200 microstates",
    "chignolin-md": "Chignolin's atoms, as XTC and PDB: from coordinates to a model",
    "double-well": "Two wells and one barrier",
    "two-paths": "Two routes between two basins",
    "cycle": "A driven ring, with complex modes",
}
_DEMO_FILES = {"chignolin": "chignolin.npz", "fs-peptide": "fs-peptide.npz", "chignolin-md": "chignolin.xtc"}


def get_demo_path(name: str) -> Path | None:
    """Return the data file of a demo, or None for a toy."""
    if name not in DEMOS:
        available = ", ".join(DEMO_PREFIX + demo for demo in DEMOS)
        raise InputError(f"There is no {DEMO_PREFIX}{name}. The demos are {available}.")
    return Path(str(files("demo_data") / _DEMO_FILES[name])) if name in _DEMO_FILES else None
