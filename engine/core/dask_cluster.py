"""An executor that runs `map_tasks` on a Dask cluster, and the entry point of its tasks on the workers.

Arguments and results are transferred as bytes, so neither Dask nor its scheduler ever imports this package.
"""

import hashlib
import logging
import operator
import pickle
import pkgutil
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from engine.core.blas import use_single_blas_thread
from engine.core.errors import InputError, create_missing_extra_error
from engine.core.parallel import collect_in_order, run_serially, use_executor
from engine.core.progress import report_progress

CONNECT_TIMEOUT_SECONDS = 3
WORKER_TIMEOUT_SECONDS = 120  # long enough for a batch queue to replace a worker
_PENDING_TASKS_PER_THREAD = 3
_ENTRY_POINT = "engine.core.dask_cluster:run_task"


@contextmanager
def connect_cluster(address: str) -> Iterator[None]:
    """Return a context manager within which long computations run on the workers of a Dask cluster.

    The results for a given seed are those of a local run. It needs the `cluster` extra, and every worker needs the
    same version of msmtui.

    Parameters
    ----------
    address : str
        The address of the Dask scheduler, such as "tcp://127.0.0.1:8786".

    Raises
    ------
    InputError
        If the scheduler is unreachable. Within the block, also if the cluster fails or has no workers for 120 s.

    Examples
    --------
    >>> import engine
    >>> def count_on_cluster(address, data):
    ...     with engine.connect_cluster(address):
    ...         return engine.count_transitions(data, lag=25)
    """
    if not isinstance(address, str) or not address:  # Given no address, Dask would start a local cluster.
        raise InputError(f"The address of a Dask scheduler is a string such as 'tcp://host:8786', not {address!r}.")
    try:
        from distributed import Client
    except ImportError:
        raise create_missing_extra_error("Connecting to a cluster", "Dask", "cluster") from None
    for name in ("distributed", "distributed.client", "tornado"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # Their tracebacks would be printed over the explorer.
    try:
        with warnings.catch_warnings(action="ignore"):  # Version mismatches are reported only if a job fails.
            client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError, ValueError, TypeError:
        raise InputError(f"No Dask scheduler answers at {address}.") from None
    except Exception as error:
        raise InputError(_describe_failure(error, address)) from None
    try:
        with use_executor(partial(_map_on_cluster, client, address)):
            yield
    finally:
        with suppress(Exception):  # The scheduler may be unreachable by now.
            client.close(timeout=CONNECT_TIMEOUT_SECONDS)


def _map_on_cluster[T](
    client: Any, address: str, function: Callable[..., T], tasks: Iterable[Any], *shared: Any
) -> Iterator[T]:
    for response in _submit_tasks(client, address, pickle.dumps((function, shared)), map(pickle.dumps, tasks)):
        if response is None:
            raise InputError(_describe_version_mismatch(address))
        result, error = pickle.loads(response)
        if error is not None:
            raise error
        yield result


def _submit_tasks(client: Any, address: str, job: bytes, tasks: Iterator[bytes]) -> Iterator[bytes | None]:
    """Yield the response of `run_task` to each task, in order. Any failure of the cluster raises InputError."""
    from dask.task_spec import Task

    def submit_call(function: Callable[..., Any], *arguments: Any) -> Any:
        with warnings.catch_warnings(action="ignore"):  # Dask advises scattering large arguments
            return client.submit(function, *arguments, pure=False)

    # The scheduler unpickles the task graph, so the graph refers to the entry point only by name.
    entry_point, digest = Task(None, pkgutil.resolve_name, _ENTRY_POINT), compute_source_digest()
    try:
        thread_count = _wait_for_workers(client, address)
        # Scattered data would be lost with its worker, but the scheduler can recompute a task's result.
        job_future = submit_call(bytes, job)
        futures = (submit_call(operator.call, entry_point, digest, job_future, task) for task in tasks)
        yield from collect_in_order(
            futures, thread_count * _PENDING_TASKS_PER_THREAD, partial(_wait_for_workers, client, address)
        )
    except InputError, MemoryError:
        raise
    except Exception as error:  # Exceptions of the task itself are in the response, so this one is Dask's.
        is_disconnected = client.status != "running" or isinstance(error, CancelledError | OSError)
        message = _describe_disconnect(address) if is_disconnected else _describe_failure(error, address)
        raise InputError(message) from None


def _wait_for_workers(client: Any, address: str) -> int:
    """Return the total number of worker threads as soon as it is positive."""
    deadline = time.monotonic() + WORKER_TIMEOUT_SECONDS
    while client.status == "running":
        try:
            if thread_count := sum(client.nthreads(callback_timeout=CONNECT_TIMEOUT_SECONDS).values()):
                return int(thread_count)
            problem = "has had no workers"
        except TimeoutError:
            problem = "has not responded"
        if time.monotonic() > deadline:
            raise InputError(f"The scheduler at {address} {problem} for {WORKER_TIMEOUT_SECONDS} seconds.")
        report_progress("Waiting for the cluster's workers")
        time.sleep(0.1)
    raise InputError(_describe_disconnect(address))


def _describe_failure(error: Exception, address: str) -> str:
    from distributed import KilledWorker, __version__

    match error:
        case KilledWorker():
            return f"The workers of {address} crashed repeatedly on one task. They may need more memory."
        case ModuleNotFoundError(name=str(name)) if name.startswith("engine."):
            return _describe_version_mismatch(address)
        case ModuleNotFoundError(name=str(name)) if not name.startswith(("dask.", "distributed.")):
            return f"The workers of {address} cannot import the module '{name}'. Install msmtui in their environment."
    detail = " ".join(str(error).split())[:120].rstrip(".")
    return (
        f"The cluster at {address} failed ({type(error).__name__}: {detail}). "
        f"Check that it runs the same versions of Python, Dask ({__version__}) and msmtui as this process."
    )


def _describe_version_mismatch(address: str) -> str:
    return f"A worker of {address} has a different version of msmtui. Install this version there, and restart it."


def _describe_disconnect(address: str) -> str:
    return f"The connection to the scheduler at {address} was lost. Restart it, or run without a cluster."


def run_task(client_digest: str, serialized_job: bytes, serialized_task: bytes) -> bytes | None:
    """Return the pickled `(result, exception)` of one task, or None if the worker's source is not `client_digest`.

    It uses one core, because Dask already runs one task for each core of a worker.
    """
    if client_digest != compute_source_digest():
        return None
    import scipy.linalg  # noqa: F401 (the thread limit applies only to BLAS libraries that are already loaded)

    function, shared = _deserialize_job(serialized_job)
    try:
        with use_single_blas_thread():
            return pickle.dumps((run_serially(function, pickle.loads(serialized_task), *shared), None))
    except Exception as error:
        error.add_note(f"On the Dask worker:\n{traceback.format_exc()}")
        return pickle.dumps((None, error))


@cache
def compute_source_digest() -> str:
    """Return a hash of the engine's source code. Installs from different commits can have the same version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


@lru_cache(maxsize=2)  # A lag scan alternates between two jobs: counting and estimation.
def _deserialize_job(serialized_job: bytes) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    return pickle.loads(serialized_job)
