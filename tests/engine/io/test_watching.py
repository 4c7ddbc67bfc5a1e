"""Incremental reading of growing files."""

import gzip
import json
import os

import numpy as np
import pytest

from engine import InputError
from engine.io import watching
from engine.io.loading import Loader
from engine.io.watching import FileWatcher
from tests.support.driver import run_command, run_json
from tests.support.sample_inputs import STATE_RUNS, list_runs


def append_bytes(path, content):
    with path.open("ab") as file:
        file.write(content)


def test_incomplete_line_is_deferred(write):
    path = write("0\n1\n1")
    files = FileWatcher(path)
    assert list_runs(files.read_updates()) == [[0, 1]]
    assert files.read_updates() is None
    append_bytes(path, b"2")
    assert files.read_updates() is None
    append_bytes(path, b"\n0\n")
    assert list_runs(files.read_updates()) == [[0, 1, 12, 0]]


def test_only_new_text_is_read(write, monkeypatch):
    path = write("0\n1\n" * 20_000)
    files = FileWatcher(path, Loader(skip=1, stride=2))
    files.read_updates()
    blocks = []
    monkeypatch.setattr(watching, "decode_block", lambda block: blocks.append(block) or block.decode())
    append_bytes(path, b"5\n7\n")
    assert list_runs(files.read_updates()) == [[1] * 20_000 + [7]]
    assert blocks == [b"5\n7\n"]
    path.write_text("3\n4\n" * 30_000)
    assert list_runs(files.read_updates()) == [[4] * 30_000]


def test_colvar_restart_replaces_the_repeated_frame(write):
    path = write("#! FIELDS time x\n" + "".join(f"{time} 0.5\n" for time in range(10_000)), "COLVAR")
    files = FileWatcher(path)
    files.read_updates()
    append_bytes(path, b"#! FIELDS time x\n9999 1.5\n10000 2.5\n10001 3")
    (values,) = files.read_updates().features.arrays
    assert (len(values), values[-3:, 0].tolist()) == (10_001, [0.5, 1.5, 2.5])


def test_partial_npy_file_gives_its_complete_frames(write):
    frames = np.random.default_rng(0).normal(size=(40, 2))
    complete = write(frames, "x.npy").read_bytes()
    path = write(complete[: 128 + 20 * 16 + 5], "x.npy")
    files = FileWatcher(path)
    assert np.array_equal(files.read_updates().features.arrays[0], frames[:20])
    append_bytes(path, complete[128 + 20 * 16 + 5 :])
    assert np.array_equal(files.read_updates().features.arrays[0], frames)
    for rewritten in (np.vstack([frames, frames]), frames[::-1][:30].copy()):
        np.save(path, rewritten)
        assert np.array_equal(files.read_updates().features.arrays[0], rewritten)


def test_created_invalid_and_deleted_files_are_handled(write, tmp_path):
    second = write("2\n2\n", "run2.txt")
    files = FileWatcher(tmp_path)
    files.read_updates()
    first = write("", "run1.txt")
    assert files.read_updates() is None
    append_bytes(first, b"1\n1\n")
    assert list_runs(files.read_updates()) == [[1, 1], [2, 2]]
    append_bytes(first, b"oops\n1\n1\n")
    second.unlink()
    dataset = files.read_updates()
    assert list_runs(dataset) == [[1, 1], [2, 2]]
    assert "run2.txt is gone" in dataset.notes[-2] and "Line 3 has 'oops'" in dataset.notes[-1]
    first.write_text("3\n3\n")
    assert list_runs(files.read_updates()) == [[3, 3], [2, 2]]


def test_states_and_features_are_trimmed_to_a_common_length(write):
    dataset = FileWatcher([write("0\n1\n0\n", "states"), write("0.5\n1.5\n", "features")]).read_updates()
    assert (list_runs(dataset), len(dataset.features.arrays[0])) == ([[0, 1]], 2)


def test_first_read_raises_for_invalid_input(write, tmp_path):
    for path, cause in ((tmp_path / "absent", "no such file"), (write("0\n1\nx\n1\n"), "Line 3")):
        with pytest.raises(InputError, match=cause):
            FileWatcher(path).read_updates()


def test_watch_command_continues_after_the_file_is_truncated(run_directory, monkeypatch):
    path = run_directory / "run0.txt"
    contents = iter(["0\n", "\n".join(map(str, STATE_RUNS[1])) + "\n"])

    def write_next_content(_seconds):
        if (content := next(contents, None)) is None:
            raise KeyboardInterrupt
        path.write_text(content)

    monkeypatch.setattr("msmtui.cli.view_request.time.sleep", write_next_content)
    result = run_command("spectrum", path, "--lag", 5, "--watch", "--json")
    assert "Waiting for more frames" in result.stderr
    assert (
        json.loads(result.stdout.splitlines()[-1])["timescales"] == run_json("spectrum", path, "--lag", 5)["timescales"]
    )


@pytest.mark.parametrize("new_name", ["finished.txt", "run2.txt.gz"])
def test_watched_file_that_is_renamed_or_compressed_counts_once(run_directory, new_name):
    files = FileWatcher(run_directory)
    files.read_updates()
    content = (run_directory / "run2.txt").read_bytes() + b"0\n"
    (run_directory / new_name).write_bytes(gzip.compress(content) if new_name.endswith(".gz") else content)
    (run_directory / "run2.txt").unlink()
    assert sorted(list_runs(files.read_updates())) == sorted([*STATE_RUNS[:2].tolist(), [*STATE_RUNS[2].tolist(), 0]])


@pytest.mark.parametrize("suffix", [".txt", ".npy"])
def test_watched_file_that_is_rewritten_at_the_same_size_is_read_again(tmp_path, suffix):
    path, states = tmp_path / f"run{suffix}", np.tile(STATE_RUNS[0], 200)

    def write_states():
        np.save(path, states) if suffix == ".npy" else np.savetxt(path, states, "%d")
        os.utime(path, ns=(0, 0))

    write_states()
    files = FileWatcher(path)
    files.read_updates()
    states[40_000] = 7
    write_states()
    assert list_runs(files.read_updates()) == [states.tolist()]
