"""Pickles and joblib dumps are read without executing code."""

import gzip
import pickle
import zlib
from collections import OrderedDict
from pathlib import Path

import joblib
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from joblib.numpy_pickle_compat import NDArrayWrapper, ZNDArrayWrapper
from numpy.testing import assert_allclose, assert_array_equal

from engine import InputError, load
from engine.io.unpickler import unpickle_safely
from tests.support.sample_inputs import TWO_STATE_COUNTS, TWO_STATE_MATRIX, build_estimator


class FileCreatingPayload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def encode_zfile(content):
    return b"ZF" + hex(len(content)).ljust(19).encode() + zlib.compress(content)


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_round_trip_in_every_pickle_protocol(protocol):
    arrays = [
        np.arange(6, dtype=">i2"),
        np.asfortranarray(TWO_STATE_COUNTS + TWO_STATE_MATRIX),
        np.array(["a", "βc"]),
        np.zeros(0),
        TWO_STATE_MATRIX > 0.5,
    ]
    arrays.append(np.arange(24.0).reshape(2, 3, 4).transpose(1, 0, 2))
    content = OrderedDict(arrays=arrays, scalar=np.float32(1.5), sparse=[scipy.sparse.coo_matrix(TWO_STATE_MATRIX)])
    read = unpickle_safely(pickle.dumps(content, protocol))
    for array, expected in zip(read["arrays"], arrays, strict=True):
        assert_array_equal(array, expected, strict=True)
    assert read["scalar"] == 1.5
    assert_array_equal(read["sparse"][0].toarray(), TWO_STATE_MATRIX)


def test_pickles_execute_no_code(write, tmp_path):
    marker = tmp_path / "marker"
    for path in (
        write(pickle.dumps(FileCreatingPayload(marker)), "a.pkl"),
        write(np.array([FileCreatingPayload(marker)]), "a.npy"),
    ):
        with pytest.raises(InputError, match="not a Markov model"):
            load(path)
    assert not marker.exists()


def test_self_referential_list_is_rejected(write):
    loop = []
    loop.append(loop)
    with pytest.raises(InputError, match="nesting depth exceeds the limit"):
        load(write(pickle.dumps(loop), "loop.pkl"))


def test_empty_numpy_string_is_read():
    assert unpickle_safely(pickle.dumps([np.str_(""), np.str_("a")], protocol=4)) == ["", "a"]


@pytest.mark.parametrize("protocol", [2, 5])
@pytest.mark.parametrize("codec", [None, "zlib", "gzip", "bz2", "xz", "lzma"])
def test_joblib_dumps_load(tmp_path, codec, protocol):
    path = tmp_path / "model.joblib"
    estimator = build_estimator(
        transmat_=np.asfortranarray(TWO_STATE_MATRIX),
        other=np.array([None, TWO_STATE_MATRIX], dtype=object),
        last=TWO_STATE_COUNTS,
    )
    joblib.dump(estimator, path, compress=(codec, 3) if codec else 0, protocol=protocol)
    dataset = load(path)
    assert_allclose(dataset.model.dense, TWO_STATE_MATRIX)
    assert_allclose(dataset.counts.matrix, TWO_STATE_COUNTS)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError):
        load(path)


def test_joblib_dumps_with_separate_array_files_load(write):
    array_file = write(TWO_STATE_MATRIX, "model.pkl_01.npy")
    write(encode_zfile(TWO_STATE_COUNTS.tobytes()), "model.pkl_02.npy.z")
    compressed = ZNDArrayWrapper("model.pkl_02.npy.z", (), (1, (2, 2), TWO_STATE_COUNTS.dtype, False))
    estimator = build_estimator(transmat_=NDArrayWrapper(array_file.name, np.ndarray), countsmat_=compressed)
    path = write(encode_zfile(pickle.dumps(estimator, 2)), "model.pkl")
    assert_allclose(load(path).model.dense, TWO_STATE_MATRIX)
    assert_allclose(load(path).counts.matrix, 5 * TWO_STATE_COUNTS)
    array_file.unlink()
    with pytest.raises(InputError, match=r"array file model\.pkl_01\.npy is missing"):
        load(path)


def test_joblib_dumps_execute_no_code(tmp_path):
    marker = tmp_path / "marker"

    class FileCreatingPayload:
        def __reduce__(self):
            return type(marker).touch, (marker,)

    joblib.dump(np.array([FileCreatingPayload()]), tmp_path / "model.pkl", compress=3)
    with pytest.raises(InputError, match="not a Markov model"):
        load(tmp_path / "model.pkl")
    assert not marker.exists()


def test_compression_is_detected_from_the_content(write):
    assert_allclose(
        load(write(gzip.compress(pickle.dumps(TWO_STATE_MATRIX, 0)), "t.pkl.gz")).model.dense, TWO_STATE_MATRIX
    )
    assert load(write("x^2\n0.5\n1.5\n")).features.arrays[0].tolist() == [[0.5], [1.5]]
    with pytest.raises(InputError, match="LZ4"):
        load(write(b"\x04\x22\x4d\x18 data", "model.pkl"))
