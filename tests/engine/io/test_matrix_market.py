"""Matrix Market files."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from engine import InputError, load
from engine.io.matrix_market import parse_matrix_market
from tests.support.sample_inputs import THREE_STATE_MATRIX


def write_matrix_market(write, banner, body):
    return write(f"%%MatrixMarket matrix {banner}\n% a comment\n\n{body}", "matrix.mtx")


@pytest.mark.parametrize("store", [np.array, scipy.sparse.coo_array])
@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_matrix_market_files_from_scipy_round_trip(tmp_path, store, symmetry):
    matrix = np.random.default_rng(0).random((6, 6)).round(1) ** 9
    matrix = matrix + matrix.T if symmetry == "symmetric" else matrix
    scipy.io.mmwrite(tmp_path / "matrix.mtx", store(matrix), symmetry=symmetry)
    assert_array_equal(scipy.sparse.coo_array(parse_matrix_market(tmp_path / "matrix.mtx")).toarray(), matrix)


@pytest.mark.parametrize("matrix", [THREE_STATE_MATRIX, scipy.sparse.coo_array(THREE_STATE_MATRIX)])
def test_dense_and_coordinate_files_load(tmp_path, matrix):
    scipy.io.mmwrite(tmp_path / "t.mtx", matrix)
    assert_allclose(load((tmp_path / "t.mtx").rename(tmp_path / "T.MTX")).model.dense, THREE_STATE_MATRIX)


@pytest.mark.parametrize("field", ["integer", "real"])
@pytest.mark.parametrize(("text", "value"), [("8e+05", 8e5), ("8.0D+05", 8e5), ("2.5", 2.5), ("+7", 7)])
def test_values_are_parsed_completely(write, field, text, value):
    path = write_matrix_market(write, f"coordinate {field} general", f"2 2 4\n1 1 90\n1 2 1\n2 1 2\n2 2 {text}\n")
    assert_array_equal(load(path).counts.matrix.toarray(), [[90, 1], [2, value]])


@pytest.mark.parametrize(
    ("banner", "body", "cause"),
    [
        ("coordinate real general", "1 1 1\n1 1 8,5\n", "8,5"),
        ("coordinate real general", "1 1 1\n1 1 1.0-100\n", "1.0-100"),
        ("coordinate real general", "1 1 1\n1 1 8 5\n", "columns"),
        ("coordinate real general", "2 2 1\n1 1 8\n2 2 5\n", "declares 1 entries, but has 2"),
        ("coordinate real general", "2 2 1\n0 0 8\n", "indices start at 1"),
        ("coordinate real symmetric", "2 2 2\n1 2 8\n2 1 8\n", "both triangles"),
        ("coordinate pattern general", "2 2 2\n1 2\n2 1\n", 'no values.*kind="counts"'),
        ("coordinate complex general", "1 1 1\n1 1 1 0\n", "complex"),
        ("array real general", "2 2\n1\n2\n3\n", "truncated"),
    ],
)
def test_malformed_matrix_market_files_are_rejected(write, banner, body, cause):
    with pytest.raises(InputError, match=cause):
        load(write_matrix_market(write, banner, body))


def test_pattern_matrix_loads_as_counts_with_kind(write):
    path = write_matrix_market(write, "coordinate pattern symmetric", "2 2 2\n1 1\n2 1\n")
    assert_array_equal(load(path, kind="counts").counts.matrix.toarray(), [[1, 1], [1, 0]])
