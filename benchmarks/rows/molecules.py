"""Dihedrals from an XTC file, read in chunks, beside MDTraj reading it whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import mdtraj
import numpy as np

from benchmarks.harness import Row, time_call
from engine.data.demos import get_demo_path
from engine.io.md.reader import MdOptions, read_md_trajectories


def iter_rows() -> Iterator[Row]:
    trajectory_path = get_demo_path("chignolin-md")
    topology_path = trajectory_path.with_suffix(".pdb")
    with tempfile.TemporaryDirectory() as directory, mock.patch.dict(os.environ, XDG_CACHE_HOME=f"{directory}/cache"):
        path = Path(directory, "long.xtc")
        repeated = mdtraj.join([mdtraj.load(trajectory_path, top=topology_path)] * 20)
        repeated.time = 100.0 * np.arange(len(repeated))  # one run; repeated stamps would make it a restart
        repeated.save(path)

        def run_mdtraj() -> np.ndarray:
            trajectory = mdtraj.load(path, top=topology_path)
            return np.hstack([mdtraj.compute_phi(trajectory)[1], mdtraj.compute_psi(trajectory)[1]])

        def read_features() -> np.ndarray:
            return read_md_trajectories([path], MdOptions(topology_path)).features.arrays[0]

        def read_uncached_features() -> np.ndarray:
            shutil.rmtree(f"{directory}/cache", ignore_errors=True)
            return read_features()

        peer_seconds, expected = time_call(run_mdtraj)
        for task, function, goal in (("first time", read_uncached_features, 1), ("from the cache", read_features, 10)):
            seconds, result = time_call(function)
            np.testing.assert_array_equal(np.hstack([result[:, 1::2], result[:, ::2]]), expected)
            yield Row(f"Dihedrals of 60,000 XTC frames, {task}", "MDTraj, all in memory", seconds, peer_seconds, goal)
