"""Thread counts under batch schedulers and cgroups, and the engine in a forked child."""

import os
import subprocess
import sys

import pytest

from engine.core import cpu_allocation
from engine.core.cpu_allocation import THREAD_POOL_VARIABLES, limit_native_thread_pools, read_cgroup_cpu_limit
from engine.core.parallel import get_thread_count


@pytest.fixture(autouse=True)
def unrestricted_node(monkeypatch):
    for name in (*cpu_allocation._SCHEDULER_VARIABLES, *THREAD_POOL_VARIABLES):
        monkeypatch.setenv(name, "")  # This makes monkeypatch restore a variable that was unset.
        monkeypatch.delenv(name)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(cpu_allocation, "read_cgroup_cpu_limit", lambda: None)
    monkeypatch.setattr("engine.core.parallel._thread_limit", None)


def run_script(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120).splitlines()[-1]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 64),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "16"}, 4),
        ({"SLURM_CPUS_ON_NODE": "16"}, 16),
        ({"SLURM_CPUS_PER_TASK": "128"}, 64),
        ({"NSLOTS": "6"}, 6),
        ({"NCPUS": "8", "OMP_NUM_THREADS": "2,4"}, 2),
        ({"SLURM_CPUS_PER_TASK": "4", "OMP_NUM_THREADS": "32"}, 4),
        ({"SLURM_CPUS_PER_TASK": "0", "NCPUS": "-3", "OMP_NUM_THREADS": "all"}, 64),
    ],
)
def test_thread_count_is_the_lowest_limit(variables, expected, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert get_thread_count() == expected


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/job/step", {"job/cpu.max": "300000 100000\n", "job/step/cpu.max": "max 100000\n"}, 3),
        ("2:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ("2:cpu:/\n0::/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_cgroup_quotas(tmp_path, membership, files, expected):
    for name, content in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert read_cgroup_cpu_limit(tmp_path / "cgroup", tmp_path) == expected


def test_native_pools_are_only_ever_reduced(monkeypatch):
    monkeypatch.setattr(cpu_allocation, "read_cgroup_cpu_limit", lambda: 4)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    monkeypatch.setenv("MKL_NUM_THREADS", "64")
    limit_native_thread_pools()
    assert [os.environ[f"{name}_NUM_THREADS"] for name in ("OMP", "OPENBLAS", "MKL")] == ["4", "2", "4"]


def test_command_limits_every_library_to_the_allocation(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    script = """
from contextlib import suppress
from msmtui.cli import main
with suppress(SystemExit):
    main(["spectrum", "demo:toy", "--json"])
import mdtraj, scipy.linalg, sklearn.cluster, threadpoolctl
print(sorted({(pool["user_api"], pool["num_threads"]) for pool in threadpoolctl.threadpool_info()}))
"""
    assert run_script(script) == "[('blas', 1), ('openmp', 1)]"


def test_engine_works_in_a_child_forked_while_other_threads_hold_its_locks():
    script = """
import os, signal, threading, time, warnings
import numpy as np
from numba.core.compiler_lock import global_compiler_lock
import engine
from engine.core import blas, parallel

def hold_locks():
    with global_compiler_lock, blas._lock:
        is_held.set()
        time.sleep(0.2)

warnings.simplefilter("ignore")
parallel.limit_threads(2)
states = np.arange(5_000_000) // 10 % 3
engine.count_transitions(states, 1)
is_held = threading.Event()
threading.Thread(target=hold_locks).start()
is_held.wait()
if child := os.fork():
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
else:
    signal.alarm(60)
    with blas.use_single_blas_thread():
        model = engine.estimate(engine.count_transitions(states, 1))
    os._exit(0 if np.allclose(model.transitions.diagonal(), 0.9) else 1)
"""
    assert run_script(script) == "0"
