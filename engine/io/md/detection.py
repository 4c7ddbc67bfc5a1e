"""Detection of trajectory formats by suffix and content, with conversion advice for the unsupported formats.

This module is on the start-up path.
"""

import re
import zlib
from importlib import import_module
from io import BufferedIOBase
from pathlib import Path

TOPOLOGY_SUFFIXES = (".pdb", ".gro", ".prmtop", ".parm7", ".psf", ".cif", ".mol2")
TRAJECTORY_SUFFIXES = (".xtc", ".trr", ".dcd", ".nc", ".ncdf", ".netcdf", ".mdcrd")
# Other kinds of file use these too, so `is_md_trajectory` decides from the content.
AMBIGUOUS_SUFFIXES = (".crd", ".trj", ".x", ".h5", ".hdf5")
UNSUPPORTED_FORMATS = {
    ".tng": "GROMACS TNG",
    ".lammpstrj": "LAMMPS dump",
    ".lammpsdump": "LAMMPS dump",
    ".xyz": "XYZ",
    ".arc": "Tinker archive",
    ".gsd": "HOOMD GSD",
    ".dtr": "Desmond DTR",
    ".h5md": "H5MD",
    ".rst7": "Amber restart",
    ".restrt": "Amber restart",
    ".inpcrd": "Amber restart",
    ".ncrst": "Amber restart",
}

_PREFIX_SIZE = 1024
_COMPRESSION_MODULES = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_SIGNATURES = {
    "XTC": rb"\0\0\x07\xcb",
    "64-bit XTC": rb"\0\0\x07\xe7",
    "TRR": rb"\0\0\x07\xc9\0\0\0\x0d\0\0\0\x0cGMX_trn_file",
    "DCD": rb"(T\0{3}|\0{3}T|T\0{7}|\0{7}T)(CORD|VELD)",
    "NetCDF": rb"CDF[\x01\x02\x05]",
    "HDF5": rb"\x89HDF\r\n\x1a\n",
    "GROMACS TNG": rb"(?s:.{40})GENERAL INFO\0",
    "LAMMPS dump": rb"ITEM: (TIME|UNITS)",
}
# A numeric table can match these, so they apply only to files with the suffix of a trajectory.
_TEXT_SIGNATURES = {
    "Amber mdcrd": rb".*\n((REMD|HREMD|RXSGLD).*\n)?([ \d-]{4}\.\d{3}){10}\r?\n",
    "Amber restart": rb".*\n *\d+( +\S+){0,2} *\r?\n([ \d-]{4}\.\d{7}){3}",
    "multi-model PDB": rb"(.*\n)*(MODEL |ATOM  |CRYST1) ",
    "CHARMM coordinate": rb"(\*.*\n)+ *\d+( +EXT)? *\r?\n",
}
_MDANALYSIS_CONVERSION = (
    "Convert it with MDAnalysis: Universe('top.pdb', 'FILE'{}).atoms.write('out.dcd', frames='all')."
)
_SINGLE_FRAME_ADVICE = "The format holds one frame; give the trajectory of the run instead."
_UNSUPPORTED_FORMAT_ADVICE = {
    "GROMACS TNG": "Convert it with: gmx trjconv -f FILE -o out.xtc",
    "64-bit XTC": "Write only the solute with: gmx trjconv -f FILE -s topol.tpr -o out.xtc",
    "LAMMPS dump": _MDANALYSIS_CONVERSION.format(", format='LAMMPSDUMP'"),
    "Desmond DTR": "Convert it with MDTraj: load('FILE', top='top.pdb').save('out.xtc').",
    "Amber restart": _SINGLE_FRAME_ADVICE,
    "CHARMM coordinate": _SINGLE_FRAME_ADVICE,
}


def is_md_trajectory(path: Path) -> bool:
    """Return whether `path` belongs to `open_md_file`, which reads it or rejects it with the name of its format."""
    if _get_format_suffix(path) in (*TRAJECTORY_SUFFIXES, *UNSUPPORTED_FORMATS):
        return True
    if not path.is_file():  # a pipe can be read only once
        return False
    format_name = detect_md_format(path)
    return _has_trajectory_convention(path) if format_name == "HDF5" else format_name is not None


def detect_md_format(path: Path) -> str | None:
    """Return the name of the format of the decompressed content, or None if it is not recognized."""
    suffix = _get_format_suffix(path)
    if suffix in UNSUPPORTED_FORMATS:
        return UNSUPPORTED_FORMATS[suffix]
    prefix = _read_prefix(path)
    signatures = _SIGNATURES | (_TEXT_SIGNATURES if suffix in TRAJECTORY_SUFFIXES + AMBIGUOUS_SUFFIXES else {})
    return next((name for name, signature in signatures.items() if re.match(signature, prefix)), None)


def describe_unsupported_format(format_name: str) -> str:
    advice = _UNSUPPORTED_FORMAT_ADVICE.get(format_name, _MDANALYSIS_CONVERSION.format(""))
    return f"The file is in {format_name} format, which is not supported. {advice}"


def open_decompressed(path: Path) -> BufferedIOBase | None:
    """Return a stream of the decompressed content, or None if the file is not compressed."""
    with path.open("rb") as stream:
        prefix = stream.read(8)
    for signature, module_name in _COMPRESSION_MODULES.items():
        if prefix.startswith(signature):
            return import_module(module_name).open(path)
    return None


def _read_prefix(path: Path) -> bytes:
    from lzma import LZMAError

    with open_decompressed(path) or path.open("rb") as stream:
        try:
            return stream.read(_PREFIX_SIZE)
        except EOFError, OSError, LZMAError, zlib.error:
            return b""


def _get_format_suffix(path: Path) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path.name.lower())).suffix


def _has_trajectory_convention(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path, locking=False) as file:
            conventions = file.attrs.get("conventions", file.attrs.get("Conventions"))
    except OSError:
        return False
    return bool(re.search("Pande|AMBER", str(conventions)))
