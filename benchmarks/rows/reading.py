"""Text files, beside numpy.loadtxt."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import engine
from benchmarks.harness import Row, time_call


def iter_rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    labels = rng.integers(500, size=10_000_000)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "input.txt")
        yield _measure_state_file("Read 1e7 lines of state labels", path, labels, "%d", np.int32)
        yield _measure_state_file(
            "Read 1e6 labels in numpy.savetxt's default format", path, labels[:1_000_000], "%.18e", float
        )
        yield _measure_feature_file(
            "Read 1e6 lines of 4 features, 6 decimals", path, rng.normal(size=(1_000_000, 4)), "%.6f"
        )
        yield _measure_feature_file(
            "Read 2e5 lines of 4 features, 19 digits", path, rng.normal(size=(200_000, 4)), "%.18e"
        )
        yield _measure_state_file("Read 1e5 lines of state labels", path, labels[:100_000], "%d", np.int32)


def _measure_state_file(task: str, path: Path, labels: np.ndarray, number_format: str, dtype: type) -> Row:
    lines = np.array([number_format % label + "\n" for label in range(labels.max() + 1)], dtype=object)
    path.write_text("".join(lines[labels]))
    our_seconds, dataset = time_call(lambda: engine.load(path))
    peer_seconds, expected = time_call(lambda: np.loadtxt(path, dtype=dtype))
    assert np.array_equal(dataset.trajectories[0], expected)
    return Row(task, "numpy.loadtxt", our_seconds, peer_seconds, goal=1)


def _measure_feature_file(task: str, path: Path, values: np.ndarray, number_format: str) -> Row:
    np.savetxt(path, values, number_format)
    our_seconds, dataset = time_call(lambda: engine.load(path))
    peer_seconds, expected = time_call(lambda: np.loadtxt(path))
    assert np.array_equal(dataset.features.arrays[0], expected)
    return Row(task, "numpy.loadtxt", our_seconds, peer_seconds, goal=1)
