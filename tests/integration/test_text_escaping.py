"""Labels and file names are escaped in CSV files and on the clipboard, so they are never interpreted."""

import csv
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.core.labels import format_labels, parse_labels
from msmtui.session.command_line import quote_shell_word
from msmtui.views.passage.controls import CORES
from msmtui.views.shared.state_sets import SOURCE_SET, TARGET_SET
from tests.support.driver import Driver, run_command, run_json

LABELS = ["=1+1", "a;b", "a", "b", "a,b", '"a"', "it's [x] $HOME", "-x", "#2", "\x1b]0;t\x07\n", "1-3", "é\\"]


@pytest.fixture
def states_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path("-run\x1b 'a';b.npy")
    np.save(path, np.array(LABELS)[np.random.default_rng(0).integers(len(LABELS), size=1500)])
    return path


def split_in_shell(command):
    assert command.isprintable()
    output = subprocess.run(["bash", "-c", f"printf '%s\\0' {command}"], capture_output=True, check=True).stdout
    return os.fsdecode(output).split("\0")[:-1]


def run_copied_command(driver):
    program, *arguments, last = split_in_shell(driver.run_action("copy-command").session.clipboard)
    assert (program, last) == ("msmtui", "--explore")
    return run_json(*arguments, "--samples", 0)


@settings(max_examples=300)
@given(st.lists(st.text('ab,; "\\\x1b-1', min_size=1, max_size=4), min_size=1, unique=True), st.data())
def test_formatted_labels_parse_back(labels, data):
    selected = data.draw(st.lists(st.sampled_from(labels), min_size=1, unique=True))
    text = format_labels(selected)
    assert text.isprintable()
    # The text itself is added as a label, which is the worst case for ambiguity.
    assert set(parse_labels(text, np.unique([*labels, text]))) == set(selected)


@given(st.sets(st.integers(-6, 6), min_size=1))
def test_formatted_integers_parse_back(labels):
    assert set(parse_labels(format_labels(sorted(labels)), np.arange(-6, 7))) == labels


def test_unquoted_labels_still_parse():
    labels = np.array(["a;b", "open loop", '5" gap', "c"])
    assert parse_labels("a;b", labels) == ("a;b",)
    assert parse_labels('open loop, 5" gap; c', labels) == ("open loop", '5" gap', "c")


def test_the_shell_restores_quoted_words():
    words = [*LABELS, "\x1b1'\\n!x", "\udcff", "\u202e", "", "~", "*"]
    assert split_in_shell(" ".join(map(quote_shell_word, words))) == words


@pytest.mark.parametrize(
    ("source", "target", "cores"),
    [
        (["a", "b"], ["a,b"], [["a;b"], ['"a"', "-x"]]),
        (LABELS[6:], ["=1+1", "a;b"], [["a"], ["b"]]),
        (["-x"], ["#2"], None),
    ],
)
def test_copied_command_reproduces_sets_and_edits(states_path, source, target, cores):
    driver = Driver(states_path).run_action("longer-lag").show_view("info", "states").run_action("increment")
    driver.show_view("passage").set_value(SOURCE_SET.key, sorted(source)).set_value(TARGET_SET.key, sorted(target))
    driver.set_value(CORES.key, cores)
    results = run_copied_command(driver)
    assert (results["from"], results["to"]) == (sorted(source), sorted(target))
    assert results["mfpt"] == pytest.approx(driver.page.results["mfpt"])


def test_copied_command_reproduces_typed_dt_and_observables(tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "states.npy", rng.integers(3, size=300))
    np.save(tmp_path / "a b.npy", rng.normal(size=(300, 2)))
    driver = Driver(tmp_path / "states.npy", "--stride", 3, "--lag", 2)
    driver.set_control("dt", "1ns")
    assert run_copied_command(driver)["lag_time"] == pytest.approx(2)
    driver.show_view("states").run_action("open-observables").submit_text(tmp_path / "a b.npy").move_cursor(down=1)
    results = run_copied_command(driver)
    assert results["observable"] == driver.page.results["observable"] == results["observables"][1]["name"]


def test_copied_value_has_no_control_characters(states_path):
    driver = Driver(states_path).show_view("info", "states").run_action("jump-up", repeat=2)
    assert "\\x1b]0;t\\x07 " in driver.run_action("copy-value").session.clipboard


def test_frames_csv_escapes_formulas_and_control_characters(states_path):
    selection = format_labels(["=1+1", LABELS[9], "a,b"])
    assert run_command("frames", f"./{states_path}", "--state", selection, "--count", 1, "-o", "frames.csv").status == 0
    lines = Path("frames.csv").read_text().splitlines()
    assert all(line.isprintable() for line in lines)
    assert [row["state"] for row in csv.DictReader(lines)] == ["\\x1b]0;t\\x07 ", "'=1+1", "a,b"]


def test_sampling_plan_escapes_labels(tmp_path):
    np.save(
        tmp_path / "states.npy", np.array(["=1", "@a\tb"])[(np.random.default_rng(0).random(500) < 0.1).cumsum() % 2]
    )
    driver = Driver(tmp_path / "states.npy").show_view("sloppiness", "sampling")
    driver.run_action("write-plan").submit_text(tmp_path / "plan.tsv")
    assert {line.split("\t")[0] for line in (tmp_path / "plan.tsv").read_text().splitlines()} == {"'=1", "'@a b"}
