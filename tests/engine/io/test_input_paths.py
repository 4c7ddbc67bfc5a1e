"""Directories and patterns: each frame is counted once, and omitted files are reported."""

import gzip

from engine import load
from tests.support.driver import run_command
from tests.support.sample_inputs import STATE_RUNS, list_runs


def test_outputs_saved_in_the_data_directory_are_not_pooled_with_it(run_directory):
    for command in (
        ("build", "--stride", 2, "-o", run_directory / "model.npz"),
        ("frames", "--arrays", run_directory / "frames.npz"),
        ("frames", "--state", 0, "-o", run_directory / "frames.csv"),
        ("spectrum", "-o", run_directory / "spectrum.csv"),
    ):
        assert run_command(command[0], run_directory, "--lag", 1, *command[1:]).status == 0
    moved = run_directory.rename(run_directory.with_name("moved"))
    for source in (moved, moved / "*", sorted(moved.iterdir())):
        dataset = load(source)
        assert list_runs(dataset) == STATE_RUNS.tolist()
        assert "1 saved model" in " ".join(dataset.notes) and "3 files that msmtui exported" in " ".join(dataset.notes)


def test_saved_models_of_different_runs_are_pooled(run_directory, tmp_path):
    for name, index in (("a", 0), ("b", 1), ("c", 1)):
        assert (
            run_command("build", run_directory / f"run{index}.txt", "--lag", 1, "-o", tmp_path / f"{name}.npz").status
            == 0
        )
    assert list_runs(load(tmp_path / "*.npz")) == STATE_RUNS[:2].tolist()


def test_links_and_compressed_copies_count_once(run_directory):
    (run_directory / "run9.txt").symlink_to("run0.txt")
    (run_directory / "run1.txt.gz").write_bytes(gzip.compress((run_directory / "run1.txt").read_bytes()))
    dataset = load(run_directory)
    assert list_runs(dataset) == STATE_RUNS.tolist() and "run1.txt.gz, run9.txt" in " ".join(dataset.notes)


def test_files_that_are_not_read_are_listed(run_directory):
    for name in ("run3.out", "bck.0.run0.txt", "README.md", "PROVENANCE.txt"):
        (run_directory / name).write_text("MSMBuilder Dataset:\n  Path:\t\truns\n")
    (run_directory / "more").mkdir()
    dataset = load(run_directory)
    assert list_runs(dataset) == STATE_RUNS.tolist()
    assert "Left out 3 files" in dataset.notes[-1] and "bck.0.run0.txt, more/, run3.out" in dataset.notes[-1]


def test_directories_and_globs_load_in_natural_order(write, tmp_path):
    for run in (10, 2, 1):
        write(f"{run}\n{run}\n", f"runs/run{run}.txt")
    write("Three runs.", "runs/README.txt")
    write(b"\0", "runs/plot.png")
    for source in (tmp_path / "runs", tmp_path / "runs" / "run*.txt"):
        assert list_runs(load(source)) == [[1, 1], [2, 2], [10, 10]]
