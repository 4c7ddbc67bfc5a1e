"""Reading of single frames from trajectory files, and writing of them as PDB or XTC with molecules made whole.

Each writer reads its file back, and raises OSError unless the file is complete.
"""

import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.progress import report_progress
from engine.io.md.featurization import load_geometry
from engine.io.md.trajectory_file import FilePool, open_md_file
from engine.molecules.geometry import FrameValidator, MolecularGeometry
from engine.molecules.imaging import Imager
from engine.molecules.structures import build_pdb_topology, find_central_structure, select_rmsd_atoms
from engine.molecules.topology import TopologyTable, import_mdtraj, load_topology
from engine.molecules.unit_cell import CoordinateFrames

_ANGSTROMS_PER_NM = 10


@dataclass(frozen=True, eq=False)
class _Structure:
    frame_index: int  # in the source file
    time: float  # in ps
    frame: CoordinateFrames  # of length 1


@dataclass(frozen=True, eq=False)
class StructureSource:
    """A list of frames in MD trajectory files of one topology."""

    topology_path: Path
    paths: Sequence[Path]  # the file of each frame
    frame_indices: Array
    stored_stride: int  # the files hold every `stored_stride`th frame

    def write_file(self, path: Path) -> None:
        """Write every atom of each frame, as XTC or PDB according to the suffix of `path`."""
        imager = self._system_imager
        structures = (
            replace(saved, frame=replace(saved.frame, xyz=imager.compute_structures(saved.frame)))
            for saved in self._read_structures(imager)
        )
        (_write_xtc if path.suffix.lower() == ".xtc" else _write_pdb)(path, imager.geometry, structures)

    def find_central_index(self) -> int:
        """Return the index in `frame_indices` of the frame with the least median RMSD to the others."""
        geometry = self._system_imager.geometry
        imager = Imager(geometry, select_rmsd_atoms(geometry))
        xyz = np.concatenate([imager.compute_positions(saved.frame) for saved in self._read_structures(imager)])
        return find_central_structure(xyz)

    @cached_property
    def _system_imager(self) -> Imager:
        topology_path, trajectory_path = self.topology_path.resolve(), self.paths[0].resolve()
        table = _load_cached_topology(topology_path, topology_path.stat().st_ctime_ns)
        return _build_cached_imager(table, trajectory_path, trajectory_path.stat().st_ctime_ns)

    def _read_structures(self, imager: Imager) -> Iterator[_Structure]:
        """Yield the frames with their coordinates as saved."""
        table = imager.geometry.table
        for path, rows in groupby(range(len(self.paths)), self.paths.__getitem__):
            with open_md_file(path, table.topology, table.path) as file:
                validator = FrameValidator(table, path, file.read_frames(range(1)), imager.backbone_bonds)
                for row in rows:
                    report_progress("Writing structures", row / len(self.paths))
                    frame_index = int(self.frame_indices[row])
                    stored_index = frame_index // self.stored_stride
                    stored_range = range(stored_index, stored_index + 1)
                    chunk = file.read_frames(stored_range)
                    yield _Structure(frame_index, float(chunk.time[0]), validator.validate_chunk(chunk, stored_range))


@lru_cache(maxsize=1)
def _load_cached_topology(path: Path, _ctime_ns: int) -> TopologyTable:
    """A solvated system's topology takes seconds to parse, and each seed's output file needs it."""
    return load_topology(path)


@lru_cache(maxsize=1)
def _build_cached_imager(table: TopologyTable, trajectory_path: Path, _ctime_ns: int) -> Imager:
    with closing(FilePool(table)) as pool:
        return Imager(load_geometry(pool, trajectory_path), np.arange(table.topology.n_atoms))


def _write_xtc(path: Path, geometry: MolecularGeometry, structures: Iterable[_Structure]) -> None:
    """MDTraj's C writer does not report a failed flush, so a full disk can go unnoticed until the file is read."""
    frame_count = 0
    with import_mdtraj().formats.XTCTrajectoryFile(str(path), "w") as file:
        for structure in structures:
            time, step = np.array([structure.time], np.float32), np.array([structure.frame_index], np.int32)
            try:
                file.write(structure.frame.xyz, time, step, structure.frame.cell_vectors.astype(np.float32))
            except RuntimeError:
                raise _create_incomplete_error() from None
            frame_count += 1
    if _count_xtc_frames(path, geometry) != frame_count:
        raise _create_incomplete_error()


def _write_pdb(path: Path, geometry: MolecularGeometry, structures: Iterable[_Structure]) -> None:
    topology, model_count = build_pdb_topology(geometry), 0
    with import_mdtraj().formats.PDBTrajectoryFile(str(path), "w") as file:
        for model_count, structure in enumerate(structures, 1):
            frame = structure.frame
            cell = (frame.lengths[0] * _ANGSTROMS_PER_NM, frame.angles[0]) if frame.lengths.any() else ()
            file.write(frame.xyz[0] * _ANGSTROMS_PER_NM, topology, model_count, *cell)
    atom_record_count, line = 0, b""
    with path.open("rb") as lines:
        for line in lines:
            atom_record_count += line.startswith(b"ATOM")
    if atom_record_count != model_count * topology.n_atoms or line.replace(b"\r", b"") != b"END\n":
        raise _create_incomplete_error()


def _count_xtc_frames(path: Path, geometry: MolecularGeometry) -> int:
    """Return the number of frames that can be decoded before the first error."""
    frame_count = 0
    with suppress(InputError), open_md_file(path, geometry.table.topology, geometry.table.path) as file:
        stored_count = len(file)
        for index in range(stored_count):
            report_progress("Verifying structures", index / stored_count)
            frame_count += len(file.read_frames(range(index, index + 1)))
    return frame_count


def _create_incomplete_error() -> OSError:
    return OSError(errno.EIO, "the written file is incomplete; the disk may be full")
