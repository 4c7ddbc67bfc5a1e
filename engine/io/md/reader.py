"""The reader of MD trajectories. It featurizes them in chunks, so only the features are held in memory."""

import copy
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from engine.core.errors import InputError
from engine.core.formatting import append_omitted_count
from engine.core.notes import Note
from engine.core.units import Duration
from engine.data.dataset import Dataset, Features
from engine.data.frame_selection import describe_skipped_runs, find_frame_ranges, select_origin
from engine.data.origins import Origin
from engine.data.recipes import FeatureRecipe
from engine.io.errors import prefix_errors
from engine.io.md import feature_cache
from engine.io.md.detection import TOPOLOGY_SUFFIXES
from engine.io.md.featurization import CachedFile, build_featurizer
from engine.io.md.trajectory_file import FilePool
from engine.io.runs.multipart import FrameSource, RunGroup, plan_runs, sort_parts
from engine.io.runs.pooling import pool_datasets
from engine.molecules.features import FeatureSet
from engine.molecules.topology import load_topology
from engine.molecules.unit_cell import format_cell_notes


@dataclass(frozen=True, eq=False)
class MdOptions:
    """How MD trajectories are converted to features."""

    topology: str | Path | None = None  # by default, the one in the directory of the first trajectory
    select: str | None = None
    features: str | None = None  # a key of FEATURE_SETS; by default dihedrals
    saved_recipe: FeatureRecipe | None = None  # of the model whose states are reused

    def with_recipe_defaults(self, recipe: FeatureRecipe | None) -> MdOptions:
        """Return these options with unset values taken from a saved model, so that new data gets the same features."""
        if recipe is None:
            return self
        return MdOptions(self.topology, self.select or recipe.selection, self.features or recipe.kind, recipe)


def read_md_trajectories(
    paths: Sequence[str | Path],
    options: MdOptions | None = None,
    skip: int = 0,
    stride: int = 1,
    dt: Duration | None = None,
) -> Dataset:
    """Return one trajectory for each run. `dt` is the user's time per frame, which overrides uneven time stamps."""
    options = options or MdOptions()
    paths = sort_parts(list(map(Path, paths)))
    files = [Path(path).resolve() for path in paths]
    if missing := [file for file in files if not file.is_file()]:
        raise InputError(f"{missing[0]} does not exist.")
    topology_path = Path(options.topology).resolve() if options.topology else _find_topology(files[0])
    name = append_omitted_count(files[0].name, len(files) - 1)
    with closing(FilePool(load_topology(topology_path))) as pool:
        featurizer = build_featurizer(pool, files[0], options.features, options.select, options.saved_recipe)
        readers = [CachedFile(file, pool, featurizer) for file in files]
        sources = [
            FrameSource(Path(path), [reader.summary.frame_count], reader.summary.timestamps, reader.sample_features)
            for path, reader in zip(paths, readers, strict=True)
        ]
        groups, run_notes = plan_runs(sources, dt)
        with prefix_errors(name):
            run_notes += describe_skipped_runs([len(run) for group in groups for run in group.runs], skip)
        parts = [
            _read_group([readers[member] for member in group.members], group, featurizer.feature_set, skip, stride)
            for group in groups
            if max(map(len, group.runs)) > skip
        ]
    feature_cache.evict_entries()
    dataset = pool_datasets(parts)
    notes = []
    if not options.topology:
        notes.append(Note("topology_inferred", f"The topology is {topology_path.name}, found beside the trajectories."))
    notes += featurizer.notes
    notes += format_cell_notes({reader.path: reader.cell_problems for reader in readers})
    notes += [*(note for reader in readers for note in reader.summary.notes), *run_notes, *dataset.notes]
    if not (dataset.dt or dt):
        notes.append(
            Note("frame_time_missing", "The trajectories do not record the time between frames; `dt` gives it.")
        )
    recipe = copy.replace(featurizer.recipe, files=tuple(reader.summary.fingerprint for reader in readers))
    return replace(dataset, name=name, feature_recipe=recipe, notes=tuple(notes))


def _read_group(
    readers: Sequence[CachedFile], group: RunGroup, feature_set: FeatureSet, skip: int, stride: int
) -> Dataset:
    """Featurize only the frames that the runs keep, in one pass over each file."""
    offsets = list(accumulate((reader.summary.frame_count for reader in readers), initial=0))
    runs = [
        (run[skip::stride], start) for run, start in zip(group.runs, group.starts_ps, strict=True) if len(run) > skip
    ]
    frames = np.concatenate([run for run, _ in runs])
    selections = zip(readers, np.split(frames, np.searchsorted(frames, offsets[1:-1])), offsets, strict=False)
    blocks = [reader.read_features(selected - offset) for reader, selected, offset in selections if selected.size]
    values = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    file_origins = [Origin(str(reader.path)) for reader in readers]
    skipped_ps = skip * group.dt.value if group.dt else 0.0
    origins = tuple(
        replace(
            select_origin(file_origins, find_frame_ranges(run, offsets), None),
            start_ps=None if start is None else start + skipped_ps,
        )
        for run, start in runs
    )
    arrays = tuple(np.split(values, np.cumsum([len(run) for run, _ in runs])[:-1]))
    return Dataset(
        readers[0].path.name,
        features=Features(arrays, feature_set.names, (feature_set.period,) * len(feature_set.names)),
        origins=origins,
        dt=group.dt * stride if group.dt else None,
    )


def _find_topology(trajectory: Path) -> Path:
    """Return the topology in the directory of `trajectory`: one with the same stem, or else the only one."""
    siblings = sorted(path for path in trajectory.parent.iterdir() if path.suffix.lower() in TOPOLOGY_SUFFIXES)
    candidates = [path for path in siblings if path.stem == trajectory.stem][:1] or siblings
    if len(candidates) != 1:
        raise InputError(
            f"{trajectory} needs a topology, and its directory has {len(candidates) or 'none'}. "
            'Set `topology`, as in `topology="protein.pdb"`.'
        )
    return candidates[0]
