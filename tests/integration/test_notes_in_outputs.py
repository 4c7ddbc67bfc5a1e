"""Notes reach every output."""

import csv
import html
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import engine
from engine.core.notes import Note
from msmtui.views import load_all_views
from tests.support.driver import Driver, run_command, run_json

FIRST_NOTE, SECOND_NOTE = "=7 frames, <all> bad, were left out.", "The second input lost a column."
SUBVIEWS = [(view.name, subview.name) for view in load_all_views() for subview in view.subviews]
FAST_OPTIONS = {("perturb", "ensemble"): ["--repeats", 3]}


@pytest.fixture(scope="module")
def model_paths(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("notes"), np.random.default_rng(0)
    wells = rng.choice([0, 1, 2], 900, p=[0.9, 0.05, 0.05]).cumsum() % 3
    np.save(directory / "features.npy", wells[:, None] + rng.normal(0, 0.2, (900, 2)))
    build_options = "--clusters", 5, "--lag", 1, "-o", directory / "m.npz"
    assert run_command("build", directory / "features.npy", *build_options).status == 0
    dataset = engine.load(directory / "m.npz")
    for name, note in (("first", FIRST_NOTE), ("second", SECOND_NOTE)):
        engine.save(replace(dataset, notes=(Note("test_note", note),)), directory / f"{name}.npz")
    return directory / "first.npz", directory / "second.npz"


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert all(None not in row and None not in row.values() for row in rows), "rows differ in length"
    return rows


@pytest.mark.parametrize(("command", "subview"), SUBVIEWS)
def test_every_subview_has_notes_in_json_csv_and_stderr(model_paths, tmp_path, command, subview):
    is_comparison = command == "compare"
    expected = [f"first.npz: {FIRST_NOTE}", f"second.npz: {SECOND_NOTE}"] if is_comparison else [FIRST_NOTE]
    arguments = [*model_paths[: 1 + is_comparison], "--show", subview, *FAST_OPTIONS.get((command, subview), [])]
    result = run_command(command, *arguments, "--samples", 0, "--json", "-o", tmp_path / "page.csv")
    assert result.status == 0, result.stderr
    notes = json.loads(result.stdout)["notes"]
    assert notes[: len(expected)] == expected
    assert result.stderr.splitlines() == [f"note: {note}" for note in notes]
    assert [row["text"].lstrip("'") for row in read_rows(tmp_path / "page.csv") if row["panel"] == "Notes"] == notes


def test_notes_are_an_empty_list_when_there_are_none():
    assert run_json("spectrum", "demo:toy")["notes"] == run_json("demo:toy")["notes"] == []


def test_frames_outputs_have_notes(model_paths, tmp_path):
    outputs = ["-o", tmp_path / "frames.csv", "--arrays", tmp_path / "frames.npz"]
    results = run_json("frames", model_paths[0], "--state", 1, "--count", 3, *outputs)
    assert results["notes"] == np.load(tmp_path / "frames.npz")["notes"].tolist() == [FIRST_NOTE]
    assert [row["notes"] for row in read_rows(tmp_path / "frames.csv")] == ["'" + FIRST_NOTE, "", ""]


def test_explorer_exports_have_notes(model_paths, tmp_path):
    driver = Driver(model_paths[0], "--samples", 0).show_view("spectrum")
    for suffix in ("json", "svg"):
        driver.save_file(tmp_path / f"page.{suffix}")
    driver.run_action("frames").run_action("write-frames").submit_text(tmp_path / "frames.csv")
    assert json.loads((tmp_path / "page.json").read_text())["notes"] == [FIRST_NOTE]
    assert FIRST_NOTE in [element.text for element in ElementTree.parse(tmp_path / "page.svg").iterfind(".//{*}text")]
    assert read_rows(tmp_path / "frames.csv")[0]["notes"] == "'" + FIRST_NOTE


def test_report_has_the_notes_of_both_models(model_paths, tmp_path, monkeypatch):
    monkeypatch.setattr("msmtui.output.export.can_draw_figures", lambda: False)
    path = tmp_path / "report.html"
    assert run_command("report", model_paths[0], "--against", model_paths[1], "--samples", 0, "-o", path).status == 0
    header = path.read_text().partition("</header>")[0]
    assert html.escape(f"first.npz: {FIRST_NOTE}") in header
    assert f"second.npz: {SECOND_NOTE}" in header
