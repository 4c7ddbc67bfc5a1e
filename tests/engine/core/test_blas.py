import subprocess
import sys

import numpy  # noqa: F401 (loads a BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from engine.core import blas


def test_limit_is_reference_counted():
    def get_thread_counts():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        initial_counts = get_thread_counts()
        first, second = blas.use_single_blas_thread(), blas.use_single_blas_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert get_thread_counts() == {1}
        assert get_thread_counts() == initial_counts


def test_limit_applies_to_a_blas_loaded_after_first_use():
    script = """
from threadpoolctl import threadpool_info, threadpool_limits
from engine.core.blas import use_single_blas_thread
with use_single_blas_thread():
    pass
import scipy.linalg
with threadpool_limits(2, "blas"), use_single_blas_thread():
    print({library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "{1}"
