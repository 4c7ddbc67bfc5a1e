"""The number of CPUs allocated to this process. It imports no numerical library, so it can run before BLAS loads."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

# In order of precedence: Slurm (per task, then per node), PBS Pro, Torque, Grid Engine and LSF.
_SCHEDULER_VARIABLES = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_CPUS_ON_NODE",
    "NCPUS",
    "PBS_NUM_PPN",
    "NSLOTS",
    "LSB_DJOB_NUMPROC",
)
THREAD_POOL_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def get_allocated_cpu_count() -> int:
    """Return the minimum of the CPU affinity, the cgroup quota, the batch allocation and OMP_NUM_THREADS."""
    scheduler_count = next(filter(None, map(_read_count_variable, _SCHEDULER_VARIABLES)), None)
    limits = os.process_cpu_count(), read_cgroup_cpu_limit(), scheduler_count, _read_count_variable("OMP_NUM_THREADS")
    return min(filter(None, limits), default=1)


def limit_native_thread_pools() -> None:
    """Cap the BLAS and OpenMP libraries that load later, which by themselves detect only the CPU affinity."""
    cpu_count = get_allocated_cpu_count()
    if cpu_count < (os.process_cpu_count() or 1):
        for name in THREAD_POOL_VARIABLES:
            os.environ[name] = str(min(_read_count_variable(name) or cpu_count, cpu_count))


@cache
def read_cgroup_cpu_limit(
    membership_file: Path = Path("/proc/self/cgroup"), mount_point: Path = Path("/sys/fs/cgroup")
) -> int | None:
    """Return the lowest CPU quota of this process's cgroups and their ancestors, rounded up; None without one."""
    limits = []
    for files in _list_quota_files(membership_file, mount_point):
        with suppress(OSError, ValueError):  # An unlimited quota is "max" in cgroup v2, and -1 in v1.
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits, default=None)


def _list_quota_files(membership_file: Path, mount_point: Path) -> Iterator[tuple[Path, ...]]:
    try:
        lines = membership_file.read_text(errors="surrogateescape").splitlines()
    except OSError:  # Only Linux has cgroups.
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for ancestor in (group, *group.parents):
            if not controllers:
                yield (mount_point / ancestor / "cpu.max",)
            elif "cpu" in controllers.split(","):
                directory = mount_point / "cpu" / ancestor
                yield directory / "cpu.cfs_quota_us", directory / "cpu.cfs_period_us"


def _read_count_variable(name: str) -> int | None:
    """Return the variable if it is a positive integer, else None. Of a list such as "4,2", the first item is used."""
    value = os.environ.get(name, "").partition(",")[0].strip()
    return (int(value) or None) if value.isdecimal() else None
