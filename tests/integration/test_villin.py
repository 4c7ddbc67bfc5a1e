"""Agreement with deeptime on a public trajectory of villin, at a lag of 50 frames of 0.2 ns."""

import numpy as np
import pytest

from engine import Dataset, MSMEstimator, count_transitions, eigenspectrum, estimate, sample_posterior
from engine.discretization.macrostates import compute_macrostates
from engine.validation.chapman_kolmogorov import compute_ck_curves
from engine.validation.lag_scan import iter_lag_scan
from engine.validation.lag_selection import choose_lag

LAG = 50


@pytest.fixture(scope="module")
def microstates(public_data):
    return np.loadtxt(public_data / "villin" / "contacts-547.txt", dtype=np.int32) - 1


@pytest.fixture(scope="module")
def macrostates(public_data):
    return np.loadtxt(public_data / "villin" / "macrostates-12.txt", dtype=np.int32) - 1


def count_with_deeptime(states, lag, mode="sliding"):
    from deeptime.markov import TransitionCountEstimator

    return TransitionCountEstimator(lag, mode).fit_fetch(states).submodel_largest()


def fit_with_deeptime(states, lag):
    from deeptime.markov.msm import MaximumLikelihoodMSM

    return MaximumLikelihoodMSM(maxerr=1e-11).fit_fetch(count_with_deeptime(states, lag))


@pytest.mark.parametrize(
    ("reversible", "expected"), [(True, [1196.953, 141.9664, 93.5594]), (False, [1169.056, 137.2092, 89.2740])]
)
def test_timescales(microstates, reversible, expected):
    model = estimate(count_transitions(microstates, LAG), reversible)
    assert 0.2 * eigenspectrum(model, 4).timescales == pytest.approx(expected, rel=1e-6)


def test_lag_scan(macrostates):
    for row in iter_lag_scan([macrostates], [5, 50, 500], 3):
        assert row.timescales == pytest.approx(fit_with_deeptime(macrostates, row.lag).timescales(3), rel=1e-5)


def test_the_chosen_lag_is_beyond_the_false_plateau(microstates):
    choice = choose_lag([microstates])
    assert (choice.lag, choice.is_converged) == (500, True)


def test_pcca(microstates):
    result, deeptime_result = estimate(count_transitions(microstates, LAG)), fit_with_deeptime(microstates, LAG)
    assert compute_macrostates(result).suggested_count == 2
    for count in (2, 3, 4):
        partition, reference = compute_macrostates(result, count), deeptime_result.pcca(count)
        assert set(partition.sets) == {tuple(members) for members in reference.sets}
        order = [reference.assignments[members[0]] for members in partition.sets]
        assert partition.memberships == pytest.approx(reference.memberships[:, order], abs=0.01)


@pytest.mark.parametrize("count", [7, 8])
def test_pcca_converges_for_many_sets(microstates, count):
    partition = compute_macrostates(estimate(count_transitions(microstates, LAG)), count)
    reference = fit_with_deeptime(microstates, LAG)

    def compute_crispness(memberships):
        weights = reference.stationary_distribution
        return (weights @ memberships**2 / (weights @ memberships)).sum()

    assert compute_crispness(partition.memberships) == pytest.approx(
        compute_crispness(reference.pcca(count).memberships), abs=1e-3
    )


def test_chapman_kolmogorov(macrostates):
    multiples = [1, 4, 20]
    models = [fit_with_deeptime(macrostates, LAG * multiple) for multiple in multiples]
    deeptime_result = models[0].ck_test(models, 3, include_lag0=False)
    result = compute_ck_curves(
        estimate(count_transitions(macrostates, LAG)),
        models[0].pcca(3).memberships,
        Dataset("villin", trajectories=(macrostates,)),
        MSMEstimator(),
        multiples,
    )
    assert result.predicted == pytest.approx(deeptime_result.predictions, abs=1e-6)
    assert result.estimated == pytest.approx(deeptime_result.estimates, abs=1e-6)


@pytest.mark.parametrize("reversible", [True, False])
def test_posterior_quantiles(macrostates, reversible):
    from deeptime.markov.tools.estimation.dense.tmat_sampling.tmatrix_sampler import TransitionMatrixSampler

    effective = count_with_deeptime(macrostates, LAG, "sliding-effective").count_matrix
    deeptime_result = TransitionMatrixSampler(effective, reversible, n_steps=100, seed=1).sample(1000)
    result = sample_posterior(count_transitions(macrostates, LAG), 1000, reversible=reversible)

    def compute_quantiles(matrices):
        slowest = np.sort(np.abs(np.linalg.eigvals(matrices)))[:, -4:-1]
        return np.quantile(-LAG / np.log(slowest), [0.025, 0.5, 0.975], axis=0)

    expected = compute_quantiles(deeptime_result)
    assert compute_quantiles([model.dense for model in result]) == pytest.approx(expected, rel=0.07)


def test_samples_are_nearly_independent(microstates):
    populations = np.log([model.stationary for model in sample_posterior(count_transitions(microstates, LAG), 150)])
    centered = populations - populations.mean(axis=0)
    assert np.mean((centered[1:] * centered[:-1]).mean(axis=0) / centered.var(axis=0)) < 0.1
