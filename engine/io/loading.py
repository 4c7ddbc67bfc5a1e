"""The entry points that convert files, directories, demos and in-memory objects to a dataset."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, SupportsIndex

from engine.core.arguments import require_integer
from engine.core.errors import InputError
from engine.core.formatting import append_omitted_count, format_name_list
from engine.core.notes import Note
from engine.core.paths import PathLike, require_path
from engine.core.progress import report_progress
from engine.core.units import Duration, to_frame_time
from engine.data.dataset import Dataset, get_trajectory_lengths
from engine.data.demos import DEMO_PREFIX, get_demo_path
from engine.data.frame_selection import describe_skipped_runs, subsample_dataset, with_frame_time
from engine.io.errors import prefix_errors
from engine.io.imported_models import build_model_dataset
from engine.io.inference.column_headings import split_names
from engine.io.inference.periods import parse_periodic, resolve_periods
from engine.io.inference.trajectories import check_finite_features, describe_unassigned_frames, select_features
from engine.io.input_paths import describe_omitted_files, is_md_file, is_model_file, is_topology, list_inputs
from engine.io.msmhelper import apply_limits_file
from engine.io.python_objects import read_python_object
from engine.io.readers import read_path
from engine.io.request import ReadRequest, to_name
from engine.io.runs.duplicates import drop_derived_models, remove_duplicate_trajectories, trim_overlaps
from engine.io.runs.multipart import assemble_runs
from engine.io.runs.pooling import pool_datasets, with_source
from engine.models.counts import Counts
from engine.models.markov_model import MarkovModel

_MAX_RESIDENT_BYTES = 1 << 27  # of states in memory; further .npy files are memory-mapped from _MIN_MAPPED_BYTES
_MIN_MAPPED_BYTES = 1 << 16
_MD_FILES = "molecular dynamics trajectories"
_PARAMETER_SCOPES = {
    "kind": "arrays and tables",
    "model": "files that hold several models",
    "limits": "a file that holds one array or table of frames",
    "columns": "tables and arrays of features",
    "periodic": "tables and arrays of features",
    "topology": _MD_FILES,
    "select": f"{_MD_FILES}; `columns` chooses the columns of a table",
    "features": f"{_MD_FILES}; `columns` chooses the columns of a table",
}


def load(
    paths: PathLike | Sequence[PathLike],
    *,
    kind: Literal["transitions", "counts", "states", "features"] | None = None,
    model: str | int | None = None,
    skip: int = 0,
    stride: int = 1,
    limits: PathLike | None = None,
    dt: str | Duration | None = None,
    columns: str | SupportsIndex | Iterable[str | SupportsIndex] | None = None,
    periodic: str | Mapping[str, float] | None = None,
    topology: PathLike | None = None,
    select: str | None = None,
    features: str | None = None,
    reference: Dataset | PathLike | None = None,
) -> Dataset:
    """Read matrices, trajectories, tables, MD files or saved models, as the command does.

    The format is detected from the content. Opening a file never runs code from it.

    Parameters
    ----------
    paths : str, path-like or a sequence of them
        Files, directories, glob patterns or "demo:NAME". The trajectories of several inputs are pooled.
    kind : {"transitions", "counts", "states", "features"}, optional
        What an array or table holds. By default it is inferred, and an ambiguous input is rejected.
    model : str or int, optional
        Which model or array of a file to read. `Dataset.alternatives` lists the names.
    skip : int, default 0
        The number of frames to drop from the start of each trajectory.
    stride : int, default 1
        Keep every `stride`th of the remaining frames.
    limits : str or path-like, optional
        A file with the lengths of trajectories that were concatenated.
    dt : str or Duration, optional
        The time between the frames of the files, before `stride` is applied, such as "0.2ns".
    columns : str, int or a sequence of them, optional
        The columns of a table that are features: names, glob patterns or numbers from 1.
    periodic : str or mapping, optional
        The periods of features by name or pattern, as in ``{"phi*": 360}``; 0 for a feature that is not periodic.
    topology : str or path-like, optional
        The topology of MD trajectories. By default it is the one among `paths` or beside the trajectories.
    select : str, optional
        The MDTraj atom selection from which features are computed.
    features : str, optional
        The kind of features to compute from MD trajectories; by default "dihedrals".
    reference : Dataset, str or path-like, optional
        A saved model whose features the inputs should match. It supplies the defaults of `select`, `features` and
        `periodic`, and the structure that positions are aligned to.

    Returns
    -------
    Dataset
        Its `notes` list the assumptions that were made. Its `lag` and `dt` refer to the retained frames.

    Raises
    ------
    InputError
        If an input cannot be read, or a parameter applies to none of the inputs. The message names the file.

    Examples
    --------
    >>> import engine
    >>> data = engine.load("demo:chignolin", stride=5)
    >>> data
    <Dataset 'demo:chignolin': 15,000 frames in 1 trajectory, 19 features, states>
    >>> data.lag, str(data.dt)
    (5, '20ps')
    """
    reference_path = None if isinstance(reference, Dataset) else reference
    for name, path in (("`limits`", limits), ("`topology`", topology), ("`reference`", reference_path)):
        if path is not None:
            require_path(path, name)
    for name, text in (("`select`", select), ("`features`", features)):
        if not isinstance(text, str | None):
            raise InputError(f"{name} must be a string, not {text!r:.60}.")
    loader = Loader(
        kind=kind,
        model=None if model is None else to_name(model, "`model`"),
        skip=skip,
        stride=stride,
        limits=limits,
        dt=None if dt is None else str(to_frame_time(dt)),
        columns=_convert_columns(columns),
        periodic=periodic,
        topology=topology,
        select=select,
        features=features,
        reference=reference if reference is None or isinstance(reference, Dataset) else load(reference),
    )
    dataset = loader.load(as_sources(paths))
    loader.check_options(dataset.name)
    return dataset


def as_dataset(content: Any, *, kind: str | None = None, name: str = "in memory") -> Dataset:
    """Convert an array, a list or dict of arrays, a model, counts, or another tool's model to a dataset."""
    if isinstance(content, Dataset):
        return content
    if isinstance(content, str | os.PathLike):
        raise InputError(f"The data must be in memory, not the path {os.fspath(content)!r}. Read it with engine.load.")
    if isinstance(content, MarkovModel):
        return build_model_dataset(content, name=name)
    if isinstance(content, Counts):
        return Dataset(name, counts=content, lag=content.lag)
    dataset = replace(with_source(read_python_object(content, ReadRequest(kind)), name), name=name)
    check_finite_features(dataset)
    loader = Loader(kind)
    return loader.merge_runs(*loader.build_runs({Path(name): dataset}, []), [name])


