"""Per-frame arrays (file, time, state, weight, coordinates) for export to other programs."""

from pathlib import Path

import numpy as np

from engine.core.arrays import Array
from engine.core.errors import InputError
from engine.decomposition.coordinates import compute_slow_coordinates
from engine.decomposition.free_energy_surface import compute_frame_weights
from engine.discretization.frame_index import FrameIndex
from engine.models.markov_model import MarkovModel


def build_frame_arrays(index: FrameIndex, model: MarkovModel) -> dict[str, Array]:
    """Return the arrays by their names in the file. Trajectories are concatenated, and `lengths` separates them."""
    dataset, positions = index.dataset, np.arange(len(index.states))
    source_files, file_of_segment = np.unique([segment.file for segment in index.segments[1]], return_inverse=True)
    arrays = {
        "files": np.array([origin.file for origin in dataset.origins]),
        "lengths": np.diff(index.starts),
        "trajectory": index.get_trajectory_indices(positions),
        "source_files": source_files,
        "source_file": file_of_segment[index.get_segment_indices(positions)],
        "frame": index.get_file_frames(positions),
        "time": index.get_times(positions),
        "state": np.append(index.labels, "" if dataset.state_names else -1)[index.states],
        "weight": compute_frame_weights(index.map_to_frames(model, np.arange(model.n_states), -1), model.stationary),
    }
    if dataset.features:
        arrays["coordinates"] = compute_slow_coordinates(dataset, model.lag)
    return arrays


def save_frame_arrays(arrays: dict[str, Array], path: Path) -> None:
    if path.suffix != ".npz":
        raise InputError(f"{path.name}: per-frame arrays are written to a file whose name ends in .npz.")
    np.savez_compressed(path, allow_pickle=False, **arrays)
