import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from engine.linalg.generator import GeneratorMatrix
from tests.support.transition_matrices import build_random_sparse_matrix


@pytest.mark.parametrize("store", [csr_array, csr_array.toarray])
@pytest.mark.parametrize(
    ("size", "avoid_jit", "is_sparse"),
    [(128, False, False), (129, False, True), (1200, True, False), (1201, True, True)],
)
def test_storage_depends_on_the_size_and_not_on_the_input_format(store, size, avoid_jit, is_sparse):
    matrix = build_random_sparse_matrix(size)
    generator, vector = GeneratorMatrix(store(matrix), avoid_jit=avoid_jit), np.linspace(1, 2, size)
    assert generator.is_sparse == is_sparse
    assert_allclose(generator.multiply_vectors(vector), vector - matrix @ vector, atol=1e-14)
    assert_allclose(generator.multiply_vectors(vector, transpose=True), vector - vector @ matrix, atol=1e-14)


def test_an_edit_uses_the_kernels_even_if_its_root_avoids_them():
    root = GeneratorMatrix(build_random_sparse_matrix(300), avoid_jit=True)
    assert (root.is_sparse, GeneratorMatrix(root.transitions, root).is_sparse) == (False, True)
