"""Inputs that MSM tools commonly mishandle, tested from the file to the command's output."""

import numpy as np
import pytest
from pytest import approx

from tests.support.driver import run_command, run_json
from tests.support.edge_cases import make_metropolis_chain

NONREVERSIBLE = ("--estimator", "nonreversible")


@pytest.fixture
def write_files(tmp_path):
    """A function that writes row trajectory (a string of labels) or matrix to its own file."""

    def write_contents(*contents):
        paths = [tmp_path / f"{index}.txt" for index in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            if isinstance(content, str):
                path.write_text("\n".join(content.split()) + "\n")
            else:
                np.savetxt(path, content)
        return paths

    return write_contents


def test_labels_are_not_indices(write_files):
    paths = write_files("0 2 2 2 3 3 3 2 5")
    info = run_json("info", *paths, "--lag", 1)
    assert (info["labels"], info["dropped_labels"]) == ([2, 3], [0, 5])
    result = run_command("passage", *paths, "--lag", 1, "--from", 0, "--to", 3)
    assert result.status == 2 and "dropped" in result.stderr


def test_a_tie_between_disconnected_sets_is_reported(write_files):
    paths = write_files("0 0 0 1 1 1 0", "2 2 2 3 3 3 2")
    assert run_json("spectrum", *paths, "--lag", 1)["timescales"] == approx([0.910239], rel=1e-6)
    assert "tie" in " ".join(run_json("info", *paths, "--lag", 1)["notes"])


def test_unassigned_frames_are_neither_a_state_nor_counted_across(write_files):
    info = run_json("info", *write_files("0 0 -1 1 1 0 -1 -1"), "--lag", 1)
    assert sorted(info["labels"] + info["dropped_labels"]) == [0, 1] and len(info["labels"]) == 1


def test_a_slow_timescale_is_finite(write_files):
    paths = write_files([[1 - 3e-15, 3e-15], [1e-15, 1 - 1e-15]])
    assert run_json("info", *paths)["stationary"] == approx([0.25, 0.75])
    assert run_json("spectrum", *paths)["timescales"] == approx([2.5e14])
    assert run_json("passage", *paths, "--from", 0, "--to", 1)["mfpt"]["markov"] == approx(1 / 3e-15)


def test_complex_eigenvalues_are_reported(write_files):
    paths = write_files((np.eye(3) + np.roll(np.eye(3), 1, axis=1)) / 2)
    spectrum = run_json("spectrum", "--modes", 99, *paths)
    assert spectrum["eigenvalues"] == approx([1, 0.25, 0.25])
    assert spectrum["eigenvalues_imag"] == approx([0, 0.433013, -0.433013], abs=1e-6)
    assert spectrum["timescales"] == approx([1.442695] * 2)
    assert run_command("validate", *paths, "--show", "macrostates", "--macrostates", 2).status == 2


def test_lag_without_a_model_does_not_abort_a_scan(write_files):
    scan = run_json("validate", *write_files("0 0 0 1 1 1 0"), "--lags", "1,3,7")
    assert scan["lags"] == [1, 3, 7] and scan["timescales"][0] == approx([0.910239], rel=1e-6)
    assert not any(scan["timescales"][1]) and not any(scan["timescales"][2])


def test_the_reversible_estimate_converges(write_files):
    info = run_json("info", *write_files([[1e6, 1, 0], [4, 1e6, 2], [0, 1, 1e6]]))
    assert info["stationary"] == approx([0.5714282, 0.1428578, 0.2857141], abs=1e-7)


@pytest.mark.parametrize("lag", ["5", "100ps"])
def test_times_are_in_the_unit_of_dt(write_files, lag):
    arguments = ("--lag", lag, *write_files([[0.9, 0.1], [0.2, 0.8]]), "--dt", "20ps")
    assert run_json("passage", "--to", 1, *arguments, "--from", 0)["mfpt"]["markov"] == approx(1000)
    assert run_json("spectrum", *arguments)["timescales"] == approx([280.37], abs=0.01)


def test_equilibrium_and_entry_mfpts_are_reported_separately(write_files):
    times = run_json("passage", *write_files(make_metropolis_chain(np.zeros(4))), "--from", "0,1", "--to", 3)["mfpt"]
    assert (times["markov"], times["markov_entry"]) == approx((22, 20))


def test_history_labels_keep_the_first_pair(write_files):
    arguments = ("passage", *write_files("0 0 1 0 1 1 2 1 2 1 0"), "--lag", 1, *NONREVERSIBLE)
    forward, backward = (run_json(*arguments, "--from", a, "--to", b)["mfpt"] for a, b in ((0, 2), (2, 0)))
    assert [forward[name] for name in ("non_markov", "observed", "markov", "naive")] == approx([6, 6, 5.5, 14 / 3])
    assert [backward[name] for name in ("non_markov", "observed", "markov")] == approx([4, 4, 4.5])


def test_states_are_shared_across_trajectories(write_files):
    assert run_json("info", *write_files("0 1 2 1 0 1 2", "2 3 3 2 1 0"), "--lag", 1)["labels"] == [0, 1, 2, 3]


def test_the_diffusion_map_of_a_circle(write_files):
    angles = np.arange(200) * np.pi / 100
    results = run_json("landscape", *write_files(np.c_[np.cos(angles), np.sin(angles)]), "--epsilon", 0.1)
    assert results["eigenvalues"][:5] == approx([1, 0.9485998, 0.9485998, 0.81028, 0.81028], abs=1e-6)


def test_frame_numbers_refer_to_the_file_after_a_stride(write_files):
    paths = write_files("1 " * 10, "1 " * 7)
    frames = run_json("frames", *paths, "--skip", 1, "--stride", 3, "--dt", "2ps", "--lag", 1, "--state", 1)["frames"]
    expected = [(str(paths[file]), frame, 2 * frame) for file, frame in ((0, 1), (0, 4), (0, 7), (1, 1), (1, 4))]
    assert sorted((row["file"], row["frame"], row["time"]) for row in frames) == expected


def test_macrostate_count_is_limited_by_the_spectrum_and_transitions_are_nonnegative(write_files):
    def compute_macrostates(matrix):
        return run_json("validate", *write_files(matrix), "--show", "macrostates", "--macrostates", 3)

    results = compute_macrostates(np.kron([[0.9, 0.1], [0.1, 0.9]], np.full((2, 2), 0.5)))
    assert results["sets"] == [[0, 1], [2, 3]] and "Only 2" in results["note"]
    coarse = compute_macrostates(make_metropolis_chain(np.zeros(6)))["coarse_transitions"]
    assert np.array(coarse) == approx(np.array([[7, 1, 0], [1, 6, 1], [0, 1, 7]]) / 8)


def test_intervals_account_for_overlapping_counts(write_files):
    results = run_json("spectrum", *write_files([[900, 100], [100, 900]]), "--lag", 10, "--samples", 400)
    width = np.exp(-10 / results["timescales_high"][0]) - np.exp(-10 / results["timescales_low"][0])
    assert width / (2 * 1.96) == approx(0.042, rel=0.15)
