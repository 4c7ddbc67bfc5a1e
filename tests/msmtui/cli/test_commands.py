import subprocess
import sys

import numpy as np
import pytest

from msmtui.views import list_view_names
from tests.support.driver import run_command, run_json


@pytest.fixture
def two_states(tmp_path):
    np.savetxt(tmp_path / "t.txt", [[0.9, 0.1], [0.2, 0.8]])
    return tmp_path / "t.txt"


@pytest.mark.parametrize(
    ("options", "unit", "lag_time"),
    [
        ("--dt 20ps --lag 5", "ps", 100),
        ("--dt 20ps --lag 0.1ns", "ps", 100),
        ("--lag 0.1ns", "ns", 0.1),
        ("", "frames", 1),
    ],
)
def test_times_are_in_the_users_unit(two_states, options, unit, lag_time):
    info = run_json("info", two_states, *options.split())
    assert (info["time_unit"], info["lag_time"]) == (unit, pytest.approx(lag_time))
    assert run_json("spectrum", two_states, *options.split())["timescales"] == [pytest.approx(2.8036733 * lag_time)]
    passage = run_json("passage", two_states, "--from", 0, "--to", 1, *options.split())
    assert passage["mfpt"]["markov"] == pytest.approx(10 * lag_time)


def test_unit_of_lag_overrides_the_files_unit():
    in_ps, in_ns = (run_json("spectrum", "demo:chignolin", "--lag", lag) for lag in ("25", "0.1ns"))
    assert (in_ps["time_unit"], in_ns["time_unit"]) == ("ps", "ns")
    np.testing.assert_allclose(in_ps["timescales"], np.multiply(in_ns["timescales"], 1000))


def test_printed_states_are_labels(tmp_path):
    np.savetxt(tmp_path / "s.txt", [0, 2, 2, 2, 3, 3, 3, 2, 5], fmt="%d")
    assert "States: 2, 3" in run_command("info", tmp_path / "s.txt", "--lag", 1).stdout


def test_automatic_lag_has_a_note(tmp_path):
    np.save(tmp_path / "s.npy", np.cumsum(np.random.default_rng(0).random(5000) < 0.05) % 3)
    result = run_command("spectrum", tmp_path / "s.npy", "--json")
    assert "note: The lag is " in result.stderr
    assert result.stdout.startswith("{")


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("0\n1\n0\n", "--lag 7", "lag"),
        ("0\n1\n0\n", "--lag 2ns", "--dt"),
        ("0\n1\n0\n", "--lag 3ps --dt 2ps", "whole number"),
        ("0\n1\n0\n", "--dt soon", "not a time"),
        ("0.5 0.5\n0.1 0.9\n", "--clusters 3", "no features"),
        ("0.5 0.5\n0.1 0.9\n", "--edit {}", "not an edit"),
        ("", "", "empty"),
    ],
)
def test_invalid_input_gives_one_message_and_status_2(tmp_path, content, options, cause):
    (tmp_path / "bad.txt").write_text(content)
    result = run_command("spectrum", tmp_path / "bad.txt", *options.split())
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr


def test_built_model_gives_the_same_results_and_is_overwritten_only_with_force(tmp_path):
    source, path = ["demo:fs-peptide", "--lag", "20ps", "--estimator", "nonreversible"], tmp_path / "model.npz"
    assert run_command("build", *source, "-o", path).status == 0
    np.testing.assert_allclose(run_json("spectrum", path)["timescales"], run_json("spectrum", *source)["timescales"])
    assert run_json("info", path, "--lag", 25, "--estimator", "reversible")["stationary"] == pytest.approx(
        run_json("info", "demo:fs-peptide")["stationary"]
    )
    before = path.read_bytes()
    assert run_command("build", "demo:toy", "-o", path).status == 2
    assert path.read_bytes() == before
    assert run_command("build", "demo:toy", "-o", path, "--force").status == 0


def test_without_a_terminal_the_overview_is_printed():
    assert "Potential" in run_command().stdout


@pytest.mark.parametrize("name", [*list_view_names(), "build", "explore", "frames", "report", "tour"])
def test_help_has_examples(name):
    assert "msmtui " in run_command(name, "--help").stdout.split("Example")[1]


def test_the_shell_completes_commands_and_options(monkeypatch):
    monkeypatch.setenv("_MSMTUI_COMPLETE", "bash_complete")
    for words, expected in [("msmtui spec", "spectrum"), ("msmtui spectrum --mode", "--modes")]:
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", str(words.count(" ")))
        assert f"plain,{expected}" in subprocess.check_output([sys.executable, "-m", "msmtui"], text=True)


def test_spectrum_of_a_saved_model_imports_no_slow_library(two_states):
    command = [sys.executable, "-X", "importtime", "-m", "msmtui", "spectrum", two_states]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not [name for name in ("numba", "textual", "sklearn", "h5py", "matplotlib") if f"| {name}\n" in imported]


def test_explorer_starts_without_importing_numpy():
    code = "import sys, msmtui.cli.explore, msmtui.output.preferences, msmtui.tui.app; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_villin_has_its_reference_timescales(public_data):
    spectrum = run_json("spectrum", public_data / "villin" / "contacts-547.txt", "--dt", "0.2ns", "--lag", "10ns")
    assert spectrum["timescales"][:3] == pytest.approx([1196.953, 141.9664, 93.5594], rel=1e-6)
