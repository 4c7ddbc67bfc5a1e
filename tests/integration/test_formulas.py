"""The command's JSON against the definitions, implemented in dense NumPy."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.linalg
from pytest import approx

from tests.support.driver import run_json
from tests.support.reference_models import compute_dense_eigensystem, normalize_rows, with_rescaled_entry

LAG = 3
N_STATES = 6
FIRST_LABEL = 10


def compute_stationary(matrix):
    left = compute_dense_eigensystem(matrix)[1][0].real
    return left / left.sum()


def count_sliding_transitions(trajectories, n_states=N_STATES):
    """Return the count matrix at LAG, without the pairs that have a negative state."""
    counts = np.zeros((n_states, n_states))
    for trajectory in trajectories:
        sources, targets = trajectory[:-LAG], trajectory[LAG:]
        is_valid = (sources >= 0) & (targets >= 0)
        np.add.at(counts, (sources[is_valid], targets[is_valid]), 1)
    return counts


def compute_flux_mfpt(counts, is_last_in_source):
    """Return the Hill relation: the population that was last in the source, over the flux that leaves it."""
    is_visited = counts.sum(axis=1) > 0
    matrix, mask = normalize_rows(counts[is_visited][:, is_visited]), is_last_in_source[is_visited]
    populations = compute_stationary(matrix)[mask]
    return LAG * populations.sum() / (populations @ matrix[mask][:, ~mask]).sum()


@pytest.fixture(scope="module")
def trajectories():
    """Random walks of very different lengths on a linear chain, as state indices."""
    rng = np.random.default_rng(1)
    return [np.abs(rng.choice([-1, 0, 1], size, p=[0.1, 0.78, 0.12]).cumsum() % 11 - 5) for size in (900, 40, 3000)]


@pytest.fixture(scope="module")
def arguments(trajectories, tmp_path_factory):
    directory = tmp_path_factory.mktemp("trajectories")
    for index, trajectory in enumerate(trajectories):
        np.save(directory / f"{index}.npy", trajectory + FIRST_LABEL)
    return directory, "--lag", LAG, "--estimator", "nonreversible", "--samples", 0


@pytest.fixture(scope="module")
def counts(trajectories):
    return count_sliding_transitions(trajectories)


@pytest.fixture(scope="module")
def matrix(counts):
    return normalize_rows(counts)


def test_first_order_and_exact_eigenvalues(arguments, matrix):
    edited = with_rescaled_entry(matrix, 2, 3, 0.3)
    eigenvalues, left, right = compute_dense_eigensystem(matrix)
    expected_eigenvalues = {
        "base": eigenvalues,
        "first_order": eigenvalues + np.diag(left @ (edited - matrix) @ right),
        "exact": compute_dense_eigensystem(edited)[0],
    }
    result = run_json("perturb", *arguments, "--set", 12, 13, 0.3)
    for name, expected in expected_eigenvalues.items():
        assert result["eigenvalues"][name] == approx(expected)
        assert result["timescales"][name] == approx(-LAG / np.log(expected[1:]))


def test_mean_eigenvalue_shift_under_default_noise(arguments, counts, matrix):
    rng, n_draws, eigenvalues = np.random.default_rng(0), 1000, []
    for _ in range(n_draws):
        noisy = counts.copy()
        noisy.flat[rng.choice(noisy.size, 2, replace=False)] += rng.normal(5, 3, 2)
        eigenvalues.append(compute_dense_eigensystem(normalize_rows(noisy.clip(0)))[0][1].real)
    shifts = np.array(eigenvalues) - compute_dense_eigensystem(matrix)[0][1]
    result = run_json("perturb", *arguments, "--noise", "--repeats", n_draws)["eigenvalues"]
    assert result["exact"][1] - result["base"][1] == approx(shifts.mean(), abs=5 * shifts.std() / np.sqrt(n_draws))


@pytest.mark.parametrize("mode", [0, 2])
def test_sensitivities_match_central_differences(arguments, counts, matrix, mode):
    def compute_left_vector(entry, step):
        left = compute_dense_eigensystem(with_rescaled_entry(matrix, *entry, matrix[entry] + step))[1][mode]
        return left / (np.linalg.norm(left) * np.sign(left[0]) if mode else left.sum())

    derivatives = [
        (compute_left_vector(entry, 1e-6) - compute_left_vector(entry, -1e-6)) / 2e-6
        for entry in np.ndindex(matrix.shape)
    ]
    expected = 2 / N_STATES**2 * np.square(derivatives).sum(axis=1).reshape(matrix.shape)
    variances = (1 - np.square(matrix).sum(axis=1)) / (counts.sum(axis=1) / LAG + 1)
    result = run_json("sloppiness", *arguments, "--mode", mode)
    assert result["expected_deviation"] == approx(1e-4 * np.average(expected.sum(axis=1), weights=variances), rel=1e-6)
    assert result["decades"] == approx(np.log10(expected.max() / expected.min()), abs=1e-5)
    stiffest = result["stiffest"][0]
    assert stiffest["sensitivity"] == approx(expected.max())
    assert expected[stiffest["from"] - FIRST_LABEL, stiffest["to"] - FIRST_LABEL] == approx(expected.max())


def test_six_mfpt_estimators(arguments, trajectories, matrix):
    set_indices = np.array([0, 0, -1, -1, -1, 1])  # for each state: 0 in the source, 1 in the target, else −1
    histories, hitting_times, passage_times = [], [], []
    for trajectory in trajectories:
        sets = set_indices[trajectory]
        last_visit = np.maximum.accumulate(np.where(sets >= 0, np.arange(len(sets)), -1))
        history = np.where(last_visit >= 0, sets[last_visit], -1)  # the set that was visited last
        histories.append(history)
        entry_frames, target_frames = np.flatnonzero(np.diff(history, prepend=-1)), np.flatnonzero(sets == 1)
        passage_times += [end - start for start, end in pairwise(entry_frames) if history[start] == 0]
        for frame in np.flatnonzero(sets == 0):
            hitting_times += list(target_frames[target_frames > frame][:1] - frame)

    augmented_trajectories = [
        np.where(history < 0, -1, trajectory + N_STATES * history)
        for trajectory, history in zip(trajectories, histories, strict=True)
    ]
    augmented_matrix = np.zeros((2 * N_STATES, 2 * N_STATES))
    for last_set, i, j in np.ndindex(2, N_STATES, N_STATES):
        if set_indices[i] != 1 - last_set:
            next_set = last_set if set_indices[j] < 0 else set_indices[j]
            augmented_matrix[i + N_STATES * last_set, j + N_STATES * next_set] = matrix[i, j]
    is_last_in_source = np.arange(2 * N_STATES) < N_STATES
    mfpts = LAG * np.linalg.solve(np.eye(5) - matrix[:5, :5], np.ones(5))
    augmented_counts = count_sliding_transitions(augmented_trajectories, 2 * N_STATES)
    expected = {
        "markov": np.average(mfpts[:2], weights=compute_stationary(matrix)[:2]),
        "markov_entry": compute_flux_mfpt(augmented_matrix, is_last_in_source),
        "non_markov": compute_flux_mfpt(augmented_counts, is_last_in_source),
        "core_set": compute_flux_mfpt(count_sliding_transitions(histories, 2), np.array([True, False])),
        "naive": np.mean(hitting_times),
        "observed": np.mean(passage_times),
    }
    assert run_json("passage", *arguments, "--from", "10,11", "--to", 15)["mfpt"] == approx(expected)


@pytest.fixture
def feature_file(tmp_path):
    rng = np.random.default_rng(2)
    frames = np.sin(rng.normal(size=(400, 3)).cumsum(axis=0) * [0.1, 0.2, 0.4]) @ rng.normal(size=(3, 3))
    np.save(tmp_path / "features.npy", frames)
    return tmp_path / "features.npy"


def test_diffusion_map_eigenvalues(feature_file):
    frames = np.load(feature_file)
    kernel = np.exp(-np.square(frames[:, None] - frames).sum(axis=2) / (2 * 0.4))
    actual = run_json("landscape", feature_file, "--method", "diffusion", "--epsilon", 0.4)["eigenvalues"]
    assert actual == approx(compute_dense_eigensystem(normalize_rows(kernel))[0][: len(actual)].real, abs=1e-4)


def test_linear_projection_eigenvalues(feature_file):
    frames = np.load(feature_file)

    def compute_covariances(lag):
        """Return the symmetrized time-lagged covariance and the instantaneous one."""
        stacked = np.vstack([frames[: len(frames) - lag], frames[lag:]])
        initial, lagged = np.split(stacked - stacked.mean(axis=0), 2)
        return (initial.T @ lagged + lagged.T @ initial) / len(stacked), np.cov(stacked.T, bias=True)

    def run_projection(*options):
        return run_json("landscape", feature_file, "--method", *options)["eigenvalues"]

    assert run_projection("pca") == approx(np.linalg.eigvalsh(compute_covariances(0)[0])[::-1], rel=0.003)
    expected_tica = scipy.linalg.eigvalsh(*compute_covariances(2))[::-1]
    assert run_projection("tica", "--tica-lag", 2) == approx(expected_tica, abs=0.005)
    expected_rma = scipy.linalg.eigvalsh(compute_covariances(3)[0], compute_covariances(1)[0])[::-1]
    assert run_projection("rma", "--tica-lag", 2, "--t0", 1) == approx(expected_rma, abs=0.01)