def as_sources(paths: PathLike | Sequence[PathLike]) -> list[str]:
    """Convert the `paths` argument of `load` to a non-empty list of strings."""
    try:
        sources = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    except TypeError:
        raise InputError(f"The input must be a path or a list of paths, not {paths!r:.60}.") from None
    if not sources:
        raise InputError("No input was given.")
    return sources


@dataclass(eq=False)
class Loader:
    """The parameters of `load`, and the steps that they control. It records which parameters it has applied.

    The steps are `read_part` for each file and `read_md_files`, then `build_runs`, then `merge_runs`.
    """

    kind: str | None = None
    model: str | None = None
    skip: int = 0
    stride: int = 1
    limits: PathLike | None = None
    dt: str | None = None
    columns: str | Sequence[str] | None = None
    periodic: str | Mapping[str, float] | None = None
    topology: PathLike | None = None
    select: str | None = None
    features: str | None = None
    reference: Dataset | None = None
    _applied_parameters: set[str] = field(default_factory=set, init=False)

    def __post_init__(self) -> None:
        self.skip, self.stride = require_integer(self.skip, "`skip`", 0), require_integer(self.stride, "`stride`", 1)

    @cached_property
    def frame_time(self) -> Duration | None:
        return Duration.from_string(str(self.dt)) if self.dt else None

    def load(self, sources: Sequence[str]) -> Dataset:
        if demos := [source for source in sources if source.startswith(DEMO_PREFIX)]:
            if len(sources) > 1:
                raise InputError(f"{demos[0]} cannot be pooled with other inputs. Open it alone.")
            return self._load_demo(demos[0])
        paths, notes = list_inputs(sources)
        if 0 < len(empty_paths := [path for path in paths if path.is_file() and not path.stat().st_size]) < len(paths):
            paths = [path for path in paths if path not in empty_paths]
            notes += describe_omitted_files("empty_files_omitted", empty_paths, "of 0 bytes")
        md_paths = dict.fromkeys(filter(is_md_file, paths))
        md_parts = self.read_md_files(list(md_paths))
        min_mapped_bytes, resident_bytes, parts = ReadRequest.min_mapped_bytes, 0, {}
        for index, path in enumerate(path for path in paths if path not in md_paths):
            report_progress("Reading files", index / len(paths))
            if part := self.read_part(path, partial(read_path, path), min_mapped_bytes):
                parts[path] = part
                resident_bytes += sum(labels.nbytes for labels in part.trajectories)
            if resident_bytes >= _MAX_RESIDENT_BYTES:
                min_mapped_bytes = _MIN_MAPPED_BYTES
        return self.merge_runs(*self.build_runs(parts, md_parts), sources).with_notes(*notes)

    def check_options(self, input_name: str) -> None:
        """Raise InputError for a parameter that was given, but has applied to no input so far."""
        for parameter, scope in _PARAMETER_SCOPES.items():
            if (value := getattr(self, parameter)) and parameter not in self._applied_parameters:
                argument = f'`{parameter}="{_format_argument(value)}"`'
                raise InputError(f"{argument} does not apply to {input_name}. It is for {scope}.")

    def read_part(
        self, path: Path, read: Callable[[ReadRequest], Dataset | None], min_mapped_bytes: float
    ) -> Dataset | None:
        """Call the reader of one file, and apply the parameters that concern a single file to its result."""
        request = ReadRequest(self.kind, self.model, min_mapped_bytes, split_names(self.columns or ()))
        with prefix_errors(path):
            if (dataset := read(request)) is None:
                return None
            dataset = with_source(dataset, os.path.abspath(path))  # noqa: PTH100
            is_raw = not (dataset.model or is_model_file(path))
            if is_raw and dataset.features and request.columns and "columns" not in request.applied_options:
                dataset = select_features(dataset, request.columns)
            if is_raw and dataset.frame_arrays:
                check_finite_features(dataset)
                dataset = apply_limits_file(dataset, path, self.limits)
        is_applied = {
            "kind": is_raw or self.kind == "transitions",
            "model": bool(dataset.alternatives),
            "limits": is_raw and bool(dataset.frame_arrays),
            "columns": is_raw and bool(dataset.features or request.applied_options),
            "periodic": is_raw and bool(dataset.features),
        }
        self._applied_parameters.update(filter(is_applied.get, is_applied))
        return dataset

    def read_md_files(self, paths: Sequence[Path]) -> list[Dataset]:
        """Return the MD trajectories in `paths` as one subsampled dataset. A structure among them is the topology."""
        if not paths:
            return []
        from engine.io.md.reader import MdOptions, read_md_trajectories

        self._applied_parameters.update(["topology", "select", "features"])
        structures = [path for path in paths if is_topology(path)]
        if len(structures) == len(paths):
            raise InputError(
                f"{structures[0]}: The file is a topology. Give its XTC, TRR, DCD or NetCDF files too. If it has many"
                " models, convert it to one of those formats."
            )
        if len(structures) > 1 and not self.topology:
            names = format_name_list([path.name for path in structures])
            raise InputError(
                f"There are {len(structures):,} topologies among the inputs ({names}). Name one with `topology`."
            )
        topology = self.topology or (structures[0] if len(structures) == 1 else None)
        options = MdOptions(Path(topology) if topology else None, self.select, self.features)
        options = options.with_recipe_defaults(self.reference.feature_recipe) if self.reference else options
        trajectories = [path for path in paths if path not in structures]
        return [read_md_trajectories(trajectories, options, self.skip, self.stride, self.frame_time)]

    def build_runs(
        self, parts: Mapping[Path, Dataset], md_parts: Sequence[Dataset]
    ) -> tuple[list[Dataset], list[Note]]:
        """Divide `parts` into runs by their time stamps, and subsample them. Return them with notes on all."""
        parts, notes = drop_derived_models(parts, md_parts)
        datasets, run_notes = assemble_runs(parts, self.frame_time)
        lengths = [length for dataset in datasets for length in get_trajectory_lengths(dataset)]
        with prefix_errors(append_omitted_count(datasets[0].name, len(datasets) - 1) if datasets else ""):
            notes += [*run_notes, *describe_skipped_runs(lengths, self.skip)]
        subsampled = []
        for dataset in datasets:
            with prefix_errors(dataset.name):
                if max(get_trajectory_lengths(dataset), default=self.skip + 1) > self.skip:
                    subsampled.append(subsample_dataset(dataset, self.skip, self.stride))
        return [self._apply_frame_time(dataset) for dataset in (*md_parts, *subsampled)], notes

    def merge_runs(self, datasets: Sequence[Dataset], notes: Sequence[Note], sources: Sequence[str]) -> Dataset:
        """Pool `datasets`, remove the frames that occur twice, and determine the periods of the features."""
        dataset = pool_datasets(datasets)
        name = Path(sources[0]).absolute().name if len(sources) == 1 and len(datasets) > 1 else dataset.name
        periods = parse_periodic(self.periodic) if self.periodic and "periodic" in self._applied_parameters else {}
        with prefix_errors(name):
            dataset = trim_overlaps(remove_duplicate_trajectories(dataset))
            dataset = resolve_periods(dataset, periods, self._get_reference_periods())
            notes = [*dataset.notes, *notes, *describe_unassigned_frames(dataset)]
        return replace(dataset, name=name, notes=tuple(dict.fromkeys(notes)))

    def _get_reference_periods(self) -> dict[str, float]:
        recipe = self.reference.state_recipe if self.reference else None
        return recipe.periods_by_feature if recipe else {}

    def _apply_frame_time(self, dataset: Dataset) -> Dataset:
        return with_frame_time(dataset, self.frame_time * self.stride) if self.frame_time else dataset

    def _load_demo(self, source: str) -> Dataset:
        name = source.removeprefix(DEMO_PREFIX)
        if (path := get_demo_path(name)) is None:
            from engine.toys.catalog import TOY_FACTORIES  # Only a toy needs the potentials.

            toy = TOY_FACTORIES[name]()
            with prefix_errors(source):
                return self._apply_frame_time(subsample_dataset(Dataset(toy.name, toy=toy), self.skip, self.stride))
        if is_md_file(path):
            return replace(self.load([str(path), str(path.with_suffix(".pdb"))]), name=source)
        dataset = self.load([str(path)])
        # Unlike its path, a demo's name remains valid when a saved model is moved to another machine.
        return replace(dataset, name=source, origins=tuple(replace(origin, file=source) for origin in dataset.origins))


def _convert_columns(columns: Any) -> str | list[str] | None:
    """Return the `columns` argument of `load` with its column numbers as strings."""
    if isinstance(columns, str | None):
        return columns
    return [to_name(column, "`columns`") for column in (columns if isinstance(columns, Iterable) else [columns])]


def _format_argument(value: PathLike | Sequence[str] | Mapping[str, float]) -> str:
    """Return the string form of a parameter's value, which `load` also accepts."""
    if isinstance(value, Mapping):
        return ",".join(f"{name}={period}" for name, period in value.items())
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
