"""Loopback clusters that lack the package, have another version of it, or stop."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import engine
from engine.core.dask_cluster import connect_cluster
from engine.core.errors import InputError
from engine.core.parallel import map_tasks
from tests.engine.core.test_dask_cluster import wait_until
from tests.support.driver import run_command


@pytest.fixture
def start_cluster(tmp_path):
    """A function that starts a scheduler that cannot import the engine, with one worker."""
    (tmp_path / "without_engine").mkdir()
    (tmp_path / "without_engine/engine.py").write_text("raise ModuleNotFoundError(name='engine')")
    with ExitStack() as stack:

        def start_program(program, import_directory, *arguments):
            options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *map(str, arguments), *options]
            process = stack.enter_context(subprocess.Popen(command, cwd=import_directory, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        def start_scheduler_and_worker(worker_directory):
            path = tmp_path / "scheduler.json"
            scheduler = start_program("scheduler", tmp_path / "without_engine", "--port", 0, "--scheduler-file", path)
            wait_until(lambda: path.exists() and path.read_text().rstrip().endswith("}"))
            address = json.loads(path.read_text())["address"]
            options = "--nthreads", 1, "--no-nanny", "--local-directory", tmp_path
            start_program("worker", worker_directory, address, *options)
            return address, scheduler

        yield start_scheduler_and_worker


def run_lag_scan(address):
    result = run_command("validate", "demo:fs-peptide", "--lags", "5,10", "--samples", 0, "--scheduler", address)
    assert (result.status, len(result.stderr.splitlines())) == (2, 1)
    return result.stderr


def test_worker_without_the_package_is_reported(start_cluster, tmp_path):
    address, _ = start_cluster(tmp_path / "without_engine")
    assert "cannot import the module 'engine'. Install msmtui" in run_lag_scan(address)


def test_worker_with_different_source_code_is_reported(start_cluster, tmp_path):
    shutil.copytree(Path(engine.__file__).parent, tmp_path / "engine", ignore=shutil.ignore_patterns("__pycache__"))
    with (tmp_path / "engine/core/units.py").open("a") as stream:
        stream.write("\n")
    address, _ = start_cluster(tmp_path)
    assert "has a different version of msmtui" in run_lag_scan(address)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_tasks_use_one_thread_until_the_scheduler_is_killed(start_cluster, capfd):
    address, scheduler = start_cluster(Path(engine.__file__).parents[1])
    thread_counts = (
        "{__import__('engine.core.parallel').core.parallel.get_thread_count()}"
        " | {pool['num_threads'] for pool in __import__('threadpoolctl').threadpool_info()}"
    )
    with connect_cluster(address):
        assert list(map_tasks(eval, [thread_counts])) == [{1}]
        with pytest.raises(ZeroDivisionError):
            list(map_tasks(divmod, [1], 0))
        results, abandoned = map_tasks(abs, range(1000)), map_tasks(abs, range(1000))
        assert next(results) == next(abandoned) == 0
        scheduler.kill()
        for job in (results, map_tasks(abs, [1])):
            with pytest.raises(InputError, match=f"The connection to the scheduler at {address} was lost"):
                list(job)
    abandoned.close()
    assert capfd.readouterr().err == ""
