import numpy as np
import pytest
from deeptime.decomposition import TICA

import engine
from engine.core.errors import InputError
from engine.decomposition.tica_rma_pca import fit_pca, fit_rma, fit_tica
from tests.support.driver import run_json
from tests.support.feature_series import (
    SWITCH_NAMES,
    build_feature_dataset,
    simulate_ar1_features,
    simulate_switch_features,
)


@pytest.fixture(scope="module")
def trajectories():
    features = simulate_ar1_features([40, 10, 2], 9000) @ np.random.default_rng(1).normal(size=(3, 3)) + 5
    return [features[:4000], features[4000:4003], features[4003:]]


@pytest.mark.parametrize("kinetic_map", [True, False])
def test_tica_matches_deeptime_and_no_pair_spans_two_trajectories(trajectories, kinetic_map):
    tica, frames = fit_tica(trajectories, lag=5, kinetic_map=kinetic_map), np.concatenate(trajectories)
    expected = TICA(lagtime=5, scaling="kinetic_map" if kinetic_map else None).fit_fetch(trajectories[::2])
    np.testing.assert_allclose(tica.eigenvalues, expected.singular_values, atol=1e-9)
    np.testing.assert_allclose(tica.timescales, expected.timescales(lagtime=5), rtol=1e-6)
    np.testing.assert_allclose(np.abs(tica.transform(frames)), np.abs(expected.transform(frames)), atol=1e-6)


def test_transform_returns_an_array_for_an_array_and_a_list_for_a_list(trajectories):
    tica = fit_tica(trajectories, lag=5, n_components=2)
    projected = tica.transform(trajectories)
    assert [array.shape for array in projected] == [(4000, 2), (3, 2), (4997, 2)]
    np.testing.assert_allclose(tica.transform(trajectories[1]), projected[1])


def test_transform_matches_named_features_by_name_and_arrays_by_index():
    values = simulate_switch_features()
    dataset = build_feature_dataset(values)
    tica = fit_tica(dataset, lag=5)
    expected = np.concatenate(tica.transform(dataset))
    reordered = build_feature_dataset((values * [180 / np.pi, 1, 1])[:, ::-1], SWITCH_NAMES[::-1], (0.0, 0.0, 360.0))
    np.testing.assert_allclose(np.concatenate(tica.transform(reordered)), expected, atol=1e-10)
    np.testing.assert_allclose(tica.transform(values), expected)
    with pytest.raises(InputError, match="`data` has 2 features, but the fitted data has 3"):
        tica.transform(values[:, :2])


@pytest.mark.parametrize(("method", "fit"), [("tica", fit_tica), ("rma", fit_rma), ("pca", fit_pca)])
def test_default_arguments_give_the_eigenvalues_of_the_command(method, fit):
    results = run_json("landscape", "demo:chignolin", "--stride", 25, "--method", method, "--show", "coordinates")
    assert fit(engine.load("demo:chignolin", stride=25)).eigenvalues == pytest.approx(results["eigenvalues"])


@pytest.mark.parametrize(("t0", "timescale"), [(0, 6.3635), (10, 49.9725)])
def test_an_evolution_time_removes_the_fast_process(t0, timescale):
    signal = simulate_ar1_features([50, 1], 2_000_000).sum(axis=1)
    assert fit_rma(signal, lag=5, t0=t0).timescales[0] == pytest.approx(timescale, rel=0.03)


def test_directions_that_have_decayed_by_t0_give_no_spurious_modes():
    rma = fit_rma(simulate_ar1_features([100, *[0.5] * 20], 50_000), lag=10, t0=20)
    assert rma.timescales == pytest.approx([100], rel=0.25)


def test_pca_matches_the_singular_value_decomposition(trajectories):
    frames = np.concatenate(trajectories)
    scores, singular_values, _ = np.linalg.svd(frames - frames.mean(axis=0), full_matrices=False)
    pca = fit_pca(trajectories)
    np.testing.assert_allclose(pca.eigenvalues, singular_values**2 / (len(frames) - 1))
    np.testing.assert_allclose(np.abs(pca.transform(frames)), np.abs(scores * singular_values), atol=1e-8)
    assert np.isnan(pca.timescales).all()


def test_standardized_pca_diagonalizes_the_correlation_matrix(trajectories):
    frames = np.concatenate(trajectories)
    expected = np.linalg.eigvalsh(np.corrcoef(frames.T))[::-1] * len(frames) / (len(frames) - 1)
    pca = fit_pca(frames, n_components=2, scale="standard")
    np.testing.assert_allclose(pca.transform(frames).var(axis=0, ddof=1), expected[:2])


def test_constant_redundant_and_badly_scaled_features_do_not_change_the_eigenvalues(trajectories):
    frames = np.concatenate(trajectories)
    padded = np.column_stack(
        [frames * [1e-8, 1, 1e8] + [0, 1e6, 0], np.full(len(frames), 0.1), frames[:, 0] - frames[:, 1]]
    )
    tica = fit_tica(padded, 5)
    np.testing.assert_allclose(tica.eigenvalues, fit_tica(frames, 5).eigenvalues, atol=1e-8)
    assert tica.notes[0].code == "rank_deficient_features"
    assert "only 3 of 5" in tica.notes[0]
    assert len(fit_pca(padded).eigenvalues) == 3


@pytest.mark.parametrize(("timescales", "lag"), [([300], 50), ([300, 3, 1], 5)])
def test_default_lag_is_the_first_with_decayed_autocorrelations(timescales, lag):
    assert fit_tica(simulate_ar1_features(timescales, 40_000)).lag == lag


def test_default_lag_is_at_most_a_tenth_of_the_trajectory():
    assert fit_tica(np.arange(40_000.0)).lag == 2000


@pytest.mark.parametrize(
    ("features", "arguments", "message"),
    [
        (np.ones((50, 2)), {"lag": 1}, "constant"),
        (np.eye(5)[:4], {"lag": 1}, "too few frames"),
        (np.arange(9.0), {"lag": 9}, "too long"),
        (np.arange(9.0), {"lag": 0}, "`lag` must be an integer of at least 1, not 0"),
        (np.arange(9.0), {"lag": 1, "n_components": 2}, "`n_components` is 2, but the features span only 1"),
    ],
)
def test_invalid_arguments_raise_input_error(features, arguments, message):
    with pytest.raises(InputError, match=message):
        fit_tica(features, **arguments)
