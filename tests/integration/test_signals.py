"""Signals during a write leave no partial file, and do not interrupt a recovery file."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import engine
from benchmarks.terminal import Terminal
from engine.io.atomic_write import write_atomically
from msmtui.session import recovery
from tests.support.driver import Driver

WRITER_SCRIPT = """
import select, sys
from engine.io.atomic_write import write_atomically
with write_atomically(sys.argv[1], force=True) as outer, write_atomically(outer, force=True) as inner:
    inner.write_text("new")
    print(flush=True)
    while not select.select([sys.stdin], [], [], 0.05)[0]:  # A blocking read can miss a signal that just precedes it.
        pass
"""


def start_writer(path, setup=""):
    command = [sys.executable, "-c", setup + WRITER_SCRIPT, path]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_during_a_write_leaves_only_the_old_file(tmp_path, signal_number):
    (tmp_path / "model.npz").write_text("old")
    with start_writer(tmp_path / "model.npz", "import signal; signal.signal(2, signal.default_int_handler)") as process:
        process.send_signal(signal_number)
        assert process.wait(30) == -signal_number
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.npz": "old"}


def test_a_write_under_nohup_survives_sighup(tmp_path):
    with start_writer(tmp_path / "model.npz", "import signal; signal.signal(signal.SIGHUP, signal.SIG_IGN)") as process:
        process.send_signal(signal.SIGHUP)
    assert (tmp_path / "model.npz").read_text() == "new"


def test_no_file_exists_before_the_write_and_the_handlers_are_restored(tmp_path):
    handler = signal.getsignal(signal.SIGTERM)
    with write_atomically(tmp_path / "report.html") as temporary:
        assert list(tmp_path.iterdir()) == []
        temporary.write_text("new")
    assert signal.getsignal(signal.SIGTERM) == handler


@pytest.fixture
def large_states_file(tmp_path):
    frame_count = recovery._MAX_SINGLE_PASS_VALUES + 1
    np.save(tmp_path / "states.npy", np.random.default_rng(0).integers(20, size=frame_count, dtype=np.int8))
    return tmp_path / "states.npy"


def open_edited_model(path):
    terminal = Terminal("perturb", path, "--lag", 1, "--samples", 0, "--explore")
    terminal.wait_for_text("quit")
    terminal.send_keys("n")
    terminal.wait_for_text("edit 1")
    return terminal


def wait_until_writing(terminal, directory):
    deadline = time.monotonic() + 60
    while not any(directory.rglob(".partial-*")):
        assert time.monotonic() < deadline
        terminal.wait_until_idle(0.001)


def send_signals_until_exit(terminal):
    while terminal.process.poll() is None:
        for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            terminal.process.send_signal(signal_number)
        terminal.wait_until_idle(0.005)
        time.sleep(0.005)


def assert_fully_recovered(states_file):
    (path,) = recovery.list_recovery_files()
    assert list(path.parent.iterdir()) == [path]
    np.testing.assert_array_equal(engine.load(path).trajectories[0], np.load(states_file))
    assert len(Driver(path).workspace.edits.describe_edits()) == 1


def test_further_signals_do_not_interrupt_the_recovery_file(large_states_file):
    with open_edited_model(large_states_file) as terminal:
        terminal.process.send_signal(signal.SIGINT)
        send_signals_until_exit(terminal)
    assert_fully_recovered(large_states_file)


def test_a_signal_does_not_interrupt_the_recovery_file_of_the_previous_input(large_states_file, private_home):
    with open_edited_model(large_states_file) as terminal:
        terminal.send_keys("odemo:toy\r")
        wait_until_writing(terminal, private_home)
        send_signals_until_exit(terminal)
    assert_fully_recovered(large_states_file)


def test_sigterm_during_a_save_in_the_explorer_leaves_no_partial_file(large_states_file, tmp_path):
    with open_edited_model(large_states_file) as terminal:
        terminal.send_keys(f"s{tmp_path / 'saved.npz'}\r")
        wait_until_writing(terminal, tmp_path)
        send_signals_until_exit(terminal)
    assert {path.name for path in tmp_path.iterdir()} <= {"states.npy", "saved.npz"}
