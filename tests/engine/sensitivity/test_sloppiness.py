import numpy as np
import pytest
from numpy.testing import assert_allclose

import engine
from engine.models.markov_model import MarkovModel
from engine.sensitivity import sloppiness
from engine.sensitivity.observables import KineticObservable
from engine.sensitivity.sloppiness import (
    classify_robustness,
    compute_expected_deviation,
    compute_row_uncertainties,
    compute_sensitivity_analysis,
    summarize_sensitivities,
)
from tests.support.reference_models import build_barrier_chain, build_random_model, compute_mpmath_sensitivities


def test_summary_matches_mpmath_and_names_entries_by_label():
    model = MarkovModel(build_barrier_chain(3, n=5).dense, list("abcde"))
    expected = compute_mpmath_sensitivities(model, 1)
    result = summarize_sensitivities(model)
    for entry, flat_index in ((result.stiffest[0], expected.argmax()), (result.sloppiest, expected.argmin())):
        assert (entry.source, entry.target) == tuple("abcde"[index] for index in divmod(flat_index, 5))
        assert entry[2:] == pytest.approx((model.dense.flat[flat_index], expected.flat[flat_index]))
    assert result.decades == pytest.approx(np.log10(expected.max() / expected.min()))


@pytest.mark.parametrize(("total_counts", "assumed_counts"), [(None, 5000), (200, 200)])
def test_expected_deviation_weights_rows_by_their_dirichlet_variance(total_counts, assumed_counts):
    model = build_barrier_chain(3, n=5)
    weights = (1 - (model.dense**2).sum(axis=1)) / (assumed_counts * model.stationary + 1)
    expected = 0.01**2 * np.average(compute_mpmath_sensitivities(model, 2).sum(axis=1), weights=weights)
    assert compute_expected_deviation(model, 2, total_counts=total_counts) == pytest.approx(expected)


def test_total_counts_must_be_positive():
    with pytest.raises(engine.InputError, match="`total_counts` must be a positive number, not 0"):
        compute_expected_deviation(build_random_model(4), total_counts=0)


def test_unresolved_values_are_counted_and_excluded_from_the_decades():
    model = build_barrier_chain(45)
    result, values = summarize_sensitivities(model, 0), engine.sensitivities(model, 0)
    assert result.summary.n_unresolved == np.isnan(values).sum() > 0
    assert result.decades == pytest.approx(np.log10(np.nanmax(values) / np.nanmin(values)))


def test_entry_of_one_is_undefined_and_has_no_weight():
    model = MarkovModel([[0, 1, 0], [0.2, 0.5, 0.3], [0.1, 0.1, 0.8]])
    assert np.argwhere(np.isnan(engine.sensitivities(model, 1))).tolist() == [[0, 1]]
    result = summarize_sensitivities(model, 1)
    assert (result.summary.n_undefined, result.summary.n_unresolved) == (1, 0)
    assert result.expected_deviation > 0


def test_degenerate_mode_is_unresolved_and_classified_as_mixed():
    model = MarkovModel(0.7 * np.eye(3) + 0.1)
    assert np.isnan(engine.sensitivities(model, 1)).all()
    result = summarize_sensitivities(model, 1)
    assert (result.verdict.category, result.verdict.nearest_mode, result.sloppiest) == ("mixed", 2, None)


@pytest.mark.parametrize(
    ("kind", "deviation", "expected"),
    [
        ("eigenvector", 0.009, "robust"),
        ("timescale", 0.011, "fragile"),
        ("eigenvalue", 2e-4, "fragile"),
        ("eigenvector", np.nan, "unresolved"),
    ],
)
def test_verdict_thresholds(kind, deviation, expected):
    assert classify_robustness(KineticObservable(kind, 1), deviation, np.array([0, 0.1, 0.2])).category == expected


def test_blockwise_analysis_matches_the_full_matrix(monkeypatch):
    monkeypatch.setattr(sloppiness, "MAX_MAP_SIZE", 50)
    model = build_random_model(150, reversible=True, density=0.05)
    analysis, values = compute_sensitivity_analysis(model, KineticObservable(mode=1)), engine.sensitivities(model, 1)
    summary = analysis.summary
    assert_allclose(analysis.pooled_values, values.reshape(50, 3, 50, 3).max(axis=(1, 3)))
    assert_allclose(summary.stiffest["value"], np.sort(values, axis=None)[:-51:-1])
    assert_allclose(values[summary.stiffest["row"], summary.stiffest["column"]], summary.stiffest["value"])
    assert summary.stiffest_observed["value"][0] == pytest.approx(values[model.dense > 0].max())
    assert summary.level_counts.sum() == 150**2
    assert_allclose(analysis.derivatives.compute_block(slice(5, 30), slice(20, 60)).resolved, values[5:30, 20:60])

    effective_counts = np.arange(150.0)
    weights = (1 - (model.dense**2).sum(axis=1)) / (effective_counts + 1)
    expected = 15**2 * 0.01**2 * np.average(values.sum(axis=1), weights=weights)
    uncertainties = compute_row_uncertainties(model, effective_counts)
    assert summary.compute_expected_deviation(uncertainties) == pytest.approx(expected)
