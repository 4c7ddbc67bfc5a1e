"""Traversal of an HDF5 file that follows soft links, and external links within its directory."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py

from engine.core.errors import InputError
from engine.core.formatting import format_name_list
from engine.core.notes import Note
from engine.io.limits import check_byte_count, check_nesting_depth


def check_stored_inside(dataset: Any, name: str) -> None:
    """Raise InputError if reading the dataset would read files at paths that it names."""
    if dataset.external or dataset.is_virtual:
        raise InputError(f"The array {name} is stored in other files, which are not followed.")


class Hdf5LinkResolver(ExitStack):
    """Opens the file at `path`, and the files that it links to if they are in its directory or below."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._directory = path.resolve().parent
        self._files: dict[Path, Any] = {}
        self._path = path.resolve()

    def open_root(self) -> Any:
        return self._open_file(self._path)

    def collect_datasets(self) -> tuple[dict[str, Any], list[Note]]:
        """Return each dataset once, under its shallowest name, and notes on the links. Check their total size."""
        datasets, aliases = {}, []
        queue = [("", self.open_root(), self._path)]
        visited = {self.open_root()["/"].id}
        for prefix, group, path in queue:
            check_nesting_depth(prefix.count("/"))
            for key in group:
                name = prefix + key
                item, item_path = self._resolve_link(group, key, path, name)
                if item.id in visited:
                    aliases.append(name)
                    continue
                visited.add(item.id)
                if isinstance(item, h5py.Group):
                    queue.append((f"{name}/", item, item_path))
                elif isinstance(item, h5py.Dataset) and item.shape is not None:
                    check_stored_inside(item, name)
                    datasets[name] = item
        check_byte_count(sum(dataset.nbytes for dataset in datasets.values()))
        notes = []
        if linked_names := [path.name for path in self._files if path != self._path]:
            message = f"Its external links were followed to {format_name_list(linked_names, limit=8)}."
            notes.append(Note("external_links_followed", message))
        if aliases:
            message = f"These are second names of data that was read once: {format_name_list(aliases, limit=8)}."
            notes.append(Note("duplicate_links_omitted", message))
        return datasets, notes

    def _open_file(self, path: Path) -> Any:
        if path not in self._files:
            # Given a name, HDF5 takes locks, which fail on many cluster file systems or clash with the caller's own.
            self._files[path] = self.enter_context(h5py.File(self.enter_context(path.open("rb")), "r"))
        return self._files[path]

    def _resolve_link(self, group: Any, key: str, path: Path, name: str, depth: int = 0) -> tuple[Any, Path]:
        """Return the target of `group[key]` and its file. HDF5 cannot follow links out of a Python stream."""
        check_nesting_depth(depth)
        link = group.get(key, getlink=True) if isinstance(group, h5py.Group) else None
        if link is None:
            raise InputError(f"The link {name} points to an object that does not exist.")
        if isinstance(link, h5py.HardLink):
            return group[key], path
        if isinstance(link, h5py.ExternalLink):
            path = (path.parent / link.filename).resolve()
            if not path.is_relative_to(self._directory) or not path.is_file():
                raise InputError(
                    f"The link {name} points to {link.filename}, which is not a file in the same directory or below."
                    " Open the linked files directly."
                )
        if isinstance(link, h5py.ExternalLink) or link.path.startswith("/"):
            group = self._open_file(path)["/"]
        for component in link.path.split("/"):
            if component not in ("", "."):
                group, path = self._resolve_link(group, component, path, name, depth + 1)
        return group, path
