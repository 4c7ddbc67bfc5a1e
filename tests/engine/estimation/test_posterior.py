import numpy as np
import pytest
from scipy.stats import beta, kstest

from engine import Counts, sample_posterior

both_estimators = pytest.mark.parametrize("reversible", [True, False])


def build_counts(matrix, lag=1):
    return Counts(np.array(matrix, float), np.arange(len(matrix)), lag)


@both_estimators
def test_sliding_counts_are_divided_by_the_lag(reversible):
    samples = sample_posterior(build_counts([[900, 100], [100, 900]], lag=10), 600, reversible=reversible)
    assert np.std([np.trace(model.dense) - 1 for model in samples]) == pytest.approx(0.042, abs=0.004)


@both_estimators
def test_on_a_tree_each_row_is_dirichlet(reversible):
    samples = sample_posterior(build_counts([[5, 2, 0], [0.7, 30, 4], [0, 1, 3]]), 800, reversible=reversible)
    matrices = np.array([model.dense for model in samples])
    for (row, column), shapes in {(0, 1): (2, 5), (1, 0): (0.7, 34), (2, 1): (1, 3)}.items():
        assert kstest(matrices[:, row, column], beta(*shapes).cdf).pvalue > 0.002


@both_estimators
@pytest.mark.parametrize("lag", [1, 5000])
def test_samples_are_models_on_the_observed_entries(reversible, lag):
    counts = build_counts([[9, 1, 0, 0], [0, 0, 1, 0], [0, 0, 7, 2], [1, 0, 1, 0]], lag)
    support = (counts.matrix + reversible * counts.matrix.T > 0) & ~np.eye(4, dtype=bool)
    for model in sample_posterior(counts, 30, reversible=reversible):
        assert model.lag == lag
        assert model.dense.sum(axis=1) == pytest.approx(1)
        assert np.array_equal(model.dense * ~np.eye(4, dtype=bool) > 0, support)
        if reversible:
            flux = model.stationary[:, None] * model.dense
            assert flux == pytest.approx(flux.T, rel=1e-9, abs=0)


def test_one_state_has_one_sample():
    assert [model.dense.tolist() for model in sample_posterior(build_counts([[4]]), 2)] == [[[1]], [[1]]]
