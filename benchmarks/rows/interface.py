"""Whole processes: key presses on a real terminal, and starting up."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from deeptime.markov.msm import MarkovStateModel
from scipy.sparse import csr_matrix, save_npz

from benchmarks.harness import Row, time_call
from benchmarks.inputs import load_villin, make_metastable_matrix, simulate_short_runs
from benchmarks.terminal import MSMTUI, Terminal
from msmtui.session.commands import press_key
from msmtui.session.session import Session
from msmtui.views.shared.state_sets import get_selected_sets
from msmtui.workspace.formatting import format_number
from msmtui.workspace.inputs import Inputs

PEER_SCRIPT = """
import sys, numpy
from deeptime.markov.msm import MarkovStateModel
print(MarkovStateModel(numpy.load(sys.argv[1])).timescales(9).tolist())
"""


def iter_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        if (frames := load_villin()) is not None:
            np.save(directory / "villin.npy", frames)
            yield measure_key_press(
                "Key `n` to repainted result, villin", Inputs((f"{directory}/villin.npy",), lag="50"), "", "n", 8
            )
        np.save(
            directory / "runs.npy",
            np.concatenate([[*run, -1] for run in simulate_short_runs(make_metastable_matrix(400), 400, 2000)]),
        )
        yield measure_key_press(
            "The same, 400 synthetic states", Inputs((f"{directory}/runs.npy",), lag="2"), "", "n", 8
        )
        save_npz(directory / "large.npz", make_metastable_matrix(10_000))
        yield measure_key_press(
            "Key `+` on one entry, 10,000 states", Inputs((f"{directory}/large.npz",)), "3", "+", 100
        )
        np.save(directory / "saved.npy", make_metastable_matrix(300).toarray())
        yield from measure_startup(directory / "saved.npy")


def measure_key_press(task: str, inputs: Inputs, first_keys: str, key: str, goal: float, presses: int = 15) -> Row:
    """From the key's byte going in to the last byte of the frame with its exact numbers coming out."""
    with Terminal(*inputs.to_arguments()) as terminal:
        terminal.wait_for_text("quit")
        terminal.send_keys(first_keys)
        terminal.wait_until_idle(1.5)
        seconds = []
        for count in range(1, presses + 1):
            terminal.send_keys(key)
            seconds.append(terminal.wait_for_text(f"edit {count}:"))
            terminal.wait_until_idle(0.1)
        terminal.send_keys("2")
        terminal.wait_for_text("Timescales")
        on_screen = terminal.text

    session = Session.from_inputs(inputs)
    for pressed in first_keys + key * presses:
        press_key(session, pressed)
    model = session.workspace.model
    source, target = (model.get_indices(labels) for labels in get_selected_sets(session.workspace, session.state))

    def run_peer() -> np.ndarray:
        peer_result = MarkovStateModel(model.transitions if model.n_states < 2000 else csr_matrix(model.sparse))
        peer_result.eigenvectors_left(10)
        peer_result.mfpt(source, target)
        return peer_result.eigenvalues(10)

    peer_seconds, eigenvalues = time_call(run_peer)
    slowest = -model.lag / np.log(abs(eigenvalues[1]))
    assert format_number(slowest) in on_screen, f"deeptime's slowest timescale, {slowest}, is not on screen"
    return Row(task, "deeptime's solve alone", median(seconds[1:]), peer_seconds, goal)


def measure_startup(path: Path) -> Iterator[Row]:
    def capture_output(*command: object) -> str:
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout

    peer_seconds, peer_result = time_call(
        lambda: capture_output(sys.executable, "-c", PEER_SCRIPT, path), budget_seconds=4
    )
    ours = json.loads(capture_output(MSMTUI, "spectrum", path, "--json"))["timescales"]
    np.testing.assert_allclose(ours, json.loads(peer_result), rtol=1e-6)
    seconds, _ = time_call(lambda: capture_output(MSMTUI, "spectrum", path), budget_seconds=2)
    yield Row("Whole process: `msmtui spectrum`, 300 saved states", "a deeptime script", seconds, peer_seconds, 2)
    frames, charts = [], []
    for _ in range(7):
        with Terminal() as terminal:
            frames.append(terminal.wait_for_text("Opening"))
            charts.append(terminal.wait_for_text("Eigenvalues"))
    remark = f"the toy's charts follow at {format_number(median(charts), 2)} s"
    yield Row("Launch to the explorer's first frame", "that script", median(frames), peer_seconds, 5, remark)
