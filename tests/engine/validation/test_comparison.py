from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.stats import beta

from engine import Dataset, InputError, MarkovModel, estimate
from engine.data.recipes import MacrostateRecipe
from engine.validation.comparison import compare_models
from tests.support.simulated_trajectories import THREE_WELLS, build_random_walk_model

SLOWER = MarkovModel([[0.97, 0.03, 0], [0.06, 0.93, 0.01], [0, 0.02, 0.98]])


def test_states_are_matched_by_label_in_any_order():
    order = [2, 0, 1]
    comparison = compare_models(THREE_WELLS, MarkovModel(THREE_WELLS.dense[np.ix_(order, order)], ["2", "0", "1"]))
    assert comparison.matching.indices[1].tolist() == [1, 2, 0]
    assert comparison.modes.overlaps == approx(np.eye(2))
    assert [*comparison.populations.ratio, *comparison.rates.ratio] == approx([1] * 5)


def test_a_single_changed_entry_accounts_for_the_whole_eigenvalue_change():
    entries = compare_models(THREE_WELLS, SLOWER).modes.decompose_eigenvalue_change(1)
    assert (entries.origins.tolist(), entries.targets.tolist()) == ([1], [2])
    assert entries.fractions == approx([1])


@pytest.mark.parametrize("lags", [(1, 1), (1, 3), (3, 2)])
def test_entry_contributions_sum_to_one(lags):
    rng, counts = np.random.default_rng(0), build_random_walk_model(6).dense
    first, second = (estimate(counts + 0.02 * rng.uniform(size=(6, 6)), False).with_lag(lag) for lag in lags)
    comparison = compare_models(first, second, n_samples=0)
    assert comparison.modes.decompose_eigenvalue_change(1, max_entries=100).fractions.sum() == approx(1)
    assert [note.code for note in comparison.notes] == ([] if lags == (1, 1) else ["unequal_lags"])


def test_ratio_intervals_match_independent_beta_posteriors():
    first, second = estimate([[9900, 100], [400, 9600]]), estimate([[9800, 200], [400, 9600]])
    rates = compare_models(first, second, 0, 1, n_samples=1000).rates
    samples = beta.rvs([[100], [200]], [[9900], [9800]], size=(2, 100_000), random_state=np.random.default_rng(0))
    assert (rates.first, rates.second) == (approx([0.01, 0.04]), approx([0.02, 0.04]))
    assert [rates.ratio_low[0], rates.ratio_high[0]] == approx(
        np.quantile(samples[1] / samples[0], [0.025, 0.975]), rel=0.03
    )
    assert rates.is_significant.tolist() == [True, False]


def test_a_model_is_sampled_independently_of_its_copy_and_one_without_counts_is_exact():
    model = estimate([[9900, 100], [400, 9600]])
    with_copy, with_matrix = (compare_models(model, other).timescales for other in (model, model.dense))
    assert with_copy.ratio_low[0] < 0.95 and with_copy.ratio_high[0] > 1.05
    assert with_matrix.low[1] == approx(with_matrix.high[1])
    assert np.isnan(compare_models(model.dense, model.dense).timescales.ratio_low).all()


def test_populations_are_normalized_over_the_shared_states():
    comparison = compare_models(build_random_walk_model(4), build_random_walk_model(3))
    assert comparison.free_energy_change[0] == approx([0, 0, 0], abs=1e-12)
    assert [note.code for note in comparison.notes] == ["unmatched_states"]
    assert comparison.rates is None  # The default target, state 3, is not shared.


def test_invalid_arguments_are_rejected():
    data = Dataset("first", model=THREE_WELLS)
    with pytest.raises(InputError, match="defined separately"):
        compare_models(data, replace(data, state_recipe=MacrostateRecipe(fingerprint="other")))
    with pytest.raises(InputError, match="both source and target"):
        compare_models(THREE_WELLS, SLOWER, source=0)
    with pytest.raises(InputError, match="at most 2"):
        compare_models(THREE_WELLS, SLOWER).modes.find_counterpart(3)
