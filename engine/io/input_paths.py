"""Expansion of input paths, glob patterns and directories to the files to read, in natural order."""

import glob
import os
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from engine.core.errors import InputError
from engine.core.formatting import format_count, format_name_list
from engine.core.notes import Note
from engine.core.paths import PathLike, get_natural_sort_key, get_suffix
from engine.io.errors import prefix_errors
from engine.io.md.detection import TOPOLOGY_SUFFIXES, TRAJECTORY_SUFFIXES, is_md_trajectory

MODEL_VERSION_KEY = "msmtui_version"  # the member that identifies a model file
MSMBUILDER2_MATRIX_FILE = "tProb.mtx"
ENSPARA_MANIFEST_FILE = "manifest.json"
_DATA_SUFFIX = re.compile(
    r"(\.(np[yz]|txt|data?|[ct]sv|xvg|colvar|dtraj|traj|mtx|h5|hdf5|pyemma|pkl|pickle?|joblib|jl|\d+))?"
)
_DOCUMENT_NAME = re.compile(r"(readme|licen[sc]e|copying|notes|makefile|provenance)(\.[a-z]+)?|\..*", re.IGNORECASE)
_NON_DATA_NAME = re.compile(
    r"readme|licen[sc]e|plumed.*\.dat$|bck\.|(.*[._-])?lengths|hills|kernels|fes[\d_.]|#|.*(~|\.\w+_\d\d\.npy)$",
    re.IGNORECASE,
)
_ANALYSIS_OUTPUT_NAME = re.compile(r"\.xvg(\.gz)?$|colvar", re.IGNORECASE)  # not pooled with the MD files beside it
_LIMITS_NAME = re.compile(r"(.*[._-])?limits(\.(dat|txt))?", re.IGNORECASE)
_EXPORTED_ARRAY_MEMBERS = {"files.npy", "lengths.npy", "trajectory.npy", "frame.npy", "weight.npy"}
_EXPORTED_CSV_HEADERS = ("panel,series,", "state,file,frame,time,")


def list_inputs(sources: Sequence[PathLike], missing_ok: bool = False) -> tuple[list[Path], list[Note]]:
    """Return the files to read, each once, and notes on those that are omitted.

    A directory that another tool saved as one model counts as a file.
    """
    paths, notes = [], []
    for source in sources:
        try:
            for match in _expand_pattern(os.fspath(source)):
                data_paths, other_paths = _list_directory(match)
                paths += data_paths
                notes += describe_omitted_files("non_data_files_omitted", other_paths, f"in {match}, judged by name")
        except InputError:
            if not missing_ok:
                raise
    paths = [path for path in paths if not _LIMITS_NAME.fullmatch(path.name)] or paths
    paths = list({path.absolute(): path for path in paths}.values())
    if len(paths) > 1:
        copies = _find_copies(paths)
        exports = [path for path in paths if path not in copies and _is_export(path)]
        exports = exports if len(exports) + len(copies) < len(paths) else []
        notes += describe_omitted_files("duplicate_files_omitted", list(copies), "with the frames of another input")
        notes += describe_omitted_files("exported_files_omitted", exports, "that msmtui exported")
        paths = [path for path in paths if path not in copies and path not in exports]
    return paths, notes


def describe_omitted_files(code: str, paths: Sequence[Path], reason: str) -> list[Note]:
    """Return a note with `code` that lists `paths`, unless there are none."""
    names = [path.name + ("/" if path.is_dir() else "") for path in paths]
    message = f"Left out {format_count(len(names), 'file')} {reason}: {format_name_list(names)}."
    return [Note(code, message)] if names else []


def is_model_file(path: Path) -> bool:
    """Return whether `save` wrote the file."""
    return f"{MODEL_VERSION_KEY}.npy" in _list_zip_members(path)


def is_md_file(path: Path) -> bool:
    """Return whether the file is an MD trajectory or a topology."""
    with prefix_errors(path):
        return is_topology(path) or is_md_trajectory(path)


def is_topology(path: Path) -> bool:
    return get_suffix(path) in TOPOLOGY_SUFFIXES


def _expand_pattern(source: str) -> list[Path]:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    with prefix_errors(source or "''"):
        if source and path.exists():
            return [path]
        if not re.search(r"[*?[]", source):
            raise InputError("There is no such file or directory.")
        if matches := glob.glob(str(path), recursive=True):  # noqa: PTH207 (Path.glob takes no absolute pattern)
            return [Path(match) for match in sorted(matches, key=get_natural_sort_key)]
        raise InputError("No file matches this pattern.")


def _list_directory(path: Path) -> tuple[list[Path], list[Path]]:
    """Return the data files of a directory, and its other entries except documents, topologies and limits files."""
    with prefix_errors(path):
        if not path.is_dir():
            return [path], []
        for directory in (path, path / "Data"):
            if (directory / MSMBUILDER2_MATRIX_FILE).is_file() or (directory / ENSPARA_MANIFEST_FILE).is_file():
                return [directory], []
        entries = [entry for entry in path.iterdir() if not _DOCUMENT_NAME.fullmatch(entry.name)]
        entries.sort(key=get_natural_sort_key)
        is_data = {entry: _is_data_file(entry) for entry in entries}
        if any(is_data[entry] and get_suffix(entry) in TRAJECTORY_SUFFIXES for entry in entries):
            is_data |= {entry: False for entry in entries if _ANALYSIS_OUTPUT_NAME.search(entry.name)}
        if not any(is_data.values()):
            raise InputError(
                "The directory has no files with the suffix of a data file. Name its files with a pattern, such as"
                f" '{path}/*.out' or '{path}/*/*.npy'."
            )
        others = [
            entry
            for entry in entries
            if not (is_data[entry] or is_topology(entry) or _LIMITS_NAME.fullmatch(entry.name))
        ]
        return [entry for entry in entries if is_data[entry]], others


def _is_data_file(path: Path) -> bool:
    if _NON_DATA_NAME.match(path.name) or not path.is_file():
        return False
    suffix = get_suffix(path)
    return bool(_DATA_SUFFIX.fullmatch(suffix)) or suffix in TRAJECTORY_SUFFIXES or path.name.startswith("COLVAR")


def _find_copies(paths: Sequence[Path]) -> dict[Path, None]:
    """Return links to an earlier path, compressed files beside their original, and TRR files beside their XTC."""
    listed_paths, seen_inodes = set(paths), set()
    copies: dict[Path, None] = {}
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            is_link = status.st_ino and (status.st_dev, status.st_ino) in seen_inodes
            original_suffix = {".gz": "", ".trr": ".xtc"}.get(path.suffix.lower())
            if is_link or (original_suffix is not None and path.with_suffix(original_suffix) in listed_paths):
                copies[path] = None
            seen_inodes.add((status.st_dev, status.st_ino))
    return copies


def _is_export(path: Path) -> bool:
    with suppress(OSError):
        if path.suffix.lower() == ".csv" and path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.readline(100).startswith(_EXPORTED_CSV_HEADERS)
    return path.suffix.lower() == ".npz" and _list_zip_members(path) >= _EXPORTED_ARRAY_MEMBERS


def _list_zip_members(path: Path) -> set[str]:
    """Return the members of a zip file, or nothing for any other path."""
    with suppress(OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return set(archive.namelist())
    return set()
