"""msmhelper's limits file, which lists the lengths of concatenated trajectories."""

from pathlib import Path

from engine.core.notes import Note, Severity
from engine.core.paths import PathLike
from engine.data.dataset import Dataset, get_trajectory_lengths
from engine.io.errors import prefix_errors
from engine.io.inference.trajectories import get_integer_column, split_by_lengths
from engine.io.readers import read_path
from engine.io.request import ReadRequest

_GENERIC_NAMES = ("limits", "limits.dat", "limits.txt")


def apply_limits_file(dataset: Dataset, path: Path, limits: PathLike | None) -> Dataset:
    """Split the trajectory of the file `path` by the file `limits`, or else by a limits file beside `path`."""
    lengths = get_trajectory_lengths(dataset)
    if limits is None and (len(lengths) != 1 or dataset.model):
        return dataset
    limits_path = Path(limits) if limits else _find_limits_file(path)
    if limits_path is None:
        return dataset
    with prefix_errors(f"Limits file {limits_path}"):
        run_lengths = get_integer_column(read_path(limits_path, ReadRequest("states")))
        # A file with a generic name may belong to another trajectory in the directory.
        if limits is None and limits_path.name in _GENERIC_NAMES and run_lengths.sum() != lengths[0]:
            message = f"The file {limits_path.name} was not applied to trajectories whose length is not its sum."
            return dataset.with_notes(Note("limits_file_ignored", message, Severity.WARNING))
        dataset = split_by_lengths(dataset, run_lengths)
    message = f"Split into {len(dataset.origins):,} trajectories by the lengths in {limits_path.name}."
    return dataset.with_notes(Note("limits_file_applied", message))


def _find_limits_file(path: Path) -> Path | None:
    specific_names = [f"{path.name}.limits", f"{path.stem}.limits", *(f"{path.stem}_{name}" for name in _GENERIC_NAMES)]
    candidates = (path.parent / name for name in (*specific_names, *_GENERIC_NAMES) if name != path.name)
    return next(filter(Path.is_file, candidates), None)
