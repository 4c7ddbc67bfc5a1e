"""Tests against a real Dask scheduler and worker processes, all on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest

import engine
from engine.core import dask_cluster
from engine.core.dask_cluster import connect_cluster
from engine.core.parallel import map_tasks
from engine.data import trajectory_blocks
from engine.estimation import counting
from engine.models.simulation import simulate_state_indices
from engine.toys.catalog import build_nine_well_toy
from tests.support.driver import run_command, run_json


@contextmanager
def start_program(program, *arguments):
    command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments, "--host", "127.0.0.1"]
    command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def start_worker(address, directory):
    return start_program("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", str(directory))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dask")
    file = directory / "scheduler.json"
    with start_program("scheduler", "--port", "0", "--scheduler-file", str(file)):
        wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        with start_worker(address, directory):
            yield address


@pytest.fixture
def result_counts(monkeypatch):
    """The number of results that the workers returned, by the engine package that defines the task's function."""
    results, original_map = Counter(), dask_cluster._map_on_cluster

    def count_results(client, address, function, *arguments):
        for result in original_map(client, address, function, *arguments):
            results[function.__module__.split(".")[1]] += 1
            yield result

    monkeypatch.setattr(dask_cluster, "_map_on_cluster", count_results)
    return results


def assert_json_close(actual, expected):
    if isinstance(actual, dict):
        assert actual.keys() == expected.keys()
        for key in actual:
            assert_json_close(actual[key], expected[key])
    elif isinstance(actual, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_json_close(actual_item, expected_item)
    else:
        assert actual == (pytest.approx(expected, rel=1e-9, abs=1e-12) if isinstance(expected, float) else expected)


@pytest.mark.parametrize(
    ("command", "package", "min_result_count"),
    [
        ("validate demo:fs-peptide --lags 5,10,25 --samples 25", "validation", 3),
        ("spectrum demo:chignolin --model microstates --samples 30 --seed 4", "estimation", 30),
        ("perturb demo:fs-peptide --noise --repeats 200", "perturbation", 2),
    ],
)
def test_cluster_and_local_results_match_for_one_seed(scheduler, result_counts, command, package, min_result_count):
    assert_json_close(run_json(*command.split(), "--scheduler", scheduler), run_json(*command.split()))
    assert result_counts[package] >= min_result_count


def test_tasks_run_in_another_process(scheduler):
    with connect_cluster(scheduler):
        assert int(next(map_tasks(os.readlink, ["/proc/self"]))) != os.getpid()


def test_files_are_counted_by_the_workers(scheduler, result_counts, tmp_path, monkeypatch):
    monkeypatch.setattr(trajectory_blocks, "BLOCK_FRAMES", 1000)
    monkeypatch.setattr(counting, "MIN_TASK_FRAMES", 1000)
    monkeypatch.setattr(counting, "MAX_TASK_FRAMES", 3000)
    for seed in range(4):
        np.save(
            tmp_path / f"{seed}.npy",
            simulate_state_indices(build_nine_well_toy().model, 5000, 1, np.random.default_rng(seed)),
        )
    mapped = [np.load(path, mmap_mode="r") for path in tmp_path.iterdir()]
    with connect_cluster(scheduler):
        remote = engine.count_transitions(mapped, lag=3)
    assert result_counts.total() > 1
    np.testing.assert_array_equal(remote.matrix, engine.count_transitions(mapped, lag=3).matrix)


def test_diffusion_map_matches_the_local_result(scheduler):
    frames = np.random.default_rng(0).normal(size=(3000, 3))
    with connect_cluster(scheduler):
        remote = engine.diffusion_map(frames, epsilon=0.5, k=4)
    np.testing.assert_allclose(
        remote.eigenvalues, engine.diffusion_map(frames, epsilon=0.5, k=4).eigenvalues, rtol=1e-6
    )


def test_job_recovers_from_a_killed_worker(scheduler, tmp_path):
    from distributed import Client

    with start_worker(scheduler, tmp_path) as killed_worker, Client(scheduler, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
        with connect_cluster(scheduler):
            results = map_tasks(np.multiply, range(60), np.arange(1000))
            first = [next(results) for _ in range(5)]
            killed_worker.kill()
            np.testing.assert_array_equal([*first, *results], np.outer(range(60), range(1000)))


def test_missing_address_is_rejected():
    with pytest.raises(engine.InputError, match="not None"), connect_cluster(None):
        pass


def test_unreachable_scheduler_is_reported():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        result = run_command("spectrum", "demo:toy", "--scheduler", address)
    assert (result.status, result.stderr) == (2, f"msmtui: No Dask scheduler answers at {address}.\n")
