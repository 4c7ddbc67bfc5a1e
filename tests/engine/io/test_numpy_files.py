""".npy and .npz files, their size limits and memory mapping."""

import os
import subprocess
import sys

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose

from engine import InputError, load
from tests.support.sample_inputs import THREE_STATE_MATRIX


def run_python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_scipy_sparse_files_load(tmp_path, layout):
    scipy.sparse.save_npz(tmp_path / "t.npz", scipy.sparse.coo_array(THREE_STATE_MATRIX).asformat(layout))
    assert_allclose(load(tmp_path / "t.npz").model.dense, THREE_STATE_MATRIX)


def test_invalid_file_errors_name_the_file_and_the_cause(write, tmp_path):
    complete = write(THREE_STATE_MATRIX, "t.npy").read_bytes()
    cases = {
        tmp_path / "missing.npy": "no such file",
        tmp_path / "*.xvg": "No file matches",
        write(b"", "empty.npy"): "empty",
        write(complete[:-8], "cut.npy"): "truncated",
        write("0 1\n", "text.npz"): "not an .npz",
        write(bytes(range(256)), "binary.dat"): "neither UTF-8 text",
        write("0\n1\n".encode("utf-16"), "wide.txt"): "save it as UTF-8",
        write("%%MatrixMarket matrix coordinate real general\n2 2 4\n1 1 0.5\n", "cut.mtx"): "truncated",
    }
    for path, cause in cases.items():
        with pytest.raises(InputError, match=cause) as caught:
            load(path)
        assert path.name in str(caught.value)


def test_sizes_above_the_limits_are_rejected_from_the_header(write, tmp_path):

    huge = 10**12
    write(f"%%MatrixMarket matrix coordinate real general\n{huge} {huge} 1\n1 1 1\n", "huge.mtx")
    np.savez(tmp_path / "huge.npz", format="coo", shape=[huge, huge], row=[0], col=[0], data=[1.0])
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("arr_0", (huge,), "i4", chunks=(1024,))
    for name in ("huge.mtx", "huge.npz", "huge.h5"):
        with pytest.raises(InputError, match="exceeds the limit"):
            load(tmp_path / name)


def test_small_file_is_read_into_memory_and_large_file_is_mapped(tmp_path):
    np.save(tmp_path / "small.npy", np.arange(1000) % 3)
    (small,) = load(tmp_path / "small.npy").trajectories
    os.truncate(tmp_path / "small.npy", 0)
    assert small.sum() == 999
    np.lib.format.open_memmap(tmp_path / "large.npy", "w+", np.int32, (10_000_000,))
    (large,) = load(tmp_path / "large.npy", skip=1, stride=2).trajectories
    assert isinstance(large, np.memmap) and len(large) == 5_000_000


def test_file_count_may_exceed_the_descriptor_limit(tmp_path):
    for index in range(300):
        np.lib.format.open_memmap(tmp_path / f"{index}.npy", "w+", np.int32, (20_000,))
    code = """if True:
        import resource, sys, numpy
        from engine.io import loading
        loading._MAX_RESIDENT_BYTES = 0
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 256))
        trajectories = loading.load(sys.argv[1]).trajectories
        print(len(trajectories), sum(isinstance(labels, numpy.memmap) for labels in trajectories))
    """
    total, mapped = map(int, run_python(code, tmp_path).split())
    assert total == 300 and 64 < mapped < 256


def test_small_files_import_only_numpy(write, samples):
    code = "import sys, engine; [*map(engine.load, sys.argv[1:])]; print({'scipy', 'numba', 'h5py'} & {*sys.modules})"
    assert run_python(code, write(THREE_STATE_MATRIX, "t.npy"), samples / "version-1.npz").strip() == "set()"
