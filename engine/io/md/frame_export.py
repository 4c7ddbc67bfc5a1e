"""Export of a dataset's frames from its original MD files, as PDB or XTC with every atom and whole molecules."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.core.paths import PathLike
from engine.data.dataset import Dataset
from engine.data.demos import get_demo_path
from engine.data.structures import DEMO_STRUCTURE_STRIDE, is_chignolin_demo
from engine.discretization.frame_lists import FrameList
from engine.discretization.structure_frames import select_frames_with_structures
from engine.io.atomic_write import write_atomically
from engine.io.md.fingerprints import get_fingerprints, locate_fingerprinted_file

if TYPE_CHECKING:
    from engine.io.md.structure_files import StructureSource


STRUCTURE_SUFFIXES = (".pdb", ".xtc")
FRAME_SUFFIXES = (*STRUCTURE_SUFFIXES, ".csv")
_MAX_RMSD_FRAME_COUNT = 300  # per group; the search for the central frame is quadratic in it


def write_structures(frames: FrameList, path: PathLike, force: bool = False) -> FrameList:
    """Write the structures of frames, with all atoms and whole molecules. The write is atomic.

    Parameters
    ----------
    frames : FrameList
        Frames of a dataset that was read from MD files, as `list_frames` returns them.
    path : str or path-like
        A `.pdb` or `.xtc` file.
    force : bool, default False
        Whether to replace an existing file.

    Returns
    -------
    FrameList
        The frames in the file, in its order.

    Examples
    --------
    >>> import engine
    >>> frames = engine.list_frames(engine.load("demo:chignolin"), "native")
    >>> engine.write_structures(engine.find_central_frames(frames), "native.pdb")
    <FrameList: 1 frame in 1 group>
    """
    if Path(path).suffix.lower() not in STRUCTURE_SUFFIXES:
        raise InputError(f"`path` must end in {' or '.join(STRUCTURE_SUFFIXES)}, not {str(path)!r}.")
    with write_atomically(path, force) as temporary_path:
        return write_frame_structures(frames, None, temporary_path)


def write_frame_structures(frames: FrameList, count: int | None, path: Path) -> FrameList:
    """Write the structures of at most `count` frames per group to `path`, and return the frames that were written."""
    if (suffix := path.suffix.lower()) not in FRAME_SUFFIXES:
        raise InputError(f"{path}: Frames are written as {', '.join(FRAME_SUFFIXES)}; not as '{suffix}'.")
    written = select_frames_with_structures(frames).limit_groups(count)
    if not len(written.positions):
        raise InputError(f"None of these frames has a structure in {frames.index.dataset.name}.")
    _create_source(written).write_file(path)
    return written


def find_central_frames(frames: FrameList) -> FrameList:
    """Return, for each group, the frame with the least median heavy-atom RMSD to up to 300 others.

    Parameters
    ----------
    frames : FrameList
        Frames of a dataset that was read from MD files.

    Returns
    -------
    FrameList
        The same groups, with one frame each.

    Examples
    --------
    >>> import engine
    >>> engine.find_central_frames(engine.list_frames(engine.load("demo:chignolin"), ["native", "misfolded"]))
    <FrameList: 2 frames in 2 groups>
    """
    compared = select_frames_with_structures(frames).limit_groups(_MAX_RMSD_FRAME_COUNT)
    groups = zip(compared.groups, compared.members, strict=True)
    return replace(
        frames,
        members=tuple(_find_central_frame(FrameList(frames.index, (name,), (members,))) for name, members in groups),
    )


def _find_central_frame(group: FrameList) -> Array:
    if len(group.positions) < 2:
        return group.positions
    return group.positions[[_create_source(group).find_central_index()]]


def _create_source(frames: FrameList) -> StructureSource:
    from engine.io.md.structure_files import StructureSource

    dataset, files = frames.index.dataset, frames.columns["file"]
    topology_path, paths = _locate_source_files(dataset, set(files))
    stored_stride = DEMO_STRUCTURE_STRIDE if is_chignolin_demo(dataset) else 1
    return StructureSource(topology_path, [paths[file] for file in files], frames.columns["frame"], stored_stride)


def _locate_source_files(dataset: Dataset, files: set[str]) -> tuple[Path, dict[str, Path]]:
    """Return the current path of the topology, and that of each of the trajectory `files`."""
    if is_chignolin_demo(dataset):
        trajectory_path = get_demo_path("chignolin-md")
        assert trajectory_path is not None
        return trajectory_path.with_suffix(".pdb"), dict.fromkeys(files, trajectory_path)
    assert dataset.feature_recipe is not None
    fingerprints = get_fingerprints(dataset)
    paths = {file: locate_fingerprinted_file(fingerprints[file]) for file in sorted(files)}
    return locate_fingerprinted_file(dataset.feature_recipe.topology), paths
